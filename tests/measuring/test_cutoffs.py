"""The table of cutoffs and the selector `cutoff`, against plain counts of the rows."""

import contextlib
import json

import numpy as np
import pandas as pd
import pytest

import rulekit
from databases import Sqlite
from helpers import component, random_frame, run
from tiers import first_quick

MODELS = {
    "card": """SCORE y = {0} AGAINST {1}
BASE 38
IF size > 5 THEN +9
IF size > 8 THEN +4
IF ratio > 0 THEN +6
IF flag = 1 THEN +2
IF colour = red THEN -1
ODDS 1 TO 1 AT 50, DOUBLED EVERY 5""",
    "risk list": """RATE OF y = {0} AGAINST {1}
IF size > 8 AND ratio > 0 THEN 75%
IF size > 5 AND ratio > 0 THEN 55%
IF size > 8 THEN 40%
IF size > 5 THEN 30%
IF ratio > 0 AND flag = 1 THEN 30%
IF ratio > 0 THEN 20%
ELSE 10%""",
}
COSTS = "class_weight={bad=3,good=2}"
each_kind = pytest.mark.parametrize("kind", MODELS)
each_weight = pytest.mark.parametrize("weight", first_quick(["w", None], 1))


def applicants(seed, rows=500):
    frame, rng = random_frame(seed, rows).drop(columns="shape"), np.random.default_rng(seed + 100)
    chances = 0.08 + 0.25 * (frame["size"] > 5) + 0.15 * (frame["size"] > 8) + 0.25 * (frame["ratio"] > 0)
    return frame.assign(y=np.where(rng.random(rows) < chances, "bad", "good"), w=rng.uniform(0.2, 3, rows).round(2))


ROWS = applicants(0)


def cut(kind, options=None, rows=ROWS, classes=("bad", "good"), **data):
    source = component("file", rules=MODELS[kind].format(*classes))
    return run(rows, "y", source, options and f"cutoff {options}", **data)


def ranks_of(model, rows=ROWS):
    answers = model.explain(rows)
    return answers["score" if "score" in answers else f"probability_{model.positive}"].to_numpy()


def weights_of(weight, rows=ROWS):
    return np.ones(len(rows)) if weight is None else rows[weight].to_numpy()


def plain_line(is_flagged, rows, weights, positive="bad"):
    """A good row that is accepted earns 2, and a bad one loses 3."""
    is_positive, is_accepted = (rows["y"] == positive).to_numpy(), is_flagged == (positive == "good")

    def share(part, among):
        return weights[part & among].sum() / weights[among].sum() if among.any() else np.nan

    return {
        "volume": np.average(is_flagged, weights=weights),
        "rate": share(is_positive, is_flagged),
        "found": share(is_flagged, is_positive),
        "rate_below": share(is_positive, ~is_flagged),
        "profit": np.average(is_accepted * np.where(rows["y"] == "good", 2, -3), weights=weights),
    }


def assert_plain(table, model, rows, weight=None):
    ranks, weights = ranks_of(model, rows), weights_of(weight, rows)
    plain = pd.DataFrame([plain_line(ranks >= each, rows, weights, model.positive) for each in table["cutoff"]])
    assert len(table) >= 4
    for name in table.filter(list(plain)):
        np.testing.assert_allclose(table[name], plain[name], atol=1e-9, err_msg=name)
    (current,) = table["cutoff"][table["current"]]
    assert ((ranks >= current) == (model.predict(rows) == model.positive)).all()


def best_profit(model, weight=None, rows=ROWS):
    ranks, weights = ranks_of(model, rows), weights_of(weight, rows)
    return max(plain_line(ranks >= each, rows, weights, model.positive)["profit"] for each in [*set(ranks), np.inf])


@each_kind
@each_weight
def test_the_table_has_what_each_cutoff_flags_and_catches(kind, weight):
    result = cut(kind, weight=weight)
    assert_plain(result.cutoffs.frame, result.rules, ROWS, weight)
    assert "profit" not in result.cutoffs.frame and "training rows" in result.cutoffs.rows
    saved = json.loads(result.report("json"))["cutoffs"]
    assert [line["volume"] for line in saved] == pytest.approx(result.cutoffs.frame["volume"].tolist())


