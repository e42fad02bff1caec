"""Which rows can follow a rule, by the domain alone.

A `Move` says how each row would have to change one column to meet a rule's conditions on it. `Following` combines the
moves of a rule with their side effects. Rows are bitsets, and what rules share is remembered.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from rulekit import Array, Condition
from rulekit.helpers import Column, pack_bits
from rulekit_plugins.selectors.achievability.domain import COSTS
from rulekit_plugins.selectors.achievability.levers import Columns, Lever, decoded

STAYS, BLOCKED = -1, len(COSTS)
"""Costs, beside the positions in `COSTS`, of a row that already fits and of one that cannot be made to."""

Conditions: TypeAlias = tuple[Condition, ...]
Slot: TypeAlias = Conditions
"""A rule's conditions on one column that can change."""

_CACHE_BYTES = 200_000_000
_BYTES_A_SITUATION = 11  # in a Move
_FEWEST_CACHED = 16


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


class _Mover:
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
        self._start = column.data[examples].astype(np.float64)
        self._holds = [entry.when[examples] for entry in lever.entries]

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
        cost = np.full(len(start), BLOCKED if lever.only_listed else COSTS.index("normal"))
        chosen = np.full(len(start), -1)
        matching = [entry.matches(start, end) for entry in lever.entries]
        for matches in matching:
            cost[matches] = BLOCKED
        for position, (entry, matches, holds) in enumerate(zip(lever.entries, matching, self._holds, strict=True)):
            cost[matches & holds], chosen[matches & holds] = entry.cost, position
        cost[np.isnan(end) | ~lever.goes_forward(start, end)] = BLOCKED
        return cost, chosen


class Moving(NamedTuple):
    move: Move
    fits: Array  # the rows that need no change
    within: list[Array]  # for each cost, those and the rows that pay at most so much


def column_of(slot: Slot) -> str:
    return slot[0].column


class Following:
    def __init__(
        self, column: Columns, count: int, levers: Mapping[str, Lever], conflicts: Mapping[str, str], max_cost: int
    ) -> None:
        """`count` is the number of rows."""
        self.count, self.levers, self.max_cost = count, levers, max_cost
        self._column, self._conflicts = column, conflicts
        self.everyone = pack_bits(np.ones(self.count, bool))
        situations = max((len(lever.targets.entries) for lever in levers.values()), default=0)
        room = _CACHE_BYTES // (self.count + _BYTES_A_SITUATION * situations + 1)
        self._mover = functools.cache(lambda name: _Mover(levers[name]))
        self.moving = functools.lru_cache(max(room, _FEWEST_CACHED))(self._make_moving)
        self.meeting = functools.lru_cache(max(_CACHE_BYTES // (self.count + 1), _FEWEST_CACHED))(self._make_meeting)
        self.after = functools.lru_cache(4)(self._make_after)

    def slots(self, conditions: Conditions) -> list[Slot]:
        groups = itertools.groupby(conditions, key=lambda condition: condition.column)
        return [tuple(slot) for name, slot in groups if name in self.levers]

    def affected(self, slots: Iterable[Slot]) -> set[str]:
        return {name for slot in slots for name in self.levers[column_of(slot)].affected}

    def with_effects(self, slots: Sequence[Slot]) -> tuple[Slot, ...]:
        """Those of a rule's slots that decide its side effects."""
        affected = self.affected(slots)
        return tuple(slot for slot in slots if column_of(slot) in affected or self.affected([slot]))

    def meeting_all(self, conditions: Iterable[Condition]) -> Array:
        return np.asarray(functools.reduce(np.bitwise_and, map(self.meeting, conditions), self.everyone))

    def movers(self, slot: Slot) -> Array:
        """The rows that need this change, and can make it."""
        moving = self.moving(slot)
        return np.asarray(moving.within[self.max_cost] & ~moving.fits)

    def followers(self, conditions: Conditions) -> Array:
        """The rows that meet a rule's stable conditions, need some change, can make each, and then meet the rule."""
        slots = self.slots(conditions)
        rows = self.meeting_all(each for each in conditions if each.column not in self.levers)
        rows = rows & ~self.meeting_all(conditions)
        for slot in slots:
            rows &= self.moving(slot).within[self.max_cost]
        affected = self.affected(slots)
        for condition in (each for each in conditions if each.column in affected):
            rows &= self.meeting(condition, self.with_effects(slots))
        return np.asarray(rows)

    def _make_moving(self, slot: Slot) -> Moving:
        move = self._mover(column_of(slot)).move(slot)
        costs = move.cost.take(move.situation)
        within = [pack_bits(costs <= cost) for cost in range(len(COSTS))]
        return Moving(move, pack_bits(costs == STAYS), within)

    def _make_meeting(self, condition: Condition, moved: tuple[Slot, ...] = ()) -> Array:
        """The rows that meet a condition, after the effects of any moves."""
        data = self.after(condition.column, moved) if moved else None
        return pack_bits(self._column(condition.column).test(condition, data))

    def _make_after(self, name: str, moved: tuple[Slot, ...]) -> Array:
        moves = [self.moving(slot).move for slot in moved]
        return _after_effects(self._column(name), moves, self._conflicts.get(name))


def _after_effects(column: Column, moves: Sequence[Move], conflict: str | None) -> Array:
    """The column's data after some moves. Effects act on top of its own change, and `conflict` settles between two."""
    own = next((move for move in moves if move.lever.column.name == column.name), None)
    before = column.data.astype(np.float64) if own is None else own.end[own.situation]
    result, touched = before.copy(), np.zeros(len(before), bool)
    for move in moves:
        added, assigned = _effect_on(column, move)
        applies = ~(np.isnan(added) & np.isnan(assigned))
        rows = np.flatnonzero(applies.take(move.situation)) if applies.any() else np.zeros(0, np.intp)
        situations, old = move.situation[rows], before[rows]
        new = np.where(np.isnan(assigned[situations]), old + added[situations], assigned[situations])
        if touched.any():
            earlier, pick = result[rows], np.fmin if conflict == "min" else np.fmax
            new = np.where(touched[rows], earlier + (new - old) if conflict == "sum" else pick(earlier, new), new)
        result[rows], touched[rows] = new, True
    return result


def _effect_on(column: Column, move: Move) -> tuple[Array, Array]:
    """For each situation, what is added to the column and what it is set to. NaN is nothing."""
    added, assigned = np.full((2, len(move.end)), np.nan)
    targets = move.lever.targets
    for position, entry in enumerate(move.lever.entries):
        effect, using = entry.change.effects.get(column.name), move.entry == position
        if effect is None:
            continue
        if effect.add is not None:
            added[using] = effect.add
        elif effect.set is not None:
            assigned[using] = column.encode(effect.set)
        else:
            assigned[using] = targets.means[column.name][np.searchsorted(targets.entries, move.end[using])]
    return added, assigned
