"""An audit as a document: what was found in plain sentences, and then the tables."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rulekit.auditing.audit_figures import AuditFigures
from rulekit.auditing.chance import Limits
from rulekit.auditing.drift import Change
from rulekit.auditing.wording import (
    MOST_LINES,
    TERMS,
    Setting,
    cut_short,
    group_name,
    kind_of,
    line_name,
    meanings_of,
    own_metrics,
    plain,
    records_of,
    shown,
    shown_scores,
    signed,
    title_of,
    with_ends,
)
from rulekit.document import Document, Grid, Meaning, Paragraph, Section
from rulekit.errors import listed, plural
from rulekit.formats import Format, amount, count, interval, percent, three_places, with_interval
from rulekit.measuring.metrics import METRICS
from rulekit.measuring.stability import STABILITY
from rulekit.model.models import Model
from rulekit.model.sets import RuleSet
from rulekit.rules.words import format_amount
from rulekit.values import Value, value_order

_VERSION = 1  # of the record. It rises if a name goes or changes its meaning
_WHOLE_ROWS_FROM = 100  # under so much weight, a fraction of a row may matter
_MOST_NAMED = 5  # columns or groups in a sentence
_ROLES = {"tested": "", "untested": ", which no rule tests,", "outcome": ", the outcome,"}
_SLIGHT_STABILITY_INDEX = 0.1  # the usual bar in credit scoring


def audit_document(figures: AuditFigures, rules: RuleSet, setting: Setting, notes: Sequence[str]) -> Document:
    about = f" for {setting.target}" if setting.target else ""
    lead = [
        _verdict(figures, setting),
        *_movement_summary(figures, setting),
        *_score(figures, rules, setting),
        *_expected(figures, setting),
        *_idle(figures, rules),
        *_stability(figures, rules),
    ]
    sections = [
        *_drift(figures, setting),
        *_movements(figures, setting),
        *_actions(figures, setting),
        *_rule_sections(figures, rules, setting),
        *_groups(figures, rules, setting),
        *_rules_by_group(figures, setting),
        *_whole_sections(figures, rules, setting),
    ]
    record = {
        "format": "rulekit-audit",
        "version": _VERSION,
        "target": setting.target,
        "decides": rules.decides,
        "by": setting.by,
        "period": setting.period,
        "group": setting.related_by,
        "drifted": figures.drifted,
        **{field.name: vars(figures)[field.name] for field in dataclasses.fields(AuditFigures)},
        "drift": [change._asdict() | {"text": _in_words(change, figures, setting)} for change in figures.drift],
        "notes": notes,
    }
    title = f"Audit of the {kind_of(rules)}{about}, on {setting.rows(figures.rows)}"
    return Document(title, lead, sections, notes, plain(record))


def _in_words(change: Change, figures: AuditFigures, setting: Setting) -> str:
    is_of_target = change.kind in ("outcome", "expected", "band")
    form = amount if change.kind == "mean" or (is_of_target and change.label is None) else percent
    now, against = form(change.now), f"against {form(change.training)} in training"
    column, line = f"The {setting.column} {change.column!r}", line_name(change.rule)
    overall = _subject(change.label, setting)
    due = f"against {form(change.training)} expected, after allowing for the model's error in training"
    way = "little" if change.now > change.training else "much"
    band = "" if change.band is None else _band_names(figures.bands)[change.band - 1]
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
        "band": f"In band {change.band} ({band}), {overall} is {now}, {due}.",
        "expected": f"The model expects too {way}: {overall} is {now}, {due}.",
        "outcome": f"Over all rows, {overall} is {now}, {against}.",
        "stability": f"The stability index is {change.now:.2f}, where {figures.limits['stability']} is a large shift.",
    }[change.kind]


def _subject(label: Value | None, setting: Setting) -> str:
    return f"the mean of {setting.target}" if label is None else f"the rate of {setting.outcome(label)}"


def _summary(drift: Sequence[Change], setting: Setting) -> str:
    """What has drifted, by name."""
    columns = [repr(change.column) for change in drift if change.column is not None]
    parts = [f"the {setting.column}{'' if len(columns) == 1 else 's'} {listed(columns)}"] if columns else []
    for kind in ("rate", "mean", "share"):
        lines = [change.rule for change in drift if change.kind == kind]
        numbers = sorted((line for line in lines if line not in (None, "default")), key=value_order)
        names = [f"{'rule' if len(numbers) == 1 else 'rules'} {listed(numbers)}"] if numbers else []
        names += ["the default"] if "default" in lines else []
        if lines:
            parts.append(f"the {kind}{'' if len(lines) == 1 else 's'} of {', and of '.join(names)}")
    if bands := sorted({change.band for change in drift if change.band is not None}):
        parts.append(f"the outcomes of {'band' if len(bands) == 1 else 'bands'} {listed(bands)}")
    kinds = {change.kind for change in drift}
    whole = {"expected": "actual against expected outcomes", "outcome": "the outcome overall"}
    whole["stability"] = "the stability index"
    return "; ".join([*parts, *(words for kind, words in whole.items() if kind in kinds)])


def _verdict(figures: AuditFigures, setting: Setting) -> str:
    if figures.drifted is None:
        return "These rules hold no training figures, so this shows how they do now, and cannot tell drift."
    if figures.drift:
        return f"Drift, both large and beyond chance, in {_summary(figures.drift, setting)}."
    checked = [f"the {plural(len(figures.columns), setting.column)} that the rules test", "each rule's share"]
    has_outcomes = figures.rules["labelled_rows"].any()
    checked[-1] += f" and {'mean' if 'mean' in figures.rules else 'rate'}" if has_outcomes else ""
    checked += ["and actual against expected outcomes"] if figures.expected["corrected"].notna().any() else []
    together = "" if setting.by is None else f", over all {setting.group}s together,"
    unseen = "" if has_outcomes else " There are no outcomes to check."
    return (
        f"No drift: no change from training, on {setting.rows(figures.training_rows)}, is both large and beyond "
        f"chance. This checked{together} {'; '.join(checked)}.{unseen}"
    )


def _movement_summary(figures: AuditFigures, setting: Setting) -> Iterator[str]:
    if setting.by is None:
        return
    group, compared, skipped = setting.group, figures.compared_columns, figures.skipped_columns
    if len(figures.groups) < 2 or not compared:
        yield f"No {setting.column} was compared between {group}s."
        return
    moved = [
        f"{name!r}{_ROLES[lines['role'].iloc[0]]} in {listed(map(group_name, lines['group']), _MOST_NAMED)}"
        for name, lines in figures.movements.groupby("column", sort=False)
    ]
    more = f"; and {plural(len(moved) - _MOST_NAMED, 'more column')}" if len(moved) > _MOST_NAMED else ""
    found = "None stands out in any."
    if moved:
        found = f"Apart from any drift of the model, what stands out is {'; '.join(moved[:_MOST_NAMED])}{more}."
    left_out = ""
    if skipped:
        names = listed(map(repr, skipped), _MOST_NAMED)
        left_out = f" Left out, as identifiers, dates, or columns of very many values or unreadable ones: {names}."
    yield (
        f"Each {group} was also compared with the others, on {plural(len(compared), 'column')}, whether or not a rule "
        f"tests them. {found}{left_out}"
    )


def _movements(figures: AuditFigures, setting: Setting) -> Iterator[Section]:
    table = figures.movements
    if table.empty:
        return
    rank_in_column = table.sort_values("p_value", kind="stable").groupby("column").cumcount()
    lines = table.loc[rank_in_column.sort_values(kind="stable").index[:MOST_LINES].sort_values()].to_dict("records")
    forms = [percent if line["figure"] in ("blank", "share") else amount for line in lines]
    names = {"blank": "blank cells", "mean": "mean", "geometric_mean": "geometric mean", "share": "share of one value"}
    columns = {
        "Column": [line["column"] for line in lines],
        "Role": [line["role"] for line in lines],
        setting.group.capitalize(): [group_name(line["group"]) for line in lines],
        "Figure": [names[line["figure"]] if line["value"] is None else f"share of {line['value']}" for line in lines],
        "There": [form(line["now"]) for line, form in zip(lines, forms, strict=True)],
        "Elsewhere": [form(line["others"]) for line, form in zip(lines, forms, strict=True)],
    }
    meaning = (
        f"Each differs from the other {setting.group}s of these rows by much, and by more than chance. That is not "
        "counted as drift. A column that no rule tests changes no prediction, but it may show a fault in the data."
    )
    parts = [Grid.of_columns(columns), Paragraph(meaning), *cut_short(len(lines), len(table), "each column's surest")]
    yield Section(f"{setting.group_title}: columns that stand out", parts)


def _score(figures: AuditFigures, rules: RuleSet, setting: Setting) -> Iterator[str]:
    known = figures.scores.dropna(subset="value")
    sentences = []
    for place, name in enumerate(name for name in own_metrics(rules) if name in known.index):
        metric, score = METRICS[name], known.loc[name].to_dict()
        form, ends = metric.format, interval(score["low"], score["high"], metric.format)
        if place:
            sentences.append(
                f"The {metric.label} is {with_interval(score['value'], score['low'], score['high'], form)}."
            )
            continue
        sentences.append(f"{title_of(metric)} is {form(score['value'])}{ends and f', with a 95% interval of {ends}'}.")
        if not np.isnan(score["training"]):
            sentences.append(f"It was {form(score['training'])} on the training rows, which tend to flatter the rules.")
        sentences += [term.meaning for term in meanings_of([name], setting, figures.positive) if name != "accuracy"]
    if sentences:
        yield " ".join(sentences)


def _expected(figures: AuditFigures, setting: Setting) -> Iterator[str]:
    """Of many classes, the one that is most surely off."""
    if figures.expected.empty:
        return
    line = records_of(figures.expected.sort_values(["is_off", "p_value"], ascending=[False, True]))[0]
    if line["class"] is None:
        expected, actual = amount(line["expected"]), amount(line["actual"])
        text = f"The model expects a mean {setting.target} of {expected}, and it is {actual}."
    else:
        decimals = 0 if figures.labelled_rows >= _WHOLE_ROWS_FROM else 2
        due, found = (round(line[name] * figures.labelled_rows, decimals) for name in ("expected", "actual"))
        text = (
            f"The model expects {setting.rows(due)} with {setting.outcome(line['class'])} "
            f"({percent(line['expected'])}), and the batch has {count(found)} ({percent(line['actual'])})."
        )
    bands = figures.bands.dropna(subset="actual")
    if line["is_off"] and len(bands) > 1 and len(figures.expected) == 1:
        is_low = line["actual"] > line["expected"]
        alike = ((bands["actual"] > bands["expected"]) == is_low).sum()
        text += f" It expects too {'little' if is_low else 'much'} in {alike} of {len(bands)} bands."
    if line["is_off"] and np.isnan(line["corrected"]):
        text += " That gap is large, and beyond the chance of these rows."
    yield text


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
    hidden = [(rule, by) for rule, by in figures.rules["hidden_by"].items() if by]
    sentences += [f"Rule {rule}'s rows go to {listed(by, _MOST_NAMED)}." for rule, by in hidden[:_MOST_NAMED]]
    named = {change.column for change in figures.drift}
    is_blank = figures.columns["blank_share"] > 1 - 1e-12
    if blank := [repr(name) for name in figures.columns.index[is_blank] if name not in named]:
        sentences.append(f"Every cell of {listed(blank)} is blank.")
    if sentences:
        yield " ".join(sentences)


def _stability(figures: AuditFigures, rules: RuleSet) -> Iterator[str]:
    if np.isnan(figures.stability_index):
        return
    over = "the rule that has moved most and the rest"
    if len(figures.bands):
        over = "the predicted classes" if _are_classes(figures.bands) else "bands of scores"
    elif isinstance(rules, Model) and rules.combine.has_default:
        over = "the rules" if rules.ordered else "flagged and not flagged"
    yield (
        f"The stability index is {figures.stability_index:.3f}. It says how differently from training the rows spread "
        f"over {over}: under {_SLIGHT_STABILITY_INDEX} is slight, and over {Limits().stability} is large."
    )


def _drift(figures: AuditFigures, setting: Setting) -> Iterator[Section]:
    if figures.drift:
        some = figures.drift[:MOST_LINES]
        sentences = [Paragraph(_in_words(change, figures, setting)) for change in some]
        title = f"What has drifted: {plural(len(figures.drift), 'change')}"
        yield Section(
            title, [*sentences, *cut_short(len(some), len(figures.drift), "the columns first")], terms=[TERMS["drift"]]
        )


_MOST_LINES_ACROSS = 13  # in the tables by group: a usual scorecard's rules, or as long a list with its default
_INTERVALS = "Brackets hold 95% intervals."
_Lines = list[dict[Any, Any]]


def _actions(figures: AuditFigures, setting: Setting) -> Iterator[Section]:
    if "action" not in figures.rules:
        return
    lines = figures.rules.assign(hits=figures.rules["rate"].fillna(0) * figures.rules["labelled_rows"])
    sums = lines.groupby("action", sort=False)[["rows", "labelled_rows", "hits", "training_share"]].sum(min_count=1)
    columns: dict[str, list[Any]] = {
        "Action": list(map(str, sums.index)),
        "Rows": list(sums["rows"]),
        "Share now": [percent(rows / figures.rows) for rows in sums["rows"]],
        "In training": [shown(share, percent) for share in sums["training_share"]],
        "Rate": [shown(rate, percent) for rate in sums["hits"] / sums["labelled_rows"]],
    }
    meaning = f"Rate is the share of an action's rows that have {setting.outcome(figures.positive)}."
    yield Section("The actions", [Grid.of_columns(columns), *([Paragraph(meaning)] if figures.labelled_rows else [])])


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
    for name in (name for name in rules.attributes if name not in ("id", "action", *texts, "Status", "Hidden by")):
        texts[name] = [line["attributes"].get(name) for line in lines]
    texts["Status"] = [None if line["status"] == "live" else line["status"] for line in lines]
    texts["Hidden by"] = [listed(line["hidden_by"], _MOST_NAMED) for line in lines]
    which = "those that drifted and then the largest" if figures.drift else "the largest"
    terms = [TERMS[status] for status in ("dead", "hidden") if status in texts["Status"]]
    yield Section("The rules", [Grid.of_columns(texts), *cut_short(len(table), len(figures.rules), which)], terms=terms)
    yield _shares(lines, rules)
    if table["labelled_rows"].any():
        yield _outcomes(lines, rules, setting, outcome)
    if len(rules):
        yield _losses([line for line in lines if line["rule"] != "default"], rules, setting, figures.positive)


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
        "Expected": [shown(line.get("expected"), form) for line in lines],
        "Drift": _drifted(lines, kind),
    }
    if kind == "mean":
        meaning = f"The mean is that of {setting.target} over the rule's rows."
    elif isinstance(rules, Model) and rules.positive is not None:
        meaning = f"The rate is the share of the rule's rows that have {setting.outcome(rules.positive)}."
    else:
        meaning = "The rate is the share of the rule's rows for which its THEN is right."
    if any(columns["Expected"]):
        meaning += " Expected is what the model says of them."
    if any(columns["In training"]):
        meaning += " Rules are picked for looking good in training, so they usually do a little less well afterwards."
    return Section(
        f"Each rule's {kind}",
        [Grid.of_columns(columns), Paragraph(f"{meaning} {_INTERVALS}")],
        terms=[TERMS["labelled"]],
    )


def _losses(lines: _Lines, rules: RuleSet, setting: Setting, positive: Value | None) -> Section:
    def change(name: str, form: Format, sign: int = -1) -> list[str | None]:
        return [shown(sign * line.get(name, np.nan), signed(form)) for line in lines]

    is_model = isinstance(rules, Model)
    columns = {
        "Rule": _names(lines),
        "Predictions changed" if is_model else "Rows lost": [line["rows_affected"] for line in lines],
        "Right rows lost": [None if pd.isna(rows := line.get("right_rows_lost")) else rows for line in lines],
    }
    scores = ["recall", "precision"] if "precision" in own_metrics(rules) else ["accuracy", "recall", "auc", "r2"]
    lost = [name for name in scores if any(change(f"{name}_lost", percent))]
    for name in lost:
        form = METRICS[name].format
        columns[title_of(METRICS[name]) + (", points" if form is percent else "")] = change(f"{name}_lost", form)
    columns["Mean error"] = change("mean_absolute_error_added", amount, sign=1)
    meaning = "What would change on these rows if that one rule were deleted, and the others left as they are."
    if not is_model:
        meaning = "The rows that no other rule with the same THEN covers."
    return Section(
        "Without each rule", [Grid.of_columns(columns), Paragraph(meaning)], terms=meanings_of(lost, setting, positive)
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
    if len(figures.classes) and "action" not in figures.rules and (figures.labelled_rows or isinstance(rules, Model)):
        yield _classes(figures)
    if len(figures.bands):
        yield _bands(figures)
    if len(figures.columns) and not setting.are_baskets:
        yield _columns(figures.columns)


def _scores(figures: AuditFigures, rules: RuleSet, setting: Setting) -> Section:
    scores = shown_scores(figures.scores, [rules])
    lines = [(METRICS[line["score"]], line) for line in records_of(scores)]
    columns: dict[str, list[str | None]] = {
        "Score": [metric.label for metric, _ in lines],
        "Now": [with_ends(line, "value", metric.format, ("low", "high")) for metric, line in lines],
        "In training": [shown(line["training"], metric.format) for metric, line in lines],
    }
    meanings = " ".join(term.meaning for term in meanings_of(scores.index, setting, figures.positive))
    return Section("Scores", [Grid.of_columns(columns), Paragraph(meanings)], terms=[TERMS["interval"]])


def _classes(figures: AuditFigures) -> Section:
    lines = records_of(figures.classes)
    expected = figures.expected["expected"].to_dict() if len(figures.expected) > 1 else {}
    lines = [line | {"expected": expected.get(line["class"])} for line in lines]
    names = {
        "share": "Share now",
        "training_share": "In training",
        "expected": "Expected",
        "predicted_share": "Predicted",
    }
    names |= {"recall": "Found", "precision": "Right when predicted"}
    columns = {label: [shown(line.get(name), percent) for line in lines] for name, label in names.items()}
    meanings = {
        "Expected": "The mean probability that the model gives the class.",
        "Predicted": "The share of all rows that are predicted to be of the class.",
        "Found": "Of the rows that are of the class, the share that are predicted to be.",
        "Right when predicted": "Of the rows that are predicted to be of the class, the share that are.",
    }
    terms = [Meaning(label, meaning) for label, meaning in meanings.items() if any(columns[label])]
    return Section(
        "Classes", [Grid.of_columns({"Class": [str(line["class"]) for line in lines], **columns})], terms=terms
    )


def _are_classes(bands: pd.DataFrame) -> bool:
    """Where each class has a total, a row's band is the class that wins."""
    return len(bands) > 1 and bool(bands["from_score"].isna().all())


