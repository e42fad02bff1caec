"""The scale of row and class weights changes no default list, and given penalties stay in the user's units."""

import numpy as np
import pytest

from helpers import component, random_frame, run, select

FRAME = random_frame(3, 400)
POOL = run(FRAME, "y", "eclat max_length=2 min_confidence=0.5 min_support=0.02").rules
WEIGHTS = {
    "equal": np.ones(len(FRAME)),
    "whole": np.random.default_rng(0).integers(3, 40, len(FRAME)),
    "fractional": np.random.default_rng(0).lognormal(size=len(FRAME)),
}


def fit(weights=None, frame=FRAME, **options):
    result = select(frame, "y", POOL, component("orl", **{"effort": 0.02} | options), weights=weights)
    return [*result.rules, result.rules.default], result.stages[-1].facts


def assert_scaled(fitted, original, factor):
    assert fitted[0] == original[0] and fitted[1]["status"] == original[1]["status"]
    for name in ("objective", "lower_bound", "rule_penalty", "condition_penalty"):
        assert fitted[1][name] == pytest.approx(factor * original[1][name], rel=1e-9, abs=0)


@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize(
    "options", [{}, {"class_weight": "balanced"}, {"positive": "a", "max_false_positive_rate": 0.1}], ids=str
)
def test_scaling_row_weights_changes_nothing(kind, options):
    original = fit(WEIGHTS[kind], **options)
    for factor in (1000, 0.37, 1e-6):
        assert_scaled(fit(WEIGHTS[kind] * factor, **options), original, factor)


def test_scaling_class_weights_changes_nothing():
    original = fit(class_weight={"a": 5})
    assert_scaled(fit(class_weight={"b": 0.2}), original, 0.2)
    assert_scaled(fit(class_weight={"a": 5e-7, "b": 1e-7}), original, 1e-7)
    assert_scaled(fit(class_weight={"a": 7, "b": 7}), fit(), 7)


def test_scaling_changes_nothing_for_the_mip():
    options = {"engine": "mip", "shortlist": 6}
    assert_scaled(fit(WEIGHTS["whole"] * 1e-6, **options), fit(WEIGHTS["whole"], **options), 1e-6)


def test_a_heavy_class_is_not_taken_for_more_rows():
    repeated = FRAME.loc[FRAME.index.repeat(np.where(FRAME["y"] == "a", 5, 1))]
    assert fit(class_weight={"a": 5})[1]["rule_penalty"] > 1.5 * fit(frame=repeated)[1]["rule_penalty"]


def test_with_given_penalties_a_weight_is_a_repeated_row():
    weights = np.random.default_rng(1).integers(3, 6, len(FRAME))
    options = {"rule_penalty": 30, "condition_penalty": 2.5, "max_rules": 2, "effort": "prove"}
    weighted, repeated = fit(weights, **options), fit(frame=FRAME.loc[FRAME.index.repeat(weights)], **options)
    assert weighted[1]["status"] == "optimal"
    assert_scaled(weighted, repeated, 1)
