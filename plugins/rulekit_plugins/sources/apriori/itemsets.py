"""Frequent itemsets from mlxtend, which takes a cell for each row and item, and cannot be stopped midway."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd

import rulekit
from rulekit import Array

MAX_CELLS = 2_000_000_000
SPARE = 5
"""How many itemsets or splits may be looked at for each rule that the limit allows."""

_CELLS_AT_ONCE = 10_000_000  # mlxtend reads a column for each itemset, so past this, parts are quicker


@dataclass(frozen=True)
class Miner:
    """Its results are frames of `itemsets`, and `support` as a number of rows."""

    least: int
    limit: int
    refuse: Callable[[], NoReturn]
    context: rulekit.Context

    def of_cells(self, cells: Array, longest: int) -> pd.DataFrame:
        """It goes no deeper at once than is sure to fit the limit."""
        from mlxtend.frequent_patterns import apriori

        frequent = int((cells.sum(axis=0) >= self.least).sum())
        if not frequent:
            return pd.DataFrame({"support": [], "itemsets": []})
        if _subsets(_long_itemset(cells, self.least), longest) > self.limit:
            self.refuse()
        frame = pd.DataFrame(np.asfortranarray(cells), copy=False)
        length = max(
            size for size in range(1, min(longest, frequent) + 1) if size == 1 or _subsets(frequent, size) <= self.limit
        )
        while True:
            # Half a row less, since low_memory loses itemsets that are exactly on the threshold.
            found: pd.DataFrame = apriori(frame, (self.least - 0.5) / len(cells), max_len=length, low_memory=True)
            growing = sum(len(itemset) == length for itemset in found["itemsets"])
            if length == longest or not growing:
                return found.assign(support=(found["support"] * len(cells)).round())
            length += 1
            if len(found) + growing * frequent / length > SPARE * self.limit or len(found) > self.limit:
                self.refuse()

    def of_lists(self, by_item: Any, longest: int) -> pd.DataFrame:
        """Large baskets go in parts: for each item, the baskets that hold it, and the commoner items frequent there."""
        rows, items = by_item.shape
        if rows * items <= _CELLS_AT_ONCE:
            return self.of_cells(by_item.toarray(), longest)
        order = np.argsort(np.diff(by_item.indptr), kind="stable")
        by_item = by_item[:, order]
        by_row, supports, itemsets = by_item.tocsr(), list[float](), list[frozenset[int]]()
        for place, first in enumerate(order.tolist()):
            self.context.progress(f"{len(itemsets):,} itemsets found", place, items)
            holders = by_row[by_item.indices[by_item.indptr[place] : by_item.indptr[place + 1]]]
            counts = np.bincount(holders.indices, minlength=items)
            partners = place + 1 + np.flatnonzero(counts[place + 1 :] >= self.least)
            supports.append(holders.shape[0])
            itemsets.append(frozenset([first]))
            if len(partners) and longest > 1:
                refuse_cells(holders.shape[0] * len(partners))
                found = self.of_cells(holders[:, partners].toarray(), longest - 1)
                supports += found["support"].tolist()
                itemsets += [frozenset([first, *order[partners[list(each)]].tolist()]) for each in found["itemsets"]]
            if len(itemsets) > self.limit:
                self.refuse()
        return pd.DataFrame({"support": supports, "itemsets": itemsets})


def refuse_cells(cells: float) -> None:
    if cells > MAX_CELLS:
        raise rulekit.InputError(f"rows times items are past the limit of {MAX_CELLS:,}. Use eclat.")


def _subsets(items: int, longest: int) -> int:
    return sum(math.comb(items, size) for size in range(1, min(longest, items) + 1))


def _long_itemset(cells: Array, least: int) -> int:
    """The size of one long frequent itemset, found greedily. All its subsets are frequent too."""
    size = 0
    while cells.shape[1] and (counts := cells.sum(axis=0)).max() >= least and size < 64:
        best = int(counts.argmax())
        cells, size = np.delete(cells[cells[:, best]], best, axis=1), size + 1
    return size