def _band_names(bands: pd.DataFrame) -> list[str]:
    if _are_classes(bands):
        return [f"highest for {label}" for label in bands["rate_of"]]
    edges = [format_amount(edge) for edge in bands["from_score"].iloc[1:]]
    return [f"under {edges[0]}" if edges else "all", *(f"from {edge}" for edge in edges)]


def _bands(figures: AuditFigures) -> Section:
    lines = records_of(figures.bands)
    form = amount if lines[0]["rate_of"] is None else percent
    columns = {
        "Band": [str(line["band"]) for line in lines],
        "Scores": _band_names(figures.bands),
        "Rows": [line["rows"] for line in lines],
        "Share now": [percent(line["share"]) for line in lines],
        "In training": [percent(line["training_share"]) for line in lines],
        "Expected": [shown(line["expected"], form) for line in lines],
        "Actual": [shown(line["actual"], form) for line in lines],
        "Actual in training": [shown(line["training_actual"], form) for line in lines],
        "Drift": ["yes" if line["drifted"] else None for line in lines],
    }
    meaning = "Each band reaches up to the next."
    if figures.bands["rate_of"].nunique() > 1:
        meaning = "A band has the rows that are predicted to be of one class, and its rates are of that class."
    if figures.labelled_rows:
        meaning += " Expected is what the model says of its labelled rows on average, and Actual is what they had."
    return Section("Bands of scores", [Grid.of_columns(columns), Paragraph(meaning)])


