"""Whether two samples differ by more than chance, and by enough to matter.

Every test allows for the noise of both sides. A p-value is NaN where either side is not known.
"""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pydantic
from pydantic import Field
from scipy import special

from rulekit.errors import InputError, explain_invalid
from rulekit.measuring.averages import Averages, ratio
from rulekit.values import Array

LEAST_MOVE = 0.0005
"""Of a share or a rate. Next to 0 and 1, the odds multiply at a move that nobody would notice."""
_ROUNDING = 1e-10  # what is left of a likelihood ratio between equal figures
_NEAR_ZERO = 5  # A mean next to 0 multiplies at any move, so it must also move by a fifth of the limit of spread.


class Limits(pydantic.BaseModel):
    """How large a change must be to count, and how unlikely by chance. docs/auditing.md says what each applies to."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    factor: float = Field(1.5, ge=1)
    """On the odds of a share or a rate, or on a mean."""
    spread: float = Field(0.25, ge=0)
    """Of a mean, in standard deviations."""
    expected_factor: float = Field(1.2, ge=1)
    expected_spread: float = Field(0.1, ge=0)
    """These two are for actual against expected outcomes over all rows. They are lower, as every row is misjudged."""
    column_factor: float = Field(2.0, ge=1)
    """On the odds of passing a condition. At a normal column's median, 2 is a stability index of about 0.2."""
    cells: float = Field(0.05, ge=0, le=1)
    """The share of a column's cells that have turned blank or unfamiliar, or are blank no longer."""
    stability: float = Field(0.25, ge=0)
    """The usual bar in credit scoring."""
    group_factor: float = Field(1.25, ge=1)
    """On a column's mean, or on the odds of one of its values, in one group against the others."""
    false_alarms: float = Field(0.01, gt=0, lt=1)
    """The chance of a false alarm that each family of tests shares out."""

    @classmethod
    def checked(cls, given: Mapping[str, Any] | None) -> Self:
        if not isinstance(given, Mapping | None):
            raise InputError(f"Give 'limits' as a dictionary, such as {{'factor': 1.3}}, not {given!r}.")
        try:
            return cls.model_validate(dict(given or {}))
        except pydantic.ValidationError as error:
            raise InputError(f"Limits of drift: {explain_invalid(error, cls.model_fields)}") from None

    def beyond_chance(self, p_values: Array, tests: float) -> Array:
        """By Bonferroni's correction for a family of so many tests."""
        return np.asarray(p_values * tests < self.false_alarms)


def averages_differ(before: Averages, now: Averages, overall_variance: float = np.nan) -> Array:
    """The p-value of `proportions_differ` or `means_differ`, whichever suits."""
    return proportions_differ(before, now) if now.variance is None else means_differ(before, now, overall_variance)


def proportions_differ(before: Averages, now: Averages) -> Array:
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
    return np.asarray(special.erfc(np.sqrt(np.where(nats < _ROUNDING, 0, nats))))


def means_differ(before: Averages, now: Averages, overall_variance: float) -> Array:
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


def odds_moved(before: Array, now: Array, factor: float) -> Array:
    up, down = now * (1 - before), before * (1 - now)
    return np.asarray((np.maximum(up, down) >= factor * np.minimum(up, down)) & (np.abs(now - before) >= LEAST_MOVE))


def mean_moved(before: Array, now: Array, deviation: Array | float, factor: float, spread: float) -> Array:
    """By `spread` standard deviations or, since a long tail inflates those, by `factor`."""
    distance, smaller = np.abs(now - before), np.minimum(np.abs(before), np.abs(now))
    has_multiplied = (distance >= (factor - 1) * smaller) & (distance >= spread * deviation / _NEAR_ZERO)
    return np.asarray((distance > 0) & ((distance >= spread * deviation) | has_multiplied))
