"""What a model's output means: numbers, classes or probabilities."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulekit.errors import InputError, plural
from rulekit.reading.options import MOST_NUMBERED_CLASSES
from rulekit.table.doubts import sign_of_amounts
from rulekit.values import Array, Value, plain_value, value_text

_SUM_OF_SHARES = 1e-3  # how far from 1 a row's probabilities may add up to, as rounded ones do


class Answers(NamedTuple):
    classes: tuple[Value, ...]  # empty for a number
    predictions: Array  # each row's number, or its position in `classes`
    shares: Array | None = None  # [row, class], if the model gives probabilities


def checked(given: Any, rows: int) -> Array:
    """One answer, or one line of probabilities, for each row."""
    try:
        outputs = np.asarray(given)
    except ValueError:  # lines of unequal lengths
        outputs = np.empty(0)
    if outputs.ndim not in (1, 2) or len(outputs) != rows:
        raise InputError(
            f"The model must give one answer, or one line of probabilities, for each of {plural(rows, 'row')}. "
            f"It gave a {type(given).__name__} of shape {outputs.shape}. Of several outputs, distil one at a time."
        )
    if outputs.ndim == 2 and outputs.shape[1] == 1:
        outputs = outputs[:, 0]
    if outputs.dtype == object and outputs.ndim == 1:
        outputs = pd.Series(outputs).infer_objects().to_numpy()
    is_lacking = ~np.isfinite(outputs) if outputs.dtype.kind == "f" else pd.isna(outputs)
    if is_lacking.any():
        row = np.nonzero(is_lacking)[0][0] + 1
        raise InputError(f"The model's answer is missing or infinite, first in data row {row}. Remove such rows.")
    return outputs


def understood(outputs: Array, classes: Sequence[Value] | None, numeric: bool | None, scaled: bool) -> Answers:
    """Without `scaled`, a row's probabilities need not add up to 1, as with one class against the rest."""
    is_numeric = outputs.dtype.kind in "fiu"
    if outputs.dtype.kind in "mM":
        raise InputError(
            "The model gives dates or durations. Pass a function that gives them as a number, such as days."
        )
    if numeric and outputs.ndim > 1:
        raise InputError(f"The model gives {outputs.shape[1]} numbers for each row. Distil one output at a time.")
    if numeric and (not is_numeric or classes is not None):
        raise InputError("To be distilled as a number, a model must give numbers, and have no 'classes'.")
    if outputs.ndim == 2:
        return _of_shares(outputs, classes, scaled)
    has_fractions = is_numeric and bool((outputs % 1).any())
    if has_fractions and not numeric and outputs.min() >= 0 and outputs.max() <= 1:
        return _of_shares(np.column_stack([1 - outputs, outputs]), classes, scaled)
    codes, values = pd.factorize(outputs)
    if numeric is None and classes is None:
        numeric = has_fractions or (is_numeric and len(values) > MOST_NUMBERED_CLASSES)
        if is_numeric and not numeric and (sign := sign_of_amounts(*np.unique(outputs, return_counts=True))):
            raise InputError(
                f"The model gives only {len(values)} different answers, as with classes, but {sign}. "
                "Pass numeric=True to distil it as a number, or numeric=False if each answer is a class."
            )
    if numeric:
        return Answers((), outputs.astype(np.float64))
    if classes is None:
        return Answers(_labels(values), codes)
    if not set(values.tolist()) <= set(range(len(classes))):
        raise InputError(f"'classes' names the answers 0 to {len(classes) - 1}, and the model gives others.")
    return Answers(_labels(classes), outputs.astype(np.intp))


def _of_shares(outputs: Array, classes: Sequence[Value] | None, scaled: bool) -> Answers:
    count = outputs.shape[1]
    shares = outputs.astype(np.float64) if outputs.dtype.kind in "fiub" else np.full(outputs.shape, -1.0)
    totals = shares.sum(axis=1, keepdims=True)
    if shares.min() < 0 or shares.max() > 1 or (scaled and np.abs(totals - 1).max() > _SUM_OF_SHARES):
        raise InputError(
            f"The model gives {count} answers for each row, and they are not probabilities that add up to 1. "
            "Of several outputs, distil one at a time."
        )
    if classes is not None and len(classes) != count:
        raise InputError(f"'classes' names {len(classes)}, and the model gives the probabilities of {count}.")
    return Answers(_labels(range(count) if classes is None else classes), shares.argmax(axis=1), shares / totals)


def _labels(values: Any) -> tuple[Value, ...]:
    """As a table spells them."""
    labels = tuple(value_text(each).strip() if isinstance(each, str) else plain_value(each) for each in values)
    if len(set(labels)) < len(labels):
        raise InputError(f"Two of the classes have the same name: {list(labels)}.")
    return labels
