"""Identifies a fingerprint's GPUs, and fills its gaps where the catalog can."""

import re

from packaging.utils import canonicalize_name

from gpucombo_server.engine.catalog import Build, Catalog
from gpucombo_server.engine.catalog.hardware import GpuModel
from gpucombo_server.engine.model.machine import Machine
from gpucombo_server.engine.resolve.builds import installed_framework
from gpucombo_server.engine.schemas.fingerprint import Fingerprint, IdentifiedGpu, Setup
from gpucombo_server.engine.versions import build_tag, is_linux_driver, parts, release

Guesses = dict[str, object]
_BLANK = Setup()
_PLUGIN = re.compile(r"(cuda|rocm)([0-9]{1,2})")


def complete(catalog: Catalog, fingerprint: Fingerprint, *, assume_default_build: bool = True) -> Setup:
    """`assume_default_build` reads a bare version as what `pip install torch==VERSION` gives."""
    gpus = tuple([catalog.identify(gpu) for gpu in fingerprint.gpus])
    setup = _BLANK.model_copy(update=vars(fingerprint) | _listed_framework(catalog, fingerprint) | {"gpus": gpus})
    # Each step sees what the ones before it filled in.
    default = [_default_cuda] if assume_default_build else []
    for step in (_platform, _pinned_framework, _framework, _plugin, _backend, *default, _build):
        if (guesses := step(catalog, setup)) and (gaps := {f: v for f, v in guesses.items() if not getattr(setup, f)}):
            setup = _inferring(setup, gaps)
    return setup


def _inferring(setup: Setup, guesses: Guesses) -> Setup:
    return setup.model_copy(update=guesses | {"inferred": tuple(sorted([*setup.inferred, *guesses]))})


def _listed_framework(catalog: Catalog, fingerprint: Fingerprint) -> Guesses:
    """A framework may be stated among the packages alone. Of several, the one that most extensions are for."""
    if fingerprint.framework_version or not fingerprint.packages:
        return {}
    owners = {name: catalog.owners.get(canonicalize_name(name)) for name in fingerprint.packages}
    extended = [package.extends for package in owners.values() if package] + [catalog.assumed.package]
    listed = [
        (name, p) for name, p in owners.items() if p and p.framework and fingerprint.framework in (None, p.framework)
    ]
    if not listed:
        return {}
    name, package = max(listed, key=lambda entry: (extended.count(entry[1].name), entry[0] == entry[1].name))
    text = fingerprint.packages[name].lower()
    try:
        tagged = build_tag(text) | ({"backend": "cpu"} if name in package.cpu_aliases else {})
        stated = {field: value for field, value in tagged.items() if not getattr(fingerprint, field)}
        return {"framework": package.framework, "framework_version": release(text), **stated}
    except ValueError:
        return {"framework": package.framework}


def _platform(catalog: Catalog, setup: Setup) -> Guesses:
    guesses: Guesses = {"os": "linux"} if not setup.os and (setup.wsl or is_linux_driver(setup.driver)) else {}
    on_arm = [model for gpu in setup.gpus if (model := model_or_its_like(catalog, gpu)) and model.arm_only]
    if setup.jetson or setup.jetpack or on_arm:
        guesses |= {"os": "linux", "arch": "aarch64"}
    if setup.jetpack or any(model.jetson for model in on_arm):
        guesses["jetson"] = True
    jetpacks = [catalog.assumed.jetpacks.get(model.compute_capability) for model in on_arm if model.jetson]
    return guesses | {"jetpack": jetpacks[0]} if any(jetpacks[:1]) else guesses


def model_or_its_like(catalog: Catalog, gpu: IdentifiedGpu) -> GpuModel | None:
    """Some compute capabilities are only those of Jetsons."""
    level = gpu.compute_capability or ""
    return catalog.model_of(gpu) or (catalog.typical(level) if level in catalog.assumed.jetpacks else None)


def _pinned_framework(catalog: Catalog, setup: Setup) -> Guesses:
    """vLLM, for one, cannot be installed without its one release of PyTorch."""
    for name, version in () if setup.framework_version else setup.packages.items():
        package = catalog.owners.get(canonicalize_name(name))
        base = catalog.packages[package.extends] if package and package.extends else None
        if package and base and setup.framework in (None, base.framework):
            pins = {
                str(build.requires.get(base.name)) for build in catalog.releases(package, version) if not build.local
            }
            if len(pins) == 1 and catalog.releases(base, pinned := pins.pop().removeprefix("==")):
                return {"framework": base.framework, "framework_version": pinned}
    return {}


