"""One data file, read whole for learning or in pieces for predicting."""

import contextlib
import itertools
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from rulekit.data.cells import MISSING_NUMBERS, read_column
from rulekit.data.column import Kind
from rulekit.data.options import DataOptions
from rulekit.data.screening import MAX_COLUMNS
from rulekit.data.spelling import Spelling, parse_number
from rulekit.data.table import Table
from rulekit.errors import InputError, did_you_mean
from rulekit.reading import formats
from rulekit.reading.grid import Grid

_SUFFIXES = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".basket", ".baskets"], "basket"),
    ".arff": "arff",
}
_CELLS_A_PIECE = 500_000
_MAX_BASKET_CELLS = 2_000_000_000


def read_table(
    path: str | os.PathLike[str],
    target: str | None = None,
    *,
    weights: npt.ArrayLike | None = None,
    types: Mapping[str, Kind] | None = None,
    **options: Any,
) -> Table:
    """Read a CSV, TSV, Excel, Parquet, ARFF or basket file. The other arguments are those of `Table`."""
    file = DataFile(Path(path), DataOptions.checked(target=target, **options))
    frame = file.whole(as_text=types or ())
    try:
        table = Table(frame, weights=weights, types=types, spelling=file.spelling, **file.options.model_dump())
    except InputError as error:  # the wrong sheet or a skipped line may be why a column is not there
        raise InputError(" ".join([str(error), *file.notes])) from None
    table.path, table.file_notes = file.path, file.notes
    return table


