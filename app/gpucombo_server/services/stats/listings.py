"""What the crowd has seen, as lists and details. Each reads a few tallies, however many reports there are."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial, reduce
from itertools import islice
from typing import NamedTuple, TypeGuard

from sqlalchemy import Connection

from gpucombo_server.engine.browse.matrix import Heard, Matrix
from gpucombo_server.engine.model.combination import GROUP_PARTS, Combination, Group
from gpucombo_server.engine.model.crowd import Crowd, overruled
from gpucombo_server.engine.pipeline import Engine
from gpucombo_server.engine.rules.combinations import judge_combination
from gpucombo_server.engine.versions import parts as version_parts
from gpucombo_server.evidence import scopes
from gpucombo_server.evidence.calendar import to_date
from gpucombo_server.evidence.figures import (
    Combo,
    ComboDetail,
    ErrorDetail,
    ErrorGroup,
    Overview,
    Sighting,
    Totals,
    WorkingBuild,
)
from gpucombo_server.evidence.question import Figures, Question
from gpucombo_server.evidence.similarity import Match
from gpucombo_server.evidence.tally import Tally
from gpucombo_server.evidence.traits import baseline_scopes, traits
from gpucombo_server.evidence.votes import count_category
from gpucombo_server.services.cache import FreshCache
from gpucombo_server.services.errors import NotFoundError
from gpucombo_server.services.limits.rates import TimeLimit
from gpucombo_server.services.paging import DEFAULT_PAGE, LARGEST_PAGE, Page, from_cursor, to_cursor
from gpucombo_server.services.stats.filters import Filters
from gpucombo_server.services.stats.summaries import Summaries, releases_on, weeks_of
from gpucombo_server.store import site, tallies, votes
from gpucombo_server.store.database import Database
from gpucombo_server.store.tallies import Order as Order

SAMPLE = 3_000
"""Groups that are filtered by another part have no tally, and are counted from at most this many votes."""
MOST_COUNTED = 1_000
"""Counting further would make a list slower as it grows."""
_NAME = re.compile(r"[A-Za-z0-9_.-]{1,300}")
_DETAIL_ROWS = 20
_NEAREST = 5


class ComboPage(Page[Combo]):
    sampled: bool = False
    """True when groups were counted from the latest 3,000 matching votes only. The figures are then lower bounds."""
    warnings: tuple[str, ...] = ()


class Place(NamedTuple):
    before: int
    """How many rows the earlier pages have."""
    total: int
    has_more: bool
    """There are more than were counted."""
    previous: str | None
    """The cursor of the page before. The first has none."""


class Listings:
    def __init__(self, engine: Engine, database: Database, window_days: int, time_limit: TimeLimit) -> None:
        self._time_limit = time_limit
        self._catalog = engine.catalog
        self._judge = partial(judge_combination, engine.catalog)
        self._summaries = Summaries(engine)
        self._read = database.read_public
        self._window_days = window_days
        self._samples: FreshCache[str, list[Tally]] = FreshCache(seconds=60, size=16)

    def combos(
        self,
        filters: Filters | None = None,
        *,
        group_by: Group | None = None,
        sort: Order = "failures",
        cursor: str | None = None,
        limit: int = DEFAULT_PAGE,
    ) -> ComboPage:
        """Combinations, or groups of them, highest first. Raises InvalidError for a bad cursor."""
        filters = filters or Filters()
        matches, after, sampled = filters.matches(self._catalog), from_cursor(cursor), False
        if _has_no_tallies(group_by, matches):
            groups, sampled = self._time_limit.run(
                partial(self._ranked_groups, group_by, matches, sort, filters.failing)
            )
            found = [group for group in groups if not after or (group.rank(sort), group.scope) < after]
        else:
            category = group_by or scopes.COMBINATIONS
            page = partial(tallies.page, matches=matches, after=after, failing=filters.failing)
            found = self._read(lambda connection: page(connection, category, sort, limit + 1))
        items = self._combos(found[:limit], filters.only_package(self._catalog))
        warnings = tuple(filters.warnings(self._catalog))
        return ComboPage(items=items, next=_next(found, sort, limit), sampled=sampled, warnings=warnings)

    def place_in_list(
        self, filters: Filters, *, group_by: Group | None, sort: Order, cursor: str | None, limit: int
    ) -> Place | None:
        """Where a page of `combos` stands. None for one beyond those that are counted."""
        matches, after = filters.matches(self._catalog), from_cursor(cursor)
        if _has_no_tallies(group_by, matches):
            groups = self._time_limit.run(partial(self._ranked_groups, group_by, matches, sort, filters.failing))[0]
            places = [(group.rank(sort), group.scope) for group in groups[: MOST_COUNTED + 1]]
        else:
            listed = partial(tallies.places, matches=matches, failing=filters.failing)
            places = self._read(lambda c: listed(c, group_by or scopes.COMBINATIONS, sort, MOST_COUNTED + 1))
        before = sum(place >= after for place in places) if after else 0
        if before > MOST_COUNTED:
            return None
        previous = to_cursor(*places[before - limit - 1]) if before > limit else None
        return Place(before, min(len(places), MOST_COUNTED), len(places) > MOST_COUNTED, previous)

    def all_combos(self, group_by: Group | None = None) -> Iterator[list[Combo]]:
        """Every one, a page at a time, in an order that uploads meanwhile do not disturb."""
        category, after = group_by or scopes.COMBINATIONS, ""
        while found := self._read(lambda c: tallies.by_name(c, category, after, LARGEST_PAGE)):  # noqa: B023
            yield self._combos(found)
            after = found[-1].scope

    def combo(self, key: str, cursor: str | None = None) -> ComboDetail:
        """`cursor` pages its errors. For one that has moved, it gives the new one. Raises NotFoundError."""
        tally = self._tally(scopes.combination_scope(key), key)
        if not tally.counts and _NAME.fullmatch(key):
            moves = self._read(lambda c: site.successors(c, key))
            found = (self._tally(scopes.combination_scope(later), later) for later in moves)
            tally = next((each for each in found if each.counts), tally)
        if not tally.counts:
            raise NotFoundError(
                "Nobody has reported this combination. Look it up for the catalog's answer.", field="key"
            )
        [crowd], (start, _) = self._crowds([tally.parts], [tally]), from_cursor(cursor) or (0, "")
        errors = self._summaries.errors(tally, _DETAIL_ROWS + 1, start)
        return ComboDetail(
            **dict(self._summaries.combo(tally, crowd)),
            grounds=crowd.evidence.notes,
            errors=tuple(errors[:_DETAIL_ROWS]),
            next=to_cursor(start + _DETAIL_ROWS, "errors") if errors[_DETAIL_ROWS:] else None,
            packages=releases_on(tally),
            working_builds=self._working_builds(tally.parts),
            weeks=weeks_of(tally),
            nearest_working=self._nearest_working(tally.parts),
            sources=tuple(sorted(tally.family("link"))),
        )

    def errors(
        self, *, sort: Order = "failures", cursor: str | None = None, limit: int = DEFAULT_PAGE
    ) -> Page[ErrorGroup]:
        """Errors by signature, the most reported first."""
        after = from_cursor(cursor)
        found = self._read(lambda c: tallies.page(c, scopes.ERRORS, sort, limit + 1, after=after))
        items = [self._summaries.error_group(tally) for tally in found[:limit]]
        return Page[ErrorGroup](items=items, next=_next(found, sort, limit))

    def error(self, signature: str, cursor: str | None = None) -> ErrorDetail:
        """A known error that nobody has reported has zero counts. Any other raises NotFoundError."""
        tally = self._tally(scopes.error_scope(signature), signature)
        group = self._summaries.error_group(tally)
        if not tally.counts and not group.title:
            raise NotFoundError("No error has this signature.", field="signature")

        def read(connection: Connection) -> tuple[list[Tally], dict[str, Tally]]:
            category = scopes.sightings_category(signature)
            seen = tallies.page(connection, category, "failures", _DETAIL_ROWS + 1, after=from_cursor(cursor))
            return seen, tallies.get(
                connection, [*baseline_scopes(tally), *(scopes.combination_scope(s.name) for s in seen)]
            )

        sightings, others = self._read(read)
        shown = [(s, own) for s in sightings[:_DETAIL_ROWS] if (own := others[scopes.combination_scope(s.name)]).counts]
        seen_on = [
            Sighting(combo=combo, **{name: sighting.count(name) for name in ("installations", "imported", "shared")})
            for (sighting, _), combo in zip(shown, self._combos([own for _, own in shown]), strict=True)
        ]
        return ErrorDetail(
            **dict(group),
            weeks=weeks_of(tally),
            seen_on=tuple(seen_on),
            next=_next(sightings, "failures", _DETAIL_ROWS),
            in_common=tuple(traits(tally, others)),
        )

    def overlaid(self, matrix: Matrix) -> Matrix:
        """With the crowd's word, where anyone reported."""
        machine, branch = matrix.machine, matrix.machine.driver_branch or scopes.ANY_BRANCH
        levels = {
            scopes.builds_category(column.capability, branch, machine.framework, machine.os): column.capability
            for column in matrix.columns
        }
        builds = {"|".join(build.key): build for build, _ in matrix.rows}
        similar = [t for t in self._read(lambda c: tallies.in_categories(c, levels)) if t.name in builds]
        places = [(levels[tally.category], builds[tally.name]) for tally in similar]
        crowds = self._crowds([matrix.combination(*place) for place in places], similar)
        probed = [tally.count("passed") + tally.count("failed") for tally in similar]
        return matrix.overlaid(dict(zip(places, map(Heard, crowds, probed), strict=True)))

    def overview(self) -> Overview:
        return self._summaries.overview(self._tally(scopes.PROBLEMS, "problems"))

    def totals(self) -> Totals:
        site = self._tally(scopes.SITE, "all")
        days = site.days
        return Totals(
            **{name: site.count(name) for name in ("installations", "passed", "imported", "shared", "combinations")},
            failures=site.count("troubled"),
            failing_combinations=site.count("failing"),
            last_seen=to_date(days[1]) if days else None,
            window_days=self._window_days,
        )

    def _tally(self, scope: str, name: str) -> Tally:
        return self._read(lambda c: tallies.get(c, [scope]))[scope] if _NAME.fullmatch(name) else Tally(scope)

    def _combos(self, found: Sequence[Tally], package: str | None = None) -> list[Combo]:
        """Of one category."""
        are_groups = any(tally.category != scopes.COMBINATIONS for tally in found[:1])
        crowds = [Crowd()] * len(found) if are_groups else self._crowds([tally.parts for tally in found], found)
        return [self._summaries.combo(tally, crowd, package) for tally, crowd in zip(found, crowds, strict=True)]

    def _crowds(self, machines: Sequence[Combination], at_hand: Collection[Tally]) -> list[Crowd]:
        """The crowd's word on each, formed as it is for an answer."""
        questions, known = [Question([machine]) for machine in machines], {tally.scope: tally for tally in at_hand}
        if wanted := {scope for question in questions for scope in question.scopes} - known.keys():
            known |= self._read(lambda connection: tallies.get(connection, wanted))
        return [question.crowd(Figures(known)) for question in questions]

    def _ranked_groups(
        self, group: Group, matches: Sequence[Match], sort: Order, failing: bool
    ) -> tuple[list[Tally], bool]:
        groups, sampled = self._filtered_groups(group, matches)
        listed = [each for each in groups if not failing or each.rank("failures")]
        return sorted(listed, key=lambda each: (each.rank(sort), each.scope), reverse=True), sampled

    def _filtered_groups(self, group: Group, matches: Sequence[Match]) -> tuple[list[Tally], bool]:
        samples, name = self._samples.entries(), f"{group} {matches}"
        if name in samples:
            return samples[name], True
        matching = self._read(lambda connection: votes.latest_matching(connection, matches, SAMPLE + 1))
        groups = [Tally(scope).changed(facts) for scope, facts in count_category(matching[:SAMPLE], group).items()]
        if len(matching) > SAMPLE:
            samples[name] = groups
        return groups, len(matching) > SAMPLE

    def _nearest_working(self, machine: Combination) -> tuple[Combo, ...]:
        if not machine.compute_capability:
            return ()
        working = self._read(lambda connection: tallies.working(connection, machine.compute_capability, 200))
        others = [other for other in working if other.key != machine.key and other.specific]
        others.sort(key=partial(_distance, machine))
        nearest = [scopes.combination_scope(other.key) for other in others[:10]]
        found = self._read(lambda connection: tallies.get(connection, nearest)).values()
        combos = self._combos([tally for tally in found if tally.counts])
        return tuple(islice((combo for combo in combos if combo.verdict == "works"), _NEAREST))

    def _working_builds(self, machine: Combination) -> tuple[WorkingBuild, ...]:
        """Those that a recipe would call confirmed. Their passes may be spread over many drivers and GPU models."""
        if not (machine.compute_capability and machine.framework):
            return ()
        question = Question([machine])
        builds = self._read(lambda connection: tallies.builds(connection, question.builds))
        keys = reduce(overruled, [builds[category] for category in question.builds]).works - {machine.build}
        others = [machine._replace(framework_version=v, cuda=cuda, build_cuda="", cudnn="") for v, cuda in keys]
        others.sort(key=lambda other: (_distance(machine, other), other))
        others = list(islice((o for o in others if self._judge(o).verdict != "fails"), _NEAREST))
        branches = [branch for branch in (machine.driver_branch, scopes.ANY_BRANCH) if branch]
        found = self._read(lambda c: tallies.get(c, [scopes.similar_scope(o, b) for o in others for b in branches]))
        working = []
        for other in others:
            votes = {branch: found[scopes.similar_scope(other, branch)] for branch in branches}
            branch = next((branch for branch in branches if votes[branch].verdict == "works"), scopes.ANY_BRANCH)
            working.append(
                WorkingBuild(
                    label=other.label("build"),
                    **{part: getattr(other, part) for part in GROUP_PARTS["build"]},
                    passed=votes[branch].count("passed"),
                    same_driver_branch=branch != scopes.ANY_BRANCH,
                )
            )
        return tuple(working)


def _has_no_tallies(group: Group | None, matches: Sequence[Match]) -> TypeGuard[Group]:
    return group is not None and any(match.part not in GROUP_PARTS[group] for match in matches)


def _next(found: Sequence[Tally], sort: Order, limit: int) -> str | None:
    return to_cursor(found[limit - 1].rank(sort), found[limit - 1].scope) if len(found) > limit else None


def _distance(one: Combination, other: Combination) -> tuple[object, ...]:
    """What is hardest to change counts first."""
    differences = [getattr(one, part) != getattr(other, part) for part in ("os", "framework", "gpu", "driver_branch")]
    releases = zip(version_parts(one.framework_version), version_parts(other.framework_version), strict=False)
    return (*differences, [abs(a - b) for a, b in releases], one.driver != other.driver, one.cuda != other.cuda)
