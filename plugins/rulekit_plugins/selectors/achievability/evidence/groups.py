"""Where the gain of one change lies: a small tree that parts rows which gain differently."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from rulekit import Array, Condition
from rulekit_plugins.selectors.achievability.evidence.bins import Bins
from rulekit_plugins.selectors.achievability.evidence.contrasts import Contrasts
from rulekit_plugins.selectors.achievability.evidence.estimates import LEAST_OVERLAP, NEW, arms, estimate
from rulekit_plugins.selectors.achievability.following import Conditions, Slot, column_of

LEAST_SHARE = 0.02
"""Of a group: a smaller part is likely just the rows that share a bin with the other side of a threshold."""
_SPLIT_P_VALUE = 0.05  # a needless split costs only a line, so it needs less proof than an action does
_CUT_OFF_P_VALUE = 0.5  # and less still to cut a part with no gain off a group that has one: acting there is waste
_NO_GAIN, _CLEAR_GAIN = 1.0, 3.0  # standard errors
_LEAST_UNSEEN = 0.05  # of a group: fewer rows whose likes never have the new value are not worth a condition


class GainGroups(NamedTuple):
    """Conditions beyond the rule's own. `parts` each have a gain of their own, and `wholes` say the same in fewer."""

    parts: list[Conditions]
    wholes: list[Conditions]


EVERYONE = GainGroups([()], [()])


class _Family(NamedTuple):
    """Sets of one column's bins, each a stretch of `order`."""

    bins: Bins
    order: Array
    starts: Array
    stops: Array
    sums: Array  # [set, side, field]

    def sides(self, place: int) -> tuple[Condition, Condition]:
        kept = np.isin(np.arange(self.bins.size), self.order[self.starts[place] : self.stops[place]])
        return self.bins.condition(kept), self.bins.condition(~kept)


class GroupSearch:
    """Among the rows that meet `context`, on any column but those `left_out`."""

    def __init__(self, contrasts: Contrasts, slot: Slot, context: Conditions, left_out: set[str], max_p_value: float):
        self._contrasts, self._slot, self._context = contrasts, slot, context
        self._left_out, self._log_bar = left_out, math.log(max_p_value)

    def groups(self, depth: int) -> GainGroups:
        return self._within(self._context, self._contrasts.histogram(self._slot, self._context), depth)

    def _within(self, conditions: Conditions, histogram: Array | None, depth: int) -> GainGroups:
        """With no `histogram`, the rows are not parted further."""
        sides = None if histogram is None else self._split(histogram)
        if histogram is None or sides is None:
            gains = self._contrasts.estimate(self._slot, conditions).log_p <= self._log_bar
            return EVERYONE if gains else GainGroups([], [])
        halves = [(*conditions, side) for side in sides]
        histograms = self._histograms(halves, histogram) if depth > 1 else (None, None)
        found = [self._within(half, each, depth - 1) for half, each in zip(halves, histograms, strict=True)]
        parts = [(side, *part) for side, each in zip(sides, found, strict=True) for part in each.parts]
        wholes: list[Conditions] = []
        for side, each, other in zip(sides, found, found[::-1], strict=True):
            wholes += [whole if () in other.wholes else (side, *whole) for whole in each.wholes]
        return GainGroups(parts, [()] if () in wholes else wholes)

    def _histograms(self, halves: list[Conditions], whole: Array) -> list[Array]:
        """The larger half's is the rest of the whole, unless the halves share the rows with the new value."""
        contrasts, slot = self._contrasts, self._slot
        if halves[0][-1].column == column_of(slot):
            return [contrasts.histogram(slot, half) for half in halves]
        smaller = min(halves, key=lambda half: contrasts.weigh(contrasts.group(slot, half)))
        known = contrasts.histogram(slot, smaller)
        return [known if half is smaller else whole - known for half in halves]

    def _split(self, histogram: Array) -> tuple[Condition, Condition] | None:
        """First set apart any rows that nothing can be said of. Else part those that differ most in their gain.

        Parting the lever's own old values leaves both parts all the rows with the new one.
        """
        adjustment = self._contrasts.adjustment
        by_column, own = np.split(histogram, adjustment.starts[1:-1]), column_of(self._slot)
        families = [
            family
            for bins, sums in zip(adjustment.bins, by_column, strict=True)
            if bins.column.name not in self._left_out
            for family in _families(bins, sums, bins.column.name == own)
        ]
        sizes, total = [len(family.sums) for family in families], by_column[0].sum(axis=0)
        is_own = np.repeat([family.bins.column.name == own for family in families], sizes)
        inside = np.concatenate([family.sums for family in families])
        outside = total - inside
        inside[is_own, NEW] = outside[is_own, NEW] = total[NEW]
        ends = np.cumsum(sizes)[:-1]
        unseen = np.round(np.maximum(_unseen(inside, outside), _unseen(outside, inside)), 6)
        if unseen.max() > 0:
            family, scores = max(zip(families, np.split(unseen, ends), strict=True), key=lambda each: each[1].max())
            return family.sides(int(scores.argmax()))
        margins = _log_p_over_bar(inside, outside, is_own, gains_in_all=estimate(total).z > _CLEAR_GAIN)
        return self._clearest(families, np.split(margins, ends))

    def _clearest(self, families: list[_Family], margins: list[Array]) -> tuple[Condition, Condition] | None:
        """The split that passes its bar by most, allowing for how many like it were tried."""
        least, best = 0.0, None
        for family, margin in zip(families, margins, strict=True):
            if margin.min() < least:
                sides = family.sides(int(margin.argmin()))
                if (corrected := margin.min() + self._contrasts.log_tries(sides[:1])) < least:
                    least, best = corrected, sides
        return best


