"""From the chosen rules to the model, with each line's rates or mean taken from all training rows."""

import numpy as np

import rulekit
from rulekit import Array
from rulekit.helpers import without_noise
from rulekit.optimising import is_never_negative
from rulekit_plugins.selectors.risk.lines import AMOUNT, WEIGHT, smoothed
from rulekit_plugins.selectors.risk.objective import Objective


def model_of(objective: Objective, rules: rulekit.RuleSet, sums: Array) -> rulekit.RuleSet:
    """`rules` open with the pinned ones, and `sums` are those of their lines and the default."""
    table, outcome, target = objective.table, objective.outcome, str(objective.table.target)
    sums = without_noise(_without_empty_lines(sums))
    terms = objective.terms(rules, len(objective.pinned))
    if outcome.is_number:
        means = objective.mean + objective.spread * sums[:, AMOUNT] / sums[:, WEIGHT]
        if is_never_negative(table):  # a line of zeros may come out a rounding error below
            means = means.clip(min=0)
        return rulekit.MeanList(rules, means[_in_order(means, terms)], target).rounded()
    counts = np.vectorize(smoothed)(sums, sums.sum(axis=1, keepdims=True), outcome.shares)
    rates = counts / counts.sum(axis=1, keepdims=True)
    rates = rates[_in_order(rates[:, outcome.positive], terms)]
    labels = None
    if objective.class_weights is not None:
        labels = [table.classes[index] for index in (rates * objective.class_weights).argmax(axis=1)]
    positive = table.classes[outcome.positive] if len(table.classes) == 2 else None
    return rulekit.RiskList(rules, rates, table.classes, target, positive, labels).rounded()


def _without_empty_lines(sums: Array) -> Array:
    """Pinned rules can leave a line no rows. It takes after the next line that has some, or else the last."""
    filled = np.flatnonzero(sums.any(axis=1))
    return np.asarray(sums[filled[np.minimum(np.searchsorted(filled, np.arange(len(sums))), len(filled) - 1)]])


def _in_order(levels: Array, terms: Array) -> Array:
    """For each line, the one whose outcome it gives. That is itself, unless it is empty or tied but for rounding."""
    given = np.arange(len(levels))
    for place in reversed(range(len(levels) - 1)):
        if terms["tops"][place]:
            given[place] = given[place + levels[given[place:]].argmax()]
        elif terms["bottoms"][place]:
            given[place] = given[place + levels[given[place:]].argmin()]
    return given
