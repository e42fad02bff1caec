"""The figures of a rule that is judged on its own, and the columns that stages have added."""

import numpy as np
import pandas as pd

import rulekit
from rulekit.helpers import Counts, Meaning, Ranked
from rulekit_plugins.reporters.html.sheets import Column, figures
from rulekit_plugins.reporters.html.words import amount, count, percent, ratio

_MEASURES = {
    "covered": (count, Meaning("Rows it fits", "The training rows that meet IF.")),
    "correct": (count, Meaning("Rows right", "The training rows that meet both IF and THEN.")),
    "confidence": (percent, Meaning("Confidence", "Of the rows that meet IF, the share that also meet THEN.")),
    "lift": (ratio, Meaning("Lift", "At 2, THEN is twice as common where IF holds as in all rows. At 1, no link.")),
    "support": (percent, Meaning("Support", "The share of all rows that meet both IF and THEN.")),
    "coverage": (percent, Meaning("Coverage", "The share of all rows that meet IF.")),
    "leverage": (amount, Meaning("Leverage", "Support, less what it would be if IF and THEN had no link.")),
    "conviction": (amount, Meaning("Conviction", "How many times as often it would be wrong if there were no link.")),
    "p_value": (amount, Meaning("p-value", "How often luck alone would make one rule look so strong.")),
    "mean": (amount, Meaning("Mean", "The target's average over the rows that meet IF.")),
    "difference": (amount, Meaning("Difference", "The mean, less the target's average over all rows.")),
    "impact": (amount, Meaning("Impact", "The difference times the rows: what they add to the target's total.")),
}
ALONE = ", alone"
"""In a list, it ends the label of a figure that counts every row that the rule fits."""
_UNDEFINED_WITH_NO_ROWS = ("confidence", "lift", "mean", "difference")


def measure(name: str, counts: Counts) -> Column:
    printed, (label, meaning) = _MEASURES[name]
    values = counts.measure(name)
    if name in _UNDEFINED_WITH_NO_ROWS:
        values = np.where(counts.covered > 0, values, np.nan)
    return figures(label, values.tolist(), printed, meaning)


def usual_measures(run: rulekit.Run) -> list[str]:
    """A model has figures of its own, which need room."""
    if run.table.numbers is not None:
        return ["covered", "mean", "difference"]
    if run.rules.decides:
        return ["covered", "confidence", "lift"]
    return ["covered", "correct", "confidence", "lift", "support"]


def added_columns(run: rulekit.Run, rules: rulekit.RuleSet) -> list[Column]:
    """Whatever else `rules` carry, unless a section has already laid it out."""
    laid_out = {name for _, part in run.sections if not part.restates_columns for name in part.shows_columns}
    left_out = {*usual_measures(run), *laid_out, "correct", "support", "confidence"}
    columns, meanings = [], run.meanings
    for name, values in rules.measures.items():
        if name in left_out:
            continue
        printed, usual = _MEASURES.get(name, (_plain, Meaning(name, "")))
        label, meaning = meanings.get(name, usual)
        if run.rules.ordered and name in _MEASURES:
            label += ALONE
        if values.dtype.kind in "iuf":
            columns.append(figures(label, values.tolist(), printed, meaning))
        else:
            cells = ["" if pd.isna(cell) else str(cell) for cell in values]
            order = sorted({cell for cell in values if isinstance(cell, Ranked)})
            columns.append(Column(label, cells, meaning, "words", order=order))
    return columns


def _plain(number: float) -> str:
    """A stranger's column may count rows, so a whole number keeps all its digits."""
    return count(number) if float(number).is_integer() else amount(number)
