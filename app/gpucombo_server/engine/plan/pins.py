"""The solver's answer for a project, as requirements."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce
from operator import and_
from typing import Literal, NamedTuple

from packaging.specifiers import SpecifierSet

from gpucombo.repair.fix import Fix, Install
from gpucombo_server.engine.catalog import Advisory, Build, Catalog, Package
from gpucombo_server.engine.catalog.assembly import specifiers
from gpucombo_server.engine.installer.offers import Offer
from gpucombo_server.engine.installer.resolver import is_gpu_package
from gpucombo_server.engine.model.crowd import Builds, Crowd
from gpucombo_server.engine.model.environment import Installed
from gpucombo_server.engine.model.machine import Machine
from gpucombo_server.engine.model.project import Need
from gpucombo_server.engine.plan.judging import Judged
from gpucombo_server.engine.rules.advisories import cures, floors
from gpucombo_server.engine.solver.candidates import candidates
from gpucombo_server.engine.solver.driver_fit import Driver, fit
from gpucombo_server.engine.solver.fixes import below_the_floors
from gpucombo_server.engine.solver.installs import install_of
from gpucombo_server.engine.solver.request import Request, Wanted
from gpucombo_server.engine.solver.search import Budget, Search, Solution
from gpucombo_server.engine.versions import build_tag, parts

_MOST_SOLUTIONS = 4
Extent = Literal["changed", "named", "all"]
"""Which packages get a pin: those whose pick changes, all that the project names, or also those that they bring."""
_EXTENTS: tuple[Extent, ...] = ("changed", "named", "all")


class Pins(NamedTuple):
    fix: Fix
    dropped: tuple[Need, ...]
    """The project's constraints that it goes against."""
    new_framework: bool
    cuda: str | None = None
    """The new framework's."""


class Searches:
    """What the searches for one project share. A fleet asks nearly the same of the solver many times over."""

    def __init__(self) -> None:
        self.forbidden: dict[object, dict[Build, bool]] = {}
        self.hopeless: set[object] = set()
        self.solutions: dict[object, list[Solution]] = {}


def key_of(catalog: Catalog, name: str) -> str:
    return catalog.owners[name].name if name in catalog.owners else name


