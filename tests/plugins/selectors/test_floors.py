"""`scorecard` and `risk` never predict below 0 where no target was."""

import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import lakes
import rulekit
from helpers import select

MODELS = ["scorecard", "risk"]
POOL = "".join(
    f"IF {condition} THEN y > 0\n" for condition in ["hour < 7", "hour >= 17", "temp < 8", "temp > 20", "rain = yes"]
)


def rentals(rows=1500):
    """Effects that multiply, which points that add overshoot where several lower the count at once."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"hour": rng.integers(0, 24, rows), "temp": rng.integers(-5, 32, rows), "rain": rng.choice(["yes", "no"], rows)}
    )
    level = 200 * np.where(frame["hour"] < 7, 0.05, 1) * np.where(frame["temp"] < 8, 0.2, 1)
    return frame.assign(y=rng.poisson(level * np.where(frame["rain"] == "yes", 0.2, 1)).astype(float))


def costs(rows=1500):
    frame, rng = rentals(rows), np.random.default_rng(1)
    is_due = (frame["hour"] >= 12) & (frame["temp"] >= 8) & (frame["rain"] == "no")
    return frame.assign(y=(is_due * rng.gamma(9, 100, rows)).round(2))


def with_far_values(frame):
    frame = frame.assign(event=np.where(frame.index < 20, "festival", "none"))
    return frame.assign(y=frame["y"].mask(frame["event"] == "festival", 90_000.0 + frame.index))


def every_combination(frame):
    """Rows that the table may lack."""
    columns = frame.columns.drop("y")
    return pd.DataFrame(itertools.product(*(frame[name].unique() for name in columns)), columns=columns)


@pytest.mark.parametrize("selector", MODELS)
@pytest.mark.parametrize("make", [rentals, costs])
@pytest.mark.parametrize("is_far", [False, True])
@pytest.mark.parametrize("is_large", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_no_prediction_is_negative(selector, make, is_far, is_large, tmp_path):
    frame = with_far_values(make()) if is_far else make()
    data = lakes.parts(pa.Table.from_pandas(frame), tmp_path) if is_large else frame
    pool = POOL + "IF event = festival THEN y > 0" * is_far
    model = select(data, "y", pool, selector, sample=600 if is_large else "all").rules
    assert len(model) >= 2 and model.predict(every_combination(frame)).min() >= 0
    if is_far:
        assert model.predict(frame).sum() == pytest.approx(frame["y"].sum(), rel=0.002)


def test_the_floor_is_printed_and_changes_only_what_was_below_it():
    frame = rentals()
    result = select(frame, "y", POOL, "scorecard")
    scores = result.rules.explain(frame)["score"].to_numpy()
    assert (scores < 0).mean() > 0.02 and (result.rules.predict(frame) == scores.clip(min=0)).all()
    assert "FLOOR 0" in result.report()
    assert (rulekit.parse_rules(result.report()).predict(frame) == scores.clip(min=0)).all()


@pytest.mark.parametrize("is_large", [False, True])
def test_one_negative_target_in_all_rows_means_no_floor(is_large, tmp_path):
    frame = rentals()
    frame.loc[777, "y"] = -1
    data = lakes.parts(pa.Table.from_pandas(frame), tmp_path) if is_large else frame
    result = select(data, "y", POOL, "scorecard", sample=200 if is_large else "all")
    assert not is_large or result.sample.table.numbers.min() >= 0
    assert result.rules.floor is None and result.rules.predict(frame).min() < 0


def test_a_card_that_cannot_go_below_zero_has_no_floor():
    frame = rentals()
    assert "FLOOR" not in select(frame.assign(y=frame["y"] + 1000), "y", POOL, "scorecard").report()


def test_a_proof_says_that_it_is_before_the_floor():
    result = select(rentals(), "y", POOL, "scorecard effort=prove")
    assert result.stages[-1].is_proved and "before the floor" in " ".join(result.report().replace("#", "").split())


def test_means_from_a_sample_are_not_shifted_below_zero():
    """With far values, the usual lines keep the sample's means, and share the difference from the total of all rows."""
    frame = with_far_values(costs())
    larger = frame.assign(y=frame["y"] * 1.5)
    sample, whole = rulekit.Table(larger, "y"), rulekit.Table(frame, "y")
    pool = sample.bind(rulekit.parse_rules(POOL + "IF event = festival THEN y > 0\nIF hour < 12 THEN y > 0"))
    selector = rulekit.Chain(selectors="risk falling=false").selectors[0]
    model = selector.select_for_whole(pool, sample, whole, rulekit.Context(quiet=True))
    assert model.values.min() == 0 and model.predict(frame).sum() == pytest.approx(frame["y"].sum(), rel=0.002)
