"""From an analysis to a request for the solver: which builds may stay, which are barred, and why."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from packaging.specifiers import SpecifierSet

from gpucombo.repair.fix import Install
from gpucombo_server.engine.analysis import Analysis
from gpucombo_server.engine.catalog import Advisory, Build, Catalog, Package
from gpucombo_server.engine.catalog.advisories import within
from gpucombo_server.engine.catalog.assembly import specifiers
from gpucombo_server.engine.diagnosis import Suspect
from gpucombo_server.engine.model.crowd import Crowd
from gpucombo_server.engine.model.environment import Installed
from gpucombo_server.engine.rules import advisories, pairs
from gpucombo_server.engine.solver import exclusions
from gpucombo_server.engine.solver.candidates import is_hard_to_install
from gpucombo_server.engine.solver.request import Request, Wanted
from gpucombo_server.engine.solver.scope import machine_to_solve_for, packages_to_solve
from gpucombo_server.engine.versions import major_minor

# Faults that the build's own recipe cures, by its pins, its extra or the driver that it names.
_CURED_BY_THE_RECIPE = frozenset({"no-cuda-in-build", "cudnn-lacks-gpu", "driver-dropped-gpu"})


def request_for(
    catalog: Catalog, analysis: Analysis, crowd: Crowd, cause: Suspect | None, fails: bool
) -> Request | None:
    """None when there is nothing to solve on. `cause` is the likeliest; `fails`, that the combination does."""
    packages = packages_to_solve(catalog, analysis, cause)
    if not packages or not (machine := machine_to_solve_for(catalog, analysis, packages, cause)):
        return None
    environment, code = analysis.environment, cause.code if cause else None
    rules = {finding.rule for finding in analysis.findings}
    known_to_be_old = code == "driver_too_old" and any(rule.startswith("driver") for rule in rules)
    curable = code == "cpu_only_build" or known_to_be_old or not rules.isdisjoint(_CURED_BY_THE_RECIPE)
    wanted = [_wanted(catalog, analysis, crowd, package, cause, fails and not curable) for package in packages]
    return Request(
        machine,
        environment,
        tuple(_beyond_the_advisory(catalog, wanted, cause)),
        crowd,
        cuda_below=_refused_cuda(catalog, wanted[0]) if code == "driver_too_old" and not known_to_be_old else None,
        without_caveats=code == "gpu_too_new" and "cuda-predates-gpu" in rules,
        needs_full_driver=known_to_be_old and "driver-below-full-cuda" in rules and "driver-below-cuda" not in rules,
        assumed_gpu=machine is not analysis.machine,
        has_failed=bool(cause),
        removed=tuple(_duplicates(analysis)),
        supplied=frozenset(item.package for item in environment.packages if _is_supplied(analysis, item)),
        floors=tuple(advisories.floors(catalog, machine, environment, packages)),
        more=tuple(_cures_without_builds(analysis, packages)),
    )


def _wanted(
    catalog: Catalog, analysis: Analysis, crowd: Crowd, package: Package, cause: Suspect | None, fails: bool
) -> Wanted:
    environment = analysis.environment
    culprit = analysis.situation.culprit if analysis.situation and cause and cause.blames_package else None
    if not package.framework:
        at_fault = cause if cause and cause.reinstall and package is culprit else None
        installed = environment.get(package) or (Installed(package) if at_fault else None)
        item = _package(catalog, analysis, installed, package, at_fault)
        item = exclusions.by_the_crowd(item, crowd, environment) if crowd.packages else item
    elif culprit or (environment.get(package) and package is not environment.framework.package):
        item = _blameless_framework(catalog, analysis, package, culprit)
    else:
        item = _framework(catalog, analysis, package, fails, cause)
    return _as_asked_for(analysis, item)


def _blameless_framework(catalog: Catalog, analysis: Analysis, package: Package, culprit: Package | None) -> Wanted:
    item = _framework(catalog, analysis, package, False, None)
    if culprit and culprit.kind == "runtime" and item.installed and not item.kept:
        # A runtime needs only the CUDA major, so the framework is taken for the usual build, and left alone.
        return item._replace(kept=tuple(build for build in item.installed.builds if build.is_default))
    return item


def _as_asked_for(analysis: Analysis, item: Wanted) -> Wanted:
    """With the versions that were asked for, and the best reason for a change."""
    package, asked = item.package, analysis.wanted.get(item.package)
    subject = (package.name, None) if package is analysis.environment.framework.package else (package.name,)
    faults = (f.explanation for f in analysis.findings if f.weight == "rules_out" and f.package in subject)
    asked_for = None if asked is None else f"It was asked for as {package.name}{asked}."
    return item._replace(versions=asked or None, why=next(faults, None) or item.why or asked_for)


def _framework(catalog: Catalog, analysis: Analysis, package: Package, fails: bool, cause: Suspect | None) -> Wanted:
    installed, code = analysis.environment.get(package), cause.code if cause else None
    advised = bool(cause and cause.reinstall)
    if installed and (forbids := exclusions.framework_builds(catalog, installed, code)):
        return Wanted(package, installed, forbids=forbids)
    if installed and installed.cuda and not installed.builds and code == "no_wheel":
        return Wanted(package, installed, cuda=installed.cuda.partition(".")[0])
    if not installed or not (build := installed.build):
        is_sound = analysis.judgement.verdict == "expected_to_work" and not (fails or advised)
        is_stated = "cuda" not in analysis.setup.inferred
        return Wanted(package, installed, cuda=analysis.setup.cuda if is_sound and is_stated else None)
    if fails or (advised and is_hard_to_install(catalog, build)):
        return Wanted(package, installed, forbids=lambda other: other.key == build.key)
    partly_broken = advisories.on_these_gpus(catalog, build, analysis.machine.capabilities)
    if code == "no_wheel":
        # A project that pins a local part, as in +cu118, is satisfied by no other.
        return Wanted(package, installed, cuda=None if "cuda" in analysis.setup.inferred else installed.cuda)
    return Wanted(package, installed, () if partly_broken else installed.builds)


def _package(
    catalog: Catalog, analysis: Analysis, installed: Installed | None, package: Package, cause: Suspect | None
) -> Wanted:
    if not installed:
        return Wanted(package)
    explained = any(finding.package == package.name and finding.weight == "rules_out" for finding in analysis.findings)
    library = analysis.situation.library if analysis.situation else None
    # Going back to a framework that still brings an outdated library would be the smaller change, and the worse one.
    if cause and (not explained or (library and library.outdated)):
        return Wanted(
            package,
            installed,
            kept=_as_its_symbol_shows(catalog, analysis, installed),
            forbids=exclusions.package_builds(catalog, analysis, installed, cause),
            why="The error comes from it.",
        )
    framework = analysis.environment.framework_of(package)
    builds = installed.builds or (
        Build(package, "0", "installed", pythons=tuple(catalog.pythons), pairing_known=False),
    )
    kept = []
    for build in builds:
        if build.origin == "installed":
            build = replace(build, distribution=build.distribution or installed.distributions[0])
            if not build.pairing_known and package.from_source and package.extends and framework.build:
                # It was compiled against what is installed, and goes with nothing else.
                bound = {**build.requires, package.extends: specifiers(f"=={framework.build.series}.*")}
                build = replace(build, requires=bound, accelerator=build.accelerator or framework.build.accelerator)
        # Of the builds that it may be, those that work beside the framework.
        if len(builds) == 1 or build.alternative or not framework.build or not pairs.clash(build, framework.build):
            kept.append(build)
    return Wanted(package, installed, tuple(kept))


def _as_its_symbol_shows(catalog: Catalog, analysis: Analysis, installed: Installed) -> tuple[Build, ...]:
    """An extension that needs a symbol of just one release line was built for that, and may stay beside it."""
    symbol, package = analysis.situation.symbol if analysis.situation else None, installed.package
    if not (symbol and symbol.releases and symbol.package.name == package.extends and installed.distributions):
        return ()
    lines = {build.series for build in catalog.builds_of(symbol.package) if build.number in symbol.releases}
    if len(lines) != 1 or symbol.standing not in ("too_old", "too_new"):
        return ()
    own = Build(package, installed.version or "0", "installed", pythons=tuple(catalog.pythons))
    framework = analysis.environment.framework_of(package)
    needs = {symbol.package.name: symbol.releases}
    return (replace(own, distribution=installed.distributions[0], requires=needs, accelerator=framework.accelerator),)


def _beyond_the_advisory(catalog: Catalog, wanted: list[Wanted], cause: Suspect | None) -> Iterator[Wanted]:
    """Where the error is an advisory's symptom, what has or brings the fault must move to a release without it."""
    advisory = _shown_by(catalog, cause)
    if not (advisory and advisory.fixed) or (advisory.cure and cause and cause.finding):
        yield from wanted
        return
    is_brought = all(item.package.name != advisory.package for item in wanted)
    for item in wanted:
        if item.package.name == advisory.package:
            yield item._replace(versions=_fixed_releases(advisory.fixed, item), why=item.why or f"{advisory.title}.")
        elif is_brought and item is wanted[0] and item.package.framework:
            forbids = partial(_may_have, catalog, advisory)
            yield item._replace(forbids=forbids, why=f"{advisory.title}.")
        else:
            yield item


