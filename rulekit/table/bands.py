"""A target of numbers or dates, cut into classes."""

import itertools
from collections.abc import Sequence

import numpy as np

from rulekit.errors import InputError
from rulekit.table.column import Column
from rulekit.values import Value, value_text


def banded(column: Column, cuts: Sequence[Value]) -> Column:
    """A class for each stretch that has rows. A cell on a cut belongs to the stretch below it."""
    if not column.is_numeric:
        raise InputError(f"The target {column.name!r} holds classes and not numbers, so it takes no cuts or bins.")
    edges = sorted({column.encode(cut) for cut in cuts})
    if not edges:
        raise InputError(f"The target {column.name!r} needs at least one cut that parts its values.")
    words = [value_text(column.decode(edge)) for edge in edges]
    names = [f"up to {words[0]}", *(f"{low} to {high}" for low, high in itertools.pairwise(words)), f"over {words[-1]}"]
    bands = np.where(column.missing, -1, np.searchsorted(edges, column.data)).astype(np.int32)
    return Column(column.name, "text", bands, nominal=True, texts=tuple(names)).take(np.arange(len(bands)))
