"""A column in an engine, tested there as `Column.test` would test it here.

The engine compares plain cells by itself. Odd ones, which include all text, go by a dictionary: each different one is
read and tested here, and the engine is told which pass. A pass also brings back the odd cells that the dictionary
lacked. It took each for a new value or, outside text, for a blank, and is repeated if that was wrong.
"""

import contextlib
import dataclasses
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from rulekit.engines.engine import Engine, Stored
from rulekit.engines.query import Query, any_of, fails, first_of
from rulekit.errors import InputError, WholeTableError
from rulekit.reading.cells import CellReader
from rulekit.reading.number_text import numbers_among
from rulekit.reading.numbers import widened
from rulekit.reading.options import DataOptions, spelled_as_in
from rulekit.reading.saved import ColumnReading
from rulekit.rules.condition import ORDERINGS, Condition
from rulekit.table.column import Column
from rulekit.table.large.plain_cells import PlainAndOdd, plain_cells_of
from rulekit.table.screening import MAX_VALUES
from rulekit.values import Array, value_text

_SPACES = "".join(chr(code) for code in range(ord("\N{IDEOGRAPHIC SPACE}") + 1) if chr(code).isspace())
_PADDING = f"^[{_SPACES}]+|[{_SPACES}]+$"
_PASSED_BY_A_NEW_VALUE = ("!=", "not in", "is present")
_EXAMPLES_OF_A_FORM = 1000


