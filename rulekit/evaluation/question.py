"""What every model of one evaluation is asked: the classes, the one that matters, and what errors cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pydantic

from rulekit.errors import InputError, did_you_mean
from rulekit.table.table import Table
from rulekit.values import Array, Value, value_text

ClassWeight: TypeAlias = Mapping[Any, float] | Literal["balanced"] | None

_WEIGHTS = pydantic.TypeAdapter(dict[Any, pydantic.PositiveFloat], config=pydantic.ConfigDict(allow_inf_nan=False))


@dataclass(frozen=True)
class Question:
    """`classes` is empty for a number. It starts with those of the whole table, in their order."""

    classes: tuple[Value, ...] = ()
    positive: int | None = None
    costs: Array | None = None
    """Of an error on a row of each class, if there are class weights."""
    is_balanced: bool = False

    @staticmethod
    def about(table: Table, classes: tuple[Value, ...], positive: Value | None, weights: ClassWeight) -> "Question":
        if not classes:
            if weights or positive is not None:
                option = "class_weight" if weights else "positive"
                raise InputError(f"{option!r} is about classes, and {table.target!r} is a number.")
            return Question()
        place = None if positive is None else _place(table, classes, "positive", positive)
        if not weights:
            return Question(classes, place)
        if weights == "balanced":
            return Question(classes, place, _balanced(table.tally(table.labels, len(classes))), is_balanced=True)
        costs = np.ones(len(classes))
        for label, weight in _checked(weights).items():
            costs[_place(table, classes, "class_weight", label)] = weight
        return Question(classes, place, costs)

    def costs_in_training(self, totals: Array) -> Array:
        """The class weights as a selector would see them, on rows with these class totals."""
        if self.is_balanced:
            return _balanced(totals)
        return np.ones(len(self.classes)) if self.costs is None else self.costs

    def places(self, labels: Any) -> Array:
        """The position in `classes` of each label."""
        known = {value_text(label): place for place, label in enumerate(self.classes)}
        return np.array([known[value_text(label)] for label in labels], np.intp)


def row_weights(table: Table) -> Array:
    return np.ones(len(table)) if table.weights is None else table.weights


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


def _place(table: Table, classes: tuple[Value, ...], option: str, label: Value) -> int:
    try:
        return table.class_index(label)
    except InputError:  # a saved model may know a class that these rows lack
        texts = [value_text(each).casefold() for each in classes]
        if (text := value_text(label).casefold()) in texts:
            return texts.index(text)
    raise InputError(f"{option}: {table.target!r} has no class {value_text(label)!r}.{did_you_mean(label, classes)}")
