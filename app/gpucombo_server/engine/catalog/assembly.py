"""Puts a package's builds together from its curated rows, its wheels, and the facts that correct them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import product
from typing import Any

from packaging.specifiers import SpecifierSet

from gpucombo_server.engine.catalog.advisories import Advisory, within
from gpucombo_server.engine.catalog.builds import Accelerator, Build, Companion, Pip
from gpucombo_server.engine.catalog.dependents import Dependents
from gpucombo_server.engine.catalog.generated import Kernels, Wheel
from gpucombo_server.engine.catalog.libraries import is_nvidias
from gpucombo_server.engine.catalog.packages import Fact, Package, Project, Published
from gpucombo_server.engine.versions import abi_in_tag, agree, cuda_version, major_minor, parts, sass_and_ptx

PLATFORM_TAGS = {"linux-x86_64": "linux_x86_64", "linux-aarch64": "linux_aarch64", "windows-x86_64": "win_amd64"}
_REQUIREMENT = re.compile(r"([a-z0-9-]+)(?:\[(.*)\])?(.*)")

# Hundreds of releases repeat the same few dozen.
specifiers = cache(SpecifierSet)


class Assembler:
    def __init__(
        self,
        owners: Mapping[str, Package],
        pythons: Sequence[str],
        cudas: Collection[str],
        advisories: Collection[Advisory],
        dependents: Dependents,
    ) -> None:
        """`owners` has each distribution's package. `pythons` and `cudas` are all that the tables know."""
        self._owners, self._pythons, self._cudas, self._dependents = owners, pythons, cudas, dependents
        self._ruinous, self._pairing = defaultdict(list), defaultdict(list)
        for advisory in advisories:
            if advisory.ruins_the_release:
                self._ruinous[advisory.package].append(advisory)
            if advisory.effect == "fails" and advisory.beside and not advisory.depends_on_the_machine:
                self._pairing[advisory.package].append(advisory)

    def builds(self, package: Package, curated: Sequence[Build], wheels: Sequence[Wheel]) -> tuple[Build, ...]:
        """Oldest first. `curated` are its table's rows, or for a companion those that go with its framework's."""
        projects = {project.name: project for project in package.projects}
        keys = {wheel.key for wheel in wheels}
        read = [
            build
            for wheel in wheels
            if wheel.project in projects
            for build in self._of_wheel(package, projects[wheel.project], wheel, keys)
        ]
        listed = [*curated, *(build for entry in package.published for build in _published(package, entry))]
        listed = _with_plain_metadata(listed, read)
        if package.kind == "framework":
            read = _beyond_the_table(read, curated)
        found = [self.with_facts(build) for build in (*listed, *read)]
        found.sort(key=lambda build: (build.number, parts(build.cuda.removeprefix("rocm"))))
        return tuple(_with_likely_cudnn(found) if package.kind == "framework" else found)

    def with_facts(self, build: Build) -> Build:
        for fact in build.package.facts:
            on_platform = not fact.platforms or not set(fact.platforms).isdisjoint(build.platforms)
            with_cuda = not fact.cudas or within(fact.cudas, build.cuda)
            if on_platform and with_cuda and fact.versions.contains(build.number, prereleases=True):
                build = self._corrected(build, fact)
        broken = next((advisory for advisory in self._ruinous[build.package.name] if is_about(advisory, build)), None)
        seconds = [advisory.second for advisory in self._pairing[build.package.name] if is_about(advisory, build)]
        avoids = tuple((second.name, second.specifier) for second in seconds if second and second.name in self._owners)
        return replace(build, broken=broken, avoids=avoids) if broken or avoids else build

    def _corrected(self, build: Build, fact: Fact) -> Build:
        changes: dict[str, Any] = {
            name: value for name in ("cudnn", "min_cc", "exact_cuda") if (value := getattr(fact, name))
        }
        if fact.cxx11_abi is not None:
            changes["cxx11_abi"] = fact.cxx11_abi
        if fact.cuda and not build.accelerator and build.origin in ("wheel", "interpolated"):
            changes["accelerator"] = Accelerator("cuda", fact.cuda)
        if not fact.offered:
            changes["pip"] = None
        elif fact.requirement and build.pip:
            changes["pip"] = Pip(fact.requirement.format(version=build.version))
        if requires := self.requirements(fact.requires)[0]:
            changes |= {"requires": {**build.requires, **requires}, "requires_because": fact.because}
        if fact.libraries and not build.is_default:
            pins = self.requirements(fact.libraries)[1]
            changes["other_requires"] = {
                **build.other_requires,
                **{n: v for n, v in pins.items() if n.startswith("nvidia-")},
            }
        if build.package.extends in requires:
            changes |= {"built_for": None, "pairing_known": True}
        return replace(build, **changes)

    def requirements(self, texts: Iterable[str]) -> tuple[dict[str, SpecifierSet], dict[str, str]]:
        """Those on packages that have builds, by the package's name, and the others."""
        ours, others = dict[str, SpecifierSet](), dict[str, str]()
        for name, versions in self._with_what_extras_bring(texts):
            package = self._owners.get(name)
            if package and package.projects and name not in package.cpu_aliases:
                earlier = ours.get(package.name)
                ours[package.name] = earlier & versions if earlier else specifiers(versions)
            elif versions:
                others[name] = f"{others[name]},{versions}" if others.get(name, versions) != versions else versions
        return ours, others

    def _with_what_extras_bring(self, texts: Iterable[str]) -> Iterator[tuple[str, str]]:
        """Each name with its versions. From 2.11 PyTorch requires most of NVIDIA's wheels through cuda-toolkit."""
        for name, extras, versions in (match.groups() for match in map(_REQUIREMENT.match, texts) if match):
            yield name, versions
            if extras and versions.startswith("=="):
                brought = self._dependents.requirements(name, versions[2:], extras.split(","))
                yield from self._with_what_extras_bring(text for text in brought if is_nvidias(text))

    def _requirements_of(self, package: Package, wheel: Wheel) -> tuple[dict[str, SpecifierSet], dict[str, str]]:
        requires, others = self.requirements(wheel.requires)
        requires.pop(package.name, None)
        if package.framework:
            # TensorFlow 2.12 requires JAX, and any build for the CPU will do.
            requires = {name: versions for name, versions in requires.items() if not self._owners[name].framework}
        return requires, others

    def _pythons_of(self, wheel: Wheel) -> tuple[str, ...]:
        allowed = specifiers(wheel.requires_python)
        return wheel.pythons or tuple(python for python in self._pythons if "t" not in python and python in allowed)

    def _of_wheel(self, package: Package, project: Project, wheel: Wheel, keys: Collection[object]) -> Iterator[Build]:
        if not (platforms := _platforms_of(wheel, keys)):
            return
        requires, others = self._requirements_of(package, wheel)
        distribution = project.installed_as or project.name
        requirement = (project.requirement or f"{distribution}=={{version}}").format(version=wheel.version)
        from_source = wheel.platform == "source"
        build = Build(
            package,
            wheel.version,
            "source" if from_source else "interpolated" if wheel.interpolated else "wheel",
            Accelerator("cuda", project.cuda) if project.cuda else None,
            platforms,
            self._pythons_of(wheel),
            distribution,
            min_glibc=wheel.min_glibc,
            requires=requires,
            declared=requires,
            other_requires=others,
            pip=None if wheel.yanked else Pip(requirement),
            is_default=not from_source,
        )
        if not wheel.kernels:
            yield build
        for kernels in wheel.kernels or ():
            yield self._with_kernels(build, kernels, project)

    def _by_its_pins(self, framework: Build, cuda: str | None, *, is_named: bool) -> tuple[str, str]:
        """Its CUDA and its cuDNN. It pins NVIDIA's wheels, which tells more than the libraries' names do."""
        pinned = _lowest(framework, "cuda-toolkit") or _lowest(framework, r"nvidia-cuda-runtime(-cu\d+)?") or ""
        cudnn = ".".join((_lowest(framework, r"nvidia-cudnn-cu\d+") or "").split(".")[:3])
        if pinned and not is_named and major_minor(pinned) in self._cudas:
            return major_minor(pinned), cudnn
        return cuda or pinned.partition(".")[0], cudnn

    def _with_kernels(self, build: Build, kernels: Kernels, project: Project) -> Build:
        sass, ptx = sass_and_ptx(kernels.archs)
        cuda, cudnn = project.cuda or kernels.cuda, None
        if build.package.kind == "framework":
            cuda, cudnn = self._by_its_pins(build, cuda, is_named=bool(project.cuda))
        needed = build.requires.get(build.package.extends or "") or SpecifierSet()
        capped = any(spec.operator in ("==", "<", "<=", "~=") for spec in needed)
        bound = kernels.pytorch_abi and bool(build.package.extends) and not capped
        built_for = next((major_minor(spec.version) for spec in needed if bound and spec.operator == ">="), None)
        return replace(
            build,
            accelerator=Accelerator("cuda", cuda) if cuda else None,
            cudnn=cudnn or None,
            sass_archs=sass,
            ptx_archs=ptx,
            cpu_only=not (cuda or kernels.archs),
            alternative=bool(project.binaries and "cuda" in project.binaries.groupindex),
            falls_back=parts(build.version) >= parts(project.falls_back_since or "9999"),
            built_for=built_for,
            pairing_known=not bound or bool(built_for),
        )


