"""The alert set: rules with no order, any of which flags a row."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from rulekit.deciding import AnyRule, Lookup
from rulekit.errors import InputError
from rulekit.model import outcomes
from rulekit.model.rulesets import Model, RuleSet
from rulekit.rules.condition import Condition
from rulekit.table.table import Table
from rulekit.values import Array, Value, plain_value, value_order


class AlertSet(Model):
    """A row is `positive` if any rule covers it, and `default` if none does. Only the IFs of `rules` are used.

    `captured` has the training rows that were flagged and then those that were not, by class, or is None.
    """

    name = "alert-set"
    title = "Alert rules"

    def __init__(self, rules: RuleSet, positive: Value, default: Value, target: str) -> None:
        positive, self.default = plain_value(positive), plain_value(default)
        if positive == self.default:
            raise InputError(f"Flagged rows and the others cannot both be {self.default!r}.")
        self.labels = positive, self.default
        readout = Lookup(self.labels, sorted(self.labels, key=value_order), positive=positive)
        super().__init__(self._with_thens(rules, [Condition(target, "==", positive)], 0), target, AnyRule(), readout)

    @property
    def metrics(self) -> tuple[str, ...]:
        return "precision", "recall", "flagged"

    def take_counts(self, classes: Sequence[Value], captured: Array | None, row_weight: float) -> None:
        self.captured, self.row_weight = captured, row_weight
        self.readout = outcomes.smoothed_lookup(self.labels, classes, captured, row_weight, self.positive)

    def with_rules(self, rules: RuleSet) -> Self:
        return type(self)(rules, *self.labels, str(self.target))

    def counted(self, table: Table) -> Self:
        table = table.read_as(self.remembered)
        positive, default = (table.classes[table.class_index(label)] for label in self.labels)
        result = type(self)(self._counted_set(self.as_set(), table), positive, default, str(table.target))
        captured = table.coverage(result).captured()
        sides = np.vstack([captured[:-1].sum(axis=0), captured[-1]])
        result.take_counts(table.classes, sides, table.total / table.effective_rows)
        return result

    @property
    def probabilities(self) -> Array:
        """For a flagged row, and then for any other, the probability of each class."""
        return self.probabilities_at(np.arange(2))

    @property
    def opening_lines(self) -> list[str]:
        return [f"FLAG {outcomes.subject(str(self.target), *self.labels)}"]
