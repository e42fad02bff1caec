"""The source `eclat`: a depth-first miner, on bitsets and lists of rows."""

from collections.abc import Iterator
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

import rulekit
from rulekit import Array
from rulekit.helpers import Items, Length, SupportMiner, least_count
from rulekit_plugins.sources.eclat import sizing

_ANY_ROW = 1e-300  # a rule needs some correct row, even at min_support = 0


class Eclat(SupportMiner):
    """Every rule that passes support and confidence, mined on all cores. The quickest, on baskets too."""

    name: ClassVar[str] = "eclat"
    api_version: ClassVar[int] = 2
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
        items = Items.of(
            table,
            negations=self.negations,
            thresholds=self.thresholds,
            zeros=table.target is not None,
            min_count=max(least.min(), sizing.RAREST_VALUE * table.total * auto),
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
        from rulekit_plugins.sources.eclat.associations.sampled import mine_by_sample

        rules = mine_by_sample(self, sample, whole, context)
        return self.refuse_size(whole) if rules is None else rules

    def _association_rules(self, items: Items, least: float, context: rulekit.Context) -> rulekit.RuleSet:
        from rulekit_plugins.sources.eclat import associations

        rules = associations.mine(self, items, least, context)
        return self.refuse_size(items.table) if rules is None else rules

    def _sized_pool(self, items: Items, least: Array, context: rulekit.Context) -> rulekit.RuleSet:
        length, paired = sizing.plan(items, classes=int(np.isfinite(least).sum()))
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
        from rulekit_plugins.sources.eclat import classes

        confidence = least_count(self.min_confidence, 1.0)
        found = classes.mine(items, least, confidence, longest, self.max_candidates, context)
        if found is None:
            self.refuse_size(items.table)
        rules = items.class_rules(*found)
        return rules.take(items.table.keeps_directions(rules)) if items.table.directions else rules


@rulekit.hookimpl
def rulekit_sources() -> Iterator[type[rulekit.Source]]:
    yield Eclat
