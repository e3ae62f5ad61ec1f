"""What the errors may mean and what the catalog found, as suspects, each with its rank."""

from collections.abc import Iterator, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from gpucombo_server.engine.diagnosis.matcher import Hit
from gpucombo_server.engine.diagnosis.situation import Situation
from gpucombo_server.engine.diagnosis.symptoms import Shown, Symptoms
from gpucombo_server.engine.diagnosis.table import Meaning, Table
from gpucombo_server.engine.model.finding import Finding
from gpucombo_server.engine.rules.advisories import Match, is_cured_by_a_build
from gpucombo_server.engine.schemas.verdicts import CauseCode, Confidence

_NO_CUDA = frozenset({"gpu_not_visible", "cpu_only_build"})
_ON_ANY_PLATFORM = frozenset({"user_code", "out_of_memory", "package_mismatch", "gpu_not_visible", "no_wheel"})
_OF_A_PACKAGE = frozenset({"package_mismatch", "library_missing", "extension_arch", "no_wheel", "toolkit_mismatch"})
_OF_A_RUNTIME = _OF_A_PACKAGE | {"gpu_too_new", "gpu_too_old", "driver_too_old", "cpu_only_build"}
_MOST_RIVALS = 2
Meanings = Sequence[tuple[Hit, Meaning]]


class Rank(IntEnum):
    """The likeliest first."""

    no_cuda = auto()
    """Nothing else can be put right, or even judged, on a build that has no CUDA."""
    symptom = auto()
    """A known fault of the installed releases outranks the general causes of its symptom."""
    certain = auto()
    catalog = auto()
    likely = auto()
    earlier = auto()
    """The program went on after it."""
    aside = auto()
    """The error does not point to that package, and many environments run with a broken pin."""
    unexplained = auto()
    possible = auto()


class Suspect(NamedTuple):
    """A cause, before it is put into words."""

    code: CauseCode
    confidence: Confidence
    reinstall: bool
    hit: Hit | None = None
    meaning: Meaning | None = None
    finding: Finding | None = None
    rank: Rank = Rank.certain
    blames_package: bool = False
    """It lies in the package that the error comes from, not in the framework."""
    package: str | None = None
    """The package that the catalog or the crowd finds at fault."""
    faults: tuple[Match, ...] = ()
    """The advisories that the error is a symptom of. Of several, the versions that were given do not tell which."""


