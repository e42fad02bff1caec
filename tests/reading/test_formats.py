"""Each format gives the cells that were written to it, and one that is not read gets a message that says why."""

import bz2
import datetime
import gzip
import json
import lzma
import pickle
import sys
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest

from helpers import fitted, run
from rulekit import InputError, read_table

ROWS = pd.DataFrame(
    {
        "amount": [0, 0.3, np.nan, -1250.75] * 10,
        "code": ["0123", "123", "", "0456"] * 10,
        "town": ["Köln", "Ayr", "Ayr", "Köln"] * 10,
        "day": pd.to_datetime(["2024-01-05", "1958-12-31", None, "2024-02-01"] * 10),
        "y": ["yes", "no", "no", "yes"] * 10,
    }
)
DATED = ROWS.assign(day=[None if pd.isna(day) else day.date() for day in ROWS["day"]])
CSV = ROWS.to_csv(index=False).encode()
LINES = ROWS.to_json(orient="records", lines=True, date_format="iso")


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)


def as_stream(path):
    table = pa.Table.from_pandas(ROWS)
    with pa.ipc.new_stream(str(path), table.schema) as writer:
        writer.write_table(table)


WRITERS = {
    "lines.jsonl": lambda path: path.write_text(LINES),
    "windows.ndjson": lambda path: path.write_bytes(("\ufeff" + LINES.replace("\n", "\r\n\r\n")).encode()),
    "spark.json": lambda path: path.write_text(LINES),
    "lines.jsonl.gz": lambda path: path.write_bytes(gzip.compress(LINES.encode())),
    "records.json": lambda path: ROWS.to_json(path, orient="records", date_format="iso"),
    "list.jsonl": lambda path: ROWS.to_json(path, orient="records", date_format="iso", indent=1),
    "indented.json": lambda path: ROWS.to_json(path, orient="records", date_format="iso", indent=2),
    "pandas.feather": lambda path: ROWS.astype({"amount": "float32", "town": "category"}).to_feather(path),
    "polars.arrow": lambda path: pl.from_pandas(ROWS).with_columns(pl.col("town").cast(pl.Categorical)).write_ipc(path),
    "stream.arrow": as_stream,
    "old.dta": lambda path: ROWS.astype({"amount": "float32"}).to_stata(path, write_index=False),
    "new.DTA": lambda path: ROWS.to_stata(path, write_index=False, version=118, convert_dates={"day": "td"}),
    "five.xpt": lambda path: pyreadstat.write_xport(DATED, str(path), file_format_version=5),
    "eight.xpt": lambda path: pyreadstat.write_xport(DATED, str(path)),
    "rows.sas7bdat": lambda path: pyreadstat.write_sas7bdat(DATED, str(path)),
    "rows.sav": lambda path: pyreadstat.write_sav(DATED, str(path)),
    "rows.zsav": lambda path: pyreadstat.write_sav(ROWS, str(path), compress=True),
    "rows.csv.bz2": lambda path: path.write_bytes(bz2.compress(CSV)),
    "rows.csv.xz": lambda path: path.write_bytes(lzma.compress(CSV)),
    "rows.zip": lambda path: zipped(path, {"rows.csv": CSV}),
    "mac.zip": lambda path: zipped(
        path, {"d/": "", "d/rows.csv": CSV, "__MACOSX/d/._rows.csv": "\0", "d/.DS_Store": "\0", "README.txt": "Hello"}
    ),
    "lines.zip": lambda path: zipped(path, {"rows.jsonl": LINES}),
}
NAMES = [pytest.param(name, marks=[pytest.mark.newest] * name.endswith("sas7bdat")) for name in WRITERS]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("model"), ROWS[["code", "y"]])


@pytest.mark.parametrize("name", NAMES)
def test_a_format_gives_its_cells(tmp_path, model, name):
    WRITERS[name](tmp_path / name)
    table = read_table(tmp_path / name, "y")
    found = {}
    for column in map(table.column, table.names):
        found[column.name] = [None if code < 0 else column.levels[code] for code in column.codes]
    assert found == {
        "amount": [0, 0.3, None, -1250.75] * 10,
        "code": ["0123", "123", None, "0456"] * 10,
        "town": ["Köln", "Ayr", "Ayr", "Köln"] * 10,
        "day": ["2024-01-05", "1958-12-31", None, "2024-02-01"] * 10,
        "y": ["yes", "no", "no", "yes"] * 10,
    }
    assert model.predict(tmp_path / name).tolist() == ROWS["y"].tolist()


@pytest.mark.parametrize("name", NAMES)
def test_a_file_that_is_cut_short_is_refused(tmp_path, name):
    WRITERS[name](tmp_path / name)
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) * 2 // 3 + 1])
    with pytest.raises(InputError, match=r"truncated|cut short"):
        read_table(tmp_path / name, "y")


def test_json_keeps_long_ids_and_guesses_no_dates(tmp_path):
    records = [
        {"id": 2**60 + 1, "created_at": 1_700_000_000, "home": {"town": "Ayr", "geo": {"x": 1.5}}},
        {"id": 2**60 + 2, "created_at": 1_700_000_001, "home": {"town": None}, "late": True},
        {"created_at": 5},
    ]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, records)))
    table = read_table(tmp_path / "rows.jsonl")
    assert {name: table.column(name).levels for name in table.names} == {
        "id": (str(2**60 + 1), str(2**60 + 2)),
        "created_at": (5, 1_700_000_000, 1_700_000_001),
        "home.town": ("Ayr",),
        "home.geo.x": (1.5,),
        "late": (True,),
    }
    assert table.column("late").missing.tolist() == [True, False, True]


def test_one_json_record_is_one_row(tmp_path, model):
    (tmp_path / "one.json").write_text(json.dumps({"code": "0123"}, indent=2))
    assert model.predict(tmp_path / "one.json").tolist() == ["yes"]


