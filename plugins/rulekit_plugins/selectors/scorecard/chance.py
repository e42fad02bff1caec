"""Two tests against luck, which set the defaults.

Among many rules on pure noise the best always looks good, so one test asks whether any candidate stands out by more
than the number of rules of its form can explain. But real tables often hold many weak effects, none of which would
pass. So the other asks whether the columns, taken together, still tell something about what a card gets wrong. It
tries each column once, in a way that is fixed beforehand, and so has no search to pay for.
"""

import math

import numpy as np
from scipy import special

import rulekit
from rulekit import Array
from rulekit.helpers import Column
from rulekit.optimising import beats_luck
from rulekit_plugins.selectors.scorecard.fitting import Fit
from rulekit_plugins.selectors.scorecard.losses import Loss

_MARGIN = 0.6  # beyond Bonferroni's bound, in logs of the rows: more rows can afford a stricter test
_LEAST_P_VALUE = 1e-3  # of one column: further out, a few rows could break the normal approximation
_LEAST_LEFT = 1e-3  # of a column's variance: with less, the card's rules already spell the column out
_SPARE_VARIANCE = 1.0  # added to each value's, so that a value with a few rows counts for little


def some_rule_stands_out(table: rulekit.Table, candidates: rulekit.RuleSet) -> bool:
    return beats_luck(table, candidates, _MARGIN * math.log(table.effective_rows))


def p_value_of_errors(table: rulekit.Table, loss: Loss, fit: Fit) -> float:
    """The chance of errors that follow the columns as closely, if they were noise. This is Fisher's combined test."""
    errors = _Errors(loss, fit)
    p_values = np.array([p_value for name in table.features for p_value in errors.p_values(table.column(name))])
    if not len(p_values):
        return 1.0
    return float(special.chdtrc(2 * len(p_values), -2 * np.log(p_values.clip(min=_LEAST_P_VALUE)).sum()))


class _Errors:
    """A card's errors on each row, without what refitting its points would remove."""

    def __init__(self, loss: Loss, fit: Fit) -> None:
        cells = self._cells = fit.cells
        errors, variances = loss.errors((cells.design @ fit.effects)[cells.of_row])
        errors, self._variances = errors * loss.weights, variances * loss.weights
        shared = (cells.design.T * np.bincount(cells.of_row, self._variances)) @ cells.design
        self._inverse = np.linalg.pinv(shared, hermitian=True)
        refitted = cells.design @ (self._inverse @ self._by_term(errors))
        self._errors = errors - self._variances * refitted[cells.of_row]

    def p_values(self, column: Column) -> list[float]:
        """A score test of a trend over an ordered column's ranks, or of differences between a nominal one's values."""
        places = column.codes.astype(np.intp) + 1  # missing cells come first
        error, variance = np.bincount(places, self._errors), np.bincount(places, self._variances)
        if np.count_nonzero(variance) < 2:
            return []
        if not column.is_ordered and np.count_nonzero(variance) > 2:
            padded = variance + _SPARE_VARIANCE
            freedom = max(float((variance / padded) @ (1 - variance / variance.sum())), 1)
            return [special.chdtrc(freedom, (error**2 / padded).sum())]
        shares = variance / variance.sum()
        ranks = np.cumsum(shares) - shares / 2 - 0.5
        whole, shared = ranks**2 @ variance, self._by_term(ranks[places] * self._variances)
        left = whole - shared @ self._inverse @ shared
        return [special.chdtrc(1, (ranks @ error) ** 2 / left)] if left > _LEAST_LEFT * whole else []

    def _by_term(self, values: Array) -> Array:
        """Their sums over all rows, then over each rule's."""
        return np.asarray(np.bincount(self._cells.of_row, values) @ self._cells.design)
