"""What every engine offers. Queries are written once, with Narwhals, and an adapter adds the little that it lacks."""

import abc
import contextlib
import enum
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import narwhals as nw
import numpy as np
import pandas as pd

from rulekit.errors import InputError, WholeTableError
from rulekit.logs import MILESTONE, progress_log
from rulekit.reading.frames import from_arrow
from rulekit.reading.origin import Origin

Native: TypeAlias = Any
"""A lazy frame or an expression, of the engine's own library."""
Lazy: TypeAlias = "nw.LazyFrame[Any]"

MODULUS = 2_000_000_011
"""Hashes lie below this prime, so that the product of two fits 64 bits."""
ROWS_A_PIECE = 100_000
FIRST_DAY, LAST_DAY = "0001-01-01", "9999-12-31"
"""What the dates -infinity and infinity are read as. They then compare as they do in their database."""
_FIRST_ROWS, _MOST_FIRST_CELLS = 10_000, 1_000_000
_LIBRARIES = ("duckdb", "_duckdb", "polars", "pyspark", "py4j", "ibis", "psycopg", "sqlite3", "pyarrow", "narwhals")
_LONGEST_REASON = 300


class Stored(enum.Enum):
    """How an engine holds a column."""

    WHOLE = enum.auto()
    FRACTION = enum.auto()
    FLOAT32 = enum.auto()
    BOOLEAN = enum.auto()
    MOMENT = enum.auto()  # a date or a timestamp
    DURATION = enum.auto()
    TEXT = enum.auto()
    MIXED = enum.auto()  # each cell is a number or text, as in SQLite
    CONTAINER = enum.auto()

    @property
    def has_numbers(self) -> bool:
        return self not in (Stored.TEXT, Stored.CONTAINER)


