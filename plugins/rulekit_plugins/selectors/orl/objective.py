"""What `orl` minimises on one table: its units, its default penalties, and the exact score of a finished list."""

import math
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

import rulekit
from rulekit import Array
from rulekit.formats import round_to_digits
from rulekit.helpers import did_you_mean, pinned_rules, rule_evidence, without_noise
from rulekit.optimising import beats_luck

if TYPE_CHECKING:
    from rulekit_plugins.selectors.orl import Orl

NOISE = 2.0**-33
"""More than the share by which a cost here can differ from the user's: its two weights are rounded to 36 bits."""

_WHOLE_WITHIN = 2.0**-36  # twice the rounding of `without_noise`, which is relative to the next power of two
_LARGEST_DENOMINATOR = 10_000  # beyond it, 36 bits no longer tell a fraction from any other number


class Scaled(NamedTuple):
    """`values` are some ratios times `factor`."""

    values: Array
    factor: float


def rescaled(ratios: Array, typical: float) -> Scaled:
    """The ratios with as few binary digits as possible, and with the `typical` one near 1.

    The search needs a layer of words for each digit, so 1 : 4/3 : 5/3 is better as 3 : 4 : 5. The MIP's tolerances
    suit numbers near 1, and dividing by a power of two adds no digits.
    """
    denominator = _common_denominator(ratios)
    values = ratios if denominator is None else np.round(ratios * denominator)
    factor = denominator or 1
    shrink = 2.0 ** -round(math.log2(typical * factor))
    return Scaled(values * shrink, factor * shrink)


