"""`segments` on generated tables: how often it finds five planted groups, and how often it reports pure noise."""

import argparse
import itertools
import time
from typing import NamedTuple

import numpy as np
import pandas as pd

import rulekit

SOURCES = {
    "boost": "boost",
    "eclat": "eclat thresholds=true max_length=2 min_confidence=0 min_support=0.002",
    "trees": "trees",
}
SAME_GROUP = 0.5  # the Jaccard overlap above which a segment counts as having found a planted group


def columns(rows, rng):
    """30 columns: 12 numbers, 8 nominal ones, 4 flags, and near copies of 6 that the groups use."""
    frame = pd.DataFrame({f"x{i}": rng.normal(size=rows).round(3) for i in range(12)})
    for i in range(8):
        frame[f"c{i}"] = rng.choice(list("abcdef")[: 3 + i % 4], rows)
    for i in range(4):
        frame[f"f{i}"] = (rng.random(rows) < 0.3).astype(int)
    for name in ("x0", "x1", "x2"):
        frame[f"{name}_copy"] = (frame[name] + 0.2 * rng.normal(size=rows)).round(3)
    for name in ("c0", "c1", "f0"):
        frame[f"{name}_copy"] = frame[name].where(rng.random(rows) > 0.05, rng.permutation(frame[name]))
    return frame


GROUPS = {
    "pairs": [
        "x0 > 0.7 and c0 == 'a'",
        "x1 < -0.7 and f0 == 1",
        "c1 == 'b' and c2 == 'a'",
        "x2 > 0.7 and x3 > 0.7",
        "c3 == 'c' and f1 == 1",
    ],
    "mixed": [
        "x0 > 1.3",
        "c3 == 'a' and f0 == 1",
        "x1 < 0 and x2 > 0.5 and c0 == 'b'",
        "c1 == 'a' and x4 > 1.1",
        "c2 in ('a', 'b') and x5 < -1",
    ],
    "shared": [
        "f0 == 1 and x0 > 1",
        "f0 == 1 and c3 == 'a'",
        "f0 == 1 and x1 < -1",
        "x2 > 0.7 and c0 == 'a'",
        "x2 > 0.7 and c1 == 'a'",
    ],
    "wide": [
        "x0 > 0 and c0 == 'a'",
        "x0 > 0.3 and x1 > 0.3",
        "f0 == 1 and x2 < 0",
        "c1 == 'a' and x3 > 0",
        "c3 == 'a' and x4 > -0.5",
    ],
}


class Design(NamedTuple):
    groups: str | None
    rows: int
    target: str
    base: float = 0.1
    effects: tuple = (0,) * 5  # the groups' rates, or what each adds to a number or to its log
    weights: str | None = None
    sources: tuple = ("boost",)


ALL, FOR_NUMBERS = tuple(SOURCES), ("boost", "trees")
PLANTED = {
    "pairs, 10% to 45%": Design("pairs", 5000, "class", 0.1, (0.45,) * 5, sources=ALL),
    "pairs, weak: 10% to 30%": Design("pairs", 10_000, "class", 0.1, (0.3,) * 5),
    "pairs, 2,000 rows: 10% to 65%": Design("pairs", 2000, "class", 0.1, (0.65,) * 5),
    "pairs, rare: 1% to 12%": Design("pairs", 20_000, "class", 0.01, (0.12,) * 5),
    "pairs, a number": Design("pairs", 5000, "normal", effects=(1,) * 5, sources=FOR_NUMBERS),
    "pairs, a skewed number": Design("pairs", 5000, "skewed", effects=(1.5,) * 5),
    "pairs, survey weights": Design("pairs", 10_000, "class", 0.1, (0.5,) * 5, "survey"),
    "1 to 3 conditions, unequal rates": Design("mixed", 10_000, "class", 0.08, (0.35, 0.6, 0.5, 0.7, 0.4)),
    "1 to 3 conditions, a number": Design("mixed", 10_000, "normal", effects=(0.8, 2, 1, 1.5, 1)),
    "groups that share conditions": Design("shared", 10_000, "class", 0.1, (0.5,) * 5, sources=ALL),
    "wide groups that overlap": Design("wide", 10_000, "class", 0.05, (0.6,) * 5),
}
NOISE = {
    "even classes": Design(None, 2000, "class", 0.5, sources=ALL),
    "200 rows": Design(None, 200, "class", 0.3),
    "a class of 1%": Design(None, 5000, "class", 0.01, sources=ALL),
    "five classes": Design(None, 2000, "classes"),
    "a number": Design(None, 2000, "normal"),
    "a skewed number": Design(None, 2000, "skewed", sources=FOR_NUMBERS),
    "a number that is mostly 0": Design(None, 2000, "mostly zero"),
    "class weights": Design(None, 2000, "class", 0.03, weights="class"),
    "survey weights": Design(None, 2000, "class", 0.1, weights="survey"),
    "survey weights, a skewed number": Design(None, 2000, "skewed", weights="survey"),
}


