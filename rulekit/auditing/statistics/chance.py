"""Whether new rows differ from the training rows by more than chance, and by enough to matter.

Both are samples, so every test has two sides of noise. A p-value is NaN where either side is not known.
"""

import numpy as np
from scipy import special

from rulekit.auditing.statistics.samples import Sample, ratio
from rulekit.values import Array

FALSE_ALARMS_A_FAMILY = 0.01
"""The chance of a false alarm that each of the four families of tests shares out: columns, shares, rates, the whole."""
OPTIMISM_A_CONDITION = 0.6
"""A rule was picked for looking good on its training rows, and each condition was a further chance to fit their noise.
So each adds this much to the variance of its training figures. Tuned with examples/benchmarks/drift.py."""
LARGE_ODDS_RATIO = 1.5
LEAST_MOVE = 0.0005
"""Of a share or a rate. Next to 0 and 1, the odds multiply at a move that nobody would notice."""
LARGE_SHARE_OF_SPREAD = 0.25
LARGE_STABILITY_INDEX = 0.25
"""The usual bar in credit scoring."""
_IMAGINED_ROWS = 0.5  # in each bin of a stability index, so that an empty one gives no infinity


def beyond_chance(p_values: Array, tests: int) -> Array:
    """By Bonferroni's correction for a family of so many tests."""
    return np.asarray(p_values * tests < FALSE_ALARMS_A_FAMILY)


def proportions_differ(before: Sample, now: Sample) -> Array:
    """The p-value of a likelihood ratio test. Left alone it would overrate a few rows, such as no hit among 20, so
    the new figure is first moved half a row towards the old one."""
    half_row = ratio(0.5, now.evidence)
    now = now._replace(value=now.value + np.clip(before.value - now.value, -half_row, half_row))
    pooled = ratio(before.value * before.evidence + now.value * now.evidence, before.evidence + now.evidence)
    pooled = pooled.clip(1e-15, 1 - 1e-15)
    nats = sum(
        side.evidence * (special.rel_entr(side.value, pooled) + special.rel_entr(1 - side.value, 1 - pooled))
        for side in (before, now)
    )
    return np.asarray(special.erfc(np.sqrt(np.maximum(nats, 0))))


def means_differ(before: Sample, now: Sample, overall_variance: float) -> Array:
    """The p-value of Student's test, with the larger variance of the two, since few rows often miss a long tail.

    `overall_variance` stands in where an older file does not hold that of training.
    """
    assert before.variance is not None and now.variance is not None
    variance = np.maximum(np.where(np.isnan(before.variance), overall_variance, before.variance), now.variance)
    error = np.sqrt(variance * (ratio(1, before.evidence) + ratio(1, now.evidence)))
    freedom = np.minimum(before.evidence, now.evidence) - 1
    distance = np.abs(now.value - before.value) / np.maximum(error, 1e-9 * np.abs(before.value) + 1e-100)
    return np.asarray(2 * special.stdtr(np.where(freedom >= 1, freedom, np.nan), -distance))


def bins_differ(before: Array, now: Array) -> float:
    """The p-value of a likelihood ratio test on two rows of counts."""
    counts = np.array([before, now])[:, before + now > 0]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    statistic = max(2 * special.rel_entr(counts, expected).sum(), 0)
    return float(special.chdtrc(counts.shape[1] - 1, statistic)) if counts.shape[1] > 1 else 1.0


def stability_index(before: Array, now: Array) -> Array:
    """The population stability index of two sets of counts, along their last axis."""
    is_used = before + now > 0
    old, new = (np.where(is_used, counts + _IMAGINED_ROWS, 0) for counts in (before, now))
    old, new = (counts / counts.sum(axis=-1, keepdims=True) for counts in (old, new))
    return np.asarray(((new - old) * np.log(np.where(is_used, ratio(new, old), 1))).sum(axis=-1))


def odds_moved(before: Array, now: Array, factor: float = LARGE_ODDS_RATIO) -> Array:
    up, down = now * (1 - before), before * (1 - now)
    return np.asarray((np.maximum(up, down) >= factor * np.minimum(up, down)) & (np.abs(now - before) >= LEAST_MOVE))


def mean_moved(before: Array, now: Array, spread: float) -> Array:
    """By a good part of the target's spread or, since a long tail inflates that, by as large a factor as odds must."""
    distance, smaller = np.abs(now - before), np.minimum(np.abs(before), np.abs(now))
    has_multiplied = (distance >= (LARGE_ODDS_RATIO - 1) * smaller) & (distance >= spread * LARGE_SHARE_OF_SPREAD / 5)
    return np.asarray((distance > 0) & ((distance >= LARGE_SHARE_OF_SPREAD * spread) | has_multiplied))
