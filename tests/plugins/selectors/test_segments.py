"""segments: its figures against plain definitions, what it finds, and what it leaves out."""

import itertools
import math
import runpy

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rulekit
from helpers import ROOT, component, random_frame, run, select
from rulekit_plugins.selectors.segments import candidates, choosing
from rulekit_plugins.selectors.segments.contrast import Population

BENCHMARK = runpy.run_path(str(ROOT / "examples/benchmarks/segments.py"))
jaccard = BENCHMARK["jaccard"]


def flags(rows=4000, seed=0):
    """Six flags, a uniform number, and a near copy of the first flag."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.random((rows, 6)) < 0.3, columns=list("abcdef")).astype(int)
    return frame.assign(x=rng.integers(0, 100, rows), copy=frame["a"] ^ (rng.random(rows) < 0.2))


def with_rates(frame, rates, base=0.1):
    chance = np.select([frame.eval(text).to_numpy(bool) for text in rates], list(rates.values()), base)
    return frame.assign(y=np.where(np.random.default_rng(1).random(len(frame)) < chance, "yes", "no"))


def pool(*ifs, then="y = no"):
    return "\n".join(f"IF {each} THEN {then}" for each in ifs)


def ifs_of(result):
    return result.rules.to_frame()["if"].tolist()


TWO = with_rates(flags(), {"a == 1": 0.5, "b == 1 and c == 1": 0.6})
WAYS = ("high", "low", "both")
TWO_POOL = pool("a = 1", "b = 1 AND c = 1", "d = 1", "a = 0")


def test_the_figures_equal_their_definitions():
    result = select(TWO, "y", TWO_POOL, "segments")
    assert ifs_of(result) == ["a = 1", "b = 1 AND c = 1"] and {rule.label for rule in result.rules} == {"yes"}
    first, second, yes = TWO["a"] == 1, (TWO["b"] == 1) & (TWO["c"] == 1), TWO["y"] == "yes"
    interval = stats.binomtest(yes[second].sum(), second.sum()).proportion_ci(method="wilson")
    expected = {
        "share": second.mean(),
        "level": yes[second].mean(),
        "overall": yes.mean(),
        "low": interval.low,
        "high": interval.high,
        "overlap": jaccard(first, second),
        "new": (~first[second]).mean(),
    }
    assert {name: result.rules.measures[name][1] for name in expected} == pytest.approx(expected)
    fisher = stats.fisher_exact(pd.crosstab(first, yes), "greater").pvalue
    tries = 2 * 8 * 2  # half of the chance goes to rules of one condition, on any of 8 columns, with either value
    assert math.log(result.rules.measures["p_corrected"][0]) == pytest.approx(math.log(fisher * tries), abs=0.01)
    assert f"Together they hold {(first | second).mean():.1%} of the rows" in result.report()
    assert list(rulekit.parse_rules(result.report())) == list(result.rules)


@pytest.mark.parametrize("seed", range(3))
def test_evidence_is_never_more_than_fishers_and_close_in_the_tail(seed):
    frame = random_frame(seed, 150)
    rules = run(frame, "y", "eclat min_confidence=0 max_length=2").rules
    table = rulekit.Table(frame, "y")
    exact, ours = (
        table.coverage(rules).counts().measure("p_value"),
        np.exp(-Population.of(table).contrast(rules).evidence),
    )
    assert (ours >= exact * (1 - 1e-9)).all() and ours[exact < 0.01] == pytest.approx(exact[exact < 0.01], rel=0.1)


def test_a_number_in_each_direction():
    frame = flags()
    frame["y"] = np.random.default_rng(1).lognormal(0.7 * frame["a"] - 1.5 * frame["b"] * frame["c"], 1)
    found = {way: select(frame, "y", TWO_POOL.replace("= no", "> 0"), f"segments direction={way}") for way in WAYS}
    assert ifs_of(found["high"]) == ["a = 1"] and found["high"].rules[0].then[0].op == ">"
    assert ifs_of(found["low"])[0] == "b = 1 AND c = 1" and found["low"].rules[0].then[0].op == "<="
    assert sorted(ifs_of(found["both"])) == ["a = 1", "b = 1 AND c = 1"]
    inside, measures = frame["y"][frame["a"] == 1], found["high"].rules.measures
    interval = stats.ttest_1samp(inside, 0).confidence_interval()
    figures = [measures[name][0] for name in ("level", "mean", "overall", "low", "high")]
    assert figures == pytest.approx([inside.mean(), inside.mean(), frame["y"].mean(), *interval])


def test_a_stray_number_makes_no_segment_and_hides_none():
    frame = flags()
    frame["y"] = np.random.default_rng(1).normal(frame["a"])
    frame.loc[frame.query("a == 0 and d == 1").index[0], "y"] = 1e12
    assert ifs_of(run(frame, "y", None, "segments")) == ["a = 1"]


def test_a_mean_with_no_spread_prints_plainly():
    result = select(flags().eval("y = 5.0 * a"), "y", "IF a = 0 THEN y > 0", "segments direction=low", numeric=True)
    assert "0.000 to 0.000" in result.report()


def test_echoes_are_left_out_even_with_no_limit_on_overlap():
    echoes = pool("a = 1", "copy = 1", "a = 1 AND d = 1", "copy = 1 AND e = 1", "a = 1 AND x > 4")
    result = select(TWO, "y", echoes, "segments max_overlap=1 min_new=0")
    assert ifs_of(result) == ["a = 1"] and "rows that are already described" in result.notes[-1]


def test_what_several_groups_share_does_not_hide_them():
    groups = [f"a = 1 AND {name} = 1" for name in "bcd"]
    frame = with_rates(flags(8000), {text.replace("=", "==").replace("AND", "and"): 0.5 for text in groups})
    assert sorted(ifs_of(select(frame, "y", pool("a = 1", *groups), "segments"))) == groups


def test_effects_that_add_up_keep_their_plain_rules():
    frame = flags()
    frame["y"] = np.random.default_rng(1).normal(frame["a"] + 0.7 * frame[list("bcde")].sum(axis=1), 0.5)
    rules = pool("a = 1", *(f"a = 1 AND {name} = 1" for name in "bcde"), then="y > 0")
    assert ifs_of(select(frame, "y", rules, "segments")) == ["a = 1"]


def test_a_condition_that_adds_little_is_not_worth_it_in_a_large_table():
    frame = with_rates(flags(), {"a == 1 and x > 1": 0.6})
    result = select(frame, "y", pool("a = 1", "a = 1 AND x > 1"), "segments", counts=np.full(4000, 1000))
    assert ifs_of(result) == ["a = 1"]


def test_padding_does_not_slip_a_group_past_the_limit_on_overlap():
    frame = with_rates(flags(), {"x < 20": 0.98, "x < 38": 0.48}, base=0.02).assign(z=lambda rows: rows["x"])
    padded = "x < 38 AND z > 1"
    assert ifs_of(select(frame, "y", pool("x < 20", padded), "segments")) == ["x < 20", padded]
    assert ifs_of(select(frame, "y", pool("x < 20", padded, "x < 38"), "segments")) == ["x < 20"]


def test_each_of_many_classes_may_have_segments_but_not_by_anothers_absence():
    frame, rng = flags(8000), np.random.default_rng(1)
    labels = rng.choice(list("pqr"), 8000, p=[0.5, 0.4, 0.1])
    labels[(frame["a"] == 1) & (rng.random(8000) < 0.5)] = "q"
    labels[frame.eval("a == 1 and b == 1 and c == 1") & (rng.random(8000) < 0.7)] = "r"
    frame["y"] = labels
    rules = pool("a = 1", "a = 0", "a = 0 AND d = 1", "a = 1 AND b = 1 AND c = 1", then="y = p")
    found = select(frame, "y", rules, "segments").rules
    assert {(rule.length, rule.label) for rule in found} == {(1, "q"), (3, "r")} and len(found) == 2
    assert [rule.label for rule in select(frame, "y", rules, "segments", positive="r").rules] == ["r"]


@pytest.mark.parametrize("weighted", [False, True])
def test_many_classes_give_what_testing_every_pair_afresh_at_each_step_would(weighted, monkeypatch):
    frame, rng = flags(3000), np.random.default_rng(2)
    frame["y"] = rng.choice(list("pqrstuv"), 3000)
    for (first, second), label in zip(["ab", "cd", "ef", "ac", "be", "df"], "ppqqrs", strict=True):
        frame.loc[(frame[first] == 1) & (frame[second] == 1) & (rng.random(3000) < 0.7), "y"] = label
    table = rulekit.Table(frame, "y", weights=rng.uniform(1, 3, 3000) if weighted else None)
    chain = rulekit.Chain("eclat min_confidence=0", "segments")
    monkeypatch.setattr(candidates, "_PAIRS_A_BLOCK", 200)
    found = chain.run(table, quiet=True).rules.to_frame()

    add_next = choosing.SegmentChooser.add_next
    monkeypatch.undo()
    monkeypatch.setattr(candidates, "_may_raise", lambda rules, table: True)
    monkeypatch.setattr(choosing.SegmentChooser, "add_next", lambda self: self._entrants.clear() or add_next(self))
    assert found["then"].duplicated().any() and found["then"].nunique() > 3
    pd.testing.assert_frame_equal(found, chain.run(table, quiet=True).rules.to_frame())


def test_mirrored_associations_count_as_one():
    baskets = flags().drop(columns=["x", "copy"]).astype(bool)
    baskets["b"] |= baskets["a"] & (np.random.default_rng(1).random(4000) < 0.7)
    baskets["d"] |= baskets["c"] & (np.random.default_rng(2).random(4000) < 0.4)
    found = run(baskets, None, "eclat min_confidence=0", "segments max_overlap=1").rules
    assert list(map(str, found)) == ["IF a = true THEN b = true", "IF c = true THEN d = true"]
    assert found.measures["overall"] == pytest.approx(baskets[["b", "d"]].mean())


@pytest.mark.parametrize("seed", range(6))
def test_every_limit_holds(seed):
    rng = np.random.default_rng(seed)
    frame, weights = random_frame(seed, 900, classes=2 + seed % 2), rng.random(900) + 0.5
    frame.loc[(frame["size"] < 3) | (frame["flag"] == 1) & (frame["shape"] == "round"), "y"] = "a"
    limits = {
        "max_overlap": 0.2 + 0.05 * seed,
        "min_rows": 30,
        "max_coverage": 0.3,
        "min_difference": 0.2,
        "positive": None if seed % 2 else "a",
    }
    step = component("segments", min_coverage=0.04, max_p_value=0.01, max_rules=4, **limits)
    result = run(frame, "y", "eclat min_confidence=0", [step], weights=weights)
    masks, measures = result.table.coverage(result.rules).matrix(), result.rules.measures
    assert 1 < len(masks) <= 4 and masks.sum(axis=1).min() >= 30 and measures["p_corrected"].max() <= 0.01
    assert all(0.04 <= weights[mask].sum() / weights.sum() <= 0.3 for mask in masks)
    assert (measures["confidence"] - measures["overall"] >= 0.2).all() and measures["new"].min() >= 0.25
    for first, second in itertools.combinations(masks, 2):
        assert weights[first & second].sum() / weights[first | second].sum() <= limits["max_overlap"]


@pytest.mark.parametrize("is_number", [False, True])
def test_the_order_of_rows_and_rules_and_the_scale_of_weights_change_nothing(is_number):
    rng = np.random.default_rng(0)
    frame = TWO.assign(y=(TWO["y"] == "yes") + rng.normal(size=4000)) if is_number else TWO
    rules = run(frame, "y", "trees trees=5").rules
    weights, order = rng.lognormal(0, 0.4, 4000), rng.permutation(4000)
    first = select(frame, "y", rules, "segments", weights=weights).rules
    backwards = rules.take(np.arange(len(rules))[::-1])
    second = select(frame.iloc[order], "y", backwards, "segments", weights=weights[order] * 1e-7).rules
    assert list(first) == list(second) and len(first) > 1
    for name in ("low", "overlap", "p_corrected"):
        assert first.measures[name] == pytest.approx(second.measures[name], rel=1e-4, abs=0)


@pytest.mark.parametrize("is_number", [False, True])
def test_a_count_equals_repeated_rows(is_number):
    rng = np.random.default_rng(0)
    frame = TWO.assign(y=(TWO["y"] == "yes") + rng.normal(0, 0.3, 4000)) if is_number else TWO
    frame, counts, weights = frame[:600], rng.integers(1, 4, 600), rng.random(600) + 0.5
    repeated = np.repeat(np.arange(600), counts)
    rules = TWO_POOL.replace("= no", "> 0") if is_number else TWO_POOL
    first = select(frame, "y", rules, "segments", counts=counts, weights=weights).rules
    second = select(frame.iloc[repeated], "y", rules, "segments", weights=weights[repeated]).rules
    assert list(first) == list(second) and len(first) == 2
    for name, values in first.measures.items():
        assert values == pytest.approx(second.measures[name], rel=1e-3, abs=0), name


def test_monotone_keeps_only_segments_that_follow_it():
    frame = with_rates(flags(), {"x > 79": 0.5, "x <= 19": 0.5})
    assert len(run(frame, "y", None, "segments").rules) == 2
    (only,) = run(frame, "y", None, "segments", monotone={"x": "up"}).rules
    assert only.conditions[0].op == ">"


@pytest.mark.parametrize("name", ["pairs, 10% to 45%", "pairs, a number", "groups that share conditions"])
def test_five_planted_groups_are_found(name):
    found, segments, overlap = BENCHMARK["planted"](BENCHMARK["PLANTED"][name], "boost", 0)
    assert found == segments == 5 and overlap <= 0.5


@pytest.mark.parametrize("name", ["200 rows", "a skewed number", "class weights", "survey weights, a skewed number"])
def test_noise_gives_nothing(name):
    assert not any(BENCHMARK["noise"](BENCHMARK["NOISE"][name], "boost", seed) for seed in range(2))


@pytest.mark.parametrize("target", ["class", "skewed"])
@pytest.mark.parametrize("weights", ["survey", "class", "both"])
def test_p_values_hold_under_weights(target, weights):
    """Random groups are independent of the target, but some of them hold only heavy rows."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"heavy": rng.random(4000) < 0.2, **{f"x{i}": rng.integers(0, 12, 4000) for i in range(40)}})
    high = rng.random(4000) < 0.08
    frame["y"] = high if target == "class" else rng.lognormal(2 * high, 1)
    by_stratum, by_outcome = np.where(frame["heavy"], 10, 1), np.where(high, 10, 1)
    chosen = {"survey": by_stratum, "class": by_outcome, "both": by_stratum * by_outcome}[weights]
    table = rulekit.Table(frame, "y", weights=chosen)
    ifs = [f"heavy = true AND x{column} = {value}" for column in range(40) for value in range(12)]
    rules = rulekit.parse_rules(pool(*ifs))
    for then in (0, 1):
        assert (
            Population.of(table).contrast(rules.with_thens(table.thens, then)).evidence > math.log(100)
        ).mean() < 0.025


