"""What `orl` minimises on one table, and the exact score of a finished list."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

import rulekit
from rulekit import Array
from rulekit.helpers import did_you_mean, pinned_rules, without_noise
from rulekit_plugins.selectors.orl.penalties import Penalties, default_penalties
from rulekit_plugins.selectors.orl.scales import NOISE, rescaled

if TYPE_CHECKING:
    from rulekit_plugins.selectors.orl import Orl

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
