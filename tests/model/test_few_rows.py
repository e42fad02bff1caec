"""`predict_one` and small frames give the answers, notes and errors of rows that are read by whole columns."""

import collections
import copy
import datetime
import json
import pickle
import sqlite3
import sys
import types
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import awkward_models
import rulekit
from helpers import select
from made_up_models import FRAME, RULES, Plain
from rulekit import InputError, parse_rules
from rulekit.deciding import Number, Sum
from rulekit.model.few_rows import scorer
from rulekit.model.few_rows.notes import MOST_NOTES
from rulekit.reading.baskets.objects import NOT_ROWS
from rulekit.reading.cells import CellReader
from tiers import first_quick

CARD = """
    SCORE y
    BASE 0
    IF income > 45800 THEN +1
    IF city = Paris THEN +2
    IF day <= 2024-03-05 THEN +4
    READ income AS number WITH percent = false, span = [0, 100000], had_missing = false
    READ city AS text WITH values = [Paris, Rome]
"""
ROW = {"income": 50_000, "city": "Rome", "day": "2024-03-05"}

BLANKS = [None, np.nan, pd.NA, pd.NaT, "", " ", "NA", "n/a", "?", np.float32("nan"), np.datetime64("NaT", "s")]
NUMBERS = [
    *(0, 1, 2, -999, -999.0, 0.3, 0.1 + 0.2, -0.0, 12, 12.5, 1234, 1.234, 0.12, np.inf, -np.inf, 2**53 + 1, 10**30),
    *(np.int8(2), np.uint64(12), np.float64(0.3), np.float32(0.3), np.float32(12), np.float32(7.7)),
    *(Decimal("0.3"), Decimal("2.0"), Decimal("1E+3"), True, False, np.True_),
]
TEXTS = [
    *("0", "1", "2", "2.0", "02", "-999", "-999.0", "0.3", ".3", "0,3", "1.234", "1,234", "1,234.5", "1e3", "1_000"),
    *(" 12 ", "+12", "(12)", "12%", "$12", "€12", "12 kg", "12 lb", "inf", "nan", "\N{ARABIC-INDIC DIGIT TWO}"),
    *("-Infinity", "+nan", "1e999", "12.", "\N{NO-BREAK SPACE}12", "\N{FULLWIDTH DIGIT TWO}", "0x10", "12\n"),
    *("true", "TRUE", "yes", "No", "red", "RED", " red", "blue", "green", "caf\N{LATIN SMALL LETTER E WITH ACUTE}"),
    *("cafe\N{COMBINING ACUTE ACCENT}", "S", "m", "XXL", "18-24", "25-34", "26-30", "20-40", np.str_("red"), b"red"),
]
MOMENTS = [
    *("2024-03-05", "2024-03-05T00:00:01", "2024-03-05 00:30+01:00", "2024-03-04T23:59:59.999999Z", "2024-02-30"),
    *("2024-03-05T24:00", "9999-12-31", "0001-01-01", "05/03/2024", "13/03/2024", "5 March 2024", "20240305"),
    *("2024-03", "2024-04", "Mar-24", "Mar-50", "2024Q1", "Q2 2024", "09:30", "9:31 pm", "25:00:00", "2 days"),
    *(datetime.date(2024, 3, 5), datetime.date(9999, 12, 31), datetime.datetime(2024, 3, 5, 0, 0, 1)),
    *(pd.Timestamp("2024-03-05 00:00:00.000000001"), pd.Timestamp("2024-03-05 00:30", tz="Europe/Paris")),
    *(np.datetime64("2024-03-05"), np.datetime64("2024-03-05T00:00:01"), pd.Period("2024-03"), datetime.time(9, 30)),
    *(datetime.timedelta(days=2), pd.Timedelta(hours=49), np.timedelta64(2, "D")),
]
CELLS = [*BLANKS, *NUMBERS, *TEXTS, *MOMENTS, ["a"], {"a": 1}]

