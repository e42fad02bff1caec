"""A change since training, and how far to trust the training figure that it is measured from."""

from typing import Literal, NamedTuple

import numpy as np

from rulekit.auditing.counting.lines import line_count
from rulekit.auditing.statistics import chance
from rulekit.auditing.statistics.samples import Sample, ratio
from rulekit.model.rulesets import RuleSet
from rulekit.values import Array, Value


class Change(NamedTuple):
    """One figure that has drifted. The first four kinds are of a column, and the next three of a rule."""

    kind: Literal["blank", "unfamiliar", "values", "suspect", "share", "rate", "mean", "outcome", "stability"]
    training: float
    now: float
    p_value: float
    """Before the correction for the number of tests."""
    column: str | None = None
    condition: str | None = None
    rule: int | str | None = None
    label: Value | None = None
    """The class, where the overall outcome has drifted."""


def discounted(before: Sample, now: Sample, row_weight: float, conditions: Array | float = 0) -> tuple[Sample, Sample]:
    """Both sides as the weaker evidence that they may be. `row_weight` is that of all the new rows.

    The rules were fitted to the training rows, and where weights are now heavier than overall, they probably were then.
    Where they are lighter, a few heavy rows may be absent by luck, so that earns nothing.
    """
    heaviness = np.fmax(ratio(now.weight, now.evidence) / row_weight, 1)
    return (
        before._replace(evidence=before.evidence / heaviness / (1 + chance.OPTIMISM_A_CONDITION * conditions)),
        now._replace(evidence=now.weight / row_weight / heaviness),
    )


def conditions_of_lines(rules: RuleSet) -> Array:
    """For each line, with both ends of a range counted. A default counts as the longest rule."""
    lengths = (rules.if_ids >= 0).sum(axis=1)
    return np.append(lengths, lengths.max(initial=0))[: line_count(rules)]


def conditions_behind_outcomes(rules: RuleSet) -> Array:
    """A list's rule is left the rows that those above chose not to take, so it inherits some of their luck, which
    partly cancels out. A default is left what every rule chose not to take, and inherits it all."""
    lengths = conditions_of_lines(rules)[: len(rules)]
    above = np.cumsum(lengths) - lengths
    return np.append(lengths + np.sqrt(above) * rules.ordered, lengths.sum())[: line_count(rules)]
