"""Which data is in an engine, and opening it. No engine's library is loaded until one is."""

import gzip
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rulekit.engines import folders
from rulekit.engines.addresses import Address, address_in
from rulekit.errors import InputError, needs_extra
from rulekit.reading.files import DATABASE_SUFFIXES, format_by_suffix
from rulekit.reading.options import DataOptions
from rulekit.reading.readers.base import given_file_options

if TYPE_CHECKING:
    from rulekit.engines.engine import Engine

MOST_CELLS = 100_000_000
"""Of a file that is read into memory by default. Learning from so many takes about 3 GB."""

_SMALL_FILE = 2**20  # bytes. Even Parquet seldom packs `MOST_CELLS` into so few
_SMALL_TEXT = 64 * 2**20  # bytes, which are quicker to read whole than to copy
_BYTES_TO_JUDGE = 2**20
_LAZY_LIBRARIES = {"duckdb": "duckdb", "_duckdb": "duckdb", "polars": "polars", "pyspark": "spark", "ibis": "ibis"}


def lazy_library(rows: object) -> str | None:
    """The library of a frame whose rows are not in memory."""
    library = _LAZY_LIBRARIES.get(type(rows).__module__.partition(".")[0])
    if library is None:
        return None
    import narwhals

    return library if isinstance(narwhals.from_native(rows, pass_through=True), narwhals.LazyFrame) else None


def engine_for(data: object, options: DataOptions, *, streams_text: bool = False) -> "Engine | None":
    """None for rows in memory, and for a file that is read without an engine.

    With `streams_text`, the caller can take a text file of any size in pieces.
    """
    if (address := address_in(data)) is not None:
        engine = _of_address(address, options)
    elif isinstance(data, str | os.PathLike) and _is_database(Path(data), options):
        engine = _of_database(Path(data), options)
    elif options.table is not None:
        raise InputError("'table' names a table of a database, and these rows are not in one.")
    elif isinstance(data, str | os.PathLike):
        return _of_files(Path(data), options, streams_text)
    elif library := lazy_library(data):
        engine = _of_frame(data, library)
    else:
        return None
    _refuse_options([*given_file_options(options), *(["format"] if options.format else [])], engine.label)
    return engine


def files_of(data: object) -> list[Path]:
    """The files that some data stands for, which no output may overwrite."""
    if (address := address_in(data)) is not None:
        return [_file_at(address)] if address.scheme in ("duckdb", "sqlite") else []
    if not isinstance(data, str | os.PathLike):
        return []
    parts = folders.parts_of(Path(data))
    return list(parts.files) if parts and parts.files else [Path(data)]


def _of_frame(frame: Any, library: str) -> "Engine":
    if library == "duckdb":
        from rulekit.engines.duck import DuckDb

        return DuckDb(frame)
    if library == "polars":
        from rulekit.engines.polars import Polars

        return Polars(frame)
    if library == "spark":
        from rulekit.engines.spark import Spark

        return Spark(frame)
    if (backend := frame.get_backend().name) == "postgres":
        from rulekit.engines.postgres import Postgres

        return Postgres(frame)
    from rulekit.engines.ibis import Ibis, IbisOnDuckDb, Sqlite

    return {"duckdb": IbisOnDuckDb, "sqlite": Sqlite}.get(backend, Ibis)(frame)


def _of_address(address: Address, options: DataOptions) -> "Engine":
    from rulekit.engines import databases

    if address.scheme in ("postgresql", "postgres"):
        return databases.of_postgres(address._replace(scheme="postgresql"), options.table)
    if address.scheme in ("duckdb", "sqlite"):
        return _of_database(_file_at(address), options)
    raise InputError(
        f"rulekit opens addresses that start with postgresql://, and not {address.scheme}://. In Python, open it "
        "with Ibis, DuckDB, polars or Spark, and give rulekit that table."
    )


def _file_at(address: Address) -> Path:
    """As SQLAlchemy writes it: three slashes before a relative path, and four before an absolute one."""
    return Path(address.rest.removeprefix("/"))


def _is_database(path: Path, options: DataOptions) -> bool:
    is_named_so = path.suffix.lower() in DATABASE_SUFFIXES and options.format is None
    return is_named_so or (options.table is not None and path.is_file())


def _of_database(path: Path, options: DataOptions) -> "Engine":
    from rulekit.engines import databases

    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        with path.open("rb") as file:
            start = file.read(16)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if start.startswith(b"SQLite format 3"):
        return databases.of_sqlite(path, options.table)
    if start[8:12] == b"DUCK":
        return databases.of_duckdb(path, options.table)
    advice = "Leave out 'table'." if options.table is not None else "If it is text, set 'format' to csv."
    raise InputError(f"{path} is neither a DuckDB nor a SQLite database. {advice}")


def _of_files(path: Path, options: DataOptions, streams_text: bool) -> "Engine | None":
    if (parts := folders.parts_of(path)) is not None:
        parts, kind = folders.checked(parts, options)
    else:
        parts, kind = folders.Parts(path, path.parent, [path]), options.format or format_by_suffix(path)
        if not path.is_file() or (streams_text and kind != "parquet") or not _is_large(path, options, kind):
            return None
    with needs_extra(None, "Reading data in parts, or past the size of memory,"):
        from rulekit.engines.parts import of_parquet, of_text
    if kind == "csv":
        return of_text(parts, options)
    _refuse_options(given_file_options(options), str(path))
    return of_parquet(parts, options)


def _is_large(path: Path, options: DataOptions, kind: str) -> bool:
    """With `sample`, a file that would fit is still not worth reading whole. Baskets take little room as they are."""
    size, is_asked = path.stat().st_size, options.sample is not None
    if options.sample == "all" or (options.item is not None and options.basket is None):
        return False
    if kind == "parquet":
        return is_asked or (size > _SMALL_FILE and _parquet_cells(path) > MOST_CELLS)
    is_table = kind == "csv" and ".dat" not in path.suffixes
    return is_table and size > _SMALL_TEXT and (is_asked or _text_cells(path, size) > MOST_CELLS)


def _parquet_cells(path: Path) -> int:
    import pyarrow.parquet

    try:
        about = pyarrow.parquet.read_metadata(path)
    except (pyarrow.ArrowException, OSError):  # which reading it will explain
        return 0
    return int(about.num_rows * about.num_columns)


def _text_cells(path: Path, size: int) -> float:
    """Judged by its start."""
    with path.open("rb") as file:
        try:
            start = (gzip.GzipFile(fileobj=file) if path.suffix.lower() == ".gz" else file).read(_BYTES_TO_JUDGE)
        except (OSError, EOFError):  # which reading it will explain
            return 0
        return (max(map(start.count, b",;\t|")) + start.count(b"\n")) * size / file.tell()


def _refuse_options(given: list[str], label: str) -> None:
    if given:
        raise InputError(f"{given[0]!r} says how to read a file of text or a workbook, and {label} is neither.")
