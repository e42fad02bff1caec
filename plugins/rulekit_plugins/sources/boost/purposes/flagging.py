"""Rules for alerts: stand-alone rules for one class, of every size that a budget could call for.

A teacher ranks the rows by risk. For each of several volumes, the rows that it would flag are covered by one rule after
another, each grown on what the earlier ones leave. Small volumes give narrow, precise rules, and large ones wide rules.
"""

import functools
from collections.abc import Iterator

import numpy as np

from rulekit.compiled import Array
from rulekit_plugins.sources.boost.grower import Grower, Test
from rulekit_plugins.sources.boost.plan import Job, Run
from rulekit_plugins.sources.boost.resizing import resized
from rulekit_plugins.sources.boost.runs import Grown
from rulekit_plugins.sources.boost.teaching import Lesson, sigmoid, teach

_VOLUMES = 0.02, 0.04, 0.07, 0.12, 0.2, 0.3, 0.5, 0.5, 0.8, 0.8, 1.2, 1.2, 1.7, 1.7, 2.5, 2.5, 4.5, 9.0
"""As multiples of the positive rows. They are closest near 1, where the best F1 lies."""
_VOLUMES_BY_VALUE = 0.03, 0.1, 0.3, 0.6, 1.2, 2.5
_FEWEST_ROWS, _LARGEST_SHARE = 4, 0.7  # volumes outside these are no budget for rules
_SOFTNESS = 0.5  # in log odds: rows this near the edge of a volume count as partly in it
_OWN_LABEL = 0.2  # the part of a row's target that is its own label, which keeps what the teacher missed
_MISTAKE_WEIGHTS = 1.0, 2.0, 4.0  # the heavier a wrong row, the more and the narrower the rules that cover a volume
_LINES = 6  # the most rules for one volume
_PRICE = 0.1  # of a condition. Targets are far less noisy than labels, so chance gains less
_SIZES = 0.7, 1.4  # of a rule's other forms, which with the next volume's leave no wide gap in size
_POWER = 1
_TINY = 1e-12  # stands for a value of 0, which has no logarithm


def plan(job: Job) -> list[Run]:
    positive = job.table.positive_index(job.positive)
    lesson = teach(job, positive)
    share = float(np.average(job.outcomes == positive, weights=job.binned.weights))
    rankings = [(lesson.log_odds, _VOLUMES)]
    if job.value in job.table.features:
        rankings.append((_log_expected_values(job, lesson), _VOLUMES_BY_VALUE))
    planned: list[Run] = []
    for scores, multiples in rankings:
        volumes = np.minimum(share * np.array(multiples), _LARGEST_SHARE)
        volumes = volumes[(volumes * job.binned.weights.sum() >= _FEWEST_ROWS) | (volumes >= share)]
        for edge in np.quantile(scores, 1 - volumes, weights=lesson.binned.weights, method="inverted_cdf"):
            planned.append(functools.partial(_rules_above, job, lesson, positive, scores, edge))
    return planned


def _rules_above(
    job: Job, lesson: Lesson, positive: int, scores: Array, edge: float, rng: np.random.Generator
) -> Iterator[Grown]:
    is_within = sigmoid((scores - edge) / _SOFTNESS)
    share = min(1.0, (is_within @ lesson.binned.weights) / (lesson.labels @ lesson.binned.weights))
    own = _OWN_LABEL * share**_POWER
    targets = (1 - own) * is_within + own * lesson.labels
    grower = Grower(lesson.binned, job.max_length, _PRICE, rng)
    for tests in _cover(grower, targets, lesson.binned.weights, 1 if positive else -1, rng):
        for form in (tests, *resized(job.binned, tests, _SIZES)):
            yield Grown(form, positive)


def _cover(
    grower: Grower, targets: Array, weights: Array, sign: int, rng: np.random.Generator
) -> Iterator[tuple[Test, ...]]:
    """Each target is the part of its row that ought to be covered."""
    mistake_weight = rng.choice(_MISTAKE_WEIGHTS)
    wanted, unwanted = weights * targets, weights * (1 - targets) * mistake_weight
    for line in range(_LINES):
        if not wanted.any() or not unwanted.any():
            return
        tilted = wanted + unwanted
        rate = wanted.sum() / tilted.sum()
        scale = 1 + rate * (mistake_weight - 1)  # heavier rows are not more evidence
        grower.sums["gradient"] = (wanted - rate * tilted) / scale
        grower.sums["curvature"] = tilted * (rate * (1 - rate) / scale)
        shortest = min(2, grower.max_length) if line else grower.max_length
        tests, pays = grower.grow(sign, int(rng.integers(shortest, grower.max_length + 1)))
        if tests and (pays or not line):  # every volume gets a candidate, however weak
            yield tests
        if not pays:
            return
        wanted[grower.covered] = unwanted[grower.covered] = 0


def _log_expected_values(job: Job, lesson: Lesson) -> Array:
    """Each row's risk times its value. A column that the options cut has only the rank of its stretch to go by."""
    name, options = str(job.value), job.table.options
    codes = lesson.binned.codes[job.table.features.index(name)]
    values = codes if name in options.cuts or name in options.bins else job.table.column(name).distinct[codes - 1]
    return np.asarray(np.log(np.maximum(values, _TINY)) - np.logaddexp(0, -lesson.log_odds))
