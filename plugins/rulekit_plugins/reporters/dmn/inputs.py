"""The IFs of rules as the inputs of a decision table, and the cells under them."""

import contextlib
import functools
from collections.abc import Sequence
from typing import NamedTuple

from rulekit import Condition, InputError
from rulekit.helpers import (
    OPPOSITE,
    Derived,
    Either,
    any_of,
    canonical,
    cells_for,
    format_conditions,
    implies,
)
from rulekit_plugins.reporters.dmn.expressions import Expressions


class Input(NamedTuple):
    label: str
    expression: str
    type_name: str


class Inputs:
    """A column is an input. So is whatever no cell under one can say, such as an OR of two columns."""

    def __init__(self, expressions: Expressions) -> None:
        self._expressions = expressions
        self._cell = functools.cache(self._cell_for)

    def cells(self, conditions: Sequence[Condition]) -> dict[Input, str]:
        """Those of one rule, but for the ones that pass anything."""
        groups: dict[str, list[Condition]] = {}
        for condition in conditions:
            groups.setdefault(_only_column(condition) or condition.column, []).append(condition)
        return dict(self._cell(name, tuple(group)) for name, group in groups.items())

    def _cell_for(self, name: str, conditions: tuple[Condition, ...]) -> tuple[Input, str]:
        expressions = self._expressions
        if not _is_truth(name):
            column = Input(str(name), expressions.column(name).text, expressions.type_name(name))
            by_condition = [[canonical(map(expressions.plain, way)) for way in _ways(each)] for each in conditions]
            plain = canonical(each for ways in by_condition for each in any_of(ways))
            if _has_sound_ranges(plain):
                with contextlib.suppress(InputError):  # one cell cannot say it
                    return column, cells_for(plain, [name], lambda _: expressions.kinds.get(name, "number"))[0]
        return Input(format_conditions(conditions), expressions.either([conditions]).text, "boolean"), "true"


def _is_truth(name: str) -> bool:
    return isinstance(name, Derived) and name.formula.is_truth


def _ways(condition: Condition) -> Sequence[Sequence[Condition]]:
    """Those of its OR, or else itself alone."""
    return condition.truth.ways if isinstance(condition.truth, Either) else [[condition]]


def _only_column(condition: Condition) -> str | None:
    """The one that it tests, even with an OR."""
    names = {each.column for way in _ways(condition) for each in way}
    return names.pop() if len(names) == 1 and not any(map(_is_truth, names)) else None


def _has_sound_ranges(conditions: Sequence[Condition]) -> bool:
    """False if they could make a range that ends before it starts, which an engine may turn round or refuse."""
    if len(conditions) > 1 and any(each.truth for each in conditions):
        return False
    for way in _ways(conditions[0]) if len(conditions) == 1 else [conditions]:
        if len(way) == 2 and implies(way[:1], Condition(way[1].column, OPPOSITE[way[1].op], way[1].value, True)):
            return False
    return True
