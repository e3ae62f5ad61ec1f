"""What the installers would pick for a machine: as uv resolved it, or else among the catalog's packages."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import VERSION_PATTERN
from resolvelib import AbstractProvider, BaseReporter, ResolutionImpossible, ResolutionTooDeep, Resolver

from gpucombo.wording import listing
from gpucombo_server.engine.catalog import Catalog
from gpucombo_server.engine.installer.conda import conda_offers
from gpucombo_server.engine.installer.finder import Finder
from gpucombo_server.engine.installer.offers import Offer
from gpucombo_server.engine.installer.runs import run_of
from gpucombo_server.engine.model.finding import Finding
from gpucombo_server.engine.model.machine import Machine
from gpucombo_server.engine.model.project import Need, Step, markers_of
from gpucombo_server.engine.schemas.plan import InstallerRun, ResolvedRun

_MOST_ROUNDS = 3000
VERSION = re.compile(VERSION_PATTERN, re.VERBOSE | re.IGNORECASE)


@dataclass
class Picked:
    """The environment after the installers have run."""

    offers: dict[str, Offer] = field(default_factory=dict)
    needs: list[Need] = field(default_factory=list)
    """Those that apply to the machine."""
    failure: Finding | None = None
    """Why an installer stops."""
    doubts: list[str] = field(default_factory=list)
    may_differ: bool = False
    """Something that is not known could lead to other picks."""
    settled: set[str] = field(default_factory=set)
    """The picks that an exact version holds even then."""
    notes: list[str] = field(default_factory=list)
    runs: list[InstallerRun] = field(default_factory=list)
    """What uv could be asked."""
    beyond_uv: str | None = None
    """Why it cannot be."""
    resolved: dict[str, str] = field(default_factory=dict)
    """The version of every package that uv took."""
    blamed: tuple[str, ...] = ()
    """The requirements between which uv found a conflict."""
    is_clean: bool = True
    """The environment holds only what uv resolved, so its versions hold for the packages without GPU code too."""
    brought: dict[int, list[str]] = field(default_factory=dict)
    """For each step, the frameworks and companions that uv took unasked."""

    def doubt(self, sentence: str) -> None:
        """For what could lead to other picks."""
        self.doubts.append(sentence)
        self.may_differ = True

    def is_certain(self, package: str) -> bool:
        """By the catalog's name for it."""
        names = [name for name, offer in self.offers.items() if offer.package.name == package]
        return not self.may_differ or (bool(names) and self.settled.issuperset(names))


class FromUv(NamedTuple):
    """What is known beyond the catalog."""

    runs: Sequence[ResolvedRun] = ()
    is_expected: bool = False
    """uv will be asked, so what only it can settle is not doubted yet."""
    brought: Mapping[int, Collection[str]] = {}
    """The GPU packages that each step was seen to bring unasked, before the project was changed."""


def pick(catalog: Catalog, steps: Sequence[Step], machine: Machine, held: Iterable[Offer], from_uv: FromUv) -> Picked:
    """`held` is what an image holds."""
    installs = _Installs(catalog, machine, held, from_uv)
    for number, step in enumerate(steps):
        installs.run(number, step)
    _leave_out_bundled(installs.picked)
    return installs.picked