ON_NUMBERS = ["x <= 0.3", "x > 2", "x = 12", "x not in {0, 1234}", "(x >= 1000 OR missing)"]
ON_TEXTS = ["x = red", "x in {blue, café}", "x != green", "x is missing"]
ON_DAYS = ["x <= 2024-03-05", "x = 2024-03-05", "x > 2024-03-04", "x is missing"]
COLUMNS = {
    "number": (ON_NUMBERS, 'number WITH percent = false, span = [0, 99], missing = ["-999", "?"], had_missing = false'),
    "text": (ON_TEXTS, 'text WITH values = [red, blue, café, "2"], missing = ["?"], had_missing = false'),
    "date": (ON_DAYS, 'date WITH missing = ["9999-12-31"], date_order = dmy'),
    "typed numbers": (ON_NUMBERS, None),
    "typed codes": (["x = 2", "x != 1"], None),
    "typed texts": ([*ON_TEXTS, "x in {2, true, S}"], None),
    "typed dates": (ON_DAYS, None),
    "typed truths": (["x = true", "x != true"], None),
    "unordered": (["x > S"], None),
    "commas": (ON_NUMBERS, 'number WITH percent = false, decimal = ","'),
    "percentages": (ON_NUMBERS, "number WITH percent = true, span = [0, 100]"),
    "whole percentages": (ON_NUMBERS, "number WITH percent = true, bare_percent = whole"),
    "fractions": (ON_NUMBERS, "number WITH percent = true, bare_percent = fraction"),
    "units": (ON_NUMBERS, "number WITH percent = false, unit = kg"),
    "dollars": (ON_NUMBERS, 'number WITH percent = false, marks = "$"'),
    "as stored": (ON_NUMBERS, "number WITH float32_as_stored = true"),
    "flags": (["x = 1", "x = 0"], "number WITH percent = false, values = [0, 1]"),
    "truths": (["x = true", "x = false"], "boolean WITH values = [true], had_missing = false"),
    "yes or no": (["x = yes"], "text WITH values = [no, yes]"),
    "twins": (["x = red", 'x = "02"'], 'text WITH values = [red, RED, "2", "02"]'),
    "unlisted": (ON_TEXTS, "text"),
    "ordered": (["x > S", "x <= M"], "text WITH order = [S, M, L], values = [S, M]"),
    "bands": (['x > "18-24"'], 'text WITH order = ["18-24", "25-34"], bands = true'),
    "months": (["x <= 2024-03", "x is missing"], "month"),
    "quarters": (["x <= 2024Q1"], "quarter"),
    "times": (['x <= "09:30:00"'], "time"),
    "durations": (['x <= "2 days"'], "duration"),
}


def card_on(column):
    """Its score tells just which conditions hold."""
    conditions, reading = COLUMNS[column]
    lines = [f"IF {condition} THEN +{2**place}" for place, condition in enumerate(conditions)]
    return parse_rules("\n".join(["SCORE y", "BASE 0", *lines, *([f"READ x AS {reading}"] if reading else [])]))


def ready(model, frame):
    """A model reads its first frame as it would a large one."""
    for _ in range(2):
        outcome(model.predict, frame)
    return model


def by_columns(model):
    """`explain` of a copy, which has seen no frame."""
    return lambda rows, **options: copy.copy(model).explain(rows, **options)


def outcome(function, rows, **options):
    """The answers as a list of dicts, or else the error's words."""
    try:
        answers = function(rows, **options)
    except InputError as error:
        return str(error)
    return answers.to_dict("records") if isinstance(answers, pd.DataFrame) else [answers]


def with_notes(caplog, function, rows, **options):
    caplog.clear()
    return outcome(function, rows, **options), caplog.messages


@pytest.fixture
def readings(monkeypatch):
    """The length of each column that the usual reader is given."""
    lengths, read = [], CellReader.read
    monkeypatch.setattr(CellReader, "read", lambda self, cells: lengths.append(len(cells)) or read(self, cells))
    return lengths


@pytest.mark.parametrize("column", first_quick(COLUMNS, 1))
def test_any_cell_alone_gets_the_answer_or_the_error_of_a_frame(column, caplog):
    model = ready(card_on(column), pd.DataFrame({"x": [None]}))
    for cell in CELLS:
        frame = pd.DataFrame([{"x": cell}])
        expected = with_notes(caplog, by_columns(model), frame)
        assert outcome(model.predict_one, {"x": cell}) == expected[0], repr(cell)
        assert with_notes(caplog, model.explain, frame) == expected, repr(cell)  # by now it may be remembered


