"""One pass of branch and bound, split into tasks for threads.

Results are taken in order, and tasks that ran ahead of a find are thrown away. So any number of threads gives what
one would.
"""

import contextlib
import functools
import itertools
import queue
from collections.abc import Callable

import numpy as np

from rulekit.compiled import Array, in_parallel, thread_count
from rulekit_plugins.selectors.orl.search import tree
from rulekit_plugins.selectors.orl.search.arrays import NEVER, Rows
from rulekit_plugins.selectors.orl.search.candidates import Candidates
from rulekit_plugins.selectors.orl.search.pairs import Pairs
from rulekit_plugins.selectors.orl.search.problem import Problem
from rulekit_plugins.selectors.orl.search.stack import Stack, bytes_a_depth, new_stack

_WORK_A_TASK = 250_000  # about a millisecond, which outweighs handing it to a thread
_MOST_TASKS = 1024  # their sizes differ widely, so threads need many to end together


class Explorer:
    """The candidates, and a stack for each thread that `memory` bytes allow."""

    def __init__(
        self, problem: Problem, rows: Rows, candidates: Candidates, pairs: Pairs, most: int, memory: int, stop: Array
    ) -> None:
        """No ceiling will be above `most`."""
        self._problem, self._stop = problem, stop
        self.rows, self.candidates, self.pairs = rows, candidates, pairs
        a_depth = bytes_a_depth(rows, candidates.pool, pairs)
        # Depth never depends on the threads. Where memory is short, they take turns with fewer stacks.
        affordable = min(problem.longest, most // max(problem.cheapest, 1))
        depths = max(min(affordable + 2, memory // 2 // a_depth), 1)
        self._stacks: queue.SimpleQueue[Stack] = queue.SimpleQueue()
        for _ in range(max(min(thread_count(), memory // (a_depth * depths)), 1)):
            self._stacks.put(new_stack(rows, candidates.pool, pairs, depths))

    def search(
        self, ceiling: int, budget: float, expected: float, on_find: Callable[[Array, int], int | None]
    ) -> tuple[int, int]:
        """Search below `ceiling`, in tasks to suit the `expected` work. Returns the last verdict, and the work.

        `on_find` gets each list and its cost, and returns the ceiling to go on with, or None to end there.
        """
        count = len(self.candidates.antecedents)
        tasks = int(max(min(count, expected // _WORK_A_TASK, _MOST_TASKS), 1))
        spans = list(itertools.pairwise(count * task // tasks for task in range(tasks + 1)))
        work = done = 0
        while done < tasks:
            cancel = np.zeros(1, np.int64)
            explore = functools.partial(self._explore, ceiling, int(min(budget - work, NEVER)), cancel)
            results = in_parallel(explore, spans[done:])
            with contextlib.closing(results):
                try:
                    for outcome, found in results:
                        work += outcome.work
                        if work > budget:
                            return tree.OUT_OF_WORK, int(budget)
                        if outcome.verdict in (tree.OUT_OF_WORK, tree.TOO_DEEP):
                            return outcome.verdict, work
                        if outcome.verdict == tree.FOUND:
                            lowered = on_find(
                                self._problem.renumbered(found, self.candidates.antecedents), outcome.cost
                            )
                            if lowered is None:
                                return tree.FOUND, work
                            ceiling = lowered
                            break
                        done += 1
                finally:
                    cancel[0] = 1
        return tree.EXHAUSTED, work

    def _explore(self, ceiling: int, budget: int, cancel: Array, span: tuple[int, int]) -> tuple[tree.Outcome, Array]:
        stack, task = self._stacks.get(), tree.Task(*span, ceiling, budget)
        cheapest = self._problem.cheapest
        outcome = tree.explore(self.rows, self.candidates, self.pairs, stack, cheapest, task, self._stop, cancel)
        found = stack.frames["move"][: outcome.size + 1].copy()
        self._stacks.put(stack)
        return outcome, found
