"""Files as one table of embedded DuckDB. Parquet is read in place, and text from a temporary copy as Parquet.

Each column gets one type for all parts, and SQL by which a part's cells mean what they would alone.
"""

import dataclasses
import datetime
import glob
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from rulekit.engines.duck import DuckDb, Session, quoted
from rulekit.engines.engine import Engine, reason
from rulekit.engines.folders import Parts
from rulekit.errors import InputError, plural
from rulekit.logs import MILESTONE, progress_log
from rulekit.reading.blocks import ColumnBlock
from rulekit.reading.compact import as_labels
from rulekit.reading.files import DataFile
from rulekit.reading.options import DataOptions
from rulekit.reading.origin import Origin

_MOST_ROWS_A_PART = 2**33
_OWN_COLUMNS = {"file_index", "file_row_number"}  # DuckDB gives these of each row, unless the table has such names
_UNNAMED_INDEX = "__index_level_"  # as pandas saves one
_CELLS_A_ROW_GROUP = 5_000_000
_MOST_LABELS = 100_000  # a column with more is refused, or is a number
_WHOLE_KEY = re.compile(r"0|-?[1-9][0-9]{0,17}")

ArrowType: TypeAlias = Any

_MACROS = """
    CREATE MACRO rounded(x, digits) AS CAST(printf('%.' || digits || 'g', x) AS DOUBLE);
    CREATE MACRO step_of_float16(x) AS pow(2, greatest(floor(log2(abs(x))), -14) - 10);
    CREATE MACRO as_float16(x) AS round_even(x / step_of_float16(x), 0) * step_of_float16(x);
    CREATE MACRO widened16(x) AS CASE
        WHEN x = 0 OR NOT isfinite(x) THEN x
        WHEN as_float16(rounded(x, 3)) = x THEN rounded(x, 3)
        WHEN as_float16(rounded(x, 4)) = x THEN rounded(x, 4)
        ELSE rounded(x, 5) END;
    CREATE MACRO widened32(x) AS CASE
        WHEN TRY_CAST(rounded(x, 6) AS FLOAT) = x THEN rounded(x, 6)
        WHEN TRY_CAST(rounded(x, 7) AS FLOAT) = x THEN rounded(x, 7)
        WHEN TRY_CAST(rounded(x, 8) AS FLOAT) = x THEN rounded(x, 8)
        ELSE x END;
"""
"""The last two are `reading.numbers.widened`. A float of 16 bits has 10 after its point, and exponents from -14."""
_MOST_DIGITS = 38  # of DuckDB's decimals
_TO_MICROSECONDS = {"s": "* 1000000", "ms": "* 1000", "us": "", "ns": "// 1000"}


def of_parquet(parts: Parts, options: DataOptions) -> Engine:
    origin = Origin(parts.given, parts=tuple(parts.files), notes=list(parts.notes))
    described = {file: _described(file) for file in parts.files}
    filled = [file for file, (_, rows) in described.items() if rows] or parts.files[:1]  # the others may lack types
    schemas = {file: described[file][0] for file in filled}
    types = _types(schemas)
    for name in types.keys() - options.ignore:
        _refuse_misread_decimals(name, types[name])
    engine = _engine(Session(), schemas, types, parts._replace(files=filled).keys(list(types)), origin)
    for name in types:
        if (categories := _categories_of(name, types[name], name in options.order)) is not None:
            engine.categories[name] = categories
    return engine


