"""Where the search starts on baskets: the pairs of items that are bought together often enough to matter.

A shop has too many pairs to list, but only those that share a basket can get any row right.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rulekit import Array
from rulekit.helpers import Counts, Items
from rulekit_plugins.sources.frontier.band import Band

_PURCHASES_A_BLOCK = 100_000  # of the items whose partners are counted at once, which bounds the memory


class Start(NamedTuple):
    items: Items  # those that are in some pair
    pairs: Array  # rows of (THEN, IF), ascending
    bar: float


def promising(items: Items, band: Band, limit: int) -> Start | None:
    """The pairs that reach the band's lowest bar. None means that there are more than `limit`."""
    table, counts, by_item = items.table, items.counts(), items.lists()
    weighted = (by_item * (1.0 if table.weights is None else table.weights[:, None])).tocsr()
    bar, pairs, correct = 1.0, np.zeros((0, 2), np.int64), np.zeros(0)
    for block in _blocks(counts, np.diff(by_item.indptr), band):
        if counts[block].max() < bar:
            continue
        together = (by_item[:, block].T @ weighted).tocoo()
        found = np.column_stack([block[together.row], together.col])
        differ = found[:, 0] != found[:, 1]
        pairs, correct = np.vstack([pairs, found[differ]]), np.append(correct, together.data[differ])
        so_far = Counts(counts[pairs[:, 1]], correct, counts[pairs[:, 0]], table.total)
        bar = max(bar, band.lowest_bar(so_far, for_class=False))
        pairs, correct = pairs[correct >= bar], correct[correct >= bar]
        if len(pairs) > limit:
            return None
    used, places = np.unique(pairs, return_inverse=True)
    pairs = places.reshape(-1, 2)
    return Start(items.take(used), pairs[np.lexsort(pairs.T[::-1])], bar)


def _blocks(counts: Array, purchases: Array, band: Band) -> Iterator[Array]:
    """The commonest of the items under the floor come first, since their pairs raise the bar most."""
    order = np.lexsort([-counts, counts > band.min_then])
    block_of = np.cumsum(purchases[order]) // _PURCHASES_A_BLOCK
    return filter(len, np.split(order, np.flatnonzero(np.diff(block_of)) + 1))
