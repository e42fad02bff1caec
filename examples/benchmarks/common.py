"""What the benchmarks share. Each takes a data folder, and leaves imports and compiling out of its times."""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd


def arguments(description, **options):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the data folder, laid out as docs/benchmarks.md describes")
    for name, settings in options.items():
        parser.add_argument("--" + name.replace("_", "-"), **settings)
    return parser.parse_args()


def report_parts(paths, only, results_of, report, prefix=""):
    """Each set's means over its folds; then those of the tuning sets, of the confirming ones, and of all."""
    parts, finished = {"tuning": paths[::2], "confirming": paths[1::2]}, []
    for part in [only] if only else parts:
        sets = []
        for path in parts[part]:
            sets.append(pd.concat(results_of(path)).groupby(level=0, sort=False).mean())
            report(path.stem, sets[-1:])
        report(f"{prefix}{part.upper()} mean", sets)
        finished += sets
    if not only:
        report(f"{prefix}ALL mean", finished)


def timed(function, repeats=1):
    """The function's result, and its median time."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - started)
    return result, float(np.median(times))


def peak_megabytes():
    """This process's peak resident memory, on Linux."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def alone(function, *values):
    """Call a function in a fresh process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, mp_context=get_context("forkserver")) as pool:
        return pool.submit(function, *values).result()


def generated_table(rows, numeric, nominal, seed=0):
    """Generated data: a noisy target `y` that depends on a few of the columns."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({f"x{i}": rng.normal(size=rows).round(4) for i in range(numeric)})
    for i in range(nominal):
        frame[f"c{i}"] = np.array(list("abcde"), object)[rng.choice(5, rows, p=[0.35, 0.25, 0.2, 0.15, 0.05])]
    signal = (
        ((frame["x0"] > 0.5) & (frame["c0"] != "a"))
        | ((frame["x1"] < -0.7) & (frame["x2"] > 0))
        | ((frame["c1"] == "b") & (frame["x3"] + frame["x4"] > 0.3))
    )
    return frame.assign(y=np.where(signal ^ (rng.random(rows) < 0.1), "yes", "no"))


def applications(rows, seed=0):
    """Generated loan applications: an id, a date, 12 numbers, 6 texts of which one has commas, and the target `bad`."""
    rng = np.random.default_rng(seed)

    def drawn(values):
        shares = 1 / np.arange(2, len(values) + 2)
        return np.array(values, object)[rng.choice(len(values), rows, p=shares / shares.sum())]

    days = np.datetime_as_string(np.datetime64("2022-01-01") + np.arange(1500)).astype(object)
    frame = pd.DataFrame(
        {
            "id": np.char.add("A", (10_000_000 + rng.permutation(rows)).astype(str)).astype(object),
            "applied": days[rng.integers(len(days), size=rows)],
            "age": rng.integers(18, 80, rows),
            "income": rng.lognormal(10.6, 0.6, rows).round(2),
            "amount": rng.integers(10, 700, rows) * 50,
            "balance": rng.normal(3000, 4000, rows).round(2),
            "rate": rng.uniform(2, 25, rows).round(2),
            "usage": rng.beta(2, 3, rows).round(4),
            "months": rng.choice([12, 24, 36, 48, 60], rows),
            "late_payments": rng.poisson(0.6, rows),
            "accounts": rng.poisson(5, rows),
            "years_in_job": np.where(rng.random(rows) < 0.05, np.nan, rng.exponential(6, rows).round(1)),
            "bureau_score": rng.normal(660, 70, rows).astype(int),
            "signal": rng.normal(size=rows).round(6),
            "housing": drawn(["rent", "mortgage", "own", "family"]),
            "purpose": drawn(["car", "debt", "home", "travel", "study", "business", "medical", "other"]),
            "channel": drawn(["web", "branch", "broker"]),
            "job": drawn([f"trade {number}" for number in range(40)]),
            "grade": drawn(list("ABCDEFG")),
            "town": drawn([f"Town {number}, Region {number % 12}" for number in range(200)]),
        }
    )
    log_odds = (
        -2.4
        + 0.5 * frame["late_payments"]
        - (frame["bureau_score"] - 660) / 110
        + 1.2 * ((frame["usage"] > 0.6) & (frame["housing"] == "rent"))
        + 0.9 * (frame["amount"] > 0.6 * frame["income"])
        + 0.7 * ((frame["channel"] == "broker") & (frame["age"] < 30))
        + 0.3 * frame["signal"]
    )
    return frame.assign(bad=np.where(rng.logistic(size=rows) < log_odds, "yes", "no"))
