"""An Ibis table, which is also how PostgreSQL and SQLite are reached."""

import abc
import zlib
from collections.abc import Iterator, Mapping, Sequence

import ibis
import pandas as pd

from rulekit.engines.engine import (
    FIRST_DAY,
    LAST_DAY,
    MODULUS,
    ROWS_A_PIECE,
    Engine,
    Native,
    Stored,
    arrow_pieces,
    heeding_ctrl_c,
    inferred,
    relation_pieces,
)
from rulekit.reading.origin import Origin


class Ibis(Engine):
    """Dates are taken as ISO text, since Ibis has no exact count of microseconds that every database knows."""

    name = "Ibis"

    def __init__(self, table: Native, label: str = "the Ibis table", origin: Origin | None = None) -> None:
        self._backend = table.get_backend()
        super().__init__(table, table.columns, label, origin)

    def renamed(self, native: Native, names: Sequence[str]) -> Native:
        return native.select([native[old].name(new) for old, new in zip(native.columns, names, strict=True)])

    def selected(self, native: Native, kept: Sequence[str], added: Mapping[str, Native]) -> Native:
        return native.select(*kept, **added)

    def number(self, name: str) -> Native:
        column, stored = self._column(name), self.stored[name]
        if column.type().is_unsigned_integer():  # which Ibis compares with no negative number
            return column.cast("float64")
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
        return list(map(self._stored_as, self.native.schema().types))

    def _stored_as(self, dtype: Native) -> Stored:
        if dtype.is_boolean():
            return Stored.BOOLEAN
        if dtype.is_numeric():
            return Stored.WHOLE if dtype.is_integer() else Stored.FLOAT32 if dtype.is_float32() else Stored.FRACTION
        return Stored.CONTAINER if dtype.is_nested() else Stored.TEXT

    def _pieces(self, native: Native) -> Iterator[pd.DataFrame]:
        return arrow_pieces(native.to_pyarrow_batches(chunk_size=ROWS_A_PIECE, limit=None))


class IbisWithTimes(Ibis):
    """On a database that can count microseconds, so that no time zone or style of date matters."""

    def number(self, name: str) -> Native:
        if self.stored[name] in (Stored.MOMENT, Stored.DURATION):
            return self._microseconds(self._finite(name))
        return super().number(name)

    def cell(self, name: str) -> Native | None:
        if self.stored[name] is Stored.MOMENT:
            return self._finite(name)
        return self.number(name) if self.stored[name] is Stored.DURATION else super().cell(name)

    @abc.abstractmethod
    def _microseconds(self, column: Native) -> Native: ...

    def _finite(self, name: str) -> Native:
        column = self._column(name)
        dtype = column.type()
        if dtype.is_interval() or _has_nanoseconds(dtype):  # which cannot hold those days
            return column
        texts = ("-infinity", "infinity", f"{FIRST_DAY} 00:00:00+00", f"{LAST_DAY} 00:00:00+00")
        before_all, after_all, first, last = (cast(ibis.literal(text), dtype) for text in texts)
        return ibis.cases((column == before_all, first), (column == after_all, last), else_=column)

    def _stored_as(self, dtype: Native) -> Stored:
        if dtype.is_date() or dtype.is_timestamp() or _has_nanoseconds(dtype):
            return Stored.MOMENT
        return Stored.DURATION if dtype.is_interval() else super()._stored_as(dtype)


