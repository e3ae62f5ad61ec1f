"""From errors and findings to the likeliest causes, and to the failures that a report is filed under."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpucombo_server.engine.catalog import Catalog
from gpucombo_server.engine.diagnosis.facts import Error, Facts, Pointers
from gpucombo_server.engine.diagnosis.loading import load_table
from gpucombo_server.engine.diagnosis.matcher import Hit, Matcher
from gpucombo_server.engine.diagnosis.pointers import PointerReader
from gpucombo_server.engine.diagnosis.situation import Situation
from gpucombo_server.engine.diagnosis.suspects import Rank, Suspect, Suspects
from gpucombo_server.engine.diagnosis.symptoms import Symptoms
from gpucombo_server.engine.model.finding import Finding
from gpucombo_server.engine.readers.paste.paste import Paste
from gpucombo_server.engine.schemas.report import Probe
from gpucombo_server.engine.schemas.verdicts import CauseCode

MOST_CAUSES = 4
_OPPOSITES = {"gpu_too_old": "gpu_too_new", "gpu_too_new": "gpu_too_old"}
_NEVER_A_PROBES = frozenset({"user_code", "extension_arch"})


class Failure(NamedTuple):
    """One crash or failed probe, in terms that are safe to publish."""

    signature: str
    """The same for one error whatever its paths, addresses or sizes: a name from the table, or `unmatched-HASH`."""
    cause: CauseCode
    blames_combination: bool
    """False when it is put down to user code, memory, local set-up, hardware or a package beside the framework."""
    probe: Probe | None = None
    """None for a crash."""
    package: str | None = None
    """The catalog's name of the package that it is put down to."""


class Diagnoser:
    def __init__(self, catalog: Catalog) -> None:
        self.table = load_table(catalog)
        self._catalog = catalog
        self._matcher = Matcher(self.table.signatures.values())
        self._pointers = PointerReader(catalog, self.table)
        self._symptoms = Symptoms(catalog)
        self._places = {name: place for place, name in enumerate(self.table.signatures)}

    def hits(self, paste: Paste) -> list[Hit]:
        return self._matcher.hits(paste)

    def situation(self, facts: Facts, findings: tuple[Finding, ...]) -> Situation:
        errors, environment = facts.errors, facts.environment
        failed = next((error for error in errors if error.is_failure), errors[0] if errors else None)
        pointers = (failed.pointers or self._pointers.read(failed, environment)) if failed else Pointers()
        hits = self._in_order([hit for error in errors for hit in error.hits])
        return Situation(self._catalog, self.table, facts, findings, hits, pointers)

    def failures(self, situation: Situation, errors: Sequence[Error]) -> Iterator[Failure]:
        for error in errors:
            if error.is_failure and (found := self._root(situation, error.hits, error.probe)):
                hit, suspect = found
                package = self._catalog.owners.get(error.probe.package or "") if error.probe else None
                package = package or (situation.culprit if suspect.blames_package else None)
                blamed = self._blames_combination(situation, suspect, error.probe)
                yield Failure(hit.group_name, suspect.code, blamed, error.probe, package.name if package else None)

    def _in_order(self, hits: Sequence[Hit]) -> list[Hit]:
        """The hits of several texts as one list: each signature once, in the table's order."""
        first = {hit.signature.name: hit for hit in reversed(hits)}
        return sorted(first.values(), key=lambda hit: self._places[hit.signature.name])

    def suspects(self, situation: Situation) -> tuple[Suspect, ...]:
        """Likeliest first."""
        if not (ranked := self._ranked(situation, situation.hits)):
            return ()
        # Once the cause is known, the vaguer readings of its symptoms are noise.
        first = ranked[0]
        known = first.rank <= Rank.catalog
        kept = [s for s in ranked if not known or s.rank <= Rank.catalog or s.rank in (Rank.earlier, Rank.aside)]
        needless = {"unexplained", _OPPOSITES.get(first.code) if first.confidence != "possible" else None}
        return tuple([s for s in kept if s is first or s.code not in needless or s.finding][:MOST_CAUSES])

    def _root(self, situation: Situation, hits: Sequence[Hit], probe: Probe | None) -> tuple[Hit, Suspect] | None:
        """The error to file a failure under, and its likeliest cause."""
        errors = [hit for hit in hits if not hit.signature.harmless]
        ranked = self._ranked(situation, hits, probe)
        ranked = [suspect for suspect in ranked if suspect.rank != Rank.aside] or ranked
        return (ranked[0].hit or errors[0], ranked[0]) if errors and ranked else None

    def _blames_combination(self, situation: Situation, suspect: Suspect, probe: Probe | None) -> bool:
        if suspect.blames_package or suspect.package or suspect.faults or (probe and probe.package):
            return False
        if suspect.code == "unexplained" and probe:
            # One time-out, or a library that is not the build's own, is this machine's condition.
            timeouts = sum(other.outcome == "timeout" for other in situation.probes)
            if (probe.outcome == "timeout" and timeouts == 1) or "mixed-libraries" in situation.circumstances:
                return False
        return self.table.causes[suspect.code].blames_combination

    def _ranked(self, situation: Situation, hits: Sequence[Hit], probe: Probe | None = None) -> list[Suspect]:
        """A probe's failure is never the user's code, and that of the framework's own probe never a package's."""
        own_code = bool(probe and not probe.package) or "only-probes" in situation.circumstances
        no_program = probe or (not situation.crashed and any(own.failed for own in situation.probes))
        best: dict[CauseCode, Suspect] = {}
        for suspect in sorted(
            Suspects(self.table, self._symptoms, situation).of(hits), key=lambda suspect: suspect.rank
        ):
            if probe and not probe.package and (suspect.package or suspect.blames_package):
                continue  # The framework's probes load no other package.
            if no_program and suspect.code == "user_code":
                continue
            if not (own_code and suspect.code in _NEVER_A_PROBES and not suspect.finding):
                best.setdefault(suspect.code, suspect)
        return list(best.values())
