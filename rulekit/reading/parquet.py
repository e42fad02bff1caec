"""Parquet files, as frames."""

import importlib
from collections.abc import Iterator
from pathlib import Path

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
