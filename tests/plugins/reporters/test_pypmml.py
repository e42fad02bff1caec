"""PMML predicts as `predict` does in a second engine, which reads some of the standard otherwise than jpmml."""

import shutil

import pandas as pd
import pytest

import awkward
import awkward_models
import formula_models
from awkward_models import KINDS, SEEDS, assert_same, random_run, through_file
from rulekit import Rule, RuleSet

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("pypmml")]


@pytest.fixture(scope="module")
def pypmml():
    """A function that gives a list for each field of the results of a run's PMML."""
    package = pytest.importorskip("pypmml", reason="needs pypmml, of the extra 'dev'")
    if not shutil.which("java"):
        pytest.skip("needs Java")
    package.PMMLContext.getOrCreate(java_opts=["-XX:TieredStopAtLevel=1"])

    def scored(result, rows):
        records = rows.astype(object).where(rows.notna(), None).to_dict("records")
        model = package.Model.fromString(result.report("pmml"))
        return pd.DataFrame([dict(model.predict(record)) for record in records], dtype=object).to_dict("list")

    yield scored
    package.PMMLContext.shutdown()


def test_the_numbers_of_the_rules_that_fired(pypmml):
    rows = pd.DataFrame({"x": [0, 2, 5, 9], "y": ["no", "no", "yes", "yes"]})
    result = through_file(rows, "FLAG y = yes AGAINST no\nIF x > 6 THEN y = yes\nIF x > 3 THEN y = yes")
    assert pypmml(result, rows[["x"]])["rules"] == ["", "", "2", "1 2"]


def without_dates(result):
    rules = (Rule([each for each in rule.conditions if each.column != "day"], rule.then) for rule in result.rules)
    return through_file(result.table, result.rules.with_rules(RuleSet.from_rules(rules)), None)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_gives_the_columns_of_predict(pypmml, kind):
    rows = awkward_models.NEW.drop(columns="day")
    for seed in SEEDS:
        result = without_dates(random_run(kind, seed))
        given = pypmml(result, rows)
        given.pop("unrounded", None)
        assert_same(given, result.rules, rows, exact_rates=False)


def test_a_plain_list(pypmml):
    result, rows = without_dates(awkward.run()), awkward_models.NEW.drop(columns="day")
    assert pypmml(result, rows)["predicted_y"] == result.rules.predict(rows).tolist()


def test_ordered_text_durations_and_named_months(pypmml):
    timed, rows = awkward.timed_run()
    text = 'IF size > M AND wait <= "1 day 06:00:00" THEN y = a\nIF month = 2024-09 THEN y = b\nELSE y = c'
    result = through_file(timed.table, text, None)
    assert pypmml(result, rows.drop(columns="y"))["predicted_y"] == result.rules.predict(result.table).tolist()


@pytest.mark.parametrize("cells", [["2024-01-01", "2024-03-01"], ["09:00:00", "17:00:00"], ["2024-01", "2024-03"]])
def test_times_that_it_cannot_compare_stop_it(pypmml, cells):
    rows = pd.DataFrame({"x": cells, "y": ["a", "b"]})
    with pytest.raises(Exception, match="pypmml cannot compare dates"):
        pypmml(through_file(rows, f'IF x > "{cells[0]}" THEN y = b\nELSE y = a'), rows[["x"]])


def test_policies_with_formulas(pypmml):
    conditions = [each for each in formula_models.IN_PMML if "ok" not in each]
    results = [*formula_models.each_alone(*conditions), formula_models.random_policy(1, conditions)]
    for result in results:
        rows = formula_models.NEW[list(result.rules.tested)].head(40)
        given, wanted = pypmml(result, rows), formula_models.expected(result, rows)
        assert {name: given[name] for name in wanted} == wanted, result.rules