def _platforms_of(wheel: Wheel, keys: Collection[object]) -> tuple[str, ...]:
    if wheel.platform not in ("source", "any"):
        return (wheel.platform,)
    # An installer takes a platform's own wheel before one for any platform, or the sources.
    elsewhere = tuple(name for name in PLATFORM_TAGS if (wheel.project, wheel.version, name) not in keys)
    # Some wheels claim every platform, and hold libraries for one.
    return ("linux-x86_64",) if elsewhere and wheel.kernels and wheel.platform == "any" else elsewhere


@lru_cache(maxsize=4096)
def exclude_each_other(one: str, other: str) -> bool:
    """Whether no version meets both. Worked out afresh, it takes a tenth of a lookup of five packages."""
    return (specifiers(one) & specifiers(other)).is_unsatisfiable()


def is_about(advisory: Advisory, build: Build) -> bool:
    """Whether the advisory's conditions on a build hold for this one. Those on a machine are not asked here."""
    if advisory.package not in (None, build.package.name):
        return False
    if advisory.backend and advisory.backend != (build.accelerator.kind if build.accelerator else None):
        return False
    if advisory.versions and not within(advisory.versions, build.version, exact_from=1):
        return False
    if advisory.cuda and not within(advisory.cuda, build.cuda):
        return False
    systems = [platform.split("-") for platform in build.platforms]
    return not systems or any(advisory.os in (None, os) and advisory.arch in (None, arch) for os, arch in systems)


