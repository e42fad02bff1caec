"""A comparison as a document: what was found in plain sentences, and then the tables."""

from collections.abc import Iterator, Sequence

import numpy as np

from rulekit.auditing.statistics.comparison_figures import ComparisonFigures
from rulekit.auditing.wording import comparison_sections
from rulekit.auditing.wording.records import plain
from rulekit.auditing.wording.words import SCORES, Setting, kind_of, leading_score, share, signed
from rulekit.errors import listed, plural
from rulekit.host.sections import Document
from rulekit.model.rulesets import Model, RuleSet

_VERSION = 1  # of the record. It rises if a name goes or changes its meaning


def comparison_document(
    figures: ComparisonFigures, old: RuleSet, new: RuleSet, setting: Setting, notes: Sequence[str]
) -> Document:
    score = leading_score(old) if leading_score(old) == leading_score(new) else "accuracy"
    lead = [
        _changed(figures, old, setting),
        *_difference(figures, score),
        *(_probabilities(figures, setting) if score == "auc" else []),
        _edits(figures),
    ]
    counts = ("rows", "labelled_rows", "changed_rows", "likelier_rows", "less_likely_rows")
    record = {
        "format": "rulekit-comparison",
        "version": _VERSION,
        "target": setting.target,
        "old_decides": old.decides,
        "new_decides": new.decides,
        **{name: getattr(figures, name) for name in ("positive", *counts)},
        "by": setting.by,
        "period": setting.period,
        **{name: getattr(figures, name) for name in ("rules", "moves", "pairs", "scores", "groups")},
        "notes": notes,
    }
    kinds = (
        f"old and new {kind_of(new)}" if kind_of(old) == kind_of(new) else f"old {kind_of(old)} and new {kind_of(new)}"
    )
    about = f" for {setting.target}" if setting.target else ""
    sections = list(comparison_sections.sections(figures, [old, new], setting, score))
    return Document(f"The {kinds}{about}, on {setting.rows(figures.rows)}", lead, sections, notes, plain(record))


def _changed(figures: ComparisonFigures, old: RuleSet, setting: Setting) -> str:
    what = "The prediction changes" if isinstance(old, Model) else "The THENs that apply change"
    if not figures.changed_rows:
        return f"{what} for none of the {setting.rows(figures.rows)}."
    text = f"{what} for {setting.rows(figures.changed_rows)}, or {share(figures.changed_rows / figures.rows)}."
    if "new_right_rows" in figures.moves and figures.moves["labelled_rows"].any():
        was, now = (plural(figures.moves[f"{side}_right_rows"].sum(), "row") for side in ("old", "new"))
        text += f" Of those, the new rules get {now} right, and the old ones {was}."
    return text


def _difference(figures: ComparisonFigures, name: str) -> Iterator[str]:
    if name not in figures.scores.index or np.isnan(figures.scores["difference"][name]):
        return
    words, score = SCORES[name], figures.scores.loc[name].to_dict()
    difference, low, high = (signed(words.format)(score[key]) for key in ("difference", "low", "high"))
    verdict = comparison_sections.verdict(name, score)
    unit = " points" if words.format is share else ""
    ending = f", so the new rules are {verdict}" if verdict else ", so these rows do not show that either is better"
    if score["low"] == score["high"] == 0:
        yield f"{words.title} stays at {words.format(score['old'])}."
        return
    yield (
        f"{words.title} goes from {words.format(score['old'])} to {words.format(score['new'])}. The difference is "
        f"{difference}{unit}, with a 95% interval of {low} to {high}{ending if words.better else ''}."
    )


def _probabilities(figures: ComparisonFigures, setting: Setting) -> Iterator[str]:
    if figures.likelier_rows + figures.less_likely_rows > 0:
        yield (
            f"The probability of {setting.outcome(figures.positive)} rises for {setting.rows(figures.likelier_rows)}, "
            f"and falls for {setting.rows(figures.less_likely_rows)}."
        )


def _edits(figures: ComparisonFigures) -> str:
    table = figures.rules
    names = table["new_rule"].where(table["new_rule"].notna(), table["old_rule"])
    is_rule = np.array([isinstance(name, int) for name in names], bool)
    counts = table["edit"][is_rule].value_counts()
    parts = [f"{counts[edit]:,} {edit}" for edit in ("added", "dropped", "changed", "moved", "kept") if edit in counts]
    text = f"Rules: {listed(parts)}." if parts else "Neither has any rule."
    settings = list(names[~is_rule & (names != "heading") & (table["edit"] == "changed")])
    return f"{text} The {listed(settings)} changed too." if settings else text
