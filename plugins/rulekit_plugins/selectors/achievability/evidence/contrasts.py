"""One change as a comparison: the rows that could make it, against those that have its new value already.

Rows with the new value are weighted to resemble the others, by the odds that a row like them has an old one. Where the
new value is rarer than overall, both sides count for less in proportion, so that no weight is huge. Rows whose likes
are hardly ever seen on the other side are left out of both.
"""

import functools
from collections.abc import Iterable

import numpy as np

import rulekit
from rulekit import Condition
from rulekit.compiled import Array, weigh
from rulekit_plugins.selectors.achievability.evidence import sums
from rulekit_plugins.selectors.achievability.evidence.adjusting import CELLS, Adjustment
from rulekit_plugins.selectors.achievability.evidence.estimates import Estimate, estimate
from rulekit_plugins.selectors.achievability.evidence.sums import Contrast
from rulekit_plugins.selectors.achievability.following import Conditions, Following, Slot, column_of
from rulekit_plugins.selectors.achievability.moves import Move

_WINDOW = 0.1  # of all rows: those so near to a number's new value stand for it
_UNSEEN = 25  # where a value is so many times rarer than overall, rows are not comparable
_CACHE_BYTES = 300_000_000
_BYTES_A_ROW = 8
_FEWEST_CACHED = 8


class Contrasts:
    def __init__(self, table: rulekit.Table, following: Following, adjustment: Adjustment) -> None:
        self.table, self.following, self.adjustment = table, following, adjustment
        self._rows = sums.rows_of(table, adjustment.is_positive)
        self.positives = rulekit.pack_bits(adjustment.is_positive)
        self._weights = np.zeros(0) if table.weights is None else table.weights.astype(np.float64)
        room = max(_CACHE_BYTES // (_BYTES_A_ROW * len(table)), _FEWEST_CACHED)
        self._contrast = functools.lru_cache(room)(self._make_contrast)
        self._log_tries = functools.cache(self._make_log_tries)

    def estimate(self, slot: Slot, conditions: Conditions, within: Array | None = None) -> Estimate:
        """Among the rows that meet `conditions`. Those on the slot's own column say which old values count."""
        rows = self.group(slot, conditions)
        return estimate(sums.in_all(self._rows, self._of(slot, conditions), rows if within is None else rows & within))

    def histogram(self, slot: Slot, conditions: Conditions) -> Array:
        """[bin of each column in turn, side, field]: the sums behind `estimate`."""
        contrast, rows = self._of(slot, conditions), self.group(slot, conditions)
        return sums.by_bin(self._rows, contrast, rows, self.adjustment.rows, self.adjustment.starts)

    def group(self, slot: Slot, conditions: Iterable[Condition]) -> Array:
        """The rows to compare. A condition on a column that the change affects would pick unlike rows on each side."""
        touched = {column_of(slot), *self.following.affected([slot])}
        return self.following.meeting_all(each for each in conditions if each.column not in touched)

    def tally(self, rows: Array, codes: Array, size: int) -> Array:
        """The weight of the rows of a bitset that have each code."""
        return sums.tally(rows, codes, self._weights, size)

    def weigh(self, rows: Array) -> float:
        return weigh(rows, rows, 0, len(rows), self._weights)

    def log_tries(self, conditions: Iterable[Condition]) -> float:
        """The log of how many rules there are with conditions like these."""
        return sum(map(self._log_tries, conditions))

    def _make_log_tries(self, condition: Condition) -> float:
        rules = rulekit.RuleSet.from_rules([rulekit.Rule([condition], self.table.thens[0])])
        return float(rulekit.log_tries(self.table, rules)[0])

    def _of(self, slot: Slot, conditions: Conditions) -> Contrast:
        return self._contrast(slot, rulekit.canonical(each for each in conditions if each.column == column_of(slot)))

    def _make_contrast(self, slot: Slot, old_values: Conditions) -> Contrast:
        following, count = self.following, len(self.table)
        move = following.moving(slot).move
        movers: Array = following.movers(slot) & following.meeting_all(old_values)
        is_old, weight, chance = rulekit.unpack_bits(movers, count), *np.zeros((2, count), np.float32)
        is_new = np.zeros(count, bool)
        moves = self.tally(movers, move.situation, len(move.end)) > 0
        for end in np.unique(move.end[moves]):
            is_near = self._near(slot, end)
            is_there = np.append(is_near, False)[move.lever.column.codes]
            sides = is_there | is_old & (move.end == end)[move.situation]
            typical = move.lever.column.distinct[is_near][is_near.sum() // 2]
            np.copyto(chance, self.adjustment.outcome_if(column_of(slot), typical), where=sides)
            for entry in np.unique(move.entry[moves & (move.end == end)]):
                situations = moves & (move.end == end) & (move.entry == entry)
                is_like = is_there & self._allowed(slot, move, entry)
                weight += self._weight(move, situations, is_near, is_old & situations[move.situation], is_like)
                is_new |= is_like
        terms = np.column_stack([weight, self._rows.is_positive - chance])
        return Contrast(np.array([movers, rulekit.pack_bits(is_new)]), terms)

    def _near(self, slot: Slot, end: float) -> Array:
        """Which of the column's distinct entries stand for a new value. Few rows share one of a number's many."""
        cells = self.adjustment.propensities[column_of(slot)].cells
        column = cells.column
        if not column.is_numeric or len(column.distinct) <= CELLS:
            return np.asarray(column.distinct == end)
        fitting = np.flatnonzero(np.all([column.test(each, column.distinct) for each in slot], axis=0))
        nearest = fitting[np.argsort(np.abs(np.nan_to_num(column.distinct[fitting] - end)), kind="stable")]
        length = np.searchsorted(np.cumsum(cells.weights[nearest]), _WINDOW * cells.weights.sum(), side="right")
        is_near = np.zeros(len(column.distinct), bool)
        is_near[nearest[: max(length, 1)]] = True
        return is_near

    def _allowed(self, slot: Slot, move: Move, entry: int) -> Array:
        """The rows that meet the `when` of an entry of the domain."""
        conditions = move.lever.entries[entry].change.conditions if entry >= 0 else ()
        return rulekit.unpack_bits(self.group(slot, conditions), len(self.table))

    def _weight(self, move: Move, situations: Array, is_near: Array, is_old: Array, is_new: Array) -> Array:
        column = move.lever.column
        propensity = self.adjustment.propensities[column.name]
        starts = move.start[situations]
        from_missing = column.test(Condition(column.name, "is missing"), starts).any()
        old, overall_old = propensity.of(np.isin(column.distinct, starts), bool(from_missing))
        new, overall_new = propensity.of(is_near, False)
        is_seen = (old * _UNSEEN >= overall_old) & (new * _UNSEEN >= overall_new)
        return np.asarray(is_seen * (is_old * new + is_new * old) / np.maximum(new, overall_new))
