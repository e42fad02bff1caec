"""An audit as a document: what was found in plain sentences, and then the tables."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rulekit.auditing.audit_figures import AuditFigures
from rulekit.auditing.drift import LARGE_STABILITY_INDEX, Change
from rulekit.auditing.wording import (
    MOST_LINES,
    SCORES,
    TERMS,
    Setting,
    cut_short,
    group_name,
    kind_of,
    leading_score,
    line_name,
    plain,
    records_of,
    shown,
    shown_scores,
    signed,
    terms_of_scores,
    with_ends,
)
from rulekit.document import Document, Grid, Meaning, Paragraph, Section
from rulekit.errors import listed, plural
from rulekit.formats import Format, amount, percent, three_places
from rulekit.model.rulesets import Model, RuleSet
from rulekit.rules.amounts import format_amount

_VERSION = 1  # of the record. It rises if a name goes or changes its meaning
_SLIGHT_STABILITY_INDEX = 0.1  # the usual bar in credit scoring


def audit_document(figures: AuditFigures, rules: RuleSet, setting: Setting, notes: Sequence[str]) -> Document:
    about = f" for {setting.target}" if setting.target else ""
    lead = [
        _verdict(figures, setting),
        *_score(figures, rules, setting),
        *_idle(figures, rules),
        *_stability(figures, rules),
    ]
    sections = [
        *_drift(figures, setting),
        *_rule_sections(figures, rules, setting),
        *_groups(figures, rules, setting),
        *_rules_by_group(figures, setting),
        *_whole_sections(figures, rules, setting),
    ]
    tables = ("scores", "classes", "rules", "columns", "bands", "groups", "rules_by_group")
    record = {
        "format": "rulekit-audit",
        "version": _VERSION,
        "target": setting.target,
        "decides": rules.decides,
        **{name: getattr(figures, name) for name in ("positive", "rows", "labelled_rows", "training_rows", "drifted")},
        "drift": [change._asdict() | {"text": in_words(change, setting)} for change in figures.drift],
        "stability_index": figures.stability_index,
        "by": setting.by,
        "period": setting.period,
        **{name: getattr(figures, name) for name in tables},
        "notes": notes,
    }
    title = f"Audit of the {kind_of(rules)}{about}, on {setting.rows(figures.rows)}"
    return Document(title, lead, sections, notes, plain(record))


def in_words(change: Change, setting: Setting) -> str:
    form = amount if change.kind == "mean" or (change.kind == "outcome" and change.label is None) else percent
    now, against = form(change.now), f"against {form(change.training)} in training"
    column, line = f"The {setting.column} {change.column!r}", line_name(change.rule)
    overall = (
        f"the mean of {setting.target} is"
        if change.label is None
        else f"the rate of {setting.outcome(change.label)} is"
    )
    strange = f"unlike anything in training in {now} of rows"
    if change.training:  # the share of values that were too rare to remember
        strange = f"rare or new in {now} of rows, {against}"
    return {
        "blank": f"{column} is blank in {now} of rows, {against}.",
        "unfamiliar": f"{column} is {strange}. Check its unit and spelling.",
        "values": f"{column} has shifted: {change.condition} holds for {now} of rows, {against}.",
        "suspect": f"{column} may have changed: {line}, which tests it, fits {now} of rows, {against}.",
        "share": f"The share of {line} is {now} of rows, {against}.",
        "rate": f"The rate of {line} is {now}, {against}.",
        "mean": f"The mean of {line} is {now}, {against}.",
        "outcome": f"Over all rows, {overall} {now}, {against}.",
        "stability": f"The stability index is {change.now:.2f}, where {LARGE_STABILITY_INDEX} is a large shift.",
    }[change.kind]


def _summary(drift: Sequence[Change], setting: Setting) -> str:
    """What has drifted, by name."""
    columns = [repr(change.column) for change in drift if change.column is not None]
    parts = [f"the {setting.column}{'' if len(columns) == 1 else 's'} {listed(columns)}"] if columns else []
    for kind in ("rate", "mean", "share"):
        lines = [change.rule for change in drift if change.kind == kind]
        numbers = sorted(line for line in lines if isinstance(line, int))
        names = [f"{'rule' if len(numbers) == 1 else 'rules'} {listed(numbers)}"] if numbers else []
        names += ["the default"] if "default" in lines else []
        if lines:
            parts.append(f"the {kind}{'' if len(lines) == 1 else 's'} of {', and of '.join(names)}")
    kinds = {change.kind for change in drift}
    whole = {"outcome": "the outcome overall", "stability": "the stability index"}
    return "; ".join([*parts, *(words for kind, words in whole.items() if kind in kinds)])


def _verdict(figures: AuditFigures, setting: Setting) -> str:
    if figures.drifted is None:
        return "These rules hold no training figures, so this shows how they do now, and cannot tell drift."
    if figures.drift:
        return f"Drift, both large and beyond chance, in {_summary(figures.drift, setting)}."
    unseen = "" if figures.rules["labelled_rows"].any() else " With no outcomes, only shares and columns were checked."
    trained = setting.rows(figures.training_rows)
    return f"No drift: no change from training, on {trained}, is both large and beyond chance.{unseen}"


def _score(figures: AuditFigures, rules: RuleSet, setting: Setting) -> Iterator[str]:
    name = leading_score(rules)
    if name not in figures.scores.index or np.isnan(figures.scores["value"][name]):
        return
    words, score = SCORES[name], figures.scores.loc[name].to_dict()
    label, form = words.title, words.format
    interval = f", with a 95% interval of {form(score['low'])} to {form(score['high'])}"
    text = f"{label} is {form(score['value'])}{'' if np.isnan(score['low']) else interval}."
    if not np.isnan(score["training"]):
        text += f" It was {form(score['training'])} on the training rows, which tend to flatter the rules."
    yield text if name == "accuracy" else f"{text} {label} means {words.meaning}."


def _idle(figures: AuditFigures, rules: RuleSet) -> Iterator[str]:
    sentences = []
    reasons = {"dead": "no row fits", "hidden": "earlier rules take every row that fits"}
    if not rules.ordered:
        reasons["hidden"] = "other rules with the same THEN cover every row that fits"
    for status, reason in reasons.items():
        numbers = list(figures.rules.index[figures.rules["status"] == status])
        if numbers:
            subject = f"Rule {numbers[0]} is" if len(numbers) == 1 else f"Rules {listed(numbers)} are"
            sentences.append(f"{subject} {status}: {reason} {'it' if len(numbers) == 1 else 'them'}.")
    named = {change.column for change in figures.drift}
    is_blank = figures.columns["blank_share"] > 1 - 1e-12
    if blank := [repr(name) for name in figures.columns.index[is_blank] if name not in named]:
        sentences.append(f"Every cell of {listed(blank)} is blank.")
    if sentences:
        yield " ".join(sentences)


def _stability(figures: AuditFigures, rules: RuleSet) -> Iterator[str]:
    if np.isnan(figures.stability_index):
        return
    over = {"first": "the rules", "any": "flagged and not flagged"}.get(str(rules.decides))
    over = over or ("bands of scores" if len(figures.bands) else "the rule that has moved most and the rest")
    yield (
        f"The stability index is {figures.stability_index:.3f}. It says how differently from training the rows spread "
        f"over {over}: under {_SLIGHT_STABILITY_INDEX} is slight, and over {LARGE_STABILITY_INDEX} is large."
    )


def _drift(figures: AuditFigures, setting: Setting) -> Iterator[Section]:
    if figures.drift:
        some = figures.drift[:MOST_LINES]
        sentences = [Paragraph(in_words(change, setting)) for change in some]
        title = f"What has drifted: {plural(len(figures.drift), 'change')}"
        yield Section(
            title, [*sentences, *cut_short(len(some), len(figures.drift), "the columns first")], terms=[TERMS["drift"]]
        )


_MOST_LINES_ACROSS = 13  # in the tables by group: a usual scorecard's rules, or as long a list with its default
_INTERVALS = "Brackets hold 95% intervals."
_Lines = list[dict[Any, Any]]


def _rule_sections(figures: AuditFigures, rules: RuleSet, setting: Setting) -> Iterator[Section]:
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
    yield Section("The rules", [Grid.of_columns(texts), *cut_short(len(table), len(figures.rules), which)], terms=terms)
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
        "Share now": [with_ends(line, "share", percent) for line in lines],
        "In training": [with_ends(line, "training_share", percent) for line in lines],
        "Drift": _drifted(lines, "share"),
    }
    whose = "it decides: they fit it, and no earlier rule" if rules.ordered else "fit it, whatever other rules they fit"
    return Section(
        "Each rule's share of rows",
        [Grid.of_columns(columns), Paragraph(f"A rule's rows are those that {whose}. {_INTERVALS}")],
        terms=[TERMS["interval"]],
    )


def _outcomes(lines: _Lines, rules: RuleSet, setting: Setting, kind: str) -> Section:
    form = amount if kind == "mean" else percent
    columns = {
        "Rule": _names(lines),
        "Labelled rows": [line["labelled_rows"] for line in lines],
        f"{kind.capitalize()} now": [with_ends(line, kind, form) for line in lines],
        "In training": [with_ends(line, f"training_{kind}", form) for line in lines],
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
        f"Each rule's {kind}",
        [Grid.of_columns(columns), Paragraph(f"{meaning} {_INTERVALS}")],
        terms=[TERMS["labelled"]],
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
    lost = [name for name in scores if any(change(f"{name}_lost", percent))]
    for name in lost:
        words = SCORES[name]
        columns[words.title + (", points" if words.format is percent else "")] = change(f"{name}_lost", words.format)
    columns["Mean error"] = change("mean_absolute_error_added", amount, sign=1)
    meaning = "What would change on these rows if that one rule were deleted, and the others left as they are."
    if not is_model:
        meaning = "The rows that no other rule with the same THEN covers."
    return Section(
        "Without each rule", [Grid.of_columns(columns), Paragraph(meaning)], terms=terms_of_scores(lost, positive)
    )


def _rules_by_group(figures: AuditFigures, setting: Setting) -> Iterator[Section]:
    lines, outcome = figures.rules_by_group, "mean" if "mean" in figures.rules else "rate"
    if lines.empty:
        return
    if len(figures.rules) > _MOST_LINES_ACROSS:
        words = "There are too many rules for a table. The JSON has each one's figures in each group."
        yield Section(f"{setting.group_title}: each rule", [Paragraph(words)])
        return
    by_rule = dict(list(lines.groupby("rule", sort=False)))
    groups = [group_name(name) for name in next(iter(by_rule.values()))["group"]]
    for kind, form in (("share", percent), (outcome, amount if outcome == "mean" else percent)):
        if lines[kind].notna().any():
            columns = {
                "Default" if rule == "default" else f"Rule {rule!s}": [shown(value, form) for value in own[kind]]
                for rule, own in by_rule.items()
            }
            yield Section(f"{setting.group_title}: each rule's {kind}", [Grid.of_columns({"Group": groups, **columns})])


def _whole_sections(figures: AuditFigures, rules: RuleSet, setting: Setting) -> Iterator[Section]:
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
        "Now": [with_ends(line, "value", words.format, ("low", "high")) for words, line in lines],
        "In training": [shown(line["training"], words.format) for words, line in lines],
        "Meaning": [words.meaning.format(positive) for words, _ in lines],
    }
    return Section("Scores", [Grid.of_columns(columns)], terms=[TERMS["interval"]])


def _classes(figures: AuditFigures) -> Section:
    lines = records_of(figures.classes)
    names = {"share": "Share now", "training_share": "In training", "predicted_share": "Predicted"}
    names |= {"recall": "Found", "precision": "Right when predicted"}
    columns = {label: [shown(line.get(name), percent) for line in lines] for name, label in names.items()}
    meanings = {
        "Predicted": "The share of all rows that are predicted to be of the class.",
        "Found": "Of the rows that are of the class, the share that are predicted to be.",
        "Right when predicted": "Of the rows that are predicted to be of the class, the share that are.",
    }
    terms = [Meaning(label, meaning) for label, meaning in meanings.items() if any(columns[label])]
    return Section(
        "Classes", [Grid.of_columns({"Class": [str(line["class"]) for line in lines], **columns})], terms=terms
    )


def _bands(bands: pd.DataFrame, figures: AuditFigures, setting: Setting) -> Section:
    lines, edges = records_of(bands), [format_amount(edge) for edge in bands["from_score"].iloc[1:]]
    form = amount if figures.positive is None else percent
    columns = {
        "Scores": [f"under {edges[0]}" if edges else "all", *(f"from {edge}" for edge in edges)],
        "Rows": [line["rows"] for line in lines],
        "Share now": [percent(line["share"]) for line in lines],
        "In training": [percent(line["training_share"]) for line in lines],
        "Expected": [shown(line["expected"], form) for line in lines],
        "Actual": [shown(line["actual"], form) for line in lines],
    }
    meaning = "Each band reaches up to the next."
    if figures.labelled_rows:
        meaning += " Expected is what the scorecard says of its labelled rows on average, and Actual is what they had."
    return Section("Bands of scores", [Grid.of_columns(columns), Paragraph(meaning)])


def _columns(table: pd.DataFrame) -> Section:
    worst_first = table.sort_values(["drifted", "unfamiliar_rows"], ascending=False, kind="stable")
    lines = records_of(worst_first.head(MOST_LINES))
    columns = {
        "Column": [line["column"] for line in lines],
        "Blank now": [percent(line["blank_share"]) for line in lines],
        "In training": [shown(line["training_blank_share"], percent) for line in lines],
        "Unfamiliar cells": [None if pd.isna(line["unfamiliar_rows"]) else line["unfamiliar_rows"] for line in lines],
        "Drift": ["yes" if line["drifted"] else None for line in lines],
    }
    meaning = "Unfamiliar cells are values that training never had, numbers well out of its range, and new blanks."
    parts = [Paragraph(meaning)] if table["unfamiliar_rows"].notna().any() else []
    return Section(
        "The tested columns", [Grid.of_columns(columns), *parts, *cut_short(len(lines), len(table), "the worst first")]
    )


def _groups(figures: AuditFigures, rules: RuleSet, setting: Setting) -> Iterator[Section]:
    if figures.groups.empty:
        return
    lines = records_of(figures.groups)
    names = {"Group": [group_name(line["group"]) for line in lines]}
    columns = {
        "Rows": [line["rows"] for line in lines],
        "Covered": [with_ends(line, "covered_share", percent) for line in lines],
        "Positive rate": [with_ends(line, "positive_rate", percent) for line in lines],
        "Actual rate": [with_ends(line, "actual_rate", percent) for line in lines],
        "Mean prediction": [shown(line.get("predicted_mean"), amount) for line in lines],
        "Actual mean": [with_ends(line, "actual_mean", amount) for line in lines],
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
    yield Section(
        setting.group_title, [Grid.of_columns(names | columns), *([Paragraph(" ".join(words))] if words else [])]
    )
    errors = {
        words.title: [with_ends(line, name, words.format) for line in lines]
        for name, words in SCORES.items()
        if name in figures.groups
    }
    if errors:
        terms = terms_of_scores((name for name in SCORES if name in figures.groups), positive)
        yield Section(f"{setting.group_title}: errors", [Grid.of_columns(names | errors)], terms=terms)
