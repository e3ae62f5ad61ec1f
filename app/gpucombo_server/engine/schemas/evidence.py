"""What other installations have reported, as an Answer shows it."""

from datetime import date
from typing import Literal

from gpucombo.wording import counted
from gpucombo_server.engine.schemas.fingerprint import Value


class ProbeEvidence(Value):
    name: str
    passed: int = 0
    failed: int = 0
    passed_without_cudnn: int = 0
    failed_without_cudnn: int = 0


class Outcomes(Value):
    """Counts of installations, never of uploads. One can both fail the probes and crash."""

    passed: int = 0
    failed: int = 0
    crashed: int = 0
    failures: int = 0
    """Those that failed or crashed, once each."""

    def in_words(self) -> str:
        """Such as "3 installations passed, 1 crashed". Empty when there is nothing to say."""
        both = self.failed + self.crashed - self.failures
        counts = {
            "passed": self.passed,
            "failed": self.failed - both,
            "failed and crashed": both,
            "crashed": self.crashed - both,
        }
        found = [(number, outcome) for outcome, number in counts.items() if number]
        return ", ".join(f"{f'{n:,}' if place else counted(n)} {outcome}" for place, (n, outcome) in enumerate(found))


class PackageEvidence(Outcomes):
    """Installations that ran one release of a package."""

    name: str
    version: str | None
    verdict: Literal["works", "fails", "mixed"] | None = None
    """Beside this framework build, on this compute capability. Null while there is too little evidence."""


class ReportedFix(Value):
    """A change after which installations that had failed passed. A part that stayed as it was is null."""

    installations: int
    description: str
    framework: str | None = None
    framework_version: str | None = None
    cuda: str | None = None
    driver: str | None = None
    packages: dict[str, str] = {}
    """Those that changed, with their new versions."""


class Evidence(Outcomes):
    """Counts of installations, never of uploads."""

    notes: tuple[str, ...] = ()
    """The evidence in plain sentences."""
    imported: int = 0
    """Public bug reports. They never vote."""
    shared: int = 0
    """Pastes that people chose to share. They never vote."""
    probes: tuple[ProbeEvidence, ...] = ()
    packages: tuple[PackageEvidence, ...] = ()
    """Of the asker's packages, beside this framework build on this compute capability."""
    fixes: tuple[ReportedFix, ...] = ()
    first_seen: date | None = None
    last_seen: date | None = None
    combination: str | None = None
    """The key of the combination in /api/v1/combos, when it is listed there."""
