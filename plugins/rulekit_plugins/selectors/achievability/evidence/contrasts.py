"""One change as a comparison: the rows that could make it, against those that have its new value already.

Rows with the new value are weighted to resemble the others, by the odds that a row like them has an old one. Where the
new value is rarer than overall, both sides count for less in proportion, so that no weight is huge. Rows whose likes
are hardly ever seen on the other side are left out of both.
"""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

import rulekit
from rulekit import Condition, helpers
from rulekit.compiled import Array, inlined_kernel, kernel, lean_kernel, lowest_bit, weigh
from rulekit.helpers import canonical, pack_bits
from rulekit_plugins.selectors.achievability.evidence.adjusting import CELLS, CERTAIN, Adjustment
from rulekit_plugins.selectors.achievability.evidence.estimates import NEW, Arm, GainEstimate, estimate, within_values
from rulekit_plugins.selectors.achievability.following import Conditions, Following, Move, Slot, column_of

_FIELDS = len(Arm._fields)
_STEP = 1 / (2**16 - 2)  # so that a 1 still fits when it is rounded up

_WINDOW = 0.1  # of all rows: those so near to a number's new value stand for it
_UNSEEN = 25  # where a value is so many times rarer than overall, rows are not comparable
_MANY_VALUES = 20  # of a nominal column, with which gains are also checked within each value
_CACHE_BYTES = 300_000_000
_BYTES_A_ROW = 4
_FEWEST_CACHED = 8


class RowEvidence(NamedTuple):
    """The first two are empty if every row counts once."""

    evidence: Array
    evidence_a_copy: Array  # where a row has a count
    is_positive: Array


class ContrastRows(NamedTuple):
    sides: Array  # a bitset of the rows with an old value, and one of those with the new
    terms: Array  # [row]: its weight, and its chance of the outcome with the new value, both in steps of `_STEP`


class _Odds(NamedTuple):
    """A row's chance to have an old value is its chance of each cell, times that cell's part. Likewise for the new."""

    chances: Array
    old_parts: Array
    new_parts: Array
    overall_old: float
    overall_new: float


