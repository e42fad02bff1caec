"""The readers of Parquet and Feather."""

import importlib
from collections.abc import Iterator
from typing import Any

import pandas as pd

from rulekit.errors import InputError, needs_extra
from rulekit.reading.frames import from_arrow
from rulekit.reading.readers.base import Reader, WholeReader, packed_error

TYPED_ROWS_A_PIECE = 50_000


class ParquetReader(Reader):
    """Apache Parquet."""

    name = "parquet"
    suffixes = (".parquet", ".pq")
    has_types = True
    takes_options = ("encoding",)  # its text is Unicode, whatever that says
    unpacks = True  # Parquet that is packed within is often named .parquet.gz

    def check(self) -> None:
        if self.path.suffix.lower() == ".zip":
            raise packed_error(self)
        super().check()

    def read(self) -> Iterator[pd.DataFrame]:
        return self.frames(TYPED_ROWS_A_PIECE)

    def frames(self, rows: int | None, columns: list[str] | None = None) -> Iterator[pd.DataFrame]:
        """Frames of so many rows or, with None, one frame of all. There is at least one."""
        with needs_extra(None, "Reading Parquet"):
            arrow, parquet = importlib.import_module("pyarrow"), importlib.import_module("pyarrow.parquet")
        try:
            with parquet.ParquetFile(self.path) as file:
                in_pieces = rows and file.metadata.num_rows
                tables = file.iter_batches(rows, columns=columns) if in_pieces else [file.read(columns)]
                yield from map(from_arrow, tables)
        except (arrow.ArrowException, OSError) as error:
            raise InputError(f"{self.path} is truncated, damaged or not Parquet: {error}") from None


class FeatherReader(WholeReader):
    """Arrow's own format, as a file or as a saved stream."""

    name = "feather"
    suffixes = (".feather", ".arrow", ".arrows", ".ipc")

    def read_whole(self) -> pd.DataFrame:
        with needs_extra(None, "Reading Feather"):
            arrow = importlib.import_module("pyarrow")
        try:
            with self.path.open("rb") as file:
                start = file.peek(len(b"ARROW1"))
                if start.startswith(b"FEA1"):
                    return pd.read_feather(file)
                opened = arrow.ipc.open_file(file) if start.startswith(b"ARROW1") else arrow.ipc.open_stream(file)
                return from_arrow(_with_signed_codes(opened.read_all(), arrow))
        except (arrow.ArrowException, OSError) as error:
            raise InputError(f"{self.path} is truncated, damaged or not Feather: {error}") from None


def _with_signed_codes(table: Any, arrow: Any) -> Any:
    """polars numbers its categories without a sign, which older releases of pyarrow cannot give to pandas."""
    for place, field in enumerate(table.schema):
        if arrow.types.is_dictionary(field.type) and arrow.types.is_unsigned_integer(field.type.index_type):
            signed = arrow.dictionary(arrow.int64(), field.type.value_type, field.type.ordered)
            table = table.set_column(place, field.name, table.column(place).cast(signed))
    return table
