"""A SQL CASE comes in as rules that answer as a database does."""

import os
import re

import duckdb
import numpy as np
import pandas as pd
import pytest

import awkward
import rulekit
from awkward_models import random_run, through_file
from helpers import component, random_frame, run
from tiers import first_quick

ROWS = random_frame(0, 200, classes=3, missing=0.25).assign(
    day=pd.Series(pd.date_range("2024-01-01", periods=200, freq="3h")).mask(lambda days: days.index % 7 == 0)
)
CONSTANTS = {
    "colour": ["'red'", "'green'", "'blue'", "'never seen'"],
    "size": ["2", "5", "5.5", "8"],
    "ratio": ["-0.5", "0", "1e-1"],
    "day": ["DATE '2024-01-09'", "'2024-01-15 03:00:00'", "TIMESTAMP '2024-01-20 12:00:00'"],
}
PLAIN = "CASE WHEN size > 5 AND colour = 'red' THEN 'a' WHEN ratio <= 0 THEN 'b' ELSE 'c' END"
AS_RULES = ["IF colour = red AND size > 5 THEN y = a", "IF ratio <= 0 THEN y = b", "ELSE y = c"]


def read(sql, rows=ROWS, dialect=None, **options):
    return run(rows, "y", component("file", rules=sql, dialect=dialect), [], **options)


def lines(model):
    return [*model.opening_lines, *model.rule_lines, *model.closing_lines]


def random_comparison(rng):
    name = rng.choice(list(CONSTANTS))
    one, two, three = rng.choice([*CONSTANTS[name] * 4, "NULL"], 3)
    op = rng.choice(["=", "<>", "!="] + ["<", "<=", ">", ">="] * (name != "colour"))
    no, cell = (
        rng.choice(["", "NOT "]),
        rng.choice([name] * 4 + [f"COALESCE({name}, {three})", f"NULLIF({name}, {three})"]),
    )
    forms = [
        f"{cell} {op} {one}",
        f"{one} {op} {cell}",
        f"{cell} {no}IN ({one}, {two})",
        f"{cell} IS {no}NULL",
        f"{cell} IS {no}DISTINCT FROM {one}",
        f"UPPER(colour) {no}IN ('RED', 'blue')" if name == "colour" else f"{cell} {no}BETWEEN {one} AND {two}",
    ]
    return f"({rng.choice(forms)})"


def random_test(rng, depth):
    if depth == 0:
        return random_comparison(rng)
    left, right = (random_test(rng, rng.integers(depth)) for _ in range(2))
    truth = rng.choice(["TRUE", "NOT TRUE", "FALSE", "NOT FALSE"])
    forms = [f"{left} AND {right}", f"{left} OR {right}", f"NOT ({left} AND {right})", f"NOT ({left} OR {right})"]
    return f"({rng.choice([*forms, f'NOT {left}', f'{left} IS {truth}'])})"


def random_case(rng, depth, with_nulls):
    def outcome():
        if depth and rng.random() < 0.25:
            return random_case(rng, depth - 1, with_nulls)
        return rng.choice(["'a'", "'b'", "'c'"] * 3 + ["NULL"] * with_nulls)

    name = rng.choice(["", "", "", "colour", "size"])
    tests = [rng.choice([*CONSTANTS[name], "NULL"]) if name else random_test(rng, rng.integers(3)) for _ in range(3)]
    whens = " ".join(f"WHEN {test} THEN {outcome()}" for test in tests[: rng.integers(1, 4)])
    return f"CASE {name} {whens} {'' if with_nulls and rng.random() < 0.5 else f'ELSE {outcome()}'} END"


@pytest.mark.parametrize("with_nulls", first_quick([True, False], 1))
def test_random_cases_answer_as_duckdb_does(with_nulls):
    database, kinds = duckdb.connect(), set()
    database.register("people", ROWS)
    for seed in range(int(os.environ.get("RULEKIT_EXPORT_SEEDS", "60"))):
        sql = random_case(np.random.default_rng(seed), 1, with_nulls)
        expected = [label for (label,) in database.execute(f"SELECT {sql} FROM people").fetchall()]
        if not any(expected):
            continue
        result = read(sql, dialect=[None, "postgres", "duckdb"][seed % 3])
        kinds.add(type(result.rules))
        if isinstance(result.rules, rulekit.RuleList):
            assert result.rules.predict(ROWS).tolist() == expected, sql
        else:
            covers = result.table.coverage(result.rules).matrix().T
            given = [{result.rules[int(at)].label for at in np.flatnonzero(row)} for row in covers]
            assert given == [{label} - {None} for label in expected], sql
    assert kinds == ({rulekit.RuleList, rulekit.RuleSet} if with_nulls else {rulekit.RuleList})


