"""The evidence for each change, on generated tables whose true effects are known."""

import numpy as np
import pytest
from scipy.special import expit

import rulekit
from customers import actions, customers, for_households, is_on
from helpers import component, run
from rulekit_plugins.selectors.achievability import action_plan
from tiers import first_quick


def only(result):
    (action,) = result.rules.to_frame().to_dict("records")
    return action


def planned(result, frame, **options):
    """The rows that get an action, with its figures."""
    lines = rulekit.plan(result.rules, frame.drop(columns="stays"), **options).to_frame()
    return lines.join(frame, on="row")


@pytest.mark.parametrize("source", [None, "eclat classes=yes min_confidence=0.3 max_length=3"])
@pytest.mark.parametrize("seed", first_quick(range(3), 1))
def test_a_coin_gives_an_empty_plan(seed, source):
    frame = customers(seed, for_households, 2000)
    selector = component("achievability", domain={"columns": {"coin": "actionable"}}, positive="yes")
    result = run(frame, "stays", source, selector)
    assert not len(result.rules) and action_plan(result).empty and planned(result, frame).empty
    assert "gain no more than chance would" in result.report()


@pytest.mark.parametrize(
    "cause",
    [
        lambda frame: 3 * (frame["segment"] == "household") - 1,
        lambda frame: 2 * frame["wealth"],
        lambda frame: 1.5 * frame["wealth"] * np.sign(frame["age"] - 48.5),
        lambda frame: np.where(frame["wealth"] > 0.3, 30, -30),
    ],
    ids=["nominal", "numeric", "interacting", "deciding"],
)
def test_a_lever_that_only_goes_with_a_cause_gives_an_empty_plan(cause):
    frame = customers(0, lambda f: expit(np.clip(cause(f), -2, 2)), switched_on=lambda f: expit(cause(f)))
    rates = (frame["stays"] == "yes").groupby(frame["lever"]).mean()
    assert rates["on"] > rates["off"] + 0.2
    assert not len(actions(frame).rules)


@pytest.mark.parametrize("ifs", [None, ["lever = on"]], ids=["default source", "only the broad rule"])
@pytest.mark.parametrize("base", first_quick([0.05, 0.4], 1))
def test_a_gain_for_one_group_is_found_measured_and_planned_there(base, ifs):
    def chance(frame):
        return for_households(frame, base * (1 + 0.5 * np.tanh(frame["wealth"])))

    frame, new = (customers(seed, chance, 10_000, lambda f: expit(f["wealth"])) for seed in range(2))
    result = actions(frame, "lever coin", ifs)
    action, lines = only(result), planned(result, new)
    assert (action["who"], action["change"]) == ("segment = household", "lever = on")
    households = frame[frame["segment"] == "household"]
    surprises = ((households["stays"] == "yes") - chance(households.assign(lever="off"))).groupby(is_on(households))
    knowing_the_cause = surprises.mean()[True] - surprises.mean()[False]  # 0.2, but for the luck of these rows
    assert action["gain"] == pytest.approx(knowing_the_cause, abs=0.02)
    assert set(lines["row"]) == set(new.index[(new["segment"] == "household") & ~is_on(new)])
    assert abs(lines["before"] - chance(lines)).mean() < 0.04
    assert abs(lines["probability"] - chance(lines) - knowing_the_cause).mean() < 0.05
    assert np.allclose(lines["gain"], lines["probability"] - lines["before"])


@pytest.mark.parametrize("branches", first_quick([400, 1500], 1))
@pytest.mark.parametrize("gain", [0, 0.2])
def test_a_cause_with_many_values_of_few_rows_each_is_no_gain(branches, gain):
    rng = np.random.default_rng(0)
    branch = rng.integers(branches, size=8000)
    quality = rng.normal(size=branches)[branch]
    frame = customers(0, lambda f: 0.8 * expit(quality) + gain * is_on(f), 8000, lambda f: expit(1.5 * quality))
    found = actions(frame.assign(branch=branch), ifs=["lever = on"], data={"nominal": ["branch"], "keep": ["branch"]})
    assert found.rules.measures["gain"].tolist() == pytest.approx([gain] if gain else [], abs=0.04)