@each_kind
@each_weight
@pytest.mark.parametrize("classes", [("bad", "good"), ("good", "bad")])
def test_costs_set_the_most_profitable_cutoff_whichever_class_is_scored(kind, weight, classes):
    rows = ROWS if classes[0] == "bad" else ROWS.assign(y=ROWS["y"].map({"bad": "good", "good": "bad"}))
    result = cut(kind, COSTS, rows, classes, weight=weight)
    model, table = result.rules, result.cutoffs.frame
    assert_plain(table, model, rows, weight)
    earned = plain_line(model.predict(rows) == classes[0], rows, weights_of(weight), classes[0])["profit"]
    assert earned == pytest.approx(best_profit(model, weight, rows))
    assert table["profit"][table["most_profit"]].tolist() == pytest.approx([earned])


@each_kind
@each_weight
def test_the_table_is_of_the_held_out_rows_if_there_are_any(kind, weight):
    result = cut(kind, COSTS, holdout=0.4, weight=weight)
    assert_plain(result.cutoffs.frame, result.rules, ROWS.drop(index=result.table.frame.index), weight)
    assert "training" not in result.cutoffs.rows


@pytest.mark.slow
@each_kind
def test_a_saved_model_gets_the_table_of_the_rows_that_it_is_scored_on(kind):
    model, rows = cut(kind).rules, applicants(1)
    table = rulekit.score(model, rows, baselines=False, class_weight={"bad": 3, "good": 2}).cutoffs.frame
    assert_plain(table, model, rows)
    assert table["profit"].max() == pytest.approx(best_profit(model, rows=rows))


@pytest.mark.slow
def test_folds_do_not_flatter_a_card_of_noise():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.random((400, 12)).round(2)).add_prefix("x").assign(y=["bad", "good"] * 200)
    chain = ("eclat thresholds=true max_length=1", "scorecard rule_price=0")
    seen, unseen = (run(noise, "y", *chain, validate=each).cutoffs.frame for each in (False, True))
    evaluated = rulekit.evaluate(noise, "y", rulekit.Chain(*chain), folds=3, baselines=False).cutoffs.frame
    gains = [(table["found"] - table["volume"]).mean() for table in (seen, unseen, evaluated)]
    assert gains[0] > 0.07 > 0.04 > max(map(abs, gains[1:]))


def test_a_model_that_does_not_rank_has_no_table():
    assert run(ROWS, "y", component("file", rules="IF size > 5 THEN y = bad\nELSE y = good")).cutoffs is None


@each_kind
@each_weight
@pytest.mark.parametrize("volume", first_quick([0.55, 0.2, 1], 1))
def test_a_volume_flags_the_most_rows_that_it_allows(kind, weight, volume):
    before, result = cut(kind).rules, cut(kind, f"volume={volume}", weight=weight)
    ranks, weights = ranks_of(before), weights_of(weight)
    lowest = min(each for each in set(ranks) if np.average(ranks >= each, weights=weights) <= volume + 1e-12)
    assert ((result.rules.predict(ROWS) == "bad") == (ranks >= lowest)).all()
    assert result.stages[-1].facts["volume"] == pytest.approx(np.average(ranks >= lowest, weights=weights), abs=1e-4)
    np.testing.assert_array_equal(result.rules.predict_proba(ROWS), before.predict_proba(ROWS))


@pytest.mark.slow
@each_kind
def test_a_volume_that_a_cutoff_meets_exactly_is_reached(kind):
    volume = cut(kind).cutoffs.frame["volume"].round(3)[2]
    assert (cut(kind, f"volume={volume}").rules.predict(ROWS) == "bad").sum() == round(volume * len(ROWS))


@pytest.mark.parametrize(("kind", "at"), [("card", 46), ("card", 46.5), ("risk list", 0.3), ("risk list", 0.31)])
def test_a_stated_cutoff_flags_the_rows_from_it_up(kind, at):
    model = cut(kind, f"at={at}").rules
    assert ((model.predict(ROWS) == "bad") == (ranks_of(model) >= at)).all()
    assert "decision" not in model.explain(ROWS)


