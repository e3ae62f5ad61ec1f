"""Which advisories hold for a build, or for a whole environment on its machine. Only versions are asked."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple, get_args

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from gpucombo_server.engine.catalog import Advisory, Build, Catalog, Package
from gpucombo_server.engine.catalog.advisories import within
from gpucombo_server.engine.catalog.assembly import is_about
from gpucombo_server.engine.model.environment import Environment, Installed
from gpucombo_server.engine.model.finding import Finding, Weight
from gpucombo_server.engine.model.machine import Card, Machine
from gpucombo_server.engine.rules.libraries import library_versions
from gpucombo_server.engine.schemas.verdicts import Effect
from gpucombo_server.engine.versions import in_words

GRAVEST_FIRST: tuple[Effect, ...] = get_args(Effect)
_EXACT = re.compile(r"==[0-9.]+[0-9]")
_WEIGHTS: dict[Effect, Weight] = {
    "fails": "rules_out",
    "may_fail": "doubt",
    "wrong_results": "caveat",
    "fails_in_part": "caveat",
    "slow": "caveat",
}


class Match(NamedTuple):
    advisory: Advisory
    sure: bool
    """Otherwise nothing that is known rules it out."""
    subject: str
    """What has the fault, as a sentence names it."""
    installed: Installed | None = None
    version: str | None = None


def all_hold(conditions: Iterable[bool | None]) -> bool | None:
    """None stands for one that is not known."""
    results = set(conditions)
    return False if False in results else None if None in results else True


def on_machine(advisory: Advisory, machine: Machine) -> bool | None:
    """Where the system or the Python is not stated, the usual ones are meant."""
    os, arch = machine.platform.split("-")
    if advisory.driver and machine.wsl:
        os = "windows"  # Whose driver it is.
    if advisory.os not in (None, os) or advisory.arch not in (None, arch):
        return False
    if advisory.python and within(advisory.python, machine.python) is False:
        return False
    conditions = []
    if advisory.driver:
        conditions.append(not machine.amd and within(advisory.driver, machine.driver))
    if advisory.is_for_some_gpus:
        cards = {on_card(advisory, card) for card in machine.cards} or {None}
        conditions.append(True if True in cards else None if None in cards else False)
    return all_hold(conditions)


def of_build(catalog: Catalog, build: Build, machine: Machine) -> Iterator[Advisory]:
    """Those that hold for it here, whatever is installed beside it."""
    yield from (advisory for advisory in _about(catalog, build) if on_machine(advisory, machine))


@lru_cache(maxsize=8192)
def on_these_gpus(catalog: Catalog, build: Build, capabilities: frozenset[str]) -> tuple[Advisory, ...]:
    """Of those, the ones that keep it from working whole on some GPUs, whatever their driver and system."""
    found = []
    for advisory in _about(catalog, build, for_some_gpus=True):
        stops = advisory.effect in ("fails", "may_fail", "fails_in_part") and not (advisory.second or advisory.driver)
        if stops and any(on_card(advisory, Card("", (level,))) for level in capabilities):
            found.append(advisory)
    return tuple(found)


def cures(catalog: Catalog, build: Build, machine: Machine, environment: Environment, installer: str) -> list[Advisory]:
    """Those whose cure must be installed with this build, since no installer would think of it."""
    found = []
    for advisory in _of_version(catalog, build.package.name, build.version):
        second = advisory.second
        if not (advisory.cure and second) or advisory.installer not in (None, installer):
            continue
        present = within(second.specifier, environment.listed.get(second.name))
        threatens = advisory.without or _takes_the_newest(second.specifier) or present
        stops = advisory.effect in ("fails", "may_fail") or (advisory.effect == "limitation" and advisory.without)
        if threatens and stops and is_about(advisory, build) and on_machine(advisory, machine):
            found.append(advisory)
    return found


def floors(
    catalog: Catalog, machine: Machine, environment: Environment, solved: Iterable[Package]
) -> Iterator[Advisory]:
    """Those by which a listed package without builds, such as Transformers, fails beside some release of these.

    They are given for all of its releases, since going back from one may meet the floor of another.
    """
    names = {package.name for package in solved}
    for listed in environment.listed.keys() - names:
        for advisory in catalog.advisories_by_package.get(listed, ()):
            is_floor = advisory.effect == "fails" and advisory.second and advisory.second.name in names
            if is_floor and advisory.cure and on_machine(advisory, machine):
                yield advisory


def matches(catalog: Catalog, machine: Machine, environment: Environment) -> Iterator[Match]:
    """Those that surely hold."""
    versions, system = _versions(catalog, environment), (machine.driver, machine.os, machine.arch, machine.wsl)
    for name in (None, *(name for name in versions if name in catalog.advisories_by_package)):
        version = versions.get(name or "")
        on_cards = _on_cards(catalog, name, version, machine.cards)
        for advisory in _on_system(catalog, name, version, *system) if on_cards else ():
            is_absent = advisory.second and (advisory.without or advisory.second.name not in versions)
            if advisory.name in on_cards and not is_absent:
                found = _match(catalog, advisory, machine, environment, versions)
                if found and found.sure:
                    yield found


def match(catalog: Catalog, advisory: Advisory, machine: Machine, environment: Environment) -> Match | None:
    return _match(catalog, advisory, machine, environment, _versions(catalog, environment))


def importance(advisory: Advisory) -> tuple[int, ...]:
    """Sorts silently wrong results first, and before others of their kind the faults of particular GPUs."""
    is_silent, gravity = advisory.effect == "wrong_results", GRAVEST_FIRST.index(advisory.effect)
    return advisory.rare, not is_silent, not advisory.is_for_some_gpus, gravity


@lru_cache(maxsize=1024)
def pinned_versions(catalog: Catalog, build: Build) -> dict[str, str]:
    """A framework's build with all that it requires exactly, such as NVIDIA's libraries and Triton."""
    exact = {name: str(versions)[2:] for name, versions in build.requires.items() if _EXACT.fullmatch(str(versions))}
    return {**exact, **catalog.libraries.pinned_by(build), build.package.name: build.version}


def is_cured_by_a_build(catalog: Catalog, found: Match, machine: Machine, environment: Environment) -> bool:
    """Whether the cure is another release of a package with builds, or of the framework that pins the faulty one."""
    package = catalog.packages.get(found.advisory.package or "")
    if not (package and found.advisory.fixed):
        return False
    if package.kind == "library":
        return bool(environment.framework.build) and not can_replace_libraries(machine, environment)
    return bool(catalog.builds_of(package))


def can_replace_libraries(machine: Machine, environment: Environment) -> bool:
    """Only on Linux does a framework from pip load NVIDIA's wheels."""
    return machine.os != "windows" and not (environment.framework.by_conda or machine.jetson)


