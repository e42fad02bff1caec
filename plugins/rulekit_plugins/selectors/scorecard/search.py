"""The steps that improve the best card so far.

A pool that is too large to hold as bitsets is searched through a shortlist, which passes over the pool renew.
On a very large table, most steps are taken on a sample, and only the last few on all rows.
"""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from rulekit import Array
from rulekit.formats import precise, round_to_digits
from rulekit.helpers import TellingSample
from rulekit.optimising import Optimisation
from rulekit_plugins.selectors.scorecard import local
from rulekit_plugins.selectors.scorecard.fitting import Loss, SquaredLoss, sums_over_rules, totals_over_rules
from rulekit_plugins.selectors.scorecard.local import Estimates, cell_values
from rulekit_plugins.selectors.scorecard.problem import TOLERANCE, Card, Problem, have_earlier_twins
from rulekit_plugins.selectors.scorecard.proof import Proof, possible_cards

_MOST_RULES = 1000  # the search passes over all of them at each step
_MOST_BYTES = 256 << 20  # of bitsets
_FEWEST_RULES = 200  # whatever they take: the largest card, and some choice


def capacity(problem: Problem) -> int:
    return min(max(8 * _MOST_BYTES // len(problem.table), _FEWEST_RULES), _MOST_RULES)


def newcomers(whole: Problem, card: Card, refunds: Array, count: int, on_block: Callable[[], None]) -> Array:
    """The candidates that promise most for each place on the card, best first. `refunds` are its rules' prices."""
    loss, values = whole.loss, cell_values(whole.loss, card.fit)
    weighted = loss.weights * loss.outcomes
    sums, outcome_sums = np.zeros((len(whole.prices), values.shape[1])), np.zeros(len(whole.prices))
    for some, rows, bits in whole.table.coverage(whole.candidates).blocks():
        sums[some] += sums_over_rules(bits, card.fit.cells.of_row[rows], loss.weights[rows], values)
        outcome_sums[some] += totals_over_rules(bits, weighted[rows])
        on_block()
    gains = Estimates(whole, card, outcome_sums, sums).gains + np.append(0, refunds)
    ranked = np.argsort(-np.round(gains / TOLERANCE), axis=0, kind="stable")[:count]
    is_open = np.isfinite(np.take_along_axis(gains, ranked, axis=0))
    return np.array(list(dict.fromkeys(ranked[is_open].tolist()))[:count], np.intp)


_SHAKES = 2  # at an effort of 1, as are the next three
_PASSES = 16  # over a pool that is too large to hold
_PROOF_FITS = 300
_HOPEFUL_CARDS = 20_000  # among more, a proof seldom ends within those fits, so none is begun
_LEAST_NOISE = 1e-4  # of a number's variance, so that an exact fit does not make every rule look worth its price
_SETTLED_NOISE = 0.9  # an estimate that falls to less than this share of the last is worth another search


class Best(NamedTuple):
    """These change together, so that Ctrl-C never finds them at odds."""

    card: Card
    problem: Problem  # in whose candidates the card counts: the whole problem, or a shortlist
    listed: Array  # where those stand among all candidates

    @property
    def chosen(self) -> Array:
        return np.asarray(self.listed[list(self.card.rules)])


class CardSearch:
    def __init__(self, whole: Problem, effort: float, optimisation: Optimisation[Best]) -> None:
        """With an infinite `effort`, the search is the default one and the proof goes on until done."""
        self.whole, self.optimisation, self.is_proved = whole, optimisation, False
        self._proof_effort = effort
        self._effort = 1.0 if effort == math.inf else effort
        self._capacity = capacity(whole)
        self._is_large = len(whole.prices) > self._capacity
        listed = np.arange(whole.pinned if self._is_large else len(whole.prices))
        problem = whole.among(listed) if self._is_large else whole
        self._keep(Best(problem.bare_card(), problem, listed))

    @property
    def best(self) -> Best:
        return self.optimisation.best

    def restate(self, loss: Loss, prices: Array) -> None:
        """Go on from the same rules, under another objective."""
        card, problem, listed = self.best
        self.whole = dataclasses.replace(self.whole, loss=loss, prices=prices)
        problem = problem.restated(loss, prices[listed])
        self._keep(Best(problem.card(card.rules, card), problem, listed))

    @contextlib.contextmanager
    def on(self, sample: TellingSample) -> Iterator[None]:
        """Search this sample meanwhile. However that ends, the rules that it found are then fitted to all rows."""
        whole = self.whole
        try:
            self._move_to(whole.on(sample))
            yield
        finally:
            loss = dataclasses.replace(whole.loss, shrinkage=self.whole.loss.shrinkage)
            if isinstance(loss, SquaredLoss):
                loss = dataclasses.replace(loss, noise=self.whole.loss.noise)
            self._move_to(whole.restated(loss, self.whole.prices))

    def improve(self) -> None:
        passes = math.ceil(_PASSES * self._effort) if self._is_large else 1
        for _ in range(passes):
            before = set(self.best.chosen)
            if self._is_large:
                self._renew_shortlist()
            self._descend()
            if set(self.best.chosen) == before:
                return

    def shake(self) -> None:
        card, problem, _ = self.best
        shakes = round(_SHAKES * self._effort)
        self._follow(local.shake(problem, card, shakes, self.optimisation.context.rng), "searching")

    def prove(self) -> None:
        effort = self._proof_effort
        if self._is_large or possible_cards(self.whole) > _HOPEFUL_CARDS * effort:
            return
        steps = Proof(self.best.problem, self.best.card).steps()
        most_fits = None if effort == math.inf else round(_PROOF_FITS * effort)
        self._follow(itertools.islice(steps, most_fits), "proving")
        self.is_proved = next(steps, None) is None

    def _move_to(self, whole: Problem) -> None:
        """Go on from the same rules on other rows, but for any that those show to be a near twin."""
        last, _, listed = self.best
        problem = whole.among(listed) if self._is_large else whole
        card = problem.card(last.rules, last)
        is_kept = ~have_earlier_twins(card.fit.cells)
        is_kept[: problem.pinned] = True
        if not is_kept.all():
            card = problem.card(list(itertools.compress(card.rules, is_kept)), card)
        self.whole = whole
        self._keep(Best(card, problem, listed))

    def _descend(self) -> None:
        """For a number, gains are measured against the noise, which the card itself reveals as it improves."""
        while True:
            self._follow(local.descend(self.best.problem, self.best.card, []), "searching")
            loss, fit = self.whole.loss, self.best.card.fit
            if not isinstance(loss, SquaredLoss):
                return
            noise = max(loss.variance_left(fit.cells, fit.effects), _LEAST_NOISE)
            if noise > _SETTLED_NOISE * loss.noise:
                return
            self.restate(dataclasses.replace(loss, noise=round_to_digits(noise, 3)), self.whole.prices)

    def _renew_shortlist(self) -> None:
        """It keeps the card's rules, takes newcomers for half its room, and fills up with those that it had."""

        def on_block() -> None:
            self.optimisation.checkpoint(f"ranking {len(self.whole.prices):,} candidates")

        card, chosen, room = self.best.card, self.best.chosen, self._capacity
        fresh = newcomers(self.whole, card, self.whole.prices[chosen], room // 2, on_block)
        kept = dict.fromkeys(np.concatenate([chosen, fresh, self.best.listed]).tolist())
        listed = np.sort(np.array(list(kept)[:room], np.intp))
        card = card._replace(rules=tuple(np.searchsorted(listed, chosen).tolist()))
        self._keep(Best(card, self.whole.among(listed), listed))

    def _follow(self, cards: Iterator[Card], doing: str) -> None:
        for card in cards:
            self._keep(self.best._replace(card=card))
            self.optimisation.checkpoint(f"{doing}, best objective {precise(card.objective)}")

    def _keep(self, best: Best) -> None:
        """Each step gives a card that is no worse, or the same rules under a new objective."""
        self.optimisation.keep(best, best.card.objective)
