"""Branch and bound: raise a proved floor, pass by pass, until it meets the best list.

Each pass proves that no list is below a ceiling, or finds one that is. It is split into tasks for threads.

Results are taken in order, and tasks that ran ahead of a find are thrown away. So any number of threads gives what one
would.
"""

import contextlib
import functools
import itertools
import math
import queue
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array, in_parallel, thread_count
from rulekit_plugins.selectors.orl.search import tree
from rulekit_plugins.selectors.orl.search.arrays import NEVER, Rows
from rulekit_plugins.selectors.orl.search.candidates import Candidates, needed_candidates
from rulekit_plugins.selectors.orl.search.local import LocalSearch
from rulekit_plugins.selectors.orl.search.pairs import Pairs, charge_pairs, no_pairs, pairing_work
from rulekit_plugins.selectors.orl.search.problem import MAX_LIST, Problem
from rulekit_plugins.selectors.orl.search.tree import Stack, bytes_a_depth, new_stack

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


_ROUNDING = 1 << 10  # units: less than this is no improvement, only penalties rounded differently
_MOST_PASSES = 24  # at the first step; it matters only where rules are nearly free
_SMALL_PASS = 100_000  # work below which a pass says little about the next
_LEAST_GROWTH = 3  # if a pass takes less than this many times the last, steps double: repeated work would dominate
_SLOWING = 0.7  # growth eases as the ceiling rises, and erring low gives up fewer proofs that would have ended
_MOST_DOUBLINGS = 64  # beyond any budget
_BOUND_SHARE = 0.1  # of the budget, for a pass that can only narrow the gap
_PAIRS_PAY = 4  # pairs slow each node, so they are used there only if they close one part in so many of the gap
_SETUP_WORDS = 4  # what writing out an antecedent costs, beyond its words
_COPIES_OF_COSTS = 3  # beside an antecedent's bits: costs, counts and ranks
_WORD_BYTES = 8


class _Pass(NamedTuple):
    ceiling: int
    work: int


