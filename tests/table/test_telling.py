"""The sample that the search for a scorecard takes of a very large table, here with a lower limit."""

import numpy as np
import pandas as pd
import pytest

import rulekit
from rulekit.helpers import TellingSample
from rulekit.table import telling

ROWS, SIZE = 20_000, 2000


@pytest.fixture(autouse=True)
def _small_limit(monkeypatch):
    monkeypatch.setattr(telling, "_ROWS", SIZE)
    monkeypatch.setattr(telling, "_ROWS_A_VALUE", 50)


def table_of(outcomes, weights=None, **columns):
    x = np.random.default_rng(0).normal(size=len(outcomes))
    return rulekit.Table(pd.DataFrame({"x": x, **columns, "y": outcomes}), "y", weights=weights)


def drawn(table, seed=0):
    return TellingSample.of(table, np.random.default_rng(seed))


def test_a_table_that_gets_no_sample_uses_no_random_number():
    rng = np.random.default_rng(0)
    assert TellingSample.of(table_of(np.arange(2 * SIZE) % 2), rng) is None
    assert TellingSample.of(table_of(np.array(list("abc") * SIZE)), rng) is None
    assert rng.random() == np.random.default_rng(0).random()


def test_a_rare_class_and_far_numbers_are_kept_whole():
    is_rare = np.arange(ROWS) < 100
    for outcomes in (is_rare, np.random.default_rng(1).normal(size=ROWS) + 200 * is_rare):
        sample = drawn(table_of(outcomes))
        assert np.array_equal(sample.rows[:100], np.arange(100))
        assert len(sample.rows) < 1.1 * SIZE


@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_weights_make_up_for_the_rows_left_out(is_weighted):
    rng = np.random.default_rng(2)
    is_yes, weights = rng.random(ROWS) < 0.2, rng.exponential(size=ROWS) if is_weighted else None
    table = table_of(is_yes, weights)
    samples = [drawn(table, seed) for seed in range(10, 20)]
    rates = [np.average(is_yes[each.rows], weights=each.table.evidence) for each in samples]
    assert np.mean(rates) == pytest.approx(np.average(is_yes, weights=weights), abs=0.01)
    assert np.array_equal(samples[0].table.column("x").data, table.column("x").data[samples[0].rows])


def test_the_evidence_is_that_of_the_rows_that_were_drawn():
    """A log odds ratio has a variance in proportion to the sum of the classes' reciprocal rows."""
    is_yes = np.random.default_rng(3).random(ROWS) < 0.1
    sample = drawn(table_of(is_yes))
    worth, rows = np.bincount(is_yes[sample.rows], sample.table.evidence), np.bincount(is_yes[sample.rows])
    assert (1 / worth).sum() == pytest.approx((1 / rows).sum(), rel=0.05)


def test_a_column_of_many_values_gets_more_rows_only_if_it_matters():
    rng = np.random.default_rng(4)
    shops = rng.integers(100, size=ROWS)
    names = np.char.add("s", shops.astype(str))
    assert len(drawn(table_of(rng.random(ROWS) < 0.3, shop=names)).rows) == pytest.approx(SIZE, rel=0.1)
    assert len(drawn(table_of(rng.random(ROWS) < 0.2 + shops / 500, shop=names)).rows) == pytest.approx(5000, rel=0.1)
