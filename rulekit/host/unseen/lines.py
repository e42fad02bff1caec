"""Each rule's rows and rate on held-out rows, beside those on the training rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rulekit.model.rulesets import FirstMatch, Model, RuleList, RuleSet
from rulekit.model.scorecards import Scorecard
from rulekit.rules.condition import Condition
from rulekit.table.counting import Summand
from rulekit.table.intervals import mean_interval, rate_interval
from rulekit.table.table import Table
from rulekit.values import Array, Value


def held_out_lines(rules: RuleSet, training: Table, held: Table) -> tuple[pd.DataFrame, str]:
    """A line for each rule, and for a list's default or a scorecard's base; and what its figures mean."""
    is_number = training.numbers is not None
    figure = "mean" if is_number else "rate"
    before, after = (_means(rules, table) if is_number else _rates(rules, table) for table in (training, held))
    lines = pd.DataFrame(
        {
            "training_rows": training.as_counts(before["rows"]),
            "training_share": before["rows"] / training.total,
            f"training_{figure}": before["value"],
            "held_out_rows": held.as_counts(after["rows"]),
            "held_out_share": after["rows"] / held.total,
            f"held_out_{figure}": after["value"],
            "held_out_low": after["low"],
            "held_out_high": after["high"],
        }
    )
    return lines.set_axis(_line_names(rules)), _legend(rules, training)


def _rates(rules: RuleSet, table: Table) -> dict[str, Array]:
    rows, evidence = _sizes(rules, table)
    if isinstance(rules, Model) and rules.positive is not None:
        hits = _sums(rules, table, [_having(table, rules.positive)])[:, 0]
    elif isinstance(rules, RuleList):
        by_class = _sums(rules, table, [_having(table, label) for label in rules.classes])
        hits = by_class[np.arange(len(by_class)), rules.label_ids]
    else:
        hits = table.coverage(rules).counts().correct
    rates = _over(hits, rows)
    low, high = rate_interval(rates, evidence)
    return {"rows": rows, "value": rates, "low": low, "high": high}


def _means(rules: RuleSet, table: Table) -> dict[str, Array]:
    rows, evidence = _sizes(rules, table)
    numbers = np.asarray(table.numbers)
    middle = numbers.mean()  # taken off first, so that the squares keep their digits
    sums, squares = _sums(rules, table, [Summand(times=numbers - middle), Summand(times=(numbers - middle) ** 2)]).T
    means = _over(sums, rows)
    low, high = mean_interval(middle + means, _over(squares, rows) - means**2, evidence)
    return {"rows": rows, "value": middle + means, "low": low, "high": high}


def _sizes(rules: RuleSet, table: Table) -> tuple[Array, Array]:
    """Each line's rows by weight, and how many rows of equal weight would tell as much."""
    rows = _sums(rules, table, [Summand()])[:, 0]
    if table.weights is None:
        return rows, rows
    importance = table.weights if table.counts is None else table.weights / table.counts
    return rows, _over(rows**2, _sums(rules, table, [Summand(times=importance)])[:, 0])


def _sums(rules: RuleSet, table: Table, summands: Sequence[Summand]) -> Array:
    """[line, summand]"""
    if isinstance(rules, FirstMatch):
        return table.coverage(rules).add_up_first(summands)
    sums = table.coverage(rules).sums(summands)
    return np.vstack([sums.total, sums.by_rule]) if isinstance(rules, Scorecard) else sums.by_rule


def _having(table: Table, label: Value) -> Summand:
    return Summand([Condition(str(table.target), "==", label)])


def _over(above: Array, below: Array) -> Array:
    return np.asarray(above / np.where(below > 0, below, np.nan))


def _line_names(rules: RuleSet) -> pd.Index:
    numbers = pd.RangeIndex(1, len(rules) + 1, name="rule")
    if isinstance(rules, Scorecard):
        return pd.Index(["base", *numbers], name="rule")
    return pd.Index([*numbers, "default"], name="rule") if isinstance(rules, FirstMatch) else numbers


def _legend(rules: RuleSet, table: Table) -> str:
    rows = "that a line is the first to fit" if rules.ordered else "that a line fits"
    if table.numbers is not None:
        figure = f"their mean {table.target}"
    elif isinstance(rules, Model) and rules.positive is not None:
        figure = f"the share of them with {table.thens[table.class_index(rules.positive)]}"
    else:
        figure = "the share of them that it gets right"
    return f"'Held out' gives the held-out rows {rows}, and {figure}, against the same in training."
