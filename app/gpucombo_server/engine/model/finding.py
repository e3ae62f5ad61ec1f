"""What a rule reports."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from gpucombo_server.engine.catalog import Advisory
from gpucombo_server.engine.schemas.verdicts import CauseCode

RULES = {
    "no-cuda-in-build": "the build has no CUDA",
    "maybe-no-cuda-in-build": "the system's default build has no CUDA",
    "other-maker": "the build is for another maker's GPUs",
    "no-kernels": "the build has no kernels for the GPU",
    "ptx-only": "the build has only PTX for the GPU",
    "needs-override": "the build has kernels only for a related AMD GPU",
    "below-every-build": "the GPU is older than every build supports",
    "cudnn-lacks-gpu": "the build's cuDNN has dropped the GPU",
    "cuda-predates-gpu": "the build's CUDA predates the GPU",
    "driver-below-cuda": "the driver is too old for the build's CUDA",
    "driver-below-full-cuda": "the CUDA in nvidia-smi's header is lower than the build's",
    "driver-predates-gpu": "the driver predates the GPU",
    "driver-dropped-gpu": "the driver has dropped the GPU",
    "memory-errors": "the GPU has logged memory errors",
    "no-wheel": "the build has no wheel for this Python or glibc",
    "no-such-build": "what was typed describes no one build",
    "companion-mismatch": "a part of the framework is of another release",
    "cudnn-replaced": "another cuDNN than the build's is loaded",
    "other-toolkit": "the system's CUDA is not the one that the build loads",
    "pin-conflict": "a package requires another version of one that is installed",
    "built-for-another": "a package seems to be built for another release of the framework",
    "other-cuda": "a package is built for another CUDA than the framework",
    "other-abi": "a package is compiled with the other C++ ABI than the framework",
    "other-libraries": "two frameworks need different versions of NVIDIA's wheels",
    "other-cudnn": "a package needs another cuDNN than the framework",
    "no-exact-library": "a package has no library for exactly this CUDA",
    "other-library": "one of NVIDIA's wheels is not the one that the framework requires",
    "cpu-extension": "a package is built for the CPU alone",
    "needs-libraries": "a package loads CUDA libraries that it does not bring",
    "same-files": "two installed packages write the same files",
    "fails-for-others": "other installations report that it fails",
    "not-known": "a project's files leave open what is installed",
}

Weight = Literal["rules_out", "doubt", "caveat"]


class Finding(NamedTuple):
    rule: str
    """One of RULES, or the name of its advisory."""
    cause: CauseCode
    weight: Weight
    """A doubt keeps the catalog from vouching for the environment; a caveat does not."""
    explanation: str
    assumed: bool = False
    """It holds for only some of the builds or GPUs that this may be."""
    package: str | None = None
    """None when it is about the combination: the machine and the framework's build."""
    title: str | None = None
    """In place of its cause's own, where that would mislead."""
    advisory: Advisory | None = None

    def weakened(self, weight: Weight, why: str) -> "Finding":
        return self._replace(weight=weight, explanation=f"{self.explanation} {why}")


class Judgement(NamedTuple):
    """The catalog's verdict."""

    verdict: Literal["fails", "expected_to_work", "unknown"]
    reason: str
    rule: str | None = None
    """The name of the rule that rules it out."""
    cause: CauseCode | None = None


def in_common(possibilities: Sequence[Sequence[Finding]]) -> Sequence[Finding]:
    """One finding for each rule that fired, as firm as its weakest possibility allows."""
    if len(possibilities) == 1:
        return possibilities[0]
    common = []
    times = Counter(f.rule for findings in possibilities for f in findings)
    by_rule = {f.rule: f for findings in possibilities for f in findings}
    # What holds for most of them is told first.
    for finding in (by_rule[rule] for rule, _ in times.most_common()):
        alike = (finding.cause, finding.weight)
        if not all(any((f.cause, f.weight) == alike for f in findings) for findings in possibilities):
            finding = finding._replace(
                weight="doubt" if finding.weight == "rules_out" else finding.weight,
                explanation=f"This depends on details that were not given. In one case: {finding.explanation}",
                assumed=True,
            )
        common.append(finding)
    return common
