"""Each rule's own Naive Bayes classifier, trained on the rows that the rule covers.

A *cell* is one value or bin of one column, missing being a value. Columns are packed a few at a time into
*bundles* that number every combination of their cells, so that a row takes a few look-ups, not one a column.
"""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

import rulekit
from rulekit.compiled import Array, kernel, lean_kernel, lowest_bit

_MARGIN = 1e-9  # so that an exact half, however it is rounded, is not above one half
_BUNDLE_SIZE = 256


class BayesTraining(NamedTuple):
    bundles: Array  # [row, n]
    labels: Array
    weights: Array  # empty if every row counts once
    smoothing: float  # added to each count: one row of the smallest weight
    cells_of: Array  # [bundle, n]: the cells that it combines, padded with -1
    column_of: Array  # for each cell
    values: Array  # for each column, how many of its cells occur in the table
    classes: int
    positive: int


class NaiveBayes:
    def __init__(self, table: rulekit.Table, positive: int) -> None:
        self.table, names = table, table.features
        self._cuts = {name: table.cuts(name) for name in names if table.column(name).is_numeric}
        self._codes = {name: self._codes_of(name, table.column(name).data) for name in names}
        self._sizes = {
            name: len(self._cuts[name]) + 2 if name in self._cuts else len(table.column(name).distinct) + 1
            for name in names
        }
        self._groups: list[list[str]] = [[]]
        for name in names:
            if self._groups[-1] and math.prod(self._sizes[each] for each in [*self._groups[-1], name]) > _BUNDLE_SIZE:
                self._groups.append([])
            self._groups[-1].append(name)
        first_cell = dict(zip(names, np.cumsum([0, *self._sizes.values()]), strict=False))
        widest, cells_of = max(map(len, self._groups)), []
        for group in self._groups:
            combinations = np.indices([self._sizes[name] for name in group]).reshape(len(group), -1).T
            cells = combinations + [first_cell[name] for name in group]
            cells_of.append(np.pad(cells, ((0, 0), (0, widest - len(group))), constant_values=-1))
        self._starts = np.cumsum([0, *map(len, cells_of)])
        cells_of.append(np.full((1, widest), -1))  # a bundle of nothing, to fill rows up to a multiple of four
        shape = len(table), 4 * math.ceil(len(self._groups) / 4)
        bundles = np.full(shape, self._starts[-1], np.uint16 if self._starts[-1] < 2**16 else np.uint32)
        self._fill(bundles, self._codes, names)
        all_cells, column_of = (np.vstack(cells_of), np.repeat(np.arange(len(names)), list(self._sizes.values())))
        seen = np.zeros(len(all_cells), bool)
        seen[bundles] = True
        values = np.bincount(column_of[np.setdiff1d(all_cells[seen], -1)])
        weights = np.zeros(0) if table.weights is None else table.weights
        self.training = BayesTraining(
            bundles,
            table.labels.astype(np.uint8),
            weights,
            table.weight_scale,
            all_cells,
            column_of,
            values,
            len(table.classes),
            positive,
        )

    def bundles_after(self, changed: Mapping[str, Array]) -> Array:
        """The table's rows as bundles, with new data in some columns."""
        names = changed.keys() & self._codes.keys()
        bundles = self.training.bundles.copy() if names else self.training.bundles
        self._fill(bundles, self._codes | {name: self._codes_of(name, changed[name]) for name in names}, names)
        return bundles

    def _codes_of(self, name: str, data: Array) -> Array:
        """Which of the column's cells each entry is, 0 being missing."""
        column = self.table.column(name)
        if column.kind == "text":
            return data + 1
        if name not in self._cuts:
            return np.where(np.isnan(data), 0, np.searchsorted(column.distinct, data) + 1)
        codes = (~np.isnan(data)).astype(np.uint16)
        for cut in self._cuts[name]:
            codes += data > cut
        return codes

    def _fill(self, bundles: Array, codes: Mapping[str, Array], names: Collection[str]) -> None:
        for position, group in enumerate(self._groups):
            if not set(group).isdisjoint(names):
                bundle = np.zeros(len(bundles), bundles.dtype)
                for name in group:
                    bundle = bundle * self._sizes[name] + codes[name].astype(bundles.dtype)
                bundles[:, position] = bundle + int(self._starts[position])


