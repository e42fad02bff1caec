"""Two ways to tie the order of the chosen rules to the class that each group of rows is given."""

from collections.abc import Sequence
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse

from rulekit import Array
from rulekit_plugins.selectors.orl.mip.variables import Groups, Variables


class Compact:
    """A binary for each pair of overlapping rules of different classes: both chosen, this one higher.

    If `sized`, it also tells which rule decides each group. For that, rules of one class need their binaries too.
    """

    def __init__(self, variables: Variables, groups: Groups, sized: bool) -> None:
        covers, labels, listed, given = groups.covers, groups.labels, variables.listed, variables.given
        count = len(labels)
        overlapping = (covers.T.astype(np.float32) @ covers > 0) & ~np.eye(count, dtype=bool)
        rivals = overlapping & (labels[:, None] != labels)
        ordered = overlapping if sized else rivals
        self._upper, self._lower = upper, lower = np.nonzero(ordered)
        self._heights = cp.Variable(count, bounds=[0, count])
        self._above = above = cp.Variable(max(len(upper), 1), boolean=True)
        pair = np.cumsum(ordered).reshape(count, count) - 1
        self.constraints = [cp.sum(given, axis=1) == 1]
        if len(upper):
            once = np.flatnonzero(upper < lower)
            either = above[once] + above[pair[lower[once], upper[once]]]
            self.constraints += [
                either <= listed[upper[once]],
                either <= listed[lower[once]],
                either >= listed[upper[once]] + listed[lower[once]] - 1,
                self._heights[upper] >= self._heights[lower] + 1 - (count + 1) * (1 - above),  # no cycles
            ]
        else:
            self.constraints += [above == 0, self._heights >= 0]
        self._covers = covers
        group, rule = np.nonzero(covers)  # the entries

        def overruled(by: Array) -> Any:
            """For each entry, how many chosen rules cover its group from above, of those that `by[rule]` marks."""
            entry, other = np.nonzero(covers[group] & by[rule])
            cells = entry, pair[other, rule[entry]]
            return scipy.sparse.csr_array((np.ones(len(entry)), cells), (len(group), above.size)) @ above

        # A chosen rule gives a group its class, unless a rule of another class covers the group from above.
        if len(group):
            self.constraints.append(given[group, labels[rule]] >= listed[rule] - overruled(rivals))
        # The highest chosen rule that covers a group decides it, which leaves nothing for the others.
        self._decides = cp.Variable(len(group), bounds=[0, 1]) if sized and len(group) else None
        if self._decides is not None:
            self.constraints += [
                self._decides >= listed[rule] - overruled(overlapping),
                _summing(np.ones(len(group)), group, len(groups)) @ self._decides <= 1,
            ]
        # So does the default, unless a chosen rule of another class covers the group.
        for label in range(groups.classes):
            others = scipy.sparse.csr_array(covers & (labels != label), dtype=float)
            self.constraints.append(given[:, label] >= variables.default[label] - others @ listed)

    def start_from(self, order: Sequence[int], default: int) -> None:
        heights = np.zeros(self._heights.size)
        heights[list(order)] = np.arange(len(order), 0, -1)
        above = (heights[self._upper] > heights[self._lower]) & (heights[self._lower] > 0)
        self._heights.value, self._above.value = heights, above.astype(float) if len(above) else np.zeros(1)
        if self._decides is not None:
            group, rule = np.nonzero(self._covers)
            highest = (self._covers * heights).max(axis=1)
            self._decides.value = ((heights[rule] == highest[group]) & (heights[rule] > 0)).astype(float)

    def captured(self, weights: Array) -> Any:
        """For each chosen rule, the sum of `weights` over the groups that it decides."""
        group, rule = np.nonzero(self._covers)
        return 0 if self._decides is None else _summing(weights[group], rule, self._heights.size) @ self._decides

    def heights(self) -> Array:
        return np.asarray(self._heights.value)


class Paper:
    """Constraints (1) to (18) of Rudin and Ertekin: a permutation of all rules, a default for each class among them."""

    def __init__(self, variables: Variables, groups: Groups) -> None:
        rules, classes = len(groups.labels), groups.classes
        self._rules, count = rules, rules + classes
        self._applies = applies = np.hstack([groups.covers, np.ones((len(groups), classes))])
        self._position = position = cp.Variable(count, integer=True)  # pi
        self._placed = placed = cp.Variable((count, count), boolean=True)  # delta
        self._decides = decides = cp.Variable((len(groups), count), boolean=True)  # d
        self._height = height = cp.Variable(len(groups))  # h
        self._last = last = cp.Variable()  # pi with a tilde: the position of the highest default
        positions = np.ones((len(groups), 1)) @ cp.reshape(position, (1, count), order="C")
        heights = cp.reshape(height, (len(groups), 1), order="C") @ np.ones((1, count))
        applying = cp.multiply(applies, positions)
        passed_over = 1 - variables.default  # gamma
        self.constraints = [
            heights >= applying,  # (1)
            heights <= applying + count * (1 - decides),  # (2)
            cp.sum(decides, axis=1) == 1,  # (3)
            decides >= 1 - heights + applying,  # (4)
            decides <= applies,  # (5)
            position == placed @ np.arange(1, count + 1),  # (6), (16)
            cp.sum(placed, axis=0) == 1,  # (7)
            cp.sum(placed, axis=1) == 1,
            last - position[rules:] <= (count - 1) * passed_over,  # (8), (10); (12) is one default
            position[rules:] - last <= (count - 1) * passed_over,  # (9), (11)
            last >= position[rules:],  # (13)
            position[:rules] - last <= (count - 1) * variables.listed,  # (14)
            decides <= 1 - (last - positions) / (count - 1),  # (18)
            # These two put the paper's decisions in terms of the shared ones.
            cp.sum(variables.listed) == count - last,
            variables.given == decides @ np.eye(classes)[np.r_[groups.labels, np.arange(classes)]],
        ]

    def start_from(self, order: Sequence[int], default: int) -> None:
        count = self._position.size
        top = [*order, self._rules + default]
        positions = np.zeros(count)
        positions[[*top, *(rule for rule in range(count) if rule not in top)]] = np.arange(count, 0, -1)
        heights = (self._applies * positions).max(axis=1)
        self._position.value, self._placed.value = positions, np.eye(count)[positions.astype(int) - 1]
        self._height.value, self._last.value = heights, positions[top[-1]]
        self._decides.value = (positions == heights[:, None]).astype(float)

    def heights(self) -> Array:
        return np.asarray(self._position.value)

    def captured(self, weights: Array) -> Any:
        """For each chosen rule, the sum of `weights` over the groups that it decides."""
        return weights @ self._decides[:, : self._rules]


def _summing(weights: Array, targets: Array, size: int) -> Any:
    """The matrix that adds each entry of a vector, times its weight, to its target."""
    return scipy.sparse.csr_array((weights, (targets, np.arange(len(targets)))), (size, len(targets)))
