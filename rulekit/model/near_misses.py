"""Cells of new rows that nearly spell a value of the rules, where no memory of training tells whether they mean it."""

import itertools
from collections.abc import Mapping, Sequence

from rulekit.errors import InputError, plural
from rulekit.reading.baskets.store import Baskets
from rulekit.reading.respelling import KnownValues
from rulekit.reading.saved import ColumnReading, Reading
from rulekit.rules.condition import Condition
from rulekit.table.column import Column
from rulekit.table.table import Table
from rulekit.values import value_text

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
        for item in itertools.compress(baskets.items, baskets.counts()):
            if item in self._tested:
                self._held.add(item)
            elif (own := known.get(item.casefold())) is not None:
                self._items[item] = own


def _of_items(twins: Mapping[str, str]) -> str:
    item, own = next(iter(twins.items()))
    others = f" The same goes for {plural(len(twins) - 1, 'more pair')}." if len(twins) > 1 else ""
    return (
        f"The rules say {own!r} and the baskets say {item!r}. Letter case matters here, so these do not match.{others}"
    )
