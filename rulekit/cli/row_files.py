"""Rows in pieces, as the content of a file in the format that its name asks for."""

import csv
import importlib
import io
import sys
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rulekit.cli import terminal
from rulekit.errors import InputError, needs_extra
from rulekit.host import output
from rulekit.host.output import BINARY_SUFFIXES, Chunks, check_outputs, places_of
from rulekit.host.spreadsheet import without_formulas
from rulekit.reading.files import format_by_suffix

_OTHER_TEXT_FORMATS = (".json", ".jsonl", ".ndjson", ".html", ".htm", ".xml", ".sql", ".pmml", ".md", ".arff")
_GZIP = 16 + zlib.MAX_WBITS  # zlib's way to ask for that container


def holds_rows(path: Path) -> bool:
    """Whether the name asks for rows, where it might also ask for a report."""
    return path.name.lower().removesuffix(".gz").endswith((".csv", ".tsv", ".tab", ".parquet", ".pq"))


def check_row_file(out: Path | None, rules: Path, data: str) -> None:
    """Refuse a format or a place that will not do, before the rules or the data are opened."""
    if out is not None:
        row_content([], out)
        check_outputs([out], [rules, *places_of(data)])


def write_rows(pieces: Iterable[pd.DataFrame], out: Path | None, for_spreadsheets: bool = False) -> None:
    """To a file or else to standard output, with notes and progress shown meanwhile."""
    content = row_content(pieces, out, for_spreadsheets)
    with terminal.progress(pace=bool(out) or not sys.stdout.isatty()):
        if out:
            output.write_files([(out, content)])
        else:
            output.write_stdout(content)


def row_content(pieces: Iterable[pd.DataFrame], path: Path | None, for_spreadsheets: bool = False) -> Chunks:
    """Refuses at once a format that it cannot write. With no `path`, CSV.

    With `for_spreadsheets`, no text in a CSV or TSV file becomes a formula.
    """
    as_text = map(without_formulas, pieces) if for_spreadsheets else pieces
    if path is None:
        return _delimited(as_text, ",")
    is_zipped = path.suffix.lower() == ".gz"
    suffix = Path(path.stem if is_zipped else path.name).suffix.lower()
    if format_by_suffix(path) == "parquet" and not is_zipped:
        with needs_extra(None, "Writing Parquet"):
            return _parquet(pieces, importlib.import_module("pyarrow"), importlib.import_module("pyarrow.parquet"))
    if format_by_suffix(path) != "csv" or suffix in BINARY_SUFFIXES or suffix in _OTHER_TEXT_FORMATS:
        raise InputError(f"Rows are written as .csv, .tsv, .csv.gz, .tsv.gz or .parquet, and not as {path.name}.")
    chunks = _delimited(as_text, "\t" if suffix in (".tsv", ".tab") else ",")
    return _zipped(chunks) if is_zipped else chunks


def _delimited(pieces: Iterable[pd.DataFrame], separator: str) -> Iterator[str]:
    for position, piece in enumerate(pieces):
        text = io.StringIO()
        writer = csv.writer(text, delimiter=separator, lineterminator="\n")
        if position == 0:
            writer.writerow(piece.columns)
        writer.writerows(zip(*(_cells(column) for _, column in piece.items()), strict=True))
        yield text.getvalue()


def _cells(column: "pd.Series[Any]") -> list[Any]:
    """With None, which is written as an empty cell, for whatever is missing."""
    if column.dtype.kind == "f":  # printing a float is slow, and there are often few different ones
        codes, distinct = pd.factorize(column)
        cells = np.array([*map(str, distinct.to_numpy()), None], object)[codes]
    else:
        cells = np.where(column.isna(), np.array(None), column.to_numpy(object))
    return list(cells.tolist())


def _zipped(chunks: Iterable[str]) -> Iterator[bytes]:
    packer = zlib.compressobj(wbits=_GZIP)
    for chunk in chunks:
        yield packer.compress(chunk.encode())
    yield packer.flush()


def _parquet(pieces: Iterable[pd.DataFrame], arrow: Any, parquet: Any) -> Iterator[bytes]:
    """The first piece settles each column's type. One that is empty there, or mixed, is text."""

    def as_array(column: "pd.Series[Any]") -> Any:
        try:
            array = arrow.array(column, from_pandas=True)
        except (arrow.ArrowException, OverflowError):
            array = arrow.array([None if cell is None else str(cell) for cell in _cells(column)], arrow.string())
        return array.cast(arrow.string()) if arrow.types.is_null(array.type) else array

    written, writer = io.BytesIO(), None
    for piece in pieces:
        table = arrow.table({str(name): as_array(column) for name, column in piece.items()})
        writer = writer or parquet.ParquetWriter(written, table.schema)
        try:
            writer.write_table(table.cast(writer.schema))
        except arrow.ArrowException as error:
            raise InputError(
                f"A column changes its type midway, which Parquet cannot hold: {error}. Write CSV."
            ) from None
        yield _drained(written)
    if writer is not None:
        writer.close()
    yield _drained(written)


def _drained(buffer: io.BytesIO) -> bytes:
    content = buffer.getvalue()
    buffer.seek(0)
    buffer.truncate()
    return content
