"""The selector `bands`, against plain counts of its own bands."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

import rulekit
from helpers import covered, run, shared
from tiers import first_quick


def applicants(seed=0, rows=1500, number=False):
    """Risk falls with income, is highest at both ends of age, and is high where the home is rented or not known."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "income": rng.lognormal(8, 0.5, rows).round(2),
            "age": rng.integers(18, 80, rows),
            "home": rng.choice(np.array(["own", "rent", "family", None], object), rows),
            "noise": rng.normal(size=rows),
        }
    )
    score = 2 * (8 - np.log(frame["income"])) + ((frame["age"] - 48) / 20) ** 2 + frame["home"].isin(["rent", None]) - 2
    frame["income"] = frame["income"].mask(rng.random(rows) < 0.1)
    if number:
        return frame.assign(y=10 * (score + rng.normal(size=rows)))
    return frame.assign(y=np.where(rng.logistic(size=rows) < score, "bad", "good"))


def card_of(frame, options="", **data_options):
    return run(frame, "y", ["boost"], [f"bands {options}"], **data_options).rules


def blocks(card):
    """The rules of each column, each with its points."""
    found = {}
    for rule, points in zip(card, card.points, strict=True):
        (column,) = {condition.column for condition in rule.conditions}
        found.setdefault(column, []).append((rule, points))
    return found


def edges(card, column):
    rules = (rule for rule, _ in blocks(card)[column])
    return sorted({each.value for rule in rules for each in rule.conditions if each.op in ("<", "<=", ">", ">=")})


@pytest.mark.parametrize(("seed", "number"), first_quick([(seed, n) for seed in range(6) for n in (False, True)], 2))
def test_each_row_is_in_one_band_of_each_block_and_the_text_reads_back(seed, number):
    card, new = card_of(applicants(seed, number=number)), applicants(seed + 10, 300, number)
    assert set(blocks(card)) >= {"income", "age", "home"}
    total = card.base
    for column, bands in blocks(card).items():
        fits = np.array([covered(new, rule.conditions) for rule, _ in bands])
        assert (fits.sum(axis=0) == 1).all(), column
        total = total + np.array([points for _, points in bands]) @ fits
    assert all(float(f"{edge:.2g}") == edge for edge in edges(card, "income"))
    again = rulekit.parse_rules("\n".join(repr(card).splitlines()[1:]))
    for each in (card, again):
        assert each.explain(new)["prediction" if number else "score"].to_numpy() == pytest.approx(total)
    if not number:
        assert roc_auc_score(new["y"] == card.positive, total) > 0.7


def test_weights_of_evidence_and_information_values_are_the_plain_ones():
    frame = applicants()
    result = run(frame, "y", ["boost"], ["bands"])
    is_bad, text = (frame["y"] == "bad").to_numpy(), result.report("text")
    for column, bands in blocks(result.rules).items():
        value = 0
        for rule, _ in bands:
            fits = covered(frame, rule.conditions)
            good, bad = fits[~is_bad].mean(), fits[is_bad].mean()
            weight = np.log(good / bad)
            value += (good - bad) * weight
            (line,) = (line for line in text.splitlines() if f"{str(rule).partition(' THEN')[0]} " in line)
            assert float(line.rpartition("WoE ")[2]) == pytest.approx(weight, abs=5e-4)
        assert f"{column}: information value {value:.3f}" in text


@pytest.mark.parametrize("seed", first_quick(range(4), 1))
def test_monotone_holds_though_the_rows_go_both_ways(seed):
    card = card_of(applicants(seed, number=True), monotone={"age": "up", "income": "down"})
    ages = pd.DataFrame({"income": 3000.0, "age": range(18, 80), "home": "own", "noise": 0.0})
    steps = np.diff(card.predict(ages))
    assert steps.min() >= 0 < steps.max()


def test_own_cuts_are_kept_as_given_even_around_five_rows():
    frame = applicants()
    lowest = frame["noise"].nsmallest(5).max()
    card = card_of(frame, f"cuts={{age=[30,44.5],noise=[{lowest}]}}")
    assert edges(card, "noise") == [lowest]
    assert [covered(frame, rule.conditions).sum() for rule, _ in blocks(card)["age"]] == list(
        pd.cut(frame["age"], [0, 30, 44.5, 99]).value_counts(sort=False)
    )
    assert abs(blocks(card)["noise"][0][1]) <= 2 * card.odds.points_to_double


def test_limits_hold():
    assert len(blocks(card_of(applicants(), "max_blocks=2"))) == 2
    for most in (6, 12):
        assert most - 3 <= len(card_of(applicants(), f"max_rules={most}")) <= most


@pytest.mark.parametrize("seed", first_quick(range(10), 1))
def test_pure_noise_gives_no_blocks(seed):
    frame = applicants(seed)
    assert not len(card_of(frame.assign(y=np.random.default_rng(seed).permutation(frame["y"]))))


@pytest.mark.slow
def test_a_column_that_is_all_one_code_and_a_class_of_five_rows():
    frame = applicants().assign(months=-9)
    assert "months" not in blocks(card_of(frame, special={"months": [-9]}))
    rare = frame.assign(y=np.where(np.arange(len(frame)) < 5, "bad", "good"))
    assert card_of(rare).predict_proba(rare)[:, 0].mean() == pytest.approx(5 / len(rare), rel=0.3)


@pytest.mark.parametrize(
    ("options", "message"),
    [("cuts={agee=[30]}", "Did you mean 'age'"), ("cuts={age=[30,40,50]} max_rules=2", "Raise max_rules")],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(rulekit.InputError, match=message):
        card_of(applicants(rows=200), options)


def test_many_classes_are_refused():
    with pytest.raises(rulekit.InputError, match="two classes"):
        card_of(applicants(rows=90).assign(y=list("abc") * 30))


@pytest.mark.slow
def test_it_ranks_real_applicants_about_as_well_as_a_booster():
    from sklearn.ensemble import HistGradientBoostingClassifier

    frame = pd.read_csv(shared("suite/risk/credit-scoring.csv"))
    frame = frame.rename(columns={frame.columns[-1]: "y"})
    coded, gaps = pd.get_dummies(frame.drop(columns="y")), []
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(frame, frame["y"]):
        card = card_of(frame.iloc[train])
        is_positive = frame["y"] == card.positive
        booster = HistGradientBoostingClassifier(max_depth=3, random_state=0)
        chances = booster.fit(coded.iloc[train], is_positive.iloc[train]).predict_proba(coded.iloc[test])[:, 1]
        scores = card.explain(frame.iloc[test])["score"]
        gaps.append(roc_auc_score(is_positive.iloc[test], scores) - roc_auc_score(is_positive.iloc[test], chances))
    assert np.mean(gaps) > -0.015