def advisory_findings(catalog: Catalog, machine: Machine, environment: Environment) -> Iterator[Finding]:
    versions = _versions(catalog, environment)
    for found in sorted(matches(catalog, machine, environment), key=lambda found: importance(found.advisory)):
        if weight := _WEIGHTS.get(found.advisory.effect):
            yield _finding(found, weight, _explanation(found, versions))
    for installed in environment.installed:
        for build in installed.builds[:1]:
            yield from _to_come(catalog, machine, environment, installed, build)


# Without these three, matching takes a third of a lookup's time. Each part repeats far more often than the whole does.
@lru_cache(maxsize=4096)
def _of_version(catalog: Catalog, name: str | None, version: str | None) -> tuple[Advisory, ...]:
    advisories = catalog.advisories_by_package.get(name, ())
    return tuple(each for each in advisories if not each.versions or within(each.versions, version))


@lru_cache(maxsize=8192)
def _on_cards(catalog: Catalog, name: str | None, version: str | None, cards: tuple[Card, ...]) -> frozenset[str]:
    advisories = _of_version(catalog, name, version)
    return frozenset(a.name for a in advisories if not a.is_for_some_gpus or any(on_card(a, card) for card in cards))


@lru_cache(maxsize=8192)
def _on_system(
    catalog: Catalog,
    name: str | None,
    version: str | None,
    driver: str | None,
    os: str | None,
    arch: str | None,
    wsl: bool,
) -> tuple[Advisory, ...]:
    machine = Machine(driver=driver, os=os, arch=arch, wsl=wsl)
    return tuple(each for each in _of_version(catalog, name, version) if on_machine(each, machine) is not False)