def _columns(table: pd.DataFrame) -> Section:
    worst_first = table.sort_values(["drifted", "unfamiliar_rows"], ascending=False, kind="stable")
    lines = records_of(worst_first.head(MOST_LINES))
    columns = {
        "Column": [line["column"] for line in lines],
        "Blank now": [percent(line["blank_share"]) for line in lines],
        "In training": [shown(line["training_blank_share"], percent) for line in lines],
        "Unfamiliar cells": [None if pd.isna(line["unfamiliar_rows"]) else line["unfamiliar_rows"] for line in lines],
        "Stability index": [shown(line["stability_index"], three_places) for line in lines],
        "Drift": ["yes" if line["drifted"] else None for line in lines],
    }
    meaning = "Unfamiliar cells are values that training never had, numbers well out of its range, and new blanks."
    parts = [Paragraph(meaning)] if table["unfamiliar_rows"].notna().any() else []
    if table["stability_index"].notna().any():
        parts.append(Paragraph(STABILITY))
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
    metrics = [name for name in METRICS if name in figures.groups]
    errors = {
        title_of(METRICS[name]): [with_ends(line, name, METRICS[name].format) for line in lines] for name in metrics
    }
    if errors:
        terms = meanings_of(metrics, setting, figures.positive)
        yield Section(f"{setting.group_title}: errors", [Grid.of_columns(names | errors)], terms=terms)
