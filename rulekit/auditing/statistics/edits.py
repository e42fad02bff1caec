"""Which rules were added, dropped, changed and moved. It takes no rows."""

import difflib
from collections.abc import Iterator

import pandas as pd

from rulekit.auditing.pairing import lines_of, partners
from rulekit.auditing.statistics.audit_tables import line_texts
from rulekit.model.rulesets import Model, RuleSet

_SETTINGS = {"ELSE": "default", "BASE": "base", "ODDS": "odds", "CUTOFF": "cutoff"}  # by the first word of their lines


def edits(old: RuleSet, new: RuleSet) -> pd.DataFrame:
    """A row for each rule of either, in the new order, and then for each default, base, odds or cutoff."""
    partner_of, olds, news = partners(old, new), lines_of(old), lines_of(new)
    in_order = set(partner_of.values())
    if old.ordered and new.ordered:
        order = [partner_of[place] for place in sorted(partner_of)]
        blocks = difflib.SequenceMatcher(None, order, sorted(order), autojunk=False).get_matching_blocks()
        in_order = {each for start, _, size in blocks for each in order[start : start + size]}
    old_texts, new_texts = line_texts(old), line_texts(new)
    rows: list[tuple[object, ...]] = []
    for place, line in enumerate(news):
        if (partner := partner_of.get(place)) is None:
            rows.append(("added", None, place + 1, None, new_texts[place]))
        else:
            edit = "changed" if not line.is_same_as(olds[partner]) else "kept" if partner in in_order else "moved"
            rows.append((edit, partner + 1, place + 1, old_texts[partner], new_texts[place]))
    dropped = sorted(set(range(len(old))) - set(partner_of.values()))
    rows += [("dropped", place + 1, None, old_texts[place], None) for place in dropped]
    columns = ["edit", "old_rule", "new_rule", "old_text", "new_text"]
    return pd.DataFrame([*rows, *_settings(old, new)], columns=columns, dtype=object)


def _settings(old: RuleSet, new: RuleSet) -> Iterator[tuple[object, ...]]:
    def named(rules: RuleSet) -> dict[str, str]:
        lines = [*rules.opening_lines, *rules.closing_lines] if isinstance(rules, Model) else []
        return {_SETTINGS.get(line.split()[0], "heading"): line for line in lines}

    before, after = named(old), named(new)
    for name in dict.fromkeys([*after, *before]):
        was, now = before.get(name), after.get(name)
        edit = "added" if was is None else "dropped" if now is None else "kept" if was == now else "changed"
        yield edit, was and name, now and name, was, now
