"""All that an audit found, as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rulekit.auditing.counts import AuditCounts, line_count, subjects
from rulekit.auditing.drift import Change, find_drift, line_names, stability
from rulekit.auditing.groups import Groups
from rulekit.auditing.levels import predictions_at
from rulekit.auditing.outcome import UNLABELLED, Outcome
from rulekit.auditing.scores import Sample, class_scores, over, ratio
from rulekit.auditing.sides import Baseline, Present, baseline_of, positive_class, training_scores
from rulekit.model.rulesets import Model, RuleSet
from rulekit.values import Value, value_text


@dataclass(frozen=True, eq=False, repr=False)
class AuditFigures:
    """Rows are counted by weight. Whatever cannot be known is NaN, and a table that does not apply is empty."""

    rows: float
    labelled_rows: float
    training_rows: float
    positive: Value | None
    stability_index: float
    drift: list[Change]
    scores: pd.DataFrame
    classes: pd.DataFrame
    rules: pd.DataFrame
    columns: pd.DataFrame
    bands: pd.DataFrame
    groups: pd.DataFrame
    rules_by_group: pd.DataFrame

    @property
    def drifted(self) -> bool | None:
        """None if the rules hold no training figures to compare with."""
        return None if np.isnan(self.training_rows) else bool(self.drift)


def audit_figures(
    rules: RuleSet, counts: AuditCounts, outcome: Outcome, groups: Groups | None, named_positive: Value | None
) -> AuditFigures:
    now = Present(rules, counts, outcome)
    before = baseline_of(rules, now.row_weight)
    seen = np.nan_to_num(now.class_shares.value)
    if not now.labelled and isinstance(rules, Model) and rules.classes:
        seen = np.bincount(predictions_at(rules, now.levels["level"].to_numpy()), now.levels["rows"], len(seen))
    positive = positive_class([rules], outcome, named_positive, seen)
    drift = find_drift(before, now) if before else []
    trained = training_scores(rules, positive) if isinstance(rules, Model) else {}
    by_group, rules_by_group = group_tables(before, now, positive, groups)
    return AuditFigures(
        rows=now.rows,
        labelled_rows=now.labelled,
        training_rows=before.rows if before else np.nan,
        positive=None if positive is None else outcome.classes[positive],
        stability_index=stability(before, now) if before else np.nan,
        drift=drift,
        scores=now.scores(positive).join(pd.Series(trained, name="training", dtype=float)),
        classes=class_table(before, now),
        rules=rule_table(before, now, positive, drift),
        columns=column_table(before, now, drift),
        bands=band_table(before, now),
        groups=by_group,
        rules_by_group=rules_by_group,
    )


_GROUP_SCORES = ("accuracy", "auc", "false_positive_rate", "false_negative_rate", "r2", "mean_absolute_error")


def line_texts(rules: RuleSet) -> list[str]:
    """Each rule as it is printed, and then a list's default or what is left over by alerts."""
    if not isinstance(rules, Model):
        frame = rules.to_frame()
        return [f"IF {left} THEN {right}" for left, right in zip(frame["if"], frame["then"], strict=True)]
    last = rules.closing_lines if rules.ordered else ["ELSE not flagged"]
    return [*rules.rule_lines, *last][: line_count(rules)]


def rule_table(before: Baseline | None, now: Present, positive: int | None, drift: Sequence[Change]) -> pd.DataFrame:
    rules, outcome = now.rules, "mean" if now.outcome.is_number else "rate"
    unknown = Sample(*np.full((3, line_count(rules)), np.nan))
    table = pd.DataFrame(
        {
            "text": line_texts(rules),
            "rows": now.lines["rows"].to_numpy(),
            **now.shares.columns("share"),
            "training_rows": before.outcomes.weight if before else np.nan,
            **(before.shares if before else unknown).columns("training_share"),
            "labelled_rows": now.lines["labelled"].to_numpy(),
            **now.outcomes.columns(outcome),
            **(before.outcomes if before else unknown).columns(f"training_{outcome}"),
        }
    )
    if isinstance(rules, Model) and rules.classes:
        table["rate_of"] = pd.Series([rules.classes[place] for place in subjects(rules)], dtype=object)
    table["covered_rows"] = now.counts.covered["rows"]
    table = table.join(losses_without(now, positive))
    is_hidden = table["rows" if rules.ordered else "rows_affected"].eq(0) & (rules.decides != "sum")
    status = np.select([table["covered_rows"] == 0, is_hidden & (table.index < len(rules))], ["dead", "hidden"], "live")
    table.insert(1, "status", status)
    table.index = pd.Index(line_names(rules), name="rule", dtype=object)
    for kind in ("share", outcome):
        table[f"{kind}_drifted"] = table.index.isin([change.rule for change in drift if change.kind == kind])
    return table