@pytest.mark.parametrize("column", first_quick(COLUMNS, 1))
def test_a_few_cells_get_the_answers_notes_and_errors_of_a_large_frame(column, caplog):
    model, rng = ready(card_on(column), pd.DataFrame({"x": [None]})), np.random.default_rng(0)
    readable = [cell for cell in CELLS if not isinstance(outcome(model.predict_one, {"x": cell}), str)]
    for size in [2, 2, 3, 25] * 6:
        some = [readable[at] for at in rng.choice(len(readable), 3)]
        frame = pd.DataFrame([{"x": some[at]} for at in rng.choice(3, size)])
        assert with_notes(caplog, model.explain, frame) == with_notes(caplog, by_columns(model), frame), some


@pytest.mark.parametrize(
    ("column", "cells", "dtype"),
    [
        *(("number", [0.3, 7.7, None], dtype) for dtype in ("float32", "Float32", "float[pyarrow]", "category")),
        *(("number", [0.3, 7.7, None], dtype) for dtype in ("float16", "Sparse[float]", pl.Float32, pl.Float64)),
        *(("number", [12, -999, None], dtype) for dtype in ("Int16", "int64[pyarrow]", pl.Int32, pl.Decimal(9, 2))),
        *(("text", ["red", "2", None], dtype) for dtype in ("string", "string[pyarrow]", "category", pl.Categorical)),
        *(("truths", [True, False, None], dtype) for dtype in ("boolean", object, pl.Boolean)),
        *(("date", ["2024-03-05", "2024-03-06", None], f"datetime64[{unit}]") for unit in ("s", "ns, Asia/Tokyo")),
        ("date", [datetime.datetime(2024, 3, 5), None], pl.Datetime("ns", "Asia/Tokyo")),
        ("date", [datetime.date(2024, 3, 5), None], pl.Date),
        ("durations", ["2 days", "3 days", None], "timedelta64[ns]"),
    ],
    ids=str,
)
def test_each_type_of_column_is_read_as_in_a_large_frame(column, cells, dtype):
    if dtype is object or isinstance(dtype, str):
        frame = pd.Series(cells, dtype=dtype).to_frame("x")
    else:
        frame = pl.DataFrame({"x": cells}).cast(dtype)
    model = ready(card_on(column), frame)
    for rows in (frame, frame[:1], frame[1:]):
        assert outcome(model.explain, rows) == outcome(by_columns(model), rows)


@pytest.mark.parametrize("seed", range(3))
def test_points_of_many_digits_have_the_same_total_alone_and_in_any_batch(seed):
    rng = np.random.default_rng(seed)
    base, *points = rng.normal(size=41).tolist()
    lines = [f"IF x{at} > 0 THEN {amount:+.17f}" for at, amount in enumerate(points)]
    card = parse_rules("\n".join(["SCORE y", f"BASE {base:.17f}", *lines]))
    rows = pd.DataFrame(rng.normal(size=(700, 40))).add_prefix("x")
    whole = card.predict(rows).tolist()
    assert [card.predict_one(row)["prediction"] for row in rows.to_dict("records")] == whole
    assert copy.copy(card).predict(rows[:7]).tolist() == whole[:7]


@pytest.mark.parametrize(
    ("kind", "seed"), first_quick([(kind, seed) for seed in (3, 0, 1, 2, 4, 5) for kind in awkward_models.KINDS], 1)
)
def test_every_kind_gives_the_same_columns_and_types_by_each_route(kind, seed):
    rows = awkward_models.NEW.set_axis(awkward_models.NEW.index[::-1].rename("id"))
    model = ready(copy.copy(awkward_models.random_run(kind, seed).rules), rows)
    alone = [model.predict_one(row) for row in rows.to_dict("records")]
    assert json.loads(json.dumps(alone, allow_nan=False)) == alone
    assert {type(value) for answer in alone for value in answer.values()} <= {bool, int, float, str}
    whole = by_columns(model)(rows)
    pd.testing.assert_frame_equal(pd.DataFrame(alone, rows.index).astype(whole.dtypes), whole, rtol=1e-14, atol=0)
    for some in (rows, rows[5:6], pl.from_pandas(rows[:9])):
        pd.testing.assert_frame_equal(model.explain(some), by_columns(model)(some), rtol=1e-14, atol=0)
        for method in ["predict", "predict_proba"][: 1 + bool(model.classes)]:
            found, expected = (getattr(each, method)(some) for each in (model, copy.copy(model)))
            assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
            wanted = expected.ravel().tolist()
            assert found.ravel().tolist() == (wanted if method == "predict" else pytest.approx(wanted, rel=1e-14))


