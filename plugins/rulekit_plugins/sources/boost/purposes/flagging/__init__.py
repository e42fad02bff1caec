"""Rules for alerts: stand-alone rules for one class, of every size that a budget could call for.

A teacher ranks the rows by risk. For each of several volumes, the rows that it would flag are covered by one rule after
another, each grown on what the earlier ones leave. Small volumes give narrow, precise rules, and large ones wide rules.
On a large table, where the teacher works on samples, the positive rows themselves are covered once too. That finds a
clean pattern exactly. On a small one it would only offer lucky rules.
"""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array
from rulekit_plugins.sources.boost.binning import Binned
from rulekit_plugins.sources.boost.conditions import Test
from rulekit_plugins.sources.boost.grower import Grower
from rulekit_plugins.sources.boost.plan import Job, Run
from rulekit_plugins.sources.boost.purposes.flagging.resizing import Resizable
from rulekit_plugins.sources.boost.purposes.flagging.teaching import Lesson, is_large, teach
from rulekit_plugins.sources.boost.runs import COVERING_PRICE, Grown


class Volume(NamedTuple):
    share: float  # of all rows
    lines: int  # the most rules to cover it with
    mistake_weight: float  # the heavier a row outside it, the more and the narrower those rules
    is_narrow: bool = False  # a rule often overshoots such a volume, and is then cut down to fit


_ROUND_SHARES = [digit / 10**places for places in range(6, 0, -1) for digit in (1, 2, 5)]  # as budgets tend to be
_NARROWEST = 0.015  # this and the next three are volumes as multiples of the positive rows
_NEAR_THE_BEST_F1 = 0.5, 0.8, 1.2, 1.7, 2.5
_WIDE = 4.5, 9.0
_BY_VALUE = 0.03, 0.1, 0.3, 0.6, 1.2, 2.5
_FEWEST_ROWS, _LARGEST_SHARE = 3, 0.7  # volumes outside these are no budget for rules
_SHARPNESS = 2.5  # of a volume's edge: a row at twice its depth in the ranking still counts as a seventh in it
_PRICE = 0.05  # of a condition. The teacher's ranking is far less noisy than labels, so chance gains less
_LEAST_CURVATURE = 0.04
"""Of a row outside the volume. With less, the grower's ridge hides a narrow rule's mistakes, and lucky sets pass."""
_RESIZED_LINES = 2  # the first rules for a volume are its largest, so their size matters most
_PARTS_OF_A_VOLUME = 1.0, 0.7  # the sizes of their other forms, for a narrow volume
_TIMES_THEIR_SIZE = 0.7, 1.4  # and for any other, which with the next volume's rules leaves no wide gap
_LEAST_VALUE = 1e-12  # stands for a value of 0, which has no logarithm


def plan(job: Job) -> list[Run]:
    positive = job.table.positive_index(job.positive)
    lesson, rows = teach(job, positive), float(job.binned.weights.sum())
    rate = float(job.binned.weights[job.outcomes == positive].sum()) / rows
    sign = 1 if positive else -1  # directions refer to the second of two classes
    rankings = [(lesson.log_odds, _volumes(rate, rows))]
    if job.value in job.table.features:
        rankings.append((_log_expected_values(job, lesson), [Volume(size * rate, 4, 2.0) for size in _BY_VALUE]))

    def grow(depths: Array, volume: Volume, rng: np.random.Generator) -> Iterator[Grown]:
        targets = 1 / (1 + (depths / min(volume.share, _LARGEST_SHARE)) ** _SHARPNESS)
        grower = Grower(lesson.binned, job.max_length, _PRICE, rng)
        for line, tests in enumerate(_cover(grower, lesson.binned, targets, volume, sign, rng)):
            yield Grown(tests, positive)
            if line < _RESIZED_LINES:
                rule = Resizable(job.binned, tests)
                sizes = [part * volume.share * rows for part in _PARTS_OF_A_VOLUME]
                sizes = sizes if volume.is_narrow else [times * rule.size for times in _TIMES_THEIR_SIZE]
                yield from (Grown(form, positive) for form in rule.forms(sizes))

    def grow_on_labels(rng: np.random.Generator) -> Iterator[Grown]:
        grower = Grower(job.binned, job.max_length, COVERING_PRICE, rng)
        for tests in _cover(grower, job.binned, job.outcomes == positive, Volume(rate, 6, 2.0), sign, rng):
            yield Grown(tests, positive)

    planned: list[Run] = [grow_on_labels] if is_large(job.binned) else []
    for scores, volumes in rankings:
        depths = _depths(scores, lesson.binned.weights)
        planned += [functools.partial(grow, depths, volume) for volume in volumes]
    return planned


def _volumes(rate: float, rows: float) -> list[Volume]:
    """For a class with this share of the rows. Those near the best F1 are covered twice, loosely and tightly."""
    least, most = max(_NARROWEST * rate, _FEWEST_ROWS / rows), _NEAR_THE_BEST_F1[0] * rate
    return [
        *(Volume(share, 3, 4.0, is_narrow=True) for share in _ROUND_SHARES if least <= share < most),
        *(Volume(size * rate, 6, weight) for size in _NEAR_THE_BEST_F1 for weight in (2.0, 6.0)),
        *(Volume(size * rate, 3, 1.0) for size in _WIDE if size * rate < _LARGEST_SHARE),
    ]


def _depths(scores: Array, weights: Array) -> Array:
    """For each row, the share of all rows that score more, and half of those that score the same."""
    _, levels = np.unique(-scores, return_inverse=True)
    shares = np.bincount(levels, weights) / weights.sum()
    return np.asarray((np.cumsum(shares) - shares / 2)[levels])


def _cover(
    grower: Grower, binned: Binned, targets: Array, volume: Volume, sign: int, rng: np.random.Generator
) -> Iterator[tuple[Test, ...]]:
    """Each target is the part of its row that ought to be covered."""
    wanted, unwanted = binned.weights * targets, binned.weights * (1 - targets) * volume.mistake_weight
    for line in range(volume.lines):
        if not wanted.any() or not unwanted.any():
            return
        tilted = wanted + unwanted
        rate = wanted.sum() / tilted.sum()
        scale = 1 + rate * (volume.mistake_weight - 1)  # heavier rows are not more evidence
        grower.sums["gradient"] = (wanted - rate * tilted) / scale
        grower.sums["curvature"] = tilted * max(rate * (1 - rate), _LEAST_CURVATURE / volume.mistake_weight) / scale
        shortest = min(2, grower.max_length) if line else grower.max_length
        tests, pays = grower.grow(sign, int(rng.integers(shortest, grower.max_length + 1)))
        if tests and (pays or not line):  # every volume gets a candidate, however weak
            yield tests
        if not pays:
            return
        left = ~grower.covered
        wanted, unwanted = wanted * left, unwanted * left


def _log_expected_values(job: Job, lesson: Lesson) -> Array:
    """Of each row's risk times its value. A column that the options cut has only the rank of its stretch to go by."""
    name, options = str(job.value), job.table.options
    codes = lesson.binned.codes[job.table.features.index(name)]
    values = (
        codes if name in options.cuts or name in options.bins else np.append(0, job.table.column(name).distinct)[codes]
    )
    return np.asarray(np.log(np.maximum(values, _LEAST_VALUE)) - np.logaddexp(0, -lesson.log_odds))
