"""Which cells of new rows are unlike any in training."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from rulekit.errors import InputError, listed
from rulekit.reading.saved import ColumnReading
from rulekit.rules.condition import Condition
from rulekit.table.column import Column
from rulekit.table.table import Table
from rulekit.values import Array

_FEWEST_TO_ASK = 20  # fewer rows may all be odd by chance
_MOSTLY_RARE = 0.5  # of training's rows. With more in unlisted values, a whole batch of them is no surprise
_MOST_EXAMPLES = 3  # enough to show how values were spelled


def strange_conditions(name: str, saved: ColumnReading) -> list[Condition]:
    """A filled cell is unfamiliar if it meets one: a value never seen, or a number well out of range. Time moves on, so
    a date or a time is never out of range. Nor is a number on a side where training reached infinity."""
    if saved.values is not None:
        return [Condition(name, "not in", saved.values)]
    if saved.span is None:
        return []
    beyond = {"-inf": Condition(name, "<", saved.span[0]), "inf": Condition(name, ">", saved.span[1])}
    return [condition for side, condition in beyond.items() if side not in saved.infinities]


def unfamiliar_conditions(name: str, saved: ColumnReading) -> list[Condition]:
    """The same, and a blank where training had none. No cell meets two of them."""
    return [*strange_conditions(name, saved), *([Condition(name, "is missing")] if saved.had_missing is False else [])]


def _strangeness(saved: ColumnReading) -> str:
    """What can truly be said of a column's unfamiliar cells. Values of very few rows are not remembered."""
    return "rare or unseen in training" if saved.rare_share else "unlike any in training"


def unfamiliar_cells(column: Column, saved: ColumnReading) -> Array:
    odd = np.zeros(len(column.data), bool)
    for condition in unfamiliar_conditions(column.name, saved):
        odd |= column.test(condition)
    return odd


def unfamiliar_names(table: Table, saved: Mapping[str, ColumnReading]) -> Array:
    """For each row, the names of the columns whose cell is unfamiliar, between commas."""
    names = np.full(len(table), "", object)
    for name, reading in saved.items():
        rows = np.flatnonzero(unfamiliar_cells(table.column(name), reading))
        earlier, distinct = pd.factorize(names[rows])
        names[rows] = np.array([f"{text}, {name}" if text else name for text in distinct], object)[earlier]
    return names


class Tally:
    """The unfamiliar cells of each column, over all the pieces of a batch."""

    def __init__(self, saved: Mapping[str, ColumnReading]) -> None:
        self._saved = saved
        self.rows = 0
        self._cells = dict.fromkeys(saved, 0)
        self._examples: dict[str, str] = {}

    def add(self, table: Table) -> None:
        self.rows += len(table)
        for name, reading in self._saved.items():
            self.add_cells(name, int(unfamiliar_cells(table.column(name), reading).sum()), table.column(name))

    def add_cells(self, name: str, cells: int, examples: Column) -> None:
        """So many more are unfamiliar."""
        self._cells[name] += cells
        if cells and name not in self._examples:
            odd = unfamiliar_cells(examples, self._saved[name])
            self._examples[name] = (
                _example(examples, self._saved[name], int(odd.argmax())) if odd.any() else "a new code"
            )

    def refuse_a_strange_column(self) -> None:
        """A column with no familiar cell is more likely misread, or in another unit, than truly new."""
        strange = [
            name
            for name, cells in self._cells.items()
            if cells == self.rows >= _FEWEST_TO_ASK and self._saved[name].rare_share <= _MOSTLY_RARE
        ]
        if strange:
            others = f" The same goes for {listed(map(repr, strange[1:]))}." if strange[1:] else ""
            raise InputError(
                f"In {strange[0]!r}, all {self.rows:,} cells are {_strangeness(self._saved[strange[0]])}, such as "
                f"{self._examples[strange[0]]}.{others} Check its unit and spelling, or set 'unfamiliar' to allow."
            )

    def notes(self) -> list[str]:
        return [
            f"In {name!r}, {self._cells[name]:,} of {self.rows:,} cells are {_strangeness(self._saved[name])}, "
            f"such as {example}."
            for name, example in self._examples.items()
        ]


def _example(column: Column, saved: ColumnReading, row: int) -> str:
    if column.missing[row]:
        return "a missing one, where training had none"
    cell = column.decode(column.data[row])
    if saved.values is None and saved.span is not None:
        side = "below" if column.data[row] < saved.span[0] else "above"  # the span is wider than training's range
        return f"{cell!r}, which is well {side} every number in training"
    some = listed(map(repr, saved.values or ()), _MOST_EXAMPLES)
    return f"{cell!r}, where training had values such as {some}" if some else repr(cell)