@kernel
def classify(
    training: BayesTraining,
    covered: Array,
    skipped: Array,
    bundles: Array,
    rows: Array,
    result: Array,
    probabilities: Array,
) -> None:
    """Set in `result` those of the bitset `rows` whose `bundles` are more likely positive than not.

    The classifier learns from the bitset `covered`, over all columns but the `skipped`. It fills in
    `probabilities` for `rows`, unless that array is empty.
    """
    cells_of, column_of, positive = training.cells_of, training.column_of, training.positive
    by_bundle = np.zeros((training.classes, len(cells_of)))
    _count(covered, training.bundles, training.labels, training.weights, by_bundle)
    counts, totals = np.zeros((training.classes, len(column_of))), np.zeros(training.classes)
    for label in range(training.classes):
        for bundle in range(len(cells_of)):
            for position in range(cells_of.shape[1]):
                cell = cells_of[bundle, position]
                if cell >= 0:
                    counts[label, cell] += by_bundle[label, bundle]
                    totals[label] += by_bundle[label, bundle] * (column_of[cell] == 0)
        for cell in range(len(column_of)):  # from here on, log-likelihoods
            added = training.smoothing * training.values[column_of[cell]]
            share = (counts[label, cell] + training.smoothing) / (totals[label] + added)
            counts[label, cell] = 0 if skipped[column_of[cell]] else np.log(share)
    if totals[positive] == 0:
        return
    log_odds, prior, rivals = np.zeros(by_bundle.shape), np.zeros(training.classes), 0
    for label in range(training.classes):
        if label != positive and totals[label] > 0:
            prior[rivals] = np.log(totals[label] / totals[positive])
            for bundle in range(len(cells_of)):
                for position in range(cells_of.shape[1]):
                    cell = cells_of[bundle, position]
                    if cell >= 0:
                        log_odds[rivals, bundle] += counts[label, cell] - counts[positive, cell]
            rivals += 1
    if rivals == 1 and len(probabilities) == 0:
        _compare(rows, bundles, log_odds[0], -prior[0] - _MARGIN, result)
    else:
        _weigh_rivals(rows, bundles, log_odds, prior[:rivals], result, probabilities)


@lean_kernel
def _count(covered: Array, bundles: Array, labels: Array, weights: Array, counts: Array) -> None:
    for word in range(len(covered)):
        for start in range(0, bundles.shape[1], 4):
            bits, four = covered[word], bundles[64 * word :, start:]
            while bits:
                bit = np.uint64(lowest_bit(bits))
                bits &= bits - np.uint64(1)
                row = np.uint64(64 * word) + bit
                weight, tally = weights[row] if len(weights) else 1.0, counts[labels[row]]
                for position in range(4):
                    tally[four[bit, position]] += weight


@lean_kernel
def _compare(rows: Array, bundles: Array, log_odds: Array, bar: float, result: Array) -> None:
    """Against one rival class, with no probability wanted, the sign of the log odds decides."""
    for word in range(len(rows)):
        bits, passed = rows[word], np.uint64(0)
        while bits:
            bit = np.uint64(lowest_bit(bits))
            bits &= bits - np.uint64(1)
            row = bundles[np.uint64(64 * word) + bit]
            odds = log_odds[row[0]] + log_odds[row[1]] + (log_odds[row[2]] + log_odds[row[3]])
            for position in range(np.uint64(4), np.uint64(len(row))):
                odds += log_odds[row[position]]
            passed |= np.uint64(odds < bar) << bit
        result[word] = passed


@lean_kernel
def _weigh_rivals(
    rows: Array, bundles: Array, log_odds: Array, prior: Array, result: Array, probabilities: Array
) -> None:
    """`log_odds` and `prior` are of each rival class against the positive one."""
    for word in range(len(rows)):
        bits = rows[word]
        while bits:
            bit = lowest_bit(bits)
            bits &= bits - np.uint64(1)
            row, against = 64 * word + bit, 0.0
            for rival in range(len(prior)):
                odds = prior[rival]
                for position in range(bundles.shape[1]):
                    odds += log_odds[rival, bundles[row, position]]
                against += np.exp(odds)
            result[word] |= np.uint64(against < 1 - _MARGIN) << np.uint64(bit)
            if len(probabilities):
                probabilities[row] = 1 / (1 + against)
