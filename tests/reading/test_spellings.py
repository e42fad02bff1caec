"""Gaps, codes, months, units and bands as people write them: in training, in new rows and in an engine."""

import contextlib
import itertools
import json
import sqlite3

import numpy as np
import pandas as pd
import pytest

import rulekit
from helpers import fitted, run, select
from rulekit import InputError, Table, read_table

SCORES = [f"{low}-{low + 4}" for low in range(660, 800, 5)]
AREAS = np.arange(20, 1220, 4)


def column_of(folder, cells, **options):
    pd.DataFrame({"x": cells, "other": "a"}).to_csv(folder / "cells.csv", index=False)
    return read_table(folder / "cells.csv", **options).column("x")


def in_parts(folder, frame):
    (folder / "parts").mkdir()
    frame.iloc[: len(frame) // 2].to_csv(folder / "parts" / "a.csv", index=False)
    frame.iloc[len(frame) // 2 :].to_csv(folder / "parts" / "b.csv", index=False)
    return folder / "parts"


def covered(data, rules, **options):
    return select(data, "y", rules, **options).rules.to_frame()["covered"].tolist()


# Missing cells


@pytest.mark.parametrize("gap", [".", "\\N"])
def test_the_gaps_of_sas_and_of_dumps_are_missing_among_numbers_and_dates(tmp_path, gap):
    assert np.array_equal(column_of(tmp_path, ["10", gap, "3"]).data, [10, np.nan, 3], equal_nan=True)
    assert column_of(tmp_path, ["2024-01-05", gap]).missing.tolist() == [False, True]
    assert column_of(tmp_path, ["red", gap]).levels == (gap, "red")


@pytest.mark.parametrize("mark", ["-", "--", "..", ".A", ".b", "._", "None", "<NA>", "(null)", "n.a."])
def test_another_placeholder_among_a_few_numbers_is_asked_about(tmp_path, mark):
    cells = ["10", "11", mark, "3"]
    with pytest.raises(InputError, match=r"holds numbers, but also .* under 'missing'"):
        column_of(tmp_path, cells)
    assert column_of(tmp_path, cells, missing=[mark]).levels == (3, 10, 11)
    assert mark in column_of(tmp_path, cells, nominal="x").levels


CODED = pd.DataFrame(
    {"age": [-1, 30, 50, 70] * 10, "change": [-1, -1, 0, 2] * 10, "town": ["-1", "Ayr"] * 20, "y": [1, 0, 0, 1] * 10}
)


@pytest.mark.parametrize("missing", ["age=-1", ["AGE = -1.0"], {"age": -1}, {"age": [-1.0, -2]}])
def test_a_missing_code_holds_for_its_column_alone(tmp_path, missing):
    CODED.astype({"age": float}).to_csv(tmp_path / "coded.csv", index=False)
    for table in (Table(CODED, missing=missing), read_table(tmp_path / "coded.csv", missing=missing)):
        assert [int(table.column(name).missing.sum()) for name in ("age", "change", "town")] == [10, 0, 0]


@pytest.mark.parametrize("code", ["-1", "-1.0"])
@pytest.mark.parametrize("kind", [int, float])
def test_a_missing_code_in_nominal_and_text_columns(tmp_path, code, kind):
    CODED.astype({"change": kind}).to_csv(tmp_path / "coded.csv", index=False)
    for data in (CODED.astype({"change": kind}), tmp_path / "coded.csv"):
        table = run(data, "y", "eclat", nominal="change", missing=[f"change={code}", "town=-1"]).table
        assert [table.column(name).levels for name in ("change", "town")] == [(0, 2), ("Ayr",)]
        assert not table.column("age").has_missing


def test_a_missing_code_of_the_target_skips_its_rows_and_leaves_other_columns(tmp_path):
    CODED.assign(y=[1, 0, -1, 1] * 10).to_csv(tmp_path / "coded.csv", index=False)
    table = read_table(tmp_path / "coded.csv", "y", missing="y=-1")
    assert (len(table), table.classes, table.column("age").levels) == (30, (0, 1), (-1, 30, 70))


@pytest.mark.parametrize("setting", [None, 'missing = ["age=-1"]', "missing = { age = [-1] }"])
def test_a_saved_model_keeps_a_missing_code(command, tmp_path, setting):
    CODED.to_csv("coded.csv", index=False)
    (tmp_path / "typed.txt").write_text("IF age < 40 THEN y = 0\nIF change < 0 THEN y = 1\nELSE y = 0")
    if setting is None:
        given = ["--missing", "age=-1"]
    else:
        (tmp_path / "chain.toml").write_text(f"[data]\n{setting}\n")
        given = ["--chain", "chain.toml"]
    command("run", "coded.csv", "--target", "y", *given, "--source", "file path=typed.txt", "--out", "m.json")
    new = pd.DataFrame({"age": [-1.0, 30], "change": [-1, -1]})
    assert rulekit.load_rules("m.json").predict(new).tolist() == [1, 0]


# Leading zeros


def test_codes_that_differ_only_in_leading_zeros_stay_apart(tmp_path):
    codes = ["0123", "123", "0456", "789"] * 10
    pd.DataFrame({"code": codes, "y": [code[0] == "0" for code in codes]}).to_csv(tmp_path / "codes.csv", index=False)
    model = fitted(tmp_path, tmp_path / "codes.csv")
    for code, expected in [("0123", True), ("123", False)]:
        (tmp_path / "new.csv").write_text(f"code\n{code}\n")
        assert model.predict(tmp_path / "new.csv").tolist() == [expected]
    assert read_table(tmp_path / "codes.csv", "code").classes == ("0123", "0456", "123", "789")
    assert column_of(tmp_path, ["01", "02", "10"]).levels == (1, 2, 10)


# Months and dates


@pytest.mark.parametrize(
    ("cells", "kind", "levels"),
    [
        (["Mar-24", "Dec-23", "Jan-85"], "month", ("1985-01", "2023-12", "2024-03")),
        (["MAR24", "March-23", "Sep '22"], "month", ("2022-09", "2023-03", "2024-03")),
        (["MAR2024", "2023DEC", "2022m3", "May, 2021"], "month", ("2021-05", "2022-03", "2023-12", "2024-03")),
        (["Q1-24", "4Q23", "2Q2022"], "quarter", ("2022Q2", "2023Q4", "2024Q1")),
        (["05MAR2023", "1apr2022", "31DEC99"], "date", ("1999-12-31", "2022-04-01", "2023-03-05")),
        (["05MAR2023:14:30:05", "05MAR23:09:00:00.5"], "date", ("2023-03-05T09:00:00.500000", "2023-03-05T14:30:05")),
        (["05mar2023 14:30:05"], "date", ("2023-03-05T14:30:05",)),
        (["Mar-01", "Mar-15", "Mar-31"], "text", ("Mar-01", "Mar-15", "Mar-31")),
        (["ABC-24", "MAR-24"], "text", ("ABC-24", "MAR-24")),
        (["31FEB2023", "05MAR2023"], "text", ("05MAR2023", "31FEB2023")),
    ],
)
def test_months_and_dates(tmp_path, cells, kind, levels):
    column = column_of(tmp_path, cells)
    assert (column.kind, column.levels) == (kind, levels)


@pytest.mark.parametrize("cell", ["Sep-62", "05SEP62", "Q1-55"])
def test_an_unclear_century_is_asked_about(tmp_path, cell):
    with pytest.raises(InputError, match=f"century of '{cell}'"):
        column_of(tmp_path, [cell])


@pytest.mark.parametrize("form", ["%b-%y", "%d%b%Y", "%d%b%Y:%H:%M:%S"])
def test_a_later_month_fits_the_rules(tmp_path, form):
    days = pd.date_range("2022-01-01", periods=120, freq="6D")
    frame = pd.DataFrame({"opened": days.strftime(form).str.upper(), "y": days >= "2023-01-01"})
    model = fitted(tmp_path, frame)
    later = pd.to_datetime(["2031-03-31", "2001-03-01"]).strftime(form)
    assert model.predict(pd.DataFrame({"opened": later})).tolist() == [True, False]
    typed = f"IF opened > {'2023-03' if form == '%b-%y' else '2023-03-31'} THEN y = true"
    assert covered(in_parts(tmp_path, frame), typed, sample=40) == [(days > "2023-03-31").sum()]


# Units


@pytest.mark.parametrize(
    ("cells", "unit", "levels"),
    [
        (["85 m2", "120 m²", "NA", "0"], "m²", (0, 85, 120)),
        ([" 36 months", "1 month", "60 Months"], "months", (1, 36, 60)),
        (["12kg", "1.5 kg", "-3kg"], "kg", (-3, 1.5, 12)),
        (["1,5 mg/dL", "12,25 mg/dL"], "mg/dL", (1.5, 12.25)),
        (["EUR 1,200.50", "EUR 90"], "EUR", (90, 1200.5)),
        (["3 rooms", "1 room"], "rooms", (1, 3)),
        (["21 °C", "-4 °C"], "°C", (-4, 21)),
    ],
)
def test_a_number_with_a_unit_is_a_number(tmp_path, cells, unit, levels):
    column = column_of(tmp_path, cells)
    assert (column.kind, column.unit, column.levels) == ("number", unit, levels)


@pytest.mark.parametrize(
    "cells",
    [
        ["12A", "3B", "7A"],
        ["12A", "3A", "7A"],
        ["4G", "5G"],
        ["1st", "2nd", "4th"],
        ["12 pm", "1 pm"],
        ["12 Main", "40 Main"],
        ["500 g", "1 kg"],
        ["5 mW", "5 MW"],
        ["5 ms", "7 m"],
        ["85 m2", "90"],
    ],
    ids=" ".join,
)
def test_codes_and_a_few_cells_of_mixed_units_stay_text(tmp_path, cells):
    column = column_of(tmp_path, cells)
    assert (column.kind, column.order, set(column.levels)) == ("text", (), set(cells))


@pytest.mark.parametrize(
    ("form", "other", "message"),
    [
        ("{} kg", "500 g", "mixes the units 'g' and 'kg'"),
        ("${}", "€5", "mixes the units"),
        ("{} kg", "unknown", "numbers in kg, but also 'unknown'"),
        ("{} kg", "500", "numbers in kg, but also '500'"),
    ],
)
def test_mixed_units_among_many_numbers_are_asked_about(tmp_path, form, other, message):
    with pytest.raises(InputError, match=message):
        column_of(tmp_path, [*map(form.format, range(40)), other])


def test_new_rows_have_the_unit_of_training_or_none(tmp_path):
    pd.DataFrame({"area": [f"{area} m2" for area in AREAS], "y": AREAS > 500}).to_csv(tmp_path / "a.csv", index=False)
    model = fitted(tmp_path, tmp_path / "a.csv")
    for cells in (["85 m2", "900m²"], [85, 900], ["85", "900 m2"]):
        assert model.predict(pd.DataFrame({"area": cells})).tolist() == [False, True]
    with pytest.raises(InputError, match="read in m2, and it holds '900 sq ft'"):
        model.predict(pd.DataFrame({"area": ["900 sq ft"]}))
    with pytest.raises(InputError, match="holds '900 m2'"):
        fitted(tmp_path, pd.DataFrame({"area": AREAS, "y": AREAS > 500})).predict(pd.DataFrame({"area": ["900 m2"]}))


def test_new_rows_have_the_currency_of_training(tmp_path):
    model = fitted(tmp_path, pd.DataFrame({"price": [f"${area}" for area in AREAS], "y": AREAS > 500}))
    assert model.predict(pd.DataFrame({"price": ["$900", "40"]})).tolist() == [True, False]
    with pytest.raises(InputError, match=r"has both \$ and €"):
        model.predict(pd.DataFrame({"price": ["€900"]}))


def test_a_reading_remembers_how_numbers_were_dressed(tmp_path):
    (tmp_path / "a.csv").write_text('price,area,plain\n"$1,200.50",85 m2,1.5\n(3),90 m2,2\n')
    readings = read_table(tmp_path / "a.csv").reading(["price", "area", "plain"]).columns
    assert [each.marks for each in readings.values()] == ["$(),", "", None]


def test_typed_rules_take_a_unit(tmp_path):
    frame = pd.DataFrame({"term": ["36 months", "60 months", "60 months"], "y": [0, 1, 1]})
    assert covered(frame, 'IF term = "36 months" THEN y = 0\nIF term > 40 THEN y = 1') == [1, 2]
    (tmp_path / "typed.txt").write_text("IF term > 40 THEN y = 1\nELSE y = 0")
    assert rulekit.load_rules(tmp_path / "typed.txt").predict(frame).tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("form", "options"),
    [("{} m2", {}), ("{:,} sq. ft", {"decimal": "."}), ("EUR {}", {}), ("{}kg", {"missing": "area=1000kg"})],
)
def test_an_engine_counts_numbers_with_a_unit(tmp_path, form, options):
    frame = pd.DataFrame({"area": [*map(form.format, AREAS), "."], "y": np.arange(len(AREAS) + 1) % 2})
    gaps = int("missing" in options)
    rules = "IF area > 501 THEN y = 1\nIF area is missing THEN y = 0"
    assert covered(in_parts(tmp_path, frame), rules, sample=40, **options) == [(AREAS > 501).sum() - gaps, 1 + gaps]


# Bands


@pytest.mark.parametrize(
    "bands",
    [
        ["<600", "600-649", "650 - 999", "1000+"],
        ["Under 18", "18 to 24 years", "25 to 64 years", "65 years and over"],
        ["less than $5k", "$5k-$10k", "$10-20k", "$500k-1M", "$1M or more"],
        ["$0-$9,999", "$10,000 to $99,999", "over $100,000"],
        ["< 1 year", "1 year", "2 years", "10+ years"],
        ["0", "1", "2", "10+"],
        ["(-inf, -5.0]", "(-5.0, 2.5]", "(2.5, 10.0]", "(10.0, inf]"],
        ["[0-5)", "[5-10)", "[10-20)"],
        ["-10 to -5", "-5 to 0", "0\N{EN DASH}5", "≥5"],
        ["0,5-1,5%", "1,5-10%", "10-20%"],
    ],
    ids=lambda bands: bands[1],
)
def test_bands_are_ordered_by_their_numbers(tmp_path, bands):
    column = column_of(tmp_path, [*reversed(bands), "n/a"])
    assert column.order == tuple(bands)
    assert column.data.tolist() == [*reversed(range(len(bands))), -1]


@pytest.mark.parametrize(
    "cells",
    [
        ["1-0", "2-1", "0-3"],
        ["1-5", "3-8", "9-12"],
        ["1-6 months", "7-12 years", "13-20 years"],
        ["18-24", "25-34", "35-44", "unknown"],
        ["555-1234", "556-9876", "557-2222"],
        ["1", "2", "99 unknown"],
        ["1-2A", "3-4B", "5-6A"],
    ],
    ids=" ".join,
)
def test_what_only_looks_like_bands_has_no_order(tmp_path, cells):
    assert column_of(tmp_path, cells).order == ()


def test_unclear_bands_are_asked_about(tmp_path):
    cells = ["100-499", "500-999", "1.000-1.999"]
    with pytest.raises(InputError, match="Set 'decimal'"):
        column_of(tmp_path, cells)
    assert column_of(tmp_path, cells, decimal=",").order == tuple(cells)
    with pytest.raises(InputError, match="holds bands, but also 'unknown'"):
        column_of(tmp_path, [*SCORES, "unknown"])
    assert column_of(tmp_path, SCORES, nominal="x").order == ()


def test_a_new_band_goes_by_its_numbers_whatever_its_batch(tmp_path):
    known = [band for band in SCORES if band not in ("680-684", "760-764")] * 4
    model = fitted(tmp_path, pd.DataFrame({"score": known, "y": [band >= "720" for band in known]}))
    (rule,) = model
    assert [(each.op in ("<=", ">"), each.value) for each in rule.conditions] == [(True, "715-719")]
    expected = {"680-684": False, "760-764": True, "850+": True, "<600": False, "720 - 724": True, "719": False}
    assert model.predict(pd.DataFrame({"score": list(expected)})).tolist() == list(expected.values())
    assert [model.predict(pd.DataFrame({"score": [band]}))[0] for band in expected] == list(expected.values())
    straddling = Table(pd.DataFrame({"score": ["715-724"]}), saved=model.tested)
    assert "715-724" not in straddling.column("score").order
    assert "'715-724' has no one place" in straddling.reading_notes[0]


def test_an_engine_places_a_band_that_the_sample_lacks(tmp_path):
    scores = [*["700-704", "710-714", "720-724"] * 400, "650-654", "705-709", "800+", "n/a"]
    frame = pd.DataFrame({"score": scores, "y": np.arange(len(scores)) % 2})
    rules = 'IF score > "700-704" THEN y = 1\nIF score <= "710-714" THEN y = 0\nIF score is missing THEN y = 0'
    assert covered(in_parts(tmp_path, frame), rules, sample=40) == covered(frame, rules) == [802, 802, 1]


def test_a_model_from_a_sample_knows_the_bands_of_all_rows(tmp_path):
    scores = [*["700-704", "710-714", "720-724"] * 400, "650-654", "800+"]
    parts = in_parts(tmp_path, pd.DataFrame({"score": scores, "y": [band > "705" for band in scores]}))
    assert fitted(tmp_path, parts, sample=60).tested["score"].order == tuple(sorted(set(scores)))


def test_sql_on_the_training_text_agrees_with_predict(command, tmp_path):
    rows = itertools.product(["85 m2", "900 m2", "."], [*SCORES[:3], "n/a"], ["0123", "123"])
    frame = pd.DataFrame(rows, columns=["area", "score", "code"]).assign(y=[0, 1] * 12)
    frame.to_csv("rows.csv", index=False)
    (tmp_path / "typed.txt").write_text(
        'IF area > 100 AND code = "0123" THEN y = 1\nIF score > "660-664" THEN y = 0\n'
        "IF score is missing AND area is missing THEN y = 0\nELSE y = 1"
    )
    report = ["--report", "sql dialect=sqlite path=m.sql", "--out", "m.json"]
    command("run", "rows.csv", "--target", "y", "--source", "file path=typed.txt", *report)
    first = (frame["area"] == "900 m2") & (frame["code"] == "0123")
    others = frame["score"].isin(SCORES[1:]) | ((frame["score"] == "n/a") & (frame["area"] == "."))
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("t", database)
        answers = database.execute(f"SELECT {(tmp_path / 'm.sql').read_text()} FROM t").fetchall()
    assert [answer for (answer,) in answers] == (first | ~others).astype(int).tolist()
    assert rulekit.load_rules("m.json").predict("rows.csv").tolist() == (first | ~others).astype(int).tolist()


def test_typed_rules_and_where_compare_bands(tmp_path):
    frame = pd.DataFrame({"score": ["<600", "700-704", "1000+", "650-654"], "y": [0, 1, 1, 0]})
    (tmp_path / "typed.txt").write_text('IF score > "660-664" THEN y = 1\nELSE y = 0')
    assert rulekit.load_rules(tmp_path / "typed.txt").predict(frame).tolist() == [0, 1, 1, 0]
    assert Table(frame, where='score <= "700-704"').frame["score"].tolist() == ["<600", "700-704", "650-654"]


def test_the_readings_of_different_bands_merge():
    first, second = (Table(pd.DataFrame({"x": some})).reading(["x"]) for some in (SCORES[2:], SCORES[:4]))
    assert first.columns["x"].merged(second.columns["x"], "x").order == tuple(SCORES)


# Rules that were saved when such cells were read otherwise


@pytest.mark.parametrize(
    ("kind", "value", "cells", "expected"),
    [
        ("text", ".", [".", "10", "11", "3"], [1, 0, 0, 0]),
        ("text", "Mar-24", ["Mar-24", "2024-03", "Apr-24"], [1, 0, 0]),
        ("text", "36 months", ["36 months", "60 months"], [1, 0]),
        ("text", "n/a", ["n/a", *SCORES[:3]], [1, 0, 0, 0]),
        ("number", 123, ["0123", "123", "456"], [1, 1, 0]),
    ],
)
def test_saved_rules_keep_their_own_reading(tmp_path, kind, value, cells, expected):
    rules = [{"if": [{"column": "x", "op": "==", "value": value}], "then": [{"column": "y", "op": "==", "value": 1}]}]
    document = {"format": "rulekit", "version": 2, "decides": "first", "target": "y", "classes": [0, 1], "default": 0}
    (tmp_path / "old.json").write_text(json.dumps({**document, "columns": {"x": kind}, "rules": rules}))
    pd.DataFrame({"x": cells, "other": "a"}).to_csv(tmp_path / "new.csv", index=False)
    model = rulekit.load_rules(tmp_path / "old.json")
    assert model.predict(tmp_path / "new.csv").tolist() == expected
    assert model.predict(read_table(tmp_path / "new.csv")).tolist() == expected
