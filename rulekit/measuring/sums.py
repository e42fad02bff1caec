"""Sums by key, as a database's GROUP BY gives them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rulekit.values import Array


@dataclass(frozen=True, eq=False)
class KeyedSums:
    """An entry for each different combination of whole-number keys."""

    keys: Mapping[str, Array]
    values: Array  # [entry, summand]

    @staticmethod
    def of(keys: Mapping[str, Any], summands: Sequence[Array] | Array) -> "KeyedSums":
        """Each summand, added up over the rows that share all keys. A key may be one number for all rows."""
        size = len(summands[0])
        firsts, kinds = distinct_entries(keys.values(), size)
        return KeyedSums(
            {name: np.broadcast_to(key, size)[firsts] for name, key in keys.items()},
            np.column_stack([np.bincount(kinds, summand, len(firsts)) for summand in summands]),
        )

    def __len__(self) -> int:
        return len(self.values)

    def stacked(self, other: "KeyedSums") -> tuple[dict[str, Array], Array]:
        """The keys and summands of both, from which `of` makes their sum."""
        keys = {name: np.concatenate([key, other.keys[name]]) for name, key in self.keys.items()}
        return keys, np.vstack([self.values, other.values]).T

    def take(self, entries: Array) -> "KeyedSums":
        return KeyedSums({name: key[entries] for name, key in self.keys.items()}, self.values[entries])


def distinct_entries(columns: Iterable[Any], size: int) -> tuple[Array, Array]:
    """Where each different combination of the columns' entries first stands, and which of those each position has."""
    kinds, count = np.zeros(size, np.int64), 1
    for column in columns:
        if not np.ndim(column) or not size:
            continue
        if count > size:  # so that the product of the counts stays in range
            kinds, combinations = pd.factorize(kinds)
            if (count := len(combinations)) == size:
                break
        codes, width = _codes(np.asarray(column))
        if width > 1:
            kinds, count = kinds * width + codes if count > 1 else codes, count * width
    if count > 1:
        kinds = pd.factorize(kinds)[0]
    return np.flatnonzero(np.diff(np.maximum.accumulate(kinds), prepend=-1)), kinds


def _codes(column: Array) -> tuple[Array, int]:
    """Numbers from 0 that tell the entries apart, and a bound on them. Close whole numbers need no hashing."""
    if column.dtype.kind == "i":
        lowest, highest = int(column.min()), int(column.max())
        if highest - lowest < len(column):
            return column.astype(np.int64, copy=False) - lowest, highest - lowest + 1
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    return codes, len(distinct)
