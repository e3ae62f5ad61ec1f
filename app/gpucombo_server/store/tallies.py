"""Tallies: one row for each figure that is shown, so that no read has to count."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, Literal

from pydantic_core import from_json, to_json
from sqlalchemy import BigInteger, ColumnElement, Connection, bindparam, func, literal, or_, select, text, tuple_

from gpucombo_server.engine.model.combination import Combination
from gpucombo_server.engine.model.crowd import BuildKey, Builds, CrowdVerdict, FixKey, PackageKey, Tried
from gpucombo_server.evidence.question import attempts_in
from gpucombo_server.evidence.scopes import COMBINATIONS, ERRORS, build_key, culprit_family, package_key
from gpucombo_server.evidence.similarity import Match
from gpucombo_server.evidence.tally import Tally
from gpucombo_server.store import bulk
from gpucombo_server.store.changes import Change, in_pieces
from gpucombo_server.store.tables import INDEXED_PARTS, PART_COLUMNS, WORKS, tallies

Order = Literal["failures", "passes", "last_seen"]

_MOST_ATTEMPTS = 50
_NO_PARTS = (None,) * len(PART_COLUMNS)
_IN_CATEGORIES = tallies.c.category.in_(bindparam("categories"))
_NAME = func.substr(tallies.c.scope, func.length(tallies.c.category) + 2)
_BY_SCOPE = bulk.Query(select(tallies.c.scope, tallies.c.counts).where(tallies.c.scope.in_(bindparam("scopes"))))
_BY_CATEGORY = bulk.Query(select(tallies.c.scope, tallies.c.counts).where(_IN_CATEGORIES))
_VERDICTS = bulk.Query(
    select(tallies.c.category, tallies.c.verdict, func.aggregate_strings(_NAME, " "))
    .where(_IN_CATEGORIES, tallies.c.verdict.is_not(None))
    .group_by(tallies.c.category, tallies.c.verdict)
)


def get(connection: Connection, scopes: Collection[str]) -> dict[str, Tally]:
    """A scope without a row has an empty tally."""
    rows = _BY_SCOPE.rows(connection, scopes=list(scopes)) if scopes else ()
    found = {scope: from_json(counts) for scope, counts in rows}
    return {scope: Tally(scope, found.get(scope, {})) for scope in scopes}


def builds(connection: Connection, categories: Collection[str]) -> dict[str, Builds]:
    """The verdicts on the builds of each category."""
    found: dict[str, dict[str, frozenset[BuildKey]]] = {category: {} for category in categories}
    for category, verdict, names in _verdicts(connection, categories):
        found[category][verdict] = frozenset(map(build_key, names.split()))
    return {category: Builds(**verdicts) for category, verdicts in found.items()}


def releases(connection: Connection, categories: Collection[str]) -> dict[str, dict[PackageKey, CrowdVerdict]]:
    """The verdicts on the releases of each category."""
    found: dict[str, dict[PackageKey, CrowdVerdict]] = {category: {} for category in categories}
    for category, verdict, names in _verdicts(connection, categories):
        found[category] |= {package_key(category, name): verdict for name in names.split()}
    return found


def attempts(connection: Connection, category: str) -> dict[FixKey, Tried]:
    """Of one error, the fixes that cured the most, and those that failed the most."""
    found = page(connection, category, "passes", _MOST_ATTEMPTS)
    if len(found) == _MOST_ATTEMPTS:
        found += page(connection, category, "failures", _MOST_ATTEMPTS)
    return attempts_in(found)


def behind_answers(connection: Connection, limit: int) -> list[Tally]:
    """Those that a Question can ask for, the ones with most votes first."""
    kinds = [tallies.c.category.startswith(f"{kind}|") for kind in ("builds", "releases", "attempts")]
    votes = tallies.c.passes + tallies.c.failures // literal(2**32, BigInteger)
    wanted = or_(tallies.c.category.in_([COMBINATIONS, ERRORS]), *kinds)
    return _select(connection, [wanted], [votes.desc(), tallies.c.scope], limit)


def _verdicts(connection: Connection, categories: Collection[str]) -> bulk.Rows:
    return _VERDICTS.rows(connection, categories=list(categories)) if categories else ()


def in_categories(connection: Connection, categories: Collection[str]) -> list[Tally]:
    rows = _BY_CATEGORY.rows(connection, categories=list(categories))
    return [Tally(scope, from_json(counts)) for scope, counts in rows]


def page(
    connection: Connection,
    category: str,
    order: Order,
    limit: int,
    *,
    matches: Sequence[Match] = (),
    after: tuple[int, str] | None = None,
    failing: bool = False,
) -> list[Tally]:
    """Highest rank first. `after` is a (rank, scope)."""
    conditions = _listed(connection, category, order, matches, failing)
    if after:
        place = tuple_(tallies.c[order], tallies.c.scope)
        conditions.append(place < tuple_(literal(after[0], BigInteger), literal(after[1])))
    return _select(connection, conditions, [tallies.c[order].desc(), tallies.c.scope.desc()], limit)


def places(
    connection: Connection, category: str, order: Order, limit: int, *, matches: Sequence[Match], failing: bool
) -> list[tuple[int, str]]:
    """The (rank, scope) of each that `page` would give."""
    query = select(tallies.c[order], tallies.c.scope).where(*_listed(connection, category, order, matches, failing))
    query = query.order_by(tallies.c[order].desc(), tallies.c.scope.desc()).limit(limit)
    return [(rank, scope) for rank, scope in connection.execute(query)]


def _listed(
    connection: Connection, category: str, order: Order, matches: Sequence[Match], failing: bool
) -> list[ColumnElement[bool]]:
    conditions = [tallies.c.category == category, *having(connection, matches)]
    if failing:
        # Adding 0 keeps a list in another order off the index of failures.
        conditions.append((tallies.c.failures if order == "failures" else tallies.c.failures + 0) > 0)
    return conditions


def by_name(connection: Connection, category: str, after: str, limit: int) -> list[Tally]:
    # A category's scopes lie between these two, since "." and "0" are the characters on either side of "/".
    within = [tallies.c.scope > (after or f"{category}."), tallies.c.scope < f"{category}0"]
    return _select(connection, within, [tallies.c.scope], limit)


def working(connection: Connection, capability: str, limit: int) -> list[Combination]:
    """Those of this compute capability that work by the crowd's word, the most passed first."""
    query = select(*tallies.c[PART_COLUMNS]).order_by(tallies.c.passes.desc(), tallies.c.scope.desc())
    query = query.where(tallies.c.compute_capability == capability, tallies.c.category == COMBINATIONS, text(WORKS))
    return [Combination(*[part or "" for part in row]) for row in connection.execute(query.limit(limit)).all()]


