"""The Environment that a project's files would install on a machine, with the exact builds that would be picked."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import and_
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from gpucombo.wording import listing
from gpucombo_server.engine.catalog import Accelerator, Build, Catalog, Package
from gpucombo_server.engine.catalog.assembly import specifiers
from gpucombo_server.engine.catalog.plan_facts import known
from gpucombo_server.engine.installer.conda import CUDA_PACKAGES
from gpucombo_server.engine.installer.images import BaseImage, image_of
from gpucombo_server.engine.installer.offers import Offer
from gpucombo_server.engine.installer.resolver import VERSION, FromUv, Picked, is_gpu_package, pick
from gpucombo_server.engine.installer.runs import to_resolve
from gpucombo_server.engine.model.environment import UNNAMED, Environment, Installed, Prospect
from gpucombo_server.engine.model.finding import Finding
from gpucombo_server.engine.model.machine import Machine
from gpucombo_server.engine.model.project import Need, Project, Step, without_passwords
from gpucombo_server.engine.resolve.builds import framework_builds, package_builds
from gpucombo_server.engine.resolve.environment import split_version
from gpucombo_server.engine.rules.checks import as_likely
from gpucombo_server.engine.schemas.plan import Basis, PlanRequest, ToResolve
from gpucombo_server.engine.versions import allows_series, build_tag


class Forecast(NamedTuple):
    machine: Machine
    """With what the files bring or what is assumed: its system and its Python."""
    base: BaseImage | None
    picked: Picked
    environment: Environment
    basis: Basis = "catalog"
    pending: ToResolve | None = None
    """What uv is yet to be asked."""
    unresolved: str | None = None
    """Why uv, which was to be asked, has no word on it."""

    @property
    def held(self) -> tuple[Offer, ...]:
        """What the image holds."""
        return self.base.holds if self.base else ()


class Forecaster:
    """For one project."""

    def __init__(
        self,
        catalog: Catalog,
        project: Project,
        request: PlanRequest,
        doubts: Sequence[str] = (),
        original: "Forecaster | None" = None,
    ) -> None:
        """`doubts` are about the machines. `original` is for the project before it was changed."""
        self.catalog, self.project = catalog, project
        self._request, self._doubts, self._original = request, doubts, original
        self._resolutions = {resolution.key: resolution for resolution in request.resolved}
        # An installer never looks at the GPU or the driver, so a fleet has few different results.
        self._by_platform: dict[Machine, Forecast] = {}

    def changed(self, project: Project) -> "Forecaster":
        return Forecaster(self.catalog, project, self._request, self._doubts, self)

    def on(self, machine: Machine) -> Forecast:
        os = "linux" if self.project.base else machine.os or "linux"
        platform = Machine(
            amd=machine.amd, os=os, arch=machine.arch or "x86_64", python=machine.python, glibc=machine.glibc
        )
        if platform not in self._by_platform:
            self._by_platform[platform] = self._forecast(platform)
        found = self._by_platform[platform]
        own = found.machine
        return found._replace(machine=machine._replace(os=os, arch=own.arch, python=own.python, glibc=own.glibc))

    def _forecast(self, platform: Machine) -> Forecast:
        reference = self.project.base.reference if self.project.base else None
        base = image_of(self.catalog, reference, platform.platform) if reference else None
        if base and self.project.hides_the_images_packages:
            base = base._replace(holds=())
        machines = self._with_pythons(base, platform._replace(glibc=base.image.glibc) if base else platform)
        from_uv = FromUv(brought=self._original.on(platform).picked.brought if self._original else {})
        tried = []
        for machine in machines:
            tried.append(
                Forecast(machine, base, self._pick(base, machine, from_uv), Environment((Installed(UNNAMED),)))
            )
            if not any(_shortfall(tried[-1].picked)):
                break
        found = min(tried, key=lambda forecast: _shortfall(forecast.picked))
        if not found.picked.runs:
            found = found._replace(
                basis="catalog" if any(s.installer == "conda" for s in self.project.steps) else "files"
            )
        elif self._request.will_resolve or self._resolutions:
            found = self._with_uv(found, from_uv, is_python_assumed=len(machines) > 1)
        found.picked.doubts += self._doubts
        return found._replace(environment=_environment(self.catalog, self.project, found.machine, base, found.picked))

    def _with_pythons(self, base: BaseImage | None, machine: Machine) -> list[Machine]:
        """The files' own Python, or the machine's, or else the usual ones: the first that installs is assumed."""
        project, image = self.project, base.image if base else None
        in_image = image.python if image and image.python and allows_series(project.pythons, image.python) else None
        given, usual = project.python or in_image or machine.python, known().facts.usual_pythons
        pythons = [given] if given else [each for each in usual if allows_series(project.pythons, each)] or usual[:1]
        return [machine._replace(python=python) for python in sorted(pythons, key=self._lacks_a_pinned_framework)]

    def _lacks_a_pinned_framework(self, python: str) -> bool:
        """Where none installs, the first is assumed, and a fix should not give up a pin for the sake of a guess."""
        pins = ((self.catalog.owners.get(need.name), need.pinned) for need in self.project.needs)
        releases = (self.catalog.releases(p, pin.partition("+")[0]) for p, pin in pins if p and p.framework and pin)
        return any(builds and all(python not in build.pythons for build in builds) for builds in releases)

    def _pick(self, base: BaseImage | None, machine: Machine, from_uv: FromUv) -> Picked:
        doubt = base.image.doubt if base else None
        steps = [Step("pip", doubts=[doubt]), *self.project.steps] if doubt else self.project.steps
        picked = pick(self.catalog, steps, machine, base.holds if base else (), from_uv)
        if doubt:
            picked.beyond_uv = "what the image holds is not known"
        if base and base.musl:
            picked.failure, picked.beyond_uv = _on_musl(base, picked) or picked.failure, "the image is built on musl"
        return picked

    def _with_uv(self, predicted: Forecast, from_uv: FromUv, *, is_python_assumed: bool) -> Forecast:
        machine, base = predicted.machine, predicted.base
        if predicted.picked.beyond_uv:
            return predicted._replace(unresolved=predicted.picked.beyond_uv)
        question = to_resolve(self.catalog, predicted.picked.runs, machine)
        resolution = self._resolutions.get(question.key)
        if not resolution and self._request.will_resolve:
            return predicted._replace(
                picked=self._pick(base, machine, from_uv._replace(is_expected=True)), pending=question
            )
        if not (resolution and resolution.runs):
            return predicted._replace(unresolved=resolution.unanswered if resolution else "uv was asked too often")
        picked = self._pick(base, machine, from_uv._replace(runs=resolution.runs))
        if picked.failure and is_python_assumed and resolution.runs[-1].about_python:
            picked.doubt(f"Python {machine.python} was assumed, and another may do: state it with --python.")
        is_locked = any(step.installer == "lock" for step in self.project.steps)
        by_uv = not is_locked or picked.blamed or not picked.resolved.keys().isdisjoint(picked.offers)
        return predicted._replace(picked=picked, basis="uv" if by_uv else "files")


def _on_musl(base: BaseImage, picked: Picked) -> Finding | None:
    """NVIDIA's libraries need glibc, and so do the wheels that load them."""
    names = [offer.name for offer in picked.offers.values() if offer.builds or offer.cpu]
    reason = f"{base.image.reference} is built on musl, and every wheel of {listing(names)} needs glibc."
    return Finding("no-wheel", "no_wheel", "rules_out", reason) if names else None


