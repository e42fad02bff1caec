"""One data file, read by the reader of its format: whole for learning, or in pieces for predicting."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rulekit.discovery.guard import guarded, misbehaved
from rulekit.discovery.hooks import hookimpl
from rulekit.discovery.registry import Entry, current_registry
from rulekit.errors import InputError, did_you_mean, listed
from rulekit.reading.baskets import signs
from rulekit.reading.baskets.lines import FindSeparator
from rulekit.reading.blocks import BLOCKS_AHEAD, Block, ColumnBlock, reuse_freed_blocks
from rulekit.reading.compact import ChooseRows, Gatherer, Packed, TypedFrame, compact, unpacked
from rulekit.reading.delimited import first_lines
from rulekit.reading.frames import is_frame, named_frame
from rulekit.reading.grid import CELLS_A_PIECE, MAX_COLUMNS, SAMPLE_LINES
from rulekit.reading.numbers import widened
from rulekit.reading.options import DataOptions, spelled_as_in
from rulekit.reading.readers.arff import ArffReader
from rulekit.reading.readers.arrow import TYPED_ROWS_A_PIECE, FeatherReader, ParquetReader
from rulekit.reading.readers.base import BlockReader, Reader, frames_of
from rulekit.reading.readers.grids import BasketReader, CsvReader, ExcelReader, GridReader, decimal_of
from rulekit.reading.readers.json import JsonReader
from rulekit.reading.readers.statistical import SasReader, SpssReader, StataReader
from rulekit.reading.text import PACKED_SUFFIXES, unpacked_name
from rulekit.threads import in_parallel
from rulekit.values import Array, value_text

DATABASE_SUFFIXES = (".db", ".db3", ".ddb", ".duckdb", ".sqlite", ".sqlite3")
RESERVED_SUFFIXES = (*PACKED_SUFFIXES, *DATABASE_SUFFIXES)
"""The host opens these files before it asks any reader."""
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


@hookimpl
def rulekit_readers() -> Iterator[type[Reader]]:
    yield from (CsvReader, BasketReader, ExcelReader, ArffReader, ParquetReader, FeatherReader, JsonReader)
    yield from (StataReader, SasReader, SpssReader)


class DataFile:
    """A file's rows. Reading them fills in `origin`, and adds to `options` what the file itself declares."""

    def __init__(self, path: Path, options: DataOptions, may_lack_header: bool = False) -> None:
        """With `may_lack_header`, a first row is data unless it names the columns as `header=false` would."""
        if not path.exists():
            near = (other.name for other in path.parent.iterdir()) if path.parent.is_dir() else ()
            hint = did_you_mean(path.name, near)
            raise InputError(f"There is no file {path}.{hint if hint.endswith('?') else ''}")
        self.path, self.format = path, options.format or _usual_format(path, options)
        is_sheet_of_baskets = self.format == "basket" and suffix_of(path) in ExcelReader.suffixes
        self._entry = current_registry().find("excel" if is_sheet_of_baskets else self.format, "reader")
        with guarded(self._entry, names_mistakes=False):
            self._reader: Reader = self._entry.component(path, options)
            self._reader.check()
            self.origin = self._reader.origin
        if isinstance(self._reader, GridReader):
            self._reader.may_lack_header = may_lack_header
        self.has_types = self._reader.has_types
        """Whether the file's cells come in `frames`, with their types, and not in `blocks`."""

    @property
    def options(self) -> DataOptions:
        return self._reader.options

    @options.setter
    def options(self, options: DataOptions) -> None:
        self._reader.options = options

    @property
    def holds_baskets(self) -> bool:
        return self.format == "basket" or self.options.item is not None

    @property
    def numbered_by(self) -> str:
        """What the numbers of `blocks` count."""
        return "line" if isinstance(self._reader, GridReader) else "data row"

    def names(self) -> list[str]:
        """The names of a table's columns."""
        return [str(name) for name in next(self.frames(1)).columns] if self.has_types else self.blocks()[0]

    def frames(self, rows: int | None, columns: list[str] | None = None) -> Iterator[pd.DataFrame]:
        """Of a file that `has_types`: frames of at most so many rows or, with None, one of all. There is always one."""
        if isinstance(self._reader, ParquetReader):
            return self._reader.frames(rows, columns)
        frames = (frame if columns is None else frame[columns] for frame in self._read())
        return _at_most(frames, rows) if rows else iter([_joined(list(frames))])

    def pieces(self, wanted: Callable[[list[str]], list[str]] | None = None) -> Iterator[pd.DataFrame]:
        """A table's rows, a bounded number at a time and with cells unchanged. There is at least one piece.

        `wanted` chooses among the names of the columns. If it chooses none, all come, since they show the rows.
        """
        if self.has_types:
            yield from self.frames(TYPED_ROWS_A_PIECE, (wanted(self.names()) or None) if wanted else None)
            return
        names, blocks = self.blocks()
        chosen = (wanted(names) if wanted else None) or names
        places = {name: place for place, name in enumerate(names)}
        narrowed = (ColumnBlock(block.numbers, [block.columns[places[name]] for name in chosen]) for block in blocks)
        yield from frames_of(chosen, narrowed, CELLS_A_PIECE)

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
        columns = {name: Gatherer() for name in names}
        reuse_freed_blocks()

        def packed(block: ColumnBlock) -> list[Packed]:
            return list(map(Gatherer.packed, columns.values(), block.columns))

        for of_block in in_parallel(packed, blocks, BLOCKS_AHEAD):
            for column, cells in zip(columns.values(), of_block, strict=True):
                column.add(cells)
        self.options = self.options.for_columns(columns)
        kept = chosen(lambda name: unpacked(columns[name].raw()), names) if chosen else None
        return compact(columns, self.options, self.origin, {spelled_as_in(columns, name) for name in untouched}, kept)

    def lines(self, find_separator: FindSeparator) -> Iterator[Block]:
        """Every line of a file of baskets."""
        assert isinstance(self._reader, GridReader)
        return self._reader.lines(find_separator)

    def blocks(self, asks: bool = False) -> tuple[list[str], Iterable[ColumnBlock]]:
        """The header, and the rows under it. With `asks`, lines that look like baskets are refused."""
        names, blocks = self._reader.blocks(asks) if isinstance(self._reader, BlockReader) else self._read_as_blocks()
        if len(names) - len(self.options.ignore) > MAX_COLUMNS + 2:  # the target and the weight are not counted
            raise InputError(
                f"{self.path} has {len(names):,} columns, past the limit of {MAX_COLUMNS:,}. Use 'ignore'."
            )
        return names, blocks

    def _read(self) -> Iterator[pd.DataFrame]:
        """What the reader gives, held to its contract. There is at least one frame."""
        names: list[str] = []
        with guarded(self._entry, names_mistakes=False):
            given: Any = self._reader.read()
            for piece in [given] if is_frame(given) or not isinstance(given, Iterable) else given:
                frame = _checked_frame(piece, names, self._entry)
                if frame.columns.has_duplicates:
                    raise InputError(f"{self.path} names {frame.columns[frame.columns.duplicated()][0]!r} twice.")
                if len(frame.columns):
                    names = names or list(frame.columns)
                    yield frame if list(frame.columns) == names else frame[names]
        if not names:
            raise InputError(f"{self.path} is empty.")

    def _read_as_blocks(self) -> tuple[list[str], Iterator[ColumnBlock]]:
        frames = self._read()
        first = next(frames)
        names, start = list(first.columns), [first]
        while sum(map(len, start)) < SAMPLE_LINES and (frame := next(frames, None)) is not None:
            start.append(frame)  # so that the size of the reader's pieces changes nothing
        self.origin.decimal = decimal_of(_untyped_cells(_joined(start).head(SAMPLE_LINES)).flat)

        def blocks() -> Iterator[ColumnBlock]:
            done = 0
            for piece in _at_most(itertools.chain(start, frames), max(CELLS_A_PIECE // len(names), 1)):
                numbers = range(done + 1, done + len(piece) + 1)
                yield ColumnBlock(numbers, _untyped_cells(piece).T.tolist())
                done += len(piece)

        return names, blocks()


def _checked_frame(piece: object, names: list[str], entry: Entry) -> pd.DataFrame:
    """`names` are the columns of the earlier pieces. A frame with neither rows nor columns says nothing."""
    if not is_frame(piece):
        raise misbehaved(entry, f"gave {type(piece).__name__}, not a frame.")
    frame = named_frame(piece, None)
    frame.index = pd.RangeIndex(len(frame))
    if names and frame.shape != (0, 0) and (odd := sorted(set(names) ^ set(frame.columns))):
        raise misbehaved(entry, f"gave frames with different columns: only some have {listed(map(repr, odd))}.")
    return frame


def _at_most(frames: Iterable[pd.DataFrame], rows: int) -> Iterator[pd.DataFrame]:
    """The same rows in frames of no more than so many. An empty one comes only if there is no row at all."""
    has_rows, frame = False, pd.DataFrame()
    for frame in frames:
        for start in range(0, len(frame), rows):
            has_rows = True
            yield frame.iloc[start : start + rows].reset_index(drop=True)
    if not has_rows:
        yield frame


def _joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """A column whose type differs between frames keeps each cell as it is, where pandas would round or convert."""
    frames = [frame for frame in frames if len(frame)] or frames[:1]
    if len(frames) == 1:
        return frames[0]
    mixed = {name: object for name in frames[0] if any(each[name].dtype != frames[0][name].dtype for each in frames)}
    return pd.concat([frame.astype(mixed) for frame in frames], ignore_index=True)


def _untyped_cells(frame: pd.DataFrame) -> Array:
    """[row, column], as a sheet would hold them: numbers, and text for all else. A missing cell is blank."""
    grid = np.empty(frame.shape, object)
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype == np.float32:  # as an object, its 0.3 would be 0.30000001
            column = pd.Series(widened(column.to_numpy()))
        cells = np.where(column.isna(), "", column.to_numpy(object))
        grid[:, position] = cells if pd.api.types.infer_dtype(cells) == "string" else list(map(_untyped, cells))
    return grid


def _untyped(cell: object) -> str | float:
    if isinstance(cell, bool) or not isinstance(cell, int | float):
        return value_text(cell)
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def format_by_suffix(path: Path) -> str:
    """The name of the reader that claims the file, and otherwise csv."""
    return _claimed_format(path) or "csv"


def suffix_of(path: Path) -> str:
    """In lower case. Of a packed file, that of the file within."""
    return Path(unpacked_name(path).lower()).suffix


def _claimed_format(path: Path) -> str | None:
    if not suffix_of(path):  # as with a pipe, which need not wait for plugins to be imported
        return None
    registry = current_registry()
    entry = registry.reader_for(unpacked_name(path))
    return None if entry is None else registry.name_of(entry)


def _usual_format(path: Path, options: DataOptions) -> str:
    """Tables are saved as .dat too, so there the content decides. A file with a column of items is a table."""
    found = _claimed_format(path)
    if found is None and (what := _UNREAD_SUFFIXES.get(suffix_of(path))):
        raise InputError(
            f"rulekit does not read {path}, which is {what}. Give the table as CSV or Parquet."
            + current_registry().absences
        )
    if suffix_of(path) == ".dat" and options.header is None and signs.is_fimi(first_lines(path, options, SAMPLE_LINES)):
        found = "basket"
    return "csv" if found is None or (found == "basket" and options.item is not None) else found
