"""Drawing rows at random, with each class in proportion and the copies of a row together."""

from dataclasses import dataclass

import numpy as np

from rulekit.table.copies import copies_of
from rulekit.table.table import Table
from rulekit.values import Array

FOLDS = 3

_STREAM = (0, 1)  # a stage's random numbers follow from the seed and one number, so these are no stage's
_MOST_DRAWN_EXACTLY = 10**9  # NumPy's limit. From so many, tossing a coin for each comes to the same


@dataclass(frozen=True, eq=False)
class Part:
    """Some of a table. `repeats` says how many times it has each row: 0 or 1, or up to the row's count."""

    whole: Table
    repeats: Array

    @property
    def rows(self) -> Array:
        return np.flatnonzero(self.repeats)

    @property
    def weights(self) -> Array:
        """Of each of `rows`."""
        weights = np.ones(len(self.whole)) if self.whole.weights is None else self.whole.weights
        return np.asarray((weights / _repeats(self.whole) * self.repeats)[self.rows])

    def rest(self) -> "Part":
        return Part(self.whole, _repeats(self.whole) - self.repeats)

    def table(self) -> Table:
        counts = None if self.whole.counts is None else self.repeats[self.rows].astype(np.float64)
        return self.whole.take(self.rows, counts=counts)


class Splitter:
    """It draws units. A unit is all the copies of a row, if the table has copies, or else one repeat of a row."""

    def __init__(self, table: Table, seed: int) -> None:
        self.table, self._rng = table, np.random.default_rng([seed, *_STREAM])
        self.copies = None if table.target is None else copies_of(table, FOLDS, table.counts)
        has_classes = table.target is not None and table.numbers is None
        self._classes = table.labels if has_classes else np.zeros(len(table), np.intp)
        self._units = _repeats(table)
        if self.copies is not None:
            firsts = np.unique(self.copies, return_index=True)[1]
            self._classes, self._units = self._classes[firsts], np.ones(len(firsts), np.int64)
        self.units_by_class = np.bincount(self._classes, self._units, len(table.classes) if has_classes else 1)
        """One number, if there are no classes."""

    def everything(self) -> Part:
        return self._part(self._units)

    def held_out(self, share: float) -> Part:
        """Every class keeps at least one unit for training."""
        return self._part(self._draw(self._units, share))

    def folds(self) -> list[Part]:
        """Each row is in one of them."""
        parts, left = [], self._units
        for remaining in range(FOLDS, 1, -1):
            drawn = self._draw(left, 1 / remaining)
            parts.append(self._part(drawn))
            left = left - drawn
        return [*parts, self._part(left)]

    def _draw(self, units: Array, share: float) -> Array:
        """That share of each class, without replacement. What rounding takes from one class goes to the next."""
        totals = np.bincount(self._classes, units)
        wanted = np.diff(np.floor(np.cumsum(totals) * share + 0.5), prepend=0).clip(0, np.maximum(totals - 1, 0))
        drawn = np.zeros_like(units)
        for place in np.flatnonzero(wanted):
            members = np.flatnonzero(self._classes == place)
            if totals[place] < _MOST_DRAWN_EXACTLY:
                drawn[members] = self._rng.multivariate_hypergeometric(units[members], int(wanted[place]))
            else:
                drawn[members] = self._rng.binomial(units[members], share)
        return drawn

    def _part(self, units: Array) -> Part:
        return Part(self.table, units if self.copies is None else units[self.copies] * _repeats(self.table))


def _repeats(table: Table) -> Array:
    return np.ones(len(table), np.int64) if table.counts is None else table.counts.astype(np.int64)
