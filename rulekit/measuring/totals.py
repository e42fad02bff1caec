"""One model's side of a tally, as metrics read it.

Every figure is a smooth function of some totals. Its influence says how far it would move if each total gained a unit,
and its variance is the sum of each cluster's squared effect on it (the delta method). So weights, counts and clusters
are allowed for in one way, in every metric and in the difference between two models. For AUC this is DeLong's method.
"""

import abc
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulekit.measuring.averages import ratio
from rulekit.measuring.question import Question
from rulekit.measuring.ranking import Ranking
from rulekit.values import Array


class Statistic(NamedTuple):
    value: float
    influence: Array | None = None
    """None if the rows do not define it."""
    among: tuple[Array, ...] = ()
    """The sets of rows that it rests on, as how much each total counts. The smallest is its evidence."""


@dataclass(frozen=True, eq=False)
class Totals(abc.ABC):
    question: Question
    rows: Array
    """The totals themselves, by weight. An influence has an entry for each."""

    @property
    @abc.abstractmethod
    def everyone(self) -> Array:
        """Which totals add up to all rows."""

    @property
    @abc.abstractmethod
    def is_clustered(self) -> bool: ...

    @abc.abstractmethod
    def _variance(self, influence: Array) -> float: ...

    def largest_effect(self, influence: Array) -> float:
        """That of the most telling row or cluster, so far as the totals show it."""
        return 0.0

    def standard_error(self, influence: Array) -> float:
        unit = float(np.abs(influence).max(initial=0)) or 1.0  # divided out first, or tiny squares would vanish
        return unit * float(np.sqrt(np.maximum(self._variance(influence / unit), 0)))

    def evidence(self, statistic: Statistic) -> float:
        """How many independent rows, or clusters, of equal weight it rests on."""
        return min(float(ratio(self.rows @ each, self.standard_error(each))) for each in statistic.among) ** 2

    def quotient(self, above: Array, below: Array | None = None) -> Statistic:
        """One weighted sum of the totals over another, which is by default all rows."""
        below = np.asarray(self.everyone if below is None else below, np.float64)
        total = self.rows @ below
        value = float(ratio(self.rows @ above, total))
        return Statistic(value, ratio(above - value * below, total), (below,))


class FoldRanking(NamedTuple):
    cells: Array
    rows: float
    is_sought: Array
    ranking: Ranking


@dataclass(frozen=True, eq=False)
class ClassTotals(Totals):
    """For classes. A cell has the rows of one fold and actual class that every side answers alike."""

    actual: Array
    predicted: Array
    probabilities: Array  # [cell, class]
    fold: Array
    squares: Array
    """The squared weights of each cell's rows."""
    alone_squares: Array
    """Those of its rows that are in no cluster. The next three hold the others."""
    clusters: Array
    cell_of_entry: Array
    rows_of_entry: Array

    @property
    def everyone(self) -> Array:
        return np.ones(len(self.rows))

    @property
    def is_clustered(self) -> bool:
        return bool(len(self.clusters))

    @cached_property
    def class_rows(self) -> Array:
        return np.bincount(self.actual, self.rows, len(self.question.classes))

    @cached_property
    def confusion(self) -> Array:
        """[actual, predicted]"""
        count = len(self.question.classes)
        return np.bincount(self.actual * count + self.predicted, self.rows, count**2).reshape(count, count)

    @property
    def chance_of_actual(self) -> Array:
        return np.asarray(self.probabilities[np.arange(len(self.rows)), self.actual])

    def rankings(self, place: int) -> list[FoldRanking]:
        """One class against the rest, within each fold. Each fold's model has levels of its own, so pooled
        probabilities would rank rows by their fold: even a constant would not get an AUC of one half."""
        if place not in self._rankings:
            self._rankings[place] = [self._ranking(cells, place) for cells in self._cells_by_fold]
        return self._rankings[place]

    def largest_effect(self, influence: Array) -> float:
        of_rows = influence * self.alone_squares / self.rows  # a row of the usual weight in its cell
        return float(np.abs(np.append(of_rows, self._effects(influence))).max(initial=0))

    def _variance(self, influence: Array) -> float:
        return float(influence**2 @ self.alone_squares + (self._effects(influence) ** 2).sum())

    def _effects(self, influence: Array) -> Array:
        return np.bincount(self.clusters, self.rows_of_entry * influence[self.cell_of_entry])

    def _ranking(self, cells: Array, place: int) -> FoldRanking:
        rows, is_sought = self.rows[cells], self.actual[cells] == place
        return FoldRanking(cells, rows.sum(), is_sought, Ranking(self.probabilities[cells, place], is_sought, rows))

    @cached_property
    def _cells_by_fold(self) -> list[Array]:
        return [np.flatnonzero(self.fold == fold) for fold in np.unique(self.fold)]

    @cached_property
    def _rankings(self) -> dict[int, list[FoldRanking]]:
        return {}


@dataclass(frozen=True, eq=False)
class TermTotals(Totals):
    """For numbers and plain sets. A total is the weighted sum of a term, and the term `rows` is 1 for each row."""

    places: Mapping[str, int]
    """Of this side's terms among the totals."""
    unit: float
    by_cluster: Array  # [cluster, total]
    alone_products: Array  # [total, total]

    def __getitem__(self, name: str) -> Array:
        """Which total is that of a term."""
        return np.asarray(np.arange(len(self.rows)) == self.places[name], np.float64)

    @property
    def everyone(self) -> Array:
        return self["rows"]

    @property
    def is_clustered(self) -> bool:
        return bool(len(self.by_cluster))

    def _variance(self, influence: Array) -> float:
        return float(influence @ self.alone_products @ influence + ((self.by_cluster @ influence) ** 2).sum())
