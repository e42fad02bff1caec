"""A typed column, and which of its cells satisfy a condition."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import numpy.typing as npt
import pandas as pd

from rulekit.errors import InputError
from rulekit.rules.condition import ORDERINGS, Condition, Value, plain_value

Kind: TypeAlias = Literal["number", "text", "boolean", "date"]


def value_text(value: object) -> str:
    """The text by which a value is matched, so that 2, 2.0 and "2" are the same."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a table.

    For text, `data` holds positions in `texts`, with -1 for missing. Otherwise it holds floats, with NaN
    for missing: booleans as 0 and 1, and dates as microseconds since 1970.
    """

    name: str
    kind: Kind
    data: npt.NDArray[Any]
    nominal: bool = False
    texts: tuple[Value, ...] = ()
    floats: bool = False
    """Whole numbers come back as floats, as a target's labels must if they arrived so."""

    @property
    def is_ordered(self) -> bool:
        """Whether rules cut it at thresholds, rather than name its values."""
        return self.kind in ("number", "date") and not self.nominal and not self.is_flag

    @cached_property
    def is_flag(self) -> bool:
        """Whether it holds only 0 and 1, or false and true."""
        if self.kind == "text" or self.kind == "date":
            return False
        return len(self.distinct) <= 2 and set(self.distinct.tolist()) <= {0, 1}

    @property
    def missing(self) -> npt.NDArray[np.bool_]:
        return self._missing(self.data)

    @cached_property
    def has_missing(self) -> bool:
        return bool(self.missing.any())

    @cached_property
    def distinct(self) -> npt.NDArray[Any]:
        """The distinct entries of `data`, ascending, missing left out."""
        return np.arange(len(self.texts)) if self.kind == "text" else self._sorted[0]

    @cached_property
    def levels(self) -> tuple[Value, ...]:
        """The distinct values, ascending."""
        return tuple(map(self.decode, self.distinct.tolist()))

    @cached_property
    def codes(self) -> npt.NDArray[Any]:
        """Each cell's position in `levels`, or -1 if it is missing."""
        if self.kind == "text":
            return self.data
        seen, values = pd.factorize(self.data)  # hashing first is several times faster than searching for each cell
        return np.append(np.searchsorted(self.distinct, values), -1).astype(np.int32)[seen]

    def tally(self, weights: npt.NDArray[Any] | None) -> npt.NDArray[Any]:
        """The rows with each of `levels`, by weight."""
        if weights is None and self.kind != "text":
            return self._sorted[1]
        return np.bincount(self.codes.astype(np.intp) + 1, weights, len(self.distinct) + 1)[1:]

    def decode(self, entry: float) -> Value:
        """An entry of `data` as a value for a condition."""
        if self.kind == "text":
            return self.texts[int(entry)]
        if self.kind == "date":
            return plain_value(np.datetime64(int(entry), "us"))
        if self.kind == "boolean":
            return bool(entry)
        whole = float(entry).is_integer() and abs(entry) < 1e16 and not self.floats
        return int(entry) if whole else float(entry)

    def encode(self, value: Value) -> float:
        """A condition's value as an entry of `data`. Text that the column lacks is -2, which no cell equals."""
        if self.kind == "text":
            spellings = [value_text(value), str(value)]
            if isinstance(value, bool):
                spellings += [str(value).lower(), str(value).upper()]
            return next((self._positions[text] for text in spellings if text in self._positions), -2)
        try:
            if self.kind == "date":
                return float(np.datetime64(value if isinstance(value, str) else "?", "us").astype(np.int64))
            return float({"true": 1, "false": 0}.get(str(value).lower(), value))
        except (ValueError, OverflowError):
            example = " such as 2024-12-31" if self.kind == "date" else ""
            raise InputError(f"{self.name!r} holds {self.kind}s{example}, and {value!r} is not one.") from None

    def test(self, condition: Condition, data: npt.NDArray[Any] | None = None) -> npt.NDArray[np.bool_]:
        """Which entries of `data`, by default the column's own, satisfy `condition`."""
        data = self.data if data is None else data
        op = condition.op
        if op == "is missing":
            return self._missing(data)
        wanted = [self.encode(value) for value in condition.values]
        if op in ORDERINGS:
            if self.kind == "text" and self.texts:
                example = next((text for text in self.texts if not _is_number(text)), self.texts[0])
                raise InputError(f"{op!r} needs numbers or dates, and {self.name!r} holds text such as {example!r}.")
            passed = ORDERINGS[op](data, wanted[0]) if self.kind != "text" else np.zeros(len(data), bool)
        else:
            passed = data == wanted[0] if len(wanted) == 1 else np.isin(data, wanted)
            if op not in ("==", "in"):
                passed = ~(passed | self._missing(data))
        return np.asarray(passed | self._missing(data) if condition.or_missing else passed)

    @cached_property
    def _sorted(self) -> tuple[npt.NDArray[Any], npt.NDArray[Any]]:
        return np.unique(self.data[~self.missing] if self.has_missing else self.data, return_counts=True)

    def _missing(self, data: npt.NDArray[Any]) -> npt.NDArray[np.bool_]:
        return np.asarray(data < 0 if self.kind == "text" else np.isnan(data))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {value_text(text): index for index, text in enumerate(self.texts)}


def _is_number(text: Value) -> bool:
    return str(text).lstrip("+-").replace(".", "", 1).isdigit()