class DataFile:
    """A file's rows, with what reading them reveals: `notes` for the user, and the file's `spelling`."""

    def __init__(self, path: Path, options: DataOptions) -> None:
        if not path.exists():
            near = (other.name for other in path.parent.iterdir()) if path.parent.is_dir() else ()
            hint = did_you_mean(path.name, near)
            raise InputError(f"There is no file {path}.{hint if hint.endswith('?') else ''}")
        self.path, self.options = path, options
        self.format = options.format or _SUFFIXES.get(Path(path.name.lower().removesuffix(".gz")).suffix, "csv")
        self.spelling = Spelling(options.decimal, options.date_order)
        self.notes: list[str] = []
        if options.sheet and self.format != "excel":
            raise InputError(f"'sheet' applies to workbooks, and {path} is not one.")
        if options.separator and self.format not in ("csv", "basket"):
            raise InputError(f"'separator' applies to text files, and {path} is {self.format}.")

    def pieces(self, items: Iterable[str] = ()) -> Iterator[pd.DataFrame]:
        """The rows, a bounded number at a time and with cells unchanged. There is at least one piece.

        Baskets come as a column of booleans for each of `items`.
        """
        if self.format == "parquet":
            yield from formats.parquet_frames(self.path, 50_000)
        elif self.format == "basket":
            yield from basket_pieces(self._baskets(), items)
        else:
            for names, cells in self._text_pieces():
                grid = np.array(cells, object).reshape(-1, len(names))
                yield pd.DataFrame(grid, columns=names, dtype=object, copy=False)

    def whole(self, as_text: Collection[str] = ()) -> pd.DataFrame:
        """All rows. Columns of numbers are typed here, to save memory, but for those in `as_text`."""
        if self.format == "basket":
            baskets = list(self._baskets())
            return _basket_frame(baskets, sorted(set().union(*baskets)))
        if self.format == "parquet":
            return pd.concat(self.pieces(), ignore_index=True)
        joined: dict[str, list[str]] = {}  # an eighth of the memory of a string for each cell
        for names, cells in self._text_pieces():
            for position, name in enumerate(names):
                text = "\0".join([*cells[position :: len(names)], ""])
                if text.count("\0") * len(names) != len(cells):
                    raise InputError(f"The column {name!r} of {self.path} holds a NUL byte, so the file is damaged.")
                joined.setdefault(name, []).append(text)
        self.options = self.options.for_columns(joined)
        columns = {name: self._compact(name, "".join(joined.pop(name)), name in as_text) for name in list(joined)}
        return pd.DataFrame(columns, copy=False)

    def _text_pieces(self) -> Iterator[tuple[list[str], list[str]]]:
        """The header, with the cells of some rows in one flat list."""
        names, rows = self._text_rows()
        size = max(_CELLS_A_PIECE // len(names), 1) * len(names)
        return ((names, cells) for cells in _batches(itertools.chain.from_iterable(rows), size))

    def _text_rows(self) -> tuple[list[str], Iterable[list[str]]]:
        if self.format == "arff":
            names, rows, nominal = formats.arff_cells(self.path, self.options)
            self.options = self.options.model_copy(update={"nominal": (*self.options.nominal, *nominal)})
            return names, rows
        if self.format == "excel":
            grid = Grid(
                formats.sheet_lines(self.path, self.options, self.spelling, self.notes), str(self.path), self.notes
            )
        else:
            grid = Grid(formats.delimited_lines(self.path, self.options, self.spelling), str(self.path), self.notes)
            self.spelling.learn_decimal(set(itertools.islice(itertools.chain(*grid.sample), 20_000)))
        if len(grid.names) - len(self.options.ignore) > MAX_COLUMNS + 2:
            raise InputError(
                f"{self.path} has {len(grid.names):,} columns, past the limit of {MAX_COLUMNS:,}. Use 'ignore'."
            )
        return grid.names, grid

    def _baskets(self) -> Iterator[set[str]]:
        for _, cells in formats.delimited_lines(self.path, self.options, self.spelling, baskets=True):
            if basket := {cell.strip() for cell in cells} - {""}:
                yield basket

    def _compact(self, name: str, joined: str, as_text: bool) -> "pd.Series[Any]":
        """A column of text, as numbers where that loses nothing."""
        codes, distinct = pd.factorize(np.array(joined.split("\0")[:-1], object))
        if name == self.options.target or name in self.options.nominal:
            distinct = _labels(distinct, self.options, is_target=name == self.options.target)
        elif not (as_text or name in self.options.ignore or re.search(r"\x000\d", "\0" + joined)):  # an id such as 007
            column = read_column(name, pd.Series(distinct, dtype=object), self.options, self.spelling)
            if column.kind == "number":
                return pd.Series(column.data[codes])
        return pd.Series(distinct[codes], dtype=object)  # equal cells share one string


def basket_pieces(baskets: Iterable[set[str]], items: Iterable[str]) -> Iterator[pd.DataFrame]:
    """Baskets as frames with a column of booleans for each of `items`."""
    names = list(dict.fromkeys(items))
    return (_basket_frame(batch, names) for batch in _batches(baskets, _CELLS_A_PIECE // max(len(names), 10)))


def _batches(things: Iterable[Any], size: int) -> Iterator[list[Any]]:
    """Lists of `size` things, and at least one list."""
    things = iter(things)
    yield list(itertools.islice(things, size))
    yield from iter(lambda: list(itertools.islice(things, size)), [])


def _basket_frame(baskets: list[set[str]], items: list[str]) -> pd.DataFrame:
    if len(items) > MAX_COLUMNS or len(baskets) * len(items) > _MAX_BASKET_CELLS:
        raise InputError(
            f"{len(baskets):,} baskets of {len(items):,} different items are past the limit of {MAX_COLUMNS:,} "
            f"items and {_MAX_BASKET_CELLS:,} cells. Check 'separator', or remove rare items from the file."
        )
    position = {item: index for index, item in enumerate(items)}
    cells = np.zeros((len(baskets), len(items)), bool, order="F")
    for row, basket in enumerate(baskets):
        cells[row, [position[item] for item in basket if item in position]] = True
    return pd.DataFrame(cells, columns=items, copy=False)


def _labels(distinct: Iterable[str], options: DataOptions, is_target: bool) -> npt.NDArray[Any]:
    """Labels as numbers or booleans if they would be written back exactly as they came, and else as text."""
    texts = [text.strip() for text in distinct]
    present = set(texts) - {"", *options.missing}
    spelled_out = {text for text in present if text.lower() not in MISSING_NUMBERS}
    if is_target and spelled_out and all(parse_number(text, ".") is not None for text in spelled_out):
        present = spelled_out
    values: dict[str, Any] = {text: text for text in present}
    for convert in (int, float, {"True": True, "False": False}.__getitem__):
        with contextlib.suppress(ValueError, KeyError):
            typed = {text: convert(text) for text in present}
            same = all(str(value) == text and abs(value) < 2**53 for text, value in typed.items())
            if same or (is_target and convert is float and len(set(typed.values())) < len(typed)):  # 1 and 1.0
                values = typed
                break
    return np.array([values.get(text) for text in texts], object)
