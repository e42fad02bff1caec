"""The alert set: rules with no order, any of which flags a row."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from rulekit.errors import InputError
from rulekit.model import outcomes
from rulekit.model.firing import Firing, spelled_out
from rulekit.model.rulesets import Model, RuleSet
from rulekit.rules.condition import Condition
from rulekit.table.table import Table
from rulekit.values import Array, Value, plain_value, value_order

if TYPE_CHECKING:
    from rulekit.model.lazy import Fired


class AlertSet(Model):
    """A row is `positive` if any rule covers it, and `default` if none does. Only the IFs of `rules` are used.

    `captured` has the training rows that were flagged and then those that were not, by class, or is None.
    """

    decides = "any"
    title = "Alert rules"

    def __init__(self, rules: RuleSet, positive: Value, default: Value, target: str) -> None:
        self.target, self.positive, self.default = target, plain_value(positive), plain_value(default)
        if self.positive == self.default:
            raise InputError(f"Flagged rows and the others cannot both be {self.default!r}.")
        self.labels = self.positive, self.default
        self.classes = tuple(sorted(self.labels, key=value_order))
        self.captured: Array | None = None
        self.row_weight = 1.0
        """How much of `captured` is as much evidence as one row."""
        self._share_with_thens(rules, [Condition(target, "==", self.positive)], 0)

    def with_rules(self, rules: RuleSet) -> Self:
        return type(self)(rules, *self.labels, str(self.target))

    def counted(self, table: Table) -> Self:
        table = table.read_as(self.remembered)
        positive, default = (table.classes[table.class_index(label)] for label in self.labels)
        result = type(self)(self._counted_set(self.as_set(), table), positive, default, str(table.target))
        captured = table.coverage(result).captured()
        result.classes, result.captured = table.classes, np.vstack([captured[:-1].sum(axis=0), captured[-1]])
        result.row_weight = table.total / table.effective_rows
        return result

    @property
    def probabilities(self) -> Array:
        """For a flagged row, and then for any other, the probability of each class."""
        label_ids = np.array([self.classes.index(label) for label in self.labels])
        return outcomes.class_probabilities(self.captured, label_ids, len(self.classes), self.row_weight)

    def answers(self, table: Table) -> pd.DataFrame:
        firing = Firing.of(self, table)
        sides = np.where(firing.patterns.any(axis=1), 0, 1)
        columns = {
            "prediction": outcomes.label_column([self.labels[side] for side in sides], self.classes),
            "rules": pd.Series(firing.numbers(np.arange(len(self))), dtype=object),
        }
        columns |= dict(zip(outcomes.probability_names(self.classes), self.probabilities[sides].T, strict=True))
        return pd.DataFrame(columns).iloc[firing.pattern_of_row]

    def reasons(self, answers: pd.DataFrame) -> Array:
        return spelled_out(answers["rules"], self.rule_lines)

    def answers_in(self, fired: "Fired") -> dict[str, Any]:
        sides = pd.DataFrame({"prediction": outcomes.label_column(self.labels, self.classes)})
        sides[outcomes.probability_names(self.classes)] = self.probabilities
        found = fired.looked_up(sides, fired.one_unless_any())
        rules, reason = fired.reasons(range(len(self)), self.rule_lines)
        return {"prediction": found.pop("prediction"), "rules": rules, **found, "reason": reason}

    @property
    def opening_lines(self) -> list[str]:
        return [f"FLAG {outcomes.subject(str(self.target), *self.labels)}"]
