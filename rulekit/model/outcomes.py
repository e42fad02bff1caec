"""Classes, their probabilities and numbers, as a model holds them and hands them out."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from rulekit.deciding import Lookup
from rulekit.errors import InputError
from rulekit.formats import round_to_digits
from rulekit.rules.array import RuleArray
from rulekit.rules.condition import Condition
from rulekit.table.table import Table
from rulekit.values import Array, Value, value_order

_IMAGINED_ROWS = 2  # spread evenly over the classes. For two classes, this is Laplace's rule of succession
_SURE_DIGITS = 12  # of a sum of many weights. A model's text shows its counts, and further digits are only rounding


def training_counts(captured: Array, table: Table) -> tuple[Array, float]:
    """`captured`, and how much of it is as much evidence as one row."""
    if captured.dtype.kind == "f":
        captured = np.vectorize(round_to_digits)(captured, _SURE_DIGITS)
    return captured, round_to_digits(table.total / table.effective_rows, _SURE_DIGITS)


def smoothed_lookup(
    labels: Sequence[Value],
    classes: Sequence[Value],
    counts: Array | None,
    row_weight: float,
    positive: Value | None = None,
) -> Lookup:
    """Probabilities are shares of `counts[level, class]`, smoothed so that a few rows never give 0 or 1.

    A level with no rows leans to its own class by one row. With no counts at all, each level just states its class.
    """
    if counts is None:
        return Lookup(labels, classes, positive=positive)
    own_class = np.eye(len(classes))[[classes.index(label) for label in labels]]
    rows = np.where(counts.any(axis=1, keepdims=True), counts / row_weight, own_class)
    shares = (rows + _IMAGINED_ROWS / len(classes)) / (rows.sum(axis=1, keepdims=True) + _IMAGINED_ROWS)
    return Lookup(labels, classes, shares.tolist(), positive)


def probability_names(classes: Sequence[Value]) -> list[str]:
    return [f"probability_{label}" for label in classes]


def finite_numbers(given: npt.ArrayLike, count: int, what: str) -> Array:
    numbers = np.asarray(given)
    if numbers.shape != (count,) or numbers.dtype.kind not in "iuf" or not np.isfinite(numbers).all():
        raise InputError(f"The {what} must be finite, and {count:,} in number.")
    return numbers.astype(np.float64)


def sides_of(target: str, middle: float, rules: RuleArray[Any]) -> list[Condition]:
    """The THENs for a low number and a high one. They part where those of `rules` do, or else at `middle`."""
    bounds = {then.value for then in rules.conditions_used(then=True) if then.op in ("<=", ">")}
    if len(bounds) == 1 and not isinstance(bound := bounds.pop(), str):
        middle = bound
    return [Condition(target, op, middle) for op in ("<=", ">")]


def with_columns(frame: pd.DataFrame, columns: dict[str, Array]) -> pd.DataFrame:
    """`frame.assign`, in one step. That adds a column at a time, and warns once there are a hundred, as of classes."""
    return pd.DataFrame({**{name: frame[name] for name in frame.columns}, **columns}, index=frame.index)


def after_then(frame: pd.DataFrame, outcomes: dict[str, Array]) -> pd.DataFrame:
    return with_columns(frame, outcomes)[list(dict.fromkeys(["if", "then", *outcomes, *frame.columns]))]


def keeping_directions(ways: Array, amounts: Array) -> Array:
    """A rising cell moves a row into a rule that may raise, or out of one that may lower. So the first kind must be
    no lower than any line beneath it, and the second no higher. A rule that may do both ignores the cell."""
    may_lower, may_raise = ways.T
    highest_beneath = np.maximum.accumulate(amounts[:0:-1])[::-1]
    lowest_beneath = np.minimum.accumulate(amounts[:0:-1])[::-1]
    rises, falls = amounts[:-1] >= highest_beneath, amounts[:-1] <= lowest_beneath
    return np.asarray(may_raise & may_lower | may_raise & rises | may_lower & falls)


def checked_classes(given: Sequence[Value] | None, labels: Iterable[Value]) -> Sequence[Value]:
    """The classes of a model, in their order. By default they are its labels, sorted."""
    if given is None:
        return sorted(set(labels), key=value_order)
    if lacking := [label for label in labels if label not in given]:
        raise InputError(f'"classes" must list every class of the model, and lacks {lacking[0]!r}.')
    return given
