"""Each row's rate or mean, as a boosted sum of many short rules estimates it: the outcomes with less of their noise."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array
from rulekit.helpers import mean_and_spread
from rulekit_plugins.sources.boost.binning import Binned
from rulekit_plugins.sources.boost.grower import Grower
from rulekit_plugins.sources.boost.splitting import RIDGE

_MOST_ROWS = 20_000  # of a larger table, a sample shows all that a short list can use
_PRICE = 0.1  # of a condition, for the `Grower`: low, since small steps on weak rules average out
_LENGTHS = (1, 1, 2, 1, 1, 3)  # of the rules in turn; single conditions are the least noisy
_LEARNING_RATE = 0.1
_LARGEST_STEP = 4.0  # in log odds or spreads: Newton's step overshoots wildly where a class is rare
_LEAST_VARIANCE = 1e-6  # of a row's outcome, so that an exact fit divides by no zero


class Outcomes(NamedTuple):
    """Rows, and for each a standardised number or the chance of the second class."""

    binned: Binned
    values: Array
    is_number: bool

    @staticmethod
    def of(binned: Binned, outcomes: Array, is_number: bool, rng: np.random.Generator) -> "Outcomes":
        values = outcomes.astype(float)
        if is_number:
            mean, spread = mean_and_spread(values, binned.weights)
            values = (values - mean) / spread
        whole = Outcomes(binned, values, is_number)
        return whole if len(values) <= _MOST_ROWS else whole.sample(rng)

    def sample(self, rng: np.random.Generator) -> "Outcomes":
        """Rows far from the mean are likelier, so a rare class is kept whole. The rest weigh more to make up."""
        binned, weights = self.binned, self.binned.weights
        distances = np.abs(self.values - np.average(self.values, weights=weights))
        interest = weights * (distances + self.is_number)
        chances = np.minimum(_MOST_ROWS * interest / interest.sum(), 1)
        kept = np.flatnonzero(rng.random(len(chances)) < chances)
        evidence = np.average(chances, weights=weights * distances**2)  # a sample tells less than all rows would
        sample = binned._replace(
            codes=np.ascontiguousarray(binned.codes[:, kept]),
            bins=binned.bins[kept],
            weights=evidence * weights[kept] / chances[kept],
        )
        return Outcomes(sample, self.values[kept], self.is_number)

    def write_sums(self, fit: Array, weights: Array, sign: int, sums: Array) -> float:
        """Gradients and curvatures of the loss at `fit`, in nats. Returns the unit of a step."""
        residuals = self.values - fit
        if not self.is_number:
            sums["gradient"] = sign * weights * residuals
            sums["curvature"] = weights * np.maximum(fit * (1 - fit), _LEAST_VARIANCE)
            return 1.0
        spread = math.sqrt(max((weights * residuals**2).sum() / weights.sum(), _LEAST_VARIANCE))
        sums["gradient"], sums["curvature"] = sign / spread * weights * residuals, weights
        return spread


def smooth_estimates(outcomes: Outcomes, max_length: int, rounds: int, rng: np.random.Generator) -> Outcomes:
    """The same rows, with estimates in place of their values."""
    grower, weights = Grower(outcomes.binned, max_length, _PRICE, rng), outcomes.binned.weights
    mean = float(np.average(outcomes.values, weights=weights))
    scores = np.full(len(weights), mean if outcomes.is_number else math.log(mean / (1 - mean)))

    def fit() -> Array:
        return scores if outcomes.is_number else 1 / (1 + np.exp(-scores))

    for length, sign in itertools.islice(itertools.cycle(itertools.product(_LENGTHS, (1, -1))), rounds):
        unit = outcomes.write_sums(fit(), weights, sign, grower.sums)
        tests, _ = grower.grow(sign, min(length, max_length))
        if tests:
            sides = grower.covered.astype(np.intp)
            gradients, curvatures = (np.bincount(sides, grower.sums[name], 2) for name in ("gradient", "curvature"))
            steps = (gradients / (curvatures + RIDGE)).clip(-_LARGEST_STEP, _LARGEST_STEP)
            scores += (sign * _LEARNING_RATE * unit * steps)[sides]
    return outcomes._replace(values=fit())
