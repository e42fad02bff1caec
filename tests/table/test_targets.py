"""When a target is a number, how one is read, and how it becomes classes."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rulekit
from helpers import run
from rulekit import InputError, Table

RNG = np.random.default_rng(0)
AMOUNTS = (RNG.lognormal(7, 0.5, 200)).round(2)
FRAME = pd.DataFrame({"x": RNG.integers(0, 9, 200), "y": AMOUNTS})


def with_values(count):
    return FRAME.assign(y=np.arange(200) % count)


def test_more_than_twenty_numbers_are_a_number_unless_the_user_says_otherwise():
    assert len(Table(with_values(20), "y").classes) == 20
    assert Table(with_values(21), "y").numbers is not None
    assert len(Table(with_values(21), "y", nominal="y").classes) == 21
    assert len(Table(with_values(21), "y", numeric=False).classes) == 21
    assert Table(with_values(3), "y", numeric=True).numbers is not None
    assert Table(with_values(21), "y").take(range(5)).numbers is not None
    assert len(Table(FRAME.assign(y=[f"c{n % 30}" for n in range(200)]), "y").classes) == 30


@pytest.mark.parametrize(
    ("spelled", "separator"),
    [
        ("{:.2f}".format, ","),
        ("${:,.2f}".format, ","),
        (lambda amount: f"{amount:,.2f}".translate(str.maketrans(",.", ".,")), ";"),
        (" {:.3f} ".format, "\t"),
    ],
)
def test_a_number_is_read_as_any_other_column_is(spelled, separator, tmp_path):
    typed = FRAME.assign(y=list(map(spelled, AMOUNTS)))
    typed.to_csv(tmp_path / "rows.csv", sep=separator, index=False)
    assert rulekit.read_table(tmp_path / "rows.csv", "y").numbers.tolist() == AMOUNTS.tolist()
    assert Table(typed, "y").numbers.tolist() == AMOUNTS.tolist()


def test_thousands_in_a_target_follow_the_decimal_mark(tmp_path):
    whole = np.arange(200) * 10 + 1001
    FRAME.assign(y=[f"{amount / 1000:.3f}" for amount in whole]).to_csv(tmp_path / "rows.csv", sep="\t", index=False)
    assert rulekit.read_table(tmp_path / "rows.csv", "y", decimal=",").numbers.tolist() == whole.tolist()


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ([*AMOUNTS[:-1], np.inf], {}, "infinite in data row 200"),
        ([0, 1] * 99 + [1, -np.inf], {}, "infinite in data row 200"),
        ([*AMOUNTS[:-1], 1e200], {}, "past the limit of 1e\\+100"),
        ([*AMOUNTS[:-1], "unknown"], {}, "holds numbers, but also 'unknown'"),
        ([4.5] * 200, {}, "one class"),
        ([4.5] * 200, {"numeric": True}, "one value"),
        (["a", "b"] * 100, {"numeric": True}, "'numeric' needs a target of numbers"),
        (["a", "b"] * 100, {"cuts": {"y": 3}}, "takes no cuts"),
        (AMOUNTS, {"cuts": {"y": 1e9}}, "one class, 'up to 1000000000'"),
        (AMOUNTS, {"positive": 3}, "'positive' names a class"),
    ],
)
def test_a_bad_target_is_refused_by_name(cells, options, message):
    with pytest.raises(InputError, match=message):
        run(FRAME.assign(y=cells), "y", footer=0, **options)


def test_a_stage_that_needs_classes_says_so_and_how_to_make_them():
    with pytest.raises(InputError, match=r"orl needs classes.*is a number.*'cuts', or list it under 'nominal'"):
        run(with_values(30), "y", selectors="orl")


def test_cuts_and_bins_make_classes_that_other_rows_share():
    table = Table(FRAME, "y", cuts={"y": [1500, 800.5]})
    assert table.classes == ("up to 800.5", "800.5 to 1500", "over 1500")
    assert table.labels.tolist() == pd.cut(AMOUNTS, [0, 800.5, 1500, np.inf]).codes.tolist()
    binned = Table(FRAME, "y", bins={"y": 4})
    assert binned.class_totals.tolist() == [50] * 4
    assert binned.take(range(30)).classes == Table(FRAME[:30], **dict(binned.options)).classes == binned.classes


@pytest.mark.parametrize("strays", [[1e9], [9e7, 1e8, 1e12], [-1e8, 1e8]])
def test_a_few_huge_values_are_pulled_in_with_a_note(strays):
    table = Table(FRAME.assign(y=[*strays, *AMOUNTS[len(strays) :]]), "y")
    usual = AMOUNTS[len(strays) :]
    assert table.tamed_numbers.tolist() == np.clip(table.numbers, usual.min(), usual.max()).tolist()
    assert f"in {len(strays)} row" in table.notes[0]


def test_huge_values_beside_few_others_are_pulled_in_unless_they_are_all_there_is_to_predict():
    ratings = np.array([1e9, 1e9, *np.arange(198) % 5])
    assert Table(FRAME.assign(y=ratings), "y", numeric=True).tamed_numbers.max() == 4
    assert Table(FRAME.assign(y=ratings * (ratings > 4)), "y", numeric=True).tamed_numbers.max() == 1e9


def test_a_long_natural_tail_is_left_alone():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        claims = rng.lognormal(7, 1.5, 3000) * (rng.random(3000) < 0.1)
        table = Table(pd.DataFrame({"x": 1, "y": claims}), "y")
        assert table.tamed_numbers.tolist() == claims.tolist()


def test_intervals_equal_scipys():
    for hits, rows in [(0, 5), (3, 40), (1000, 1000)]:
        expected = stats.binomtest(hits, rows).proportion_ci(method="wilson")
        assert rulekit.rate_interval(hits / rows, rows) == pytest.approx(expected, abs=1e-7)
    some = AMOUNTS[:7]
    assert rulekit.mean_interval(some.mean(), some.var(), 7) == pytest.approx(
        stats.ttest_1samp(some, 0).confidence_interval()
    )
    assert np.isnan([rulekit.rate_interval(0, 0), rulekit.mean_interval(3, 0, 1)]).all()


def test_a_huge_value_that_is_counted_often_is_no_stray():
    table = Table(FRAME.assign(y=[1e9, *AMOUNTS[1:]]), "y", counts=[50, *[1] * 199])
    assert table.tamed_numbers.max() == 1e9


@pytest.mark.parametrize("selector", ["scorecard", "risk", "segments"])
def test_no_report_holds_the_cells_of_a_numeric_target(selector):
    frame = FRAME.assign(y=AMOUNTS + 1000 * (FRAME["x"] > 4) + 0.00123)
    result = run(frame, "y", selectors=selector)
    assert len(result.rules)
    for reporter in ("json", "html", "pmml", "sql", "csv", "text"):
        report = result.report(reporter)
        assert not any(repr(cell) in report for cell in frame["y"].tolist()), reporter
