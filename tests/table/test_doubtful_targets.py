"""A code in a number, and amounts that would be taken for classes, are asked about."""

import numpy as np
import pandas as pd
import pytest

import rulekit
from helpers import run
from rulekit import InputError, Table

ROWS = 1000
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"x": RNG.integers(0, 50, ROWS), "site": RNG.choice(["north", "south"], ROWS)})
DUST = (20 + 10 * (FRAME["x"] > 25) + RNG.normal(0, 3, ROWS)).round(1).to_numpy()


def with_code(code, rows=50, usual=DUST):
    return FRAME.assign(y=np.where(np.arange(ROWS) < rows, code, usual))


def counted(values, rows):
    return FRAME.assign(y=np.random.default_rng(1).permutation(np.repeat(values, rows)))


def in_parts(frame, folder):
    frame[:500].to_parquet(folder / "a.parquet")
    frame[500:].to_parquet(folder / "b.parquet")
    return folder


@pytest.mark.parametrize(
    ("code", "rows"), [(-999, 50), (-999, 1), (-999, 700), (9999, 50), (999.9, 5), (-1, 50), (65535, 3), (12345, 50)]
)
def test_a_code_is_asked_about_and_missing_skips_its_rows(code, rows):
    frame = with_code(code, rows)
    with pytest.raises(InputError, match=f"exactly {code} in {rows} row.*--missing \"y={code}\".*'keep'"):
        run(frame, "y")
    assert repr(run(frame, "y", missing=f"y={code}").rules) == repr(run(frame[rows:], "y").rules)


def test_several_codes_and_minus_one_below_a_long_tail_are_asked_about():
    several = with_code(np.arange(ROWS) % 2 + 9998, 300)
    days = with_code(-1, 200, np.random.default_rng(0).geometric(0.02, ROWS) - 1)
    for frame in (several, days):
        with pytest.raises(InputError, match="--missing"):
            Table(frame, "y").check()


def test_keep_says_that_the_value_is_real_in_every_fold_too():
    frame = with_code(-999)
    result = rulekit.Chain().run(frame, "y", keep="y", validate=True, quiet=True)
    assert result.estimate is not None and not result.unseen_notes
    assert result.rules.predict(frame).mean() == pytest.approx(frame["y"].mean(), abs=0.1)


def test_a_regressor_asks_too_and_takes_either_answer():
    y = with_code(-999)["y"]
    with pytest.raises(InputError, match="exactly -999"):
        rulekit.ScorecardRegressor().fit(FRAME, y)
    for options, mean in (({"keep": "y"}, y.mean()), ({"missing": "y=-999"}, y[50:].mean())):
        fitted = rulekit.ScorecardRegressor(data_options=options).fit(FRAME, y)
        assert fitted.predict(FRAME).mean() == pytest.approx(mean, abs=0.2)


def test_a_fixed_price_of_a_group_and_costs_that_are_mostly_zero_run_unasked():
    priced = with_code(250_000, 20).assign(transplant=np.arange(ROWS) < 20)
    assert run(priced, "y").rules.predict(priced)[:20].mean() == pytest.approx(250_000, rel=0.001)
    for frame in (with_code(0, 900, 100 * DUST), with_code(0, 50, 1000 + DUST), FRAME.assign(y=50 + FRAME["x"])):
        assert run(frame, "y").rules.predict(frame).mean() == pytest.approx(frame["y"].mean(), rel=0.01)


AMOUNTS = {
    "claims": (counted([0, 1, 2, 3], [905, 83, 11, 1]), "counts"),
    "rare claims": (counted([0, 1, 2], [920, 76, 4]), "counts"),
    "visits": (FRAME.assign(y=np.random.default_rng(0).poisson(3, ROWS)), "counts"),
    "stars": (counted([3, 3.5, 4, 4.5], 250), "fractions"),
    "prices": (counted(["$1.50", "$2.00", "$3.25", "$4.00"], 250), "fractions"),
    "means": (FRAME[:12].assign(y=[812, 701, 640, 590, 577, 548, 531, 502, 511, 490, 486, 480]), "scattered"),
}


@pytest.mark.parametrize(("frame", "sign"), AMOUNTS.values(), ids=AMOUNTS)
def test_few_amounts_are_asked_about_and_numeric_settles_it(frame, sign):
    with pytest.raises(InputError, match=f"{sign}.*Set 'numeric' to true"):
        run(frame, "y")
    Table(frame, "y", numeric=False).check()
    amounts = frame["y"].astype(str).str.lstrip("$").astype(float)
    assert run(frame, "y", numeric=True).rules.predict(frame).mean() == pytest.approx(amounts.mean(), rel=0.03)


@pytest.mark.parametrize(
    ("values", "rows"),
    [
        ([0, 1, 2], [800, 150, 50]),
        ([1, 2, 3], [900, 95, 5]),
        ([-1, 0, 1], [300, 400, 300]),
        ([2, 7], [990, 10]),
        ([200, 404, 500], [700, 200, 100]),
        ([1, 2, 3, 5, 6, 7], [330, 350, 80, 60, 40, 140]),
        (range(10), 100),
    ],
)
def test_numbered_classes_run_unasked(values, rows):
    table = Table(counted(values, rows), "y")
    table.check()
    assert table.classes == tuple(values)


def test_a_classifier_takes_any_numbers_as_classes():
    y = AMOUNTS["claims"][0]["y"]
    assert rulekit.RuleListClassifier().fit(FRAME, y).classes_.tolist() == [0, 1, 2, 3]


def test_distil_asks_about_a_function_that_gives_few_amounts():
    def price(rows):
        return 100 * (rows["x"] // 10) + 100

    with pytest.raises(InputError, match=r"scattered.*numeric=True"):
        rulekit.distil(price, FRAME)
    assert not rulekit.distil(price, FRAME, numeric=True, validate=False).rules.classes


def test_an_engine_asks_about_a_code(tmp_path):
    with pytest.raises(InputError, match=r"exactly -999 .*rows of the sample"):
        run(in_parts(with_code(-999), tmp_path), "y", sample=300)


def test_an_engine_judges_counts_by_all_rows_though_its_sample_favours_the_rare(tmp_path):
    folder = in_parts(AMOUNTS["rare claims"][0], tmp_path)
    with pytest.raises(InputError, match="as counts do"):
        run(folder, "y", sample=100)
    assert rulekit.read_table(folder, "y", sample=100, numeric=False).classes == (0, 1, 2)
