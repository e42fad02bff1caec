"""Which cells of new rows are unlike any in training, and which only nearly spell a value of the rules."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from rulekit.errors import InputError, listed, plural
from rulekit.model.picked import Picked
from rulekit.reading.baskets.store import Baskets
from rulekit.reading.respelling import KnownValues
from rulekit.reading.saved import ColumnReading, Reading
from rulekit.rules.condition import Condition
from rulekit.table.column import Column
from rulekit.table.table import Table
from rulekit.values import Array, value_text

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


def unfamiliar_columns(table: Table, saved: Mapping[str, ColumnReading]) -> Picked:
    """The column `unfamiliar`. It names the columns whose cell is unfamiliar, between commas."""
    texts, text_of_row = [""], np.zeros(len(table), np.intp)
    for name, reading in saved.items():
        rows = np.flatnonzero(unfamiliar_cells(table.column(name), reading))
        places, earlier = pd.factorize(text_of_row[rows])
        text_of_row[rows] = len(texts) + places
        texts += [f"{texts[each]}, {name}" if each else name for each in earlier]
    return Picked(pd.DataFrame({"unfamiliar": np.array(texts, object)}), text_of_row)


class UnfamiliarCells:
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


_ADVICE = "Write the rules as the {rows} do, or set 'unfamiliar' to allow if these are different."


class NearMisses:
    """RED may or may not be the red of a rule. It is taken not to be, and over all pieces of a batch that is told."""

    def __init__(self, conditions: Sequence[Condition], tested: Mapping[str, ColumnReading], reading: Reading) -> None:
        self._conditions, self._tested, self._trained = conditions, tested, reading.columns
        self._cells: dict[
            str, str
        ] = {}  # by column, an example in words. An engine does not bring back every such cell
        self._items: dict[str, str] = {}
        self._held: set[str] = set()

    def look_in(self, table: Table) -> None:
        if table.baskets is not None:
            self._look_among_items(table.baskets)
        for name, saved in self._tested.items():
            if saved.kind == "text":
                self.look_in_column(table.column(name))

    def look_in_column(self, column: Column) -> None:
        name = column.name
        if self._tested[name].values is None and name not in self._cells:
            named = [value_text(value) for each in self._conditions if each.column == name for value in each.values]
            if twins := KnownValues(name, named).respellings(list(map(str, column.texts))):
                cell, value = next(iter(twins.items()))
                self._cells[name] = (
                    f"In {name!r}, the rules say {value!r} and the rows say {cell!r}, for example. "
                    "Letter case and spelling matter here, so these do not match."
                )

    def ask(self) -> None:
        """Rules that were counted on a table have its spellings, so they are in doubt only if no basket has theirs."""
        for name, example in self._cells.items():
            if name not in self._trained:
                raise InputError(f"{example} {_ADVICE.format(rows='rows')}")
        doubtful = {item: own for item, own in self._items.items() if own not in self._trained or own not in self._held}
        if doubtful:
            raise InputError(f"{_of_items(doubtful)} {_ADVICE.format(rows='baskets')}")

    def notes(self) -> list[str]:
        of_items = [_of_items(self._items)] if self._items else []
        return [*self._cells.values(), *of_items]

    def _look_among_items(self, baskets: Baskets) -> None:
        known = {name.casefold(): name for name in self._tested}
        held = list(itertools.compress(baskets.items, baskets.counts().tolist()))
        self._held.update(self._tested.keys() & held)
        for item in itertools.compress(held, map(known.__contains__, map(str.casefold, held))):
            if item not in self._tested:
                self._items[item] = known[item.casefold()]


def _of_items(twins: Mapping[str, str]) -> str:
    item, own = min(twins.items())
    others = f" The same goes for {plural(len(twins) - 1, 'more pair')}." if len(twins) > 1 else ""
    return (
        f"The rules say {own!r} and the baskets say {item!r}. Letter case matters here, so these do not match.{others}"
    )
