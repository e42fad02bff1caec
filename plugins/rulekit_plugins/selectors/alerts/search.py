"""The search engine: local search finds the set, and branch and bound proves it or bounds it.

Local search adds, swaps and drops rules by their effect on the union, from many starts. It also draws the curve of
recall against budget.

Adding the best rule each time goes wrong in a known way: one wide rule takes the budget, or the precision, that several
narrow ones would have used better. So each round drops a few rules and refills the set under a *tilted* goal, which
dislikes false alarms by a random amount, before it goes back to the real one.

A pool that is too large to hold as bitsets is searched a working set at a time. After each search the whole pool is
asked what it would add to the best set, and its best answers make the next working set.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

import rulekit
from rulekit import Array
from rulekit.compiled import inner_kernel, lean_kernel
from rulekit.flagging import Goal
from rulekit_plugins.selectors.alerts.bitsets import BROKEN, Packed, Pool, merit, new_alarms, new_positives
from rulekit_plugins.selectors.alerts.candidates import Candidates, most_promising
from rulekit_plugins.selectors.alerts.objective import SetOptimisation
from rulekit_plugins.selectors.alerts.prices import prices_for
from rulekit_plugins.selectors.alerts.proof import Proof

if TYPE_CHECKING:
    from rulekit_plugins.selectors.alerts import Alerts

_NONE = -1
_MOST_DROPPED = 3  # rules in a round, unless it starts afresh
_AFRESH = 0.2  # the share of rounds that do
_LEAST_TILT, _MOST_TILT = 0.03, 3.0  # the tilted goal's base, in what the set could flag. The lower, the more precise


def improvements(
    pool: Pool, goal: Goal, start: list[int], rng: np.random.Generator, should_stop: Callable[[], bool]
) -> Iterator[tuple[list[int], float]]:
    """For each round, without end, the set that it reached and its merit. The first improves on `start`."""
    best, best_merit = _descend(pool, goal, start, should_stop)
    yield best, best_merit
    reach = min(goal.base, goal.max_flagged) + 1
    while True:
        shuffled = rng.permutation(best).tolist()
        dropped = len(best) if rng.random() < _AFRESH else int(rng.integers(1, _MOST_DROPPED + 1))
        tilt = _LEAST_TILT * (_MOST_TILT / _LEAST_TILT) ** rng.random()
        tilted = goal._replace(base=tilt * reach, slope=1.0)
        banned = shuffled[0] if best else _NONE
        refilled, _ = _descend(pool, tilted, shuffled[dropped:], should_stop, banned, swaps=False)
        if not best and pool.room:  # rules that reach a precision only together must be tried one by one
            refilled = [int(rng.integers(len(pool.bits)))]
        reached, reached_merit = _descend(pool, goal, refilled, should_stop)
        if (reached_merit, -len(reached)) >= (best_merit, -len(best)):
            best, best_merit = reached, reached_merit
        yield reached, reached_merit


def _descend(
    pool: Pool, goal: Goal, start: list[int], should_stop: Callable[[], bool], banned: int = _NONE, swaps: bool = True
) -> tuple[list[int], float]:
    chosen, free = np.full(pool.room + 1, _NONE), np.empty(pool.bits.shape[1], np.uint64)
    chosen[: len(start)] = start
    size = len(start)
    while True:
        size, reached, changed = _one_pass(pool, goal, chosen, size, banned, swaps, free)
        if not changed or should_stop():
            return chosen[:size].tolist(), reached


@lean_kernel
def _one_pass(
    pool: Pool, goal: Goal, chosen: Array, size: int, banned: int, swaps: bool, free: Array
) -> tuple[int, float, bool]:
    """Try to add a rule, and then to swap or drop each. Returns the set's size and merit, and whether it changed."""
    gain, hits, alarms, paid = _flag(pool, chosen, size, _NONE, free)
    current, changed = merit(goal, gain, hits, alarms, paid), False
    if size < pool.room:
        rule, current = _best_addition(pool, goal, free, gain, hits, alarms, paid, current, banned)
        if rule != _NONE:
            chosen[size] = rule
            size, changed = size + 1, True
    if not swaps:
        return size, current, changed
    older = size - 1 if changed else size  # a rule that has just been added is the best for its place
    for place in range(older - 1, -1, -1):
        gain, hits, alarms, paid = _flag(pool, chosen, size, place, free)
        without = merit(goal, gain, hits, alarms, paid)
        rule, reached = _best_addition(pool, goal, free, gain, hits, alarms, paid, max(current, without), banned)
        if rule != _NONE:
            chosen[place], changed = rule, True
        elif without >= current:
            size, changed = size - 1, True
            chosen[place] = chosen[size]
        current = reached
    return size, current, changed