@pytest.mark.parametrize(
    ("rules", "options", "note"),
    [
        (pool("d = 1", "d = 0"), "", "Chance could explain every candidate"),
        (TWO_POOL, "min_rows=3999", "has the size asked for"),
        (TWO_POOL, "min_difference=0.9", "by min_difference=0.9"),
        (pool("a = 0"), "", "in the direction asked for"),
    ],
)
def test_a_note_says_why_there_is_nothing(rules, options, note):
    result = select(TWO, "y", rules, f"segments {options}")
    assert not len(result.rules) and note in result.notes[0]


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("y", {"positive": "yse"}, "Did you mean 'yes'"),
        ("x", {"positive": 1}, "is a number"),
        ("kind", {"direction": "low"}, "3 classes"),
        (None, {"direction": "both"}, "need a target"),
        ("y", {"min_coverage": 0.5, "max_coverage": 0.1}, "no segment could meet both"),
        ("y", {"min_difference": 5}, "percentage points"),
    ],
)
def test_refusals(target, options, message):
    with pytest.raises(rulekit.InputError, match=message):
        component("segments", **options).check(rulekit.Table(TWO.assign(kind=TWO["a"] + TWO["b"]), target))


def test_the_example_finds_what_it_planted():
    example = runpy.run_path(str(ROOT / "examples/customer_segments.py"))
    masks = example["answers"].table.coverage(example["answers"].rules).matrix()
    planted = [example[name].to_numpy() for name in ("young_on_the_app", "southern_families", "loyal")]
    assert len(masks) == 3 and all(max(jaccard(mask, group) for mask in masks) > 0.8 for group in planted)
    assert sorted(rule.then[0].op for rule in example["spending"].rules) == ["<=", ">"]