def _fixed_releases(fixed: SpecifierSet, item: Wanted) -> SpecifierSet:
    versions = fixed & (item.versions or SpecifierSet())
    if item.package.framework and item.version and fixed.contains(item.version, prereleases=True):
        # It has the symptom all the same, so only a later one can help.
        versions &= f"!={major_minor(item.version)}.*,>={major_minor(item.version)}"
    return versions


def _may_have(catalog: Catalog, advisory: Advisory, build: Build) -> bool:
    brought = advisories.pinned_versions(catalog, build).get(advisory.package or "")
    return not (advisory.fixed and within(advisory.fixed, brought))


def _shown_by(catalog: Catalog, cause: Suspect | None) -> Advisory | None:
    if not (cause and cause.reinstall):
        return None
    if cause.faults:
        return cause.faults[0].advisory
    return catalog.advisories.get(cause.meaning.advisory or "") if cause.meaning else None


def _cures_without_builds(analysis: Analysis, solved: list[Package]) -> Iterator[Install]:
    names = {package.name for package in solved}
    for advisory in (f.advisory for f in analysis.findings if f.advisory and f.weight == "rules_out"):
        if advisory.package in names or (advisory.second and advisory.second.name in names):
            continue
        if advisory.cure:
            yield Install.of(advisory.cure)
        elif advisory.fixed and advisory.package in analysis.environment.listed:
            yield Install.of(f"{advisory.package}{advisory.fixed}")


def _refused_cuda(catalog: Catalog, main: Wanted) -> str | None:
    if main.package.framework:
        return main.installed.cuda if main.installed else None
    return _own_cuda(main.installed) or next(reversed(catalog.cudas)).partition(".")[0]


def _own_cuda(installed: Installed | None) -> str | None:
    return installed.builds[-1].cuda or None if installed and installed.builds else None


def _is_supplied(analysis: Analysis, installed: Installed) -> bool:
    major, toolkit = (_own_cuda(installed) or "").partition(".")[0], analysis.machine.toolkit or ""
    return bool(major) and (analysis.environment.supplies(installed.package, major) or toolkit.startswith(f"{major}."))


def _duplicates(analysis: Analysis) -> Iterator[Installed]:
    names = {
        finding.package for finding in analysis.findings if finding.rule == "same-files" and finding.weight != "caveat"
    }
    environment = analysis.environment
    return (item for item in (*environment.packages, *environment.libraries) if item.package.name in names)
