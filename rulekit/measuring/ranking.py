"""How well scores order rows. Rules give few distinct scores, so rows that tie always share alike."""

import itertools

import numpy as np

from rulekit.values import Array

DECILES = 10


class Ranking:
    """Rows in levels of equal score, highest first. `outcomes` are 1 for the class sought and else 0, or numbers."""

    def __init__(self, scores: Array, outcomes: Array, weights: Array) -> None:
        negated, self._level_of_row = np.unique(-scores, return_inverse=True)
        self._scores = -negated
        self._rows = np.bincount(self._level_of_row, weights)
        self._found = np.bincount(self._level_of_row, weights * outcomes)
        self._rows_above = np.cumsum(self._rows) - self._rows

    def auc(self) -> float:
        """The chance that a row of the class outranks another row, a tie counting half. NaN without both."""
        others = self._rows - self._found
        if not (self._found.any() and others.any()):
            return np.nan
        above = np.cumsum(self._found) - self._found / 2
        return float((others / others.sum()) @ (above / self._found.sum()))

    def auc_influence(self, outcomes: Array) -> Array:
        """For each row, how far `auc` moves if it gains a unit of weight, as in DeLong's variance.

        That follows from the share of the other side that the row is ranked rightly against.
        """
        others, auc = self._rows - self._found, self.auc()
        found_above = (np.cumsum(self._found) - self._found / 2) / self._found.sum()
        others_below = 1 - (np.cumsum(others) - others / 2) / others.sum()
        of_found, of_others = (others_below - auc) / self._found.sum(), (found_above - auc) / others.sum()
        return np.asarray(np.where(outcomes, of_found[self._level_of_row], of_others[self._level_of_row]))

    def average_precision(self) -> float:
        """The mean, over the rows of the class, of the precision of flagging all that score as high."""
        if not self._found.any():
            return np.nan
        precisions = np.cumsum(self._found) / np.cumsum(self._rows)
        return float(np.average(precisions, weights=self._found))

    def average_precision_influence(self, outcomes: Array) -> Array:
        """The same for `average_precision`. A row bears on the precision at its own level and at all below it."""
        rows = np.cumsum(self._rows)
        precisions = np.cumsum(self._found) / rows

        def from_here_down(terms: Array) -> Array:
            return np.cumsum(terms[::-1])[::-1]

        of_others = -from_here_down(self._found * precisions / rows)
        of_found = of_others + from_here_down(self._found / rows) + precisions - self.average_precision()
        of_rows = np.where(outcomes, of_found[self._level_of_row], of_others[self._level_of_row])
        return np.asarray(of_rows / self._found.sum())

    def ks(self) -> float:
        """The widest gap between the shares of the class and of the others that a cutoff passes. NaN without both."""
        return float(np.abs(self._gaps()).max()) if self._found.any() and (self._rows > self._found).any() else np.nan

    def ks_influence(self, outcomes: Array) -> Array:
        """The same for `ks`, with the cutoff held where it is."""
        gaps, others = self._gaps(), self._rows - self._found
        widest = int(np.abs(gaps).argmax())
        is_passed, totals = self._level_of_row <= widest, (self._found.sum(), others.sum())
        of_found = (is_passed - self._found[: widest + 1].sum() / totals[0]) / totals[0]
        of_others = (others[: widest + 1].sum() / totals[1] - is_passed) / totals[1]
        return np.asarray(np.sign(gaps[widest]) * np.where(outcomes, of_found, of_others))

    def found_in_top(self, rows: Array) -> Array:
        """For each of these numbers of the rows with the highest scores, the sum of their outcomes."""
        return np.asarray(np.interp(rows, np.append(0, np.cumsum(self._rows)), np.append(0, np.cumsum(self._found))))

    def tenths(self) -> Array:
        """For each row, the one of about ten bands of equal size that it is in. A level is never split."""
        middles = (self._rows_above + self._rows / 2) / self._rows.sum()
        return np.asarray(np.unique(np.floor(DECILES * middles.round(12)), return_inverse=True)[1][self._level_of_row])

    def deciles(self) -> Array:
        """[decile, (rows, sum of scores, sum of outcomes)]. A level that straddles deciles is split among them."""
        levels = np.column_stack([self._rows, self._rows * self._scores, self._found])
        edges = np.linspace(0, self._rows.sum(), DECILES + 1)
        shares = [self._shares_in_top(high) - self._shares_in_top(low) for low, high in itertools.pairwise(edges)]
        return np.array([share @ levels for share in shares])

    def in_top(self, rows: float) -> Array:
        """How much of each row is among so many with the highest scores: 1, 0, or a share at the boundary."""
        return np.asarray(self._shares_in_top(rows)[self._level_of_row])

    def _gaps(self) -> Array:
        others = self._rows - self._found
        return np.asarray(np.cumsum(self._found) / self._found.sum() - np.cumsum(others) / others.sum())

    def _shares_in_top(self, rows: float) -> Array:
        return np.asarray(((rows - self._rows_above) / self._rows).clip(0, 1))
