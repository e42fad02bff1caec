"""The cells of a file, gathered into columns that take little memory."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from rulekit.reading.arrow_text import byte_at, slices
from rulekit.reading.blocks import RawCells, as_list, as_series, joined, numbered
from rulekit.reading.bulk import MANY_CELLS
from rulekit.reading.cells import CellReader, Cells
from rulekit.reading.number_text import is_missing_word, parse_number, zeros_tell_apart
from rulekit.reading.options import DataOptions
from rulekit.reading.origin import Origin
from rulekit.threads import in_parallel
from rulekit.values import LARGEST_EXACT, Array, value_text

_CELLS_AN_ENTRY = 3  # with fewer, finding equal cells takes longer than reading each
_FEWEST_CELLS_TO_JUDGE = 2000  # in a shorter block, even a few hundred values would hardly repeat
_FEW_ENTRIES = 1000  # for so few, a call of Arrow costs more than it saves

ChooseRows: TypeAlias = Callable[[Callable[[str], "pd.Series[Any]"], list[str]], Array]
"""Given a way to get one column's raw cells, and the names, it marks the rows to keep."""


class TypedFrame(NamedTuple):
    """A file's rows, with those of its columns that were typed on the way."""

    frame: pd.DataFrame
    typed: dict[str, Cells]
    is_packed: bool = False
    """Whether its categorical columns only save memory, and stand for their `unpacked` cells."""


class Packed(NamedTuple):
    """Some cells, as `entries` and each cell's position among those. With no `codes`, each cell has its own entry."""

    codes: Array | None
    entries: RawCells

    @property
    def size(self) -> int:
        return len(self.entries if self.codes is None else self.codes)

    def cells(self) -> RawCells:
        return self.entries if self.codes is None else _taken(self.entries, self.codes)


