"""A fingerprint and its probes, as rows of a table."""

from __future__ import annotations

from collections import Counter
from typing import Any, Iterator

from gpucombo.probe.framework import FAILURES, MEMORY_UNKNOWN
from gpucombo.result import probes_failed, probes_passed, record, records, words

_FRAMEWORKS = {"pytorch": "PyTorch", "tensorflow": "TensorFlow", "jax": "JAX"}
FIELDS = {
    "gpu": "the GPU",
    "compute_capability": "the GPU's compute capability",
    "driver": "the driver",
    "framework_version": "the framework's version",
    "cuda": "the build's CUDA",
    "python": "Python's version",
    "os": "the system",
}
"""What an answer may lack, in words."""
_OUTCOMES = {"pass": "passed", "fail": "FAILED", "wrong_result": "WRONG RESULT", "timeout": "TIMED OUT"}
_PLACES = {"wsl": "WSL", "jetson": "Jetson", "container": "container", "slurm": "Slurm", "gpus_hidden": "GPUs hidden"}


def framework_name(value: Any) -> str:
    return _FRAMEWORKS.get(str(value), str(value))


def machine_rows(fingerprint: dict[str, Any], in_full: bool) -> list[tuple[str, str]]:
    def stated(**templates: str) -> list[str]:
        return [
            template.format(fingerprint[field]) + (" (inferred)" if field in words(fingerprint.get("inferred")) else "")
            for field, template in templates.items()
            if fingerprint.get(field)
        ]

    gpus = Counter(map(_gpu, records(fingerprint.get("gpus"))))
    build = stated(framework_version="{}", cuda="CUDA {}", rocm="ROCm {}", cudnn="cuDNN {}")
    if fingerprint.get("backend") not in (None, "cuda") and not fingerprint.get("rocm"):
        build.append(f"{str(fingerprint['backend']).upper()} build")
    places = [name for field, name in _PLACES.items() if fingerprint.get(field)]
    system = stated(
        python="Python {}", os="{}", arch="{}", toolkit="nvcc {}", jetpack="JetPack {}", notebook="{}", layout="{}"
    )
    rows = {
        "GPU": [f"{count} x {gpu}" if count > 1 else gpu for gpu, count in gpus.items()],
        "Driver": stated(driver="{}", driver_cuda="runs CUDA up to {}"),
        framework_name(fingerprint.get("framework") or "Build"): build,
        "System": [*system, *places],
    }
    if in_full:
        rows["Compiled for"] = words(fingerprint.get("compiled_archs"))
        rows["Packages"] = [f"{name} {version}" for name, version in record(fingerprint.get("packages")).items()]
        rows["Loaded"] = [
            f"{item.get('name')} ({item.get('origin')})" for item in records(fingerprint.get("libraries"))
        ]
    return [(label, ", ".join(values)) for label, values in rows.items() if values]


def _gpu(gpu: dict[str, Any]) -> str:
    capability = f"compute capability {gpu['compute_capability']}" if gpu.get("compute_capability") else gpu.get("gfx")
    return f"{gpu.get('name') or gpu.get('model') or 'unnamed'}" + (f" ({capability})" if capability else "")


def probe_rows(report: dict[str, Any]) -> list[tuple[str, str]]:
    """Cards with the same outcomes share a row."""
    cards: dict[str, list[str]] = {}
    for gpu, probes in _by_gpu(report).items():
        cards.setdefault(_outcomes(probes), []).append(gpu)
    several = sum(map(len, cards.values())) > 1
    rows = [(f"Probes, GPU {','.join(gpus)}" if several else "Probes", outcomes) for outcomes, gpus in cards.items()]
    packages = [probe for probe in records(report.get("probes")) if probe.get("package")]
    return [*rows, ("Package probes", _outcomes(packages))] if packages else rows


def troubled_gpus(report: dict[str, Any]) -> Iterator[str]:
    """Names each card with faulty memory and, where other cards passed, each that did not."""
    by_gpu = _by_gpu(report)
    some_passed = any(probes_passed({"probes": probes}) for probes in by_gpu.values())
    for index, gpu in enumerate(records(record(report.get("fingerprint")).get("gpus"))):
        own = {"probes": by_gpu.get(str(index), [])}
        troubles = {
            f"has uncorrected ECC errors ({gpu.get('ecc_errors')})": gpu.get("ecc_errors"),
            "waits for a reset to take faulty memory out of use": gpu.get("remap_pending"),
            "has failed to take faulty memory out of use": gpu.get("remap_failed"),
            "failed a probe, where other cards passed": some_passed and probes_failed(own),
            "could not be tested": some_passed and not probes_failed(own) and not probes_passed(own),
        }
        if any(troubles.values()):
            yield f"GPU {index} ({gpu.get('name')}) {' and '.join(text for text in troubles if troubles[text])}."


def _by_gpu(report: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
    by_gpu: dict[str, list[dict[str, Any]]] = {}
    for probe in records(report.get("probes")):
        if not probe.get("package"):
            by_gpu.setdefault(str(probe.get("gpu", 0)), []).append(probe)
    return by_gpu


def _outcomes(probes: list[dict[str, Any]]) -> str:
    names: dict[str, list[str]] = {}
    for probe in probes:
        names.setdefault(_OUTCOMES.get(str(probe.get("outcome")), "skipped"), []).append(_probe_name(probe))
    return "; ".join(f"{outcome}: {', '.join(sharing)}" for outcome, sharing in names.items())


def probe_errors(report: dict[str, Any], lines: int) -> Iterator[tuple[str, str]]:
    """The last lines of each distinct error. Of the skipped probes the first tells why."""
    probes = [probe for probe in records(report.get("probes")) if probe.get("error")]
    telling = [probe for probe in probes if probe.get("outcome") in FAILURES or MEMORY_UNKNOWN in str(probe["error"])]
    names: dict[str, list[str]] = {}
    for probe in telling or probes[:1]:
        names.setdefault("\n".join(str(probe["error"]).splitlines()[-lines:]), []).append(_probe_name(probe))
    for error, sharing in names.items():
        yield f"From {', '.join(dict.fromkeys(sharing))}", error


def _probe_name(probe: dict[str, Any]) -> str:
    return f"{probe.get('package') or probe.get('name')}{'' if probe.get('cudnn_enabled', True) else ' without cuDNN'}"


def report_line(item: dict[str, Any]) -> str:
    """One stored report, for a list of them."""
    report = record(item.get("payload"))
    fingerprint = record(report.get("fingerprint"))
    outcome = "probes failed" if probes_failed(report) else "probes passed" if probes_passed(report) else "no probes"
    parts = [
        str(item.get("received_at") or "")[:16].replace("T", " "),
        report.get("label"),
        report.get("trigger"),
        *dict.fromkeys(str(gpu.get("name")) for gpu in records(fingerprint.get("gpus"))),
        f"{framework_name(fingerprint.get('framework') or '')} {fingerprint.get('framework_version') or ''}".strip(),
        outcome,
        *troubled_gpus(report),
    ]
    return "  ".join(words(parts))
