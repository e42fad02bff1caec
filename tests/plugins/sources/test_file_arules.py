"""Imported rules cover the rows that arules counted. examples/benchmarks/importing.py runs arules itself."""

from pathlib import Path

import pandas as pd
import pytest

import rulekit
from awkward_models import through_file
from helpers import component, run

PRINTED = Path(__file__).parent / "printed"
ROWS = pd.read_csv(PRINTED / "rows.csv")
WRITTEN = (PRINTED / "arules-write.txt").read_text()
COUNTED = pd.read_csv(PRINTED / "arules-frame.txt")
SHOP = pd.DataFrame({'12" pizza': [1, 1, 0], "salt, fine": [1, 0, 1], "milk": [1, 1, 1]}).astype(bool)


def texts(rows, text):
    return [str(rule) for rule in through_file(rows, text, None).rules]


@pytest.mark.parametrize("form", ["write", "unquoted", "semicolons", "headless", "frame", "bare", "inspect"])
def test_every_form_gives_the_rules_that_arules_counted(form):
    result = run(PRINTED / "rows.csv", None, component("file", path=PRINTED / f"arules-{form}.txt"))
    assert result.rules.measures["correct"].tolist() == COUNTED["count"].tolist()
    assert result.rules.measures["lift"] == pytest.approx(COUNTED["lift"])
    assert not result.stages[0].warnings


def test_a_title_and_empty_lines_change_nothing():
    assert texts(ROWS, "Rules with support of 4% in March\n\n" + WRITTEN.replace("\n", "\r\n\r\n")) == texts(
        ROWS, WRITTEN
    )


def test_columns_may_be_moved_added_or_left_out():
    arrows = COUNTED.assign(arrow="=>")
    whole = COUNTED.assign(rules=COUNTED["LHS"] + " => " + COUNTED["RHS"])
    for frame in (
        arrows[["LHS", "arrow", "RHS"]],
        COUNTED[COUNTED.columns[::-1]],
        whole[["support", "rules"]],
        whole[["rules"]],
    ):
        assert texts(ROWS, frame.to_csv()) == texts(ROWS, frame.to_csv(sep="\t", index=False)) == texts(ROWS, WRITTEN)


def test_edges_that_a_label_rounds_are_worked_out_again():
    rows = pd.DataFrame({"x": range(10_001, 10_302), "y": 1})
    labels = ["[1e+04,1.01e+04)", "[1.01e+04,1.02e+04)", "[1.02e+04,1.03e+04]"]
    rules = through_file(rows, "\n".join(f"{{x={label}}} => {{y}}" for label in labels), None).rules
    assert rules.measures["covered"].tolist() == [100, 100, 101]


@pytest.mark.parametrize(("count", "edge"), [(2, 30), (3, 30.04)])
def test_the_files_counts_tell_fixed_breaks_from_the_median(count, edge):
    rows = pd.DataFrame({"x": [1, 2, 30.01, 30.07, 50, 60], "y": 1})
    text = f"rules,support,count\n{{x=[-Inf,30)}} => {{y}},{count / 6},{count}"
    (rule,) = through_file(rows, text, None).rules
    assert rule.conditions == (rulekit.Condition("x", "<", edge),)


def test_edges_that_cannot_be_worked_out_get_a_note():
    assert "'net income', 'ratio' are taken as they are labelled" in through_file(ROWS[:99], WRITTEN, None).notes[-1]
    assert "another count for 1 rule" in through_file(ROWS, WRITTEN.replace("-2.83", "-1"), None).notes[-1]


def test_a_rounded_outer_edge_keeps_the_least_and_greatest_cells():
    rows = pd.DataFrame({"x": [1.236, 2, 3, 4, 9.871], "y": 1})
    rules = through_file(rows, "{x=[1.24,2.1)} => {y}\n{x=[2.1,9.87]} => {y}", None).rules
    assert rules.measures["covered"].tolist() == [2, 3]


def test_a_column_that_holds_the_labels_is_tested_for_them():
    rows = pd.DataFrame({"x": ["[0,1)", "[1,2]"], "y": 1})
    assert texts(rows, "{x=[0,1)} => {y}") == ['IF x = "[0,1)" THEN y = 1']


@pytest.mark.parametrize("quote", ['\\"', '""'])
def test_items_of_baskets_with_quotes_and_commas(quote):
    baskets = [list(SHOP.columns[held]) for held in SHOP.to_numpy()]
    (rule,) = through_file(
        baskets, f'"rules","support"\n"1","{{12{quote} pizza,salt, fine}} => {{milk}}",0.3', None
    ).rules
    assert [condition.column for condition in rule.conditions] == ['12" pizza', "salt, fine"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (WRITTEN[: WRITTEN.index("y=good") + 3], "line 4: .* is not a whole rule"),
        (WRITTEN[:-3], "line 10: it lacks its count"),
        (WRITTEN.replace("insured", "insurd"), "rule 6: the item 'insurd' is no column .* Did you mean 'insured'"),
        (WRITTEN.replace("insured", "ratio"), "more than true and false"),
        (WRITTEN.replace("[-0.409,0.535)", "low"), "'ratio' holds numbers"),
        ("insured} => {y=good}\n{} => {y=good}", "line 1: .* is not a whole rule"),
        ("{insured++} => {y=good}", "is no column"),
        ('"items","support","count"\n"1","{insured}",0.5,75', "itemsets and no rules"),
        ('"rules","support","count"\n', "holds no rule"),
    ],
    ids=range(9),
)
def test_what_is_damaged_is_refused_by_name(text, message):
    with pytest.raises(rulekit.InputError, match=message):
        through_file(ROWS, text, None)


def test_a_name_that_starts_with_a_digit():
    assert texts(SHOP, "{X12..pizza} => {MILK}") == texts(SHOP, '{12" pizza} => {milk}')


def test_what_could_be_read_in_two_ways_is_refused():
    with pytest.raises(rulekit.InputError, match="'salt, fine' could be one test or several"):
        texts(SHOP.assign(salt=True, fine=True), "{salt, fine} => {milk}")
    with pytest.raises(rulekit.InputError, match="could be the column 'a b' or 'a-b'"):
        texts(SHOP.assign(**{"a b": True, "a-b": False}), "{a.b} => {milk}")
