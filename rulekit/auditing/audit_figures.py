"""All that an audit found, as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from rulekit.auditing.batch import Batch
from rulekit.auditing.chance import Limits
from rulekit.auditing.counts import AuditCounts, band_edges, line_count, line_names, over
from rulekit.auditing.drift import (
    Change,
    Expectation,
    column_stability,
    expectations,
    find_drift,
    stability,
    training_blanks,
)
from rulekit.auditing.edits import line_texts
from rulekit.auditing.groups import Grouping
from rulekit.auditing.movements import ColumnWatch, find_movements
from rulekit.auditing.sides import (
    Baseline,
    Present,
    baseline_of,
    clustered_shares,
    positive_class,
    training_metrics,
    widened,
)
from rulekit.measuring.averages import Averages, ratio
from rulekit.measuring.metrics import METRICS
from rulekit.measuring.question import Question
from rulekit.measuring.results import figures, values
from rulekit.measuring.tallies import Tally
from rulekit.measuring.training import BandSums, has_one_score
from rulekit.model.models import Model
from rulekit.table.weights import without_noise
from rulekit.values import Array, Value, value_text

_GROUP_METRICS = ("accuracy", "auc", "false_positive_rate", "false_negative_rate", "r2", "mean_absolute_error")
_TRACE = 1e-12  # of all rows: what rounding may leave of the flagged ones once they have all moved


@dataclass(frozen=True, eq=False, repr=False)
class AuditFigures:
    """Rows are counted by weight. Whatever cannot be known is NaN, and a table that does not apply is empty."""

    rows: float
    labelled_rows: float
    training_rows: float
    positive: Value | None
    stability_index: float
    drift: list[Change]
    limits: dict[str, float]
    scores: pd.DataFrame
    expected: pd.DataFrame
    classes: pd.DataFrame
    rules: pd.DataFrame
    columns: pd.DataFrame
    bands: pd.DataFrame
    groups: pd.DataFrame
    rules_by_group: pd.DataFrame
    movements: pd.DataFrame
    compared_columns: list[str]
    """Those that were searched for `movements`."""
    skipped_columns: list[str]

    @property
    def drifted(self) -> bool | None:
        """None if the rules hold no training figures to compare with."""
        return None if np.isnan(self.training_rows) else bool(self.drift)


def audit_figures(batch: Batch, counts: AuditCounts, watch: ColumnWatch, limits: Limits) -> AuditFigures:
    (rules,), outcome = batch.rule_sets, batch.outcome
    now = Present(rules, counts, outcome)
    before = baseline_of(rules, now.row_weight)
    seen = np.nan_to_num(now.class_shares.value)
    if not now.labelled and isinstance(rules, Model) and rules.classes:
        seen = _predicted_rows(now)
    positive = positive_class([rules], outcome, batch.positive, seen)
    drift = find_drift(before, now, positive, limits) if before else []
    groups = _groups(now, batch.groups)
    return AuditFigures(
        rows=now.rows,
        labelled_rows=now.labelled,
        training_rows=before.rows if before else np.nan,
        positive=None if positive is None else outcome.classes[positive],
        stability_index=stability(before, now) if before else np.nan,
        drift=drift,
        limits=dict(limits),
        scores=_score_table(now, outcome.question(positive)),
        expected=_expected_table(now, expectations(before, now, positive, limits)),
        classes=_class_table(before, now),
        rules=_rule_table(before, now, positive, drift),
        columns=_column_table(before, now, drift),
        bands=_band_table(before, now, positive, drift),
        groups=_group_table(before, now, positive, groups),
        rules_by_group=_rules_by_group(now, groups),
        movements=find_movements(watch, _sizes(groups), limits),
        compared_columns=sorted(watch.columns),
        skipped_columns=sorted(watch.skipped),
    )


def _score_table(now: Present, question: Question) -> pd.DataFrame:
    """A row for each metric. There are none for a plain set, or without labels."""
    found, trained = {}, {}
    if now.tally is not None and isinstance(now.rules, Model):
        found, trained = figures(now.tally, question), training_metrics(now.rules, question)
    lines = [(each.value, each.low, each.high, trained.get(name, np.nan)) for name, each in found.items()]
    return pd.DataFrame(lines, pd.Index(list(found), name="score"), ["value", "low", "high", "training"], float)


def _expected_table(now: Present, found: Sequence[Expectation]) -> pd.DataFrame:
    table = pd.DataFrame(found, columns=Expectation._fields).drop(columns="label")
    if now.outcome.is_number:
        actual = now.clustered_mean.take([0] * len(found))
    else:
        actual = now.clustered_class_shares.take(
            [now.outcome.place(each.label) for each in found if each.label is not None]
        )
    for place, (name, ends) in enumerate(zip(["actual_low", "actual_high"], actual.interval(), strict=True), 3):
        table.insert(place, name, ends)
    return table.set_axis(pd.Index([each.label for each in found], name="class", dtype=object))


def _rule_table(before: Baseline | None, now: Present, positive: int | None, drift: Sequence[Change]) -> pd.DataFrame:
    rules, outcome = now.rules, "mean" if now.outcome.is_number else "rate"
    trained_shares = trained_outcomes = Averages(*np.full((3, line_count(rules)), np.nan))
    if before is not None:
        trained_shares = widened(before.shares, before.dependence.cells)
        trained_outcomes = widened(before.outcomes, before.dependence.outcomes)
    table = pd.DataFrame(
        {
            "text": line_texts(rules),
            "rows": now.lines["rows"].to_numpy(),
            **now.clustered_shares.columns("share"),
            "training_rows": trained_outcomes.weight,
            **trained_shares.columns("training_share"),
            "labelled_rows": now.lines["labelled"].to_numpy(),
            **now.clustered_outcomes.columns(outcome),
            **trained_outcomes.columns(f"training_{outcome}"),
        }
    )
    for line, ends in enumerate(rules.training.intervals[: len(table)] if rules.training else ()):
        table.loc[line, [f"training_{outcome}_low", f"training_{outcome}_high"]] = ends or np.nan
    if isinstance(rules, Model) and rules.gives_actions:
        table["action"] = pd.Series(rules.choices, dtype=object).to_numpy()[rules.choices_at(np.arange(len(table)))]
    if rules.attributes:
        about_default = dict(rules.about_default) if isinstance(rules, Model) else {}
        table["attributes"] = pd.Series([*map(rules.about, range(len(rules))), about_default], dtype=object)
    if isinstance(rules, Model) and rules.classes:
        table["rate_of"] = pd.Series([rules.classes[place] for place in rules.subjects], dtype=object)
    if isinstance(rules, Model) and rules.ordered and (rules.gives_probabilities or not rules.classes):
        lines = np.arange(len(table))
        table["expected"] = (
            rules.probabilities_at(lines)[lines, rules.subjects] if rules.classes else rules.predictions_at(lines)
        )
    table["covered_rows"] = now.counts.covered["rows"]
    table = table.join(_losses(now, now.outcome.question(positive)))
    can_be_hidden = not isinstance(rules, Model) or rules.combine.has_default
    is_hidden = table["rows" if rules.ordered else "rows_affected"].eq(0) & can_be_hidden
    status = np.select([table["covered_rows"] == 0, is_hidden & (table.index < len(rules))], ["dead", "hidden"], "live")
    table.insert(1, "status", status)
    table.insert(2, "hidden_by", pd.Series(_hidden_by(now, status == "hidden"), dtype=object))
    table.index = pd.Index(line_names(rules), name="rule", dtype=object)
    for kind in ("share", outcome):
        table[f"{kind}_drifted"] = table.index.isin([change.rule for change in drift if change.kind == kind])
    return table


def _hidden_by(now: Present, is_hidden: Array) -> list[list[int | str]]:
    """For each line, the rules that take its rows if it is hidden. The one that takes most comes first.

    Ties go by the rules' order, and not by that in which an engine happened to give its sums.
    """
    names, found = line_names(now.rules), [list[int | str]() for _ in is_hidden]
    if now.counts.hiding is not None:
        taken = now.counts.hiding.sort_index()
        for rule, by in taken.index[np.argsort(-without_noise(taken["rows"].to_numpy()), kind="stable")]:
            found[rule] += [names[by]] if is_hidden[rule] else []
    return found


def _losses(now: Present, question: Question) -> pd.DataFrame:
    """What would be lost without each rule, if all the others stayed as they are.

    `rows_affected` would get another prediction or, in a plain set, lose the rule's THEN.
    """
    rules, without = now.rules, now.counts.without.reindex(range(len(now.rules)), fill_value=0)
    table = pd.DataFrame({"rows_affected": without["rows"]})
    if not isinstance(rules, Model):
        return table.assign(right_rows_lost=without["hits"].where(now.lines["labelled"] > 0))
    if not rules.classes:
        squares_about_mean = now.labelled * np.nan_to_num(np.asarray(now.overall_mean.variance).item())
        return table.assign(
            r2_lost=ratio(without["squared_error"], squares_about_mean),
            mean_absolute_error_added=ratio(without["absolute_error"], now.labelled),
        )
    names = ["accuracy", "auc"] if question.positive is None else ["accuracy", "auc", "recall", "precision"]
    lost = np.full((len(rules), len(names)), np.nan)
    if now.tally is not None and now.counts.moved is not None:
        whole = now.counts.of_predictions or now.tally.pooled()
        lost[:] = _metrics_of(whole, question, names)
        for rule in range(len(rules)):
            moved = now.counts.moved.of_group(rule)
            lost[rule] -= _metrics_of(whole + moved.pooled(), question, names) if len(moved.sums) else lost[rule]
    if now.counts.of_predictions is not None:
        lost[:, names.index("auc")] = np.nan
    return table.assign(**{f"{name}_lost": each for name, each in zip(names, lost.T, strict=True)})


def _metrics_of(rows: Tally, question: Question, names: list[str]) -> list[float]:
    found = values(rows, question, [*names, "flagged"] if "precision" in names else names)
    if found.get("flagged", 1) < _TRACE:
        found["precision"] = np.nan
    return [found[name] for name in names]


def _column_table(before: Baseline | None, now: Present, drift: Sequence[Change]) -> pd.DataFrame:
    """For each tested column. Unfamiliar cells are those that `predict` names, so blanks count if training had none."""
    rules, cells = now.rules, now.counts.columns
    had_none = np.array([reading.had_missing is False for reading in rules.tested.values()], bool)
    can_tell = had_none | np.array([(each.values or each.span) is not None for each in rules.tested.values()], bool)
    unfamiliar = (cells["strange"] + cells["blank"] * had_none).where(can_tell).to_numpy()
    names = pd.Index(list(rules.tested), name="column", dtype=object)
    table = {
        "blank_rows": cells["blank"].to_numpy(),
        "blank_share": cells["blank"].to_numpy() / now.rows,
        "training_blank_share": np.where(had_none, 0, training_blanks(rules) / (before.rows if before else np.nan)),
        "unfamiliar_rows": unfamiliar,
        "unfamiliar_share": unfamiliar / now.rows,
        "stability_index": names.map(column_stability(before, now)).to_numpy(float),
        "drifted": names.isin([change.column for change in drift]),
    }
    return pd.DataFrame(table, names)


def _class_table(before: Baseline | None, now: Present) -> pd.DataFrame:
    """For each class: its share of the labelled rows, and how often a model predicts it and finds it."""
    classes, shares = now.outcome.classes, now.clustered_class_shares
    table = pd.DataFrame({"rows": np.nan_to_num(shares.value) * shares.weight, **shares.columns("share")})
    trained = before.class_rows if before else {}
    table["training_share"] = ratio([trained.get(value_text(label), 0) for label in classes], sum(trained.values()))
    if now.counts.tally is not None and classes:
        table["predicted_share"] = _predicted_rows(now) / now.rows
        confusion = now.counts.tally.cells(now.outcome.question(None)).confusion
        table["precision"] = ratio(confusion.diagonal(), confusion.sum(axis=0))
        table["recall"] = ratio(confusion.diagonal(), confusion.sum(axis=1))
    return table.set_axis(pd.Index(classes, name="class", dtype=object))


def _predicted_rows(now: Present) -> Array:
    return over(now.answers, "answer")["rows"].reindex(range(len(now.outcome.classes)), fill_value=0).to_numpy()


def _band_table(before: Baseline | None, now: Present, positive: int | None, drift: Sequence[Change]) -> pd.DataFrame:
    """For each band of scores, lowest first. With a total for each class, a band has the rows that one class wins, and
    its rates are of that class. Other rules have none."""
    model, sums, rows = now.rules, now.counts.band_outcomes, now.bins
    names = ["from_score", "rows", "share", "training_share", "expected", "actual"]
    names += ["training_expected", "training_actual", "rate_of", "drifted"]
    if not isinstance(model, Model) or model.level_count is not None or before is None or before.bins is None:
        return pd.DataFrame(columns=names).rename_axis("band")
    assert sums is not None and rows is not None
    places = np.arange(len(rows))
    columns, starts = places, np.full(len(rows), np.nan)
    if has_one_score(model):
        columns = np.full(len(rows), positive if model.classes and positive in (0, 1) else 0)
        starts[1:] = band_edges(model)

    def averages(side: BandSums | None) -> list[Array]:
        if side is None or len(side.rows) != len(places):
            return [np.full(len(places), np.nan)] * 2
        return [ratio(each[places, columns], side.rows) for each in (side.expected, side.actual)]

    cells = [starts, rows, rows / now.rows, before.bins / before.rows, *averages(sums), *averages(before.band_outcomes)]
    cells.append(np.array([model.classes[column] if model.classes else None for column in columns], object))
    cells.append(np.isin(places + 1, [change.band for change in drift if change.band is not None]))
    return pd.DataFrame(dict(zip(names, cells, strict=True)), pd.Index(places + 1, name="band"))


class _Group(NamedTuple):
    code: int
    name: str | None
    rows: Present


def _groups(now: Present, grouping: Grouping | None) -> list[_Group]:
    """A group whose rows all weigh nothing is left out."""
    if grouping is None:
        return []
    weights, names = over(now.counts.labels, "group")["rows"], grouping.names
    codes = [code for code in grouping.in_order() if weights.get(code, 0) > 0]
    return [_Group(code, names[code], Present(now.rules, now.counts, now.outcome, code)) for code in codes]


def _sizes(groups: Sequence[_Group]) -> pd.DataFrame:
    """As `find_movements` takes them."""
    lines = [(name, own.rows, own.row_weight * own.dependence.cells) for _, name, own in groups]
    table = pd.DataFrame(lines, [group.code for group in groups], ["name", "rows", "row_weight"], object)
    return table.astype({"rows": float, "row_weight": float})


def _group_table(before: Baseline | None, now: Present, positive: int | None, groups: Sequence[_Group]) -> pd.DataFrame:
    records = [
        {"rows": own.rows, "share": own.rows / now.rows, "labelled_rows": own.labelled}
        | {"stability_index": stability(before, own) if before else np.nan}
        | _of_a_group(own, positive)
        for _, _, own in groups
    ]
    return pd.DataFrame(records, pd.Index([group.name for group in groups], name="group", dtype=object))


def _of_a_group(own: Present, positive: int | None) -> dict[str, float]:
    rules, averages, found = own.rules, {}, {}
    if not isinstance(rules, Model):
        averages["covered_share"] = clustered_shares(own.answers, 1).take(0)
    elif not rules.classes:
        found["predicted_mean"] = own.answers["predicted"].sum() / own.rows
    elif positive is not None:
        averages["positive_rate"] = clustered_shares(own.answers, positive + 1).take(positive)
    if own.outcome.is_number:
        averages["actual_mean"] = own.clustered_mean.take(0)
    elif positive is not None:
        averages["actual_rate"] = own.clustered_class_shares.take(positive)
    for name, each in averages.items():
        found |= {column: float(value) for column, value in each.columns(name).items()}
    if own.tally is not None:
        question = own.outcome.question(positive)
        names = [name for name in _GROUP_METRICS if METRICS[name].applies(question)]
        for name, figure in figures(own.tally, question, names).items():
            found |= {name: figure.value, f"{name}_low": figure.low, f"{name}_high": figure.high}
    return found


def _rules_by_group(now: Present, groups: Sequence[_Group]) -> pd.DataFrame:
    tables = [
        pd.DataFrame(
            {
                "group": pd.Series(name, own.lines.index, object),
                "rule": line_names(now.rules),
                "rows": own.lines["rows"],
                "share": own.shares.value,
                **own.clustered_outcomes.columns("mean" if now.outcome.is_number else "rate"),
            }
        )
        for _, name, own in groups
    ]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
