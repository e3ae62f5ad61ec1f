"""Chooses one build of each wanted package, so that all run on the machine and with each other, at the least cost.

It is a branch-and-bound search, anchored on the main package: once that is chosen, each other has few builds left.
"""

from collections.abc import Callable, Collection, Sequence
from functools import reduce
from typing import NamedTuple

from gpucombo_server.engine.catalog import Build, Catalog, Package
from gpucombo_server.engine.solver import costs
from gpucombo_server.engine.solver.candidates import compatible, needs_supply, partners, required
from gpucombo_server.engine.solver.choices import BY_COST, Choice, Choices
from gpucombo_server.engine.solver.costs import RISING, Cost, Costs
from gpucombo_server.engine.solver.request import Request, Wanted

Options = Callable[[Wanted], list[Choice]]
"""A package's choices beside one anchor, cheapest first."""

BEST, _BEST_OF_SEVERAL_PACKAGES = 3, 2
MOST_STEPS = 30_000
"""For all the searches of one answer. Real environments take a few hundred."""


class Budget:
    """A step is one build priced or tried, or one package's builds held against the choices so far."""

    def __init__(self) -> None:
        self.steps = 0

    @property
    def is_spent(self) -> bool:
        return self.steps > MOST_STEPS


class Solution(NamedTuple):
    cost: Costs
    choices: tuple[Choice, ...]
    """The wanted packages in their order, then those that they require."""
    pythons: frozenset[str]

    def admits(self, choice: Choice) -> bool:
        """A choice is known to go with the anchor."""
        if self.pythons.isdisjoint(choice.candidate.pythons):
            return False
        return all(compatible(choice.build, other.build) for other in self.choices[1:])

    def adding(self, choice: Choice) -> "Solution":
        pythons = self.pythons & choice.candidate.pythons
        return Solution(costs.total(self.cost, choice.cost), (*self.choices, choice), pythons)

    def from_first_admitted(self, choices: Sequence[Choice]) -> Sequence[Choice]:
        return next((choices[place:] for place, choice in enumerate(choices) if self.admits(choice)), ())


class Tier(NamedTuple):
    """What a solution may leave as it is."""

    driver: bool
    python: bool


_TIERS = (Tier(True, True), Tier(True, False), Tier(False, True), Tier(False, False))


