"""Bins, histograms, splits and samples, against plain definitions."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest

import rulekit
from helpers import covered, random_frame
from rulekit.compiled import kernel
from rulekit_plugins.sources.boost import growing
from rulekit_plugins.sources.boost.binning import Feature, bin_table, bin_tops
from rulekit_plugins.sources.boost.conditions import condition_of
from rulekit_plugins.sources.boost.growing import Grower
from rulekit_plugins.sources.boost.purposes import lists
from rulekit_plugins.sources.boost.splitting import (
    RIDGE,
    SPLIT,
    SUMS,
    Allowed,
    Scoring,
    best_split,
    fill_bins,
    fill_codes,
)


@kernel
def call_fills(bins, codes, rows, failures, sums, by_bin, by_code):
    fill_bins(bins, rows, sums, by_bin)
    fill_codes(codes, failures, sums, by_code)


@kernel
def call_best_split(histogram, is_ordered, direction, scoring, splits, order, members):
    best_split(histogram, Allowed(is_ordered, direction, True), scoring, splits[0], order, members)


def split_of(histogram, is_ordered, direction, scoring):
    """The best split's worth, and the entries that it keeps."""
    splits, members = np.zeros(1, SPLIT), np.zeros(len(histogram), bool)
    call_best_split(histogram, is_ordered, direction, scoring, splits, np.zeros(len(histogram), np.int64), members)
    split = splits[0]
    kept = range(split["low"], split["high"] + 1) if is_ordered else np.flatnonzero(members)
    return split["worth"], [*kept, *([0] if split["or_missing"] else [])]


def plain_gain(sums, curvature):
    gradient, inside = sums["gradient"].sum(), sums["curvature"].sum()
    return max(gradient, 0) ** 2 / 2 * (1 / (inside + RIDGE) + 1 / (curvature - inside + RIDGE))


def random_sums(rng, size):
    sums = np.zeros(size, SUMS)
    sums["curvature"] = rng.uniform(1, 9, size)
    sums["gradient"] = rng.normal(size=size) * sums["curvature"]
    return sums


def binned_table(frame, **options):
    table = rulekit.Table(frame, "y", **options)
    features = Feature.all_of(table)
    return table, features, *bin_table(table, features, table.labels)


def test_distinct_rows_hold_the_weight_of_their_copies():
    frame = random_frame(0, 400).drop(columns="ratio")
    table, features, binned, labels = binned_table(frame)
    rows = np.column_stack([*(table.column(each.column.name).codes + 1 for each in features), table.labels])
    expected = pd.Series(map(tuple, rows.tolist())).value_counts().to_dict()
    merged = map(tuple, np.vstack([binned.codes, labels]).T.tolist())
    assert dict(zip(merged, binned.weights, strict=True)) == expected
    assert len(binned.weights) == len(expected) < 400


def test_each_code_lies_in_its_bin():
    _, _, binned, _ = binned_table(random_frame(1, 2000))
    bins, codes = binned.bins.T.astype(int), binned.codes
    assert (codes <= binned.top_codes[bins]).all()
    assert (codes > binned.top_codes[bins - 1])[codes > 0].all()
    assert ((bins == binned.starts[:-1, None]) == (codes == 0)).all()


def test_bins_narrow_towards_the_tails_and_a_common_value_has_its_own():
    weights = np.ones(100_001)
    sizes = np.diff(bin_tops(weights))
    assert max(sizes[0], sizes[-1]) < 10 and len(sizes) < 60
    weights[40_000] = 20_000
    assert {39_999, 40_000} <= set(bin_tops(weights))


def test_spread_weights_are_worth_fewer_rows_than_there_are():
    weights = np.random.default_rng(0).integers(1, 1000, 300)
    table, _, binned, _ = binned_table(random_frame(0, 300), weights=weights)
    assert binned.weights.sum() == pytest.approx(table.effective_rows)
    assert table.effective_rows < 300


def test_histograms_are_sums_over_the_chosen_rows():
    rng = np.random.default_rng(0)
    _, _, binned, labels = binned_table(random_frame(2, 500))
    sums, failures = random_sums(rng, len(labels)), rng.integers(0, 3, len(labels)).astype(np.uint8)
    rows, codes = np.flatnonzero(failures == 0), binned.codes[3]
    by_bin, by_code = np.ones(binned.starts[-1], SUMS), np.ones(codes.max() + 1, SUMS)
    call_fills(binned.bins, codes, rows, failures, sums, by_bin, by_code)
    for name in SUMS.names:
        each_cell = np.repeat(sums[name][rows], binned.bins.shape[1])
        assert by_bin[name] == pytest.approx(np.bincount(binned.bins[rows].ravel(), each_cell, len(by_bin)))
        assert by_code[name] == pytest.approx(np.bincount(codes[rows], sums[name][rows], len(by_code)))


