"""All that a comparison found, as numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rulekit.auditing.changes import NOTHING, SIDES, ComparisonCounts, actions_of, rule_names, thens_of
from rulekit.auditing.counts import of_group, over
from rulekit.auditing.edits import edits
from rulekit.auditing.groups import Grouping
from rulekit.auditing.sides import clustered_shares, positive_class
from rulekit.auditing.target import UNLABELLED, BatchTarget
from rulekit.measuring.averages import ratio
from rulekit.measuring.question import Question
from rulekit.measuring.results import Difference, differences
from rulekit.measuring.tallies import Tally
from rulekit.model.models import Model
from rulekit.model.sets import RuleSet
from rulekit.rules.condition import format_conditions
from rulekit.values import Array, Value


@dataclass(frozen=True, eq=False, repr=False)
class ComparisonFigures:
    """Rows are counted by weight. Whatever cannot be known is NaN, and a table that does not apply is empty."""

    rows: float
    labelled_rows: float
    changed_rows: float
    positive: Value | None
    likelier_rows: float
    """That the new model gives a higher probability of `positive`, whether or not their prediction changes."""
    less_likely_rows: float
    rules: pd.DataFrame
    moves: pd.DataFrame
    pairs: pd.DataFrame
    scores: pd.DataFrame
    groups: pd.DataFrame


def comparison_figures(
    rule_sets: list[RuleSet],
    counts: ComparisonCounts,
    outcome: BatchTarget,
    groups: Grouping | None,
    named: Value | None,
) -> ComparisonFigures:
    totals, classes = counts.totals.reset_index(), outcome.classes
    seen = class_rows(counts, outcome)
    if not seen.any() and counts.predicted is not None:
        seen = over(counts.predicted, "old")["rows"].reindex(range(len(classes)), fill_value=0).to_numpy()
    positive = positive_class(rule_sets, outcome, named, seen)
    rows = totals["rows"].sum()
    moves, pairs = (_moves(rule_sets, counts, outcome, positive, rows, keys) for keys in ([], ["old_rule", "new_rule"]))
    likelier = less_likely = np.nan
    if counts.probabilities is not None and positive is not None:
        likelier, less_likely = counts.probabilities.reindex([positive], fill_value=0).iloc[0]
    question = outcome.question(positive)
    return ComparisonFigures(
        rows=rows,
        labelled_rows=totals["rows"][totals["label"] != UNLABELLED].sum(),
        changed_rows=totals["rows"][totals["changed"] == 1].sum(),
        positive=None if positive is None else classes[positive],
        likelier_rows=likelier,
        less_likely_rows=less_likely,
        rules=edits(*rule_sets),
        moves=moves,
        pairs=pairs,
        scores=_paired(counts, question),
        groups=_groups(counts, question, groups),
    )


def class_rows(counts: ComparisonCounts, outcome: BatchTarget) -> Array:
    return over(counts.totals, "label")["rows"].reindex(range(len(outcome.classes)), fill_value=0).to_numpy()


def _moves(
    rule_sets: list[RuleSet],
    counts: ComparisonCounts,
    outcome: BatchTarget,
    positive: int | None,
    total: float,
    rule_keys: list[str],
) -> pd.DataFrame:
    """A row for each way in which answers change, or for each such way and pair of rules. The largest is first."""
    old, new = rule_sets
    cells = counts.moves.reset_index()
    rows, labels = cells["rows"], cells["label"]
    cells["labelled_rows"] = rows * (labels != UNLABELLED)
    if not isinstance(old, Model):
        cells["borne_out_rows"] = rows * (labels == 1)
    elif actions_of(old, new):
        cells["positive_rows"] = rows * (labels == positive)
    elif old.classes:
        cells = cells.assign(**{f"{side}_right_rows": rows * (labels == cells[side]) for side in SIDES})
    apart = ["old", "new", *rule_keys]
    table = cells.drop(columns=list({"group", "label", "old_rule", "new_rule"} - {*apart})).groupby(apart).sum()
    table = table[table["rows"] > 0].sort_values("rows", ascending=False, kind="stable").reset_index()
    table.insert(len(apart) + 1, "share", table["rows"] / total)
    for key, rules in zip(rule_keys, rule_sets, strict=False):
        table[key] = _named(table[key], rule_names(rules))
    if isinstance(old, Model) and not old.classes:
        return _as_means(table)
    answers: list[Any] = actions_of(old, new) or outcome.classes
    if not isinstance(old, Model):
        answers = [format_conditions(then) for then in thens_of(old, new)]
    return table.assign(**{side: _named(table[side], answers) for side in SIDES})


def _named(places: "pd.Series[int]", names: list[Any]) -> "pd.Series[Any]":
    return pd.Series([None if place == NOTHING else names[place] for place in places], places.index, object)


def _as_means(table: pd.DataFrame) -> pd.DataFrame:
    """The moves of a number go up or down, and their sums become means."""
    table.insert(0, "direction", np.where(table.pop("new") > table.pop("old"), "up", "down"))
    for name in ("old", "new"):
        table[f"{name}_mean"] = table.pop(f"{name}_sum") / table["rows"]
    table["actual_mean"] = ratio(table.pop("actual_sum"), table["labelled_rows"])
    for name in ("old", "new"):
        table[f"{name}_mean_absolute_error"] = ratio(table.pop(f"{name}_error_sum"), table["labelled_rows"])
    return table


def _groups(counts: ComparisonCounts, question: Question, grouping: Grouping | None) -> pd.DataFrame:
    if grouping is None:
        return pd.DataFrame().rename_axis("group")
    weights, records = over(counts.totals, "group")["rows"], []
    order = [group for group in grouping.in_order() if weights.get(group, 0) > 0]
    for group in order:
        totals = over(of_group(counts.totals, group), "changed", "cluster")
        record = {"rows": weights[group], "changed_rows": over(totals, "changed")["rows"].get(1, 0.0)}
        share = clustered_shares(totals, 2).take(1)
        record |= {name: float(value) for name, value in share.columns("changed_share").items()}
        if counts.predicted is not None and question.positive is not None:
            for side in SIDES:
                rows = over(of_group(counts.predicted, group), side)["rows"]
                record[f"{side}_positive_rate"] = rows.get(question.positive, 0) / weights[group]
        for name, scores in _paired(counts, question, group).iterrows():
            record |= {f"{name!s}_{figure!s}": value for figure, value in scores.items()}
        records.append(record)
    return pd.DataFrame(records, pd.Index([grouping.names[group] for group in order], name="group", dtype=object))


def _paired(counts: ComparisonCounts, question: Question, group: int | None = None) -> pd.DataFrame:
    """A row for each metric that these rows can give. `low` and `high` bound the difference, new less old."""
    wanted: list[tuple[Tally, Question, list[str] | None]] = [(counts.tally, question, None)]
    if counts.covered is not None:
        wanted = [(counts.covered, Question(), ["covered"]), (counts.tally, Question(), ["borne_out"])]
    found: dict[str, Difference] = {}
    for whole, asked, names in wanted:
        own = whole if group is None else whole.of_group(group)
        found |= differences(own, asked, names) if own.rows > 0 else {}
    return pd.DataFrame(list(found.values()), pd.Index(list(found), name="score"), Difference._fields, dtype=float)
