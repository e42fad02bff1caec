"""Both engines against every possible list, on seeded random problems with mixed options."""

import collections
import itertools
import math

import numpy as np
import pandas as pd
import pytest

import rulekit
from helpers import component, covered, random_frame, run, select
from rulekit_plugins.selectors.orl.search import local, proof, tree
from tiers import first_quick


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
    if rng.random() < 0.5:
        options["min_captured"] = math.ceil(rng.choice([0.04, 0.1, 0.2]) * weights.sum())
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
        reaching = np.ones(len(predicted), bool)
        for position, rule in enumerate(rules):
            captured = self.masks[rule] & reaching
            if position >= len(self.pinned) and self.weights[captured].sum() < options.get("min_captured", 0):
                return math.inf
            predicted[captured], reaching = rule.label, reaching & ~captured
        actual, called = self.labels == "b", predicted == "b"
        if (
            len(rules) > options.get("max_rules", math.inf)
            or np.average(called[~actual], weights=self.weights[~actual])
            > options.get("max_false_positive_rate", 1) + 1e-12
            or np.average(called[actual], weights=self.weights[actual]) < options.get("min_recall", 0) - 1e-12
        ):
            return math.inf
        return self.costs[predicted != self.labels].sum() + self.penalties(rules)

    def penalties(self, rules):
        options, columns = self.options, {condition.column for rule in rules for condition in rule.conditions}
        return (
            sum(options["rule_penalty"] + options["condition_penalty"] * rule.length for rule in rules)
            + sum(cost for name, cost in options.get("column_penalty", {}).items() if name in columns)
            + sum(cost for limit, cost in options.get("length_penalty", {}).items() if len(rules) > limit)
        )

    def optimum_by_subsets(self):
        """Without limits, the best order of a set of rules is the best of all but one of them, and then that one."""
        rules, options = self.rules, self.options
        reaching, errors = np.ones(len(self.labels), bool), 0
        for rule in self.pinned:
            errors += self.costs[reaching & self.masks[rule] & (self.labels != rule.label)].sum()
            reaching &= ~self.masks[rule]
        masks = np.array([self.masks[rule] for rule in rules])
        wrong = masks * self.costs * np.array([self.labels != rule.label for rule in rules])
        by_default = self.costs * np.array([self.labels != label for label in set(self.labels)])
        level, best = {frozenset(): errors}, math.inf
        for _ in range(options.get("max_rules", len(rules) + len(self.pinned)) - len(self.pinned) + 1):
            deeper = collections.defaultdict(lambda: math.inf)
            for chosen, errors in level.items():
                left = reaching & ~masks[list(chosen)].any(axis=0)
                penalties = self.penalties([*self.pinned, *(rules[index] for index in chosen)])
                best = min(best, errors + penalties + (by_default @ left).min())
                large, added = masks @ (self.weights * left) >= options.get("min_captured", 0), wrong @ left
                for index in set(np.flatnonzero(large).tolist()) - chosen:
                    deeper[chosen | {index}] = min(deeper[chosen | {index}], errors + added[index])
            level = deeper
        return best

    def optimum(self, longest):
        if "positive" not in self.options and longest == len(self.rules):
            return self.optimum_by_subsets()
        lists = (each for size in range(longest + 1) for each in itertools.permutations(self.rules, size))
        return min(self.score([*self.pinned, *each], default) for each in lists for default in set(self.labels))


def check(seed, candidates, longest, **engine):
    frame, weights, rules, options = random_problem(seed, candidates)
    if longest < candidates:
        options["max_rules"] = min(options.get("max_rules", longest), longest)
    check_problem(frame, weights, rules, options, longest, seed, **engine)


def check_problem(frame, weights, rules, options, longest, seed, **engine):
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


def check_long_list(seed):
    """Overlapping rules that are all of some use, so that the best list is long and min_captured often binds."""
    rng = np.random.default_rng(seed)
    count, rows, classes = 9, 90, np.array(["a", "b", "c"][: 2 + seed % 2])
    cells, labels = rng.random((rows, count)) < rng.uniform(0.1, 0.45, count), rng.choice(classes, count)
    noisy = rng.choice(classes, rows)
    truth = np.where(cells.any(axis=1) & (rng.random(rows) > 0.15), labels[cells.argmax(axis=1)], noisy)
    # The last two rules are the first two, widened to more rows that they get right: they dominate them.
    cells[:, -2:] = cells[:, :2] | (truth[:, None] == labels[:2]) & (rng.random((rows, 2)) < 0.15)
    labels[-2:] = labels[:2]
    frame = pd.DataFrame(cells.astype(int)).add_prefix("x").assign(y=truth)
    rules = rulekit.parse_rules("\n".join(f"IF x{index} = 1 THEN y = {label}" for index, label in enumerate(labels)))
    options = {
        "rule_penalty": rng.choice([0.3, 1, 2]),
        "condition_penalty": 0,
        "min_captured": rng.choice([0, 6, 9, 12]),
    }
    if rng.random() < 0.3:
        options["class_weight"] = {"a": 1.5}
    check_problem(frame, np.ones(rows), list(rules), options, count, seed, engine="search")


