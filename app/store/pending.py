"""The counter's in-tray, and what it reads of reports."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, func, insert, select

from app.core.crowd.ballots import Source
from app.store import bulk
from app.store.tables import pending, reports


class Entry(NamedTuple):
    """What the counter needs of a report."""

    owner: str
    id: str
    source: Source
    follows: str | None
    received_at: int
    network: str | None
    ballots: str


_ENTRY = [f"r.{name}" for name in Entry._fields]


def add(connection: Connection, identities: Sequence[tuple[str, ...]]) -> None:
    """Takes (owner, id) pairs."""
    bulk.insert(connection, pending, ("owner", "report_id"), identities)


def add_recounts(connection: Connection, owners: Iterable[str]) -> None:
    bulk.insert(connection, pending, ("owner",), [(owner,) for owner in owners])


def add_all_owners(connection: Connection) -> int:
    connection.execute(insert(pending).from_select(["owner"], select(reports.c.owner).distinct()))
    return backlog(connection)


def backlog(connection: Connection) -> int:
    return connection.scalar(select(func.count()).select_from(pending)) or 0


def oldest(connection: Connection, limit: int) -> tuple[list[int], list[Entry], set[str]]:
    """Their numbers, the new reports among them, and the owners to recount."""
    rows = bulk.fetch(
        connection,
        ["p.seq", "p.owner", *_ENTRY],
        "(SELECT * FROM pending ORDER BY seq LIMIT :most) p "
        "LEFT JOIN reports r ON r.owner = p.owner AND r.id = p.report_id AND r.quarantined_at IS NULL",
        most=limit,
    )
    entries = [Entry._make(row[2:]) for row in rows if row[2]]
    return [row[0] for row in rows], entries, {row[1] for row in rows if not row[2]}


def remove(connection: Connection, numbers: Iterable[int]) -> None:
    # By number, never by range: on Postgres a lower number may yet be committed.
    bulk.drop(connection, bulk.encode([(number,) for number in numbers]), pending)


def entries_of(connection: Connection, owners: Collection[str]) -> list[Entry]:
    source = "reports r WHERE r.owner IN :owners AND r.quarantined_at IS NULL"
    return [Entry._make(row) for row in bulk.fetch(connection, _ENTRY, source, owners=owners)] if owners else []


def followed(connection: Connection, owners: Collection[str]) -> set[tuple[str, str]]:
    """The (owner, id) of each report that another claims to fix."""
    source = "reports WHERE owner IN :owners AND follows IS NOT NULL"
    return {(owner, id) for owner, id in bulk.fetch(connection, ["owner", "follows"], source, owners=owners)}
