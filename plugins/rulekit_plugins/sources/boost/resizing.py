"""A rule with one threshold moved, so that a selector has a size of it to fit any budget."""

from collections.abc import Iterator, Sequence

import numpy as np

from rulekit.compiled import Array
from rulekit_plugins.sources.boost.binning import MISSING, Binned
from rulekit_plugins.sources.boost.grower import Test


def resized(binned: Binned, tests: tuple[Test, ...], factors: Sequence[float]) -> Iterator[tuple[Test, ...]]:
    """For each threshold and factor, the rule that comes nearest to covering so many times as many rows."""
    fails = [~_passes(test, binned.codes[test.column]) for test in tests]
    failures = np.sum(fails, axis=0, dtype=np.uint8)
    for place, test in enumerate(tests):
        last_code = int(binned.top_codes[binned.starts[test.column + 1] - 1])
        keeps_high, keeps_low = 1 < test.low <= test.high, test.low <= test.high < last_code
        if test.members or keeps_high == keeps_low:
            continue
        rows = np.flatnonzero(failures == fails[place])  # those that meet the other conditions
        codes, groups = np.unique(binned.codes[test.column, rows], return_inverse=True)
        weights = np.bincount(groups, binned.weights[rows])[codes != MISSING]
        codes = codes[codes != MISSING]
        if len(codes) < 2:
            continue
        cuts, below = (codes[:-1] + codes[1:] - 1) // 2, np.cumsum(weights)[:-1]  # midway between neighbours
        sizes, size = weights.sum() - below if keeps_high else below, weights[_passes(test, codes)].sum()
        for nearest in dict.fromkeys(int(np.abs(sizes - factor * size).argmin()) for factor in factors):
            if not np.isclose(sizes[nearest], size):
                cut = int(cuts[nearest])
                moved = test._replace(low=cut + 1) if keeps_high else test._replace(high=cut)
                yield (*tests[:place], moved, *tests[place + 1 :])


def _passes(test: Test, codes: Array) -> Array:
    if test.members:
        return np.asarray(np.append(test.or_missing, np.frombuffer(test.members, bool))[codes])
    return np.asarray((test.low <= codes) & (codes <= test.high) | (codes == MISSING) & test.or_missing)