@pytest.mark.parametrize(
    ("test", "conditions"),
    [
        ("NOT size > 5", "size <= 5"),
        ("(size > 5) IS NOT TRUE", "(size <= 5 OR missing)"),
        ("colour = 'red' OR colour = 'blue' OR colour IS NULL", "(colour in {blue, red} OR missing)"),
        ("size IS NULL OR size BETWEEN 2 AND 5", "(2 <= size <= 5 OR missing)"),
        ("NOT (colour = 'red' OR 5 < size)", "colour != red AND size <= 5"),
        ("COALESCE(size, 0) < 3", "(size < 3 OR missing)"),
        ("colour IS NULL OR TRIM(colour) = ''", "colour is missing"),
        ("colour <> '' AND NOT flag", "colour is present AND flag = 0"),
        ("LOWER(TRIM(colour)) = 'red' AND 1 = 1", "colour = red"),
        ("TRIM(UPPER(COALESCE(colour, ''))) IN ('RED', '')", "(colour = red OR missing)"),
        ("LOWER(COALESCE(colour, 'None')) <> 'none'", "colour != None"),
        ("COALESCE(UPPER(colour), 'RED') = UPPER('red')", "(colour = red OR missing)"),
        ("flag IS NOT TRUE", "(flag != 1 OR missing)"),
        ("day >= '2024-01-05 00:00:00-05:00'", 'day >= "2024-01-05T05:00:00"'),
        ("day < '2024-01-05 12:00'::date", "day < 2024-01-05"),
        (" OR ".join(f"size = {number % 2}" for number in range(1500)), "size in {0, 1}"),
    ],
    ids=lambda text: text[:30],
)
def test_a_test_becomes_the_plainest_rule(test, conditions):
    (rule,) = read(f"CASE WHEN {test} THEN 'a' ELSE 'b' END").rules
    assert rule.conditions == rulekit.canonical(rulekit.parse_conditions(conditions))


@pytest.mark.parametrize(
    "sql",
    [
        PLAIN.lower() + ";",
        PLAIN.replace("size", "SIZE").replace("colour", '"Colour"'),
        PLAIN.replace("size", "`size`").replace("'", '"'),
        PLAIN.replace("'", '"'),
        PLAIN.replace("size", "p.[size]").replace("'red'", "N'red'"),
        "\ufeff-- it's [the] `policy`; v2\r\n/* CASE WHEN 1 THEN 2 END */\r\n" + PLAIN.replace(" W", " -- why\r\n\tW"),
        f"-- Dialect: T-SQL\r{PLAIN}\r",
        f"# as MySQL has it\n{PLAIN}",
        f"(({PLAIN})) AS decision",
        f"SELECT id, {PLAIN} AS decision, size FROM people AS p ORDER BY id; -- done",
        f"SELECT TOP 5 [y] = {PLAIN} FROM [dbo].[people]",
        f"CREATE OR REPLACE VIEW decisions AS\nSELECT *, {PLAIN} y FROM people;",
        f"WITH decided AS (SELECT {PLAIN} AS y FROM people) SELECT y FROM decided",
        f"UPDATE people SET y = {PLAIN}",
        "SELECT IF(size > 5 AND colour = 'red', 'a', IF(ratio <= 0, 'b', 'c'))",
        PLAIN.replace("WHEN ratio", "ELSE CASE WHEN ratio") + " END",
    ],
)
def test_sql_as_people_write_it(sql, tmp_path):
    for name in ("policy.sql", "policy.txt"):
        (tmp_path / name).write_bytes(sql.encode())
        result = run(ROWS, "y", component("file", path=tmp_path / name), [])
        assert lines(result.rules) == AS_RULES and not result.stages[0].warnings


