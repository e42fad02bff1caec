"""A model knows cells as it was given them, and rules know them as the table reads them. This matches the two."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

import rulekit
from rulekit import Value
from rulekit_plugins.sources.trees.features.steps import as_objects


def frame_dtype(table: rulekit.Table, name: str) -> Any:
    """The type that a column came in. Baskets are not asked for their frame, which may be huge."""
    return np.dtype(bool) if table.baskets is not None else table.frame[name].dtype


def number_dtype(table: rulekit.Table, name: str) -> np.dtype[Any]:
    """The type in which a model gets a column's numbers."""
    dtype = frame_dtype(table, name)
    dtype = getattr(dtype, "numpy_dtype", dtype)
    return dtype if isinstance(dtype, np.dtype) and dtype.kind in "biuf" else np.dtype(float)


def as_read(table: rulekit.Table, name: str, cells: Sequence[Any]) -> dict[int, Value | None]:
    """By position, the value that each cell would be in this column, or None for missing.

    A cell that the column could not hold, such as a word among numbers, is left out.
    """
    reading = table.reading([name]).columns[name]
    if any(isinstance(cell, str) for cell in cells):
        reading = reading.model_copy(update={"values": None, "order": None})  # to a model, RED is not red

    def read(positions: Sequence[int]) -> dict[int, Value | None]:
        frame = pd.DataFrame({name: pd.Series(as_objects([cells[position] for position in positions]), dtype=object)})
        column = rulekit.Table(frame, saved={name: reading}).column(name)
        entries = zip(positions, column.data.tolist(), column.missing, strict=True)
        return {position: None if is_missing else column.decode(entry) for position, entry, is_missing in entries}

    with contextlib.suppress(rulekit.InputError):
        return read(range(len(cells)))
    found: dict[int, Value | None] = {}
    for position in range(len(cells)):
        with contextlib.suppress(rulekit.InputError):
            found |= read([position])
    return found


def missing_cells(table: rulekit.Table, name: str) -> list[Any]:
    """Each way in which the table spells a missing cell of this column: NaN, None, a blank, -999."""
    column = table.column(name)
    return list(pd.unique(table.frame[name][column.missing].to_numpy(object))) if column.has_missing else []


def as_number(cell: Any) -> float:
    """NaN for what is not a number."""
    try:
        return float(cell)
    except (TypeError, ValueError):
        return np.nan


def meaning(cell: Any) -> float | str:
    """What the spellings of a cell share, such as 7, 7.0 and " 007"."""
    number = as_number(cell)
    return str(cell).strip() if np.isnan(number) else number


def twins_error(name: str, first: Any, second: Any, value: Value) -> rulekit.InputError:
    return rulekit.InputError(
        f"in {name!r}, the model tells {first!r} from {second!r}, and the table reads both as {value!r}. "
        "If they are codes, list the column under 'nominal'. If not, fit the model on one spelling."
    )
