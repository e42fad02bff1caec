"""Raw cells to typed columns."""

import contextlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from rulekit.data.column import Column, Kind, value_text
from rulekit.data.options import DataOptions
from rulekit.data.spelling import Spelling, UnreadableError, microseconds, parse_number
from rulekit.errors import InputError
from rulekit.rules.condition import plain_value, value_order

Array = npt.NDArray[Any]

MISSING_NUMBERS = frozenset({"na", "n/a", "#n/a", "nan", "null", "?"})
"""Missing, in any letter case, in a column that otherwise holds numbers, dates or booleans."""

_BOOLEANS = {"false": 0.0, "true": 1.0}
_EXACT = 2**53  # a float holds every whole number up to here


@dataclass(frozen=True)
class Schema:
    """What saved rules remember of their table, so that new rows are read in the same way."""

    types: Mapping[str, Kind] = field(default_factory=dict)
    options: DataOptions = field(default_factory=DataOptions)

    @property
    def lasting_options(self) -> dict[str, Any]:
        """The options that hold for new rows too. The others describe one file, or how to learn."""
        return self.options.model_dump(include={"missing", "date_order"})


def read_column(
    name: str, cells: "pd.Series[Any]", options: DataOptions, spelling: Spelling, kind: Kind | None = None
) -> Column:
    """Type one column. `kind` is the type that saved rules expect; without it the cells decide."""
    is_label = name == options.target
    nominal = is_label or name in options.nominal or isinstance(cells.dtype, pd.CategoricalDtype)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.astype(object)
    if cells.dtype == object and not (len(cells) and isinstance(cells.iloc[0], str)):
        cells = cells.infer_objects()
    if pd.api.types.is_datetime64_any_dtype(cells) and kind in (None, "date"):
        return Column(name, "date", microseconds(cells), nominal)
    if pd.api.types.is_numeric_dtype(cells) and kind not in ("text", "date"):
        numbers = _without(cells.to_numpy(np.float64, na_value=np.nan), options.missing_numbers)
        if kind or not (pd.api.types.is_integer_dtype(cells) and (np.abs(numbers) >= _EXACT).any()):
            found: Kind = "boolean" if pd.api.types.is_bool_dtype(cells) else "number"
            return Column(name, kind or found, numbers, nominal, floats=is_label and cells.dtype.kind == "f")
        kind = "text"

    try:
        codes, distinct = pd.factorize(cells)
    except TypeError:
        raise InputError(f"The column {name!r} holds lists or other containers. A cell is one value.") from None
    raw = distinct.to_numpy(object)
    texts = np.array([cell.strip() if isinstance(cell, str) else value_text(cell) for cell in raw], object)
    filled = ~pd.Index(texts, dtype=object).isin(["", *options.missing])
    if kind is None and nominal and any(isinstance(cell, str) for cell in raw):
        kind = "text"
    if kind != "text" and (typed := _typed(name, texts, filled, spelling, kind)):
        values = _without(typed[1], options.missing_numbers) if typed[0] == "number" else typed[1]
        return Column(name, typed[0], np.append(values, np.nan)[codes], nominal)

    if is_label:  # labels keep their types
        texts[:] = [text if isinstance(cell, str) else plain_value(cell) for cell, text in zip(raw, texts, strict=True)]
    levels = sorted(set(texts[filled]), key=value_order)
    position = {level: index for index, level in enumerate(levels)}
    recoded = np.array([*(position.get(text, -1) for text in texts), -1], np.min_scalar_type(-len(levels) - 2))
    return Column(name, "text", recoded[codes], nominal=True, texts=tuple(levels))


def _typed(name: str, texts: Array, filled: Array, spelling: Spelling, kind: Kind | None) -> tuple[Kind, Array] | None:
    """The kind that all the distinct texts share, and their values. None means that they are just text."""
    filled = filled & np.array([len(text) > 4 or text.lower() not in MISSING_NUMBERS for text in texts], bool)
    present = texts[filled].tolist()
    if not present and kind is None:
        return None
    values, unread = np.full(len(texts), np.nan), ""
    candidates: tuple[Kind, ...] = (kind,) if kind else ("number", "boolean", "date")
    for candidate in candidates:
        try:
            values[filled] = _parse(name, present, candidate, spelling)
        except UnreadableError as error:
            unread = error.args[0]
            if kind:
                raise InputError(
                    f"The rules read {name!r} as {kind}s, and it holds {unread!r}. "
                    "Correct the cell, or empty it if it is missing."
                ) from None
        else:
            if kind is None and any(map(str.isdecimal, texts[np.abs(values) >= _EXACT])):
                return None  # long account numbers, which floats would blur together
            return candidate, values
    _refuse_nearly_typed(name, present, unread)
    return None


def _parse(name: str, texts: list[str], kind: Kind, spelling: Spelling) -> Array:
    if kind == "date":
        return spelling.dates(name, texts)
    if kind == "boolean":
        values = [_BOOLEANS.get(text.lower()) for text in texts]
        if None not in values:
            return np.array(values)
        if not set(texts) <= {"0", "1", "0.0", "1.0"}:
            raise UnreadableError(texts[values.index(None)])
    if spelling.decimal != "," and not spelling.doubt_points and spelling.settled.get(name) != ",":
        with contextlib.suppress(ValueError):  # the usual case, many times faster
            if "_" not in "".join(texts):
                return np.array(texts, np.float64)
    return spelling.numbers(name, texts)


def _refuse_nearly_typed(name: str, texts: list[str], unread_date: str) -> None:
    """A stray word among many numbers or dates would silently make every one of them a category."""
    if len(texts) <= 20 or any(re.fullmatch(r"0\d+", text) for text in texts[:1000]):
        return
    allowed = max(2, len(texts) // 50)
    tests: dict[str, Callable[[str], bool]] = {
        "numbers": lambda text: parse_number(text, ".") is not None or parse_number(text, ",") is not None,
        "dates": lambda text: (
            re.match(r"(\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]\d{4})([ T]|$)", text) is not None
        ),
    }
    for what, passes in tests.items():
        strays = []
        for text in texts:
            if not passes(text):
                strays.append(text)
                if len(strays) > allowed:
                    break
        else:
            if not strays and what == "numbers":
                raise InputError(f"The column {name!r} mixes decimal points with decimal commas. Use one.")
            raise InputError(
                f"The column {name!r} holds {what}, but also {[*strays, unread_date][0]!r}. Correct it, list it "
                "under 'missing', or list the column under 'nominal' or 'ignore'."
            )


def _without(numbers: Array, codes: list[float]) -> Array:
    return np.where(np.isin(numbers, codes), np.nan, numbers) if codes else numbers
