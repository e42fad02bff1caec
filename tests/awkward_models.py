"""Random models of every kind on the awkward table, and a check of an export's answers against `predict`'s."""

import functools
import os

import numpy as np
import pandas as pd
import pytest

import awkward
import rulekit
from helpers import component, run
from rulekit import Condition, Rule, RuleSet

KINDS = ["card", "amounts", "risk", "rates", "means", "alerts", "classes"]
SEEDS = range(int(os.environ.get("RULEKIT_EXPORT_SEEDS", "6")))
GAPS = ["?", "-999"]
NEW = awkward.frame(1, 120).drop(columns="y")
PAIRS = [awkward.LABELS[:2], ['say "no"', "back\\"], [0, 1], [False, True], [0.1, 2.5]]
CONDITIONS = [
    *dict.fromkeys(condition for each in awkward.ANTECEDENTS for condition in each),
    Condition("ok", "is present", or_missing=True),
    Condition("day", "in", ["2024-01-02", "2024-01-05"]),
    Condition(awkward.WORD, "==", "größe", True),
]


def random_rules(rng, count):
    """Some have no condition, and some can never hold."""
    ifs = [rng.choice(CONDITIONS, rng.choice(4, p=[0.05, 0.45, 0.4, 0.1])) for _ in range(count)]
    return RuleSet.from_rules(Rule(list(each), Condition("y", "==", 0)) for each in ifs)


def random_amounts(rng, count):
    """From a few digits, at many scales, to all that a float holds."""
    amounts = rng.normal(size=count) * 10.0 ** rng.choice([-6, 0, 0, 2, 5, 10])
    digits = rng.choice([2, 3, 5, 17])
    return [float(f"{amount:.{digits}g}") for amount in amounts]


def random_model(kind, rng, count, classes):
    rules = random_rules(rng, count)
    positive, negative = (classes[at] for at in rng.permutation(2))
    if kind == "card":
        scale = rng.choice([10, 10, 100, 2000, 10**10])
        odds = rulekit.Odds(tuple(classes), positive, rng.choice([0, 600]).item(), 0.05, rng.choice([5, 7.5]).item())
        base, cutoff = round(odds.score_at(0)), [None, round(odds.score_at(1))][rng.integers(2)]
        return rulekit.Scorecard(rules, rng.integers(-scale, scale, count), base, "y", odds, cutoff)
    if kind == "classes":
        points = rng.integers(-6, 7, (count + 1, len(classes))) * (rng.random((count + 1, len(classes))) < 0.5)
        head_starts = rng.integers(0, 4, len(classes)) * (count % 2)
        return rulekit.ClassScorecard(rules, points[1:], points[0], "y", classes, 7.5, head_starts)
    if kind == "amounts":
        base, *points = random_amounts(rng, count + 1)
        return rulekit.Scorecard(rules, np.array(points), base, "y", floor=base if count % 2 else None)
    if kind == "means":
        return rulekit.MeanList(rules, random_amounts(rng, count + 1), "y")
    if kind == "alerts":
        return rulekit.AlertSet(rules, positive, negative, "y")
    rates = rng.dirichlet([0.5] * len(classes), count + 1)
    labels = [classes[at] for at in rng.integers(0, len(classes), count + 1)] if rng.random() < 0.3 else None
    model = rulekit.RiskList(rules, rates, classes, "y", positive if kind == "risk" else None, labels)
    return model.rounded() if rng.random() < 0.7 else model


@functools.cache
def random_run(kind, seed):
    """Seed 0 gives no rules, and seed 1 gives one. With seed 5, a model that ranks refers some rows."""
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    classes = awkward.LABELS if kind in ("rates", "classes") else PAIRS[seed % len(PAIRS)]
    rows = awkward.frame(0, 120)
    rows["y"] = (
        rng.normal(size=120) if kind in ("amounts", "means") else [classes[at % len(classes)] for at in rows.index]
    )
    model = random_model(kind, rng, seed if seed < 2 else rng.integers(2, 13), classes)
    if seed == 5 and model.ranks:
        counted = through_file(rows, model, missing=GAPS)
        ranks = np.unique(counted.rules.ranks_at(counted.rules.levels(counted.table))).tolist()
        model = model.with_cutoff(ranks[-1] + (len(ranks) == 1), ranks[(len(ranks) - 1) // 2])
    return through_file(rows, model, missing=GAPS)


def banded_run():
    """A list of rates for a number that is cut into three classes."""
    table = rulekit.Table(pd.DataFrame({"score": range(30), "y": range(30)}), "y", cuts={"y": [9.5, 20]})
    rules = RuleSet.from_rules(Rule([Condition("score", ">", low)], table.thens[0]) for low in (20, 9))
    rates = [[0.1, 0.1, 0.8], [0.2, 0.7, 0.1], [1, 0, 0]]
    return through_file(table, rulekit.RiskList(rules, rates, table.classes, "y"), None)


def through_file(rows, model, target="y", **options):
    return run(rows, target, component("file", rules=model), **options)


def answers(model, rows):
    return model.explain(rows).drop(columns=["reason", "unfamiliar"])


def assert_same(given, model, rows, exact_rates=True):
    """`given` has a list for each column. Only what has to be worked out in floats may differ, in the last digits."""
    given = {name: cells for name, cells in given.items() if not name.startswith("ranked_")}  # PMML's own workings
    expected = answers(model.with_reasons(4) if "reason_4" in given else model, rows)
    assert set(given) == set(expected.columns)
    for name in expected:
        wanted = expected[name].tolist()
        if isinstance(model, rulekit.Scorecard) and name.startswith("probability_"):
            assert all(0 < chance < 1 for chance in given[name])
            wanted = pytest.approx(wanted, rel=1e-12, abs=1e-15)
        elif isinstance(model, rulekit.ClassScorecard) and name.startswith("probability_"):
            wanted = pytest.approx(wanted, rel=1e-12, abs=1e-14)
        elif name.startswith("reason_"):  # each engine has its own way to give none
            assert [each if isinstance(each, str) else None for each in given[name]] == wanted, f"{name} of\n{model!r}"
            continue
        elif name.startswith("probability_") and not exact_rates:
            wanted = pytest.approx(wanted, rel=1e-14, abs=0)
        elif isinstance(model, rulekit.Scorecard) and not model.classes and name != "rules":
            largest = abs(model.base) + np.abs(model.points).sum()
            wanted = wanted if largest * 10**model.decimals < 1e14 else pytest.approx(wanted, abs=largest * 1e-15)
        assert given[name] == wanted, f"{name} of\n{model!r}"
