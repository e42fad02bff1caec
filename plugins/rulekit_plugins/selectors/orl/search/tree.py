"""Branch and bound's kernel: a depth-first search for any list that costs less than a ceiling.

Among the cheapest lists, take the shortest, and of those the first by `ranks`. No cut removes that list, so if the
search finds nothing, no list is below the ceiling. docs/orl-internals.md argues this cut by cut.
"""

from typing import Any, NamedTuple

import numpy as np

from rulekit.compiled import Array, inlined_kernel, inner_kernel, lean_kernel, lowest_bit, popcount
from rulekit_plugins.selectors.orl.search.arrays import NEVER, Pool, Rows, aligned, captures_enough, copy, weigh_lanes
from rulekit_plugins.selectors.orl.search.candidates import Candidates
from rulekit_plugins.selectors.orl.search.lanes import (
    LANES,
    Lanes,
    common,
    larger,
    load,
    smaller,
    store,
    zeros,
)
from rulekit_plugins.selectors.orl.search.pairs import Pairs

FRAME = np.dtype(
    [
        ("cost", np.int64),  # of the rules above: their errors and penalties, without length_costs
        ("false_positives", np.float64),  # of the rules above, in rows
        ("false_negatives", np.float64),
        ("children", np.int64),  # how many moves there are to try here
        ("tried", np.int64),
        ("move", np.int64),  # the one being tried
        ("spare", np.int64),  # the weight that it could lose and surely keep min_captured
    ]
)

LIVE_WORD = np.dtype(
    [
        ("word", np.int64),
        ("rows", np.int64),  # those that remain
        ("weight", np.int64),  # negative for class 1
        ("class_0_needs", np.int64),  # up to this word, a rule for class 0 must net more than this
        ("class_1_needs", np.int64),  # and one for class 1, less than this
    ]
)
WORDS_A_CHECK = 3
"""How many live words are counted between two looks at whether a block is ruled out. A look costs about one."""


class Stack(NamedTuple):
    frames: Array  # [depth] of FRAME
    remaining: Array  # [depth, word]: the rows that no rule above captures
    untouched: Array  # [depth, word]: the pairs of which both rows remain
    covers: Array  # [depth, word]: the rows that the frame's move covers
    worth: Array  # [depth, depth above]: the most that dropping that rule could add to the cost
    counts: Array  # [depth, block, class, lane]: the weight of the remaining rows that each antecedent covers
    lifts: Array  # likewise: positive where a move would do better, or as well and rank first, higher up
    alive: Array  # [depth, block]: whether any of its moves is still of use
    children: Array  # [depth, n]: the moves to try
    totals: Array  # [class]: the remaining weight, at the deepest frame
    uses: Array  # [column]: how many rules above use it
    live: Array  # [n] of LIVE_WORD: the words that still have rows, at the deepest frame


def new_stack(rows: Rows, pool: Pool, pairs: Pairs, depths: int) -> Stack:
    words = len(rows.weights)
    return Stack(
        frames=aligned((depths,), FRAME),
        remaining=aligned((depths, words)),
        untouched=aligned((depths, len(pairs.present))),
        covers=aligned((depths, words)),
        worth=aligned((depths, depths)),
        counts=aligned((depths, *pool.costs.shape)),
        lifts=aligned((depths, *pool.costs.shape)),
        alive=aligned((depths, len(pool.bits)), np.bool_),
        children=aligned((depths, pool.costs.size), np.int32),
        totals=aligned((len(rows.starts) - 1,)),
        uses=aligned(rows.column_costs.shape),
        live=aligned((words + WORDS_A_CHECK,), LIVE_WORD),
    )


def bytes_a_depth(rows: Rows, pool: Pool, pairs: Pairs) -> int:
    one, none = (sum(array.nbytes for array in new_stack(rows, pool, pairs, depths)) for depths in (1, 0))
    return int(one - none)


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


@inlined_kernel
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


