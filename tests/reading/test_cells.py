"""Kinds of column beyond plain numbers and text, and cells that look like what they are not."""

import datetime
import decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rulekit
from helpers import fitted, run
from rulekit import InputError, Table, read_table
from rulekit.reading.numbers import widened
from rulekit.reading.times import TIME_KINDS

STEPS = np.arange(40)
SIZES = ["tiny", "small", "medium", "large", "huge"]
TIMES = [datetime.time(step // 2, 30 * (step % 2)) for step in STEPS]
MONTHS = pd.period_range("2022-01", periods=40, freq="M")


@pytest.mark.parametrize(
    ("cells", "threshold"),
    [
        (pd.to_timedelta(STEPS * 3, "h"), "2 days"),
        (pd.to_timedelta(STEPS * 3, "h").astype(str), "2 days"),
        ([str(datetime.timedelta(hours=int(step) - 20)) for step in STEPS], "-04:00:00"),
        (TIMES, "08:00:00"),
        ([time.strftime("%I:%M %p").lstrip("0") for time in TIMES], "08:00:00"),
        (MONTHS, "2023-05"),
        (MONTHS.astype(str), "2023-05"),
        (MONTHS.strftime("%b %Y"), "2023-05"),
        (pd.period_range("2020Q1", periods=40, freq="Q"), "2024Q1"),
        (pd.period_range("2000", periods=40, freq="Y"), 2016),
        (pd.period_range("2024-01-01", periods=40, freq="W"), "2024-04-22"),
        (pd.Categorical(np.repeat(SIZES, [9, 8, 8, 8, 7]), SIZES, ordered=True), "small"),
        (pd.Categorical(STEPS, ordered=True), 16),
    ],
    ids=range(13),
)
def test_an_ordered_kind_gets_one_threshold_in_its_own_terms(tmp_path, cells, threshold):
    frame = pd.DataFrame({"x": cells, "y": STEPS > 16})
    model = fitted(tmp_path, frame)
    (rule,) = model
    assert [(condition.op in ("<=", ">"), condition.value) for condition in rule.conditions] == [(True, threshold)]
    assert (model.predict(frame) == frame["y"]).all()
    assert list(run(frame, "y", f"file path={tmp_path / 'model.json'}").rules) == [rule]
    if not isinstance(frame["x"].dtype, pd.PeriodDtype) or "W" not in frame["x"].dtype.name:
        frame.to_csv(tmp_path / "new.csv", index=False)
        assert (model.predict(tmp_path / "new.csv") == frame["y"]).all()


@given(
    st.sampled_from(["month", "quarter", "time", "duration"]), st.integers(-600, 600), st.integers(0, 86_399_999_999)
)
def test_a_time_reads_back_as_it_is_printed(kind, steps, microseconds):
    entry = {"time": microseconds, "duration": steps * microseconds}.get(kind, steps)
    assert TIME_KINDS[kind].parse(TIME_KINDS[kind].format(entry)) == entry


@given(st.integers(-999_999, 999_999), st.integers(-12, 12))
def test_a_32_bit_float_widens_to_the_decimal_that_it_came_from(digits, exponent):
    number = float(f"{digits}e{exponent}")
    assert widened(np.array([number], np.float32))[0] == number


def test_an_order_is_not_the_alphabets(command, tmp_path):
    frame = pd.DataFrame({"size": SIZES * 8, "y": [0, 1, 1, 0, 0] * 8})
    frame.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "typed.txt").write_text("IF size > tiny AND size <= large AND size <= medium THEN y = 1\nELSE y = 0")
    order = ["--order", f"size=[{','.join(SIZES)}]"]
    printed = command("run", "data.csv", "--target", "y", *order, "--source", "file path=typed.txt", "--out", "m.json")
    assert "IF tiny < size <= medium THEN" in printed.stdout and "accuracy 100.0%" in printed.stdout
    explained = rulekit.load_rules("m.json").explain(pd.DataFrame({"size": ["SMALL", "vast", None]}))
    assert explained[["prediction", "unfamiliar"]].to_numpy().tolist() == [[1, ""], [0, "size"], [0, "size"]]
    assert "give it under 'order'" in command("predict", "typed.txt", "data.csv", code=1).stderr
    assert command("predict", "typed.txt", "data.csv", *order).stdout.count(",1,1,1,") == 16


def test_generality_follows_the_order():
    frame = pd.DataFrame({"size": SIZES * 8, "y": [1, 1, 1, 0, 0] * 8})
    typed = rulekit.Registry.discover().find("file").component
    rules = typed(rules="IF size <= small THEN y = 1\nIF size <= medium THEN y = 1\nIF size = tiny THEN y = 1")
    assert list(map(str, run(frame, "y", rules, "non-redundant", order={"size": SIZES}).rules)) == [
        "IF size <= medium THEN y = 1"
    ]


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["250.0", "250.00", "250"], ("250", "250.0", "250.00")),
        (["1", "1-", "2", "2-"], ("1", "1-", "2", "2-")),
        (["250.00-", "17.50"], (-250, 17.5)),
        (["Ko\N{COMBINING DIAERESIS}ln", "Köln"], ("Köln",)),
        (["2011-12", "2012-13"], ("2011-12", "2012-13")),
        (["45:30", "12:10"], ("12:10", "45:30")),
        ([2**63 + 1, 2**63 + 2, None], ("9223372036854775809", "9223372036854775810")),
        ([-(2**60) - 1, -(2**60) - 2, np.nan], ("-1152921504606846977", "-1152921504606846978")),
        ([decimal.Decimal("1.234"), "0,5"], (0.5, 1.234)),
    ],
)
def test_cells_that_look_like_something_else(cells, levels):
    assert Table(pd.DataFrame({"x": pd.Series(cells, dtype=object)})).column("x").levels == levels


