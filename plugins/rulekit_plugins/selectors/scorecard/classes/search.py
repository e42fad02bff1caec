"""Local search for a card of many classes: add the most promising rule, then drop whatever no longer pays.

Every candidate is first judged roughly, one class at a time. The best few are judged on a quadratic model of the cost,
with all other points refitted, which also picks the classes that each should name.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rulekit import Array
from rulekit_plugins.selectors.scorecard.classes.fitting import LONGEST_STEP, Fit, Rows, Terms, fitted

_SHORTLIST = 12
_MOST_CLASSES = 6  # that a rule names
_CLOSE_ENOUGH = 0.3  # nats, for a fit during the search
_BENEFIT_OF_DOUBT = 0.3  # the share of its price by which a rule may fall short, since it may make another needless
_LEAST_PROGRESS = 0.01  # nats. Costs are added up in 32 bits


class Offers(NamedTuple):
    """For some candidates, the quadratic model of the cost once the card's own terms have been refitted."""

    rules: Array
    descents: Array  # [candidate, class]
    hessians: Array  # [candidate, class, class]
    taken_over: Array  # [candidate, term, class]: how far each own term falls for a unit of the candidate's

    @staticmethod
    def of(rules: Array, fit: Fit) -> "Offers":
        covers, own, classes = fit.rows.covers[rules], fit.terms.classes, np.arange(len(fit.chances))
        chances = (covers[:, None] * fit.chances).reshape(-1, covers.shape[1])  # [candidate and class, row]
        expected = fit.covers * fit.expected[own]  # [term, row]
        shared = -(expected @ chances.T).reshape(len(own), len(rules), len(classes))
        shared[np.arange(len(own)), :, own] += expected @ covers.T
        shared = shared.transpose(1, 0, 2).astype(np.float64)
        alone = -(chances @ fit.expected.T).reshape(len(rules), len(classes), len(classes))
        alone[:, classes, classes] += covers @ fit.expected.T + fit.rows.shrinkage
        taken_over = np.linalg.inv(fit.hessian) @ shared  # a nearby inverse can give curvatures below 0
        descents = covers @ fit.errors.T - fit.descent @ taken_over
        curvatures, axes = np.linalg.eigh(alone - shared.transpose(0, 2, 1) @ taken_over)
        curvatures = curvatures.clip(min=fit.rows.shrinkage)  # only the rounding of sums in 32 bits takes one lower
        return Offers(rules, descents, (axes * curvatures[:, None]) @ axes.transpose(0, 2, 1), taken_over)

    def best_classes(self, price: float) -> tuple[Array, Array]:
        """[candidate, class]: whether to name it. And each candidate's gain, less `price` for each further class."""
        descents, hessians, each = self.descents.copy(), self.hessians.copy(), np.arange(len(self.rules))
        is_named, gains = np.zeros(descents.shape, bool), np.zeros(len(each))
        for count in range(min(_MOST_CLASSES, descents.shape[1] - 1)):  # to name all would say no more
            curvatures = np.einsum("rcc->rc", hessians).clip(min=1e-9)
            of_classes = np.where(is_named, -np.inf, 0.5 * descents**2 / curvatures) - (price if count else 0)
            best = of_classes.argmax(axis=1)
            pays = of_classes[each, best] >= 0
            is_named[each[pays], best[pays]] = True
            gains += np.where(pays, of_classes[each, best], 0)
            shared = hessians[each, :, best] * pays[:, None]
            follows = shared / curvatures[each, best][:, None]
            descents -= follows * descents[each, best][:, None]
            hessians -= follows[:, :, None] * shared[:, None, :]
        return is_named, gains

    def added(self, place: int, classes: Array, terms: Terms) -> Terms:
        """The card's terms and those of one candidate, near their best values."""
        effects = np.linalg.solve(self.hessians[place][np.ix_(classes, classes)], self.descents[place, classes])
        effects /= max(np.abs(effects).max() / LONGEST_STEP, 1)
        refitted = terms._replace(effects=terms.effects - self.taken_over[place][:, classes] @ effects)
        return refitted.joined(Terms(np.full(len(classes), self.rules[place]), classes, effects))


