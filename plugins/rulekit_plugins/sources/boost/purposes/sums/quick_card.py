"""A quick scorecard, built only for the rules that it grows on the way.

Boosting takes half a step with each rule and never looks back, so it needs several rules where a scorecard has room for
one. Here all points are refitted after each rule. Once the card is full, each rule in turn is taken off, and another is
grown on what the rest leave unexplained.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array
from rulekit.helpers import mean_and_spread
from rulekit_plugins.sources.boost.grower import Grower
from rulekit_plugins.sources.boost.losses import with_ends_pulled_in
from rulekit_plugins.sources.boost.runs import Aim, Grown
from rulekit_plugins.sources.boost.splitting import RIDGE

_PLACES = 12  # as on a default scorecard
_PASSES = 2
_NEWTON_STEPS = 10
_CLOSE_ENOUGH = 0.05  # nats that a further step would gain
_LONGEST_STEP = 2.0  # in log odds or standard deviations
_LEAST_VARIANCE = 1e-6  # of a row, since one with none would count as left out


class _Held(NamedTuple):
    covered: Array
    price: float


class Refit:
    """A sum of rules with its best points. A row's *pattern* has a bit for each place whose rule covers it."""

    def __init__(self, outcomes: Array, weights: Array, is_number: bool) -> None:
        if is_number:
            outcomes = with_ends_pulled_in(outcomes, weights)
            mean, spread = mean_and_spread(outcomes, weights)
            outcomes = (outcomes - mean) / spread
        self._weights, self._weighted, self._is_number = weights, weights * outcomes, is_number
        self._patterns, self._points = np.zeros(len(weights), np.intp), np.zeros(1 + _PLACES)
        self._expected, self._noise = np.zeros(2**_PLACES), 1.0

    def put(self, place: int, covered: Array | None) -> float:
        """Fill or empty a place, and refit. Returns the loss, in nats."""
        self._patterns &= ~(1 << place)
        self._points[1 + place] = 0
        if covered is not None:
            self._patterns |= covered.astype(np.intp) << place
        weights, sums = np.bincount(self._patterns, self._weights), np.bincount(self._patterns, self._weighted)
        seen = np.flatnonzero(weights)
        design = ((2 * seen[:, None] + 1) >> np.arange(1 + _PLACES) & 1).astype(float)
        weights, sums = weights[seen], sums[seen]
        self._fit(design, weights, sums)
        scores = design @ self._points
        self._expected[seen] = self._predict(scores)[0]
        if not self._is_number:
            return float(weights @ np.logaddexp(0, scores) - sums @ scores)
        self._noise = max(1 - scores @ (2 * sums - weights * scores) / weights.sum(), _LEAST_VARIANCE)
        return float(weights.sum() * math.log(self._noise) / 2)

    def write_sums(self, sign: int, sums: Array) -> None:
        expected = self._expected[self._patterns]
        sums["gradient"] = (self._weighted - self._weights * expected) * (sign / math.sqrt(self._noise))
        sums["curvature"] = self._weights * (1 if self._is_number else expected * (1 - expected) + _LEAST_VARIANCE)

    def _fit(self, design: Array, weights: Array, sums: Array) -> None:
        ridge = np.append(0, np.full(_PLACES, RIDGE * self._noise))
        for _ in range(_NEWTON_STEPS):
            expected, slopes = self._predict(design @ self._points)
            descent = (sums - weights * expected) @ design - ridge * self._points
            step = np.linalg.solve((design.T * (weights * slopes)) @ design + np.diag(ridge), descent)
            self._points += step if self._is_number else step / max(np.abs(step).max() / _LONGEST_STEP, 1)
            if self._is_number or descent @ step < 2 * _CLOSE_ENOUGH:
                return

    def _predict(self, scores: Array) -> tuple[Array, Array]:
        if self._is_number:
            return scores, np.ones(len(scores))
        chances = 0.5 + 0.5 * np.tanh(scores / 2)
        return chances, chances * (1 - chances) + _LEAST_VARIANCE


def grow_card(grower: Grower, refit: Refit, aims: tuple[Aim, ...]) -> Iterator[Grown]:
    """Every rule that was worth its price."""
    held: dict[int, _Held] = {}
    for _ in range(_PASSES):
        for place in range(_PLACES):
            refit.put(place, None)
            rivals = [held[place]] if place in held else []
            for aim in aims:
                refit.write_sums(aim.sign, grower.sums)
                tests, pays = grower.grow(aim.sign, grower.max_length)
                if pays:
                    rivals.append(_Held(grower.covered, grower.price * len(tests)))
                    yield Grown(tests, aim.then)
            if not rivals:
                break
            costs = np.round([refit.put(place, rival.covered) + rival.price for rival in rivals], 6)
            held[place] = rivals[int(costs.argmin())]
            if held[place] is not rivals[-1]:
                refit.put(place, held[place].covered)
