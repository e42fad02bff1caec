"""What the other columns say of each row's outcome, and of the value that each of its levers has.

Both are cross-fitted: a row is predicted by trees that were fitted to the other folds. Equal rows are merged and put in
the order of their hashes, so the result is the same whether repeats are written out or counted. The copies of a row are
dealt to the folds at random, and it gets each fold's prediction in proportion.
"""

import functools
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

import rulekit
from rulekit.compiled import Array, in_parallel, lean_kernel, scramble
from rulekit.helpers import without_noise
from rulekit_plugins.selectors.achievability.evidence import boosting
from rulekit_plugins.selectors.achievability.evidence.bins import MISSING, Bins
from rulekit_plugins.selectors.achievability.evidence.boosting import BinLayout, BoostedTrees, Examples
from rulekit_plugins.selectors.achievability.levers import Lever

FOLDS = 3
_BINS = 128  # so fine that a cause which varies within a bin leaves next to no bias
CELLS = 12
"""The most values of a lever whose chances are learned. Others share a chance, as their rows do."""
CERTAIN = 2**16 - 1
_CACHED = 8  # arrays of log odds
_MOST_EXAMPLES = 60_000  # distinct rows that trees learn from. The gains are estimated on all rows


class Propensity(NamedTuple):
    cells: Bins
    chances: Array  # [row, cell], in two bytes each: `CERTAIN` is 1
    shares: Array  # of all rows, in each cell

    def parts(self, is_among: Array, or_missing: bool) -> Array:
        """For each cell, the share of its rows that have one of some distinct entries."""
        cells = self.cells
        whole, among = (np.bincount(cells.of_distinct, cells.weights * each, cells.size) for each in (1, is_among))
        parts = among / np.where(whole > 0, whole, 1)
        parts[MISSING] = or_missing
        return parts


