"""The decisions of the MIP, which users' constraints are written over."""

from typing import Any

import cvxpy as cp
import numpy as np
import numpy.typing as npt
import scipy.sparse

import rulekit
import rulekit.mip
from rulekit import Array
from rulekit_plugins.selectors.alerts.candidates import Candidates


class Groups:
    """The rows, merged where the same shortlisted rules cover them. Group 0 has those that none can add."""

    def __init__(self, candidates: Candidates, shortlist: Array) -> None:
        self.shortlist, objective = shortlist, candidates.objective
        covered = objective.table.coverage(candidates.rules.take(shortlist)).matrix()
        covered[:, objective.pinned_rows] = False
        rows = np.flatnonzero(covered.any(axis=0))
        patterns = np.packbits(covered[:, rows], axis=0).T
        _, examples, groups = np.unique(patterns, axis=0, return_index=True, return_inverse=True)
        self.covers = np.vstack([np.zeros(len(shortlist), bool), covered[:, rows[examples]].T])
        """[group, rule]"""
        self.of_row = np.zeros(len(objective.table), np.int64)
        self.of_row[rows] = groups.ravel() + 1


class Variables:
    """What a constraint function receives. Every expression is linear in the MIP's decisions."""

    def __init__(self, candidates: Candidates, groups: Groups) -> None:
        self._objective, self._groups = candidates.objective, groups
        self.table, self.rules = candidates.objective.table, candidates.rules
        size = len(groups.shortlist)
        self.picked = cp.Variable(size + 1, boolean=True)  # over the shortlist, and a spare: cvxpy has no empty ones
        self.reached = cp.Variable(len(groups.covers), bounds=[0, 1])  # whether a picked rule covers each group
        self.chosen = _selection(groups.shortlist, np.arange(size), (max(len(self.rules), 1), size + 1)) @ self.picked
        """For each of `rules`, 1 if it joins the pinned ones."""
        self.size = cp.sum(self.picked) + len(self._objective.pinned)
        """The number of rules in the set."""

    @property
    def flagged(self) -> Any:
        """For each row of the table, 1 if the set flags it."""
        rows = len(self.table)
        spread = _selection(np.arange(rows), self._groups.of_row, (rows, len(self._groups.covers)))
        return spread @ self.reached + self._objective.pinned_rows.astype(float)

    def weigh(self, amounts: Array) -> Any:
        """The sum of `amounts`, one for each row, over the flagged rows."""
        by_group = np.bincount(self._groups.of_row, amounts, len(self._groups.covers))
        return by_group @ self.reached + float(amounts[self._objective.pinned_rows].sum())

    def predicts(self, label: rulekit.Value) -> Any:
        """For each row of the table, 1 if the set gives it the class `label`."""
        return self.flagged if self._is_positive(label) else 1 - self.flagged

    def count(self, label: rulekit.Value, rows: npt.ArrayLike | None = None) -> Any:
        """How many of `rows`, a mask over the table, are given the class `label`, counted by weight."""
        weights = self._weights_of(rows)
        return self.weigh(weights) if self._is_positive(label) else weights.sum() - self.weigh(weights)

    def rate(self, label: rulekit.Value, rows: npt.ArrayLike | None = None) -> Any:
        """`count` as a share of those rows."""
        if not (total := self._weights_of(rows).sum()):
            raise rulekit.InputError("the mask selects no rows, so there is no rate.")
        return self.count(label, rows) / total

    def _is_positive(self, label: rulekit.Value) -> bool:
        index = self.table.class_index(label)
        if index not in (self._objective.positive, self._objective.default):
            raise rulekit.InputError(f"an alert set never gives the class {label!r}.")
        return index == self._objective.positive

    def _weights_of(self, rows: npt.ArrayLike | None) -> Array:
        weights = np.ones(len(self.table)) if self.table.weights is None else self.table.weights
        return np.where(rulekit.mip.row_mask(rows, self.table.index), weights, 0.0)


def _selection(rows: Array, columns: Array, shape: tuple[int, int]) -> Any:
    return scipy.sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape)