def of_text(parts: Parts, options: DataOptions) -> Engine:
    """The reader of small files makes the copy, so titles, separators and encodings mean what they mean there."""
    session, files = Session(), [DataFile(part, options) for part in parts.files]
    copy, rows = Path(session.folder.name, "rows.parquet"), 0
    progress_log.info("Copying %s to a temporary file", parts.given, extra=MILESTONE)
    first_names, first_blocks = files[0].blocks()
    keys = parts.keys(first_names)
    schema = pa.schema([(name, pa.string()) for name in (*first_names, *keys)])
    try:
        with pq.ParquetWriter(copy, schema, store_schema=False, write_statistics=False) as writer:
            for place, file in enumerate(files):
                names, blocks = file.blocks() if place else (first_names, first_blocks)
                _refuse_other_columns(files[0].path, first_names, file.path, names)
                for table in _row_groups(names, blocks):
                    cells = [pa.repeat(pa.scalar(values[place], pa.string()), len(table)) for values in keys.values()]
                    writer.write_table(pa.table([*table.select(first_names).columns, *cells], schema=schema))
                    rows += len(table)
                    progress_log.info("Copying %s to a temporary file: %s", parts.given, plural(rows, "row"))
    except OSError as error:
        raise InputError(
            f"Cannot copy {parts.given} to {copy.parent}: {reason(error)}. Set TMPDIR to a larger disk."
        ) from None
    notes = [*parts.notes, *(note for file in files for note in file.origin.notes)]
    origin = dataclasses.replace(files[0].origin, path=parts.given, notes=notes, parts=tuple(parts.files))
    engine = _engine(session, {copy: schema}, _types({copy: schema}), {}, origin)
    engine.declared = {"ignore": files[0].options.ignore} if files[0].options.ignore != options.ignore else {}
    engine.labels = dict(_labels(engine, options.for_columns(engine.names)))
    return engine


def _labels(engine: Engine, options: DataOptions) -> Iterator[tuple[str, dict[str, Any]]]:
    """Of the target and the nominal columns. As in one small file, they are numbers only if all are written so."""
    named = {options.target, *options.nominal}.difference(options.ignore)
    for name in filter(named.__contains__, engine.names):
        distinct = engine.native.select(engine.aliases[name]).distinct().limit(_MOST_LABELS + 1)
        with engine.reading():
            texts = [text for (text,) in distinct.fetchall() if text is not None]
        if 0 < len(texts) <= _MOST_LABELS and (name in options.nominal or options.holds_labels(name, len(texts))):
            values = as_labels(name, texts, options, engine.origin)
            yield name, dict(zip(texts, values, strict=True))


def _engine(
    session: Session,
    schemas: Mapping[Path, Any],
    types: Mapping[str, Mapping[Path, Any]],
    keys: Mapping[str, Sequence[str | None]],
    origin: Origin,
) -> Engine:
    """DuckDB casts each file's columns to the types of the first. So the first is an empty one with types of ours."""
    common = {name: _common_type(name, of_parts) for name, of_parts in types.items()}
    template = Path(session.folder.name, "types.parquet")
    pq.write_table(pa.schema(common).empty_table(), template)
    files = [template, *schemas]
    patterns = ", ".join(quoted(glob.escape(str(file.absolute()))) for file in files)
    settings = "hive_partitioning = false, can_have_nan = true"  # since Parquet's statistics leave NaN out
    part, position = "CAST(file_index AS BIGINT)", f"(CAST(file_index AS BIGINT) - 1) * {_MOST_ROWS_A_PART}"
    position += " + file_row_number"
    if _OWN_COLUMNS & set(map(str.lower, common)):
        settings += ", filename = 'rulekit_part'"
        paths = ", ".join(quoted(str(file.absolute())) for file in files)
        part, position = f"(list_position([{paths}], rulekit_part) - 1)", "row_number() OVER ()"
    columns = {
        name: _by_part(part, [_as_read(f"p{place}", own, common[name]) for own in types[name].values()])
        for place, name in enumerate(common, 1)
    }
    columns |= {name: f"{_key_list(values)}[{part}]" for name, values in keys.items()}
    session.connection.execute(_MACROS)
    cells = ", ".join([*columns.values(), position])
    aliases = ", ".join(f"p{place}" for place, _ in enumerate(common, 1))
    relation = session.connection.sql(f"SELECT {cells} FROM read_parquet([{patterns}], {settings}) parts({aliases})")
    return DuckDb(relation, str(origin.path), origin, session, list(columns))


