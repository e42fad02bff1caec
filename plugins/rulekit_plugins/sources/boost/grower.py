"""One round's work: draw a sample, grow a rule on it, refine the rule and read it out."""

import math

import numpy as np

from rulekit.compiled import Array
from rulekit_plugins.sources.boost import growing, sampling
from rulekit_plugins.sources.boost.binning import Binned
from rulekit_plugins.sources.boost.conditions import Test
from rulekit_plugins.sources.boost.histograms import SUMS
from rulekit_plugins.sources.boost.splitting import Scoring

_SAMPLE_ROWS = 40_000  # enough to choose columns by; thresholds and sets are refined on all rows
_SAMPLE_ROWS_A_VALUE = 10  # so that the values of the widest nominal column can be told apart
_WIDTH = 2  # of the beam; more costs time and finds rules that are no better on new rows


class Grower:
    """Grows rules on one table. It holds working space, so each thread needs its own."""

    def __init__(self, binned: Binned, max_length: int, price: float, rng: np.random.Generator) -> None:
        """`price` is that of a condition, in logs of the table's cells: chance offers more as they multiply."""
        self._binned, self.max_length, self._rng = binned, max_length, rng
        rows, columns = binned.bins.shape
        self._wanted = max(_SAMPLE_ROWS, _SAMPLE_ROWS_A_VALUE * int(np.diff(binned.starts).max()))
        self._beam = growing.new_beam(binned, _WIDTH, max_length, min(rows, self._wanted))
        self.price = price * math.log(binned.weights.sum() * columns)
        """Of a condition, in nats."""
        self._every_row = np.arange(rows, dtype=np.uint32)
        self._drawn = np.zeros(rows, SUMS)
        self.sums = np.zeros(rows, SUMS)
        """Each row's gradient and curvature, for the caller to set. A row with no curvature is left out."""

    @property
    def covered(self) -> Array:
        """Which rows the last rule covers."""
        return np.asarray(self._beam.failures == 0)

    def grow(self, sign: int, max_length: int) -> tuple[tuple[Test, ...], bool]:
        """A rule that collects positive gradients, if any does, and whether it pays its price. It centres `sums`."""
        binned, beam = self._binned, self._beam
        on_all = Scoring(sampling.centre(self.sums, self._every_row), self.price)
        seed, rows = int(self._rng.integers(2**62)), beam.rows[growing.ROOT]
        size = sampling.draw(self.sums, binned.weights, self._wanted, seed, rows, self._drawn)
        beam.nodes["size"][growing.ROOT] = size
        on_sample = Scoring(sampling.centre(self._drawn, rows[:size]), self.price)
        length = growing.grow(binned, self._drawn, on_sample, sign, max_length, beam)
        length = growing.refine(binned, self.sums, on_all, sign, length, beam)
        pays = growing.worth(self.sums, on_all, length, beam) > 0
        return tuple(map(self._test, beam.path[:length].tolist())), pays

    def _test(self, node: int) -> Test:
        column, low, high, or_missing, _, _ = self._beam.splits[node].item()
        if self._binned.is_ordered[column]:
            return Test(column, or_missing, low, high)
        values = self._binned.starts[column + 1] - self._binned.starts[column]
        return Test(column, or_missing, members=self._beam.members[node, 1:values].tobytes())
