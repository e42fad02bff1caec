"""The sections of an audit that are about the whole: scores, classes, bands, columns and groups."""

from collections.abc import Iterator

import pandas as pd

from rulekit.auditing.statistics.audit_figures import AuditFigures
from rulekit.auditing.wording.words import (
    MOST_LINES,
    SCORES,
    TERMS,
    Setting,
    cut_short,
    grid,
    group_name,
    records_of,
    share,
    shown,
    shown_scores,
    terms_of_scores,
    with_interval,
)
from rulekit.host.overview.fit import amount, three_places
from rulekit.host.sections import Meaning, Paragraph, Section
from rulekit.model.rulesets import Model, RuleSet
from rulekit.rules.amounts import format_amount


def sections(figures: AuditFigures, rules: RuleSet, setting: Setting) -> Iterator[Section]:
    if len(figures.scores):
        yield _scores(figures, rules, setting)
    if len(figures.classes) and (figures.labelled_rows or isinstance(rules, Model)):
        yield _classes(figures)
    if len(figures.bands):
        yield _bands(figures.bands, figures, setting)
    if len(figures.columns) and not setting.are_baskets:
        yield _columns(figures.columns)


def _scores(figures: AuditFigures, rules: RuleSet, setting: Setting) -> Section:
    lines = [(SCORES[line["score"]], line) for line in records_of(shown_scores(figures.scores, [rules]))]
    positive = "" if figures.positive is None else setting.outcome(figures.positive)
    columns: dict[str, list[str | None]] = {
        "Score": [words.label for words, _ in lines],
        "Now": [with_interval(line, "value", words.format, ("low", "high")) for words, line in lines],
        "In training": [shown(line["training"], words.format) for words, line in lines],
        "Meaning": [words.meaning.format(positive) for words, _ in lines],
    }
    return Section("Scores", [grid(columns)], terms=[TERMS["interval"]])


def _classes(figures: AuditFigures) -> Section:
    lines = records_of(figures.classes)
    names = {"share": "Share now", "training_share": "In training", "predicted_share": "Predicted"}
    names |= {"recall": "Found", "precision": "Right when predicted"}
    columns = {label: [shown(line.get(name), share) for line in lines] for name, label in names.items()}
    meanings = {
        "Predicted": "The share of all rows that are predicted to be of the class.",
        "Found": "Of the rows that are of the class, the share that are predicted to be.",
        "Right when predicted": "Of the rows that are predicted to be of the class, the share that are.",
    }
    terms = [Meaning(label, meaning) for label, meaning in meanings.items() if any(columns[label])]
    return Section("Classes", [grid({"Class": [str(line["class"]) for line in lines], **columns})], terms=terms)


def _bands(bands: pd.DataFrame, figures: AuditFigures, setting: Setting) -> Section:
    lines, edges = records_of(bands), [format_amount(edge) for edge in bands["from_score"].iloc[1:]]
    form = amount if figures.positive is None else share
    columns = {
        "Scores": [f"under {edges[0]}" if edges else "all", *(f"from {edge}" for edge in edges)],
        "Rows": [line["rows"] for line in lines],
        "Share now": [share(line["share"]) for line in lines],
        "In training": [share(line["training_share"]) for line in lines],
        "Expected": [shown(line["expected"], form) for line in lines],
        "Actual": [shown(line["actual"], form) for line in lines],
    }
    meaning = "Each band reaches up to the next."
    if figures.labelled_rows:
        meaning += " Expected is what the scorecard says of its labelled rows on average, and Actual is what they had."
    return Section("Bands of scores", [grid(columns), Paragraph(meaning)])


def _columns(table: pd.DataFrame) -> Section:
    worst_first = table.sort_values(["drifted", "unfamiliar_rows"], ascending=False, kind="stable")
    lines = records_of(worst_first.head(MOST_LINES))
    columns = {
        "Column": [line["column"] for line in lines],
        "Blank now": [share(line["blank_share"]) for line in lines],
        "In training": [shown(line["training_blank_share"], share) for line in lines],
        "Unfamiliar cells": [None if pd.isna(line["unfamiliar_rows"]) else line["unfamiliar_rows"] for line in lines],
        "Drift": ["yes" if line["drifted"] else None for line in lines],
    }
    meaning = "Unfamiliar cells are values that training never had, numbers well out of its range, and new blanks."
    parts = [Paragraph(meaning)] if table["unfamiliar_rows"].notna().any() else []
    return Section("The tested columns", [grid(columns), *parts, *cut_short(len(lines), len(table), "the worst first")])


def groups(figures: AuditFigures, rules: RuleSet, setting: Setting) -> Iterator[Section]:
    if figures.groups.empty:
        return
    lines = records_of(figures.groups)
    names = {"Group": [group_name(line["group"]) for line in lines]}
    columns = {
        "Rows": [line["rows"] for line in lines],
        "Covered": [with_interval(line, "covered_share", share) for line in lines],
        "Positive rate": [with_interval(line, "positive_rate", share) for line in lines],
        "Actual rate": [with_interval(line, "actual_rate", share) for line in lines],
        "Mean prediction": [shown(line.get("predicted_mean"), amount) for line in lines],
        "Actual mean": [with_interval(line, "actual_mean", amount) for line in lines],
        "Stability index": [shown(line["stability_index"], three_places) for line in lines],
    }
    positive = "" if figures.positive is None else setting.outcome(figures.positive)
    meanings = {
        "Covered": "Covered is the share of the group's rows that some rule covers.",
        "Positive rate": f"The positive rate is the share of the group's rows that are predicted {positive}.",
        "Actual rate": f"The actual rate is the share of its labelled rows that have {positive}.",
        "Stability index": "The stability index sets the group against all training rows. Few rows inflate it.",
    }
    words = [meaning for name, meaning in meanings.items() if any(columns[name])]
    if figures.positive is None and isinstance(rules, Model) and rules.classes:
        words.append(
            "Name a class as 'positive' for each group's positive rate, and its false positives and negatives."
        )
    yield Section(setting.group_title, [grid(names | columns), *([Paragraph(" ".join(words))] if words else [])])
    errors = {
        words.title: [with_interval(line, name, words.format) for line in lines]
        for name, words in SCORES.items()
        if name in figures.groups
    }
    if errors:
        terms = terms_of_scores((name for name in SCORES if name in figures.groups), positive)
        yield Section(f"{setting.group_title}: errors", [grid(names | errors)], terms=terms)
