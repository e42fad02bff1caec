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
