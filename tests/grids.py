"""Random policies, and brute force on a grid of rows that has one wherever their conditions could tell rows apart.

The columns are cut at 2 and 4, and their ratio at 0.5, 1 and 2. So all lines cross at whole numbers up to 8, and steps
of a quarter reach into every area between them. DuckDB says which rows meet a condition.
"""

import functools
import itertools
from typing import NamedTuple

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

import rulekit
from written import save

AMOUNTS = [None, -8.0, -1.0, -0.75, -0.25, *(np.arange(21) / 4).tolist(), 6.0, 7.0, 8.0, 8.5, 9.0, 12.0, 24.0]
CELLS = {"a": AMOUNTS, "b": AMOUNTS, "c": [None, 1.0, 2.0, 3.0, 4.0, 5.0], "t": [None, "x", "y", "xz", "xq", "q"]}


@functools.cache
def grid():
    return pa.table(dict(zip(CELLS, map(list, zip(*itertools.product(*CELLS.values()), strict=True)), strict=True)))


@functools.cache
def meets(sql):
    query = f"SELECT COALESCE({sql.replace('a / b', 'a / NULLIF(b, 0)')}, false) AS fits FROM rows"
    return duckdb.connect().from_arrow(grid()).query("rows", query).fetchnumpy()["fits"]


class Line(NamedTuple):
    name: str
    tests: tuple
    action: str

    def fits(self, without=None):
        return np.all([meets("true"), *(meets(each) for each in self.tests if each != without)], axis=0)


def random_test(rng, subject):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    if subject == "or":
        return "(" + " OR ".join(random_test(rng, each) for each in rng.choice([*"abct", "a / b"], 2, False)) + ")"
    if subject == "t":
        return "t " + pick("= 'x'", "<> 'y'", "IN ('x', 'y')", "IN ('y', 'xz')", "NOT IN ('x', 'xz')", "IS NULL")
    if subject == "like":
        return "t LIKE 'x%'"
    test = f"{subject} {pick('<', '<=', '>', '>=', '>', '<', '=')} {pick(0.5, 1, 2) if '/' in subject else pick(2, 4)}"
    return pick(*[test] * 8, f"({test} OR {subject} IS NULL)", f"{subject} IS {pick('', 'NOT ')}NULL")


def random_lines(seed, rules=9):
    """And the default's action, which a third of them lack."""
    rng, subjects = np.random.default_rng(seed), [*"aabcctt", "a / b", "a / b", "or", "like"]
    lines = []
    for number in range(1, rules + 1):
        tests = tuple(random_test(rng, each) for each in dict.fromkeys(rng.choice(subjects, rng.integers(1, 5))))
        lines.append(Line(f"R{number}", tests, str(rng.choice(["D", "D", "R", "A"]))))
    return lines, None if seed % 3 == 0 else "A"


def loaded(lines, default, folder, name="policy.csv"):
    rows = [(line.name, " AND ".join(line.tests) or "1 = 1", line.action) for line in lines]
    return rulekit.load_rules(save(folder / name, rows + ([("Z", "ELSE", default)] if default else [])))


def deciders(fits):
    return np.vstack([*fits, meets("true")]).argmax(axis=0)


def actions(lines, default, fits=None):
    return np.array([*(line.action for line in lines), default or ""])[
        deciders(fits or [line.fits() for line in lines])
    ]


def decided_by_duckdb(lines, row):
    """The names of the lines that fit one row, which need not be on the grid."""
    types = {name: pa.string() if name == "t" else pa.float64() for name in CELLS}
    one = pa.table({name: pa.array([row.get(name)], kind) for name, kind in types.items()})
    tests = ", ".join(" AND ".join(line.tests).replace("a / b", "a / NULLIF(b, 0)") or "true" for line in lines)
    (fits,) = duckdb.connect().from_arrow(one).query("rows", f"SELECT {tests} FROM rows").fetchall()
    return [line.name for line, fit in zip(lines, fits, strict=True) if fit]


@functools.cache
def frame():
    return grid().to_pandas()


def predicted(model):
    return pd.Series(model.predict(frame(), unfamiliar="allow")).fillna("").to_numpy(str)