@each_kind
@each_weight
@pytest.mark.parametrize("options", first_quick(["volume=0.15", ""], 1))
def test_the_widest_band_that_fits_is_referred_below_the_cutoff(kind, weight, options):
    before, model = (cut(kind, each, weight=weight).rules for each in (options or None, f"{options} refer=0.3"))
    ranks, predicted = ranks_of(before), before.predict(ROWS)
    bands = [(ranks >= each) & (predicted == "good") for each in set(ranks)]
    referred = max((each for each in bands if np.average(each, weights=weights_of(weight)) <= 0.3), key=sum)
    answers = model.explain(ROWS)
    assert referred.any() and answers["prediction"].tolist() == predicted.tolist()
    assert answers["decision"].tolist() == np.where(referred, "refer", predicted).tolist()


@each_kind
def test_the_text_the_saved_file_and_sql_keep_the_cutoff_and_the_band(kind, tmp_path):
    result, rows = cut(kind, "volume=0.35 refer=0.3"), applicants(1, 100)
    result.save(tmp_path / "model.json")
    expected = result.rules.explain(rows)[["prediction", "decision"]].to_dict("list")
    assert set(expected["decision"]) == {"bad", "refer", "good"}
    for model in (rulekit.load_rules(tmp_path / "model.json"), rulekit.parse_rules(result.report("text"))):
        assert model.explain(rows)[list(expected)].to_dict("list") == expected
    with contextlib.closing(Sqlite()) as database:
        database.store(rows[["colour", "size", "ratio", "flag"]], ["text", "double", "double", "double"])
        assert expected.items() <= database.select(result.report("sql dialect=sqlite")).by_name().items()


@each_kind
def test_shares_too_small_for_any_rows_are_noted(kind):
    result = cut(kind, "volume=0.001 refer=0.001")
    for model in (result.rules, rulekit.parse_rules(result.report("text"))):
        assert set(model.predict(ROWS)) == {"good"} and "decision" not in model.explain(ROWS)
    assert "No row is flagged" in " ".join(result.notes) and "No row is referred" in " ".join(result.notes)


@pytest.mark.slow
@pytest.mark.parametrize("options", ["at=99", "class_weight={good=1000}"])
def test_a_cutoff_above_every_score_is_noted(options):
    result = cut("card", options)
    assert set(result.rules.predict(ROWS)) == {"good"} and "none reaches the cutoff" in " ".join(result.notes)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("card", " ", "give volume, at, class_weight or refer"),
        ("card", "volume=0.2 at=50", "volume or at, not both"),
        ("card", "volume=20", "volume"),
        ("card", "refer=-0.1", "refer"),
        ("card", "class_weight={awful=3}", "awful"),
        ("card", "at=nan", "finite"),
        ("card", "at=inf", "finite"),
        ("risk list", "at=30", "a rate from 0 to 1"),
    ],
)
def test_bad_options_are_refused(kind, options, message):
    with pytest.raises(rulekit.InputError, match=message):
        cut(kind, options)


@pytest.mark.parametrize("text", ["IF size > 5 THEN y = bad", "IF size > 5 THEN y = bad\nELSE y = good"])
def test_rules_that_do_not_rank_are_refused(text):
    with pytest.raises(rulekit.InputError, match="do not rank rows"):
        run(ROWS, "y", component("file", rules=text), "cutoff volume=0.2")


@pytest.mark.slow
@pytest.mark.parametrize("target", ["colour", "w"])
def test_many_classes_and_numbers_are_refused(target):
    with pytest.raises(rulekit.InputError, match="cutoff"):
        run(ROWS.dropna(), target, None, ["scorecard", "cutoff volume=0.2"])


def test_a_second_cutoff_says_that_it_ends_the_referrals():
    again = run(ROWS, "y", component("file", rules=cut("card", "volume=0.2 refer=0.3").rules), "cutoff volume=0.1")
    assert "decision" not in again.rules.explain(ROWS) and "give refer" in again.report("text")


def test_a_class_called_refer_cannot_have_referrals():
    with pytest.raises(rulekit.InputError, match="told from the class 'refer'"):
        cut("card", "refer=0.2", ROWS.replace({"y": {"bad": "Refer"}}), ("Refer", "good"))


def test_training_rows_get_no_calibration_test():
    assert "calibration" not in cut("card").report("text")
    assert "calibration" in cut("card", holdout=0.3).report("text")