def test_the_gain_equals_standardising_by_hand():
    """With one nominal cause, the rates of the rows that have the lever on, weighted by the rows that do not."""
    rates = {"household": 0.6, "business": 0.35, "student": 0.3}
    frame = customers(
        0, lambda f: f["segment"].map(rates) + 0.15 * is_on(f), 20_000, lambda f: f["segment"].map(rates)
    )[["segment", "lever", "stays"]]
    stays, off = frame["stays"] == "yes", frame[~is_on(frame)]
    after = off["segment"].map(stays[is_on(frame)].groupby(frame["segment"]).mean()).mean()
    action = only(actions(frame, ifs=["lever = on"]))
    assert action["before"] == pytest.approx(stays[off.index].mean(), abs=1e-5)
    assert action["after"] == pytest.approx(after, abs=0.002) and action["reach"] == len(off)
    plain_error = np.sqrt(0.24 / len(off) + 0.24 / is_on(frame).sum())
    assert action["gain_high"] - action["gain"] == pytest.approx(1.96 * plain_error, rel=0.15)


def test_a_change_that_adds_nothing_is_dropped_and_rules_that_become_the_same_merge():
    frame = customers(0, lambda f: 0.3 + 0.3 * is_on(f))
    result = actions(
        frame, "lever coin", ["lever = on AND coin = heads", "lever = on AND coin = tails", "coin = heads"]
    )
    assert only(result)["if"] == "lever = on" and only(result)["who"] == "anyone"
    assert {name for name, count in result.stages[-1].facts["dropped"].items() if count} == {"no_gain", "adds_nothing"}
    relevant = only(actions(frame, "lever coin", ["lever = on"], max_p_value=1))["relevant"]
    assert only(result)["relevant"] == relevant and only(result)["achievability"] == relevant / len(frame)


def test_changes_that_help_different_rows_are_not_asked_of_the_same_row():
    def chance(frame):
        return 0.3 + 0.4 * np.where(frame["segment"] == "household", is_on(frame), frame["coin"] == "heads")

    found = actions(customers(0, chance), "lever coin", ["lever = on AND coin = heads"]).rules.to_frame()
    assert dict(zip(found["change"], found["who"], strict=True)) == {
        "lever = on": "segment = household",
        "coin = heads": "segment != household",
    }


@pytest.mark.parametrize(
    "together", [lambda one, other: 0.4 * (one & other), lambda one, other: 0.2 * one + 0.2 * other]
)
def test_a_row_gains_by_the_changes_that_it_needs(together):
    def chance(frame):
        return 0.3 + together(is_on(frame), frame["coin"] == "heads")

    frame = customers(0, chance, 12_000)
    result = actions(frame, "lever coin", ["lever = on AND coin = heads"])
    lines = planned(result, frame).drop_duplicates("row")
    errors = (lines["gain"] - (0.7 - chance(lines))).groupby([lines["lever"], lines["coin"]]).mean()
    assert len(errors) == 3 and abs(errors).max() < 0.04


def test_a_row_whose_own_value_is_as_good_gets_no_action():
    frame = customers(0, lambda f: 0.6 - 0.3 * (f["tier"] == "basic"))
    result = actions(frame, "tier", ["tier = gold"])
    assert only(result)["who"] == "tier = basic" and set(planned(result, frame)["from"]) == {"basic"}


def test_of_a_set_only_the_value_that_rows_move_to_is_named_and_judged():
    frame = customers(0, lambda f: 0.3 + 0.3 * (f["tier"] == "silver"))
    assert not len(actions(frame, "tier", ["tier != basic"]).rules)  # gold sorts first
    frame = customers(0, lambda f: 0.3 + 0.3 * (f["tier"] == "gold"))
    assert only(actions(frame, "tier", ["tier != basic"]))["change"] == "tier = gold"


def test_a_change_that_always_works_is_nearly_certain_and_no_row_moves_to_infinity():
    frame = customers(0, is_on, 2000)
    frame["hours"] = frame["hours"].mask(frame["age"] > 70, np.inf)
    lines = planned(actions(frame, "lever hours"), frame)
    assert set(lines["to"]) == {"on"} and lines["gain"].between(0.97, 0.999).all()


def test_a_number_gains_by_how_far_it_moves():
    frame = customers(0, lambda f: 0.1 + f["hours"] / 80, 12_000)
    lines = planned(actions(frame, "hours", ["hours >= 40"]), frame)
    assert set(lines["to"]) == {40} and np.corrcoef(lines["gain"], 40 - lines["hours"])[0, 1] > 0.8
    assert lines["gain"].mean() == pytest.approx((40 - lines["hours"]).mean() / 80, abs=0.06)


