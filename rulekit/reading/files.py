"""One data file, read whole for learning or in pieces for predicting."""

import contextlib
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rulekit.errors import InputError, did_you_mean
from rulekit.reading.arff import read_arff
from rulekit.reading.baskets import basket_frame, basket_of, basket_pieces, batches
from rulekit.reading.cells import CellReader
from rulekit.reading.delimited import delimited_lines
from rulekit.reading.grid import CELLS_A_PIECE, MAX_COLUMNS, ROW_NAMES, Grid
from rulekit.reading.number_text import MISSING_WORDS, decimal_shown, parse_number
from rulekit.reading.options import DataOptions, spelled_as_in
from rulekit.reading.origin import Origin
from rulekit.reading.parquet import parquet_frames
from rulekit.reading.workbook import SheetNumber, sheet_lines
from rulekit.values import Array, value_text

_SUFFIXES = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".basket", ".baskets"], "basket"),
    ".arff": "arff",
}
_FORMATS_OF_OPTION = {
    "sheet": ("excel",),
    "separator": ("csv", "basket"),
    "header": ("csv", "excel"),
    "footer": ("csv", "excel"),
}
_PARQUET_ROWS_A_PIECE = 50_000
_SAMPLE_CELLS = 20_000
_ARFF_WEIGHT = "instance_weight"


