"""The decisions that both formulations share, which users' constraints are written over."""

from typing import Any

import cvxpy as cp
import numpy as np
import numpy.typing as npt
import scipy.sparse

import rulekit
import rulekit.mip
from rulekit import Array
from rulekit_plugins.selectors.orl.objective import Objective


class Groups:
    """The shortlisted rules, and the rows beneath the pinned ones, merged where the same rules cover them."""

    def __init__(self, objective: Objective, rules: rulekit.RuleSet, shortlist: Array) -> None:
        table, some = objective.table, rules.take(shortlist)
        self.shortlist, self.labels = shortlist, table.class_indices(some)
        self.classes = len(table.classes)
        free = objective.pinned_prediction < 0
        covered = table.coverage(some).matrix()[:, free]
        patterns = np.packbits(np.vstack([covered, np.zeros((1, covered.shape[1]), bool)]), axis=0).T
        keys = np.ascontiguousarray(patterns).view(f"V{patterns.shape[1]}").ravel()
        _, examples, groups = np.unique(keys, return_index=True, return_inverse=True)
        self.covers: Array = covered[:, examples].T if len(examples) else np.zeros((1, len(some)), bool)
        """[group, rule]. There is at least one group, since cvxpy has no empty variables."""
        self.of_row = np.full(len(table), -1)
        self.of_row[free] = groups

    def __len__(self) -> int:
        return len(self.covers)

    def weigh(self, weights: Array) -> Array:
        """Sum a weight for each row of the table into one for each group."""
        return np.bincount(self.of_row + 1, weights, len(self) + 1)[1:]


class Variables:
    """What a constraint function receives. Every expression is linear in the MIP's decisions."""

    def __init__(self, objective: Objective, rules: rulekit.RuleSet, groups: Groups) -> None:
        self._objective, self._groups = objective, groups
        self.table, self.rules = objective.table, rules
        size = len(groups.shortlist)
        self.listed = cp.Variable(max(size, 1), boolean=True)  # over the shortlist
        self.given = cp.Variable((len(groups), groups.classes), bounds=[0, 1])  # group g is given class c
        self.default = cp.Variable(groups.classes, boolean=True)
        """For each of `table.classes`, 1 if it is the default."""
        spread = scipy.sparse.csr_array(
            (np.ones(size), (groups.shortlist, np.arange(size))), (max(len(rules), 1), max(size, 1))
        )
        self.chosen = spread @ self.listed
        """For each of `rules`, 1 if it is in the list beneath the pinned ones."""
        self.size = cp.sum(self.chosen) + len(objective.pinned)
        """The number of rules in the list."""

    def predicts(self, label: rulekit.Value) -> Any:
        """For each row of the table, 1 if the list gives it the class `label`."""
        index, rows = self.table.class_index(label), np.flatnonzero(self._groups.of_row >= 0)
        spread = scipy.sparse.csr_array(
            (np.ones(len(rows)), (rows, self._groups.of_row[rows])), (len(self.table), len(self._groups))
        )
        return spread @ self.given[:, index] + (self._objective.pinned_prediction == index).astype(float)

    def count(self, label: rulekit.Value, rows: npt.ArrayLike | None = None) -> Any:
        """How many of `rows`, a mask over the table, are given the class `label`, counted by weight."""
        weights = np.ones(len(self.table)) if self.table.weights is None else self.table.weights
        return self.weigh(self.table.class_index(label), weights * self._mask(rows))

    def weigh(self, index: int, weights: Array) -> Any:
        """The sum of `weights`, one for each row, over the rows that are given the class at `index`."""
        pinned = float(weights[self._objective.pinned_prediction == index].sum())
        return self._groups.weigh(weights) @ self.given[:, index] + pinned

    def rate(self, label: rulekit.Value, rows: npt.ArrayLike | None = None) -> Any:
        """`count` as a share of those rows."""
        weights = self._objective.row_weights * self._mask(rows)
        if not weights.any():
            raise rulekit.InputError("the mask selects no rows, so there is no rate.")
        return self.weigh(self.table.class_index(label), weights) / weights.sum()

    def _mask(self, rows: npt.ArrayLike | None) -> Array:
        return rulekit.mip.row_mask(rows, self.table.index)
