"""All that a comparison found, as numbers."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rulekit.auditing.changes import NOTHING, SIDES, ComparisonCounts, rule_names, thens_of
from rulekit.auditing.edits import edits
from rulekit.auditing.groups import Groups
from rulekit.auditing.levels import class_places, gives_probabilities, predictions_at, probabilities_at
from rulekit.auditing.outcome import UNLABELLED, Outcome
from rulekit.auditing.scores import (
    Cells,
    Score,
    Z,
    class_scores,
    number_scores,
    over,
    proportion,
    ratio,
    standard_error,
    term_share,
)
from rulekit.auditing.sides import positive_class
from rulekit.model.rulesets import Model, RuleSet
from rulekit.rules.condition import format_conditions
from rulekit.values import Array, Value

_SAME_PROBABILITY = 1e-9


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
    rule_sets: list[RuleSet], counts: ComparisonCounts, outcome: Outcome, groups: Groups | None, named: Value | None
) -> ComparisonFigures:
    totals, classes = counts.totals.reset_index(), outcome.classes
    seen = class_rows(counts, outcome)
    if not seen.any() and counts.levels is not None:
        levels = over(counts.levels, "old")["rows"]
        seen = np.bincount(_predicted(rule_sets[0], classes, levels.index.to_numpy()), levels, len(classes))
    positive = positive_class(rule_sets, outcome, named, seen)
    rows = totals["rows"].sum()
    moves, pairs = (_moves(rule_sets, counts, outcome, rows, keys) for keys in ([], ["old_rule", "new_rule"]))
    likelier, less_likely = _probability_moves(rule_sets, counts, classes, positive)
    return ComparisonFigures(
        rows=rows,
        labelled_rows=totals["rows"][totals["label"] != UNLABELLED].sum(),
        changed_rows=totals["rows"][totals["changed"]].sum(),
        positive=None if positive is None else classes[positive],
        likelier_rows=likelier,
        less_likely_rows=less_likely,
        rules=edits(*rule_sets),
        moves=moves,
        pairs=pairs,
        scores=paired_scores(rule_sets, counts, classes, positive),
        groups=_groups(rule_sets, counts, classes, positive, groups),
    )


def class_rows(counts: ComparisonCounts, outcome: Outcome) -> Array:
    return over(counts.totals, "label")["rows"].reindex(range(len(outcome.classes)), fill_value=0).to_numpy()


def _predicted(model: RuleSet, classes: list[Value], levels: Array) -> Array:
    assert isinstance(model, Model)
    return np.asarray(class_places(model, classes)[predictions_at(model, levels)])


def _moves(
    rule_sets: list[RuleSet], counts: ComparisonCounts, outcome: Outcome, total: float, rule_keys: list[str]
) -> pd.DataFrame:
    """A row for each way in which answers change, or for each such way and pair of rules. The largest is first."""
    old, new = rule_sets
    cells = counts.moves.reset_index()
    rows, labels = cells["rows"], cells["label"]
    cells["labelled_rows"] = rows * (labels != UNLABELLED)
    if not isinstance(old, Model):
        cells["borne_out_rows"] = rows * (labels == 1)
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
    answers: list[Any] = outcome.classes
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


def _probability_moves(
    models: list[RuleSet], counts: ComparisonCounts, classes: list[Value], positive: int | None
) -> tuple[float, float]:
    if counts.levels is None or positive is None or not all(map(gives_probabilities, models)):
        return np.nan, np.nan
    cells, chances = over(counts.levels, "old", "new").reset_index(), []
    for side, model in zip(SIDES, models, strict=True):
        assert isinstance(model, Model)
        chances.append(probabilities_at(model, cells[side].to_numpy()) @ (class_places(model, classes) == positive))
    rises = chances[1] - chances[0]
    return cells["rows"][rises > _SAME_PROBABILITY].sum(), cells["rows"][rises < -_SAME_PROBABILITY].sum()


def _groups(
    rule_sets: list[RuleSet],
    counts: ComparisonCounts,
    classes: list[Value],
    positive: int | None,
    groups: Groups | None,
) -> pd.DataFrame:
    if groups is None:
        return pd.DataFrame().rename_axis("group")
    weights, records = over(counts.totals, "group")["rows"], []
    order = [group for group in groups.in_order() if weights[group] > 0]
    for group in order:
        tallies = {name: each for name, each in vars(counts).items() if each is not None and name != "unfamiliar"}
        own = dataclasses.replace(
            counts, **{name: each[each.index.isin([group], "group")] for name, each in tallies.items()}
        )
        whole = own.totals.sum()
        changed = own.totals[own.totals.index.isin([True], "changed")].sum()
        record = {"rows": whole["rows"], "changed_rows": changed["rows"]}
        share = proportion(changed["rows"], changed["squares"], whole["rows"], whole["squares"])
        record |= {name: float(value) for name, value in share.columns("changed_share").items()}
        if own.levels is not None and positive is not None:
            for side, model in zip(SIDES, rule_sets, strict=True):
                rows = over(own.levels, side)["rows"]
                is_flagged = _predicted(model, classes, rows.index.to_numpy()) == positive
                record[f"{side}_positive_rate"] = rows[is_flagged].sum() / whole["rows"]
        for name, figures in paired_scores(rule_sets, own, classes, positive).iterrows():
            record |= {f"{name!s}_{figure!s}": value for figure, value in figures.items()}
        records.append(record)
    return pd.DataFrame(records, pd.Index([groups.names[group] for group in order], name="group", dtype=object))


_COLUMNS = ["old", "new", "difference", "low", "high"]


def paired_scores(
    rule_sets: list[RuleSet], counts: ComparisonCounts, classes: list[Value], positive: int | None
) -> pd.DataFrame:
    """A row for each score that these rows can give. `low` and `high` bound the difference, new less old."""
    table: dict[str, list[float]] = {}
    if counts.levels is not None:
        table = _of_classes(rule_sets, counts.levels, classes, positive)
    if counts.covered is not None:
        table["covered"] = _of_a_share(over(counts.covered, "term"))
    terms = None if counts.moments is None else over(counts.moments, "term")
    if terms is not None and terms["sum"]["rows"] > 0:
        if counts.covered is not None:
            table["borne_out"] = _of_a_share(terms)
        else:
            old, new = (number_scores(terms, f"{side}_") for side in SIDES)
            table = {name: _paired(old[name], new[name], terms) for name in old}
    return pd.DataFrame(list(table.values()), pd.Index(list(table), name="score"), _COLUMNS, dtype=float)


def _of_classes(
    models: list[RuleSet], levels: pd.DataFrame, classes: list[Value], positive: int | None
) -> dict[str, list[float]]:
    cells = over(levels, "old", "new", "label").reset_index()
    cells = cells[(cells["label"] != UNLABELLED) & (cells["rows"] > 0)]
    if cells.empty:
        return {}
    labels, rows, squares = (cells[name].to_numpy() for name in ("label", "rows", "squares"))
    old, new = (
        class_scores(Cells.of(model, classes, cells[side].to_numpy(), labels, rows), positive)
        for side, model in zip(SIDES, models, strict=True)
        if isinstance(model, Model)
    )
    return {name: _paired(old[name], new[name], squares, squares / rows) for name in old}


def _of_a_share(terms: pd.DataFrame) -> list[float]:
    old, new = (term_share(terms, side) for side in SIDES)
    return _paired(old, new, terms)


def _paired(old: Score, new: Score, squares: Array | pd.DataFrame, row_weights: Array | None = None) -> list[float]:
    """Where two models differ on a handful of rows, the plain interval is too narrow. So with `row_weights`, the usual
    weight of a row in each cell, the most telling row counts twice in the variance."""
    difference = new.value - old.value
    influence = None if old.influence is None or new.influence is None else new.influence - old.influence
    error = standard_error(influence, squares)
    if influence is not None and row_weights is not None:
        error = float(np.hypot(error, np.abs(influence * row_weights).max()))
    return [old.value, new.value, difference, difference - Z * error, difference + Z * error]
