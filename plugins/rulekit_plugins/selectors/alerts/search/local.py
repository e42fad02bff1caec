"""Finding a good set: add, swap and drop rules by their effect on the union, from many starts.

Adding the best rule each time goes wrong in a known way: one wide rule takes the budget, or the precision, that
several narrow ones would have used better. So each round drops a few rules and refills the set under a *tilted* goal,
which dislikes false alarms by a random amount, before it goes back to the real one.
"""

from collections.abc import Callable, Iterator

import numpy as np

from rulekit.compiled import Array, inner_kernel, lean_kernel
from rulekit_plugins.selectors.alerts.objective import Goal
from rulekit_plugins.selectors.alerts.search.pool import Pool, merit, new_alarms, new_positives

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
    for place in range(size - 1 - changed if swaps else _NONE, _NONE, -1):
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
