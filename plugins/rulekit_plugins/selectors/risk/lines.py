"""What one line of a list predicts and loses, given the sums of its rows.

For classes, a line's *sums* are the weight of each class. For a number they are the weight, and the weighted sum of
the standardised target. Its *level* is what falls down the list: the positive class's rate, or the mean.
"""

import math
from typing import NamedTuple

from rulekit.compiled import Array, lean_kernel

WEIGHT, AMOUNT = 0, 1
"""The places of a number's two sums."""
MOST_ADDED = 0.5
"""The rows of each class that smoothing adds to a large line, as Jeffreys' prior does."""
SAME_LEVEL = 1e-12
"""Levels this close differ only by the order in which weights were added up."""


class Outcome(NamedTuple):
    is_number: bool
    shares: Array  # of each class in the table; for a number, only its length matters, which is that of the sums
    positive: int  # the class whose rate is the level


@lean_kernel
def size_of(sums: Array, outcome: Outcome) -> float:
    if outcome.is_number:
        return float(sums[WEIGHT])
    size = 0.0
    for label in range(len(sums)):
        size += sums[label]
    return size


@lean_kernel
def smoothed(count: float, size: float, share: float) -> float:
    """A class's count in a line, plus half a row, or less where the line is too small to expect that many.

    A full half would make five honest payments look like an 8% risk of a fraud that strikes one in a thousand.
    """
    expected = (size + 1) * share
    return count + MOST_ADDED * expected / (expected + MOST_ADDED)


@lean_kernel
def level_of(sums: Array, size: float, outcome: Outcome) -> float:
    if outcome.is_number:
        return float(sums[AMOUNT] / size)
    total = chosen = 0.0
    for label in range(len(sums)):
        count = smoothed(sums[label], size, outcome.shares[label])
        total += count
        if label == outcome.positive:
            chosen = count
    return chosen / total


@lean_kernel
def loss_of(sums: Array, size: float, outcome: Outcome) -> float:
    """Log loss at the smoothed rates. For a number: half the squared error, less that of the table's mean."""
    if outcome.is_number:
        return float(-0.5 * sums[AMOUNT] * sums[AMOUNT] / size)
    total = loss = 0.0
    for label in range(len(sums)):
        total += smoothed(sums[label], size, outcome.shares[label])
    for label in range(len(sums)):
        if sums[label] > 0:
            loss -= sums[label] * math.log(smoothed(sums[label], size, outcome.shares[label]) / total)
    return loss
