"""Files that are read in blocks give the lines that the csv module gives."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulekit import DataOptions, InputError, read_table
from rulekit.reading import delimited
from rulekit.reading.blocks import cut_lines, lines_of, numbered
from rulekit.reading.origin import Origin

PIECES = ["a", "b", " ", "é", "字", "abcdefgh", "abcdefg", "x" * 130, ",", ",", "\n", "\r\n", "\r"]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=60).map("".join))
def test_cells_without_quotes_are_cut_and_numbered(text):
    rows = list(csv.reader(io.StringIO(text, newline="")))
    cells = [cell for row in rows for cell in row]
    widths, spans = cut_lines(text, ",")
    assert widths.tolist() == list(map(len, rows)) and list(spans) == cells
    for some in (slice(None), slice(1, None, 2), [place for place, cell in enumerate(cells) if len(cell) < 100]):
        codes, distinct = numbered(spans[some])
        assert [distinct[code] for code in codes] == list(spans[some]) and distinct == list(dict.fromkeys(spans[some]))


@given(
    st.lists(st.lists(st.sampled_from(["a", "", "b,c", 'd"', "e\nf", "long enough"]), max_size=3), min_size=1),
    st.integers(1, 40),
)
def test_lines_and_their_numbers_do_not_depend_on_where_blocks_end(tmp_path_factory, rows, size):
    path = tmp_path_factory.getbasetemp() / "lines.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    numbers = [1 + place + sum("\n" in cell for row in rows[:place] for cell in row) for place in range(len(rows))]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_MOST_CHARACTERS_A_BLOCK", size)
        patch.setattr(delimited, "SAMPLE_LINES", 1)
        blocks = delimited.delimited_blocks(path, DataOptions(), Origin(), lambda _: ",")
        assert list(lines_of(blocks)) == list(zip(numbers, rows, strict=True))


def test_cells_whose_hashes_collide_stay_apart(monkeypatch):
    monkeypatch.setattr("rulekit.reading.blocks._hashed", lambda words: words[:, 0])
    assert numbered(cut_lines("abcdefgh1,abcdefgh2,abcdefgh1", ",")[1])[0].tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("line", "problem"),
    [("1", "line 902: 1 cell"), ("x,y", "line 902: the header is repeated"), ("1,\0", "line 902: there is a NUL")],
)
def test_a_fault_far_down_is_named(tmp_path, line, problem):
    (tmp_path / "a.csv").write_text("\n".join(["x,y", *["1,a"] * 900, line, "2,b"]))
    with pytest.raises(InputError, match=problem):
        read_table(tmp_path / "a.csv")