def test_what_is_left_unread_is_said():
    result = read(f"SELECT CASE WHEN flag = 1 THEN 1 END AS other, {PLAIN} AS y FROM people WHERE size > 1")
    where, other = result.stages[0].warnings
    assert lines(result.rules) == AS_RULES and "WHERE" in where and "'other'" in other


def test_no_else():
    result = read("CASE WHEN size > 8 THEN 'a' WHEN size > 5 THEN 'b' END")
    assert list(map(str, result.rules)) == ["IF size > 8 THEN y = a", "IF 5 < size <= 8 THEN y = b"]
    assert result.rules.decides is None and "can give NULL" in result.stages[0].warnings[0]
    whole = read("CASE WHEN size > 5 THEN 'a' WHEN size <= 5 THEN 'b' WHEN size IS NULL THEN 'c' END").rules
    assert lines(whole) == ["IF size > 5 THEN y = a", "IF size <= 5 THEN y = b", "ELSE y = c"]


def test_a_number_gives_a_list_of_means():
    rows = ROWS.assign(y=range(200))
    means = read("CASE colour WHEN 'red' THEN 1.5 ELSE -2 END", rows).rules
    assert lines(means) == ["MEAN OF y", "IF colour = red THEN 1.5", "ELSE -2"]
    with pytest.raises(rulekit.InputError, match="is a number, and this CASE can give NULL"):
        read("CASE colour WHEN 'red' THEN 1.5 END", rows)