@inner_kernel
def _flag(pool: Pool, chosen: Array, size: int, skipped: int, free: Array) -> tuple[float, float, float, float]:
    """The gain, hits, false alarms and price of a set without one place. It leaves the other rows in `free`."""
    gain, hits, alarms = pool.pinned
    paid = 0.0
    for word in range(len(free)):
        free[word] = ~np.uint64(0)
    for place in range(size):
        if place != skipped:
            rule = chosen[place]
            more_gain, more_hits = new_positives(pool, rule, free)
            gain, hits, alarms = gain + more_gain, hits + more_hits, alarms + new_alarms(pool, rule, free)
            paid += pool.prices[rule]
            for word in range(len(free)):
                free[word] &= ~pool.bits[rule, word]
    return gain, hits, alarms, paid


@inner_kernel
def _best_addition(
    pool: Pool, goal: Goal, free: Array, gain: float, hits: float, alarms: float, paid: float, bar: float, banned: int
) -> tuple[int, float]:
    """The rule that raises a set's merit furthest above `bar`, and that merit. With none, `_NONE` and the bar."""
    best = _NONE
    for rule in range(len(pool.bits)):
        more_gain, more_hits = new_positives(pool, rule, free)
        if more_hits == 0 or rule == banned:
            continue
        all_gain, all_hits, all_paid = gain + more_gain, hits + more_hits, paid + pool.prices[rule]
        fewest_alarms = max(alarms, pool.pinned.alarms + pool.alarms[rule])
        if merit(goal, all_gain, all_hits, fewest_alarms, all_paid) > bar:
            reached = merit(goal, all_gain, all_hits, alarms + new_alarms(pool, rule, free), all_paid)
            if reached > bar:
                best, bar = rule, reached
    return best, bar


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
            for chosen, reached in itertools.islice(sets, rounds):
                self.seen[chosen] = reached
                if reached > BROKEN:
                    optimisation.offer(chosen, -reached)
                optimisation.checkpoint()
            if self.is_whole or optimisation.objective == before:
                return
            self._renew(best_or_empty(optimisation))

    def sets(
        self, goal: Goal, prices: Array, start: tuple[int, ...], should_stop: Callable[[], bool]
    ) -> Iterator[tuple[tuple[int, ...], float]]:
        """The sets that local search reaches for any goal, and their merits. `should_stop` cuts a round short."""
        packed = self.packed
        for places, reached in improvements(packed.priced(prices), goal, packed.places(start), self._rng, should_stop):
            yield packed.candidates(places), reached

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


_BUDGETS = 0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75
_LEAST_BUDGET, _MOST_BUDGET = 0.08, 10  # in shares of positive rows: what lies outside tells little
_WORTH_A_BAR = 0.005  # of all positives: a budget that adds less to the one before it is left out
_ROUNDS_A_BUDGET = 4  # of local search for each budget. More would outlast the search itself


def recall_curve(
    options: "Alerts", candidates: Candidates, search: SetSearch, own: tuple[int, ...], should_stop: Callable[[], bool]
) -> list[dict[str, float]] | None:
    """A point for each budget that buys more than the one before it. The chosen set, `own`, stands for its `max_rate`.

    A curve that is stopped is None.
    """
    objective = candidates.objective
    share = objective.positives / objective.total
    own_catch = objective.catch(candidates.flagged_by(own))
    budgets = {budget for budget in _BUDGETS if _LEAST_BUDGET * share <= budget <= _MOST_BUDGET * share}
    if options.max_rate is not None:
        budgets.add(options.max_rate)
    points: list[dict[str, float]] = []
    chosen: tuple[int, ...] = ()
    most = 0.0
    for budget in sorted(budgets):
        goal = objective.goal_for({"max_rate": budget})
        if budget == options.max_rate and len(options.limits) == 1 and not options.constraints:
            chosen = own
        else:
            prices = prices_for(options, candidates, goal).of(candidates.rules)
            start = own if goal.allows(own_catch) and own_catch.gain > most else chosen
            sets = itertools.islice(search.sets(goal, prices, start, should_stop), _ROUNDS_A_BUDGET)
            chosen, reached = max(sets, key=lambda found: found[1])
            if should_stop():
                return None
            if reached <= BROKEN:
                continue
        catch = objective.catch(candidates.flagged_by(chosen))
        if catch.gain > most + (0 if budget == options.max_rate else _WORTH_A_BAR * objective.positives):
            most = catch.gain
            points.append({"budget": budget, "rules": len(chosen) + len(objective.pinned), **objective.figures(catch)})
    return points
