"""What rules say of each row of a part, beside what is true of it."""

import numpy as np
import pandas as pd

from rulekit.host.overview.fit import predicted_classes
from rulekit.host.unseen.splitting import Part
from rulekit.model.outcomes import probability_names
from rulekit.model.rulesets import Model, RuleSet
from rulekit.table.coverage import unpack_bits
from rulekit.table.table import Table
from rulekit.values import Array, Value

MOST_RULES = 1000
"""Of a plain set. The work grows with rules times rows, so a larger set is judged by a random sample of its rules."""


def answers_for(rules: RuleSet, table: Table, positive: Value | None) -> pd.DataFrame:
    """A line for each row of the table.

    A model gives `actual` and `predicted`: numbers, or positions in the table's classes. With a `positive` class it
    also gives `score`. A plain set gives `covering`, the rules that cover the row; `right`, those whose THEN holds;
    and `expected`, how many would hold if IF had no bearing on THEN.
    """
    if not isinstance(rules, Model):
        return _of_set(rules, table)
    answers = rules.answers(table)
    if not rules.classes:
        return pd.DataFrame({"actual": table.numbers, "predicted": answers["prediction"].to_numpy(np.float64)})
    result = pd.DataFrame({"actual": table.labels, "predicted": predicted_classes(answers, table)})
    if positive is not None:
        result["score"] = answers[probability_names([positive])[0]].to_numpy()
    return result


def within(part: Part, answers: pd.DataFrame, copies: Array | None, fit: int = 0) -> pd.DataFrame:
    """The part's lines of the whole table's `answers`, each with its `weight`, its `repeats` and the `fit` that
    answered. If the table has copies, `copy` is a number that they share."""
    rows = part.rows
    result = answers.iloc[rows].assign(weight=part.weights, repeats=part.repeats[rows], fit=fit)
    return result if copies is None else result.assign(copy=copies[rows])


def _of_set(rules: RuleSet, table: Table) -> pd.DataFrame:
    if len(rules) > MOST_RULES:
        rules = rules.take(np.sort(np.random.default_rng(0).choice(len(rules), MOST_RULES, replace=False)))
    coverage = table.coverage(rules)
    counts = coverage.counts()
    shares = counts.then / counts.total
    covering, right, expected = np.zeros((3, len(table)))
    for some, rows, bits in coverage.blocks():
        for of_rule, share in zip(bits, shares[some], strict=True):
            covered = _row_numbers(of_rule, rows)
            covering[covered] += 1
            expected[covered] += share
    for _, rows, bits in coverage.blocks(correct=True):
        for of_rule in bits:
            right[_row_numbers(of_rule, rows)] += 1
    return pd.DataFrame({"covering": covering, "right": right, "expected": expected})


def _row_numbers(bits: Array, rows: slice) -> Array:
    return np.asarray(rows.start + np.flatnonzero(unpack_bits(bits, rows.stop - rows.start)))
