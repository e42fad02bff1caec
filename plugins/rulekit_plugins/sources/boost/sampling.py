"""The rows on which one rule is grown.

Each round leaves out a quarter of the rows, so that rounds find different rules. A merged row loses as much weight as
its copies would typically vary by, and not all of it.

Of a large table only a sample is searched. A row is drawn in proportion to its gradient and curvature, and weighs more
to make up for those that were not. So the rows of a rare class, and those that are fitted badly, are all kept.
"""

import math

import numpy as np

from rulekit.compiled import Array, lean_kernel, scramble

_LEFT_OUT = 0.25
_HALF_WORD = 2**32


@lean_kernel
def centre(sums: Array, rows: Array) -> float:
    """Make the gradients of `rows` sum to zero, as refitting the base would. Returns their curvature."""
    gradient = curvature = 0.0
    for row in rows:
        gradient += sums[row].gradient
        curvature += sums[row].curvature
    for row in rows:
        sums[row].gradient -= sums[row].curvature * (gradient / curvature)
    return curvature


@lean_kernel
def draw(sums: Array, weights: Array, wanted: int, seed: int, rows: Array, drawn: Array) -> int:
    """Put about `wanted` rows at most in `rows`, and their reweighted sums in `drawn`. Returns how many there are."""
    rate = math.inf
    if len(sums) > wanted:
        total = 0.0
        for row in range(len(sums)):
            total += abs(sums[row].gradient) + sums[row].curvature
        rate = wanted / total
    size, true_variance, drawn_variance = 0, 0.0, 0.0
    for row in range(len(sums)):
        gradient, curvature = sums[row].gradient, sums[row].curvature
        random = scramble(np.uint64(seed + row))
        chance = min(rate * (abs(gradient) + curvature), 1.0)
        if curvature == 0 or random >> np.uint64(32) >= chance * _HALF_WORD or size == len(rows):
            continue
        factor = 1 / chance
        if random % np.uint64(_HALF_WORD) < _LEFT_OUT * _HALF_WORD:
            if weights[row] <= 1:
                continue
            factor *= 1 - 1 / math.sqrt(weights[row])
        drawn[row].gradient, drawn[row].curvature = factor * gradient, factor * curvature
        true_variance += gradient * gradient / chance
        drawn_variance += gradient * gradient / (chance * chance)
        rows[size] = row
        size += 1
    if true_variance < drawn_variance:  # a sample is less evidence than the rows that it stands for
        for row in rows[:size]:
            drawn[row].gradient *= true_variance / drawn_variance
            drawn[row].curvature *= true_variance / drawn_variance
    return size
