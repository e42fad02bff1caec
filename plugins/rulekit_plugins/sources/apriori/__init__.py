"""The source `apriori`, on mlxtend."""

import functools
import math
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

import numpy as np
import pandas as pd

import rulekit
from rulekit import Array
from rulekit.helpers import Items, SupportMiner, least_count, pad_ids, plural, unpack_bits
from rulekit_plugins.sources.apriori import itemsets


class Apriori(SupportMiner):
    """Every rule that passes support and confidence, mined by mlxtend. `eclat` finds the same, faster."""

    name: ClassVar[str] = "apriori"
    api_version: ClassVar[int] = 2
    honours_monotone: ClassVar[bool] = True

    def check(self, table: rulekit.Table) -> None:
        super().check(table)
        if table.weights is not None and (table.weights % 1 != 0).any():
            raise rulekit.InputError("mlxtend can only repeat rows, so weights must be whole. Use eclat.")

    def takes_sample_weights(self) -> bool:
        """Repeating the rows of a sample would make it as large as the whole."""
        return False

    def generate(self, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
        least = max(math.ceil(least_count(self.min_support, table.total)), 1)
        items = Items.of(table, zeros=table.target is not None, min_count=least)
        miner = itemsets.Miner(least, self.max_candidates, functools.partial(self.refuse_size, table), context)
        longest = self.longest_itemset(table)
        context.progress(f"mining {plural(len(items), 'frequent item')}")
        if table.target is not None:
            rules = self._class_rules(items, miner, longest)
        elif table.baskets is None:
            rules = self._association_rules(items, miner.of_cells(_cells(items), longest))
        else:
            rules = self._association_rules(items, miner.of_lists(_lists(items), longest))
        counts = table.coverage(rules).counts()
        confident = counts.correct >= least_count(self.min_confidence, counts.covered)
        rules = rules.take(confident & table.keeps_directions(rules))
        if len(rules) > self.max_candidates:
            self.refuse_size(table)
        return rules.in_canonical_order()

    def _class_rules(self, items: Items, miner: itemsets.Miner, longest: int) -> rulekit.RuleSet:
        table, cells = items.table, _cells(items)
        labels = np.repeat(table.labels, _repeats(table))
        found = [
            (itemset, label)
            for label in np.flatnonzero(self.wanted_classes(table))
            for itemset in miner.of_cells(cells[labels == label], longest)["itemsets"]
        ]
        return items.class_rules(_padded(itemset for itemset, _ in found), np.array([label for _, label in found]))

    def _association_rules(self, items: Items, frequent: pd.DataFrame) -> rulekit.RuleSet:
        from mlxtend.frequent_patterns import association_rules

        sides = []
        if sum(2 ** len(itemset) - 2 for itemset in frequent["itemsets"]) > itemsets.SPARE * self.max_candidates:
            self.refuse_size(items.table)
        if len(frequent):
            floor = max(self.min_confidence - 1e-9, 0)  # the exact test is made on counts
            shares = frequent.assign(support=frequent["support"] / items.table.total)
            found = association_rules(shares, len(items.table), min_threshold=floor, return_metrics=["confidence"])
            sides = [
                (left, right)
                for left, right in zip(found["antecedents"], found["consequents"], strict=True)
                if len(left) <= (self.max_length or math.inf) and len(right) <= (self.max_then_length or math.inf)
            ]
        return items.association_rules(_padded(left for left, _ in sides), _padded(right for _, right in sides))


def _repeats(table: rulekit.Table) -> Array | int:
    return 1 if table.weights is None else table.weights.astype(np.int64)


def _cells(items: Items) -> Array:
    itemsets.refuse_cells(len(items) * items.table.total)
    return np.repeat(unpack_bits(items.bits(), len(items.table)).T, _repeats(items.table), axis=0)


def _lists(items: Items) -> Any:
    if items.table.weights is None:
        return items.lists()
    itemsets.refuse_cells(items.counts().sum())
    return items.lists().tocsr()[np.repeat(np.arange(len(items.table)), _repeats(items.table))].tocsc()


def _padded(sides: Iterable[Iterable[int]]) -> Array:
    return pad_ids([list(side) for side in sides])


@rulekit.hookimpl
def rulekit_sources() -> Iterator[type[rulekit.Source]]:
    yield Apriori