def test_declared_types_in_parquet(tmp_path):
    arrow = pytest.importorskip("pyarrow", reason="needs the extra 'parquet'")
    ids = arrow.array([2**63 + 1, 2**63 + 2, None], arrow.uint64())
    pytest.importorskip("pyarrow.parquet").write_table(
        arrow.table({"code": ["250.0", "250.00", "250"], "id": ids, "n": ["1", "2", "3"]}), tmp_path / "data.parquet"
    )
    table = read_table(tmp_path / "data.parquet")
    assert [len(table.column(name).levels) for name in ("code", "id")] == [3, 2]
    assert table.column("n").kind == "number"


def test_a_text_file_declares_nothing_so_its_numbers_merge(tmp_path):
    (tmp_path / "data.csv").write_text("x\n250.0\n250.00\n250\n")
    assert read_table(tmp_path / "data.csv").column("x").levels == (250,)


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ([*map(str, range(18, 80)), "-", "unknown", "n.a."], {}, "also '-', 'unknown', 'n.a.'"),
        (["01/02/2024", "01/13/2024"], {"date_order": "dmy"}, "'01/13/2024' cannot be"),
        (["24-01-31", "23-02-15"], {}, "or its year first. Set 'date_order' to dmy or ymd"),
        (["1.234", "1.5"], {"decimal": ","}, "but '1.5' has '.'"),
        (["40%", "55%", "0.3"], {}, "Set 'percent'"),
        (["S", "M", "XL"], {"order": {"x": ["S", "M", "L"]}}, "The order of 'x' lacks 'XL'"),
        (["S", "M"], {"order": {"x": ["S", "M", "S"]}}, "lists a value twice"),
    ],
)
def test_what_is_unclear_is_asked_about(cells, options, message):
    with pytest.raises(InputError, match=message):
        Table(pd.DataFrame({"x": cells}), **options).column("x")


def test_a_missing_date_is_missing_however_it_is_held():
    for cells in (["2024-01-01", "1900-01-01"], pd.to_datetime(["2024-01-01", "1900-01-01"])):
        assert Table(pd.DataFrame({"x": cells}), missing="1900-01-01").column("x").missing.tolist() == [False, True]


def test_a_label_that_may_mean_missing_is_asked_about():
    frame = pd.DataFrame({"x": range(6), "y": ["EU", "NA", "AS"] * 2})
    with pytest.raises(InputError, match=r"'NA' in 2 rows, first in data row 2.*'nominal'"):
        run(frame, "y")
    assert run(frame, "y", nominal="y").rules.classes == ("AS", "EU", "NA")


@pytest.mark.parametrize(("offset", "hour"), [("+01:00", "11"), ("-0500", "17")])
def test_a_time_with_no_offset_does_not_take_that_of_another_cell(offset, hour):
    column = Table(pd.DataFrame({"at": [f"2024-03-05T12:00:00{offset}", "2024-03-06T12:00:00"]})).column("at")
    assert column.levels == (f"2024-03-05T{hour}:00:00", "2024-03-06T12:00:00")