class Suspects:
    """For one situation."""

    def __init__(self, table: Table, symptoms: Symptoms, situation: Situation) -> None:
        self._table, self._symptoms, self._situation = table, symptoms, situation

    def of(self, hits: Sequence[Hit]) -> Iterator[Suspect]:
        errors, meanings = self._errors_and_meanings([hit for hit in hits if not hit.signature.harmless])
        findings = self._situation.findings
        if shown := self._symptoms.shown(self._situation, errors):
            yield self._of_symptoms(shown, meanings)
        yield from (self._of_finding(each, meanings, bool(errors)) for each in findings if each.weight == "rules_out")
        yield from (self._of_meaning(hit, meaning) for hit, meaning in meanings)
        if errors:
            yield _unexplained(errors, meanings)
            yield from map(self._of_doubt, self._doubts(errors, meanings))

    def _doubts(self, errors: Sequence[Hit], meanings: Meanings) -> list[Finding]:
        """Those that can be a lead for these errors."""
        doubts = [each for each in self._situation.findings if each.weight == "doubt"]
        # That the build may have no CUDA is no lead for an error that has a meaning, and not that one.
        causes = {meaning.cause for _, meaning in meanings} - {"unexplained"}
        if causes and causes.isdisjoint(_NO_CUDA):
            doubts = [each for each in doubts if each.rule != "maybe-no-cuda-in-build"]
        if all(hit.signature.from_installer for hit in errors):
            doubts = [each for each in doubts if not each.package]  # Nothing was installed that could clash.
        return doubts

    def _errors_and_meanings(self, hits: Sequence[Hit]) -> tuple[list[Hit], Meanings]:
        meanings = [(hit, meaning) for hit in hits for meaning in self._meanings(hit)]
        errors = [hit for hit in hits if not hit.signature.warning or any(own is hit for own, _ in meanings)]
        machine = self._situation.machine
        if not machine.other_platform or machine.jetson:
            return errors, meanings
        # There, not finding CUDA is no fault; any other error still is one, though the table cannot explain it.
        errors = [hit for hit in errors if all(meaning.cause not in _NO_CUDA for meaning in hit.signature.means)]
        return errors, [(hit, m) for hit, m in meanings if m.cause in _ON_ANY_PLATFORM and m.confidence != "possible"]

    def _meanings(self, hit: Hit) -> list[Meaning]:
        first: dict[CauseCode, Meaning] = {}
        circumstances = self._situation.circumstances
        for meaning in hit.signature.means:
            is_contradicted = not circumstances.isdisjoint(self._table.causes[meaning.cause].ruled_out_by)
            if meaning.applies(circumstances) and not is_contradicted:
                first.setdefault(meaning.cause, meaning)
        return list(first.values())

    def _of_symptoms(self, shown: Sequence[Shown], meanings: Meanings) -> Suspect:
        situation, first = self._situation, shown[0]
        found, advisory = first.match, first.match.advisory
        rivals = [] if found.sure else [each.match for each in shown[1:] if each.is_telling == first.is_telling]
        usual = [meaning for hit, meaning in meanings if hit is first.hit]
        finding = next((f for f in situation.findings if f.advisory is advisory and f.weight == "rules_out"), None)
        rank, confidence = _standing_of_a_symptom(first, usual, is_ruled_out=bool(finding))
        by_a_build = found.sure and is_cured_by_a_build(
            situation.catalog, found, situation.machine, situation.environment
        )
        package = found.installed.package if found.installed else None
        return Suspect(
            advisory.cause,
            confidence,
            reinstall=bool(finding) or by_a_build,
            hit=first.hit,
            meaning=next((meaning for meaning in usual if meaning.cause != "unexplained"), None),
            finding=finding,
            rank=rank,
            package=package.name if package and not (package.framework or advisory.cure) else None,
            faults=(found, *rivals[:_MOST_RIVALS]),
        )

    def _of_doubt(self, finding: Finding) -> Suspect:
        reinstall = self._table.causes[finding.cause].reinstall
        return Suspect(finding.cause, "possible", reinstall, finding=finding, rank=Rank.possible)

    def _of_finding(self, finding: Finding, meanings: Meanings, has_errors: bool) -> Suspect:
        culprit = self._situation.culprit
        own = () if self._is_elsewhere(finding) else meanings
        hit, meaning = next(((hit, meaning) for hit, meaning in own if meaning.cause == finding.cause), (None, None))
        pointed_to = bool(culprit and culprit.name == finding.package)
        is_sure = not self._is_guessed(finding) or (meaning and meaning.confidence == "certain")
        usual = self._table.causes[finding.cause].reinstall
        return Suspect(
            finding.cause,
            "certain" if is_sure else "likely",
            reinstall=bool(finding.package) or (meaning.reinstalls(usual) if meaning else usual),
            hit=hit,
            meaning=meaning,
            finding=finding,
            rank=self._rank(finding, meanings, is_unrelated=has_errors and not (meaning or pointed_to)),
            blames_package=pointed_to,
            package=finding.package or None,
        )

    def _rank(self, finding: Finding, meanings: Meanings, *, is_unrelated: bool) -> Rank:
        if finding.cause == "cpu_only_build":
            # A build with CUDA would then fail in the same way.
            is_beside_the_point = any(_cannot_load(m) for _, m in meanings) or self._ran_without_a_gpu()
            return Rank.aside if is_unrelated and is_beside_the_point else Rank.no_cuda
        if finding.cause == "hardware_fault":
            return Rank.certain
        return Rank.aside if is_unrelated and (finding.package or self._is_of_a_neighbour(finding)) else Rank.catalog

    def _ran_without_a_gpu(self) -> bool:
        situation = self._situation
        return situation.crashed and situation.setup.nvidia_smi == "absent" and not situation.setup.gpus

    def _of_meaning(self, hit: Hit, meaning: Meaning) -> Suspect:
        situation, kind = self._situation, self._table.causes[meaning.cause]
        rank = Rank.unexplained if meaning.cause == "unexplained" else Rank[meaning.confidence]
        rank = max(rank, Rank.earlier) if hit.survived else rank
        if (
            meaning.cause == "gpu_not_visible"
            and situation.crashed
            and hit.signature.name not in situation.of_the_crash
        ):
            rank = max(rank, Rank.aside)  # A program can die of something else on a node without a GPU.
        behind = (finding for finding in situation.findings if self._is_behind(finding, meaning))
        finding = min(behind, key=lambda finding: finding.weight != "rules_out", default=None)
        if finding and finding.weight == "rules_out":
            return self._of_finding(finding, [(hit, meaning)], True)._replace(rank=rank)
        usual = kind.reinstall or bool(kind.reinstall_when and kind.reinstall_when <= situation.circumstances)
        reinstall = meaning.reinstalls(usual)
        return Suspect(meaning.cause, meaning.confidence, reinstall, hit, meaning, finding, rank, self._blames(meaning))

    def _blames(self, meaning: Meaning) -> bool:
        """Whether it lies in the package that the error comes from."""
        culprit = self._situation.culprit
        if not culprit or meaning.of_framework:
            return False
        return meaning.cause in (_OF_A_RUNTIME if culprit.kind == "runtime" else _OF_A_PACKAGE)

    def _is_behind(self, finding: Finding, meaning: Meaning) -> bool:
        """A caveat counts only for a meaning that names it."""
        if finding.cause != meaning.cause or self._is_elsewhere(finding):
            return False
        names = {f"rule:{finding.rule}", f"advisory:{finding.rule}", f"caveat:{finding.cause}"}
        return finding.weight != "caveat" or not names.isdisjoint(meaning.when)

    def _is_guessed(self, finding: Finding) -> bool:
        situation = self._situation
        rests_on_cuda = finding.package is None or finding.rule == "other-cuda"
        is_inferred = "cuda" in situation.setup.inferred and situation.framework.package.cpu_builds
        return finding.assumed or (rests_on_cuda and is_inferred)

    def _is_of_a_neighbour(self, finding: Finding) -> bool:
        """An advisory on a package that the program may not even use."""
        situation = self._situation
        culprit = situation.culprit and situation.culprit.name
        subject = finding.advisory.package if finding.advisory else None
        return subject not in (None, situation.framework.package.name, culprit)

    def _is_elsewhere(self, finding: Finding) -> bool:
        """One extension's error is not explained by a fault in another."""
        situation = self._situation
        culprit, found = situation.culprit, situation.catalog.packages.get(finding.package or "")
        if not (culprit and found and found is not culprit and culprit.extends and found.extends):
            return False
        # A broken pin can show through a package that is sound, and does not clear one that could not be judged.
        installed = situation.environment.get(culprit)
        return finding.rule != "pin-conflict" or bool(installed and installed.version and not installed.judged)