class IbisOnDuckDb(IbisWithTimes):
    joins_to_lists = True

    def among_in_order(self, native: Native, alias: str, texts: Sequence[str]) -> Native:
        return call("list_position", "int64", ibis.literal(list(texts)), native[alias]).notnull()

    def number(self, name: str) -> Native:
        dtype = self._column(name).type()
        if dtype.is_decimal():  # DuckDB 1 makes a long one the nearest double only by way of text
            return self.text(name).cast("float64")
        return self._without_nan(name).cast("float64") if dtype.is_floating() else super().number(name)

    def text(self, name: str) -> Native:
        return self._without_nan(name).cast("string") if self._column(name).type().is_floating() else super().text(name)

    def _without_nan(self, name: str) -> Native:
        """Parquet's statistics leave NaN out, so DuckDB drops any test for NaN that it can foresee."""
        column = self._column(name)
        return ibis.ifelse(call("nextafter", "float64", column, ibis.random()).isnan(), None, column)

    def _microseconds(self, column: Native) -> Native:
        if not _has_nanoseconds(column.type()):
            return call("epoch_us", "int64", column)
        nanoseconds = call("epoch_ns", "int64", column)  # to be rounded down, even before 1970
        return call("divide", "int64", nanoseconds, ibis.literal(1000)) - (nanoseconds % 1000 < 0).cast("int64")

    def _pieces(self, native: Native) -> Iterator[pd.DataFrame]:
        """Ibis 12 streams by a method that DuckDB 2 no longer has."""
        native.limit(0).to_pyarrow()  # which hands DuckDB any tables that are in memory
        relation = self._backend.con.sql(self._backend.compile(native, limit=None))
        return heeding_ctrl_c(relation_pieces(relation), self._backend.con.interrupt)


class Sqlite(Ibis):
    """Any cell may be a number or text, whatever its column declares."""

    name = "SQLite"
    has_few_columns = True

    def number(self, name: str) -> Native:
        column = self._column(name)
        is_number = call("typeof", "string", column).isin(["integer", "real"])
        return ibis.ifelse(is_number, call("ifnull", "float64", column, column), None)

    def text(self, name: str) -> Native:
        """Joining gives text that has no collation. It would keep only 15 digits of a fraction, and `quote` all."""
        column = self._column(name)
        is_fraction = call("typeof", "string", column) == "real"
        return ibis.ifelse(
            is_fraction, call("quote", "string", column), call("ifnull", "string", column, column)
        ).concat("")

    def hashed(self, native: Native, alias: str) -> Native:
        self._backend.con.create_function("rulekit_hash", 1, _checksum, deterministic=True)
        return call("rulekit_hash", "int64", native[alias])

    def cell(self, name: str) -> Native | None:
        return None

    def _stored(self) -> list[Stored]:
        return [Stored.MIXED] * len(self.names)

    def _pieces(self, native: Native) -> Iterator[pd.DataFrame]:
        cursor = self._backend.con.execute(self._backend.compile(native, limit=None))
        rows = cursor.fetchmany(ROWS_A_PIECE)
        while True:
            yield pd.DataFrame(
                {name: inferred([row[place] for row in rows]) for place, name in enumerate(native.columns)}
            )
            if not (rows := cursor.fetchmany(ROWS_A_PIECE)):
                return


class SqliteFile(Sqlite):
    """One that rulekit opened. Unlike a user's, its connection may be used from another thread."""

    def _pieces(self, native: Native) -> Iterator[pd.DataFrame]:
        return heeding_ctrl_c(super()._pieces(native), self._backend.con.interrupt)


def cast(column: Native, dtype: Native) -> Native:
    """Even where Ibis takes the column to have that type already."""
    return ibis.expr.operations.Cast(column, dtype).to_expr()


def call(function: str, returns: str, *arguments: Native) -> Native:
    """One of the database's own functions, of one or two arguments."""

    def of_one(first: Native) -> None: ...

    def of_two(first: Native, second: Native) -> None: ...

    signature = tuple(argument.type() for argument in arguments), returns
    stub = of_one if len(arguments) == 1 else of_two
    return ibis.udf.scalar.builtin(stub, name=function, signature=signature)(*arguments)


def _has_nanoseconds(dtype: Native) -> bool:
    """Ibis has no type for those of DuckDB that have a zone."""
    return bool(dtype.scale == 9) if dtype.is_timestamp() else "timestamptz_ns" in repr(dtype).lower()


def _checksum(text: str | None) -> int | None:
    return None if text is None else zlib.crc32(text.encode()) % MODULUS
