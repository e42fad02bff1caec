"""From effects to the card that is printed: its points, and the order of its rules."""

import itertools
import math

import numpy as np

import rulekit
from rulekit import Array
from rulekit_plugins.selectors.scorecard.fitting import Fit, Loss, SquaredLoss, cost_of
from rulekit_plugins.selectors.scorecard.problem import TOLERANCE

_DIGITS = 3  # of the largest points of a number
_FEWEST_DIGITS = 2  # of the smallest
_MOST_DIGITS = 6  # of the largest, however small the smallest are
_LEAST_MEAN = 1e-3  # of the spread. A smaller one is as good as 0


def whole_points(loss: Loss, fit: Fit, signs: Array, odds: rulekit.Odds) -> tuple[Array, float]:
    """The base and each rule's points, and their cost."""
    origin = np.zeros(len(fit.effects))
    origin[0] = odds.score_at(0)
    return _on_a_grid(loss, fit, signs, origin, math.log(2) / odds.points_to_double)


def short_points(loss: SquaredLoss, fit: Fit, signs: Array) -> tuple[Array, float]:
    """The same in the target's unit. All end at the same decimal place, so that they add up easily."""
    sizes = np.abs(fit.effects[1:][fit.effects[1:] != 0]) * loss.spread
    if not len(sizes):  # the base alone is the mean, which a long tail leaves far below the spread
        sizes = np.array([np.clip(abs(loss.mean), _LEAST_MEAN * loss.spread, loss.spread)])
    largest, smallest = sizes.max(), sizes.min()
    places = min(max(_places(largest, _DIGITS), _places(smallest, _FEWEST_DIGITS)), _places(largest, _MOST_DIGITS))
    origin = np.zeros(len(fit.effects))
    origin[0] = loss.mean / 10.0**-places
    steps, cost = _on_a_grid(loss, fit, signs, origin, 10.0**-places / loss.spread)
    return np.array([float(f"{step:.0f}e{-places}") for step in steps.tolist()]), cost


def _places(size: float, digits: int) -> int:
    return digits - 1 - math.floor(math.log10(size) + TOLERANCE)


def _on_a_grid(loss: Loss, fit: Fit, signs: Array, origin: Array, unit: float) -> tuple[Array, float]:
    """Whole numbers whose effects, (number - origin) * unit, cost little.

    Rounding each alone lets the errors of overlapping rules pile up. So they are rounded in turn,
    and the others make up for each. Then steps of one, in one number or two at once, are taken while any helps.
    """
    exact, hessian = fit.effects / unit + origin, fit.hessian * unit**2
    points = rounded_in_turn(exact, hessian, signs)
    cost, steps = cost_of(loss, fit.cells, (points - origin) * unit), _steps(len(points))
    while True:
        errors = points + steps - exact
        estimates = ((errors @ hessian) * errors).sum(axis=1)
        estimates[((points + steps) * signs < 0).any(axis=1)] = np.inf
        moved = points + steps[(estimates <= estimates.min() + TOLERANCE).argmax()]
        moved_cost = cost_of(loss, fit.cells, (moved - origin) * unit)
        if moved_cost >= cost - TOLERANCE:
            return points, cost
        points, cost = moved, moved_cost


def rounded_in_turn(exact: Array, hessian: Array, signs: Array) -> Array:
    """The base goes last, and takes up what is left."""
    points, freedom = exact.copy(), np.linalg.inv(hessian)
    for term in [*range(1, len(points)), 0]:
        whole = 0.0 if points[term] * signs[term] < 0 else np.round(points[term])
        follows = freedom[term] / freedom[term, term]
        points += follows * (whole - points[term])
        freedom -= np.outer(follows, freedom[term])
        points[term] = whole
    return np.round(points)


def _steps(terms: int) -> Array:
    singles = np.vstack([np.eye(terms), -np.eye(terms)])
    first, second = np.array(list(itertools.combinations(range(len(singles)), 2))).T
    pairs = singles[first] + singles[second]
    return np.vstack([singles, pairs[pairs.any(axis=1)]])


def reading_order(rules: rulekit.RuleSet, points: Array, covers: Array, weights: Array, pinned: int) -> list[int]:
    """Pinned rules come first. Rules on the same columns stand together, like the steps of one question, and the groups
    that move scores most come earliest. `covers` is [group of rows, rule], and `points` are [rule] or [rule, class]."""
    groups: dict[frozenset[str], list[int]] = {}
    for position in range(pinned, len(rules)):
        groups.setdefault(frozenset(each.column for each in rules[position].conditions), []).append(position)
    shares, relative = weights / weights.sum(), points / (np.abs(points).max(initial=0) or 1)

    def influence(group: list[int]) -> float:
        scores = covers[:, group] @ relative[group]
        return round(float(np.sum(shares @ np.abs(scores - shares @ scores))), 9)

    steps = [sorted(group, key=lambda position: rules.if_ids[position].tolist()) for group in groups.values()]
    steps.sort(key=lambda group: (-influence(group), rules.if_ids[group[0]].tolist()))
    return [*range(pinned), *(position for group in steps for position in group)]
