"""What an alert set is judged by, in plain Python. The engines' answers are checked against this.

    score = (gain - prices) / (base + slope * (gain + false alarms))

The *gain* is the positive rows caught, each counted by its value over the mean value. Within limits the base is all
positive rows and the slope is 0, so the score is recall. With no limit, the base and slope make it F-beta.
"""

import math
import sys
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

import rulekit
from rulekit import Array
from rulekit.helpers import did_you_mean, pinned_rules, plural, without_noise
from rulekit.optimising import Optimisation

if TYPE_CHECKING:
    from rulekit_plugins.selectors.alerts import Alerts

LIMITS = {"max_rate": "rate", "min_precision": "precision", "max_false_positive_rate": "false_positive_rate"}
"""Each limit, and the figure that it is about."""
MOST_RULES = 500  # the proof keeps a list of candidates for each rule of a set
_EASED = 1e-10  # a limit is eased by this share of itself, so that rounding cannot fail a set that is exactly on it
_EXACT_BITS = 51  # whole numbers of this size add up in floats with no rounding, and with room to spare


SetOptimisation: TypeAlias = Optimisation[tuple[int, ...]]
"""Its choices are positions among the candidates. It minimises, so its objectives and bound are minus scores."""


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


class Objective:
    """The options, checked against the table. Weights are in units that do not depend on the scale of the user's."""

    def __init__(self, options: "Alerts", table: rulekit.Table) -> None:
        self.table, self.limits, self.beta = table, options.limits, options.beta or 1.0
        self.positive = _positive_index(options, table)
        self.is_positive: Array = table.labels == self.positive
        relative = np.ones(len(table)) if table.relative_weights is None else table.relative_weights
        self.weights, self.is_weighted = summable(relative, math.fsum(relative)), table.relative_weights is not None
        self.total, self.positives = float(self.weights.sum()), float(self.weights[self.is_positive].sum())
        self.default = int(np.bincount(table.labels, self.weights * ~self.is_positive).argmax())
        self.values = None if options.value is None else _values(options.value, table, self.is_positive)
        """Each positive row's value, and 0 for the others."""
        self.gains = self.weights * self.is_positive if self.values is None else self._gains(self.values)
        self.goal = self.goal_for(self.limits)

        self.pinned = self._pinned_rules(options)
        self.room = (MOST_RULES if options.max_rules is None else options.max_rules) - len(self.pinned)
        """How many rules may join the pinned ones."""
        if self.room < 0:
            raise rulekit.InputError(
                f"max_rules allows {len(self.pinned) + self.room}, and the pinned rules are {len(self.pinned)}."
            )
        self.pinned_rows = self.flagged_by(self.pinned)
        self.pinned_catch = self.catch(self.pinned_rows)
        if not self.goal.is_within_caps(self.pinned_catch):
            nearest = self.limits_loosened_for(self.pinned_catch)
            raise rulekit.InputError(
                f"the pinned rules alone break the limits. The nearest that they meet is {nearest}."
            )

    def goal_for(self, limits: dict[str, float]) -> Goal:
        if not limits:
            slope = 1 / (1 + self.beta**2)
            return Goal(self.positives * (1 - slope), slope)
        return Goal(
            base=self.positives,
            slope=0.0,
            max_flagged=limits.get("max_rate", math.inf) * self.total * (1 + _EASED),
            max_alarms=limits.get("max_false_positive_rate", math.inf) * (self.total - self.positives) * (1 + _EASED),
            min_precision=limits.get("min_precision", 0.0) * (1 - _EASED),
        )

    def flagged_by(self, rules: rulekit.RuleSet) -> Array:
        return np.asarray(self.table.coverage(rules).first() < len(rules))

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

    def as_model(self, rules: rulekit.RuleSet) -> rulekit.AlertSet:
        positive, default = (self.table.classes[index] for index in (self.positive, self.default))
        whole = rulekit.RuleSet.from_rules([*self.pinned, *rules])
        return rulekit.AlertSet(whole, positive, default, str(self.table.target))

    def _gains(self, values: Array) -> Array:
        shares = values / values.max()
        ratios = without_noise(shares * (self.positives / math.fsum(shares * self.weights)))
        return summable(summable(ratios, self.positives) * self.weights, self.positives)

    def _pinned_rules(self, options: "Alerts") -> rulekit.RuleSet:
        table = self.table
        pinned = pinned_rules(options.pinned, table)
        if not len(pinned):
            return pinned
        try:
            if (others := table.class_indices(pinned) != self.positive).any():
                rule = pinned[int(others.argmax())]
                raise rulekit.InputError(f"An alert flags {table.thens[self.positive]}, and this rule does not: {rule}")
            if not (keeps := table.keeps_directions(pinned)).all():
                raise rulekit.InputError(f"This rule goes against monotone: {pinned[int(keeps.argmin())]}")
        except rulekit.InputError as error:
            raise rulekit.InputError(f"pinned: {error}") from None
        return pinned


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


def _positive_index(options: "Alerts", table: rulekit.Table) -> int:
    try:
        return table.positive_index(options.positive)
    except rulekit.InputError as error:
        raise rulekit.InputError(f"positive: {error}" if options.positive is not None else str(error)) from None


def value_faults(name: str) -> dict[str, rulekit.Condition]:
    """What the value of a positive row may not be. Those of other rows play no part."""
    return {
        "missing": rulekit.Condition(name, "is missing"),
        "negative": rulekit.Condition(name, "<", 0),
        "infinite": rulekit.Condition(name, ">", sys.float_info.max),
    }


def bad_values(name: str, fault: str, where: str) -> rulekit.InputError:
    return rulekit.InputError(
        f"value: the column {name!r} is {fault} in {where}. Every positive row needs a number of 0 or more: correct "
        "those rows, or leave them out with 'where'."
    )


def _values(name: str, table: rulekit.Table, is_positive: Array) -> Array:
    if name not in table.names:
        known = list(table.names)
        raise rulekit.InputError(f"value: the table has no column {name!r}.{did_you_mean(name, known)}")
    if name == table.target:
        raise rulekit.InputError(f"value: {name!r} is the target.")
    column = table.column(name)
    if column.kind != "number":
        raise rulekit.InputError(f"value: the column {name!r} must hold numbers, and it is of the kind {column.kind}.")
    for fault, condition in value_faults(name).items():
        if (rows := column.test(condition) & is_positive).any():
            count = plural(int(rows.sum()), "positive row")
            raise bad_values(name, fault, f"{count}, first in data row {table.row_numbers[rows.argmax()]}")
    if not column.data[is_positive].any():
        raise rulekit.InputError(
            f"value: the column {name!r} is 0 in every positive row, so there is nothing to catch."
        )
    return np.where(is_positive, column.data, 0.0)