def _by_part(part: str, cells: Sequence[str]) -> str:
    """The SQL that takes for each part, numbered from 1, its own of `cells`."""
    numbers = defaultdict(list)
    for number, cell in enumerate(cells, 1):
        numbers[cell].append(str(number))
    *others, last = numbers
    choices = [f"WHEN {part} IN ({', '.join(numbers[cell])}) THEN {cell}" for cell in others]
    return f"CASE {' '.join(choices)} ELSE {last} END" if others else last


def _key_list(values: Sequence[str | None]) -> str:
    """As whole numbers or dates, if that loses nothing."""
    given = [value for value in values if value is not None]
    kind = "VARCHAR"
    if given and all(map(_WHOLE_KEY.fullmatch, given)):
        kind = "BIGINT"
    elif given and all(map(_is_date, given)):
        kind = "DATE"
    return f"CAST([{', '.join('NULL' if value is None else quoted(value) for value in values)}] AS {kind}[])"


def _is_date(text: str) -> bool:
    try:
        return datetime.date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


def _described(part: Path) -> tuple[Any, int]:
    """Its schema, and how many rows it has."""
    try:
        with pq.ParquetFile(part) as file:
            return file.schema_arrow, file.metadata.num_rows
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{part} is truncated, damaged or not Parquet: {reason(error)}") from None


def _types(schemas: Mapping[Path, Any]) -> dict[str, dict[Path, Any]]:
    """For each column, its type in each part."""
    names = {
        part: [name for name in schema.names if not name.startswith(_UNNAMED_INDEX)] for part, schema in schemas.items()
    }
    first, expected = next(iter(names.items()))
    if not expected:
        raise InputError(f"{first} has no columns.")
    types: dict[str, dict[Path, Any]] = {name: {} for name in expected}
    for part, schema in schemas.items():
        _refuse_other_columns(first, expected, part, names[part])
        for name, dtype in zip(schema.names, schema.types, strict=True):
            if name in types:
                types[name][part] = dtype
    return types


def _refuse_other_columns(first: Path, expected: Sequence[str], part: Path, found: Sequence[str]) -> None:
    if len(set(found)) < len(found):
        raise InputError(f"{part} has more than one column named {max(found, key=found.count)!r}.")
    for name in sorted(set(expected) ^ set(found)):
        holder, lacker = (first, part) if name in expected else (part, first)
        raise InputError(f"The parts have different columns: {holder} has {name!r}, and {lacker} does not.")
    if sorted(expected, key=str.lower) != sorted(found, key=str.lower):  # DuckDB tells those apart only by their order
        raise InputError(f"{first} and {part} have columns that differ only in letter case, and in another order.")


def _row_groups(names: Sequence[str], blocks: Iterable[ColumnBlock]) -> Iterator[Any]:
    """At least one."""
    schema = pa.schema([(name, pa.string()) for name in names])
    batches: list[Any] = []
    cells = 0
    for block in blocks:
        batches.append(pa.record_batch(block.in_arrow().columns, schema))
        cells += len(block.numbers) * len(names)
        if cells >= _CELLS_A_ROW_GROUP:
            yield pa.Table.from_batches(batches, schema)
            batches, cells = [], 0
    yield pa.Table.from_batches(batches, schema)