def _families(bins: Bins, sums: Array, is_own: bool) -> Iterator[_Family]:
    def family(order: Array, starts: Array, stops: Array) -> _Family:
        up_to = np.cumsum(np.concatenate([np.zeros_like(sums[:1]), sums[order]]), axis=0)
        return _Family(bins, order, starts, stops, up_to[stops] - up_to[starts])

    every, zeros = np.arange(bins.size), np.zeros(bins.size, int)
    if bins.is_ordered:  # the lowest bins, without the missing cells and with them
        starts, stops = np.transpose(list(itertools.product((1, 0), every[bins.may_end_at()] + 1)))
        yield family(every, starts, stops)
        return
    yield family(every, every, every + 1)
    if bins.size > 3:  # with missing and two values, any set or the rest of it is a single one
        old, new = arms(sums)
        for key in ((not is_own) * new.mean - old.mean, old.comparable / np.maximum(old.rows, 1)):
            yield family(np.argsort(key.round(9), kind="stable"), zeros, every + 1)


def _log_p_over_bar(inside: Array, outside: Array, shares_new: Array, gains_in_all: bool) -> Array:
    """Of the difference between the gains of two parts. Below 0, it passes."""
    one, other = estimate(inside), estimate(outside)
    olds = arms(inside)[0], arms(outside)[0]
    of_old = sum(old.spread / np.maximum(old.size, 1) for old in olds)
    variance = np.where(shares_new, of_old, one.test_variance + other.test_variance)
    is_sizeable = np.minimum(olds[0].rows, olds[1].rows) >= LEAST_SHARE * (olds[0].rows + olds[1].rows)
    may_split = one.is_comparable & other.is_comparable & is_sizeable
    z = np.abs(one.gain - other.gain) / np.sqrt(np.where(may_split, variance, np.inf))
    bar = np.where(gains_in_all & (np.minimum(one.z, other.z) < _NO_GAIN), _CUT_OFF_P_VALUE, _SPLIT_P_VALUE)
    return np.asarray(np.round(log_ndtr(-z) + np.log(2 / bar), 6))


def _unseen(part: Array, rest: Array) -> Array:
    """How many rows with no comparable ones a part sets aside, less the others that go with them. Or 0."""
    old, others = arms(part)[0], arms(rest)[0]
    everyone = old.rows + others.rows
    is_worth = (old.rows >= _LEAST_UNSEEN * everyone) & (others.comparable >= LEAST_SHARE * everyone)
    return np.asarray((old.rows - 2 * old.comparable) * (is_worth & (old.comparable < LEAST_OVERLAP * old.rows)))