class Engine(abc.ABC):
    """One table. Its columns go by `aliases` in every query, so that no name of the user's is ever parsed.

    `label` is what messages call it, and holds no password.
    """

    name: ClassVar[str]
    has_few_columns: ClassVar[bool] = False
    """Whether a query may have only some 1,600 columns."""
    leaves_out_containers: ClassVar[bool] = False
    """Whether columns of lists are passed over with a note, where memory would ask."""
    shortest_hashed_list: ClassVar[int | None] = None
    """If Narwhals's `is_in` walks through its list here, from what length `among` is quicker."""
    joins_to_lists: ClassVar[bool] = False
    """Whether it looks text up in a list by a join, which shuffles the rows. It then has `among_in_order`."""

    def __init__(self, native: Native, names: Sequence[str], label: str, origin: Origin | None = None) -> None:
        self.names, self.label, self.origin = list(names), label, origin or Origin()
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"The table has more than one column named {repeated[0]!r}.")
        self.aliases = {name: f"c{position}" for position, name in enumerate(names)}
        self.fetched = self.names
        """The columns of `first_rows`, and of `rows` unless others are named."""
        self.hidden: Collection[str] = ()
        """Columns that no query mentions, since the user may have no right to read them."""
        self.narrowings: list[Callable[[Any], nw.Expr]] = []
        """The tests by which `native` has fewer rows than `source`."""
        self.passes = 0
        """How often all rows have been read."""
        self.categories: dict[str, pd.CategoricalDtype] = {}
        """The columns that are declared to hold categories, where the engine does not know it."""
        self.labels: dict[str, dict[str, Any]] = {}
        """For columns of labels in files of text, the value that each text stands for."""
        self.declared: dict[str, Any] = {}
        """The data options that a file itself sets."""
        self._stamps = _stamps(self.origin.parts)
        with self.reading():
            self.native = self.source = self.renamed(native, list(self.aliases.values()))
            self.stored = dict(zip(names, self._stored(), strict=True))

    # What each adapter defines

    @abc.abstractmethod
    def renamed(self, native: Native, names: Sequence[str]) -> Native:
        """With these names for all of its columns, in order."""

    @abc.abstractmethod
    def selected(self, native: Native, kept: Sequence[str], added: Mapping[str, Native]) -> Native:
        """Some of its columns, and new ones."""

    @abc.abstractmethod
    def number(self, name: str) -> Native:
        """A column as numbers, with NULL for NaN. Moments are in microseconds since 1970, as durations are."""

    @abc.abstractmethod
    def text(self, name: str) -> Native:
        """A column as text that is compared letter by letter, whatever its collation."""

    @abc.abstractmethod
    def hashed(self, native: Native, alias: str) -> Native:
        """From 0 to below `MODULUS`, for a column of text."""

    @abc.abstractmethod
    def position(self) -> Native:
        """A different whole number for each row, which is the same whenever the rows come in the same order."""

    def among(self, alias: str, texts: Sequence[str]) -> Native:
        """Whether a column of text holds one of these. Only an engine with `shortest_hashed_list` is asked."""
        raise NotImplementedError

    def among_in_order(self, native: Native, alias: str, texts: Sequence[str]) -> Native:
        raise NotImplementedError

    def cell(self, name: str) -> Native | None:
        """A column as it is to be fetched, if not as it is stored."""
        return None

    def gathered(self, frame: Lazy) -> Lazy:
        """A query that keeps few of the rows, in whatever order is quickest to fetch."""
        return frame

    @abc.abstractmethod
    def _stored(self) -> list[Stored]: ...

    @abc.abstractmethod
    def _pieces(self, native: Native) -> Iterator[pd.DataFrame]:
        """At least one."""

    @property
    def native_columns(self) -> list[str]:
        """The aliases that queries may use, and any column that the adapter keeps for itself."""
        return [alias for name, alias in self.aliases.items() if name not in self.hidden]

    def replace_rows(self, native: Native) -> None:
        self.native = native
        vars(self).pop("first_rows", None)

    # Reading

    @property
    def notices_changes(self) -> bool:
        """Whether every pass makes sure by itself that the rows are as they were, as it can for files."""
        return bool(self._stamps)

    def pieces(self, frame: Lazy, purpose: str) -> Iterator[pd.DataFrame]:
        """The result of a query that reads all rows. There is at least one piece."""
        self.passes += 1
        self.announce(f"Pass {self.passes} over {self.label}: {purpose}")
        with self.reading():
            yield from self._pieces(frame.to_native())
        self._refuse_changed_files()

    def announce(self, message: str) -> None:
        progress_log.info("%s", message, extra=MILESTONE)

    def all_cells(self, names: Sequence[str] | None = None) -> Lazy:
        """These columns, to be fetched and then given to `as_table`."""
        forms = {self.aliases[name]: self.cell(name) for name in names or self.fetched}
        added = {alias: form for alias, form in forms.items() if form is not None}
        frame: Lazy = nw.from_native(self.selected(self.native, [each for each in forms if each not in added], added))
        return frame

    def as_table(self, piece: pd.DataFrame) -> pd.DataFrame:
        """Fetched cells, in the table's order and under its names. Other columns are left out."""
        columns = {name: piece[alias] for name, alias in self.aliases.items() if alias in piece}
        for name, cells in columns.items():
            if self.stored[name] is Stored.DURATION and cells.dtype.kind != "m":
                columns[name] = pd.to_timedelta(cells.astype("Int64"), unit="us")
            elif name in self.categories:
                columns[name] = _as_categories(name, cells, self.categories[name])
            elif name in self.labels:
                codes, texts = pd.factorize(cells)
                values = np.array([*map(self.labels[name].__getitem__, texts), None], object)
                columns[name] = pd.Series(values[codes], cells.index, object)
        return pd.DataFrame(columns, copy=False)

    def rows(self, purpose: str, names: Sequence[str] | None = None) -> Iterator[pd.DataFrame]:
        """The rows themselves, a piece at a time."""
        with self.reading():
            yield from map(self.as_table, self.pieces(self.all_cells(names), purpose))

    @cached_property
    def first_rows(self) -> pd.DataFrame:
        """A few, to see how cells are written. That is no pass."""
        with self.reading():
            return self.as_table(joined(self._pieces(self.all_cells().head(self._most_first_rows).to_native())))

    @property
    def is_tiny(self) -> bool:
        """Whether `first_rows` are all the rows."""
        return len(self.first_rows) < self._most_first_rows

    @property
    def _most_first_rows(self) -> int:
        return max(min(_FIRST_ROWS, _MOST_FIRST_CELLS // len(self.names)), 1)

    def changed(self) -> InputError:
        return WholeTableError(
            f"The rows of {self.label} changed while they were being read, so the counts would not agree. "
            "Run again on a copy or a snapshot that stays as it is."
        )

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Around any use of the engine: turns its library's errors into one message."""
        try:
            yield
        except Exception as error:
            if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            if type(error).__module__.partition(".")[0] not in _LIBRARIES and not isinstance(error, OSError):
                raise
            self._refuse_changed_files()
            raise InputError(self._failure(error)) from error

    def _failure(self, error: Exception) -> str:
        return f"{self.name} could not read {self.label}: {reason(error)}"

    def _refuse_changed_files(self) -> None:
        if _stamps(self.origin.parts) != self._stamps:
            raise self.changed()


def arrow_pieces(reader: Any) -> Iterator[pd.DataFrame]:
    """At least one."""
    is_empty = True
    for batch in reader:
        is_empty = False
        yield from_arrow(batch)
    if is_empty:
        yield from_arrow(reader.schema.empty_table())


def relation_pieces(relation: Native) -> Iterator[pd.DataFrame]:
    """Of a DuckDB relation, whose query starts only when the first is asked for."""
    yield from arrow_pieces(relation.to_arrow_reader(ROWS_A_PIECE))


def heeding_ctrl_c(pieces: Iterator[pd.DataFrame], cancel: Callable[[], None] | None) -> Iterator[pd.DataFrame]:
    """The same pieces, made on another thread. Without `cancel`, an interrupted query runs on to its end."""
    thread = ThreadPoolExecutor(1)
    try:
        while (piece := thread.submit(next, pieces, None).result()) is not None:
            yield piece
    except BaseException as error:
        if cancel is not None and not isinstance(error, Exception | GeneratorExit):
            cancel()
        raise
    finally:
        thread.shutdown(wait=False)


def inferred(cells: Sequence[Any]) -> "pd.Series[Any]":
    """Python's own values as a column. Whole numbers stay exact beside a null."""
    column = pd.Series(cells, dtype=object)
    typed = column.infer_objects()
    return column if typed.dtype.kind == "f" and pd.api.types.infer_dtype(column) == "integer" else typed


def joined(pieces: Iterator[pd.DataFrame]) -> pd.DataFrame:
    """Pieces as one frame. Each may know other categories."""
    first, *others = pieces
    whole = pd.concat([first, *filter(len, others)], ignore_index=True) if others else first
    lost = [name for name in first if first[name].dtype == "category" and whole[name].dtype != "category"]
    return whole.astype(dict.fromkeys(lost, "category")) if lost else whole


def reason(error: BaseException) -> str:
    """The start of a library's message, which may go on with the query or a stack of calls."""
    lines = (line.strip() for line in str(error).splitlines())
    telling = (line for line in lines if line and not line.startswith(("An error occurred while calling", "at ")))
    return next(telling, type(error).__name__)[:_LONGEST_REASON]


def _as_categories(name: str, cells: "pd.Series[Any]", declared: pd.CategoricalDtype) -> "pd.Series[Any]":
    if declared.ordered and not cells.dropna().isin(declared.categories).all():
        raise InputError(f"The parts do not agree on the order of the values of {name!r}. Give it under 'order'.")
    return cells.astype(declared)


def _stamps(files: Sequence[Path]) -> list[tuple[int, int] | None]:
    stamps: list[tuple[int, int] | None] = []
    for file in files:
        status = file.stat() if file.exists() else None
        stamps.append(status and (status.st_size, status.st_mtime_ns))
    return stamps