def generated(design, seed):
    """The table, and the rows of each planted group. A row in several groups takes the largest effect."""
    rng = np.random.default_rng(seed)
    frame, rows = columns(design.rows, rng), design.rows
    groups = [frame.eval(text).to_numpy() for text in GROUPS.get(design.groups, [])]
    effect = np.max([np.zeros(rows), *(group * each for group, each in zip(groups, design.effects, strict=False))], 0)
    frame["y"] = {
        "class": lambda: np.where(rng.random(rows) < np.maximum(effect, design.base), "yes", "no"),
        "classes": lambda: rng.choice(list("vwxyz"), rows, p=[0.5, 0.3, 0.1, 0.08, 0.02]),
        "normal": lambda: effect + rng.normal(size=rows),
        "skewed": lambda: np.exp(effect + 1.5 * rng.normal(size=rows)),
        "mostly zero": lambda: (rng.random(rows) < 0.05) * rng.lognormal(0, 1.5, rows),
    }[design.target]()
    weights = {
        None: lambda: None,
        "class": lambda: np.where(frame["y"] == "yes", 1 / design.base, 1),
        "survey": lambda: rng.lognormal(0, 0.5, rows) * np.where(frame["c4"] == "a", 4, 1),
    }[design.weights]()
    return rulekit.Table(frame, "y", weights=weights), groups


def jaccard(first, second):
    return (first & second).sum() / (first | second).sum()


def planted(design, source, seed):
    """How many groups are among the first six segments, how many segments there are, and their largest overlap."""
    table, groups = generated(design, seed)
    step = "segments positive=yes" if design.target == "class" else "segments"
    masks = table.coverage(rulekit.Chain(SOURCES[source], step).run(table, seed=seed, quiet=True).rules).matrix()
    found = sum(any(jaccard(mask, group) > SAME_GROUP for mask in masks[:6]) for group in groups)
    return found, len(masks), max(itertools.starmap(jaccard, itertools.combinations(masks, 2)), default=0)


def noise(design, source, seed):
    """How many segments it reports, looking both ways."""
    step = "segments" if design.target == "classes" else "segments direction=both"
    return len(rulekit.Chain(SOURCES[source], step).run(generated(design, seed)[0], seed=seed, quiet=True).rules)


def noise_baskets(seed):
    """The same for 60 items that are bought independently."""
    rng = np.random.default_rng(seed)
    baskets = pd.DataFrame(rng.random((3000, 60)) < 0.4 / np.arange(1, 61) ** 0.7).add_prefix("item")
    return len(rulekit.Chain("eclat min_support=0.001 min_confidence=0", "segments").run(baskets, quiet=True).rules)


def cases(designs, only):
    named = [(f"{name} ({source})", design, source) for name, design in designs.items() for source in design.sources]
    return [case for case in named if only in case[0]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000, help="defaults were tuned on seeds below 100")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--only", default="", help="run the designs whose line holds this text")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.runs)
    for name, design, source in cases({f"planted: {name}": each for name, each in PLANTED.items()}, options.only):
        started = time.process_time()
        found, segments, overlap = np.array([planted(design, source, seed) for seed in seeds]).T
        print(
            f"{name}: all five in {(found == 5).sum()} of {len(seeds)} runs, {found.mean():.2f} found and "
            f"{segments.mean():.2f} segments a run, overlap at most {overlap.max():.2f}, "
            f"{(time.process_time() - started) / len(seeds):.2f} s of CPU a run",
            flush=True,
        )
    for name, design, source in cases({f"noise: {name}": each for name, each in NOISE.items()}, options.only):
        print(
            f"{name}: nothing in {sum(not noise(design, source, seed) for seed in seeds)} of {len(seeds)}", flush=True
        )
    if options.only in "noise: baskets (eclat)":
        print(f"noise: baskets (eclat): nothing in {sum(not noise_baskets(seed) for seed in seeds)} of {len(seeds)}")