def _shortfall(picked: Picked) -> tuple[bool, ...]:
    """A conflict tells more than a missing wheel for a Python that was only guessed."""
    frameworks = [offer for offer in picked.offers.values() if offer.package.framework]
    unknown = any(not (offer.builds or offer.cpu or offer.archs) for offer in frameworks)
    return bool(picked.failure), bool(picked.failure and picked.failure.cause == "no_wheel"), unknown


def _environment(
    catalog: Catalog, project: Project, machine: Machine, base: BaseImage | None, picked: Picked
) -> Environment:
    asked = [need for need in picked.needs if need.role == "install"]
    listed = _listed(catalog, picked)
    names = defaultdict[Package, list[str]](list)
    for name in listed:
        if (package := catalog.owners.get(name)) and (
            package.kind == "library" or is_gpu_package(catalog, name) or package.same_files
        ):
            names[package].append(name)
    items = [
        _installed(catalog, machine, picked, base.holds if base else (), package, found, listed)
        for package, found in names.items()
        if package.kind == "library" or not picked.offers.keys().isdisjoint(found)
    ]
    frameworks = _frameworks(catalog, items)
    bases = {None, *(framework.package.name for framework in frameworks)}
    others = [i for i in items if not i.package.framework and (i.package.extends in bases or not frameworks)]
    return Environment(
        (*(frameworks or [Installed(UNNAMED, certain=not picked.may_differ or bool(others))]), *others),
        listed,
        is_whole=True,
        strangers=tuple(dict.fromkeys(need.name for need in asked if _may_use_the_gpu(catalog, need.name))),
        exists=True,
        prospect=_prospect(catalog, project, machine, base, picked),
    )