class Gatherer:
    """One column, a block at a time. Equal cells of a block share an entry, for as long as that pays."""

    def __init__(self) -> None:
        self._parts: list[Packed] = []
        self._repeats = True

    @staticmethod
    def of(cells: RawCells) -> "Gatherer":
        result = Gatherer()
        result.add(result.packed(cells))
        return result

    def packed(self, cells: RawCells) -> Packed:
        """For `add`. Any thread may call this."""
        if isinstance(cells, list):
            codes, entries = numbered(cells)
        elif self._repeats:
            encoded = cells.dictionary_encode()
            codes, entries = np.asarray(encoded.indices), encoded.dictionary
            if len(cells) >= _FEWEST_CELLS_TO_JUDGE and len(entries) > len(cells) // _CELLS_AN_ENTRY:
                self._repeats = False
                return Packed(None, cells)
        else:
            return Packed(None, cells)
        return Packed(codes.astype(np.min_scalar_type(len(entries))), entries)

    def add(self, cells: Packed) -> None:
        self._parts.append(cells)

    def __len__(self) -> int:
        return sum(part.size for part in self._parts)

    def entries(self) -> RawCells:
        """Those of all blocks, so some may repeat."""
        entries = joined([part.entries for part in self._parts])
        return as_list(entries) if len(entries) < _FEW_ENTRIES else entries

    def spread(self, of_entries: Array) -> Array:
        """For each cell, what its entry has."""
        if all(part.codes is None for part in self._parts):
            return of_entries
        result, row, entry = np.empty(len(self), of_entries.dtype), 0, 0
        for part in self._parts:
            own, room = of_entries[entry : entry + len(part.entries)], result[row : row + part.size]
            if part.codes is None:
                room[:] = own
            else:
                own.take(part.codes, out=room, mode="clip")  # the default mode would make a copy first
            row, entry = row + part.size, entry + len(part.entries)
        return result

    def keep(self, marks: Array) -> None:
        """Only the cells that are marked, and no entry of the others."""
        entries = self.entries()
        codes, used = pd.factorize(self.spread(np.arange(len(entries)))[marks])
        self._parts = [Packed(codes, _taken(entries, used))]

    def raw(self) -> "pd.Series[Any]":
        """The cells, packed. Very many different ones, such as ids, stay in Arrow instead."""
        entries = self.entries()
        if isinstance(entries, list) or len(entries) <= max(MANY_CELLS, len(self) // _CELLS_AN_ENTRY):
            return self.standing_for(*numbered(entries))
        return as_series(joined([part.cells() for part in self._parts]))

    def standing_for(self, codes: Array, values: list[Any]) -> "pd.Series[Any]":
        """Packed cells, of which each has the value at its entry's code."""
        places, distinct = pd.factorize(np.fromiter(values, object, len(values)))
        places = places.astype(np.min_scalar_type(-len(distinct) - 2))
        dtype = pd.CategoricalDtype(pd.Index(distinct, dtype=object))
        return pd.Series(pd.Categorical.from_codes(self.spread(places[codes]), dtype=dtype, validate=False), copy=False)


def _taken(cells: RawCells, places: Array) -> RawCells:
    return [cells[place] for place in places.tolist()] if isinstance(cells, list) else cells.take(places)


def unpacked(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    """Equal cells share one string, and a missing label is None."""
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        return cells
    values = np.append(cells.cat.categories.to_numpy(), np.array([None]))
    return pd.Series(values[cells.cat.codes.to_numpy()], cells.index, dtype=object, copy=False)


def read_packed(reader: CellReader, cells: "pd.Series[Any]") -> Cells:
    """What the reader makes of the `unpacked` cells, from one of each."""
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        return reader.read(cells)
    typed = reader.read(unpacked(distinct := cells.drop_duplicates()))
    of_codes = np.zeros(len(cells.cat.categories) + 1, typed.data.dtype)
    of_codes[distinct.cat.codes.to_numpy()] = typed.data
    return dataclasses.replace(typed, data=of_codes[cells.cat.codes.to_numpy()])


def compact(
    columns: dict[str, Gatherer],
    options: DataOptions,
    origin: Origin,
    untouched: Collection[str],
    kept: Array | None = None,
) -> TypedFrame:
    """Columns become numbers where that loses nothing. The others keep their cells, and may be typed as well.

    Only the rows that `kept` marks are typed, and the index has their positions among all. `columns` is used up.
    """

    def column(name: str) -> tuple["pd.Series[Any]", Cells | None]:
        gathered = columns.pop(name)
        if kept is not None:
            gathered.keep(kept)
        entries = gathered.entries()
        if name in untouched or name in options.order or name in options.ignore:
            return gathered.raw(), None
        if name in options.nominal or _holds_labels(name, entries, options):
            codes, distinct = numbered(entries)
            labels = _labels(distinct, options.missing_in(name), is_target=name == options.target)
            return gathered.standing_for(codes, labels), None
        if _spelling_matters(entries):
            return gathered.raw(), None
        cells = CellReader(name, options, origin).read(as_series(entries))
        if cells.kind == "number" and cells.unit is None:
            return pd.Series(gathered.spread(cells.data), copy=False), None
        return gathered.raw(), dataclasses.replace(cells, data=gathered.spread(cells.data))

    names = list(columns)
    is_long = len(columns[names[0]]) >= MANY_CELLS  # else the threads would only wait for each other
    done = in_parallel(column, names, ahead=len(names)) if is_long else map(column, names)
    results = dict(zip(names, done, strict=True))
    frame = pd.DataFrame({name: raw for name, (raw, _) in results.items()}, copy=False)
    if kept is not None:
        frame.index = pd.Index(np.flatnonzero(kept))
    return TypedFrame(frame, {name: cells for name, (_, cells) in results.items() if cells is not None}, is_packed=True)


def as_labels(name: str, cells: list[Any], options: DataOptions, origin: Origin) -> "pd.Series[Any]":
    """The raw cells of a target or a nominal column, with the types that a file of just those would give them."""
    return unpacked(compact({name: Gatherer.of(cells)}, options, origin, untouched=()).frame[name])


def _holds_labels(name: str, cells: RawCells, options: DataOptions) -> bool:
    """Its first cells clear most columns of numbers."""
    counts = (len(numbered(some).distinct) for some in (cells[:MANY_CELLS], cells))
    return options.holds_labels(name) and all(options.holds_labels(name, count) for count in counts)


def _spelling_matters(cells: RawCells) -> bool:
    """A report may have to repeat an id such as 007, and saved rules may name a dot as a value of text."""
    if isinstance(cells, list):
        return re.search(r"\x00( ?0\d|(\.|\\N)\x00)", "\0" + "\0".join([*map(str, cells), ""])) is not None
    for texts in slices(cells):
        first, second = byte_at(texts, 0), byte_at(texts, 1)
        may_match = ((first == ord("0")) & (second >= ord("0"))) | (first == ord(".")) | (first == ord("\\"))
        may_match |= (first == ord(" ")) & (second == ord("0"))  # as after the comma of a typed file
        if may_match.any() and _spelling_matters(as_list(texts.filter(may_match))):
            return True
    return False


def _labels(distinct: Iterable[object], missing: Iterable[str], is_target: bool) -> list[Any]:
    """Labels as numbers or booleans if they would be written back exactly as they came, and else as text."""
    texts = [value_text(cell).strip() for cell in distinct]
    present = set(texts) - {"", *missing}
    spelled_out = {text for text in present if not is_missing_word(text)}
    if is_target and spelled_out and all(parse_number(text, ".") is not None for text in spelled_out):
        present = spelled_out
    values: dict[str, Any] = {text: text for text in present}
    for convert in (int, float, {"True": True, "False": False}.__getitem__):
        with contextlib.suppress(ValueError, KeyError):
            typed = {text: convert(text) for text in present}
            same = all(str(value) == text and abs(value) < LARGEST_EXACT for text, value in typed.items())
            are_twins = convert is float and len(set(typed.values())) < len(typed)  # 1 and 1.0
            if same or (is_target and are_twins and not zeros_tell_apart(present)):
                values = typed
                break
    return [values.get(text) for text in texts]
