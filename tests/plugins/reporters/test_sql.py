"""SQL predicts as `predict` does, on five real databases."""

import re

import pandas as pd
import pytest
import sqlglot

import awkward
import awkward_models
import rulekit
from awkward_models import KINDS, assert_same, random_run, through_file
from databases import steps
from helpers import random_frame, run

NEW = awkward.frame(1)
TYPES = ["text", "double", "double", "date", "boolean", "text"]
SMALL = pd.DataFrame({"score": range(30), "y": ["no", "no", "yes"] * 10})
CARD = "SCORE y = yes AGAINST no\nBASE 3\nIF score > 9 THEN +4\nODDS 1 TO 1 AT 5, DOUBLED EVERY 3"


def test_ordered_text_and_times(database):
    result, rows = awkward.timed_run()
    database.store(rows, ["text", "double", "time", "text", "text"])
    for step in steps(database, has_dates=True):
        sql = result.report(step)
        assert [label for (label,) in database.select(sql)] == result.rules.predict(result.table).tolist()
        assert "'wait' must be a number of seconds" in sql


def test_lists_and_sets(database):
    database.store(NEW, TYPES)
    listed, plain = awkward.run(), awkward.run(ordered=False)
    lines_reached = listed.rules.explain(NEW)["rule"].nunique()
    assert lines_reached == len(listed.rules)  # all but the impossible one, and the default
    (table,) = plain.rules.new_rows(NEW)
    covers = table.coverage(plain.rules).matrix()
    for step in steps(database, has_dates=True):
        assert [label for (label,) in database.select(listed.report(step))] == listed.rules.predict(NEW).tolist()
        assert [list(map(bool, row)) for row in database.select(plain.report(step))] == covers.T.tolist()
    constant = run(random_frame(0), "y", selectors="orl max_rules=0")
    for step in steps(database):
        assert set(database.select(constant.report(step))) == {(constant.rules.default,)}


def test_with_no_dialect_sql_is_right_or_fails(database):
    """MySQL and Spark take "score" for text, and SQLite takes a date cast to TIMESTAMP for its year."""
    rows = SMALL.assign(day=pd.date_range("2024-01-01", periods=30), clock=[f"12:{m:02}:00" for m in range(30)])
    database.store(rows, ["integer", "text", "date", "time"])
    tests = ["score > 9", "score is missing", "TRUE", "day is present", "day <= 2024-01-15", 'clock > "12:15:00"']
    for text in [*(f"IF {test} THEN y = yes\nELSE y = no" for test in tests), CARD]:
        result = through_file(rows, text)
        sql = result.report("sql columns=prediction")
        if "sql" in steps(database, has_dates="2024" in text or "12:15" in text):
            assert [label for (label,) in database.select(sql)] == result.rules.predict(rows).tolist()
        else:
            with pytest.raises(database.error, match=r"(?i)syntax"):
                database.select(sql[sql.index("\nCASE") :])  # even without the opening comments
    if "sql" not in steps(database):
        alone = [through_file(rows, CARD).report(f"sql columns={name}") for name in ("score", "rules")]
        for sql in [*alone, through_file(rows, "IF score > 9 THEN y = yes").report("sql")]:
            with pytest.raises(database.error, match=r"(?i)syntax"):
                database.select(sql)


def test_a_column_that_the_table_lacks_is_an_error(database):
    database.store(SMALL[["y"]], ["text"])
    with pytest.raises(database.error, match="score"):
        database.select(through_file(SMALL, CARD).report(f"sql dialect={database.dialect}"))


def test_the_names_of_dialects():
    assert awkward.run().report("sql dialect=mariadb") == awkward.run().report("sql dialect=mysql")
    with pytest.raises(rulekit.InputError, match="Did you mean 'postgres'"):
        awkward.run().report("sql dialect=postgresql")


def test_every_kind_of_model_gives_the_columns_of_predict(database):
    rows = awkward_models.NEW
    database.store(rows, TYPES[:-1])
    for seed in awkward_models.SEEDS:
        step = steps(database, has_dates=True)[-(seed % 2)]
        results = [random_run(kind, seed) for kind in KINDS]
        names = [awkward_models.answers(result.rules, rows).columns.tolist() for result in results]
        answers = database.select_each([result.report(step) for result in results], map(len, names))
        for selected, result, expected in zip(answers, results, names, strict=True):
            assert selected.names == expected
            assert_same(selected.by_name(), result.rules, rows)


def test_a_score_is_the_sum_by_hand(database):
    totals = {
        ("0", "+0.1", "+0.2"): 0.3,
        ("2000000000", "+2000000000", "+0.5"): 4000000000.5,
        ("0.5", "+2000000000", "+2000000000"): 4000000000.5,
        ("1", "+2", "-4"): -1,
    }
    rows, card = SMALL.assign(y=range(30)), "SCORE y\nBASE {}\nIF score > 1 THEN {}\nIF score > 2 THEN {}"
    database.store(rows[["score"]], ["integer"])
    step = f"sql dialect={database.dialect} columns=score"
    scores = database.select(",".join(through_file(rows, card.format(*each)).report(step) for each in totals))[-1]
    assert list(scores) == list(totals.values()) and all(isinstance(score, float) for score in scores)