def _about(catalog: Catalog, build: Build, *, for_some_gpus: bool = False) -> Iterator[Advisory]:
    of_its_cuda = catalog.advisories_by_package.get(None, []) if build.framework else []
    for advisory in (*catalog.advisories_by_package.get(build.package.name, ()), *of_its_cuda):
        if (advisory.package or advisory.cuda) and (advisory.is_for_some_gpus or not for_some_gpus):
            yield from [advisory] if is_about(advisory, build) else []


def on_card(advisory: Advisory, card: Card) -> bool | None:
    conditions: list[bool | None] = []
    if advisory.compute_capability:
        levels = {within(advisory.compute_capability, level, exact_from=2) for level in card.capabilities}
        is_amds = any(level.startswith("gfx") for level in card.capabilities)
        conditions.append(False if is_amds else levels.pop() if len(levels) == 1 else None)
    if advisory.gpus:
        names = " ".join([card.name, *card.capabilities])
        conditions.append(any(re.search(_as_words(model), names, re.IGNORECASE) for model in advisory.gpus))
    return all_hold(conditions)


def _as_words(model: str) -> str:
    """H20 is not H200, but a series such as GTX 16 takes in its models."""
    more_digits = r"(?:\d\d)?" if re.search(r" \d\d$", model) else ""
    return rf"(?<!\w){re.escape(model)}{more_digits}(?!\d)"


def _versions(catalog: Catalog, environment: Environment) -> dict[str, str]:
    """Of all that is installed, with the libraries that a framework pins. Empty where a version is not known."""
    stated = {item.package.name: item.version or "" for item in (*environment.frameworks, *environment.packages)}
    build = environment.framework.build
    brought = pinned_versions(catalog, build) if build and build.is_default and not environment.is_whole else {}
    others = {name: version for name, version in brought.items() if catalog.packages[name].kind == "other"}
    return {**others, **environment.listed, **stated, **library_versions(catalog, environment)}


def _match(
    catalog: Catalog, advisory: Advisory, machine: Machine, environment: Environment, versions: dict[str, str]
) -> Match | None:
    package, version = catalog.packages.get(advisory.package or ""), versions.get(advisory.package or "")
    if advisory.versions and (in_range := within(advisory.versions, version)) is False:
        return None
    installed = environment.get(package) if package and package.kind != "library" else None
    built = installed if installed and installed.package.framework else environment.framework
    conditions = [in_range] if advisory.versions else []
    conditions += [on_machine(advisory, machine), *_on_the_build(advisory, machine, built, installed)]
    if advisory.package and version is None:
        conditions.append(None)
    if advisory.second:
        conditions.append(_second_has_the_fault(advisory, advisory.second, environment, versions))
    if (holds := all_hold(conditions)) is False:
        return None
    if installed:
        subject = str(installed)
    elif advisory.package:
        subject = f"{package.title if package else advisory.package} {version or ''}".strip()
    else:
        subject = f"Driver {machine.driver}" if advisory.driver else str(built)
    return Match(advisory, bool(holds), subject, installed, version)


def _on_the_build(
    advisory: Advisory, machine: Machine, framework: Installed, own: Installed | None
) -> Iterator[bool | None]:
    if advisory.cuda:
        cudas = {build.cuda for build in own.builds if build.cuda and not build.alternative} if own else set()
        yield not machine.amd and within(advisory.cuda, framework.cuda or min(cudas, default=None))
    if advisory.backend:
        backend = framework.backend or (framework.accelerator.kind if framework.accelerator else None)
        yield advisory.backend == (backend or ("rocm" if machine.amd else "cuda"))
    if advisory.installer:
        yield (advisory.installer == "conda") == bool(own and own.by_conda)


