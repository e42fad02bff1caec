"""SQL predicts as `predict` does, on three real databases."""

import contextlib
import os
import sqlite3

import duckdb
import pytest
import sqlglot

import awkward
import rulekit
from helpers import random_frame, run

NEW = awkward.frame(1)


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def database(request):
    """The dialect, and a function that stores rows of some SQL types and gives one that selects over them."""
    dialect, mark = request.param, "?"
    if dialect == "postgres":
        if not os.environ.get("RULEKIT_POSTGRES"):
            pytest.skip("needs PostgreSQL: set RULEKIT_POSTGRES to a connection string")
        connection, mark = pytest.importorskip("psycopg").connect(os.environ["RULEKIT_POSTGRES"]), "%s"
    else:
        connection = (sqlite3 if dialect == "sqlite" else duckdb).connect(":memory:")

    def store(frame, kinds):
        quoted = ['"{}"'.format(name.replace('"', '""')) for name in frame]
        columns = ", ".join(map(" ".join, zip(quoted, kinds, strict=True)))
        connection.execute(f"CREATE TEMPORARY TABLE people (n INTEGER, {columns})")
        for number, row in enumerate(frame.to_numpy(object, na_value=None).tolist()):
            connection.execute(f"INSERT INTO people VALUES ({', '.join([mark] * (len(row) + 1))})", [number, *row])
        return lambda sql: connection.execute(f"SELECT {sql} FROM people ORDER BY n").fetchall()

    with contextlib.closing(connection):
        yield dialect, store


def test_ordered_text_and_times(database):
    (dialect, store), (result, rows) = database, awkward.timed_run()
    sql = result.report(f"sql dialect={dialect}")
    selected = store(rows, ["TEXT", "DOUBLE PRECISION", "TIME", "TEXT", "TEXT"])(sql)
    assert [label for (label,) in selected] == result.rules.predict(result.table).tolist()
    assert "'wait' must be a number of seconds" in sql


def test_lists_and_sets(database):
    dialect, store = database
    kinds = ["TEXT", "DOUBLE PRECISION", "DOUBLE PRECISION", "DATE", "BOOLEAN", "TEXT"]
    select = store(NEW.assign(day=NEW["day"].dt.strftime("%Y-%m-%d")), kinds)
    listed, plain = awkward.run(), awkward.run(ordered=False)
    assert listed.rules.explain(NEW)["rule"].nunique() == len(
        listed.rules
    )  # all but the impossible one, and the default
    for step in [f"sql dialect={dialect}", *["sql"] * (dialect != "sqlite")]:
        assert [label for (label,) in select(listed.report(step))] == listed.rules.predict(NEW).tolist()
    (table,) = plain.rules.new_rows(NEW)
    covers = table.coverage(plain.rules).matrix()
    assert [list(map(bool, row)) for row in select(plain.report(f"sql dialect={dialect}"))] == covers.T.tolist()
    constant = run(random_frame(0), "y", selectors="orl max_rules=0")
    assert set(select(constant.report("sql"))) == {(constant.rules.default,)}


@pytest.mark.parametrize("dialect", ["mysql", "bigquery", "snowflake", "spark"])
def test_values_stay_text_in_other_dialects(dialect):
    (statement,) = sqlglot.parse("SELECT " + awkward.run().report(f"sql dialect={dialect}"), dialect)
    assert {literal.this for literal in statement.find_all(sqlglot.exp.Literal)} >= {*awkward.WORDS, *awkward.LABELS}


def test_an_unknown_dialect():
    with pytest.raises(rulekit.InputError, match="Did you mean 'postgres'"):
        awkward.run().report("sql dialect=postgresql")
