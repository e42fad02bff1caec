"""Kernels that find the moves that another move can always replace."""

from rulekit.compiled import Array, inner_kernel, lean_kernel, lowest_bit, popcount
from rulekit_plugins.selectors.orl.search.arrays import NEVER, Pool, Rows, weigh_lanes
from rulekit_plugins.selectors.orl.search.lanes import LANES, common, load, store


@lean_kernel
def survey(rows: Rows, pool: Pool, counts: Array) -> None:
    """Fill `counts[block, class, lane]` with the weight that each antecedent covers."""
    classes, words = len(rows.starts) - 1, len(rows.weights)
    for block in range(len(pool.bits)):
        for label in range(classes):
            start, stop = rows.starts[label], rows.starts[label + 1]
            count = weigh_lanes(pool.bits, block * words, rows.present, rows.weights, start, stop)
            store(counts, block * classes + label, count)


@lean_kernel
def strike_dominated(rows: Rows, pool: Pool, order: Array, counts: Array, struck: Array, first: int, last: int) -> None:
    """Mark in `struck[antecedent, class]` the dominated moves of antecedents `first` to `last`.

    A rival costs no more, covers all that this move gets right, and covers nothing else wrongly. Under
    `min_captured` it must cover the very same rows. Of moves that are the same in all that, the first stays.
    """
    classes, words = len(rows.starts) - 1, len(rows.weights)
    for antecedent in range(first, last):
        home, seat = antecedent // LANES, antecedent % LANES
        for label in range(classes):
            cost, right = pool.costs[home, label, seat], counts[home, label, seat]
            if cost == NEVER:
                continue
            for block in range(len(pool.bits)):
                rivals = load(pool.costs, block * classes + label) < cost + 1
                rivals &= right - 1 < load(counts, block * classes + label)
                for actual in range(classes):
                    if actual != label:
                        rivals &= load(counts, block * classes + actual) < counts[home, actual, seat] + 1
                for word in order:
                    if not rivals:
                        break
                    own, theirs = pool.bits[home, word, seat], load(pool.bits, block * words + word)
                    is_right = rows.starts[label] <= word < rows.starts[label + 1]
                    if is_right or rows.min_captured:
                        rivals &= popcount(own) - 1 < common(theirs, own)
                    if not is_right or rows.min_captured:
                        rivals &= common(theirs, ~own) < 1
                while rivals and not struck[antecedent, label]:
                    rival = block * LANES + lowest_bit(rivals)
                    rivals &= rivals - 1
                    struck[antecedent, label] = _replaces(pool, counts, rival, antecedent, label)
                if struck[antecedent, label]:
                    break


@inner_kernel
def _replaces(pool: Pool, counts: Array, rival: int, antecedent: int, label: int) -> bool:
    """Whether a rival that is no worse on any row needs no other priced column, and wins a tie."""
    block, lane, home, seat = rival // LANES, rival % LANES, antecedent // LANES, antecedent % LANES
    better = pool.costs[block, label, lane] < pool.costs[home, label, seat]
    for actual in range(counts.shape[1]):
        better |= counts[block, actual, lane] != counts[home, actual, seat]
    priced_alike = free = True
    for position in range(pool.columns.shape[1]):
        priced_alike &= pool.columns[rival, position] == pool.columns[antecedent, position]
        free &= pool.columns[rival, position] < 0
    return bool((priced_alike or free) and (better or rival < antecedent))
