"""What the lines are to predict, from the options and the table's target."""

from typing import TYPE_CHECKING

import numpy as np

import rulekit
from rulekit import Array
from rulekit.helpers import without_noise
from rulekit_plugins.selectors.risk.lines import Outcome

if TYPE_CHECKING:
    from rulekit_plugins.selectors.risk import Risk


def outcome_of(options: "Risk", table: rulekit.Table) -> Outcome:
    if table.numbers is not None:
        return Outcome(True, np.zeros(2), table.positive_index(options.positive))
    totals = np.bincount(table.labels, table.evidence)
    shares = without_noise(totals / totals.sum())
    if len(table.classes) == 2:
        return Outcome(False, shares, table.positive_index(options.positive))
    classes = f"{table.target!r} has {len(table.classes)} classes"
    if options.falling:
        may_be_number = table.column(str(table.target)).kind == "number"
        raise rulekit.InputError(
            f"A falling list needs two classes or a number, and {classes}. "
            "Set falling=false for a list that gives the rate of each."
            + (" If they are amounts, set 'numeric' to true." if may_be_number else "")
        )
    if options.positive is not None or table.options.positive is not None:
        raise rulekit.InputError(f"'positive' has no effect, since {classes} and each line gives all their rates.")
    return Outcome(False, shares, 0)


def class_weights_of(options: "Risk", table: rulekit.Table, outcome: Outcome) -> Array | None:
    """None if each line is to predict its likeliest class."""
    if not options.class_weight:
        return None
    if outcome.is_number:
        raise rulekit.InputError(f"class_weight needs classes, and {table.target!r} is a number.")
    return table.class_costs(options.class_weight)
