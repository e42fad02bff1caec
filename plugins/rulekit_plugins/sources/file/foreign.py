"""Rules from mlxtend and from the Rule-Relevance Score's program."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

import rulekit
from rulekit import Condition, InputError, Rule


def numbered(entries: Iterable[Any], read: Callable[[Any], Rule]) -> rulekit.RuleSet:
    """Read each entry, and name the rule in any error."""

    def rules() -> Iterator[Rule]:
        for number, entry in enumerate(entries, 1):
            try:
                yield read(entry)
            except InputError as error:
                raise InputError(f"rule {number}: {error}") from None

    return rulekit.RuleSet.from_rules(rules())


def item_condition(item: str, table: rulekit.Table) -> Condition:
    """An item is a true/false column, `column=value` as arules writes, or `column_value` as pandas does."""
    columns = table.names
    for name in (item, item.strip()):
        if name in columns:
            if not table.column(name).is_flag:
                raise InputError(f"the item {item!r} is a column that holds more than true and false.")
            return Condition(name, "==", True)
    splits = [(item[:at], item[at + 1 :]) for at, char in enumerate(item) if char in "=_" and item[:at] in columns]
    known = [(name, value) for name, value in splits if value in map(str, table.column(name).levels)] or splits
    if len(known) > 1:
        raise InputError(f"the item {item!r} could be a value of {known[0][0]!r} or of {known[1][0]!r}.")
    if not known:
        raise InputError(
            f"the item {item!r} is no column of the table, nor a value of one.{rulekit.did_you_mean(item, columns)}"
        )
    return Condition(known[0][0], "==", known[0][1])


def from_mlxtend(frame: pd.DataFrame, table: rulekit.Table) -> rulekit.RuleSet:
    if not {"antecedents", "consequents"} <= set(frame.columns):
        raise InputError("a rules frame needs the columns antecedents and consequents, as association_rules gives.")
    condition = functools.cache(lambda item: item_condition(str(item), table))

    def read(sides: tuple[Any, Any]) -> Rule:
        if not all(isinstance(side, frozenset | set | tuple | list | np.ndarray) for side in sides):
            raise InputError("each side must be a set of items.")
        return Rule(map(condition, sides[0]), map(condition, sides[1]))

    return numbered(zip(frame["antecedents"], frame["consequents"], strict=True), read)


def from_rrs(entries: list[Any], table: rulekit.Table) -> rulekit.RuleSet:
    """Each entry maps column numbers, counted from 0 without the target, to (low, high], and has a label."""
    if table.target is None:
        raise InputError("these rules predict a label, so name the target.")
    names = [name for name in table.names if name != table.target]

    def bounds(key: str, span: Any) -> list[Condition]:
        if not key.isdecimal() or int(key) >= len(names):
            raise InputError(f"{key!r} is not a column number from 0 to {len(names) - 1}.")
        name = names[int(key)]
        numbers = isinstance(span, list) and len(span) == 2 and all(type(end) in (int, float) for end in span)
        if not numbers or not span[0] <= span[1] or math.inf in (span[0], -span[1]):
            raise InputError(f"column {key} needs [low, high], not {span!r}.")
        ends = [Condition(name, op, end) for op, end in zip((">", "<="), span, strict=True) if abs(end) != math.inf]
        return ends or [Condition(name, "is present")]

    def read(entry: Any) -> Rule:
        if not isinstance(entry, dict) or "label" not in entry:
            raise InputError('it needs a "label".')
        conditions = [each for key, span in entry.items() if key != "label" for each in bounds(key, span)]
        return Rule(conditions, Condition(str(table.target), "==", entry["label"]))

    return numbered(entries, read)
