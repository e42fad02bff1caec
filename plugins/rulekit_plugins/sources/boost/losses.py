"""The fit that boosting improves, and each row's gradient and curvature under it."""

import math

import numpy as np

from rulekit.compiled import Array, lean_kernel
from rulekit_plugins.sources.boost.splitting import RIDGE

LEARNING_RATE = 0.5
"""The share of its best step that a rule takes. What it leaves lets later rounds find other forms of it."""
_LARGEST_STEP = 4.0  # in log odds: Newton's step overshoots wildly where a class is rare
_LEAST_CURVATURE = 1e-9  # a row with none would count as left out
_OUTLIER_SHARE = 0.005  # at each end of a numeric target, pulled in so that no round is spent on single rows


class LogLoss:
    """For one class against the rest."""

    def __init__(self, is_member: Array, weights: Array) -> None:
        self._is_member, self._weights = is_member, weights
        self._odds = np.full(len(weights), weights[is_member].sum() / weights[~is_member].sum())

    def write_sums(self, sign: int, sums: Array) -> None:
        _write_log_loss(self._is_member, self._weights, self._odds, sign, sums)

    def add_rule(self, covered: Array, sign: int, sums: Array) -> None:
        inside, outside = (
            math.exp(sign * min(max(step, -_LARGEST_STEP), _LARGEST_STEP)) for step in _steps(covered, sums)
        )
        self._odds *= np.where(covered, inside, outside)


class SquaredLoss:
    """For a number. Gradients are in units of the residuals' spread, which puts gains in nats."""

    def __init__(self, numbers: Array, weights: Array) -> None:
        tamed = with_ends_pulled_in(numbers, weights)
        self._residuals, self._weights = tamed / np.abs(tamed).max(), weights

    def write_sums(self, sign: int, sums: Array) -> None:
        self._residuals -= np.average(self._residuals, weights=self._weights)
        self._residuals /= math.sqrt(np.average(self._residuals**2, weights=self._weights)) or 1.0
        sums["gradient"], sums["curvature"] = sign * self._residuals * self._weights, self._weights

    def add_rule(self, covered: Array, sign: int, sums: Array) -> None:
        inside, outside = _steps(covered, sums)
        self._residuals -= np.where(covered, sign * inside, sign * outside)


def with_ends_pulled_in(numbers: Array, weights: Array, share: float = _OUTLIER_SHARE) -> Array:
    ends = np.quantile(numbers, [share, 1 - share], weights=weights, method="inverted_cdf")
    return numbers.clip(*ends) if ends[0] < ends[1] else numbers


@lean_kernel
def _write_log_loss(is_member: Array, weights: Array, odds: Array, sign: int, sums: Array) -> None:
    for row in range(len(sums)):
        probability = 1 - 1 / (1 + odds[row])
        sums[row].gradient = sign * weights[row] * (is_member[row] - probability)
        sums[row].curvature = weights[row] * max(probability * (1 - probability), _LEAST_CURVATURE)


@lean_kernel
def _steps(covered: Array, sums: Array) -> tuple[float, float]:
    """How far to move the fit of the covered rows, and of the others. The gradients must sum to zero."""
    gradient = inside = outside = 0.0
    for row in range(len(sums)):
        gradient += covered[row] * sums[row].gradient
        inside += covered[row] * sums[row].curvature
        outside += (not covered[row]) * sums[row].curvature
    return LEARNING_RATE * gradient / (inside + RIDGE), -LEARNING_RATE * gradient / (outside + RIDGE)
