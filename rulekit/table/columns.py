"""The columns of a frame, each typed when it is first asked for, and the reading that this settled on."""

import copy
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from rulekit.errors import InputError, did_you_mean
from rulekit.reading.bands import in_order, is_band
from rulekit.reading.baskets.store import Baskets
from rulekit.reading.cells import CellReader, Cells
from rulekit.reading.compact import read_packed, unpacked
from rulekit.reading.options import COLUMN_OPTIONS, DataOptions, spelled_as_in
from rulekit.reading.origin import Origin
from rulekit.reading.saved import ColumnReading
from rulekit.reading.times import TIME_KINDS
from rulekit.rules.condition import ORDERINGS, Condition
from rulekit.rules.derived import Derived
from rulekit.rules.formulas import cells_of, derived_columns, stored_conditions, stored_names
from rulekit.table.calculating import InMemory, derived_by
from rulekit.table.column import Column
from rulekit.table.cuts import banded
from rulekit.values import Array, value_text

_SPAN_MARGIN = 0.1  # of a column's range, so that new rows just past its ends are not unfamiliar


class Columns:
    """Those in `saved` are read as it says. For the others, the cells decide."""

    baskets: Baskets | None = None

    def __init__(
        self,
        frame: pd.DataFrame,
        options: DataOptions,
        origin: Origin,
        saved: Mapping[str, ColumnReading],
        typed: Mapping[str, Cells] | None = None,
        is_packed: bool = False,
    ) -> None:
        """`typed` and `is_packed` are those of a file's `TypedFrame`."""
        self.frame, self.origin, self._is_packed = frame, origin, is_packed
        self._options, self.saved = options, saved
        self.derived = derived_by(options, frame.columns)
        """The columns of the option `derive`, by name."""
        self._typed = {name: Column(**vars(cells)) for name, cells in (typed or {}).items() if name != options.target}
        self._part_of: tuple[Columns, Array] | None = None
        self.positions: Array | None = None
        """Where each row stood among those that were given, if some have been left out."""
        self.given_rows = len(frame)

    def __getitem__(self, name: str) -> Column:
        name = self.with_formula(name)
        if name not in self._typed:
            self._typed[name] = self._read(name)
        return self._typed[name]

    def with_formula(self, name: str) -> str:
        """The name, which gains its formula if it is that of a derived column and has lost it."""
        return name if isinstance(name, Derived) else self.derived.get(name, name)

    @property
    def names(self) -> Collection[str]:
        return [*self.frame.columns, *self.derived.values()] if self.derived else self.frame.columns

    def whole_frame(self) -> pd.DataFrame:
        frame = self.frame
        if self._is_packed:
            frame = pd.DataFrame({name: unpacked(cells) for name, cells in frame.items()}, copy=False)
        added = {
            name: self[name].data.astype(bool if each.formula.is_truth else float)
            for name, each in self.derived.items()
        }
        return pd.concat([frame, pd.DataFrame(added, frame.index)], axis=1) if added else frame

    def take(self, rows: Array) -> "Columns":
        """Some rows, typed as the whole is."""
        part = self.afresh(self._options, rows)
        part._part_of = self, rows
        return part

    def afresh(self, options: DataOptions, rows: Array | None = None) -> "Columns":
        """All rows or some, whose cells are yet to be read."""
        result = self._unread(options, rows)
        result.given_rows = self.given_rows
        result.positions = self.positions if rows is None else self.row_numbers[rows] - 1
        return result

    @property
    def row_numbers(self) -> Array:
        """What messages call each row: its number among those that were given, from 1."""
        return (np.arange(len(self.frame)) if self.positions is None else self.positions) + 1

    def _unread(self, options: DataOptions, rows: Array | None) -> "Columns":
        frame = self.frame if rows is None else self.frame.iloc[rows]
        return Columns(frame, options, self.origin, self.saved, is_packed=self._is_packed)

    def read_as(self, saved: Mapping[str, ColumnReading]) -> Self:
        """The same columns, but for those that must be read again to agree with `saved`."""
        differing = {name: reading for name, reading in saved.items() if not self._agrees(name, reading)}
        if not differing:
            return self
        result = copy.copy(self)
        result.saved = {**self.saved, **differing}
        result._typed = {
            name: column for name, column in self._typed.items() if differing.keys().isdisjoint(stored_names([name]))
        }
        result._typed |= {name: result._from_frame(name) for name in differing}
        return result

    def reading(self, name: str, may_list_values: Callable[[str], bool]) -> ColumnReading:
        """How the column was read and what it held. Unless it `may_list_values`, no cell can be learned from that."""
        if isinstance(self.with_formula(name), Derived):
            return ColumnReading(kind=self[name].kind)
        column, clues, saved = self[name], self.origin.clues[name], self.saved.get(name)
        has_values = (column.kind == "text" or column.nominal or column.is_flag) and may_list_values(name)
        gaps = [*self._options.missing_in(name), *(saved.missing if saved else ()), *column.gap_words]
        fields: dict[str, Any] = {
            "kind": column.kind,
            "missing": tuple(dict.fromkeys(gaps)),
            "bands": column.bands,
            "unit": column.unit,
            "order": tuple(map(str, column.order)) or None,
            "values": column.levels if has_values and np.isfinite(column.distinct).all() else None,
            "had_missing": column.has_missing,
            "exact": saved is not None and saved.exact,
        }
        if column.kind == "number":
            fields |= {"percent": clues.percent, "bare_percent": clues.bare_percent, "span": span_of(column)}
            fields |= {"infinities": infinities_of(column), "marks": clues.dressing}
            if saved is not None and saved.percent is not None:
                fields["percent"] = saved.percent  # the scale that these cells were brought to
            if clues.decimal is not None:
                origin = self.origin
                fields |= {"decimal": clues.decimal, "separator": origin.separator, "file_decimal": origin.decimal}
        elif column.kind == "date":
            fields["date_order"] = clues.date_order or self._options.date_order
        return ColumnReading.model_validate(fields)

    def _read(self, name: str) -> Column:
        if self._part_of is None:
            return self._from_frame(name)
        whole, rows = self._part_of
        return whole[name].take(rows)

    def _from_frame(self, name: str) -> Column:
        if isinstance(name, Derived):
            return InMemory(self._used_in_a_formula, len(self.frame)).column(name)
        known = spelled_as_in(self.frame.columns, name) if name in self.saved else name
        require(self.frame.columns, known, "The table has no column")
        reader = CellReader(name, self._options, self.origin, self.saved.get(name))
        cells = read_packed(reader, self.frame[known]) if self._is_packed else reader.read(self.frame[known])
        column = Column(**vars(cells))
        is_banded = name == self._options.target and name in self._options.cuts
        return banded(column, self._options.cuts[name]) if is_banded else column

    def _used_in_a_formula(self, name: str) -> Column:
        return self[name if name in self.saved else spelled_as_in(self.names, name)]

    def _agrees(self, name: str, saved: ColumnReading) -> bool:
        if self.saved.get(name) == saved or isinstance(self.with_formula(name), Derived):
            return True
        if name not in self.frame.columns or (saved.exact and name in self.saved and not self.saved[name].exact):
            return False
        column, own = self[name], self.saved.get(name)
        if not set(saved.missing) <= {
            *self._options.missing_in(name),
            *(own.missing if own else ()),
            *column.gap_words,
        }:
            return False
        if saved.is_open:
            return True
        if (column.bands, column.unit) != (saved.bands, saved.unit):
            return False
        if saved.lenient:
            return column.kind != "text"
        if column.kind != saved.kind or (saved.order is not None and saved.order != column.order):
            return False
        if column.kind == "text" and saved.values is not None:
            return set(map(value_text, saved.values)).issuperset(map(value_text, column.texts))
        return saved.percent in (None, self.origin.clues[name].percent)


