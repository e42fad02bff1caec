"""The source `eclat`: a depth-first miner, on bitsets and lists of rows.

With a target, `class_rules` does the search. Without one, `itemsets` finds the frequent itemsets and `associations`
splits them into rules. `toivonen` does both from a sample of the baskets.
"""

from collections.abc import Iterator
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field

import rulekit
from rulekit import Array
from rulekit.helpers import Items, Length, SupportMiner, least_count

_ANY_ROW = 1e-300  # a rule needs some correct row, even at min_support = 0

_RAREST_VALUE = 0.0005
"""With `max_length=auto`, a nominal value in a smaller share of the rows gives no condition."""

_MAX_TRIPLES = 60_000  # lower than for pairs, since a third condition adds less and fits more by chance
_MAX_PAIRS = 250_000  # about as many as a list search can appraise in seconds
_MAX_RULES = 1_000_000  # antecedents times classes, which bounds the pool's memory


class Eclat(SupportMiner):
    """Every rule that passes support and confidence, mined on all cores. The quickest, on baskets too."""

    name: ClassVar[str] = "eclat"
    api_version: ClassVar[int] = 3
    honours_monotone: ClassVar[bool] = True

    max_length: Literal["auto"] | Length = Field(  # type: ignore[assignment]
        3, description="The most conditions in IF, or none. auto sizes the pool to the table."
    )
    negations: bool = Field(False, description="Also make conditions with !=.")
    thresholds: bool = Field(False, description="Cut numbers with one-sided thresholds, not into bins.")
    per_class: bool = Field(False, description="Make min_support a share of the rule's own class.")

    def check(self, table: rulekit.Table) -> None:
        if table.target is None and (self.per_class or self.max_length == "auto"):
            raise rulekit.InputError(
                "per_class and max_length=auto need a target. Name one with --target, or leave them out."
            )
        super().check(table)

    def generate(self, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
        totals = table.class_totals if self.per_class else np.array([table.total])
        least = np.maximum(least_count(self.min_support, totals), _ANY_ROW)
        if table.target is not None:
            least = np.where(self.wanted_classes(table), least, np.inf)
        auto = self.max_length == "auto"
        min_count = least.min()
        if auto:
            min_count = max(min_count, _RAREST_VALUE * table.total)
        items = Items.of(
            table,
            negations=self.negations,
            thresholds=self.thresholds,
            zeros=table.target is not None,
            min_count=min_count,
            rare_negations=not auto,
        )
        if auto:
            return self._sized_pool(items, least, context)
        if table.target is None:
            return self._association_rules(items, float(least[0]), context)
        return self._class_rules(items, least, self.longest_itemset(table), context).in_canonical_order()

    def least_correct(self, rules: rulekit.RuleSet, table: rulekit.Table) -> Array | float:
        if not self.per_class:
            return super().least_correct(rules, table)
        return np.asarray(least_count(self.min_support, table.class_totals[table.class_indices(rules)]))

    def generate_for_whole(
        self, sample: rulekit.Table, whole: rulekit.Table, context: rulekit.Context
    ) -> rulekit.RuleSet:
        if whole.baskets is None or whole.target is not None or self.negations:
            return super().generate_for_whole(sample, whole, context)
        from rulekit_plugins.sources.eclat.toivonen import mine_by_sample

        rules = mine_by_sample(self, sample, whole, context)
        return self.refuse_size(whole) if rules is None else rules

    @classmethod
    def rehearse(cls, rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> None:
        """Only the counting of baskets, which follows the search. A run is compiling that search meanwhile."""
        lines = pd.DataFrame({"order": [1, 1, 2], "product": ["tea", "milk", "bread"]})
        baskets = rulekit.Table(lines, basket="order", item="product")
        rule = Items.of(baskets, zeros=False).association_rules(np.array([[0]]), np.array([[1]]))
        baskets.coverage(rule).counts()

    def _association_rules(self, items: Items, least: float, context: rulekit.Context) -> rulekit.RuleSet:
        from rulekit_plugins.sources.eclat import associations

        rules = associations.mine(self, items, least, context)
        return self.refuse_size(items.table) if rules is None else rules

    def _sized_pool(self, items: Items, least: Array, context: rulekit.Context) -> rulekit.RuleSet:
        length, paired = _length_and_items(items, classes=int(np.isfinite(least).sum()))
        context.facts["max_length"] = length
        rules = self._class_rules(paired, least, length, context)
        if len(paired) < len(items):
            context.facts["complete"] = False
            context.warn(
                f"The pool is incomplete: of {len(items):,} conditions, only the {len(paired):,} most telling "
                "are combined in pairs. Set max_length=2 to combine them all."
            )
            rules = rulekit.RuleSet.pool([self._class_rules(items, least, 1, context), rules])
        return rules.in_canonical_order()

    def _class_rules(self, items: Items, least: Array, longest: int, context: rulekit.Context) -> rulekit.RuleSet:
        from rulekit_plugins.sources.eclat import class_rules

        confidence = least_count(self.min_confidence, 1.0)
        found = class_rules.mine(items, least, confidence, longest, self.max_candidates, context)
        if found is None:
            self.refuse_size(items.table)
        rules = items.class_rules(*found)
        return rules.take(items.table.keeps_directions(rules)) if items.table.directions else rules


def _length_and_items(items: Items, classes: int) -> tuple[int, Items]:
    """For `max_length=auto`: the length to mine, and the items to combine. The rest may only stand alone."""
    room = _MAX_RULES // max(classes, 1)
    if _antecedents(items.columns, 3) <= min(_MAX_TRIPLES, room):
        return 3, items
    room = min(_MAX_PAIRS, room)
    if _antecedents(items.columns, 2) <= room:
        return 2, items
    most_telling = np.argsort(-_chi_squared(items), kind="stable")[: int((2 * room) ** 0.5)]
    return 2, items.take(np.sort(most_telling))


def _antecedents(columns: rulekit.Array, length: int) -> int:
    """How many ways there are to pick up to `length` items from different columns."""
    ways = [1] + [0] * length
    for choices in np.bincount(columns).tolist():
        for size in range(length, 0, -1):
            ways[size] += ways[size - 1] * choices
    return sum(ways[1:])


def _chi_squared(items: Items) -> rulekit.Array:
    table = items.table
    alone = items.class_rules(np.arange(len(items))[:, None], np.zeros(len(items), int))
    counts = table.coverage(alone).class_counts()
    share = counts.sum(axis=1, keepdims=True) / table.total
    expected = share * table.class_totals
    return np.asarray(((counts - expected) ** 2 / np.maximum(expected * (1 - share), 1e-12)).sum(axis=1))


@rulekit.hookimpl
def rulekit_sources() -> Iterator[type[rulekit.Source]]:
    yield Eclat
