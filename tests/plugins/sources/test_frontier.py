"""The frontier miner, against its definition and the authors' rules."""

import itertools
import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import rulekit
from helpers import component, run, shared
from rulekit import Condition, Rule


def by_definition(frame, weights, target, eta, longest, longest_then=1, allowed=lambda columns: True):
    def sets(size):
        names = [name for name in frame if name != target]
        return [each for count in range(1, size + 1) for each in itertools.combinations(names, count)]

    def rows(columns):
        return frame[list(columns)].all(axis=1).to_numpy()

    def band(rules, floor, then_floor):
        counts = {rule: (weights @ a, weights @ (a & c), weights @ c) for rule, (a, c) in rules.items()}
        for rule, (a, b, c) in counts.items():
            best = max(b2 for a2, b2, c2 in counts.values() if a2 <= max(a, floor) and c2 <= max(c, then_floor))
            if b > 0 and b >= math.floor(Fraction(str(eta)) * int(best) + Fraction(1, 2)):
                yield rule

    def ones(columns):
        return [Condition(name, "==", 1) for name in columns]

    ifs = list(filter(allowed, sets(longest)))
    if target is None:
        pairs = [(a, c) for a in ifs for c in sets(longest_then) if not set(a) & set(c)]
        return set(band({Rule(ones(a), ones(c)): (rows(a), rows(c)) for a, c in pairs}, *[weights.sum() / 10] * 2))
    found = set()
    for label in set(frame[target]):
        of_class = (frame[target] == label).to_numpy()
        rules = {Rule(ones(a), Condition(target, "==", label)): (rows(a), of_class) for a in ifs}
        found |= set(band(rules, math.ceil(weights @ of_class / 10), 0))
    return found


def random_table(seed, columns):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.random((40, columns)) < rng.uniform(0.1, 0.7, columns), columns=list("abcdefgh"[:columns]))
    return frame.astype(int), rng.integers(1, 2 + seed % 3, 40), rng.integers(0, 2 + seed % 2, 40)


@pytest.mark.parametrize(
    ("engine", "seed"), [*(("search", seed) for seed in range(16)), *(("mip", seed) for seed in range(4))]
)
@pytest.mark.slow
def test_both_engines_equal_enumeration(engine, seed):
    frame, weights, labels = random_table(seed, 7 if engine == "search" else 4)
    eta, longest_then = [0.95, 0.7, 1][seed % 3], 1 + seed % 2
    mined = run(frame.assign(y=labels), "y", f"frontier engine={engine} eta={eta}", weights=weights).rules
    assert set(mined) == by_definition(frame.assign(y=labels), weights, "y", eta, 3)
    mined = run(
        frame, None, f"frontier engine={engine} eta={eta} max_length=2 max_then_length={longest_then}", weights=weights
    ).rules
    assert set(mined) == by_definition(frame, weights, None, eta, 2, longest_then)


def test_constraints_move_the_frontier():
    frame, weights, labels = random_table(0, 5)
    frame = frame.assign(y=labels)
    result = run(frame, "y", component("frontier", constraints=lambda v: v.uses("a") + v.uses("b") == 1))
    assert result.stages[0].facts["engine"] == "mip"
    assert set(result.rules) == by_definition(frame, weights, "y", 0.95, 3, allowed=lambda c: ("a" in c) != ("b" in c))
    with pytest.raises(rulekit.InputError, match="not linear"):
        run(frame, "y", component("frontier", constraints=lambda v: v.covered * v.correct <= 3))


@pytest.mark.parametrize("engine", ["search", "mip"])
@pytest.mark.slow
def test_the_authors_haberman_rules(engine):
    mined = run(shared("orl/haberman-train.csv"), "y", f"frontier engine={engine}").rules
    assert len(mined) == 30
    assert set(mined) == set(rulekit.load_rules(shared("orl/haberman-rules.json")))


def test_tic_tac_toe():
    mined = run(shared("table10/tic-tac-toe.csv"), "label", "frontier").rules
    assert Counter(rule.label for rule in mined) == {"yes": 95, "no": 59}
