"""A folder or a pattern gives every row that it should and no other, or is refused by name."""

import bz2
import gzip

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rulekit
from helpers import select
from rulekit.reading.numbers import widened


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pa.table(columns or {"x": [1, 2]})
    if path.suffix == ".csv":
        table.to_pandas().to_csv(path, index=False)
    else:
        pq.write_table(table, path)
    return path


def cells(data, **options):
    return rulekit.read_table(data, **options).frame.astype(str).to_dict("list")


def covered(data, *tests, **options):
    rules = "\n".join(f"IF {test} THEN y = 1" for test in tests)
    return select(data, "y", rules, sample=0.5, **options).rules.measures["covered"].tolist()


@pytest.mark.parametrize("opener", ["folder", "relation", "ibis"])
def test_nan_is_missing_though_parquets_statistics_omit_it(opener, tmp_path):
    rows = np.arange(300)
    x, same = np.where(rows % 3, rows / 300, np.nan), np.where(rows % 3, 1.0, np.nan)
    path = str(write(tmp_path / "part-0.parquet", x=x, same=same, y=rows % 2))
    openers = {
        "folder": lambda: tmp_path,
        "relation": lambda: duckdb.connect().read_parquet(path),
        "ibis": lambda: pytest.importorskip("ibis").duckdb.connect().read_parquet(path),
    }
    found = covered(openers[opener](), "x > 0.7", "x is missing", "same > 0", "same is missing")
    assert found == [(x > 0.7).sum(), 100, 200, 100]


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_a_files_column_wins_and_keys_count_only_below_the_root(suffix, tmp_path):
    root = tmp_path / "age=30" / "lake"
    write(root / "date=2024-01-02" / "region=n" / f"0{suffix}", date=["2020-05-06"], age=[7])
    write(root / "date=2024-01-03" / "region=s%2Fe" / f"0{suffix}", date=["2021-05-06"], age=[8])
    expected = {"date": ["2020-05-06", "2021-05-06"], "age": ["7", "8"], "region": ["n", "s/e"]}
    assert cells(root) == cells(root / "*" / "*" / f"*{suffix}") == cells(root / "date=*") == expected
    assert cells(root / "date=2024-01-02" / "region=n") == {"date": ["2020-05-06"], "age": ["7"]}


def test_one_large_file_takes_no_key_from_its_path(tmp_path):
    path = write(tmp_path / "age=30" / "rows.parquet", age=np.arange(100), y=np.arange(100) % 2)
    assert covered(path, "age > 49") == [50]


@pytest.mark.parametrize(
    ("log", "data", "kind"),
    [
        ("_delta_log/0.json", "data/year=2024", "Delta"),
        ("_delta_log/0.json", "*/*/*.parquet", "Delta"),
        ("_delta_log/0.json", "..", "Delta"),
        ("_delta_log/0.json", "../link", "Delta"),
        ("metadata/00001-a.metadata.json", "data", "Iceberg"),
        (".hoodie/hoodie.properties", "data", "Hudi"),
        ("_spark_metadata/0", ".", "Spark's streaming"),
    ],
)
def test_no_way_into_a_table_with_a_log_counts_its_stale_parts(log, data, kind, tmp_path):
    part = write(tmp_path / "table" / "data" / "year=2024" / "0.parquet")
    (tmp_path / "table" / log).parent.mkdir()
    (tmp_path / "table" / log).write_text("{}")
    if "link" in data:
        (tmp_path / "link").symlink_to(part.parent)
    with pytest.raises(rulekit.InputError, match=f"table is a table of {kind}"):
        rulekit.read_table(tmp_path / "table" / data)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ducklake-0199.parquet", "a table of DuckLake"),
        ("delta_0000001_0000001_0000/000000_0", "a table of Hive"),
        ("part-00000-tid-77-c000.parquet", "of a job that has not committed"),
    ],
)
def test_a_parts_name_may_show_that_it_need_not_count(name, message, tmp_path):
    write(tmp_path / "part-00000-tid-66-c000.parquet")
    for mark in ("_started_66", "_committed_66", "_started_77"):
        (tmp_path / mark).touch()
    assert cells(tmp_path) == {"x": ["1", "2"]}
    write(tmp_path / name)
    with pytest.raises(rulekit.InputError, match=message):
        rulekit.read_table(tmp_path)


def test_parts_that_were_never_committed_are_passed_over(tmp_path):
    write(tmp_path / "0.parquet")
    write(tmp_path / "_temporary" / "0" / "task" / "1.parquet", x=[9])
    write(tmp_path / ".spark-staging-1" / "2.parquet", x=[9])
    assert cells(tmp_path / "**" / "*.parquet") == cells(tmp_path / "**") == cells(tmp_path) == {"x": ["1", "2"]}