def with_the_default_cuda(build: Build, framework_builds: Iterable[Build]) -> Build:
    """A companion's plain wheel names only a CUDA major. It is built with the framework's own plain wheel."""
    needed = build.requires.get(build.package.extends or "")
    if not (build.exact_cuda and build.is_default and build.accelerator and needed):
        return build
    defaults = (b for b in framework_builds if b.is_default and b.platforms == build.platforms and b.number in needed)
    first = next(defaults, None)
    return replace(build, accelerator=first.accelerator) if first and agree(first.cuda, build.cuda) else build


def _beyond_the_table(read: Iterable[Build], curated: Sequence[Build]) -> list[Build]:
    tabled = {(build.version, platform) for build in curated for platform in build.platforms}
    new = (build for build in read if build.sass_archs and (build.version, build.platforms[0]) not in tabled)
    return [_like_its_line(build, curated) for build in new]


def _like_its_line(build: Build, tabled: Iterable[Build]) -> Build:
    """A release that the table lacks keeps what only a table can say, from the last row before it for that CUDA."""
    earlier = [
        row
        for row in tabled
        if row.number < build.number and build.platforms[0] in row.platforms and agree(row.cuda, build.cuda)
    ]
    if not (last := max(earlier, key=lambda row: row.number, default=None)):
        return build
    # A floor never falls. Notes are on one release line, but for those on its Pythons.
    notes = tuple(note for note in last.notes if last.series == build.series and ":" not in note)
    return replace(build, min_cc=last.min_cc, likely_cudnn=last.likely_cudnn, notes=notes)


def _with_likely_cudnn(builds: Iterable[Build]) -> Iterator[Build]:
    """That of the build before. Else a gap in the table would look like a cure for a clash between two cuDNNs."""
    major = None
    for build in builds:
        major = build.cudnn.partition(".")[0] if build.cudnn else major
        has_gap = build.for_nvidia and not (build.cudnn or build.likely_cudnn)
        yield replace(build, likely_cudnn=major) if has_gap else build


