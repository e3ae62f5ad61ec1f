"""From votes to counts of installations, under the network cap."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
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


Seats = list[list[Vote]]
"""For each installation that counts in a scope, its votes there."""


def latest(votes: Iterable[Vote], most: int | None = None) -> list[Vote]:
    return sorted(votes, key=lambda vote: (vote.ballot.last_at, vote.owner, vote.ballot.key), reverse=True)[:most]


def deltas_of(voices: Iterable[tuple[list[Vote], list[Vote]]]) -> dict[str, Counter[str]]:
    """How each scope's marks change. Takes each voice's votes before and after, the latest first."""
    lost: dict[str, list[str]] = defaultdict(list)
    gained: dict[str, list[str]] = defaultdict(list)
    for old, new in voices:
        if len(new) == 1 and not old:  # As for most: there is no seat to contest.
            marks = Marks(new[0].ballot)
            for scope in scopes_of(new[0].ballot):
                gained[scope] += marks.within(scope)
            continue
        for scope, were, are in _reseated(old, new):
            lost[scope] += [mark for held in were if held not in are for mark in _held_marks(held, scope)]
            gained[scope] += [mark for held in are if held not in were for mark in _held_marks(held, scope)]

    deltas = {scope: Counter(gained.get(scope)) for scope in gained.keys() | lost.keys()}
    for scope, marks_lost in lost.items():
        deltas[scope].subtract(Counter(marks_lost))
    return {scope: delta for scope, delta in deltas.items() if any(delta.values())}


def count_shelf(votes: Iterable[Vote], shelf: str) -> dict[str, Counter[str]]:
    """One shelf's scopes, counted from these votes alone."""
    members: dict[tuple[str, str], list[Vote]] = defaultdict(list)
    for vote in latest(votes):
        for scope in scopes_of(vote.ballot):
            if scope.startswith(f"{shelf}/"):
                members[scope, vote.voice].append(vote)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for (scope, _), latest_first in members.items():
        for held in _seats(latest_first):
            counts[scope].update(_held_marks(held, scope))
    return counts


def _reseated(old: list[Vote], new: list[Vote]) -> Iterator[tuple[str, Seats, Seats]]:
    """For each scope in which one voice's votes have changed, its seats before and after. Both are latest first."""
    scopes = {vote: scopes_of(vote.ballot) for vote in {*old, *new}}
    touched = {scope for vote in set(old).symmetric_difference(new) for scope in scopes[vote]}
    members: dict[str, tuple[list[Vote], list[Vote]]] = {scope: ([], []) for scope in touched}
    for side, votes in enumerate((old, new)):
        for vote in votes:
            for scope in touched.intersection(scopes[vote]):
                members[scope][side].append(vote)
    return ((scope, _seats(were), _seats(are)) for scope, (were, are) in members.items())


def _seats(latest_first: list[Vote]) -> Seats:
    """Of one voice's votes in a scope. The installations that were heard from last take them."""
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
