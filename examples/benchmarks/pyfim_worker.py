"""Run by baskets.py under a Python that has pyfim: prints the best times of reading and of each miner, and the rules.

The garbage collector is off, which halves the time that Python takes to hand pyfim its baskets.
"""

import csv
import gc
import gzip
import json
import sys
import time

import fim


def baskets_of(path, layout):
    with (gzip.open if path.endswith(".gz") else open)(path, "rt", newline="") as file:
        if layout == "spaces":
            return [line.split() for line in file]
        if layout == "commas":
            return [line.rstrip("\n").split(",") for line in file]
        rows = csv.reader(file)
        names = next(rows)
        if layout == "table":
            items = [{} for _ in names]  # each is made once, which is quicker than for each cell
            return [
                [
                    known.get(cell) or known.setdefault(cell, f"{name} = {cell}")
                    for name, known, cell in zip(names, items, row, strict=False)
                    if cell
                ]
                for row in rows
            ]
        orders = {}
        for order, item, _ in rows:
            orders.setdefault(order, []).append(item)
        return list(orders.values())


def best(function, repeats):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - started)
    return result, min(times)


gc.disable()
path, layout, support, repeats = sys.argv[1], sys.argv[2], float(sys.argv[3]), int(sys.argv[4])
baskets, reading = best(lambda: baskets_of(path, layout), repeats)
options = {"target": "r", "supp": 100 * support, "conf": 50, "zmin": 2, "zmax": 5, "mode": "o", "report": "a"}
seconds = {}
for miner in (fim.eclat, fim.fpgrowth, fim.apriori):
    rules, seconds[miner.__name__] = best(lambda miner=miner: miner(baskets, **options), repeats)
json.dump({"reading": reading, "mining": seconds, "rules": rules}, sys.stdout)