def _listed(catalog: Catalog, picked: Picked) -> dict[str, str]:
    """The packages that the catalog knows, with their versions where those are known."""
    asked = (need for need in picked.needs if need.role == "install" and catalog.knows(need.name))
    listed = {need.name: need.pinned or "" for need in asked if not is_gpu_package(catalog, need.name)}
    if picked.is_clean and not picked.failure:
        listed |= {name: v for name, v in picked.resolved.items() if catalog.knows(name) and VERSION.fullmatch(v)}
    return listed | {name: offer.version for name, offer in picked.offers.items()}


def _frameworks(catalog: Catalog, items: Sequence[Installed]) -> list[Installed]:
    """The main one first. One that would run on the CPU beside one that uses the GPU is taken to be meant so."""

    def on_the_cpu(item: Installed) -> tuple[bool, bool]:
        return item.backend == "cpu", item.brings_libraries is False

    found = [item for item in items if item.package.framework]
    found.sort(key=lambda item: (*on_the_cpu(item), item.package.name != catalog.assumed.package))
    return found[:1] + [item for item in found[1:] if not any(on_the_cpu(item))]


def _installed(
    catalog: Catalog,
    machine: Machine,
    picked: Picked,
    held: Sequence[Offer],
    package: Package,
    names: list[str],
    listed: dict[str, str],
) -> Installed:
    offer = next((picked.offers[name] for name in package.distributions if name in picked.offers), None)
    version, local = split_version(offer.version if offer else listed[names[0]])
    item = Installed(package, version, (), local, tuple(names))
    if not offer:
        return item
    item = item._replace(certain=picked.is_certain(package.name), by_conda=offer.by_conda, from_image=offer in held)
    if package.framework:
        return _framework(catalog, machine, picked, item, _with_its_plugin(offer, picked))
    # What is compiled on the spot, or lies beyond the catalog, is known by its version and its tag alone.
    is_read = offer.builds and offer.builds[0].origin != "source" and not (machine.amd and offer.builds[0].alternative)
    builds = offer.builds if is_read else package_builds(catalog, item, machine, plain=True)
    brings = _brings_libraries(catalog, offer, picked) if package.libraries and offer.builds else None
    return item._replace(builds=builds, brings_libraries=brings, optional_for=_optional_for(offer, picked))


def _framework(catalog: Catalog, machine: Machine, picked: Picked, item: Installed, offer: Offer) -> Installed:
    item = item._replace(version=item.version if offer.version else None)
    if offer.cpu:
        return item._replace(backend="cpu")
    if offer.archs:
        return item._replace(
            backend="cuda", accelerator=Accelerator("cuda", offer.cuda or ""), compiled_archs=offer.archs
        )
    if not offer.builds:
        tag = build_tag(offer.version)
        stated = [Accelerator(kind, tag[kind]) for kind in ("cuda", "rocm") if kind in tag]
        item = item._replace(backend=tag.get("backend"), accelerator=next(iter(stated), None))
        return item._replace(builds=framework_builds(catalog, item, machine))
    build = offer.builds[0]
    return item._replace(
        builds=(build,),
        backend=build.accelerator.kind if build.accelerator else None,
        accelerator=build.accelerator,
        cudnn=build.cudnn,
        brings_libraries=not _lacks_libraries(offer, picked),
    )


def _with_its_plugin(offer: Offer, picked: Picked) -> Offer:
    """Of a framework whose GPU code is a plugin, an extra or the plugin's name chooses the build."""
    package = offer.package
    if not package.parts or offer.by_conda:
        return offer
    own = (need for need in picked.needs if need.name in package.distributions or package.is_part(need.name))
    asked = " ".join(f"{need.name} {' '.join(need.extras)} {need.pinned}" for need in own)
    if not (match := re.search(r"cuda|rocm", asked)):
        return replace(offer, builds=(), cpu=True)
    major = "".join(re.findall(r"cuda(1\d)", asked)[:1])
    builds = [build for build in offer.builds if match[0] == "cuda" and build.cuda.startswith(major)]
    return replace(offer, builds=tuple(builds[:1]), version=offer.version if builds or offer.cpu else "")


def _lacks_libraries(framework: Offer, picked: Picked) -> bool:
    """Its CUDA libraries are neither in its wheel nor asked for with it."""
    if not (build := framework.builds[0]).pip or framework.by_conda:
        return False
    by_extra = any("cuda" in extra and "local" not in extra for extra in _extras(framework, picked))
    # A lock file names what an extra brought. PyTorch brings cuDNN too, but not the compiler.
    marks = ("nvidia-cuda-nvcc",) if "torch" in picked.offers else ("nvidia-cuda-nvcc", "nvidia-cudnn")
    by_name = any(name.startswith(marks) for name in (*(need.name for need in picked.needs), *picked.resolved))
    return bool(build.system_libraries) or ("[" in build.pip.requirement and not (by_extra or by_name))


