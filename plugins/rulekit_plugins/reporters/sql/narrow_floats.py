"""Comparisons that hold for a column of 32-bit floats as they do for any other column of numbers.

`predict` takes a 32-bit float for the decimal that it prints as. A database widens it instead, so that its 0.3 becomes
0.30000001 and fails `x <= 0.3`. Only the one float that is nearest to a constant can be misjudged.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

import rulekit
from rulekit_plugins.reporters.sql.writer import Writer, float_text

_FLOAT32 = np.finfo(np.float32)


class Nearest(NamedTuple):
    """The 32-bit float that is nearest to a constant."""

    stored: float
    printed: float


class Floats:
    """For one column, and all the `constants` that it meets.

    `cell` is the column as a number, and `was_float32` is its type in training.
    """

    def __init__(self, name: str, cell: str, constants: Sequence[float], was_float32: bool, writer: Writer) -> None:
        self._name, self._cell, self._was_float32, self._writer = name, cell, was_float32, writer
        stored = np.clip(np.array(constants, float), _FLOAT32.min, _FLOAT32.max).astype(np.float32)
        printed = rulekit.Table(pd.DataFrame({"x": np.append(stored, np.float32(0))})).column("x").data
        self._nearest = dict(zip(constants, map(Nearest, stored.tolist(), printed.tolist()), strict=False))

    def sides(self, op: str, values: Sequence[float], gaps: Sequence[float]) -> tuple[str, list[str]]:
        """The cell and the values to compare. The cell can also be compared with `gaps`."""
        writer, literals = self._writer, [self._writer.literal(value) for value in values]
        is_threshold = op in ("<", "<=", ">", ">=")
        # Whole numbers that are tested for equality are codes, which no column of floats would hold.
        constants = [each for each in (*values, *gaps) if is_threshold or not float(each).is_integer()]
        inexact = [each for each in constants if self._nearest[each] != (each, each)]
        if not inexact:
            return self._cell, literals
        if is_threshold and inexact == list(values) and self._nearest[values[0]].printed == values[0]:
            is_above = self._nearest[values[0]].stored > values[0]
            if is_above == (op in ("<", ">=")):  # it lies on the same side as the value itself
                return self._cell, literals
            if writer.forms.narrowed_value and not self._was_float32 and _is_short(values[0]):
                return self._cell, [writer.forms.fill(writer.forms.narrowed_value, self._name, literals[0])]
        return self._as_printed([self._nearest[each] for each in inexact]), literals

    def _as_printed(self, floats: Sequence[Nearest]) -> str:
        forms, cases = self._writer.forms, []
        if not (self._was_float32 or forms.is_float32):
            return self._cell
        for stored, printed in dict.fromkeys(each for each in floats if each.stored != each.printed):
            test, value = f"{self._name} = {float_text(stored)}", self._writer.literal(printed)
            if forms.is_float32 and not self._was_float32:  # what was such a float stays one, even in a wider column
                test += " AND " + forms.fill(forms.is_float32, self._name, value)
            cases.append(f"WHEN {test} THEN {self._widened(value)}")
        return f"CASE {' '.join(cases)} ELSE {self._cell} END" if cases else self._widened(self._cell)

    def _widened(self, number: str) -> str:
        """Some databases would otherwise narrow the constant."""
        return self._writer.cast([number], "double")[0]


def _is_short(value: float) -> bool:
    """Whether it is written as a DECIMAL, of so few digits that any database narrows it to the nearest float."""
    return repr(value) == f"{value:.{_FLOAT32.precision}g}" and "e" not in repr(value)
