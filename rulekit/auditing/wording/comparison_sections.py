"""The tables of a comparison."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from rulekit.auditing.statistics.comparison_figures import ComparisonFigures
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
    signed,
    with_interval,
)
from rulekit.host.overview.fit import amount
from rulekit.host.sections import Paragraph, Section
from rulekit.model.rulesets import Model, RuleSet
from rulekit.model.scorecards import Scorecard

_MEANS = {
    "old_mean": "Old mean",
    "new_mean": "New mean",
    "actual_mean": "Actual mean",
    "old_mean_absolute_error": "Old error",
    "new_mean_absolute_error": "New error",
}
_RIGHT = {"old_right_rows": "Old right", "new_right_rows": "New right", "borne_out_rows": "THEN is right"}


def sections(figures: ComparisonFigures, rule_sets: list[RuleSet], setting: Setting, score: str) -> Iterator[Section]:
    if (figures.rules["edit"] != "kept").any():
        yield _edits(figures.rules, is_whole=isinstance(rule_sets[0], Model))
    if figures.changed_rows:
        yield _moves("Who is affected", figures.moves, _meaning_of_moves(figures.moves))
        yield _moves("The rules responsible", figures.pairs, _meaning_of_pairs(rule_sets))
    if len(figures.groups):
        yield _groups(figures, setting, score)
    if len(figures.scores):
        yield _scores(figures, rule_sets, setting)


def verdict(name: str, score: Mapping[Any, float]) -> str | None:
    """Whether the new rules are better or worse, if the interval of a score's difference says."""
    way = 1 if score["low"] > 0 else -1 if score["high"] < 0 else 0
    return {1: "better", -1: "worse", 0: None}[way * SCORES[name].better]


def _edits(table: pd.DataFrame, is_whole: bool) -> Section:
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
    return Section("The rules", [grid(columns), *cut_short(len(some), len(edited), "the first of each kind of edit")])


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
        "Share": [share(line["share"]) for line in lines],
    }
    if is_labelled and not np.allclose(table["labelled_rows"], table["rows"]):
        columns["Labelled"] = [line["labelled_rows"] for line in lines]
    if is_labelled:
        columns |= {label: [line.get(name) for line in lines] for name, label in _RIGHT.items()}
    columns |= {label: [shown(line.get(name), amount) for line in lines] for name, label in _MEANS.items()}
    return Section(title, [grid(columns), Paragraph(meaning), *cut_short(len(lines), len(table), "the largest")])


def _meaning_of_moves(moves: pd.DataFrame) -> str:
    if "borne_out_rows" in moves:
        return "A row gains a THEN if a new rule with that THEN covers it, and no old one. It may gain or lose several."
    if "direction" in moves:
        errors = " An error is how far off a prediction is on average." if moves["labelled_rows"].any() else ""
        return f"The old and new means are of these rows' predictions.{errors}"
    right = " Old right and New right count those whose actual class is the one under From, and under To."
    return "Each line has the rows whose prediction changes that way." + (right if moves["labelled_rows"].any() else "")


def _meaning_of_pairs(rule_sets: list[RuleSet]) -> str:
    def responsible(rules: RuleSet) -> str:
        if isinstance(rules, Scorecard):
            return "In a scorecard, it is the rule that fits the row and pushes its score furthest from the other's."
        if rules.ordered:
            return "In a list, it is the rule that decides the row."
        return "It is the first rule that flags the row." if rules.decides else "It is the first rule with that THEN."

    return " ".join(["Each side has one rule responsible, or none.", *dict.fromkeys(map(responsible, rule_sets))])


def _scores(figures: ComparisonFigures, rule_sets: list[RuleSet], setting: Setting) -> Section:
    lines = [(SCORES[line["score"]], line) for line in records_of(shown_scores(figures.scores, rule_sets))]
    positive = "" if figures.positive is None else setting.outcome(figures.positive)
    columns: dict[str, list[str | None]] = {
        "Score": [words.label for words, _ in lines],
        "Old": [shown(line["old"], words.format) for words, line in lines],
        "New": [shown(line["new"], words.format) for words, line in lines],
        "Difference": [
            with_interval(line, "difference", signed(words.format), ("low", "high")) for words, line in lines
        ],
        "New is": [verdict(line["score"], line) for _, line in lines],
        "Meaning": [words.meaning.format(positive) for words, _ in lines],
    }
    meaning = (
        "Differences of shares are in points. Brackets hold 95% intervals, which allow for both being tried on the "
        "same rows. Rules that were fitted to these rows look better here than they will on others."
    )
    return Section("Scores", [grid(columns), Paragraph(meaning)], terms=[TERMS["interval"]])


def _groups(figures: ComparisonFigures, setting: Setting, score: str) -> Section:
    lines, words = records_of(figures.groups), SCORES[score]
    ends = (f"{score}_low", f"{score}_high")
    columns: dict[str, list[Any]] = {
        "Group": [group_name(line["group"]) for line in lines],
        "Rows": [line["rows"] for line in lines],
        "Changed": [with_interval(line, "changed_share", share) for line in lines],
        "Old positive rate": [shown(line.get("old_positive_rate"), share) for line in lines],
        "New positive rate": [shown(line.get("new_positive_rate"), share) for line in lines],
        f"Change in {words.label}": [
            with_interval(line, f"{score}_difference", signed(words.format), ends) for line in lines
        ],
    }
    meaning = "Changed is the share of the group's rows that get another answer."
    if "new_positive_rate" in figures.groups:
        meaning += f" The positive rate is the share that are predicted {setting.outcome(figures.positive)}."
    return Section(setting.group_title, [grid(columns), Paragraph(meaning)], terms=[TERMS["interval"]])
