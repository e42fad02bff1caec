"""What `orl` minimises on one table, and the exact score of a finished list."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import rulekit
from rulekit import Array

if TYPE_CHECKING:
    from rulekit_plugins.selectors.orl import Orl


READABLE_RULES = 12
"""By default, a list pays a fee for going past this many rules."""


@dataclass(frozen=True)
class Choice:
    """A list, as positions among the candidates, and the position of its default among the classes."""

    rules: tuple[int, ...]
    default: int


def default_penalty(table: rulekit.Table, candidates: int) -> float:
    """The price of a rule. What a useless one can gain by chance grows with the rows and with the candidates.

    The constants are empirical. On large tables a share of the rows takes over, to keep the list short.
    """
    row = min(table.total / len(table), 1.0)  # weights that average under 1 are shares, not repeats
    rows = table.total / row
    return row * max(0.085 * rows**0.42 * math.sqrt(math.log(candidates + 2)), 0.0005 * rows)


class Objective:
    """The options, checked against the table. Pinned rules count like any others."""

    def __init__(self, options: "Orl", table: rulekit.Table, candidates: rulekit.RuleSet) -> None:
        self.table = table
        usual = default_penalty(table, len(candidates))
        self.rule_penalty = float(f"{usual:.2g}") if options.rule_penalty is None else options.rule_penalty
        self.condition_penalty = (
            float(f"{usual / 7:.2g}") if options.condition_penalty is None else options.condition_penalty
        )
        self.length_penalty, self.column_penalty = options.length_penalty or {}, options.column_penalty
        if options.length_penalty is None and options.rule_penalty is None and options.max_rules is None:
            self.length_penalty = {READABLE_RULES: 2 * self.rule_penalty}
        for name in self.column_penalty.keys() - set(table.frame.columns) | self.column_penalty.keys() & {table.target}:
            raise rulekit.InputError(
                f"column_penalty: rules have no column {name!r}.{rulekit.did_you_mean(name, table.features)}"
            )
        self.class_weight = np.ones(len(table.classes))
        if isinstance(options.class_weight, str):
            self.class_weight = table.total / (len(table.classes) * table.class_totals)
        else:
            for label, weight in options.class_weight.items():
                self.class_weight[_class_index(table, "class_weight", label)] = weight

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
        positives = float(table.class_totals[self.positive])
        rate, recall = options.max_false_positive_rate, options.min_recall
        shares = np.array([1 if rate is None else rate, 1 - (recall or 0)])
        self.allowed: Array = shares * [table.total - positives, positives] + 1e-12 * table.total
        """The most false positives and false negatives, in rows."""
        if table.class_totals.dtype.kind == "i":
            self.allowed = np.floor(self.allowed)

    @property
    def row_weights(self) -> Array:
        return np.ones(len(self.table)) if self.table.weights is None else self.table.weights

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
        return self.errors(self.pinned_prediction)[0] + self.penalties(self.pinned)

    def unpaid_columns(self) -> dict[str, float]:
        """The column penalties that the pinned rules have not already paid."""
        return {name: cost for name, cost in self.column_penalty.items() if cost and not self.pinned.uses([name]).any()}

    def errors(self, prediction: Array) -> tuple[float, Array]:
        """The weighted errors, and the false positives and negatives, of the rows whose prediction is not -1."""
        labels, weights = self.table.labels, self.row_weights * (prediction >= 0)
        wrong = float((weights * self.class_weight[labels])[prediction != labels].sum())
        called, actual = prediction == self.positive, labels == self.positive
        return wrong, np.array([weights[called & ~actual].sum(), weights[actual & ~called].sum()])

    def as_list(self, candidates: rulekit.RuleSet, choice: Choice) -> rulekit.RuleList:
        rules = candidates.take(list(choice.rules))
        if len(self.pinned):
            rules = rulekit.RuleSet.from_rules([*self.pinned, *rules])
        return rules.as_list(self.table.classes[choice.default], self.table.target)

    def predict(self, rules: rulekit.RuleList) -> Array:
        labels: Sequence[int] = [self.table.class_index(label) for label in rules.labels]
        return np.asarray(labels)[self.table.coverage(rules).first()]

    def score(self, rules: rulekit.RuleList) -> float:
        """The objective, from the host's evaluator. It is infinite for a list that breaks a limit."""
        wrong, mistakes = self.errors(self.predict(rules))
        broken = self.limited and (mistakes > self.allowed).any()
        return math.inf if broken else wrong + self.penalties(rules)


def _class_index(table: rulekit.Table, option: str, label: rulekit.Value) -> int:
    try:
        return table.class_index(label)
    except rulekit.InputError as error:
        raise rulekit.InputError(f"{option}: {error}") from None


def _pinned_rules(pinned: Path | rulekit.RuleSet | None, table: rulekit.Table) -> rulekit.RuleSet:
    if pinned is None:
        return rulekit.RuleSet.from_rules([])
    try:
        rules = rulekit.load_rules(pinned) if isinstance(pinned, Path) else pinned
        bound = table.bind(rulekit.RuleSet.from_rules(rules)).unique()
        table.class_indices(bound)
    except rulekit.InputError as error:
        raise rulekit.InputError(f"pinned: {error}") from None
    return bound
