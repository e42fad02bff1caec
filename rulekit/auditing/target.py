"""The column that says what came of each row. It may be absent, or blank in some rows."""

import numpy as np

from rulekit.errors import InputError, did_you_mean
from rulekit.measuring.question import Question
from rulekit.model.models import Model
from rulekit.model.new_rows import tested_columns
from rulekit.model.sets import RuleSet
from rulekit.reading.number_text import MISSING_WORDS, TRUTH
from rulekit.reading.saved import ColumnReading, Reading
from rulekit.rules.condition import Condition
from rulekit.table.column import Column
from rulekit.table.cuts import banded
from rulekit.table.target import MAX_CLASSES
from rulekit.values import Array, Value, value_text

UNLABELLED = -1
LARGEST_NUMBER = 1e50  # so that the fourth powers behind an interval of R² stay finite


def target_of(rules: RuleSet) -> str | None:
    """What the rules are about. Association rules have none, and a typed set has the one column of its THENs."""
    if isinstance(rules, Model):
        return rules.target
    if "covered" in rules.measures:
        return rules.reading.options.target
    columns = {then.column for then in rules.conditions_used(then=True)}
    return columns.pop() if len(columns) == 1 else None


def is_about_a_number(rules: RuleSet) -> bool:
    return not rules.classes if isinstance(rules, Model) else "mean" in rules.measures


def centre_of(rules: RuleSet) -> float:
    """A usual value of a numeric target. Sums are of distances from it, so that their squares keep their digits."""
    if isinstance(rules, Model):
        return float(rules.predictions_at(rules.default_level)[0])
    means = rules.measures["mean"]
    return float(np.append(means[np.isfinite(means)], 0)[0])


def classes_of(rules: RuleSet) -> tuple[Value, ...]:
    """The classes that the rules know of. There are none for a number, or for THENs such as `cost > 500`."""
    if isinstance(rules, Model):
        return rules.classes
    target = target_of(rules)
    thens = [then for then in rules.conditions_used(then=True) if then.column == target]
    if is_about_a_number(rules) or not thens or any(then.op != "==" for then in thens):
        return ()
    saved = rules.reading.columns.get(str(target))
    return (saved and saved.values) or tuple(then.value for then in thens)


class BatchTarget:
    """How to read it. `classes` starts with those of the rules, and grows by each other one that the rows hold."""

    def __init__(self, rule_sets: list[RuleSet]) -> None:
        rules = rule_sets[0]
        self.target = target_of(rules)
        """Its name in the rules. The rows may call it otherwise."""
        self.is_number = is_about_a_number(rules)
        known = {value_text(label): label for each in reversed(rule_sets) for label in classes_of(each)}
        own = [known.pop(value_text(label)) for label in classes_of(rules)]
        self.classes: list[Value] = [*own, *known.values()]
        self.known = len(self.classes)
        self._places = {value_text(label): place for place, label in enumerate(self.classes)}
        self.cuts = rules.reading.options.cuts.get(str(self.target))
        self.reading = self._reading(rules)

    @property
    def is_about_an_item(self) -> bool:
        """Whether it could be read from baskets: that they hold some item, or do not."""
        return self.known > 0 and all(value_text(label).lower() in TRUTH for label in self.classes[: self.known])

    def question(self, positive: int | None) -> Question:
        return Question(self.target, tuple(self.classes), positive)

    def column(self, cells: Column) -> Column:
        """The cells as the rules know them, which for a target with cuts is in bands."""
        return banded(cells, self.cuts) if self.cuts and cells.kind != "text" else cells

    def labels(self, column: Column) -> Array:
        """Each row's position in `classes`, or `UNLABELLED`. Where there are no classes, 0 marks a filled cell."""
        if not self.classes:
            return np.where(column.missing, UNLABELLED, 0)
        places = np.array([*(self._place(column.name, level) for level in column.levels), UNLABELLED])
        return np.asarray(places[column.codes])

    def numbers(self, column: Column, row_numbers: Array) -> Array:
        if (beyond := np.abs(column.data) > LARGEST_NUMBER).any():
            raise InputError(
                f"The target {column.name!r} is past the limit of {LARGEST_NUMBER:g} in data row "
                f"{row_numbers[beyond.argmax()]}. Correct or remove it."
            )
        return column.data

    def place(self, label: Value) -> int:
        """The position in `classes` of one that the user or the rules name."""
        text = value_text(label)
        twins = [place for known, place in self._places.items() if known.casefold() == text.casefold()]
        if text not in self._places and len(twins) != 1:
            raise InputError(f"{self.target!r} has no class {text!r}.{did_you_mean(text, self.classes)}")
        return self._places[text] if text in self._places else twins[0]

    def _place(self, name: str, level: Value) -> int:
        text = value_text(level)
        if text not in self._places:
            if text.lower() in MISSING_WORDS:
                return UNLABELLED
            if len(self.classes) >= MAX_CLASSES:
                raise InputError(f"The rules predict classes, and {name!r} has over {MAX_CLASSES} different values.")
            self._places[text] = len(self.classes)
            self.classes.append(text)
        return self._places[text]

    def _reading(self, rules: RuleSet) -> ColumnReading:
        name, trained = str(self.target), rules.reading.options
        missing = trained.missing_in(trained.target or name)
        if self.cuts:
            bound = Condition(name, "<=", self.cuts[0])
            return tested_columns([bound], Reading(options=rules.reading.options))[name]
        if self.classes:
            return ColumnReading(kind="text", missing=missing, values=tuple(self._places))
        thens = tested_columns(rules.conditions_used(then=True), rules.reading)
        unknown = ColumnReading(kind="number" if self.is_number else "text", missing=missing)
        return thens.get(name) or rules.reading.columns.get(name) or unknown