class _Installs:
    """The steps of a project, one after the other."""

    def __init__(self, catalog: Catalog, machine: Machine, held: Iterable[Offer], from_uv: FromUv) -> None:
        self._catalog, self._machine, self._markers, self._from_uv = catalog, machine, markers_of(machine), from_uv
        self.picked = Picked({offer.name: offer for offer in held})
        self._environments = [""] if self.picked.offers else []
        """Those that have GPU packages."""
        self._present: dict[str, str] = {}
        self._removed: list[str] = []
        """These two are for uv's next run."""
        self._tell_uv_of(self.picked.offers.values(), ())

    def run(self, number: int, step: Step) -> None:
        picked, before = self.picked, dict(self.picked.offers)
        needs = [need for need in step.needs if need.when.holds(self._markers)]
        ours = [need for need in needs if need.role == "install" and is_gpu_package(self._catalog, need.name)]
        picked.doubts += step.doubts
        picked.may_differ |= bool(step.doubts) and not (ours and all(need.pinned for need in ours))
        # What an environment.yml installs with pip is taken to agree with its own conda pins.
        if step.doubts and not (step.place and step.place.syntax == "conda"):
            picked.settled.clear()
        if step.conditional:
            self._perhaps(step, needs, ours)
            return
        if step.removes:
            self._remove([need.name for need in needs])
        elif step.installer == "conda":
            self._conda(step, needs, ours)
        else:
            self._install(number, step, needs)
        if ours or picked.offers != before:
            self._note_environment(step)

    def _remove(self, names: Sequence[str]) -> None:
        for name in names:
            self.picked.offers.pop(name, None)
            self.picked.resolved.pop(name, None)
        self._removed += names

    def _perhaps(self, step: Step, needs: Sequence[Need], ours: Sequence[Need]) -> None:
        """A package that the catalog does not know counts too, where it brings or pins one that it does."""
        finder = Finder(self._catalog, step, needs, self._machine, {})
        brings = any(_Installer(self._catalog, step, finder, self.picked).implied())
        judged = [need for need in needs if need.role == "install" and self._catalog.knows(need.name) and need.versions]
        for need in [*ours, *judged, *(needs if brings else ())][:1]:
            self.picked.doubt(f"The shell decides whether {need} ({need.place}) is installed.")
            self.picked.settled.clear()

    def _conda(self, step: Step, needs: Sequence[Need], ours: Sequence[Need]) -> None:
        picked = self.picked
        offers, doubts = conda_offers(self._catalog, step, needs, self._machine)
        picked.needs += needs
        picked.offers |= {offer.name: offer for offer in offers}
        picked.settled |= {self._catalog.owners[need.name].name for need in ours if need.pinned and not doubts}
        picked.doubts += doubts
        picked.may_differ |= any(not offer.version and offer.package.framework and not offer.cpu for offer in offers)
        self._tell_uv_of(offers, [need for need in needs if need.name not in ("python", "pip")])

    def _install(self, number: int, step: Step, needs: Sequence[Need]) -> None:
        picked, has_failed = self.picked, bool(self.picked.failure)
        finder = Finder(self._catalog, step, needs, self._machine, picked.offers)
        installer = _Installer(self._catalog, step, finder, picked, self._from_uv.brought.get(number, ()))
        answers = self._from_uv.runs[len(picked.runs) :] if finder.asked and step.installer != "lock" else ()
        if finder.asked and step.installer != "lock":
            picked.runs.append(installer.for_uv(needs, self._present, self._removed))
            self._present, self._removed = {}, []
        if has_failed:
            return
        picked.needs += needs
        if answers:
            picked.brought[number] = installer.take(answers[0], self._machine)
        else:
            if not self._from_uv.is_expected or step.installer == "lock":
                installer.doubt_the_indexes()
            installer.predict(self._machine)
        if step.installer == "lock":
            self._tell_uv_of((), [need for need in needs if not need.url])

    def _tell_uv_of(self, offers: Collection[Offer], needs: Sequence[Need]) -> None:
        """Of what was installed by other means than those that it follows."""
        self._present |= {need.name: need.pinned for need in needs if need.pinned and need.pinned[0].isdecimal()}
        self._present |= {offer.name: offer.version for offer in offers if offer.version}
        self.picked.is_clean &= not (offers or needs)
        if any(offer.package.framework and (offer.archs or not offer.version) for offer in offers):
            self.picked.beyond_uv = "the framework that is there already is on no index"

    def _note_environment(self, step: Step) -> None:
        if self._environments and step.environment not in self._environments:
            names = [name or "the system's" for name in (*self._environments, step.environment)]
            self.picked.doubt(
                f"GPU packages go into more than one environment ({listing(names)}), and which of them the program "
                "runs in is not known."
            )
            self.picked.settled.clear()
        if step.environment not in self._environments:
            self._environments.append(step.environment)


def is_gpu_package(catalog: Catalog, name: str) -> bool:
    package = catalog.owners.get(name)
    if not package or (name in package.cpu_aliases and not package.framework):
        return False
    return package.kind != "library" and (package.kind != "other" or bool(package.projects))


def _leave_out_bundled(picked: Picked) -> None:
    """They came with their framework, and need no judging unless that was replaced."""
    for offer in [offer for offer in picked.offers.values() if offer.bundled]:
        del picked.offers[offer.name]
        for name, versions in offer.requires.items():
            if (framework := picked.offers.get(name)) and not framework.meets(versions):
                picked.notes.append(f"The {offer.name} that is already there will not import beside {framework}.")


class _Wish(NamedTuple):
    name: str
    versions: SpecifierSet


