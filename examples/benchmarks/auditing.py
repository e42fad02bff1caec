"""`audit` and `compare` on long generated files: their peak memory and time, and their counts against pandas."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from common import alone, generated_table

import rulekit

ROWS_A_PART = 250_000
CUTOFF = 50
# Each is an IF, as rulekit and pandas write it, with the old list's class and the new scorecard's points.
RULES = [
    ("x0 > 0.5 AND c0 != a", "x0 > 0.5 and c0 != 'a'", "yes", 28),
    ("x1 < -0.7 AND x2 > 0", "x1 < -0.7 and x2 > 0", "yes", 27),
    ("x3 <= 0", "x3 <= 0", "no", -3),
    ("c1 = b", "c1 == 'b'", "yes", 9),
    ("c1 = b AND x4 > 0", "c1 == 'b' and x4 > 0", "yes", 7),
]
BASE = 37
OLD = "".join(f"IF {text} THEN y = {label}\n" for text, _, label, _ in RULES) + "ELSE y = no"
NEW = "".join(f"IF {text} THEN {points:+}\n" for text, *_, points in RULES)
NEW = f"SCORE y = yes AGAINST no\nBASE {BASE}\n{NEW}ODDS 1 TO 1 AT {CUTOFF}, DOUBLED EVERY 5\nCUTOFF {CUTOFF}"


def save_models(folder):
    for name, text in (("old", OLD), ("new", NEW)):
        (folder / f"{name}.txt").write_text(text)
        chain = rulekit.Chain(f"file path={folder / name}.txt")
        chain.run(generated_table(20_000, 5, 2, seed=10**6), "y", quiet=True).save(folder / f"{name}.json")


def write_rows(rows, path):
    """The counts that pandas finds in them. No part repeats another."""
    counts = Counter()
    for part in range(rows // ROWS_A_PART):
        frame = generated_table(ROWS_A_PART, 5, 2, seed=part)
        days = np.random.default_rng(part).integers(0, 365, len(frame))
        frame["day"] = (np.datetime64("2025-01-01") + days).astype(str)
        frame.to_csv(path, index=False, header=not part, mode="a" if part else "w")
        covers = np.array([frame.eval(test) for _, test, *_ in RULES])
        line = np.where(covers.any(axis=0), covers.argmax(axis=0), len(RULES))
        old = np.array([*(label for *_, label, _ in RULES), "no"])[line]
        new = np.where(BASE + np.array([points for *_, points in RULES]) @ covers >= CUTOFF, "yes", "no")
        for place, fits in enumerate(covers):
            counts["rows", place + 1] += fits.sum()
            counts["hits", place + 1] += (fits & (frame["y"] == "yes")).sum()
        counts.update({("month", month): size for month, size in frame["day"].str[:7].value_counts().items()})
        counts["right"] += (new == frame["y"]).sum()
        for answer in ("no", "yes"):
            moved = (old != new) & (new == answer)
            counts["moved to", answer] += moved.sum()
            counts["now right", answer] += (moved & (frame["y"] == answer)).sum()
        counts["lines"] += (old != new).sum()
    return counts


def reported(folder):
    """The same counts, from what the commands wrote."""
    audit, comparison = (json.loads((folder / name).read_text()) for name in ("audit.json", "comparison.json"))
    counts = Counter({("month", group["group"]): group["rows"] for group in audit["groups"]})
    for rule in audit["rules"]:
        counts["rows", rule["rule"]], counts["hits", rule["rule"]] = rule["rows"], round(rule["rate"] * rule["rows"])
    counts["right"] = round(audit["scores"][0]["value"] * audit["rows"])
    for move in comparison["moves"]:
        counts["moved to", move["new"]], counts["now right", move["new"]] = move["rows"], move["new_right_rows"]
    counts["lines"] = len(pd.read_csv(folder / "changes.csv", usecols=["row"]))
    return counts


def cost_of(folder, command):
    """Peak megabytes, and seconds of processor time."""
    arguments = [sys.executable, "-m", "rulekit", *command.split()]
    process = subprocess.Popen(arguments, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="*", default=[1_000_000, 10_000_000])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        alone(save_models, folder)
        for rows in parser.parse_args().rows:
            expected = alone(write_rows, rows, folder / "rows.csv")
            for command in (
                "audit new.json rows.csv --by day --fail-on-drift --out audit.json",
                "compare old.json new.json rows.csv --out changes.csv --out comparison.json",
            ):
                megabytes, seconds = alone(cost_of, folder, command)
                print(f"{command.split()[0]}, {rows:,} rows: {megabytes:.0f} MB, {seconds:.0f} s of a core", flush=True)
            agree = alone(reported, folder) == expected
            print(f"  {len(expected)} counts {'equal' if agree else 'DIFFER FROM'} those of pandas", flush=True)
