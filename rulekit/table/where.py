"""The data option `where`: which rows meet its conditions, by the same evaluator as a rule's."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from rulekit.errors import InputError, plural
from rulekit.reading.options import DataOptions, spelled_as_in
from rulekit.reading.origin import Origin
from rulekit.reading.respelling import KnownValues
from rulekit.reading.saved import ColumnReading
from rulekit.rules.condition import ORDERINGS, Condition, format_conditions
from rulekit.rules.formulas import derived_columns
from rulekit.rules.parser import parse_conditions
from rulekit.table.column import Column
from rulekit.table.columns import Columns, implied_reading, require
from rulekit.values import Array, value_text

CellsOf = Callable[[str], "pd.Series[Any]"]


class Where:
    """Call it on all rows, or on one piece after another, and then `conclude`.

    A column is read as `saved` says, or else as the first piece with any of its cells shows. So a row's fate does not
    depend on its piece.
    """

    def __init__(self, options: DataOptions, saved: Mapping[str, ColumnReading] | None = None) -> None:
        try:
            self.conditions = parse_conditions(str(options.where))
        except InputError as error:
            raise InputError(f"where: {error}") from None
        if not self.conditions:
            raise InputError("where: give a condition, such as age >= 18.")
        if formulas := derived_columns(self.conditions):
            raise InputError(f"where: it takes tests of single columns, joined by AND, and not {formulas[-1]}.")
        self.by_column: dict[str, list[Condition]] = {}
        for condition in self.conditions:
            self.by_column.setdefault(condition.column, []).append(condition)
        self.options = options.model_copy(update={"target": None})  # a target is tested as its cells are written
        self._readings = dict(saved or {})
        self.origin = Origin()
        """Of the rows. It gets the note."""
        self._rows: int | None = None
        self._kept = 0

    @staticmethod
    def of(options: DataOptions, saved: Mapping[str, ColumnReading] | None = None) -> "Where | None":
        return Where(options, saved) if options.where else None

    def __call__(self, cells_of: CellsOf, names: Collection[str]) -> Array:
        """Which of some rows to keep. They are counted for the note."""
        meets = self.meets(cells_of, names)
        self.count(len(meets), int(meets.sum()))
        return meets

    def meets(self, cells_of: CellsOf, names: Collection[str]) -> Array:
        passes: list[Array] = []
        for given, conditions in self.by_column.items():
            name = spelled_as_in(names, given)
            require(names, name, "where: the table has no column")
            try:
                column = self._read(pd.DataFrame({name: cells_of(name)}, copy=False), name, conditions)
                passes += map(column.test, conditions)
            except InputError as error:
                raise InputError(f"where: {error}") from None
        return np.asarray(np.logical_and.reduce(passes))

    def reading_of(self, given: str, names: Collection[str]) -> ColumnReading:
        """Of a column as the conditions name it. While none of its cells has been seen, they tell."""
        return self._readings.get(spelled_as_in(names, given)) or implied_reading(self.by_column[given], self.options)

    def count(self, rows: int, kept: int) -> None:
        self._rows, self._kept = (self._rows or 0) + rows, self._kept + kept

    def conclude(self, may_be_empty: bool = False) -> None:
        words, unit = format_conditions(self.conditions), "row" if self.options.basket is None else "line"
        if self._rows is None:
            raise InputError("'where' tests the columns of a table or of order lines, and these baskets have none.")
        if self._rows and not self._kept and not may_be_empty:
            raise InputError(f"where: none of the {plural(self._rows, unit)} meets {words}.")
        self.origin.note(
            f"Skipped {self._rows - self._kept:,} of {plural(self._rows, unit)}, to keep those where {words}."
        )

    def _read(self, frame: pd.DataFrame, name: str, conditions: list[Condition]) -> Column:
        options = self.options.for_columns([name])
        if name in self._readings:
            return Columns(frame, options, self.origin, self._readings)[name]
        found = Columns(frame, options, self.origin, {})
        column, reading = found[name], found.reading(name, lambda _: False)
        if column.missing.all():
            return Columns(frame, options, self.origin, {name: implied_reading(conditions, options)})[name]
        if not any(condition.op in ORDERINGS for condition in conditions) and not column.order:
            if not _can_hold(column, conditions):  # as when the first codes are all digits, and later ones are not
                self._readings[name] = ColumnReading(kind="text", missing=reading.missing)
                return self._read(frame, name, conditions)
            reading = reading.model_copy(update={"lenient": column.kind == "number"})
        _refuse_near_misses(column, conditions)
        self._readings[name] = reading
        return column


def _can_hold(column: Column, conditions: list[Condition]) -> bool:
    """Whether a column of numbers could have the values that are named. Of any other kind, testing will tell."""
    if column.kind != "number":
        return True
    try:
        for value in (value for condition in conditions for value in condition.values):
            column.encode(value)
    except InputError:
        return False
    return True


def _refuse_near_misses(column: Column, conditions: list[Condition]) -> None:
    """`country != uk` would skip nothing, where the rows say UK."""
    named = [value_text(value) for each in conditions for value in each.values if column.kind == "text"]
    absent = [text for text in named if column.encode(text) < 0]
    if absent and (twins := KnownValues(column.name, map(value_text, column.texts)).respellings(absent)):
        given, written = next(iter(twins.items()))
        raise InputError(f"{column.name!r} has no value {given!r}. Write it as the rows do: {written!r}.")
