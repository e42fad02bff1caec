"""Columns that alone predict the target perfectly or nearly so, as one that is filled in after the outcome does."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from rulekit.table.column import Column
from rulekit.values import Array

_ROWS_THAT_CLEAR_MOST = 2000
_SAMPLE = 4000  # rows by which "nearly" is judged, however large the table. They pin an error rate to under a point
_FEWEST_ROWS = 20  # of a class, or of errors to save. Among many columns, one could fit fewer by chance
_MOST_BINS, _ROWS_A_BIN = 100, 5
# A column is nearly perfect if it leaves no more than this share of what a guess leaves:
_ERRORS_LEFT = 0.1
_BALANCED_ERRORS_LEFT = 0.05  # with classes weighed alike, a few slips among many common rows do not hide a leak
_VARIANCE_LEFT = 0.05


def notes(
    features: Iterable[Column], target: str, outcomes: Array, is_number: bool, counts: Array | None
) -> Iterator[str]:
    """`outcomes` are the target's numbers or labels. `counts` are repeats; weights play no part."""
    if not len(outcomes):
        return
    counts = np.ones(len(outcomes)) if counts is None else counts
    judge = _NumberJudge(outcomes, counts) if is_number else _ClassJudge(outcomes, counts)
    for column in features:
        is_perfect = not is_number and _gives_away(column, outcomes)
        if is_perfect or judge.is_nearly_perfect(column):
            yield (
                f"The column {column.name!r} alone predicts {target!r} {'' if is_perfect else 'almost '}perfectly. "
                "If it is not known before the outcome, that is leakage: leave it out with 'ignore'."
            )


class _ClassJudge:
    """Each row is predicted from the other rows of its bin, so a column of many values gains nothing by them."""

    def __init__(self, labels: Array, counts: Array) -> None:
        self._totals = np.bincount(labels, counts)
        size = max(_SAMPLE // len(self._totals), _FEWEST_ROWS)
        places = range(len(self._totals))
        self._rows = np.concatenate([_sample(np.flatnonzero(labels == place), size) for place in places])
        self._labels, self._counts = labels[self._rows], counts[self._rows]
        self._sampled = np.bincount(self._labels, self._counts)

    def is_nearly_perfect(self, column: Column) -> bool:
        if self._totals.sum() - self._totals.max() < _FEWEST_ROWS:
            return False
        # Bins hold equal shares of the classes weighed alike, so they are as fine among rare rows as among others.
        bins = _bins(column, self._rows, self._counts / self._sampled[self._labels])
        classes = len(self._totals)
        cells = np.bincount(bins * classes + self._labels, self._counts, (bins.max() + 1) * classes)
        cells = cells.reshape(-1, classes)
        if _errors_left(cells, self._totals / self._sampled) <= _ERRORS_LEFT:
            return True
        has_enough = bool(self._totals.min() >= _FEWEST_ROWS)
        return has_enough and _errors_left(cells, 1 / self._sampled) <= _BALANCED_ERRORS_LEFT


def _errors_left(cells: Array, weights: Array) -> float:
    """As a share of the errors of naming the heaviest class. `cells[bin, class]` are rows, and `weights` by class."""
    weighed = cells * weights
    runner_up, heaviest = np.sort(weighed, axis=1)[:, -2:].T
    is_right = (weighed == heaviest[:, None]) & (weighed - weights > runner_up[:, None])
    return float(weighed[~is_right].sum() / (weighed.sum() - weighed.sum(axis=0).max()))


class _NumberJudge:
    """The same for the target's ranks, which a few huge values cannot sway."""

    def __init__(self, numbers: Array, counts: Array) -> None:
        self._rows = _sample(np.arange(len(numbers)), _SAMPLE)
        self._counts = counts[self._rows]
        self._ranks = _shares_below(numbers[self._rows], self._counts) - 0.5
        commonest = np.bincount(pd.factorize(self._ranks)[0], self._counts).max()
        self._is_varied = self._counts.sum() - commonest >= _FEWEST_ROWS

    def is_nearly_perfect(self, column: Column) -> bool:
        if not self._is_varied:
            return False
        bins, ranks, counts = _bins(column, self._rows, self._counts), self._ranks, self._counts
        others = np.bincount(bins, counts)[bins] - 1
        predicted = (np.bincount(bins, counts * ranks)[bins] - ranks) / np.maximum(others, 1)
        return bool(counts @ (ranks - predicted) ** 2 <= _VARIANCE_LEFT * (counts @ ranks**2))


def _sample(rows: Array, size: int) -> Array:
    return rows if len(rows) <= size else np.random.default_rng(0).choice(rows, size, replace=False)


def _bins(column: Column, rows: Array, weights: Array) -> Array:
    """A number for each of these rows: of its value, or of its range in an ordered column. Missing is one more."""
    data = column.data[rows]
    if not column.is_ordered:
        return np.asarray(pd.factorize(data, use_na_sentinel=False)[0])
    count = min(max(len(rows) // _ROWS_A_BIN, 2), _MOST_BINS)
    is_missing = data < 0 if column.kind == "text" else np.isnan(data)
    return np.where(is_missing, count, (count * _shares_below(data, weights)).astype(np.intp))


def _shares_below(data: Array, weights: Array) -> Array:
    """For each entry, the share of all weight that lies on smaller ones, with half of that on equal ones."""
    places = np.unique(data, return_inverse=True)[1]
    shares = np.bincount(places, weights) / weights.sum()
    return np.asarray((np.cumsum(shares) - shares / 2)[places])


def _gives_away(column: Column, labels: Array) -> bool:
    """Whether the column alone predicts the labels perfectly. The first rows clear most, before any is sorted."""
    return all(
        _separates(column.data[rows], labels[rows], column.is_ordered, most_values=len(labels) / 2)
        for rows in (slice(_ROWS_THAT_CLEAR_MOST), slice(None))
    )


def _separates(data: Array, labels: Array, ordered: bool, most_values: float) -> bool:
    values, codes = np.unique(data, return_inverse=True)  # missing is one more value
    label_of = np.zeros(len(values), labels.dtype)
    label_of[codes] = labels
    if (label_of[codes] != labels).any():
        return False
    if not ordered:
        return len(values) <= most_values
    runs = label_of[~np.isnan(values)]
    return bool(np.count_nonzero(np.diff(runs)) < max(len(set(runs.tolist())), 1))
