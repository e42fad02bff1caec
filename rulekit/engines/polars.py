"""A polars LazyFrame, on its streaming engine."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd
import polars as pl

from rulekit.engines.engine import MODULUS, ROWS_A_PIECE, Engine, Native, Stored
from rulekit.reading.frames import as_pandas
from rulekit.reading.numbers import widened

_FLOAT16 = "Float16"  # by name, since older versions of polars have no such type


class Polars(Engine):
    name = "polars"

    def __init__(self, frame: Native) -> None:
        self._types = frame.collect_schema()
        super().__init__(frame, self._types.names(), "the LazyFrame")

    def renamed(self, native: Native, names: Sequence[str]) -> Native:
        return native.select(pl.nth(place).alias(name) for place, name in enumerate(names))

    def selected(self, native: Native, kept: Sequence[str], added: Mapping[str, Native]) -> Native:
        return (native.with_row_index("row_position") if "position" in added else native).select(*kept, **added)

    def number(self, name: str) -> Native:
        column, stored = pl.col(self.aliases[name]), self.stored[name]
        if stored is Stored.MOMENT:
            return column.dt.epoch("us")
        if stored is Stored.DURATION:
            return column.dt.total_microseconds()
        if str(self._types[name]) == _FLOAT16:
            column = column.map_batches(_widened, pl.Float64, is_elementwise=True)
        return column.cast(pl.Float64).fill_nan(None)

    def text(self, name: str) -> Native:
        if self._types[name] == pl.Time:  # a cast would drop the fraction of a second
            return pl.col(self.aliases[name]).dt.to_string("%H:%M:%S%.f")
        return (self.number(name) if str(self._types[name]) == _FLOAT16 else pl.col(self.aliases[name])).cast(pl.String)

    def hashed(self, native: Native, alias: str) -> Native:
        return (pl.col(alias).hash() % MODULUS).cast(pl.Int64)

    def position(self) -> Native:
        return pl.col("row_position").cast(pl.Int64)

    def _stored(self) -> list[Stored]:
        return list(map(_stored, self._types.dtypes()))

    def _pieces(self, native: Native) -> Iterator[pd.DataFrame]:
        is_empty = True
        for batch in native.collect_batches(chunk_size=ROWS_A_PIECE):
            is_empty = False
            yield as_pandas(batch)
        if is_empty:
            yield as_pandas(pl.DataFrame(schema=native.collect_schema()))


def _widened(cells: Native) -> Native:
    return pl.Series(widened(cells.cast(pl.Float32).to_numpy().astype("float16")))


def _stored(dtype: Native) -> Stored:
    if dtype.is_numeric():
        return Stored.WHOLE if dtype.is_integer() else Stored.FLOAT32 if dtype == pl.Float32 else Stored.FRACTION
    if dtype.is_nested() or dtype.is_object():
        return Stored.CONTAINER
    known = {
        pl.Boolean: Stored.BOOLEAN,
        pl.Date: Stored.MOMENT,
        pl.Datetime: Stored.MOMENT,
        pl.Duration: Stored.DURATION,
    }
    return known.get(dtype.base_type(), Stored.TEXT)
