"""Typed rules of every kind for `random_frame`, and plain ways to say what they do."""

import functools

import numpy as np
import pandas as pd

import rulekit
from helpers import covered, random_frame, select

IFS = [
    "colour = red AND size > 5",
    "ratio > 0 AND flag = 1",
    "(size <= 2 OR missing)",
    "colour = red AND size > 8",
    "size > 99",
]


def typed(opening, outcomes, closing):
    return "\n".join(
        [opening, *(f"IF {left} THEN {right}" for left, right in zip(IFS, outcomes, strict=True)), closing]
    )


TEXTS = {
    "set": typed("", ["y = a", "y = b", "y = a", "y = a", "y = b"], ""),
    "list": typed("", ["y = a", "y = b", "y = a", "y = b", "y = b"], "ELSE y = b"),
    "risk": typed("RATE OF y = b AGAINST a", ["80%", "60%", "30%", "20%", "15%"], "ELSE 10%"),
    "card": typed(
        "SCORE y = b AGAINST a\nBASE 48", ["-7", "+9", "+3", "-2", "+4"], "ODDS 1 TO 1 AT 50, DOUBLED EVERY 5"
    ),
    "alerts": typed("FLAG y = b AGAINST a", ["y = b"] * 5, ""),
    "means": typed("MEAN OF y", ["14.5", "12", "8", "9", "1"], "ELSE 10"),
    "number card": typed("SCORE y\nBASE 9.5", ["+3.25", "+2", "-1.5", "+0.1", "+7"], ""),
}
OF_NUMBERS = ("means", "number card")


def rows_for(kind, seed, rows=300):
    """With a weight `w`, a count `n`, and a group `g`."""
    frame, rng = random_frame(seed, rows), np.random.default_rng(seed)
    if kind in OF_NUMBERS:
        frame["y"] = (8 + 4 * (frame["y"] == "a") + frame["size"].fillna(0) / 3 + rng.normal(size=rows)).round(2)
    return frame.assign(
        w=rng.uniform(0.2, 3, rows).round(2), n=rng.integers(0, 4, rows), g=rng.choice(["p", "q"], rows)
    )


@functools.cache
def trained(kind, rows=300, **options):
    return select(rows_for(kind, 0, rows), "y", TEXTS[kind], **options).rules


def without(kind, position):
    """The typed rules, less one."""
    lines = TEXTS[kind].splitlines()
    del lines[[place for place, line in enumerate(lines) if line.startswith("IF")][position]]
    return rulekit.parse_rules("\n".join(lines))


def rows_of_lines(rules, frame):
    """For each rule, and then any default, the rows that it accounts for."""
    covers = [covered(frame, rule.conditions) for rule in rules]
    if rules.ordered:
        covers = [mask & ~np.any(covers[:place], axis=0) for place, mask in enumerate(covers)]
    return [*covers, ~np.any(covers, axis=0)] if rules.decides in ("first", "any") else covers


def outcomes_of_lines(rules, frame):
    """For each line, what each row adds to its rate or mean."""
    if pd.api.types.is_numeric_dtype(frame["y"]):
        return [frame["y"].to_numpy()] * (len(rules) + 1)
    if getattr(rules, "positive", None):
        return [(frame["y"] == rules.positive).to_numpy()] * (len(rules) + 1)
    return [
        (frame["y"] == label).to_numpy() for label in [*(rule.label for rule in rules), getattr(rules, "default", "")]
    ]


def in_small_pieces(monkeypatch):
    monkeypatch.setattr("rulekit.reading.files.CELLS_A_PIECE", 1000)


def assert_same_record(one, other):
    if isinstance(one, dict):
        assert one.keys() == other.keys()
        for key in one.keys() - {"notes"}:
            assert_same_record(one[key], other[key])
    elif isinstance(one, list):
        for pair in zip(one, other, strict=True):
            assert_same_record(*pair)
    else:
        assert one == other or abs(one - other) < 1e-8 * max(abs(one), 1)
