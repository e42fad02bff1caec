"""Adverse reasons, against a plain calculation, and in SQL."""

import functools
import itertools

import numpy as np
import pandas as pd
import pytest

import awkward_models
import lakes
import rulekit
from awkward_models import assert_same, random_run, through_file
from databases import steps
from helpers import covered
from rulekit import Condition, InputError, Rule, RuleSet
from tiers import first_quick

REAL = {"age": [20, 30, 40, 50, 60], "debt": [0, 5, 10, 15], "home": ["own", "rent", "family"]}
ALL_REAL = pd.DataFrame(itertools.product(*REAL.values()), columns=list(REAL))
ROWS = pd.DataFrame(itertools.product(*([*values, None] for values in REAL.values())), columns=list(REAL))
TESTS = [
    *(Condition("age", op, edge) for op in ("<=", ">") for edge in (25, 35, 55)),
    *(Condition("debt", op, edge) for op in ("<=", ">") for edge in (2, 12)),
    *(Condition("home", op, value) for op in ("==", "!=") for value in ("own", "rent")),
    *(Condition(name, "is missing") for name in REAL),
]
CARD = """SCORE y = good AGAINST bad
BASE 50
IF age <= 25 THEN -7
IF age > 55 THEN +2
IF debt > 12 THEN -4
IF debt is missing THEN +9
IF home = rent THEN -5
ODDS 1 TO 1 AT 50, DOUBLED EVERY 5"""
WORDING = "block,code,wording\nage,A1,Short history\ndebt,D1,Debt is high\nhome,H1,Home is not owned\n"
WORST = pd.DataFrame({"age": [20], "debt": [15], "home": ["rent"]})


def counted(model, classes=("bad", "good")):
    return through_file(ROWS.assign(y=np.resize(classes, len(ROWS))), model).rules


@functools.cache
def card():
    return counted(CARD)


def reasons_of(model, rows, name="reason"):
    given = model.explain(rows).filter(regex=rf"^{name}_\d")
    return [[each for each in row if pd.notna(each)] for row in given.to_numpy()]


def plain_reasons(rules, harms, count):
    """`harms` has, for each rule, the points by which it moves a row the adverse way."""
    blocks = {}
    for rule, harm in zip(rules, harms, strict=True):
        blocks.setdefault(" and ".join(dict.fromkeys(each.column for each in rule.conditions)), []).append((rule, harm))

    def harm_in(block, rows):
        return sum(harm * covered(rows, rule.conditions) for rule, harm in block)

    shortfalls = pd.DataFrame({name: harm_in(own, ROWS) - harm_in(own, ALL_REAL).min() for name, own in blocks.items()})
    return [
        list(row[row > 0].sort_values(ascending=False, kind="stable").index[:count]) for _, row in shortfalls.iterrows()
    ]


def random_rules(rng):
    ifs = (list(rng.choice(TESTS, rng.integers(1, 3))) for _ in range(9))
    return RuleSet.from_rules(Rule(each, Condition("y", "==", "bad")) for each in ifs)


@pytest.mark.parametrize("seed", first_quick(range(24), 2))
def test_reasons_are_the_blocks_that_fall_furthest_short_of_their_best(seed):
    rng, positive = np.random.default_rng(seed), ["bad", "good"][seed % 2]
    odds = rulekit.Odds(("bad", "good"), positive, 50, 1, 5)
    model = counted(rulekit.Scorecard(random_rules(rng), rng.integers(-6, 7, 9), 50, "y", odds))
    harms = model.points * (1 if positive == "bad" else -1)
    assert reasons_of(model.with_reasons(3), ROWS) == plain_reasons(model, harms, 3)
    assert reasons_of(model.with_reasons(2, adverse="good"), ROWS) == plain_reasons(model, -harms, 2)


@pytest.mark.parametrize("seed", first_quick(range(8), 1))
def test_with_many_classes_they_are_those_of_the_predicted_class(seed):
    rng, classes = np.random.default_rng(seed), ("a", "b", "c")
    model = counted(
        rulekit.ClassScorecard(random_rules(rng), rng.integers(-6, 7, (9, 3)), [0] * 3, "y", classes, 5), classes
    )
    leads = 3 * model.points - model.points.sum(axis=1, keepdims=True)
    plain = {label: plain_reasons(model, leads[:, place], 4) for place, label in enumerate(classes)}
    assert reasons_of(model.with_reasons(4), ROWS) == [plain[label][at] for at, label in enumerate(model.predict(ROWS))]


