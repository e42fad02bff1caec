"""The compiled loops that find the baskets with all of some items.

Itemsets are grouped by their rarest item, the *pivot*. One pass over the pivot's baskets gives each other item of the
group a short bitset, with a bit for each of those baskets. Those items are no rarer than the pivot, so the bitsets
together never have more bits than there are purchases.
"""

import itertools
from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array, in_parallel, inner_kernel, kernel, lowest_bit, popcount, thread_count
from rulekit.reading.baskets.store import Baskets, Sparse

_TASKS_A_THREAD = 4  # groups differ in size, so that one task each would leave threads idle
_ITEMSETS_A_TASK = 2000  # at least, to be worth a thread


class _Purchases(NamedTuple):
    item_starts: Array  # item i is in baskets[item_starts[i] : item_starts[i + 1]]
    baskets: Array
    basket_starts: Array  # likewise
    items: Array


class Itemsets:
    """Rows of item numbers, in which a negative one is padding. A row with none is in every basket."""

    def __init__(self, baskets: Baskets, items: Array) -> None:
        by_item, by_basket = baskets.by_item, baskets.by_basket
        arrays = by_item.indptr, by_item.indices, by_basket.indptr, by_basket.indices
        self._purchases = _Purchases(*(array.astype(np.int32, copy=False) for array in arrays))
        self._items, self._rows = np.ascontiguousarray(items, np.int32), len(baskets)
        self._pivots, self._order = _by_pivot(self._items, self._purchases.item_starts)

    def sums(self, values: Array | None) -> Array:
        """For each itemset, the sum of `values` over the baskets that hold it; with None, their number."""
        sums = np.full(len(self._items), self._rows if values is None else values.sum(), np.float64)
        self._visit(np.zeros(0) if values is None else values, sums, np.zeros(0, np.int64), np.zeros(0, np.int32))
        return sums

    def most_pairs(self) -> int:
        """A bound on the sum of `sums(None)` that needs no pass: no itemset is in more baskets than its pivot."""
        starts, pivots = self._purchases.item_starts, self._pivots
        return int(np.where(pivots < 0, self._rows, starts[pivots + 1] - starts[pivots]).sum(dtype=np.int64))

    def rows(self) -> Sparse:
        """[itemset, basket]."""
        from scipy.sparse import csr_array

        sums = self.sums(None)
        starts = np.append(0, np.cumsum(sums.astype(np.int64)))
        rows = np.empty(starts[-1], np.int32)
        for empty in np.flatnonzero(self._pivots < 0):
            rows[starts[empty] : starts[empty + 1]] = np.arange(self._rows)
        self._visit(np.zeros(0), sums, starts, rows)
        return csr_array((np.ones(len(rows), bool), rows, starts), shape=(len(self._items), self._rows))

    def _visit(self, values: Array, sums: Array, starts: Array, rows: Array) -> None:
        def some(order: Array) -> None:
            _visit(self._purchases, self._items, self._pivots, order, values, sums, starts, rows)

        tasks = min(_TASKS_A_THREAD * thread_count(), len(self._order) // _ITEMSETS_A_TASK + 1)
        ends = np.linspace(0, len(self._order), tasks + 1).astype(int)
        for _ in in_parallel(some, [self._order[start:stop] for start, stop in itertools.pairwise(ends)]):
            pass


@kernel
def _by_pivot(items: Array, item_starts: Array) -> tuple[Array, Array]:
    """Each itemset's pivot, or -1 if it is empty; and the others' positions, with those of one pivot together."""
    pivots, places = np.empty(len(items), np.int32), np.zeros(len(item_starts), np.int64)
    for itemset in range(len(items)):
        pivot, fewest = -1, 0
        for item in items[itemset]:
            if item >= 0:
                holders = item_starts[item + 1] - item_starts[item]
                if pivot < 0 or holders < fewest:
                    pivot, fewest = item, holders
        pivots[itemset] = pivot
        places[pivot + 1] += pivot >= 0
    for item in range(1, len(places)):
        places[item] += places[item - 1]
    order = np.empty(places[-1], np.int64)
    for itemset in range(len(items)):
        if pivots[itemset] >= 0:
            order[places[pivots[itemset]]] = itemset
            places[pivots[itemset]] += 1
    return pivots, order


@kernel
def _visit(
    purchases: _Purchases, items: Array, pivots: Array, order: Array,
    values: Array, sums: Array, starts: Array, rows: Array,
) -> None:  # fmt: skip
    """Set `sums` for the itemsets in `order` and, if there are `starts`, list their baskets in `rows`."""
    slots = np.zeros(len(purchases.item_starts), np.int32)  # of each item's bitset. 0 takes all that are not wanted
    first = 0
    while first < len(order):
        pivot, stop, wanted = pivots[order[first]], first, 0
        while stop < len(order) and pivots[order[stop]] == pivot:
            for item in items[order[stop]]:
                if item >= 0 and slots[item] == 0:
                    wanted += 1
                    slots[item] = wanted
            stop += 1
        holders = purchases.baskets[purchases.item_starts[pivot] : purchases.item_starts[pivot + 1]]
        bits = np.zeros((wanted + 1, (len(holders) + 63) // 64), np.uint64)
        _count_group(purchases, holders, slots, bits, items, order[first:stop], values, sums, starts, rows)
        first = stop


@inner_kernel
def _count_group(
    purchases: _Purchases, holders: Array, slots: Array, bits: Array, items: Array, group: Array,
    values: Array, sums: Array, starts: Array, rows: Array,
) -> None:  # fmt: skip
    """Leaves `slots` empty again."""
    for place, basket in enumerate(holders):
        bit = np.uint64(1) << np.uint64(place & 63)
        if len(bits) == 2:  # only the pivot is wanted
            bits[1, place >> 6] |= bit
            continue
        for item in purchases.items[purchases.basket_starts[basket] : purchases.basket_starts[basket + 1]]:
            bits[np.uint32(slots[np.uint32(item)]), np.uint32(place >> 6)] |= bit  # unsigned indices need no test
    common = bits[0]
    for itemset in group:
        for word in range(len(common)):
            common[word] = ~np.uint64(0)
        for item in items[itemset]:
            if item >= 0:
                of_item = bits[slots[item]]
                for word in range(len(common)):
                    common[word] &= of_item[word]
        if len(values) == 0 and len(starts) == 0:
            count = 0
            for word in range(len(common)):
                count += popcount(common[word])
            sums[itemset] = count
            continue
        total, found = 0.0, 0
        for word in range(len(common)):
            left = common[word]
            while left:
                basket = holders[64 * word + lowest_bit(left)]
                left &= left - np.uint64(1)
                if len(starts):
                    rows[starts[itemset] + found] = basket
                    found += 1
                else:
                    total += values[basket]
        sums[itemset] = total
    for itemset in group:
        for item in items[itemset]:
            if item >= 0:
                slots[item] = 0
