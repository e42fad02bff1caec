"""Likely slips of the pen in rules that fit a table."""

from collections.abc import Iterator

import numpy as np

import rulekit
from rulekit.helpers import did_you_mean, format_conditions, listed, plural

_MOST_NAMED = 3  # each takes a sentence or two


def notes(rules: rulekit.RuleSet, table: rulekit.Table) -> Iterator[str]:
    if unseen := _unseen_values(rules, table):
        named = [
            f"{name!r} has no {value!r}.{did_you_mean(value, table.column(name).levels)}"
            for name, value in unseen[:_MOST_NAMED]
        ]
        more = plural(len(unseen) - _MOST_NAMED, "more value")
        rest = [f"The same goes for {more}, {len(unseen):,} in all."] if len(unseen) > _MOST_NAMED else []
        yield " ".join(["Some rules name a value that no row has.", *named, *rest])
    if places := np.flatnonzero(_ask_the_impossible(rules, table)).tolist():
        named_rules = (f"rule {place + 1} (IF {format_conditions(rules[place].conditions)})" for place in places)
        yield (
            f"In {plural(len(places), 'rule')}, a range is empty or tests contradict each other, so that no "
            f"value could pass: {listed(named_rules, _MOST_NAMED)}."
        )


def _unseen_values(rules: rulekit.RuleSet, table: rulekit.Table) -> list[tuple[str, rulekit.Value]]:
    unseen: dict[tuple[str, rulekit.Value], None] = {}
    for condition in rules.conditions_used():
        if condition.is_item or condition.op not in ("==", "!=", "in", "not in"):
            continue
        column = table.column(condition.column)
        if column.kind == "text" or column.nominal:
            is_held = np.isin([column.encode(value) for value in condition.values], column.distinct)
            unseen |= {
                (column.name, value): None for value, held in zip(condition.values, is_held, strict=True) if not held
            }
    return list(unseen)


def _ask_the_impossible(rules: rulekit.RuleSet, table: rulekit.Table) -> rulekit.Array:
    """Tests that contradict each other have merged into `in {}`, unless they are the ends of a range."""
    has_no_value = np.array([*(each.op == "in" and not each.values for each in rules.vocabulary), False])
    impossible = has_no_value[rules.if_ids].any(axis=1)
    for place, end in np.argwhere(rules.range_ends()).tolist():
        low, high = (rules.vocabulary[index] for index in rules.if_ids[place, end - 1 : end + 1])
        start, stop = (table.column(each.column).encode(each.value) for each in (low, high))
        impossible[place] |= start > stop or (start == stop and (low.op, high.op) != (">=", "<="))
    return np.asarray(impossible)