def column_table(before: Baseline | None, now: Present, drift: Sequence[Change]) -> pd.DataFrame:
    """For each tested column. Unfamiliar cells are those that `predict` names, so blanks count if training had none."""
    rules, cells = now.rules, now.counts.columns
    remembered = rules.training.conditions if rules.training else ()
    blanks = {each.column: each.rows / before.rows for each in remembered if before and each.op == "is missing"}
    had_none = np.array([reading.had_missing is False for reading in rules.tested.values()], bool)
    can_tell = had_none | np.array([(each.values or each.span) is not None for each in rules.tested.values()], bool)
    unfamiliar = (cells["strange"] + cells["blank"] * had_none).where(can_tell).to_numpy()
    names = pd.Index(list(rules.tested), name="column", dtype=object)
    table = {
        "blank_rows": cells["blank"].to_numpy(),
        "blank_share": cells["blank"].to_numpy() / now.rows,
        "training_blank_share": np.where(had_none, 0, [blanks.get(name, np.nan) for name in names]),
        "unfamiliar_rows": unfamiliar,
        "unfamiliar_share": unfamiliar / now.rows,
        "drifted": names.isin([change.column for change in drift]),
    }
    return pd.DataFrame(table, names)


def class_table(before: Baseline | None, now: Present) -> pd.DataFrame:
    """For each class: its share of the labelled rows, and how often a model predicts it and finds it."""
    classes, shares = now.outcome.classes, now.class_shares
    table = pd.DataFrame({"rows": np.nan_to_num(shares.value) * shares.weight, **shares.columns("share")})
    trained = before.class_rows if before else {}
    table["training_share"] = ratio([trained.get(value_text(label), 0) for label in classes], sum(trained.values()))
    if isinstance(now.rules, Model) and classes:
        predicted = predictions_at(now.rules, now.levels["level"].to_numpy())
        table["predicted_share"] = np.bincount(predicted, now.levels["rows"], len(classes)) / now.rows
        cells = now.cells(now.labelled_levels)
        given = np.bincount(cells.predicted, cells.rows, len(classes))
        right = np.bincount(cells.actual, cells.rows * (cells.predicted == cells.actual), len(classes))
        table["precision"], table["recall"] = ratio(right, given), ratio(right, table["rows"])
    return table.set_axis(pd.Index(classes, name="class", dtype=object))


def band_table(before: Baseline | None, now: Present) -> pd.DataFrame:
    """For each band of a scorecard's scores, lowest first. Other rules have none."""
    names = ["from_score", "rows", "share", "training_share", "expected", "actual"]
    bands = now.bands
    if before is None or before.bins is None or bands is None or now.rules.training is None:
        return pd.DataFrame(columns=names).rename_axis("band")
    means = [ratio(bands[name], bands["labelled"]) for name in ("expected", "actual")]
    edges = [np.nan, *now.rules.training.band_edges]
    columns = [edges, bands["rows"].to_numpy(), bands["rows"].to_numpy() / now.rows, before.bins / before.rows, *means]
    return pd.DataFrame(dict(zip(names, columns, strict=True)), pd.RangeIndex(1, len(edges) + 1, name="band"))