def test_linked_partitions_and_other_names_of_parquet_are_read(tmp_path):
    for name in ("lake/k=a/0.parquet", "lake/k=a/1.parq", "lake/k=a/2.parquet.gzip", "elsewhere/0.parquet"):
        write(tmp_path / name, x=[1])
    (tmp_path / "lake" / "k=b").symlink_to(tmp_path / "elsewhere")
    for name in ("README.txt", "_SUCCESS", "k=a/0.parquet.crc", "load.py"):
        (tmp_path / "lake" / name).write_text("no rows")
    assert cells(tmp_path / "lake") == {"x": ["1"] * 4, "k": list("aaab")}


@pytest.mark.parametrize(
    ("add", "message"),
    [
        (lambda lake: write(lake / "loose.csv"), r"gives 'k', and \S+loose.csv does not"),
        (lambda lake: (lake / "k=a" / "late.orc").write_bytes(b"ORC"), "late.orc"),
        (lambda lake: (lake / "k=a" / "late.jsonl").write_text('{"x": 1}'), "late.jsonl"),
        (lambda lake: (lake / "k=a" / "late.txt").write_text("z\n1\n"), "late.txt"),
        (lambda lake: (lake / "k=b").symlink_to(lake / "k=a"), "k=b/0.csv are one file"),
        (lambda lake: (lake / "k=b").symlink_to(lake), "k=b is a link to a folder that holds it"),
        (lambda lake: (lake / "k=b").symlink_to(lake / "unmounted"), r"Cannot read \S+k=b"),
    ],
)
def test_a_file_that_cannot_join_the_others_is_named(add, message, tmp_path):
    write(tmp_path / "k=a" / "0.csv")
    add(tmp_path)
    with pytest.raises(rulekit.InputError, match=message):
        rulekit.read_table(tmp_path)


def test_a_part_with_another_compression_does_not_vanish(tmp_path):
    write(tmp_path / "0.csv")
    (tmp_path / "1.csv.bz2").write_bytes(bz2.compress(b"x\n3\n"))
    assert cells(tmp_path) == {"x": ["1", "2", "3"]}


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_empty_parts_are_skipped_with_a_note(suffix, tmp_path):
    (tmp_path / f"0{suffix}").touch()
    with pytest.raises(rulekit.InputError, match="is empty"):
        rulekit.read_table(tmp_path)
    write(tmp_path / f"1{suffix}")
    (tmp_path / "2.csv.gz").write_bytes(gzip.compress(b'""\n') if suffix == ".csv" else b"")
    table = rulekit.read_table(tmp_path)
    assert table.column("x").data.tolist() == [1, 2]
    assert table.reading_notes == [f"Skipped 2 empty parts: {tmp_path / f'0{suffix}'} and {tmp_path / '2.csv.gz'}."]


def test_an_order_comes_from_the_part_that_lists_most(tmp_path):
    def part(name, sizes, order):
        frame = pd.DataFrame({"size": pd.Categorical(sizes, order, ordered=True), "y": np.arange(len(sizes)) % 2})
        frame.to_parquet(tmp_path / f"{name}.parquet")

    part(0, [], ["S", "M", "L"])
    part(1, ["S", "L"] * 20, ["S", "L"])
    part(2, ["S", "M", "L", "M"] * 20, ["S", "M", "L"])
    assert covered(tmp_path, "size > S") == [80]
    part(3, ["S", "L"], ["L", "S"])
    with pytest.raises(rulekit.InputError, match="do not agree on the order of the values of 'size'"):
        covered(tmp_path, "size > S")
    assert covered(tmp_path, "size > S", order={"size": ["S", "M", "L"]}) == [81]


def test_each_part_keeps_the_numbers_that_it_has_alone(tmp_path):
    halves = np.arange(0, 2**16, 5, dtype=np.uint16).view(np.float16)
    singles = np.r_[np.arange(3000) / 100, np.random.default_rng(0).normal(size=3000) * 1e7].astype(np.float32)
    wholes, doubles = np.array([2**24 + 1]), np.array([0.1 + 0.2])
    for place, numbers in enumerate([halves, singles, wholes, doubles]):
        write(tmp_path / f"{place}.parquet", x=numbers)
    with np.errstate(invalid="ignore"):
        expected = np.r_[widened(halves), widened(singles), wholes, doubles]
    np.testing.assert_array_equal(rulekit.read_table(tmp_path).column("x").data, expected)


@pytest.mark.parametrize("labels", [["0.0", "1.0"], ["0", "1"], ["True", "False"], ["01", "1"]])
@pytest.mark.parametrize("sample", [None, 20])
def test_labels_in_parts_of_text_are_those_of_one_file(labels, sample, tmp_path):
    path = write(tmp_path / "0.csv", x=np.arange(60), y=labels * 30)
    assert repr(rulekit.read_table(tmp_path, "y", sample=sample).classes) == repr(rulekit.read_table(path, "y").classes)
