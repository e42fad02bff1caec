"""An Ibis table, which is also how PostgreSQL and SQLite are reached."""

import zlib
from collections.abc import Iterator, Mapping, Sequence

import ibis
import pandas as pd

from rulekit.engines.engine import MODULUS, ROWS_A_PIECE, Engine, Native, Stored, arrow_pieces, reason, relation_pieces
from rulekit.engines.waiting import heeding_ctrl_c
from rulekit.reading.origin import Origin


class Ibis(Engine):
    """Dates are taken as ISO text, since Ibis has no exact count of microseconds that every database knows."""

    name = "Ibis"

    def __init__(self, table: Native, label: str = "the Ibis table", origin: Origin | None = None) -> None:
        super().__init__(table, table.columns, label, origin)

    def renamed(self, native: Native, names: Sequence[str]) -> Native:
        return native.select([native[old].name(new) for old, new in zip(native.columns, names, strict=True)])

    def selected(self, native: Native, kept: Sequence[str], added: Mapping[str, Native]) -> Native:
        return native.select(*kept, **added)

    def number(self, name: str) -> Native:
        column, stored = self._column(name), self.stored[name]
        if stored in (Stored.WHOLE, Stored.BOOLEAN):
            return column if stored is Stored.WHOLE else column.cast("int32")
        return ibis.ifelse(column.cast("float64").isnan(), None, column.cast("float64"))

    def text(self, name: str) -> Native:
        return self._column(name).cast("string")

    def hashed(self, native: Native, alias: str) -> Native:
        return (native[alias].hash() % MODULUS).abs()

    def position(self) -> Native:
        return ibis.row_number()

    def cell(self, name: str) -> Native | None:
        dtype = self._column(name).type()
        if dtype.is_decimal() and dtype.precision is None:  # of any size, which Arrow cannot hold
            return self.number(name)
        is_known = dtype.is_string() or dtype.is_timestamp() or dtype.is_date()
        return self.text(name) if self.stored[name] is Stored.TEXT and not is_known else None

    def _column(self, name: str) -> Native:
        return self.native[self.aliases[name]]

    def _stored(self) -> list[Stored]:
        return list(map(_stored, self.native.schema().types))

    def _pieces(self, native: Native) -> Iterator[pd.DataFrame]:
        return arrow_pieces(native.to_pyarrow_batches(chunk_size=ROWS_A_PIECE, limit=None))


class IbisOnDuckDb(Ibis):
    def _pieces(self, native: Native) -> Iterator[pd.DataFrame]:
        """Ibis 12 streams by a method that DuckDB 2 no longer has."""
        native.limit(0).to_pyarrow()  # which hands DuckDB any tables that are in memory
        backend = native.get_backend()
        relation = backend.con.sql(backend.compile(native, limit=None))
        return heeding_ctrl_c(relation_pieces(relation), backend.con.interrupt)


class Postgres(Ibis):
    name = "PostgreSQL"

    def number(self, name: str) -> Native:
        if self.stored[name] is Stored.DURATION:
            seconds = _call("date_part", "float64", ibis.literal("epoch"), self._column(name))
            return (seconds * 10**6).cast("int64")
        return super().number(name)

    def text(self, name: str) -> Native:
        """By way of bytes, which have no collation."""
        encoding = ibis.literal("UTF8")
        return _call("convert_from", "string", _call("convert_to", "binary", super().text(name), encoding), encoding)

    def cell(self, name: str) -> Native | None:
        return self.number(name) if self.stored[name] is Stored.DURATION else super().cell(name)

    def _stored(self) -> list[Stored]:
        return [Stored.DURATION if each.is_interval() else _stored(each) for each in self.native.schema().types]

    def _failure(self, error: Exception) -> str:
        if self.native.get_backend().con.broken:
            return f"The connection to {self.label} was lost: {reason(error)}"
        return super()._failure(error)


class Sqlite(Ibis):
    """Any cell may be a number or text, whatever its column declares."""

    name = "SQLite"

    def number(self, name: str) -> Native:
        column = self._column(name)
        is_number = _call("typeof", "string", column).isin(["integer", "real"])
        return ibis.ifelse(is_number, _call("ifnull", "float64", column, column), None)

    def text(self, name: str) -> Native:
        """Joining gives text that has no collation."""
        return _call("ifnull", "string", self._column(name), self._column(name)).concat("")

    def hashed(self, native: Native, alias: str) -> Native:
        native.get_backend().con.create_function("rulekit_hash", 1, _checksum, deterministic=True)
        return _call("rulekit_hash", "int64", native[alias])

    def cell(self, name: str) -> Native | None:
        return None

    def _stored(self) -> list[Stored]:
        return [Stored.MIXED] * len(self.names)

    def _pieces(self, native: Native) -> Iterator[pd.DataFrame]:
        backend = native.get_backend()
        cursor = backend.con.execute(backend.compile(native, limit=None))
        rows = cursor.fetchmany(ROWS_A_PIECE)
        while True:
            yield pd.DataFrame(rows, columns=native.columns, dtype=object).infer_objects()
            if not (rows := cursor.fetchmany(ROWS_A_PIECE)):
                return


class SqliteFile(Sqlite):
    """One that rulekit opened. Unlike a user's, its connection may be used from another thread."""

    def _pieces(self, native: Native) -> Iterator[pd.DataFrame]:
        return heeding_ctrl_c(super()._pieces(native), native.get_backend().con.interrupt)


def of_table(table: Native) -> Ibis:
    return {"duckdb": IbisOnDuckDb, "postgres": Postgres, "sqlite": Sqlite}.get(table.get_backend().name, Ibis)(table)


def _stored(dtype: Native) -> Stored:
    if dtype.is_boolean():
        return Stored.BOOLEAN
    if dtype.is_numeric():
        return Stored.WHOLE if dtype.is_integer() else Stored.FLOAT32 if dtype.is_float32() else Stored.FRACTION
    return Stored.CONTAINER if dtype.is_nested() else Stored.TEXT


def _call(function: str, returns: str, *arguments: Native) -> Native:
    """One of the database's own functions, of one or two arguments."""

    def of_one(first: Native) -> None: ...

    def of_two(first: Native, second: Native) -> None: ...

    signature = tuple(argument.type() for argument in arguments), returns
    stub = of_one if len(arguments) == 1 else of_two
    return ibis.udf.scalar.builtin(stub, name=function, signature=signature)(*arguments)


def _checksum(text: str | None) -> int | None:
    return None if text is None else zlib.crc32(text.encode()) % MODULUS
