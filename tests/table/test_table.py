"""Typing cells, cutting numbers, and what a table notes or refuses."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import run
from rulekit import InputError, Table
from rulekit.table.cuts import short_number


def column(cells, **options):
    return Table(pd.DataFrame({"x": pd.Series(cells, dtype=object)}), **options).column("x")


@pytest.mark.parametrize(
    ("cells", "options", "kind", "levels"),
    [
        (["1", " 2.5 ", "NA", "nan", "null", "?", "", "#DIV/0!"], {}, "number", (1, 2.5)),
        (["a", "NA", "None", "?", " "], {}, "text", ("?", "NA", "None", "a")),
        (["a", "NA", "?"], {"missing": "?"}, "text", ("NA", "a")),
        (["2", "4", "None"], {}, "text", ("2", "4", "None")),
        ([1, -999, 3], {"missing": [-999]}, "number", (1, 3)),
        (["007", "8"], {"nominal": "x"}, "text", ("007", "8")),
        (["TRUE", "false", ""], {}, "boolean", (False, True)),
        (["1,5", "1.234,25", "(2)", "\N{MINUS SIGN}3"], {}, "number", (-3, -2, 1.5, 1234.25)),
        (["$1,200.50", "$7"], {}, "number", (7, 1200.5)),
        (["1,234", "7"], {"decimal": ","}, "number", (1.234, 7)),
        (["1,234", "7"], {"decimal": "."}, "number", (7, 1234)),
        (["1_000", "2_000"], {}, "text", ("1_000", "2_000")),
        (["9007199254740993", "9007199254740992"], {}, "text", ("9007199254740992", "9007199254740993")),
        (["13/01/2024", "01/02/2024"], {}, "date", ("2024-01-13", "2024-02-01")),
        (["1/13/24", "1/2/24 3:05 PM"], {}, "date", ("2024-01-02T15:05:00", "2024-01-13")),
        (["01/02/2024"], {"date_order": "mdy"}, "date", ("2024-01-02",)),
        (
            ["5 March 2024", "Mar 6, 2024", "07-Mar-24", "2024/03/08"],
            {},
            "date",
            tuple(f"2024-03-0{d}" for d in "5678"),
        ),
        (["2024-01-01T12:00:00+02:00"], {}, "date", ("2024-01-01T10:00:00",)),
        (["1.2.10", "1.3.11"], {}, "text", ("1.2.10", "1.3.11")),
        (["10-14", "15-19"], {}, "text", ("10-14", "15-19")),
    ],
)
def test_cells(cells, options, kind, levels):
    typed = column(cells, **options)
    assert (typed.kind, typed.levels) == (kind, levels)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/04/2024"], "'01/02/2024' could have its day or its month first.*date_order"),
        (["13/01/2024", "01/13/2024"], "mix day and month"),
        (["13/01/55"], "century"),
        (["1,234", "5"], "'1,234' could be a decimal.*'decimal'"),
        ([*map(str, range(50)), "unknown"], "holds numbers, but also 'unknown'"),
        ([f"2024-01-{day:02}" for day in range(1, 33)], "holds dates, but also '2024-01-32'"),
    ],
)
def test_what_is_ambiguous_is_asked_about(cells, message):
    with pytest.raises(InputError, match=message):
        column(cells)


@given(st.floats(allow_nan=False), st.floats(allow_nan=False))
def test_a_threshold_splits_exactly_as_printed(one, other):
    low, high = sorted([one, other])
    if low < high and high > -1e307:
        assert low <= float(repr(short_number(low, high))) < high


def test_thresholds_are_short():
    assert [short_number(*gap) for gap in [(2, 3), (2e-7, 8e-7), (0.4137, 0.5921), (6849, 7298)]] == [
        2,
        5e-7,
        0.5,
        7000,
    ]


def test_bins_and_cuts():
    frame = pd.DataFrame({"age": range(1, 91), "y": [0, 1] * 45})
    assert Table(frame, "y", bins={"age": 3}).cuts("age") == (30, 60)
    mined = run(frame, "y", "eclat min_confidence=0 classes=1", cuts={"age": [44, 30]}).rules
    assert set(mined.to_frame()["if"]) == {"age <= 30", "30 < age <= 44", "age > 44"}


def test_dates_are_ordered_and_printed_as_dates():
    days = pd.date_range("2024-01-01", periods=200)
    frame = pd.DataFrame({"day": days, "y": days > "2024-03-17"})
    for spelled in (frame, frame.assign(day=days.strftime("%d/%m/%Y"))):
        (rule,) = run(spelled, "y").rules
        assert str(rule.conditions[0]) in ("day <= 2024-03-17", "day > 2024-03-17")


def test_identifiers_are_left_out_with_a_note():
    count = np.arange(120)
    frame = pd.DataFrame({"customerId": count, "remark": [f"r{i}" for i in count], "paid": count, "y": count % 2})
    table = Table(frame, "y")
    assert table.features == ("paid",)
    assert all("'keep'" in note for note in table.notes) and len(table.notes) == 2
    assert Table(frame, "y", keep="remark").features == ("remark", "paid")
    assert Table(frame[:99], "y").features == ("remark", "paid")


def test_a_column_that_gives_away_the_target_gets_a_note():
    frame = pd.DataFrame({"score": range(40), "status": ["open", "shut"] * 20, "noise": np.arange(40) * 7 % 40})
    for target, leak in ((frame["score"] > 9, "score"), (frame["status"] == "open", "status")):
        (note,) = Table(frame.assign(y=target), "y").notes
        assert f"{leak!r} alone predicts" in note and "leakage" in note


def test_values_that_differ_only_in_case_get_a_note():
    (note,) = Table(pd.DataFrame({"home": ["own", "Own", "own", "Own"], "y": [0, 0, 1, 1]}), "y").notes
    assert "letter case" in note


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["a", "b"], {"target": "yy"}, "no column 'yy'. Did you mean 'y'"),
        ([], {}, "no rows"),
        (["a", "a"], {}, "one class"),
        (range(3000), {"nominal": "y"}, "3,000 different values, which is past the limit"),
        ([None, None], {}, "missing in every row"),
        (["yes", "Yes", "no"], {}, "both 'Yes' and 'yes'"),
        (["a", "b"], {"weights": [1, -1]}, "data row 2"),
        (["a", "b"], {"weights": [0, 0]}, "zero"),
        (["a", "b"], {"ignore": "xx"}, "ignore: .* Did you mean 'x'"),
        (["a", "b"], {"ignore": "x"}, "no column for rules"),
        (["a", "b"], {"ignor": "x"}, "no option 'ignor'"),
        (["a", "b"], {"bins": {"x": 2}, "nominal": "x"}, "takes no cuts"),
    ],
)
def test_tables_that_are_refused(labels, options, message):
    frame = pd.DataFrame({"x": np.arange(len(labels)) % 7, "y": labels})
    with pytest.raises(InputError, match=message):
        run(frame, **{"target": "y", **options})
