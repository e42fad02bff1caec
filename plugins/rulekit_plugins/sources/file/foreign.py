"""What the readers of other tools' rules share, and the rules of the Rule-Relevance Score's program."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import rulekit
from rulekit import Condition, InputError, Rule

_Read = TypeVar("_Read")


def each_numbered(entries: Iterable[Any], read: Callable[[Any], _Read]) -> Iterator[_Read]:
    """Read each entry, and name the rule in any error."""
    for number, entry in enumerate(entries, 1):
        try:
            yield read(entry)
        except InputError as error:
            raise InputError(f"rule {number}: {error}") from None


def numbered(entries: Iterable[Any], read: Callable[[Any], Rule]) -> rulekit.RuleSet:
    return rulekit.RuleSet.from_rules(each_numbered(entries, read))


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
