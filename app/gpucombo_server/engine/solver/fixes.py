"""From a solution to a Fix: what must be installed and removed for an installer to arrive at those builds."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from gpucombo.repair.fix import CondaInstall, Fix, Install
from gpucombo_server.engine.catalog import Advisory, Build, Catalog
from gpucombo_server.engine.catalog.advisories import within
from gpucombo_server.engine.catalog.assembly import exclude_each_other
from gpucombo_server.engine.catalog.builds import Companion, Pip
from gpucombo_server.engine.model.machine import Machine
from gpucombo_server.engine.rules.advisories import cures
from gpucombo_server.engine.solver.candidates import needs_supply, running_beside
from gpucombo_server.engine.solver.choices import Choice
from gpucombo_server.engine.solver.conda import conda_install, conda_names
from gpucombo_server.engine.solver.driver_fit import Driver
from gpucombo_server.engine.solver.installs import compile_of, install_of
from gpucombo_server.engine.solver.request import Request
from gpucombo_server.engine.solver.search import Solution
from gpucombo_server.engine.versions import major_minor, parts


class Repair(NamedTuple):
    """A Fix, with what a reader wants to know of it."""

    fix: Fix
    choices: tuple[Choice, ...]
    packages: dict[str, str]
    """The GPU packages, with their versions once it has run."""
    untouched: bool
    """All that is chosen is installed already."""
    limits: tuple[str, ...]
    """The requirements that it adds for the sake of advisories."""
    left_broken: tuple[str, ...]
    """What it removes because it came with a release that goes."""
    absent: tuple[str, ...]
    """The framework's companions for which no wheel is known."""
    libraries: Mapping[str, Build]
    """NVIDIA's wheels that it adds, each with the build that loads it."""
    brought_back: Mapping[str, Build]
    """Distributions that it brings in as dependencies, each with the build whose files they would overwrite."""


def repair_of(catalog: Catalog, request: Request, solution: Solution) -> Repair:
    choices, main = solution.choices, solution.choices[0]
    python = _python(solution, request.machine.python)
    machine = request.machine if python == request.machine.python else request.machine._replace(python=python)
    libraries = _libraries(catalog, request, choices)
    untouched = all(choice.kept for choice in choices) and not libraries
    advisories = [a for choice in choices for a in cures(catalog, choice.build, machine, request.environment, "pip")]
    limits = _limits(request, choices, advisories)
    named = _named(request, choices, python, untouched, limits)
    plain = _is_from_the_plain_index(choices, machine)
    companions = _companions(catalog, request, choices, python, plain) if main in named else {}

    left_broken = tuple(dict.fromkeys(_left_broken(catalog, request, advisories, named)))
    brought_back = _brought_back(choices, named)
    installs = _with_the_last(_installs(request, choices, named, companions, python, plain), brought_back, python)
    fix = Fix(
        install=(*installs, *(_limit(text, named) for text in limits), *map(Install.of, libraries)),
        remove=tuple(dict.fromkeys([*_removed(request, named), *left_broken])),
        remove_with_conda=_of_condas(named) if request.machine.python in (None, python) else (),
        python=python,
        driver=_driver(catalog, machine, choices),
        conda=_with_conda(catalog, request, choices, companions, python),
        check=_check(choices),
    )
    packages = _packages(choices, companions, plain) | dict.fromkeys(libraries, "")
    expected = main.build.package.companions if main in named and not request.environment.is_whole else ()
    absent = tuple(name for name in expected if name not in packages)
    return Repair(fix, choices, packages, untouched, limits, left_broken, absent, libraries, brought_back)


def _driver(catalog: Catalog, machine: Machine, choices: Sequence[Choice]) -> str | None:
    """The one to update to. It must know the GPU even where no build names a CUDA."""
    driver, needed = Driver.of(catalog, machine), [choice.fit.needs for choice in choices if choice.fit.needs]
    if not needed and driver.version and parts(driver.version)[0] < (driver.limits.first_branch or 0):
        return str(driver.limits.listed_branch)
    return max(needed, key=parts, default=None)


def _libraries(catalog: Catalog, request: Request, choices: Sequence[Choice]) -> dict[str, Build]:
    main, builds = choices[0].build, (choice.build for choice in choices)
    unsupplied = [build for build in builds if needs_supply(build, main) and build.package not in request.supplied]
    return {wheel: build for build in unsupplied for wheel in catalog.libraries.wheels_for(build)}


def _named(
    request: Request, choices: Sequence[Choice], python: str, untouched: bool, limits: Sequence[str]
) -> list[Choice]:
    """With the framework, its extensions are named again: the installer then checks that they go together."""
    afresh = not choices[0].kept or request.machine.python not in (None, python)

    def is_named_again(choice: Choice) -> bool:
        if _is_condas(choice) and (limits or request.removed):
            return afresh  # To name it would be to replace it, for the sake of another package.
        return choice.build.origin != "source" and (afresh or untouched or bool(request.removed))

    return [choice for choice in choices if choice.build.pip and (not choice.kept or is_named_again(choice))]


