"""A comparison as a document: what was found in plain sentences, and then the tables."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rulekit.auditing.comparison_figures import ComparisonFigures
from rulekit.auditing.wording import (
    MOST_LINES,
    TERMS,
    Setting,
    cut_short,
    group_name,
    kind_of,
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
from rulekit.document import Document, Grid, Paragraph, Part, Section
from rulekit.errors import listed, plural
from rulekit.formats import amount, percent
from rulekit.measuring.metrics import METRICS
from rulekit.model.models import Model
from rulekit.model.sets import RuleSet

_VERSION = 1  # of the record. It rises if a name goes or changes its meaning


def comparison_document(
    figures: ComparisonFigures, old: RuleSet, new: RuleSet, setting: Setting, notes: Sequence[str]
) -> Document:
    metrics = [name for name in dict.fromkeys([*own_metrics(old), *own_metrics(new)]) if name in figures.scores.index]
    lead = [
        _changed(figures, old, setting),
        *(sentence for name in metrics for sentence in _difference(figures, name)),
        *(_probabilities(figures, setting) if "auc" in metrics else []),
        edit_counts(figures.rules),
    ]
    record = {
        "format": "rulekit-comparison",
        "version": _VERSION,
        "target": setting.target,
        "old_decides": old.decides,
        "new_decides": new.decides,
        "by": setting.by,
        "period": setting.period,
        "group": setting.related_by,
        **{field.name: vars(figures)[field.name] for field in dataclasses.fields(ComparisonFigures)},
        "notes": notes,
    }
    kinds = (
        f"old and new {kind_of(new)}" if kind_of(old) == kind_of(new) else f"old {kind_of(old)} and new {kind_of(new)}"
    )
    about = f" for {setting.target}" if setting.target else ""
    sections = list(_sections(figures, [old, new], setting, (*own_metrics(old), "accuracy")[0]))
    return Document(f"The {kinds}{about}, on {setting.rows(figures.rows)}", lead, sections, notes, plain(record))


def _changed(figures: ComparisonFigures, old: RuleSet, setting: Setting) -> str:
    what = "The prediction changes" if isinstance(old, Model) else "The THENs that apply change"
    if not figures.changed_rows:
        return f"{what} for none of the {setting.rows(figures.rows)}."
    text = f"{what} for {setting.rows(figures.changed_rows)}, or {percent(figures.changed_rows / figures.rows)}."
    if "new_right_rows" in figures.moves and figures.moves["labelled_rows"].any():
        was, now = (plural(figures.moves[f"{side}_right_rows"].sum(), "row") for side in ("old", "new"))
        text += f" Of those, the new rules get {now} right, and the old ones {was}."
    return text


def _difference(figures: ComparisonFigures, name: str) -> Iterator[str]:
    if np.isnan(figures.scores["difference"][name]):
        return
    metric, score = METRICS[name], figures.scores.loc[name].to_dict()
    difference, low, high = (signed(metric.format)(score[key]) for key in ("difference", "low", "high"))
    verdict = _verdict(name, score)
    unit = " points" if metric.format is percent else ""
    ending = f", so the new rules are {verdict}" if verdict else ", so these rows do not show that either is better"
    if score["low"] == score["high"] == 0:
        yield f"{title_of(metric)} stays at {metric.format(score['old'])}."
        return
    old, new = metric.format(score["old"]), metric.format(score["new"])
    yield (
        f"{title_of(metric)} goes from {old} to {new}. The difference is {difference}{unit}, with a 95% interval of "
        f"{low} to {high}{ending if metric.direction else ''}."
    )


def _probabilities(figures: ComparisonFigures, setting: Setting) -> Iterator[str]:
    if figures.likelier_rows + figures.less_likely_rows > 0:
        yield (
            f"The probability of {setting.outcome(figures.positive)} rises for {setting.rows(figures.likelier_rows)}, "
            f"and falls for {setting.rows(figures.less_likely_rows)}."
        )


def edit_counts(table: pd.DataFrame) -> str:
    names = table["new_rule"].where(table["new_rule"].notna(), table["old_rule"])
    is_rule = table["is_rule"].to_numpy(bool)
    counts = table["edit"][is_rule].value_counts()
    parts = [f"{counts[edit]:,} {edit}" for edit in ("added", "dropped", "changed", "moved", "kept") if edit in counts]
    text = f"Rules: {listed(parts)}." if parts else "Neither has any rule."
    settings = list(names[~is_rule & (names != "heading") & (table["edit"] == "changed")])
    return f"{text} The {listed(settings)} changed too." if settings else text


_MEANS = {
    "old_mean": "Old mean",
    "new_mean": "New mean",
    "actual_mean": "Actual mean",
    "old_mean_absolute_error": "Old error",
    "new_mean_absolute_error": "New error",
}
_RIGHT = {
    "old_right_rows": "Old right",
    "new_right_rows": "New right",
    "borne_out_rows": "THEN is right",
    "positive_rows": "Positives",
}


def _sections(figures: ComparisonFigures, rule_sets: list[RuleSet], setting: Setting, score: str) -> Iterator[Section]:
    if (figures.rules["edit"] != "kept").any():
        yield edits_section(figures.rules, is_whole=isinstance(rule_sets[0], Model))
    if figures.changed_rows:
        yield _moves("Who is affected", figures.moves, _meaning_of_moves(figures.moves))
        yield _moves("The rules responsible", figures.pairs, _meaning_of_pairs(rule_sets))
    if len(figures.groups):
        yield _groups(figures, setting, score)
    if len(figures.scores):
        yield _scores(figures, rule_sets, setting)


def _verdict(name: str, score: Mapping[Any, float]) -> str | None:
    """Whether the new rules are better or worse, if the interval of a score's difference says."""
    way = 1 if score["low"] > 0 else -1 if score["high"] < 0 else 0
    return {1: "better", -1: "worse", 0: None}[way * METRICS[name].direction]


