"""One generated table with awkward names and cells, and the same rows in every engine."""

import contextlib
import datetime
import decimal
import functools
import os
import sqlite3
import uuid

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import databases
import rulekit

CITY, DEBT, SINCE = 'city "a.b"; --', "debt %s `${x}`", "^since.*$"
CITIES = ["Köln", "O'Hara", "a\\b", "${x}", "%s", 'say "hi"', "Zürich", "Lyon", "Oslo", "Rome"]
RULES = f"""
IF {rulekit.format_value(CITY)} in {{Köln, "O'Hara", "${{x}}", "%s", Oslo}} AND age > 40 THEN y = yes
IF ({rulekit.format_value(DEBT)} <= 0.3 OR missing) AND member = true THEN y = no
IF {rulekit.format_value(SINCE)} >= 2024-03-01 AND seen < "2024-06-01T12:00:00" THEN y = yes
IF {rulekit.format_value(CITY)} != Lyon AND 20 < age <= 30 THEN y = no
IF age is missing THEN y = yes
IF narrow <= 0.3 AND price > 12.5 THEN y = yes
IF visits in {{1, 3}} AND {rulekit.format_value(CITY)} is present THEN y = no
"""


@functools.cache
def people(rows=2500, seed=0):
    """As an Arrow table. `y` is a class, `spend` a number, and `w` and `n` are a weight and a count."""
    rng = np.random.default_rng(seed)

    def gappy(cells, kind=None):
        return pa.array([None if rng.random() < 0.08 else cell for cell in cells], kind)

    age, debt = rng.integers(18, 70, rows), rng.integers(0, 10, rows) / 10
    city = rng.integers(0, len(CITIES), rows)
    spelled = [CITIES[each] for each in city]
    for row, twin in zip(rng.choice(rows, 4, replace=False), [" Oslo", "Oslo\t", "Ko\u0308ln", ""], strict=True):
        spelled[row] = twin
    start = datetime.datetime(2024, 1, 1)
    risk = 0.1 + 0.6 * (age > 40) * (city < 4) + 0.25 * (debt > 0.6)
    return pa.table(
        {
            CITY: gappy(spelled),
            "age": gappy(age.tolist()),
            DEBT: gappy(np.where(rng.random(rows) < 0.02, np.nan, debt).tolist()),
            "narrow": gappy((rng.integers(0, 8, rows) / 10).tolist(), pa.float32()),
            "price": gappy([decimal.Decimal(int(each)) / 4 for each in rng.integers(0, 99, rows)], pa.decimal128(9, 2)),
            "member": gappy((rng.random(rows) < 0.5).tolist()),
            "visits": rng.integers(0, 5, rows),
            SINCE: gappy([start.date() + datetime.timedelta(int(each)) for each in rng.integers(0, 120, rows)]),
            "seen": gappy(
                [start + datetime.timedelta(hours=6 * int(each)) for each in rng.integers(590, 630, rows)],
                pa.timestamp("us", "UTC"),
            ),
            "w": rng.choice([0, 0.5, 1, 2.25], rows),
            "n": rng.integers(1, 4, rows),
            "spend": (100 * risk + rng.normal(0, 10, rows)).round(2),
            "y": np.where(rng.random(rows) < risk, "yes", "no"),
        }
    )


def in_memory(table):
    return table.to_pandas(integer_object_nulls=True)


