"""Sums of gradients and curvatures, for each bin or code.

A row's *gradient* says how far the fit so far falls short of its outcome, and its *curvature* how much that would
change if the fit moved. The worth of any set of rows follows from the two sums alone. So one pass over a rule's
rows prices every condition that could be added to it.

Bins lie row by row, so that a pass reads each row's gradient once, and updates a different column's sums each time.
"""

import numpy as np

from rulekit.compiled import Array, inner_kernel

SUMS = np.dtype([("gradient", np.float64), ("curvature", np.float64)], align=True)
"""Of one row, by weight, or of a bin."""


@inner_kernel
def fill_bins(bins: Array, rows: Array, sums: Array, histogram: Array) -> None:
    """The histogram of every column over `rows`."""
    _clear(histogram)
    for row in rows:
        gradient, curvature = sums[row].gradient, sums[row].curvature
        for column in range(bins.shape[1]):
            entry = histogram[bins[row, column]]
            entry.gradient += gradient
            entry.curvature += curvature


@inner_kernel
def fill_codes(codes: Array, failures: Array, sums: Array, histogram: Array) -> None:
    """The histogram of one column, with an entry for each code, over the rows that fail no condition."""
    _clear(histogram)
    for row in range(len(codes)):
        if failures[row] == 0:
            entry = histogram[codes[row]]
            entry.gradient += sums[row].gradient
            entry.curvature += sums[row].curvature


@inner_kernel
def _clear(histogram: Array) -> None:
    for position in range(len(histogram)):
        histogram[position].gradient = 0.0
        histogram[position].curvature = 0.0
