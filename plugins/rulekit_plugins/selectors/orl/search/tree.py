"""Branch and bound's kernels: a depth-first search for any list that costs less than a ceiling.

Among the cheapest lists, take the shortest, and of those the first by `ranks`. No cut below removes that
list, so if the search finds nothing, no list is below the ceiling. Nothing rests on a hash.
"""

from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array, inner_kernel, lean_kernel, lowest_bit, popcount
from rulekit_plugins.selectors.orl.search.lanes import LANES, common, larger, load, smaller, store, zeros
from rulekit_plugins.selectors.orl.search.problem import NEVER, Pool, Rows

EXHAUSTED, OUT_OF_WORK, TOO_DEEP = -1, -2, -3
"""What `explore` returns in place of the size of a list."""


class Stack(NamedTuple):
    """One thread's memory, with an entry for each depth."""

    remaining: Array  # [depth, word]: the rows that no rule so far captures
    counts: Array  # [depth, block, class, lane]: the weight of those that each antecedent covers
    lifts: Array  # likewise: positive where a move would do better, or as well and rank first, higher up
    children: Array  # [depth, n]: the moves to try
    frames: Array  # [depth, (cost so far, children, next child)]
    mistakes: Array  # [depth, (false positives, false negatives)]
    moves: Array  # the list so far; after a find, with its default and cost
    totals: Array  # [class]: the remaining weight
    uses: Array  # [column]: how many rules so far use it
    live: Array  # [(word, rows, weight, flip), n]: the words that still have rows


