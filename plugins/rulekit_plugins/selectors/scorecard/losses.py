"""How badly scores fit the target, in nats. A score here is the log of the odds, or a standardised number."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

import rulekit
from rulekit import Array
from rulekit.helpers import mean_and_spread
from rulekit_plugins.selectors.scorecard.cells import Cells

_LEAST_CURVATURE = 1e-12  # so that a step from a certain, wrong score is finite
_FARTHEST_ERROR = 3.0  # standard deviations that count in a test, so that no single row decides it
_EXACT_FIT = 1e-4  # of the variance: errors below this are left by shrinkage, and are no sign of further effects


@dataclass(frozen=True)
class LogLoss:
    weights: Array  # for each row, how many rows' worth of evidence it is
    outcomes: Array  # 1 for the positive class, else 0
    shrinkage: float

    def total(self, cells: Cells, scores: Array) -> float:
        softplus = np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores)))
        return float(cells.weights @ (softplus - cells.means * scores))

    def expected(self, scores: Array) -> tuple[Array, Array]:
        """The outcome that each score predicts, and how fast that changes with the score."""
        chances = 0.5 + 0.5 * np.tanh(0.5 * scores)
        return chances, chances * (1 - chances) + _LEAST_CURVATURE

    def errors(self, scores: Array) -> tuple[Array, Array]:
        """Each row's error under its score, and the variance that the error would have if it were noise."""
        chances, variances = self.expected(scores)
        return self.outcomes - chances, variances

    def explained(self, cells: Cells, effects: Array) -> float:
        """How much better a card fits than a base alone, in nats."""
        positives, negatives = cells.weights @ cells.means, cells.weights @ (1 - cells.means)
        base = np.full(len(cells.weights), math.log(positives / negatives))
        return max(self.total(cells, base) - self.total(cells, cells.design @ effects), 0)

    @property
    def noise(self) -> float:
        """What errors are divided by, to put gradients in nats."""
        return 1.0


@dataclass(frozen=True)
class SquaredLoss:
    weights: Array
    outcomes: Array  # the target less its `mean`, in units of its `spread`
    shrinkage: float
    mean: float
    spread: float
    rows: float  # the sum of the weights
    noise: float = 1.0  # the variance that no card is expected to explain, as a share of the target's

    @staticmethod
    def of(table: rulekit.Table, shrinkage: float) -> "SquaredLoss":
        numbers, weights = np.asarray(table.numbers), table.evidence
        mean, spread = mean_and_spread(numbers, weights)
        return SquaredLoss(weights, (numbers - mean) / spread, shrinkage, mean, spread, float(weights.sum()))

    def total(self, cells: Cells, scores: Array) -> float:
        explained = float(cells.weights @ (scores * (2 * cells.means - scores)))
        return (self.rows - explained) / (2 * self.noise)

    def expected(self, scores: Array) -> tuple[Array, Array]:
        return scores, np.ones(len(scores))

    def errors(self, scores: Array) -> tuple[Array, Array]:
        errors = self.outcomes - scores
        limit = _FARTHEST_ERROR * math.sqrt(self.weights @ errors**2 / self.rows)
        errors = errors.clip(-limit, limit)
        return errors / math.sqrt(self.weights @ errors**2 / self.rows + _EXACT_FIT), np.ones(len(scores))

    def explained(self, cells: Cells, effects: Array) -> float:
        return -self.rows * math.log(min(max(self.variance_left(cells, effects), self.noise), 1)) / 2

    def variance_left(self, cells: Cells, effects: Array) -> float:
        """An estimate of `noise` from a card. Choosing a rule and fitting its points each use up a row."""
        squares = 2 * self.noise * self.total(cells, cells.design @ effects)
        return squares / max(self.rows - 2 * (len(effects) - 1), 1)


Loss: TypeAlias = LogLoss | SquaredLoss