class Solver:
    """For some machines together. `needs` are the project's constraints."""

    def __init__(
        self, catalog: Catalog, judged: Sequence[Judged], needs: Sequence[Need], searches: Searches | None = None
    ) -> None:
        self._searches = searches or Searches()
        self._catalog, self._first, self._needs = catalog, judged[0], needs
        machines = [each.machine for each in judged]
        self._pythons = {each.machine.python for each in judged}
        self._machine = _as_one(machines)
        self._environment = judged[0].forecast.environment
        self._crowd = Crowd(
            builds=reduce(Builds.worst_with, [each.crowd.builds for each in judged]),
            packages={key: said for each in judged for key, said in each.crowd.packages.items() if said == "fails"},
        )
        self._brought: set[str] = set()
        """What the framework requires at versions of its own, as PyTorch does Triton."""
        self._faults = [finding for each in judged for finding in each.faults]
        # No build serves both makers' GPUs.
        self._packages = self._to_solve() if len({machine.amd for machine in machines}) == 1 else []
        self._ended = [package for package in self._packages[1:] if self._ends_too_early(package)]
        self._packages = [package for package in self._packages if package not in self._ended]

    def pins(self, *, relaxed: bool) -> Iterator[Pins]:
        """The best first. Relaxed, they give up one constraint, or else as few versions as they must."""
        bound = [package.name for package in self._packages if self._versions(package.name)]
        everything = {key_of(self._catalog, need.name) for need in self._needs}
        attempts = [*({name} for name in bound if len(bound) > 1), everything] if relaxed else [set()]
        for free in attempts if self._packages and (relaxed or not self._ended) else ():
            for solution in self._solutions(frozenset(free)):
                yield from (self._as_pins(solution, extent, free) for extent in _EXTENTS)

    def _solutions(self, free: frozenset[str]) -> list[Solution]:
        """GPUs of one architecture get the same, on drivers that run the same CUDAs."""
        catalog, machine, searches = self._catalog, self._machine, self._searches
        wanted = tuple(self._wanted(package, free) for package in self._packages)
        # A forecast lasts as long as the searches do, so its identity names it.
        asked = (id(self._environment), tuple(self._needs), frozenset(self._pythons), machine.capabilities, free)
        key = (*asked, tuple(each.kept for each in wanted), repr(self._crowd))
        driver = Driver.of(catalog, machine)
        fits = (fit(catalog, driver, cuda, False) for cuda in catalog.cudas)
        with_driver = (key, tuple(each and (bool(each.needs), each.partial, each.uncommon) for each in fits))
        if with_driver not in searches.solutions and key not in searches.hopeless:
            forbidden = searches.forbidden.setdefault(asked, {})
            wanted = tuple(each._replace(forbids=partial(_remembered, forbidden, each.forbids)) for each in wanted)
            search = Search(catalog, self._request._replace(wanted=wanted), budget := Budget())
            has_builds = all(any(search.choices.rising(each, None)) for each in reversed(wanted))
            solutions = search.solutions(_MOST_SOLUTIONS) if has_builds else []
            # One that needs another driver is no change to the files.
            searches.solutions[with_driver] = [s for s in solutions if not any(c.fit.needs for c in s.choices)]
            # The search goes on to other drivers before it gives up.
            if not (solutions or budget.is_spent):
                searches.hopeless.add(key)
        return searches.solutions.get(with_driver, [])

    def as_picked(self) -> Fix:
        """What the installer picks now, of the packages that are named or that the plain index would not give."""
        python, installs = self._machine.python or "", []
        for item in (item for item in self._environment.installed if not item.from_image):
            build = next((build for build in item.builds if build.pip), None)
            if build and (item.package in self._packages or item.local):
                installs.append(_pin(build, python, explicit=bool(item.local)))
                installs += (Install.of(advisory.cure or "") for advisory in self._cures(build))
        checks = [item.package.check for item in self._environment.installed if item.package.check]
        return Fix(tuple(dict.fromkeys(installs)), python=python, check=next(iter(checks), None))

    def _to_solve(self) -> list[Package]:
        """The main framework first. Other frameworks, and what the catalog has no builds of, stay as they are."""
        catalog, picked = self._catalog, self._first.picked
        named = [catalog.owners[n.name] for n in self._needs if n.role == "install" and is_gpu_package(catalog, n.name)]
        main = self._main(named)
        self._brought = {name for package in main for build in catalog.builds_of(package) for name in build.requires}
        # A companion that another package brings has to move with its framework.
        named += (o.package for o in picked.offers.values() if any(o.package.name in p.companions for p in main))
        addressed = {need.name for need in self._needs if need.url and not need.versions}
        others = [
            package
            for package in dict.fromkeys(named)
            if package.name not in addressed and self._can_move(package, main)
        ]
        return main + sorted(others, key=lambda package: -len(catalog.builds_of(package)[-1].requires))

    def _main(self, named: Sequence[Package]) -> list[Package]:
        """The framework, if there is one."""
        frameworks = [offer.package for offer in self._first.picked.offers.values() if offer.package.framework]
        frameworks += [self._catalog.packages[p.extends] if p.extends else p for p in named if p.framework or p.extends]
        return sorted(frameworks, key=lambda package: package is not self._environment.framework.package)[:1]

    def _can_move(self, package: Package, main: Sequence[Package]) -> bool:
        builds = self._catalog.builds_of(package)
        if package.framework or not builds or package.name in self._brought:
            return False
        if package.extends:
            return package.extends in [each.name for each in main]
        return not (self._machine.amd and any(build.sass_archs for build in builds))

    def _ends_too_early(self, package: Package) -> bool:
        """Its last release is for a framework that is too old for these GPUs, so a fix has to do without it."""
        catalog, machine = self._catalog, self._machine
        running = candidates(catalog, self._packages[0], machine.platform, machine.capabilities)
        required = catalog.builds_of(package)[-1].requires.get(package.extends or "")
        if not (running and required and machine.identified):
            return False
        return (required & SpecifierSet(f">={running[0].build.version}")).is_unsatisfiable()

    def _versions(self, key: str) -> SpecifierSet:
        """Without local parts: those choose a build, which is what a fix changes."""
        stated = [str(each).partition("+")[0] for need in self._of(key) for each in need.versions]
        return reduce(and_, map(SpecifierSet, stated), SpecifierSet())

    def _of(self, key: str) -> list[Need]:
        return [need for need in self._needs if key_of(self._catalog, need.name) == key]

    def _offer(self, package: Package) -> Offer | None:
        return next((offer for offer in self._first.picked.offers.values() if offer.package is package), None)

    def _wanted(self, package: Package, free: Collection[str]) -> Wanted:
        offer, pinned = self._offer(package), next((need.pinned for need in self._of(package.name)), None)
        version = offer.number.public if offer and offer.version else pinned
        # A companion from one of PyTorch's indexes follows its framework to another.
        follows = offer and "+" in offer.version and package.name in self._packages[0].companions
        own = offer.builds if offer and not (offer.by_conda or follows or self._is_to_blame(offer)) else ()
        kept = tuple(build for build in own if build.pip and build.origin != "source")

        def forbids(build: Build) -> bool:
            if any(specifiers(cap.versions).is_unsatisfiable() for cap in self._caps([build])):
                return True
            lacks_a_python = len(self._pythons) > 1 and not self._pythons.issubset(build.pythons)
            bound = any(key_of(self._catalog, need.name) not in free for need, _ in self._against(build))
            return bool(build.broken) or lacks_a_python or bound

        versions = None if package.name in free else self._versions(package.name) or None
        # A pin such as 2.1.0+cu118 that the installer cannot get may only lack its index.
        cuda = build_tag(pinned).get("cuda") if pinned and not offer else None
        installed = Installed(package, version and version.partition("+")[0])
        return Wanted(package, installed, kept, versions, forbids, cuda=cuda)

    @cached_property
    def _request(self) -> Request:
        """But for what is wanted."""
        listed = self._environment.listed
        needed = tuple(
            a
            for a in floors(self._catalog, self._machine, self._environment, self._packages)
            if listed[a.package or ""]
        )
        return Request(self._machine, self._environment, (), self._crowd, floors=needed)

    def _caps(self, builds: Sequence[Build]) -> Iterator[Install]:
        """For packages such as Transformers, whose newer releases need more than these builds are."""
        for cap in map(Install.of, below_the_floors(self._request, builds)):
            yield replace(cap, versions=str(self._versions(cap.name) & cap.versions))

    def _other_cures(self, free: Collection[str]) -> Iterator[tuple[Install, list[Need]]]:
        """For faults between two packages that are not solved for, each with the constraints that it goes against."""
        solved = {package.name for package in self._packages}
        advisories = (fault.advisory for fault in self._faults if fault.advisory)
        found = dict.fromkeys(Install.of(each.cure) for each in advisories if each.cure and each.package not in solved)
        for cure in (cure for cure in found if key_of(self._catalog, cure.name) not in solved):
            if not (together := self._versions(cure.name) & cure.versions).is_unsatisfiable():
                yield replace(cure, versions=str(together)), []
            elif cure.name in free:
                yield cure, [need for need in self._of(cure.name) if need.versions]

    def _is_to_blame(self, offer: Offer) -> bool:
        """The solver would keep it: it looks past what is installed, and may add libraries that a file does not."""
        unsolved = offer.requires.keys() - {package.name for package in self._packages}
        own = any(fault.package == offer.package.name and fault.rule == "other-cuda" for fault in self._faults)
        return own or any(fault.package in unsolved for fault in self._faults)

    def _against(self, build: Build) -> Iterator[tuple[Need, SpecifierSet]]:
        """The project's constraints that are not solved for and rule this build out, each with what it requires."""
        solved = {package.name for package in self._packages}
        limits = {cure.name: cure.versions for cure in (Install.of(a.cure or "") for a in self._cures(build))}
        for need in (need for need in self._needs if need.versions and not is_library(self._catalog, need.name)):
            key = key_of(self._catalog, need.name)
            required = build.requires.get(key) or specifiers(build.other_requires.get(need.name, ""))
            required &= specifiers(limits.get(need.name, ""))
            # Where the catalog lacks what a release requires, a pin that was made for another cannot be trusted.
            stale = self._follows(key) and need.pinned and not required and self._is_another_release(build)
            if key not in solved and (stale or (required and (need.versions & required).is_unsatisfiable())):
                yield need, required

    def _follows(self, key: str) -> bool:
        """Whether each of a package's releases is made for one of the framework's."""
        package = self._catalog.packages.get(key)
        is_compiled = package and package.extends == self._packages[0].name and not package.optional_binaries
        return key in self._brought or bool(package and is_compiled and not self._catalog.builds_of(package))

    def _is_another_release(self, build: Build) -> bool:
        offer = self._offer(build.package)
        return bool(build.framework) and not (offer and offer.number.public == build.version)

    def _cures(self, build: Build) -> list[Advisory]:
        found = cures(self._catalog, build, self._machine, self._environment, "pip")
        # Another framework brings NVIDIA's wheels at versions of its own.
        is_alone = all(item.package is build.package for item in self._environment.frameworks if item.builds)
        return [advisory for advisory in found if is_alone or not (advisory.cure or "").startswith("nvidia-")]

    def _limits(self, builds: Sequence[Build]) -> Iterator[Install]:
        """The cures that neither the project nor these builds ask for already."""
        for advisory in (advisory for build in builds for advisory in self._cures(build)):
            assert advisory.second
            cure = Install.of(advisory.cure or "")
            stated = reduce(and_, [need.versions for need in self._needs if need.name == cure.name], SpecifierSet())
            required = [
                specifiers(build.other_requires[cure.name]) for build in builds if cure.name in build.other_requires
            ]
            if advisory.without:
                is_met = bool(required) or any(need.name == cure.name for need in self._needs)
            else:
                is_met = reduce(and_, required, stated & advisory.second.specifier).is_unsatisfiable()
            if not is_met:
                yield replace(cure, versions=str(stated & cure.versions))

    def _as_pins(self, solution: Solution, extent: Extent, free: Collection[str]) -> Pins:
        python, main = self._machine.python or "", solution.choices[0]
        if python not in solution.pythons:
            python = min(solution.pythons, key=lambda p: (p.endswith("t"), abs(parts(p)[1] - parts(python)[1])))
        # A project that names an index for PyTorch keeps one: without it, Windows would get the build for the CPU.
        offer = self._offer(main.build.package)
        indexed = bool(offer and "+cu" in offer.version and offer not in self._first.forecast.held)
        builds = [choice.build for choice in solution.choices]
        if indexed or not main.build.is_default:
            builds = [self._from_the_same_index(build, main.build) for build in builds]
        pins, dropped = self._pins_of(builds, python, extent, explicit=indexed or extent == "all")
        for limit in (*self._limits(builds), *self._caps(builds)):
            pins.setdefault(key_of(self._catalog, limit.name), limit)
        for cure, against in self._other_cures(free):
            pins[cure.name] = cure
            dropped += against
        removed = [need for package in self._ended for need in self._of(package.name)]
        fix = Fix(tuple(pins.values()), tuple(dict.fromkeys(need.name for need in removed)), python=python)
        is_new = bool(main.build.framework) and not main.kept
        return Pins(fix, tuple(dict.fromkeys(dropped + removed)), is_new, main.build.cuda if is_new else None)

    def _pins_of(
        self, builds: Sequence[Build], python: str, extent: Extent, *, explicit: bool
    ) -> tuple[dict[str, Install], list[Need]]:
        """By package, and the constraints that they go against."""
        pins, dropped = dict[str, Install](), list[Need]()
        for build in builds:
            own = self._of(key := build.package.name)
            if self._needs_a_pin(build, own, extent):
                pins[key] = _pin(build, python, explicit)
                dropped += (need for need in own if not need.versions.contains(build.full_version, prereleases=True))
            for need, required in self._against(build):
                pins.setdefault(key_of(self._catalog, need.name), Install(need.name, str(required)))
                dropped.append(need)
        return pins, dropped

    def _from_the_same_index(self, build: Build, framework: Build) -> Build:
        others = self._catalog.builds_of(build.package) if build.package.name in framework.package.companions else ()
        same = (other for other in others if (other.version, other.local) == (build.version, framework.local))
        return next((other for other in same if other.pip and self._machine.platform in other.platforms), build)

    def _needs_a_pin(self, build: Build, own: Sequence[Need], extent: Extent) -> bool:
        offer = self._offer(build.package)
        unchanged = bool(offer and build in offer.builds and not offer.by_conda)
        if unchanged and extent == "changed":
            return False
        compiled = build.origin == "source" and all(need.versions.contains(build.number) for need in own)
        return bool(own or extent == "all" or not build.is_default) and not compiled


