"""Tallies as the figures that lists and pages show."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from gpucombo_server.engine.model.combination import GROUP_PARTS, Combination
from gpucombo_server.engine.model.crowd import Crowd
from gpucombo_server.engine.pipeline import Engine
from gpucombo_server.engine.rules.combinations import judge_combination
from gpucombo_server.engine.schemas.evidence import PackageEvidence
from gpucombo_server.engine.versions import parts as version_parts
from gpucombo_server.evidence.ballots import Release
from gpucombo_server.evidence.calendar import day_of, month_of, to_date, week_of
from gpucombo_server.evidence.evidence import evidence_of
from gpucombo_server.evidence.figures import (
    Combo,
    ErrorCount,
    ErrorGroup,
    Overview,
    PackageErrors,
    PackageReports,
    Share,
    Week,
)
from gpucombo_server.evidence.scopes import culprit_family
from gpucombo_server.evidence.tally import Tally
from gpucombo_server.services.clock import now

_FIELDS = frozenset(Combo.model_fields)
_CHART_MONTHS = 36
_OVERVIEW_ROWS = 8
_REPORTERS = ("installations", "imported", "shared")
_TREND_WEEKS = 12
_CHART_WEEKS = 104


class Summaries:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def combo(self, tally: Tally, crowd: Crowd, package: str | None = None) -> Combo:
        """`crowd` is its word on this combination. A group has none. `package` is the one that was asked about."""
        parts = tally.parts
        fields: dict[str, Any] = {name: part or None for name, part in parts._asdict().items() if name in _FIELDS}
        if (group := tally.category) in GROUP_PARTS:
            # The catalog judges whole combinations. Of a group there is only what its members' votes add up to.
            fields |= {"group": group, "label": parts.label(group), "reason": None}
            fields |= {"verdict": tally.verdict or "unknown", "basis": "crowd"}
        else:
            judgement = judge_combination(self._engine.catalog, parts)
            verdict, basis = crowd.over(judgement.verdict)
            label = ", ".join(parts.label(group) for group in ("gpu", "build") if getattr(parts, GROUP_PARTS[group][0]))
            fields |= {"group": None, "label": label or "Unknown GPU and build", "reason": judgement.reason}
            fields |= {"verdict": verdict, "basis": basis}
        own = _from_package(tally, package) if package else None
        if package and own:
            fields["of_package"] = PackageErrors(name=package, **{name: own.count(name) for name in _REPORTERS})
        return Combo(
            key=tally.name,
            installations=tally.count("installations"),
            failures=tally.count("troubled"),
            evidence=evidence_of(tally, "In this group" if fields["group"] else "On this combination"),
            package_errors=dict(_commonest(tally.family("culprit"))),
            top_error=next(iter(self.errors(own or tally, 1)), None),
            trend=_trend(tally),
            **fields,
        )

    def errors(self, tally: Tally, limit: int | None = None, start: int = 0) -> list[ErrorCount]:
        """Those that may be the combination's fault first."""
        blamed, seen, imported, shared = map(tally.family, ("blamed", "error", "imported_error", "shared_error"))
        ranked = sorted(
            {*seen, *imported, *shared},
            key=lambda name: (
                -blamed.get(name, 0),
                -imported.get(name, 0) - shared.get(name, 0),
                -seen.get(name, 0),
                name,
            ),
        )
        # The commonest of an error's causes comes last, and so stays.
        causes: Any = dict(name.split(":") for name, _ in reversed(_commonest(tally.family("error_cause"))))
        return [
            ErrorCount(
                signature=name,
                title=self._engine.table.title_of(name),
                installations=seen.get(name, 0),
                counted=blamed.get(name, 0),
                imported=imported.get(name, 0),
                shared=shared.get(name, 0),
                cause=causes.get(name),
            )
            for name in ranked[start:][:limit]
        ]

    def error_group(self, tally: Tally) -> ErrorGroup:
        days = tally.days
        causes: Any = dict(_commonest(tally.family("cause")))
        return ErrorGroup(
            signature=tally.name,
            title=self._engine.table.title_of(tally.name),
            installations=tally.count("installations"),
            counted=tally.count("troubled"),
            imported=tally.count("imported"),
            shared=tally.count("shared"),
            cause=next(iter(causes), None),
            causes=causes,
            first_seen=to_date(days[0]) if days else None,
            last_seen=to_date(days[1]) if days else None,
            trend=_trend(tally),
        )

    def package(self, tally: Tally) -> PackageReports:
        return PackageReports(
            name=tally.name,
            **{name: tally.count(name) for name in (*_REPORTERS, "passed")},
            failures=tally.count("troubled"),
            last_seen=to_date(days[1]) if (days := tally.days) else None,
            errors=tuple(sorted(self.errors(tally), key=lambda own: -own.installations - own.imported - own.shared)),
            sources=tuple(sorted(tally.family("link"))),
        )

    def overview(self, tally: Tally) -> Overview:
        titles = {str(code): cause.title for code, cause in self._engine.table.causes.items()}
        packages = self._engine.catalog.packages

        def shares(family: str, label: Callable[[str], str]) -> tuple[Share, ...]:
            top = _commonest(tally.family(family))[:_OVERVIEW_ROWS]
            return tuple([Share(key=key, label=label(key), reports=number) for key, number in top])

        return Overview(
            **{name: tally.count(name) for name in _REPORTERS},
            causes=tuple(sorted(shares("cause", titles.__getitem__), key=lambda cause: cause.key == "unexplained")),
            gpus=shares("gpu", lambda key: Combination.of_group("gpu", key).gpu),
            packages=shares("package", lambda name: packages[name].title if name in packages else name),
            months=tuple(_months(tally.family("month"))),
        )


