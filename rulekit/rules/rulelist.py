"""An ordered list of rules with a default: a classifier."""

from typing import Self

import numpy as np
import pandas as pd

from rulekit.data.table import Table
from rulekit.errors import InputError
from rulekit.rules.condition import Condition, Value, plain_value, value_order
from rulekit.rules.ruleset import Array, RuleSet


class RuleList(RuleSet):
    """The first rule that covers a row decides it, and `default` decides the rest.

    `captured` has a row for each rule and a last one for the default: the training rows that it decided,
    by class. It is None until the list has been `counted` on a table, as every chain's result has.
    """

    ordered = True

    def __init__(self, rules: RuleSet, default: Value, target: str | None = None) -> None:
        self._share(rules)
        targets = {condition.column for condition in self.conditions_used(then=True)} | {target} - {None}
        if len(targets) > 1:
            raise InputError(f"A list predicts one column, and these rules name {sorted(map(str, targets))}.")
        self.target = next(iter(targets), None)
        self.default = plain_value(default)
        self.labels = (*(rule.label for rule in self), self.default)
        """What each rule predicts, then the default."""
        self.classes = tuple(sorted(set(self.labels), key=value_order))
        self.captured: Array | None = None

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n  {self.else_line}"

    def _repr_html_(self) -> str:
        then = self.else_line.removeprefix("ELSE ")
        shown = self.to_frame()[["if", "then"]].set_axis(range(1, len(self) + 1))
        shown.loc["else"] = ["", then]
        if self.captured is not None:
            shown["captured"], shown["right"] = self.captured.sum(axis=1), self.right
        return shown.to_html()

    @property
    def else_line(self) -> str:
        """The default, as the text grammar writes it."""
        from rulekit.formats.text import format_value

        then = Condition(self.target, "==", self.default) if self.target is not None else format_value(self.default)
        return f"ELSE {then}"

    @property
    def label_ids(self) -> Array:
        """The position in `classes` of each of `labels`."""
        return np.array([self.classes.index(label) for label in self.labels])

    @property
    def right(self) -> Array:
        """For each rule, then the default, the training rows that it captured and got right."""
        if self.captured is None:
            raise InputError("This list has no training counts. Call its counted(table) first.")
        return np.asarray(self.captured[np.arange(len(self) + 1), self.label_ids])

    def counted(self, table: Table) -> Self:
        default = table.classes[table.class_index(self.default)]
        result = type(self)(table.bind(self.as_set()).counted(table), default, table.target)
        table.class_indices(result)  # refuses a rule that predicts anything but a class of the table
        classes = len(table.classes)
        cells = table.coverage(result).first() * classes + table.labels
        result.classes = table.classes
        result.captured = table.tally(cells, (len(self) + 1) * classes).reshape(-1, classes)
        result.schema = table.schema([*result.schema.types, str(table.target)])
        return result

    def decide(self, rows: pd.DataFrame | Table) -> Array:
        """For each row, the position of the rule that captures it; `len(self)` stands for the default."""
        table = rows if isinstance(rows, Table) else Table.for_rules(rows, self)
        return table.coverage(self).first()

    def predict(self, rows: pd.DataFrame | Table) -> Array:
        """Each row's class, with the type that the labels had in training."""
        return self._label_array()[self.decide(rows)]

    def predict_proba(self, rows: pd.DataFrame | Table) -> Array:
        """A column for each of `classes`: their shares of the training rows that the same rule captured."""
        return np.asarray(self._shares()[self.decide(rows)])

    def explain(self, rows: pd.DataFrame | Table) -> pd.DataFrame:
        """For each row: `prediction`, `rule` (its number from 1, or `default`), `probability_<class>`
        and `reason`, the rule as text."""
        outcomes = self.outcomes().assign(reason=[*map(str, self), self.else_line])
        index = rows.frame.index if isinstance(rows, Table) else rows.index
        return outcomes.iloc[self.decide(rows)].set_axis(index)

    def outcomes(self) -> pd.DataFrame:
        """For each rule, then the default, what a row that it captures is told."""
        shares = zip(self.classes, self._shares().T, strict=True)
        return pd.DataFrame(
            {
                "prediction": self._label_array(),
                "rule": [*map(str, range(1, len(self) + 1)), "default"],
                **{f"probability_{label}": share for label, share in shares},
            }
        )

    def _label_array(self) -> Array:
        kinds = {type(label) for label in self.classes}
        return np.array(self.labels, object if len(kinds) > 1 or str in kinds else None)

    def _shares(self) -> Array:
        certain = np.eye(len(self.classes))[self.label_ids]  # for a rule that captured nothing
        if self.captured is None:
            return certain
        totals = self.captured.sum(axis=1, keepdims=True)
        return np.asarray(np.divide(self.captured, totals, out=certain, where=totals > 0))
