"""Branch and bound's kernel: a depth-first search for any list that costs less than a ceiling.

Among the cheapest lists, take the shortest, and of those the first by `ranks`. No cut removes that list, so if the
search finds nothing, no list is below the ceiling. docs/orl-internals.md argues this cut by cut.
"""

from typing import Any, NamedTuple

import numpy as np

from rulekit.compiled import Array, inner_kernel, lean_kernel, popcount
from rulekit_plugins.selectors.orl.search.arrays import NEVER, Pool, Rows, captures_enough, copy
from rulekit_plugins.selectors.orl.search.candidates import Candidates
from rulekit_plugins.selectors.orl.search.children import expand, one_rule_can_finish
from rulekit_plugins.selectors.orl.search.lanes import LANES, inlined
from rulekit_plugins.selectors.orl.search.pairs import Pairs
from rulekit_plugins.selectors.orl.search.stack import Stack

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


@inlined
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


@inlined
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


@inlined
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


@inlined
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