def _standing_of_a_symptom(shown: Shown, usual: Sequence[Meaning], *, is_ruled_out: bool) -> tuple[Rank, Confidence]:
    if shown.match.sure:
        return Rank.symptom, "certain" if is_ruled_out and shown.is_telling else "likely"
    if shown.is_telling:
        return Rank.certain, "likely"
    if any(meaning.confidence != "possible" for meaning in usual):
        return Rank.aside, "possible"
    return Rank.likely, "likely"


def _unexplained(errors: Sequence[Hit], meanings: Meanings) -> Suspect:
    last = next((hit for hit in errors if not hit.survived), errors[0])
    # An error that was survived does not explain an unknown one that ended the job.
    outranks = not last.survived and any(hit.survived and _can_pass(hit) for hit in errors)
    own = next((meaning for hit, meaning in meanings if hit is last and meaning.cause == "unexplained"), None)
    return Suspect("unexplained", "possible", False, last, own, rank=Rank.likely if outranks else Rank.unexplained)


def _cannot_load(meaning: Meaning) -> bool:
    return meaning.cause == "library_conflict" and meaning.confidence != "possible"


def _can_pass(hit: Hit) -> bool:
    """A passing fault, or one in a package that the program can do without."""
    return hit.signature.transient or {m.cause for m in hit.signature.means} <= {"package_mismatch", "library_missing"}
