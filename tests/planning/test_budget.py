"""The choice under a budget, against brute force and a solver."""

import itertools

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

from rulekit.planning.knapsack import Knapsack, PricedOffers


def random_offers(rng, rows, controls=0.0):
    row = np.repeat(np.arange(rows), rng.integers(1, 4, rows))
    prices = rng.choice([0, 0.1, 0.2, 1, 3, 7.5, 20], len(row)) if rng.random() < 0.7 else rng.uniform(0, 9, len(row))
    worths = rng.random(len(row)) * (1 + prices * rng.integers(2))
    return PricedOffers(row, prices, worths.round(rng.choice([0, 1, 9])), rng.random(rows) < controls)


def check(offers, found, budget):
    paying = found.chosen[~offers.is_control[offers.row[found.chosen]]]
    assert len(set(offers.row[found.chosen])) == len(found.chosen)
    assert (found.spent, found.worth) == pytest.approx((offers.price[paying].sum(), offers.worth[paying].sum()))
    assert found.spent <= budget + 1e-6


@pytest.mark.parametrize("seed", range(8))
def test_small_plans_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    for _ in range(25):
        offers = random_offers(rng, int(rng.integers(1, 7)), controls=0.3 * (seed % 2))
        budget = round(float(offers.price.sum() * rng.random() ** 2), 1)
        choices = [[-1, *np.flatnonzero(offers.row == row)] for row in np.flatnonzero(~offers.is_control)]
        plans = np.array(list(itertools.product(*choices)), int)
        prices, worths = (np.append(each, 0)[plans].sum(axis=1) for each in (offers.price, offers.worth))
        found = Knapsack(offers).allocate(budget)
        check(offers, found, budget)
        assert found.worth == pytest.approx(worths[prices <= budget + 1e-9].max()) and found.shortfall == 0


@pytest.mark.parametrize("seed", range(4))
def test_larger_plans_are_within_their_stated_shortfall_of_a_solver(seed):
    offers = random_offers(np.random.default_rng(seed), 150)
    budget = offers.price.sum() / 7
    one_each = LinearConstraint(offers.row == np.arange(150)[:, None], ub=1)
    constraints = [one_each, LinearConstraint(offers.price, ub=budget)]
    best = -milp(-offers.worth, constraints=constraints, integrality=1, bounds=Bounds(0, 1)).fun
    found = Knapsack(offers).allocate(budget)
    check(offers, found, budget)
    assert found.worth + found.shortfall >= best - 1e-6 and found.shortfall < 0.001 * best


def test_money_that_a_dear_offer_cannot_use_goes_to_many_cheap_ones():
    prices, worths = np.append(5000.0, np.ones(9000)), np.append(1e6, np.ones(9000))
    found = Knapsack(PricedOffers(np.arange(9001), prices, worths, np.zeros(9001, bool))).allocate(4999)
    assert found.rows == found.spent == 4999
