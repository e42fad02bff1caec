"""The story of each kind of list."""

from collections.abc import Callable

import numpy as np
import pandas as pd

import rulekit
from rulekit.helpers import Overview, plural
from rulekit_plugins.reporters.html.sheets import Column, Key, bars, figures, ranges
from rulekit_plugins.reporters.html.stories.story import RIGHT, WRONG, Story, list_wordings, opening, where
from rulekit_plugins.reporters.html.words import amount, count, percent, ratio

_FIRST_DECIDES = "Read from the top: the first rule that fits a row decides it, and ELSE decides the rest."


def of_classes(model: rulekit.RuleList, table: rulekit.Table, overview: Overview) -> Story:
    rows, right = overview.profile["rows"].to_numpy(), overview.profile["rate"].to_numpy()
    outcomes = [str(table.thens[index]) for index in model.label_ids]
    findings = opening(model, "predict", str(table.target))
    if idle := int((rows[:-1] == 0).sum()):
        findings.append(f"{idle:,} of them {'decides' if idle == 1 else 'decide'} no training row.")
    if rows[:-1].any():
        most = int(rows[:-1].argmax())
        findings.append(
            f"The largest group that a rule picks out is the {plural(rows[most], 'training row')} "
            f"{where(model, most)}. Of those, {percent(right[most])} have {outcomes[most]}."
        )
    decided, share = _sizes(rows, table)
    rate = figures(
        "Right", right, percent, "Of the training rows that the line decides, the share that it predicts correctly."
    )
    columns = [bars(np.column_stack([right, 1 - right]), [RIGHT, WRONG], 1), rate, decided, share]
    if isinstance(model, rulekit.RiskList):
        columns.append(_chances(model))
    elif len(model.classes) > 2:
        columns.append(_mistakes(model))
    names, wordings = list(overview.profile.index), list_wordings(model, outcomes)
    leading = [decided, Column("Right in those", rate.cells, rate.meaning)]
    return Story(findings, _FIRST_DECIDES, names, wordings, rows.tolist(), columns, leading)


def of_rates(model: rulekit.RiskList, table: rulekit.Table, overview: Overview) -> Story:
    profile, positive = overview.profile, table.positive_index(model.positive)
    outcome, overall = table.thens[positive], percent(table.class_totals[positive] / table.total)
    findings = opening(model, "estimate", f"the chance of {outcome}")
    findings.append(f"Overall, {overall} of the {plural(table.total, 'training row')} have {outcome}.")
    findings += _extremes(model, profile, "rate", percent)
    decided, share = _sizes(profile["rows"].to_numpy(), table)
    seen = f"The share of the line's training rows that have {outcome}. The chance after THEN may be more cautious."
    rate = figures("Rate", profile["rate"], percent, seen)
    found = f"The share of all rows with {outcome} that this line and those above it hold."
    columns = [
        bars([line.bar for line in overview.lines], [Key(f"chance of {outcome}", "c0")]),
        decided,
        share,
        rate,
        _likely_range(profile, "rate", percent),
        figures("Lift", profile["lift"], ratio, "The line's rate over the overall one: at 2, it is twice as high."),
        figures("Found so far", profile["found"], percent, found),
    ]
    how = f"{_FIRST_DECIDES} After THEN stands the chance of {outcome}."
    wordings = list_wordings(model, model.outcome_texts)
    leading = [decided, Column("Rate in those", rate.cells, seen)]
    return Story(findings, how, list(profile.index), wordings, list(profile["rows"]), columns, leading)


def of_means(model: rulekit.MeanList, table: rulekit.Table, overview: Overview) -> Story:
    profile, target = overview.profile, str(table.target)
    overall = amount(np.average(np.asarray(table.numbers), weights=table.weights))
    findings = opening(model, "predict", target)
    findings.append(f"Overall, {target} averages {overall} in the {plural(table.total, 'training row')}.")
    findings += _extremes(model, profile, "line_mean", amount)
    decided, share = _sizes(profile["rows"].to_numpy(), table)
    seen = f"The average {target} of the line's training rows. The prediction after THEN may be more cautious."
    mean = figures("Mean", profile["line_mean"], amount, seen)
    lengths = bars([line.bar for line in overview.lines], [Key(overview.bars_show, "c0")])
    columns = [lengths, decided, share, mean, _likely_range(profile, "mean", amount)]
    if "lift" in profile:
        found = f"The share of the total {target} that this line and those above it hold."
        columns.append(figures("Lift", profile["lift"], ratio, "The line's mean over the overall one."))
        columns.append(figures("Found so far", profile["found"], percent, found))
    how = f"{_FIRST_DECIDES} After THEN stands the predicted {target}."
    wordings = list_wordings(model, model.outcome_texts)
    leading = [decided, Column("Mean of those", mean.cells, seen)]
    return Story(findings, how, list(profile.index), wordings, list(profile["rows"]), columns, leading)


def _sizes(rows: rulekit.Array, table: rulekit.Table) -> tuple[Column, Column]:
    return (
        figures("Rows it decides", rows, count, "The training rows that the line fits, and no rule above it does."),
        figures("Share", rows / table.total, percent, "Those rows as a share of all training rows."),
    )


def _likely_range(profile: pd.DataFrame, what: str, printed: Callable[[float], str]) -> Column:
    meaning = f"A 95% interval of the {what} in training. The fewer the rows, the wider it is."
    return ranges("Likely range", profile["low"], profile["high"], printed, meaning)


def _extremes(model: rulekit.Model, profile: pd.DataFrame, name: str, printed: Callable[[float], str]) -> list[str]:
    values, rows = profile[name].to_numpy(), profile["rows"].to_numpy()
    ends = {"rises": int(np.nanargmax(values)), "falls": int(np.nanargmin(values))}
    if ends["rises"] == ends["falls"]:
        return []
    return [
        f"That {moves} to {printed(values[line])} in the {plural(rows[line], 'row')} {where(model, line)}."
        for moves, line in ends.items()
    ]


def _mistakes(model: rulekit.RuleList) -> Column:
    wrong = np.array(model.captured)
    wrong[np.arange(len(wrong)), model.label_ids] = 0
    cells = [f"{model.classes[line.argmax()]} ({count(line.max())})" if line.any() else "" for line in wrong]
    return Column(
        "Main mistake", cells, "The commonest true class of the rows that it gets wrong, and how many.", "words"
    )


def _chances(model: rulekit.RiskList) -> Column:
    cells = [
        ", ".join(
            f"{model.classes[index]}:\N{NO-BREAK SPACE}{percent(rates[index])}"
            for index in np.argsort(-rates, kind="stable")
        )
        for rates in model.rates
    ]
    return Column("Chances", cells, "The chance that the line gives each class, the likeliest first.", "words")
