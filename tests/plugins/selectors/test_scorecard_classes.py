"""The selector `scorecard` for more than two classes."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import rulekit
from helpers import covered, run, shared
from tiers import first_quick

CLASSES = ["ash", "birch", "cedar", "elm"]


def planted(seed=0, rows=1200):
    """Three rules, each for one class. Rows that none covers are mostly ash."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({name: rng.normal(size=rows).round(1) for name in "abde"})
    frame["kind"] = rng.choice(list("pqrs"), rows)
    scores = np.column_stack([np.full(rows, 0.5), frame["a"] > 0.5, frame["b"] > 0.7, frame["kind"] == "p"]) * 4
    return frame.assign(y=np.array(CLASSES)[(scores + rng.gumbel(size=scores.shape)).argmax(axis=1)])


def card_of(frame, options="", **data_options):
    return run(frame, "y", ["boost"], [f"scorecard {options}"], **data_options).rules


@pytest.mark.parametrize("seed", first_quick(range(5), 1))
def test_planted_rules_are_found_and_the_highest_total_by_hand_wins(seed):
    card, new = card_of(planted(seed)), planted(seed + 10, 300)
    strongest = (card[at] for at in card.points[:, 1:].argmax(axis=0))
    for rule, column in zip(strongest, ["a", "b", "kind"], strict=True):
        assert column in [each.column for each in rule.conditions]
    totals = card.base + np.array([covered(new, rule.conditions) for rule in card]).T @ card.points
    again = rulekit.parse_rules("\n".join(repr(card).splitlines()[1:]))
    for each in (card, again):
        assert each.predict(new).tolist() == [CLASSES[place] for place in totals.argmax(axis=1)]
        assert each.predict_proba(new) == pytest.approx(softmax(totals * np.log(2) / card.points_to_double, axis=1))


@pytest.mark.slow
def test_mostly_the_planted_rules_are_all_that_is_found():
    assert np.median([len(card_of(planted(seed))) for seed in range(15)]) == 3


def test_weights_count_as_repeated_rows():
    frame = planted()
    weights = np.where(frame["y"] == "elm", 4, 1)
    card = card_of(frame.assign(w=weights), weight="w")
    expected = np.average(card.predict_proba(frame), axis=0, weights=weights)
    assert expected == pytest.approx([weights[frame["y"] == each].sum() / weights.sum() for each in CLASSES], abs=0.03)


def test_costs_give_a_head_start_and_keep_the_probabilities():
    frame = planted()
    usual, costly = card_of(frame), card_of(frame, "class_weight={elm=8}")
    assert "HEAD START elm +15" in repr(costly)
    assert (costly.predict(frame) == "elm").sum() > (usual.predict(frame) == "elm").sum()
    assert costly.predict_proba(frame).mean(axis=0) == pytest.approx(usual.predict_proba(frame).mean(axis=0), abs=0.02)


@pytest.mark.slow
def test_pinned_rules_stay_and_max_rules_holds(tmp_path):
    (tmp_path / "pinned.txt").write_text("IF e > 1 THEN y = elm")
    card = card_of(planted(), f"max_rules=2 pinned={tmp_path / 'pinned.txt'}")
    assert len(card) == 2 and (rulekit.Condition("e", ">", 1),) in [rule.conditions for rule in card]


@pytest.mark.parametrize("seed", first_quick(range(8), 1))
def test_pure_noise_gives_no_rules(seed):
    frame = planted(seed)
    assert not len(card_of(frame.assign(y=np.random.default_rng(seed).permutation(frame["y"]))))


@pytest.mark.slow
def test_a_class_of_five_rows_has_a_small_chance():
    frame = planted()
    frame.loc[:4, "y"] = "yew"
    card = card_of(frame)
    assert card.predict_proba(frame)[:, card.classes.index("yew")].mean() == pytest.approx(5 / len(frame), rel=0.5)


@pytest.mark.parametrize("option", ["positive=elm", "base_score=600", "effort=prove"])
def test_options_for_two_classes_are_refused(option):
    with pytest.raises(rulekit.InputError, match="is for two classes"):
        card_of(planted(rows=100), option)


def test_a_risk_list_names_its_classes_on_each_line():
    model = run(planted(), "y", ["boost"], ["risk falling=false max_rules=3"]).rules
    lines = [line.partition("#")[0] for line in repr(model).splitlines() if " THEN " in line or "ELSE" in line]
    assert len(lines) > 1 and all(f"{name} " in line for line in lines for name in CLASSES)


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_classes_that_rules_part_cleanly_overflow_nothing():
    frame = pd.read_csv(shared("suite/classes/segment.csv"))
    frame = frame.rename(columns={frame.columns[-1]: "y"})
    assert (card_of(frame.iloc[::3]).predict(frame.iloc[1::3]) == frame["y"].iloc[1::3]).mean() > 0.9