def _second_has_the_fault(
    advisory: Advisory, second: Requirement, environment: Environment, versions: dict[str, str]
) -> bool | None:
    if advisory.without:
        return False if second.name in versions else None  # No list shows everything.
    if version := versions.get(second.name):
        return within(second.specifier, version)
    return None


def comes_by_itself(advisory: Advisory) -> bool:
    """An installer brings it about, by taking the newest release of the second package."""
    return bool(advisory.beside and advisory.second and _takes_the_newest(advisory.second.specifier))


def _takes_the_newest(versions: SpecifierSet) -> bool:
    return bool(within(versions, "99999.0.0"))


def _explanation(found: Match, versions: dict[str, str]) -> str:
    advisory = found.advisory
    if advisory.second and advisory.cure and advisory.effect == "fails":
        name = advisory.second.name
        lead = f"{found.subject} does not work with {name} {versions[name]}: it needs `{advisory.cure}`."
        return f"{lead} {advisory.description}"
    return " ".join([f"Known fault in {found.subject}: {advisory.title}.", advisory.description, *ways_round(advisory)])


@lru_cache(maxsize=1024)
def ways_round(advisory: Advisory) -> tuple[str, ...]:
    return tuple(_ways_round(advisory))


def _ways_round(advisory: Advisory) -> Iterator[str]:
    if advisory.cure:
        yield f"`{advisory.cure}` avoids it."
    if advisory.fixed:
        releases = f"{advisory.package or 'driver'} {in_words(advisory.fixed)}"
        is_earlier = all(bound.operator in ("<", "<=") for bound in advisory.fixed)
        yield f"Go back to {releases}." if is_earlier else f"It is fixed in {releases}."
    if advisory.variables:
        yield f"`{' '.join(f'{name}={value}' for name, value in advisory.variables.items())}` avoids it."
    if advisory.workaround:
        yield advisory.workaround


def _finding(found: Match, weight: Weight, explanation: str, *, assumed: bool = False) -> Finding:
    advisory = found.advisory
    # Where the cure is in another package, this one is not to be replaced.
    package = found.installed.package.name if found.installed and not advisory.cure else ""
    return Finding(advisory.name, advisory.cause, weight, explanation, assumed, package, advisory.title, advisory)


def _to_come(
    catalog: Catalog, machine: Machine, environment: Environment, installed: Installed, build: Build
) -> Iterator[Finding]:
    """Faults that an installer would bring about, by taking the newest release of a second package or none."""
    prospect = environment.prospect
    for advisory in cures(catalog, build, machine, environment, "pip"):
        second, found = advisory.second, Match(advisory, False, str(installed), installed)
        if not second or advisory.effect != "fails" or _is_known(catalog, environment, second.name):
            continue
        needs = f"Here {installed} needs `{advisory.cure}`"
        if not prospect:
            if advisory.is_for_some_gpus and not installed.cudnn_loaded:
                yield _finding(found, "caveat", f"{needs}. {advisory.description}")
            continue
        allowed = prospect.allowed.get(second.name, SpecifierSet())
        ready_made = installed.by_conda or installed.from_image
        if advisory.without:
            if not (second.name in prospect.present or ready_made):
                reason = (
                    f"{installed} imports {second.name} and does not require it. It fails unless another package does."
                )
                yield _finding(found, "doubt", reason, assumed=True)
        elif (allowed & second.specifier).is_unsatisfiable():
            continue
        elif (allowed & Requirement(advisory.cure or "").specifier).is_unsatisfiable():
            yield _finding(found, "rules_out", f"{needs}, and {second.name}{allowed} is asked for.")
        elif not ready_made:
            reason = f"{needs}, which its metadata does not say. Unless another package does, a later one is taken."
            yield _finding(found, "doubt", reason, assumed=True)


def _is_known(catalog: Catalog, environment: Environment, distribution: str) -> bool:
    """Whether its version is."""
    owner = catalog.owners.get(distribution)
    versions = _versions(catalog, environment)
    return bool(versions.get(distribution) or (owner and versions.get(owner.name)))
