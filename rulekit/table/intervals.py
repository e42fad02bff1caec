"""Spreads and 95% intervals.

`rows` is how many rows of equal weight the evidence is worth. With none, both ends are NaN.
"""

import math

import numpy as np
import numpy.typing as npt

from rulekit.values import Array

Z = 1.959964
"""Standard deviations that hold 95% of a normal distribution."""


def mean_and_spread(numbers: Array, weights: Array) -> tuple[float, float]:
    """For standardising, so the standard deviation of equal numbers is given as 1."""
    mean = float(np.average(numbers, weights=weights))
    distances = numbers - mean
    farthest = float(np.abs(distances).max()) or 1.0  # divided out first, or the squares of tiny numbers would vanish
    return mean, farthest * math.sqrt(np.average((distances / farthest) ** 2, weights=weights)) or 1.0


def rate_interval(rate: npt.ArrayLike, rows: npt.ArrayLike) -> tuple[Array, Array]:
    """Wilson's score interval, which stays sensible for a rate of 0 or 1."""
    share, count = np.asarray(rate, float), np.where(np.asarray(rows) > 0, rows, np.nan)
    middle = (count * share + Z**2 / 2) / (count + Z**2)
    half = Z * np.sqrt(count * np.maximum(share * (1 - share), 0) + Z**2 / 4) / (count + Z**2)
    return (middle - half).clip(0, 1), (middle + half).clip(0, 1)


def student_quantile(freedom: npt.ArrayLike) -> Array:
    """What takes the place of `Z` when the spread is itself estimated. NaN with no degree of freedom."""
    from scipy.special import stdtrit

    return np.asarray(stdtrit(np.where(np.asarray(freedom) > 0, freedom, np.nan), 0.975))


def mean_interval(mean: npt.ArrayLike, variance: npt.ArrayLike, rows: npt.ArrayLike) -> tuple[Array, Array]:
    """Student's interval. `variance` is the rows' mean squared distance from their mean. It needs over one row."""
    freedom = np.where(np.asarray(rows) > 1, rows, np.nan) - 1
    half = student_quantile(freedom) * np.sqrt(np.maximum(variance, 0) / freedom)
    return np.asarray(mean - half), np.asarray(mean + half)
