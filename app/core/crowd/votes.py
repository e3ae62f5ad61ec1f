"""From votes to counts of installations, under the network cap."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from functools import lru_cache
from typing import NamedTuple

from app.core.crowd.ballots import Ballot
from app.core.crowd.scopes import Marks, scopes_of

NETWORK_CAP = 2
"""The installations that one public network counts for, in any figure."""
NETWORK_VOTES = 250
"""Only a public network's latest votes are looked at, so that it cannot flood the lists or slow the counting."""


class Vote(NamedTuple):
    """All that one installation has said about one combination."""

    owner: str
    voice: str
    """What the cap applies to: the installation's network, or the installation itself when it is not capped."""
    ballot: Ballot


def deltas_of(
    before: Iterable[Vote], gone: set[Vote], come: set[Vote], capped: Container[str]
) -> dict[str, Counter[str]]:
    """How each scope's marks change when votes go and come.

    `before` holds the votes of every voice concerned. Of a `capped` one, the latest NETWORK_VOTES that stay will do.
    """
    voices: dict[str, list[Vote]] = {vote.voice: [] for vote in gone | come}
    for vote in (*before, *come):
        if vote.voice in voices:
            voices[vote.voice].append(vote)

    gained: dict[str, list[str]] = defaultdict(list)
    lost: dict[str, list[str]] = defaultdict(list)
    for voice, votes in voices.items():
        if len(votes) == 1:
            marks, found = Marks(votes[0].ballot), gained if votes[0] in come else lost
            for scope in scopes_of(votes[0].ballot):
                found[scope] += marks.within(scope)
        else:
            _reseat(votes, gone, come, NETWORK_VOTES if voice in capped else len(votes), lost, gained)

    deltas = {scope: Counter(gained.get(scope)) for scope in gained.keys() | lost.keys()}
    for scope, marks_lost in lost.items():
        deltas[scope].subtract(Counter(marks_lost))
    return {scope: delta for scope, delta in deltas.items() if any(delta.values())}


def count_shelf(votes: Iterable[Vote], shelf: str) -> dict[str, Counter[str]]:
    """One shelf's scopes, counted from these votes alone."""
    members: dict[tuple[str, str], list[Vote]] = defaultdict(list)
    for vote in sorted(votes, key=_recency, reverse=True):
        for scope in scopes_of(vote.ballot):
            if scope.startswith(f"{shelf}/"):
                members[scope, vote.voice].append(vote)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for (scope, _), latest_first in members.items():
        for held in _seats(latest_first):
            counts[scope].update(_held_marks(held, scope))
    return counts


def _reseat(
    votes: list[Vote],
    gone: set[Vote],
    come: set[Vote],
    most: int,
    lost: dict[str, list[str]],
    gained: dict[str, list[str]],
) -> None:
    """Adds the marks that one voice's installations give up and take, in each scope that a changed vote is in."""
    votes.sort(key=_recency, reverse=True)
    old = [vote for vote in votes if vote not in come][:most]
    new = [vote for vote in votes if vote not in gone][:most]
    touched = {scope for vote in set(old).symmetric_difference(new) for scope in scopes_of(vote.ballot)}
    scopes = {id(vote): touched.intersection(scopes_of(vote.ballot)) for vote in votes}
    members: dict[str, tuple[list[Vote], list[Vote]]] = {scope: ([], []) for scope in touched}
    for side, latest_first in enumerate((old, new)):
        for vote in latest_first:
            for scope in scopes[id(vote)]:
                members[scope][side].append(vote)
    for scope, (were, are) in members.items():
        old_seats, new_seats = _seats(were), _seats(are)
        for found, seats, others in ((lost, old_seats, new_seats), (gained, new_seats, old_seats)):
            for held in seats:
                if held not in others:
                    found[scope] += _held_marks(held, scope)


def _recency(vote: Vote) -> tuple[int, str, str]:
    return vote.ballot.last_at, vote.owner, vote.ballot.key


def _seats(latest_first: list[Vote]) -> list[list[Vote]]:
    """Of one voice's votes in a scope, those of each installation that counts there: the ones heard from last."""
    seats: dict[str, list[Vote]] = {}
    for vote in latest_first:
        if vote.owner in seats:
            seats[vote.owner].append(vote)
        elif len(seats) < NETWORK_CAP:
            seats[vote.owner] = [vote]
    return list(seats.values())


def _held_marks(votes: list[Vote], scope: str) -> set[str]:
    """An installation holds a mark once, however many of its combinations in the scope have it."""
    return set().union(*[_marks_of(vote.ballot).within(scope) for vote in votes])


_marks_of = lru_cache(maxsize=32)(Marks)
