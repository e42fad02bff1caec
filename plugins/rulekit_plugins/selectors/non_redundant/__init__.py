"""The selector `non-redundant`."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

import rulekit


class NonRedundant(rulekit.Selector):
    """Drop each rule for which a more general one, with the same THEN, is at least as confident.

    Generality knows ranges and sets: age > 30 is more general than age > 40. For a number, the more general
    rule's mean must lie at least as far towards THEN.
    """

    name: ClassVar[str] = "non-redundant"
    api_version: ClassVar[int] = 3
    honours_monotone: ClassVar[bool] = True
    honours_weights: ClassVar[bool] = True
    takes_numbers: ClassVar[bool] = True

    def select(self, rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
        from rulekit_plugins.selectors.non_redundant.index import find_redundant

        distinct = rules.unique()
        strength = table.coverage(distinct).counts().strength()
        if table.numbers is None:
            strength = np.round(strength, 13)
        else:  # from 0 to 1, like a confidence. Sums of numbers hold more rounding than counts do
            strength = np.round((1 + strength / (np.ptp(table.numbers) or 1)) / 2, 11)
        return distinct.take(~find_redundant(distinct, strength, context)) if len(rules) else rules

    def select_for_whole(
        self, rules: rulekit.RuleSet, sample: rulekit.Table, whole: rulekit.Table, context: rulekit.Context
    ) -> rulekit.RuleSet:
        return self.select(rules, whole, context)  # it needs nothing but sums


@rulekit.hookimpl
def rulekit_selectors() -> Iterator[type[rulekit.Selector]]:
    yield NonRedundant
