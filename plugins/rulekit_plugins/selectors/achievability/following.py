"""Which rows can follow a rule, by the domain alone. Rows are bitsets, and what rules share is remembered."""

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from rulekit import Array, Condition
from rulekit.helpers import pack_bits
from rulekit_plugins.selectors.achievability.domain import COSTS
from rulekit_plugins.selectors.achievability.effects import after_effects
from rulekit_plugins.selectors.achievability.levers import Columns, Lever
from rulekit_plugins.selectors.achievability.moves import STAYS, Move, Mover

Conditions: TypeAlias = tuple[Condition, ...]
Slot: TypeAlias = Conditions
"""A rule's conditions on one column that can change."""

_CACHE_BYTES = 200_000_000
_BYTES_A_SITUATION = 11  # in a Move
_FEWEST_CACHED = 16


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
        self._mover = functools.cache(lambda name: Mover(levers[name]))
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
        return after_effects(self._column(name), moves, self._conflicts.get(name))