def test_baskets_come_in_any_format(tmp_path):
    lines = pd.DataFrame({"order": [1, 1, 2, 3, 3], "item": ["tea", "jam", "tea", "jam", "tea"]})
    lines.to_stata(tmp_path / "lines.dta")
    lines.groupby("order").agg(list).to_json(tmp_path / "lists.jsonl", orient="records", lines=True)
    for name, options in [("lines.dta", {"basket": "order"}), ("lists.jsonl", {})]:
        table = read_table(tmp_path / name, item="item", **options)
        assert table.baskets.holds("jam").tolist() == [True, False, True]


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_values_are_read_as_their_labels(tmp_path, suffix):
    path = tmp_path / f"survey.{suffix}"
    codes = pd.DataFrame({"region": [1, 2, 3, 4] * 10, "age": [*range(20, 59), -9], "y": [0, 1] * 20})
    labels = {
        "region": {1: "north", 2: "east", 3: "other", 4: "other"},
        "age": {-9: "refused"},
        "y": {0: "no", 1: "yes"},
    }
    if suffix == "dta":
        codes.to_stata(path, write_index=False, value_labels=labels)
    else:
        pyreadstat.write_sav(codes, str(path), variable_value_labels=labels)
    with pytest.raises(InputError, match="holds numbers, but also 'refused'"):
        run(path, "y")
    for missing in ("refused", "age=-9"):
        table = read_table(path, "y", missing=missing)
        assert (table.column("region").levels, table.column("region").order) == (("east", "north", "other"), ())
        assert (table.classes, table.column("age").levels) == (("no", "yes"), tuple(range(20, 59)))
        assert "refused" in table.reading(["age"]).columns["age"].missing


def test_a_short_float_beside_a_label_is_the_decimal_that_it_prints_as(tmp_path):
    rows = pd.DataFrame({"x": np.array([0.3, 9], np.float32)})
    rows.to_stata(tmp_path / "a.dta", write_index=False, value_labels={"x": {9: "refused"}})
    assert read_table(tmp_path / "a.dta", missing="refused").column("x").levels == (0.3,)


def test_the_special_missing_values_of_stata_and_spss_are_missing(tmp_path):
    pyreadstat.write_sav(pd.DataFrame({"x": [1, 99, 3]}), str(tmp_path / "a.sav"), missing_ranges={"x": [99]})
    pyreadstat.write_dta(pd.DataFrame({"x": [1, "a", 3]}), str(tmp_path / "a.dta"), missing_user_values={"x": ["a"]})
    for name in ("a.sav", "a.dta"):
        assert np.array_equal(read_table(tmp_path / name).column("x").data, [1, np.nan, 3], equal_nan=True)


def test_a_time_of_spss_keeps_its_whole_days(tmp_path):
    times = pd.DataFrame({"wait": [90_000.0, 60], "at": [datetime.time(17, 30), datetime.time(8)]})
    pyreadstat.write_sav(times, str(tmp_path / "a.sav"), variable_format={"wait": "TIME8"})
    table = read_table(tmp_path / "a.sav")
    assert table.column("wait").levels == ("00:01:00", "1 day 01:00:00")
    assert table.column("at").levels == ("08:00:00", "17:30:00")


def test_a_portable_file_of_spss(tmp_path):
    pyreadstat.write_por(pd.DataFrame({"X": [0, 1.5], "S": ["a", "b"]}), str(tmp_path / "a.por"))
    assert read_table(tmp_path / "a.por").frame.to_numpy().tolist() == [[0, "a"], [1.5, "b"]]


def test_spss_names_its_extra(tmp_path, monkeypatch):
    WRITERS["rows.sav"](tmp_path / "rows.sav")
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match=r"needs pyreadstat.*\[spss\]"):
        read_table(tmp_path / "rows.sav")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("rows.rds", gzip.compress(b"X\n\0\0\0\3"), "a file of R"),
        ("rows.pkl", pickle.dumps([1, 2]), "a pickle"),
        ("rows.tar.gz", gzip.compress(CSV), "must first be unpacked"),
        ("rows.bin", bytes(range(256)), "is a binary file"),
        ("rows.csv", gzip.compress(CSV), "is a binary file"),
        ("rows.txt", LINES.encode(), "Set 'format' to json"),
        ("rows.dta", CSV, "not a Stata file"),
        ("rows.sas7bdat", CSV, "not a SAS file"),
        ("rows.dta.gz", gzip.compress(CSV), "Unpack it first"),
        ("columns.json", ROWS.to_json(date_format="iso").encode(), "orient='records'"),
        ("wrapped.json", b'{"count": 1, "data": [{"a": 1}]}', "one object, with a table"),
        ("lists.json", b"[[1, 2], [3, 4]]", "record 1: this has no names"),
        ("twice.jsonl", b'{"a.b": 1, "a": {"b": 2}}', "both named 'a.b'"),
        ("bad.jsonl", b'{"a": 1}\n\n{"a": }\n', "line 3: this is not JSON"),
        ("empty.json", b"[]", "is empty"),
        ("two.zip", {"train.csv": CSV, "test.csv": CSV}, "several files: train.csv and test.csv"),
        ("book.zip", {"book.xlsx": b"PK"}, "Unpack it first"),
        ("none.zip", {}, "holds no table"),
    ],
    ids=lambda value: value if isinstance(value, str) and "." in value[-9:] else "",
)
def test_what_is_not_read_says_why(tmp_path, name, content, message):
    if isinstance(content, dict):
        zipped(tmp_path / name, content)
    else:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message) as refusal:
        read_table(tmp_path / name)
    assert "encoding" not in str(refusal.value).replace(str(tmp_path), "")
