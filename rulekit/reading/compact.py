"""The cells of a file, gathered into columns that take little memory."""

import contextlib
import dataclasses
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulekit.reading.blocks import RawCells, as_series, joined, numbered
from rulekit.reading.bulk import MANY_CELLS
from rulekit.reading.cells import CellReader, Cells
from rulekit.reading.number_text import is_missing_word, parse_number, zeros_tell_apart
from rulekit.reading.options import DataOptions
from rulekit.reading.origin import Origin
from rulekit.threads import in_parallel
from rulekit.values import LARGEST_EXACT, Array, value_text

_CELLS_AN_ENTRY = 3  # with fewer, finding equal cells takes longer than reading each
_FEWEST_CELLS_TO_JUDGE = 2000

ChooseRows: TypeAlias = Callable[[Callable[[str], "pd.Series[Any]"], list[str]], Array]
"""Given a way to get one column's raw cells, and the names, it marks the rows to keep."""


class TypedFrame(NamedTuple):
    """A file's rows, with those of its columns that were typed on the way."""

    frame: pd.DataFrame
    typed: dict[str, Cells]


class Packed(NamedTuple):
    """Some cells, as `entries` and each cell's position among those. With no `codes`, each cell has its own entry."""

    codes: Array | None
    entries: RawCells

    @property
    def size(self) -> int:
        return len(self.entries if self.codes is None else self.codes)

    def cells(self) -> RawCells:
        return self.entries if self.codes is None else _taken(self.entries, self.codes)

    def spread(self, of_entries: Array) -> Array:
        """For each cell, what its entry has."""
        return of_entries if self.codes is None else of_entries.take(self.codes)

    def chosen(self, marks: Array) -> "Packed":
        codes, used = pd.factorize(self.spread(np.arange(len(self.entries)))[marks])
        return Packed(codes, _taken(self.entries, used))

    def as_objects(self) -> "pd.Series[Any]":
        """Equal cells share one string."""
        codes, distinct = numbered(self.entries)
        cells = np.fromiter(distinct, object, len(distinct))[codes]
        return pd.Series(self.spread(cells), dtype=object, copy=False)

    def raw(self) -> "pd.Series[Any]":
        """Very many different cells, such as ids, stay in Arrow."""
        if isinstance(self.entries, list) or len(self.entries) <= max(MANY_CELLS, self.size // _CELLS_AN_ENTRY):
            return self.as_objects()
        return as_series(self.cells())


def _taken(cells: RawCells, places: Array) -> RawCells:
    return [cells[place] for place in places.tolist()] if isinstance(cells, list) else cells.take(places)


class Gatherer:
    """One column, a block at a time. Equal cells of a block are kept once, for as long as that pays."""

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

    def raw(self) -> "pd.Series[Any]":
        """The cells so far, which stay here too."""
        self.add(self.emptied())
        return self._parts[0].raw()

    def emptied(self) -> Packed:
        """All the cells. An entry may repeat."""
        parts, self._parts = self._parts, []
        if len(parts) == 1:
            return parts[0]
        sizes = [part.size for part in parts]
        if sum(len(part.entries) for part in parts) > sum(sizes) // 2:
            return Packed(None, joined([part.cells() for part in parts]))
        codes, row, entry = np.empty(sum(sizes), np.intp), 0, 0
        for part, size in zip(parts, sizes, strict=True):
            own = np.arange(size) if part.codes is None else part.codes
            np.add(own, entry, out=codes[row : row + size], dtype=np.intp)
            row, entry = row + size, entry + len(part.entries)
        return Packed(codes, joined([part.entries for part in parts]))


def compact(
    columns: dict[str, Gatherer],
    options: DataOptions,
    origin: Origin,
    untouched: Collection[str],
    kept: Array | None = None,
) -> TypedFrame:
    """Columns become numbers where that loses nothing. The others keep their cells, and may be typed as well.

    Only the rows that `kept` marks are typed, and the index has their positions among all.
    """

    def column(name: str) -> tuple["pd.Series[Any]", Cells | None]:
        packed = columns[name].emptied()
        packed = packed if kept is None else packed.chosen(kept)
        if name in untouched or name in options.order or name in options.ignore:
            return packed.raw(), None
        if name in options.nominal or (options.holds_labels(name) and _holds_labels(name, packed.entries, options)):
            codes, distinct = numbered(packed.entries)
            labels = _labels(distinct, options.missing_in(name), is_target=name == options.target)
            return pd.Series(packed.spread(labels[codes]), dtype=object, copy=False), None
        if _spelling_matters(packed.entries):
            return packed.raw(), None
        cells = CellReader(name, options, origin).read(as_series(packed.entries))
        if cells.kind == "number" and cells.unit is None:
            return pd.Series(packed.spread(cells.data), copy=False), None
        return packed.raw(), dataclasses.replace(cells, data=packed.spread(cells.data))

    results = dict(zip(columns, in_parallel(column, columns, ahead=len(columns)), strict=True))
    frame = pd.DataFrame({name: raw for name, (raw, _) in results.items()}, copy=False)
    if kept is not None:
        frame.index = pd.Index(np.flatnonzero(kept))
    return TypedFrame(frame, {name: cells for name, (_, cells) in results.items() if cells is not None})


def _holds_labels(name: str, cells: RawCells, options: DataOptions) -> bool:
    """Its first cells clear most columns of numbers."""
    return all(options.holds_labels(name, len(numbered(some).distinct)) for some in (cells[:MANY_CELLS], cells))


def _spelling_matters(cells: RawCells) -> bool:
    """A report may have to repeat an id such as 007, and saved rules may name a dot as a value of text."""
    if isinstance(cells, list):
        cells = pa.array([cell for cell in cells if isinstance(cell, str)], pa.string())
    # Only these can match, and comparing is far quicker than a pattern.
    is_padded = pc.and_(pc.greater_equal(cells, "00"), pc.less(cells, "0:"))
    is_short = pc.less_equal(pc.binary_length(cells), 2)
    return bool(pc.any(is_padded).as_py() or pc.any(pc.is_in(cells.filter(is_short), pa.array([".", "\\N"]))).as_py())


def _labels(distinct: Iterable[object], missing: Iterable[str], is_target: bool) -> Array:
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
    return np.array([values.get(text) for text in texts], object)
