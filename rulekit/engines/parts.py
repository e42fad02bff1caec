"""Files as one table of embedded DuckDB. Parquet is read in place, and text from a temporary copy as Parquet."""

import dataclasses
import glob
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from rulekit.engines.duck import DuckDb, Session, quoted
from rulekit.engines.engine import Engine, reason
from rulekit.errors import InputError, plural
from rulekit.logs import MILESTONE, progress_log
from rulekit.reading.blocks import numbered_columns
from rulekit.reading.files import DataFile
from rulekit.reading.options import DataOptions
from rulekit.reading.origin import Origin

_MOST_ROWS_A_PART = 2**33
_OWN_COLUMNS = {"file_index", "file_row_number"}  # DuckDB gives these of each row, unless the table has such names
_UNNAMED_INDEX = "__index_level_"  # as pandas saves one
_CELLS_A_ROW_GROUP = 5_000_000
_TO_MICROSECONDS = {"s": "* 1000000", "ms": "* 1000", "us": "", "ns": "// 1000"}


def of_parquet(parts: Sequence[Path], label: str) -> Engine:
    schemas = list(map(_schema, parts))
    for part, schema in zip(parts, schemas, strict=True):
        _refuse_other_columns(parts[0], schemas[0].names, part, schema.names)
    _refuse_other_types(parts, schemas)
    engine = _engine(Session(), parts, schemas, label, Origin(parts[0], parts=tuple(parts)))
    engine.categories = dict(_categories(parts[0], schemas[0]))
    return engine


def of_text(parts: Sequence[Path], label: str, options: DataOptions) -> Engine:
    """The reader of small files makes the copy, so titles, separators and encodings mean what they mean there."""
    session, files = Session(), [DataFile(part, options) for part in parts]
    copy, writer, rows = Path(session.folder.name, "rows.parquet"), None, 0
    progress_log.info("Copying %s to a temporary file", label, extra=MILESTONE)
    try:
        for file in files:
            for table in _row_groups(file):
                writer = writer or pq.ParquetWriter(copy, table.schema, store_schema=False, write_statistics=False)
                _refuse_other_columns(parts[0], writer.schema.names, file.path, table.column_names)
                writer.write_table(table.select(writer.schema.names))
                rows += len(table)
                progress_log.info("Copying %s to a temporary file: %s", label, plural(rows, "row"))
        assert writer is not None
        writer.close()
    except OSError as error:
        raise InputError(
            f"Cannot copy {label} to {copy.parent}: {reason(error)}. Set TMPDIR to a larger disk."
        ) from None
    notes = [note for file in files for note in file.origin.notes]
    origin = dataclasses.replace(files[0].origin, notes=notes, parts=tuple(parts))
    engine = _engine(session, [copy], [_schema(copy)], label, origin)
    engine.declared = {"ignore": files[0].options.ignore} if files[0].options.ignore != options.ignore else {}
    return engine


def _engine(session: Session, parts: Sequence[Path], schemas: Sequence[Any], label: str, origin: Origin) -> Engine:
    files = ", ".join(quoted(glob.escape(str(part))) for part in parts)
    differ = any(schema != schemas[0] for schema in schemas)
    source = f"read_parquet([{files}], union_by_name = {differ})"
    names = session.connection.sql(f"FROM {source}").columns
    own = [*schemas[0].names, *names[len(schemas[0]) :]]  # DuckDB renames those that differ only in letter case
    columns = {name: f"#{place}" for place, name in enumerate(own, 1) if not name.startswith(_UNNAMED_INDEX)}
    for field in schemas[0]:
        if pa.types.is_duration(field.type):  # which Parquet stores as a plain number
            columns[field.name] = f"to_microseconds({columns[field.name]} {_TO_MICROSECONDS[field.type.unit]})"
    position = f"CAST(file_index AS BIGINT) * {_MOST_ROWS_A_PART} + file_row_number"
    position = "row_number() OVER ()" if _OWN_COLUMNS & set(map(str.lower, names)) else position
    relation = session.connection.sql(f"SELECT {', '.join([*columns.values(), position])} FROM {source}")
    return DuckDb(relation, label, origin, session, list(columns))


def _schema(part: Path) -> Any:
    try:
        return pq.read_schema(part)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{part} is truncated, damaged or not Parquet: {reason(error)}") from None


def _refuse_other_columns(first: Path, expected: Sequence[str], part: Path, found: Sequence[str]) -> None:
    for name in sorted(set(expected) ^ set(found)):
        if not name.startswith(_UNNAMED_INDEX):
            holder, lacker = (first, part) if name in expected else (part, first)
            raise InputError(f"The parts have different columns: {holder} has {name!r}, and {lacker} does not.")


def _refuse_other_types(parts: Sequence[Path], schemas: Sequence[Any]) -> None:
    """Whole numbers in one part and fractions in another are all numbers, and a column of blanks has no type."""
    seen: dict[str, tuple[str, Path]] = {}
    for part, schema in zip(parts, schemas, strict=True):
        for field in (field for field in schema if not pa.types.is_null(field.type)):
            kind, holder = seen.setdefault(field.name, (_family(field.type), part))
            if kind != _family(field.type):
                raise InputError(
                    f"The parts have different columns: {field.name!r} holds {kind} in {holder}, and "
                    f"{_family(field.type)} in {part}."
                )


def _family(dtype: Any) -> str:
    types = pa.types
    if types.is_dictionary(dtype):
        return _family(dtype.value_type)
    if types.is_integer(dtype) or types.is_floating(dtype) or types.is_decimal(dtype):
        return "numbers"
    if types.is_date(dtype) or types.is_timestamp(dtype):
        return "dates"
    return "text" if "string" in str(dtype) else str(dtype)


def _categories(part: Path, schema: Any) -> Iterator[tuple[str, pd.CategoricalDtype]]:
    for field in schema:
        if pa.types.is_dictionary(field.type) and not field.type.ordered:
            yield field.name, pd.CategoricalDtype()
        elif pa.types.is_dictionary(field.type):
            with pq.ParquetFile(part) as file:
                yield field.name, file.read_row_group(0, [field.name]).to_pandas()[field.name].dtype


def _row_groups(file: DataFile) -> Iterator[Any]:
    """At least one."""
    names, blocks = file.blocks()
    schema = pa.schema([(name, pa.string()) for name in names])
    batches: list[Any] = []
    cells = 0
    for block, columns in numbered_columns(blocks, range(len(names)), len(names)):
        batches.append(
            pa.record_batch([pa.array(each.distinct, pa.string()).take(each.codes) for each in columns], schema)
        )
        cells += len(block.numbers) * len(names)
        if cells >= _CELLS_A_ROW_GROUP:
            yield pa.Table.from_batches(batches, schema)
            batches, cells = [], 0
    yield pa.Table.from_batches(batches, schema)
