"""JRip's and PART's lists predict what Weka predicted. examples/benchmarks/importing.py runs Weka itself."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rulekit
from awkward_models import through_file
from helpers import component, run

PRINTED = Path(__file__).parent / "printed"
ROWS = pd.read_csv(PRINTED / "rows.csv")
PREDICTED = dict(line.split() for line in (PRINTED / "weka-predictions.txt").read_text().splitlines())
JRIP, PART = ((PRINTED / f"weka-{name}.txt").read_text() for name in ("jrip", "part"))
SMALL = pd.DataFrame({"x": range(10), "y": list("aaaaabbbbb")})


def agreement(name):
    result = run(PRINTED / "rows.csv", "y", component("file", path=PRINTED / f"weka-{name}.txt"))
    wekas = np.array(sorted(set(ROWS["y"])))[[int(digit) - 1 for digit in PREDICTED[name]]]
    return result, result.rules.predict(ROWS) == wekas


def jrip(*rules):
    return "\n".join(["JRIP rules:", "===========", "", *rules])


@pytest.mark.parametrize("name", ["jrip", "jrip-bins"])
def test_jrip_predicts_as_weka_does_on_every_row(name):
    result, agrees = agreement(name)
    assert agrees.all() and not result.stages[0].warnings


def test_jrips_rules_decide_the_rows_that_weka_counted():
    assert agreement("jrip")[0].rules.captured.sum(axis=1).tolist() == [25, 6, 13, 17, 89]


@pytest.mark.parametrize("name", ["part", "part-binary"])
def test_part_differs_only_where_a_rule_meets_a_missing_cell(name):
    result, agrees = agreement(name)
    table, deciding, blended = result.table, result.rules.decide(ROWS), np.zeros(len(ROWS), bool)
    for place, rule in enumerate(result.rules):
        fits = [table.column(c.column).test(c) | table.column(c.column).missing for c in rule.conditions]
        blended |= np.all(fits, axis=0) & (place < deciding)
    assert agrees[~blended].all() and 0 < blended.sum() < ROWS.isna().any(axis=1).sum()
    assert f"In {blended.sum()} rows, a rule meets a missing cell" in result.notes[-1]


@pytest.mark.parametrize("text", [JRIP, PART], ids=["JRip", "PART"])
def test_what_stands_around_the_list_changes_nothing(text):
    rules = text.partition("Number of Rules")[0].strip().split("\n", 2)[2]
    explorer = (
        "=== Run information ===\n\nRelation: rows-weka.filters.unsupervised.attribute.Remove-R1\n\n"
        f"=== Classifier model (full training set) ===\n{text}\n=== Classifier model for fold 1 ===\n{JRIP}"
    )
    knitted = "\n".join(f"## {line}" for line in text.splitlines())
    respelled = text.replace("net income", "net.income").replace("home type", "home.type")
    for form in (rules, explorer, knitted, respelled, text.replace("\n", " \r\n\r\n")):
        assert repr(through_file(ROWS, form).rules) == repr(through_file(ROWS, text).rules)


def test_a_threshold_is_the_cell_that_it_was_rounded_from():
    rows = SMALL.assign(x=SMALL["x"] / 3)
    model = through_file(rows, jrip("(x >= 1.666667) => y=b (5.0/0.0)", " => y=a (5.0/0.0)")).rules
    assert model[0].conditions[0].value == 5 / 3 and model.predict(rows).tolist() == rows["y"].tolist()


def test_thresholds_that_six_decimals_hide_are_noted_or_refused():
    text = jrip("(x <= 0) => y=a (5.0/0.0)", " => y=b (5.0/0.0)")
    assert "Several values of 'x'" in through_file(SMALL.assign(x=[0, 1e-9, *range(2, 10)]), text).notes[-1]
    with pytest.raises(rulekit.InputError, match="10 values of 'x' then look like 0"):
        through_file(SMALL.assign(x=SMALL["x"] * 1e-8), text)


def test_jrip_predicts_a_rules_commonest_class_whatever_it_prints():
    """Weka printed and predicted this, with the options -P -E -N 1."""
    rows = pd.DataFrame({"x": map(int, "000011123344444555555555"), "y": list("abbbbccbccbbbccaaaabbccc")})
    text = jrip(
        "(x >= 5) => y=a (9.0/5.0)",
        "(x <= 0) => y=a (4.0/3.0)",
        "(x <= 3) and (x >= 3) => y=c (2.0/0.0)",
        "(x <= 1) => y=c (3.0/1.0)",
        "(x >= 4) => y=c (5.0/3.0)",
        " => y=b (1.0/0.0)",
    )
    assert "".join(through_file(rows, text).rules.predict(rows)) == "bbbbcccbccbbbbbaaaaaaaaa"
    assert "JRip may predict another class" in through_file(rows[2:], text).stages[0].warnings[0]
    assert through_file(SMALL, jrip(" => y=a (30.0/20.0)")).rules.default == "b"


def test_times_of_day_and_earlier_filters_are_noted():
    rows = SMALL.assign(x=pd.date_range("2024-01-01", periods=10, freq="h"))
    text = jrip("(x >= 1704085200000) => y=b (5.0/0.0)", " => y=a (5.0/0.0)")
    result = through_file(rows, "Relation: r-weka.filters.unsupervised.attribute.Normalize-S1.0\n" + text)
    assert result.rules.predict(rows).tolist() == rows["y"].tolist()
    assert "through Normalize" in result.notes[-2] and "ran in UTC" in result.notes[-1]


def test_the_opposite_of_an_outer_bin():
    assert str(through_file(SMALL, "x != '(-inf--0.5]': b (5.0)\n\n: a (5.0)").rules[0]) == "IF x > -0.5 THEN y = b"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (JRIP[: JRIP.index("(13.0")], "rule 3: .* is not a whole rule"),
        (JRIP[: JRIP.index(" => y=good")], "lacks its last rule"),
        (PART[: PART.index("day")], "cut short"),
        (PART.replace("home type = own: good (14.73/0.29)", ""), "has 10 rules, and 9 are here"),
        (JRIP + PART, "holds 2 lists"),
        (JRIP.replace("insured", "insurd"), "rule 1: .*Did you mean 'insured'"),
        (JRIP.replace("y=", "z="), "predicts 'z', so that must be the target"),
        (PART.replace("good", "fine"), "no class 'fine'"),
        (PART.replace("1706245200000", "1e30"), "not a date"),
        (PART.replace("39879", "many"), "'many' is not a number"),
        (PART.replace("home type = own", "home type > 3"), "Weka had numbers in 'home type'"),
        (PART.replace("ratio <= -0.004414", "ratio != '(0-1]'"), "below or above"),
        ("CostSensitiveClassifier using minimized expected cost\n" + JRIP, "CostSensitiveClassifier does not"),
        ("FilteredClassifier using weka.filters.unsupervised.attribute.Normalize\n" + JRIP, "filter Normalize"),
        ("J48 pruned tree\n---\n\nratio <= 0: good (5.0)\n\nTime taken to build model: 0", "no list from JRip or PART"),
    ],
    ids=range(15),
)
def test_what_is_damaged_or_predicts_otherwise_is_refused_by_name(text, message):
    with pytest.raises(rulekit.InputError, match=message):
        through_file(ROWS, text)


def test_a_list_needs_a_target_and_typed_rules_stay_typed_rules():
    with pytest.raises(rulekit.InputError, match="name the target"):
        through_file(ROWS, PART, None)
    assert len(through_file(SMALL, "# JRIP rules:\nIF x > 4 THEN y = b").rules) == 1