def implied_readings(conditions: Sequence[Condition], options: DataOptions) -> dict[str, ColumnReading]:
    """How to read each stored column behind some conditions, if nothing else is known of it."""
    tests: dict[str, list[Condition]] = {}
    for condition in stored_conditions(conditions):
        tests.setdefault(condition.column, []).append(condition)
    readings = {name: implied_reading(some, options) for name, some in tests.items()}
    formulas = (each.formula for each in derived_columns(conditions))
    uses = dict.fromkeys(use for formula in formulas for use in cells_of(formula) if use[0] in tests)
    for name, kind in sorted(uses, key=lambda use: use[1] is not None):  # those that know their kind have the last word
        values = [str(value) for each in tests[name] for value in each.values]
        if kind is None and readings[name].kind == "text" and None not in map(TIME_KINDS["date"].parse, values):
            kind = "date"  # which `day = '2024-01-31'` alone leaves open
        if kind is not None or not values:
            fields = {"missing": options.missing_in(name), "date_order": options.date_order, "is_open": kind is None}
            readings[name] = ColumnReading.model_validate({"kind": kind or "number", **fields})
    return readings


def implied_reading(conditions: Sequence[Condition], options: DataOptions) -> ColumnReading:
    """How to read a column of which nothing is known but some conditions on it."""
    missing, date_order = options.missing_in(conditions[0].column), options.date_order
    bounds = [condition.value for condition in conditions if condition.op in ORDERINGS]
    values = [value for condition in conditions for value in condition.values]
    if bounds and isinstance(bounds[0], str):
        fitting = (kind for kind, time in TIME_KINDS.items() if all(time.parse(str(v)) is not None for v in bounds))
        kind = next(fitting, "text")
        named_bands = {text for text in map(str, values) if is_band(text)}
        if kind == "text" and named_bands.issuperset(bounds) and conditions[0].column not in options.order:
            order = in_order(named_bands)
            return ColumnReading(kind=kind, missing=missing, order=order, bands=order is not None)
        return ColumnReading(kind=kind, missing=missing, date_order=date_order)
    if not bounds and any(isinstance(value, str) for value in values):
        return ColumnReading(kind="text", missing=missing)
    if any(condition.is_item for condition in conditions):
        return ColumnReading(kind="boolean", missing=missing, item=True)
    are_truths = all(isinstance(value, bool) for value in values)
    return ColumnReading(kind="boolean" if are_truths else "number", missing=missing, lenient=not bounds)


