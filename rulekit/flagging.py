"""For selectors that flag one class within limits: their options, and what some flagged rows are worth.

    score = (gain - prices) / (base + slope * (gain + false alarms))

The *gain* is the positive rows caught, each counted by its value over the mean value. Within limits the base is all
positive rows and the slope is 0, so the score is recall. With no limit, the base and slope can make it F-beta.
"""

import math
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pydantic
from pydantic import Field

from rulekit.errors import InputError, did_you_mean, plural
from rulekit.model.sets import RuleSet
from rulekit.options import Share
from rulekit.rules.condition import Condition
from rulekit.rules.rule import Rule
from rulekit.table.table import Table
from rulekit.table.weights import without_noise
from rulekit.values import Array, Value

__all__ = ["LIMITS", "Catch", "FlaggingOptions", "Goal", "Stakes", "as_loss", "summable"]

LIMITS = {"max_rate": "rate", "min_precision": "precision", "max_false_positive_rate": "false_positive_rate"}
"""Each limit, and the figure that it is about."""
_EASED = 1e-10  # a limit is eased by this share of itself, so that rounding cannot fail a set that is exactly on it
_EXACT_BITS = 51  # whole numbers of this size add up in floats with no rounding, and with room to spare


class FlaggingOptions(pydantic.BaseModel):
    """A selector extends this too, to have these options."""

    positive: Value | None = Field(None, description="The class to flag. By default, the rarer of two.")
    max_rate: Share | None = Field(None, description="The largest share of training rows to flag.")
    min_precision: Share | None = Field(
        None, description="The least share of the flagged training rows that must be positive."
    )
    max_false_positive_rate: Share | None = Field(
        None, description="The largest share of the other training rows to flag."
    )
    value: str | None = Field(
        None, description="A column, such as an amount, by which each positive row counts. Limits still count rows."
    )

    @property
    def limits(self) -> dict[str, float]:
        """The limits that are set, by name."""
        return self.model_dump(include=set(LIMITS), exclude_none=True)

    def check_values(self, whole: Table, positive: Condition) -> None:
        """For a table in an engine, whose sums would pass over a missing value, and hide a negative one."""
        if self.value is None:
            return
        faults = _value_faults(self.value)
        rules = RuleSet.from_rules(Rule([condition], positive) for condition in faults.values())
        for fault, weight in zip(faults, whole.coverage(rules).counts().correct, strict=True):
            if weight:
                raise _bad_values(self.value, fault, "some positive rows outside the sample")


class Catch(NamedTuple):
    """What some rules flag, by weight. The fields are numbers, or arrays with an entry for each of many sets."""

    gain: Any
    hits: Any  # positive rows
    alarms: Any  # other rows


class Goal(NamedTuple):
    """The terms of the score, and the limits in units of weight."""

    base: float
    slope: float
    max_flagged: float = math.inf
    max_alarms: float = math.inf
    min_precision: float = 0.0

    def score(self, catch: Catch, paid: Any) -> Any:
        return (catch.gain - paid) / (self.base + self.slope * (catch.gain + catch.alarms))

    def is_within_caps(self, catch: Catch) -> Any:
        """The limits that no further rule could repair."""
        return (catch.hits + catch.alarms <= self.max_flagged) & (catch.alarms <= self.max_alarms)

    def allows(self, catch: Catch) -> Any:
        return self.is_within_caps(catch) & (catch.hits >= self.min_precision * (catch.hits + catch.alarms))


