"""Classes, their probabilities and numbers, as a model holds them and hands them out."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from rulekit.deciding import Lookup
from rulekit.deciding.arrays import label_column as label_column
from rulekit.errors import InputError
from rulekit.rules.amounts import format_amount
from rulekit.rules.array import RuleArray
from rulekit.rules.condition import Condition
from rulekit.rules.scripts import Script, Statement, format_datum
from rulekit.values import Array, Value, value_order

_MOST_ROWS = 1e300  # so that they add up to a finite number
_IMAGINED_ROWS = 2  # spread evenly over the classes. For two classes, this is Laplace's rule of succession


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


def after_then(frame: pd.DataFrame, outcomes: dict[str, Array]) -> pd.DataFrame:
    return frame.assign(**outcomes)[list(dict.fromkeys(["if", "then", *outcomes, *frame.columns]))]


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


def class_lines(classes: Sequence[Value], named: Iterable[Value]) -> list[str]:
    """A line of CLASSES, unless they are just those that the text has `named`, sorted."""
    return [] if list(classes) == checked_classes(None, named) else [f"CLASSES {format_datum(classes)}"]


def read_classes(script: Script) -> list[Value] | None:
    return next(iter(script.statements("CLASSES", Statement.members, most=1)), None)


def format_rows(counts: Array, classes: Sequence[Value]) -> str:
    """Training rows by class, as `{no: 120, yes: 3}`."""
    given = zip(classes, counts.tolist(), strict=True)
    return format_datum({label: int(rows) if rows % 1 == 0 else rows for label, rows in given if rows})


def read_rows(line: Statement) -> dict[Value, float]:
    rows = line.datum()
    if not isinstance(rows, dict) or not all(
        type(each) in (int, float) and 0 <= each < _MOST_ROWS for each in rows.values()
    ):
        raise InputError("ROWS has the training rows of each class, as in ROWS {no: 120, yes: 3}.")
    return rows


def evidence_lines(
    labels: Sequence[Value], classes: Sequence[Value], captured: Array | None, row_weight: float
) -> list[str]:
    """What else probabilities depend on, beside the training rows at each level."""
    if captured is None:
        return class_lines(classes, labels)
    weight = [] if row_weight == 1 else [f"ROW WEIGHT {format_amount(row_weight)}"]
    return [*class_lines(classes, [*labels, *itertools.compress(classes, captured.any(axis=0))]), *weight]


class Evidence:
    """It takes `evidence_lines` from a text."""

    def __init__(self, script: Script) -> None:
        self._classes = read_classes(script)
        self._row_weight = next(iter(script.statements("ROW WEIGHT", _read_row_weight, most=1)), 1.0)

    def settled(
        self, labels: Sequence[Value], rows: Sequence[Mapping[Value, float] | None]
    ) -> tuple[Sequence[Value], Array | None, float]:
        """The classes, the counts and the row weight. Among lines with rows, one that was typed in has none."""
        classes = checked_classes(self._classes, [*labels, *(label for line in rows for label in line or ())])
        if all(line is None for line in rows):
            return classes, None, 1.0
        return classes, np.array([[(line or {}).get(label, 0) for label in classes] for line in rows]), self._row_weight


def _read_row_weight(line: Statement) -> float:
    if (weight := float(line.number())) <= 0:
        raise InputError("ROW WEIGHT must be above 0.")
    return weight
