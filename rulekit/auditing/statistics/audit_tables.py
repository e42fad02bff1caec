"""The tables of an audit. Their columns have the names that its JSON has."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rulekit.auditing.batch.groups import Groups
from rulekit.auditing.counting.levels import predictions_at
from rulekit.auditing.counting.lines import line_count, subjects
from rulekit.auditing.counting.tallies import over
from rulekit.auditing.statistics.baseline import Baseline
from rulekit.auditing.statistics.changes import Change
from rulekit.auditing.statistics.drift import line_names, stability
from rulekit.auditing.statistics.losses import losses_without
from rulekit.auditing.statistics.present import Present
from rulekit.auditing.statistics.samples import Sample, ratio
from rulekit.model.rulesets import Model, RuleSet
from rulekit.values import value_text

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