def group_tables(
    before: Baseline | None, now: Present, positive: int | None, groups: Groups | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each group, and a row for each group and line. A group whose rows all weigh nothing is left out."""
    if groups is None:
        return pd.DataFrame().rename_axis("group"), pd.DataFrame()
    weights = over(now.counts.levels, "group")["rows"]
    names, records, lines = [], [], []
    for group in (group for group in groups.in_order() if weights[group] > 0):
        own = Present(now.rules, now.counts, now.outcome, group)
        names.append(groups.names[group])
        index = stability(before, own) if before else np.nan
        sizes = {"rows": own.rows, "share": own.rows / now.rows, "labelled_rows": own.labelled}
        records.append(sizes | {"stability_index": index} | _of_a_group(own, positive))
        outcomes = own.outcomes.columns("mean" if now.outcome.is_number else "rate")
        figures = {"rule": line_names(now.rules), "rows": own.lines["rows"], "share": own.shares.value, **outcomes}
        lines.append(pd.DataFrame({"group": pd.Series(names[-1], own.lines.index, object), **figures}))
    return pd.DataFrame(records, pd.Index(names, name="group", dtype=object)), pd.concat(lines, ignore_index=True)


def _of_a_group(own: Present, positive: int | None) -> dict[str, float]:
    rules, levels = own.rules, own.levels
    samples: dict[str, Sample] = {}
    figures: dict[str, float] = {}
    if not isinstance(rules, Model):
        samples["covered_share"] = own.share(*levels.loc[levels["level"] == 0, ["rows", "squares"]].sum())
    elif not rules.classes:
        figures["predicted_mean"] = levels["predicted"].sum() / own.rows
    elif positive is not None:
        is_flagged = predictions_at(rules, levels["level"].to_numpy()) == positive
        samples["positive_rate"] = own.share(*levels.loc[is_flagged, ["rows", "squares"]].sum())
    if own.outcome.is_number:
        samples["actual_mean"] = own.overall_mean.take(0)
    elif positive is not None:
        samples["actual_rate"] = own.class_shares.take(positive)
    for name, sample in samples.items():
        figures |= {column: float(value) for column, value in sample.columns(name).items()}
    scores = own.scores(positive)
    for name in (name for name in _GROUP_SCORES if name in scores.index):
        figures |= dict(zip([name, f"{name}_low", f"{name}_high"], scores.loc[name].to_numpy(), strict=True))
    return figures


_TRACE = 1e-12  # of all rows: what rounding may leave of a level whose rows have all moved


def losses_without(now: Present, positive: int | None) -> pd.DataFrame:
    """By rule. `rows_affected` would get another prediction or, in a plain set, lose the rule's THEN."""
    rules, without = now.rules, now.counts.without
    if isinstance(rules, Model) and rules.classes:
        return _of_classes(rules, now, positive)
    without = without.reindex(range(len(rules)), fill_value=0)
    table = pd.DataFrame({"rows_affected": without["rows"]})
    if not isinstance(rules, Model):
        return table.assign(right_rows_lost=without["hits"].where(now.lines["labelled"] > 0))
    squares_about_mean = now.labelled * np.nan_to_num(np.asarray(now.overall_mean.variance).item())
    return table.assign(
        r2_lost=ratio(without["squared_error"], squares_about_mean),
        mean_absolute_error_added=ratio(without["absolute_error"], now.labelled),
    )


def _of_classes(model: Model, now: Present, positive: int | None) -> pd.DataFrame:
    without = now.counts.without.reset_index()
    predicted, instead = (predictions_at(model, without[name].to_numpy()) for name in ("level", "spare"))
    affected = np.bincount(without["rule"], without["rows"] * (predicted != instead), len(model))
    names = ["accuracy", "auc"] if positive is None else ["accuracy", "auc", "recall", "precision"]
    lost = np.full((len(model), len(names)), np.nan)
    if now.labelled:
        levels = now.labelled_levels[["level", "label", "rows"]]
        whole = class_scores(now.cells(levels), positive)
        lost[:] = [0 * whole[name].value for name in names]
        for rule, moved in without[without["label"] != UNLABELLED].groupby("rule"):
            leaving, arriving = moved.assign(rows=-moved["rows"]), moved.assign(level=moved["spare"])
            after = pd.concat([levels, leaving, arriving]).groupby(["level", "label"])["rows"].sum().reset_index()
            scores = class_scores(now.cells(after[after["rows"] > _TRACE * now.labelled]), positive)
            lost[np.asarray(rule)] = [whole[name].value - scores[name].value for name in names]
    return pd.DataFrame(
        {"rows_affected": affected, **{f"{name}_lost": each for name, each in zip(names, lost.T, strict=True)}}
    )