def test_the_best_is_that_of_a_real_value_and_the_best_row_has_no_reasons():
    rows = pd.concat([WORST, pd.DataFrame({"age": [60, 40], "debt": [0, None], "home": "own"})])
    assert reasons_of(card().with_reasons(), rows) == [["age", "home", "debt"], [], ["age"]]


@pytest.mark.parametrize("kind", first_quick(["card", "amounts", "classes"], 1))
def test_sql_gives_the_same(database, kind):
    rows = awkward_models.NEW
    database.store(rows, ["text", "double", "double", "date", "boolean"])
    for seed in awkward_models.SEEDS[1::2]:
        result = random_run(kind, seed)
        given = database.select(result.report(f"{steps(database, has_dates=True)[0]} reasons=4")).by_name()
        assert "reason_4" in given
        assert_same(given, result.rules, rows)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["relation", "polars"])
def test_an_engine_gives_the_same(kind, tmp_path):
    import pyarrow as pa

    model, rows = card().with_reasons(), ROWS.assign(row=range(len(ROWS)))
    with lakes.LOADERS[kind](pa.Table.from_pandas(rows), tmp_path) as (data, _):
        found = lakes.collected(model.explain(data)).sort_values("row").filter(regex=r"^reason_\d")
    assert [[each for each in row if pd.notna(each)] for row in found.to_numpy()] == reasons_of(model, ROWS)


@pytest.mark.parametrize(
    "text",
    [
        WORDING,
        WORDING.replace(",", ";").replace("block", "Characteristic").replace("age", " AGE"),
        f"{WORDING}job,J1,Job",
    ],
)
def test_predict_gives_the_users_codes_and_wording(command, tmp_path, text):
    (tmp_path / "card.txt").write_text(CARD)
    (tmp_path / "words.csv").write_text(text)
    WORST.to_csv(tmp_path / "new.csv", index=False)
    command("predict", "card.txt", "new.csv", "--reasons", "2", "--wording", "words.csv", "--out", "out.csv")
    assert pd.read_csv("out.csv").filter(like="reason_").iloc[0].to_dict() == {
        "reason_1": "Short history",
        "reason_2": "Home is not owned",
        "reason_code_1": "A1",
        "reason_code_2": "H1",
    }


@pytest.mark.parametrize("separator", [",", ", "])
def test_codes_keep_their_leading_zeros(tmp_path, separator):
    (tmp_path / "words.csv").write_text("block,code\nage,01\ndebt,02\nhome,10".replace(",", separator))
    assert reasons_of(card().with_reasons(4, tmp_path / "words.csv"), WORST, "reason_code") == [["01", "10", "02"]]


def test_blocks_that_share_a_code_add_up_and_are_given_once():
    wording = {"age": ("1", "History"), "debt": ("2", "Means"), "home": ("2", "Means")}
    rows = WORST.assign(age=40)
    assert reasons_of(card().with_reasons(4, wording), rows, "reason_code") == [["2", "1"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (WORDING.replace("debt,", "dept,"), "no wording for the block 'debt'.*Did you mean 'dept'"),
        (WORDING + "age,A2,Young", "'age' has 2 different lines"),
        (WORDING.replace("D1", "A1"), "'A1' has more than one wording"),
        (WORDING.replace("D1", ""), "'debt' has no code"),
        ("name,size\nage,3", "needs the columns block, code and wording"),
    ],
)
def test_a_faulty_wording_file_is_refused(tmp_path, text, message):
    (tmp_path / "words.csv").write_text(text)
    with pytest.raises(InputError, match=f"words.csv.*{message}"):
        card().with_reasons(4, tmp_path / "words.csv")


def test_other_bad_input_is_refused():
    with pytest.raises(InputError, match="from 1 to 20"):
        card().with_reasons(0)
    with pytest.raises(InputError, match="adverse must be one of bad"):
        card().with_reasons(adverse="poor")
    with pytest.raises(InputError, match="blocks of a scorecard"):
        rulekit.parse_rules("IF age > 3 THEN y = a\nELSE y = b").with_reasons()
