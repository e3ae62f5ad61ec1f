"""`catalog check`, `catalog refresh` and `catalog prove`."""

import argparse
import platform
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from gpucombo.probe.scrub import printable
from gpucombo.wording import first_few
from gpucombo_server.cli.common import Commands, complain, print_table, settings_of, tracked
from gpucombo_server.engine.catalog import Catalog, load_catalog
from gpucombo_server.engine.catalog.loading import DATA
from gpucombo_server.engine.datafiles import CatalogError
from gpucombo_server.engine.model.crowd import Crowd
from gpucombo_server.engine.pipeline import Engine
from gpucombo_server.engine.schemas.answer import Answer
from gpucombo_server.engine.schemas.fingerprint import Installer
from gpucombo_server.engine.schemas.lookup import Lookup
from gpucombo_server.refresh import conda_forge, proof, survey

if TYPE_CHECKING:
    from gpucombo_server.refresh.index import Index


def add_commands(commands: Commands) -> None:
    group = commands.add_parser("catalog", help="Check or refresh the catalog, or prove a recipe.")
    actions = group.add_subparsers(metavar="ACTION", required=True)

    def action(run: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
        parser = actions.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        parser.add_argument(
            "catalog_extra", metavar="FOLDER", nargs="?", type=Path, help="your own rows (GPUCOMBO_CATALOG_EXTRA)"
        )
        parser.set_defaults(run=run)
        return parser

    action(check)
    parser = action(refresh)
    parser.add_argument("--index-url", metavar="URL", help="the package index (the one that pip is set to)")
    parser.add_argument("--package", action="append", default=[], metavar="NAME", help="only this one; repeatable")
    parser.add_argument("--again", action="store_true", help="read the requirements of known releases again")
    parser = action(prove)
    subject = parser.add_mutually_exclusive_group(required=True)
    subject.add_argument("--gpu", action="append", help="prove the first recipe for this machine")
    subject.add_argument("--all", action="store_true", help="resolve many commands, and install the default recipes")
    subject.add_argument("--conda-forge", action="store_true", help="solve its builds of PyTorch with micromamba")
    parser.add_argument("--plain-index-only", action="store_true", help="with --all: ask no other address")
    parser.add_argument("--no-install", action="store_true", help="with --all: only resolve")
    for name in ("driver", "framework", "framework-version", "cuda"):
        parser.add_argument(f"--{name}")
    parser.add_argument("--python", default=".".join(platform.python_version_tuple()[:2]), help="such as 3.12")
    parser.add_argument("--package", action="append", default=[], metavar="NAME==VERSION", help="installed first")
    parser.add_argument("--require", action="append", default=[], metavar="REQUIREMENT", help="what is wanted")
    parser.add_argument("--installer", choices=("pip", "uv"), default="pip")
    parser.add_argument("--record", action="store_true", help="note what passed, in FOLDER or the shipped data")


def check(arguments: argparse.Namespace) -> None:
    """Load and validate the catalog, with a folder of added rows."""
    engine = Engine.load(settings_of(arguments).catalog_extra)
    catalog = engine.catalog
    others = [package for package in catalog.packages.values() if not package.framework]
    rows = {
        "GPUs": len(catalog.gpus),
        "AMD GPUs": len(catalog.amd_gpus),
        "driver branches": len(catalog.branches),
        "CUDA releases": len(catalog.cudas),
        "cuDNN releases": len(catalog.cudnns),
        **Counter(f"{build.framework} builds" for build in catalog.builds),
        "other packages": len(others),
        "their builds": sum(len(catalog.builds_of(package)) for package in others),
        "dependents that were read": sum(1 for name in catalog.dependents.names if catalog.dependents.releases(name)),
        "proven recipes": len(catalog.proofs),
    }
    title = f"The catalog of {catalog.date} is sound (rules {engine.rules_version})."
    print_table(title, ("table", "rows"), rows.items())


def refresh(arguments: argparse.Namespace) -> None:
    """Read new releases' wheels from the package index, into FOLDER or else the shipped data."""
    # Imported here, so that a serving process never loads an HTTP client.
    from gpucombo_server.refresh.dependents import DependentsScan
    from gpucombo_server.refresh.index import Index, configured_index
    from gpucombo_server.refresh.scan import Scan
    from gpucombo_server.refresh.symbols import SymbolScan

    if folder := settings_of(arguments).catalog_extra:
        folder.mkdir(exist_ok=True)
    catalog, only = load_catalog(folder), arguments.package
    if unknown := [name for name in only if name not in catalog.packages and name not in catalog.dependents.names]:
        raise CatalogError(f"the catalog has no package {unknown[0]}: describe it in packages/{unknown[0]}.toml first")
    names = sorted(name for name in catalog.dependents.names if not only or name in only)
    with closing(Index(arguments.index_url or configured_index())) as index:
        generated = [path / "generated" for path in catalog.folders]
        scan = Scan(index, list(catalog.packages.values()), generated, again=arguments.again)
        total = scan.plan(only)
        complain(f"Wheels on the index: {total:,}.")
        for _ in tracked(scan.read(), "Wheels", total, int, logged_every=100):
            pass
        dependents = DependentsScan(index, catalog, again=arguments.again)
        for _ in tracked(dependents.read(names), "Dependents", len(names), logged_every=50):
            pass
        symbols = SymbolScan(index, catalog.packages.values(), catalog.folders)
        unread = symbols.plan(only)
        if not (total or unread) and dependents.missing == names:
            raise CatalogError("the index lists none of the catalog's packages")
        new, releases = scan.write(), dependents.write(catalog.folders[-1])
        for _ in tracked(symbols.read(), "Symbols", unread, logged_every=10):
            pass
        if dependents.missing:
            complain(f"Dependents with no wheel on the index: {first_few(dependents.missing, 10)}.")
        print(f"New wheels in {catalog.folders[-1]}: {new:,}. New releases of dependents: {releases:,}.")
        if not only:
            _report_errata(catalog, index)


def _report_errata(catalog: Catalog, index: "Index") -> None:
    from gpucombo_server.refresh import errata

    for project in errata.PROJECTS:
        rules = errata.rules_in(index, project)
        if rules is None:
            complain(f"The index has no wheel of {project}, so the faults that it knows were not read.")
        elif not rules:
            complain(f"No known fault was found in {project}. It may state them in another form now.")
        else:
            uncovered = [rule for rule in rules if not errata.is_covered(catalog, rule)]
            print(f"Known faults in {project}: {len(rules)}. No advisory covers {len(uncovered)} of them.")
            for rule in uncovered:
                print(printable(f"  {rule}"))


def prove(arguments: argparse.Namespace) -> None:
    """Hold recipes against a real installer, and import their packages against a stand-in driver."""
    if sys.platform != "linux":
        raise CatalogError("the stand-in driver needs Linux")
    folder = settings_of(arguments).catalog_extra
    engine, record_in = Engine.load(folder), (folder or DATA) if arguments.record else None
    if arguments.all:
        _prove_all(engine, arguments, record_in)
    elif arguments.conda_forge:
        sets = list(tracked(conda_forge.solved_sets(engine.catalog), "Sets"))
        rows = ((" ".join(each.packages), each.cuda, each.python) for each in sets)
        print_table("micromamba solves these on conda-forge.", ("packages", "CUDA", "Python"), rows)
        if record_in:
            conda_forge.record(record_in, sets)
    else:
        lookup = _on_this_system(
            {name: value for name, value in vars(arguments).items() if name in Lookup.model_fields}
        )
        _install(engine, lookup, _answer(engine, lookup, arguments.installer), arguments.installer, record_in)
        print("It installs, and its packages import. Nothing ran on a GPU.")


def _prove_all(engine: Engine, arguments: argparse.Namespace, record_in: Path | None) -> None:
    cases = survey.cases(engine, tracked(survey.lookups(engine.catalog), "Lookups", logged_every=200))
    results = survey.survey(engine, cases, plain_index_only=arguments.plain_index_only)
    counts = Counter[str]()
    for result in tracked(results, "Commands", len(cases), logged_every=100):
        counts[result.outcome] += 1
        if result.outcome != "sound" and result.reason:
            print(printable(f"{result.outcome}: {result.case}: {result.reason}"), flush=True)
    print_table(f"Distinct commands: {len(cases):,}.", ("outcome", "commands"), counts.most_common())
    for package in () if arguments.no_install else engine.catalog.frameworks.values():
        outcome = _install_the_default(engine, package.name, arguments, record_in)
        counts[outcome.partition(":")[0]] += 1
        print(f"The default recipe for {package.title} is {outcome}", flush=True)
    if counts["faulty"]:
        raise CatalogError(f"faulty commands: {counts['faulty']:,}")
    if not counts["sound"]:
        raise CatalogError("no command could be resolved")


def _install_the_default(engine: Engine, name: str, arguments: argparse.Namespace, record_in: Path | None) -> str:
    machine = {"gpu": [engine.catalog.assumed.gpu], "driver": str(engine.catalog.branches[-1].branch)}
    lookup = _on_this_system({**machine, "python": arguments.python, "require": [name]})
    answer = _answer(engine, lookup, "uv")
    recipe = answer.recipes[0]
    case = survey.Case(recipe, f"linux-{lookup.arch}", [lookup])
    [resolved] = survey.survey(engine, [case], plain_index_only=arguments.plain_index_only)
    if resolved.outcome == "not reached":
        return f"not reached: {case}: {resolved.reason}"
    try:
        _install(engine, lookup, answer, "uv", record_in)
    except proof.ProofError as error:
        return f"faulty: {error}"
    return f"sound: {case} installs, and its packages import. Nothing ran on a GPU."


def _on_this_system(stated: Mapping[str, object]) -> Lookup:
    try:
        return Lookup.model_validate({**stated, "os": "linux", "arch": platform.machine()})
    except ValidationError as error:
        raise CatalogError(error.errors()[0]["msg"]) from None


def _answer(engine: Engine, lookup: Lookup, installer: Installer) -> Answer:
    try:
        facts = engine.read.lookup(lookup)
    except ValidationError as error:
        raise CatalogError(error.errors()[0]["msg"]) from None
    answer = engine.answer(engine.analyse(facts), Crowd())
    if not answer.recipes or installer not in answer.recipes[0].commands:
        raise CatalogError(f"there is no {installer} recipe to prove. {answer.summary}")
    return answer


def _install(engine: Engine, lookup: Lookup, answer: Answer, installer: Installer, record_in: Path | None) -> None:
    recipe = answer.recipes[0]
    with tempfile.TemporaryDirectory() as scratch:
        steps = proof.Scratch(Path(scratch), installer)
        for step in steps.prove(engine.catalog, answer, lookup.package, proof.interpreter(recipe.python)):
            complain(step)
    if record_in:
        proof.record(record_in, recipe.commands[installer], f"linux-{lookup.arch}", recipe.python)
