"""Files that are read in blocks give the lines that the csv module gives."""

import csv
import io
import random

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulekit import DataOptions, InputError, read_table
from rulekit.reading import delimited
from rulekit.reading.blocks import ColumnBlock, lines_of, numbered
from rulekit.reading.cutting import cut_lines, cut_rows
from rulekit.reading.files import DataFile
from rulekit.reading.origin import Origin

PIECES = ["a", "b", " ", "é", "字", "abcdefgh", "x" * 130, ",", ",", "\n", "\r\n", "\r"]
CELLS = ["a", "", " ", "é", '"b,c"', '"d"""', '""', '"e\nf"', '"g\r\n\r\nh"', "\N{BYTE ORDER MARK}i", "NA"]
FAULTS = ['5"', '"a"b', '"open', ' "a"', "a,b"]


def by_csv_module(text):
    """Each line that has a cell, with its number from 0, and then the number of the line at fault, if there is one."""
    reader, lines, start = csv.reader(io.StringIO(text, newline=""), strict=True), [], 0
    try:
        for cells in reader:
            lines += [(start, cells)] if cells else []
            start = reader.line_num
    except csv.Error:
        return lines, start
    return lines, None


def drawn_text(rng, width, faults):
    def line():
        cells = [rng.choice(FAULTS if rng.random() < faults else CELLS) for _ in range(width)]
        return ",".join(cells) + rng.choice(["\n", "\n", "\r\n", "\r", "\n\n", "\r\r\n"])

    return "".join(line() for _ in range(rng.randint(1, 12)))


@given(st.lists(st.sampled_from(PIECES), max_size=60).map("".join))
def test_cells_without_quotes_are_cut_and_numbered(text):
    text += "\n"
    block, count = cut_lines(text.encode(), ",")
    assert list(block.lines()) == by_csv_module(text)[0]
    assert count == len(io.StringIO(text, newline="").readlines())
    cells = block.cells.to_pylist()
    codes, distinct = numbered(block.cells)
    assert [distinct[code] for code in codes] == cells and distinct == list(dict.fromkeys(cells))


def test_arrow_cuts_every_sound_table_and_no_other():
    rng, outcomes = random.Random(0), set()
    for _ in range(600):
        width, faults = rng.randint(1, 3), rng.choice([0, 0.05])
        text = drawn_text(rng, width, faults)
        cut, (lines, fault) = cut_rows(text.encode(), ",", width), by_csv_module(text)
        outcomes.add(cut is None)
        if cut is None:
            assert faults or text.startswith("\N{BYTE ORDER MARK}"), text
        else:
            assert fault is None and list(cut.block.lines()) == lines, text
            assert cut.lines == len(io.StringIO(text, newline="").readlines())
    assert outcomes == {True, False}


@pytest.mark.parametrize("as_table", [True, False])
def test_lines_numbers_and_faults_do_not_depend_on_where_blocks_end(tmp_path, monkeypatch, as_table):
    rng, path, by_column = random.Random(1), tmp_path / "lines.csv", 0
    monkeypatch.setattr(delimited, "SAMPLE_LINES", 1)
    for _ in range(150):
        text = "x,y\n1,2\n" + drawn_text(rng, 2, rng.choice([0, 0.05])).removesuffix(rng.choice(["\n", ""]))
        path.write_text(text, "utf-8", newline="")
        monkeypatch.setattr(delimited, "_MOST_CHARACTERS_A_BLOCK", rng.randint(1, 60))
        blocks = delimited.delimited_blocks(path, DataOptions(), Origin(), lambda _: ",", as_table)
        lines, fault = by_csv_module(text)
        if fault is None:
            blocks = list(blocks)
            by_column += sum(isinstance(block, ColumnBlock) for block in blocks)
            assert [(number - 1, cells) for number, cells in lines_of(blocks) if cells] == lines, text
        else:
            with pytest.raises(InputError, match=f"line {fault + 1}: a quote is misplaced"):
                list(blocks)
    assert bool(by_column) == as_table


def test_blank_rows_margins_and_a_footer_far_down(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_MOST_CHARACTERS_A_BLOCK", 100)
    rows = [f",{number},{'ab'[number % 2]}," for number in range(400)]
    (tmp_path / "a.csv").write_text("\n".join([",x,y,", *rows, ", ,,", ",,c,", "", ",x,d,", ",total,,", ",,,", "end"]))
    table = read_table(tmp_path / "a.csv", footer=2, nominal=["x"])
    assert table.frame["x"].tolist() == [*map(str, range(400)), None, "x"]
    assert table.frame["y"].tolist() == [*"ab" * 200, "c", "d"]
    (tmp_path / "a.csv").write_text("\n".join([",x,y,", *rows, ", ,,", *rows, ",1,a,stray"]))
    with pytest.raises(InputError, match="line 803: 4 cells"):
        read_table(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("1", "line 902: 1 cell"),
        ("x,y", "line 902: the header is repeated"),
        ("1,\0", "line 902: there is a NUL"),
        ('1,"a"b', "line 902: a quote is misplaced"),
        ('1,"a', "line 902: a quote is misplaced or never closed"),
    ],
)
def test_a_fault_far_down_is_named(tmp_path, line, problem):
    (tmp_path / "a.csv").write_text("\n".join(["x,y", *["1,a"] * 900, line, "2,b"]))
    with pytest.raises(InputError, match=problem):
        read_table(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("cell", "expected"), [('"said, ""no"""', 'said, "no"'), ('5" pipe', '5" pipe'), (' "a, b"', "a, b")]
)
def test_quotes_within_text_and_after_spaces(tmp_path, cell, expected):
    (tmp_path / "a.csv").write_text("\n".join(["x,y", *[f"1,{cell}"] * 900]))
    assert read_table(tmp_path / "a.csv").frame["y"].tolist() == [expected] * 900


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_pieces_have_only_the_wanted_columns(tmp_path, suffix):
    frame, path = pd.DataFrame({"a": ["p"] * 300, "b": "q", "c": "r"}), tmp_path / f"a.{suffix}"
    getattr(frame, f"to_{suffix}")(path, index=False)
    for wanted, names in ((lambda names: names[1:], ["b", "c"]), (lambda _: [], ["a", "b", "c"])):
        (piece,) = DataFile(path, DataOptions()).pieces(wanted)
        assert piece.to_dict("list") == frame[names].to_dict("list")