def test_a_column_that_the_change_affects_is_not_adjusted_for():
    frame = customers(0, lambda f: 0.3 + 0.3 * is_on(f))
    frame["fee"] = np.where(is_on(frame), 10, 50) + frame["age"] % 5
    change = {"column": "lever", "to": "on", "effects": {"fee": {"add": -40}}}
    result = actions(frame, ifs=["lever = on"], domain={"columns": {"lever": "partial"}, "change": [change]})
    assert only(result)["gain"] == pytest.approx(0.3, abs=0.04)
    assert "Too few comparable" in actions(frame, ifs=["lever = on"]).report()


def test_too_few_comparable_rows_give_no_gain():
    frame = customers(0, lambda f: 0.2 + 0.8 * is_on(f), 3000, lambda f: 0.004)
    tested, untested = (actions(frame, ifs=["lever = on"], max_p_value=bar) for bar in (0.01, 1))
    assert not len(tested.rules) and tested.stages[-1].facts["dropped"]["too_few_comparable"] == 1
    assert np.isnan(only(untested)["gain"]) and planned(untested, frame).empty
    assert all("Too few comparable rows have the new value" in each.notes[0] for each in (tested, untested))
    assert "too few comparable rows" in untested.report()


def test_a_group_that_never_had_the_new_value_is_left_out():
    frame = customers(0, lambda f: 0.3 + 0.3 * is_on(f), switched_on=lambda f: 0.5 * (f["segment"] != "business"))
    result = actions(frame, ifs=["lever = on"])
    assert only(result)["who"] == "segment != business"
    assert set(planned(result, frame)["segment"]) == {"household", "student"}


def test_without_the_test_a_harmful_change_keeps_its_gain_and_is_offered_to_nobody():
    frame = customers(0, lambda f: 0.9 - 0.2 * is_on(f))
    result = actions(frame, ifs=["lever = on"], max_p_value=1)
    assert only(result)["gain"] == pytest.approx(-0.2, abs=0.04) and planned(result, frame).empty


def test_counts_are_repeats_and_the_scale_of_weights_changes_nothing():
    frame = customers(0, for_households, 3000)
    times = np.random.default_rng(0).integers(1, 5, len(frame))

    def found(rows, **data):
        return actions(rows, ifs=["lever = on"], data=data).rules.to_frame()[["who", "gain", "gain_low", "before"]]

    counted, weighted = found(frame, counts=times), found(frame, weights=times)
    assert len(counted) and counted.equals(found(frame.loc[frame.index.repeat(times)].sample(frac=1, random_state=0)))
    assert len(weighted) and weighted.equals(found(frame, weights=times * 1000.0))
    assert weighted["gain_low"][0] < counted["gain_low"][0] - 0.01


def test_groups_keep_to_the_cuts_that_were_given():
    frame = customers(0, lambda f: 0.3 + 0.4 * (is_on(f) & (f["age"] > 52)))
    assert only(actions(frame, ifs=["lever = on"]))["who"] == "age > 52"
    assert only(actions(frame, ifs=["lever = on"], data={"cuts": {"age": [35, 50, 65]}}))["who"] == "age > 50"


def test_reports_name_the_outcome_the_when_the_rates_and_the_reach():
    frame = customers(0, lambda f: for_households(f) + 0.3 * (is_on(f) & (f["segment"] == "household")))
    change = {"column": "lever", "to": "on", "when": "age >= 21", "cost": "easy", "price": 12.5}
    result = actions(frame, ifs=["lever = on"], domain={"columns": {"lever": "partial"}, "change": [change]})
    action = only(result)
    reached = frame.query("segment == 'household' and age >= 21 and lever == 'off'")
    assert (action["who"], action["reach"], action["price"]) == (
        "age >= 21 AND segment = household",
        len(reached),
        12.5,
    )
    for report in (result.report("text"), result.report("html")):
        said = ["lead to stays = yes", "21 AND segment = household", f"{(reached['stays'] == 'yes').mean():.1%}"]
        assert all(part in report for part in [*said, f"{action['after']:.1%}", f"{len(reached):,}", "not proof"])
        assert "anyone" not in report
    assert list(rulekit.parse_rules(result.report("text"))) == list(result.rules)
