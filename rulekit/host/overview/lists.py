"""The overview of each kind of list."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from rulekit.errors import plural
from rulekit.host.overview import meanings
from rulekit.host.overview.fit import amount, group_means, number_fit, percent, ranking_fit, rows_and_share
from rulekit.host.overview.parts import Figure, Line, Overview
from rulekit.model.outcomes import probability_names
from rulekit.model.risk_lists import MeanList, RiskList
from rulekit.model.rulesets import FirstMatch, RuleList
from rulekit.table.intervals import mean_interval, rate_interval
from rulekit.table.table import Table

_FIRST_TO_FIT = "Each line has the training rows that it is the first to fit"


def of_classes(model: RuleList, table: Table) -> Overview:
    captured = np.asarray(model.captured)
    decided = model.decided()
    remarks = [
        f"captures {plural(rows, 'row')}, {plural(right, 'right', 'right')} ({right / rows:.1%})"
        if rows
        else "captures no row"
        for rows, right in zip(decided["covered"], decided["correct"], strict=True)
    ]
    lines = [
        line._replace(outcome=str(label), colour=colour)
        for line, label, colour in zip(
            _lines(model, remarks, captured.tolist()), model.labels, model.label_ids.tolist(), strict=True
        )
    ]
    figures, verdict = _accuracy(model, table)
    return Overview(
        heading=_heading("A list", model, table),
        opening=[],
        lines=lines,
        closing=[],
        bars_show="the training rows that each line captures",
        series=list(map(str, model.classes)),
        legend="A line captures the training rows that it is the first to fit, and is right for those of its class.",
        figures=figures,
        verdict=verdict,
        profile=_numbered(_captured(model).assign(rows=decided["covered"], rate=decided["confidence"])),
    )


def of_rates(model: RiskList, table: Table) -> Overview:
    """A line's figures are about the positive class or, among many, about the class that it predicts."""
    deciders, count = table.coverage(model).first(), len(model) + 1
    about = model.label_ids if model.positive is None else np.full(count, model.classes.index(model.positive))
    groups = group_means(table, deciders, count, table.labels == about[deciders])
    low, high = rate_interval(groups["mean"], groups["effective"])
    profile = pd.DataFrame({"rows": groups["rows"], "share": groups["rows"] / table.total, "rate": groups["mean"]})
    profile = profile.assign(low=low, high=high, lift=groups["mean"] / (table.class_totals[about] / table.total))
    remarks = [
        f"{rows_and_share(line['rows'], table)}, interval {percent(line['low'])} to {percent(line['high'])}, "
        f"lift {line['lift']:.{1 if line['lift'] >= 1 else 2}f}"
        if line["rows"]
        else "no row"
        for line in profile.to_dict("records")
    ]
    legend = f"{_FIRST_TO_FIT}, a 95% interval of their rate, and their lift: that rate over the overall rate"
    if model.positive is None:
        figures, verdict = _accuracy(model, table)
        legend += ", for the class that it predicts."
    else:
        positive = int(about[0])
        profile["found"] = np.cumsum(np.asarray(model.captured)[:, positive]) / table.class_totals[positive]
        remarks = [f"{remark}, found {found:.0%}" for remark, found in zip(remarks, profile["found"], strict=True)]
        figures, verdict = ranking_fit(table, model.rates[deciders, positive], positive)
        legend += f". 'found' is the share of all {table.thens[positive]} down to that line."
    legend += " THEN gives the rate to expect, which can differ from the one seen."
    shown = list(range(len(model.classes))) if model.positive is None else [int(about[0])]
    stated = pd.DataFrame(model.rates, columns=probability_names(model.classes))
    return Overview(
        heading=_heading("A risk list", model, table),
        opening=model.opening_lines,
        lines=_lines(model, remarks, model.rates[:, shown].tolist()),
        closing=[],
        bars_show="each line's rate",
        series=[str(model.classes[index]) for index in shown],
        legend=legend,
        figures=figures,
        verdict=verdict,
        profile=_numbered(pd.concat([stated, profile, _captured(model)], axis=1)),
    )


def of_means(model: MeanList, table: Table) -> Overview:
    deciders, numbers = table.coverage(model).first(), np.asarray(table.numbers)
    groups = group_means(table, deciders, len(model) + 1, numbers)
    low, high = mean_interval(groups["mean"].to_numpy(), groups["variance"].to_numpy(), groups["effective"].to_numpy())
    profile = pd.DataFrame({"prediction": model.values, "rows": groups["rows"], "share": groups["rows"] / table.total})
    profile = profile.assign(line_mean=groups["mean"], low=low, high=high)
    remarks = [rows_and_share(rows, table) if rows else "no row" for rows in profile["rows"]]
    for line in np.flatnonzero(~np.isnan(low)):
        remarks[line] += f", interval {amount(low[line])} to {amount(high[line])}"
    legend = f"{_FIRST_TO_FIT}, and a 95% interval of their mean."
    if numbers.min() >= 0:  # only then is a share of the total, or a multiple of the mean, meaningful
        sums = (groups["mean"] * groups["rows"]).fillna(0)
        profile = profile.assign(lift=groups["mean"] / (sums.sum() / table.total), found=sums.cumsum() / sums.sum())
        for line in np.flatnonzero(profile["rows"]):
            remarks[line] += f", lift {profile['lift'][line]:.2f}, found {profile['found'][line]:.0%}"
        legend += f" Lift is that over the overall mean, and 'found' is the share of all {table.target} down to there."
    legend += " THEN gives the mean to expect, which can differ from the one seen."
    figures, verdict = number_fit(table, model.values[deciders])
    floor = min(float(model.values.min()), 0)
    return Overview(
        heading=_heading("A list", model, table),
        opening=model.opening_lines,
        lines=_lines(model, remarks, ([value - floor] for value in model.values.tolist())),
        closing=[],
        bars_show="how far each line's mean is above " + ("the lowest" if floor else "0"),
        series=["mean"],
        legend=legend,
        figures=figures,
        verdict=verdict,
        profile=_numbered(profile),
    )


def _heading(kind: str, model: FirstMatch, table: Table) -> str:
    return (
        f"{kind} of {plural(len(model), 'rule')} for {table.target}, from {plural(table.total, 'row')}. "
        "The first rule that fits a row decides."
    )


def _lines(model: FirstMatch, remarks: Sequence[str], bars: Iterable[Sequence[float]]) -> list[Line]:
    texts, ifs = [*model.rule_lines, *model.closing_lines], [*model.to_frame()["if"], None]
    return [Line(*parts) for parts in zip(texts, ifs, model.outcome_texts, remarks, bars, strict=True)]


def _accuracy(model: RuleList, table: Table) -> tuple[list[Figure], str]:
    accuracy, majority = (f"{rows / table.total:.1%}" for rows in (model.right.sum(), table.class_totals.max()))
    return (
        [
            Figure("training accuracy", accuracy, meanings.ACCURACY),
            Figure("majority class alone", majority, f"The accuracy of always predicting {table.majority}."),
        ],
        f"Training accuracy {accuracy}, against {majority} for always predicting the majority class, {table.majority}.",
    )


def _captured(model: RuleList) -> pd.DataFrame:
    return pd.DataFrame(model.captured, columns=[f"captured_{label}" for label in model.classes])


def _numbered(profile: pd.DataFrame) -> pd.DataFrame:
    return profile.set_axis(pd.Index([*range(1, len(profile)), "default"], name="rule"))