class Adjustment:
    def __init__(self, table: rulekit.Table, positive: int, levers: Mapping[str, Lever], rng: np.random.Generator):
        self.names = list(dict.fromkeys([*table.features, *levers]))
        self.bins = list(in_parallel(lambda name: Bins(table, name, _BINS), self.names))
        self.rows = np.empty((len(table), len(self.names)), np.uint16)
        """[row, column]: its bin."""
        for column, cells in enumerate(in_parallel(Bins.of_rows, self.bins)):
            self.rows[:, column] = cells
        self.starts = np.cumsum([0, *(each.size for each in self.bins)])
        self.is_positive = table.labels == positive
        self._table, self._levers = table, levers
        self._deal(rng)
        self._outcome = self._outcome_models({frozenset(), *map(self._affected, levers)})
        self.propensities = dict(zip(levers, in_parallel(self._propensity, levers), strict=True))
        self._as_they_are = functools.lru_cache(_CACHED)(lambda left_out: self._log_odds(self._outcome[left_out]))
        self._unmoved = functools.lru_cache(_CACHED)(self._make_unmoved)

    def outcome_if(self, name: str, entry: float) -> Array:
        """Each row's chance of the outcome if this lever had that value, whatever its side effects made of the rest."""
        column = self.names.index(name)
        bins = self.bins[column]
        new_bin = int(bins.of_distinct[np.searchsorted(bins.column.distinct, entry)])
        moved = self._log_odds([each.with_cell(column, new_bin) for each in self._testing(name)])
        return _chances(self._unmoved(name) + moved)[:, 0]

    def final_model(self) -> tuple[BoostedTrees, Array]:
        """The outcome by all columns, fitted to every fold, and the log odds that it gives each row."""
        size = int(np.median([len(each.columns) for each in self._outcome[frozenset()]]))
        model = boosting.fit(self._layout(()), self._examples(self.is_positive[:, None], np.ones(FOLDS)), None, size)
        log_odds = np.zeros((len(self.rows), 1), np.float32)
        boosting.add_log_odds(model, self.rows, np.ones(len(self.rows), np.float32), log_odds)
        return model, log_odds[:, 0]

    def _deal(self, rng: np.random.Generator) -> None:
        hashes = self.is_positive.astype(np.uint64)
        _add_to_hashes(self.rows, hashes)
        _, firsts, merged = np.unique(hashes, return_index=True, return_inverse=True)
        copies = np.bincount(merged, self._table.counts).astype(np.int64)
        shares = rng.multinomial(copies, np.full(FOLDS, 1 / FOLDS)) / copies[:, None]
        self._shares = [shares[:, fold].astype(np.float32)[merged] for fold in range(FOLDS)]
        self._sample = firsts[:_MOST_EXAMPLES]
        weights = np.bincount(merged, self._table.evidence)[:_MOST_EXAMPLES]
        self._sample_weights = without_noise(weights)[:, None] * shares[:_MOST_EXAMPLES]

    def _affected(self, name: str) -> frozenset[str]:
        return frozenset(self._levers[name].affected - {name})

    def _layout(self, left_out: Collection[str]) -> BinLayout:
        usable = [column for column, name in enumerate(self.names) if name not in left_out]
        return BinLayout(self.starts, np.array([each.is_ordered for each in self.bins]), np.array(usable, np.uint32))

    def _examples(self, outputs: Array, folds: Array) -> Examples:
        weights = (self._sample_weights * folds).sum(axis=1)
        rows = self._sample[weights > 0]
        return Examples(self.rows[rows], outputs[rows].astype(np.float64), weights[weights > 0])

    def _fit(self, outputs: Array, left_out: Collection[str], fold: int) -> BoostedTrees:
        is_fold = np.arange(FOLDS) == fold
        return boosting.fit(self._layout(left_out), self._examples(outputs, ~is_fold), self._examples(outputs, is_fold))

    def _outcome_models(self, left_outs: set[frozenset[str]]) -> dict[frozenset[str], list[BoostedTrees]]:
        tasks = [(left_out, fold) for left_out in left_outs for fold in range(FOLDS)]
        fitted = in_parallel(lambda task: self._fit(self.is_positive[:, None], *task), tasks)
        return {left_out: [next(fitted) for _ in range(FOLDS)] for left_out in left_outs}

    def _propensity(self, name: str) -> Propensity:
        cells = Bins(self._table, name, CELLS)
        held, left_out = cells.of_rows(), {name, *self._affected(name)}
        shares = without_noise(self._table.tally(held, cells.size) / self._table.total)
        occurs = np.flatnonzero(shares)
        models = list(in_parallel(functools.partial(self._fit, held[:, None] == occurs, left_out), range(FOLDS)))
        chances, each = np.zeros((len(held), cells.size), np.uint16), _chances(self._log_odds(models))
        chances[:, occurs] = each * (CERTAIN / np.einsum("rc->r", each))[:, None]
        return Propensity(cells, chances, shares)

    def _testing(self, name: str) -> list[BoostedTrees]:
        """The trees of each fold that test a lever."""
        column = self.names.index(name)
        return [each.take(each.test(column), with_base=False) for each in self._outcome[self._affected(name)]]

    def _make_unmoved(self, name: str) -> Array:
        """The log odds of the other trees."""
        return np.asarray(self._as_they_are(self._affected(name)) - self._log_odds(self._testing(name)))

    def _log_odds(self, models: list[BoostedTrees]) -> Array:
        log_odds = np.zeros((len(self.rows), len(models[0].base)), np.float32)
        for model, shares in zip(models, self._shares, strict=True):
            if len(model.columns) or model.base.any():
                boosting.add_log_odds(model, self.rows, shares, log_odds)
        return log_odds


def _chances(log_odds: Array) -> Array:
    """Several times as fast as SciPy's, on 32 bits."""
    return np.asarray(1 / (1 + np.exp(-log_odds)))


@lean_kernel
def _add_to_hashes(rows: Array, hashes: Array) -> None:
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            hashes[row] = scramble(hashes[row] * np.uint64(2**16 + 1) + np.uint64(rows[row, column]))