class EngineColumn:
    """`examples` are some of its cells, which have already been read.

    With `by_value`, even numbers go by the dictionary, which then shows all that the column holds. With `is_open`, it
    may hold any number of texts, as an identifier does, and only those that conditions name are looked for.
    """

    def __init__(
        self,
        engine: Engine,
        name: str,
        reading: ColumnReading,
        options: DataOptions,
        examples: pd.DataFrame,
        *,
        by_value: bool = False,
        is_open: bool = False,
    ) -> None:
        self.name, self.reading = name, reading
        self._engine, self._options, self._stored_as = engine, options, spelled_as_in(engine.names, name)
        self._missing = (*options.missing_in(name), *reading.missing)
        self._stored = engine.stored[self._stored_as]
        self._is_open = is_open and self._stored in (Stored.TEXT, Stored.MIXED)
        cells = examples[self._stored_as]
        has_text = not self._stored.has_numbers or self._stored is Stored.MIXED
        distinct = cells.dropna().unique().tolist() if has_text else []
        texts = [cell for cell in distinct[:_EXAMPLES_OF_A_FORM] if isinstance(cell, str)]
        clues = engine.origin.clues[name]
        self.plain_cells = None if by_value else plain_cells_of(self._stored, reading, options, clues, texts)
        self._dictionary: dict[str, Any] = {}
        self._asked: set[Condition] = set()
        self._is_added_up = False
        self._split: tuple[Query, PlainAndOdd] | None = None
        if self.plain_cells is None and not self._is_open:
            self._dictionary = {text: cell for cell in cells.dropna().unique().tolist() for text in _spellings(cell)}
        elif self.plain_cells is not None:
            self._dictionary = {
                cell: cell for cell in distinct if isinstance(cell, str) and not self.plain_cells.is_plain(cell)
            }
        self.odd_cells = self._read(self._dictionary.values())
        """The dictionary, as a column."""
        if has_text and reading.kind == "text":
            self.learn(["", *self._missing] if is_open else map(value_text, reading.values or ()))

    @staticmethod
    def read_as(engine: Engine, name: str, reading: ColumnReading, options: DataOptions) -> "EngineColumn":
        """With the engine's first rows as examples. It is open if it holds text whose values are not known."""
        is_open = reading.kind == "text" and reading.values is None and reading.order is None
        return EngineColumn(engine, name, reading, options, engine.first_rows, is_open=is_open)

    @property
    def stored_columns(self) -> Sequence["EngineColumn"]:
        """Those whose cells a test of this one reads."""
        return [self]

    def meets(self, query: Query, condition: Condition) -> nw.Expr:
        """Where a cell fails, it may be NULL."""
        self._asked.add(condition)
        self.look_for(condition)
        plain, odd = self._columns(query)
        passes = self.odd_cells.test(condition)
        if self.plain_cells is None and self.reading.kind == "text":
            new_ones_pass = condition.op in _PASSED_BY_A_NEW_VALUE
            exceptions = self._among(query, passes != new_ones_pass)
            test = ~nw.col(plain).is_null() & fails(exceptions) if new_ones_pass else exceptions
            return test | nw.col(plain).is_null() if condition.accepts_missing else test
        tests = [] if self.plain_cells is None or condition.op == "is missing" else [self._compared(plain, condition)]
        is_filled = ~self.odd_cells.missing
        if (passes & is_filled).any():
            tests.append(self._among(query, passes & is_filled))
        if condition.accepts_missing:
            tests.append(self._is_blank(query, plain, odd))
        return any_of(tests, like=plain)

    def look_for(self, condition: Condition) -> None:
        """In an open column, with both ways to code an accent."""
        if self._is_open:
            named = map(value_text, condition.values)
            self.learn(form for text in named for form in (text, unicodedata.normalize("NFD", text)))

    def amount(self, query: Query) -> nw.Expr:
        """Its entries, as a `Column` of anything but text has them. NULL is a missing one."""
        self._is_added_up = True
        plain, odd = self._columns(query)
        choices: list[nw.Expr] = [
            nw.when(nw.col(str(odd)) == nw.lit(text)).then(nw.lit(entry, nw.Float64))
            for text, entry in zip(self._dictionary, self.odd_cells.data.tolist(), strict=True)
            if not np.isnan(entry)
        ]
        if self.plain_cells is not None:
            amount = self.plain_cells.amount(query, self._stored_as, plain)
            choices.insert(0, nw.when(self._is_no_gap(plain)).then(amount) if self._gaps() else amount)
        return first_of(choices or [nw.when(any_of([], like=plain)).then(nw.lit(0.0))])

    def text(self, query: Query) -> nw.Expr:
        """Its cells as they are spelled, without padding. NULL is a missing one."""
        return nw.when(self.meets(query, Condition(self.name, "is present"))).then(self._trimmed(query))

    @property
    def has_plain_numbers(self) -> bool:
        return self.plain_cells is not None and self.reading.kind in ("number", "boolean")

    def plain_number(self, query: Query) -> nw.Expr:
        """Its plain cells as they are stored, without those that stand for a missing one."""
        plain = self._columns(query).plain
        return nw.when(self._is_no_gap(plain)).then(nw.col(plain)) if self._gaps() else nw.col(plain)

    def witnesses(self, ends: Sequence[float], has_blank: bool) -> Column:
        """A few cells that show all that the column holds: the dictionary, and the ends of `plain_number`."""
        cells = self.odd_cells
        if self.reading.kind == "text":
            return dataclasses.replace(cells, data=np.append(cells.data[cells.data >= 0], np.full(int(has_blank), -1)))
        numbers = np.array(ends, np.float64)
        if self._stored is Stored.FLOAT32 and not self.reading.float32_as_stored:
            numbers = widened(numbers.astype(np.float32))
        numbers *= 100 if self.plain_cells is not None and self.plain_cells.per_cent else 1
        return dataclasses.replace(cells, data=np.r_[cells.data[~cells.missing], numbers, [np.nan] * has_blank])

    def day(self, query: Query) -> nw.Expr:
        """For dates, a cell for `as_days` that all moments of a day share."""
        return (
            nw.col(query.text(self._stored_as))
            if self.plain_cells is None
            else self.plain_cells.day(query, self._stored_as)
        )

    def as_days(self, cells: "pd.Series[Any]") -> "pd.Series[Any]":
        if self._stored is not Stored.MOMENT:
            return cells
        return pd.Series(cells.to_numpy(np.float64, na_value=np.nan).astype("datetime64[D]").astype("datetime64[s]"))

    def unknown(self, query: Query) -> nw.Expr | None:
        """The odd cells that the dictionary lacks, or None if it has no odd cells."""
        odd = self._columns(query).odd
        if odd is None:
            return None
        is_wanted = fails(query.among(odd, list(self._dictionary)))
        if self._is_open:  # only those that differ from a named value in letter case, which is worth a note
            lowered = query.cell(self._trimmed(query).str.to_lowercase())
            is_wanted &= query.among(lowered, sorted(set(map(str.lower, self._dictionary))))
        return nw.when(is_wanted).then(nw.col(odd))

    def learn(self, texts: Iterable[str]) -> bool:
        """Add odd cells to the dictionary. True if a pass that did not know them has got something wrong."""
        new = {text: self._as_stored(text) for text in texts if text not in self._dictionary}
        if not new:
            return False
        self._dictionary |= new
        if len(self._dictionary) > MAX_VALUES:
            raise self._too_many(next(iter(new)))
        self.odd_cells = self._read(self._dictionary.values())
        learned = self.odd_cells.data[-len(new) :]
        if self.reading.kind != "text":
            return bool((self._asked or self._is_added_up) and not np.isnan(learned).all())
        tests = ((self.odd_cells.test(each, learned), each.op in _PASSED_BY_A_NEW_VALUE) for each in self._asked)
        return any((passes != was_taken_to).any() for passes, was_taken_to in tests)

    def _columns(self, query: Query) -> PlainAndOdd:
        """With no plain cells, both are the column's text."""
        if self._split is None or self._split[0] is not query:
            if self.plain_cells is None:
                text = query.cell(self._trimmed(query)) if self._is_open else query.text(self._stored_as)
                self._split = query, PlainAndOdd(text, text)
            else:
                self._split = query, self.plain_cells.split(query, self._stored_as)
        return self._split[1]

    def _trimmed(self, query: Query) -> nw.Expr:
        return nw.col(query.text(self._stored_as)).str.replace_all(_PADDING, "")

    def _among(self, query: Query, mask: Array) -> nw.Expr:
        texts = [text for text, is_wanted in zip(self._dictionary, mask.tolist(), strict=True) if is_wanted]
        return query.among(str(self._columns(query).odd), texts)

    def _compared(self, plain: str, condition: Condition) -> nw.Expr:
        assert self.plain_cells is not None
        cell, op = nw.col(plain), condition.op
        entries = [self.odd_cells.encode(value) for value in condition.values]
        if op in ORDERINGS:
            low, high = self.plain_cells.bounds(entries[0])
            test: nw.Expr = ORDERINGS[op](cell, nw.lit(low if op in (">=", "<") else high))
        elif op in ("==", "in"):
            test = self._is_one_of(plain, entries)
        else:
            test = ~cell.is_null() & ~self._is_one_of(plain, entries) if entries else ~cell.is_null()
        return test & self._is_no_gap(plain) if self._gaps() else test

    def _is_one_of(self, plain: str, entries: list[float]) -> nw.Expr:
        assert self.plain_cells is not None
        cell, bounds = nw.col(plain), map(self.plain_cells.bounds, entries)
        tests = [
            cell == nw.lit(low) if low == high else (cell >= nw.lit(low)) & (cell <= nw.lit(high))
            for low, high in bounds
        ]
        return any_of(tests, like=plain)

    def _is_blank(self, query: Query, plain: str, odd: str | None) -> nw.Expr:
        is_filled = [] if self.plain_cells is None else [self._compared(plain, Condition(self.name, "is present"))]
        if odd is not None and not self.odd_cells.missing.all():
            is_filled.append(self._among(query, ~self.odd_cells.missing))
        return fails(any_of(is_filled, like=plain))

    def _is_no_gap(self, plain: str) -> nw.Expr:
        return ~self._is_one_of(plain, self._gaps())

    def _gaps(self) -> list[float]:
        """The entries of the spellings of a missing cell that could be plain, such as -999."""
        if self.reading.kind in ("number", "boolean"):
            numbers = set(numbers_among(self._missing))
            return sorted(100 * each if self.plain_cells and self.plain_cells.per_cent else each for each in numbers)
        entries = set()
        for spelling in self._missing:
            with contextlib.suppress(InputError):
                entries.add(self.odd_cells.encode(spelling))
        return sorted(entries)

    def _read(self, cells: Iterable[Any]) -> Column:
        reader = CellReader(self.name, self._options, self._engine.origin, self.reading)
        return Column(**vars(reader.read(pd.Series(list(cells), dtype=object))))

    def _as_stored(self, text: str) -> Any:
        if self._stored is Stored.BOOLEAN:
            return text == "true"
        if self._stored is Stored.DURATION and re.fullmatch(r"-?\d+", text):
            return pd.Timedelta(int(text), "us")
        if self._stored in (Stored.WHOLE, Stored.FRACTION, Stored.FLOAT32):
            return int(text) if re.fullmatch(r"-?\d+", text) else float(text)
        return text

    def _too_many(self, example: str) -> InputError:
        if self.plain_cells is None:
            advice = "different values. Leave it out with 'ignore'"
        else:
            advice = (
                f"cells in a form that an engine cannot compare, such as {example!r}. Store it as a {self.reading.kind}"
            )
        return WholeTableError(f"{self.name!r} has over {MAX_VALUES:,} {advice}, or set 'sample' to all.")


def _spellings(cell: Any) -> list[str]:
    """How an engine is likely to print a cell. A wrong guess costs no more than another pass."""
    if isinstance(cell, pd.Timedelta):
        return [str(cell // pd.Timedelta(1, "us"))]
    if isinstance(cell, bool):
        return [str(cell).lower()]
    return [str(cell), value_text(cell)] if isinstance(cell, float) else [str(cell)]