class Stakes:
    """The options, checked against a table. Weights are in units that do not depend on the scale of the user's."""

    def __init__(self, options: FlaggingOptions, table: Table) -> None:
        self.table, self.limits = table, options.limits
        self.positive = _positive_index(options, table)
        self.is_positive: Array = table.labels == self.positive
        relative = np.ones(len(table)) if table.relative_weights is None else table.relative_weights
        self.weights, self.is_weighted = summable(relative, math.fsum(relative)), table.relative_weights is not None
        self.total, self.positives = float(self.weights.sum()), float(self.weights[self.is_positive].sum())
        self.values = None if options.value is None else _values(options.value, table, self.is_positive)
        """Each positive row's value, and 0 for the others."""
        self.gains = self.weights * self.is_positive if self.values is None else self._gains(self.values)

    @property
    def row_weight(self) -> float:
        """The weight that is as much evidence as one row. Options and facts give prices in such rows."""
        return float(without_noise(np.array(self.total / self.table.effective_rows)))

    @property
    def unevenness(self) -> float:
        """The root mean square of the positive rows' values over their mean. A few large ones give luck more to win."""
        some = self.gains > 0
        squares = math.fsum(self.gains[some] ** 2 / self.weights[some])
        return float(np.float32(math.sqrt(squares / self.positives)))  # single precision drops the noise of rounding

    def goal_for(self, limits: Mapping[str, float]) -> Goal:
        """Recall, within these limits."""
        return Goal(
            base=self.positives,
            slope=0.0,
            max_flagged=limits.get("max_rate", math.inf) * self.total * (1 + _EASED),
            max_alarms=limits.get("max_false_positive_rate", math.inf) * (self.total - self.positives) * (1 + _EASED),
            min_precision=limits.get("min_precision", 0.0) * (1 - _EASED),
        )

    def catch(self, flagged: Array) -> Catch:
        hits = float(self.weights[flagged & self.is_positive].sum())
        return Catch(float(self.gains[flagged].sum()), hits, float(self.weights[flagged].sum()) - hits)

    def figures(self, catch: Catch) -> dict[str, Any]:
        """What reports say of a set. With nothing flagged there is no precision."""
        flagged = catch.hits + catch.alarms
        figures = {
            "rate": flagged / self.total,
            "precision": catch.hits / flagged if flagged else None,
            "recall": catch.hits / self.positives,
            "false_positive_rate": catch.alarms / (self.total - self.positives),
        }
        return figures if self.values is None else figures | {"value_recall": min(catch.gain / self.positives, 1)}

    def limits_loosened_for(self, catch: Catch) -> str:
        """The limits that a set breaks, each at the nearest value that it meets."""
        broken = [name for name, limit in self.limits.items() if not self.goal_for({name: limit}).allows(catch)]
        return " ".join(_as_option(name, self.figures(catch)[LIMITS[name]]) for name in broken)

    def _gains(self, values: Array) -> Array:
        shares = values / values.max()
        ratios = without_noise(shares * (self.positives / math.fsum(shares * self.weights)))
        return summable(summable(ratios, self.positives) * self.weights, self.positives)


def as_loss(score: float) -> float:
    """The objective that reports state: the points by which a score falls short of 100%."""
    return 100 * (1 - score)


def summable(numbers: Array, total: float) -> Array:
    """Rounded in the last digits of `total`, so that sums are exact, and so the same in any order of the rows."""
    step = 2.0 ** (math.frexp(total)[1] - _EXACT_BITS)
    return np.asarray(np.round(numbers / step) * step)


def _as_option(name: str, share: float) -> str:
    """A limit that `share` meets, as a user would type it: to three digits, rounded to the side that meets it."""
    step = 10.0 ** (math.floor(math.log10(share or 1)) - 2)
    steps = round(share / step, 9)
    return f"{name}={(math.floor(steps) if name == 'min_precision' else math.ceil(steps)) * step:.3g}"


def _positive_index(options: FlaggingOptions, table: Table) -> int:
    try:
        return table.positive_index(options.positive)
    except InputError as error:
        raise InputError(f"positive: {error}" if options.positive is not None else str(error)) from None


def _value_faults(name: str) -> dict[str, Condition]:
    """What the value of a positive row may not be. Those of other rows play no part."""
    return {
        "missing": Condition(name, "is missing"),
        "negative": Condition(name, "<", 0),
        "infinite": Condition(name, ">", sys.float_info.max),
    }


def _bad_values(name: str, fault: str, where: str) -> InputError:
    return InputError(
        f"value: the column {name!r} is {fault} in {where}. Every positive row needs a number of 0 or more: correct "
        "those rows, or leave them out with 'where'."
    )


def _values(name: str, table: Table, is_positive: Array) -> Array:
    if name not in table.names:
        known = list(table.names)
        raise InputError(f"value: the table has no column {name!r}.{did_you_mean(name, known)}")
    if name == table.target:
        raise InputError(f"value: {name!r} is the target.")
    column = table.column(name)
    if column.kind != "number":
        raise InputError(f"value: the column {name!r} must hold numbers, and it is of the kind {column.kind}.")
    for fault, condition in _value_faults(name).items():
        if (rows := column.test(condition) & is_positive).any():
            count = plural(int(rows.sum()), "positive row")
            raise _bad_values(name, fault, f"{count}, first in data row {table.row_numbers[rows.argmax()]}")
    if not column.data[is_positive].any():
        raise InputError(f"value: the column {name!r} is 0 in every positive row, so there is nothing to catch.")
    return np.where(is_positive, column.data, 0.0)