class Contrasts:
    def __init__(self, table: rulekit.Table, following: Following, adjustment: Adjustment) -> None:
        self.table, self.following, self.adjustment = table, following, adjustment
        self._rows = _evidence_of(table, adjustment.is_positive)
        self.positives = pack_bits(adjustment.is_positive)
        self._weights = np.zeros(0) if table.weights is None else table.weights.astype(np.float64)
        self._many_valued = {
            column.name: (column.codes[:, None] + 1, np.array([0, len(column.distinct) + 1]))
            for column in map(table.column, table.features)
            if not column.is_ordered and len(column.distinct) > _MANY_VALUES
        }
        room = max(_CACHE_BYTES // (_BYTES_A_ROW * len(table)), _FEWEST_CACHED)
        self._contrast = functools.lru_cache(room)(self._make_contrast)
        self._log_tries = functools.cache(self._make_log_tries)

    def estimate(self, slot: Slot, conditions: Conditions, within: Array | None = None) -> GainEstimate:
        """Among the rows that meet `conditions`. Those on the slot's own column say which old values count."""
        contrast, rows = self._of(slot, conditions), self.group(slot, conditions)
        rows = rows if within is None else rows & within
        found = estimate(_sums_in_all(self._rows, contrast, rows))
        for name, (codes, starts) in self._many_valued.items():
            if found.z > 1 and name not in self._touched(slot):  # a gain that small passes no test anyway
                found = within_values(found, _sums_by_bin(self._rows, contrast, rows, codes, starts))
        return found

    def histogram(self, slot: Slot, conditions: Conditions) -> Array:
        """[bin of each column in turn, side, field]: the sums behind `estimate`."""
        contrast, rows = self._of(slot, conditions), self.group(slot, conditions)
        return _sums_by_bin(self._rows, contrast, rows, self.adjustment.rows, self.adjustment.starts)

    def group(self, slot: Slot, conditions: Iterable[Condition]) -> Array:
        """The rows to compare. A condition on a column that the change affects would pick unlike rows on each side."""
        touched = self._touched(slot)
        return self.following.meeting_all(each for each in conditions if each.column not in touched)

    def tally(self, rows: Array, codes: Array, size: int) -> Array:
        """The weight of the rows of a bitset that have each code."""
        return _tally_codes(rows, codes, self._weights, size)

    def weigh(self, rows: Array) -> float:
        return weigh(rows, rows, 0, len(rows), self._weights)

    def log_tries(self, conditions: Iterable[Condition]) -> float:
        """The log of how many rules there are with conditions like these."""
        return sum(map(self._log_tries, conditions))

    def _make_log_tries(self, condition: Condition) -> float:
        rules = rulekit.RuleSet.from_rules([rulekit.Rule([condition], self.table.thens[0])])
        return float(helpers.log_tries(self.table, rules)[0])

    def _touched(self, slot: Slot) -> set[str]:
        return {column_of(slot), *self.following.affected([slot])}

    def _of(self, slot: Slot, conditions: Conditions) -> ContrastRows:
        return self._contrast(slot, canonical(each for each in conditions if each.column == column_of(slot)))

    def _make_contrast(self, slot: Slot, old_values: Conditions) -> ContrastRows:
        following, move = self.following, self.following.moving(slot).move
        movers: Array = following.movers(slot) & following.meeting_all(old_values)
        column, sides = move.lever.column, np.array([movers, np.zeros_like(movers)])
        terms, moves = np.zeros((len(self.table), 2), np.float32), self.tally(movers, move.situation, len(move.end)) > 0
        for end in np.unique(move.end[moves]):
            is_near = self._near(slot, end)
            there = pack_bits(np.append(is_near, False).take(column.codes))
            chance = self.adjustment.outcome_if(column.name, column.distinct[is_near][is_near.sum() // 2])
            for entry in np.unique(move.entry[moves & (move.end == end)]):
                situations = moves & (move.end == end) & (move.entry == entry)
                when = move.lever.entries[entry].change.conditions if entry >= 0 else ()
                old, new = movers & pack_bits(situations.take(move.situation)), there & self.group(slot, when)
                _add_terms(old, new, self._odds(move, situations, is_near), chance, terms)
                sides[NEW] |= new
        return _compact(sides, terms)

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

    def _odds(self, move: Move, situations: Array, is_near: Array) -> _Odds:
        column, starts = move.lever.column, move.start[situations]
        propensity = self.adjustment.propensities[column.name]
        from_missing = bool(column.test(Condition(column.name, "is missing"), starts).any())
        old, new = propensity.parts(np.isin(column.distinct, starts), from_missing), propensity.parts(is_near, False)
        overall_old, overall_new = (CERTAIN * float(parts @ propensity.shares) for parts in (old, new))
        return _Odds(propensity.chances, old, new, overall_old, overall_new)


@lean_kernel
def _add_terms(old_rows: Array, new_rows: Array, odds: _Odds, chance: Array, terms: Array) -> None:
    """For the rows of two bitsets: add to their weight, and set their chance with the new value."""
    for word in range(len(old_rows)):
        bits = old_rows[word] | new_rows[word]
        while bits:
            bit = np.uint64(lowest_bit(bits))
            bits &= bits - np.uint64(1)
            row, old, new = np.uint64(64 * word) + bit, 0.0, 0.0
            for cell in range(len(odds.old_parts)):
                old += odds.chances[row, cell] * odds.old_parts[cell]
                new += odds.chances[row, cell] * odds.new_parts[cell]
            if old * _UNSEEN >= odds.overall_old and new * _UNSEEN >= odds.overall_new:
                is_old = (old_rows[word] >> bit) & np.uint64(1)
                terms[row, 0] += (new if is_old else old) / max(new, odds.overall_new)
            terms[row, 1] = chance[row]


def _compact(sides: Array, terms: Array) -> ContrastRows:
    """Two bytes for each term, so that more contrasts can be remembered. The weights' scale plays no part."""
    steps = np.empty(terms.shape, np.uint16)
    _round_up(terms, max(float(terms.max()), 1.0), steps)
    return ContrastRows(sides, steps)


def _evidence_of(table: rulekit.Table, is_positive: Array) -> RowEvidence:
    evidence = np.zeros(0) if table.weights is None else table.evidence
    a_copy = evidence if table.counts is None or not len(evidence) else evidence / table.counts
    return RowEvidence(evidence, a_copy, is_positive)


@lean_kernel
def _round_up(terms: Array, heaviest: float, steps: Array) -> None:
    for row in range(len(terms)):
        steps[row, 0], steps[row, 1] = np.ceil(terms[row, 0] / heaviest / _STEP), np.ceil(terms[row, 1] / _STEP)


@inlined_kernel
def _terms(rows: RowEvidence, contrast: ContrastRows, row: np.uint64) -> Arm:
    w, r = contrast.terms[row, 0] * _STEP, rows.is_positive[row] - contrast.terms[row, 1] * _STEP
    evidence, a_copy = (rows.evidence[row], rows.evidence_a_copy[row]) if len(rows.evidence) else (1.0, 1.0)
    ww = evidence * a_copy * w * w
    return Arm(
        rows=evidence,
        positives=evidence * rows.is_positive[row],
        comparable=evidence * (w > 0),
        w=evidence * w,
        wr=evidence * w * r,
        ww=ww,
        wwr=ww * r,
        wwrr=ww * r * r,
    )


@kernel
def _sums_in_all(rows: RowEvidence, contrast: ContrastRows, chosen: Array) -> Array:
    """[side, field]"""
    sums = np.zeros((2, _FIELDS))
    for side in range(2):
        for word in range(len(chosen)):
            bits = chosen[word] & contrast.sides[side, word]
            while bits:
                terms = _terms(rows, contrast, np.uint64(64 * word + lowest_bit(bits)))
                bits &= bits - np.uint64(1)
                for field in range(_FIELDS):
                    sums[side, field] += terms[field]
    return sums


@kernel
def _sums_by_bin(rows: RowEvidence, contrast: ContrastRows, chosen: Array, bins: Array, starts: Array) -> Array:
    """[bin of each column in turn, side, field]"""
    sums = np.zeros((starts[-1], 2, _FIELDS))
    for word in range(len(chosen)):
        for side in range(2):
            bits = chosen[word] & contrast.sides[side, word]
            while bits:
                row = np.uint64(64 * word + lowest_bit(bits))
                bits &= bits - np.uint64(1)
                terms = _terms(rows, contrast, row)
                for column in range(bins.shape[1]):
                    place = np.uint64(starts[column] + bins[row, column])
                    for field in range(_FIELDS):
                        sums[place, side, field] += terms[field]
    return sums


def _tally_codes(chosen: Array, codes: Array, weights: Array, size: int) -> Array:
    """The weight of the rows with each code. With no `weights`, each counts once."""
    totals = np.zeros(size)
    _tally(chosen, codes, weights, totals)
    return totals


@lean_kernel
def _tally(chosen: Array, codes: Array, weights: Array, totals: Array) -> None:
    for word in range(len(chosen)):
        bits = chosen[word]
        while bits:
            row = np.uint64(64 * word + lowest_bit(bits))
            bits &= bits - np.uint64(1)
            totals[codes[row]] += weights[row] if len(weights) else 1.0