def test_choosing_columns(database):
    database.store(SMALL[["score"]], ["integer"])
    step, select = f"sql dialect={database.dialect}", database.select
    card, listed = through_file(SMALL, CARD), through_file(SMALL, "IF score > 9 THEN y = yes\nELSE y = no")
    assert_same(select(card.report(step)).by_name(), card.rules, SMALL)  # `score` is an input too
    for result, names in [(card, ["rules", "score"]), (listed, ["probability_yes", "rule", "prediction"])]:
        expected = result.rules.explain(SMALL)[names].to_dict("list")
        selected = select(result.report(f"{step} columns=[{','.join(names)}]"))
        assert selected.names == names and selected.by_name() == expected
        bare = [f"({result.report(f'{step} columns={name}')}) AS {name}" for name in names]
        assert select(", ".join(bare)).by_name() == expected
    assert listed.report("sql dialect=duckdb").endswith("CASE\n  WHEN \"score\" > 9 THEN 'yes'\n  ELSE 'no'\nEND\n")


def test_names_that_a_database_would_cut_or_confuse(database):
    dialect, classes = database.dialect, ["a", "A", "a_1", "ö" * 40 + "x", "ö" * 40 + "y"]
    rows = SMALL.assign(y=classes * 6)
    rules, rates = rulekit.parse_rules("IF score > 9 THEN y = a"), [[0.1, 0.2, 0.3, 0.15, 0.25]] * 2
    result = through_file(rows, rulekit.RiskList(rules, rates, classes, "y"), nominal=["y"])
    sql, expected = result.report(f"sql dialect={dialect}"), awkward_models.answers(result.rules, rows)
    database.store(rows[["score"]], ["integer"])
    selected = database.select(sql)
    names = selected.names
    assert len({name if dialect == "postgres" else name.lower() for name in names}) == len(names)
    assert list(map(list, selected)) == expected.to_numpy().tolist()
    renamed = {old: new for old, new in zip(expected, names, strict=True) if old != new}
    too_long, alike = classes[3:] * (dialect not in ("sqlite", "duckdb")), classes[:2] * (dialect != "postgres")
    assert {old.removeprefix("probability_") for old in renamed} == {*too_long, *alike}
    assert all(f"{old!r} is named {new!r}" in sql for old, new in renamed.items())


def test_a_number_with_a_plain_set_or_cut_into_classes(database):
    rows, step = SMALL.assign(y=range(30)), f"sql dialect={database.dialect}"
    database.store(rows[["score"]], ["integer"])
    sql = through_file(rows, "IF score > 19 THEN y > 14").report(step)
    assert "-- THEN y > 14" in sql
    assert [bool(cell) for (cell,) in database.select(sql)] == (rows["score"] > 19).tolist()
    result = awkward_models.banded_run()
    assert_same(database.select(result.report(step)).by_name(), result.rules, rows)


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake", "tsql", "oracle", "trino"])
def test_values_stay_text_in_dialects_that_are_not_run(dialect):
    (statement,) = sqlglot.parse("SELECT " + awkward.run().report(f"sql dialect={dialect}"), dialect)
    texts = {literal.this for literal in statement.find_all(sqlglot.exp.Literal, sqlglot.exp.National)}
    assert texts >= {*awkward.WORDS, *awkward.LABELS}


@pytest.mark.parametrize(
    ("dialect", "wanted", "unwanted"),
    [
        ("tsql", ["[ok] = 1", "THEN 1 ELSE 0 END AS rule_1", "N'größe'", "AS DATETIME2)"], ["TRUE", ") AS rule_"]),
        ("oracle", ['"OK" = 1', "THEN 1 ELSE 0 END AS rule_1", "<= TIMESTAMP '2024-01-03 00:00:00'"], ["TRUE", "CAST"]),
        ("bigquery", ["CAST(`day` AS DATETIME)", "<= DATETIME '2024-01-03 00:00:00'"], ["TIMESTAMP"]),
    ],
)
def test_forms_that_vendors_require(dialect, wanted, unwanted):
    sql = awkward.run(ordered=False).report(f"sql dialect={dialect}")
    assert all(form in sql for form in wanted) and not any(form in sql for form in unwanted)
    labels = random_run("alerts", 3).report(f"sql dialect={dialect} columns=prediction")
    assert ("THEN TRUE" in labels or "ELSE TRUE" in labels) == (dialect == "bigquery")


