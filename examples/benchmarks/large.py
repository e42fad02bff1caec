"""The default chain on generated Parquet parts beside DuckDB's own time, and a pattern in 0.01% of the rows."""

import argparse
import logging
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import alone, generated_table, peak_megabytes, timed

import rulekit

ROWS_A_PART = 1_000_000
VALUES = (3, 5, 8, 20, 50)


def part(seed):
    """Generated: 8 columns of fractions, 6 of whole numbers and 5 of text; a common target; and two rare ones.

    In both of those, a pattern of three conditions holds 0.01% of the rows, and nine in ten of them are fraud. Beside
    it, fraud is as rare again in `rare`, and 100 times as common in `buried`.
    """
    rng = np.random.default_rng(seed)
    x, n = (
        rng.normal(size=(8, ROWS_A_PART)).round(3),
        [rng.integers(0, 10 ** (1 + i % 3), ROWS_A_PART) for i in range(6)],
    )
    t = [rng.integers(0, values, ROWS_A_PART, np.int32) for values in VALUES]
    log_odds = -2 + 3 * (x[0] > 0.5) * (t[0] == 1) + 1.6 * x[1] - 1.2 * (n[1] > 60) + 2.4 * (t[3] < 4) * (x[2] < 0)
    is_planted, luck = (x[4] > 2.054) & (t[3] == 7) & (n[3] == 2), rng.random(ROWS_A_PART)
    targets = {
        "y": luck < 1 / (1 + np.exp(-log_odds - x[3] * (n[0] > 4))),
        "rare": luck < np.where(is_planted, 0.9, 0.0001),
        "buried": luck < np.where(is_planted, 0.9, 0.01),
    }
    columns = {f"x{i}": pa.array(each, mask=rng.random(ROWS_A_PART) < 0.05 * (i == 2)) for i, each in enumerate(x)}
    columns |= {f"n{i}": each for i, each in enumerate(n)}
    columns |= {f"t{i}": pa.array([f"value {j}" for j in range(VALUES[i])]).take(each) for i, each in enumerate(t)}
    return {
        name: pa.table(columns | {"y": pa.array(["no", "yes"]).take(each.astype(np.int8))})
        for name, each in targets.items()
    }


def write_parts(folder, count, first_seed):
    for number in range(count):
        for name, table in part(first_seed + number).items():
            (folder / name).mkdir(exist_ok=True)
            pq.write_table(table, folder / name / f"part-{number:03}.parquet", row_group_size=250_000)


class Searching(logging.Handler):
    """The seconds from the first stage's start to the pass that follows it."""

    def __init__(self):
        super().__init__()
        self.start = self.stop = None

    def emit(self, record):
        if self.start is None and record.getMessage().endswith("working"):
            self.start = time.perf_counter()
        elif self.start and self.stop is None and record.getMessage().startswith("Pass"):
            self.stop = time.perf_counter()


def default_chain(pattern):
    for selector in ("orl", "risk"):  # compiles
        rulekit.Chain(selectors=selector).run(generated_table(2000, 5, 3), "y", quiet=True, sample=500)
    log, searching = logging.getLogger("rulekit"), Searching()
    log.setLevel(logging.INFO)
    log.addHandler(searching)
    run, seconds = timed(lambda: (run := rulekit.Chain().run(pattern, "y")).report() and run)
    return seconds, searching.stop - searching.start, run.table.engine.passes, peak_megabytes(), run.rules


def duckdb_seconds(pattern, of_text):
    duckdb.execute("SET enable_progress_bar = false")
    rows = duckdb.read_parquet(pattern)
    aggregates = ", ".join(
        f"{of_text if kind == 'VARCHAR' else 'sum'}({name})"
        for name, kind in zip(rows.columns, rows.types, strict=True)
    )
    return timed(lambda: rows.aggregate(aggregates).fetchall(), repeats=3)[1]


def report_pattern(rules, pattern):
    """How many of the pattern's rows the first line holds, and how many of its rows are in the pattern."""
    planted = "x4 > 2.054 AND t3 = 'value 7' AND n3 = 2"
    duckdb.execute("SET enable_progress_bar = false")
    answers = rules.predict(duckdb.read_parquet(pattern))
    sums = f"count_if({planted}), count_if(rule = '1'), count_if({planted} AND rule = '1')"
    rows, first, both = answers.aggregate(sums).fetchall()[0]
    print(f"  {rules.rule_lines[:1]} holds {first:,} rows, among them {both:,} of the pattern's {rows:,}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1000)
    with tempfile.TemporaryDirectory() as name:  # 3.3 GB
        alone(write_parts, Path(name), 50, parser.parse_args().seed)
        times = []
        for rows, parts in {"5,000,000": "part-00[0-4].parquet", "50,000,000": "*.parquet"}.items():
            pattern = f"{name}/y/{parts}"
            seconds, search, passes, megabytes, rules = alone(default_chain, pattern)
            times.append(seconds)
            print(
                f"{rows} rows: {seconds:.1f} s, of which {search:.1f} s of search; {passes} passes, {megabytes:.0f} MB"
            )
            for of_text in ("max", "count"):
                peer = alone(duckdb_seconds, pattern, of_text)
                print(
                    f"  the rest is {(seconds - search) / peer:.1f} times DuckDB's {peer:.1f} s for sum and {of_text}",
                    flush=True,
                )
        print(f"ten times the rows take {times[1] / times[0]:.1f} times as long")
        for target in ("rare", "buried"):
            seconds, _, passes, megabytes, rules = alone(default_chain, f"{name}/{target}/*.parquet")
            print(f"{target}: {len(rules)} rules in {seconds:.1f} s, {passes} passes, {megabytes:.0f} MB")
            report_pattern(rules, f"{name}/{target}/*.parquet")
