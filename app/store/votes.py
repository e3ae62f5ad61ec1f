"""Votes: one row for each installation and combination."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, func, select

from app.core.crowd.ballots import TIMELESS, Ballot
from app.core.crowd.scopes import COMBINATIONS
from app.core.crowd.votes import Vote
from app.store import bulk
from app.store.changes import Change, in_pieces
from app.store.tables import tallies, votes
from app.store.tallies import having

_COLUMNS = ("owner", "voice", *Ballot._fields)


def of_owners(connection: Connection, owners: Collection[str]) -> list[Vote]:
    return [_vote(row) for row in bulk.fetch(connection, _COLUMNS, "votes WHERE owner IN :owners", owners=owners)]


def latest_of_voices(connection: Connection, voices: Collection[str], limit: int) -> list[Vote]:
    """The latest `limit` votes of each."""
    if not voices:
        return []
    latest = "FROM votes WHERE voice = wanted.value ORDER BY last_at DESC, owner DESC, key DESC LIMIT :most"
    if connection.dialect.name == "sqlite":
        source = f"json_each(:voices) AS wanted CROSS JOIN votes AS v ON v.rowid IN (SELECT rowid {latest})"
    else:
        source = f"json_array_elements_text(CAST(:voices AS json)) AS wanted(value), LATERAL (SELECT * {latest}) AS v"
    rows = bulk.fetch(connection, [f"v.{name}" for name in _COLUMNS], source, voices=voices, most=limit)
    return [_vote(row) for row in rows]


def latest_matching(connection: Connection, parts: Mapping[str, Sequence[str]], limit: int) -> list[Vote]:
    """The latest votes on combinations with these parts."""
    keys = select(func.substr(tallies.c.scope, len(COMBINATIONS) + 2))
    matching = votes.c.key.in_(keys.where(tallies.c.shelf == COMBINATIONS, *having(connection, parts)))
    # The index alone says where the latest end, so only their rows are read.
    latest_first = votes.c.last_at.desc()
    since = connection.scalar(select(votes.c.last_at).where(matching).order_by(latest_first).offset(limit).limit(1))
    query = select(*(votes.c[name] for name in _COLUMNS)).where(matching, votes.c.last_at >= (since or TIMELESS))
    return [_vote(row) for row in connection.execute(query.order_by(latest_first).limit(limit)).all()]


def owners_with_votes_before(connection: Connection, horizon: int, limit: int) -> set[str]:
    query = select(votes.c.owner).where(votes.c.first_at > TIMELESS, votes.c.first_at < horizon)
    return set(connection.scalars(query.limit(limit)))


def changes(gone: Collection[Vote], come: Collection[Vote]) -> list[Change]:
    dropped = {(vote.owner, vote.ballot.key) for vote in gone} - {(vote.owner, vote.ballot.key) for vote in come}
    rows = sorted((vote.owner, vote.voice, *vote.ballot) for vote in come)
    return [*in_pieces("drop votes", sorted(dropped)), *in_pieces("put votes", rows)]


def _vote(row: Sequence[Any]) -> Vote:
    return Vote(row[0], row[1], Ballot._make(row[2:]))
