"""One data file, read whole for learning or in pieces for predicting."""

import itertools
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rulekit.errors import InputError, did_you_mean, listed
from rulekit.reading.arff import read_arff
from rulekit.reading.arrow import feather_frame, parquet_frames
from rulekit.reading.baskets import signs
from rulekit.reading.baskets.lines import FindSeparator
from rulekit.reading.blocks import Block, blocks_of, numbered_columns, peek
from rulekit.reading.compact import ChooseRows, Gatherer, TypedFrame, compact
from rulekit.reading.delimited import delimited_blocks, first_lines, table_separator
from rulekit.reading.frames import named_frame
from rulekit.reading.grid import CELLS_A_PIECE, MAX_COLUMNS, ROW_NAMES, SAMPLE_LINES, Grid
from rulekit.reading.number_text import decimal_shown
from rulekit.reading.options import DataOptions, spelled_as_in
from rulekit.reading.origin import Origin
from rulekit.reading.records import LINE_SUFFIXES, json_frame
from rulekit.reading.statistical import read_sas, read_spss, read_stata
from rulekit.reading.text import PACKED_SUFFIXES, unpacked_name
from rulekit.reading.workbook import SheetNumber, sheet_lines

_SUFFIXES = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".basket", ".baskets"], "basket"),
    **dict.fromkeys([".json", *LINE_SUFFIXES], "json"),
    **dict.fromkeys([".feather", ".arrow", ".arrows", ".ipc"], "feather"),
    **dict.fromkeys([".sas7bdat", ".xpt", ".xport"], "sas"),
    **dict.fromkeys([".sav", ".zsav", ".por"], "spss"),
    ".dta": "stata",
    ".arff": "arff",
}
_UNREAD_SUFFIXES = {
    **dict.fromkeys([".rds", ".rda", ".rdata"], "a file of R"),
    **dict.fromkeys([".pkl", ".pickle", ".joblib"], "a pickle, and opening one can run any code"),
    **dict.fromkeys([".npy", ".npz"], "a file of NumPy"),
    **dict.fromkeys([".h5", ".hdf5"], "HDF5"),
    **dict.fromkeys([".mdb", ".accdb"], "a database of Access"),
    **dict.fromkeys([".pdf", ".docx", ".html", ".htm", ".xml"], "a document"),
    **dict.fromkeys([".tar", ".tgz", ".7z", ".rar", ".zst"], "a kind of archive that must first be unpacked"),
    ".mat": "a file of MATLAB",
    ".orc": "ORC",
    ".avro": "Avro",
    ".numbers": "a file of Apple's Numbers",
}
_READERS = {"sas": read_sas, "spss": read_spss}
_TYPED_FORMATS = ("parquet", "json", "feather", "stata", "sas", "spss")
_BINARY_FORMATS = ("excel", "parquet", "feather", "stata", "sas", "spss")
_FORMATS_OF_OPTION = {
    "sheet": ("excel",),
    "separator": ("csv", "basket"),
    "header": ("csv", "excel", "basket"),
    "footer": ("csv", "excel", "basket"),
}
_TYPED_ROWS_A_PIECE = 50_000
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
        self.format = options.format or _usual_format(path, options)
        self._is_workbook = (format_by_suffix(path) if self.format == "basket" else self.format) == "excel"
        self.has_types = self.format in _TYPED_FORMATS
        """Whether the file's cells come in `frames`, with their types, and not in `blocks`."""
        self.origin = Origin(path, declares_text=self.has_types or self.format == "arff")
        is_packed = path.suffix.lower() in PACKED_SUFFIXES
        # Parquet that is packed within is often named .parquet.gz.
        if is_packed and self.format in _BINARY_FORMATS and (self.format != "parquet" or path.suffix.lower() == ".zip"):
            raise InputError(f"Only text is read from a packed file, and {path} holds {self.format}. Unpack it first.")
        for option, formats in _FORMATS_OF_OPTION.items():
            is_set = bool(options.footer) if option == "footer" else getattr(options, option) is not None
            if is_set and ("excel" if self._is_workbook else self.format) not in formats:
                raise InputError(f"{option!r} applies to {listed(formats)} files, and {path} is {self.format}.")

    @property
    def holds_baskets(self) -> bool:
        return self.format == "basket" or self.options.item is not None

    def names(self) -> list[str]:
        """The names of a table's columns."""
        return [str(name) for name in next(self.frames(1)).columns] if self.has_types else self.blocks()[0]

    def frames(self, rows: int | None, columns: list[str] | None = None) -> Iterator[pd.DataFrame]:
        """Of a file that `has_types`: frames of so many rows or, with None, one of all. There is at least one."""
        if self.format == "parquet":
            yield from parquet_frames(self.path, rows, columns)
            return
        frame = self._frame if columns is None else self._frame[columns]
        size = rows or len(frame) or 1
        for start in range(0, len(frame) or 1, size):
            yield frame.iloc[start : start + size].reset_index(drop=True)

    def pieces(self) -> Iterator[pd.DataFrame]:
        """A table's rows, a bounded number at a time and with cells unchanged. There is at least one piece."""
        if self.has_types:
            yield from self.frames(_TYPED_ROWS_A_PIECE)
            return
        names, blocks = self.blocks()
        for cells in _in_pieces(blocks, max(CELLS_A_PIECE // len(names), 1) * len(names)):
            grid = np.fromiter(cells, object, len(cells)).reshape(-1, len(names))
            yield pd.DataFrame(grid, columns=names, dtype=object, copy=False)

    def whole(self, untouched: Collection[str] = (), chosen: ChooseRows | None = None) -> TypedFrame:
        """All of a table's rows. Columns of numbers are typed here, to save memory, but for the `untouched`.

        Rows that are not `chosen` are dropped before any cell is typed. The index keeps the positions of the others.
        """
        if self.has_types:
            (frame,) = self.frames(None)
            frame = named_frame(frame, None)
            kept = chosen(frame.__getitem__, list(frame.columns)) if chosen else None
            return TypedFrame(frame if kept is None else frame[kept], {})
        names, blocks = self.blocks(asks=not untouched)
        columns = {name: Gatherer(all_text=self.format == "csv") for name in names}
        for _, of_block in numbered_columns(blocks, range(len(names)), len(names)):
            for column, cells in zip(columns.values(), of_block, strict=True):
                column.add(cells)
        self.options = self.options.for_columns(columns)
        kept = chosen(lambda name: columns[name].raw(), names) if chosen else None
        return compact(columns, self.options, self.origin, {spelled_as_in(columns, name) for name in untouched}, kept)

    def lines(self, find_separator: FindSeparator) -> Iterator[Block]:
        """Every line of a text file or a sheet."""
        if self._is_workbook:
            return blocks_of(sheet_lines(self.path, self.options.sheet, self.origin))
        return delimited_blocks(self.path, self.options, self.origin, find_separator)

    def blocks(self, asks: bool = False) -> tuple[list[str], Iterable[Block]]:
        """The header, and the rows under it. With `asks`, lines that look like baskets are refused."""
        names, blocks = self._arff_blocks() if self.format == "arff" else self._grid_blocks(asks)
        if len(names) - len(self.options.ignore) > MAX_COLUMNS + 2:  # the target and the weight are not counted
            raise InputError(
                f"{self.path} has {len(names):,} columns, past the limit of {MAX_COLUMNS:,}. Use 'ignore'."
            )
        return names, blocks

    @cached_property
    def _frame(self) -> pd.DataFrame:
        """All rows of a format that is read only whole."""
        path, encoding = self.path, self.options.encoding
        if encoding is not None and self.format in ("feather", "stata"):
            raise InputError(f"The format of {path} settles its encoding, so leave out 'encoding'.")
        if self.format in ("json", "feather"):
            return named_frame(json_frame(path, encoding) if self.format == "json" else feather_frame(path), None)
        found = read_stata(path) if self.format == "stata" else _READERS[self.format](path, encoding)
        self._declare(missing=(*self.options.missing, *found.missing(self.options)))
        return found.frame()

    def _grid_blocks(self, asks: bool) -> tuple[list[str], Iterable[Block]]:
        first, rest = peek(self.lines(table_separator), SAMPLE_LINES)
        if asks:
            signs.ask_about_lines([cells for _, cells in first], self.options, str(self.path))
        if self._may_lack_header and self.options.header is None:
            self._declare(header=any(cell.startswith("column_") for _, cells in first[:1] for cell in cells))
        grid = Grid(itertools.chain([Block.of(first)], rest), self.options, self.origin)
        texts = (cell for row in grid.sample for cell in row if not isinstance(cell, SheetNumber))
        self.origin.decimal = decimal_shown(set(itertools.islice(texts, _SAMPLE_CELLS)))
        if grid.has_row_names and ROW_NAMES not in (*self.options.keep, self.options.target):
            self._declare(ignore=tuple(dict.fromkeys([*self.options.ignore, ROW_NAMES])))
        return grid.names, map(_with_numbers, grid) if self._is_workbook else grid

    def _arff_blocks(self) -> tuple[list[str], Iterable[Block]]:
        arff = read_arff(self.path, self.options.encoding)
        if len(set(arff.names)) < len(arff.names):
            raise InputError(f"{self.path} declares {max(arff.names, key=arff.names.count)!r} more than once.")
        self._declare(nominal=tuple(dict.fromkeys([*self.options.nominal, *arff.nominal])))
        if arff.weights is None:
            return arff.names, blocks_of(enumerate(arff.rows, 1))
        if self.options.count != _ARFF_WEIGHT:
            if self.options.weight not in (None, _ARFF_WEIGHT):
                raise InputError(f"The rows of {self.path} have weights of their own, so leave out 'weight'.")
            self._declare(weight=_ARFF_WEIGHT)
        rows = ([*row, weight] for row, weight in zip(arff.rows, arff.weights, strict=True))
        return [*arff.names, _ARFF_WEIGHT], blocks_of(enumerate(rows, 1))

    def _declare(self, **options: Any) -> None:
        self.options = self.options.model_copy(update=options)


def format_by_suffix(path: Path) -> str:
    return _SUFFIXES.get(suffix_of(path), "csv")


def suffix_of(path: Path) -> str:
    """In lower case. Of a packed file, that of the file within."""
    return Path(unpacked_name(path).lower()).suffix


def _usual_format(path: Path, options: DataOptions) -> str:
    """Tables are saved as .dat too, so there the content decides. A file with a column of items is a table."""
    if what := _UNREAD_SUFFIXES.get(suffix_of(path)):
        raise InputError(f"rulekit does not read {path}, which is {what}. Give the table as CSV or Parquet.")
    found = format_by_suffix(path)
    if suffix_of(path) == ".dat" and options.header is None and signs.is_fimi(first_lines(path, options, SAMPLE_LINES)):
        found = "basket"
    return "csv" if found == "basket" and options.item is not None else found


def _with_numbers(block: Block) -> Block:
    cells = [cell.value if isinstance(cell, SheetNumber) else cell for cell in block.cells]
    return block._replace(cells=cells)


def _in_pieces(blocks: Iterable[Block], size: int) -> Iterator[list[Any]]:
    """Their cells in lists of that size, but for the last. There is at least one."""
    held: list[Any] = []
    for block in blocks:
        held += block.cells
        while len(held) > size:
            yield held[:size]
            del held[:size]
    yield held
