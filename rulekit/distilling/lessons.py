"""The user's rows as tables whose target is what the model says of them."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulekit.deciding.arrays import label_column
from rulekit.distilling.teacher import Verdicts
from rulekit.errors import InputError
from rulekit.measuring.folds import Part
from rulekit.reading.number_text import numbers_among
from rulekit.reading.options import DataOptions
from rulekit.table.table import Table
from rulekit.values import Array

# A smaller probability gets no line. With many classes, that keeps the table from growing by their number.
_LEAST_OF_TWO, _LEAST_OF_MANY = 1e-6, 1e-3


class Lesson(NamedTuple):
    """A table to fit to. Each of its lines stands for the row of `Lessons.table` that `origins` has."""

    table: Table
    origins: Array

    def on(self, part: Part | None) -> Table:
        """The lines of a part's rows, so that no row is on both sides of a split. With no part, all."""
        return self.table if part is None else Part(self.table, part.repeats[self.origins]).table()


class Lessons:
    """`table` has the model's predictions as its target, and `answers` are those of its rows."""

    def __init__(self, frame: pd.DataFrame, answers: Verdicts, unread: Sequence[str], options: DataOptions) -> None:
        self._target, self._classes = str(options.target), answers.classes
        frame = frame.reset_index(drop=True)
        cells = self._labels(answers.predictions) if answers.classes else _present(answers.predictions, options)
        frame[self._target] = cells
        changes: dict[str, Any] = {"ignore": tuple(dict.fromkeys([*options.ignore, *unread])), "footer": 0}
        self.table = Table(frame, **self._for_target(options, bool(answers.classes)) | changes)
        if options.group is None and self.table.group is None and unread:
            with contextlib.suppress(InputError):  # a column that the model does not read may hold anything
                if (group := self.table.with_options(ignore=options.ignore).group) is not None:
                    self.table = self.table.with_options(group=group)
        kept = self.table.index.to_numpy()  # a row of no weight is gone
        shares = None if answers.shares is None else answers.shares[kept]
        self.answers = Verdicts(answers.classes, answers.predictions[kept], shares)

    @property
    def of_predictions(self) -> Lesson:
        return Lesson(self.table, np.arange(len(self.table)))

    def of_probabilities(self, shares: Array) -> Lesson:
        """A line for each row and class, weighted by its probability. A rate there is the model's mean probability."""
        shares = np.where(shares < (_LEAST_OF_TWO if len(self._classes) == 2 else _LEAST_OF_MANY), 0, shares)
        origins, places = np.nonzero(shares)
        weights = shares[origins, places] / shares.sum(axis=1)[origins]
        return self._lesson(self._labels(places), origins, weights, dict(self.table.options))

    def of_values(self, values: Array, **changes: Any) -> Lesson:
        """With other numbers, or words, as the target."""
        are_words = values.dtype.kind == "U"
        options = self._for_target(self.table.options, are_words) | {"positive": None, **changes}
        cells = values if are_words else _present(values, self.table.options)
        return self._lesson(cells, np.arange(len(values)), np.ones(len(values)), options)

    def _lesson(self, cells: Array, origins: Array, weights: Array, options: dict[str, Any]) -> Lesson:
        """Identifiers and rare values stay those of `table`, although repeated rows would make them look otherwise."""
        table = self.table
        counts = None if table.counts is None else table.counts[origins]
        if table.weights is not None:
            weights = weights * table.weights[origins] / (1 if counts is None else counts)
        unused = [name for name in table.names if name != self._target and name not in table.features]
        options |= {"ignore": unused, "weight": None, "count": None}
        frame = table.frame.drop(columns=list(table.options.derive)).iloc[origins].reset_index(drop=True)
        frame[self._target] = cells
        importance = None if (weights == 1).all() else weights
        return Lesson(Table(frame, weights=importance, counts=counts, **options).judged_as(table), origins)

    def _for_target(self, options: DataOptions, has_classes: bool) -> dict[str, Any]:
        nominal = [name for name in options.nominal if name != self._target]
        if has_classes:
            nominal.append(self._target)
        keep = tuple(dict.fromkeys([*options.keep, self._target]))  # whatever a model says is real, and no code
        return dict(options) | {"numeric": not has_classes, "nominal": nominal, "keep": keep}

    def _labels(self, places: Array) -> Array:
        return np.asarray(label_column(self._classes, self._classes).to_numpy()[places])


def _present(numbers: Array, options: DataOptions) -> Array:
    """`missing` is about the user's cells. A number of ours that happens to be among those moves by a hair."""
    return np.where(np.isin(numbers, numbers_among(options.missing_in(None))), np.nextafter(numbers, np.inf), numbers)
