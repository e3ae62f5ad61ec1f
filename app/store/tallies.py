"""Tallies: one row for each figure that is shown, so that no read has to count."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal

from pydantic_core import from_json, to_json
from sqlalchemy import BigInteger, ColumnElement, Connection, literal, select, text, tuple_

from app.core.crowd.combination import Combination
from app.core.crowd.scopes import COMBINATIONS
from app.core.crowd.tally import Tally
from app.core.crowd.view import BuildKey, Builds
from app.store import bulk
from app.store.changes import Change, in_pieces
from app.store.tables import INDEXED_PARTS, PART_COLUMNS, WORKS, tallies

Order = Literal["failures", "passes", "last_seen"]

_COUNTS = (("scope", "json(counts)"), "tallies WHERE scope IN :scopes")
_NO_PARTS = (None,) * len(PART_COLUMNS)


def get(connection: Connection, scopes: Collection[str]) -> dict[str, Tally]:
    """A scope without a row has an empty tally."""
    return _tallies(scopes, bulk.fetch(connection, *_COUNTS, scopes=scopes))


def get_with_builds(
    connection: Connection, scopes: Collection[str], shelves: Collection[str]
) -> tuple[dict[str, Tally], dict[str, Builds]]:
    """Also the verdicts on the builds of each shelf."""
    joined = "group_concat" if connection.dialect.name == "sqlite" else "string_agg"
    verdicts = (
        f"(SELECT shelf, verdict, {joined}(substr(scope, length(shelf) + 2), ' ') AS builds FROM tallies "
        "WHERE shelf IN :shelves AND verdict IS NOT NULL GROUP BY shelf, verdict) AS judged"
    )
    queries = (_COUNTS, (("shelf", "verdict", "builds"), verdicts))
    counts, judged = bulk.fetch_each(connection, queries, scopes=scopes, shelves=shelves)
    found = {(shelf, verdict): builds for shelf, verdict, builds in judged}
    builds = {shelf: Builds(*[_keys(found.get((shelf, word), "")) for word in Builds._fields]) for shelf in shelves}
    return _tallies(scopes, counts), builds


def _tallies(scopes: Collection[str], rows: bulk.Rows) -> dict[str, Tally]:
    found = dict(map(tuple, rows))
    return {scope: Tally(scope, found.get(scope, {})) for scope in scopes}


@lru_cache(maxsize=512)
def _keys(builds: str) -> frozenset[BuildKey]:
    """Verdicts seldom change. While they stand they are one object, by which what is derived from them is cached."""
    return frozenset(map(_key, builds.split()))


@lru_cache(maxsize=1024)
def _key(build: str) -> BuildKey:
    version, _, cuda = build.partition("|")
    return version, cuda


def outcomes_on(connection: Connection, shelves: Collection[str]) -> list[Tally]:
    """Every tally on these shelves, with its `count` family alone."""
    family = (
        "json_extract(counts, '$.count')" if connection.dialect.name == "sqlite" else "CAST(counts AS json)->'count'"
    )
    rows = bulk.fetch(connection, ["scope", family], "tallies WHERE shelf IN :shelves", shelves=shelves)
    return [Tally(scope, {"count": counts}) for scope, counts in rows]


def page(
    connection: Connection,
    shelf: str,
    order: Order,
    limit: int,
    *,
    parts: Mapping[str, Sequence[str]] | None = None,
    after: tuple[int, str] | None = None,
    failing: bool = False,
) -> list[Tally]:
    """Highest rank first. `parts` lists the values that each part may have, and `after` is a (rank, scope)."""
    rank = tallies.c[order]
    conditions = [tallies.c.shelf == shelf, *having(connection, parts or {})]
    if after:
        conditions.append(tuple_(rank, tallies.c.scope) < tuple_(literal(after[0], BigInteger), literal(after[1])))
    if failing:
        # Adding 0 keeps a list in another order off the index of failures.
        conditions.append((rank if order == "failures" else tallies.c.failures + 0) > 0)
    return _select(connection, conditions, [rank.desc(), tallies.c.scope.desc()], limit)


def by_name(connection: Connection, shelf: str, after: str, limit: int) -> list[Tally]:
    # A shelf's scopes lie between these two, since "." and "0" are the characters on either side of "/".
    within = [tallies.c.scope > (after or f"{shelf}."), tallies.c.scope < f"{shelf}0"]
    return _select(connection, within, [tallies.c.scope], limit)


def working(connection: Connection, capability: str, limit: int) -> list[Combination]:
    """Those of this compute capability that work by the crowd's word, the most passed first."""
    query = select(*tallies.c[PART_COLUMNS]).order_by(tallies.c.passes.desc(), tallies.c.scope.desc())
    query = query.where(tallies.c.compute_capability == capability, tallies.c.shelf == COMBINATIONS, text(WORKS))
    return [Combination._make([part or "" for part in row]) for row in connection.execute(query.limit(limit)).all()]


def contradicted(connection: Connection, limit: int) -> list[Tally]:
    """Combinations that the catalog rules out, and on which probes passed."""
    conditions = [tallies.c.shelf == COMBINATIONS, tallies.c.rule.is_not(None), tallies.c.passes > 0]
    return _select(connection, conditions, [tallies.c.passes.desc(), tallies.c.scope.desc()], limit)


def having(connection: Connection, parts: Mapping[str, Sequence[str]]) -> list[ColumnElement[bool]]:
    """SQLite keeps no statistics, and picks any index that fits. Adding "" to the other parts leaves it the best."""
    best = next((part for part in INDEXED_PARTS if part in parts), None)
    hidden = set(parts) - {best} if connection.dialect.name == "sqlite" else ()
    return [(tallies.c[part] + "" if part in hidden else tallies.c[part]).in_(parts[part]) for part in parts]


def changes(pairs: Iterable[tuple[Tally, Tally]]) -> Iterator[Change]:
    """Takes each tally as it is stored, and as it should be."""
    rows: dict[str, list[tuple[object, ...]]] = defaultdict(list)
    for old, new in pairs:
        if not new.counts:
            rows["drop tallies"].append((new.scope,))
            continue
        shelf, failures = new.shelf, new.rank("failures")
        # Only lists of combinations and of their groups are filtered by parts.
        parts = _NO_PARTS if "|" in shelf else [part or None for part in new.parts]
        in_place = old.counts and old.rank("failures") == failures and (shelf != COMBINATIONS or old.parts == new.parts)
        ranks = (failures, new.rank("passes"), new.rank("last_seen"))
        row = (new.scope, shelf, *ranks, new.verdict, *parts, to_json(new.counts).decode())
        rows["put counts" if in_place else "put tallies"].append(row)
    return (change for kind in rows for change in in_pieces(kind, rows[kind]))


def _select(connection: Connection, conditions: Sequence[Any], order: Sequence[Any], limit: int) -> list[Tally]:
    query = select(tallies.c.scope, tallies.c.counts).where(*conditions).order_by(*order).limit(limit)
    return [Tally(scope, from_json(counts)) for scope, counts in connection.execute(query).all()]
