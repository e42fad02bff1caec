"""A plugin's kind of model, of any combiner and readout, runs as SQL and ONNX, and is never taken for another."""

import dataclasses
import functools

import numpy as np
import pandas as pd
import pytest
import sqlglot

import awkward
import rulekit
from awkward_models import GAPS, NEW, answers, random_rules, through_file
from databases import steps
from helpers import Given, run
from made_up_models import Plain
from onnx_sessions import scored
from rulekit.deciding import AnyRule, FirstRule, Logistic, Lookup, Number, Softmax, Sum, Vote
from tiers import first_quick

TYPES = ["text", "double", "double", "date", "boolean"]
CLASSES = awkward.LABELS
SMALL = pd.DataFrame({"x": range(30), "y": ["a", "b", "c"] * 10})


class Quirky(rulekit.RuleList):
    def answers(self, table):
        return super().answers(table).assign(prediction="a")


def by_class(rng, count, amounts):
    """Few different amounts, so that totals often tie."""
    return rng.choice(amounts, (count, len(CLASSES)))


PARTS = {
    "whole softmax": lambda rng, count: (
        Sum(by_class(rng, count, [0, 0, -2, 1, 3]), rng.integers(-1, 2, len(CLASSES))),
        Softmax(CLASSES, points_to_double=2.5),
    ),
    "steep softmax": lambda rng, count: (Sum(by_class(rng, count, [0, 70, -900, 3 * 10**9])), Softmax(CLASSES)),
    "softmax": lambda rng, count: (Sum(rng.normal(size=(count, len(CLASSES)))), Softmax(CLASSES)),
    "vote": lambda rng, count: (Sum(by_class(rng, count, [0, 0, 0.1, 0.2, 0.3])), Vote(CLASSES, default=CLASSES[1])),
    "tiny vote": lambda rng, count: (Sum(by_class(rng, count, [0, 1e-16, 2e-16, 3e-16])), Vote(CLASSES)),
    "logistic": lambda rng, count: (
        Sum(rng.choice([0.1, 0.2, -0.3], count), 0.1),
        Logistic(CLASSES[:2], CLASSES[0], cutoff=0.3),
    ),
    "whole number": lambda rng, count: (Sum(rng.integers(-5, 5, count), 1), Number(floor=0.5)),
    "first": lambda rng, count: (FirstRule(), Lookup(rng.choice(CLASSES, count + 1).tolist(), CLASSES)),
    "any": lambda rng, count: (AnyRule(), Lookup([2.5, -1])),
}


def as_run(rows, model, **options):
    return run(rows, "y", [Given(rules=model)], [], **options)


@functools.cache
def random_run(form, count):
    rng = np.random.default_rng([count, list(PARTS).index(form)])
    model = Plain(random_rules(rng, count), "y", *PARTS[form](rng, count))
    rows = awkward.frame(0, 120).assign(y=np.resize(model.classes, 120) if model.classes else rng.normal(size=120))
    return as_run(rows, model, missing=GAPS)


def assert_same(given, model, rows):
    expected = answers(model, rows)
    assert list(given) == list(expected)
    for name, cells in expected.to_dict("list").items():
        is_worked_out = name.startswith(("probability_", "score_"))
        assert given[name] == (pytest.approx(cells, rel=1e-11, abs=1e-14) if is_worked_out else cells), (name, model)


@pytest.mark.parametrize("count", first_quick([3, 0, 9], 1))
def test_every_form_in_a_database(database, count):
    database.store(NEW, TYPES)
    step, results = steps(database, has_dates=True)[-1], [random_run(form, count) for form in PARTS]
    widths = [answers(result.rules, NEW).shape[1] for result in results]
    selected = database.select_each([result.report(step) for result in results], widths)
    for rows, result in zip(selected, results, strict=True):
        assert_same(rows.by_name(), result.rules, NEW)


@pytest.mark.parametrize("count", first_quick([3, 0, 9], 1))
@pytest.mark.parametrize("form", PARTS)
def test_every_form_in_onnx(form, count):
    assert_same(scored(random_run(form, count), NEW), random_run(form, count).rules, NEW)


