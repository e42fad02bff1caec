"""The compiled depth-first search for class rules, on a bitset for each item."""

from typing import NamedTuple

import numpy as np

import rulekit
from rulekit.compiled import Array, in_parallel, lean_kernel, weigh
from rulekit.helpers import Items

_VISITS_A_RULE = 50  # itemsets that may be visited for each one that the limit allows to be kept
_FIRST_ROOM = 1 << 15  # itemsets: enough for most first items, whose search starts again if they need more
_ROOM_GROWTH = 8  # so that the searches that are thrown away cost little beside the last


class _Stack(NamedTuple):
    rows: Array  # [depth, word]: the rows of the itemset so far
    frequent: Array  # [depth, n]: the items that extend it and stay frequent
    sizes: Array  # [depth]: how many of those there are to take
    places: Array  # [depth]: the next of those to take
    taken: Array  # [depth]: the item that was taken
    by_class: Array


def mine(
    items: Items, least: Array, confidence: float, longest: int, limit: int, context: rulekit.Context
) -> tuple[Array, Array] | None:
    """Each (itemset, class) with at least `least[class]` rows and that confidence.

    Itemsets are ascending item numbers, padded with -1. None means that there are more than `limit`.
    """
    packed, least, most_visits = items.packed(), least.astype(np.float64), min(_VISITS_A_RULE * limit, 2**60)
    longest = max(min(longest, most_visits.bit_length() + 1), 1)  # a longer itemset has too many subsets
    kept, visited = np.zeros((2, len(items)), np.int64)

    def grow(first: int) -> Array:
        """Threads share the tallies, so that all give up once they are past a limit together."""
        room = _FIRST_ROOM
        stack = _Stack(
            rows=np.empty((longest, packed.bits.shape[1]), np.uint64),
            frequent=np.empty((longest, len(items)), np.int64),
            sizes=np.empty(longest, np.int64),
            places=np.empty(longest, np.int64),
            taken=np.empty(longest, np.int64),
            by_class=np.empty(len(least)),
        )
        while kept.sum() <= limit and visited.max() <= most_visits:
            records = np.empty((room, longest + 1), np.int32)
            kept[first], visited[first] = _grow(
                packed.bits, packed.starts, packed.weights, items.columns, least, confidence,
                first, most_visits, stack, records,
            )  # fmt: skip
            if kept[first] < room:
                return records[: kept[first]].copy()
            room = min(_ROOM_GROWTH * room, limit + 2)
        return nothing

    nothing = np.zeros((0, longest + 1), np.int32)
    parts = [nothing]
    for part in in_parallel(grow, range(len(items))):
        if kept.sum() > limit or visited.sum() > most_visits:
            return None
        parts.append(part)
        context.progress(f"{kept.sum():,} found", len(parts) - 1, len(items))
    records = np.concatenate(parts)
    return records[:, 1:], records[:, 0]


@lean_kernel
def _grow(
    bits: Array, starts: Array, weights: Array, columns: Array, least: Array, confidence: float,
    first: int, most_visits: int, stack: _Stack, records: Array,
) -> tuple[int, int]:  # fmt: skip
    """Record (class, items...) for the itemsets that start with item `first`, until `records` is full.

    Returns how many were recorded, and how many were visited.
    """
    rows, frequent, sizes, places, taken, by_class = stack
    for word in range(bits.shape[1]):
        rows[0, word] = bits[first, word]
    kept = visits = depth = 0
    start, stop = first, first + 1  # item numbers at depths 0 and 1; deeper, places in the parent's frequent
    while True:
        size = 0
        for place in range(start, stop):
            item = place if depth < 2 else frequent[depth - 1, place]
            if depth and columns[item] == columns[taken[depth - 1]]:
                continue
            covered, is_frequent = 0.0, False
            for label in range(len(least)):
                by_class[label] = weigh(rows[depth], bits[item], starts[label], starts[label + 1], weights)
                covered += by_class[label]
                is_frequent |= by_class[label] >= least[label]
            frequent[depth, size], taken[depth] = item, item
            size += is_frequent
            for label in range(len(least)):
                if by_class[label] >= least[label] and by_class[label] >= confidence * covered:
                    records[kept, 0] = label
                    for position in range(len(taken)):
                        records[kept, position + 1] = taken[position] if position <= depth else -1
                    kept += 1
                    if kept == len(records):
                        return kept, visits
        visits += size
        if visits > most_visits or (size and 1 << depth > most_visits):
            return kept, most_visits + 1
        sizes[depth], places[depth] = size if depth + 1 < len(taken) else 0, 0
        while places[depth] == sizes[depth]:
            depth -= 1
            if depth < 0:
                return kept, visits
        taken[depth] = frequent[depth, places[depth]]
        places[depth] += 1
        start, stop = (places[depth], sizes[depth]) if depth else (first + 1, len(bits))
        for word in range(bits.shape[1]):
            rows[depth + 1, word] = rows[depth, word] & bits[taken[depth], word]
        depth += 1
