"""Frequent itemsets to general association rules."""

import itertools
import math

import numpy as np

import rulekit
from rulekit import Array

_SPLITS_A_RULE = 25


def split(
    itemsets: Array, counts: Array, confidence: float, max_if: int, max_then: int, limit: int
) -> tuple[Array, Array] | None:
    """The IF and THEN of every confident way to split an itemset. None if there are more than `limit`."""
    sizes = (itemsets >= 0).sum(axis=1)
    shapes = [
        (size, if_size, int(number))
        for size, number in enumerate(np.bincount(sizes))
        for if_size in range(max(1, size - max_then), min(size - 1, max_if) + 1)
    ]
    if sum(number * math.comb(size, if_size) for size, if_size, number in shapes) > _SPLITS_A_RULE * limit:
        return None
    index = _Index(itemsets, sizes)
    width = int(sizes.max(initial=1))
    ifs, thens, kept = [np.zeros((0, width), np.int32)], [np.zeros((0, width), np.int32)], 0
    for size, if_size, _ in shapes:
        whole, correct = itemsets[sizes == size, :size], counts[sizes == size]
        for positions in itertools.combinations(range(size), if_size):
            covered = counts[index.find(whole[:, positions])]
            passing = whole[correct >= rulekit.least_count(confidence, covered)]
            for side, part in ((ifs, passing[:, positions]), (thens, np.delete(passing, positions, axis=1))):
                side.append(np.pad(part, ((0, 0), (0, width - part.shape[1])), constant_values=-1))
            kept += len(passing)
            if kept > limit:
                return None
    return np.concatenate(ifs), np.concatenate(thens)


class _Index:
    """Finds itemsets by walking their prefixes, each of which is a frequent itemset too."""

    def __init__(self, itemsets: Array, sizes: Array) -> None:
        self._base = int(itemsets.max(initial=0)) + 1
        self._levels: list[tuple[Array, Array]] = []
        for size in range(1, int(sizes.max(initial=0)) + 1):
            rows = np.flatnonzero(sizes == size)
            keys = self.find(itemsets[rows, : size - 1]) * self._base + itemsets[rows, size - 1]
            order = np.argsort(keys)
            self._levels.append((keys[order], rows[order]))

    def find(self, itemsets: Array) -> Array:
        found = np.zeros(len(itemsets), np.int64)
        for (keys, rows), items in zip(self._levels, itemsets.T, strict=False):
            found = rows[np.searchsorted(keys, found * self._base + items)]
        return found
