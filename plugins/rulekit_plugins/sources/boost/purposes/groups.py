"""Rules for the purpose `groups`: those of boosting, and those found by setting aside one group after another.

Boosting comes back to the strongest groups again and again. A list of segments needs the next group, on the rows that
the earlier ones leave, and needs it at every length, so that a condition can be weighed against doing without it.
It also needs the sharpest parts of a wide group, for those who can act only on a small one.
"""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from rulekit.compiled import Array
from rulekit_plugins.sources.boost import runs
from rulekit_plugins.sources.boost.grower import Grower, Test
from rulekit_plugins.sources.boost.plan import Job, Run, boosting_runs
from rulekit_plugins.sources.boost.runs import Aim, Grown

_PULLED_IN = 0.01  # of a number's rows at each end, so that no group is grown round a few of a long tail
_MOST_FAILURES = 2  # steps in a row without a rule that pays, after which only noise is left


class _Found(NamedTuple):
    rules: list[tuple[Test, ...]]
    taken: Array | None  # the rows to set aside, or None if no rule paid its price


_Step: TypeAlias = Callable[[Grower, int, Array, Array], _Found]
"""Takes an aim's sign, the rows' scores, and the weights of those that are left."""


def plan(job: Job) -> list[Run]:
    table = job.table
    steps: list[_Step] = [_at_each_length, _at_each_length, _narrowing]  # two samples set different groups aside
    if len(table.thens) == 2:
        aims = [Aim(1, then=1), Aim(-1, then=0)]
    elif job.positive is None and table.options.positive is None:
        aims, steps = [Aim(1, label) for label in range(len(table.classes))], steps[1:]
    else:
        aims = [Aim(1, table.positive_index(job.positive))]
    return [*boosting_runs(job), *(functools.partial(_set_aside, job, aim, step) for aim in aims for step in steps)]


def _set_aside(job: Job, aim: Aim, step: _Step, rng: np.random.Generator) -> Iterator[Grown]:
    grower = Grower(job.binned, job.max_length, runs.COVERING_PRICE, rng)
    scores, left, failures = _scores(job, aim), job.binned.weights.copy(), 0
    for _ in range(max(job.rounds // job.max_length, 1)):
        found = step(grower, aim.sign, scores, left)
        yield from (Grown(tests, aim.then) for tests in found.rules if tests)
        if found.taken is not None:
            left[found.taken], failures = 0, 0
        elif (failures := failures + 1) == _MOST_FAILURES:
            return


def _at_each_length(grower: Grower, sign: int, scores: Array, left: Array) -> _Found:
    """The best rule of each length. It takes the rows of the longest that pays."""
    rules, taken = [], None
    for length in range(1, grower.max_length + 1):
        tests, pays = _grow(grower, sign, length, scores, left)
        rules.append(tests)
        if pays:
            taken = grower.covered
    return _Found(rules, taken)


def _narrowing(grower: Grower, sign: int, scores: Array, left: Array) -> _Found:
    """A condition, then the one that best splits its rows, and so on while each pays."""
    rules: list[tuple[Test, ...]] = [()]
    inside = np.ones(len(left), bool)
    for _ in range(grower.max_length):
        tests, pays = _grow(grower, sign, 1, scores, left * inside)
        if not pays:
            break
        rules.append((*rules[-1], *tests))
        inside &= grower.covered
    return _Found(rules, inside if rules[-1] else None)


def _grow(grower: Grower, sign: int, length: int, scores: Array, weights: Array) -> tuple[tuple[Test, ...], bool]:
    """Scores are put in units of their spread on these rows, which puts gains in nats."""
    if not weights.any() or np.ptp(scores[weights > 0]) == 0:
        return (), False
    centred = scores - np.average(scores, weights=weights)
    grower.sums["gradient"] = weights * centred / np.sqrt(np.average(centred**2, weights=weights))
    grower.sums["curvature"] = weights
    return grower.grow(sign, length)


def _scores(job: Job, aim: Aim) -> Array:
    """For each row, a number from -1 to 1 that is high in the groups aimed at."""
    if job.table.numbers is None:
        return np.asarray(job.outcomes == aim.then, float)
    ends = np.quantile(job.outcomes, [_PULLED_IN, 1 - _PULLED_IN], weights=job.binned.weights, method="inverted_cdf")
    numbers = job.outcomes.clip(*ends) if ends[0] < ends[1] else job.outcomes
    return np.asarray(aim.sign * numbers / np.abs(numbers).max())