def _from_package(tally: Tally, package: str) -> Tally | None:
    """A combination's tally, narrowed to the errors that came from one package."""
    counts: dict[str, dict[str, int]] = {}
    for fact, number in tally.family(culprit_family(package)).items():
        family, _, name = fact.rpartition(":")
        counts.setdefault(family or "count", {})[name] = number
    return Tally(tally.scope, {**counts, "error_cause": tally.family("error_cause")}) if counts else None


def releases_on(tally: Tally) -> tuple[PackageEvidence, ...]:
    """Of a combination: those that gave the most trouble first."""
    counts: dict[Release, dict[str, Any]] = {}
    for name, number in tally.family("release").items():
        outcome, _, release = name.partition(":")
        if outcome != "installed":
            counts.setdefault(Release.unpack(release), {})[outcome] = number
    found = [PackageEvidence(name=name, version=version or None, **own) for (name, version), own in counts.items()]
    return tuple(sorted(found, key=lambda own: (-own.failed - own.crashed, own.name, version_parts(own.version or ""))))


def _commonest(counts: Mapping[str, int]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda count: (-count[1], count[0]))


def _months(counts: Mapping[str, int]) -> Iterable[Share]:
    months, first = [month_of(day_of(now()))], min(map(int, counts), default=None)
    while first is not None and months[-1] > first and len(months) < _CHART_MONTHS:
        months.append(month_of(months[-1] - 1))
    for month in reversed(months) if counts else ():
        yield Share(key=str(start := to_date(month)), label=f"{start:%b %Y}", reports=counts.get(str(month), 0))


def weeks_of(tally: Tally) -> tuple[Week, ...]:
    passes, failures, last = tally.family("passes"), tally.family("failures"), week_of(now())
    first = max(min(map(int, [*passes, *failures]), default=last + 1), last - 7 * (_CHART_WEEKS - 1))
    return tuple(
        Week(start=to_date(week), passed=passes.get(str(week), 0), failed=failures.get(str(week), 0))
        for week in range(first, last + 1, 7)
    )


def _trend(tally: Tally) -> tuple[int, ...]:
    failures, last = tally.family("failures"), week_of(now())
    return tuple([failures.get(str(last - 7 * ago), 0) for ago in reversed(range(_TREND_WEEKS))])
