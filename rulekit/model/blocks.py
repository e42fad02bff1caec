"""The blocks of a card: its rules, grouped by the columns that they test, and which of them can fire together."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rulekit.errors import InputError
from rulekit.model.sets import RuleSet
from rulekit.reading.options import DataOptions
from rulekit.reading.saved import ColumnReading
from rulekit.rules.condition import Condition
from rulekit.rules.derived import Derived
from rulekit.table.column import Column
from rulekit.table.columns import implied_reading
from rulekit.values import Array, value_text

_MOST_PATTERNS = 100_000  # of one block. A learned card has a few dozen


@dataclass(frozen=True)
class Cases:
    """Cells that stand for all that one column could hold, so far as some conditions can tell them apart."""

    column: Column
    conditions: Sequence[Condition]
    is_real: Array
    """For each: whether it is a value that rows have, and not a missing cell, a special code or a value never seen.
    Those of an ordered column ascend."""

    @staticmethod
    def of(conditions: Sequence[Condition], reading: ColumnReading | None) -> "Cases":
        name = conditions[0].column
        if reading is None:
            kind = "boolean" if isinstance(name, Derived) and name.formula.is_truth else None
            reading = ColumnReading(kind=kind) if kind else implied_reading(conditions, DataOptions())
        named = [value for each in conditions for value in each.values]
        if reading.kind == "text":
            known = list(map(value_text, reading.order or reading.values or ()))
            texts = tuple(dict.fromkeys([*known, *map(value_text, named)]))
            other = max(texts, key=len, default="") + "?"
            column = Column(
                name, "text", np.arange(-1, len(texts) + 1), texts=(*texts, other), order=reading.order or ()
            )
            is_open = not known or reading.rare_share > 0
            return Cases(column, conditions, np.array([False, *[True] * len(texts), is_open]))
        column = Column(name, reading.kind, np.zeros(0), unit=reading.unit)
        marks = np.unique(
            [column.encode(value) for value in (*named, *reading.special, *(reading.values or ()))] or [0.0]
        )
        between = marks[:-1] / 2 + marks[1:] / 2
        entries = np.unique([np.nextafter(marks[0], -np.inf), *marks, *between, np.nextafter(marks[-1], np.inf), 0, 1])
        is_real = ~np.isin(entries, reading.special)
        if reading.values is not None or reading.kind == "boolean":
            seen = np.isin(entries, [column.encode(value) for value in reading.values or (False, True)])
            is_real = seen | (reading.rare_share > 0)
        return Cases(
            dataclasses.replace(column, data=np.append(np.nan, entries)), conditions, np.append(False, is_real)
        )

    def passing(self, conditions: Sequence[Condition]) -> Array:
        """Which of them meet all of these conditions that are on this column."""
        plain = (dataclasses.replace(each, is_item=False) if each.is_item else each for each in conditions)
        own = [self.column.test(each) for each in plain if each.column == self.column.name]
        return np.asarray(np.all([np.ones(len(self.is_real), bool), *own], axis=0))


def cases_by_column(rules: RuleSet) -> dict[str, Cases]:
    """For each column that some IF tests."""
    tests: dict[str, list[Condition]] = {}
    for condition in rules.conditions_used():
        tests.setdefault(condition.column, []).append(condition)
    return {name: Cases.of(some, rules.reading.columns.get(name)) for name, some in tests.items()}


@dataclass(frozen=True, eq=False)
class Block:
    positions: list[int]
    """Of its rules."""
    cases: list[Cases]
    """For each of its columns."""
    passes: list[Array]
    """For each of those, [case, rule]."""

    @property
    def columns(self) -> list[str]:
        return [str(each.column.name) for each in self.cases]

    @property
    def name(self) -> str:
        return " and ".join(self.columns)

    @cached_property
    def patterns(self) -> Array:
        """[pattern, rule]: each set of its rules that some row could meet."""
        return self._together(self.passes)

    @cached_property
    def real_patterns(self) -> Array:
        """The same for rows that have real values in all its columns."""
        real = self._together([passes[cases.is_real] for cases, passes in zip(self.cases, self.passes, strict=True)])
        return real if len(real) else self.patterns

    @property
    def is_banded(self) -> bool:
        """Whether its rules are bands of one column: no two overlap, and every real value is in one."""
        if len(self.cases) > 1 or len(self.positions) < 2:
            return False
        return bool(self.patterns.sum(axis=1).max() == 1 and self.real_patterns.any(axis=1).all())

    def _together(self, of_columns: Sequence[Array]) -> Array:
        found = np.ones((1, len(self.positions)), bool)
        for passes in of_columns:
            passes = np.unique(passes, axis=0)
            if len(found) * len(passes) > _MOST_PATTERNS:
                raise InputError(f"The rules on {self.name} can combine in over {_MOST_PATTERNS:,} ways, the limit.")
            found = np.unique((found[:, None] & passes).reshape(-1, len(self.positions)), axis=0)
        return found


def blocks_of(rules: RuleSet) -> Iterator[Block]:
    """In the order of their first rules. A rule with no conditions is in none."""
    ifs, cases = [rule.conditions for rule in rules], cases_by_column(rules)
    groups: dict[tuple[str, ...], list[int]] = {}
    for position, conditions in enumerate(ifs):
        groups.setdefault(tuple(dict.fromkeys(each.column for each in conditions)), []).append(position)
    for names, positions in groups.items():
        if own := [cases[name] for name in names]:
            yield Block(positions, own, [np.column_stack([each.passing(ifs[at]) for at in positions]) for each in own])
