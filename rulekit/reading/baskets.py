"""Baskets of items, as frames with a column of booleans for each item."""

import itertools
from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np
import pandas as pd

from rulekit.errors import InputError
from rulekit.reading.grid import CELLS_A_PIECE, MAX_COLUMNS
from rulekit.values import value_text

T = TypeVar("T")

_MAX_CELLS = 2_000_000_000


def basket_of(items: Iterable[object]) -> set[str]:
    return {value_text(item).strip() for item in items} - {""}


def basket_pieces(baskets: Iterable[set[str]], items: Iterable[str]) -> Iterator[pd.DataFrame]:
    names = list(dict.fromkeys(items))
    return (basket_frame(batch, names) for batch in batches(baskets, CELLS_A_PIECE // max(len(names), 10)))


def basket_frame(baskets: list[set[str]], items: list[str]) -> pd.DataFrame:
    if len(items) > MAX_COLUMNS or len(baskets) * len(items) > _MAX_CELLS:
        raise InputError(
            f"{len(baskets):,} baskets of {len(items):,} different items are past the limit of {MAX_COLUMNS:,} "
            f"items and {_MAX_CELLS:,} cells. Check 'separator', or remove rare items from the file."
        )
    position = {value_text(item).strip(): index for index, item in enumerate(items)}
    cells = np.zeros((len(baskets), len(items)), bool, order="F")
    for row, basket in enumerate(baskets):
        cells[row, [position[item] for item in basket if item in position]] = True
    return pd.DataFrame(cells, columns=items, copy=False)


def batches(things: Iterable[T], size: int) -> Iterator[list[T]]:
    """Lists of `size` things, and at least one list."""
    things = iter(things)
    yield list(itertools.islice(things, size))
    yield from iter(lambda: list(itertools.islice(things, size)), [])
