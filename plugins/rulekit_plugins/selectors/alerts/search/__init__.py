"""The search engine: local search finds the set, and branch and bound proves it or bounds it.

A pool that is too large to hold as bitsets is searched a working set at a time. After each search the whole pool is
asked what it would add to the best set, and its best answers make the next working set.
"""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

import rulekit
from rulekit import Array
from rulekit_plugins.selectors.alerts.candidates import Candidates
from rulekit_plugins.selectors.alerts.objective import Goal, SetOptimisation
from rulekit_plugins.selectors.alerts.search.local import improvements
from rulekit_plugins.selectors.alerts.search.pool import BROKEN, Packed
from rulekit_plugins.selectors.alerts.search.proof import Proof
from rulekit_plugins.selectors.alerts.search.shortlists import most_promising

_MOST_BYTES = 256 << 20  # of bitsets
_MOST_RULES = 5_000  # in a working set, unless a proof is wanted
_ROUNDS = 60  # of local search, at effort = 1
_MOST_EFFORT = 10  # for local search: what it has not found by then, only the proof will
_WORKING_SETS = 6  # at most
_PROOF_WORDS = 20_000_000  # that the proof may read at effort = 1, which takes some hundredths of a second
_WORDS_A_LOOK = 40  # what looking at a candidate costs beyond its own words
_STEPS = 4  # into which that is cut, to show progress and to stop


class SetSearch:
    """`packed` is the working set, and `is_whole` says whether it holds every candidate that catches anything."""

    def __init__(self, candidates: Candidates, prices: Array, effort: float, rng: np.random.Generator) -> None:
        self._candidates, self._prices, self._effort = candidates, prices, effort
        self._goal, self._rng = candidates.objective.goal, rng
        useful = np.flatnonzero(candidates.added.hits > 0)
        fitting = 8 * _MOST_BYTES // len(candidates.objective.table)
        if effort == math.inf and len(useful) > fitting:
            raise rulekit.InputError(
                f"a proof can hold {fitting:,} candidates on this many rows, and there are {len(useful):,}. "
                "Filter them first, or leave out effort=prove."
            )
        self._most = fitting if effort == math.inf else min(fitting, _MOST_RULES)
        self.is_whole = len(useful) <= self._most
        if not self.is_whole:
            useful = np.array(most_promising(candidates, candidates.added, self._goal, prices, self._most))
        self.packed = Packed(candidates, useful)
        self.seen: dict[tuple[int, ...], float] = {}
        """The merit of each set that local search reached."""

    def find(self, optimisation: SetOptimisation) -> None:
        rounds = math.ceil(_ROUNDS * min(self._effort, _MOST_EFFORT))
        for _ in range(_WORKING_SETS):
            before = optimisation.objective
            sets = self.sets(self._goal, self._prices, best_or_empty(optimisation), optimisation.should_stop)
            for chosen, merit in itertools.islice(sets, rounds):
                self.seen[chosen] = merit
                if merit > BROKEN:
                    optimisation.offer(chosen, -merit)
                optimisation.checkpoint()
            if self.is_whole or optimisation.objective == before:
                return
            self._renew(best_or_empty(optimisation))

    def sets(
        self, goal: Goal, prices: Array, start: tuple[int, ...], should_stop: Callable[[], bool]
    ) -> Iterator[tuple[tuple[int, ...], float]]:
        """The sets that local search reaches for any goal, and their merits. `should_stop` cuts a round short."""
        packed = self.packed
        for places, merit in improvements(packed.priced(prices), goal, packed.places(start), self._rng, should_stop):
            yield packed.candidates(places), merit

    def bound(self, optimisation: SetOptimisation) -> None:
        if not self.is_whole:
            optimisation.raise_bound(-self._loose_ceiling())
            return
        objective = self._candidates.objective
        pool, all_gain = self.packed.priced(self._prices), float(objective.gains.sum())
        proof = Proof(pool, self._goal, all_gain, -optimisation.objective)
        step = math.ceil(_PROOF_WORDS / _STEPS / (objective.table.effective_rows / 64 + _WORDS_A_LOOK))
        steps = 0
        while not proof.is_done and steps < _STEPS * self._effort:
            optimisation.checkpoint()
            proof.advance(step)
            steps += 1
            if proof.best is not None:
                optimisation.offer(self.packed.candidates(proof.best), -proof.score)
            optimisation.raise_bound(-proof.ceiling)

    def _renew(self, best: tuple[int, ...]) -> None:
        """Half of the new working set adds most to the best set, and half is strongest alone."""
        candidates, goal, half = self._candidates, self._goal, max(self._most // 2 - len(best), 1)
        added = candidates.added_to(candidates.flagged_by(best))
        wanted = [most_promising(candidates, each, goal, self._prices, half) for each in (added, candidates.added)]
        del self.packed  # to free its memory first
        self.packed = Packed(candidates, np.unique([*best, *wanted[0], *wanted[1]]))

    def _loose_ceiling(self) -> float:
        """The score if the best candidates had no false alarms, and no positive row in common."""
        candidates, objective, goal = self._candidates, self._candidates.objective, self._goal
        worths = (candidates.added.gain - self._prices)[goal.is_within_caps(candidates.with_pinned)].clip(min=0)
        best = np.sort(worths)[::-1][: objective.room]
        most = objective.positives if objective.values is not None else min(objective.positives, goal.max_flagged)
        gain = min(objective.pinned_catch.gain + float(best.sum()), most)
        return float(goal.score(objective.pinned_catch._replace(gain=gain), 0.0))


def best_or_empty(optimisation: SetOptimisation) -> tuple[int, ...]:
    return optimisation.best if optimisation.has_best else ()