@pytest.mark.parametrize(
    ("test", "named"),
    [
        ("CAST(ratio AS INT) = 0", "this is a cast"),
        ("CAST(day AS DATE) = '2024-01-05'", "this is a cast"),
        ("CAST(colour AS VARCHAR(1)) = 'r'", "this is a cast"),
        ("TRIM(colour, 'r') = 'ed'", "this is a function"),
        ("colour = CONCAT('r', shape)", "CONCAT is not among the functions"),
        ("colour = CONCAT('r', CHR(size))", "CONCAT is not among the functions"),
        ("day > CURRENT_DATE", "CURRENT_DATE"),
        ("day > '20240105'", "holds dates"),
        ("size IN (SELECT 1)", "subquery"),
        ("size > (SELECT MAX(size) FROM people)", "subquery"),
        ("EXISTS (SELECT 1)", "subquery"),
        ("SUM(size) > 5", "aggregate"),
        ("RANK() OVER (ORDER BY size) = 1", "window function"),
        ("size > ?", "parameter"),
        ("size > 1e999", "constant"),
        ("size IS TRUE", "needs a comparison"),
        ("size", "needs a comparison"),
        ("(size, ratio) = (1, 2)", "(1, 2)"),
        ("colour > 'green'", "needs numbers or dates"),
        ("size = 'big'", "holds numbers"),
        ("size = ''", "is a missing cell"),
        ("colour = ''", "is a missing cell"),
        ("colour = 'back\\slash'", "Set 'dialect'"),
        ("sise > 5", "Did you mean 'size'"),
        ('"sise" > 5', "Did you mean 'size'"),
        ("p.size > 5 AND q.size < 9", "another table"),
        ("(" * 2000 + "size > 5" + ")" * 2000, "nests too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_a_test_that_no_rule_can_express(test, named):
    with pytest.raises(rulekit.InputError, match=re.escape(named)):
        read(f"CASE WHEN {test} THEN 'a' ELSE 'b' END")


@pytest.mark.parametrize(
    "test",
    [
        "colour LIKE 'r%'",
        "size + 1 > 5",
        "size > 2 * 3",
        "size > ratio * 10",
        'colour <> "shape"',
        "ABS(size - 5) > 2",
        "COALESCE(size, ratio) > 1",
        " AND ".join(f"(size <> {each} OR ratio <> {each})" for each in range(15)),
    ],
    ids=lambda text: text[:30],
)
def test_a_formula_or_an_or_is_one_rule_of_a_list(test):
    sql = f"CASE WHEN {test} THEN 'a' -- R1 First\n ELSE 'b' END"
    rules = read(sql).rules
    expected = [label for (label,) in duckdb.from_df(ROWS).query("people", f"SELECT {sql} FROM people").fetchall()]
    assert isinstance(rules, rulekit.RuleList) and rules.ids == ["R1"]
    assert rules.predict(ROWS).tolist() == expected


def test_text_in_a_case_is_exact_unless_it_is_lowered():
    rows = ROWS.dropna(subset="colour").assign(colour=lambda rows: rows["colour"].str.upper())
    for test, fires in (("colour = 'red'", False), ("LOWER(colour) = 'red'", True)):
        rules = read(f"CASE WHEN {test} THEN 'a' ELSE 'b' END").rules
        assert ("a" in rules.predict(rows, unfamiliar="allow")) is fires


@pytest.mark.parametrize(
    ("sql", "named"),
    [
        ("CASE WHEN size > 5 THEN colour ELSE 'b' END", "colour: this is a column"),
        ("CASE WHEN size > 5 THEN NULL END", "only NULL"),
        ("CASE WHEN size > 5\nTHEN 'a' ELSE", "on line 2"),
        ("CASE WHEN size > 5 THEN 'a", "never closed"),
        ("-- nothing more", "no CASE"),
        ("SELECT size FROM people", "no CASE"),
        (f"SELECT MAX({PLAIN}) FROM people", "aggregate"),
        (f"{PLAIN} || 'x'", "cannot express"),
        (f"SELECT {PLAIN} AS one, {PLAIN} AS two", "several CASEs (one and two)"),
        (f"SELECT {PLAIN} FROM (SELECT size * 2 AS size, colour, ratio FROM people) AS p", "size * 2 AS size"),
        (f"WITH p(size, ratio) AS (SELECT ratio, size FROM people) SELECT {PLAIN} FROM p", "renames"),
        ("-- " + "x" * 5_000_000, "past the limit"),
    ],
    ids=lambda text: text[:30],
)
def test_sql_that_is_no_list(sql, named):
    with pytest.raises(rulekit.InputError, match=re.escape(named)):
        read(sql)


@pytest.mark.parametrize(
    "sql",
    [
        "3 + CASE WHEN size < 3 THEN 0.1 WHEN size < 8 OR ratio > 0 THEN 0.2 ELSE 0.7 END - IF(colour = 'red', 5, 0)",
        "GREATEST(ROUND(1 - (CASE colour WHEN 'red' THEN 2.5 WHEN 'blue' THEN 1 ELSE 0 END - 0.25), 2), 0)",
        "GREATEST(0.5, CASE WHEN size > 5 THEN -1 ELSE 4 END)",
    ],
)
def test_a_sum_of_cases_is_a_scorecard(sql):
    rows = ROWS.assign(y=range(len(ROWS)))
    expected = duckdb.from_df(rows).select(f"CAST({sql} AS DOUBLE)").fetchall()
    assert read(f"SELECT {sql}", rows).rules.predict(rows).tolist() == [amount for (amount,) in expected]


@pytest.mark.parametrize(
    ("sql", "named"),
    [
        ("1 + CASE WHEN size > 5 THEN 2 END", "can give NULL"),
        ("size + CASE WHEN size > 5 THEN 2 ELSE 0 END", "size: this is a column"),
        ("1 + 2 * CASE WHEN size > 5 THEN 2 ELSE 0 END", "this is arithmetic"),
        ("ROUND(1 + CASE WHEN size > 5 THEN 2.25 ELSE 0 END, 1)", "rounds away digits"),
        ("GREATEST(ratio, 1 + CASE WHEN size > 5 THEN 2 ELSE 0 END)", "ratio: this is a column"),
        ("LEAST(9, 1 + CASE WHEN size > 5 THEN 2 ELSE 0 END)", "this is a function"),
    ],
)
def test_arithmetic_that_is_no_scorecard(sql, named):
    with pytest.raises(rulekit.InputError, match=re.escape(named)):
        read(f"SELECT {sql}", ROWS.assign(y=range(len(ROWS))))


def test_sql_is_never_run(tmp_path):
    sql = f"SELECT {PLAIN} FROM people; ATTACH '{tmp_path / 'made.db'}' AS other"
    with pytest.raises(rulekit.InputError, match="2 statements"):
        read(sql, dialect="duckdb")
    assert not any(tmp_path.iterdir())


def test_the_dialect_settles_backslashes():
    rows = pd.DataFrame({"x": ["a\\b", "a\\\\b"], "y": ["a", "b"]})
    sql = "CASE WHEN x = 'a\\\\b' THEN 'a' ELSE 'b' END"
    assert read(sql, rows, "mariadb").rules.predict(rows).tolist() == ["a", "b"]
    assert read(sql, rows, "postgres").rules.predict(rows).tolist() == ["b", "a"]
    with pytest.raises(rulekit.InputError, match="Did you mean 'postgres'"):
        read(sql, rows, "postgresql")


def test_sql_orders_text_by_the_alphabet():
    sql = "CASE WHEN colour <= 'green' THEN 'a' ELSE 'b' END"
    assert read(sql, order={"colour": ["blue", "green", "red"]}).rules.rule_lines == ["IF colour <= green THEN y = a"]
    with pytest.raises(rulekit.InputError, match="alphabet"):
        read(sql, order={"colour": ["red", "green", "blue"]})


def odd_run():
    """Floats of both sizes, letter case, zones, a date for missing, and text that some dialects must split."""
    rows = pd.DataFrame(
        {
            "narrow": np.float32([0.3, 0.7, -0.1]),
            "wide": [0.3, 0.7, 123456.785],
            "word": ["Red", "${a}", "tab\tÖ"],
            "twin": ["a", "A", "a"],
            "at": pd.date_range("2024-01-01", periods=3, tz="Asia/Tokyo"),
            "y": ["${b}", "B", "b\\"],
        }
    )
    rules = r"""RATE OF y in {"${b}", B, "b\\"}
        IF narrow <= 0.3 AND wide <= -0.7 AND word in {Red, "${a}", "tab\tÖ"} THEN 50%, 25%, 25%
        IF narrow in {0.3, -0.1} AND 0.3 < wide <= 123456.785 AND word != Red THEN 10%, 20%, 70%
        IF twin = A AND (at > "2024-01-01T12:00:00.25" OR missing) AND wide != 0.7 THEN 10%, 20%, 70%, PREDICT B
        ELSE 20%, 70%, 10%"""
    return through_file(rows, rules, missing=["9999-12-31"], nominal=["y"])


@pytest.mark.parametrize(
    "dialect",
    first_quick(
        ["none", "sqlite", "duckdb", "postgres", "mysql", "spark", "tsql", "oracle", "bigquery", "snowflake"], 2
    ),
)
def test_an_exported_list_or_card_of_a_number_reads_back_the_same(dialect, tmp_path):
    lists = [random_run(kind, seed) for kind in ("risk", "rates", "means") for seed in (0, 3, 4)]
    cards = [random_run("amounts", seed) for seed in (1, 2, 5)]
    assert {card.rules.floor is None for card in cards} == {False, True}
    for result in [awkward.run(), awkward.timed_run()[0], odd_run(), *lists, *cards]:
        (tmp_path / "list.sql").write_bytes(result.report(f"sql dialect={dialect}").encode())
        again = run(result.table, None, component("file", path=tmp_path / "list.sql"), [])
        assert type(again.rules) is type(result.rules) and lines(again.rules) == lines(result.rules)


@pytest.mark.parametrize("dialect", ["none", "sqlite", "duckdb", "postgres", "mysql", "spark"])
def test_an_export_without_its_comments_predicts_the_same(dialect):
    for result in [awkward.timed_run()[0], through_file(ROWS, "\n".join(AS_RULES))]:
        sql = result.report(f"sql dialect={dialect}")
        again = run(result.table, None, component("file", rules=sql[sql.index("\nCASE") :]), [])
        assert again.rules.predict(result.table).tolist() == result.rules.predict(result.table).tolist()


def test_an_edited_export_is_read_as_edited():
    result = awkward.timed_run()[0]
    sql = result.report("sql dialect=postgres").replace("LOWER('XL')", "LOWER('S')")
    assert "size in {L, S}" in run(result.table, None, component("file", rules=sql), []).rules.rule_lines[0]
    with pytest.raises(rulekit.InputError, match="REGEXP_REPLACE"):
        run(result.table, None, component("file", rules=sql.replace("'^[", "'^[X")), [])
