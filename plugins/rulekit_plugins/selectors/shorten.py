"""The selector `shorten`."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from pydantic import Field

import rulekit
from rulekit import Array
from rulekit.helpers import Share


class Shorten(rulekit.Selector):
    """Drop the conditions that a rule hardly needs, then merge the rules that have become the same.

    The condition whose removal leaves the highest confidence goes first; for a number, the one that leaves the
    mean furthest towards THEN. One condition always stays.
    """

    name: ClassVar[str] = "shorten"
    api_version: ClassVar[int] = 3
    honours_monotone: ClassVar[bool] = True
    honours_weights: ClassVar[bool] = True
    takes_numbers: ClassVar[bool] = True
    rewrites: ClassVar[bool] = True

    tolerance: Share = Field(
        0.01, description="The most confidence that a rule may lose in all; for a number, this share of its difference."
    )

    def select(self, rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
        counts = table.coverage(rules).counts()
        first = counts.strength()
        floor = first - (self.tolerance + 1e-12) * (1 if table.numbers is None else np.abs(first))
        if_ids = rules.if_ids.copy()
        active = np.flatnonzero(counts.covered > 0)  # a rule that covers nothing has no strength to keep
        while len(active):
            context.progress(f"{len(active):,} rules may still shrink")
            current = rulekit.RuleSet(rules.vocabulary, if_ids[active], rules.then_ids[active])
            shorter, strength = _best_removals(current, table)
            passes = strength >= floor[active]
            active = active[passes]
            if_ids[active] = np.pad(
                shorter[passes], ((0, 0), (0, if_ids.shape[1] - shorter.shape[1])), constant_values=-1
            )
        changed = (if_ids != rules.if_ids).any(axis=1)
        # What earlier stages measured describes the longer rule, so a changed rule loses it.
        measures = {name: np.where(changed, np.nan, values) for name, values in rules.measures.items()}
        result = rules.reworded((rules.vocabulary, if_ids, rules.then_ids)).with_columns(**measures).unique()
        context.facts |= {"shortened": int(changed.sum()), "merged": len(rules) - len(result)}
        return result

    def select_for_whole(
        self, rules: rulekit.RuleSet, sample: rulekit.Table, whole: rulekit.Table, context: rulekit.Context
    ) -> rulekit.RuleSet:
        return self.select(rules, whole, context)  # it needs nothing but sums


def _best_removals(rules: rulekit.RuleSet, table: rulekit.Table) -> tuple[Array, Array]:
    """Each rule's IF without the condition that it needs least, and its strength then; -inf if none can go."""
    upper_ends, several = rules.range_ends(), rules.lengths > 1
    best_ids, best = rules.if_ids.copy(), np.full(len(rules), -np.inf)
    for position in range(rules.if_ids.shape[1]):
        some = np.flatnonzero(several & (rules.if_ids[:, position] >= 0) & ~upper_ends[:, position])
        ids = rules.if_ids[some]
        ids[:, position] = -1
        ids[:, position + 1 : position + 2][upper_ends[some, position + 1 : position + 2]] = -1  # a range goes whole
        strength = table.coverage(rulekit.RuleSet(rules.vocabulary, ids, rules.then_ids[some])).counts().strength()
        better = strength - 1e-12 * np.abs(strength) > best[some]
        best_ids[some[better]], best[some[better]] = ids[better], strength[better]
    return best_ids, best


@rulekit.hookimpl
def rulekit_selectors() -> Iterator[type[rulekit.Selector]]:
    yield Shorten
