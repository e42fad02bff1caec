"""A smooth curve of points over each column's slots, fitted to all columns together.

Edges that are chosen on the rows themselves chase their noise. Those that are chosen on a smooth curve recur from
sample to sample, and rank new rows better.

A curve is a sum of *shapes*, whose amounts are drawn towards 0. An ordered column has a slope along its ranks and a
step at each cut, and any other slot has a shape of its own. Each column in turn is fitted to what the others leave.
Meanwhile the usual amount of each kind of shape is estimated for that column, by MacKay's rule, and so is that of each
single shape. So a column that tells little fades, and a sharp step stays sharp.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from rulekit import Array
from rulekit_plugins.selectors.scorecard.bands.slots import Slots
from rulekit_plugins.selectors.scorecard.fitting import Loss, SquaredLoss

_SLOPE, _STEP, _VALUE, _APART = range(4)  # kinds of shape. The last is that of a code or of missing cells
_FIRST_VARIANCES = np.array([0.2, 0.05, 0.2, 1.0])  # of each kind's amounts, in log odds or standard deviations
_USUAL_SHARE = 0.5  # of those, which most columns come down to
_WEIGHT_OF_USUAL = 0.5  # in a kind's estimate, as so many shapes that the rows have settled
_WEIGHT_OF_KIND = 4.0  # the same, of its kind in the estimate of a single shape
_LONGEST_STEP = 2.0  # Newton's step overshoots where a class is rare
_LEAST_NOISE = 1e-4  # of a number's variance
_SPARE_VARIANCE = 1.0  # added to each in a test, so that a few rows cannot decide it
_MOST_STEPS_TRIED = 12  # neighbouring cuts part much the same rows, so a column offers luck about so many tries


class Curve:
    """Each array has an entry for each slot. `gradients` and `curvatures` are of the loss, in nats, at `effects`."""

    def __init__(self, slots: Slots, of_rows: Array, weights: Array, shrinkage: float) -> None:
        self.slots, self.of_rows = slots, of_rows
        self.rows = np.bincount(of_rows, weights, slots.missing + 1)
        self.effects, self.gradients, self.curvatures = np.zeros((3, len(self.rows)))
        self._shapes, self._kinds = _shapes_of(slots, self.rows)
        self._first_variances = _FIRST_VARIANCES / shrinkage
        self._of_kinds, self._of_shapes = self._first_variances, np.ones(len(self._kinds))

    @property
    def gain(self) -> float:
        """About how far the loss would rise without it."""
        return 0.5 * float(self.curvatures @ self.effects**2)

    def refit(self) -> Array:
        """Take Newton's step. Returns the change in each slot's effect."""
        curvatures = self.curvatures
        shapes = self._shapes - curvatures @ self._shapes / curvatures.sum()  # the base takes up any mean
        variances = self._of_kinds[self._kinds] * self._of_shapes
        covariance = np.linalg.inv((shapes.T * curvatures) @ shapes + np.diag(1 / variances))
        amounts = covariance @ (shapes.T @ (self.gradients + curvatures * self.effects))
        self._estimate_variances(amounts, settled=1 - covariance.diagonal() / variances)
        change = shapes @ amounts - self.effects
        change /= max(np.abs(change).max() / _LONGEST_STEP, 1)
        change += (self.gradients.sum() - curvatures @ change) / curvatures.sum()
        self.effects = self.effects + change - curvatures @ (self.effects + change) / curvatures.sum()
        self.gradients = self.gradients - curvatures * change
        return np.asarray(change)

    def p_value(self) -> float:
        """The chance that errors would follow the column so closely if it told nothing, by its best of a few tests."""
        curvatures, total = self.curvatures, self.curvatures.sum()
        errors = self.gradients - curvatures * (self.gradients.sum() / total)
        variances = curvatures @ self._shapes**2 - (curvatures @ self._shapes) ** 2 / total
        spare = _SPARE_VARIANCE * np.ptp(self._shapes, axis=0) ** 2
        squares = (errors @ self._shapes) ** 2 / (variances + spare * (self._kinds != _SLOPE) + 1e-12)
        p_values = []
        for kind in np.unique(self._kinds).tolist():
            own = squares[self._kinds == kind]
            tries = min(len(own), _MOST_STEPS_TRIED) if kind == _STEP else len(own)
            p_values.append(_of_the_best(float(special.chdtrc(1, own.max())), tries))
            if kind == _VALUE and len(own) > 2:
                p_values.append(float(special.chdtrc(len(own) - 1, own.sum())))
        return _of_the_best(min(p_values, default=1.0), len(p_values))

    def _estimate_variances(self, amounts: Array, settled: Array) -> None:
        """`settled` is how far the rows, and not its variance, decide each amount: from 0 to 1."""
        squares, counts = (
            np.bincount(self._kinds, each, len(_FIRST_VARIANCES)) for each in (amounts**2 / self._of_shapes, settled)
        )
        usual = _USUAL_SHARE * self._first_variances
        self._of_kinds = (squares + _WEIGHT_OF_USUAL * usual) / (counts + _WEIGHT_OF_USUAL)
        self._of_shapes = (amounts**2 / self._of_kinds[self._kinds] + _WEIGHT_OF_KIND) / (settled + _WEIGHT_OF_KIND)


def _of_the_best(p_value: float, tries: int) -> float:
    return 1.0 if p_value >= 1 else -math.expm1(max(tries, 1) * math.log1p(-p_value))


def _shapes_of(slots: Slots, rows: Array) -> tuple[Array, Array]:
    """[slot, shape], and the kind of each shape."""
    alone, usual = np.eye(len(rows)), slots.usual
    apart = alone[:, usual:][:, rows[usual:] > 0]
    if slots.cuts is None:
        values = alone[:, :usual][:, rows[:usual] > 0]
        return np.hstack([values, apart]), np.repeat([_VALUE, _APART], [values.shape[1], apart.shape[1]])
    padded = rows[:usual] + 0.5  # since the user's cuts may leave a slot empty
    shares = padded / padded.sum()
    places = special.ndtri(np.cumsum(shares) - shares / 2)  # ranks, with more room in the tails
    steps = np.tri(usual, usual - 1, -1) * np.sqrt(np.diff(places))
    ordered = np.column_stack([places, steps])
    ordered = np.pad(ordered - shares @ ordered, [(0, len(rows) - usual), (0, 0)])
    return np.hstack([ordered, apart]), np.repeat([_SLOPE, _STEP, _APART], [1, usual - 1, apart.shape[1]])


class Total:
    """Each row's score by a base and the curves that have been fitted so far."""

    def __init__(self, loss: Loss) -> None:
        mean = float(np.average(loss.outcomes, weights=loss.weights))
        self.loss, self.noise = loss, 1.0
        self.scores = np.full(len(loss.weights), mean if isinstance(loss, SquaredLoss) else special.logit(mean))

    def measure(self, curves: Sequence[Curve]) -> None:
        """Give them their gradients and curvatures."""
        expected, slopes = self.loss.expected(self.scores)
        weights = self.loss.weights / self.noise
        errors, slopes = weights * (self.loss.outcomes - expected), weights * slopes
        for curve in curves:
            curve.gradients = np.bincount(curve.of_rows, errors, len(curve.rows))
            curve.curvatures = np.bincount(curve.of_rows, slopes, len(curve.rows))

    def refit(self, curves: Sequence[Curve]) -> None:
        """Each once, in turn."""
        for curve in curves:
            self.measure([curve])
            self.scores += curve.refit()[curve.of_rows]
        if isinstance(self.loss, SquaredLoss):
            squares = (self.loss.outcomes - self.scores) ** 2
            self.noise = max(float(np.average(squares, weights=self.loss.weights)), _LEAST_NOISE)