def _common_denominator(ratios: Array) -> int | None:
    """The least number that makes every ratio whole, if a small one does."""
    denominator = 1
    while True:
        multiples = ratios * denominator
        broken = np.abs(multiples - np.round(multiples)) > _WHOLE_WITHIN * multiples
        if not broken.any():
            return denominator
        nearest = Fraction(multiples[broken.argmax()]).limit_denominator(_LARGEST_DENOMINATOR // denominator)
        if nearest.denominator == 1:
            return None
        denominator *= nearest.denominator


READABLE_RULES = 12
"""By default, a list pays a fee for going past this many rules."""

# These set the price of a rule of two conditions, in rows. They were tuned for accuracy on unseen rows.
_LEAST_PRICE = 2.0  # on any table, a rule can be found that puts a row or two right
_FULL_PRICE_ROWS = 40  # a smaller table pays that in proportion, or it could afford no rule at all
_PRICE_OF_LUCK = 0.15  # times the root of a rarer class's rows, as a count's chance variation is
_PRICE_OF_READING = 0.003  # a share of the rarer classes' rows, which takes over on large tables to keep lists short
_CONDITION_SHARE = 1 / 6  # for each condition; much more, and a list would take extra rules to save conditions
_LEAST_SEARCHED = 10_000  # a small pool is usually the best of many more rules, and as lucky as they are
# These are for the test against luck.
_FEWEST_ROWS, _FEWEST_RARER = 250, 25  # with fewer in all, or outside the commonest class, real patterns would fail too
_MARGIN = 0.6  # beyond the bound, in logs of those rows: more rows can afford a stricter test, and offer more tries


@dataclass(frozen=True)
class Penalties:
    """Prices, where an error costs its row's `relative_weights` times its class weight."""

    rule: float
    condition: float
    length: dict[int, float]
    only_luck: bool
    """Whether no candidate beats chance, so that `rule` is more than any can win."""


def default_penalties(
    table: rulekit.Table, class_weights: Array, candidates: rulekit.RuleSet, test_luck: bool
) -> Penalties:
    """Prices that follow the rows outside the commonest class, since those are all that rules can win.

    The least of `class_weights` is 1. Use only them, `relative_weights` and `effective_rows`, and never `weights`,
    `total` or `class_totals`: then scaling all weights cannot change a bit of the result.
    """
    totals = np.bincount(table.labels, table.relative_weights, len(class_weights))
    costs = totals * class_weights
    row_cost = _row_cost(table, totals, class_weights)
    rarer = float(costs.sum() - costs.max()) / row_cost
    searched = math.log(max(len(candidates), _LEAST_SEARCHED), _LEAST_SEARCHED)
    luck = _PRICE_OF_LUCK * math.sqrt(searched * rarer / max(len(costs) - 1, 1))
    least = _LEAST_PRICE * min(table.effective_rows / _FULL_PRICE_ROWS, 1)
    price = max(least + luck, _PRICE_OF_READING * rarer)
    condition = _CONDITION_SHARE * price
    usual = price - 2 * condition
    lucky = _lucky_gain(table, candidates, rarer) if test_luck else 0.0
    rule = round_to_digits(max(usual, lucky), 2) * row_cost
    condition = round_to_digits(condition, 2) * row_cost
    return Penalties(rule, condition, length={READABLE_RULES: 2 * (rule + 2 * condition)}, only_luck=lucky > usual)


def _row_cost(table: rulekit.Table, totals: Array, class_weights: Array) -> float:
    """What each row would cost in a table of equal rows that is as costly and as noisy, by Kish's formula."""
    mean, mean_square = (float(np.average(class_weights**power, weights=totals)) for power in (1, 2))
    return float(totals.sum()) / table.effective_rows * mean_square / mean


def _lucky_gain(table: rulekit.Table, candidates: rulekit.RuleSet, rarer: float) -> float:
    """0 if some candidate beats luck. Otherwise, more rows than the luckiest can win, if `rarer` are to be won.

    Among many rules on pure noise, the best always looks good, and where classes are evenly matched it puts many rows
    right. No price that lets real rules through would stop it. So the pool is tested as a whole.
    """
    totals = table.class_totals * (table.effective_rows / table.total)
    rows = round(totals.sum() - totals.max(), 6)
    if not len(candidates) or table.effective_rows < _FEWEST_ROWS or rows < _FEWEST_RARER:
        return 0.0
    if beats_luck(table, candidates, _MARGIN * math.log(rows)):
        return 0.0
    standard_deviations = math.sqrt(2 * rule_evidence(table, candidates).max())
    return standard_deviations * math.sqrt(rarer)


_SUM_ERROR = 1e-12  # what adding up weights in another order may change, as a share of their total


@dataclass(frozen=True)
class Choice:
    """A list, as positions among the candidates, and the position of its default among the classes."""

    rules: tuple[int, ...]
    default: int


class Mistakes(NamedTuple):
    """By row weight."""

    false_positives: float
    false_negatives: float


class Objective:
    """The options, checked against the table. Pinned rules count like any others.

    Weights and costs are in units that do not depend on the scale of the user's weights. Multiplying by
    `weight_unit` and `cost_unit` gives the user's.
    """

    def __init__(self, options: "Orl", table: rulekit.Table, candidates: rulekit.RuleSet) -> None:
        self.table = table
        relative = np.ones(len(table)) if table.relative_weights is None else table.relative_weights
        self.row_weights, row_factor = rescaled(relative, typical=relative.sum() / table.effective_rows)
        self.class_totals: Array = np.bincount(table.labels, self.row_weights, len(table.classes))
        self.total = float(self.class_totals.sum())
        self._given_class_weight = table.class_costs(options.class_weight)
        least = float(self._given_class_weight.min())
        class_ratios = without_noise(self._given_class_weight / least)
        self.class_weight, class_factor = rescaled(
            class_ratios, typical=float(class_ratios @ self.class_totals) / self.total
        )
        self.weight_unit = table.weight_scale / row_factor
        self.cost_unit = self.weight_unit * least / class_factor
        defaults = default_penalties(table, class_ratios, candidates, test_luck=options.rule_penalty is None)
        self._set_penalties(options, defaults, row_factor * class_factor)
        self.priced_out = defaults.only_luck
        """Whether the default price of a rule was raised because no candidate beats chance."""
        self.min_captured = options.min_captured / self.weight_unit * (1 - NOISE)
        """The least weight that a rule beneath the pinned ones may decide, eased so that rounding fails none."""

        self.pinned = _pinned_rules(options.pinned, table)
        self.room = math.inf if options.max_rules is None else options.max_rules - len(self.pinned)
        """How many rules may go beneath the pinned ones."""
        if self.room < 0:
            raise rulekit.InputError(f"{len(self.pinned)} rules are pinned, and max_rules is {options.max_rules}.")
        deciders = table.coverage(self.pinned).first()
        self.pinned_prediction: Array = np.append(table.class_indices(self.pinned), -1)[deciders]
        """For each row, the class that the pinned rules give it, or -1."""

        self.positive = -1 if options.positive is None else _class_index(table, "positive", options.positive)
        self.limited = self.positive >= 0
        self.allowed = self._allowed_mistakes(options)

    def _allowed_mistakes(self, options: "Orl") -> Mistakes:
        positives = float(self.class_totals[self.positive])
        rate, recall = options.max_false_positive_rate, options.min_recall
        shares = np.array([1 if rate is None else rate, 1 - (recall or 0)])
        allowed = shares * [self.total - positives, positives] * (1 + NOISE) + _SUM_ERROR * self.total
        if self.limited and (self.row_weights % 1 == 0).all():
            allowed = np.floor(allowed)
        return Mistakes(*allowed.tolist())

    def _set_penalties(self, options: "Orl", defaults: Penalties, factor: float) -> None:
        """`factor` takes the defaults to the units used here."""
        table, unit = self.table, self.cost_unit
        rule, condition = options.rule_penalty, options.condition_penalty
        self.rule_penalty = defaults.rule * factor if rule is None else rule / unit
        self.condition_penalty = defaults.condition * factor if condition is None else condition / unit
        if options.length_penalty is None and rule is None and options.max_rules is None:
            self.length_penalty = {limit: price * factor for limit, price in defaults.length.items()}
        else:
            self.length_penalty = {limit: price / unit for limit, price in (options.length_penalty or {}).items()}
        self.column_penalty = {name: price / unit for name, price in options.column_penalty.items()}
        for name in self.column_penalty:
            if name == table.target or name not in table.names:
                raise rulekit.InputError(
                    f"column_penalty: rules have no column {name!r}.{did_you_mean(name, table.features)}"
                )

    def rule_costs(self, rules: rulekit.RuleSet) -> Array:
        return np.asarray(self.rule_penalty + self.condition_penalty * rules.lengths)

    def length_cost(self, size: int | Array) -> Array:
        steps = (penalty * (size > limit) for limit, penalty in self.length_penalty.items())
        return np.asarray(sum(steps, np.zeros(np.shape(size))))

    def penalties(self, rules: rulekit.RuleSet) -> float:
        columns = {condition.column for condition in rules.conditions_used()}
        paid = sum(penalty for name, penalty in self.column_penalty.items() if name in columns)
        return float(self.rule_costs(rules).sum() + self.length_cost(len(rules)) + paid)

    def pinned_cost(self) -> float:
        """What every list pays for the pinned rules: their errors and penalties."""
        return self.errors(self.pinned_prediction) + self.penalties(self.pinned)

    def unpaid_columns(self) -> dict[str, float]:
        """The column penalties that the pinned rules have not already paid."""
        return {name: cost for name, cost in self.column_penalty.items() if cost and not self.pinned.uses([name]).any()}

    def large_enough(self, rules: rulekit.RuleSet) -> Array:
        """A mask without the rules that cover too few rows ever to decide `min_captured`."""
        if not self.min_captured:
            return np.ones(len(rules), bool)
        covered = self.table.coverage(rules).counts().covered / self.weight_unit
        return np.asarray(covered >= self.min_captured * (1 - NOISE))

    def errors(self, prediction: Array) -> float:
        """The cost of the errors on the rows whose prediction is not -1."""
        labels = self.table.labels
        wrong = np.flatnonzero((prediction != labels) & (prediction >= 0))
        return float((self.row_weights[wrong] * self.class_weight[labels[wrong]]).sum())

    def mistakes(self, prediction: Array) -> Mistakes:
        """Those on the rows whose prediction is not -1."""
        weights = self.row_weights * (prediction >= 0)
        called, actual = prediction == self.positive, self.table.labels == self.positive
        return Mistakes(float(weights[called & ~actual].sum()), float(weights[actual & ~called].sum()))

    def as_list(self, candidates: rulekit.RuleSet, choice: Choice) -> rulekit.RuleList:
        rules = candidates.take(list(choice.rules))
        if len(self.pinned):
            rules = rulekit.RuleSet.from_rules([*self.pinned, *rules])
        return rules.as_list(self.table.classes[choice.default], self.table.target)

    def predict(self, rules: rulekit.RuleList) -> Array:
        return np.asarray(self._classes_of(rules)[self.table.coverage(rules).first()])

    def _classes_of(self, rules: rulekit.RuleList) -> Array:
        return np.array([self.table.class_index(label) for label in rules.labels])

    def score(self, rules: rulekit.RuleList) -> float:
        """The objective, from the host's evaluator. It is infinite for a list that breaks a limit."""
        deciders = self.table.coverage(rules).first()
        prediction = self._classes_of(rules)[deciders]
        if self.limited and np.greater(self.mistakes(prediction), self.allowed).any():
            return math.inf
        if self.min_captured:
            captured = np.bincount(deciders, self.row_weights, len(rules) + 1)[len(self.pinned) : len(rules)]
            if (captured < self.min_captured).any():
                return math.inf
        return self.errors(prediction) + self.penalties(rules)

    def reported_errors(self, rules: rulekit.RuleList) -> float:
        """The cost of the errors in the user's units, from the weights as they were given."""
        table = self.table
        wrong = table.tally(np.where(self.predict(rules) != table.labels, table.labels, -1), len(table.classes))
        return float(wrong @ self._given_class_weight)


def _class_index(table: rulekit.Table, option: str, label: rulekit.Value) -> int:
    try:
        return table.class_index(label)
    except rulekit.InputError as error:
        raise rulekit.InputError(f"{option}: {error}") from None


def _pinned_rules(pinned: Path | rulekit.RuleSet | None, table: rulekit.Table) -> rulekit.RuleSet:
    bound = pinned_rules(pinned, table)
    try:
        table.class_indices(bound)
        if len(bound) and not (keeps := table.keeps_directions(bound)).all():
            raise rulekit.InputError(f"This rule goes against a direction in monotone: {bound[int(keeps.argmin())]}")
    except rulekit.InputError as error:
        raise rulekit.InputError(f"pinned: {error}") from None
    return bound
