"""Growing rules as lines of a draft list, each suited to the rows that the lines above it leave.

Steps take turns to grow a new line at a random place, and to grow an old line afresh given the others. A rule is grown
on how far the rows beneath its place stand out from the lines that now hold them. The draft keeps it if the list gains,
and the pool gets it either way.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array
from rulekit_plugins.sources.boost.grower import Grower
from rulekit_plugins.sources.boost.purposes.ranking.estimates import Outcomes
from rulekit_plugins.sources.boost.runs import Aim, Grown

_STEPS = 40  # each line is grown about five times; more finds lists that are no better on new rows
_LINES_FOR_RATES, _LINES_FOR_MEANS = 8, 12  # as many as a readable list has
_PRICE = 0.04  # of a condition, for the `Grower`: estimates have little noise to guard against
_LINE_PRICE = 0.2  # nats for a line and for each of its conditions, which keeps idle ones out of the draft
_LEAST_SIZE = 1e-9  # keeps the mean of an empty line finite
_LEAST_RATE = 1e-9  # and the logarithm of a rate


class _Line(NamedTuple):
    covered: Array
    price: float


def grow_list(outcomes: Outcomes, aims: Sequence[Aim], max_length: int, rng: np.random.Generator) -> Iterator[Grown]:
    grower, weights = Grower(outcomes.binned, max_length, _PRICE, rng), outcomes.binned.weights
    most_lines = _LINES_FOR_MEANS if outcomes.is_number else _LINES_FOR_RATES
    draft, turn = _Draft(outcomes, []), 0
    for step in range(_STEPS):
        lines = draft.lines
        if len(lines) == most_lines or (lines and step % 2):
            place = turn = (turn + 1) % len(lines)
            others = _Draft(outcomes, [*lines[:place], *lines[place + 1 :]])
        else:
            place, others = int(rng.integers(len(lines) + 1)), draft
        left = weights * (others.owners >= place)
        if not left.any():
            continue
        aim = aims[int(rng.integers(len(aims)))]
        outcomes.write_sums(others.means[others.owners], left, aim.sign, grower.sums)
        tests, _ = grower.grow(aim.sign, int(rng.integers(1, max_length + 1)))
        if tests:
            yield Grown(tests, aim.then)
            longer = others.with_line(_Line(grower.covered, _LINE_PRICE * (1 + len(tests))))
            draft = min(draft, others, longer, key=lambda each: each.cost)


class _Draft:
    """`owners` has the place of the line that decides each row. `means` is of each line, and the default."""

    def __init__(self, outcomes: Outcomes, lines: list[_Line]) -> None:
        self._outcomes, self.lines = outcomes, lines
        places, undecided = np.zeros(len(outcomes.values), np.uint8), np.ones(len(outcomes.values), bool)
        for line in lines:
            undecided &= ~line.covered
            places += undecided
        self.owners = places.astype(np.intp)
        self._sizes, self._totals = self._sums(outcomes.binned.weights)
        self.means = self._totals / (self._sizes + _LEAST_SIZE)
        self.cost = self._losses(self._sizes, self._totals).sum() + math.fsum(line.price for line in lines)

    def with_line(self, line: _Line) -> "_Draft":
        """With one more line, at its best place."""
        sizes, totals = self._sums(self._outcomes.binned.weights * line.covered)
        changes = self._losses(self._sizes - sizes, self._totals - totals) - self._losses(self._sizes, self._totals)
        place = int((_from_each_on(changes) + self._losses(_from_each_on(sizes), _from_each_on(totals))).argmin())
        return _Draft(self._outcomes, [*self.lines[:place], line, *self.lines[place:]])

    def _sums(self, weights: Array) -> tuple[Array, Array]:
        count, amounts = len(self.lines) + 1, weights * self._outcomes.values
        return np.bincount(self.owners, weights, count), np.bincount(self.owners, amounts, count)

    def _losses(self, sizes: Array, totals: Array) -> Array:
        means = totals / (np.abs(sizes) + _LEAST_SIZE)
        if self._outcomes.is_number:
            return np.asarray(-0.5 * totals * means)
        rates = means.clip(_LEAST_RATE, 1 - _LEAST_RATE)
        return np.asarray(-totals * np.log(rates) - (sizes - totals) * np.log1p(-rates))


def _from_each_on(values: Array) -> Array:
    return np.cumsum(values[::-1])[::-1]
