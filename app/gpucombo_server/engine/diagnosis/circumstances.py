"""The names that `when` and `unless` may use in the table of errors, and when each holds."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from gpucombo_server.engine.diagnosis.pointers import named_package
from gpucombo_server.engine.rules.cuda import driver_range
from gpucombo_server.engine.versions import agree, parts

if TYPE_CHECKING:
    from gpucombo_server.engine.diagnosis.situation import Situation

_NO_KERNELS = ("no-kernels", "ptx-only", "needs-override")
_LOW_MEMORY_MIB, _LOW_MEMORY, _FREE_MEMORY = 600, 0.07, 0.75
_AMD_OLD = re.compile(r"gfx(?:[6-8]..|90[0-6c]|101.)")
_GLIBC_OF_WHEELS = (2, 28)


class Circumstance(NamedTuple):
    meaning: str
    holds: Callable[[Situation], object] | None = None
    """None for one that is known only once the solver has run."""


def _has_a_gpu_before(s: Situation, level: tuple[int, int]) -> bool:
    return any(parts(capability) < level for capability in s.capabilities)


def _has_a_gpu_from(s: Situation, level: tuple[int, int]) -> bool:
    return any(parts(capability) >= level for capability in s.capabilities)


def _kernels_fit(s: Situation) -> bool:
    lacks_kernels = any(finding.rule in _NO_KERNELS and not finding.package for finding in s.findings)
    in_the_catalog = any(build.sass_archs and "sass_archs" not in build.unconfirmed for build in s.framework.builds)
    return s.machine.identified and not lacks_kernels and bool(s.setup.compiled_archs or in_the_catalog)


def _memory_low(s: Situation) -> bool:
    return any(share < _LOW_MEMORY or free < _LOW_MEMORY_MIB for free, share in s.free_memory)


def _memory_free(s: Situation) -> bool:
    return bool(s.free_memory) and all(share > _FREE_MEMORY for _, share in s.free_memory)


def _driver_suffices(s: Situation) -> bool:
    """Another package, an image or a compiler may be of a later CUDA than the framework."""
    setup, driver = s.setup, s.machine.known_driver(s.catalog)
    if not (driver and setup.cuda) or "cuda" in setup.inferred or s.culprit or setup.toolkit:
        return False
    if any("needed" in hit.groups or "ptx" in hit.groups for hit in s.hits):
        return False
    limits = driver_range(s.catalog, setup.cuda, s.machine.windows_driver)
    is_suspect = any(finding.cause == "driver_too_old" for finding in s.findings)
    return bool(limits and parts(driver) >= parts(limits[1])) and not is_suspect


def _last_driver(s: Situation) -> bool:
    driver = s.machine.known_driver(s.catalog)
    branch = s.catalog.driver_branch(driver) if driver else None
    return bool(branch) and any(card.last_branch == branch for card in s.machine.cards)


def _old_driver(s: Situation) -> bool:
    driver = s.machine.known_driver(s.catalog)
    branch = s.catalog.branch_of(driver) if driver else None
    return bool(branch and branch.max_cuda and parts(branch.max_cuda)[0] < parts(next(reversed(s.catalog.cudas)))[0])


def _no_libcuda(s: Situation) -> bool:
    return bool(s.setup.nvidia_smi) and not (s.setup.driver_cuda or s.setup.cuda_available or s.machine.amd)


def _cuda_build(s: Situation) -> bool:
    return s.setup.backend == "cuda" or bool(s.setup.cuda and "cuda" not in s.setup.inferred)


def _bundled(s: Situation) -> bool:
    builds = s.framework.builds
    return s.framework.package.cpu_builds or (bool(builds) and not any(build.system_libraries for build in builds))


def _needs_toolkit(s: Situation) -> bool:
    return bool(s.framework.builds) and all(build.system_libraries for build in s.framework.builds)


def _system_library(s: Situation) -> bool:
    return any(library.origin == "system" and "cuda." not in library.name for library in s.setup.libraries)


def _mixed_libraries(s: Situation) -> bool:
    return (_bundled(s) and _system_library(s)) or any(finding.rule == "cudnn-replaced" for finding in s.findings)


def _pinned_libraries(s: Situation) -> bool:
    wheels = [version for name, version in s.setup.packages.items() if name.startswith("nvidia-cudnn-cu")]
    if (loaded := s.setup.cudnn_loaded) and any(agree(version, loaded) for version in wheels):
        return True
    return any(item.package.framework and item.package.cpu_builds for item in s.environment.packages)


def _new_library(s: Situation) -> bool:
    return bool(s.library and s.library.cuda and parts(s.library.cuda) > parts(s.catalog.assumed.cuda))


def _own_library(s: Situation) -> bool:
    return bool(s.library and s.library.cuda and agree(s.library.cuda, s.setup.cuda or "0"))


def _comes_from(s: Situation, kind: str) -> bool:
    return bool(s.culprit and s.culprit.kind == kind)


def _from_a_companion(s: Situation) -> bool:
    return bool(s.culprit and s.culprit.extends and s.culprit.name in s.catalog.packages[s.culprit.extends].companions)


def _has_wheels(s: Situation) -> bool:
    builds = s.catalog.builds_of(s.culprit) if s.culprit else ()
    return any(build.pip and build.accelerator and s.machine.platform in build.platforms for build in builds)


def _absent_and_listed(s: Situation) -> bool:
    listed = {module for item in s.environment.frameworks if item.version for module in item.package.imports}
    return any(hit.groups.get("module") in listed for hit in s.hits)


def _only_probes(s: Situation) -> bool:
    return not s.crashed and {probe.package for probe in s.probes if probe.failed} == {None}


def _passes_without_cudnn(s: Situation) -> bool:
    failed = {probe.name for probe in s.probes if probe.failed and probe.cudnn_enabled}
    return any(probe.name in failed and probe.outcome == "pass" and not probe.cudnn_enabled for probe in s.probes)


CIRCUMSTANCES: dict[str, Circumstance] = {
    "pytorch": Circumstance("the framework is PyTorch", lambda s: s.setup.framework == "pytorch"),
    "tensorflow": Circumstance("the framework is TensorFlow", lambda s: s.setup.framework == "tensorflow"),
    "jax": Circumstance("the framework is JAX", lambda s: s.setup.framework == "jax"),
    "linux": Circumstance("the system is Linux", lambda s: s.setup.os == "linux"),
    "windows": Circumstance("the system is Windows", lambda s: s.setup.os == "windows"),
    "macos": Circumstance("the system is macOS", lambda s: s.setup.os == "macos"),
    "wsl": Circumstance("it runs under WSL", lambda s: s.setup.wsl),
    "container": Circumstance("it runs in a container", lambda s: s.setup.container),
    "slurm": Circumstance("it runs under Slurm", lambda s: s.setup.slurm),
    "hosted": Circumstance("it runs in a hosted notebook", lambda s: s.setup.notebook not in (None, "jupyter")),
    "conda": Circumstance("conda installed the framework", lambda s: s.setup.installer == "conda"),
    "gpus-hidden": Circumstance("CUDA_VISIBLE_DEVICES hides every GPU", lambda s: s.setup.gpus_hidden),
    "gpu-seen": Circumstance("the machine has a GPU", lambda s: s.setup.gpus),
    "driver-seen": Circumstance("nvidia-smi shows a driver", lambda s: s.setup.driver),
    "driver-suffices": Circumstance("the driver runs the build's CUDA in full", _driver_suffices),
    "last-driver": Circumstance("the driver is of the last branch for the GPU", _last_driver),
    "no-nvidia-smi": Circumstance("nvidia-smi is not installed", lambda s: s.setup.nvidia_smi == "absent"),
    "no-libcuda": Circumstance("no CUDA driver answers", _no_libcuda),
    "cuda-available": Circumstance("the framework finds a GPU", lambda s: s.setup.cuda_available),
    "cuda-build": Circumstance("the build is known to have CUDA", _cuda_build),
    "cuda-known": Circumstance("the build's CUDA is known or inferred", lambda s: s.setup.cuda),
    "gpu-old": Circumstance(
        "the GPU is older than the RTX 20 series and the T4", lambda s: _has_a_gpu_before(s, (7, 5))
    ),
    "before-ampere": Circumstance(
        "the GPU is older than the RTX 30 series and the A100", lambda s: _has_a_gpu_before(s, (8, 0))
    ),
    "gpu-new": Circumstance("the GPU is an RTX 30, an A100 or newer", lambda s: _has_a_gpu_from(s, (8, 0))),
    "kernels-fit": Circumstance("the build has kernels for the GPU", _kernels_fit),
    "bundled": Circumstance("the build brings its own CUDA libraries", _bundled),
    "needs-toolkit": Circumstance("the build loads the system's CUDA and cuDNN", _needs_toolkit),
    "system-library": Circumstance("a CUDA library was loaded from outside the environment", _system_library),
    "pinned-libraries": Circumstance(
        "pip's CUDA libraries are shared with PyTorch, or are the ones that were loaded", _pinned_libraries
    ),
    "memory-low": Circumstance("little GPU memory is free", _memory_low),
    "memory-free": Circumstance("most GPU memory is free", _memory_free),
    "extension": Circumstance(
        "the error comes from a compiled extension", lambda s: _comes_from(s, "extension") and not _from_a_companion(s)
    ),
    "companion": Circumstance(
        "the error comes from a companion of the framework, such as torchvision", _from_a_companion
    ),
    "runtime": Circumstance(
        "the error comes from a package that needs no framework, such as ONNX Runtime or CuPy",
        lambda s: _comes_from(s, "runtime"),
    ),
    "version-seen": Circumstance("the framework's version is known", lambda s: s.setup.framework_version),
    "absent-and-listed": Circumstance(
        "the module that is not found is that of a framework whose version was given", _absent_and_listed
    ),
    "old-library": Circumstance(
        "the missing library is of an outdated CUDA or cuDNN", lambda s: s.library and s.library.outdated
    ),
    "new-library": Circumstance("the missing library is of a later CUDA than most machines have", _new_library),
    "own-library": Circumstance("the missing library is of the framework's own CUDA", _own_library),
    "mixed-libraries": Circumstance("a library that was loaded is not the build's own", _mixed_libraries),
    "probed": Circumstance("gpucombo has tested the installation", lambda s: s.probes),
    "only-probes": Circumstance("the only errors are those of the framework's probes", _only_probes),
    "amd": Circumstance("the GPU is AMD's", lambda s: s.machine.amd),
    "xpu": Circumstance(
        "the build is for Intel's GPUs, and no other GPU is named",
        lambda s: s.setup.backend == "xpu" and not any(gpu.model for gpu in s.setup.gpus),
    ),
    "jetson": Circumstance("it is a Jetson that needs NVIDIA's own builds", lambda s: s.machine.jetson),
    "jetpack-known": Circumstance("the JetPack is known or inferred", lambda s: s.setup.jetpack),
    "amd-old": Circumstance(
        "the GPU is an AMD one older than the RX 6000 or the MI100",
        lambda s: s.machine.amd and any(map(_AMD_OLD.fullmatch, s.machine.capabilities)),
    ),
    "has-override": Circumstance(
        "the GPU is an AMD one that can run a related one's kernels",
        lambda s: s.machine.amd and any(map(s.catalog.gfx_override, s.machine.capabilities)),
    ),
    "gpu-newest": Circumstance("the GPU is an RTX 50, a B200 or newer", lambda s: _has_a_gpu_from(s, (10, 0))),
    "build-new": Circumstance(
        "the build's CUDA is recent enough for Blackwell", lambda s: parts(s.setup.cuda or "") >= (12, 8)
    ),
    "old-driver": Circumstance("the driver cannot run the newest CUDA", _old_driver),
    "new-python": Circumstance("Python is 3.12 or later", lambda s: parts(s.setup.python or "") >= (3, 12)),
    "old-glibc": Circumstance(
        "the system's glibc is older than current wheels need",
        lambda s: s.setup.glibc and parts(s.setup.glibc) < _GLIBC_OF_WHEELS,
    ),
    "known-package": Circumstance("the error names a GPU package", lambda s: named_package(s.catalog, s.hits)),
    "names-a-package": Circumstance(
        "the error names a package", lambda s: any("package" in hit.groups for hit in s.hits)
    ),
    "has-wheels": Circumstance("the package that the error comes from has GPU wheels for this system", _has_wheels),
    "solvable": Circumstance(
        "the catalog has builds of the package that the error comes from, or knows how to compile it",
        lambda s: s.culprit and s.catalog.can_install(s.culprit),
    ),
    "recipe": Circumstance("the first recipe is the advice"),
    "obstacle": Circumstance("no release can run here"),
    "of-a-package": Circumstance("the cause lies in a package beside the framework"),
    "passes-without-cudnn": Circumstance("the failed probe passes with cuDNN off", _passes_without_cudnn),
}