class DataFile:
    """A file's rows. Reading them fills in `origin`, and adds to `options` what the file itself declares."""

    def __init__(self, path: Path, options: DataOptions, may_lack_header: bool = False) -> None:
        """With `may_lack_header`, a first row is data unless it names the columns as `header=false` would."""
        if not path.exists():
            near = (other.name for other in path.parent.iterdir()) if path.parent.is_dir() else ()
            hint = did_you_mean(path.name, near)
            raise InputError(f"There is no file {path}.{hint if hint.endswith('?') else ''}")
        self.path, self.options, self._may_lack_header = path, options, may_lack_header
        self.format = options.format or format_by_suffix(path)
        self.origin = Origin(path, declares_text=self.format in ("parquet", "arff"))
        for option, formats in _FORMATS_OF_OPTION.items():
            is_set = bool(options.footer) if option == "footer" else getattr(options, option) is not None
            if is_set and self.format not in formats:
                raise InputError(f"{option!r} applies to {' and '.join(formats)} files, and {path} is {self.format}.")

    def pieces(self, items: Iterable[str] = ()) -> Iterator[pd.DataFrame]:
        """The rows, a bounded number at a time and with cells unchanged. There is at least one piece.

        Baskets come as a column of booleans for each of `items`.
        """
        if self.format == "parquet":
            yield from parquet_frames(self.path, _PARQUET_ROWS_A_PIECE)
        elif self.format == "basket":
            yield from basket_pieces(self._baskets(), items)
        else:
            for names, cells in self._flat_pieces():
                grid = np.array(cells, object).reshape(-1, len(names))
                yield pd.DataFrame(grid, columns=names, dtype=object, copy=False)

    def whole(self, untouched: Collection[str] = ()) -> pd.DataFrame:
        """All rows. Columns of numbers are typed here, to save memory, but for the `untouched`."""
        if self.format == "basket":
            baskets = list(self._baskets())
            return basket_frame(baskets, sorted(set().union(*baskets)))
        if self.format == "parquet":
            (frame,) = parquet_frames(self.path, None)
            return frame
        parts: dict[str, list[Any]] = {}
        for names, cells in self._flat_pieces():
            for position, name in enumerate(names):
                column = cells[position :: len(names)]
                parts.setdefault(name, []).append(self._joined(name, column) if self.format == "csv" else column)
        self.options = self.options.for_columns(parts)
        untouched = {spelled_as_in(parts, name) for name in untouched}
        columns = {name: self._compact(name, parts.pop(name), name in untouched) for name in list(parts)}
        return pd.DataFrame(columns, copy=False)

    def _flat_pieces(self) -> Iterator[tuple[list[str], list[Any]]]:
        """The header, with the cells of some rows in one flat list."""
        names, rows = self._arff_rows() if self.format == "arff" else self._grid_rows()
        if len(names) - len(self.options.ignore) > MAX_COLUMNS + 2:  # the target and the weight are not counted
            raise InputError(
                f"{self.path} has {len(names):,} columns, past the limit of {MAX_COLUMNS:,}. Use 'ignore'."
            )
        size = max(CELLS_A_PIECE // len(names), 1) * len(names)
        return ((names, cells) for cells in batches(itertools.chain.from_iterable(rows), size))

    def _grid_rows(self) -> tuple[list[str], Iterable[Sequence[Any]]]:
        if self.format == "excel":
            lines = sheet_lines(self.path, self.options.sheet, self.origin)
        else:
            lines = delimited_lines(self.path, self.options, self.origin)
        if self._may_lack_header and self.options.header is None:
            first = list(itertools.islice(lines, 1))
            self._declare(header=any(cell.startswith("column_") for _, cells in first for cell in cells))
            lines = itertools.chain(first, lines)
        grid = Grid(lines, self.options, self.origin)
        texts = (cell for row in grid.sample for cell in row if not isinstance(cell, SheetNumber))
        self.origin.decimal = decimal_shown(set(itertools.islice(texts, _SAMPLE_CELLS)))
        if grid.has_row_names and ROW_NAMES not in (*self.options.keep, self.options.target):
            self._declare(ignore=tuple(dict.fromkeys([*self.options.ignore, ROW_NAMES])))
        if self.format == "excel":
            return grid.names, ([cell.value if isinstance(cell, SheetNumber) else cell for cell in row] for row in grid)
        return grid.names, grid

    def _arff_rows(self) -> tuple[list[str], Iterable[Sequence[Any]]]:
        arff = read_arff(self.path, self.options.encoding)
        if len(set(arff.names)) < len(arff.names):
            raise InputError(f"{self.path} declares {max(arff.names, key=arff.names.count)!r} more than once.")
        self._declare(nominal=tuple(dict.fromkeys([*self.options.nominal, *arff.nominal])))
        if arff.weights is None:
            return arff.names, arff.rows
        if self.options.count != _ARFF_WEIGHT:
            if self.options.weight not in (None, _ARFF_WEIGHT):
                raise InputError(f"The rows of {self.path} have weights of their own, so leave out 'weight'.")
            self._declare(weight=_ARFF_WEIGHT)
        return [*arff.names, _ARFF_WEIGHT], (
            [*row, weight] for row, weight in zip(arff.rows, arff.weights, strict=True)
        )

    def _declare(self, **options: Any) -> None:
        self.options = self.options.model_copy(update=options)

    def _baskets(self) -> Iterator[set[str]]:
        lines = delimited_lines(self.path, self.options, self.origin, baskets=True)
        return filter(None, (basket_of(cells) for _, cells in lines))

    def _joined(self, name: str, cells: list[str]) -> str:
        """One text for many cells, which takes an eighth of the memory."""
        text = "\0".join([*cells, ""])
        if text.count("\0") != len(cells):
            raise InputError(f"The column {name!r} of {self.path} holds a NUL byte, so the file is damaged.")
        return text

    def _compact(self, name: str, parts: list[Any], untouched: bool) -> "pd.Series[Any]":
        """A column, as numbers where that loses nothing."""
        all_text = self.format == "csv"  # so there is no None to keep, which is slow to look for
        cells = "".join(parts).split("\0")[:-1] if all_text else list(itertools.chain(*parts))
        codes, distinct = pd.factorize(np.fromiter(cells, object, len(cells)), use_na_sentinel=all_text)
        options = self.options
        untouched = untouched or name in options.order or name in options.ignore
        if not untouched and (options.holds_labels(name, len(distinct)) or name in options.nominal):
            distinct = _labels(distinct, options, is_target=name == options.target)
        elif not untouched and not _has_leading_zeros(distinct):
            column = CellReader(name, options, self.origin).read(pd.Series(distinct, dtype=object))
            if column.kind == "number":
                return pd.Series(column.data[codes])
        return pd.Series(distinct[codes], dtype=object)  # equal cells share one string


def format_by_suffix(path: Path) -> str:
    return _SUFFIXES.get(Path(path.name.lower().removesuffix(".gz")).suffix, "csv")


def _has_leading_zeros(cells: Array) -> bool:
    """As an id such as 007 has, which a report may have to repeat."""
    return re.search(r"\x000\d", "\0" + "\0".join(map(str, cells))) is not None


def _labels(distinct: Iterable[object], options: DataOptions, is_target: bool) -> Array:
    """Labels as numbers or booleans if they would be written back exactly as they came, and else as text."""
    texts = [value_text(cell).strip() for cell in distinct]
    present = set(texts) - {"", *options.missing}
    spelled_out = {text for text in present if text.lower() not in MISSING_WORDS}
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
