"""The best points for given rules, before rounding, by Newton's method.

Points are *effects* here: the base and then each rule's, in the units of the loss's scores. Each rule's effect pays
shrinkage * (sqrt(1 + 4 effect^2) - 1) / 4. Near zero that is a ridge, which steadies rules that cover few rows. Far
from zero it is a straight line: a rule that separates the classes still gets finite points, but little is gained by
spreading them over several near copies of it, as it would be under a ridge.
"""

from typing import NamedTuple

import numpy as np

from rulekit import Array
from rulekit_plugins.selectors.scorecard.cells import Cells
from rulekit_plugins.selectors.scorecard.losses import Loss

_BEND = 0.5  # the effect at which the ridge gives way to the line
_CONVERGED = 1e-9  # nats that a further step would gain
_LONGEST_STEP = 3.0  # Newton's step overshoots wildly where a class is rare
_MOST_STEPS, _MOST_HALVINGS = 200, 40


class Fit(NamedTuple):
    cells: Cells
    effects: Array
    cost: float  # the loss plus the shrinkage
    hessian: Array  # of the cost


def cost_of(loss: Loss, cells: Cells, effects: Array) -> float:
    sizes = _BEND * (np.hypot(_BEND, effects[1:]) - _BEND)
    return loss.total(cells, cells.design @ effects) + loss.shrinkage * float(sizes.sum())


def fit(loss: Loss, cells: Cells, start: Array, signs: Array) -> Fit:
    """`signs` has 1 for an effect that may not be negative, -1 for one that may not be positive, and else 0."""
    effects = np.where(start * signs < 0, 0, start)
    cost = cost_of(loss, cells, effects)
    for _ in range(_MOST_STEPS):
        descent, hessian = _derivatives(loss, cells, effects)
        step = _newton_step(descent, hessian, signs * (effects == 0))
        if descent @ step < 2 * _CONVERGED:
            break
        step /= max(np.abs(step).max() / _LONGEST_STEP, 1)
        for _ in range(_MOST_HALVINGS):
            moved = effects + step
            moved[moved * signs < 0] = 0
            if (moved_cost := cost_of(loss, cells, moved)) < cost:
                break
            step /= 2
        else:  # what is left to gain is below the precision of the cost
            break
        effects, cost = moved, moved_cost
    return Fit(cells, effects, cost, hessian)


def _derivatives(loss: Loss, cells: Cells, effects: Array) -> tuple[Array, Array]:
    """Minus the cost's gradient, and its Hessian."""
    expected, slopes = loss.expected(cells.design @ effects)
    weights, lengths = cells.weights / loss.noise, np.hypot(1, effects / _BEND)
    pulls = loss.shrinkage / lengths
    pulls[0] = 0
    hessian = (cells.design.T * (weights * slopes)) @ cells.design
    hessian.flat[:: len(effects) + 1] += pulls / lengths**2
    return (weights * (cells.means - expected)) @ cells.design - pulls * effects, hessian


def _newton_step(descent: Array, hessian: Array, limits: Array) -> Array:
    """`limits` has the signs of the effects that stand at zero. Those that would cross it are held there."""
    if not limits.any():
        return np.linalg.solve(hessian, descent)
    free = descent * limits >= 0
    while True:
        step = np.zeros(len(descent))
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], descent[free])
        if not (crossing := step * limits < 0).any():
            return step
        free &= ~crossing
