"""Seeded tables of any types, in any engine and layout, give the counts of memory or a refusal that names the cause."""

import contextlib
import datetime
import decimal
import gzip
import sqlite3
from dataclasses import dataclass, field
from urllib.parse import quote

import duckdb
import narwhals
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import databases
import lakes
import rulekit
from helpers import select
from tiers import first_quick

ROWS = 120
WORDS = ["red", "Red", " red", "dark blue", "O'Hara", "a\\b", "Köln", "Ko\u0308ln", "%s", "a/b=c", "", "NA", "-1", "x"]
START = datetime.datetime(1969, 12, 29)  # so that moments lie on both sides of 1970


# Cells. Each function gives a few different ones of a type.


def whole_numbers(rng, dtype):
    limits = np.iinfo(dtype.to_pandas_dtype())
    low, high = max(limits.min, -(2**52)), min(limits.max, 2**52)
    return [low, high, high - 1, max(low, -1), *rng.integers(max(low, -20), 100, 8).tolist()]


def fractions(rng, dtype):
    usual = [0.3, -1.0, *(rng.integers(-30, 99, 8) / 10), *rng.normal(size=2) * 10.0 ** rng.integers(-3, 4)]
    usual = usual[:1] if rng.random() < 0.15 else usual  # of one number, an optimiser thinks that it knows every cell
    odd = [each for each in (np.nan, np.nan, np.inf, -np.inf, -0.0) if rng.random() < 0.4]
    return list(np.array(usual + odd, dtype.to_pandas_dtype()))


def decimals(rng, dtype):
    return [decimal.Decimal(int(each)) / 100 for each in (-100, *rng.integers(-500, 99999, 12))]


def moments(rng, dtype):
    unit = {"s": 10**6, "ms": 1000}.get(getattr(dtype, "unit", "us"), 1)
    return [START + each for each in spans(rng, unit, 6)]


def days(rng, dtype):
    return [START.date() + datetime.timedelta(int(each)) for each in rng.integers(-400, 30_000, 12)]


def times(rng, dtype):
    return [(START + each).time() for each in spans(rng, 1000 if dtype.unit == "ms" else 1, 1)]


def durations(rng, dtype):
    return [each - datetime.timedelta(1) for each in spans(rng, {"s": 10**6, "ms": 1000}.get(dtype.unit, 1), 40)]