def companion_builds(package: Package, framework_builds: Iterable[Build]) -> list[Build]:
    """Those that the framework's publisher has beside each of its own."""
    beside: dict[tuple[Companion, tuple[str, ...], str], list[Build]] = defaultdict(list)
    for build in framework_builds:
        if companion := build.companions.get(package.name):
            beside[companion, build.platforms, build.cuda].append(build)
    return [
        Build(
            package,
            companion.version,
            "published",
            builds[0].accelerator,
            platforms,
            tuple(python for python in builds[0].pythons if f"torch-only-python:{python}" not in builds[0].notes),
            package.name,
            companion.requirement.partition("+")[2],
            requires={builds[0].package.name: specifiers(f">={builds[0].version},<={builds[-1].version}")},
            pip=builds[0].pip and Pip(companion.requirement, builds[0].pip.options),
        )
        for (companion, platforms, _), builds in beside.items()
    ]


def _published(package: Package, entry: Published) -> Iterator[Build]:
    for version, tag, torch, platform in product(
        entry.versions, entry.accelerators, entry.torch or [""], entry.platforms
    ):
        rocm = tag.startswith("rocm")
        accelerator = Accelerator("rocm", major_minor(tag[4:])) if rocm else Accelerator("cuda", cuda_version(tag))
        words = {"version": version, "accelerator": tag, "cuda": accelerator.version, "cuda_major": accelerator.major}
        words |= {"torch": torch, "torch_digits": torch.replace(".", ""), "platform": PLATFORM_TAGS[platform]}
        words |= {"local": (local := (entry.local or "").format_map(words)), "python": "{python}"}
        places = {"--extra-index-url": entry.index, "-f": entry.find_links}
        options = tuple(word for option, url in places.items() if url for word in (option, url.format_map(words)))
        # A publisher's page for torch 2.5.0 serves all of 2.5.
        needed = (
            f"=={torch}" if len(parts(torch)) > 2 and "{torch}" not in f"{options}" else f"=={major_minor(torch)}.*"
        )
        yield Build(
            package,
            version,
            "published",
            accelerator,
            (platform,),
            entry.pythons,
            entry.installed_as or package.name,
            local,
            sass_archs=entry.archs,
            ptx_archs=entry.ptx_archs,
            min_glibc=entry.min_glibc,
            requires={package.extends: specifiers(needed)} if torch and package.extends else {},
            pip=Pip(entry.requirement.format_map(words), options),
            companions={name: Companion(v, f"{name}=={v}+{local}") for name, v in entry.companions.items()},
            unconfirmed=entry.unconfirmed,
            cxx11_abi=abi_in_tag(local),
        )


def _with_plain_metadata(listed: Iterable[Build], read: Iterable[Build]) -> list[Build]:
    """Metadata is the same for all builds of a release, so those that were never fetched take the plain wheel's."""
    plain = defaultdict[tuple[str, str], list[Build]](list)
    for build in read:
        for platform in build.platforms:
            plain[build.version, platform].append(build)
    return [_with_metadata(build, plain.get((build.version, build.platforms[0]), ())) for build in listed]


def _with_metadata(build: Build, wheels: Sequence[Build]) -> Build:
    if not wheels:
        return build
    # JAX has a plugin for each CUDA.
    plain = next((wheel for wheel in wheels if build.package.parts and wheel.cuda == build.cuda), wheels[-1])
    others = plain.other_requires
    if build.package.cpu_builds and not build.is_default:
        # But for NVIDIA's wheels: each of PyTorch's builds has its own.
        others = {name: versions for name, versions in others.items() if not is_nvidias(name)}
    return replace(
        build,
        requires={**build.requires, **plain.requires},
        declared=plain.declared,
        other_requires=others,
    )


def _lowest(build: Build, names: str) -> str | None:
    stated = (specifiers(versions) for name, versions in build.other_requires.items() if re.fullmatch(names, name))
    return next(
        (spec.version.removesuffix(".*") for found in stated for spec in found if spec.operator in ("==", ">=", "~=")),
        None,
    )