FOUND, EXHAUSTED, OUT_OF_WORK, TOO_DEEP = range(4)

_WORK_A_MOVE = 20  # trying a move, beyond its words


class Task(NamedTuple):
    """Search the lists whose first antecedent is `first` or later, and before `last`."""

    first: int
    last: int
    ceiling: int
    budget: int


class Outcome(NamedTuple):
    verdict: int
    work: int
    size: int  # of a list that was found; its moves are in the stack's frames, and then its default
    cost: int


@lean_kernel
def explore(
    rows: Rows,
    candidates: Candidates,
    pairs: Pairs,
    stack: Stack,
    cheapest: int,
    task: Task,
    stop: Array,
    cancel: Array,
) -> Outcome:
    classes, words, longest = len(rows.starts) - 1, len(rows.weights), len(rows.length_costs) - 1
    pool, frames = candidates.pool, stack.frames
    copy(rows.present, stack.remaining[0], words)
    copy(pairs.present, stack.untouched[0], len(pairs.present))
    for column in range(len(stack.uses)):
        stack.uses[column] = 0
    frames[0].cost, frames[0].false_positives, frames[0].false_negatives = 0, 0.0, 0.0
    depth = work = 0
    while True:
        frame = frames[depth]
        total, hopeless = _weigh_remaining(rows, stack.remaining[depth], stack.totals)
        all_wrong = frame.cost + rows.length_costs[depth] + total
        default = _best_default(rows, frame, stack.totals, all_wrong - task.ceiling)
        if default >= 0:
            frame.move = default
            return Outcome(FOUND, work, depth, all_wrong - stack.totals[default])

        frame.children = frame.tried = 0
        slack = task.ceiling - frame.cost - rows.length_costs[depth + 1] if depth < longest else 0
        charged = 0
        for word in stack.untouched[depth]:
            charged += popcount(word) * pairs.charge
        if hopeless + max(cheapest, charged) < slack:
            if depth + 1 == len(frames):
                return Outcome(TOO_DEEP, work, 0, 0)
            another = NEVER
            if depth + 1 < longest:
                another = cheapest + rows.length_costs[depth + 2] - rows.length_costs[depth + 1]
            hopeful = True
            if classes == 2 and cheapest + another >= slack:
                hopeful, effort = one_rule_can_finish(rows, pool, candidates.order, stack, depth, slack)
                work += effort
            if hopeful:
                work += expand(rows, pool, candidates.ranks, pairs, stack, depth, total, slack, another)
        if work > task.budget or stop[0] or cancel[0]:
            return Outcome(OUT_OF_WORK, work, 0, 0)

        while True:  # on to the next child, here or higher up
            frame = frames[depth]
            if frame.tried < frame.children:
                frame.move = stack.children[depth, frame.tried]
                frame.tried += 1
                if depth or task.first <= frame.move // classes < task.last:
                    work += words + _WORK_A_MOVE
                    if _descend(rows, pool, pairs, stack, depth):
                        break
            elif depth == 0:
                return Outcome(EXHAUSTED, work, 0, 0)
            else:
                depth -= 1
                _use_columns(pool.columns[frames[depth].move // classes], rows.column_costs, stack.uses, -1)
        depth += 1


@inlined_kernel
def _weigh_remaining(rows: Rows, remaining: Array, totals: Array) -> tuple[int, int]:
    """Fill `totals`, by class. Returns their sum, and the hopeless part of it."""
    total = hopeless = 0
    for label in range(len(totals)):
        weight = 0
        for word in range(np.uint64(rows.starts[label]), np.uint64(rows.starts[label + 1])):
            weight += popcount(remaining[word]) * rows.weights[word]
            hopeless += popcount(remaining[word] & rows.hopeless[word]) * rows.weights[word]
        totals[label] = weight
        total += weight
    return total, hopeless


@inlined_kernel
def _best_default(rows: Rows, frame: Any, totals: Array, needed: int) -> int:
    """The default that gets most right within the limits, if that is more than `needed`; else -1."""
    default = -1
    for label in range(len(totals)):
        if totals[label] > needed and _within_limits(rows, frame, totals, label):
            default, needed = label, totals[label]
    return default


@inner_kernel
def _within_limits(rows: Rows, frame: Any, totals: Array, default: int) -> bool:
    if rows.positive < 0:
        return True
    false_positives, false_negatives = frame.false_positives, frame.false_negatives
    for actual in range(len(totals)):
        if default == rows.positive != actual:
            false_positives += totals[actual] * rows.rows_a_unit[actual]
        elif actual == rows.positive != default:
            false_negatives += totals[actual] * rows.rows_a_unit[actual]
    return bool(false_positives <= rows.most_false_positives and false_negatives <= rows.most_false_negatives)


@inner_kernel
def _use_columns(columns: Array, column_costs: Array, uses: Array, change: int) -> int:
    """Count a rule's priced columns in or out. Returns the price of those that were unused."""
    price = 0
    for column in columns:
        if column >= 0:
            if uses[column] == 0:
                price += column_costs[column]
            uses[column] += change
    return price


@inlined_kernel
def _descend(rows: Rows, pool: Pool, pairs: Pairs, stack: Stack, depth: int) -> bool:
    """Set up the next depth for the frame's move. False if the move is cut."""
    classes, frame, child = len(rows.starts) - 1, stack.frames[depth], stack.frames[depth + 1]
    antecedent, label = frame.move // classes, frame.move % classes
    block, lane = antecedent // LANES, antecedent % LANES
    right, cost = stack.counts[depth, block, label, lane], pool.costs[block, label, lane]
    wrong, child.false_positives, child.false_negatives = 0, frame.false_positives, frame.false_negatives
    for actual in range(classes):
        if actual != label:
            captured = stack.counts[depth, block, actual, lane]
            wrong += captured
            if label == rows.positive:
                child.false_positives += captured * rows.rows_a_unit[actual]
            elif actual == rows.positive:
                child.false_negatives += captured * rows.rows_a_unit[actual]
    covered, remaining = stack.covers[depth], stack.remaining[depth]
    for word in range(np.uint64(len(covered))):
        covered[word] = pool.bits[block, word, lane]
        stack.remaining[depth + 1, word] = remaining[word] & ~covered[word]
    frame.spare = right + wrong - rows.ample
    if frame.spare < 0 and not captures_enough(covered, remaining, rows.sizes, rows.min_captured):
        return False
    if rows.positive >= 0:
        if child.false_positives > rows.most_false_positives or child.false_negatives > rows.most_false_negatives:
            return False
    else:
        worth, start, stop = stack.worth[depth + 1], rows.starts[label], rows.starts[label + 1]
        copy(stack.worth[depth], worth, depth)
        worth[depth] = right - cost
        _deduct_caught(rows.weights, start, stop, stack.covers, stack.remaining, depth, worth)
        for above in range(depth):
            if worth[above] <= 0:
                return False
    for word in range(len(pairs.present)):
        stack.untouched[depth + 1, word] = stack.untouched[depth, word] & ~pairs.touched[block, word, lane]
    child.cost = frame.cost + cost + wrong + _use_columns(pool.columns[antecedent], rows.column_costs, stack.uses, 1)
    return True


@inlined_kernel
def _deduct_caught(
    weights: Array, start: int, stop: int, covers: Array, remaining: Array, depth: int, worth: Array
) -> None:
    """Take from each rule's worth the rows that would fall to the new rule, and be right, if it were dropped.

    The new rule is at `depth`, and its class owns words `start` to `stop`.
    """
    for word in range(np.uint64(start), np.uint64(stop)):
        caught, above = covers[depth, word], depth
        while caught and above:
            above -= 1
            shared = caught & covers[above, word]
            worth[above] -= popcount(shared & remaining[above, word]) * weights[word]
            caught ^= shared  # from higher up, these would fall to this rule instead
