"""A long column that is read in bulk gives what its cells give one by one: values, clues and errors."""

import dataclasses
import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from rulekit import DataOptions, InputError, Table, read_table
from rulekit.reading import bulk
from rulekit.reading.cells import CellReader
from rulekit.reading.origin import Origin
from rulekit.reading.saved import ColumnReading
from tiers import first_quick

ROWS = 700
EUROPEAN = str.maketrans(".,", ",.")


def moment(number):
    return datetime.datetime(2020, 1, 1) + datetime.timedelta(hours=number)


# Each spells a number of either sign. These are read in bulk.
SPELLINGS = {
    "whole": lambda number: f"{number * 100:.0f}",
    "cents": lambda number: f"{number:.2f}",
    "doubtful": lambda number: f"{1 + abs(number) % 900:.3f}",
    "fraction": lambda number: f"{number % 1:.3f}",
    "fraction with a comma": lambda number: f"{number % 1:.3f}".translate(EUROPEAN),
    "all digits": repr,
    "exponent": lambda number: f"{number:.4e}",
    "grouped": lambda number: f"{number:,.2f}",
    "european": lambda number: f"{number:,.2f}".translate(EUROPEAN),
    "ledger": lambda number: f"(${-number:,.2f})" if number < 0 else f"${number:,.2f}",
    "percent": lambda number: f"{number / 100:.2f}%",
    "padded": lambda number: f"  {number:.1f} ",
    "zeros": lambda number: f"{abs(number):08.0f}",
    "long id": lambda number: f"{10**18 + int(number)}",
    "id": lambda number: f"A{number:.0f}",
    "address": lambda number: f"https://example.org/{number % 3:.0f}/a/long/path/{number:.0f}",
    "accents": lambda number: f"Zoe\N{COMBINING DIAERESIS} {number:.0f}\N{NO-BREAK SPACE}",
    "day": lambda number: moment(number * 9).date().isoformat(),
    "moment": lambda number: moment(number).isoformat(" "),
    "american": lambda number: moment(number).strftime("%m/%d/%Y %I:%M %p"),
    "day first": lambda number: moment(number * 9).strftime("%d.%m.%Y"),
    "zone": lambda number: moment(number).isoformat(timespec="seconds") + "+02:00",
}
OTHER_SPELLINGS = {
    "thousands": lambda number: f"{1000 + abs(number):,.0f}",
    "minus last": lambda number: f"{abs(number):.2f}" + "-" * (number < 0),
    "unit": lambda number: f"{abs(number):.1f} m2",
    "uneven zeros": lambda number: "0" * int(number % 2) + f"{abs(number) % 400:.0f}",
    "unclear": lambda number: moment(number).replace(day=3).strftime("%d/%m/%y %H:%M"),
    "month's name": lambda number: moment(number * 9).strftime("%d %B %Y"),
    "clock": lambda number: moment(number).strftime("%H:%M:%S"),
}
STRAYS = ["", " ", "NA", "n/a", ".", "#DIV/0!", "-1", "999", "nan", "inf", "1e999", "refused", "1,5", "1.234", "0,012"]
STRAYS += ["12", "5%", "€5", "007", "+3", "2020-02-30", "2020-01-01", "9999-12-31", "9007199254740993", "a\0"]
OPTIONS = [{}, {}, {"missing": ["999", "refused"]}, {"decimal": ","}, {"nominal": ["x"]}, {"target": "x"}]
SAVED = [None, None, None, *(ColumnReading(kind=kind) for kind in ("number", "text", "date"))]
SAVED += [ColumnReading(kind="number", decimal=",", percent=False), ColumnReading(kind="number", lenient=True)]


def drawn_cells(spelling, rng):
    return list(map(spelling, (rng.normal(size=ROWS) * 3000).tolist()))


def outcome(cells, options, saved, declares_text=False):
    origin = Origin(declares_text=declares_text)
    try:
        typed = CellReader("x", DataOptions(**options), origin, saved).read(cells)
    except InputError as error:
        return str(error)
    fields = vars(typed) | {"data": list(map(repr, typed.data.tolist())), "texts": tuple(typed.texts)}
    return fields, None if typed.kind == "text" else dataclasses.asdict(origin.clues["x"]), origin.notes


def in_bulk(monkeypatch, *arguments):
    with monkeypatch.context() as patch:
        patch.setattr(bulk, "MANY_CELLS", ROWS)
        patch.setattr("rulekit.reading.arrow_text.CELLS_A_SLICE", 300)
        return outcome(*arguments)


@pytest.mark.parametrize("name", SPELLINGS)
def test_usual_spellings_are_read_in_bulk(monkeypatch, name):
    cells = pd.Series([*drawn_cells(SPELLINGS[name], np.random.default_rng(0)), "", "NA"], dtype=object)
    expected, distinct = outcome(cells, {}, None), CellReader._distinct

    def only_a_few(self, some):
        assert len(some) < ROWS / 4
        return distinct(self, some)

    monkeypatch.setattr(CellReader, "_distinct", only_a_few)
    assert not isinstance(expected, str) and in_bulk(monkeypatch, cells, {}, None) == expected


@pytest.mark.parametrize("seed", first_quick(range(20), 2))
def test_any_column_reads_the_same_in_bulk(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    for name, spelling in (SPELLINGS | OTHER_SPELLINGS).items():
        texts = drawn_cells(spelling, rng)
        strays = [STRAYS[place] for place in rng.integers(len(STRAYS), size=rng.integers(3))]
        for stray in strays:
            texts[rng.integers(ROWS)] = stray
        chunks = pa.chunked_array(
            [texts[:123], [*texts[123:500], None, *texts[500:]]], pa.large_string() if seed % 2 else pa.string()
        )
        cells = (
            pd.Series(texts, dtype=object) if rng.random() < 0.3 else pd.Series(pd.arrays.ArrowExtensionArray(chunks))
        )
        case = OPTIONS[rng.integers(len(OPTIONS))], SAVED[rng.integers(len(SAVED))], rng.random() < 0.2
        assert in_bulk(monkeypatch, cells, *case) == outcome(cells, *case), (name, strays, case)


def test_a_long_file_gives_the_table_of_its_frame(tmp_path, monkeypatch):
    monkeypatch.setattr("rulekit.reading.delimited._MOST_CHARACTERS_A_BLOCK", 100_000)
    rng, rows = np.random.default_rng(0), 12_000
    frame = pd.DataFrame(
        {
            "id": [f"C{number}" for number in rng.permutation(rows)],
            "amount": rng.normal(size=rows),
            "late": np.where(np.arange(rows) < 9000, 1, np.arange(rows)),  # which stops repeating
            "town": rng.choice(["Bath, Avon", 'The "Old" Town', ""], rows),
            "y": rng.choice(["a", "b"], rows),
        }
    )
    frame.to_csv(tmp_path / "long.csv", index=False)
    for options in ({}, {"where": "amount > 0"}):
        read, expected = read_table(tmp_path / "long.csv", "y", **options), Table(frame, "y", **options)
        for name in frame:
            assert read.column(name).levels == expected.column(name).levels
            assert read.column(name).codes.tolist() == expected.column(name).codes.tolist()
            assert read.frame[name].tolist() == expected.frame[name].tolist()
        ids = read.column("id").take(np.array([5, 3]))
        assert list(map(ids.decode, ids.data)) == read.frame["id"].iloc[[5, 3]].tolist()
        assert ids.texts == tuple(sorted(ids.texts)) and read.features == ("amount", "late", "town")