def _brings_libraries(catalog: Catalog, offer: Offer, picked: Picked) -> bool:
    """By their names, or by the package's own extras for them."""
    build, extras = offer.builds[0], _extras(offer, picked)
    if not (build.for_nvidia and build.cuda):
        return False
    wheels = {wheel.partition("=")[0] for wheel in catalog.libraries.wheels_for(build)}
    by_name = bool(wheels) and wheels <= {need.name for need in picked.needs if need.role == "install"}
    return by_name or (bool(extras & {"cuda", "ctk"}) and ("cudnn" in extras or not build.cudnn))


def _extras(offer: Offer, picked: Picked) -> set[str]:
    return {extra for need in picked.needs if need.name == offer.name for extra in need.extras}


def _optional_for(extension: Offer, picked: Picked) -> Package | None:
    """What brought it, if it compiles its kernels only when they are called, and that one states its own GPUs."""
    named = any(need.name == extension.name and need.place.syntax != "lock" for need in picked.needs)
    if named or any(build.accelerator for build in extension.builds):
        return None
    users = (offer for offer in picked.offers.values() if extension.package.name in offer.requires)
    return next((user.package for user in users if user.builds and user.builds[0].sass_archs), None)


def _may_use_the_gpu(catalog: Catalog, name: str) -> bool:
    is_listed = name in catalog.owners or any(package.is_part(name) for package in catalog.frameworks.values())
    is_nvidias = name.startswith("nvidia-") or name in CUDA_PACKAGES
    return not (is_listed or is_nvidias) and bool(known().facts.unjudged.fullmatch(name))


def _prospect(catalog: Catalog, project: Project, machine: Machine, base: BaseImage | None, picked: Picked) -> Prospect:
    builds = [build for offer in picked.offers.values() for build in offer.builds[:1]]
    named = {need.name for need in picked.needs if need.role == "install"}
    named |= picked.resolved.keys()
    unknown = (need for need in picked.needs if need.name not in catalog.owners and need.place.syntax != "lock")
    return Prospect(
        allowed=_allowed(catalog, picked.needs, builds),
        present=frozenset(named.union(*(build.other_requires for build in builds))),
        image=base.image._replace(checked=base.image.checked and project.checks_driver) if base else None,
        conda_cudas=_conda_cudas(catalog, picked.needs),
        sets_library_path=project.sets_library_path,
        may_add_libraries=project.adds_libraries,
        may_bring_more=bool(picked.doubts) or any(unknown),
        from_source=frozenset(o.name for o in picked.offers.values() if o.builds and o.builds[0].origin == "source"),
        findings=tuple(_of_the_install(catalog, project, machine, base, picked)),
        fails_to_install=bool(picked.failure),
        hardware_alone=project.hardware_alone,
    )


def _allowed(catalog: Catalog, needs: Sequence[Need], builds: Sequence[Build]) -> dict[str, SpecifierSet]:
    limits = defaultdict[str, list[SpecifierSet]](list)
    for need in needs:
        limits[need.name].append(need.versions)
    for name, versions in (item for build in builds for item in build.other_requires.items()):
        limits[name].append(specifiers(versions))
    return {name: reduce(and_, each) for name, each in limits.items() if catalog.knows(name)}


def _conda_cudas(catalog: Catalog, needs: Sequence[Need]) -> frozenset[str]:
    pinned = [need.versions for need in needs if need.name in CUDA_PACKAGES and "==" in str(need.versions)]
    return frozenset(cuda.partition(".")[0] for cuda in catalog.cudas for each in pinned if allows_series(each, cuda))


def _of_the_install(
    catalog: Catalog, project: Project, machine: Machine, base: BaseImage | None, picked: Picked
) -> Iterator[Finding]:
    if picked.failure:
        failure = picked.failure._replace(explanation=without_passwords(picked.failure.explanation))
        yield as_likely(failure) if picked.may_differ else failure
    if not allows_series(project.pythons, machine.python or "3"):
        reason = f"{project.name} requires Python {project.pythons}, and the target has {machine.python}."
        yield Finding("no-wheel", "no_wheel", "rules_out", reason)
    doubts = list(picked.doubts)
    has_strangers = any(_may_use_the_gpu(catalog, need.name) for need in picked.needs if need.role == "install")
    has_gpu_code = picked.offers or has_strangers or (base and base.image.cuda)
    if not (doubts or picked.failure or has_gpu_code or project.hardware_alone):
        doubts.append(f"{project.name} names no GPU package that the catalog knows, so there is nothing to judge.")
    yield from (Finding("not-known", "unexplained", "doubt", without_passwords(doubt)) for doubt in doubts)