@dataclass(frozen=True)
class Search:
    """Rules 1 to `pinned` are on every card."""

    rows: Rows
    prices: Array  # of each rule with one class. That of the base is 0
    class_price: float  # of each further class that a rule names
    pinned: int
    max_rules: int

    def objective(self, fit: Fit) -> float:
        rules = fit.terms.rules[fit.terms.rules > 0]
        held = np.unique(rules)
        return fit.cost + float(self.prices[held].sum()) + self.class_price * (len(rules) - len(held))

    def start(self, terms: Terms) -> Fit:
        """With the pinned rules, if these terms lack them."""
        fit = fitted(self.rows, terms, _CLOSE_ENOUGH)
        for rule in np.setdiff1d(np.arange(1, self.pinned + 1), terms.rules):
            offers = Offers.of(np.array([rule]), fit)
            classes = np.flatnonzero(offers.best_classes(self.class_price)[0][0])
            fit = fitted(self.rows, offers.added(0, classes, fit.terms), _CLOSE_ENOUGH)
        return fit

    def steps(self, fit: Fit, patience: int) -> Iterator[Fit]:
        """The best card so far, after each step. It ends once so many steps in a row have failed."""
        is_barred, failures = np.zeros(len(self.prices), bool), 0
        while failures < patience:
            gains = self._rough_gains(fit)
            promise = np.maximum(gains - self.class_price, 0).sum(axis=1) + gains.max(axis=1).clip(max=self.class_price)
            is_open = ~is_barred
            is_open[fit.terms.rules] = False
            shortlist = np.flatnonzero(is_open)[
                np.argsort((self.prices - promise)[is_open], kind="stable")[:_SHORTLIST]
            ]
            if not len(shortlist):
                return
            offers = Offers.of(shortlist, fit)
            is_named, exact = offers.best_classes(self.class_price)
            best = int((exact - self.prices[shortlist]).round(3).argmax())
            failures += 1
            if exact[best] <= (1 - _BENEFIT_OF_DOUBT) * self.prices[shortlist[best]]:
                is_barred[shortlist] = True
            else:
                terms = offers.added(best, np.flatnonzero(is_named[best]), fit.terms)
                moved = self._pruned(fitted(self.rows, terms.joined(self._further_class(fit, gains)), _CLOSE_ENOUGH))
                if self.objective(moved) < self.objective(fit) - _LEAST_PROGRESS:
                    fit, failures = moved, 0
                else:
                    is_barred[shortlist[best]] = True
            yield fit

    def _rough_gains(self, fit: Fit) -> Array:
        """[rule, class]: what a term would gain if only the base were refitted."""
        curvatures = fit.expected * (1 - fit.chances)
        descents, inside = np.hsplit(self.rows.covers @ np.vstack([fit.errors, curvatures]).T, 2)
        shares = inside / np.maximum(inside[0], 1e-9)
        return np.asarray(0.5 * (descents - shares * descents[0]) ** 2 / (inside * (1 - shares) + self.rows.shrinkage))

    def _further_class(self, fit: Fit, gains: Array) -> Terms:
        """The term that one of the card's own rules most needs, if any."""
        own = fit.terms
        sizes = np.bincount(own.rules, minlength=len(gains))
        has_room = (sizes > 0) & (sizes < min(_MOST_CLASSES, gains.shape[1] - 1))
        gains = gains * has_room[:, None]
        gains[own.rules, own.classes] = 0
        rule, label = np.unravel_index(gains.argmax(), gains.shape)
        return Terms(np.array([rule]), np.array([label]), np.zeros(1)).take(np.array([gains.max() > self.class_price]))

    def _pruned(self, fit: Fit) -> Fit:
        while True:
            is_too_long = len(np.unique(fit.terms.rules)) - 1 > self.max_rules
            dropped = self._to_drop(fit, is_too_long)
            if not dropped.any():
                return fit
            shared = fit.inverse[~dropped][:, dropped]
            follows = shared @ np.linalg.inv(fit.inverse[dropped][:, dropped])  # how the others make up for them
            left = fit.terms.take(~dropped)
            left = left._replace(effects=left.effects - follows @ fit.terms.effects[dropped])
            shorter = fitted(self.rows, left, _CLOSE_ENOUGH, fit.inverse[~dropped][:, ~dropped] - follows @ shared.T)
            if not is_too_long and self.objective(shorter) >= self.objective(fit):
                return fit
            fit = shorter

    def _to_drop(self, fit: Fit, is_too_long: bool) -> Array:
        """The terms of the worst rule, if it does not pay. Or else the worst term of each rule, if that does not."""
        rules, effects = fit.terms.rules, fit.terms.effects
        held, places, sizes = np.unique(rules, return_inverse=True, return_counts=True)
        within_rules = fit.inverse * (rules[:, None] == rules)
        costs = 0.5 * np.bincount(places, effects * np.linalg.solve(within_rules, effects))
        savings = np.where(held > self.pinned, self.prices[held] + self.class_price * (sizes - 1) - costs, -np.inf)
        if is_too_long or savings.max() > 0:
            return np.asarray(places == savings.argmax())
        of_terms = 0.5 * effects**2 / fit.inverse.diagonal()
        idlest = np.full(len(held), np.inf)
        np.minimum.at(idlest, places, of_terms)
        is_idle = (of_terms == idlest[places]) & (of_terms < self.class_price) & (rules > 0)
        return np.asarray(is_idle & (np.bincount(places, is_idle) < sizes)[places])