def test_sqlite_needs_no_mathematical_functions():
    assert "POWER" in through_file(SMALL, CARD).report("sql")
    assert "POW" not in through_file(SMALL, CARD).report("sql dialect=sqlite")


@pytest.mark.parametrize(("dialect", "joiner"), [("tsql", "+ CASE"), ("bigquery", "|| CASE"), ("oracle", "|| CASE")])
def test_models_in_other_dialects(dialect, joiner):
    assert joiner in random_run("alerts", 5).report(f"sql dialect={dialect} columns=rules")
    for kind in KINDS:
        result = random_run(kind, 5)
        (statement,) = sqlglot.parse("SELECT " + result.report(f"sql dialect={dialect}"), dialect)
        names = awkward_models.answers(result.rules, NEW).columns.tolist()
        barred = {"bigquery": r"(?a)\W", "oracle": '"', "tsql": "\0"}[dialect]
        assert statement.named_selects == [
            re.sub(barred, "_", name) + "_1" * bool(re.search(barred, name)) for name in names
        ]
        texts = {label for label in result.rules.predict(NEW) if isinstance(label, str)}
        assert {literal.this for literal in statement.find_all(sqlglot.exp.Literal)} >= texts


def test_columns_that_cannot_be_given():
    with pytest.raises(rulekit.InputError, match=r"'probability_maybe', which is not among .* probability_yes"):
        rulekit.Chain("eclat", "orl", "sql columns=probability_maybe").check(rulekit.Table(SMALL, "y"))
    with pytest.raises(rulekit.InputError, match="'rule', which is not among prediction, score, rules,"):
        through_file(SMALL, CARD).report("sql columns=rule")
    with pytest.raises(rulekit.InputError, match="plain set"):
        awkward.run(ordered=False).report("sql columns=prediction")


@pytest.mark.parametrize("dialect", ["oracle", "snowflake"])
def test_names_where_unquoted_ones_are_kept_in_capitals(dialect):
    names = ["age", "Income", "order", "size", "home type", "größe", "twin", "TWIN"]
    rows = pd.DataFrame(dict.fromkeys(names, range(30))).assign(y=SMALL["y"])
    result = through_file(rows, "IF " + " AND ".join(f'"{name}" > 9' for name in names) + " THEN y = yes\nELSE y = no")

    def columns(options):
        sql = result.report(f"sql dialect={dialect} {options}")
        assert list(through_file(rows, sql).rules) == list(result.rules)
        found = list(sqlglot.parse_one(f"SELECT {sql}", dialect).find_all(sqlglot.exp.Column))
        assert all(column.this.quoted for column in found)
        return {column.name for column in found}

    size = "size" if dialect == "oracle" else "SIZE"  # a reserved word can only have been made with quotes
    assert columns("") == {"AGE", "INCOME", "order", size, "home type", "größe", "twin", "TWIN"}
    assert columns("names=quoted") == set(names)


def test_columns_that_were_made_without_quotes(database):
    rows = SMALL.rename(columns={"score": "Score"})
    database.load(["n", "Score"], ["INTEGER"] * 2, [[number, number] for number in range(30)])
    result = through_file(rows, "IF Score > 9 THEN y = yes\nELSE y = no")
    labels = database.select(result.report(f"sql dialect={database.dialect} names=unquoted"))
    assert [label for (label,) in labels] == result.rules.predict(rows).tolist()


@pytest.mark.parametrize(("dialect", "allowed"), [("bigquery", r"[A-Za-z_][A-Za-z0-9_]*"), ("oracle", r'[^"]+')])
def test_aliases_hold_only_what_the_vendor_allows(dialect, allowed):
    classes = ["<=50K.", ">50K.", '5"', "5_"]
    rows = pd.DataFrame({"score": range(20), "y": classes * 5})
    rates = [[0.1, 0.2, 0.3, 0.4], [0.4, 0.3, 0.2, 0.1]]
    result = through_file(rows, rulekit.RiskList(rulekit.parse_rules("IF score > 9 THEN y = a"), rates, classes, "y"))
    sql = result.report(f"sql dialect={dialect}")
    names = sqlglot.parse_one(f"SELECT {sql}", dialect).named_selects
    assert len(set(names)) == 6 and all(re.fullmatch(allowed, name) for name in names)
    assert repr(through_file(rows, sql).rules) == repr(result.rules)


def test_oracles_nullif_gets_two_timestamps():
    rows = pd.DataFrame({"day": ["2024-01-01", "2024-03-01", "9999-12-31", "2024-02-01"], "y": ["yes", "no"] * 2})
    result = through_file(rows, "IF day > 2024-01-15 THEN y = yes\nELSE y = no", missing=["9999-12-31"])
    sql = result.report("sql dialect=oracle")
    assert """NULLIF(CAST("DAY" AS TIMESTAMP), TIMESTAMP '9999-12-31 00:00:00') >""" in sql
    assert list(through_file(result.table, sql, None).rules) == list(result.rules)
