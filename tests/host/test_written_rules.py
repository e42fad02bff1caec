"""A rule that someone wrote is never made to say the opposite."""

import logging

import numpy as np
import pandas as pd
import pytest

import rulekit
from helpers import Given, component, run

RIGHT, WRONG = "IF late > 0.8 THEN y = bad", "IF debt > 0.8 THEN y = good"


def loans(rows=2000):
    """Either a high `late` or a high `debt` makes a loan bad, and adds to its cost."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.random(rows).round(2) for name in ("late", "debt", "age")})
    risk = 0.03 + 0.4 * (frame["late"] > 0.8) + 0.4 * (frame["debt"] > 0.8)
    return frame.assign(y=np.where(rng.random(rows) < risk, "bad", "good"), cost=100 * risk + rng.normal(0, 5, rows))


def fitted(text, *selectors, target="y", **options):
    ignore = "cost" if target == "y" else "y"
    return run(loans(), target, [component("file", rules=text)], list(selectors), ignore=ignore, **options)


def columns_of(result):
    return [condition.column for rule in result.rules for condition in rule.conditions]


@pytest.mark.parametrize("sample", ["all", 1000])
@pytest.mark.parametrize("selector", ["alerts", "scorecard", "risk", "segments"])
@pytest.mark.parametrize("wrong", [WRONG, "IF debt > 0.8 THEN y != bad"])
def test_a_rule_that_the_rows_contradict_is_left_out_and_named(selector, wrong, sample):
    result = fitted(f"{RIGHT}\n{wrong}", selector, sample=sample)
    assert columns_of(result) == ["late"]
    assert result.stages[-1].rules_in == 1
    assert (
        result.stages[-1]
        .warnings[-1]
        .endswith(f"1 written rule that could be used here only to say the opposite: {wrong}")
    )


@pytest.mark.parametrize("selector", ["scorecard", "risk", "segments"])
def test_a_rule_about_a_number_keeps_its_side(selector):
    result = fitted("IF late > 0.8 THEN cost > 30\nIF debt > 0.8 THEN cost <= 10.5", selector, target="cost")
    assert columns_of(result) == ["late"]
    assert result.stages[-1].warnings[-1].endswith("IF debt > 0.8 THEN cost <= 10.5")


@pytest.mark.parametrize("selector", ["alerts", "scorecard", "risk", "segments"])
def test_rules_that_the_rows_bear_out_are_used_and_mined_ones_may_be_aimed_anew(selector):
    written = fitted(f"{RIGHT}\nIF debt > 0.8 THEN y = bad", selector)
    mined = run(loans(), "y", [Given(rules=rulekit.parse_rules(f"{RIGHT}\n{WRONG}"))], [selector], ignore="cost")
    for result in (written, mined):
        assert sorted(columns_of(result)) == ["debt", "late"]
        assert not any("written" in warning for warning in result.stages[-1].warnings)


def test_a_rule_for_the_other_class_earns_points_in_its_own_direction():
    card = fitted(f"{RIGHT}\nIF debt <= 0.8 THEN y = good", "scorecard").rules
    assert dict(zip(map(str, card), np.sign(card.points), strict=True)) == {
        RIGHT: 1,
        "IF debt <= 0.8 THEN y = good": -1,
    }


@pytest.mark.parametrize("selector", ["alerts", "scorecard", "risk"])
def test_a_saved_risk_list_speaks_by_its_rates_and_not_by_the_likeliest_class(selector):
    saved = rulekit.RiskList(
        rulekit.parse_rules(f"{RIGHT}\n{WRONG}"), [[0.45, 0.55], [0.4, 0.6], [0.03, 0.97]], ["bad", "good"], "y", "bad"
    )
    assert sorted(columns_of(fitted(saved, selector))) == ["debt", "late"]


def test_a_shortened_rule_is_still_a_written_one():
    result = fitted(f"{RIGHT}\nIF debt > 0.8 AND age >= 0 THEN y = good", "shorten", "alerts")
    assert columns_of(result) == ["late"]


@pytest.mark.parametrize("selector", ["orl", "rrs", "non-redundant", "shorten", "filter"])
def test_other_selectors_keep_each_then(selector):
    assert set(map(str, fitted(f"{RIGHT}\n{WRONG}", selector).rules)) <= {RIGHT, WRONG}


@pytest.mark.parametrize("selector", ["scorecard", "risk"])
def test_a_pinned_rule_that_the_rows_contradict_is_named(selector):
    result = fitted(RIGHT, component(selector, pinned=rulekit.parse_rules(WRONG)))
    assert columns_of(result) == ["debt", "late"]
    assert result.stages[-1].warnings[-1].endswith(f"the result says the opposite of: {WRONG}")


def test_a_rule_about_another_column_is_named_where_its_if_is_used():
    result = fitted("IF late > 0.8 THEN age > 0.5", "alerts")
    assert result.stages[-1].warnings[-1].endswith("is not about 'y': IF late > 0.8 THEN age > 0.5")


def test_only_the_notes_of_the_last_choice_are_shown(caplog):
    chain = rulekit.Chain(component("file", rules=f"{RIGHT}\n{WRONG}"), "segments")
    with caplog.at_level(logging.WARNING, "rulekit.notes"):
        warnings = chain.run(loans(), "y", ignore="cost").stages[-1].warnings
    assert caplog.messages == [f"segments: {warning}" for warning in warnings]
