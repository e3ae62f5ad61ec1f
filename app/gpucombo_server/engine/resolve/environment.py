"""The Environment that a fingerprint or a combination describes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import TypeVar

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from gpucombo_server.engine.catalog import Catalog, Package
from gpucombo_server.engine.model.combination import Combination
from gpucombo_server.engine.model.environment import UNNAMED, Environment, Installed
from gpucombo_server.engine.model.machine import Machine
from gpucombo_server.engine.resolve.builds import framework_builds, installed_framework, package_builds
from gpucombo_server.engine.resolve.completion import as_the_plain_wheel, complete
from gpucombo_server.engine.schemas.fingerprint import Fingerprint, Setup
from gpucombo_server.engine.schemas.report import Probe, all_passed

T = TypeVar("T")
_FEW = 20
_BUILT_FOR_A_GPU = re.compile(r"-(?:gpu|cuda\d*x?|cu\d+|rocm)==|\+.*(?:cu|rocm|torch|pt)\d")


def environment_of(
    catalog: Catalog, setup: Setup, machine: Machine, probes: tuple[Probe, ...] = (), *, pasted: bool = False
) -> Environment:
    """A paste may list only some packages, and people who type versions leave out local parts such as +cu118."""
    framework = installed_framework(catalog, setup, machine)._replace(passed=all_passed(probes))
    # A list of packages proves that it was installed somehow: from conda, a mirror or source.
    exists = bool(setup.packages) or setup.cuda_available is not None or framework.by_conda
    if not (setup.packages or setup.extensions):
        return Environment((framework,), exists=exists)

    listed = dict.fromkeys(map(_normalised, setup.extensions), "") | _by_name(setup.packages)
    names = defaultdict[Package, list[str]](list)
    for name in listed:
        if package := catalog.owners.get(name):
            names[package].append(name)
    if own := names.pop(framework.package, []):
        framework = framework._replace(distributions=tuple(own), local=split_version(listed[own[0]])[1])
    passed = {catalog.owners.get(probe.package or "") for probe in probes if probe.outcome == "pass"}
    others = [
        _listed(package, found, listed)._replace(passed=package in passed, by_conda=framework.by_conda)
        for package, found in names.items()
    ]
    plain = _keeps_local_parts(framework, setup, pasted)
    return Environment(
        (framework, *_with_builds(catalog, setup, machine, framework, others, plain)),
        listed,
        is_whole=bool(own) and not pasted,
        strangers=tuple(_strangers(catalog, listed, setup, pasted)),
        exists=exists,
    )


def environment_of_combination(catalog: Catalog, parts: Combination, machine: Machine) -> Environment:
    package, version = catalog.frameworks.get(parts.framework, UNNAMED), parts.framework_version or None
    stated = Installed(
        package, version, backend=parts.backend, accelerator=parts.accelerator, cudnn=parts.cudnn or None
    )
    return Environment((stated._replace(builds=framework_builds(catalog, stated, machine)),), exists=True)


@lru_cache(maxsize=2048)
def split_version(text: str) -> tuple[str | None, str]:
    """The public part and the local one."""
    try:
        version = Version(text)
    except InvalidVersion:
        return None, ""
    return version.public, version.local or ""


def _listed(package: Package, names: list[str], listed: Mapping[str, str]) -> Installed:
    version, local = split_version(listed[min(names, key=package.distributions.index)])
    return Installed(package, version, (), local, tuple(names))


def _keeps_local_parts(framework: Installed, setup: Setup, pasted: bool) -> bool:
    """Whether the list would show a +cu118, so that a version without one is the plain index's build."""
    dropped = framework.distributions and not framework.local and framework.build and not framework.build.is_default
    return not (dropped or framework.by_conda or (pasted and setup.installer != "pip"))


def _with_builds(
    catalog: Catalog, setup: Setup, machine: Machine, main: Installed, items: list[Installed], plain: bool
) -> Iterator[Installed]:
    """Of these, the GPU packages and NVIDIA's libraries."""
    pins, binaries = _by_name(setup.pins), _by_name(setup.binaries)
    frameworks = {
        item.package.name: _another_framework(catalog, setup, machine, item, plain)
        for item in items
        if item.package.framework
    }
    # One for the CPU is there for TensorBoard or to load data, and so are its extensions.
    for_the_cpu = {name for name, item in frameworks.items() if item.backend == "cpu"}
    for item in items:
        package = item.package
        if package.kind == "library":
            yield item
        elif package.name in for_the_cpu or package.extends in for_the_cpu or not _has_gpu_code(item):
            continue
        elif package.framework:
            yield frameworks[package.name]
        else:
            own_pins, binary = pins.get(item.name, ()), binaries.get(item.name)
            builds = package_builds(catalog, item, machine, plain=plain, pins=own_pins, binary=binary)
            # On aarch64 a companion's CUDA build has the version of its plain one, and comes with the framework's.
            beside = [b for b in builds if b.origin == "published" and not b.local and b.cuda == main.cuda]
            yield item._replace(builds=tuple(beside) or builds)


def _has_gpu_code(item: Installed) -> bool:
    package = item.package
    return (package.kind != "other" or bool(package.projects)) and not set(item.distributions) <= {*package.cpu_aliases}


def _another_framework(catalog: Catalog, main: Setup, machine: Machine, item: Installed, plain: bool) -> Installed:
    """It is known only from the list of packages."""
    package = item.package
    stated = {field: getattr(main, field) for field in ("os", "arch", "wsl", "installer", "packages")}
    alone = Fingerprint().model_copy(update={"framework": package.framework, **stated})
    setup = as_the_plain_wheel(catalog, complete(catalog, alone, assume_default_build=plain))
    found = installed_framework(catalog, setup, machine)
    found = found._replace(local=item.local, distributions=item.distributions, passed=item.passed)
    # Its kernels are in a plugin. A lone name, without jaxlib's, was typed by someone who wants it judged.
    lacks_plugin = package.parts and not any(map(package.is_part, main.packages)) and len(item.distributions) > 1
    if lacks_plugin and not (item.passed or any("+" in main.packages.get(name, "") for name in item.distributions)):
        return found._replace(backend="cpu")
    return found


def _strangers(catalog: Catalog, listed: Mapping[str, str], setup: Setup, pasted: bool) -> Iterator[str]:
    """The GPU packages that the catalog lacks. A list from pip is mostly of other things."""
    # A few names were chosen by someone who wants them judged.
    are_chosen = not pasted and len(setup.packages) <= _FEW and catalog.notes.commonplace.isdisjoint(listed)
    extensions = {*map(_normalised, setup.extensions)}
    for name, version in listed.items():
        if catalog.knows(name):
            continue
        is_for_a_gpu = are_chosen or _BUILT_FOR_A_GPU.search(f"{name}=={version}")
        if name in extensions or (is_for_a_gpu and not name.startswith(("nvidia-", "cuda-"))):
            yield name


@lru_cache(maxsize=2048)
def _normalised(name: str) -> str:
    return str(canonicalize_name(re.sub(r"\+.*", "", name)))


def _by_name(values: Mapping[str, T]) -> dict[str, T]:
    return {_normalised(name): value for name, value in values.items()}
