"""Classes and their probabilities, as a model hands them out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rulekit.values import Array, Value

_IMAGINED_ROWS = 2  # spread evenly over the classes. For two classes, this is Laplace's rule of succession


def class_probabilities(counts: Array | None, label_ids: Array, classes: int, row_weight: float) -> Array:
    """Shares of `counts[line, class]`, smoothed so that a few rows never give 0 or 1. Classes keep their ranks.

    A line with no rows leans to its own class by one row. With no counts at all, nothing is estimated, and each
    line just states its class.
    """
    own_class = np.eye(classes)[label_ids]
    if counts is None:
        return own_class
    rows = np.where(counts.any(axis=1, keepdims=True), counts / row_weight, own_class)
    return np.asarray((rows + _IMAGINED_ROWS / classes) / (rows.sum(axis=1, keepdims=True) + _IMAGINED_ROWS))


def probability_names(classes: Sequence[Value]) -> list[str]:
    return [f"probability_{label}" for label in classes]


def label_column(labels: Sequence[Value], classes: Sequence[Value]) -> "pd.Series[Any]":
    """Labels, each with its own type."""
    kinds = {type(label) for label in classes}
    return pd.Series(labels, dtype=object if len(kinds) > 1 or str in kinds else None)
