"""The counter for baskets. Its work follows the baskets that hold each rule's rarest item, and not all baskets."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from rulekit.reading.baskets.store import Baskets, Sparse
from rulekit.table.counting import Summand
from rulekit.table.coverage import PAIRS_A_STRETCH, Bits, Coverage
from rulekit.values import Array

_PADDING, _NO_ITEM = -1, -2


class BasketCoverage(Coverage):
    """Rules that say more than that items are held, such as `milk = false`, are counted on bitsets as in any table."""

    @property
    def _baskets(self) -> Baskets:
        assert self.table.baskets is not None
        return self.table.baskets

    @cached_property
    def _items(self) -> Array:
        """For each condition, the item that it asks for. The last is for the -1 that pads index arrays."""
        positions = self._baskets.positions
        items = [
            positions.get(each.column, _NO_ITEM) if each.asks_for_true else _NO_ITEM for each in self.rules.vocabulary
        ]
        return np.array([*items, _PADDING], np.int32)

    def add_up(self, conjunctions: Sequence[Array], summands: Sequence[Summand]) -> list[Array]:
        from rulekit.table.baskets.kernels import Itemsets  # which loads numba

        width = max(ids.shape[1] for ids in conjunctions)
        items = np.vstack(
            [
                np.pad(self._items[ids], ((0, 0), (0, width - ids.shape[1])), constant_values=_PADDING)
                for ids in conjunctions
            ]
        )
        if (items == _NO_ITEM).any():
            return super().add_up(conjunctions, summands)
        itemsets, sums = Itemsets(self._baskets, items), np.empty((len(items), len(summands)))
        for position, summand in enumerate(summands):
            values = self._values(summand, slice(None))
            if summand.where:
                values = self._meeting(summand, slice(None)) * (1.0 if values is None else values)
            sums[:, position] = itemsets.sums(values)
        return np.split(sums, np.cumsum([len(ids) for ids in conjunctions[:-1]], dtype=np.int64))

    def row_lists(self, rows: slice = slice(None), *, correct: bool = False) -> Sparse:
        from rulekit.table.baskets.kernels import Itemsets

        items = self._items[self._ids(correct)]
        if (items == _NO_ITEM).any():
            return super().row_lists(rows, correct=correct)
        return Itemsets(self._baskets if self._are_all(rows) else self._baskets.take(rows), items).rows()

    def stretches(self) -> list[slice]:
        from rulekit.table.baskets.kernels import Itemsets

        if (self._items == _NO_ITEM).any():
            return super().stretches()
        itemsets = Itemsets(self._baskets, self._items[self.rules.if_ids])
        if itemsets.most_pairs() <= PAIRS_A_STRETCH:
            return self._slices(max(len(self.table), 1))
        pairs = itemsets.sums(None).sum()
        return self._slices(max(math.ceil(len(self.table) / max(math.ceil(pairs / PAIRS_A_STRETCH), 1)), 1))

    def _are_all(self, rows: slice | Array) -> bool:
        return isinstance(rows, slice) and range(len(self.table))[rows] == range(len(self.table))

    def _fill(self, bits: Bits, indices: Array, rows: slice | Array) -> None:
        are_items = self._items[indices] != _NO_ITEM
        super()._fill(bits, indices[~are_items], rows)
        items = self._items[indices[are_items]]
        if self._are_all(rows):
            held = self._baskets.by_item[:, items].tocoo()
        else:
            wanted = np.arange(len(self.table))[rows]  # -1 picks some row, whose bit is cleared below
            held = self._baskets.by_basket[wanted][:, items].tocoo()
        bit = np.uint64(1) << (held.row % 64).astype(np.uint64)
        np.bitwise_or.at(bits, (indices[are_items][held.col], held.row // 64), bit & bits[-1, held.row // 64])
