"""Opening one table of a database, to read and nothing else."""

import contextlib
import sqlite3
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rulekit.engines.addresses import Address
from rulekit.engines.engine import Engine, reason
from rulekit.errors import InputError, did_you_mean, needs_extra
from rulekit.reading.options import spelled_as_in
from rulekit.reading.origin import Origin

_DUCKDB_TABLES = """
    SELECT table_schema, table_name, table_schema = 'main' FROM information_schema.tables
    WHERE table_catalog = current_database()
"""
_SQLITE_TABLES = (
    "SELECT 'main', name, 1 FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
)
_SQLITE_COLUMNS = "SELECT name FROM pragma_table_xinfo(?) WHERE hidden <> 1"  # with those that are generated


class Listed(NamedTuple):
    schema: str
    name: str
    is_at_hand: bool  # whether its name alone finds it


def of_postgres(address: Address, table: str | None) -> Engine:
    with needs_extra("postgres", "Reading PostgreSQL"):
        import ibis.backends.postgres  # noqa: F401
        import psycopg

        from rulekit.engines import postgres
    with contextlib.ExitStack() as unless_opened:
        try:
            connection = unless_opened.enter_context(contextlib.closing(postgres.connected(address)))
            found = _chosen(postgres.tables(connection), table, address.public)
            engine = postgres.opened(connection, found.schema, found.name, f"{found.name!r} in {address.public}")
        except psycopg.Error as error:
            raise InputError(f"Cannot open {address.public}: {reason(error)}") from None
        weakref.finalize(engine, unless_opened.pop_all().close)
    return engine


def of_sqlite(path: Path, table: str | None) -> Engine:
    with needs_extra("sqlite", "Reading SQLite"):
        import ibis.backends.sqlite

        from rulekit.engines.ibis import SqliteFile
    try:
        connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, check_same_thread=False)
        found = _chosen(connection.execute(_SQLITE_TABLES).fetchall(), table, str(path))
        declared = connection.execute(_SQLITE_COLUMNS, [found.name]).fetchall()
    except sqlite3.Error as error:
        raise InputError(f"Cannot open {path} as SQLite: {reason(error)}") from None
    backend = ibis.sqlite.from_connection(connection)
    schema = ibis.schema({name: "string" for (name,) in declared})  # a declared type binds no cell, and may be any word
    rows = ibis.expr.operations.DatabaseTable(found.name, schema, backend).to_expr()
    return SqliteFile(rows, f"{found.name!r} in {path}", Origin(path, declares_text=False))


def of_duckdb(path: Path, table: str | None) -> Engine:
    with needs_extra(None, "Reading a DuckDB file"):
        import duckdb
        from sqlglot import exp

        from rulekit.engines.duck import DuckDb, Session
    try:
        session = Session(str(path))
        found = _chosen(session.connection.execute(_DUCKDB_TABLES).fetchall(), table, str(path))
        ((catalog,),) = session.connection.execute("SELECT current_database()").fetchall()
        name = exp.table_(found.name, found.schema, catalog, quoted=True)
        rows = session.connection.sql(f"FROM {name.sql('duckdb')}")
    except duckdb.Error as error:
        raise InputError(f"Cannot open {path} as DuckDB: {reason(error)}") from None
    return DuckDb(rows, f"{found.name!r} in {path}", Origin(path), session)


def _chosen(tables: Sequence[Sequence[object]], wanted: str | None, database: str) -> Listed:
    """The table that is named, alone or after its schema and a dot. Of only one, none need be named."""
    listed = sorted(Listed(str(schema), str(name), bool(is_at_hand)) for schema, name, is_at_hand in tables)
    usual = {each.name if each.is_at_hand else f"{each.schema}.{each.name}": each for each in listed}
    if wanted is None:
        if len(listed) == 1:
            return listed[0]
        choices = did_you_mean("", usual) or " It has none."
        raise InputError(f"Name the table of {database} to read, with 'table'.{choices}")
    for names in (usual, {f"{each.schema}.{each.name}": each for each in listed}):
        with contextlib.suppress(KeyError):
            return names[spelled_as_in(names, wanted)]
    raise InputError(f"There is no table {wanted!r} in {database}.{did_you_mean(wanted, usual)}")
