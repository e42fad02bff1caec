"""How each row would have to change one column to satisfy a rule's conditions on it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rulekit import Array, Condition
from rulekit_plugins.selectors.achievability.domain import COSTS
from rulekit_plugins.selectors.achievability.levers import Lever, decoded

STAYS, BLOCKED = -1, len(COSTS)
"""Costs, beside the positions in `COSTS`, of a row that already fits and of one that cannot be made to."""


@dataclass(frozen=True)
class Move:
    """The other arrays are indexed by `situation`, which has a number for each row."""

    lever: Lever
    situation: Array
    start: Array
    cost: Array
    end: Array  # the new data; the old where the row does not move
    entry: Array  # the position in lever.entries of the one that allows the change, or -1

    @property
    def prices(self) -> Array:
        """A change that the domain gives no price is free."""
        return np.array([*(entry.change.price or 0 for entry in self.lever.entries), 0], np.float64)[self.entry]

    def within(self, max_cost: int) -> Array:
        """The situations that need the change, and can make it at no more than that."""
        return np.asarray((self.cost != STAYS) & (self.cost <= max_cost))

    def starting_from(self, situations: Array) -> Condition:
        """That a nominal column has the old value of one of these."""
        values = set(decoded(self.lever.column, self.start[situations]))
        return Condition(self.lever.column.name, "in", values - {None}, or_missing=None in values)


class Mover:
    """Rows with the same value, for which the same entries hold, move alike. Each such situation is solved once."""

    def __init__(self, lever: Lever) -> None:
        self.lever, column = lever, lever.column
        situation = column.codes.astype(np.int64) + 1
        for holds in [np.zeros(1, bool), *(entry.when for entry in lever.entries)]:
            situation = 2 * situation + holds
            situation = (np.cumsum(np.bincount(situation) > 0) - 1).take(situation)  # numbered without gaps
        examples = np.zeros(situation.max() + 1, np.intp)
        examples[situation] = np.arange(len(situation))
        self._situation = situation.astype(np.min_scalar_type(len(examples)))
        self._start, self._holds = (
            column.data[examples].astype(np.float64),
            [entry.when[examples] for entry in lever.entries],
        )

    def move(self, conditions: tuple[Condition, ...]) -> Move:
        """The cheapest allowed change; of those the nearest; of those the lowest value."""
        lever, start = self.lever, self._start

        def fits(data: Array) -> Array:
            return np.asarray(np.logical_and.reduce([lever.column.test(condition, data) for condition in conditions]))

        cost, end = np.where(fits(start), STAYS, BLOCKED), start.copy()
        entry, distance = np.full(len(start), -1), np.full(len(start), np.inf)
        is_range = all(condition.op in ("<", "<=", ">", ">=") for condition in conditions)
        for candidate in self._candidates(lever.targets.entries[fits(lever.targets.entries)], is_range):
            new_cost, new_entry = self._cost(candidate)
            measurable = lever.order is not None or lever.column.is_numeric
            new_distance = (
                np.nan_to_num(np.abs(lever.height(candidate) - lever.height(start))) if measurable else 0 * candidate
            )
            nearer = (new_distance < distance) | ((new_distance == distance) & (candidate < end))
            better = (new_cost < cost) | ((new_cost == cost) & (cost < BLOCKED) & nearer)
            for best, new in ((cost, new_cost), (end, candidate), (entry, new_entry), (distance, new_distance)):
                best[better] = new[better]
        return Move(lever, self._situation, start, cost.astype(np.int8), end, entry.astype(np.int16))

    def _candidates(self, fitting: Array, is_range: bool) -> Iterator[Array]:
        """Values to move to, each as an array over the situations. NaN is none."""
        lever, start = self.lever, self._start
        if not len(fitting):
            return
        if not lever.column.is_numeric or (not is_range and len(fitting) <= 100):
            yield from (np.full(len(start), value, np.float64) for value in fitting)
            return
        place = np.searchsorted(fitting, start)
        for side in (place - 1, place):  # the observed values on either side; a missing cell has none
            yield np.where(np.isnan(start), np.nan, fitting[side.clip(0, len(fitting) - 1)])
        for entry in lever.entries if not is_range else ():
            yield from (
                np.full(len(start), value)
                for value in np.intersect1d(fitting, [] if entry.ends is None else entry.ends)
            )

    def _cost(self, end: Array) -> tuple[Array, Array]:
        lever, start = self.lever, self._start
        cost, chosen = (
            np.full(len(start), BLOCKED if lever.only_listed else COSTS.index("normal")),
            np.full(len(start), -1),
        )
        matching = [entry.matches(start, end) for entry in lever.entries]
        for matches in matching:
            cost[matches] = BLOCKED
        for position, (entry, matches, holds) in enumerate(zip(lever.entries, matching, self._holds, strict=True)):
            cost[matches & holds], chosen[matches & holds] = entry.cost, position
        cost[np.isnan(end) | ~lever.goes_forward(start, end)] = BLOCKED
        return cost, chosen
