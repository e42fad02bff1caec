"""The selector `scorecard` against its definition, written out plainly and solved by SciPy."""

import itertools

import numpy as np
import pytest
from scipy import optimize

import rulekit
from helpers import covered, random_frame
from rulekit_plugins.selectors.scorecard import ScorecardSelector, search
from rulekit_plugins.selectors.scorecard.fitting import Cells, sums_over_rules, totals_over_rules
from rulekit_plugins.selectors.scorecard.problem import pose
from rulekit_plugins.selectors.scorecard.proof import Proof
from tiers import first_quick

IFS = [
    "colour = red",
    "size > 5",
    "size > 8",
    "size <= 2",
    "ratio > 0 AND flag = 1",
    "shape = round",
    "colour = blue AND size > 3",
    "ratio <= -0.5",
]
PRICES = {"rule_price": 0.4, "condition_price": 0.7, "shrinkage": 1.5}


def rules_of(ifs):
    """Only their IFs matter."""
    return rulekit.parse_rules("\n".join(f"IF {text} THEN y is present" for text in ifs))


def random_case(seed):
    """Seeds take turns at classes and numbers, counts, monotone and a pinned rule."""
    rng, frame = np.random.default_rng(seed), random_frame(seed, rows=90)
    is_number, is_monotone, is_pinned = seed % 2, seed % 3 == 0, seed % 4 > 1
    if is_number:
        frame["y"] = 40 * (frame["y"] == "a") + 9 * (frame["size"] > 8) + rng.normal(0, 10, len(frame))
    counts = rng.integers(1, 4, len(frame)) if seed % 5 < 2 else np.ones(len(frame), int)
    positive = {} if is_number else {"positive": "ab"[seed % 4 // 2]}
    table = rulekit.Table(frame, "y", counts=counts, monotone={"size": "up"} if is_monotone else {}, **positive)
    ifs = [IFS[position] for position in rng.permutation(len(IFS))[:6]]
    pinned = rules_of(ifs[:1]) if is_pinned else None
    selector = ScorecardSelector(max_rules=int(rng.integers(2, 5)), pinned=pinned, effort="prove", **PRICES)
    return table, ifs, selector


def plain_cost(table, ifs, noise):
    """The loss plus the shrinkage, as a function of the base and each rule's effect."""
    frame = table.frame
    design = np.column_stack([np.ones(len(frame)), *(covered(frame, rule.conditions) for rule in rules_of(ifs))])
    if table.numbers is None:
        outcomes = (frame["y"] == table.options.positive).to_numpy()
    else:
        outcomes = frame["y"].to_numpy() - np.average(frame["y"], weights=table.counts)
        outcomes = outcomes / np.average(outcomes**2, weights=table.counts) ** 0.5

    def cost(effects):
        scores = design @ effects
        losses = (outcomes - scores) ** 2 / 2 / noise if noise else np.logaddexp(0, scores) - outcomes * scores
        return table.counts @ losses + PRICES["shrinkage"] * ((1 + 4 * effects[1:] ** 2) ** 0.5 - 1).sum() / 4

    return cost


def plain_objective(table, ifs, noise):
    def bounds(text):
        is_monotone = bool(table.options.monotone)
        return (0 if is_monotone and "size >" in text else None, 0 if is_monotone and "size <" in text else None)

    limits = [(None, None), *map(bounds, ifs)]
    best = optimize.minimize(plain_cost(table, ifs, noise), np.zeros(len(limits)), bounds=limits, tol=1e-11)
    covers = [covered(table.frame, rule.conditions).repeat(table.counts.astype(int)) for rule in rules_of(ifs)]
    if any(abs(np.corrcoef(pair)[0, 1]) > 0.9 for pair in itertools.combinations(covers, 2)):
        return np.inf
    return best.fun + sum(PRICES["rule_price"] + PRICES["condition_price"] * text.count(" AND ") for text in ifs)


@pytest.mark.parametrize("seed", first_quick(range(12), 4))
def test_the_proved_card_is_the_best_of_all(seed):
    table, ifs, selector = random_case(seed)
    context = rulekit.Context(quiet=True)
    card = selector.select(rules_of(ifs), table, context)
    pinned, noise = ifs[: selector.pinned is not None], context.facts.get("noise")
    objectives = {
        frozenset(rule.conditions for rule in rules_of([*pinned, *others])): plain_objective(
            table, [*pinned, *others], noise
        )
        for size in range(selector.max_rules - len(pinned) + 1)
        for others in itertools.combinations(ifs[len(pinned) :], size)
    }
    assert context.facts["status"] == "optimal"
    assert context.facts["objective"] == pytest.approx(min(objectives.values()), abs=1e-4)
    assert objectives[frozenset(rule.conditions for rule in card)] == pytest.approx(min(objectives.values()), abs=1e-4)
    assert card.counted(table).keeps_directions(table)[card.points != 0].all()


@pytest.mark.parametrize("seed", first_quick(range(12, 24), 4))
def test_branch_and_bound_needs_no_good_start(seed):
    table, _, selector = random_case(seed)
    problem, _ = pose(selector, rules_of(IFS), table, rulekit.Context(quiet=True))
    *_, best = Proof(problem, problem.bare_card()).steps()
    pinned, others = range(problem.pinned), range(problem.pinned, len(problem.prices))
    sizes = range(selector.max_rules - problem.pinned + 1)
    cards = [problem.card([*pinned, *some]) for size in sizes for some in itertools.combinations(others, size)]
    assert best.objective == pytest.approx(min(card.objective for card in cards), abs=1e-5)


@pytest.mark.parametrize("seed", [2, 4, 8, 10])
def test_whole_points_cost_what_is_said_and_no_single_step_helps(seed):
    table, ifs, selector = random_case(seed)
    context = rulekit.Context(quiet=True)
    card = selector.select(rules_of(ifs), table, context)
    chosen = list(card.to_frame()["if"])
    cost, points = plain_cost(table, chosen, None), np.append(card.base - 50, card.points)
    unit, steps = np.log(2) / 5, np.vstack([np.eye(len(points)), -np.eye(len(points))])
    unrounded = optimize.minimize(cost, points * unit).fun
    assert cost(points * unit) - unrounded == pytest.approx(context.facts["rounding_cost"], abs=1e-4)
    assert all(cost((points + step) * unit) > cost(points * unit) for step in steps)


def test_a_proof_that_is_cut_short_claims_nothing():
    table, _, _ = random_case(4)
    context = rulekit.Context(quiet=True)
    ScorecardSelector(max_rules=3, effort=0.01, **PRICES).select(rules_of(IFS), table, context)
    assert "objective" in context.facts
    assert not {"status", "lower_bound"} & context.facts.keys()


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_a_shortlist_finds_what_the_whole_pool_gives(seed, monkeypatch):
    table, _, _ = random_case(seed)
    pool = rules_of(
        [*IFS, *(f"ratio > {cut:.1f} AND size > {size}" for cut in np.arange(-2, 2, 0.2) for size in (1, 4))]
    )
    selector = ScorecardSelector(max_rules=2, pinned=rules_of(IFS[5:6]), **PRICES)
    whole = selector.select(pool, table, rulekit.Context(quiet=True))
    monkeypatch.setattr(search, "capacity", lambda problem: 12)
    monkeypatch.setattr("rulekit.table.coverage.BLOCK_BYTES", 64)
    context = rulekit.Context(quiet=True)
    assert repr(selector.select(pool, table, context)) == repr(whole)
    assert "status" not in context.facts


@pytest.mark.parametrize("rules", [0, 1, 5, 70])
def test_cells_and_their_sums_match_the_rows(rules):
    rng = np.random.default_rng(rules)
    covers, weights, outcomes = (
        rng.random((rules, 150)) < rng.random((rules, 1)),
        rng.random(150) + 0.1,
        rng.normal(size=150),
    )
    bits = rulekit.pack_bits(covers)
    cells = Cells.of(bits, weights, outcomes)
    assert np.array_equal(cells.design[cells.of_row, 1:], covers.T)
    assert len(np.unique(cells.design, axis=0)) == len(cells.design)
    assert np.allclose((cells.weights * cells.means) @ cells.design[:, 1:], covers @ (weights * outcomes))
    assert np.allclose(totals_over_rules(bits, outcomes.clip(min=0)), covers @ outcomes.clip(min=0))
    values = rng.normal(size=(len(cells.design), 3))
    assert np.allclose(sums_over_rules(bits, cells.of_row, weights, values), (covers * weights) @ values[cells.of_row])
