"""A column that is nearly perfect gets a note, and one that is only good, or lucky, gets none."""

import numpy as np
import pandas as pd
import pytest

from helpers import shared
from rulekit import Table, read_table


def leaks(table):
    return [note.split("'")[1] for note in table.notes if "leakage" in note]


def columns_that_tell(labels, slips, rng):
    """Each tells the label, but for a share of rows where it tells that of a random row."""
    told = np.where(rng.random(len(labels)) < slips, rng.permutation(labels), labels)
    jitter = rng.random(len(labels))
    return pd.DataFrame(
        {
            "word": [f"w{label}{int(3 * each)}" for label, each in zip(told, jitter, strict=True)],
            "amount": told + jitter,
            "band": np.where(told == 1, 0.5, told + 2 * (jitter > 0.5) - 1) + jitter / 10,
            "noise": rng.normal(size=len(labels)),
            "y": labels,
        }
    )


@pytest.mark.parametrize(
    ("rows", "shares"), [(400, [0.5, 0.5]), (3000, [0.7, 0.3]), (3000, [0.5, 0.3, 0.2]), (60_000, [0.995, 0.005])]
)
def test_a_nearly_perfect_column_is_named_and_a_good_one_is_not(rows, shares):
    rng = np.random.default_rng(0)
    labels = rng.choice(len(shares), rows, p=shares)
    table = Table(columns_that_tell(labels, 0.02, rng), "y")
    assert leaks(table) == ["word", "amount", "band"] and "almost perfectly" in table.notes[0]
    assert leaks(Table(columns_that_tell(labels, 0.3, rng), "y")) == []


def test_a_cell_that_is_filled_in_after_the_outcome_is_a_leak():
    rng = np.random.default_rng(0)
    left = rng.random(5000) < 0.03
    refund = np.where(left ^ (rng.random(5000) < 0.01), rng.random(5000), np.nan)
    assert leaks(Table(pd.DataFrame({"refund": refund, "y": left}), "y")) == ["refund"]


@pytest.mark.parametrize("rare", [2, 25, 200])
def test_neither_a_rare_class_nor_many_values_raise_an_alarm(rare):
    rng = np.random.default_rng(rare)
    frame = pd.DataFrame(rng.normal(size=(4000, 30))).assign(code=rng.integers(0, 1900, 4000), y=np.arange(4000) < rare)
    assert leaks(Table(frame, "y", nominal=["code"])) == []


def test_a_number_can_leak_too():
    rng = np.random.default_rng(0)
    price = rng.lognormal(sigma=2, size=2000)
    frame = pd.DataFrame(
        {
            "tax": 0.2 * price * rng.normal(1, 0.05, 2000),
            "grade": pd.qcut(price, 12, labels=list("qwertyuiopas")).astype(str),
            "size": np.log(price) + rng.normal(size=2000),
            "y": price,
        }
    )
    assert leaks(Table(frame, "y")) == ["tax", "grade"]


def test_counts_are_rows():
    frame = pd.DataFrame({"x": list("aabb"), "y": [0, 1, 0, 1], "leaky": [500, 5, 5, 500], "fair": [500, 200, 5, 500]})
    assert leaks(Table(frame, "y", count="leaky", ignore=["fair"])) == ["x"]
    assert leaks(Table(frame, "y", count="fair", ignore=["leaky"])) == []


@pytest.mark.parametrize(("name", "target"), [("classes/hypothyroid", "Class"), ("numbers/autompg", "class")])
def test_strong_honest_columns_get_no_note(name, target):
    assert leaks(read_table(shared(f"suite/{name}.csv"), target)) == []
