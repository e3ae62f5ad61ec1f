"""Advisories, as an answer tells of them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from gpucombo.wording import listing
from gpucombo_server.engine.catalog import Advisory
from gpucombo_server.engine.model.finding import Finding
from gpucombo_server.engine.render.leads import affected
from gpucombo_server.engine.rules.advisories import ways_round
from gpucombo_server.engine.schemas.answer import KnownFault
from gpucombo_server.engine.versions import in_words

MOST_SHOWN = 3
_NAMES = {"cuda": "CUDA", "rocm": "ROCm", "xpu": "XPU", "linux": "Linux", "windows": "Windows", "macos": "macOS"}


@lru_cache(maxsize=1024)
def known_fault(advisory: Advisory) -> KnownFault:
    return KnownFault(
        name=advisory.name,
        title=advisory.title,
        effect=advisory.effect,
        package=advisory.package,
        affected=affected(advisory),
        machines=tuple(_conditions(advisory)),
        description=advisory.description,
        cures=ways_round(advisory),
        source=advisory.source,
    )


def _conditions(advisory: Advisory) -> Iterator[str]:
    ranges = {
        "CUDA": advisory.cuda,
        "driver": advisory.driver if advisory.package else None,
        "compute capability": advisory.compute_capability,
        "Python": advisory.python,
    }
    yield from (f"{name} {in_words(versions)}" for name, versions in ranges.items() if versions)
    if advisory.gpus:
        yield listing(advisory.gpus, "or")
    yield from (
        _NAMES.get(name, name) for name in (advisory.backend, advisory.os, advisory.arch, advisory.installer) if name
    )


def warnings_of(findings: Sequence[Finding], most: int = MOST_SHOWN) -> Iterator[str]:
    """Of the advisories that are no failure, the gravest few are told and the rest counted."""
    minor = {finding: finding.advisory for finding in findings if finding.advisory and finding.weight == "caveat"}
    told = _most_telling(minor)[:most]
    yield from (finding.explanation for finding in findings if finding in told or finding not in minor)
    if most and (rest := len(minor) - len(told)):
        yield f"Other known faults of these releases, which fewer programs meet: {rest}."


def _most_telling(faults: Mapping[Finding, Advisory]) -> list[Finding]:
    """A library that many programs never call, such as NCCL, must not take every place with faults that are loud."""
    told: list[Finding] = []
    for finding, advisory in faults.items():
        is_grave = advisory.is_for_some_gpus or (advisory.effect == "wrong_results" and not advisory.rare)
        if is_grave or all(faults[other].package != advisory.package for other in told):
            told.append(finding)
    return told