def parts(table, folder, count=3):
    folder.mkdir(exist_ok=True)
    size = -(-len(table) // count)
    for part in range(count):
        pq.write_table(table.slice(part * size, size), folder / f"part-{part}.parquet")
    (folder / "_SUCCESS").touch()
    return folder


def relation(table):
    connection = duckdb.connect()
    connection.execute(f"SET TimeZone = '{databases.ZONE}'")
    connection.from_arrow(table).to_table("people")
    return connection.table("people")


def _as_parts(table, folder):
    yield parts(table, folder / "parts"), {}


def _as_csv(table, folder):
    frame = in_memory(table)
    for part, rows in enumerate(np.array_split(np.arange(len(frame)), 2)):
        frame.iloc[rows].to_csv(folder / f"part-{part}.csv", index=False)
    yield str(folder / "part-*.csv"), {}


def _as_relation(table, folder):
    yield relation(table), {}


def _as_duckdb_file(table, folder):
    with duckdb.connect(folder / "people.duckdb") as connection:
        connection.from_arrow(table).to_table("people")
    yield folder / "people.duckdb", {"table": "people"}


def _as_sqlite(table, folder):
    frame = in_memory(table)
    floats = {
        name: frame[name].astype(str).replace("None", "nan").astype(float)
        for name in ("narrow", "price")
        if name in frame
    }
    with contextlib.closing(sqlite3.connect(folder / "people.db")) as connection:
        frame.assign(**floats).to_sql("people", connection, index=False)
    yield folder / "people.db", {}


def _as_polars(table, folder):
    yield pytest.importorskip("polars").from_arrow(table).lazy(), {}


def _as_ibis(table, folder):
    yield (
        pytest.importorskip("ibis").duckdb.connect().read_parquet(str(parts(table, folder / "parts") / "*.parquet")),
        {},
    )


POSTGRES_TYPES = {
    "large_string": "TEXT", "string": "TEXT", "int64": "BIGINT", "double": "DOUBLE PRECISION", "float": "REAL",
    "bool": "BOOLEAN", "decimal128(9, 2)": "NUMERIC", "date32[day]": "DATE", "timestamp[us, tz=UTC]": "TIMESTAMPTZ",
    "int16": "SMALLINT", "int32": "INTEGER", "decimal128(38, 18)": "NUMERIC(38, 18)", "timestamp[us]": "TIMESTAMP",
    "time64[us]": "TIME", "duration[us]": "INTERVAL",
}  # fmt: skip


@contextlib.contextmanager
def postgres(table):
    """The address of a user who can only read, the table's name, and a connection that can do anything."""
    psycopg = pytest.importorskip("psycopg")
    from psycopg.sql import SQL, Identifier

    name = f"rulekit_{uuid.uuid4().hex[:12]}"
    with psycopg.connect(databases.address("RULEKIT_POSTGRES", "PostgreSQL"), autocommit=True) as owner:
        owner.execute(f"CREATE ROLE {name} LOGIN PASSWORD 'hunter2'; CREATE SCHEMA {name}")
        try:
            columns = (
                SQL("{} " + POSTGRES_TYPES[str(each.type)]).format(Identifier(each.name)) for each in table.schema
            )
            owner.execute(SQL(f'CREATE TABLE {name}."My rows" ({{}})').format(SQL(", ").join(columns)))
            with owner.cursor().copy(f'COPY {name}."My rows" FROM STDIN') as copy:
                for row in zip(*table.to_pydict().values(), strict=True):
                    copy.write_row(row)
            owner.execute(f'GRANT USAGE ON SCHEMA {name} TO {name}; GRANT SELECT ON {name}."My rows" TO {name}')
            owner.execute(f"ALTER ROLE {name} SET TimeZone = '{databases.ZONE}'")
            owner.execute(f"ALTER ROLE {name} SET DateStyle = German; ALTER ROLE {name} SET extra_float_digits = -3")
            about = owner.info
            yield f"postgresql://{name}:hunter2@{about.host}:{about.port}/{about.dbname}", f"{name}.My rows", owner
        finally:
            owner.execute(f"DROP SCHEMA {name} CASCADE; DROP ROLE {name}")


def _as_postgres(table, folder):
    with postgres(table) as (address, name, _):
        yield address, {"table": name}


def _as_spark(table, folder):
    safe = table.rename_columns([f"c{place}" for place in range(table.num_columns)])
    yield databases.spark_session().read.parquet(os.fspath(parts(safe, folder / "parts"))).toDF(*table.column_names), {}


LOADERS = {
    name.removeprefix("_as_"): contextlib.contextmanager(load)
    for name, load in dict(globals()).items()
    if name.startswith("_as_")
}


def kinds(*names):
    """Parameters for these engines, or all. Spark's tests share one process."""
    marks = {"spark": [pytest.mark.xdist_group(name="spark")]}
    return [pytest.param(name, marks=marks.get(name, [])) for name in names or LOADERS]


def collected(lazy):
    """A lazy frame of any kind, as a pandas one."""
    if hasattr(lazy, "toLocalIterator"):
        return pd.DataFrame(lazy.collect(), columns=lazy.columns)
    return in_memory(
        lazy.collect().to_arrow()
        if hasattr(lazy, "sink_csv")
        else lazy.to_pyarrow()
        if hasattr(lazy, "to_pyarrow")
        else lazy.to_arrow_table()
    )


def assert_close(found, expected, place=""):
    """Plain values that are equal, but for the rounding of sums. Whole numbers are exactly equal."""
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), place
        for name in expected:
            assert_close(found[name], expected[name], f"{place}/{name}")
    elif isinstance(expected, list | tuple):
        assert len(found) == len(expected), (place, found, expected)
        for position, pair in enumerate(zip(found, expected, strict=True)):
            assert_close(*pair, f"{place}/{position}")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-7, abs=1e-9, nan_ok=True), (place, found, expected)
    else:
        assert found == expected, (place, found, expected)