def _framework(catalog: Catalog, setup: Setup) -> Guesses:
    if setup.framework:
        return {}
    usual = catalog.packages[catalog.assumed.package]
    return {"framework": usual.framework} if catalog.releases(usual, setup.framework_version or "") else {}


def _plugin(catalog: Catalog, setup: Setup) -> Guesses:
    """JAX's kernels are in a plugin that is named for its CUDA or ROCm."""
    package = catalog.frameworks.get(setup.framework or "")
    if not (package and package.parts) or setup.backend not in (None, "cuda"):
        return {}
    named = {match.groups() for name in filter(package.is_part, setup.packages) if (match := _PLUGIN.search(name))}
    if len(named) != 1:
        return {}
    [(backend, major)] = named
    return {"cuda": major} if backend == "cuda" else {"backend": backend}


def _backend(catalog: Catalog, setup: Setup) -> Guesses:
    if setup.rocm and not setup.cuda:
        return {"backend": "rocm"}
    if not (setup.cuda_available or setup.wsl):
        for rule in catalog.notes.cpu_only:
            applies = rule.framework == setup.framework and rule.os == setup.os
            if applies and parts(setup.framework_version or "0") >= parts(rule.since):
                return {"backend": "cpu"}
    return {}


def _default_cuda(catalog: Catalog, setup: Setup) -> Guesses:
    if setup.cuda or setup.installer == "conda":
        return {}
    defaults = {build.cuda for build in _builds(catalog, setup) if build.is_default and build.package.cpu_builds}
    majors = {name[-2:] for name in setup.packages if re.fullmatch(r"nvidia-.*-cu\d\d", name)}
    # A program that lists its own architectures needs no guess.
    if len(defaults) == 1 and not setup.compiled_archs:
        default = defaults.pop()
        # cuBLAS alone may have been added for another package.
        alone = sum(name.startswith("nvidia-") for name in setup.packages) == 1 and len(setup.packages) > 2
        if not majors or default.partition(".")[0] in majors or alone:
            return {"cuda": default}
    return {}


def as_the_plain_wheel(catalog: Catalog, setup: Setup) -> Setup:
    """pip always lists a local part, so a version without one is the plain wheel, which on Windows has no CUDA."""
    if setup.os != "windows" or setup.cuda or setup.backend or setup.cuda_available or setup.installer == "conda":
        return setup
    builds = [build for build in _builds(catalog, setup) if build.package.cpu_builds]
    if not builds or setup.compiled_archs or "+" in setup.packages.get(builds[0].distribution, "+"):
        return setup
    return _inferring(setup, {"backend": "cpu"})


def _build(catalog: Catalog, setup: Setup) -> Guesses:
    if (setup.cuda and setup.cudnn) or setup.backend == "rocm":
        return {}
    # With its CUDA unknown it may be the CPU build, however few CUDA builds there are.
    builds = [build for build in _builds(catalog, setup) if setup.cuda or not build.package.cpu_builds]
    values = {field: {getattr(build, field) for build in builds} for field in ("cuda", "cudnn")}
    return {field: found.pop() for field, found in values.items() if len(found) == 1 and None not in found}


def _builds(catalog: Catalog, setup: Setup) -> tuple[Build, ...]:
    machine = Machine(os=setup.os, arch=setup.arch, jetson=bool(setup.jetson))
    return installed_framework(catalog, setup, machine).builds


def with_typed_cuda(catalog: Catalog, setup: Setup) -> Setup | None:
    """In "torch 1.8, cuda 10.2" the CUDA may be the system's, but when such a build exists it is the best guess."""
    package = catalog.frameworks.get(setup.framework or "")
    if not package or setup.cuda or setup.backend not in (None, "cuda"):
        return None
    if all(build.cuda != setup.toolkit for build in _builds(catalog, setup) or catalog.builds_of(package)):
        return None
    return _inferring(setup, {"cuda": setup.toolkit})
