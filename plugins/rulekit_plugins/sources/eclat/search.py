"""The compiled depth-first search for frequent itemsets."""

import numpy as np

import rulekit
from rulekit.compiled import Array, in_parallel, kernel, weigh

_VISITS_A_RULE = 50  # itemsets that may be visited for each one that the limit allows to be kept


def mine(
    items: rulekit.Items, least: Array, confidence: float, longest: int, limit: int, context: rulekit.Context
) -> tuple[Array, Array, Array] | None:
    """Each (itemset, class) with at least `least[class]` rows and that confidence, and its count.

    Itemsets are ascending item numbers, padded with -1. None means that there are more than `limit`.
    """
    packed, least = items.packed(), least.astype(np.float64)
    too_long = (_VISITS_A_RULE * limit).bit_length() + 1  # an itemset with more subsets than may be visited
    longest, kept_so_far = max(min(longest, too_long), 1), np.zeros(len(items), np.int64)

    def grow(first: int) -> tuple[Array, Array, int]:
        return _grow(
            packed.bits,
            packed.starts,
            packed.weights,
            items.columns,
            first,
            least,
            confidence,
            longest,
            limit,
            kept_so_far,
        )

    records, counts, kept, visited = [np.zeros((0, longest + 1), np.int32)], [np.zeros(0)], 0, 0
    for done, (some_records, some_counts, visits) in enumerate(in_parallel(grow, range(len(items)))):
        kept, visited = kept + len(some_counts), visited + visits
        if kept > limit or visited > _VISITS_A_RULE * limit:
            return None
        records.append(some_records)
        counts.append(some_counts)
        context.progress(f"{kept:,} found", done + 1, len(items))
    found = np.concatenate(records)
    return found[:, 1:], found[:, 0], np.concatenate(counts)


@kernel
def _grow(
    bits: Array,
    starts: Array,
    weights: Array,
    columns: Array,
    first: int,
    least: Array,
    confidence: float,
    longest: int,
    limit: int,
    kept_so_far: Array,
) -> tuple[Array, Array, int]:
    """Records of (class, items...) for the itemsets that start with item `first`, their counts, and the visits.

    Tasks share `kept_so_far`, so that all give up once they are past the limit together.
    """
    records, counts, kept, visits = np.empty((256, longest + 1), np.int32), np.empty(256), 0, 0
    rows = np.empty((longest, bits.shape[1]), np.uint64)  # the rows of the itemset so far, at each depth
    rows[0] = bits[first]
    frequent = np.empty((longest, len(bits)), np.int32)  # the items that extend it and stay frequent
    sizes, cursors = np.zeros(longest, np.int64), np.zeros(longest, np.int64)
    itemset = np.full(longest, -1, np.int32)
    by_class = np.empty(len(least))
    everything = np.arange(len(bits)).astype(np.int32)
    candidates, depth = everything[first : first + 1], 0
    while True:
        sizes[depth] = cursors[depth] = 0
        for item in candidates:
            if depth and columns[item] == columns[itemset[depth - 1]]:
                continue
            covered, is_frequent = 0.0, False
            for label in range(len(least)):
                by_class[label] = weigh(rows[depth], bits[item], starts[label], starts[label + 1], weights)
                covered += by_class[label]
                is_frequent |= by_class[label] >= least[label]
            if not is_frequent:
                continue
            frequent[depth, sizes[depth]] = item
            sizes[depth] += 1
            visits += 1
            for label in range(len(least)):
                if by_class[label] >= least[label] and by_class[label] >= confidence * covered:
                    if kept == len(counts):
                        kept_so_far[first] = kept
                        if kept_so_far.sum() > limit:
                            return records[:0], counts[:0], _VISITS_A_RULE * limit + 1
                        records, counts = np.concatenate((records, records)), np.concatenate((counts, counts))
                    records[kept, 0], counts[kept] = label, by_class[label]
                    for position in range(longest):
                        records[kept, position + 1] = itemset[position] if position < depth else -1
                    records[kept, depth + 1] = item
                    kept += 1
        if sizes[depth] and 2.0**depth > _VISITS_A_RULE * limit:
            return records[:0], counts[:0], _VISITS_A_RULE * limit + 1
        if depth == longest - 1:
            depth -= 1
        while depth >= 0 and cursors[depth] == sizes[depth]:
            depth -= 1
        if depth < 0 or kept > limit or visits > _VISITS_A_RULE * limit:
            return records[:kept].copy(), counts[:kept].copy(), visits
        itemset[depth] = frequent[depth, cursors[depth]]
        cursors[depth] += 1
        candidates = frequent[depth, cursors[depth] : sizes[depth]] if depth else everything[first + 1 :]
        for word in range(bits.shape[1]):
            rows[depth + 1, word] = rows[depth, word] & bits[itemset[depth], word]
        depth += 1
