"""A tally as evidence, in numbers and in sentences."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from gpucombo.wording import counted, listing
from gpucombo_server.engine.model.combination import Combination
from gpucombo_server.engine.schemas.evidence import Evidence, Outcomes, PackageEvidence, ProbeEvidence, ReportedFix
from gpucombo_server.engine.schemas.report import BASIC_PROBES
from gpucombo_server.evidence.ballots import Release, Remedy
from gpucombo_server.evidence.calendar import to_date
from gpucombo_server.evidence.scopes import COMBINATIONS
from gpucombo_server.evidence.tally import Tally

_FIXES_SHOWN = 5
_COUNTED_AS = {"passed": "passed", "failed": "failed", "crashed": "crashed", "failures": "troubled"}
_PROBE_OUTCOMES = ("passed", "failed", "passed_without_cudnn", "failed_without_cudnn")
_NONVOTING = {"imported": "public bug report", "shared": "shared paste"}


def outcomes(tally: Tally) -> str:
    return Outcomes(**_outcomes(tally)).in_words()


def _outcomes(tally: Tally) -> dict[str, Any]:
    return {field: tally.count(name) for field, name in _COUNTED_AS.items()}


def evidence_of(
    tally: Tally, where: str = "On this combination", more_notes: Sequence[str] = (), own: Tally | None = None
) -> Evidence:
    """`own` is the asker's combination, when `tally` is that of similar machines."""
    if not tally.counts:
        return Evidence(notes=tuple(more_notes))
    own, days = own or tally, tally.days
    probes, probe_note = _probes(tuple(tally.family("probe").items()))
    fixes, summary, apart = _fixes(tally), outcomes(tally), nonvoting_reports(tally)
    notes = [summary and f"{where}, {summary}.", probe_note, *[fix.description for fix in fixes[:2]]]
    notes += [apart and f"Counted apart, without a vote: {apart}.", *more_notes]
    return Evidence(
        **_outcomes(tally),
        notes=tuple(filter(None, notes)),
        imported=own.count("imported"),
        shared=own.count("shared"),
        probes=probes,
        fixes=fixes,
        first_seen=to_date(days[0]) if days else None,
        last_seen=to_date(days[1]) if days else None,
        combination=own.name if own.counts and own.category == COMBINATIONS else None,
    )


def with_releases(evidence: Evidence, machine: Combination, heard: Mapping[Release, Tally]) -> Evidence:
    """Adds the evidence on the asker's packages. Each that gave trouble gets a sentence, and the rest share one."""
    beside = "with this build " if machine.framework_version else ""
    where, notes, fixes = f"{beside}on compute capability {machine.compute_capability}", [], list[ReportedFix]()
    for release, tally in heard.items():
        if tally.count("troubled"):
            fixes += (own := _fixes(tally))
            notes += [f"For {release} {where}, {outcomes(tally)}.", *[fix.description for fix in own[:2]]]
    passes = {release: tally.count("passed") for release, tally in heard.items() if not tally.count("troubled")}
    if sound := [f"{release} ({counted(number)})" for release, number in passes.items() if number]:
        notes.append(f"Probes passed {where} for {listing(sound)}.")
    packages = [
        PackageEvidence(
            name=release.package,
            version=release.version,
            verdict=tally.verdict,
            **_outcomes(tally),
        )
        for release, tally in heard.items()
    ]
    more = {"packages": tuple(packages), "notes": (*evidence.notes, *notes), "fixes": (*evidence.fixes, *fixes)}
    return evidence.model_copy(update=more)


@lru_cache(maxsize=2048)
def _probes(stated: tuple[tuple[str, int], ...]) -> tuple[tuple[ProbeEvidence, ...], str]:
    """Also gives a sentence, when any probe fails."""
    counts = dict(stated)
    each = {name: {outcome: counts.get(f"{name}:{outcome}", 0) for outcome in _PROBE_OUTCOMES} for name in BASIC_PROBES}
    probes = tuple([ProbeEvidence(name=name, **own) for name, own in each.items() if any(own.values())])
    if not (failing := [probe for probe in probes if probe.failed]):
        return probes, ""
    sound = [probe.name for probe in probes if probe.passed and not probe.failed]
    passing = [f"{', '.join(sound)} {'passes' if len(sound) == 1 else 'pass'}"] if sound else []
    return probes, f"Probes: {'; '.join([*passing, *map(_failing_probe, failing)])}."


def _fixes(tally: Tally) -> tuple[ReportedFix, ...]:
    if not (found := tally.family("fix")):
        return ()
    commonest = sorted(sorted(found), key=found.__getitem__, reverse=True)[:_FIXES_SHOWN]
    return tuple([_fix(name, found[name]) for name in commonest])


@lru_cache(maxsize=2048)
def _fix(name: str, number: int) -> ReportedFix:
    framework, version, cuda, driver, releases = Remedy.unpack(name)
    build = Combination(framework=framework, framework_version=version, cuda=cuda)
    changes = [str(release) for release in releases]
    if framework:
        changes.append(build.label("build"))
    if driver:
        changes.append(f"driver {driver}")
    return ReportedFix(
        installations=number,
        description=f"{counted(number)} fixed this by moving to {listing(changes)}.",
        framework=build.framework or None,
        framework_version=build.framework_version or None,
        cuda=build.cuda or None,
        driver=driver or None,
        packages=dict(releases),
    )


def _failing_probe(probe: ProbeEvidence) -> str:
    sentence = f"{probe.name} fails on {probe.failed} of {probe.failed + probe.passed}"
    if probe.passed_without_cudnn and probe.failed_without_cudnn:
        return f"{sentence}, and with cuDNN off passes on {probe.passed_without_cudnn} of them"
    if probe.passed_without_cudnn:
        return f"{sentence}, and passes with cuDNN off"
    return f"{sentence}, with cuDNN off too" if probe.failed_without_cudnn else sentence


def nonvoting_reports(tally: Tally) -> str:
    """Such as "2 public bug reports and 1 shared paste"."""
    count = tally.family("count")
    return " and ".join([counted(count[name], noun) for name, noun in _NONVOTING.items() if name in count])
