"""orl beside CORELS: proving optima, and finding good lists. Then two runs that have no peer.

rulekit's times run from a DataFrame to the finished list, mining included, as CORELS's do.
"""

import os
import statistics
import subprocess
from pathlib import Path

import pandas as pd
from common import arguments, peak_megabytes, timed

import rulekit

TO_PROVE = [
    ("compas", 0.02),
    ("compas", 0.015),
    ("car", 0.04),
    ("mammo", 0.005),
    ("crx", 0.03),
    ("wisconsin", 0.015),
    ("adult", 0.03),
]
TO_FIND = [
    ("compas", 0.001, 2344.284),
    ("car", 0.005, 110.48),
    ("adult", 0.002, 8560.104),
    ("mushroom", 0.002, 81.24),
    ("wisconsin", 0.003, 26.388),
    ("compas", 0.005, 2461.14),
]
SETTINGS = arguments(__doc__, corels_python={"help": "a Python that has CORELS; without one, only rulekit runs"})
REGISTRY = rulekit.Registry.discover()


def ours(name, c, options="", threads="", repeats=1):
    """On CORELS's pool: each column, its negation and each pair of those, covering 1% to 99% of rows."""
    os.environ["RULEKIT_THREADS"] = threads
    frame = pd.read_csv(SETTINGS.data / f"corels/{name}.csv")
    selectors = [
        "filter min_coverage=0.01 max={coverage=0.99}",
        f"orl rule_penalty={c * len(frame)} condition_penalty=0 {options}",
    ]
    chain = rulekit.Chain("eclat min_support=0 min_confidence=0 max_length=2", selectors, registry=REGISTRY)
    run, seconds = timed(lambda: chain.run(frame, "y", quiet=True), repeats)
    return run.stages[-1].facts, seconds


def corels(name, c, nodes):
    if not SETTINGS.corels_python:
        return float("nan"), float("nan")
    arguments = [Path(__file__).with_name("corels_worker.py"), SETTINGS.data / f"corels/{name}.csv", c, nodes]
    printed = subprocess.run([SETTINGS.corels_python, *map(str, arguments)], capture_output=True, text=True, check=True)
    return tuple(map(float, printed.stdout.split()[-2:]))


ours("adult", 0.05, "time_limit=60")  # compiles
ratios = []
for name, c in TO_PROVE:
    optimum, peer = corels(name, c, 2_000_000_000)
    (facts, one), (same, every) = (ours(name, c, "effort=prove", threads, 5) for threads in ("1", ""))
    assert facts == same and facts["status"] == "optimal"
    ratios.append((peer / one, peer / every))
    print(
        f"prove {name:<9} c={c:<5} optimum {facts['objective']:.3f}, CORELS {optimum:.3f} in {peer:.1f} s | "
        f"one thread {1000 * one:.0f} ms ({peer / one:.0f}x), all {1000 * every:.0f} ms ({peer / every:.0f}x)",
        flush=True,
    )
one, every = map(statistics.geometric_mean, zip(*ratios, strict=True))
print(f"geometric mean: {one:.0f}x on one thread, {every:.0f}x on all; peak {peak_megabytes():.0f} MB")

for name, c, known in TO_FIND:
    (theirs, peer), (facts, seconds) = corels(name, c, 1_000_000), ours(name, c)
    print(
        f"find {name:<9} c={c:<5} {facts['objective']:.3f} ({facts['status']}) in {seconds:.2f} s | "
        f"best known {known} | CORELS {theirs:.3f} in {peer:.1f} s | time ratio {seconds / peer:.2f}",
        flush=True,
    )

facts, seconds = ours("compas", 0.01, "effort=prove time_limit=600")
print(
    f"compas c=0.01: {facts['objective']:.2f}, bound {facts['lower_bound']:.2f}, {facts['status']} in {seconds:.1f} s"
)

source = f"file path='{SETTINGS.data / 'orl/tic-tac-toe-rules.json'}'"
for formulation in ("compact", "paper"):
    selector = f"orl rule_penalty={1 / 13} condition_penalty={1 / 13} formulation={formulation} effort=prove"
    run = rulekit.Chain(source, selector).run(SETTINGS.data / "orl/tic-tac-toe-train.csv", "y", quiet=True)
    facts, with_defaults = run.stages[-1].facts, len(run.candidates) + 2
    print(
        f"{formulation} MIP on tic-tac-toe: {len(run.table) + with_defaults / 13 - facts['objective']:.5f} in the "
        f"paper's terms, {facts['status']} in {run.stages[-1].seconds:.2f} s"
    )