class Prover:
    """`run` may be called again with more work, and carries on from its floor."""

    def __init__(self, problem: Problem, search: LocalSearch, megabytes: int) -> None:
        self.problem, self.search, self.optimisation = problem, search, search.optimisation
        self._half_memory = (megabytes << 20) // 2
        """One half is for the candidates, and the other for the stacks."""
        self._total = int(problem.groups.weights.sum())
        self._hopeless = int(problem.word_weights(problem.rows.hopeless).sum())
        self._floor = self._hopeless + min(problem.cheapest, problem.ceiling)
        """No list with a rule costs less, unless it is already beaten."""
        # A proof without min_captured has more cuts, and holds with it too unless it finds a list that breaks it.
        self._rows: Rows = problem.rows._replace(min_captured=0.0, ample=0)
        self._explorer: Explorer | None = None
        self._paired = False
        self._step = 0
        self._passes: list[_Pass] = []
        """Those that the explorer has finished."""
        self.out_of_memory = False

    @property
    def done(self) -> bool:
        return self._floor >= self._target

    @property
    def _target(self) -> int:
        return self.search.best_cost - _ROUNDING

    def run(self, budget: float) -> None:
        """Stop early if the passes grow too fast to reach the best list within `budget`."""
        while budget > 0 and not (self.done or self.out_of_memory or self.optimisation.should_stop()):
            self._publish()
            explorer = self._explorer or self._prepare(budget)
            if explorer is None:
                break
            ceiling = self._next_ceiling()
            expected, to_finish = self._expected_work(ceiling), self._expected_work(self._target)
            pairing = pairing_work(self.problem, explorer.candidates.pool, self._half_memory)
            if not self._paired and pairing < min(to_finish, budget):
                self.add_pairs(explorer.candidates)
                budget -= pairing
                continue
            if to_finish > budget and expected > budget * _BOUND_SHARE:
                break
            verdict, work = explorer.search(ceiling, budget, expected, self._take)
            budget -= work
            if verdict == tree.EXHAUSTED:
                self._finish(_Pass(ceiling, work))
            elif verdict == tree.FOUND:  # a list that breaks min_captured
                self._rows, self._explorer, self._paired = self.problem.rows, None, False
            else:
                self.out_of_memory = verdict == tree.TOO_DEEP
                break
        self._publish()

    def add_pairs(self, candidates: Candidates) -> None:
        """Raise the floor to the bound from pairs, and search with them if they are worth it."""
        gap = min(self._target, self._total) - self._hopeless
        pairs, self._paired = charge_pairs(self.problem, candidates.pool, gap), True
        self._floor = max(self._floor, self._hopeless + pairs.bound)
        if pairs.bound * _PAIRS_PAY > gap:
            self._explore_with(candidates, pairs)

    def _prepare(self, budget: float) -> Explorer | None:
        """Write out the candidates, if the budget and the memory allow."""
        problem = self.problem
        if len(problem) * (problem.words + _SETUP_WORDS) >= 2 * budget:
            return None
        size = _WORD_BYTES * len(problem) * (problem.words + _COPIES_OF_COSTS * problem.classes)
        self.out_of_memory = size > self._half_memory
        if not self.out_of_memory:
            candidates = needed_candidates(problem, self._rows, budget)
            self._explore_with(candidates, no_pairs(candidates.pool))
        return self._explorer

    def _explore_with(self, candidates: Candidates, pairs: Pairs) -> None:
        most, stop = self.search.best_cost, self.optimisation.stop_flag
        self._explorer = Explorer(self.problem, self._rows, candidates, pairs, most, self._half_memory, stop)
        self._passes, self._step = [], 0

    def _next_ceiling(self) -> int:
        """At most a step above the floor, and a whole number of steps below the target."""
        gap = min(self._target, self._total) - self._floor
        self._step = self._step or max(self.problem.cheapest, gap // _MOST_PASSES, 1)
        steps_left = -(-(self._target - self._floor) // self._step)
        return self._target - (steps_left - 1) * self._step

    def _expected_work(self, ceiling: int) -> float:
        """Work grows about exponentially with the ceiling, so the last two passes tell how much a pass would take."""
        if len(self._passes) < 2:
            return 0
        before, last = self._passes[-2:]
        if last.work < _SMALL_PASS:
            return last.work
        steps = (ceiling - last.ceiling) / max(last.ceiling - before.ceiling, 1)
        doublings = math.log2(max(last.work / max(before.work, 1), 1)) * steps * _SLOWING
        return float(last.work * 2 ** min(round(doublings), _MOST_DOUBLINGS))

    def _finish(self, finished: _Pass) -> None:
        self._floor = min(finished.ceiling, self.search.best_cost)
        last_work = self._passes[-1].work if self._passes else 0
        beyond_errors = finished.ceiling > 2 * self._total  # only limits lead here, and the floor has far to go
        if _SMALL_PASS < finished.work < _LEAST_GROWTH * last_work or beyond_errors:
            self._step *= 2
        self._passes.append(finished)

    def _take(self, found: Array, cost: int) -> int | None:
        """Record a list and return the new ceiling; or None if the list breaks min_captured."""
        if self._rows is not self.problem.rows and not self.problem.is_large_enough(found[:-1]):
            return None
        self.search.record(found, cost)
        return self._target

    def _publish(self) -> None:
        problem, floor = self.problem, min(self._floor, self.search.best_cost)
        if problem.longest == MAX_LIST < problem.objective.room and self._may_be_longer():
            floor = min(floor, (MAX_LIST + 1) * problem.cheapest)
        nothing_fits = floor >= problem.ceiling - _ROUNDING
        self.optimisation.raise_bound(math.inf if nothing_fits else problem.in_rows(floor))

    def _may_be_longer(self) -> bool:
        """Whether a useful list could pass the kernels' length: each rule needs its own antecedent and row."""
        return min(len(self.problem), int(np.count_nonzero(self.problem.groups.bits >= 0))) > MAX_LIST