def _is_condas(choice: Choice) -> bool:
    """Only a framework says what installed it. Its companions come from the same place."""
    old = choice.wanted.installed
    return bool(old and old.by_conda and (choice.build.framework or choice.candidate.companion))


def _of_condas(named: Sequence[Choice]) -> tuple[str, ...]:
    return tuple([name for choice in named if _is_condas(choice) for name in conda_names(choice.build.package)])


def _with_conda(
    catalog: Catalog, request: Request, choices: Sequence[Choice], companions: Mapping[str, Companion], python: str
) -> CondaInstall | None:
    """conda's packages are known only for a framework and its companions."""
    if not all(choice.candidate.companion for choice in choices[1:]) or (choices[1:] and not _is_condas(choices[0])):
        return None
    versions = {choice.build.package.name: choice.build.version for choice in choices[1:]}
    versions |= {name: companion.version for name, companion in companions.items()}
    return conda_install(catalog, request, choices[0].build, versions, python)


def _limits(request: Request, choices: Sequence[Choice], cured: Sequence[Advisory]) -> tuple[str, ...]:
    builds = [choice.build for choice in choices]
    limits = [*(advisory.cure for advisory in cured if advisory.cure), *below_the_floors(request, builds)]
    return tuple(dict.fromkeys([*limits, *(each.requirement for each in request.more)]))


def _limit(requirement: str, named: Sequence[Choice]) -> Install:
    limit = Install.of(requirement)
    pins = (choice.build.other_requires.get(limit.name, "") for choice in named)
    return replace(limit, against_pins=any(exclude_each_other(pin, limit.versions) for pin in pins))


def _removed(request: Request, named: Sequence[Choice]) -> Iterator[str]:
    yield from (name for item in request.removed for name in item.distributions)
    yield from (name for choice in named for name in _replaced(request, choice))


def _brought_back(choices: Sequence[Choice], named: Sequence[Choice]) -> dict[str, Build]:
    """As faster-whisper requires onnxruntime, which writes the files of onnxruntime-gpu."""
    required = {name for choice in named for name in choice.build.other_requires}
    builds = [choice.build for choice in choices if choice.build.package.same_files and choice.build.pip]
    return {name: build for build in builds for name in build.package.cpu_aliases if name in required}


def _with_the_last(installs: Iterable[Install], brought_back: Mapping[str, Build], python: str) -> list[Install]:
    """Where two distributions write the same files, the later install wins."""
    by_name = {install.name: install for install in installs}
    for build in brought_back.values():
        assert build.pip
        by_name[build.distribution] = install_of(build.distribution, build.pip, python, reinstall="alone")
    return list(by_name.values())


def _packages(choices: Sequence[Choice], companions: Mapping[str, Companion], plain: bool) -> dict[str, str]:
    packages = {choice.build.distribution: _version(choice.build) for choice in choices}
    if plain:
        packages[choices[0].build.distribution] = choices[0].build.version
    return packages | {name: _companions_version(each) for name, each in companions.items()}


def _python(solution: Solution, current: str | None) -> str:
    """The user's own; else the nearest, or with none given the newest, that has wheels for the companions too."""
    if current in solution.pythons:
        return current
    notes = solution.choices[0].build.notes
    usual = [p for p in solution.pythons if not p.endswith("t") and f"torch-only-python:{p}" not in notes]
    target = parts(current)[1] if current and parts(current)[0] == 3 else 99
    return min(
        usual or solution.pythons, key=lambda python: (abs(parts(python)[1] - target), -parts(python)[1], python)
    )


def _stays_as_listed(choice: Choice) -> bool:
    """A framework's default build that is listed with no local part came from the plain index."""
    old = choice.wanted.installed
    return bool(choice.kept and choice.build.is_default and old and old.distributions and not old.local)


def _may_be_there(choice: Choice, when_unknown: bool) -> bool:
    """Whether another build of its release may be installed, which a pin without a local part would leave in place."""
    old = choice.wanted.installed
    return major_minor(old.version) == choice.build.series if old and old.version else bool(old) or when_unknown


def _is_from_the_plain_index(choices: Sequence[Choice], machine: Machine) -> bool:
    """Other packages are published for the framework's default build, which then needs no index of its own."""
    main = choices[0]
    if not (main.build.framework and main.build.is_default and main.build.local):
        return False
    unambiguous = machine.os == "linux" and not _may_be_there(main, when_unknown=False)
    return _stays_as_listed(main) or (unambiguous and len(choices) > 1)


def _installs(
    request: Request,
    choices: Sequence[Choice],
    named: Sequence[Choice],
    companions: Mapping[str, Companion],
    python: str,
    plain: bool,
) -> Iterator[Install]:
    for choice in named:
        build, pip, old = choice.build, choice.build.pip, choice.wanted.installed
        assert pip
        if build.origin == "source":
            # Code compiled for a GPU that was only assumed would not run on the real one.
            yield compile_of(build, () if request.assumed_gpu else request.machine.capabilities, again=bool(old))
        elif choice is choices[0] and build.framework:
            pip = Pip(f"{build.distribution}=={build.version}") if plain else pip
            is_ambiguous = build.package.cpu_builds and (plain or not build.local) and not _stays_as_listed(choice)
            force = is_ambiguous and _may_be_there(choice, when_unknown=len(named) == 1)
            yield install_of(build.distribution, pip, python, reinstall="with_dependencies" if force else "no")
            yield from (install_of(name, Pip(c.requirement, pip.options), python) for name, c in companions.items())
        else:
            yield install_of(build.distribution, pip, python, reinstall="alone" if _looks_installed(choice) else "no")