class _Installer(AbstractProvider[_Wish, Offer, str]):
    """One run: taken from uv, or searched with pip's own resolver."""

    def __init__(
        self, catalog: Catalog, step: Step, finder: Finder, picked: Picked, brought: Collection[str] = ()
    ) -> None:
        self._catalog, self._no_deps, self._finder, self._picked = catalog, step.no_deps, finder, picked
        self._step = step
        self._named = [name for name in finder.asked if is_gpu_package(catalog, name)]
        self._roots = list(dict.fromkeys([*self._named, *(() if step.no_deps else [*self.implied(), *brought])]))

    def predict(self, machine: Machine) -> None:
        picked = self._picked
        try:
            wishes = [_Wish(name, SpecifierSet()) for name in self._roots]
            # An installer can take another release of a package that is not pinned, so only these hold for sure.
            pinned = [need for name in self._finder.asked for need in self._finder.needs[name] if need.pinned]
            for need in () if self._no_deps else pinned:
                own = self._catalog.dependents.requirements(need.name, need.pinned or "", need.extras)
                direct = (each for each in map(Requirement, own) if each.name in self._roots)
                wishes += (
                    _Wish(each.name, each.specifier) for each in direct if not self._finder.overridden(each.name)
                )
            self._install(Resolver(self, BaseReporter()).resolve(wishes, _MOST_ROUNDS).mapping)
        except ResolutionTooDeep:
            picked.doubts.append(f"The search for versions of {listing(self._roots)} that go together was given up.")
        except ResolutionImpossible as error:
            picked.failure = self._failure(list(error.causes), machine)
        picked.doubts += self._finder.doubts

    def doubt_the_indexes(self) -> None:
        """For what a look at them would settle."""
        finder, choosing = self._finder, dict(self._step.choosing)
        self._doubt_unknown_indexes(self._roots)
        if hidden := finder.hidden_by_pytorchs_index():
            self._picked.doubts.append(
                f"PyTorch's index takes the plain one's place here, and is not known to hold {listing(hidden[:5])}."
            )
        if all(map(finder.pinned, self._roots)):
            choosing = {key: value for key, value in choosing.items() if key == "exclude-newer"}
        if choosing and self._roots:
            self._picked.doubt(f"Which releases `{listing(choosing)}` leads to is not known without the index.")

    def for_uv(self, needs: Sequence[Need], present: Mapping[str, str], removed: Sequence[str]) -> InstallerRun:
        left_out = self._not_on_an_index()
        packages = [self._catalog.owners[name] for name in left_out if name in self._catalog.owners]
        if any(package.framework for package in packages):
            self._picked.beyond_uv = "the framework comes from an address of its own"
        implied = [] if self._no_deps else [*self.implied(), *(p.extends for p in packages if p.extends)]
        return run_of(self._step, needs, implied=implied, left_out=left_out, present=present, removed=removed)

    def take(self, run: ResolvedRun, machine: Machine) -> list[str]:
        """Gives the frameworks and their companions that came unasked."""
        catalog, picked, finder = self._catalog, self._picked, self._finder
        if run.conflict:
            self.predict(machine)  # The search for a fix starts from these picks.
            reason = f"uv finds no versions that go together. {run.conflict}"
            picked.failure = picked.failure or Finding("pin-conflict", "package_mismatch", "rules_out", reason)
            picked.blamed = run.blamed
            return []
        ours = [each for each in run.packages if is_gpu_package(catalog, each.name) and VERSION.fullmatch(each.version)]
        offers = {
            each.name: finder.as_resolved(each.name, each.version, from_default_index=each.from_default_index)
            for each in ours
        }
        new = [each for each in ours if offers[each.name] is not picked.offers.get(each.name)]
        self._doubt_unknown_indexes(
            [each.name for each in new if not each.from_default_index and "+" not in each.version]
        )
        kept = [each for each in ours if offers[each.name].version != each.version]
        picked.is_clean &= not kept  # uv took the plain build's libraries for theirs.
        picked.resolved |= {each.name: each.version for each in run.packages if each not in kept}
        self._install(self._predicted([*self._named, *run.only_sources], offers) | offers)
        self._say_what_was_left_out(run)
        family = {*catalog.packages["torch"].companions, "torch"}
        return [name for name in offers if name in family and name not in finder.asked]

    def _predicted(self, names: Sequence[str], resolved: Collection[str]) -> dict[str, Offer]:
        """For the GPU packages that uv left out."""
        offers = {}
        for name in (name for name in names if name not in resolved and is_gpu_package(self._catalog, name)):
            if found := self._finder.offers(name):
                offers[name] = found[0]
            else:
                self._picked.failure = self._finder.why_nothing(name)
        return offers

    def _say_what_was_left_out(self, run: ResolvedRun) -> None:
        if unread := [*self._not_on_an_index(), *run.only_sources]:
            self._picked.notes.append(
                f"Nothing is built, so uv did not read the requirements of {listing(unread[:20])}."
            )
        if run.missing:
            self._picked.doubts.append(f"The indexes that were asked do not have {listing(run.missing[:20])}.")

    def _not_on_an_index(self) -> list[str]:
        """Those at an address, and the GPU packages that would be compiled."""
        addressed = [name for name, needs in self._finder.needs.items() if any(need.url for need in needs)]
        firsts = (offer for name in self._named for offer in self._finder.offers(name)[:1])
        compiled = (offer.name for offer in firsts if offer.builds and offer.builds[0].origin == "source")
        return list(dict.fromkeys([*addressed, *compiled]))

    def _doubt_unknown_indexes(self, names: Iterable[str]) -> None:
        if unknown := list(dict.fromkeys(index for name in names for index in self._finder.unknown_indexes(name))):
            self._picked.doubt(f"What {listing(unknown[:3])} holds is not known, so other builds may be installed.")

    def identify(self, requirement_or_candidate: _Wish | Offer) -> str:
        return requirement_or_candidate.name

    def get_preference(self, identifier: str, *_: Any, **__: Any) -> Any:
        """Pins first, then what was named. Of those, the ones that pin others: the installers come to that order."""
        asked = self._finder.asked
        place = asked.index(identifier) if identifier in asked else len(asked)
        return not self._finder.pinned(identifier), bool(self._catalog.owners[identifier].framework), place, identifier

    def find_matches(
        self,
        identifier: str,
        requirements: Mapping[str, Iterator[_Wish]],
        incompatibilities: Mapping[str, Iterator[Offer]],
    ) -> list[Offer]:
        wanted, bad = [wish.versions for wish in requirements[identifier]], set(incompatibilities[identifier])
        return [
            offer for offer in self._finder.offers(identifier) if offer not in bad and all(map(offer.meets, wanted))
        ]

    def is_satisfied_by(self, requirement: _Wish, candidate: Offer) -> bool:
        return candidate.meets(requirement.versions)

    def get_dependencies(self, candidate: Offer) -> Iterator[_Wish]:
        finder, present, required = self._finder, self._picked.offers, dict(candidate.requires)
        if (framework := candidate.package.extends) and not candidate.package.optional_binaries:
            required.setdefault(framework, SpecifierSet())
        for package, versions in () if self._no_deps else required.items():
            names = self._catalog.packages[package].distributions
            name = next((name for name in names if name in finder.needs or name in present), names[0])
            if present.get(candidate.name) is candidate and name not in present:
                continue  # An image holds more than is known of it.
            if finder.overridden(name):
                yield _Wish(name, SpecifierSet())
            elif name in finder.asked or any(offer.meets(versions) for offer in finder.on_any_index(name)):
                yield _Wish(name, versions)  # A release that the catalog lacks is no obstacle.

    def implied(self) -> Iterator[str]:
        for need in (need for name in self._finder.asked for need in self._finder.needs[name]):
            package = self._catalog.owners.get(need.name)
            yield from (each.name for each in self._brought_by(need))
            if package and package.extends and package.optional_binaries and self._finder.on_any_index(need.name):
                yield package.extends

    def _brought_by(self, need: Need) -> list[Requirement]:
        """The GPU packages that the newest allowed release of a package without builds requires."""
        found = self._catalog.dependents.brought_by(need.name, self._finder.versions(need.name), need.extras)
        return [
            each for each in found if is_gpu_package(self._catalog, each.name) and self._finder.on_any_index(each.name)
        ]

    def _install(self, offers: Mapping[str, Offer]) -> None:
        picked, finder = self._picked, self._finder
        pinned = [offer for name, offer in offers.items() if finder.pinned(name) and not finder.unknown_indexes(name)]
        held = {name for offer in pinned for name, versions in offer.requires.items() if str(versions).startswith("==")}
        picked.settled -= {name for name, offer in offers.items() if picked.offers.get(name) is not offer}
        picked.settled |= {offer.name for offer in pinned}
        picked.settled |= {name for name in held & offers.keys() if not finder.unknown_indexes(name)}
        picked.offers |= offers
        if not self._no_deps:
            self._doubt_missing_wheels(offers.values())

    def _doubt_missing_wheels(self, offers: Iterable[Offer]) -> None:
        picked, finder = self._picked, self._finder
        for offer in offers:
            for package in map(self._catalog.packages.__getitem__, offer.requires):
                platforms = {platform for build in self._catalog.builds_of(package) for platform in build.platforms}
                if package.kind != "other" and platforms and finder.platform not in platforms:
                    picked.doubts.append(f"{offer} requires {package.title}, which has no wheel for {finder.platform}.")

    def _failure(self, causes: Sequence[Any], machine: Machine) -> Finding:
        name = causes[0].requirement.name
        if not self._finder.offers(name):
            return self._finder.why_nothing(name)
        wishes = {
            cause.parent.name: f"{cause.parent} needs {name}{cause.requirement.versions}"
            for cause in reversed(causes)
            if cause.parent and cause.requirement.name == name
        }
        sides = list(wishes.values())[:3]
        if versions := self._finder.versions(name):
            sides.append(f"the project asks for {name}{versions}")
        elif len(sides) < 2:
            sides.append(f"no such release is on its indexes for Python {machine.python}")
        reason = f"The installer finds no versions that go together: {listing(sides)}."
        return Finding("pin-conflict", "package_mismatch", "rules_out", reason)
