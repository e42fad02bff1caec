"""Parquet and Feather files, as frames."""

import importlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from rulekit.errors import InputError, needs_extra
from rulekit.reading.frames import from_arrow


def parquet_frames(path: Path, rows: int | None, columns: list[str] | None = None) -> Iterator[pd.DataFrame]:
    """Frames of so many rows or, with None, one frame of all. There is at least one."""
    with needs_extra(None, "Reading Parquet"):
        arrow, parquet = importlib.import_module("pyarrow"), importlib.import_module("pyarrow.parquet")
    try:
        with parquet.ParquetFile(path) as file:
            in_pieces = rows and file.metadata.num_rows
            yield from map(from_arrow, file.iter_batches(rows, columns=columns) if in_pieces else [file.read(columns)])
    except (arrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is truncated, damaged or not Parquet: {error}") from None


def feather_frame(path: Path) -> pd.DataFrame:
    """Arrow's own format, as a file or as a saved stream. Both go by the suffix .arrow."""
    with needs_extra(None, "Reading Feather"):
        arrow = importlib.import_module("pyarrow")
    try:
        with path.open("rb") as file:
            start = file.peek(len(b"ARROW1"))
            if start.startswith(b"FEA1"):
                return pd.read_feather(file)
            opened = arrow.ipc.open_file(file) if start.startswith(b"ARROW1") else arrow.ipc.open_stream(file)
            return from_arrow(_with_signed_codes(opened.read_all(), arrow))
    except (arrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is truncated, damaged or not Feather: {error}") from None


def _with_signed_codes(table: Any, arrow: Any) -> Any:
    """polars numbers its categories without a sign, which older releases of pyarrow cannot give to pandas."""
    for place, field in enumerate(table.schema):
        if arrow.types.is_dictionary(field.type) and arrow.types.is_unsigned_integer(field.type.index_type):
            signed = arrow.dictionary(arrow.int64(), field.type.value_type, field.type.ordered)
            table = table.set_column(place, field.name, table.column(place).cast(signed))
    return table