def edits_section(table: pd.DataFrame, is_whole: bool) -> Section:
    """A model is shown whole, so that each number in the later tables can be looked up."""
    edited = table if is_whole else table[table["edit"] != "kept"]
    some = edited if is_whole else edited.groupby("edit").head(MOST_LINES // 2)
    rows: list[list[Any]] = []
    for line in records_of(some):
        old, new = (None if line[key] is None else str(line[key]) for key in ("old_rule", "new_rule"))
        if line["edit"] == "changed":
            rows += [["was", old, None, line["old_text"]], ["is now", None, new, line["new_text"]]]
        else:
            rows.append([line["edit"], old, new, line["new_text"] or line["old_text"]])
    columns = dict(zip(["Edit", "Old", "New", "Text"], zip(*rows, strict=True), strict=True))
    return Section(
        "The rules", [Grid.of_columns(columns), *cut_short(len(some), len(edited), "the first of each kind of edit")]
    )


def _moves(title: str, table: pd.DataFrame, meaning: str) -> Section:
    lines = table.head(MOST_LINES).to_dict("records")

    def words(name: str, absent: str | None = None) -> list[str | None]:
        return [absent if line.get(name) is None else str(line[name]) for line in lines]

    is_set, is_labelled = "borne_out_rows" in table, table["labelled_rows"].any()
    columns: dict[str, list[Any]] = {
        "Old rule": words("old_rule"),
        "New rule": words("new_rule"),
        "Prediction": words("direction"),
        "Lost" if is_set else "From": words("old"),
        "Gained" if is_set else "To": words("new"),
        "Rows": [line["rows"] for line in lines],
        "Share": [percent(line["share"]) for line in lines],
    }
    if is_labelled and not np.allclose(table["labelled_rows"], table["rows"]):
        columns["Labelled"] = [line["labelled_rows"] for line in lines]
    if is_labelled:
        columns |= {label: [line.get(name) for line in lines] for name, label in _RIGHT.items()}
    columns |= {label: [shown(line.get(name), amount) for line in lines] for name, label in _MEANS.items()}
    return Section(
        title, [Grid.of_columns(columns), Paragraph(meaning), *cut_short(len(lines), len(table), "the largest")]
    )


def _meaning_of_moves(moves: pd.DataFrame) -> str:
    if "borne_out_rows" in moves:
        return "A row gains a THEN if a new rule with that THEN covers it, and no old one. It may gain or lose several."
    if "direction" in moves:
        errors = " An error is how far off a prediction is on average." if moves["labelled_rows"].any() else ""
        return f"The old and new means are of these rows' predictions.{errors}"
    right = " Old right and New right count those whose actual class is the one under From, and under To."
    if "positive_rows" in moves:
        right = " Positives counts those that have the class to be caught."
    return "Each line has the rows whose prediction changes that way." + (right if moves["labelled_rows"].any() else "")


def _meaning_of_pairs(rule_sets: list[RuleSet]) -> str:
    def responsible(rules: RuleSet) -> str:
        if not isinstance(rules, Model):
            return "It is the first rule with that THEN."
        if rules.pushes is not None:
            return (
                "Where rules add up, it is the rule that fits the row and pushes its score furthest from the other's."
            )
        if rules.ordered:
            return "In a list, it is the rule that decides the row."
        return "It is the first rule that flags the row."

    return " ".join(["Each side has one rule responsible, or none.", *dict.fromkeys(map(responsible, rule_sets))])


def _scores(figures: ComparisonFigures, rule_sets: list[RuleSet], setting: Setting) -> Section:
    lines = [(METRICS[line["score"]], line) for line in records_of(shown_scores(figures.scores, rule_sets))]
    columns: dict[str, list[str | None]] = {
        "Score": [metric.label for metric, _ in lines],
        "Old": [shown(line["old"], metric.format) for metric, line in lines],
        "New": [shown(line["new"], metric.format) for metric, line in lines],
        "Difference": [with_ends(line, "difference", signed(metric.format), ("low", "high")) for metric, line in lines],
        "New is": [_verdict(line["score"], line) for _, line in lines],
    }
    unit = "Differences of shares are in points. " if any(metric.format is percent for metric, _ in lines) else ""
    meaning = (
        f"{unit}Brackets hold 95% intervals, which allow for both being tried on the same rows. "
        "Rules that were fitted to these rows look better here than they will on others."
    )
    terms = meanings_of((metric.name for metric, _ in lines), setting, figures.positive)
    parts: list[Part] = [
        Grid.of_columns(columns),
        Paragraph(meaning),
        Paragraph(" ".join(term.meaning for term in terms)),
    ]
    return Section("Scores", parts, terms=[TERMS["interval"]])


def _groups(figures: ComparisonFigures, setting: Setting, score: str) -> Section:
    lines, metric = records_of(figures.groups), METRICS[score]
    ends = (f"{score}_low", f"{score}_high")
    columns: dict[str, list[Any]] = {
        "Group": [group_name(line["group"]) for line in lines],
        "Rows": [line["rows"] for line in lines],
        "Changed": [with_ends(line, "changed_share", percent) for line in lines],
        "Old positive rate": [shown(line.get("old_positive_rate"), percent) for line in lines],
        "New positive rate": [shown(line.get("new_positive_rate"), percent) for line in lines],
        f"Change in {metric.label}": [
            with_ends(line, f"{score}_difference", signed(metric.format), ends) for line in lines
        ],
    }
    meaning = "Changed is the share of the group's rows that get another answer."
    if "new_positive_rate" in figures.groups:
        meaning += f" The positive rate is the share that are predicted {setting.outcome(figures.positive)}."
    return Section(setting.group_title, [Grid.of_columns(columns), Paragraph(meaning)], terms=[TERMS["interval"]])
