"""Some rows of a batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rulekit.auditing.batch.outcome import UNLABELLED
from rulekit.model.rulesets import RuleSet
from rulekit.model.training_figures import one_rule_each
from rulekit.rules.condition import Condition
from rulekit.table.column import Column
from rulekit.table.counting import Summand
from rulekit.table.table import Table
from rulekit.values import Array


@dataclass(frozen=True, eq=False)
class Piece:
    """Every array has an entry for each row."""

    tables: Sequence[Table]
    """The rows, as each of the batch's sets of rules reads them."""
    row_numbers: Array
    weights: Array
    """Weight times count."""
    squares: Array
    """Squared weight times count, from which follows how much evidence some rows are."""
    groups: Array
    labels: Array
    numbers: Array | None
    """The outcomes, if the rules are about a number. Unlabelled rows have NaN."""
    target: str | None
    then_columns: Mapping[str, Column]
    """Those columns of THENs that the rows have, by the rules' names for them."""

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def labelled(self) -> Array:
        return np.asarray(self.labels != UNLABELLED)

    def holds(self, then: Sequence[Condition]) -> Array:
        """For each row: 1 if it bears out a THEN, 0 if it does not, and NaN if that is not known."""
        if any(condition.column not in self.then_columns for condition in then):
            return np.full(len(self), np.nan)
        passed = np.all([self.then_columns[condition.column].test(condition) for condition in then], axis=0)
        needs_label = any(condition.column == self.target for condition in then)
        return np.where(self.labelled, passed, np.nan) if needs_label else passed.astype(float)

    def sums(self, rules: RuleSet, values: Sequence[Array]) -> Array:
        """[rule, value]: each of `values`, already weighted, added up over the rows that the rule covers."""
        table = self.tables[0]
        distinct = {id(each): each for each in values}  # without weights or blanks, several are the same array
        plain = distinct.values() if table.weights is None else [each / table.weights for each in distinct.values()]
        summands = [Summand() if (each == 1).all() else Summand(times=each) for each in plain]
        ifs = RuleSet(rules.vocabulary, rules.if_ids, rules.if_ids)  # a counter reads THENs, which the rows may lack
        return table.coverage(ifs).sums(summands).by_rule[:, [list(distinct).index(id(each)) for each in values]]

    def passing(self, conditions: Sequence[Condition], side: int = 0) -> Array:
        """[condition, weight or squared weight] of the rows that meet it, as that set of rules reads them."""
        table, weights = self.tables[side], [self.weights, self.squares]
        if table.baskets is not None and not side:  # whose items have no cells at hand
            return self.sums(one_rule_each(conditions), weights)
        passes = (table.column(each.column).test(each) for each in conditions)
        return np.array([[each[rows].sum() for each in weights] for rows in passes]).reshape(-1, len(weights))


def watched_conditions(rules: RuleSet) -> list[Condition]:
    remembered = [each.condition for each in rules.training.conditions] if rules.training else []
    tested = rules.tested
    return list(dict.fromkeys([*rules.conditions_used(), *(each for each in remembered if each.column in tested)]))
