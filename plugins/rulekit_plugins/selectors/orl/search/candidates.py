"""The moves that some best list may need, arranged for branch and bound. One that another can replace is left out."""

from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array, in_parallel, inner_kernel, lean_kernel, lowest_bit, popcount
from rulekit_plugins.selectors.orl.search.arrays import (
    NEVER,
    Pool,
    Rows,
    aligned,
    by_antecedent,
    in_blocks,
    only_class,
    weigh_lanes,
)
from rulekit_plugins.selectors.orl.search.lanes import LANES, common, load, store
from rulekit_plugins.selectors.orl.search.problem import Problem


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


_MOST_COMPARED = 20_000  # antecedents, since finding the dominated ones takes their number squared
_COMPARISONS_A_WORK = 4  # a block of 16 is nearly always dismissed by a few vectors of totals
_COMPARED_A_TASK = 2048  # antecedents: enough to outweigh starting a thread


class Candidates(NamedTuple):
    antecedents: Array  # the problem's number for each antecedent of `pool`
    pool: Pool
    ranks: Array  # [block, class, lane]: of two moves that can swap at no cost, the lower rank goes first
    order: Array  # the words, heaviest first, with the classes taking turns


def needed_candidates(problem: Problem, rows: Rows, budget: float) -> Candidates:
    """`rows` are the problem's, perhaps without their `min_captured`."""
    word_order = _heaviest_first(problem)
    kept, costs = np.arange(len(problem)), problem.costs
    counts = by_antecedent(_survey(rows, problem.pool(kept)))[: len(kept)]
    if rows.positive < 0:
        costs = np.where(costs < counts, costs, NEVER)
    kept, costs, counts = _still_needed(kept, costs, counts)
    comparable = rows.positive < 0 or problem.classes == 2  # else a wrong class may keep a row from being positive
    if comparable and len(kept) <= _MOST_COMPARED and len(kept) ** 2 < _COMPARISONS_A_WORK * budget:
        struck = _dominated(rows, problem.pool(kept, costs), word_order, len(kept))
        kept, costs, counts = _still_needed(kept, np.where(struck, NEVER, costs), counts)
    # Alike antecedents share a block, so that blocks are ruled out whole.
    order = np.lexsort([-counts.sum(axis=1), only_class(costs < NEVER)])
    kept, costs, counts = kept[order], costs[order], counts[order]
    # The costliest go first, so that a prefix runs out of slack soon.
    wrong = counts.sum(axis=1, keepdims=True) - counts
    ranks = np.argsort(np.argsort(-wrong.ravel(), kind="stable")).reshape(wrong.shape)
    return Candidates(kept, problem.pool(kept, costs), in_blocks(ranks, 0), word_order)


def _heaviest_first(problem: Problem) -> Array:
    rows = problem.rows
    labels = np.repeat(np.arange(problem.classes), np.diff(rows.starts))
    by_weight = np.lexsort([-problem.word_weights(rows.present), labels])
    return np.asarray(by_weight[np.argsort(np.arange(problem.words) - rows.starts[labels], kind="stable")])


def _survey(rows: Rows, pool: Pool) -> Array:
    counts = aligned(pool.costs.shape)
    survey(rows, pool, counts)
    return counts


def _dominated(rows: Rows, pool: Pool, word_order: Array, size: int) -> Array:
    counts, struck = _survey(rows, pool), np.zeros((size, len(rows.starts) - 1), bool)

    def strike(first: int) -> None:
        strike_dominated(rows, pool, word_order, counts, struck, first, min(first + _COMPARED_A_TASK, size))

    list(in_parallel(strike, range(0, size, _COMPARED_A_TASK)))
    return struck


def _still_needed(kept: Array, costs: Array, counts: Array) -> tuple[Array, Array, Array]:
    needed = (costs < NEVER).any(axis=1)
    return kept[needed], costs[needed], counts[needed]
