"""Local search: annealing from several default classes, on a working set of the candidates."""

import functools
import math

import numpy as np

from rulekit.compiled import Array, in_parallel
from rulekit_plugins.selectors.orl.search import moves
from rulekit_plugins.selectors.orl.search.lanes import LANES
from rulekit_plugins.selectors.orl.search.problem import NEVER, Problem
from rulekit_plugins.selectors.orl.status import Status

_MOST_CHAINS = 4
_WORKING_WORDS = 200_000  # the bitsets that annealing scans at every move
_WORKING_SIZES = 256, 4_000  # antecedents, however many or few words each has
_WORDS_A_ROUND = 100_000_000
_STEPS = 40, 400
_HEATS = 2, 1, 4, 0.5  # round by round, in costs of a rule
_APPRAISED_WORDS = 3_000  # a sample picks the working set; annealing then counts every row
_APPRAISALS = 8  # for each chain and round


class LocalSearch:
    """Each chain has its own random numbers, so threads do not change the result."""

    def __init__(self, problem: Problem, rng: np.random.Generator, status: Status) -> None:
        self.problem, self.rng, self.status = problem, rng, status
        self.best_cost = problem.ceiling
        self.seen: list[Array] = []
        """The good lists of every round, newest last."""
        rows = problem.rows
        weighed = np.r_[0, np.cumsum(problem.word_weights(rows.present))]
        totals = np.diff(weighed[rows.starts])
        # These include the best list of no rules that meets the limits, on which the prover's floor relies.
        defaults = [*np.argsort(-totals, kind="stable")[:_MOST_CHAINS].tolist(), rows.positive]
        self._chains = [np.array([default]) for default in dict.fromkeys(defaults) if default >= 0]
        self._bests = [(NEVER, chain) for chain in self._chains]
        self._states = [rng.integers(1 << 63, size=1).astype(np.uint64) for _ in self._chains]
        self._row_cost = problem.objective.class_weight.mean() / problem.unit
        self._size = int(np.clip(_WORKING_WORDS // max(problem.words, 1), *_WORKING_SIZES))
        self._rounds = 0
        self._sample = problem.sample(_APPRAISED_WORDS)
        self._use(np.arange(len(problem) if len(problem) <= 2 * self._size else 0))
        self._whole = len(self._working) == len(problem)

    def improve(self, rounds: int, share: float = 1.0) -> None:
        """Run some rounds, each with that share of the usual steps."""
        for _ in range(rounds):
            if self.status.stopped and self._rounds:
                return
            if not self._whole:
                self.refresh()
            scan = max(len(self._working) * (self.problem.words + 4 * self.problem.classes), 1)
            steps = math.ceil(share * np.clip(_WORDS_A_ROUND // scan, *_STEPS))
            results = list(in_parallel(functools.partial(self._anneal, steps), range(len(self._chains))))
            for chain, (last, best, cost) in enumerate(results):
                self._chains[chain] = last
                self.seen += [last, best] if len(best) else [last]
                if cost < self._bests[chain][0]:
                    self._bests[chain] = cost, best
                    self.record(best, cost)
            self._rounds += 1

    def record(self, found: Array, cost: int) -> None:
        if cost < self.best_cost:
            self.best_cost = cost
            self.status.offer(self.problem.choice(found[:-1], found[-1]), self.problem.in_rows(cost))

    def _anneal(self, steps: int, chain: int) -> tuple[Array, Array, int]:
        problem, turn = self.problem, self._rounds + chain
        cost, best = self._bests[chain]
        start = best if cost < NEVER and self._rounds % 2 else self._chains[chain]
        errors = min(self.best_cost / self._row_cost, problem.objective.total)
        rule_cost = max(problem.cheapest if len(problem) else 0, 0.1 * math.sqrt(errors) * self._row_cost)
        heat = _HEATS[self._rounds % len(_HEATS)] * rule_cost
        # A cheap price for breaking the limits explores, and a dear one comes back within them.
        price = 2 ** (turn % 6) * problem.objective.class_weight.max() / problem.unit
        price += rule_cost * 2 * (turn % 6 == 5)
        last, best, cost = moves.anneal(
            problem.rows, self._pool, self._covers, self._local(start), steps, float(heat), float(price),
            self._states[chain], self.status.stop_flag,
        )  # fmt: skip
        return problem.renumbered(last, self._working), problem.renumbered(best, self._working), cost

    def _use(self, antecedents: Array) -> None:
        self._working = antecedents
        self._pool = self.problem.pool(antecedents)
        self._covers = np.ascontiguousarray(self._pool.bits.transpose(0, 2, 1)).reshape(
            len(self._pool.bits) * LANES, self.problem.words
        )

    def _local(self, listed: Array) -> Array:
        antecedents, labels = np.divmod(listed[:-1], self.problem.classes)
        return np.append(np.searchsorted(self._working, antecedents) * self.problem.classes + labels, listed[-1:])

    def _situation(self, listed: Array, turn: int) -> tuple[Array, int]:
        """A place in a damaged copy of a list, and a tilt. The first few look for a rule to fill the gap."""
        rng, size = self.rng, len(listed) - 1
        damage = (0, 1, 2, 1, 3, int(rng.integers(size + 1)), size, 2)[turn]
        dropped = rng.choice(size, min(damage, size), replace=False)
        damaged = self._local(np.delete(listed, dropped))
        anywhere = int(rng.choice([int(rng.integers(len(damaged))), len(damaged) - 1]))
        position = int(min(dropped)) if len(dropped) and turn < 3 else anywhere
        tilt = moves.EVEN if size and turn < 3 else int(rng.choice([1, 1, 2, 4, 8, 16]))
        return moves.situation(self.problem.rows, self._covers, damaged, position), tilt

    def refresh(self) -> None:
        """Appraise every candidate against damaged copies of the lists, and work on the most promising."""
        problem = self.problem
        situations, tilts = zip(
            *(self._situation(chain, turn) for chain in self._chains for turn in range(_APPRAISALS)), strict=True
        )
        words, rows, conditions = self._sample
        stacked, tilted = np.ascontiguousarray(np.array(situations)[:, :, words]), np.array(tilts)
        span = LANES * max(min(2**22 // (max(len(words), 1) * LANES), 1024 // problem.classes), 8)

        def appraise(start: int) -> Array:
            some = slice(start, start + span)
            gains = moves.appraise(rows, conditions, problem.ids[some], stacked, tilted)
            gains = gains.transpose(0, 2, 1, 3).reshape(len(stacked), problem.classes, -1)[
                :, :, : len(problem.ids[some])
            ]
            return np.asarray(
                (gains - np.minimum(tilted, moves.EVEN)[:, None, None] * problem.costs[some].T).max(axis=1)
            )

        parts = []
        for part in in_parallel(appraise, range(0, len(problem), span)):
            if self.status.stopped:
                return
            parts.append(part)
        quota = max(self._size // len(stacked), 1)
        kept = [
            listed[:-1] // problem.classes
            for listed in [*self._chains, *(best for _, best in self._bests), *self.seen[-40:]]
        ]
        self._use(np.unique(np.concatenate([*kept, *(_largest(gains, quota) for gains in np.hstack(parts))])))


def _largest(values: Array, count: int) -> Array:
    """The positions of the largest values, the earliest winning ties, so that no sort's whim matters."""
    count = min(count, len(values))
    bar = np.partition(values, -count)[-count]
    above = np.flatnonzero(values > bar)
    return np.append(above, np.flatnonzero(values == bar)[: count - len(above)])
