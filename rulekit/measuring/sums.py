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
        if np.ndim(column) and count < size:
            codes, distinct = pd.factorize(np.asarray(column), use_na_sentinel=False)
            if count == 1:
                kinds, count = codes, len(distinct)
            elif len(distinct) > 1:
                kinds, combinations = pd.factorize(kinds * len(distinct) + codes)
                count = len(combinations)
    return np.flatnonzero(np.diff(np.maximum.accumulate(kinds), prepend=-1)), kinds
