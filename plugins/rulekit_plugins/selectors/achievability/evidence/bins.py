"""A column as small whole numbers, and sets of those as conditions."""

import numpy as np

import rulekit
from rulekit import Array, Condition

MISSING = 0
"""The bin of a missing cell."""
_FEWEST_ROWS = 10  # rarer values of a nominal column share one bin, so that no condition singles out their rows


class Bins:
    """An ordered column in up to `most` bins of equal weight, or a nominal one's commonest values and the rest."""

    def __init__(self, table: rulekit.Table, name: str, most: int) -> None:
        self._table, self.column = table, table.column(name)
        self.is_ordered = self.column.is_ordered
        self.weights = self.column.tally(table.relative_weights)
        """For each of the column's distinct entries."""
        self._cuts = table.cuts(name) if name in table.options.cuts or name in table.options.bins else None
        self._pooled: int | None = None
        self.of_distinct = self._ordered_bins(most) if self.is_ordered else self._nominal_bins(most)
        self.size = int(self.of_distinct.max(initial=MISSING)) + 1
        self._tops = self.column.distinct[np.diff(self.of_distinct, append=-1) != 0]  # if ordered, each bin's highest

    def of_rows(self) -> Array:
        column = self.column
        if column.kind == "text" or not self.is_ordered:
            return np.asarray(np.append(self.of_distinct, MISSING).astype(np.uint16)[column.codes])
        return np.where(column.missing, MISSING, np.searchsorted(self._tops, column.data) + 1).astype(np.uint16)

    def may_end_at(self) -> Array:
        """For each bin, whether a threshold may follow it. The data options `cuts` and `bins` can forbid that."""
        allowed = np.ones(self.size, bool)
        if self._cuts is not None and self.is_ordered:
            allowed[1:-1] = np.diff(np.searchsorted(self._cuts, self._tops)) > 0
        return allowed

    def condition(self, kept: Array) -> Condition:
        """For a mask over the bins. Of an ordered column, it keeps one end, with or without the missing cells."""
        name, present = self.column.name, kept[MISSING + 1 :]
        or_missing = bool(kept[MISSING]) and self.column.has_missing
        if present.all() or not present.any():
            return Condition(name, "not in" if present.any() else "in", (), or_missing)
        if self.is_ordered:
            top = self._tops[np.flatnonzero(present != present[0])[0] - 1]
            return Condition(name, "<=" if present[0] else ">", self._threshold(top), or_missing)
        names_the_rest = 2 * present.sum() > len(present) if self._pooled is None else kept[self._pooled]
        named = np.flatnonzero(kept[self.of_distinct] != names_the_rest)
        return Condition(name, "not in" if names_the_rest else "in", [self.column.levels[i] for i in named], or_missing)

    def _threshold(self, top: float) -> rulekit.Value:
        following = self.column.distinct[np.searchsorted(self.column.distinct, top, side="right")]
        given = [cut for cut in self._cuts or () if top <= cut < following]
        return self.column.decode(given[0]) if given else self._table.short_threshold(self.column.name, top)

    def _ordered_bins(self, most: int) -> Array:
        if len(self.weights) <= most:
            return np.arange(len(self.weights)) + 1
        middles = (np.cumsum(self.weights) - self.weights / 2) / self.weights.sum()
        stretches = (middles * most).astype(np.int64) + np.searchsorted(self._cuts or (), self.column.distinct)
        return np.cumsum(np.diff(stretches, prepend=-1) > 0)

    def _nominal_bins(self, most: int) -> Array:
        is_own = np.zeros(len(self.weights), bool)
        is_own[np.argsort(-self.weights, kind="stable")[:most]] = True
        is_own &= self.column.tally(self._table.counts) >= _FEWEST_ROWS
        is_own &= self._table.may_name(self.column.name)
        if not is_own.all():
            self._pooled = int(is_own.sum()) + 1
        return np.where(is_own, np.cumsum(is_own), is_own.sum() + 1)
