"""Both engines against every possible list, on seeded random problems with mixed options."""

import itertools
import math

import numpy as np
import pytest

import rulekit
from helpers import component, covered, random_frame, run, select


def random_problem(seed, candidates):
    rng = np.random.default_rng(seed)
    classes = int(rng.integers(2, 4))
    frame = random_frame(seed, rows=int(rng.integers(12, 150)), classes=classes)
    mined = run(frame, "y", "eclat max_length=2 min_confidence=0.3 min_support=0.04 negations=true").rules
    drawn = list(mined.take(rng.choice(len(mined), candidates + 1, replace=False)))
    weights = [np.ones(len(frame)), rng.integers(1, 6, len(frame)), rng.random(len(frame)) + 0.1][seed % 3]
    possible = {
        "class_weight": {"a": float(rng.choice([0.3, 2, 5]))},
        "column_penalty": {"size": float(rng.choice([1, 4])), "colour": 0.5},
        "length_penalty": {1: 1.5, 2: float(rng.choice([0.5, 10]))},
        "max_rules": int(rng.integers(1, 4)),
        "pinned": rulekit.RuleSet.from_rules(drawn[-1:]),
        "max_false_positive_rate": float(rng.choice([0, 0.15, 0.4])),
        "min_recall": float(rng.choice([0.2, 0.5, 0.9])),
    }
    options = {name: value for name, value in possible.items() if rng.random() < 0.3}
    if options.keys() & {"max_false_positive_rate", "min_recall"}:
        options["positive"] = "b"
    options |= {"rule_penalty": rng.choice([0, 0.1, 1 / 3, 2]), "condition_penalty": rng.choice([0, 0.05, 0.5])}
    return frame, weights, drawn[:-1], options


class Definition:
    """The objective as the docs define it."""

    def __init__(self, frame, weights, rules, options):
        self.labels, self.weights, self.rules, self.options = (frame["y"].to_numpy(str), weights, rules, options)
        self.pinned = list(options.get("pinned", []))
        self.masks = {rule: covered(frame, rule.conditions) for rule in rules + self.pinned}
        self.costs = weights * [options.get("class_weight", {}).get(label, 1) for label in self.labels]

    def score(self, rules, default):
        options, predicted = self.options, np.full(len(self.labels), default)
        for rule in reversed(rules):
            predicted[self.masks[rule]] = rule.label
        actual, called = self.labels == "b", predicted == "b"
        if (
            len(rules) > options.get("max_rules", math.inf)
            or np.average(called[~actual], weights=self.weights[~actual])
            > options.get("max_false_positive_rate", 1) + 1e-12
            or np.average(called[actual], weights=self.weights[actual]) < options.get("min_recall", 0) - 1e-12
        ):
            return math.inf
        columns = {condition.column for rule in rules for condition in rule.conditions}
        return (
            self.costs[predicted != self.labels].sum()
            + sum(options["rule_penalty"] + options["condition_penalty"] * rule.length for rule in rules)
            + sum(cost for name, cost in options.get("column_penalty", {}).items() if name in columns)
            + sum(cost for limit, cost in options.get("length_penalty", {}).items() if len(rules) > limit)
        )

    def optimum(self, longest):
        lists = (each for size in range(longest + 1) for each in itertools.permutations(self.rules, size))
        return min(self.score([*self.pinned, *each], default) for each in lists for default in set(self.labels))


def check(seed, candidates, longest, **engine):
    frame, weights, rules, options = random_problem(seed, candidates)
    if longest < candidates:
        options["max_rules"] = min(options.get("max_rules", longest), longest)
    definition = Definition(frame, weights, rules, options)
    optimum = definition.optimum(longest)

    def solve(**budget):
        orl = component("orl", **options, **engine, **budget)
        return select(frame, "y", rulekit.RuleSet.from_rules(rules), orl, weights=weights, seed=seed)

    if optimum == math.inf:
        with pytest.raises(rulekit.InputError, match="can meet the limits"):
            solve(effort="prove")
        return
    result = solve(effort="prove")
    facts = result.stages[-1].facts
    assert facts["status"] == "optimal"
    assert facts["objective"] == facts["lower_bound"] == pytest.approx(optimum)
    assert definition.score(list(result.rules), result.rules.default) == pytest.approx(optimum)
    assert list(result.rules)[: len(definition.pinned)] == definition.pinned
    if "positive" not in options:  # with next to no budget, the bound must still hold
        facts = solve(effort=1e-6).stages[-1].facts
        assert facts["lower_bound"] - 1e-9 <= optimum <= facts["objective"] + 1e-9


@pytest.fixture
def no_head_start(monkeypatch):
    """Without local search, the engine must find the best list as well as prove it."""
    from rulekit_plugins.selectors.orl.search.local import LocalSearch

    improve = LocalSearch.improve
    monkeypatch.setattr(LocalSearch, "improve", lambda self, rounds, share=1: improve(self, 1, share=0))


@pytest.mark.parametrize("seed", range(40))
def test_search(seed):
    check(seed, 5, 5, engine="search")


@pytest.mark.parametrize("seed", range(40, 160))
@pytest.mark.usefixtures("no_head_start")
def test_branch_and_bound_alone(seed):
    check(seed, *[(6, 6), (18, 3), (40, 2)][seed // 3 % 3], engine="search")


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.usefixtures("no_head_start")
def test_compact_mip(seed):
    check(seed, 5, 5, engine="mip")


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.usefixtures("no_head_start")
def test_paper_mip(seed):
    check(seed, 3, 3, formulation="paper")


@pytest.mark.parametrize("seed", range(15))
def test_local_search_alone_finds_the_optimum(seed, monkeypatch):
    from rulekit_plugins.selectors.orl.search.proof import Prover

    monkeypatch.setattr(Prover, "run", lambda self, budget: None)
    frame, weights, rules, options = random_problem(seed, 5)
    options = {name: value for name, value in options.items() if name != "min_recall"}
    options["max_false_positive_rate"], options["positive"] = 1.0 if "pinned" in options else 0.3, "b"
    result = select(frame, "y", rulekit.RuleSet.from_rules(rules), component("orl", **options), weights=weights)
    optimum = Definition(frame, weights, rules, options).optimum(5)
    assert result.stages[-1].facts["objective"] == pytest.approx(optimum)
