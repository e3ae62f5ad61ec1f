"""The Machine that a fingerprint or a combination describes."""

import re
from collections.abc import Iterator, Sequence

from gpucombo.wording import listing
from gpucombo_server.engine.catalog import Catalog
from gpucombo_server.engine.model.combination import Combination
from gpucombo_server.engine.model.machine import Card, Machine
from gpucombo_server.engine.resolve.completion import model_or_its_like
from gpucombo_server.engine.schemas.fingerprint import Gpu, IdentifiedGpu, Setup
from gpucombo_server.engine.versions import major_minor

_MAKERS = re.compile(
    r"\b(?:(?P<apple>apple)|(?P<intel>intel)|(?P<amd>amd|radeon|instinct|rx ?\d{3,4}|gfx\w{3,4}|mi\d{2,3}x?))\b", re.I
)


def machine_of(catalog: Catalog, setup: Setup) -> Machine:
    makers = [_maker(gpu) for gpu in setup.gpus]
    amd = "nvidia" not in makers and ("amd" in makers or setup.backend == "rocm")
    gpus = [gpu for gpu, maker in zip(setup.gpus, makers, strict=True) if maker == ("amd" if amd else "nvidia")]
    jetson = bool(setup.jetson) and not _takes_ordinary_wheels(catalog, setup)
    return Machine(
        tuple(dict.fromkeys([_card(catalog, gpu) for gpu in gpus])),
        amd,
        None if setup.jetson or amd else setup.driver,
        None if setup.jetson else setup.driver_cuda,
        setup.os,
        setup.arch,
        bool(setup.wsl),
        setup.python,
        setup.glibc,
        setup.toolkit,
        jetson,
        _jetson(catalog, setup) if jetson else _other_platform(setup, makers),
        tuple(_memory_faults(setup)),
    )


def machine_of_combination(catalog: Catalog, parts: Combination) -> Machine:
    field = "gfx" if parts.compute_capability.startswith("gfx") else "compute_capability"
    gpu = catalog.identify(Gpu.model_validate({"name": parts.model, field: parts.compute_capability or None}))
    model = model_or_its_like(catalog, gpu)
    on_arm: dict[str, object] = {}
    if model and model.arm_only:
        on_arm = {"arch": "aarch64", "os": "linux", "jetson": model.jetson}
    if model and model.jetson:
        on_arm["jetpack"] = catalog.assumed.jetpacks.get(model.compute_capability)
    stated = {"gpus": (gpu,) if parts.gpu else (), "driver": parts.driver or None, "os": parts.os or None}
    return machine_of(catalog, Setup.model_validate(stated | on_arm | {"backend": parts.backend}))


def _maker(gpu: IdentifiedGpu) -> str:
    if gpu.gfx or gpu.model:
        return "amd" if gpu.gfx else "nvidia"
    return (match.lastgroup if (match := _MAKERS.search(gpu.name or "")) else None) or "nvidia"


def _card(catalog: Catalog, gpu: IdentifiedGpu) -> Card:
    # It may stand in a step, where backticks mark a command.
    name = gpu.model or (gpu.name or gpu.gfx or "GPU").replace("`", "'")
    if _maker(gpu) == "amd":
        return Card(name, (gpu.gfx,) if gpu.gfx else ())
    model = catalog.model_of(gpu)
    return Card.of(catalog, name, catalog.capabilities(gpu), model.first_driver_branch if model else None)


def _takes_ordinary_wheels(catalog: Catalog, setup: Setup) -> bool:
    jetpack = catalog.jetpack(setup.jetpack) if setup.jetpack else None
    return bool(jetpack and not jetpack.wheels and jetpack.cuda.startswith(catalog.jetpacks[-1].cuda[:2]))


def _jetson(catalog: Catalog, setup: Setup) -> str:
    lead = "This is a Jetson. Its driver and CUDA come with JetPack, and ordinary wheels lack its kernels"
    for_pytorch = setup.framework in (None, "pytorch")
    if not (jetpack := catalog.jetpack(setup.jetpack or "0")) or not jetpack.wheels or not for_pytorch:
        return f"{lead}: take NVIDIA's own build for your JetPack, which `cat /etc/nv_tegra_release` tells."
    assumed = " (assumed)" if "jetpack" in setup.inferred else ""
    return (
        f"{lead}. For JetPack {major_minor(jetpack.jetpack)}{assumed}, "
        f"with CUDA {jetpack.cuda} and Python {jetpack.python}, "
        f"NVIDIA's own PyTorch wheels are at {jetpack.wheels}: uninstall torch, then install it from there."
    )


def _other_platform(setup: Setup, makers: Sequence[str]) -> str | None:
    if setup.os == "macos" or "apple" in makers:
        return (
            "macOS has no CUDA, so no CUDA build can be installed. On Apple silicon, PyTorch reaches the GPU "
            "through its `mps` device, and TensorFlow and JAX through their Metal plugins."
        )
    if setup.backend == "xpu" and not any(gpu.model for gpu in setup.gpus):
        return "This is an XPU build, for Intel GPUs. gpucombo covers only CUDA and ROCm, so it cannot judge it."
    if makers and set(makers) == {"intel"} and not (setup.driver or setup.cuda):
        return "gpucombo covers NVIDIA's and AMD's GPUs, and not Intel's. For those, PyTorch has builds for XPU."
    if setup.arch in ("ppc64le", "x86"):
        return f"No framework publishes CUDA wheels for {setup.arch}; on a PC, install a 64-bit Python."
    return None


def _memory_faults(setup: Setup) -> Iterator[str]:
    for number, gpu in enumerate(setup.gpus):
        faults = [f"{gpu.ecc_errors:,} uncorrected ECC errors"] if gpu.ecc_errors else []
        if gpu.remap_pending:
            faults.append("faulty memory that waits for a reset to be remapped")
        if gpu.remap_failed:
            faults.append("faulty memory that it failed to remap")
        if faults:
            yield f"GPU {number} ({gpu.model or 'unlisted model'}) reports {listing(faults)}."
