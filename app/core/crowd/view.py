"""The crowd's word on one machine, as the advisor takes it."""

from datetime import date
from functools import lru_cache
from typing import Literal, NamedTuple

from app.core.fingerprint import Value

CrowdVerdict = Literal["works", "fails", "mixed"]
BuildKey = tuple[str, str]
"""A build of the asker's framework: (framework_version, cuda)."""


class ProbeEvidence(Value):
    name: str
    passed: int = 0
    failed: int = 0
    passed_without_cudnn: int = 0
    failed_without_cudnn: int = 0


class Fix(Value):
    """A change after which installations that had failed passed. A part that stayed as it was is null."""

    installations: int
    description: str
    framework: str | None = None
    framework_version: str | None = None
    cuda: str | None = None
    driver: str | None = None


class Evidence(Value):
    """Counts of installations, never of uploads."""

    passed: int = 0
    failed: int = 0
    crashed: int = 0
    notes: tuple[str, ...] = ()
    """The evidence in plain sentences."""
    imported: int = 0
    """Public bug reports. They never vote."""
    shared: int = 0
    """Pastes that people chose to share. They never vote."""
    probes: tuple[ProbeEvidence, ...] = ()
    fixes: tuple[Fix, ...] = ()
    first_seen: date | None = None
    last_seen: date | None = None
    combination: str | None = None
    """The key of the combination in /api/v1/combos, when it is listed there."""


class Builds(NamedTuple):
    """How builds fare on some hardware. A build with too little evidence is in none of these."""

    works: frozenset[BuildKey] = frozenset()
    fails: frozenset[BuildKey] = frozenset()
    mixed: frozenset[BuildKey] = frozenset()

    def verdict(self, build: BuildKey) -> CrowdVerdict | None:
        if build in self.works:
            return "works"
        return "fails" if build in self.fails else "mixed" if build in self.mixed else None

    def corrected(self, build: BuildKey, verdict: CrowdVerdict | None) -> "Builds":
        if self.verdict(build) == verdict:
            return self
        sets = zip(self._fields, self, strict=True)
        return Builds(*[keys | {build} if name == verdict else keys - {build} for name, keys in sets])

    def worst_with(self, other: "Builds") -> "Builds":
        fails = self.fails | other.fails
        return Builds(self.works & other.works, fails, (self.mixed | other.mixed) - fails)


@lru_cache(maxsize=512)
def overruled(builds: Builds, closer: Builds) -> Builds:
    """Where machines more like the asker's have a verdict on a build, it stands."""
    judged = closer.works | closer.fails | closer.mixed
    return Builds(*[(keys - judged) | own for keys, own in zip(builds, closer, strict=True)]) if judged else builds


class Crowd(NamedTuple):
    verdict: CrowdVerdict | None = None
    """None while there is too little evidence."""
    basis: Literal["crowd", "similar"] = "crowd"
    evidence: Evidence = Evidence()
    builds: Builds = Builds()
    """On this hardware. They rank recipes and never write them."""
    others_with_error: str | None = None
    """A sentence on who else saw the asker's error."""
