"""Rules for the purpose `groups`: those of boosting, and those found by setting aside one group after another.

Boosting comes back to the strongest groups again and again. A list of segments needs the next group, on the rows that
the earlier ones leave, and needs it at every length, so that a condition can be weighed against doing without it.
"""

import functools
from collections.abc import Iterator

import numpy as np

from rulekit.compiled import Array
from rulekit_plugins.sources.boost import runs
from rulekit_plugins.sources.boost.grower import Grower
from rulekit_plugins.sources.boost.plan import Job, Run, boosting_runs
from rulekit_plugins.sources.boost.runs import Aim, Grown

_PULLED_IN = 0.01  # of a number's rows at each end, so that no group is grown round a few of a long tail
_RUNS = 2  # for each aim. They see different samples, and so set different groups aside
_MOST_FAILURES = 2  # steps in a row without a rule that pays, after which only noise is left


def plan(job: Job) -> list[Run]:
    table = job.table
    if len(table.thens) == 2:
        aims = [Aim(1, then=1), Aim(-1, then=0)] * _RUNS
    elif job.positive is None and table.options.positive is None:
        aims = [Aim(1, label) for label in range(len(table.classes))]
    else:
        aims = [Aim(1, table.positive_index(job.positive))] * _RUNS
    return [*boosting_runs(job), *(functools.partial(_set_aside, job, aim) for aim in aims)]


def _set_aside(job: Job, aim: Aim, rng: np.random.Generator) -> Iterator[Grown]:
    """Each step grows a rule of each length, and sets aside the rows of the longest that pays."""
    grower = Grower(job.binned, job.max_length, runs.COVERING_PRICE, rng)
    scores, left, failures = _scores(job, aim), job.binned.weights.copy(), 0
    for _ in range(max(job.rounds // job.max_length, 1)):
        if not left.any() or np.ptp(scores[left > 0]) == 0 or failures == _MOST_FAILURES:
            return
        centred = scores - np.average(scores, weights=left)
        standard = centred / np.sqrt(np.average(centred**2, weights=left))
        taken = None
        for length in range(1, job.max_length + 1):
            grower.sums["gradient"], grower.sums["curvature"] = left * standard, left
            tests, pays = grower.grow(aim.sign, length)
            if tests:
                yield Grown(tests, aim.then)
            if pays:
                taken = grower.covered
        failures = failures + 1 if taken is None else 0
        if taken is not None:
            left[taken] = 0


def _scores(job: Job, aim: Aim) -> Array:
    """For each row, a number from -1 to 1 that is high in the groups aimed at."""
    if job.table.numbers is None:
        return np.asarray(job.outcomes == aim.then, float)
    ends = np.quantile(job.outcomes, [_PULLED_IN, 1 - _PULLED_IN], weights=job.binned.weights, method="inverted_cdf")
    numbers = job.outcomes.clip(*ends) if ends[0] < ends[1] else job.outcomes
    return np.asarray(aim.sign * numbers / np.abs(numbers).max())
