"""The pool as alerts see it: distinct IFs, and what each would catch."""

import numpy as np

import rulekit
from rulekit import Array
from rulekit.compiled import lean_kernel, weigh
from rulekit.helpers import pack_bits
from rulekit_plugins.selectors.alerts.objective import Catch, Objective


class Candidates:
    """`rules` all flag the positive class, shortest first. `added` has what each adds to the pinned ones, as arrays."""

    def __init__(self, objective: Objective, pool: rulekit.RuleSet) -> None:
        self.objective, table = objective, objective.table
        rules = pool.distinct_ifs().with_thens(table.thens, objective.positive).in_canonical_order()
        is_open = table.ways_open_to(rules)[:, objective.positive]
        self.against_monotone = int((~is_open).sum())
        self.rules = rules.take(is_open)
        self.added = self.added_to(objective.pinned_rows)
        self.with_pinned = Catch(*np.add(self.added, np.array(objective.pinned_catch)[:, None]))
        """What each would flag together with the pinned ones."""

    def __len__(self) -> int:
        return len(self.rules)

    def added_to(self, flagged: Array) -> Catch:
        """For each rule, what it catches among the rows that are not flagged yet."""
        objective = self.objective
        positives, others = objective.is_positive & ~flagged, ~objective.is_positive & ~flagged
        weights = objective.weights if objective.is_weighted else np.zeros(0)
        gain, hits, alarms = np.zeros((3, len(self)))
        for some, rows, bits in objective.table.coverage(self.rules).blocks():
            _add_up(bits, pack_bits(positives[rows]), objective.gains[rows], gain[some])
            _add_up(bits, pack_bits(positives[rows]), weights[rows], hits[some])
            _add_up(bits, pack_bits(others[rows]), weights[rows], alarms[some])
        return Catch(gain, hits, alarms)

    def flagged_by(self, chosen: tuple[int, ...]) -> Array:
        """The rows that these candidates or the pinned rules cover."""
        return np.asarray(self.objective.pinned_rows | self.objective.flagged_by(self.rules.take(chosen)))


@lean_kernel
def _add_up(bits: Array, within: Array, weights: Array, totals: Array) -> None:
    for rule in range(len(bits)):
        totals[rule] += weigh(bits[rule], within, 0, len(within), weights)
