"""A quadrature for each group of rows: a few weighted numbers, its *nodes*, with the same sums of powers as its own.

Within a group, an error never changes its sign. So every figure is a sum of such powers, and code that goes row by row
gets it exactly from the nodes.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from rulekit.table.large.grouping import NumberRequest
from rulekit.values import Array

_EXACT_BITS = 52
_NODES = np.cos(np.pi * np.arange(5) / 4)  # Chebyshev's, from 1 to -1, for which the equations are best conditioned


class Quadrature(NamedTuple):
    groups: Array  # for each, the position of its group
    numbers: Array
    weights: Array
    squares: Array


def quadrature(groups: pd.DataFrame, number: NumberRequest, total: float) -> Quadrature:
    """Each group's least, mean and greatest number, weighted to give its mean and variance. `total` is all weight."""
    weight, low, high = (groups[name].to_numpy() for name in ("weight", "number_low", "number_high"))
    first, second = (groups[name].to_numpy() / weight for name in ("power1", "power2"))
    mean = np.clip(number.centre + number.unit * first, low, high)
    below, above = (mean - low) / number.unit, (high - mean) / number.unit
    variance = np.clip(second - first**2, 0, below * above)
    step = 2.0 ** (math.frexp(total)[1] - _EXACT_BITS)  # its multiples add up exactly, so whole counts stay whole

    def part(distance: Array) -> Array:
        share = np.divide(variance, distance * (below + above), out=np.zeros(len(weight)), where=variance > 0)
        return np.asarray(np.round(weight * share / step) * step)

    at_low = np.minimum(part(below), weight)
    at_high = np.minimum(part(above), weight - at_low)
    weights = np.column_stack([at_low, weight - at_low - at_high, at_high])
    positions, places = np.nonzero(weights)
    weights = weights[positions, places]
    squares = weights * (groups["squares"].to_numpy() / weight)[positions]
    return Quadrature(positions, np.column_stack([low, mean, high])[positions, places], weights, squares)


def quadrature_to_fourth_powers(groups: pd.DataFrame, number: NumberRequest, total: float) -> Quadrature:
    """For the interval of a squared error, `squares` also give the sums of powers up to the fourth.

    That takes five more nodes a group, which have no weight, and whose `squares` may be negative.
    """
    plain = quadrature(groups, number, total)
    low, high = ((groups[name].to_numpy() - number.centre) / number.unit for name in ("number_low", "number_high"))
    wide = np.flatnonzero(high > low)
    middle, half = (high + low)[wide] / 2, (high - low)[wide] / 2
    sums = groups[["squares", *(f"squares_power{power}" for power in range(1, len(_NODES)))]].to_numpy()[wide].T
    with np.errstate(all="ignore"):
        moved = [  # the same sums, with each group's range taken to run from -1 to 1
            sum(math.comb(power, each) * sums[each] * (-middle) ** (power - each) for each in range(power + 1))
            / half**power
            for power in range(len(_NODES))
        ]
    bounded = np.nan_to_num(moved).clip(-sums[0], sums[0])  # in a narrow range, rounding is all that is left of them
    squares = np.linalg.solve(np.vander(_NODES, increasing=True).T, bounded).T
    numbers = number.centre + number.unit * (middle[:, None] + half[:, None] * _NODES)
    return Quadrature(
        np.append(plain.groups, wide.repeat(len(_NODES))),
        np.append(plain.numbers, numbers),
        np.append(plain.weights, np.zeros(squares.size)),
        np.append(np.where(np.isin(plain.groups, wide), 0, plain.squares), squares),
    )
