"""eclat beside pyfim, from a file to its rules; how it scales on generated order lines; and its memory."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import alone, arguments

import rulekit

PUBLIC = [
    ("retail.dat.gz", "spaces", 0.0005),
    ("retail.dat.gz", "spaces", 0.0001),
    ("groceries.basket", "commas", 0.0005),
    ("adult-nominal.csv", "table", 0.005),
]
ORDERS = {"basket": "order_id", "item": "product"}
PRODUCTS, ORDER_SUPPORT = 100_000, 0.0001
ROUNDS, REPEATS = 3, 5  # the two take turns, since a shared machine has slow spells


def step(support):
    return f"eclat min_support={support} min_confidence=0.5 max_length=4 max_then_length=1"


def write_order_lines(path, lines, seed=0):
    """Generated data: popularity falls as 1 / rank, and one product in ten usually brings a companion."""
    rng = np.random.default_rng(seed)
    popularity = 1 / (np.arange(PRODUCTS) + 10)
    products = rng.choice(PRODUCTS, lines, p=popularity / popularity.sum())
    starts_order = rng.random(lines) < 0.1
    follows = np.flatnonzero((products[:-1] % 10 == 0) & ~starts_order[1:] & (rng.random(lines - 1) < 0.7))
    products[follows + 1] = products[follows] + 1
    names = np.array([f"SKU-{number:06}" for number in rng.permutation(PRODUCTS)], object)
    columns = {
        "order_id": 1_000_000 + np.cumsum(starts_order),
        "product": names[products],
        "quantity": rng.integers(1, 5, lines),
    }
    pd.DataFrame(columns).to_csv(path, index=False)


def ours(path, support, repeats, options):
    """The best time, and each rule as pyfim gives it."""
    chain, times = rulekit.Chain([step(support)]), []
    for _ in range(repeats + 1):  # the first loads the kernels
        run, started = None, time.perf_counter()
        run = chain.run(path, quiet=True, **options)
        times.append(time.perf_counter() - started)

    def name(condition):
        return condition.column if condition.is_item else f"{condition.column} = {condition.value}"

    rules = zip(run.rules, run.rules.measures["correct"].tolist(), strict=True)
    return min(times[1:]), {(name(rule.then[0]), frozenset(map(name, rule.conditions)), n) for rule, n in rules}


def compare(python, path, layout, support, repeats, options):
    """Prints a line, and returns our time and pyfim's."""
    worker = [python, Path(__file__).with_name("pyfim_worker.py"), path, layout, str(support), str(repeats)]
    peers, runs = [], []
    for _ in range(ROUNDS):
        peers.append(json.loads(subprocess.run(worker, capture_output=True, check=True).stdout))
        runs.append(alone(ours, path, support, repeats, options))
    theirs = {(then.strip(), frozenset(map(str.strip, items)), count) for then, items, count in peers[0]["rules"]}
    seconds, rules = min(runs, key=lambda run: run[0])
    mining, miner = min((taken, name) for peer in peers for name, taken in peer["mining"].items())
    total = min(peer["reading"] for peer in peers) + mining
    print(
        f"{path.name:<18} {support:<7} {len(rules):>8,} rules, the same: {rules == theirs}. rulekit {seconds:.3f} s, "
        f"pyfim's {miner} {total:.3f} s ({mining:.3f} s without reading): {total / seconds:.2f} times as fast",
        flush=True,
    )
    return seconds, total


def command(path, source, folder, *flags):
    """The whole command's exit code, seconds and peak megabytes."""
    words = ["run", path, "--source", source, "--out", Path(folder, "rules.json"), *flags]
    started = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, "-m", "rulekit", *words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - started
    return f"exit {os.waitstatus_to_exitcode(status)}, {seconds:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"


def memory_after_each_run(path, support, runs):
    chain, megabytes = rulekit.Chain([step(support)]), []
    for _ in range(runs):
        chain.run(path, quiet=True)
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        megabytes.append(round(pages * os.sysconf("SC_PAGE_SIZE") / 2**20))
    return megabytes


if __name__ == "__main__":
    given = arguments(__doc__, pyfim={"required": True, "help": "a Python that has pyfim"})
    retail = given.data / "retail.dat.gz"
    with tempfile.TemporaryDirectory() as folder:
        # A child's peak starts from its parent's, so commands are measured while this process is still small.
        print("retail, the whole command:", command(retail, step(0.0005), folder))
        print("retail at support 0, refused:", command(retail, "eclat min_support=0 max_length=none", folder))
        print("retail at support 0.00002, refused:", command(retail, step(0.00002), folder))
        files = [Path(folder, f"{millions}m-lines.csv") for millions in (1, 10)]
        for path, lines in zip(files, (1_000_000, 10_000_000), strict=True):
            alone(write_order_lines, path, lines)
            flags = [word for option, name in ORDERS.items() for word in (f"--{option}", name)]
            print(f"{path.name}, the whole command:", command(path, step(ORDER_SUPPORT), folder, *flags))
        print("MB after each of ten runs:", alone(memory_after_each_run, retail, 0.0005, 10))
        times = [
            compare(given.pyfim, given.data / name, layout, support, REPEATS, {}) for name, layout, support in PUBLIC
        ]
        print(f"geometric mean of the last three: {statistics.geometric_mean(b / a for a, b in times[1:]):.2f}")
        small, large = (compare(given.pyfim, path, "orders", ORDER_SUPPORT, 1, ORDERS)[0] for path in files)
        print(f"ten times the lines take {large / small:.1f} times as long")
