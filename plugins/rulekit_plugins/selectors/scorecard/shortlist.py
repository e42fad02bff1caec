"""Pools too large to hold as bitsets. The search works on a shortlist, which passes over the pool renew."""

from collections.abc import Callable

import numpy as np

from rulekit import Array
from rulekit_plugins.selectors.scorecard.cells import sums_over_rules
from rulekit_plugins.selectors.scorecard.moves import Estimates, cell_values
from rulekit_plugins.selectors.scorecard.problem import TOLERANCE, Card, Problem

_MOST_RULES = 1000  # the search passes over all of them at each step
_MOST_BYTES = 256 << 20  # of bitsets
_FEWEST_RULES = 200  # whatever they take: the largest card, and some choice


def capacity(problem: Problem) -> int:
    return min(max(8 * _MOST_BYTES // len(problem.table), _FEWEST_RULES), _MOST_RULES)


def newcomers(whole: Problem, card: Card, refunds: Array, count: int, on_block: Callable[[], None]) -> Array:
    """The candidates that promise most for each place on the card, best first. `refunds` are its rules' prices."""
    loss, values = whole.loss, cell_values(whole.loss, card.fit)
    weighted, one_cell = loss.weights * loss.outcomes, np.zeros(len(loss.weights), np.uint32)
    sums, outcome_sums = np.zeros((len(whole.prices), values.shape[1])), np.zeros(len(whole.prices))
    for some, rows, bits in whole.table.coverage(whole.candidates).blocks():
        sums[some] += sums_over_rules(bits, card.fit.cells.of_row[rows], loss.weights[rows], values)
        outcome_sums[some] += sums_over_rules(bits, one_cell[rows], weighted[rows], np.ones((1, 1)))[:, 0]
        on_block()
    gains = Estimates(whole, card, outcome_sums, sums).gains + np.append(0, refunds)
    ranked = np.argsort(-np.round(gains / TOLERANCE), axis=0, kind="stable")[:count]
    is_open = np.isfinite(np.take_along_axis(gains, ranked, axis=0))
    return np.array(list(dict.fromkeys(ranked[is_open].tolist()))[:count], np.intp)
