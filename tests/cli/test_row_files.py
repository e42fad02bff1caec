"""Rows are written as the `csv` module would write them, whatever the threads, and in full or not at all."""

import csv
import datetime
import decimal
import io
import threading
import zlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from rulekit.cli.row_files import row_content
from rulekit.model.picked import Picked
from rulekit.rulefiles.spreadsheet import without_formulas

ROWS = 120
WORDS = ["", "a", " b ", "x,y", 'say "hi"', "two\nlines", "tab\there", "naïve", "\0", '"', "-5", "=1+1", "a;@b", "-1e3"]
FLOATS = [0, 1, -3, 0.1, 1e-4, 9.9e-5, 1e-7, 999_999, 1e6, 1e7, 9_999_999_999.5, 1e10, 1e15, 1e16, np.inf, np.nan]
OUTPUTS = [None, "out.csv", "out.tsv", "out.csv.gz", "out.parquet"]


def cells_of_every_type(rng):
    def drawn(values, dtype=object):
        return pd.Series([values[place] for place in rng.integers(len(values), size=ROWS)], dtype=dtype)

    floats = np.where(
        rng.random(ROWS) < 0.5, drawn(FLOATS, float), rng.normal(size=ROWS) * 10.0 ** rng.integers(-9, 19)
    )
    words = pa.array(drawn(WORDS))
    steps = rng.integers(10**8, size=ROWS) * 10**9 + drawn([0, 0, 1000, 5 * 10**8, 7], np.int64)
    moments = pd.to_datetime(steps).where(rng.random(ROWS) < 0.9)
    return pd.DataFrame(
        {
            "objects": drawn([*WORDS, None]),
            "chunks": pd.arrays.ArrowExtensionArray(pa.chunked_array([words[:7], words[7:7], words[7:]])),
            'a "name", quoted': drawn([*WORDS, None], "string"),
            "categories": drawn([*WORDS[:4], None], "category"),
            "graded": drawn([1.0, 2.5, None], "category"),
            "doubles": floats,
            "singles": floats.astype(np.float32),
            "whole": rng.integers(-(2**62), 2**62, ROWS),
            "gaps": drawn([1, -7, None], "Int64"),
            "nullable": drawn([1.0, 0.25, None], "Float64"),
            "long": drawn([2**70, 3, None]),
            "truths": rng.random(ROWS) < 0.5,
            "mixed": drawn([1, True, 1.0, "1", None, decimal.Decimal("1.00"), [1, 2], b"1"]),
            "days": drawn([datetime.date(2024, 2, 29), datetime.date(987, 1, 1), None]),
            "moments": moments,
            "seconds": moments.astype("datetime64[s]"),
            "zoned": moments.dt.tz_localize("UTC").dt.tz_convert("America/St_Johns"),
            "spans": pd.to_timedelta(steps),
            "nothing": None,
        }
    )


def by_the_csv_module(frame, separator):
    columns = [cells.to_numpy() if cells.dtype == "f4" else cells.astype(object) for _, cells in frame.items()]
    lines = zip(zip(*columns, strict=True), frame.isna().to_numpy(), strict=True)
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerow(frame.columns)
    writer.writerows(["" if gap else str(cell) for cell, gap in zip(*line, strict=True)] for line in lines)
    return text.getvalue()


@pytest.mark.parametrize("seed", range(4))
def test_cells_of_every_type_are_written_as_the_csv_module_writes_them(seed, tmp_path):
    rng = np.random.default_rng(seed)
    frame, name = cells_of_every_type(rng), ["out.csv", "out.tsv"][seed % 2]
    picks, separator = rng.integers(ROWS, size=ROWS), ",\t"[seed % 2]
    left, right = frame.iloc[:, :5], frame.iloc[:, 5:]
    cuts = [slice(0, 0), slice(0, 5), slice(5, ROWS)]

    whole = b"".join(row_content([frame.iloc[cut] for cut in cuts], tmp_path / name)).decode()
    assert whole == by_the_csv_module(frame, separator)

    parts = [[Picked(left.iloc[cut]), Picked(right, picks[cut])] for cut in cuts]
    expected = pd.concat([left, right.iloc[picks].reset_index(drop=True)], axis=1)
    unpacker = zlib.decompressobj(wbits=31)  # which checks the sum, and stops after one stream
    unpacked = unpacker.decompress(b"".join(row_content(parts, tmp_path / f"{name}.gz")))
    assert unpacked.decode() == by_the_csv_module(expected, separator)
    assert unpacker.eof
    assert not unpacker.unused_data


def test_a_carriage_return_is_quoted():
    assert b"".join(row_content([pd.DataFrame({"a": ["x\ry"], "b": [1]})], None)) == b'a,b\n"x\ry",1\n'


def test_formulas_are_defused_alike_in_arrow_and_in_objects():
    cells = pd.Series([*WORDS, ' "+x', "\r", "\uff1d1", "-5\n", "-", "1-2"], dtype=object)
    frame = without_formulas(pd.DataFrame({"objects": cells, "arrow": cells.astype(pd.ArrowDtype(pa.string()))}))
    assert frame["arrow"].tolist() == frame["objects"].tolist()
    assert {"-5", "'=1+1", "a;'@b", "1-2"} <= set(frame["arrow"])


@pytest.fixture
def long_file(tmp_path, monkeypatch):
    """Rules, and a function that writes rows of many pieces for them."""
    monkeypatch.setattr("rulekit.reading.files.CELLS_A_PIECE", 150)
    (tmp_path / "rules.txt").write_text("IF x > 200 AND colour = red THEN y = a\nIF x <= 90 THEN y = b\nELSE y = c\n")

    def write(last_line):
        lines = [f'{x},{"red" if x % 3 else "blue"},"a, {x}"' for x in range(300)]
        (tmp_path / "rows.csv").write_text("\n".join(["x,colour,rule", *lines, last_line, ""]))

    return write


@pytest.mark.parametrize("out", OUTPUTS)
@pytest.mark.parametrize(
    ("name", "fault", "message"), [("predict", "many,red,z", "it holds 'many'"), ("match", "1,red,z,z", "302")]
)
def test_a_late_fault_leaves_no_output(command, long_file, tmp_path, monkeypatch, out, name, fault, message):
    long_file(fault)
    if out:
        (tmp_path / out).write_text("as it was")
    files, said = set(tmp_path.iterdir()), set()
    for threads in "13":
        monkeypatch.setenv("RULEKIT_THREADS", threads)
        result = command(name, "rules.txt", "rows.csv", *(["--out", out] if out else []), code=1)
        assert message in result.stderr
        assert not result.stdout
        assert set(tmp_path.iterdir()) == files
        assert not out or (tmp_path / out).read_text() == "as it was"
        said.add(result.stderr)
    assert len(said) == 1


@pytest.mark.parametrize("out", OUTPUTS)
def test_the_number_of_threads_changes_no_byte_and_no_note(command, long_file, tmp_path, monkeypatch, out):
    long_file("5,green,z")
    results, running = set(), threading.active_count()
    for threads in "13":
        monkeypatch.setenv("RULEKIT_THREADS", threads)
        result = command("match", "rules.txt", "rows.csv", *(["--out", out] if out else []))
        results.add(((tmp_path / out).read_bytes() if out else result.stdout, result.stderr))
    ((content, notes),) = results
    assert content
    assert "is written as 'input_rule'" in notes
    assert threading.active_count() <= running