@pytest.mark.parametrize("column", first_quick([name for name in COLUMNS if name != "unordered"], 0))
def test_each_kind_of_column_has_plain_cells(column, readings):
    frame = pd.DataFrame({"x": [None, None]})
    model = card_on(column)
    model = ready(parse_rules(str(model).replace("had_missing = false", "had_missing = true")), frame)
    readings.clear()
    assert len(model.predict(frame)) == 2 and not readings


def test_plain_cells_need_no_reader_and_others_need_it_once(readings):
    frame = pd.DataFrame([ROW] * 3)
    model = ready(parse_rules(CARD), frame)
    readings.clear()
    for income in (45_801, 45_800.5, "45801", "4.6e4", np.int32(45_801), np.float32(45_800.5), Decimal("45800.01")):
        for day in ("2024-03-05", "2024-03-04T23:00:00Z", datetime.date(2024, 1, 1), pd.Timestamp("2024-03-05")):
            assert model.predict_one({"INCOME": income, "city ": "Paris", "day": day})["score"] == 7
    assert model.predict(frame).tolist() == model.predict(pl.from_pandas(frame)).tolist() == [5] * 3
    assert not readings
    assert [model.predict_one(ROW | {"income": "$45801"})["score"] for _ in range(3)] == [5] * 3
    assert readings == [1]


def test_a_row_may_be_any_mapping():
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    stored = database.execute("SELECT :income AS income, :city AS city, :day AS day", ROW).fetchone()
    database.close()
    model = parse_rules(CARD)
    for row in (stored, types.MappingProxyType(ROW), pd.Series(ROW), ROW | {"unused": [1], 5: None}):
        assert model.predict_one(row)["rules"] == "3 1"


def test_what_is_no_row_is_refused():
    model = parse_rules(CARD)
    for lacking in ({}, {"incme": 1, "city": "Rome", "day": None}, collections.defaultdict(int, income=1)):
        assert outcome(model.predict_one, lacking) == outcome(model.explain, pd.DataFrame([dict(lacking)]))
        assert "has no column" in outcome(model.predict_one, lacking)
    for other in (pd.DataFrame([ROW]), pl.DataFrame([ROW]), "rows.csv", [ROW], list(ROW), None):
        with pytest.raises(InputError, match="takes a mapping of column names to cells, and not"):
            model.predict_one(other)
    for method in (model.predict, model.explain):
        with pytest.raises(InputError, match="For one row as a dict, use predict_one"):
            method(ROW)
    with pytest.raises(InputError, match="plain set"):
        RULES.predict_one(ROW)


def test_data_options_hold_for_their_own_call():
    model = parse_rules(CARD)
    assert model.predict_one(ROW | {"income": "45.801"}, decimal=",")["score"] == 5
    assert model.predict_one(ROW | {"income": "45.801"})["score"] == 4
    assert [model.predict_one(ROW | {"day": "04/03/2024"}, date_order=o)["score"] for o in ("dmy", "mdy")] == [5, 1]
    assert "Set 'date_order'" in outcome(model.predict_one, ROW | {"day": "04/03/2024"})
    assert model.predict_one(ROW, missing={"income": 50_000})["unfamiliar"] == "income"
    assert "leave this row out" in outcome(model.predict_one, ROW, where="city = Paris")
    assert "Did you mean 'decimal'" in outcome(model.predict_one, ROW, decimals=",")


def test_notes_do_not_flood_a_log(caplog):
    model = parse_rules(CARD)
    for income in range(200_000, 200_100):
        answer = model.predict_one(ROW | {"income": income, "city": "PARIS"})
        assert (answer["score"], answer["unfamiliar"]) == (7, "income")
    assert [note.split(",")[0] for note in caplog.messages] == ["In 'city'", "In 'income'"]
    for income in range(200_000, 200_000 + MOST_NOTES + 5):
        assert model.predict_one(ROW | {"income": f"${income}"})["unfamiliar"] == "income"
    assert len(caplog.messages) == MOST_NOTES + 1 and "no more notes" in caplog.messages[-1]


