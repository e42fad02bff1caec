"""SQL predicts as `predict` does, on three real databases."""

import contextlib
import os
import sqlite3

import duckdb
import pandas as pd
import pytest
import sqlglot

import awkward
import awkward_models
import rulekit
from awkward_models import KINDS, assert_same, random_run, through_file
from helpers import random_frame, run

NEW = awkward.frame(1)
TYPES = ["TEXT", "DOUBLE PRECISION", "DOUBLE PRECISION", "DATE", "BOOLEAN", "TEXT"]
SMALL = pd.DataFrame({"score": range(30), "y": ["no", "no", "yes"] * 10})
CARD = "SCORE y = yes AGAINST no\nBASE 3\nIF score > 9 THEN +4\nODDS 1 TO 1 AT 5, DOUBLED EVERY 3"


class Rows(list):
    """What a query gave, with the `names` of its columns."""

    def __init__(self, cursor):
        self.names = [column[0] for column in cursor.description]
        super().__init__(cursor.fetchall())

    def by_name(self):
        return dict(zip(self.names, map(list, zip(*self, strict=True)), strict=True))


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
        rows = [[number, *row] for number, row in enumerate(frame.to_numpy(object, na_value=None).tolist())]
        marks = ", ".join([f"({', '.join([mark] * len(rows[0]))})"] * len(rows))
        connection.execute(f"INSERT INTO people VALUES {marks}", [cell for row in rows for cell in row])
        return lambda sql: Rows(connection.execute(f"SELECT {sql} FROM people ORDER BY n"))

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
    select = store(NEW.assign(day=NEW["day"].dt.strftime("%Y-%m-%d")), TYPES)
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


def test_every_kind_of_model_gives_the_columns_of_predict(database):
    (dialect, store), rows = database, awkward_models.NEW
    select = store(rows.assign(day=rows["day"].dt.strftime("%Y-%m-%d")), TYPES[:-1])
    for kind in KINDS:
        for seed in awkward_models.SEEDS:
            result = random_run(kind, seed)
            is_standard = dialect != "sqlite" and seed % 2
            selected = select(result.report("sql" if is_standard else f"sql dialect={dialect}"))
            assert selected.names == awkward_models.answers(result.rules, rows).columns.tolist()
            assert_same(selected.by_name(), result.rules, rows)


@pytest.mark.parametrize(
    ("base", "first", "second", "total"),
    [
        ("0", "+0.1", "+0.2", 0.3),
        ("2000000000", "+2000000000", "+0.5", 4000000000.5),
        ("0.5", "+2000000000", "+2000000000", 4000000000.5),
        ("1", "+2", "-4", -1),
    ],
)
def test_a_score_is_the_sum_by_hand(database, base, first, second, total):
    (dialect, store), rows = database, SMALL.assign(y=range(30))
    result = through_file(rows, f"SCORE y\nBASE {base}\nIF score > 1 THEN {first}\nIF score > 2 THEN {second}")
    (score,) = store(rows[["score"]], ["INTEGER"])(result.report(f"sql dialect={dialect} columns=score"))[-1]
    assert score == total and isinstance(score, float)


def test_choosing_columns(database):
    dialect, store = database
    select = store(SMALL[["score"]], ["INTEGER"])
    card, listed = through_file(SMALL, CARD), through_file(SMALL, "IF score > 9 THEN y = yes\nELSE y = no")
    assert_same(select(card.report(f"sql dialect={dialect}")).by_name(), card.rules, SMALL)  # `score` is an input too
    for result, names in [(card, ["rules", "score"]), (listed, ["probability_yes", "rule", "prediction"])]:
        expected = result.rules.explain(SMALL)
        selected = select(result.report(f"sql dialect={dialect} columns=[{','.join(names)}]"))
        assert selected.names == names and selected.by_name() == expected[names].to_dict("list")
        for name in names:
            bare = result.report(f"sql dialect={dialect} columns={name}")
            assert select(f"({bare}) AS mine").by_name() == {"mine": expected[name].tolist()}
    assert listed.report("sql") == "CASE\n  WHEN \"score\" > 9 THEN 'yes'\n  ELSE 'no'\nEND\n"


def test_names_that_a_database_would_cut_or_confuse(database):
    (dialect, store), classes = database, ["a", "A", "a_1", "ö" * 40 + "x", "ö" * 40 + "y"]
    rows = SMALL.assign(y=classes * 6)
    rules, rates = rulekit.parse_rules("IF score > 9 THEN y = a"), [[0.1, 0.2, 0.3, 0.15, 0.25]] * 2
    result = through_file(rows, rulekit.RiskList(rules, rates, classes, "y"), nominal=["y"])
    sql, expected = result.report(f"sql dialect={dialect}"), awkward_models.answers(result.rules, rows)
    selected = store(rows[["score"]], ["INTEGER"])(sql)
    names = selected.names
    assert len({name if dialect == "postgres" else name.lower() for name in names}) == len(names)
    assert list(map(list, selected)) == expected.to_numpy().tolist()
    renamed = {old: new for old, new in zip(expected, names, strict=True) if old != new}
    assert {old.removeprefix("probability_") for old in renamed} == {*(classes[3:] if dialect == "postgres" else "aA")}
    assert all(f"{old!r} is named {new!r}" in sql for old, new in renamed.items())


def test_a_number_with_a_plain_set_or_cut_into_classes(database):
    (dialect, store), rows = database, SMALL.assign(y=range(30))
    select = store(rows[["score"]], ["INTEGER"])
    sql = through_file(rows, "IF score > 19 THEN y > 14").report(f"sql dialect={dialect}")
    assert "-- THEN y > 14" in sql and [bool(cell) for (cell,) in select(sql)] == (rows["score"] > 19).tolist()
    result = awkward_models.banded_run()
    assert_same(select(result.report(f"sql dialect={dialect}")).by_name(), result.rules, rows)


def test_sqlite_needs_no_mathematical_functions():
    assert "POWER" in through_file(SMALL, CARD).report("sql")
    assert "POW" not in through_file(SMALL, CARD).report("sql dialect=sqlite")


@pytest.mark.parametrize(
    ("dialect", "joiner"), [("mysql", "CONCAT("), ("tsql", "+ CASE"), ("bigquery", "|| CASE"), ("spark", "|| CASE")]
)
def test_models_in_other_dialects(dialect, joiner):
    assert joiner in random_run("alerts", 5).report(f"sql dialect={dialect} columns=rules")
    for kind in KINDS:
        result = random_run(kind, 5)
        (statement,) = sqlglot.parse("SELECT " + result.report(f"sql dialect={dialect}"), dialect)
        assert statement.named_selects == awkward_models.answers(result.rules, NEW).columns.tolist()
        texts = {label for label in result.rules.predict(NEW) if isinstance(label, str)}
        assert {literal.this for literal in statement.find_all(sqlglot.exp.Literal)} >= texts


def test_columns_that_cannot_be_given():
    with pytest.raises(rulekit.InputError, match=r"'probability_maybe', which is not among .* probability_yes"):
        rulekit.Chain("eclat", "orl", "sql columns=probability_maybe").check(rulekit.Table(SMALL, "y"))
    with pytest.raises(rulekit.InputError, match="'rule', which is not among prediction, score, rules,"):
        through_file(SMALL, CARD).report("sql columns=rule")
    with pytest.raises(rulekit.InputError, match="plain set"):
        awkward.run(ordered=False).report("sql columns=prediction")
