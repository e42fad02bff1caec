"""Files as one table of embedded DuckDB. Parquet is read in place, and text from a temporary copy as Parquet."""

import dataclasses
import datetime
import glob
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rulekit.engines import part_types
from rulekit.engines.duck import DuckDb, Session, quoted
from rulekit.engines.engine import Engine, reason
from rulekit.engines.folders import Parts
from rulekit.errors import InputError, plural
from rulekit.logs import MILESTONE, progress_log
from rulekit.reading.blocks import Block, Numbered, numbered_columns
from rulekit.reading.compact import Gatherer, compact
from rulekit.reading.files import DataFile
from rulekit.reading.options import DataOptions
from rulekit.reading.origin import Origin

_MOST_ROWS_A_PART = 2**33
_OWN_COLUMNS = {"file_index", "file_row_number"}  # DuckDB gives these of each row, unless the table has such names
_UNNAMED_INDEX = "__index_level_"  # as pandas saves one
_CELLS_A_ROW_GROUP = 5_000_000
_MOST_LABELS = 100_000  # a column with more is refused, or is a number
_WHOLE_KEY = re.compile(r"0|-?[1-9][0-9]{0,17}")


def of_parquet(parts: Parts, options: DataOptions) -> Engine:
    origin = Origin(parts.given, parts=tuple(parts.files), notes=list(parts.notes))
    described = {file: _described(file) for file in parts.files}
    filled = [file for file, (_, rows) in described.items() if rows] or parts.files[:1]  # the others may lack types
    schemas = {file: described[file][0] for file in filled}
    types = _types(schemas)
    for name in types.keys() - options.ignore:
        part_types.refuse_misread_decimals(name, types[name])
    engine = _engine(Session(), schemas, types, parts._replace(files=filled).keys(list(types)), origin)
    for name in types:
        if (categories := part_types.categories_of(name, types[name], name in options.order)) is not None:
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
            gathered = Gatherer(all_text=True)
            gathered.add(Numbered(np.arange(len(texts)), texts))
            values = compact({name: gathered}, options, engine.origin, ()).frame[name]
            yield name, dict(zip(texts, values, strict=True))


def _engine(
    session: Session,
    schemas: Mapping[Path, Any],
    types: Mapping[str, Mapping[Path, Any]],
    keys: Mapping[str, Sequence[str | None]],
    origin: Origin,
) -> Engine:
    """DuckDB casts each file's columns to the types of the first. So the first is an empty one with types of ours."""
    common = {name: part_types.common_type(name, of_parts) for name, of_parts in types.items()}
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
        name: _by_part(part, [part_types.as_read(f"p{place}", own, common[name]) for own in types[name].values()])
        for place, name in enumerate(common, 1)
    }
    columns |= {name: f"{_key_list(values)}[{part}]" for name, values in keys.items()}
    session.connection.execute(part_types.MACROS)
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


def _row_groups(names: Sequence[str], blocks: Iterable[Block]) -> Iterator[Any]:
    """At least one."""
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
