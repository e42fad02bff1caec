"""Branch and bound over the sets of candidates.

A branch holds the cards that have some rules, and any more from the candidates after the last of those. More rules
never fit worse, since their points may be zero. So no card of the branch costs less than the fit of all those
candidates at once, nor pays less than the rules that it must have and the cheapest of the others.
"""

import math
from collections.abc import Iterator

from rulekit_plugins.selectors.scorecard.problem import TOLERANCE, Card, Problem, have_earlier_twins

_WIDEST_BOUND = 64  # rules. A fit of more takes long, and is too good to rule anything out


def possible_cards(problem: Problem) -> int:
    free = len(problem.prices) - problem.pinned
    return sum(math.comb(free, size) for size in range(problem.max_rules - problem.pinned + 1))


class Proof:
    """`best` is optimal once `steps` has run to its end."""

    def __init__(self, problem: Problem, best: Card) -> None:
        self._problem, self.best = problem, best

    def steps(self) -> Iterator[Card]:
        """The best card so far, after each fit. Its rules go first, since leaving them out raises the bound most."""
        problem = self._problem
        others = [rule for rule in range(problem.pinned, len(problem.prices)) if rule not in self.best.rules]
        return self._branch(problem.bare_card(), [*self.best.rules[problem.pinned :], *others])

    def _branch(self, card: Card, later: list[int]) -> Iterator[Card]:
        problem = self._problem
        if card.objective < self.best.objective - TOLERANCE:
            self.best = card
        yield self.best
        if len(card.rules) == problem.max_rules:
            return
        paid, widest = card.objective - card.fit.cost, card
        for place, rule in enumerate(later):
            rest, least_cost = later[place:], 0.0
            if len(card.rules) + len(rest) <= _WIDEST_BOUND:
                widest = problem.card([*card.rules, *rest], widest)
                least_cost = widest.fit.cost
                yield self.best
            if least_cost + paid + problem.prices[rest].min() >= self.best.objective - TOLERANCE:
                return
            longer = problem.card([*card.rules, rule], card)
            if not have_earlier_twins(longer.fit.cells)[-1]:
                yield from self._branch(longer, rest[1:])