def require(names: Collection[str], name: str, problem: str) -> None:
    if name not in names:
        raise InputError(f"{problem} {name!r}.{did_you_mean(name, names)}")


def with_derived(names: Collection[str], options: DataOptions) -> Collection[str]:
    """The names of stored columns, and then those of the option `derive`, which is checked against them."""
    derived = derived_by(options)
    for name, column in derived.items():
        if spelled_as_in(names, name) in names:
            raise InputError(f"derive: the table already has a column {name!r}. Choose another name.")
        if spelled_as_in([name], options.target or "") == name or name in options.roles:
            raise InputError(f"derive: rules can test {name!r}, but it cannot be the target, weight, group or time.")
        for used in (spelled_as_in(names, each) for each in stored_names([column])):
            require(names, used, f"derive: {name!r} uses the table's columns, and there is no")
            if used == spelled_as_in(names, options.target or ""):
                raise InputError(f"derive: {name!r} uses the target, and so would give it away.")
    return [*names, *derived] if derived else names


def check_names(names: Collection[str], options: DataOptions) -> None:
    """Refuse options that name no column, or that contradict one another."""
    values = dict(options)
    for option in COLUMN_OPTIONS:
        given = values[option]
        for name in [given] if isinstance(given, str) else given or ():
            require(names, name, f"{option}: the table has no column")
    if options.target is not None and options.target in (options.weight, options.count, *options.ignore):
        raise InputError(f"The target {options.target!r} cannot also be ignored, or be the weight or the count.")
    if options.target in options.order:
        raise InputError(f"'order' is for the columns that rules test, and {options.target!r} is the target.")
    if options.target in options.special:
        raise InputError(
            f"special: {options.target!r} is the target. To skip rows with a code, list it under 'missing'."
        )
    if both := options.cuts.keys() & options.bins.keys():
        raise InputError(f"Give {min(both)!r} either cuts or bins, not both.")
    if both := options.order.keys() & set(options.nominal):
        raise InputError(f"{min(both)!r} has an order, so leave it out of 'nominal'.")


def span_of(column: Column) -> tuple[float, float] | None:
    """The range with its margin, rounded outwards to two digits of its width, so that it gives away no cell."""
    finite = column.distinct[np.isfinite(column.distinct)]
    if not len(finite):
        return None
    low, high = float(finite[0]), float(finite[-1])
    width = high - low or abs(high) or 1
    if not 1e-300 < width < 1e300:
        return None
    places = 1 - math.floor(math.log10(width))
    step, margin = 10.0**-places, _SPAN_MARGIN * width
    below, above = math.floor((low - margin) / step), math.ceil((high + margin) / step)
    # Far from zero, floats are coarser than the step, and rounding may land inside the range.
    return min(round(below * step, places), low), max(round(above * step, places), high)


def infinities_of(column: Column) -> tuple[str, ...]:
    return tuple(map(str, column.distinct[np.isinf(column.distinct)].tolist()))