def _as_one(machines: Sequence[Machine]) -> Machine:
    """The oldest driver limits the CUDA, but need not know the cards of the other machines."""
    cards = (card._replace(first_branch=None, listed_branch=None) for each in machines for card in each.cards)
    driver = min((machine.driver for machine in machines if machine.driver), key=parts, default=None)
    return machines[0]._replace(cards=tuple(dict.fromkeys(cards)), driver=driver)


def _remembered(answers: dict[Build, bool], forbids: Callable[[Build], bool] | None, build: Build) -> bool:
    if build not in answers:
        answers[build] = bool(forbids and forbids(build))
    return answers[build]


def is_library(catalog: Catalog, name: str) -> bool:
    """One of NVIDIA's wheels, which a frozen list pins for the framework that it was made with."""
    package = catalog.owners.get(name)
    return bool(package and package.kind == "library") or bool(
        re.fullmatch(r"nvidia-(cu|nv(?!idia)).*|cuda-bindings", name)
    )


def _pin(build: Build, python: str, explicit: bool) -> Install:
    """`explicit` names the index also for a build that the plain one has."""
    assert build.pip
    name = build.distribution or build.package.name
    is_plain = build.origin == "source" or (build.is_default and not (explicit and build.local))
    if is_plain and "://" not in build.pip.requirement:
        return Install(name, f"=={build.version}")
    return replace(install_of(name, build.pip, python), only_from_index=False)
