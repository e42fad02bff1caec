"""The objective: which candidates there are, what each costs, and what a card of some of them scores.

*Twins* are candidates that cover the same rows, or of which one covers just the rows that the other does not. Two such
rules on a card would only split their points to dodge the shrinkage, so they count as one. Rules that nearly say the
same stay candidates, but may not share a card.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

import rulekit
from rulekit import Array
from rulekit.compiled import lean_kernel, scramble
from rulekit.helpers import TellingSample, pack_bits, plural, without_noise
from rulekit_plugins.selectors.scorecard.fitting import Cells, Fit, LogLoss, Loss, SquaredLoss, fit, totals_over_rules
from rulekit_plugins.selectors.scorecard.prices import FEW_EFFECTS, Pricing

if TYPE_CHECKING:
    from rulekit_plugins.selectors.scorecard import ScorecardSelector

_CONSTANT = 1e-14  # a product of variances this small is rounding: one of the rules covers all rows or none
_NEAR = 0.9 + 1e-9  # the correlation of two rules' rows; the excess keeps rounding from deciding an exact 0.9


def are_near_twins(shares: Array, other_shares: Array, both: Array) -> Array:
    """[rule, other rule], from the shares of the rows that each covers, and that both do."""
    variances = np.outer(shares * (1 - shares), other_shares * (1 - other_shares))
    return np.asarray(((both - np.outer(shares, other_shares)) ** 2 > _NEAR**2 * variances) & (variances > _CONSTANT))


def have_earlier_twins(cells: Cells) -> Array:
    """For each rule of a card, whether it is a near twin of one before it."""
    both = (cells.design.T * cells.weights) @ cells.design / cells.weights.sum()
    return np.asarray(np.tril(are_near_twins(cells.shares, cells.shares, both), -1).any(axis=1)[1:])


def without_twins(table: rulekit.Table, candidates: rulekit.RuleSet, signs: Array, pinned: int) -> Array:
    """The positions of the pinned rules, then of the plainest of each group of twins, plainest first.

    The plainest is the shortest, and then that of the fewest rows. Twins whose `signs` leave them different things to
    say are both kept.
    """
    hashes, covered = np.zeros((len(candidates), 2), np.uint64), np.zeros(len(candidates))
    for some, rows, bits in table.coverage(candidates).blocks():
        weights = table.weights
        covered[some] += (
            np.bitwise_count(bits).sum(axis=1) if weights is None else totals_over_rules(bits, weights[rows])
        )
        everything = pack_bits(np.ones(rows.stop - rows.start, bool))
        _add_to_hashes(bits, everything, rows.start, hashes[some])
    is_flipped = hashes[:, 1] < hashes[:, 0]
    splits = hashes.min(axis=1).tolist()  # the same for a rule and its opposite
    leanings = np.where(is_flipped, -signs, signs).tolist()
    keys = list(zip(splits, leanings, strict=True))
    shares = without_noise(covered / table.total)
    plainest_first = pinned + np.lexsort([shares[pinned:], candidates.lengths[pinned:]])
    kept, seen = list(range(pinned)), set(keys[:pinned])
    for position in plainest_first.tolist():
        if keys[position] not in seen:
            seen.add(keys[position])
            kept.append(position)
    return np.array(kept, np.intp)


@lean_kernel
def _add_to_hashes(bits: Array, everything: Array, first_row: int, hashes: Array) -> None:
    """`hashes[rule]` has one of its rows and one of the other rows."""
    for rule in range(len(bits)):
        for word in range(bits.shape[1]):
            place = scramble(np.uint64(first_row + word))
            hashes[rule, 0] += scramble(place ^ bits[rule, word])
            hashes[rule, 1] += scramble(place ^ bits[rule, word] ^ everything[word])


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
        return totals_over_rules(self.bits, self.loss.weights * self.loss.outcomes)

    def among(self, positions: Array) -> "Problem":
        """With only these candidates, which must start with the pinned ones."""
        candidates, prices, signs = self.candidates.take(positions), self.prices[positions], self.signs[positions]
        return Problem(self.table, self.loss, candidates, prices, signs, self.pinned, self.max_rules)

    def on(self, sample: TellingSample) -> "Problem":
        """The same candidates at the same prices, on a sample of the rows."""
        loss: Loss
        if isinstance(self.loss, SquaredLoss):
            loss = SquaredLoss.of(sample.table, self.loss.shrinkage)
        else:
            loss = LogLoss(sample.table.evidence, self.loss.outcomes[sample.rows], self.loss.shrinkage)
        return replace(self, table=sample.table, loss=loss)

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


def pose(
    options: "ScorecardSelector", rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context
) -> tuple[Problem, Pricing]:
    """The problem has the defaults for few effects."""
    pinned = options.pinned_rules(table).with_thens(table.thens, 0)
    pool = _keeping_directions(rules.distinct_ifs(), table, context).with_thens(table.thens, 0).in_canonical_order()
    candidates = rulekit.RuleSet.pool([pinned, pool]) if len(pinned) else pool
    may_lower, may_raise = table.ways_open_to(candidates).T
    signs = may_raise.astype(int) - may_lower
    distinct = without_twins(table, candidates, signs, len(pinned))
    candidates, signs = candidates.take(distinct), signs[distinct]

    pricing = Pricing(options, candidates, table)
    shrinkage = pricing.shrinkage(FEW_EFFECTS)
    loss: Loss
    if table.numbers is None:
        positive = table.positive_index(options.positive)
        loss = LogLoss(table.evidence, (table.labels == positive).astype(float), shrinkage)
        signs = signs if positive else -signs  # directions are about the second class
    else:
        loss = SquaredLoss.of(table, shrinkage)
    prices = pricing.prices(FEW_EFFECTS)
    return Problem(table, loss, candidates, prices, signs, len(pinned), options.most_rules(table)), pricing


def _keeping_directions(rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
    is_open = table.ways_open_to(rules).any(axis=1)
    if is_open.all():
        return rules
    closed = context.facts["against_monotone"] = int((~is_open).sum())
    context.warn(
        f"Passed over {closed:,} of {plural(len(rules), 'candidate')}, since points of either sign would go "
        "against monotone."
    )
    return rules.take(is_open)
