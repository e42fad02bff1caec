"""Each rule's own Naive Bayes classifier, trained on the rows that the rule covers."""

from collections.abc import Collection, Mapping

import numpy as np

import rulekit
from rulekit.compiled import Array, lean_kernel, lowest_bit
from rulekit_plugins.selectors.achievability.levers import is_numeric

_MARGIN = 1e-9  # so that an exact half, however it is rounded, is not above one half


class Bayes:
    """The table as *cells*: a number for each value or bin of each column, missing being a value."""

    def __init__(self, table: rulekit.Table, positive: int) -> None:
        self.table, self.positive = table, positive
        self._cuts = {
            name: np.array(table.cuts(name)) for name in table.features if is_numeric(table.column(name))
        }
        sizes = [
            len(self._cuts[name]) + 2 if name in self._cuts else len(table.column(name).distinct) + 1
            for name in table.features
        ]
        self._starts = dict(zip(table.features, np.cumsum([0, *sizes]).tolist(), strict=False))
        self._column_of = np.repeat(np.arange(len(sizes)), sizes)
        self.cells = np.empty((len(table), len(sizes)), np.uint16 if sum(sizes) < 2**16 else np.uint32)
        seen = np.zeros(sum(sizes), bool)
        for position, name in enumerate(table.features):
            self.cells[:, position] = cells = self._cells_of(name, table.column(name).data)
            seen[cells] = True
        self._values = np.bincount(self._column_of, seen)[self._column_of]  # V, for each cell's column
        self._labels = table.labels.astype(np.uint8)
        self._weights = np.zeros(0) if table.weights is None else table.weights

    def cells_after(self, changed: Mapping[str, Array]) -> Array:
        """`cells`, with new data in some columns."""
        cells = self.cells.copy() if changed else self.cells
        for name in changed.keys() & self._starts:
            cells[:, self.table.features.index(name)] = self._cells_of(name, changed[name])
        return cells

    def judge(
        self,
        covered: Array,
        tested: Collection[str],
        cells: Array,
        rows: Array,
        probabilities: Array | None = None,
    ) -> Array:
        """Of the bitset `rows`, those whose `cells` are more likely positive than not.

        The classifier learns from the bitset `covered`, over all columns but the `tested`.
        """
        counts = np.zeros((len(self.table.classes), len(self._column_of)))
        _count(covered, self.cells, self._labels, self._weights, counts)
        totals = counts[:, self._column_of == 0].sum(axis=1)
        if not totals[self.positive]:
            return np.zeros_like(rows)
        rivals = np.flatnonzero((totals > 0) & (np.arange(len(totals)) != self.positive))
        likelihood = np.log(counts + 1) - np.log(totals[:, None] + self._values)
        likelihood[:, np.isin(self.table.features, list(tested))[self._column_of]] = 0
        result = np.zeros_like(rows)
        odds = likelihood[rivals] - likelihood[self.positive], np.log(totals[rivals] / totals[self.positive])
        _classify(rows, cells, *odds, result, np.zeros(0) if probabilities is None else probabilities)
        return result

    def _cells_of(self, name: str, data: Array) -> Array:
        column = self.table.column(name)
        if column.kind == "text":
            return np.asarray(data.astype(np.int64) + 1 + self._starts[name])
        place = np.searchsorted(self._cuts.get(name, column.distinct), data)
        return np.where(np.isnan(data), 0, place + 1) + self._starts[name]


@lean_kernel
def _count(covered: Array, cells: Array, labels: Array, weights: Array, counts: Array) -> None:
    for word in range(len(covered)):
        bits = covered[word]
        while bits:
            row = np.uint64(64 * word + lowest_bit(bits))
            bits &= bits - np.uint64(1)
            weight, tally = weights[row] if len(weights) else 1.0, counts[labels[row]]
            for position in range(cells.shape[1]):
                tally[cells[row, position]] += weight


@lean_kernel
def _classify(
    rows: Array, cells: Array, log_odds: Array, prior: Array, result: Array, probabilities: Array
) -> None:
    """`log_odds` and `prior` are of each rival class against the positive one."""
    is_quick = len(prior) == 1 and len(probabilities) == 0
    for word in range(len(rows)):
        bits, passed = rows[word], np.uint64(0)
        while bits:
            bit = lowest_bit(bits)
            row = np.uint64(64 * word + bit)
            bits &= bits - np.uint64(1)
            against = 0.0
            for rival in range(len(prior)):
                odds = prior[rival]
                for position in range(cells.shape[1]):
                    odds += log_odds[rival, cells[row, position]]
                against += odds + 1 if is_quick else np.exp(odds)  # near an even chance, exp(x) is x + 1
            passed |= np.uint64(against < 1 - _MARGIN) << np.uint64(bit)
            if len(probabilities):
                probabilities[row] = 1 / (1 + against)
        result[word] = passed
