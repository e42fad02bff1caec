"""The objective: which candidates there are, what each costs, and what a card of some of them scores."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

import rulekit
from rulekit import Array
from rulekit_plugins.selectors.scorecard.cells import Cells, sums_over_rules
from rulekit_plugins.selectors.scorecard.fitting import Fit, fit
from rulekit_plugins.selectors.scorecard.losses import Loss

TOLERANCE = 1e-6
"""Objectives that differ by fewer nats are equal, so that the order of a sum never decides between two cards."""


class Card(NamedTuple):
    rules: tuple[int, ...]  # positions among the candidates, with the pinned ones first
    fit: Fit
    objective: float


@dataclass
class Problem:
    """The first `pinned` candidates are on every card."""

    table: rulekit.Table
    loss: Loss
    candidates: rulekit.RuleSet
    prices: Array
    signs: Array  # for each candidate, the only sign that its points may have, or 0 for either
    pinned: int
    max_rules: int

    @cached_property
    def bits(self) -> Array:
        """The rows of each candidate. Only a problem of few candidates can afford them."""
        return self.table.coverage(self.candidates).bits()

    @cached_property
    def outcome_sums(self) -> Array:
        weighted = self.loss.weights * self.loss.outcomes
        return sums_over_rules(self.bits, np.zeros(len(weighted), np.uint32), weighted, np.ones((1, 1)))[:, 0]

    def among(self, positions: Array) -> "Problem":
        """With only these candidates, which must start with the pinned ones."""
        candidates, prices, signs = self.candidates.take(positions), self.prices[positions], self.signs[positions]
        return Problem(self.table, self.loss, candidates, prices, signs, self.pinned, self.max_rules)

    def restated(self, loss: Loss, prices: Array) -> "Problem":
        """With another shrinkage or noise, and other prices. What has been counted is kept."""
        problem = copy.copy(self)
        problem.loss, problem.prices = loss, prices
        return problem

    def card(self, rules: Sequence[int], near: Card | None = None) -> Card:
        """The card of these rules. Fitting starts from the points that they have on a card `near` it."""
        start = np.zeros(len(rules) + 1)
        if near is not None:
            known = dict(zip(near.rules, near.fit.effects[1:].tolist(), strict=True))
            start = np.array([near.fit.effects[0], *(known.get(rule, 0.0) for rule in rules)])
        return self.card_from(rules, start)

    def card_from(self, rules: Sequence[int], start: Array) -> Card:
        positions = np.array(rules, np.intp)
        cells = Cells.of(self.bits[positions], self.loss.weights, self.loss.outcomes)
        fitted = fit(self.loss, cells, start, np.append(0, self.signs[positions]))
        return Card(tuple(rules), fitted, fitted.cost + float(self.prices[positions].sum()))

    def bare_card(self) -> Card:
        """That of the pinned rules alone."""
        return self.card(range(self.pinned))
