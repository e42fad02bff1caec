"""The column to predict: its classes, or its numbers."""

from functools import cached_property
from typing import Any

import numpy as np

from rulekit.errors import InputError, did_you_mean, plural
from rulekit.reading.number_text import MISSING_WORDS
from rulekit.rules.array import RuleArray
from rulekit.table.column import Column
from rulekit.table.screening import case_twins
from rulekit.values import Array, Value, value_text

MAX_CLASSES = 200
_MAX_FRACTIONAL_CLASSES = 20


class Target:
    """With `as_declared`, the user has said that every different cell is a class."""

    def __init__(self, column: Column, as_declared: bool) -> None:
        self._column, name = column, column.name
        if column.has_missing:
            raise InputError(
                f"The target {name!r} is missing in {plural(int(column.missing.sum()), 'row')}, first in data row "
                f"{int(column.missing.argmax()) + 1}. Fill in or remove those rows."
            )
        if not as_declared:
            _refuse_doubtful_labels(column)

    @cached_property
    def numbers(self) -> Array | None:
        """The cells, if they are too many different numbers to be classes."""
        column = self._column
        most = _MAX_FRACTIONAL_CLASSES if column.has_fractions else MAX_CLASSES
        return column.data if column.kind == "number" and len(column.distinct) > most else None

    @property
    def classes(self) -> tuple[Value, ...]:
        return self.as_classes().levels

    @property
    def labels(self) -> Array:
        return self.as_classes().codes

    def class_index(self, label: Value) -> int:
        column = self.as_classes()
        try:
            return int(np.flatnonzero(column.distinct == column.encode(label))[0])
        except (IndexError, InputError):
            hint = did_you_mean(label, self.classes)
            raise InputError(f"{column.name!r} has no class {value_text(label)!r}.{hint}") from None

    def class_indices(self, rules: RuleArray[Any]) -> Array:
        name = self.as_classes().name
        by_then = np.full(len(rules.vocabulary) + 1, -1, np.int32)
        for then in rules.conditions_used(then=True):
            if then.column == name and then.op == "==" and not then.or_missing:
                by_then[rules.vocabulary.index(then)] = self.class_index(then.value)
        indices = np.where((rules.then_ids[:, 1:] >= 0).any(axis=1), -1, by_then[rules.then_ids[:, 0]])
        if (indices < 0).any():
            raise InputError(f"This rule does not predict a class of {name!r}: {rules[int(indices.argmin())]}")
        return indices

    def as_classes(self) -> Column:
        """The column, unless it has too many values for that."""
        column, count = self._column, len(self._column.distinct)
        if count > MAX_CLASSES or self.numbers is not None:
            problem = "looks continuous" if column.has_fractions else f"is past the limit of {MAX_CLASSES} classes"
            raise InputError(
                f"The target {column.name!r} has {count:,} different values, which {problem}. "
                "Choose another target, or group its values into classes."
            )
        return column


def _refuse_doubtful_labels(column: Column) -> None:
    name = column.name
    if pair := case_twins(column.texts):
        raise InputError(
            f"The target {name!r} holds both {pair[0]!r} and {pair[1]!r}. Spell each class one way or, if they "
            f"are different classes, list {name!r} under 'nominal'."
        )
    if gaps := [index for index, text in enumerate(column.texts) if str(text).lower() in MISSING_WORDS]:
        rows = np.flatnonzero(column.data == gaps[0])
        raise InputError(
            f"The target {name!r} is {column.texts[gaps[0]]!r} in {plural(len(rows), 'row')}, first in data row "
            f"{rows[0] + 1}. If that means missing, fill in or remove those rows. If it is a class, list {name!r} "
            "under 'nominal'."
        )
