"""A Spark DataFrame. Only its own methods are used, so nothing is registered and no setting is changed."""

import datetime
import itertools
from collections.abc import Iterator, Mapping, Sequence

import narwhals as nw
import pandas as pd
from pyspark.sql import functions

from rulekit.engines.engine import MODULUS, ROWS_A_PIECE, Engine, Lazy, Native, Stored, inferred

_PARTITIONS_OF_A_SAMPLE = 8  # so that each is a small part of the memory that the sample will take
_MICROSECONDS_A_DAY = 86_400 * 10**6
_STORED = {
    **dict.fromkeys(["byte", "short", "integer", "long"], Stored.WHOLE),
    **dict.fromkeys(["double", "decimal"], Stored.FRACTION),
    **dict.fromkeys(["date", "timestamp", "timestamp_ntz"], Stored.MOMENT),
    **dict.fromkeys(["array", "map", "struct", "variant"], Stored.CONTAINER),
    "float": Stored.FLOAT32,
    "boolean": Stored.BOOLEAN,
    "daytimeinterval": Stored.DURATION,
}
_DTYPES = {"float": "float32", "double": "float64"}


class Spark(Engine):
    name = "Spark"

    def __init__(self, frame: Native) -> None:
        self._types = {field.name: field.dataType for field in frame.schema}
        super().__init__(frame, frame.columns, "the Spark DataFrame")

    def renamed(self, native: Native, names: Sequence[str]) -> Native:
        return native.toDF(*names)

    def selected(self, native: Native, kept: Sequence[str], added: Mapping[str, Native]) -> Native:
        return native.select(*kept, *(made.alias(name) for name, made in added.items()))

    def number(self, name: str) -> Native:
        alias = self.aliases[name]
        forms = {
            "date": f"CAST(unix_date({alias}) AS BIGINT) * {_MICROSECONDS_A_DAY}",
            "timestamp": f"unix_micros({alias})",
            "timestamp_ntz": f"timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01', {alias})",
            "daytimeinterval": f"CAST(round({alias} / INTERVAL '0.000001' SECOND) AS BIGINT)",
        }
        return functions.expr(forms.get(self._types[name].typeName(), f"nanvl(CAST({alias} AS DOUBLE), NULL)"))

    def text(self, name: str) -> Native:
        is_collated = getattr(self._types[name], "collation", "UTF8_BINARY") != "UTF8_BINARY"
        return functions.expr(f"CAST({self.aliases[name]} AS STRING){' COLLATE UTF8_BINARY' * is_collated}")

    def hashed(self, native: Native, alias: str) -> Native:
        return functions.expr(f"pmod(xxhash64({alias}), {MODULUS})")

    def position(self) -> Native:
        return functions.monotonically_increasing_id()

    def gathered(self, frame: Lazy) -> Lazy:
        """Results are fetched one partition after another, so without a shuffle only one executor would read."""
        result: Lazy = nw.from_native(frame.to_native().repartition(_PARTITIONS_OF_A_SAMPLE))
        return result

    def _stored(self) -> list[Stored]:
        return [_STORED.get(kind.typeName(), Stored.TEXT) for kind in self._types.values()]

    def _pieces(self, native: Native) -> Iterator[pd.DataFrame]:
        rows = native.toLocalIterator(prefetchPartitions=True)
        yield _frame(list(itertools.islice(rows, ROWS_A_PIECE)), native.schema)
        while some := list(itertools.islice(rows, ROWS_A_PIECE)):
            yield _frame(some, native.schema)


def _frame(rows: list[Native], schema: Native) -> pd.DataFrame:
    columns = {}
    for place, field in enumerate(schema):
        cells, kind = [row[place] for row in rows], field.dataType.typeName()
        if kind == "timestamp":  # which Spark hands over in this machine's time zone
            cells = [cell and cell.astimezone(datetime.UTC) for cell in cells]
        columns[field.name] = pd.Series(cells, dtype=_DTYPES[kind]) if kind in _DTYPES else inferred(cells)
    return pd.DataFrame(columns)