def _common_type(name: str, types: Mapping[Path, ArrowType]) -> ArrowType:
    """Whole numbers in one part and fractions in another are all numbers, and a column of blanks has no type."""
    holders = {_unwrapped(dtype): part for part, dtype in reversed(list(types.items())) if not pa.types.is_null(dtype)}
    families = {_family(dtype): part for dtype, part in holders.items()}
    if len(families) > 1:
        (one, holder), (other, part), *_ = sorted(families.items(), key=lambda pair: pair[1])
        raise InputError(f"The parts have different columns: {name!r} holds {one} in {holder}, and {other} in {part}.")
    if "numbers" in families:
        return _common_number(list(holders))
    if "dates" in families and len(holders) > 1:
        return pa.timestamp("us", "UTC" if any(getattr(each, "tz", None) for each in holders) else None)
    if "times" in families:
        return pa.time64("us")
    return next(iter(holders), pa.string())


def _as_read(cell: str, own: ArrowType, common: ArrowType) -> str:
    """The SQL of a part's cell, which DuckDB has cast from its `own` type to the `common` one."""
    own = _unwrapped(own)
    if pa.types.is_duration(common):  # which Parquet stores as a plain number
        return f"to_microseconds({cell} {_TO_MICROSECONDS[getattr(own, 'unit', common.unit)]})"
    if pa.types.is_time(common):  # to which DuckDB may have added a zone
        return f"CAST({cell} AS TIME)"
    if pa.types.is_floating(own) and own.bit_width < common.bit_width:
        return f"widened{own.bit_width}({cell})"
    return cell


def _refuse_misread_decimals(name: str, types: Mapping[Path, ArrowType]) -> None:
    for part, dtype in types.items():
        if pa.types.is_decimal(dtype) and dtype.precision > _MOST_DIGITS and duckdb.__version__.startswith("1."):
            raise InputError(
                f"In {part}, {name!r} has decimals of over {_MOST_DIGITS} digits, which DuckDB misreads before "
                "version 2. Upgrade DuckDB, or leave the column out with 'ignore'."
            )


def _categories_of(name: str, types: Mapping[Path, ArrowType], has_order: bool) -> pd.CategoricalDtype | None:
    """What pandas declared. Unless the options give an order, one part must list every value of the others."""
    declared = {part: dtype for part, dtype in types.items() if pa.types.is_dictionary(dtype)}
    orders = {part: _order_in(part, name) for part, dtype in declared.items() if dtype.ordered and not has_order}
    if not any(orders.values()):
        return pd.CategoricalDtype() if declared else None
    fullest = max(orders, key=lambda part: len(orders[part]))
    for part, order in orders.items():
        if list(filter(set(order).__contains__, orders[fullest])) != order:
            raise InputError(
                f"{fullest} and {part} do not agree on the order of the values of {name!r}. Give it under 'order'."
            )
    return pd.CategoricalDtype(orders[fullest], ordered=True)


def _order_in(part: Path, name: str) -> list[str]:
    with pq.ParquetFile(part) as file:
        groups = (file.read_row_group(group, [name])[name] for group in range(file.num_row_groups))
        orders = (chunk.dictionary.to_pylist() for cells in groups for chunk in cells.chunks)
        return next(filter(None, orders), [])


def _common_number(types: list[ArrowType]) -> ArrowType:
    if len(types) == 1 and types[0] != pa.float16():
        return types[0]
    if any(map(pa.types.is_floating, types)):
        return pa.float64()
    if all(pa.types.is_integer(each) and each != pa.uint64() for each in types):
        return pa.int64()
    return pa.decimal128(_MOST_DIGITS, max(getattr(each, "scale", 0) for each in types))


def _unwrapped(dtype: ArrowType) -> ArrowType:
    return dtype.value_type if pa.types.is_dictionary(dtype) else dtype


def _family(dtype: ArrowType) -> str:
    types = pa.types
    if types.is_integer(dtype) or types.is_floating(dtype) or types.is_decimal(dtype):
        return "numbers"
    if types.is_date(dtype) or types.is_timestamp(dtype):
        return "dates"
    if types.is_time(dtype) or types.is_duration(dtype):
        return "times" if types.is_time(dtype) else "durations"
    if "string" in str(dtype):
        return "containers of text" if types.is_nested(dtype) else "text"
    return str(dtype)
