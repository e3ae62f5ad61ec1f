"""What one run of an installer can choose from on a machine, and why there may be nothing."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from operator import and_

from packaging.specifiers import SpecifierSet

from gpucombo.wording import listing
from gpucombo_server.engine.catalog import Build, Catalog
from gpucombo_server.engine.catalog.assembly import specifiers
from gpucombo_server.engine.catalog.plan_facts import known
from gpucombo_server.engine.installer.offers import PLAIN, Offer, offers_of, source_of
from gpucombo_server.engine.model.finding import Finding
from gpucombo_server.engine.model.machine import Machine
from gpucombo_server.engine.model.project import Need, Step
from gpucombo_server.engine.versions import older, parts

_PLATFORM_WORDS = {"linux-x86_64": "linux.*x86_64", "linux-aarch64": "linux.*aarch64", "windows-x86_64": "win_amd64"}


class Finder:
    def __init__(
        self, catalog: Catalog, step: Step, needs: Sequence[Need], machine: Machine, installed: Mapping[str, Offer]
    ) -> None:
        self._catalog, self._step, self._machine, self._installed = catalog, step, machine, installed
        self.platform = f"{machine.os}-{machine.arch}"
        self.needs: dict[str, list[Need]] = {}
        for need in needs:
            self.needs.setdefault(need.name, []).append(need)
        self.asked = list(dict.fromkeys(need.name for need in needs if need.role == "install"))
        self.doubts: list[str] = []
        mains = [source_of(index.url) for index in step.indexes if index.role == "main"]
        self._main = mains[-1] if mains else PLAIN
        self._others = [source_of(index.url) for index in step.indexes if index.role != "main"]
        self._links = {source_of(index.url) for index in step.indexes if index.role == "links"}
        self._found: dict[str, list[Offer]] = {}

    def offers(self, name: str) -> list[Offer]:
        """In the order in which they are tried."""
        if name not in self._found:
            self._found[name] = self._find(name)
        return self._found[name]

    def versions(self, name: str) -> SpecifierSet:
        needs = self.needs.get(name, [])
        needs = [need for need in needs if need.role == "override"] or needs
        return reduce(and_, [need.versions for need in needs], SpecifierSet())

    def pinned(self, name: str) -> str | None:
        return next((need.pinned for need in self.needs.get(name, ()) if need.pinned), None)

    def overridden(self, name: str) -> bool:
        return any(need.role == "override" for need in self.needs.get(name, ()))

    def as_resolved(self, name: str, version: str, *, from_default_index: bool) -> Offer:
        """The file behind a version that uv took. It prefers what is installed, without knowing its build."""
        present, is_renewed = self._installed.get(name), self._step.upgrade and name in self.asked
        is_same = present and version in (present.version, present.number.public)
        if present and is_same and present.meets(self.versions(name)) and not is_renewed:
            return present
        plain = offers_of(self._catalog, name, self.platform).get(PLAIN, ()) if from_default_index else ()
        tagged = self.on_any_index(name) if "+" in version else ()
        same = (offer for offer in (*plain, *self._listed(name), *tagged) if offer.version == version)
        return next(same, Offer(name, self._catalog.owners[name], version))

    def on_any_index(self, name: str) -> list[Offer]:
        return [offer for offers in offers_of(self._catalog, name, self.platform).values() for offer in offers]

    def unknown_indexes(self, name: str) -> list[str]:
        """Those that could give another build of it. A lock, a local version or PyTorch's index leaves them none."""
        sources, pinned = self._sources(name), self.pinned(name) or ""
        unknown = [source for source in sources if not self._is_known(source)]
        by_pytorch = any(source.startswith("pytorch:") and self._is_known(source) for source in sources)
        chosen = pinned and by_pytorch and "pytorch:cpu" in offers_of(self._catalog, name, self.platform)
        return [] if self._step.installer == "lock" or "+" in pinned or chosen else list(map(_title, unknown))

    def hidden_by_pytorchs_index(self) -> list[str]:
        """The packages that it is not known to hold, where it takes the plain index's place."""
        if not all(source.startswith("pytorch:") for source in (self._main, *self._others)):
            return []
        held = self._catalog.owners.keys() | known().facts.copied_to_pytorch_index
        others = (self.needs[name][0] for name in self.asked if name not in held and not name.startswith("nvidia-"))
        return [need.name for need in others if not (need.url or need.index)]

    def why_nothing(self, name: str) -> Finding:
        versions, python = self.versions(name), self._machine.python
        asked = f"{name}{versions}" + "".join(f" ({need.place})" for need in self.needs.get(name, ())[:1])
        listed = sorted((o for o in self._listed(name) if o.meets(versions)), key=lambda offer: offer.number)
        if usable := [offer for offer in listed if self._has_wheel(offer)]:
            if other := self._clash(usable[-1]):
                needed = f"{other.name}{usable[-1].other_requires[other.name]}"
                reason = f"{usable[-1]} needs {needed}, and the project asks for {other} ({other.place})."
                return Finding("pin-conflict", "package_mismatch", "rules_out", reason)
            why = "its releases are yanked or not final"
        elif not self._has_file(name):
            why = f"no wheel that is named for it is for Python {python} on {self.platform}"
        elif pythons := sorted({p for offer in listed for p in offer.pythons or ()}, key=parts):
            has = f"its wheels are for Python {pythons[0]} to {pythons[-1]}, and none is for {python}"
            why = has if python not in pythons else f"its wheels need a newer glibc than {self._machine.glibc}"
        elif versions.is_unsatisfiable():
            why = "no version meets all of that"
        else:
            places = listing(map(_title, dict.fromkeys(self._sources(name))))
            why = f"there is no such build for {self.platform} on {places}"
        return Finding("no-wheel", "no_wheel", "rules_out", f"The installer cannot get {asked}: {why}.")

    def _find(self, name: str) -> list[Offer]:
        versions, exact = self.versions(name), self.pinned(name)
        if any(need.url for need in self.needs.get(name, ())):
            return self._beyond_the_catalog(name, addressed=True)
        found = [
            offer
            for offer in self._listed(name)
            if offer.meets(versions) and self._has_wheel(offer) and not self._clash(offer)
            if exact or not (offer.yanked or (offer.number.is_prerelease and not versions.prereleases))
        ]
        found.sort(key=lambda offer: offer.number, reverse=True)
        present = self._installed.get(name)
        if present and present.meets(versions) and not (self._step.upgrade and name in self.asked):
            found.insert(0, present)
        return found or self._beyond_the_catalog(name, addressed=False)

    def _sources(self, name: str) -> list[str]:
        own = [source_of(need.index) for need in self.needs.get(name, ()) if need.index]
        return own[:1] or [*self._others, self._main]

    def _listed(self, name: str) -> list[Offer]:
        by_source, sources = offers_of(self._catalog, name, self.platform), self._sources(name)
        found: list[Offer] = []
        for source in sources:
            copied = source.startswith("pytorch:") and name in known().facts.copied_to_pytorch_index
            mirror = not self._is_known(source) and (source == self._main or len(sources) == 1)
            here = by_source.get(PLAIN if copied or mirror else source, ())
            found += here
            if here and self._step.installer == "uv" and not self._step.best_match and source not in self._links:
                break
        return found

    def _is_known(self, source: str) -> bool:
        if source == PLAIN or source.startswith("pytorch:"):
            return source == PLAIN or source in offers_of(self._catalog, "torch", "linux-x86_64")
        owned = (name for name in self.asked if name in self._catalog.owners)
        return any(source in offers_of(self._catalog, name, self.platform) for name in owned)

    def _has_wheel(self, offer: Offer) -> bool:
        python, glibc = self._machine.python or "", self._machine.glibc
        too_old = glibc and offer.builds and older(glibc, offer.builds[0].min_glibc or "0")
        return (offer.pythons is None or python in offer.pythons) and self._has_file(offer.name) and not too_old

    def _has_file(self, name: str) -> bool:
        """Of the wheels that a lock file or an address names."""
        wheels = next((need.wheels for need in self.needs.get(name, ()) if need.wheels), None)
        return not wheels or any(_fits(wheel, self._machine.python or "", self.platform) for wheel in wheels)

    def _clash(self, offer: Offer) -> Need | None:
        """A requirement on a package without GPU code that this one does not go with."""
        for name in () if self._step.no_deps else sorted(offer.other_requires.keys() & self.needs.keys()):
            together = self.versions(name) & specifiers(offer.other_requires[name])
            if not self.overridden(name) and together.is_unsatisfiable():
                return self.needs[name][0]
        return None

    def _beyond_the_catalog(self, name: str, *, addressed: bool) -> list[Offer]:
        """What is asked for may exist though the catalog lacks it. Then nothing is known of it but its version."""
        package, versions, pinned = self._catalog.owners[name], self.versions(name), self.pinned(name)
        unknown = Offer(name, package, pinned or "")
        if not self._has_file(name) or versions.is_unsatisfiable():
            return []
        if addressed or self._step.installer == "lock":
            same = (offer for offer in self.on_any_index(name) if offer.version == pinned)
            return [next(same, unknown) if "+" in unknown.version or not addressed else unknown]
        public = SpecifierSet(",".join(str(each).partition("+")[0] for each in versions))
        every = self._catalog.builds_of(package)
        builds = [build for build in every if build.distribution == name and public.contains(build.number, True)]
        if builds and not self._may_have_more(unknown, builds):
            return []
        if builds or (every and not pinned):
            self.doubts.append(f"The catalog has no wheel of {name}{versions} that this install could take.")
        return [unknown]

    def _may_have_more(self, asked: Offer, builds: Iterable[Build]) -> bool:
        """Whether the indexes may hold a file of these releases that the catalog does not list."""
        name, others = asked.name, [source for source in self._sources(asked.name) if source != PLAIN]
        if self.unknown_indexes(name) or ("+" in asked.version and not all(map(self._is_known, others))):
            return True
        if any(self._has_wheel(offer) and offer.meets(self.versions(name)) for offer in self._listed(name)):
            return False
        # Of a publisher's own pages, the catalog knows all only for the frameworks.
        partly = "+" in asked.version or name in known().facts.built_on_pytorch_index
        compiled = asked.package.from_source and "+" not in asked.version and not asked.package.framework
        same = [build for build in builds if self.platform in build.platforms and build.full_version == asked.version]
        note = f"index-may-add-python:{self._machine.python}"
        unsure = any("pythons" in build.unconfirmed or note in build.notes for build in same)
        return bool(compiled or unsure or (others and partly and not asked.package.framework))


def _title(source: str) -> str:
    return source.replace("pytorch:", "PyTorch's index ").strip()[:200]


def _fits(wheel: str, python: str, platform: str) -> bool:
    *_, interpreters, abi, platforms = ["", "", "", *wheel.removesuffix(".whl").split("-")]
    own = f"cp{python.replace('.', '')}"
    stable = abi == "abi3" and parts(f"3.{interpreters[3:]}") <= parts(python)
    for_python = (
        stable or "py3" in interpreters or abi.removesuffix("m") == own or (abi == "none" and own in interpreters)
    )
    return for_python and (platforms == "any" or bool(re.search(_PLATFORM_WORDS.get(platform, ""), platforms)))