def contradicted(connection: Connection, limit: int) -> list[Tally]:
    """Combinations that the catalog rules out, and on which probes passed."""
    conditions = [tallies.c.category == COMBINATIONS, tallies.c.rule.is_not(None), tallies.c.passes > 0]
    return _select(connection, conditions, [tallies.c.passes.desc(), tallies.c.scope.desc()], limit)


def having(connection: Connection, matches: Sequence[Match]) -> list[ColumnElement[bool]]:
    """SQLite keeps no statistics, and picks any index that fits. Adding "" to the other parts leaves it the best."""
    indexed = [match for part in INDEXED_PARTS for match in matches if match.part == part and "" not in match.values]
    best = min(indexed, key=lambda match: bool(match.starts), default=None)
    return [_condition(match, hidden=connection.dialect.name == "sqlite" and match is not best) for match in matches]


def _condition(match: Match, *, hidden: bool) -> ColumnElement[bool]:
    if match.part == "release":
        names = [*[f'"installed:{value}"' for value in match.values], *[f'"installed:{s}' for s in match.starts]]
        return or_(*[tallies.c.counts.contains(name, autoescape=True) for name in names])
    if match.part == "culprit":
        return tallies.c.counts.contains(f'"{culprit_family(match.values[0])}":', autoescape=True)
    column = tallies.c[match.part] + "" if hidden else tallies.c[match.part]
    if match.values == ("",):
        return column.is_(None)
    # No part holds a character that sorts after "~". Postgres refuses BETWEEN with a collated bound.
    return or_(column.in_(match.values), *[(column >= start) & (column <= f"{start}~") for start in match.starts])


def changes(pairs: Iterable[tuple[Tally, Tally]]) -> list[Change]:
    """Takes each tally as it is stored, and as it should be."""
    dropped, whole, in_place = [], [], []
    for old, new in pairs:
        if not new.counts:
            dropped.append((new.scope,))
            continue
        category, failures = new.category, new.rank("failures")
        # Only lists of combinations, of their groups and of environments are filtered by parts.
        parts = _NO_PARTS if "|" in category else [part or None for part in new.parts[: len(PART_COLUMNS)]]
        ranks = (failures, new.rank("passes"), new.rank("last_seen"))
        row = (new.scope, category, *ranks, new.verdict, *parts, to_json(new.counts).decode())
        if old.counts and old.rank("failures") == failures and (category != COMBINATIONS or old.parts == new.parts):
            in_place.append(row)
        else:
            whole.append(row)
    return [*in_pieces("drop tallies", dropped), *in_pieces("put tallies", whole), *in_pieces("put counts", in_place)]


def _select(connection: Connection, conditions: Sequence[Any], order: Sequence[Any], limit: int) -> list[Tally]:
    query = select(tallies.c.scope, tallies.c.counts).where(*conditions).order_by(*order).limit(limit)
    return [Tally(scope, from_json(counts)) for scope, counts in connection.execute(query).all()]
