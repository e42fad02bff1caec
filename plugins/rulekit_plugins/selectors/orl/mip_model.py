"""The MIP for a shortlist: its decisions, two formulations of their order, and the objective and limits."""

from collections.abc import Callable, Sequence
from typing import Any

import cvxpy as cp
import numpy as np
import numpy.typing as npt
import scipy.sparse

import rulekit
import rulekit.mip
from rulekit import Array
from rulekit_plugins.selectors.orl.objective import Choice, Objective


class ShortlistRows:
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

    def __init__(self, objective: Objective, rules: rulekit.RuleSet, groups: ShortlistRows) -> None:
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


class Compact:
    """A binary for each pair of overlapping rules of different classes: both chosen, this one higher.

    If `sized`, it also tells which rule decides each group. For that, rules of one class need their binaries too.
    """

    def __init__(self, variables: Variables, groups: ShortlistRows, sized: bool) -> None:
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

    def __init__(self, variables: Variables, groups: ShortlistRows) -> None:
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


class ListMip:
    def __init__(
        self,
        objective: Objective,
        rules: rulekit.RuleSet,
        groups: ShortlistRows,
        formulation: str,
        functions: Sequence[Callable[..., Any]],
    ) -> None:
        self._groups, table = groups, objective.table
        self._variables = variables = Variables(objective, rules, groups)
        self.of_user = rulekit.mip.user_constraints(functions, variables)
        self.constraints = [cp.sum(variables.default) == 1, *self.of_user]
        self._order: Compact | Paper | None = None
        if len(groups.shortlist):
            sized = objective.min_captured > 0
            self._order = Paper(variables, groups) if formulation == "paper" else Compact(variables, groups, sized)
            self.constraints += self._order.constraints
            if sized:
                captured = self._order.captured(groups.weigh(objective.row_weights))
                self.constraints.append(captured >= objective.min_captured * variables.listed)
        else:
            self.constraints += [variables.listed == 0, variables.given[0] == variables.default]

        weights = objective.row_weights * objective.class_weight[table.labels]
        errors = np.column_stack([groups.weigh(weights * (table.labels != label)) for label in range(groups.classes)])
        some = rules.take(groups.shortlist)
        self.cost = cp.sum(cp.multiply(errors, variables.given)) + objective.pinned_cost()
        self.cost += np.append(objective.rule_costs(some), 0)[: variables.listed.size] @ variables.listed
        self._switches: list[tuple[Any, Any]] = []  # each binary that is paid for, and what forces it on
        for column, penalty in objective.unpaid_columns().items():
            if (users := np.flatnonzero(some.uses([column]))).size:
                self._pay(penalty, variables.listed[users])
        for limit, penalty in objective.length_penalty.items():
            if len(objective.pinned) <= limit:
                self._pay(penalty, (variables.size - limit) / variables.listed.size)
        if objective.room < len(some):
            self.constraints.append(cp.sum(variables.listed) <= objective.room)
        if objective.limited:
            actual = table.labels == objective.positive
            false_positives = variables.weigh(objective.positive, objective.row_weights * ~actual)
            found = variables.weigh(objective.positive, objective.row_weights * actual)
            self.constraints += [
                false_positives <= objective.allowed.false_positives,
                objective.class_totals[objective.positive] - found <= objective.allowed.false_negatives,
            ]

    def start_from(self, choice: Choice) -> None:
        """Give every variable its value for a list of shortlisted rules."""
        order = self.set_decisions(choice)
        if self._order:
            self._order.start_from(order, choice.default)
        for switch, trigger in self._switches:
            switch.value = float(np.max(trigger.value) > 0)

    def set_decisions(self, choice: Choice) -> list[int]:
        """Give the variables that users see their exact values for a list. Returns its places in the shortlist."""
        groups, variables = self._groups, self._variables
        order = np.searchsorted(groups.shortlist, choice.rules).tolist()
        given = np.full(len(groups), choice.default)
        for rule in reversed(order):
            given[groups.covers[:, rule]] = groups.labels[rule]
        variables.listed.value = np.isin(np.arange(variables.listed.size), order).astype(float)
        variables.given.value = np.eye(groups.classes)[given]
        variables.default.value = np.eye(groups.classes)[choice.default]
        return list(order)

    def choice(self) -> Choice:
        """The list that the variables' values stand for."""
        listed = np.flatnonzero(self._variables.listed.value)
        order = listed[np.argsort(-self._order.heights()[listed], kind="stable")] if self._order else listed
        return Choice(tuple(self._groups.shortlist[order].tolist()), int(self._variables.default.value.argmax()))

    def rule_out(self, choice: Choice) -> bool:
        """Forbid exactly a list's decisions, if the user's constraints depend on nothing else. Says whether it did."""
        decisions = self._variables.listed, self._variables.default, self._variables.given
        used = {each.id for constraint in self.of_user for each in constraint.variables()}
        if not used <= {each.id for each in decisions}:
            return False
        self.set_decisions(choice)
        changes = (cp.sum(cp.multiply(1 - 2 * each.value, each)) + each.value.sum() for each in decisions)
        self.constraints.append(sum(changes) >= 1)
        return True

    def _pay(self, penalty: float, trigger: Any) -> None:
        switch = cp.Variable(boolean=True)
        self._switches.append((switch, trigger))
        self.constraints.append(trigger <= switch)
        self.cost += penalty * switch