def _looks_installed(choice: Choice) -> bool:
    """An installer leaves alone a package whose version it finds already there."""
    new, old = choice.build, choice.wanted.installed
    if not (old and new.pip) or choice.kept or new.framework or _is_renamed(choice):
        return False
    return old.version in (None, new.version) and ("://" in new.pip.requirement or new.local in ("", old.local))


def _is_renamed(choice: Choice) -> bool:
    """As from cupy-cuda13x to cupy-cuda12x."""
    new, old = choice.build, choice.wanted.installed
    return bool(old and new.package.projects and old.distributions and new.distribution not in old.distributions)


def _replaced(request: Request, choice: Choice) -> Iterator[str]:
    """Distributions to remove first, since they write the same files as the build or as its libraries."""
    new, old, environment = choice.build, choice.wanted.installed, request.environment
    if not old:
        return
    if not new.framework:
        yield from old.distributions if _is_renamed(choice) else ()
        return
    before, after = ((cuda or "").partition(".")[0] for cuda in (old.cuda, new.cuda))
    if before != after and old is environment.framework:
        shared = (item for item in environment.libraries if item.package.same_files)
        yield from (name for item in shared for name in item.distributions if name.endswith(f"-cu{before}"))
    plugins = filter(new.package.is_part, environment.listed) if new.package.parts else ()
    yield from (name for name in plugins if f"cuda{after}-" not in name and name in new.package.parts)


def _companions(
    catalog: Catalog, request: Request, choices: Sequence[Choice], python: str, plain: bool
) -> dict[str, Companion]:
    """Where it is not known which are installed, a framework brings all for which a wheel is known to exist."""
    build, chosen = choices[0].build, {choice.build.package.name for choice in choices}
    if request.environment.is_whole or f"torch-only-python:{python}" in build.notes:
        return {}
    found = {}
    for name in (name for name in build.package.companions if name not in chosen):
        if listed := build.companions.get(name):
            found[name] = Companion(listed.version, f"{name}=={listed.version}") if plain else listed
        elif build.is_default and (plain or not build.local):
            # Its row names none, so it is the newest on the plain index that goes with it.
            beside = running_beside(catalog, build, catalog.packages[name], request.machine)
            fitting = [other.version for other in beside if other.is_default and other.pip and python in other.pythons]
            if fitting:
                found[name] = Companion(fitting[-1], f"{name}=={fitting[-1]}")
    return found


def below_the_floors(request: Request, builds: Sequence[Build]) -> Iterator[str]:
    """Where a build cannot meet what a listed package needs of it, that package goes back."""
    versions = {build.package.name: build.version for build in builds}
    unmet = [a for a in request.floors if a.second and within(a.second.specifier, versions.get(a.second.name))]
    for name in dict.fromkeys(advisory.package or "" for advisory in unmet):
        own = [advisory for advisory in unmet if advisory.package == name and advisory.versions]
        if any(within(a.versions, request.environment.listed[name]) for a in own if a.versions):
            starts = [spec.version for a in own for spec in a.versions or () if spec.operator in (">=", "==")]
            yield from [f"{name}<{min(starts, key=parts).removesuffix('.*')}"] if starts else []


def _left_broken(
    catalog: Catalog, request: Request, cured: Sequence[Advisory], named: Sequence[Choice]
) -> Iterator[str]:
    """What came with a release of a second package that now goes, by a cure or by a build's own requirement."""
    for choice in named if request.environment.listed else ():
        for advisory in catalog.advisories_by_package.get(choice.build.package.name, ()):
            second = advisory.second
            if not (advisory.removes and second):
                continue
            listed = request.environment.listed.get(second.name)
            required = SpecifierSet(choice.build.other_requires.get(second.name, ""))
            if within(second.specifier, listed) and (advisory in cured or within(required, listed) is False):
                yield from advisory.removes


def _check(choices: Sequence[Choice]) -> str | None:
    """Of each package that changes, since the framework's own check may have passed before."""
    checked = [choice for choice in choices if choice.build.package.check]
    changed = [choice for choice in checked if not choice.kept]
    # A new framework's check speaks for the companions that come with it.
    telling = [choice for choice in changed if choices[0].kept or not choice.candidate.companion] or checked[:1]
    return "; ".join(choice.build.package.check or "" for choice in telling) or None


def _version(build: Build) -> str:
    """Empty for sources that are not chosen by a version."""
    return "" if build.version == "0" else build.full_version


def _companions_version(companion: Companion) -> str:
    return companion.version if "/" in companion.requirement else companion.requirement.rpartition("=")[2]
