"""Sums by key, as a database's GROUP BY gives them. Those of two pieces merge into those of both."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from rulekit.auditing.batch.piece import Piece
from rulekit.values import Array


def tally(keys: Mapping[str, Any], sums: Mapping[str, Any]) -> pd.DataFrame:
    """Each of `sums`, added up over the entries that share all `keys`. The keys become the index."""
    return pd.DataFrame({**keys, **sums}).groupby(list(keys)).sum()


def over(tallied: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """A coarser tally, with only these of its keys."""
    return tallied.groupby(level=list(keys)).sum()


def stacked(tallies: list[pd.DataFrame]) -> pd.DataFrame:
    whole = pd.concat(tallies)
    return over(whole, *map(str, whole.index.names))


def moments(piece: Piece, terms: Mapping[str, Array], among: Array) -> pd.DataFrame:
    """By group and term: its weighted `sum`, and its products with each term by squared weight, for intervals.

    Only the rows `among` count. The term `rows` is 1 for each.
    """
    names = ["rows", *terms]
    values = np.column_stack([np.ones(len(piece)), *terms.values()])
    parts = {}
    for group in np.unique(piece.groups).tolist():
        rows = np.flatnonzero(among & (piece.groups == group))
        some = values[rows]
        products = pd.DataFrame((some.T * piece.squares[rows]) @ some, pd.Index(names, name="term"), names)
        parts[group] = products.assign(sum=piece.weights[rows] @ some)
    return pd.DataFrame(pd.concat(parts, names=["group"]))


@dataclasses.dataclass(frozen=True, eq=False)
class Tallies:
    """Each field of a subclass is a tally, or None where these rules need none."""

    def __add__(self, other: Self) -> Self:
        pairs = {name: [ours, getattr(other, name)] for name, ours in vars(self).items() if ours is not None}
        return dataclasses.replace(self, **{name: stacked(pair) for name, pair in pairs.items()})
