"""What the readers of other tools' rules share, and the rules of the Rule-Relevance Score's program."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import rulekit
from rulekit import Condition, InputError, Rule
from rulekit.helpers import Column

_Read = TypeVar("_Read")

NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[Ii]nf)"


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


def as_r_spells(name: str) -> str:
    """`home.type` for `home type`, and `X1st` for `1st`."""
    return re.sub(r"[^\w.]", ".", name if re.match(r"[^\W\d_]|\.(?!\d)", name) else f"X{name}")


class Names:
    """A table's columns, by their own names or as a tool respells them, in any letter case."""

    def __init__(self, table: rulekit.Table, respelled: Callable[[str], str] = as_r_spells) -> None:
        self._table, self.exact = table, set(table.names)
        self._by_spelling: dict[str, list[str]] = {}
        for name in table.names:
            for spelling in {name.strip().casefold(), respelled(name).casefold()}:
                self._by_spelling.setdefault(spelling, []).append(name)

    def matches(self, printed: str) -> list[str]:
        return [printed] if printed in self.exact else self._by_spelling.get(printed.strip().casefold(), [])

    def column(self, printed: str) -> Column:
        names = self.matches(printed) or [printed]
        if len(names) > 1:
            raise InputError(f"{printed!r} could be the column {names[0]!r} or {names[1]!r}. Rename one of them.")
        return self._table.column(names[0])


def cell_value(column: Column, text: str) -> rulekit.Value:
    """A printed value, in the type of the column's cells."""
    if column.kind == "text":
        return text.strip()
    if not math.isfinite(entry := column.encode(text.strip())):
        raise InputError(f"{text!r} is not a finite number.")
    return entry if column.kind == "boolean" and entry not in (0, 1) else column.decode(entry)


def split_known(text: str, separator: str, is_known: Callable[[str], bool]) -> Iterator[str]:
    """The parts between separators, which is a pattern. A separator inside a known part does not split it."""
    gaps = list(re.finditer(separator, text))
    starts, ends = [0, *(gap.end() for gap in gaps)], [*(gap.start() for gap in gaps), len(text)]
    first = 0
    while first < len(starts):
        longer = (last for last in range(len(ends) - 1, first, -1) if is_known(text[starts[first] : ends[last]]))
        last = next(longer, first)
        part = text[starts[first] : ends[last]]
        if last > first and all(map(is_known, re.split(separator, part))):
            raise InputError(f"{part!r} could be one test or several. Rename it in the table.")
        yield part
        first = last + 1
