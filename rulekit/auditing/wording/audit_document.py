"""An audit as a document: what was found in plain sentences, and then the tables."""

from collections.abc import Iterator, Sequence

import numpy as np

from rulekit.auditing.statistics.audit_figures import AuditFigures
from rulekit.auditing.statistics.chance import LARGE_STABILITY_INDEX
from rulekit.auditing.statistics.changes import Change
from rulekit.auditing.wording import audit_sections, rule_sections
from rulekit.auditing.wording.records import plain
from rulekit.auditing.wording.words import (
    MOST_LINES,
    SCORES,
    TERMS,
    Setting,
    cut_short,
    kind_of,
    leading_score,
    line_name,
    share,
)
from rulekit.errors import listed, plural
from rulekit.host.overview.fit import amount
from rulekit.host.sections import Document, Paragraph, Section
from rulekit.model.rulesets import RuleSet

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
        *rule_sections.sections(figures, rules, setting),
        *audit_sections.groups(figures, rules, setting),
        *rule_sections.by_group(figures, setting),
        *audit_sections.sections(figures, rules, setting),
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
    form = amount if change.kind == "mean" or (change.kind == "outcome" and change.label is None) else share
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
