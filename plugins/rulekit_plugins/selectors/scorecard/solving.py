"""One run of the selector: search, prove if the pool is small, round, and write out the card."""

import dataclasses
import itertools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

import rulekit
from rulekit_plugins.selectors.scorecard import rounding, search, shortlist
from rulekit_plugins.selectors.scorecard.losses import SquaredLoss
from rulekit_plugins.selectors.scorecard.posing import pose
from rulekit_plugins.selectors.scorecard.problem import Card, Problem
from rulekit_plugins.selectors.scorecard.proof import Proof, possible_cards

if TYPE_CHECKING:
    from rulekit_plugins.selectors.scorecard import ScorecardSelector

_SHAKES = 2  # at an effort of 1, as are the next three
_PASSES = 16  # over a pool that is too large to hold
_PROOF_FITS = 300
_HOPEFUL_CARDS = 20_000  # among more, a proof seldom ends within those fits, so none is begun
_MOST_CARDS = 10**10  # for effort=prove. This allows 12 rules from 40 candidates, or 4 from 700
_LEAST_NOISE = 1e-4  # of a number's variance, so that an exact fit does not make every rule look worth its price
_SETTLED_NOISE = 0.9  # an estimate that falls to less than this share of the last is worth another search


def solve(
    options: "ScorecardSelector", rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context
) -> rulekit.Scorecard:
    whole = pose(options, rules, table, context)
    if options.effort == "prove" and (possible_cards(whole) > _MOST_CARDS or _is_large(whole)):
        raise rulekit.InputError(
            f"effort=prove takes at most {shortlist.capacity(whole):,} candidates and {_MOST_CARDS:.0e} possible cards, "
            f"and these {len(whole.prices):,} allow {possible_cards(whole):.1e}. Lower max_rules, or thin the pool first."
        )
    solver = Solver(whole, context)
    try:
        solver.search(1.0 if options.effort == "prove" else options.effort)
        solver.prove(math.inf if options.effort == "prove" else options.effort)
    except KeyboardInterrupt:
        context.warn("Ctrl-C stopped the search. This is the best card so far.")
        raise rulekit.Interrupted(_written_out(options, solver, context)) from None
    return _written_out(options, solver, context)


def _is_large(whole: Problem) -> bool:
    return len(whole.prices) > shortlist.capacity(whole)


class Solver:
    """`best` is the best card so far, with the problem whose candidates it counts in."""

    def __init__(self, whole: Problem, context: rulekit.Context) -> None:
        self._whole, self._context, self.is_proved = whole, context, False
        self._listed = np.arange(whole.pinned if _is_large(whole) else len(whole.prices))
        problem = whole.among(self._listed) if _is_large(whole) else whole
        self.best = problem, problem.bare_card()

    def search(self, effort: float) -> None:
        for _ in range(math.ceil(_PASSES * effort) if _is_large(self._whole) else 0):
            before = set(self._listed[list(self.best[1].rules)])
            self._renew_shortlist()
            self._descend()
            if set(self._listed[list(self.best[1].rules)]) == before:
                break
        self._descend()
        self._follow(search.shake(*self.best, round(_SHAKES * effort), self._context.rng), "searching")

    def prove(self, effort: float) -> None:
        if _is_large(self._whole) or possible_cards(self._whole) > _HOPEFUL_CARDS * effort:
            return
        steps = Proof(*self.best).steps()
        self._follow(steps if effort == math.inf else itertools.islice(steps, round(_PROOF_FITS * effort)), "proving")
        self.is_proved = next(steps, None) is None

    def _descend(self) -> None:
        """For a number, gains are measured against the noise, which the card itself reveals as it improves."""
        while True:
            self._follow(search.descend(*self.best, []), "searching")
            problem, card = self.best
            if not isinstance(loss := problem.loss, SquaredLoss):
                return
            errors = 2 * loss.noise * loss.total(card.fit.cells, card.fit.cells.design @ card.fit.effects)
            noise = float(f"{max(errors / max(loss.rows - 2 * len(card.rules), 1), _LEAST_NOISE):.3g}")
            if noise > _SETTLED_NOISE * loss.noise:
                return
            self._whole = dataclasses.replace(self._whole, loss=dataclasses.replace(loss, noise=noise))
            problem = dataclasses.replace(problem, loss=self._whole.loss)
            self.best = problem, problem.card(card.rules, card)

    def _renew_shortlist(self) -> None:
        """It keeps the card's rules, takes newcomers for half its room, and fills up with those that it had."""
        (problem, card), room = self.best, shortlist.capacity(self._whole)
        self._context.progress(f"ranking {len(self._whole.prices):,} candidates")
        newcomers = shortlist.newcomers(self._whole, card, problem.prices[list(card.rules)], room // 2)
        on_card = self._listed[list(card.rules)]
        kept = list(dict.fromkeys(np.concatenate([on_card, newcomers, self._listed]).tolist()))[:room]
        self._listed = np.sort(np.array(kept, np.intp))
        problem = self._whole.among(self._listed)
        self.best = problem, card._replace(rules=tuple(np.searchsorted(self._listed, on_card).tolist()))

    def _follow(self, cards: Iterator[Card], doing: str) -> None:
        for card in cards:
            self.best = self.best[0], card
            self._context.progress(f"{doing}, best objective {card.objective:,.6g}")


def _written_out(options: "ScorecardSelector", solver: Solver, context: rulekit.Context) -> rulekit.Scorecard:
    (problem, card), is_proved = solver.best, solver.is_proved
    table, loss = problem.table, problem.loss
    odds, cutoff = (None, None) if isinstance(loss, SquaredLoss) else options.scale(table)
    while True:
        signs = np.append(0, problem.signs[list(card.rules)])
        if isinstance(loss, SquaredLoss):
            points, cost = rounding.short_points(loss, card.fit, signs)
        else:
            points, cost = rounding.whole_points(loss, card.fit, signs, options.scale(table)[0])
        kept = [rule for rule, amount in zip(card.rules, points[1:], strict=True) if amount or rule < problem.pinned]
        if len(kept) == len(card.rules):
            break
        card, is_proved = problem.card(kept, card), False
    context.facts.update(objective=round(card.objective, 6), rounding_cost=round(max(cost - card.fit.cost, 0), 6))
    if isinstance(loss, SquaredLoss):
        context.facts["noise"] = loss.noise
    if is_proved:
        context.facts.update(status="optimal", lower_bound=context.facts["objective"])
    order = np.lexsort([card.rules, -points[1:]])
    rules = problem.candidates.take(np.array(card.rules, np.intp)[order])
    return rulekit.Scorecard(rules, points[1:][order], points[0], str(table.target), odds, cutoff)