def test_a_basket_is_its_items_or_a_mapping_of_them():
    baskets = [["milk", "bread"], ["milk"], ["7", "eggs"], ["bread"]] * 5
    rules = parse_rules('IF milk AND bread THEN eggs\nIF "7" THEN eggs')
    model = Plain(select(baskets, None, rules).rules, "y", Sum([1, 2]), Number())
    others = [[], [7, "tea"], [" milk ", "bread", None], ["milk", "MILK"], ["Milk"], [0.5], [["milk"]]]
    for basket in [*baskets[:4], *others]:
        assert outcome(model.predict_one, basket) == outcome(model.explain, [basket]), basket
    assert model.predict_one({"milk", "bread"})["score"] == 1
    assert model.predict_one({"milk": True, "bread": 1, "7": "yes"})["score"] == 3
    assert model.predict_one({"items": "7,tea"}, item="items")["score"] == 2
    assert outcome(model.predict_one, {"milk": True}) == outcome(model.explain, pd.DataFrame({"milk": [True]}))


def test_rules_about_truths_take_a_basket_of_names_but_no_list_of_cells():
    model = card_on("typed truths")
    assert [model.predict_one(basket)["score"] for basket in (["x"], ["other"])] == [1, 2]
    assert outcome(model.predict_one, [1]) == outcome(model.explain, [[1]]) == NOT_ROWS


def test_nothing_stale_outlasts_a_change_or_a_copy():
    model = parse_rules(CARD)
    unused = pickle.dumps(model)
    answer = ready(model, pd.DataFrame([ROW])).predict_one(ROW)
    assert b"few_rows" not in pickle.dumps(model)
    for again in (pickle.loads(unused), pickle.loads(pickle.dumps(model)), copy.deepcopy(model), copy.copy(model)):
        assert again.predict_one(ROW) == answer
    other = parse_rules(CARD.replace("45800", "60000").replace("[Paris, Rome]", "[Paris]"))
    assert model.with_rules(other.as_set()).predict_one(ROW)["score"] == 4
    assert model.with_reading(other.reading).predict_one(ROW)["unfamiliar"] == "city"
    assert model.predict_one(ROW) == answer
    model.reading = other.reading
    assert model.predict_one(ROW)["unfamiliar"] == "city"


def test_answers_are_the_callers_to_change():
    frame = pd.DataFrame([ROW])
    model = ready(parse_rules(CARD), frame)
    model.predict_one(ROW).clear()
    explained = model.explain(frame)
    explained.loc[0, "reason"] = "changed"
    explained.columns.name = explained.index.name = "changed"
    assert model.predict_one(ROW)["score"] == 5 and frame.index.name is None
    pd.testing.assert_frame_equal(model.explain(frame), by_columns(model)(frame))


def test_threads_share_a_model_that_remembers_little(monkeypatch):
    monkeypatch.setattr(scorer, "MOST_CELLS", 5)
    model, interval = parse_rules(CARD), sys.getswitchinterval()
    rows = [
        {"city": "Paris", "Day" if at % 3 else "day": "2024-04-01", "income": f"${at % 40 + 45_780}"}
        if at % 10 == 0
        else {"INCOME" if at % 2 else "income": at % 40 + 45_780, "city": "Paris", "day": None}
        for at in range(600)
    ]
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            scores = [answer["score"] for answer in pool.map(model.predict_one, rows)]
    finally:
        sys.setswitchinterval(interval)
    assert scores == [2 + (at % 40 > 20) for at in range(600)]


def test_what_is_remembered_is_bounded(monkeypatch, readings):
    monkeypatch.setattr(scorer, "MOST_CELLS", 5)
    model = parse_rules(CARD)
    model.predict_one(ROW)
    readings.clear()
    for income in [*range(6), 0]:
        model.predict_one(ROW | {"income": f"${income}"})
    assert len(readings) == 7


def test_a_model_with_its_own_answers_keeps_them_for_frames_and_is_refused_for_a_row():
    class Contrary(rulekit.RuleList):
        def answers(self, table):
            return super().answers(table).assign(prediction="never")

    model = ready(Contrary(RULES, "a"), FRAME[:1])
    assert model.predict(FRAME[:1]).tolist() == ["never"]
    with pytest.raises(InputError, match="has its own `answers`"):
        model.predict_one(FRAME.iloc[0])
