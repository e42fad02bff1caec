"""PostgreSQL. A pooler may lend the server's session to others, so nothing of ours outlives a transaction."""

import contextlib
import math
import uuid
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import ibis
import ibis.backends.postgres
import pandas as pd
import psycopg
import pyarrow as pa

from rulekit.engines.addresses import Address
from rulekit.engines.engine import ROWS_A_PIECE, Native, Stored, reason
from rulekit.engines.ibis import IbisWithTimes, call, cast
from rulekit.reading.frames import from_arrow
from rulekit.values import LARGEST_EXACT

Connection: TypeAlias = "psycopg.Connection[Any]"

_DEFAULTS: dict[str, Any] = {"connect_timeout": 20, "client_encoding": "UTF8"}
_SETTINGS = """
    SET LOCAL transaction_read_only = on;
    SET LOCAL synchronize_seqscans = off;  -- so that rows come in the same order, and a seed gives the same sample
    SET LOCAL cursor_tuple_fraction = 1;  -- since every result is read to its end
    SET LOCAL TimeZone = 'UTC';
    SET LOCAL DateStyle = ISO;
    SET LOCAL extra_float_digits = 3;  -- or floats may come rounded
    SET LOCAL standard_conforming_strings = on  -- or a backslash in a value would escape what follows
"""
_TABLES = """
    SELECT nspname, relname, pg_table_is_visible(pg_class.oid)
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^pg_' AND nspname <> 'information_schema'
"""
_COLUMNS = """
    WITH RECURSIVE typed(place, name, type, modifier) AS (
        SELECT attnum, attname, atttypid, atttypmod
        FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE nspname = %s AND relname = %s AND attnum > 0 AND NOT attisdropped
        UNION ALL  -- a domain is read as the type that it is made of
        SELECT place, name, typbasetype, typtypmod FROM typed JOIN pg_type ON pg_type.oid = type WHERE typtype = 'd'
    )
    SELECT name, format_type(type, NULL), modifier >= 0
    FROM typed JOIN pg_type ON pg_type.oid = type WHERE typtype <> 'd' ORDER BY place
"""
_TYPES = {
    "smallint": "int16",
    "integer": "int32",
    "bigint": "int64",
    "real": "float32",
    "double precision": "float64",
    "numeric": "decimal",
    "boolean": "boolean",
    "date": "date",
    "timestamp without time zone": "timestamp",
    "timestamp with time zone": "timestamp('UTC')",
    "interval": "interval('us')",
}
"""In Ibis's words. Any other type is read as text."""


class Postgres(IbisWithTimes):
    """Ibis takes enums for text and money for decimals, and PostgreSQL does not. So every such column is cast."""

    name = "PostgreSQL"
    has_few_columns = True
    leaves_out_containers = True

    def number(self, name: str) -> Native:
        if self._column(name).type().is_decimal():
            return self._decimal(name).cast("float64")
        return super().number(name)

    def text(self, name: str) -> Native:
        """By way of bytes, which have no collation."""
        column, encoding = self._column(name), ibis.literal("UTF8")
        text = cast(self._decimal(name) if column.type().is_decimal() else column, "string")
        return call("convert_from", "string", call("convert_to", "binary", text, encoding), encoding)

    def cell(self, name: str) -> Native | None:
        column = self._column(name)
        dtype = column.type()
        if dtype.is_decimal():
            return self._decimal(name)
        if dtype.is_array():
            return None if dtype.value_type.is_numeric() else cast(column, "array<string>")
        return self.text(name) if self.stored[name] in (Stored.TEXT, Stored.CONTAINER) else super().cell(name)

    def as_table(self, piece: pd.DataFrame) -> pd.DataFrame:
        """Decimals of no set size become floats, which are quicker to read, unless that would merge whole ones."""
        table = super().as_table(piece)
        for name in map(str, table):
            dtype = self._column(name).type()
            if dtype.is_decimal() and dtype.precision is None:
                floats = table[name].astype("float64")
                table[name] = table[name] if floats.abs().between(LARGEST_EXACT, math.inf, "left").any() else floats
        return table

    def _decimal(self, name: str) -> Native:
        return cast(self._column(name), "decimal").nullif(cast(ibis.literal("NaN"), "decimal"))

    def _microseconds(self, column: Native) -> Native:
        return (call("date_part", "float64", ibis.literal("epoch"), column) * 10**6).cast("int64")

    def _pieces(self, native: Native) -> Iterator[pd.DataFrame]:
        """The transaction has ended before the last piece is handed on, and most results are only one."""
        backend, schema = self._backend, native.schema()
        backend._run_pre_execute_hooks(native)  # which hand over any tables in memory that the user's query joins
        query = backend.compile(native, limit=None)
        with _reading(backend.con), backend.con.cursor(f"rulekit_{uuid.uuid4().hex}") as cursor:
            cursor.execute(query)
            while len(rows := cursor.fetchmany(ROWS_A_PIECE)) == ROWS_A_PIECE:
                yield _frame(rows, schema)
        yield _frame(rows, schema)

    def _failure(self, error: Exception) -> str:
        if self._backend.con.broken:
            return f"The connection to {self.label} was lost: {reason(error)}"
        return super()._failure(error)


def connected(address: Address) -> Connection:
    """It prepares no statement."""
    settings = _DEFAULTS | psycopg.conninfo.conninfo_to_dict(address.public) | address.secrets
    return psycopg.connect(psycopg.conninfo.make_conninfo("", **settings), autocommit=True, prepare_threshold=None)


def tables(connection: Connection) -> list[tuple[str, str, bool]]:
    with _reading(connection):
        return connection.execute(_TABLES).fetchall()


def opened(connection: Connection, schema: str, name: str, label: str) -> Postgres:
    """Not by Ibis's own ways, which set the session's time zone and prepare a statement."""
    with _reading(connection):
        columns = connection.execute(_COLUMNS, [schema, name]).fetchall()
    backend = ibis.backends.postgres.Backend()
    backend.con = connection
    operations, types = ibis.expr.operations, {column: _ibis_type(*about) for column, *about in columns}
    table = operations.DatabaseTable(name, ibis.schema(types), backend, operations.Namespace(database=schema))
    return Postgres(table.to_expr(), label)


@contextlib.contextmanager
def _reading(connection: Connection) -> Iterator[None]:
    """A transaction that cannot write and is never committed. Within a user's own, it is a savepoint."""
    with connection.transaction(force_rollback=True):
        connection.execute(_SETTINGS, prepare=False)
        yield


def _ibis_type(kind: str, has_size: bool) -> str:
    if kind == "money" or (kind == "numeric" and has_size):
        return "decimal(38, 9)"  # only that it has a size matters, and not which
    element = _TYPES.get(kind.removesuffix("[]"), "string")
    return f"array<{element}>" if kind.endswith("[]") else element


def _frame(rows: Sequence[Sequence[Any]], schema: Native) -> pd.DataFrame:
    """Arrow holds neither arrays of any depth nor decimals of any size, so those stay as Python has them."""
    columns = {}
    for place, (name, dtype) in enumerate(schema.items()):
        cells = [row[place] for row in rows]
        if dtype.is_array() or dtype.is_decimal():
            columns[name] = pd.Series(cells, dtype=object)
        else:
            columns[name] = from_arrow(pa.table({name: pa.array(cells, dtype.to_pyarrow())}))[name]
    return pd.DataFrame(columns, copy=False)