@pytest.mark.parametrize("direction", [-1, 0, 1])
def test_the_best_threshold_is_that_of_brute_force(direction):
    rng, scoring = np.random.default_rng(0), Scoring(curvature=200.0, price=1.0)
    for _ in range(200):
        histogram = random_sums(rng, 9)
        histogram[rng.random(9) < 0.3] = 0, 0
        seen = [entry for entry in range(1, 9) if histogram[entry]["curvature"]]
        sides = [seen[:cut] for cut in range(1, len(seen)) if direction <= 0]
        sides += [seen[cut:] for cut in range(1, len(seen)) if direction >= 0]
        options = [(side, 1.0) for side in sides]
        if histogram[0]["curvature"] and seen:
            options += [([0], 1.0), (seen, 1.0), *(([0, *side], 1.5) for side in sides)]
        gains = [(plain_gain(histogram[kept], 200), price) for kept, price in options]
        best = max((gain - price for gain, price in gains if gain), default=-math.inf)
        worth, kept = split_of(histogram, True, direction, scoring)
        assert worth == pytest.approx(best)
        if best > -math.inf:
            assert round(plain_gain(histogram[kept], 200) - worth, 6) in (1.0, 1.5)


def test_the_best_set_is_that_of_brute_force():
    rng = np.random.default_rng(0)
    for _ in range(100):
        histogram = random_sums(rng, 8)
        histogram[0] = 0, 0
        histogram["gradient"] -= histogram["curvature"] * histogram["gradient"].sum() / histogram["curvature"].sum()
        curvature = histogram["curvature"].sum()
        subsets = [list(each) for size in range(1, 7) for each in itertools.combinations(range(1, 8), size)]
        best = max(subsets, key=lambda subset: plain_gain(histogram[subset], curvature))
        worth, kept = split_of(histogram, False, 0, Scoring(curvature, price=0.0))
        assert kept == best
        assert worth == pytest.approx(plain_gain(histogram[best], curvature))


@pytest.mark.parametrize("rate", [0.5, 0.002])
def test_no_set_of_many_values_is_found_in_noise(rate):
    rng = np.random.default_rng(0)
    codes, outcomes = rng.integers(1, 2001, 40_000), rng.random(40_000) < rate
    histogram = np.zeros(2001, SUMS)
    histogram["gradient"] = np.bincount(codes, outcomes - outcomes.mean(), 2001)
    histogram["curvature"] = np.bincount(codes, minlength=2001) * outcomes.var()
    assert split_of(histogram, False, 0, Scoring(histogram["curvature"].sum(), price=1.0))[0] == -math.inf


@pytest.mark.parametrize("seed", range(4))
def test_a_grown_rule_covers_the_rows_that_its_words_do(seed):
    frame, rng = random_frame(seed, 300), np.random.default_rng(seed)
    table, features, binned, labels = binned_table(frame)
    grower = Grower(binned, 4, 0.3, rng)
    for _ in range(10):
        grower.sums["gradient"] = (labels + rng.normal(size=len(labels)) * 3) * binned.weights
        grower.sums["curvature"] = binned.weights
        tests, _ = grower.grow(1, 4)
        conditions = [condition_of(test, features[test.column], table) for test in tests]
        assert 0 < binned.weights[grower.covered].sum() == covered(frame, conditions).sum()


def test_a_sample_keeps_a_rare_class_and_stands_for_the_rest():
    is_rare, sums = np.arange(200_000) < 400, np.zeros(200_000, SUMS)
    sums["gradient"], sums["curvature"] = is_rare - 0.002, 0.002
    rows, drawn = np.zeros(10_000, np.uint32), np.zeros_like(sums)
    size = growing.draw_sample(sums, np.ones(200_000), 10_000, 7, rows, drawn)
    assert is_rare[rows[:size]].mean() * size == pytest.approx(300, abs=30)
    assert drawn["gradient"][is_rare].sum() == pytest.approx(-drawn["gradient"][~is_rare].sum(), rel=0.1)


def test_the_forest_labels_new_rows_as_their_like_are_labelled():
    rng = np.random.default_rng(0)
    codes = np.vstack([rng.integers(1, 50, 900), rng.integers(1, 4, 900), rng.integers(1, 50, 900)]).astype(np.int32)
    labels = np.where(codes[1] == 2, 2, codes[0] > 20)
    voted = lists.forest_vote(codes, np.array([True, False, True]), labels[:400], np.ones(400), rng)
    assert (voted == labels[400:]).mean() > 0.97
