"""The best points for given terms under the softmax loss, by Newton's method.

A *term* is the points that one rule gives to one class, in log odds. The base counts as rule 0, which covers every row
and has a term for each class.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulekit import Array

_BASE_SHRINKAGE = 0.01  # only so that the bases, of which one is free, have a best value
LONGEST_STEP = 4.0  # Newton's step overshoots wildly where a class is rare
_LEAST_SCORE = -30.0  # below the best. Products of smaller chances would leave the range in which floats are quick
_NEARBY = 5.0  # nats. After a step that gains less, the Hessian has hardly changed, and serves once more
_MOST_STEPS, _MOST_HALVINGS = 100, 30


class Rows(NamedTuple):
    """Rows that the same rules cover count as one."""

    covers: Array  # [rule, row], as 0 and 1. The first is the base
    counts: Array  # [class, row]: how many rows' worth of evidence each is, in that class
    shrinkage: float


class Terms(NamedTuple):
    """Each array has an entry for each term. Those of the base come first."""

    rules: Array
    classes: Array
    effects: Array

    def take(self, kept: Array) -> "Terms":
        return Terms(*(each[kept] for each in self))

    def joined(self, others: "Terms") -> "Terms":
        return Terms(*map(np.concatenate, zip(self, others, strict=True)))


@dataclass(frozen=True, eq=False)
class Fit:
    rows: Rows
    terms: Terms
    covers: Array  # [term, row]
    chances: Array  # [class, row]
    cost: float  # the loss plus the shrinkage, in nats
    nearby_inverse: Array | None

    @staticmethod
    def at(rows: Rows, terms: Terms, covers: Array, nearby_inverse: Array | None) -> "Fit":
        by_class = np.zeros((len(rows.counts), len(covers)), covers.dtype)
        by_class[terms.classes, np.arange(len(covers))] = terms.effects
        scores = by_class @ covers
        scores -= scores.max(axis=0)
        odds = np.exp(scores.clip(min=_LEAST_SCORE))
        totals = odds.sum(axis=0)
        loss = np.sum(rows.counts * (np.log(totals) - scores), dtype=np.float64)
        cost = float(loss + 0.5 * _pulls(rows, terms) @ terms.effects**2)
        return Fit(rows, terms, covers, odds / totals, cost, nearby_inverse)

    @cached_property
    def expected(self) -> Array:
        """What `counts` would be."""
        return np.asarray(self.chances * self.rows.counts.sum(axis=0))

    @cached_property
    def errors(self) -> Array:
        return np.asarray(self.rows.counts - self.expected)

    @cached_property
    def descent(self) -> Array:
        """Minus the gradient of the cost."""
        sums = (self.covers @ self.errors.T)[np.arange(len(self.covers)), self.terms.classes]
        return np.asarray(sums - _pulls(self.rows, self.terms) * self.terms.effects)

    @cached_property
    def hessian(self) -> Array:
        own = self.terms.classes
        roots = self.covers * (self.chances * np.sqrt(self.rows.counts.sum(axis=0)))[own]
        hessian = np.diag(_pulls(self.rows, self.terms)) - roots @ roots.T
        for label, expected in enumerate(self.expected):  # only terms of one class share its own curvature
            terms = np.flatnonzero(own == label)
            covers = self.covers[terms]
            hessian[terms[:, None], terms] += (covers * expected) @ covers.T
        return np.asarray(hessian)

    @cached_property
    def inverse(self) -> Array:
        """Of the Hessian, here or nearby."""
        return np.linalg.inv(self.hessian) if self.nearby_inverse is None else self.nearby_inverse


def base_alone(rows: Rows) -> Terms:
    totals = rows.counts.sum(axis=1, dtype=np.float64)
    logs = np.log(totals + _BASE_SHRINKAGE)
    return Terms(np.zeros(len(totals), np.intp), np.arange(len(totals)), logs - logs.mean())


def _pulls(rows: Rows, terms: Terms) -> Array:
    return np.where(terms.rules == 0, _BASE_SHRINKAGE, rows.shrinkage)


def fitted(rows: Rows, start: Terms, close_enough: float, nearby_inverse: Array | None = None) -> Fit:
    """It stops once a further step would gain fewer nats than `close_enough`."""
    fit = Fit.at(rows, start, rows.covers[start.rules], nearby_inverse)
    for _ in range(_MOST_STEPS):
        step = fit.inverse @ fit.descent
        if (gain := fit.descent @ step / 2) < close_enough:
            break
        kept = fit.inverse if gain < _NEARBY and fit.nearby_inverse is None else None
        step /= max(np.abs(step).max() / LONGEST_STEP, 1)
        for _ in range(_MOST_HALVINGS):
            moved = Fit.at(rows, fit.terms._replace(effects=fit.terms.effects + step), fit.covers, kept)
            if moved.cost < fit.cost:
                break
            step /= 2
        else:  # what is left to gain is below the precision of the cost
            break
        fit = moved
    return fit
