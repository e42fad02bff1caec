"""Seeded random policies and models whose rules have formulas, on rows with gaps, zeros and ties."""

import functools

import numpy as np
import pandas as pd

from helpers import component, run

GAPS = ["?", "-999"]
WORDS = [
    "part",
    "Part-time",
    "partime",
    "a_b",
    "axb",
    "50%",
    "50x!",
    "größe",
    "GRÖSSER",
    "[a]*?",
    "back\\",
    "it's",
    "?",
]
KINDS = {
    "a": "integer", "b": "integer", "x": "double", "z": "decimal", "word": "loose", "other": "text", "ok": "boolean",
    "day": "date", "start": "timestamp", "clock": "time", "shut": "time", "zip": "integer",
}  # fmt: skip
"""Of each column, as `Database.store` takes them."""

EITHER = [
    "a > 2 OR word = 'part'",
    "(a < 0 AND (b = 1 OR x IS NULL)) OR other IN ('partime', 'a_b')",
    "NOT (x > 0.3 AND word <> 'axb')",
    "(a > 0 OR b > 0) IS NOT TRUE",
    "word = 'part' OR ok",
]
ARITHMETIC = [
    "a / b > 0.5",
    "a / b IS NULL",
    "a / b = 1.5 OR a / b IS NULL",
    "a - (b - x) <= 0.3",
    "x + z <= 0.3",
    "a * 1.1 >= b * 2.2",
    "1 / x * a >= 10",
    "ABS(a - b) IN (1, 3)",
    "(a + b) * x NOT IN (0, 0.6)",
    "COALESCE(x, z, 0) > 0.1",
    "NULLIF(a, b) < 1",
    "-a > b / (x - z)",
    "a <> b",
    "x = z",
    "(a > b) IS NOT TRUE",
]
PATTERNS = [
    "word LIKE 'part%'",
    "word LIKE '%ime'",
    "word NOT LIKE '%ar%'",
    "word ILIKE 'PART%'",
    "other ILIKE 'grö%'",
    "LOWER(word) = 'part'",
    "word LIKE '50!%' ESCAPE '!'",
    "word LIKE '%!'",
    "word LIKE '[a]*?'",
    "other LIKE '%k\\'",
    "other LIKE 'it''s'",
]
WILD_PATTERNS = ["word LIKE 'a_b'", "word LIKE 'P%t_m%e'", "other NOT LIKE 'gr__e'"]
SAME_TEXTS = ["word = other", "word <> other"]
ORDERED_TEXTS = ["word < other", "word >= 'a_b'"]
MOMENTS = [
    "start - day > 0.5",
    "DATEDIFF('day', day, start) = 1",
    "DATEDIFF('day', start, '1970-01-02') >= 2",
    "day + 1 <= start",
    "COALESCE(start, day) > '2024-03-10'",
    "start - day = 1",
    "clock < shut",
    "ok + a > 1",
]
IN_PMML = [*EITHER, *ARITHMETIC, *PATTERNS, *WILD_PATTERNS, *SAME_TEXTS]
ACTIONS = ["DECLINE", "REFER", "R&D's <desk>", "NULL"]


def rows(seed, count=150):
    """Some moments lie before 1970, a microsecond from midnight, or in the hour that New York skips."""
    rng = np.random.default_rng(seed)

    def cells(values, dtype=None):
        return pd.Series([values[at] for at in rng.integers(len(values), size=count)], dtype=dtype).mask(
            rng.random(count) < 0.12
        )

    days = ["1969-12-30", "1969-12-31", "2024-03-09", "2024-03-10", "2024-03-11"]
    times = ["00:00:00", "02:30:00", "12:00:00", "12:00:00.000001", "23:59:59.999999"]
    moments = [pd.Timestamp(f"{day} {time}") for day in days for time in times]
    return pd.DataFrame(
        {
            "a": cells([-999, -2, -1, 0, 1, 2, 3, 4, 6], "Int64"),
            "b": cells([-2, 0, 0, 1, 2, 3], "Int64"),
            "x": cells([0.0, 0.1, 0.2, 0.3, -0.7, 1 / 3]),
            "z": cells([0.0, 0.1, 0.2, 0.3]),
            "word": cells(WORDS if seed == 0 else [*WORDS, "PART", "Partime", "AXB"], object),
            "other": cells(WORDS if seed == 0 else [*WORDS, "PARTIME"], object),
            "ok": cells([True, False], "boolean"),
            "day": cells(list(map(pd.Timestamp, days))),
            "start": cells(moments),
            "clock": cells(times, object),
            "shut": cells(times, object),
            "zip": cells([100, 1230, 1231, 2100], "Int64"),
        }
    )


TRAINING, NEW = rows(0).assign(y=["no", "no", "yes"] * 50), rows(1)


def from_text(text, target="y", **options):
    return run(
        TRAINING if target else TRAINING.drop(columns="y"),
        target,
        component("file", rules=text),
        missing=GAPS,
        **options,
    )


def policy_of(conditions, actions, default="APPROVE", target="y"):
    """A run of a sheet whose rules have the ids P1, P2 and so on."""
    lines = [*zip(conditions, actions, strict=True), *([("ELSE", default)] if default else [])]
    sheet = pd.DataFrame(lines, columns=["if", "action"], index=[f"P{at + 1}" for at in range(len(lines))])
    return from_text(sheet.assign(owner="Credit").to_csv(index_label="id"), target)


@functools.cache
def each_alone(*conditions):
    """A policy for each condition, which decides some new rows and not all."""
    results = [policy_of([condition], ["DECLINE"]) for condition in conditions]
    for condition, result in zip(conditions, results, strict=True):
        assert set(result.rules.predict(NEW)) == {"DECLINE", "APPROVE"}, condition
    return results


def random_policy(seed, conditions, target="y"):
    """With an odd seed, it has no default."""
    rng = np.random.default_rng(seed)
    ifs = [" AND ".join(f"({each})" for each in rng.choice(conditions, 2)) for _ in range(6)]
    return policy_of(ifs, rng.choice(ACTIONS, len(ifs)).tolist(), None if seed % 2 else "APPROVE", target)


@functools.cache
def derived_card(pattern="word ILIKE 'part%'"):
    """A scorecard with ids, on named columns. Its text is not exact."""
    derive = {"ratio": "a / b", "twice": "a / b * 2 + x", "either": "a > 2 OR word = 'partime'", "fits": pattern}
    card = """SCORE y = yes AGAINST no
        BASE 3
        R1: IF 0.5 < ratio <= 2 THEN +4
        "R 2": IF (twice < 0 OR missing) AND x > 0 THEN -2
        R3: IF either = false THEN +7
        IF fits = true THEN -1
        ODDS 1 TO 1 AT 5, DOUBLED EVERY 3"""
    return from_text(card, derive=derive)


def expected(result, new=NEW):
    """The columns of `predict`, with None for a missing cell."""
    answers = result.rules.explain(new).drop(columns=["reason", "unfamiliar"]).astype(object)
    return answers.where(answers.notna(), None).to_dict("list")
