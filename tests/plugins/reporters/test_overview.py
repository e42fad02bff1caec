"""The figures that reports give of each kind of model, against plain definitions."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error, precision_score, r2_score, recall_score, roc_auc_score

import rulekit
from helpers import component, random_frame, run

FRAME = random_frame(1, 300).assign(w=np.random.default_rng(1).uniform(0.5, 3, 300))
NUMBERS = FRAME.assign(y=(FRAME["size"].fillna(0) * 10 + FRAME["w"] * 7).round(1))
CARD = "SCORE y = b AGAINST a\nBASE 47\nIF size > 5 THEN +14\nIF flag = 1 THEN -9\nODDS 1 TO 1 AT 50, DOUBLED EVERY 5"
RATES = "RATE OF y = b AGAINST a\nIF size > 8 THEN 60%\nIF size > 99 THEN 55%\nIF flag = 1 THEN 50%\nELSE 40%"
ALERTS = "FLAG y = b AGAINST a\nIF size > 8 THEN y = b\nIF flag = 1 THEN y = b"
LIST = "IF size > 8 THEN y = b\nIF flag = 1 THEN y = a\nELSE y = b"


def imported(text, frame=FRAME):
    return run(frame, "y", component("file", rules=text), weight="w")


def figures(result):
    return {figure.label: figure.value for figure in result.overview.figures}


def test_a_risk_lists_lines():
    result = imported(RATES)
    deciders, is_hit = result.rules.decide(FRAME), FRAME["y"] == "b"
    sums = FRAME[["w"]].assign(hit=FRAME["w"] * is_hit).groupby(deciders).sum().reindex(range(4), fill_value=0)
    rate, profile = sums["hit"] / sums["w"], result.overview.profile
    variance = ((FRAME["w"] * (is_hit - rate.to_numpy()[deciders])) ** 2).groupby(deciders).sum() / sums["w"] ** 2
    low, high = rulekit.rate_interval(rate, (rate * (1 - rate) / variance).fillna(0))
    expected = {
        "share": sums["w"] / sums["w"].sum(),
        "lift": rate / (sums["hit"].sum() / sums["w"].sum()),
        "found": sums["hit"].cumsum() / sums["hit"].sum(),
        "low": low,
        "high": high,
    }
    for name, values in expected.items():
        assert profile[name].tolist() == pytest.approx(list(values), nan_ok=True), name
    assert json.loads(result.report("json"))["profile"][1]["lift"] is None


@pytest.mark.parametrize("text", [CARD, RATES])
def test_the_training_auc(text):
    result = imported(text)
    auc = roc_auc_score(FRAME["y"] == "b", result.rules.predict_proba(FRAME)[:, 1], sample_weight=FRAME["w"])
    assert figures(result)["training AUC"] == f"{auc:.3f}"


@pytest.mark.parametrize("text", ["SCORE y\nBASE 30\nIF size > 5 THEN +60", "MEAN OF y\nIF size > 5 THEN 90\nELSE 30"])
def test_the_fit_of_a_number(text):
    result = imported(text, NUMBERS)
    pair = NUMBERS["y"], result.rules.predict(NUMBERS)
    assert figures(result)["training R²"] == f"{r2_score(*pair, sample_weight=FRAME['w']):.3f}"
    assert figures(result)["training mean error"] == f"{mean_absolute_error(*pair, sample_weight=FRAME['w']):.4g}"


@pytest.mark.parametrize("step", [5, 2000])
def test_the_table_has_the_probability_of_every_score(step):
    result = imported(CARD.replace("EVERY 5", f"EVERY {step}").replace("+14", f"+{3 * step}"))
    grid = result.overview.sections[0].parts[0]
    table = {row[0] + int(more): cell for row in grid.rows for more, cell in zip(grid.header[1:], row[1:], strict=True)}
    answers = result.rules.explain(FRAME)
    for score, probability in zip(answers["score"], answers["probability_b"], strict=True):
        nearest = min(table, key=lambda shown: abs(shown - score))
        assert float(table[nearest].rstrip("%")) == pytest.approx(100 * probability, abs=0.05 if step == 5 else 0.5)
    assert len(grid.rows) <= 31 and "From score to the probability of y = b" in result.report("html")


def test_alerts_together_and_alone():
    result = imported(ALERTS)
    hit, first, second = FRAME["y"] == "b", FRAME["size"] > 8, FRAME["flag"] == 1
    for name, score in (("precision", precision_score), ("recall", recall_score)):
        assert figures(result)[f"training {name}"] == f"{score(hit, first | second, sample_weight=FRAME['w']):.1%}"
    alone = [FRAME["w"][hit & first & ~second].sum(), FRAME["w"][hit & second & ~first].sum()]
    assert result.overview.profile["caught_alone"].tolist() == pytest.approx(alone)


def test_a_spreadsheet_has_the_whole_scorecard():
    lines = list(csv.DictReader(io.StringIO(imported(CARD).report("csv"))))
    assert [(line["rule"], line["points"]) for line in lines] == [("base", "47"), ("1", "14"), ("2", "-9")]
    assert "ODDS 1 TO 1 AT 50, DOUBLED EVERY 5" in lines[0]["notes"]
    means = pd.read_csv(io.StringIO(imported("MEAN OF y\nIF size > 5 THEN 90\nELSE -30", NUMBERS).report("csv")))
    assert means["prediction"].tolist() == [90, -30]


@pytest.mark.parametrize("text", [CARD, RATES, ALERTS, LIST, "MEAN OF y\nIF size > 5 THEN 90\nELSE 30"])
def test_the_training_figures_and_their_intervals_are_an_audits(text):
    frame = NUMBERS if text.startswith("MEAN") else FRAME
    result = imported(text, frame)
    audited = rulekit.audit(result.rules, frame).scores
    assert tuple(result.overview.metrics) == result.rules.metrics
    for name, figure in result.overview.metrics.items():
        assert [figure.value, figure.low, figure.high] == pytest.approx(
            audited.loc[name, ["value", "low", "high"]].tolist()
        )
        assert f"{figure.low_text} to {figure.high_text})" in result.overview.verdict


def test_a_reporter_of_the_first_api_gets_a_scorecard():
    class Count(rulekit.Reporter):
        """How many rules there are."""

        name = "count"

        def report(self, run):
            return str(len(run.rules))

    assert imported(CARD).report(Count()) == "2"
