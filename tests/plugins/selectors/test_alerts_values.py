"""`value` counts the positive rows alone, so other rows may hold anything."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import lakes
import rulekit
from helpers import run, select

POOL = "IF size > 0.8 THEN y = fraud\nIF size < 0.1 THEN y = fraud"


def payments(others):
    """Large sizes are often fraud, and the smallest sometimes are. `others` is the loss of every other row."""
    rng = np.random.default_rng(0)
    size = rng.random(3000).round(3)
    is_fraud = rng.random(3000) < np.where(size > 0.8, 0.9, 0.25)
    loss = np.where(is_fraud, np.where(size < 0.1, 5000, 10) + rng.integers(0, 9, 3000), others)
    return pd.DataFrame({"size": size, "loss": loss, "y": np.where(is_fraud, "fraud", "fine")})


@pytest.mark.parametrize("in_engine", [False, True])
@pytest.mark.parametrize("others", [np.nan, -75.0, -np.inf])
def test_other_rows_may_have_no_value_or_a_negative_one(others, in_engine):
    frame = payments(others)
    data, options = (lakes.relation(pa.table(frame)), {"sample": 600}) if in_engine else (frame, {})
    result = select(data, "y", POOL, "alerts value=loss max_rate=0.25", ignore="loss", **options)
    assert list(map(str, result.rules)) == ["IF size < 0.1 THEN y = fraud"]
    losses, facts = frame["loss"][frame["y"] == "fraud"], result.stages[-1].facts
    assert facts["value_at_stake"] == pytest.approx(losses.sum())
    assert facts["value_caught"] == pytest.approx(losses[frame["size"] < 0.1].sum())


@pytest.mark.parametrize("measuring", [{"validate": True}, {"holdout": 0.3}])
def test_unseen_figures_and_audits_are_those_of_a_full_column(measuring):
    frames = payments(np.nan), payments(0.0)
    blank, full = (select(each, "y", POOL, "alerts value=loss", ignore="loss", **measuring) for each in frames)
    assert blank.estimate is not None and blank.report() == full.report()
    assert str(rulekit.audit(blank.rules, frames[0])) == str(rulekit.audit(full.rules, frames[1]))


def test_refunds_among_the_features():
    frame = payments(0.0)
    frame["amount"] = np.where(frame["y"] == "fraud", 1, np.resize([1, 1, -1], len(frame))) * (1 + frame["size"])
    result = run(frame.drop(columns="loss"), "y", None, "alerts value=amount max_rate=0.2")
    is_caught = (result.rules.predict(frame) == "fraud") & (frame["y"] == "fraud")
    assert result.stages[-1].facts["value_caught"] == pytest.approx(frame["amount"][is_caught].sum())
    assert is_caught.any()


@pytest.mark.parametrize(("cell", "fault"), [(np.nan, "missing"), (-1.0, "negative")])
def test_a_positive_row_outside_the_sample_needs_a_value_too(cell, fault):
    frame = payments(np.nan)
    frame.loc[frame.index[frame["y"] == "fraud"][3], "loss"] = cell
    with pytest.raises(rulekit.InputError, match=f"'loss' is {fault} in some positive rows outside the sample"):
        select(lakes.relation(pa.table(frame)), "y", POOL, "alerts value=loss", ignore="loss", sample=200)


def test_a_refused_value_is_named_by_its_row_among_all_that_were_given():
    frame = pd.DataFrame({"x": range(100), "loss": [5.0] * 99 + [-1.0], "y": ["no"] * 90 + ["yes"] * 10})
    with pytest.raises(rulekit.InputError, match="first in data row 100"):
        rulekit.Chain(selectors=["alerts value=loss"]).run(frame, "y", where="x >= 20", footer=0, quiet=True)
