"""Branch and bound: raise a proved floor, step by step, until it meets the best list.

Each pass proves that no list is below a ceiling, or finds one that is. Passes are split into tasks whose
results are taken in order, and those that ran ahead of a find are thrown away. So any number of threads
gives what one would.
"""

import contextlib
import functools
import itertools
import math
import queue

import numpy as np

from rulekit.compiled import Array, in_parallel, thread_count
from rulekit_plugins.selectors.orl.search import tree
from rulekit_plugins.selectors.orl.search.lanes import LANES
from rulekit_plugins.selectors.orl.search.local import LocalSearch
from rulekit_plugins.selectors.orl.search.problem import MAX_LIST, NEVER, Pool, Problem, aligned

_ROUNDING = 1 << 10  # units: less than this is no improvement, only penalties rounded differently
_SMALL_PASS = 100_000  # work after which the next pass is worth threads
_MOST_COMPARED = 20_000  # antecedents, since finding the dominated ones takes their number squared


class Prover:
    """`run` may be called again with more work, and carries on from its floor."""

    def __init__(self, problem: Problem, search: LocalSearch, megabytes: int) -> None:
        self.problem, self.search, self.status, self._bytes = problem, search, search.status, megabytes << 20
        hopeless = int(problem.word_weights(problem.rows.hopeless).sum())
        self._floor = hopeless + min(problem.cheapest, problem.ceiling)
        """No list with a rule costs less, unless it is already beaten."""
        self._step = self._last_work = 0
        self._prepared = False
        self.out_of_memory = False
        self._stacks: queue.SimpleQueue[tree.Stack] = queue.SimpleQueue()

    @property
    def done(self) -> bool:
        return self._floor >= self.search.best_cost - _ROUNDING

    def run(self, budget: float) -> None:
        problem = self.problem
        if not self._prepared and not self.done and len(problem) * (problem.words + 4) < 2 * budget:
            self._prepare(budget)
        while self._prepared and not (self.done or self.out_of_memory or self.status.stopped) and budget > 0:
            self._publish()
            best = self.search.best_cost - _ROUNDING
            self._step = self._step or max(problem.cheapest, (min(best, self._total) - self._floor) // 24, 1)
            steps_left = -(-(best - self._floor) // self._step)
            ceiling = best - (steps_left - 1) * self._step
            work, finished = self._pass(ceiling, budget)
            budget -= work
            if not finished:
                break
            self._floor = min(ceiling, self.search.best_cost)
            self._step *= 2 if _SMALL_PASS < work < 3 * self._last_work or ceiling > 2 * self._total else 1
            self._last_work = work
        self._publish()

    def _publish(self) -> None:
        problem, floor = self.problem, min(self._floor, self.search.best_cost)
        if problem.longest == MAX_LIST < problem.objective.room and self._may_be_longer():
            floor = min(floor, (MAX_LIST + 1) * problem.cheapest)
        nothing_fits = floor >= problem.ceiling - _ROUNDING
        self.status.raise_bound(math.inf if nothing_fits else problem.in_rows(floor))

    def _may_be_longer(self) -> bool:
        """Whether a useful list could pass the kernels' length: each rule needs its own antecedent and row."""
        return min(len(self.problem), int(np.bitwise_count(self.problem.rows.present.view(np.uint64)).sum())) > MAX_LIST

    def _prepare(self, budget: float) -> None:
        """Write out the candidates that some best list may need."""
        problem, rows = self.problem, self.problem.rows
        self.out_of_memory = 8 * len(problem) * (problem.words + 3 * problem.classes) > self._bytes // 2
        if self.out_of_memory:
            return
        word_weights = problem.word_weights(rows.present)
        self._total = int(word_weights.sum())
        labels = np.repeat(np.arange(problem.classes), np.diff(rows.starts))
        by_weight = np.lexsort([-word_weights, labels])
        self._order = by_weight[np.argsort(np.arange(problem.words) - rows.starts[labels], kind="stable")]
        """The words, heaviest first, with the classes taking turns."""
        kept, costs = np.arange(len(problem)), problem.costs
        counts = self._survey(problem.pool(kept)).transpose(0, 2, 1).reshape(-1, problem.classes)[: len(kept)]
        if rows.positive < 0:
            costs = np.where(costs < counts, costs, NEVER)
        kept, costs, counts = _still_needed(kept, costs, counts)
        comparable = rows.positive < 0 or problem.classes == 2  # else a wrong class may keep a row from being positive
        if comparable and len(kept) <= _MOST_COMPARED and len(kept) ** 2 < 4 * budget:
            kept, costs, counts = _still_needed(kept, np.where(self._dominated(kept, costs), NEVER, costs), counts)
        # Alike antecedents share a block, so that blocks are ruled out whole.
        order = np.argsort(-counts.sum(axis=1), kind="stable")
        self._kept, counts = kept[order], counts[order]
        self._pool = problem.pool(self._kept, costs[order])
        wrong = np.zeros((len(self._pool.bits) * LANES, problem.classes), np.int64)
        wrong[: len(kept)] = counts.sum(axis=1, keepdims=True) - counts
        ranks = np.argsort(np.argsort(-wrong.ravel(), kind="stable"))  # rules that swap freely go costliest first
        self._ranks = np.ascontiguousarray(ranks.reshape(-1, LANES, problem.classes).transpose(0, 2, 1))
        a_level = 20 * self._pool.costs.size + 8 * problem.words + 1
        # Depth never depends on the threads. Where memory is short, they take turns with fewer stacks.
        affordable = min(problem.longest, self.search.best_cost // max(problem.cheapest, 1))
        self._depths = min(affordable + 2, self._bytes // 4 // a_level)
        for _ in range(min(thread_count(), self._bytes // 2 // (a_level * max(self._depths, 1)))):
            self._stacks.put(self._new_stack())
        self.out_of_memory, self._prepared = self._depths < 2, True

    def _survey(self, pool: Pool) -> Array:
        counts = aligned(pool.costs.shape)
        tree.survey(self.problem.rows, pool, counts)
        return counts

    def _dominated(self, kept: Array, costs: Array) -> Array:
        rows, pool = self.problem.rows, self.problem.pool(kept, costs)
        counts, struck = self._survey(pool), np.zeros(costs.shape, bool)
        for _ in in_parallel(
            lambda first: tree.strike_dominated(
                rows, pool, self._order, counts, struck, first, min(first + 2048, len(kept))
            ),
            range(0, len(kept), 2048),
        ):
            pass
        return struck

    def _pass(self, ceiling: int, budget: float) -> tuple[int, bool]:
        """Search below `ceiling`, lowering it at each find. Returns the work, and whether it all was searched."""
        problem, count = self.problem, len(self._kept)
        tasks = 1 if self._last_work < _SMALL_PASS else min(max(count, 1), self._last_work // (_SMALL_PASS // 8), 1024)
        edges = [count * task // tasks for task in range(tasks + 1)]
        work = task = 0
        while task < tasks:
            cancel = np.zeros(1, np.int64)
            allowance = int(min(budget - work, 1 << 62))
            explore = functools.partial(self._explore, ceiling, allowance, cancel)
            results = in_parallel(explore, itertools.pairwise(edges[task:]))
            with contextlib.closing(results):
                try:
                    for size, spent, found in results:
                        work += spent
                        if work > budget or size in (tree.OUT_OF_WORK, tree.TOO_DEEP):
                            self.out_of_memory = work <= budget and size == tree.TOO_DEEP
                            return work, False
                        if size != tree.EXHAUSTED:
                            cost = int(found[size + 1])
                            self.search.record(problem.renumbered(found[: size + 1], self._kept), cost)
                            ceiling = cost - _ROUNDING
                            break
                        task += 1
                finally:
                    cancel[0] = 1
        return work, True

    def _explore(self, ceiling: int, budget: int, cancel: Array, span: tuple[int, int]) -> tuple[int, int, Array]:
        (first, last), stack = span, self._stacks.get()
        size, work = tree.explore(
            self.problem.rows, self._pool, self._ranks, self._order, stack, first, last,
            self.problem.cheapest, ceiling, budget, self.status.stop_flag, cancel,
        )  # fmt: skip
        found = stack.moves.copy()
        self._stacks.put(stack)
        return size, work, found

    def _new_stack(self) -> tree.Stack:
        problem, depths = self.problem, self._depths
        return tree.Stack(
            remaining=aligned((depths, problem.words)),
            counts=aligned((depths, *self._pool.costs.shape)),
            lifts=aligned((depths, *self._pool.costs.shape)),
            children=np.empty((depths, self._pool.costs.size), np.int32),
            frames=aligned((depths, 3)),
            mistakes=np.zeros((depths + 8, 2)),
            moves=aligned((depths + 9,)),
            totals=aligned((problem.classes + 8,))[: problem.classes],
            uses=np.zeros(len(problem.rows.column_costs), np.int64),
            live=aligned((problem.words + 4, 5)),
        )


def _still_needed(kept: Array, costs: Array, counts: Array) -> tuple[Array, Array, Array]:
    needed = (costs < NEVER).any(axis=1)
    return kept[needed], costs[needed], counts[needed]
