"""Which rules were added, dropped, changed and moved."""

from collections.abc import Iterator

import pandas as pd

from rulekit.auditing.counts import line_count, rule_labels
from rulekit.model.models import Model
from rulekit.model.pairing import partners, shapes_of
from rulekit.model.sets import RuleSet
from rulekit.rules.array import unmoved


def line_texts(rules: RuleSet) -> list[str]:
    """Each rule as it is printed, and then a list's default or what is left over by alerts."""
    if not isinstance(rules, Model):
        return rules.rule_lines
    last = rules.closing_lines if rules.ordered else ["ELSE not flagged"]
    return [*rules.rule_lines, *last][: line_count(rules)]


def edits(old: RuleSet, new: RuleSet) -> pd.DataFrame:
    """A row for each rule of either, in the new order, and then for each of a model's other lines."""
    partner_of, olds, news = partners(old, new), shapes_of(old), shapes_of(new)
    in_order = set(partner_of.values())
    if old.ordered and new.ordered:
        in_order = unmoved([partner_of[place] for place in sorted(partner_of)])
    old_texts, new_texts, old_names, new_names = line_texts(old), line_texts(new), rule_labels(old), rule_labels(new)
    rows: list[tuple[object, ...]] = []
    for place, line in enumerate(news):
        if (partner := partner_of.get(place)) is None:
            rows.append(("added", None, new_names[place], None, new_texts[place], True))
        else:
            edit = "changed" if not line.is_same_as(olds[partner]) else "kept" if partner in in_order else "moved"
            rows.append((edit, old_names[partner], new_names[place], old_texts[partner], new_texts[place], True))
    dropped = sorted(set(range(len(old))) - set(partner_of.values()))
    rows += [("dropped", old_names[place], None, old_texts[place], None, True) for place in dropped]
    columns = ["edit", "old_rule", "new_rule", "old_text", "new_text", "is_rule"]
    return pd.DataFrame([*rows, *_settings(old, new)], columns=columns, dtype=object)


def _settings(old: RuleSet, new: RuleSet) -> Iterator[tuple[object, ...]]:
    before, after = _other_lines(old), _other_lines(new)
    for name in dict.fromkeys([*after, *before]):
        was, now = before.get(name), after.get(name)
        edit = "added" if was is None else "dropped" if now is None else "kept" if was == now else "changed"
        yield edit, was and name, now and name, was, now, False


def _other_lines(rules: RuleSet) -> dict[str, str]:
    """A model's lines that are no rules. After the heading, each is named by its first word, such as BASE."""
    if not isinstance(rules, Model):
        return {}
    named = {"heading": rules.opening_lines[0]} if rules.opening_lines else {}
    closing = [f"ELSE {rules.outcome_texts[-1]}", *rules.closing_lines[1:]] if rules.ordered else rules.closing_lines
    for line in [*rules.opening_lines[1:], *closing]:
        name = line.split()[0].lower().replace("else", "default")
        named[name] = f"{named[name]}; {line}" if name in named else line
    return named
