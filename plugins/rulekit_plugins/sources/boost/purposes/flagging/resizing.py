"""A rule with one threshold moved, so that a selector has a size of it to fit any budget."""

from collections.abc import Iterator, Sequence

import numpy as np

from rulekit.compiled import Array
from rulekit_plugins.sources.boost.binning import MISSING, Binned
from rulekit_plugins.sources.boost.conditions import Test, last_code

_ROUNDING = 1e-9  # of a size, so that a rule of exactly that size fits it


class Resizable:
    """`size` is the weight of the rows that the rule covers."""

    def __init__(self, binned: Binned, tests: tuple[Test, ...]) -> None:
        self._binned, self._tests = binned, tests
        self._fails = [~test.passes(binned.codes[test.column]) for test in tests]
        self._failures = np.sum(self._fails, axis=0, dtype=np.uint8)
        self.size = float(binned.weights[self._failures == 0].sum())

    def forms(self, sizes: Sequence[float]) -> Iterator[tuple[Test, ...]]:
        """For each threshold and size, the widest rule of at most that size, if moving the threshold gives one."""
        for place, test in enumerate(self._tests):
            for moved in self._moved(test, self._failures == self._fails[place], sizes):
                yield (*self._tests[:place], moved, *self._tests[place + 1 :])

    def _moved(self, test: Test, meets_the_rest: Array, sizes: Sequence[float]) -> Iterator[Test]:
        binned, rows = self._binned, np.flatnonzero(meets_the_rest)
        last = last_code(binned, test.column)
        keeps_high, keeps_low = 1 < test.low <= test.high, test.low <= test.high < last
        if test.members or keeps_high == keeps_low:
            return
        by_code = np.bincount(binned.codes[test.column, rows], binned.weights[rows], MISSING + 1)
        present = np.flatnonzero(by_code[1:]) + 1
        codes = present[::-1] if keeps_high else present  # in the order in which a loosening threshold admits them
        covered = np.cumsum(by_code[codes])[:-1] + test.or_missing * by_code[MISSING]
        admitted = set(np.searchsorted(covered, np.multiply(sizes, 1 + _ROUNDING), side="right").tolist())
        for count in sorted(admitted - {0, int(test.passes(codes).sum())}):
            cut = int(codes[count - 1] + codes[count] - 1) // 2  # midway, which leaves new rows the widest margin
            yield test._replace(low=cut + 1) if keeps_high else test._replace(high=cut)
