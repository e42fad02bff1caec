"""What a plan must know of each row beside its actions: its id, its value, and whether it is a control."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulekit.errors import InputError, did_you_mean
from rulekit.reading.options import spelled_as_in
from rulekit.table.table import Table
from rulekit.values import Array, value_text


class People(NamedTuple):
    """An entry for each row of a piece."""

    ids: Array
    values: Array
    is_control: Array


class Register:
    """Takes the pieces of one batch in order. It remembers ids as hashes, at 8 bytes a row."""

    def __init__(self, id: str | None, value: str | None, control: float, seed: int) -> None:
        self._id, self._value, self._control, self._seed = id, value, control, seed
        self._seen = np.zeros(0, np.uint64)  # ascending

    def of(self, table: Table, numbers: Array) -> People:
        """`numbers` say where each row stood in its file, from 1."""
        if self._id is None:  # a file's rows are counted from 1, and a DataFrame's go by its index
            ids, hashes = numbers if table.path else table.index.to_numpy(), pd.util.hash_array(numbers)
        else:
            ids = table.frame[_name(table, self._id, "id")].convert_dtypes().to_numpy(object)
            hashes = self._hashes(ids, numbers)
        values = np.ones(len(table)) if self._value is None else self._values(table, self._value, numbers)
        salt = np.random.default_rng(self._seed).integers(2**64, dtype=np.uint64)
        return People(ids, values, pd.util.hash_array(hashes ^ salt) / 2.0**64 < self._control)

    def _hashes(self, ids: Array, numbers: Array) -> Array:
        """Of each id's text, so that a row is a control in any file, wherever it stands."""
        texts = np.array([_id_text(cell) for cell in np.where(pd.isna(ids), "", ids).tolist()], object)
        if (blank := texts == "").any():
            raise InputError(f"Data row {numbers[blank.argmax()]:,} has no {self._id!r}, which is its id.")
        hashes = pd.util.hash_array(texts, categorize=False)
        self._seen = np.sort(np.concatenate([self._seen, np.sort(hashes)]), kind="stable")  # which merges the two
        if len(repeats := self._seen[1:][self._seen[1:] == self._seen[:-1]]):
            row = np.flatnonzero(hashes == hashes[np.isin(hashes, repeats).argmax()])[-1]
            raise InputError(
                f"The id {texts[row]!r} is repeated in {self._id!r}, at data row {numbers[row]:,}. "
                "A plan needs one row for each id."
            )
        return np.asarray(hashes)

    def _values(self, table: Table, name: str, numbers: Array) -> Array:
        column = table.column(_name(table, name, "value"))
        if column.kind != "number" and len(column.distinct):
            raise InputError(f"value: {name!r} must hold numbers, and it has {column.levels[-1]!r}.")
        if (bad := column.missing | (column.data < 0) | np.isinf(column.data)).any():
            raise InputError(f"value: {name!r} needs 0 or more in data row {numbers[bad.argmax()]:,}.")
        return column.data


def _name(table: Table, name: str, option: str) -> str:
    if (spelled := spelled_as_in(table.names, name)) not in table.names:
        raise InputError(f"{option}: the rows have no column {name!r}.{did_you_mean(name, table.names)}")
    return spelled


def _id_text(cell: Any) -> str:
    return (cell if isinstance(cell, str) else value_text(cell)).strip()
