"""Says what an answer lacks, and what it inferred in its place."""

from collections.abc import Iterator

from gpucombo_server.engine.analysis import Analysis
from gpucombo_server.engine.schemas.answer import Missing

# Each prints several fields, so that few commands are asked for.
_GPU, _AMD_GPU = "nvidia-smi --query-gpu=name,compute_cap,driver_version --format=csv", "rocminfo"
_EVERYTHING = "gpucombo check"


def missing(analysis: Analysis) -> tuple[Missing, ...]:
    setup, machine, environment = analysis.setup, analysis.machine, analysis.environment
    runtimes_only = not setup.framework and environment.packages
    known = {
        "gpu": [gpu for gpu in setup.gpus if gpu.name or gpu.compute_capability or gpu.gfx],
        "compute_capability": all(len(card.capabilities) == 1 for card in machine.cards),
        "driver": setup.driver or machine.amd,
        "framework_version": setup.framework_version or runtimes_only,
        "cuda": setup.cuda or setup.backend not in (None, "cuda") or machine.amd or runtimes_only,
        "python": setup.python,
        "os": setup.os,
    }
    fields = [field for field, value in known.items() if not value]
    if not fields or machine.other_platform:
        return ()
    gpu, package = _AMD_GPU if machine.amd else _GPU, environment.framework.package
    commands = dict.fromkeys(("gpu", "compute_capability", "driver"), gpu) | {
        "framework_version": package.print_version or _EVERYTHING,
        "cuda": package.print_cuda or _EVERYTHING,
        "python": "python --version",
        "os": 'python -c "import platform; print(platform.platform())"',
    }
    one = len({commands[field] for field in fields}) == 1
    return tuple([Missing(field=field, command=commands[field] if one else _EVERYTHING) for field in fields])


def doubts_of_gpus(analysis: Analysis) -> Iterator[str]:
    setup = analysis.setup
    for gpu in setup.gpus:
        if gpu.candidates and not gpu.compute_capability:
            more = " and others" if len(gpu.candidates) > 4 else ""
            yield f"The GPU's name is not clear. The nearest known ones are {', '.join(gpu.candidates[:4])}{more}."
    if amd := [gpu.name or gpu.gfx for gpu in setup.gpus if gpu.gfx and not analysis.machine.amd]:
        yield f"The {amd[0]} was left out: one build cannot use both makers' GPUs. Ask about it alone."


def inferred_cuda(analysis: Analysis) -> str | None:
    setup, package = analysis.setup, analysis.environment.framework.package
    if "cuda" in setup.inferred and package.cpu_builds:
        return f"The build's CUDA was not stated, so {setup.cuda} is inferred. To check: `{package.print_cuda}`."
    return None