@pytest.fixture
def no_head_start(monkeypatch):
    """Without local search, the engine must find the best list as well as prove it."""
    improve = local.LocalSearch.improve
    monkeypatch.setattr(local.LocalSearch, "improve", lambda self, *_, **__: improve(self, 1, share=0))


def record_calls(monkeypatch, owner, name):
    """A list that gains the arguments and the result of each call."""
    calls, function = [], getattr(owner, name)

    def recording(*arguments):
        calls.append((arguments, function(*arguments)))
        return calls[-1][1]

    monkeypatch.setattr(owner, name, recording)
    return calls


@pytest.fixture
def as_if_hard(monkeypatch):
    """Every pass is expected to be long, so it is split into tasks and uses the bound from pairs."""
    monkeypatch.setattr(proof.Prover, "_expected_work", lambda self, ceiling: 1e12)
    monkeypatch.setattr(proof, "_PAIRS_PAY", 10**9)


@pytest.mark.parametrize("seed", first_quick(range(40), 12))
def test_search(seed):
    check(seed, 5, 5, engine="search")


@pytest.mark.parametrize("seed", first_quick(range(40, 160), 18))
@pytest.mark.usefixtures("no_head_start")
def test_branch_and_bound_alone(seed):
    check(seed, *[(6, 6), (18, 3), (40, 2)][seed // 3 % 3], engine="search")


@pytest.mark.parametrize("seed", first_quick(range(60), 10))
@pytest.mark.usefixtures("no_head_start")
def test_branch_and_bound_on_long_lists(seed):
    check_long_list(seed)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.usefixtures("no_head_start", "as_if_hard")
@pytest.mark.slow
def test_a_proof_in_many_tasks_and_with_pairs(threads, monkeypatch):
    monkeypatch.setenv("RULEKIT_THREADS", str(threads))
    calls = record_calls(monkeypatch, tree, "explore")
    for seed in range(100 + 100 * threads, 112 + 100 * threads):
        check(seed, *((6, 6), (18, 3))[seed % 2], engine="search")
        check_long_list(seed)
    finds = [arguments for arguments, outcome in calls if outcome.verdict == tree.FOUND]
    assert any(task.first > 0 and pairs.bound > 0 for _, _, pairs, _, _, task, *_ in finds)
    assert {rows.min_captured > 0 for rows, *_ in finds} == {False, True}


@pytest.mark.parametrize("seed", first_quick(range(500, 512), 3))
def test_local_search_on_a_working_set(seed, monkeypatch):
    monkeypatch.setattr(local, "_FEWEST_WORKING", 12)
    monkeypatch.setattr(local, "_MOST_WORKING", 12)
    refreshes = record_calls(monkeypatch, local.LocalSearch, "refresh")
    check(seed, 30, 2, engine="search")
    monkeypatch.setattr(proof.Prover, "run", lambda self, budget: None)
    frame, weights, rules, options = random_problem(seed, 30)
    # An appraisal is exact for one rule, if no column is priced and no size is required.
    options = {name: options[name] for name in ("rule_penalty", "condition_penalty")} | {"max_rules": 1}
    result = select(frame, "y", rulekit.RuleSet.from_rules(rules), component("orl", **options), weights=weights)
    optimum = Definition(frame, weights, rules, options).optimum(1)
    assert refreshes and result.stages[-1].facts["objective"] == pytest.approx(optimum)


@pytest.mark.parametrize("seed", first_quick(range(40), 8))
@pytest.mark.usefixtures("no_head_start")
def test_compact_mip(seed):
    check(seed, 5, 5, engine="mip")


@pytest.mark.parametrize("seed", first_quick(range(12), 3))
@pytest.mark.usefixtures("no_head_start")
def test_paper_mip(seed):
    check(seed, 3, 3, formulation="paper")


@pytest.mark.parametrize("seed", first_quick(range(15), 5))
def test_local_search_alone_finds_the_optimum(seed, monkeypatch):
    monkeypatch.setattr(proof.Prover, "run", lambda self, budget: None)
    frame, weights, rules, options = random_problem(seed, 5)
    options = {name: value for name, value in options.items() if name != "min_recall"}
    options["max_false_positive_rate"], options["positive"] = 1.0 if "pinned" in options else 0.3, "b"
    result = select(frame, "y", rulekit.RuleSet.from_rules(rules), component("orl", **options), weights=weights)
    optimum = Definition(frame, weights, rules, options).optimum(5)
    assert result.stages[-1].facts["objective"] == pytest.approx(optimum)
