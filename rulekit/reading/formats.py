"""A reader for each kind of data file."""

import csv
import datetime
import importlib
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from rulekit.data.column import value_text
from rulekit.data.options import DataOptions
from rulekit.data.spelling import Spelling
from rulekit.errors import InputError, did_you_mean, needs_extra
from rulekit.reading.grid import SAMPLE_LINES, Line, usual_width
from rulekit.reading.text import open_text

MAX_CELL_CHARACTERS = 10_000_000


def delimited_lines(path: Path, options: DataOptions, spelling: Spelling, baskets: bool = False) -> Iterator[Line]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    with open_text(path, options.encoding) as file:
        head = list(itertools.islice(file, SAMPLE_LINES))
        if any("\0" in line for line in head):
            raise InputError(f"{path} is not {options.encoding} text. Set 'encoding' or 'format'.")
        separator = options.separator or (_basket_separator if baskets else _table_separator)(head)
        spelling.doubt_points = separator == ";"
        padded = any(f'{separator} "' in line or line.startswith(' "') for line in head)
        reader = csv.reader(itertools.chain(head, file), delimiter=separator, skipinitialspace=padded, strict=True)
        start = 1
        try:
            for cells in reader:
                yield start, cells
                start = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{path}, line {start}: a quote is misplaced or never closed ({error}).") from None


def _table_separator(head: list[str]) -> str:
    """The candidate that gives the most lines one width of two or more."""

    def fit(separator: str) -> tuple[int, int]:
        try:
            rows = [cells for cells in csv.reader(head, delimiter=separator) if cells]
        except csv.Error:
            return 0, 0
        count, width = usual_width(cells for cells in rows if len(cells) > 1)
        titles = min(len(rows) // 2, 20)
        return (count, width) if 2 * count >= len(rows) - titles else (0, 0)

    if head[1:] and "," not in head[0] and all(re.fullmatch(r"-?\d+(,\d+)?\s*", line) for line in head[1:]):
        return "\t"  # one column, perhaps with decimal commas
    best = max("\t;,|", key=fit)
    return best if fit(best) > (0, 0) else max(",;\t|", key="".join(head[:1]).count)


def _basket_separator(head: list[str]) -> str:
    return max(",;\t|", key=lambda separator: sum(separator in line for line in head))


def sheet_lines(path: Path, options: DataOptions, spelling: Spelling, notes: list[str]) -> Iterator[Line]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(path)
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise InputError(f"{path} has no sheet {options.sheet!r}.{did_you_mean(options.sheet, book.sheet_names)}")
        names = [options.sheet] if options.sheet else book.sheet_names
        sheets = [sheet for name in names if (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).height]
    except (CalamineError, OSError) as error:
        raise InputError(f"{path} is damaged or is not a workbook: {error}.") from None
    if len(sheets) > 1:
        notes.append(f"{path} has {len(sheets)} sheets, and {sheets[0].name!r} is read. Set 'sheet' for another.")
    for sheet in sheets[:1]:
        rows = sheet.to_python(skip_empty_area=False)
        spelling.learn_decimal({cell for row in rows[:SAMPLE_LINES] for cell in row if isinstance(cell, str)})
        for number, row in enumerate(rows, 1):
            yield number, [_sheet_text(cell, spelling.decimal or ".") for cell in row]


def _sheet_text(cell: object, decimal: str) -> str:
    """Real numbers are spelled as the sheet spells those that it holds as text."""
    if isinstance(cell, datetime.date):
        return cell.isoformat().removesuffix("T00:00:00")
    return value_text(cell).replace(".", decimal) if isinstance(cell, float) else str(cell)


def parquet_frames(path: Path, rows: int) -> Iterator[pd.DataFrame]:
    with needs_extra("parquet", "Reading Parquet"):
        arrow, parquet = importlib.import_module("pyarrow"), importlib.import_module("pyarrow.parquet")
    try:
        with parquet.ParquetFile(path) as file:
            batches = file.iter_batches(rows) if file.metadata.num_rows else [file.read()]
            for batch in batches:
                frame = batch.to_pandas(integer_object_nulls=True)
                yield frame.reset_index(drop=frame.index.names == [None])
    except (arrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is truncated, damaged or not Parquet: {error}") from None


def arff_cells(path: Path, options: DataOptions) -> tuple[list[str], list[list[str]], list[str]]:
    """The names, the rows as text, and the names that the file declares nominal."""
    import arff

    with open_text(path, options.encoding) as file:
        text = file.read()
    # The library refuses dates and truncates integers. As text, both are typed like any other cells.
    text = re.sub(r"""(?im)^(\s*@attribute\s+('.*?'|".*?"|\S+)\s+)(date|integer)\b[^\r\n]*""", r"\1string", text)
    try:
        content: dict[str, Any] = arff.load(io.StringIO(text, newline=None))
    except (arff.ArffException, ValueError) as error:
        raise InputError(f"{path} is not valid ARFF: {error}") from None
    rows = [["" if cell is None else value_text(cell) for cell in row] for row in content["data"]]
    attributes = content["attributes"]
    return ([name for name, _ in attributes], rows, [name for name, kind in attributes if isinstance(kind, list)])
