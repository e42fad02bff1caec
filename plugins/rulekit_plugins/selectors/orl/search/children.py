"""Kernels that decide which moves are worth trying at a node of branch and bound."""

import numpy as np

from rulekit.compiled import Array, inner_kernel, lowest_bit, popcount
from rulekit_plugins.selectors.orl.search.arrays import Pool, Rows, weigh_lanes
from rulekit_plugins.selectors.orl.search.lanes import (
    LANES,
    Lanes,
    common,
    inlined,
    larger,
    load,
    smaller,
    store,
    zeros,
)
from rulekit_plugins.selectors.orl.search.pairs import Pairs
from rulekit_plugins.selectors.orl.search.stack import WORDS_A_CHECK, Stack

WORK_A_CLASS = 3
"""What a block costs for each class beyond its words, and again for each class that it has moves for."""


@inner_kernel
def expand(
    rows: Rows, pool: Pool, ranks: Array, pairs: Pairs, stack: Stack,
    depth: int, total: int, slack: int, another: int,
) -> int:  # fmt: skip
    """List the moves that could end, or lead to, a list within `slack`. Returns the work.

    `total` is the remaining weight, and a rule after this one costs at least `another`.
    """
    classes, words, blocks = len(rows.starts) - 1, len(rows.weights), len(pool.bits)
    counts, lifts, remaining, untouched = stack.counts, stack.lifts, stack.remaining[depth], stack.untouched[depth]
    limited, sized = rows.positive >= 0, rows.min_captured > 0
    above, spare = (stack.frames[depth - 1].move, stack.frames[depth - 1].spare) if depth else (0, 0)
    above_label = above % classes
    above_rank = ranks[above // classes // LANES, above_label, above // classes % LANES] if depth else 0
    found = work = 0
    for block in range(blocks):
        stack.alive[depth, block] = False
        if depth and not stack.alive[depth - 1, block]:
            continue
        here, parent = (depth * blocks + block) * classes, ((depth - 1) * blocks + block) * classes
        covered, default_right, overlap = zeros(), zeros(), zeros()
        for label in range(classes):
            start, stop = rows.starts[label], rows.starts[label + 1]
            count = weigh_lanes(pool.bits, block * words, remaining, rows.weights, start, stop)
            store(counts, here + label, count)
            covered, default_right = covered + count, larger(default_right, stack.totals[label] - count)
        work += words + WORK_A_CLASS * classes
        if depth and (limited or sized):
            for label in range(classes):
                overlap = overlap + load(counts, parent + label)
            overlap = overlap - covered
        # What must still be paid: the default's errors, or else at least one more rule.
        rest, pairs_counted = smaller(total - covered - default_right, another), len(untouched) == 0
        for label in range(classes):
            if not pool.offered[block, label]:
                continue
            work += WORK_A_CLASS
            right, cost = load(counts, here + label), load(pool.costs, block * classes + label)
            lift = zeros()
            if depth:
                # Above the last rule, this one would take over their common rows.
                if limited:  # only a swap that changes no prediction is safe
                    gain = smaller(overlap, 1) * (0 if label == above_label else -1)
                else:
                    lost = load(counts, parent + above_label) - load(counts, here + above_label)
                    gain = load(counts, parent + label) - right - lost
                ranks_first = _is_positive(above_rank - load(ranks, block * classes + label))
                lift = gain + gain + larger(load(lifts, parent + label), ranks_first)  # the lowest bit breaks ties
                if sized:
                    lift = lift * _is_positive(spare + 1 - overlap)
            store(lifts, here + label, lift)
            # A rule must get more right than it costs, or the list is no worse without it.
            useful = covered > 0 if limited else cost < right
            if useful:
                stack.alive[depth, block] = True
            paid = covered - right + cost
            viable = useful & (lift < 1) & (paid + rest < slack)
            if viable and not pairs_counted:
                left = zeros()
                for word in range(len(untouched)):
                    touched = common(load(pairs.touched, block * len(untouched) + word), untouched[word])
                    left = left + (popcount(untouched[word]) - touched)
                rest, pairs_counted = larger(rest, left * pairs.charge), True
                viable &= paid + rest < slack
                work += len(untouched)
            while viable:
                stack.children[depth, found] = (block * LANES + lowest_bit(viable)) * classes + label
                found += 1
                viable &= viable - 1
    stack.frames[depth].children = found
    return work


@inlined
def _is_positive(values: Lanes) -> Lanes:
    """1 or 0 in each lane."""
    return larger(smaller(values, 1), 0)


@inner_kernel
def one_rule_can_finish(rows: Rows, pool: Pool, order: Array, stack: Stack, depth: int, slack: int) -> tuple[bool, int]:
    """For two classes, whether one rule and the opposite default fit in `slack`; and the work done.

    Most nodes are of this kind. With the heaviest words first, a few of them rule out a whole block.
    """
    words, live, size = len(rows.weights), stack.live, 0
    class_0 = class_1 = 0
    for word in order:
        left, weight = stack.remaining[depth, word], rows.weights[word]
        if word < rows.starts[1]:
            class_0 += popcount(left) * weight
        else:
            class_1 += popcount(left) * weight
            weight = -weight
        entry = live[size]
        entry.word, entry.rows, entry.weight = word, left, weight
        entry.class_0_needs, entry.class_1_needs = class_0 - slack, slack - class_1
        size += left != 0  # without a branch, which would often be mispredicted
    for padding in range(size, size + WORDS_A_CHECK):
        entry = live[padding]
        entry.word, entry.rows, entry.weight = 0, 0, 0
        entry.class_0_needs, entry.class_1_needs = class_0 - slack, slack - class_1
    work = 0
    for block in range(len(pool.bits)):
        if depth and not stack.alive[depth - 1, block]:
            continue
        net, hopeful = zeros(), 1  # covered weight of class 0, less that of class 1
        class_0_cost, class_1_cost = load(pool.costs, 2 * block), load(pool.costs, 2 * block + 1)
        for start in range(0, size, WORDS_A_CHECK):
            for at in range(np.uint64(start), np.uint64(start + WORDS_A_CHECK)):
                net = net + common(load(pool.bits, block * words + live[at].word), live[at].rows) * live[at].weight
            work += WORDS_A_CHECK + 1
            last = live[start + WORDS_A_CHECK - 1]
            hopeful = (last.class_0_needs < net - class_0_cost) | (net + class_1_cost < last.class_1_needs)
            if not hopeful:
                break
        if hopeful:
            return True, work
    return False, work
