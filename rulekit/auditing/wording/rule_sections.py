"""The sections of an audit that have a line for each rule."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from rulekit.auditing.statistics.audit_figures import AuditFigures
from rulekit.auditing.wording.words import (
    MOST_LINES,
    SCORES,
    TERMS,
    Format,
    Setting,
    cut_short,
    grid,
    group_name,
    records_of,
    share,
    shown,
    signed,
    terms_of_scores,
    with_interval,
)
from rulekit.host.overview.fit import amount
from rulekit.host.sections import Paragraph, Section
from rulekit.model.rulesets import Model, RuleSet

_MOST_LINES_ACROSS = 13  # in the tables by group: a usual scorecard's rules, or as long a list with its default
_INTERVALS = "Brackets hold 95% intervals."
_Lines = list[dict[Any, Any]]


def sections(figures: AuditFigures, rules: RuleSet, setting: Setting) -> Iterator[Section]:
    table = figures.rules
    if table.empty:
        return
    outcome = "mean" if "mean" in table else "rate"
    if not isinstance(rules, Model) and len(table) > MOST_LINES:  # a model is always whole
        has_drifted = (table["share_drifted"] | table[f"{outcome}_drifted"]).to_numpy()
        table = table.iloc[np.sort(np.lexsort([-table["rows"].to_numpy(), ~has_drifted])[:MOST_LINES])]
    lines = records_of(table)
    texts = {"Rule": _names(lines), "Text": [line["text"] for line in lines]}
    texts["Status"] = [None if line["status"] == "live" else line["status"] for line in lines]
    which = "those that drifted and then the largest" if figures.drift else "the largest"
    terms = [TERMS[status] for status in ("dead", "hidden") if status in texts["Status"]]
    yield Section("The rules", [grid(texts), *cut_short(len(table), len(figures.rules), which)], terms=terms)
    yield _shares(lines, rules)
    if table["labelled_rows"].any():
        yield _outcomes(lines, rules, setting, outcome)
    if len(rules):
        yield _losses(
            [line for line in lines if line["rule"] != "default"],
            rules,
            "" if figures.positive is None else setting.outcome(figures.positive),
        )


def _names(lines: _Lines) -> list[str]:
    return [str(line["rule"]) for line in lines]


def _drifted(lines: _Lines, kind: str) -> list[str | None]:
    ways = ["up" if line[kind] > line[f"training_{kind}"] else "down" for line in lines]
    return [way if line[f"{kind}_drifted"] else None for line, way in zip(lines, ways, strict=True)]


def _shares(lines: _Lines, rules: RuleSet) -> Section:
    columns = {
        "Rule": _names(lines),
        "Rows": [line["rows"] for line in lines],
        "Share now": [with_interval(line, "share", share) for line in lines],
        "In training": [with_interval(line, "training_share", share) for line in lines],
        "Drift": _drifted(lines, "share"),
    }
    whose = "it decides: they fit it, and no earlier rule" if rules.ordered else "fit it, whatever other rules they fit"
    return Section(
        "Each rule's share of rows",
        [grid(columns), Paragraph(f"A rule's rows are those that {whose}. {_INTERVALS}")],
        terms=[TERMS["interval"]],
    )


def _outcomes(lines: _Lines, rules: RuleSet, setting: Setting, kind: str) -> Section:
    form = amount if kind == "mean" else share
    columns = {
        "Rule": _names(lines),
        "Labelled rows": [line["labelled_rows"] for line in lines],
        f"{kind.capitalize()} now": [with_interval(line, kind, form) for line in lines],
        "In training": [with_interval(line, f"training_{kind}", form) for line in lines],
        "Drift": _drifted(lines, kind),
    }
    if kind == "mean":
        meaning = f"The mean is that of {setting.target} over the rule's rows."
    elif isinstance(rules, Model) and rules.positive is not None:
        meaning = f"The rate is the share of the rule's rows that have {setting.outcome(rules.positive)}."
    else:
        meaning = "The rate is the share of the rule's rows for which its THEN is right."
    if any(columns["In training"]):
        meaning += " Rules are picked for looking good in training, so they usually do a little less well afterwards."
    return Section(
        f"Each rule's {kind}", [grid(columns), Paragraph(f"{meaning} {_INTERVALS}")], terms=[TERMS["labelled"]]
    )


def _losses(lines: _Lines, rules: RuleSet, positive: str) -> Section:
    def change(name: str, form: Format, sign: int = -1) -> list[str | None]:
        return [shown(sign * line.get(name, np.nan), signed(form)) for line in lines]

    is_model = isinstance(rules, Model)
    columns = {
        "Rule": _names(lines),
        "Predictions changed" if is_model else "Rows lost": [line["rows_affected"] for line in lines],
        "Right rows lost": [None if pd.isna(rows := line.get("right_rows_lost")) else rows for line in lines],
    }
    scores = ["recall", "precision"] if rules.decides == "any" else ["accuracy", "recall", "auc", "r2"]
    lost = [name for name in scores if any(change(f"{name}_lost", share))]
    for name in lost:
        words = SCORES[name]
        columns[words.title + (", points" if words.format is share else "")] = change(f"{name}_lost", words.format)
    columns["Mean error"] = change("mean_absolute_error_added", amount, sign=1)
    meaning = "What would change on these rows if that one rule were deleted, and the others left as they are."
    if not is_model:
        meaning = "The rows that no other rule with the same THEN covers."
    return Section("Without each rule", [grid(columns), Paragraph(meaning)], terms=terms_of_scores(lost, positive))


def by_group(figures: AuditFigures, setting: Setting) -> Iterator[Section]:
    lines, outcome = figures.rules_by_group, "mean" if "mean" in figures.rules else "rate"
    if lines.empty:
        return
    if len(figures.rules) > _MOST_LINES_ACROSS:
        words = "There are too many rules for a table. The JSON has each one's figures in each group."
        yield Section(f"{setting.group_title}: each rule", [Paragraph(words)])
        return
    by_rule = dict(list(lines.groupby("rule", sort=False)))
    groups = [group_name(name) for name in next(iter(by_rule.values()))["group"]]
    for kind, form in (("share", share), (outcome, amount if outcome == "mean" else share)):
        if lines[kind].notna().any():
            columns = {
                "Default" if rule == "default" else f"Rule {rule!s}": [shown(value, form) for value in own[kind]]
                for rule, own in by_rule.items()
            }
            yield Section(f"{setting.group_title}: each rule's {kind}", [grid({"Group": groups, **columns})])
