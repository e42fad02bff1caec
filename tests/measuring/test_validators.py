"""Gini, KS, the calibration test and stability, against scikit-learn, SciPy and their plain formulas."""

import functools
import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import pages
import rulekit
from helpers import component, run
from tiers import first_quick

TEXT = """SCORE y = yes AGAINST no
BASE 40
IF age > 30 THEN +4
IF age > 50 THEN +7
IF debt > 0.6 THEN +8
IF town in {north, east} THEN -3
IF town in {north, west} THEN +1
ODDS 1 TO 1 AT 50, DOUBLED EVERY 5"""
CARD = rulekit.parse_rules(TEXT)
RISK_LIST = rulekit.parse_rules("RATE OF y = yes AGAINST no\nIF age > 50 THEN 60%\nIF debt > 0.6 THEN 45%\nELSE 25%")
BACKWARDS = rulekit.parse_rules("RATE OF y = yes AGAINST no\nIF age <= 30 THEN 60%\nIF debt <= 0.6 THEN 45%\nELSE 25%")
SOURCE = component("file", rules=TEXT)
NAMES = ["gini", "ks", "calibration_p"]


def people(seed, rows=600, older=0, odds=1):
    """The card's probabilities are the true ones, unless `odds` multiplies their odds."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 70, rows) + older,
            "debt": np.where(rng.random(rows) < 0.1, np.nan, rng.random(rows).round(2)),
            "town": rng.choice(["north", "east", "south", "west"], rows),
            "w": rng.integers(1, 5, rows),
        }
    )
    chances = chances_of(CARD, frame)
    return frame.assign(y=np.where(rng.random(rows) * (1 - chances + odds * chances) < odds * chances, "yes", "no"))


def chances_of(model, rows):
    return model.predict_proba(rows)[:, model.classes.index("yes")]


def measured(model, rows, **options):
    return rulekit.score(model, rows, baselines=False, **options).scores.iloc[0]


def hosmer_lemeshow(chances, outcomes, weights, squares):
    """Rows that tie go together to the tenth that holds their middle. No degree of freedom goes to fitting."""
    middles = np.array([weights[chances > each].sum() + weights[chances == each].sum() / 2 for each in chances])
    tenths = np.floor(10 * middles / weights.sum() + 1e-9)
    terms = [
        (weights * (outcomes - chances))[rows].sum() ** 2 / (squares * chances * (1 - chances))[rows].sum()
        for rows in (tenths == each for each in set(tenths))
    ]
    return stats.chi2.sf(sum(terms), len(terms))


def plain(model, rows, weight=None, count=None):
    weights = rows[weight or count].to_numpy() if weight or count else np.ones(len(rows), int)
    chances, outcomes = chances_of(model, rows), (rows["y"] == "yes").to_numpy()
    samples = (np.repeat(chances[side], weights[side]) for side in (outcomes, ~outcomes))
    return {
        "gini": 2 * roc_auc_score(outcomes, chances, sample_weight=weights) - 1,
        "ks": stats.ks_2samp(*samples, method="asymp").statistic,
        "calibration_p": hosmer_lemeshow(chances, outcomes, weights, weights**2 if weight else weights),
    }


def plain_stability(before, after):
    """Of two series of bins, with half a row added to each bin."""
    counts = pd.concat([before.value_counts(), after.value_counts()], axis=1).fillna(0).to_numpy(float) + 0.5
    old, new = (counts / counts.sum(axis=0)).T
    return ((new - old) * np.log(new / old)).sum()


def stability_by_column(before, after):
    def bins(rows):
        age, debt = (rows["age"] > 30) * 1 + (rows["age"] > 50), (rows["debt"] > 0.6) + 2 * rows["debt"].isna()
        return {"age": age, "debt": debt, "town": rows["town"]}

    return {name: plain_stability(own, bins(after)[name]) for name, own in bins(before).items()}


@pytest.mark.parametrize("options", first_quick([{}, {"weight": "w"}, {"count": "w"}], 2), ids=str)
@pytest.mark.parametrize("model", [CARD, RISK_LIST, BACKWARDS], ids=["card", "risk list", "backwards"])
def test_gini_ks_and_calibration_are_those_of_their_definitions(model, options):
    rows = people(0)
    assert measured(model, rows, **options)[NAMES].to_dict() == pytest.approx(
        plain(model, rows, **options), rel=1e-6, abs=0
    )


def test_a_line_that_is_sure_and_wrong_fails_the_calibration_test():
    model = rulekit.parse_rules("RATE OF y = yes AGAINST no\nIF age > 50 THEN 50%\nELSE 0%")
    rows = pd.DataFrame({"age": [60] * 100 + [20] * 100, "y": ["yes", "no"] * 100})
    assert measured(model, rows)["calibration_p"] == 0
    assert measured(model, rows.assign(y=rows["y"].where(rows["age"] > 50, "no")))["calibration_p"] == 1


def test_rows_that_all_tie_are_not_separated():
    scores = measured(CARD, people(0).assign(age=20, debt=0.1, town="south"))
    assert (scores["gini"], scores["ks"]) == (0, 0)


def test_rows_of_one_class_have_no_gini_or_ks():
    assert measured(CARD, people(0).assign(y="no"))[["gini", "ks"]].isna().all()


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"weight": "w"}], ids=str)
def test_true_probabilities_are_seldom_rejected_and_wrong_ones_are(options):
    right, wrong = (
        np.array([measured(CARD, people(seed, odds=odds), **options)["calibration_p"] for seed in range(count)])
        for odds, count in ((1, 60), (2, 10))
    )
    assert (right < 0.05).mean() <= 0.1 and stats.kstest(right, "uniform").pvalue > 0.01
    assert (wrong < 0.05).all()


@pytest.mark.parametrize("older", first_quick([15, 0], 1))
def test_an_audit_has_the_stability_index_of_each_column(older, tmp_path):
    before, after = people(0), people(1, 400, older)
    run(before, "y", SOURCE).save(tmp_path / "model.json")
    found = rulekit.audit(rulekit.load_rules(tmp_path / "model.json"), after).columns["stability_index"]
    assert found.to_dict() == pytest.approx(stability_by_column(before, after))
    assert (found["age"] > 0.25) == bool(older) and found.drop("age").max() < 0.1


@pytest.mark.slow
def test_counted_rows_are_as_stable_as_the_same_rows_repeated():
    before, after = people(0), people(1, 400, 5)
    found = rulekit.audit(run(before, "y", SOURCE, count="w").rules, after, count="w").columns["stability_index"]
    repeated = (rows.loc[rows.index.repeat(rows["w"])] for rows in (before, after))
    assert found.to_dict() == pytest.approx(stability_by_column(*repeated))


@pytest.mark.slow
def test_rules_with_no_training_figures_have_no_stability_index():
    assert rulekit.audit(CARD, people(0)).columns["stability_index"].isna().all()


EARLIER, LATER = people(0).assign(month=np.arange(600) // 100 + 1), people(1, 200, 15, 2).assign(month=[7, 8] * 100)
DATED = pd.concat([EARLIER, LATER], ignore_index=True).sample(frac=1, random_state=0)


@functools.cache
def held_out():
    return run(DATED, "y", SOURCE, time="month", holdout=0.25)


def assert_periods(periods, earlier, later):
    for side, rows in (("development", earlier), ("later", later)):
        assert periods.scores[side][NAMES].to_dict() == pytest.approx(plain(CARD, rows))
        facts = [len(rows), rows["month"].min(), rows["month"].max(), (rows["y"] == "yes").mean()]
        assert periods.facts[side].tolist() == pytest.approx(facts)
    assert periods.columns == pytest.approx(stability_by_column(earlier, later))


def test_with_time_a_run_has_the_figures_of_development_and_later_rows():
    assert_periods(held_out().periods, EARLIER, LATER)
    saved = json.loads(held_out().report("json"))["periods"]
    assert saved["later"]["ks"] == pytest.approx(plain(CARD, LATER)["ks"])
    assert saved["stability_by_column"] == pytest.approx(stability_by_column(EARLIER, LATER))
    assert run(DATED, "y", SOURCE, holdout=0.25).periods is None


@pytest.mark.slow
def test_the_stability_of_a_lists_answers_goes_by_its_lines():
    source = component("file", rules=RISK_LIST)
    periods = run(DATED, "y", source, time="month", holdout=0.25).periods
    lines = (pd.Series(chances_of(RISK_LIST, rows)) for rows in (EARLIER, LATER))
    assert periods.stability == pytest.approx(plain_stability(*lines))


def validated():
    return run(DATED, "y", SOURCE, time="month", validate=True)


def evaluated():
    return rulekit.evaluate(DATED, "y", rulekit.Chain(SOURCE), folds=3, time="month", baselines=False)


@pytest.mark.slow
@pytest.mark.parametrize("result", [validated, evaluated])
def test_folds_in_time_compare_the_last_one_with_the_rows_before_it(result):
    periods = result().periods
    is_later = DATED["month"] >= periods.facts["later"]["first"]
    assert_periods(periods, DATED[~is_later], DATED[is_later])


@pytest.mark.parametrize("result", first_quick([held_out, evaluated], 1))
def test_the_page_and_the_workbook_show_development_and_later_rows_side_by_side(result):
    result = result()
    tables = pages.read(result.report("html")).find("table")
    (table,) = (each for each in tables if [cell.text for cell in each.find("th")] == ["", "Development", "Later"])
    page = {line[""]: line for line in table.rows}
    book = openpyxl.load_workbook(io.BytesIO(component("xlsx").draw(result.document)))
    header, *lines = book["Development and later rows"].values
    sheet = {line[0]: dict(zip(header, line, strict=True)) for line in lines}
    for side, rows, period in (("Development", EARLIER, "1 to 6"), ("Later", LATER, "7 to 8")):
        assert page["Period"][side] == period and int(page["Rows"][side]) == sheet["Rows"][side] == len(rows)
        for label, name in (("Gini coefficient", "gini"), ("KS", "ks")):
            assert float(page[label][side].split()[0]) == sheet[label][side] == round(plain(CARD, rows)[name], 3)
    indices = dict(book["Development and later rows 2"].values)
    assert indices["age"] == round(stability_by_column(EARLIER, LATER)["age"], 3)
