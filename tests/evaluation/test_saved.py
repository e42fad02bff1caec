"""A saved model is scored on new rows as an audit would score it."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import rulekit
from helpers import component, run

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame({"x": RNG.integers(0, 10, 200), "w": RNG.uniform(0.2, 3, 200).round(2)})
ROWS["y"] = np.where(ROWS["x"] > 2, RNG.gamma(2, 30, 200).round(1), 0)
CARD = "SCORE y\nBASE 60.3\nIF x <= 2 THEN -60.3\nIF x > 7 THEN +1.1"


def counted(text, rows, target="y", **options):
    return run(rows, target, component("file", rules=text), [], **options)


def test_rows_are_weighted_as_in_training_unless_that_is_turned_off(command):
    result = counted(CARD, ROWS, weight="w")
    model = result.rules
    result.save("model.json")
    ROWS.to_csv("rows.csv", index=False)
    weighted, plain = (metrics.r2_score(ROWS["y"], model.predict(ROWS), sample_weight=w) for w in (ROWS["w"], None))
    assert rulekit.score(model, "rows.csv", baselines=False).r2 == pytest.approx(weighted)
    assert rulekit.audit(model, ROWS).scores["value"]["r2"] == pytest.approx(weighted)
    lacking = rulekit.score(model, ROWS.drop(columns="w"), baselines=False)
    assert lacking.r2 == pytest.approx(plain) and "scored without it" in lacking.notes[0]
    printed = command("evaluate", "rows.csv", "--model", "model.json", "--no-baselines", "--weight", "").stdout
    assert f"is {plain:.3f}" in printed and f"{plain:.3f}" != f"{weighted:.3f}"


def test_the_guess_is_the_mean_of_training():
    early, late = ROWS[:100], ROWS[100:]
    scores = rulekit.score(counted(CARD, early).rules, late, baselines=False).scores
    assert scores["mean_absolute_error"]["mean"] == pytest.approx((late["y"] - early["y"].mean()).abs().mean())


def test_order_lines_are_laid_out_as_in_training():
    orders = [["jam", "butter"], ["jam", "butter"], ["jam"], ["tea"]] * 10
    lines = pd.DataFrame({"order": range(40), "product": orders}).explode("product", ignore_index=True)
    text = "IF jam THEN butter = true\nELSE butter = false"
    model = counted(text, lines, "butter", basket="order", item="product").rules
    assert rulekit.score(model, lines, baselines=False).accuracy == 0.75


@pytest.mark.parametrize("rate", range(10, 20))
def test_typed_rates_that_are_far_too_low_are_beyond_chance(rate):
    model = rulekit.parse_rules(f"RATE OF y = b AGAINST a\nIF x > 0 THEN {rate}.3%\nELSE {rate}%")
    rows = pd.DataFrame({"x": np.arange(2000) % 2, "y": np.where(np.arange(2000) < 21 * (rate + 5), "b", "a")})
    expected = rulekit.audit(model, rows).expected.iloc[0]
    exact = stats.binomtest((rows["y"] == "b").sum(), len(rows), expected["expected"]).pvalue
    assert expected["is_off"] and np.log(expected["p_value"]) == pytest.approx(np.log(exact), rel=0.05)


def test_no_report_shows_an_error_of_arithmetic():
    result = counted(CARD, ROWS, weight="w")
    printed = [result.report("text"), str(rulekit.audit(result.rules, ROWS))]
    assert "mean 0\n" in printed[0] and not re.search(r"\de-\d", "".join(printed))
    assert "stays at" in str(rulekit.compare(result.rules, rulekit.parse_rules(str(result.rules)), ROWS))