@lean_kernel
def explore(
    rows: Rows, pool: Pool, ranks: Array, order: Array, stack: Stack, first: int, last: int,
    cheapest: int, ceiling: int, budget: int, stop: Array, cancel: Array,
) -> tuple[int, int]:  # fmt: skip
    """Search the lists whose first antecedent is in [first, last). Returns a size or a verdict, and the work."""
    classes, words, longest = len(rows.starts) - 1, len(rows.weights), len(rows.length_costs) - 1
    remaining, frames, moves = stack.remaining, stack.frames, stack.moves
    for word in range(words):
        remaining[0, word] = rows.present[word]
    for column in range(len(stack.uses)):
        stack.uses[column] = 0
    frames[0, 0], stack.mistakes[0, 0], stack.mistakes[0, 1] = 0, 0.0, 0.0
    depth = work = 0
    while True:
        spent = frames[depth, 0] + rows.length_costs[depth]
        total = hopeless = 0
        for label in range(classes):
            weight = 0
            for word in range(np.uint64(rows.starts[label]), np.uint64(rows.starts[label + 1])):
                weight += popcount(remaining[depth, word]) * rows.weights[word]
                hopeless += popcount(remaining[depth, word] & rows.hopeless[word]) * rows.weights[word]
            stack.totals[label] = weight
            total += weight
        default = -1
        for label in range(classes):
            cheaper = spent + total - stack.totals[label] < ceiling and (
                default < 0 or stack.totals[label] > stack.totals[default]
            )
            if cheaper and _within_limits(rows, stack, depth, label):
                default = label
        if default >= 0:
            moves[depth], moves[depth + 1] = default, spent + total - stack.totals[default]
            return depth, work

        frames[depth, 1] = frames[depth, 2] = 0
        work += words + 20
        slack = ceiling - frames[depth, 0] - rows.length_costs[depth + 1] if depth < longest else 0
        if hopeless + cheapest < slack:
            if depth + 1 == len(frames):
                return TOO_DEEP, work
            after = (
                rows.length_costs[depth + 2] - rows.length_costs[depth + 1] + cheapest if depth + 1 < longest else NEVER
            )
            hopeful = True
            if classes == 2 and cheapest + after >= slack:
                hopeful, effort = _one_rule_can_finish(rows, pool, order, stack, depth, slack)
                work += effort
            if hopeful:
                frames[depth, 1] = _expand(rows, pool, ranks, stack, depth, total, slack, after)
                work += len(pool.bits) * (words + 6 * classes)
        if work > budget or stop[0] or cancel[0]:
            return OUT_OF_WORK, work

        while True:  # on to the next child, here or higher up
            if frames[depth, 2] < frames[depth, 1]:
                move = stack.children[depth, frames[depth, 2]]
                frames[depth, 2] += 1
                if depth or first <= move // classes < last:
                    if _descend(rows, pool, stack, depth, move):
                        break
                    _use_columns(rows, pool, stack, move // classes, -1)
            elif depth == 0:
                return EXHAUSTED, work
            else:
                depth -= 1
                _use_columns(rows, pool, stack, moves[depth] // classes, -1)
        depth += 1


@inner_kernel
def _within_limits(rows: Rows, stack: Stack, depth: int, default: int) -> bool:
    if rows.positive < 0:
        return True
    false_positives, false_negatives = stack.mistakes[depth, 0], stack.mistakes[depth, 1]
    for actual in range(len(stack.totals)):
        count = stack.totals[actual] * rows.rows_a_unit[actual]
        false_positives += count * (default == rows.positive and actual != rows.positive)
        false_negatives += count * (default != rows.positive and actual == rows.positive)
    return bool(false_positives <= rows.allowed[0] and false_negatives <= rows.allowed[1])


@inner_kernel
def _use_columns(rows: Rows, pool: Pool, stack: Stack, antecedent: int, change: int) -> int:
    """Count a rule's priced columns in or out. Returns the price of those that were unused."""
    price = 0
    for position in range(pool.columns.shape[1]):
        column = pool.columns[antecedent, position]
        if column >= 0:
            price += rows.column_costs[column] * (stack.uses[column] == 0)
            stack.uses[column] += change
    return price


@inner_kernel
def _descend(rows: Rows, pool: Pool, stack: Stack, depth: int, move: int) -> bool:
    """Set up the next depth for `move`. False if that breaks a limit."""
    classes = len(rows.starts) - 1
    antecedent, label = move // classes, move % classes
    block, lane = antecedent // LANES, antecedent % LANES
    cost = stack.frames[depth, 0] + pool.costs[block, label, lane] + _use_columns(rows, pool, stack, antecedent, 1)
    false_positives, false_negatives = stack.mistakes[depth, 0], stack.mistakes[depth, 1]
    for actual in range(classes):
        if actual != label:
            captured = stack.counts[depth, block, actual, lane]
            cost += captured
            false_positives += captured * rows.rows_a_unit[actual] * (label == rows.positive)
            false_negatives += captured * rows.rows_a_unit[actual] * (actual == rows.positive)
    if rows.positive >= 0 and (false_positives > rows.allowed[0] or false_negatives > rows.allowed[1]):
        return False
    stack.moves[depth], stack.frames[depth + 1, 0] = move, cost
    stack.mistakes[depth + 1, 0], stack.mistakes[depth + 1, 1] = false_positives, false_negatives
    for word in range(np.uint64(len(rows.weights))):
        stack.remaining[depth + 1, word] = stack.remaining[depth, word] & ~pool.bits[block, word, lane]
    return True


@inner_kernel
def _expand(rows: Rows, pool: Pool, ranks: Array, stack: Stack, depth: int, total: int, slack: int, after: int) -> int:
    """List the moves that could end, or lead to, a list within `slack`. Another rule costs at least `after`."""
    classes, words, blocks = len(rows.starts) - 1, len(rows.weights), len(pool.bits)
    counts, lifts, limited = stack.counts, stack.lifts, rows.positive >= 0
    above = stack.moves[depth - 1] if depth else 0
    above_label = above % classes
    above_rank = ranks[above // classes // LANES, above_label, above // classes % LANES]
    found = 0
    for block in range(blocks):
        here, parent = (depth * blocks + block) * classes, ((depth - 1) * blocks + block) * classes
        covered, default_right = zeros(), zeros()
        for label in range(classes):
            count = zeros()
            for word in range(np.uint64(rows.starts[label]), np.uint64(rows.starts[label + 1])):
                count = (
                    count
                    + common(load(pool.bits, block * words + np.int64(word)), stack.remaining[depth, word])
                    * rows.weights[word]
                )
            store(counts, here + label, count)
            covered, default_right = covered + count, larger(default_right, stack.totals[label] - count)
        # What must still be paid: the default's errors, or else at least one more rule.
        rest = smaller(total - covered - default_right, after)
        overlap = zeros()
        for label in range(classes if limited and depth else 0):
            overlap = overlap + load(counts, parent + label) - load(counts, here + label)
        for label in range(classes):
            right, cost = load(counts, here + label), load(pool.costs, block * classes + label)
            lift = zeros()
            if depth:
                # Above the last rule, this one would take over their common rows. Under limits, only a swap
                # that changes no prediction is safe. Weights are doubled to leave a bit for the tie-break.
                if limited:
                    gain = smaller(overlap, 1) * (0 if label == above_label else -1)
                else:
                    gain = (
                        load(counts, parent + label)
                        - right
                        - load(counts, parent + above_label)
                        + load(counts, here + above_label)
                    )
                ranks_first = larger(smaller(above_rank - load(ranks, block * classes + label), 1), 0)
                lift = gain + gain + larger(load(lifts, parent + label), ranks_first)
            store(lifts, here + label, lift)
            viable = (covered - right + cost + rest < slack) & (lift < 1)
            # A rule must get more right than it costs, or the list is no worse without it.
            viable &= covered > 0 if limited else cost < right
            while viable:
                stack.children[depth, found] = (block * LANES + lowest_bit(viable)) * classes + label
                found += 1
                viable &= viable - 1
    return found


@inner_kernel
def _one_rule_can_finish(
    rows: Rows, pool: Pool, order: Array, stack: Stack, depth: int, slack: int
) -> tuple[bool, int]:
    """For two classes, whether one rule and the opposite default fit in `slack`; and the work done.

    Most nodes are of this kind. With the heaviest words first, a few of them rule out a whole block.
    """
    words, live, size, total = len(rows.weights), stack.live, 0, 0
    ones = 0
    for word in order:
        left = stack.remaining[depth, word]
        weight = popcount(left) * rows.weights[word]
        is_one = word >= rows.starts[1]
        total, ones = total + weight, ones + weight * is_one
        live[size, 0], live[size, 1], live[size, 2] = (
            word,
            left,
            -rows.weights[word] if is_one else rows.weights[word],
        )
        live[size, 3], live[size, 4] = slack - ones, total - ones - slack
        size += left != 0
    for pad in range(size, size + 3):
        live[pad, 0], live[pad, 1], live[pad, 2], live[pad, 3], live[pad, 4] = (
            0,
            0,
            0,
            slack - ones,
            total - ones - slack,
        )
    work = 0
    for block in range(len(pool.bits)):
        net, hopeful = zeros(), 1  # covered weight of class 0, less that of class 1
        zero_cost, one_cost = load(pool.costs, 2 * block), load(pool.costs, 2 * block + 1)
        for start in range(0, size, 3):
            for at in range(np.uint64(start), np.uint64(start + 3)):
                net = net + common(load(pool.bits, block * words + live[at, 0]), live[at, 1]) * live[at, 2]
            work += 4
            hopeful = (net + one_cost < live[start + 2, 3]) | (live[start + 2, 4] < net - zero_cost)
            if not hopeful:
                break
        if hopeful:
            return True, work
    return False, work


@lean_kernel
def survey(rows: Rows, pool: Pool, counts: Array) -> None:
    """Fill `counts[block, class, lane]` with the weight that each antecedent covers."""
    classes, words = len(rows.starts) - 1, len(rows.weights)
    for block in range(len(pool.bits)):
        for label in range(classes):
            count = zeros()
            for word in range(rows.starts[label], rows.starts[label + 1]):
                count = count + common(load(pool.bits, block * words + word), -1) * rows.weights[word]
            store(counts, block * classes + label, count)


@lean_kernel
def strike_dominated(rows: Rows, pool: Pool, order: Array, counts: Array, struck: Array, first: int, last: int) -> None:
    """Mark in `struck[antecedent, class]` each move that another can always replace.

    The other costs no more, covers all that this one gets right, and covers nothing else wrongly. Of
    moves that are the same in all that, the first stays.
    """
    classes, words = len(rows.starts) - 1, len(rows.weights)
    for antecedent in range(first, last):
        home, seat = antecedent // LANES, antecedent % LANES
        for label in range(classes):
            cost, right = pool.costs[home, label, seat], counts[home, label, seat]
            for block in range(len(pool.bits) if cost < NEVER else 0):
                rivals = (load(pool.costs, block * classes + label) < cost + 1) & (
                    right - 1 < load(counts, block * classes + label)
                )
                for actual in range(classes):
                    if actual != label:
                        rivals &= load(counts, block * classes + actual) < counts[home, actual, seat] + 1
                for word in order:
                    if not rivals:
                        break
                    own, theirs = pool.bits[home, word, seat], load(pool.bits, block * words + word)
                    if rows.starts[label] <= word < rows.starts[label + 1]:
                        rivals &= popcount(own) - 1 < common(theirs, own)
                    else:
                        rivals &= common(theirs, ~own) < 1
                while rivals and not struck[antecedent, label]:
                    lane = lowest_bit(rivals)
                    rivals &= rivals - 1
                    rival, better, priced_alike, free = (
                        block * LANES + lane,
                        pool.costs[block, label, lane] < cost,
                        True,
                        True,
                    )
                    for actual in range(classes):
                        better |= counts[block, actual, lane] != counts[home, actual, seat]
                    for position in range(pool.columns.shape[1]):
                        priced_alike &= pool.columns[rival, position] == pool.columns[antecedent, position]
                        free &= pool.columns[rival, position] < 0
                    struck[antecedent, label] = (priced_alike or free) and (better or rival < antecedent)
                if struck[antecedent, label]:
                    break
