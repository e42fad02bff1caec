"""Which class the figures of flagging are about."""

from collections.abc import Sequence

import numpy as np

from rulekit.auditing.batch.outcome import Outcome
from rulekit.auditing.statistics.baseline import baseline_of
from rulekit.model.rulesets import Model, RuleSet
from rulekit.values import Array, Value, value_text


def positive_class(rule_sets: Sequence[RuleSet], outcome: Outcome, named: Value | None, seen: Array) -> int | None:
    """As in `evaluate`: the class that is named now or was in training, or else the rarer of two.

    `seen` has the rows of each class: the labelled ones or, failing those, the ones that are predicted to be of it.
    """
    if not outcome.classes:
        return None
    stated = [rules.positive for rules in rule_sets if isinstance(rules, Model)]
    for label in (named, *stated, *(rules.reading.options.positive for rules in rule_sets)):
        if label is not None:
            return outcome.place(label)
    baseline = baseline_of(rule_sets[0], 1)
    if baseline and len(baseline.class_rows) == 2 == outcome.known:
        seen = np.array([baseline.class_rows.get(value_text(label), 0) for label in outcome.classes[:2]])
    return int(seen[1] <= seen[0]) if len(seen) == 2 else None