class Search:
    def __init__(self, catalog: Catalog, request: Request, budget: Budget, *, compile_any: bool = False) -> None:
        self._catalog, self._request, self._machine = catalog, request, request.machine
        self._platform = request.machine.platform
        self.choices = Choices(catalog, request, compile_any=compile_any)
        self._wanted = {wanted.package: place for place, wanted in enumerate(request.wanted)}
        self._budget = budget

    def solutions(self, number: int = BEST) -> list[Solution]:
        """The best few, each with another build of the main package, and the newest that needs nothing else changed."""
        has_others = len(self._request.wanted) > 1
        if number > 1 and not self._request.has_failed and all(each.kept for each in self._request.wanted):
            best = self._cheapest(1)
            if best and all(choice.kept and not choice.fit.needs for choice in best[0].choices):
                # Nothing need change. A newer framework is a choice to offer, unless every package would move with it.
                return best if has_others else self._with_the_newest(best)
        found = self._cheapest(min(number, _BEST_OF_SEVERAL_PACKAGES) if has_others else number)
        return self._with_the_newest(found) if found and number > 1 else found

    def _cheapest(self, number: int) -> list[Solution]:
        found = list[Solution]()
        for tier in _TIERS if self._machine.python else _TIERS[::2]:
            found += self._best(tier, number - len(found), _anchors(found))
            if len(found) == number:
                break
        return found

    def _with_the_newest(self, found: list[Solution]) -> list[Solution]:
        newest = self._newest(_anchors(found))
        return [*found, newest] if newest else found

    def _best(self, tier: Tier, number: int, taken: Collection[Build]) -> list[Solution]:
        found = list[Solution]()
        decisive = RISING + (len(self._request.wanted) == 1)
        for anchor in self.choices.rising(self._request.wanted[0], self._machine.python if tier.python else None):
            bound = found[-1].cost if len(found) == number else None
            if bound and anchor.floor[:decisive] > bound[:decisive]:
                break
            if anchor.build not in taken and (solution := self._completed(anchor, tier, bound)):
                found = sorted([*found, solution], key=BY_COST)[:number]
        return found

    def _newest(self, taken: Collection[Build]) -> Solution | None:
        """None when it is among those taken."""
        for anchor in self.choices.newest_first(self._request.wanted[0], self._machine.python):
            if anchor.build in taken and self._is_in(_TIERS[0], anchor):
                return None
            if solution := self._completed(anchor, _TIERS[0], None):
                return solution
        return None

    def _completed(self, anchor: Choice, tier: Tier, bound: Costs | None) -> Solution | None:
        """The cheapest solution with this anchor, if it costs less than `bound`."""
        others, start = self._request.wanted[1:], Solution(anchor.cost, (anchor,), anchor.candidate.pythons)
        if self._budget.is_spent or not self._is_in(tier, anchor):
            return None
        if not others and (anchor.kept or not self._required(anchor.build)):
            return start
        if _rises_above(costs.total(anchor.cost, self._forced(anchor.build)), bound):
            return None
        options, lists, least = self._options_beside(anchor, tier), [], anchor.cost
        for wanted in sorted(others, key=lambda wanted: len(self._partners(anchor.build, wanted))):
            if not (found := options(wanted)) or _rises_above(least := costs.total(least, found[0].cost), bound):
                return None
            lists.append(found)
        # Those with the most requirements go first, since they leave the others the least choice.
        best = self._extended(start, sorted(lists, key=lambda each: -len(each[0].build.requires)), options, bound)
        return best and self._in_order(best)

    def _options_beside(self, anchor: Choice, tier: Tier) -> Options:
        known: dict[Package, list[Choice]] = {}

        def options(wanted: Wanted) -> list[Choice]:
            if wanted.package not in known:
                known[wanted.package] = [c for c in self.choices.of(wanted, anchor.build) if self._is_in(tier, c)]
                self._budget.steps += len(known[wanted.package]) + 1
            return known[wanted.package]

        return options

    def _extended(
        self, so_far: Solution, lists: Sequence[Sequence[Choice]], options: Options, bound: Costs | None
    ) -> Solution | None:
        """By one choice from each list, as cheaply as can be. Each list starts with its cheapest that fits so far."""
        if not lists:
            whole = self._with_requirements(so_far, options)
            return whole if whole and not (bound and whole.cost >= bound) else None
        best, rest = None, reduce(costs.total, [each[0].cost for each in lists[1:]], so_far.cost)
        for choice in lists[0]:
            self._budget.steps += 1
            if self._budget.is_spent or (bound and costs.total(rest, choice.cost) >= bound):
                break
            if so_far.admits(choice) and self._with_requirements(longer := so_far.adding(choice), options):
                self._budget.steps += len(lists) - 1
                later = [longer.from_first_admitted(each) for each in lists[1:]]
                if all(later) and (better := self._extended(longer, later, options, bound)):
                    best, bound = better, better.cost
        return best

    def _forced(self, anchor: Build) -> Costs:
        """The least that the other packages add: a change for each that cannot stay beside this anchor."""
        request = self._request
        changes = sum([not any(compatible(anchor, b) for b in wanted.kept) for wanted in request.wanted[1:]])
        return Cost(unconfirmed_changes=0 if request.crowd.packages else changes, changes=changes)

    def _with_requirements(self, solution: Solution, options: Options) -> Solution | None:
        """An installer would bring them, so they must run here too. One that the catalog lacks is no obstacle."""
        whole, waiting, present = solution, list(solution.choices), set(self._wanted)
        for choice in waiting:
            for package in () if choice.kept else self._required(choice.build):
                if package not in present:
                    if not (found := next(filter(whole.admits, options(Wanted(package))), None)):
                        return None
                    whole = whole.adding(found)
                    waiting.append(found)
                    present.add(package)
        # They are no change that the user would count, unless they need libraries of their own.
        anchor, brought = solution.choices[0].build, whole.choices[len(solution.choices) :]
        added = [costs.ADDED_LIBRARIES for choice in brought if needs_supply(choice.build, anchor)]
        added += [costs.FAILS_IN_PART for choice in brought if choice.candidate.fails_in_part]
        return whole._replace(cost=reduce(costs.total, added, solution.cost))

    def _in_order(self, solution: Solution) -> Solution:
        places = self._wanted
        choices = sorted(solution.choices, key=lambda choice: places.get(choice.build.package, len(places)))
        return solution._replace(choices=tuple(choices))

    def _partners(self, anchor: Build, wanted: Wanted) -> tuple[Build, ...]:
        return partners(self._catalog, anchor, wanted.package, self._platform)

    def _required(self, build: Build) -> tuple[Package, ...]:
        return required(self._catalog, build, self._platform)

    def _is_in(self, tier: Tier, choice: Choice) -> bool:
        python = self._machine.python
        return not (tier.driver and choice.fit.needs) and (
            not (tier.python and python) or python in choice.candidate.pythons
        )


def _rises_above(least: Costs, bound: Costs | None) -> bool:
    return bound is not None and least[:RISING] > bound[:RISING]


def _anchors(solutions: Sequence[Solution]) -> list[Build]:
    return [solution.choices[0].build for solution in solutions]