@pytest.mark.parametrize("dialect", ["tsql", "oracle", "bigquery", "snowflake", "trino"])
def test_dialects_that_are_not_run(dialect):
    for result in (random_run("whole softmax", 3), random_run("vote", 3)):
        statement = sqlglot.parse_one("SELECT " + result.report(f"sql dialect={dialect}"), dialect)
        assert len(statement.named_selects) == answers(result.rules, NEW).shape[1]


def test_totals_that_floats_would_tell_apart_tie(database):
    rules = rulekit.parse_rules("IF x > 0 THEN y = b\nIF x > 1 THEN y = b\nIF x > 2 THEN y = a")
    result = as_run(SMALL, Plain(rules, "y", Sum([[0, 0.1, 0], [0, 0.2, 0], [0.3, 0, 0]]), Vote(["a", "b", "c"], "c")))
    database.store(SMALL[["x"]][:4], ["integer"])
    selected = database.select(result.report(f"sql dialect={database.dialect} columns=prediction"))
    assert [label for (label,) in selected] == scored(result, SMALL[:4])["prediction"] == ["c", "b", "b", "a"]


@pytest.mark.parametrize(("database", "count"), [("sqlite", 130), ("duckdb", 2)], indirect=["database"])
@pytest.mark.slow
def test_more_rules_and_classes_than_a_database_nests_or_takes_as_arguments(database, count):
    classes = [f"class{number}" for number in range(count)]
    rows = pd.DataFrame({"x": range(0, 1300, 10), "y": np.resize(classes, 130)})
    points = np.zeros((1100, count), int)
    points[:, 0] = 1
    for place in range(1, count):  # each class leads from some row on
        points[8 * place, place] = 1000 + place
    rules = rulekit.parse_rules("\n".join(f"IF x > {number} THEN y = class0" for number in range(1100)))
    result = as_run(rows, Plain(rules, "y", Sum(points), Vote(classes)), nominal=["y"])
    database.store(rows[["x"]], ["integer"])
    names = ["prediction", "rules", "score_class0", "probability_class0"]
    selected = database.select(result.report(f"sql dialect={database.dialect} columns=[{','.join(names)}]")).by_name()
    expected = result.rules.explain(rows)[names].to_dict("list")
    assert selected == expected | {"probability_class0": pytest.approx(expected["probability_class0"])}


def test_a_combiner_may_join_other_texts(database):
    class Worded(Sum):
        def rule_columns(self, operations, names):
            return {"rules": operations.fired([1, 0], ["it's low ", "high"], "; ")}

    rules = rulekit.parse_rules("IF x < 2 THEN y > 1\nIF 0 < x < 3 THEN y > 1")
    result = as_run(SMALL.assign(y=range(30)), Plain(rules, "y", Worded([1, 2]), Number()))
    database.store(SMALL[["x"]][:4], ["integer"])
    selected = database.select(result.report(f"sql dialect={database.dialect} columns=rules"))
    expected = ["it's low ", "high; it's low ", "high", ""]
    assert [text for (text,) in selected] == scored(result, SMALL[:4])["rules"] == expected


@pytest.mark.parametrize("form", ["first", "any", "whole number", "vote"])
def test_it_is_never_taken_for_a_bundled_kind(form):
    result = random_run(form, 3)
    with pytest.raises(rulekit.InputError, match="PMML has no form for the kind of model 'plain-kind'"):
        result.report("pmml")
    for step in ("sql", "sql dialect=mysql columns=prediction"):
        code = "\n".join(line for line in result.report(step).split("\n") if not line.startswith("-- "))
        with pytest.raises(rulekit.InputError, match="written from the kind of model 'plain-kind'"):
            through_file(result.table, f"SELECT {code}", None)


@pytest.mark.parametrize("reporter", ["sql", "onnx", "pmml"])
def test_a_model_with_its_own_answers_is_not_exported(reporter, tmp_path):
    result = through_file(SMALL, "IF x > 3 THEN y = b\nELSE y = c")
    quirky = dataclasses.replace(result, rules=Quirky(result.rules, "c", "y"))
    with pytest.raises(rulekit.InputError, match="Quirky"):
        quirky.save(tmp_path / f"model.{reporter}")
    assert not any(tmp_path.iterdir())
