"""Rows in pieces, as the content of a file in the format that its name asks for."""

import io
import itertools
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from rulekit.cli import terminal
from rulekit.cli.row_text import delimited_lines
from rulekit.errors import InputError
from rulekit.host import output
from rulekit.host.output import BINARY_SUFFIXES, check_outputs, places_of
from rulekit.model.picked import Picked
from rulekit.reading.files import format_by_suffix
from rulekit.rulefiles.spreadsheet import without_formulas
from rulekit.spool import Spool
from rulekit.threads import in_parallel, in_turn, thread_count

Lines: TypeAlias = pd.DataFrame | Sequence[Picked]
"""A piece of the output: a frame, or parts that stand side by side."""

_OTHER_TEXT_FORMATS = (".json", ".jsonl", ".ndjson", ".html", ".htm", ".xml", ".sql", ".pmml", ".md", ".arff")
_MOST_PIECES_AHEAD = 8  # each takes memory, and the one thread that scores them could not keep more threads busy
_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"  # with no name, time or system
_GZIP_LEVEL = 4  # the usual 6 takes over twice as long, for a file that is a twelfth smaller
_CELLS_TO_JUDGE = 5000  # whether a column repeats itself enough for Parquet to keep a dictionary of it


def holds_rows(path: Path) -> bool:
    """Whether the name asks for rows, where it might also ask for a report."""
    return path.name.lower().removesuffix(".gz").endswith((".csv", ".tsv", ".tab", ".parquet", ".pq"))


def check_row_file(out: Path | None, rules: Path, data: str, *further_inputs: Path) -> None:
    """Refuse a format or a place that will not do, before the rules or the data are opened."""
    if out is not None:
        row_content([], out)
        check_outputs([out], [rules, *places_of(data), *further_inputs])


def write_rows(pieces: Iterable[Lines], out: Path | None, for_spreadsheets: bool = False) -> None:
    """To a file or else to standard output, with notes and progress shown meanwhile.

    What is printed cannot be taken back, so it waits on disk until every row has been read.
    """
    content, waiting = row_content(pieces, out, for_spreadsheets), Spool[bytes]()
    with terminal.progress():
        if out:
            output.write_files([(out, content)])
            return
        for chunk in content:
            waiting.add(chunk)
    output.write_stdout(waiting.pieces())


def row_content(pieces: Iterable[Lines], path: Path | None, for_spreadsheets: bool = False) -> Iterator[bytes]:
    """Refuses at once a format that it cannot write. With no `path`, CSV.

    With `for_spreadsheets`, no text in a CSV or TSV file becomes a formula. The pieces are taken on this thread, so
    their notes and errors keep their order. Other threads only turn them into bytes.
    """
    in_parts = ([Picked(piece)] if isinstance(piece, pd.DataFrame) else piece for piece in pieces)
    name = Path() if path is None else path
    is_zipped = name.suffix.lower() == ".gz"
    suffix = Path(name.stem if is_zipped else name.name).suffix.lower()
    if format_by_suffix(name) == "parquet" and not is_zipped:
        return _parquet(in_parts)
    if format_by_suffix(name) != "csv" or suffix in BINARY_SUFFIXES or suffix in _OTHER_TEXT_FORMATS:
        raise InputError(f"Rows are written as .csv, .tsv, .csv.gz, .tsv.gz or .parquet, and not as {name.name}.")

    def text_of(parts: Sequence[Picked]) -> list[bytes]:
        if for_spreadsheets:
            parts = [Picked(without_formulas(frame), rows) for frame, rows in parts]
        return delimited_lines(parts, "\t" if suffix in (".tsv", ".tab") else ",")

    lines = _under_a_header(in_parts)
    if is_zipped:
        return _zipped(text_of, lines)
    return (stretch for text in in_parallel(text_of, lines, _pieces_ahead()) for stretch in text)


def _pieces_ahead() -> int:
    return min(max(thread_count() - 1, 1), _MOST_PIECES_AHEAD)


def _under_a_header(pieces: Iterable[Sequence[Picked]]) -> Iterator[Sequence[Picked]]:
    for position, parts in enumerate(pieces):
        if position == 0:
            yield [Picked(pd.DataFrame([[name for frame, _ in parts for name in frame.columns]], dtype=object))]
        yield parts


def _zipped(text_of: Callable[[Sequence[Picked]], list[bytes]], pieces: Iterable[Sequence[Picked]]) -> Iterator[bytes]:
    """Pieces are packed apart, and still make one stream, since some programs read only the first of several."""

    def packed(parts: Sequence[Picked]) -> tuple[list[bytes], bytes]:
        text, packer = text_of(parts), zlib.compressobj(_GZIP_LEVEL, wbits=-zlib.MAX_WBITS)
        return text, b"".join(map(packer.compress, text)) + packer.flush(zlib.Z_SYNC_FLUSH)

    checksum = size = 0
    yield _GZIP_HEADER
    for text, chunk in in_parallel(packed, pieces, _pieces_ahead()):
        for stretch in text:
            checksum, size = zlib.crc32(stretch, checksum), size + len(stretch)
        yield chunk
    yield zlib.compress(b"", wbits=-zlib.MAX_WBITS) + struct.pack("<II", checksum, size % 2**32)


def _parquet(pieces: Iterable[Sequence[Picked]]) -> Iterator[bytes]:
    """The first piece settles each column's type. One that is empty there, or mixed, is text."""
    from pyarrow.parquet import ParquetWriter  # which is slow to load

    tables, written = map(_as_table, pieces), io.BytesIO()
    first = next(tables)
    repeating = [name for name in first.column_names if _repeats(first[name][:_CELLS_TO_JUDGE])]

    def write(table: Any) -> bytes:
        writer.write_table(table)
        return _drained(written)

    with ParquetWriter(written, first.schema, use_dictionary=repeating) as writer:
        yield from in_turn(write, (_typed_as(table, first.schema) for table in itertools.chain([first], tables)))
    yield _drained(written)


def _as_table(parts: Sequence[Picked]) -> Any:
    columns = {}
    for frame, rows in map(Picked.trimmed, parts):
        for name, cells in frame.items():
            columns[str(name)] = _as_array(cells) if rows is None else _as_array(cells).take(rows)
    return pa.table(columns)


def _as_array(cells: "pd.Series[Any]") -> Any:
    try:
        array = pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        array = pa.array(list(map(str, cells)), pa.string(), mask=cells.isna().to_numpy())
    return array.cast(pa.string()) if pa.types.is_null(array.type) else array


def _repeats(cells: Any) -> bool:
    try:
        return 2 * len(cells.unique()) <= len(cells)
    except pa.ArrowNotImplementedError:  # lists and records
        return False


def _typed_as(table: Any, schema: Any) -> Any:
    try:
        return table.cast(schema)
    except pa.ArrowException as error:
        raise InputError(f"A column changes its type midway, which Parquet cannot hold: {error}. Write CSV.") from None


def _drained(buffer: io.BytesIO) -> bytes:
    content = buffer.getvalue()
    buffer.seek(0)
    buffer.truncate()
    return content
