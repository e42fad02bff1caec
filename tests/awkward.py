"""A table and rules that are hard to export: gaps, quotes, tiny numbers, dates, and text that looks like code."""

import numpy as np
import pandas as pd

from helpers import select
from rulekit import Condition, Rule, RuleSet

WORDS = ["<script>alert(1)</script>", "'; --", "=1+1", 'say "hi"', "back\\", "größe", "two words", "100%", "?"]
LABELS = ["</script><b>", "it's", "@sum"]
WORD, TINY = "word'; --\n<script>", '=tiny "x"'


def frame(seed, rows=400):
    rng = np.random.default_rng(seed)
    cells = pd.DataFrame(
        {
            WORD: rng.choice([*WORDS, "", "never seen" if seed else "100%"], rows).astype(object),
            TINY: rng.choice([1e-7, 2e-7, 5e-7, 8e-7, 9e-7, 0.1 + 0.2, 0.3, -999], rows),
            "select": rng.integers(-3, 4, rows).astype(float),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 9, rows), "D"),
            "ok": pd.array(rng.random(rows) < 0.5, "boolean"),
        }
    )
    return cells.mask(rng.random(cells.shape) < 0.15).assign(y=rng.choice(LABELS, rows))


ANTECEDENTS = [
    [Condition(WORD, "==", "'; --"), Condition("ok", "==", True)],
    [Condition(WORD, "in", WORDS[2:5]), Condition(TINY, "<=", 5e-7)],
    [
        Condition(TINY, ">", 2e-7, True),
        Condition(TINY, "<", 9e-7, True),
        Condition("select", "!=", -1),
        Condition("ok", "!=", True),
    ],
    [Condition(TINY, ">=", 0.1 + 0.2)],
    [Condition(WORD, "is missing"), Condition("select", "in", [-2, 0, 3])],
    [Condition(WORD, "not in", WORDS[:5]), Condition("day", "<=", "2024-01-03")],
    [Condition(WORD, "in", [WORDS[0], *WORDS[5:7]], True), Condition("day", ">", "2024-01-06", True)],
    [Condition(WORD, "not in", WORDS[5:8]), Condition(TINY, "is present"), Condition("select", "not in", [0, 1])],
    [Condition("select", "in", [])],
    [Condition(WORD, "!=", "100%"), Condition("day", "==", "2024-01-05")],
]
RULES = RuleSet.from_rules(Rule(each, Condition("y", "==", LABELS[i % 2])) for i, each in enumerate(ANTECEDENTS))


def run(ordered=True):
    return select(frame(0), "y", RULES.as_list(LABELS[2]) if ordered else RULES, missing=["?", "-999"])


def timed_run():
    """Thresholds on the ordered kinds that are neither numbers nor dates, and those rows as an export wants them."""
    rng, sizes = np.random.default_rng(0), ["S", "M", "L", "XL"]
    cells = pd.DataFrame(
        {
            "size": rng.choice(sizes, 80),
            "wait": pd.to_timedelta(rng.integers(0, 60, 80), "h"),
            "clock": [f"{hour:02}:30:00" for hour in rng.integers(0, 24, 80)],
            "month": [f"2024-{month:02}" for month in rng.integers(1, 13, 80)],
            "y": list("abcd") * 20,
        }
    )
    rules = """
        IF size > M AND wait <= "1 day 06:00:00" THEN y = a
        IF "09:30:00" < clock <= "17:30:00" THEN y = b
        IF month > 2024-09 THEN y = c
        ELSE y = d
    """
    return select(cells, "y", rules, order={"size": sizes}), cells.assign(wait=cells["wait"].dt.total_seconds())
