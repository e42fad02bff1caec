"""Rules for a scorecard of many classes: those of boosting each class against the rest, and of boosting all together.

Together, a rule that was grown for one class moves the odds of all. So later rules turn to the classes that are still
confused with one another, as the rules of such a card must.
"""

import functools
from collections.abc import Iterator

import numpy as np

from rulekit.compiled import Array
from rulekit_plugins.sources.boost.growing import Grower
from rulekit_plugins.sources.boost.runs import Grown, Job, Task, boosting_runs
from rulekit_plugins.sources.boost.splitting import RIDGE

_PRICE = 0.15  # for the `Grower`. It is low, since the selector has prices of its own
_RUNS = 2
_ROUNDS_A_CLASS = 0.35  # as a share of the option `rounds`
_MOST_CLASSES = 12  # that get so many rounds
_LEARNING_RATE = 0.4
_LARGEST_STEP = 4.0  # in log odds
_AGAINST = 0.35  # the share of rounds that look for rows to rule a class out of
_SINGLE = 0.25  # the share of rounds that grow one condition
_LEAST_CURVATURE = 1e-9  # a row with none would count as left out


def plan(job: Job) -> list[Task]:
    together: list[Task] = [functools.partial(_boost_together, job)] * _RUNS
    return [functools.partial(_with_single_conditions, run) for run in (*together, *boosting_runs(job))]


def _with_single_conditions(run: Task, rng: np.random.Generator) -> Iterator[Grown]:
    for grown in run(rng):
        yield grown
        yield from (Grown((test,), grown.then) for test in grown.tests)


def _boost_together(job: Job, rng: np.random.Generator) -> Iterator[Grown]:
    weights, classes = job.binned.weights, len(job.table.classes)
    counts = (job.outcomes == np.arange(classes)[:, None]) * weights
    grower = Grower(job.binned, job.max_length, _PRICE, rng)
    chances = np.repeat(counts.sum(axis=1, keepdims=True) / weights.sum(), len(weights), axis=1)
    for _ in range(round(_ROUNDS_A_CLASS * job.rounds * min(classes, _MOST_CLASSES))):
        errors, curvatures = counts - weights * chances, weights * chances * (1 - chances) + _LEAST_CURVATURE
        needs = np.sqrt(np.abs(errors).sum(axis=1))
        label, sign = int(rng.choice(classes, p=needs / needs.sum())), -1 if rng.random() < _AGAINST else 1
        grower.sums["gradient"], grower.sums["curvature"] = sign * errors[label], curvatures[label]
        tests, pays = grower.grow(sign, 1 if rng.random() < _SINGLE else job.max_length)
        if pays:
            covered = grower.covered
            yield Grown(tests, label if sign > 0 else int((errors @ covered).argmax()))
            inside, outside = (_factors(errors @ rows, curvatures @ rows) for rows in (covered, ~covered))
            chances *= np.where(covered, inside, outside)
            chances /= chances.sum(axis=0)


def _factors(errors: Array, curvatures: Array) -> Array:
    """By which to multiply each class's odds in some rows, as a column."""
    steps = (errors / (curvatures + RIDGE)).clip(-_LARGEST_STEP, _LARGEST_STEP)
    return np.asarray(np.exp(_LEARNING_RATE * (1 - 1 / len(steps)) * steps)[:, None])
