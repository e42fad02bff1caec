"""The moves that some best list may need, arranged for branch and bound."""

from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array, in_parallel
from rulekit_plugins.selectors.orl.search.arrays import NEVER, Pool, Rows, aligned, by_antecedent, in_blocks, only_class
from rulekit_plugins.selectors.orl.search.dominance import strike_dominated, survey
from rulekit_plugins.selectors.orl.search.problem import Problem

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
