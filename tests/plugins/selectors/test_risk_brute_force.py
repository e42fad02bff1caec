"""`risk` against every list of a small pool, each scored from the definition."""

import itertools
import math

import numpy as np
import pytest

import rulekit
from helpers import component, random_frame, satisfies
from rulekit_plugins.selectors.risk import local, problem, search
from tiers import first_quick

IFS = [
    "colour = red",
    "colour != red",
    "size > 5",
    "size <= 3",
    "size > 8",
    "ratio > 0",
    "ratio <= -0.5",
    "flag = 1",
    "shape = round",
    "colour = red AND size > 5",
    "colour = blue AND size <= 5",
    "ratio > 0 AND flag = 1",
    "ratio > 0 AND size <= 6",
    "ratio is missing",
]


class Case:
    """A random table, pool and options, with the objective written out plainly."""

    def __init__(self, seed, kind, falling):
        rng = np.random.default_rng(seed)
        self.kind, self.falling, self.lines = kind, falling, {}
        frame = random_frame(seed, 90, classes=3 if kind == "three" else 2)
        if kind == "number":
            frame["y"] = (frame["y"] == "b") + frame["size"].fillna(4) / 4 + rng.normal(size=90) / 2
        weights = rng.random(90) + 0.2 if seed % 2 else np.ones(90)
        self.evidence = weights * weights.sum() / (weights**2).sum()
        self.weights, self.y = weights, frame["y"].to_numpy()
        self.is_monotone = kind != "three" and seed % 3 == 0
        options = {"monotone": {"size": "up"}} if self.is_monotone else {}
        self.positive = "ab"[seed % 4 // 2] if kind == "two" else None
        self.table = rulekit.Table(frame, "y", weights=weights, positive=self.positive, **options)
        texts = rng.choice(IFS, 7, replace=False)
        self.pool = self.table.bind(rulekit.parse_rules("\n".join(f"IF {each} THEN shape = round" for each in texts)))
        records = frame.to_dict("records")
        self.covers = {
            rule.conditions: np.array([satisfies(row, rule.conditions) for row in records]) for rule in self.pool
        }
        self.options = {
            "falling": falling,
            "max_rules": int(rng.integers(1, 5)),
            "min_captured": float(rng.choice([0, 8])),
            "rule_price": float(rng.choice([0, 0.05, 0.5])),
            "condition_price": float(rng.choice([0, 0.1])),
        }

    def line(self, rows):
        """Its level and loss."""
        if rows.tobytes() not in self.lines:
            self.lines[rows.tobytes()] = self.new_line(rows)
        return self.lines[rows.tobytes()]

    def new_line(self, rows):
        weights, y = self.evidence[rows], self.y[rows]
        if self.kind == "number":
            variance = np.cov(self.y, aweights=self.evidence, ddof=0)
            mean = np.average(y, weights=weights)
            return mean, weights @ (y - mean) ** 2 / (2 * variance)
        classes = np.unique(self.y)
        counts = np.array([weights[y == label].sum() for label in classes])
        shares = np.array([np.average(self.y == label, weights=self.evidence) for label in classes])
        expected = (counts.sum() + 1) * shares
        smoothed = counts + 0.5 * expected / (expected + 0.5)
        rates = smoothed / smoothed.sum()
        return rates[int(self.positive == "b")], -counts @ np.log(rates)

    def cost(self, ifs):
        left, lines = np.ones(len(self.y), bool), []
        for conditions in ifs:
            rows = left & self.covers[conditions]
            if not rows.any() or self.weights[rows].sum() < self.options["min_captured"]:
                return math.inf
            lines.append(self.line(rows))
            left = left & ~rows
        if not left.any():
            return math.inf
        levels, losses = zip(*lines, self.line(left), strict=True)
        for place, conditions in enumerate(ifs):
            ops = {each.op for each in conditions if each.column == "size" and self.is_monotone}
            if (self.falling or ">" in ops) and levels[place] < max(levels[place:]) - 1e-12:
                return math.inf
            if "<=" in ops and (self.falling or levels[place] > min(levels[place:]) + 1e-12):
                return math.inf
        prices = self.options["rule_price"] * len(ifs) + self.options["condition_price"] * sum(map(len, ifs))
        return sum(losses) + prices

    def least_cost(self, top=()):
        free = [each for each in self.covers if each not in top]
        lengths = range(self.options["max_rules"] - len(top) + 1)
        return min(self.cost([*top, *rest]) for length in lengths for rest in itertools.permutations(free, length))

    def solved(self, **options):
        context = rulekit.Context(quiet=True)
        model = component("risk", **self.options, **options).select(self.pool, self.table, context)
        assert self.cost([rule.conditions for rule in model]) == pytest.approx(context.facts["objective"], abs=1e-5)
        assert model.keeps_directions(self.table).all()
        return context.facts


KINDS = [("two", True), ("two", False), ("number", True), ("number", False), ("three", False)]


@pytest.mark.parametrize(("kind", "falling"), KINDS)
@pytest.mark.parametrize("seed", first_quick(range(12), 3))
def test_the_proved_list_is_the_best_of_all(seed, kind, falling, monkeypatch):
    case = Case(seed, kind, falling)
    least, facts = case.least_cost(), case.solved()
    assert facts["status"] == "optimal"
    assert facts["objective"] == facts["lower_bound"] == pytest.approx(least, abs=1e-5)
    monkeypatch.setattr(search.ListSearch, "improve", lambda self: None)  # so that the proof must find the list itself
    assert case.solved(effort="prove")["objective"] == pytest.approx(least, abs=1e-5)


@pytest.mark.parametrize(("kind", "falling"), KINDS)
@pytest.mark.parametrize("seed", first_quick(range(4), 1))
def test_the_best_list_beneath_a_pinned_rule(seed, kind, falling):
    case = Case(seed, kind, falling)
    case.options |= {"max_rules": 3, "min_captured": 0}
    top = min(case.pool, key=lambda rule: case.cost([rule.conditions]))
    if case.cost([top.conditions]) == math.inf:
        assert case.least_cost([top.conditions]) == math.inf
        with pytest.raises(rulekit.InputError, match="pinned"):
            case.solved(pinned=rulekit.RuleSet.from_rules([top]))
        return
    facts = case.solved(pinned=rulekit.RuleSet.from_rules([top]))
    assert facts["status"] == "optimal"
    assert facts["objective"] == pytest.approx(case.least_cost([top.conditions]), abs=1e-5)


@pytest.mark.parametrize(("kind", "falling"), KINDS)
@pytest.mark.parametrize("seed", first_quick(range(4), 2))
def test_every_insertion_is_priced_as_the_whole_list_would_be(seed, kind, falling, monkeypatch):
    into, scans = local.Inserter.into, []

    def checked(self, lines):
        found = into(self, lines)
        for rule in set(range(len(found.costs))) - set(lines):
            longer = [local.inserted(self._problem, lines, rule, place) for place in range(len(lines) + 1)]
            costs = [local.Appraisal.of(self._problem, each).cost for each in longer if rule in each]
            assert found.costs[rule] == pytest.approx(min(costs, default=math.inf), abs=1e-6)
        scans.append(lines)
        return found

    monkeypatch.setattr(local.Inserter, "into", checked)
    Case(seed, kind, falling).solved()
    assert scans


@pytest.mark.parametrize("classes", [2, 3, 17, 100])
def test_the_loss_of_a_line_of_any_size_and_number_of_classes(classes):
    rng = np.random.default_rng(classes)
    for scale in 10.0 ** np.arange(-3, 13):
        counts, shares = scale * rng.random(classes) ** 4, rng.dirichlet(np.ones(classes))
        counts[1:] *= rng.random(classes - 1) < 0.7
        expected = (counts.sum() + 1) * shares
        smoothed = counts + expected / (2 * expected + 1)
        loss = problem.loss_of(counts, counts.sum(), problem.Outcome(False, shares, 0))
        assert loss == pytest.approx(-counts @ np.log(smoothed / smoothed.sum()), rel=1e-13, abs=1e-14 * counts.sum())


def test_a_proof_that_runs_out_of_budget_claims_nothing():
    case = Case(1, "two", False)
    case.options |= {"max_rules": 2, "rule_price": 0}
    facts = case.solved(effort=1e-4)
    assert facts["status"] == "feasible" and "lower_bound" not in facts
