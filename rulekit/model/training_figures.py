"""Counting the figures that rules remember of their training rows."""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from rulekit.model.rulesets import Model, RuleSet
from rulekit.model.scorecards import Scorecard
from rulekit.model.training import Training
from rulekit.reading.saved import ColumnReading
from rulekit.rules.condition import Condition
from rulekit.table.counting import Summand
from rulekit.table.intervals import mean_and_spread
from rulekit.table.landmarks import quartiles
from rulekit.table.table import Table
from rulekit.values import Array, value_text

MOST_SCORES = 2000
"""The different scores of a scorecard that are tallied one by one. A usual one has under 200."""
_TRACE = 1e-14  # of all rows. Those of a default are a difference, which may leave so much of none
_BANDS = 10  # as is usual for a stability index


def with_training(rules: RuleSet, table: Table) -> RuleSet:
    """A copy with `training`. `rules` have been counted on `table`."""
    tested = rules.tested
    table = table.read_as(tested)
    rows = table.grouped(rules) if isinstance(rules, Model) else table
    conditions = list(dict.fromkeys([*rules.conditions_used(), *_landmarks(tested, table)]))
    passed = table.coverage(one_rule_each(conditions)).sums([Summand()]).by_rule[:, 0]
    fields: dict[str, Any] = {
        "conditions": [
            {"column": each.column, "op": each.op, "value": each.value, "or_missing": each.or_missing, "rows": count}
            for each, count in zip(conditions, passed.tolist(), strict=True)
        ]
    }
    if table.numbers is not None:
        fields |= _of_a_number(rules, rows)
    elif isinstance(rules, Model) or (table.target is not None and len(rules)):
        fields["class_rows"] = dict(zip(map(value_text, table.classes), table.class_totals.tolist(), strict=True))
    if isinstance(rules, Scorecard):
        fields |= _of_scores(rules, rows)
    result = copy.copy(rules)
    result.training = Training(rows=table.total, effective_rows=table.effective_rows, **fields)
    return result


def one_rule_each(conditions: Sequence[Condition]) -> RuleSet:
    """A rule for each condition, in order, so that a counter can count them."""
    ids = np.arange(len(conditions))[:, None]
    return RuleSet(conditions, ids, ids)


def _landmarks(tested: Mapping[str, ColumnReading], table: Table) -> Iterator[Condition]:
    """Tests that show a blanked or rescaled column even where the rules' own conditions pass few rows."""
    for name, reading in tested.items():
        if reading.had_missing:
            yield Condition(name, "is missing")
        yield from quartiles(table.column(name), reading)


def _of_a_number(rules: RuleSet, table: Table) -> dict[str, Any]:
    numbers = np.asarray(table.numbers)
    weights = np.ones(len(table)) if table.weights is None else table.weights
    mean, spread = mean_and_spread(numbers, weights)

    def standard(rows: Table) -> Array:
        return np.asarray((np.asarray(rows.numbers) - mean) / spread)

    summands = [Summand(), Summand(times=standard), Summand(times=lambda rows: standard(rows) ** 2)]
    sums = table.coverage(rules).sums(summands, first=rules.ordered)
    default = [sums.total - sums.by_rule.sum(axis=0)] if rules.ordered else []
    means: list[float | None] = []
    spreads: list[float | None] = []
    for rows, total, squares in [*sums.by_rule, *default, sums.total]:
        has_rows = rows > _TRACE * table.total
        means.append(mean + spread * total / rows if has_rows else None)
        spreads.append(spread * math.sqrt(max(squares / rows - (total / rows) ** 2, 0)) if has_rows else None)
    fields: dict[str, Any] = {"means": means, "spreads": spreads}
    if isinstance(rules, Model):
        errors = numbers - rules.answers(table)["prediction"].to_numpy()
        fields["mean_absolute_error"] = np.average(np.abs(errors), weights=weights)
        fields["root_mean_squared_error"] = math.sqrt(np.average(errors**2, weights=weights))
    return fields


def _of_scores(card: Scorecard, table: Table) -> dict[str, Any]:
    """Bands of about equal size, in which rows with one score stay together."""
    scores, places = np.unique(card.answers(table)["score"].to_numpy(), return_inverse=True)
    rows = table.tally(places, len(scores))
    bands = np.floor(_BANDS * (np.cumsum(rows) - rows / 2) / table.total)
    starts = np.flatnonzero(np.diff(bands, prepend=-1))
    fields = {"band_edges": scores[starts[1:]].tolist(), "band_rows": np.add.reduceat(rows, starts).tolist()}
    if card.classes and len(scores) <= MOST_SCORES:
        by_class = table.tally(2 * places + table.labels, 2 * len(scores)).reshape(-1, 2)
        fields["score_rows"] = list(zip(scores.tolist(), *by_class.T.tolist(), strict=True))
    return fields
