"""Weka's tests as conditions. It prints six decimals of a threshold, and a date as milliseconds."""

import math
import re

import numpy as np

import rulekit
from rulekit import Condition, InputError
from rulekit.helpers import Column
from rulekit_plugins.sources.file.spelling import NUMBER, Names, cell_value

_OPERATOR = re.compile(r" (<=|>=|!=|=|>)(?= )")
_BIN = re.compile(rf"'?\(({NUMBER})-({NUMBER})[\])]'?")  # from the filter Discretize
_ONE_BIN = "'All'"
_DECIMALS = 6
_MOST_IN_DOUBT = 0.01  # the share of a column's values that may print as one threshold
_HOUR = 3600e6
_DAY = 24 * _HOUR
_EASTMOST_ZONE = 14 * _HOUR
_FARTHEST_DATE = 253_402_214_400_000  # 9999-12-31, in milliseconds


class Tests:
    def __init__(self, table: rulekit.Table, context: rulekit.Context) -> None:
        self._table, self._names, self._context = table, Names(table), context
        self._noted: set[str] = set()

    def jrip_parts(self, text: str) -> tuple[list[str], str]:
        """The tests and the class of `(a = b) and (c <= 1) => target=class`."""
        found = re.fullmatch(r"(?:\((.*)\) +)?=> (.*=.*)", text)
        if not found:
            raise InputError(f"{text[:60]!r} is not a whole rule as JRip prints it.")
        then = found[2]
        for at in (at for at, char in enumerate(then) if char == "="):
            if self._table.target in self._names.matches(then[:at]):
                return found[1].split(") and (") if found[1] else [], then[at + 1 :].strip()
        raise InputError(f"this list predicts {then.partition('=')[0]!r}, so that must be the target.")

    def part_parts(self, text: str) -> tuple[list[str], str]:
        """The tests, one on each line, and the class after a colon. A value or a class may hold a colon too."""
        splits = [(text[: colon.start()], text[colon.end() :].strip()) for colon in re.finditer(": ", text)]
        if not splits:
            raise InputError(f"{text[:60]!r} is not a whole rule as PART prints it.")
        classes = set(map(str, self._table.classes))
        tests, label = next((split for split in splits if split[1] in classes), splits[-1])
        return tests.splitlines(), label

    def conditions(self, test: str) -> list[Condition]:
        operators = list(_OPERATOR.finditer(test))
        if not operators:
            raise InputError(f"{test!r} is not a test such as 'age <= 30'.")
        found = next((each for each in operators if test[: each.start()] in self._table.names), operators[0])
        column = self._names.column(test[: found.start()].strip())
        op, text = "==" if found[1] == "=" else found[1], test[found.end() :].strip()
        if op not in ("==", "!="):
            return [Condition(column.name, op, self._threshold(column, op, text))]
        if column.kind != "text" and (text == _ONE_BIN or _BIN.fullmatch(text)):
            return self._bin(column, op, text)
        return [Condition(column.name, op, cell_value(column, text))]

    def _bin(self, column: Column, op: str, label: str) -> list[Condition]:
        found = _BIN.fullmatch(label)
        edges = zip((">", "<="), map(float, found.groups()), strict=True) if found else ()
        ends = {side: edge for side, edge in edges if math.isfinite(edge)}
        if op == "!=":
            if len(ends) != 1:
                raise InputError(f"{column.name} != {label} means below or above, which one rule cannot say.")
            ends = {">" if side == "<=" else "<=": edge for side, edge in ends.items()}
        values = {
            side: column.decode(_microseconds(edge)) if column.kind == "date" else edge for side, edge in ends.items()
        }
        return [Condition(column.name, *end) for end in values.items()] or [Condition(column.name, "is present")]

    def _threshold(self, column: Column, op: str, text: str) -> rulekit.Value:
        if not re.fullmatch(NUMBER, text) or not math.isfinite(number := float(text)):
            raise InputError(f"{text!r} is not a number.")
        if column.kind == "date":
            return self._date(column, _microseconds(number))
        if column.kind not in ("number", "boolean"):
            raise InputError(f"Weka had numbers in {column.name!r}, and the table has {column.kind} there.")
        return self._unrounded(column, op, number) if round(number, _DECIMALS) == number else number

    def _unrounded(self, column: Column, op: str, printed: float) -> float:
        """A threshold is a training cell, and so is the cell that prints as it does."""
        slack = 0.5 * 10.0**-_DECIMALS + 2 * math.ulp(printed)
        near = column.distinct[np.abs(column.distinct - printed) <= slack].tolist()
        if len(near) > max(2, _MOST_IN_DOUBT * len(column.distinct)):
            raise InputError(
                f"Weka prints {_DECIMALS} decimals, and {len(near):,} values of {column.name!r} then look like "
                f"{printed:g}. Multiply that column by a power of ten, and fit again."
            )
        if len(near) > 1:
            self._note(f"Several values of {column.name!r} print as {printed}, so Weka may split them otherwise.")
        return float(printed if not near else near[0] if op == ">=" else near[-1])

    def _date(self, column: Column, instant: float) -> rulekit.Value:
        """Weka reads dates in the time zone of its computer, which it does not print."""
        if not (column.distinct % _DAY).any():  # so the threshold was a midnight there
            return column.decode((instant + _EASTMOST_ZONE - 1) // _DAY * _DAY)
        self._note(f"The times of {column.name!r} are right only if Weka ran in UTC, as with -Duser.timezone=UTC.")
        return column.decode(instant)

    def _note(self, note: str) -> None:
        if note not in self._noted:
            self._noted.add(note)
            self._context.warn(note)


def _microseconds(milliseconds: float) -> float:
    if abs(milliseconds) > _FARTHEST_DATE:
        raise InputError(f"{milliseconds:g} is not a date in milliseconds.")
    return milliseconds * 1000