def spans(rng, microseconds, most_days):
    """Some are whole minutes, and the others lie within a second of those."""
    minutes = rng.integers(0, most_days * 24 * 60, 4)
    rests = [0, *rng.integers(0, 10**6 // microseconds, 2) * microseconds]
    return [datetime.timedelta(minutes=int(each), microseconds=int(rest)) for each in minutes for rest in rests]


def words(rng, dtype):
    return ["plain", *rng.choice(WORDS, 7, replace=False).tolist()]


def digits(rng, dtype):
    return ["-1", "", *map(str, rng.integers(0, 400, 10) / 4)]


def sizes(rng, dtype):
    return ["S", "M", "L", "XL"]


WHOLE = [pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()]
FLOATS = [pa.float16(), pa.float32(), pa.float64()]
DECIMALS = [pa.decimal128(9, 2), pa.decimal128(38, 18)]
STAMPS = [pa.timestamp(unit, zone) for unit in ("ms", "us", "ns") for zone in (None, "UTC", "Asia/Kolkata")]
DURATIONS = [pa.duration(unit) for unit in ("s", "ms", "us", "ns")]
CATEGORY, ORDERED = (pa.dictionary(pa.int32(), pa.string(), ordered) for ordered in (False, True))
FAMILIES = [
    (whole_numbers, WHOLE),
    (fractions, FLOATS),
    (fractions, FLOATS),
    (decimals, DECIMALS),
    (lambda rng, dtype: [True, False], [pa.bool_()]),
    (words, [pa.string(), pa.large_string(), CATEGORY]),
    (digits, [pa.string()]),
    (sizes, [ORDERED]),
    (days, [pa.date32()]),
    (moments, STAMPS),
    (times, [pa.time32("ms"), pa.time64("us")]),
    (durations, DURATIONS),
]
LABELS = [["yes", "no", ""], [1, 0], [1.0, 0.0, np.nan], [True, False]]


def array(cells, dtype):
    if dtype == ORDERED:
        return pa.array(pd.Categorical(cells, sizes(None, None), ordered=True)).cast(dtype)
    if pa.types.is_floating(dtype):
        numbers = np.array([0 if cell is None else cell for cell in cells], dtype.to_pandas_dtype())
        return pa.array(numbers, mask=np.array([cell is None for cell in cells], bool))
    if dtype in STAMPS and dtype.unit == "ns":  # rules know only microseconds
        is_safe = [cell is not None and (cell.year >= 1970 or not dtype.tz) for cell in cells]  # from DuckDB 1's reader
        return pc.add(pa.array(cells, dtype), pa.array(700 * np.array(is_safe), pa.duration("ns")))
    return pa.array(cells, dtype)


def drawn_cells(rng, pool):
    """Gaps are scattered, or fill the first third, as in a column that was added later."""
    cells = [pool[place] for place in rng.integers(len(pool), size=ROWS)]
    are_gaps = [np.zeros(ROWS, bool), rng.random(ROWS) < 0.15, np.arange(ROWS) < ROWS // 3][rng.integers(3)]
    return [None if is_gap else cell for cell, is_gap in zip(cells, are_gaps, strict=True)]


def drawn_table(rng, holds):
    """`holds` says which types the engine has."""
    families = [(make, held) for make, types in FAMILIES if (held := list(filter(holds, types)))]
    columns = {}
    for name in ("a", "date", 'b "c".d', "File_Index" if rng.random() < 0.2 else "e"):
        make, types = pick(rng, families)
        dtype = pick(rng, types)
        columns[name] = array(drawn_cells(rng, make(rng, dtype)), dtype)
    labels = pick(rng, [each for each in LABELS if holds(pa.array(each).type)])
    outcomes = drawn_cells(rng, labels) if rng.random() < 0.5 else [pick(rng, labels[:2]) for _ in range(ROWS)]
    return pa.table(columns | {"w": rng.choice([0, 0.5, 1, 2.25], ROWS), "y": outcomes})


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


# Engines. Each takes a table, and gives a case.


@dataclass
class Case:
    """`same` are the rows in memory. If the data is to be refused, `cause` is what the message must name."""

    data: object
    same: object
    options: dict = field(default_factory=dict)
    cause: str | None = None


KEYS = [
    ["2023", "2024", "2025"],
    [None, "a b/c=d", "north"],
    ["2024-01-02", "2024-01-03", "2024-02-01"],
    ["01", "02", "10"],
]
ROOTS = ["lake", "a=30/lake", "key=7", "_work/.cache/it's [a] lake", "date=2024-01-02"]


def laid_out(rng, folder, pieces, suffixes, write):
    """Three parts in folders of any names, among files with no rows. Gives the data, each row's key, and a cause."""
    root, keys, suffix = folder / pick(rng, ROOTS), pick(rng, [None, None, *KEYS]), pick(rng, suffixes)
    inner = pick(rng, ["", "date=2020-05-06", "day 1"])  # the parts have a column of that name
    names = [f"key={quote(key or '__HIVE_DEFAULT_PARTITION__', safe='')}" for key in keys] if keys else ["p", "q", "r"]
    for place, (name, piece) in enumerate(zip(names, pieces, strict=True)):
        (root / name / inner).mkdir(parents=True)
        write(piece, root / name / inner / f"part-{place}{suffix}")
    first = root / names[0] / inner
    if rng.random() < 0.3:
        (first / f"empty{suffix}").touch()
    if rng.random() < 0.3:
        write(pieces[0].slice(0, 0), first / f"bare{suffix}")
    if rng.random() < 0.3:
        (root / "_temporary" / "0").mkdir(parents=True)
        write(pieces[1], root / "_temporary" / "0" / f"part-9{suffix}")
        (root / "README.md").write_text("About these rows")
    if rng.random() < 0.3:
        (root / names[1]).rename(folder / "elsewhere")
        (root / names[1]).symlink_to(folder / "elsewhere")
    data, cause, hazard = pick(rng, [root, root, root / "**" / f"*{suffix}"]), None, rng.integers(16)
    if hazard == 0 and keys:
        write(pieces[0], root / (cause := f"loose{suffix}"))
    elif hazard == 1:
        (pick(rng, [root, root.parent, first]) / "_delta_log").mkdir()
        cause = "Delta"
    elif hazard == 2 and data == root:
        (first / (cause := "late.orc")).write_bytes(b"ORC")
    elif hazard == 3:
        (root / (cause := "latest")).symlink_to(root / names[2])
    return data, keys and [key for key in keys for _ in range(ROWS // 3)], cause


def thirds(table):
    return [table.slice(start, ROWS // 3) for start in range(0, ROWS, ROWS // 3)]


def other_types(cells):
    """Those in which another program might write the same cells. A column of gaps may have none."""
    if cells.null_count == len(cells):
        return [pa.null()]
    if cells.type in WHOLE:
        return [pa.int64(), pa.float64(), pa.decimal128(38, 18)]
    family = STAMPS if cells.type in STAMPS else DURATIONS if cells.type in DURATIONS else []
    return [each for each in family if cells.type.unit != "ns" and each.unit in (cells.type.unit, "ns")]


def retyped(rng, piece):
    columns = {"y": piece["y"]}
    for name in rng.permutation(piece.drop_columns("y").column_names).tolist():
        dtype = pick(rng, [piece[name].type, *other_types(piece[name])])
        columns[name] = pa.nulls(len(piece)) if dtype == pa.null() else piece[name].cast(dtype)
    return pa.table(columns)


def in_parquet_parts(rng, folder, stack):
    """The column `mixed` has tenths, or else whole numbers, which each part stores in a type of its own."""
    table, pieces, mixed = drawn_table(rng, lambda _: True), [], []
    for piece in thirds(table):
        dtype = pick(rng, [pa.int64(), pa.uint8(), *FLOATS, *DECIMALS])
        pool = [decimal.Decimal(int(each)) / (1 if dtype in WHOLE else 10) for each in rng.integers(0, 30, 6)]
        pool += [decimal.Decimal(2**24 + 1)] * (dtype == pa.int64())
        cells = [pick(rng, pool) for _ in range(len(piece))]
        pieces.append(retyped(rng, piece).append_column("mixed", array(cells, dtype)))
        mixed += map(float, cells)

    def write(piece, path):
        pq.write_table(piece, path, row_group_size=pick(rng, [7, 1000]))

    data, keys, cause = laid_out(rng, folder, pieces, [".parquet", ".snappy.parquet", ".parq", ""], write)
    same = table.append_column("mixed", pa.array(mixed))
    return Case(data, same.append_column("key", pa.array(keys)) if keys else same, cause=cause)


def in_csv_parts(rng, folder, stack):
    def write(piece, path):
        text = lakes.in_memory(piece).map(lambda cell: "" if pd.isna(cell) else str(cell)).to_csv(index=False)
        path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())

    table = drawn_table(rng, lambda dtype: dtype not in FLOATS[:2])
    data, keys, cause = laid_out(rng, folder, thirds(table), [".csv", ".csv.gz", ""], write)
    write(table.append_column("key", pa.array(keys)) if keys else table, folder / "same.csv")
    return Case(data, folder / "same.csv", cause=cause)


def duckdb_holds(dtype):
    return dtype not in (pa.float16(), ORDERED)


def parquet_holds(dtype):
    """As any reader of the file sees it, who knows nothing of Arrow's own types."""
    return duckdb_holds(dtype) and dtype not in (*DURATIONS, CATEGORY) and not pa.types.is_time(dtype)


def as_one_file(rng, folder, holds):
    table = drawn_table(rng, holds)
    pq.write_table(table, folder / "rows.parquet", row_group_size=pick(rng, [7, 1000]))
    return table, str(folder / "rows.parquet")


def in_relation(rng, folder, stack):
    table = drawn_table(rng, duckdb_holds)
    return Case(lakes.relation(table), table)


def in_relation_on_parquet(rng, folder, stack):
    table, path = as_one_file(rng, folder, parquet_holds)
    connection = duckdb.connect()
    connection.execute(f"SET TimeZone = '{databases.ZONE}'")
    return Case(connection.read_parquet(path), table)


def in_duckdb_file(rng, folder, stack):
    table, path = as_one_file(rng, folder, parquet_holds)
    database = folder / pick(rng, ["bank.duckdb", "memory.db", "my bank.v2.duckdb"])
    with duckdb.connect(database) as connection:
        connection.execute(f"CREATE {pick(rng, ['TABLE', 'VIEW'])} people AS FROM '{path}'")
    return Case(database, table)


def in_ibis(rng, folder, stack):
    backend = pytest.importorskip("ibis").duckdb.connect()
    backend.con.execute(f"SET TimeZone = '{databases.ZONE}'")
    if rng.random() < 0.5:
        table, path = as_one_file(rng, folder, parquet_holds)
        return Case(backend.read_parquet(path), table)
    table = drawn_table(rng, duckdb_holds)
    backend.con.from_arrow(table).to_table("people")
    return Case(backend.table("people"), table)


def in_polars(rng, folder, stack):
    polars = pytest.importorskip("polars")
    table, path = as_one_file(rng, folder, lambda dtype: dtype != pa.float16() or hasattr(narwhals, "Float16"))
    frame = polars.scan_parquet(path) if rng.random() < 0.5 else polars.from_arrow(table).lazy()
    return Case(frame, frame.collect())


def in_sqlite(rng, folder, stack):
    held = [pa.int64(), pa.float64(), pa.string(), pa.date32(), pa.timestamp("us"), pa.time64("us")]
    table = drawn_table(rng, held.__contains__)
    rows = [
        [cell.isoformat() if hasattr(cell, "isoformat") else cell for cell in row.values()] for row in table.to_pylist()
    ]
    names = ", ".join('"' + name.replace('"', '""') + '"' for name in table.column_names)
    with contextlib.closing(sqlite3.connect(folder / "rows.db")) as connection, connection:
        connection.execute(f"CREATE TABLE people ({names})")
        connection.executemany("INSERT INTO people VALUES (?, ?, ?, ?, ?, ?)", rows)
    return Case(folder / "rows.db", pd.DataFrame(rows, columns=table.column_names, dtype=object))


def in_postgres(rng, folder, stack):
    table = drawn_table(rng, lambda dtype: str(dtype) in lakes.POSTGRES_TYPES)
    address, name, _ = stack.enter_context(lakes.postgres(table))
    return Case(address, table, {"table": name})


ENGINES = {name.removeprefix("in_"): make for name, make in dict(globals()).items() if name.startswith("in_")}


# The test


def drawn_conditions(rng, column):
    """On values that the column holds, since a cell on a threshold is the hardest."""
    values = [column.decode(entry) for entry in column.distinct if np.isfinite(entry)]
    ops = ["==", "!=", "in", "not in", *["<", "<=", ">", ">="] * column.is_ordered]
    yield rulekit.Condition(column.name, pick(rng, ["is missing", "is present"]))
    for op in rng.choice(ops, 3).tolist() if values else ():
        value = [pick(rng, values) for _ in range(3)] if op.endswith("in") else pick(rng, values)
        yield rulekit.Condition(column.name, op, value, bool(rng.random() < 0.3))


def drawn_options(rng, same):
    options = pick(rng, [{"weight": "w"}, {"ignore": ["w"]}, {}])
    if rng.random() < 0.4:
        options["missing"] = pick(rng, ["-1", "a=-1", "date=0.3"])
    if rng.random() < 0.2:
        options["nominal"] = ["a"]
    if rng.random() < 0.4:
        table = rulekit.read_table(same, "y", **options)
        name = pick(rng, table.inputs)
        mild = [
            each for each in drawn_conditions(rng, table.column(name)) if table.column(name).test(each).mean() > 0.4
        ]
        options |= {"where": str(pick(rng, mild))} if mild else {}
    return options


def counts(data, rules, **options):
    result = select(data, "y", rules, **options)
    measures = result.rules.measures
    pairs = zip(measures["covered"].tolist(), measures["correct"].tolist(), strict=True)
    about = {"rows": result.table.total, "classes": repr(result.table.classes)}
    return about | {str(rule): pair for rule, pair in zip(result.rules, pairs, strict=True)}


def predictions(model, data, **options):
    found = model.predict(data, unfamiliar="allow", **options)
    return (
        found if isinstance(found, np.ndarray) else lakes.collected(found.select("prediction"))["prediction"]
    ).tolist()


def assert_agreement(engine, seed, folder):
    rng = np.random.default_rng([seed, *engine.encode()])
    with contextlib.ExitStack() as stack:
        case = ENGINES[engine](rng, folder, stack)
        if case.cause:
            with pytest.raises(rulekit.InputError, match=case.cause):
                rulekit.read_table(case.data, "y", **case.options)
            return
        options = drawn_options(rng, case.same)
        table = rulekit.read_table(case.same, "y", **options)
        options["keep"] = table.inputs
        then = [rulekit.Condition("y", "==", table.classes[1])]
        conditions = [each for name in table.inputs for each in drawn_conditions(rng, table.column(name))]
        rules = rulekit.RuleSet.from_rules([rulekit.Rule([each], then) for each in dict.fromkeys(conditions)])
        expected = counts(case.same, rules, **options)
        assert counts(case.data, rules, **options, **case.options) == expected
        assert counts(case.data, rules, sample=0.7, **options, **case.options) == expected
        lines = list(map(str, rules.take(rng.choice(len(rules), 2, replace=False))))
        model = select(
            case.same, "y", "\n".join([*lines, f"ELSE y = {rulekit.format_value(table.classes[0])}"]), **options
        ).rules
        assert predictions(model, case.data, **case.options) == predictions(model, case.same)


@pytest.mark.parametrize("seed", first_quick(range(2), 1))
@pytest.mark.parametrize("engine", ENGINES)
def test_an_engine_agrees_with_memory(engine, seed, tmp_path):
    assert_agreement(engine, seed, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2, 30))
@pytest.mark.parametrize("engine", ENGINES)
def test_an_engine_agrees_with_memory_on_many_more_tables(engine, seed, tmp_path):
    assert_agreement(engine, seed, tmp_path)
