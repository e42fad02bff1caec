"""What models are asked: the classes, the one that matters, what errors cost, and what a guess would say."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pydantic

from rulekit.errors import InputError, did_you_mean
from rulekit.model.models import Model
from rulekit.model.sets import RuleSet
from rulekit.rules.condition import Condition
from rulekit.table.table import Table
from rulekit.values import Array, Value, value_text

ClassWeight: TypeAlias = Mapping[Any, float] | Literal["balanced"] | None

_WEIGHTS = pydantic.TypeAdapter(dict[Any, pydantic.PositiveFloat], config=pydantic.ConfigDict(allow_inf_nan=False))


@dataclass(frozen=True)
class Question:
    """`classes` is empty for a number, and for a plain set. `positive` and `majority` are positions in it."""

    target: str | None = None
    classes: Sequence[Value] = ()
    positive: int | None = None
    costs: Array | None = None
    """Of an error on a row of each class, if there are class weights."""
    is_balanced: bool = False
    majority: int | None = None
    """The class that a guess with no rules would predict, if that is known."""

    @staticmethod
    def of(rules: RuleSet, table: Table, training: Table | None = None) -> "Question":
        """What these rules are asked about the table's rows. A guess knows only `training`, by default those rows."""
        if not isinstance(rules, Model) or not rules.classes:
            return Question(table.target)
        classes = with_further(table.classes, rules.classes)
        positive = None if rules.positive is None else int(places_of([rules.positive], classes)[0])
        majority = table.class_index((table if training is None else training).majority)
        return Question(table.target, classes, positive, majority=majority)

    @staticmethod
    def about(table: Table, classes: Sequence[Value], positive: Value | None, weights: ClassWeight) -> "Question":
        """As a user puts it. `classes` starts with those of the table, in their order."""
        if not classes:
            if weights or positive is not None:
                option = "class_weight" if weights else "positive"
                raise InputError(f"{option!r} is about classes, and {table.target!r} is a number.")
            return Question(table.target)
        place = None if positive is None else _named_place(table, classes, "positive", positive)
        if not weights:
            return Question(table.target, classes, place)
        if weights == "balanced":
            costs = _balanced(table.tally(table.labels, len(classes)))
            return Question(table.target, classes, place, costs, is_balanced=True)
        costs = np.ones(len(classes))
        for label, weight in _checked(weights).items():
            costs[_named_place(table, classes, "class_weight", label)] = weight
        return Question(table.target, classes, place, costs)

    @property
    def outcome(self) -> str:
        """What a positive row has, as a rule would write it."""
        if self.positive is None:
            return "a given class"
        label = self.classes[self.positive]
        return str(label if self.target is None else Condition(self.target, "==", label))

    def costs_in_training(self, totals: Array) -> Array:
        """The class weights as a selector would see them, on rows with these class totals."""
        if self.is_balanced:
            return _balanced(totals)
        return np.ones(len(self.classes)) if self.costs is None else self.costs

    def places(self, labels: Iterable[Value]) -> Array:
        return places_of(labels, self.classes)


def places_of(labels: Iterable[Value], classes: Sequence[Value]) -> Array:
    """The position in `classes` of each label, matched by its text."""
    known = {value_text(label): place for place, label in enumerate(classes)}
    return np.array([known[value_text(label)] for label in labels], np.intp)


def with_further(classes: Sequence[Value], others: Sequence[Value]) -> tuple[Value, ...]:
    """`classes`, and then those of `others` that it lacks."""
    known = set(map(value_text, classes))
    return (*classes, *(label for label in others if value_text(label) not in known))


def _balanced(totals: Array) -> Array:
    """Weights that give each class with rows the same total."""
    even_share = totals.sum() / np.count_nonzero(totals)
    return np.asarray(even_share / np.where(totals > 0, totals, even_share))


def _checked(weights: object) -> dict[Any, float]:
    try:
        return _WEIGHTS.validate_python(weights)
    except pydantic.ValidationError:
        raise InputError(
            f"class_weight = {weights!r}: give a number above 0 for each class that you name, or the word balanced."
        ) from None


def _named_place(table: Table, classes: Sequence[Value], option: str, label: Value) -> int:
    try:
        return table.class_index(label)
    except InputError:  # a saved model may know a class that these rows lack
        texts = [value_text(each).casefold() for each in classes]
        if (text := value_text(label).casefold()) in texts:
            return texts.index(text)
    raise InputError(f"{option}: {table.target!r} has no class {value_text(label)!r}.{did_you_mean(label, classes)}")
