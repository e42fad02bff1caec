"""The source `apriori`, on mlxtend."""

import math
from collections.abc import Iterable, Iterator
from typing import ClassVar

import numpy as np
import pandas as pd

import rulekit
from rulekit import Array

_MAX_CELLS = 2_000_000_000


class Apriori(rulekit.SupportMiner):
    """Every rule that passes support and confidence, mined by mlxtend. `eclat` finds the same, faster."""

    name: ClassVar[str] = "apriori"
    api_version: ClassVar[int] = 2
    honours_monotone: ClassVar[bool] = True

    def check(self, table: rulekit.Table) -> None:
        super().check(table)
        if table.weights is not None and (table.weights % 1 != 0).any():
            raise rulekit.InputError("mlxtend can only repeat rows, so weights must be whole. Use eclat.")

    def generate(self, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
        least = max(math.ceil(rulekit.least_count(self.min_support, table.total)), 1)
        items = rulekit.Items.of(table, zeros=table.target is not None, min_count=least)
        if len(items) * table.total > _MAX_CELLS:
            raise rulekit.InputError(f"rows times items are past the limit of {_MAX_CELLS:,}. Use eclat.")
        repeats = 1 if table.weights is None else table.weights.astype(np.int64)
        cells = np.repeat(rulekit.unpack_bits(items.bits(), len(table)).T, repeats, axis=0)
        longest = self.longest_itemset(table)
        if table.target is None:
            rules = self._association_rules(items, self._itemsets(cells, least, longest, table, context))
        else:
            labels = np.repeat(table.labels, repeats)
            found = [
                (itemset, label)
                for label in np.flatnonzero(self.wanted_classes(table))
                for itemset in self._itemsets(cells[labels == label], least, longest, table, context)["itemsets"]
            ]
            rules = items.class_rules(_padded(itemset for itemset, _ in found), np.array([c for _, c in found]))
        counts = table.coverage(rules).counts()
        confident = counts.correct >= rulekit.least_count(self.min_confidence, counts.covered)
        rules = rules.take(confident & table.keeps_directions(rules))
        if len(rules) > self.max_candidates:
            self.refuse_size(table)
        return rules.in_canonical_order()

    def _itemsets(
        self, cells: Array, least: int, longest: int, table: rulekit.Table, context: rulekit.Context
    ) -> pd.DataFrame:
        """mlxtend cannot be stopped midway, so it goes no deeper at once than is sure to fit the limit."""
        from mlxtend.frequent_patterns import apriori

        frequent = int((cells.sum(axis=0) >= least).sum())
        if not frequent:
            return pd.DataFrame({"support": [], "itemsets": []})
        if _subsets(_long_itemset(cells, least), longest) > self.max_candidates:
            self.refuse_size(table)
        frame = pd.DataFrame(np.asfortranarray(cells), copy=False)
        length = max(
            size for size in range(1, longest + 1) if size == 1 or _subsets(frequent, size) <= self.max_candidates
        )
        while True:
            context.progress(f"mining itemsets of up to {length} items")
            # Half a row less, since low_memory loses itemsets that are exactly on the threshold.
            found: pd.DataFrame = apriori(frame, (least - 0.5) / len(cells), max_len=length, low_memory=True)
            growing = sum(len(itemset) == length for itemset in found["itemsets"])
            if length == longest or not growing:
                return found
            length += 1
            if len(found) + growing * frequent / length > 5 * self.max_candidates or len(found) > self.max_candidates:
                self.refuse_size(table)

    def _association_rules(self, items: rulekit.Items, itemsets: pd.DataFrame) -> rulekit.RuleSet:
        from mlxtend.frequent_patterns import association_rules

        sides = []
        if sum(2 ** len(itemset) - 2 for itemset in itemsets["itemsets"]) > 5 * self.max_candidates:
            self.refuse_size(items.table)
        if len(itemsets):
            floor = max(self.min_confidence - 1e-9, 0)  # the exact test is made on counts
            found = association_rules(itemsets, len(items.table), min_threshold=floor, return_metrics=["confidence"])
            sides = [
                (left, right)
                for left, right in zip(found["antecedents"], found["consequents"], strict=True)
                if len(left) <= (self.max_length or math.inf) and len(right) <= (self.max_then_length or math.inf)
            ]
        return items.association_rules(_padded(left for left, _ in sides), _padded(right for _, right in sides))


def _subsets(items: int, longest: int) -> int:
    return sum(math.comb(items, size) for size in range(1, min(longest, items) + 1))


def _long_itemset(cells: Array, least: int) -> int:
    """The size of one long frequent itemset, found greedily. All its subsets are frequent too."""
    size = 0
    while cells.shape[1] and (counts := cells.sum(axis=0)).max() >= least and size < 64:
        best = int(counts.argmax())
        cells, size = np.delete(cells[cells[:, best]], best, axis=1), size + 1
    return size


def _padded(itemsets: Iterable[Iterable[int]]) -> Array:
    return rulekit.pad_ids([list(itemset) for itemset in itemsets])


@rulekit.hookimpl
def rulekit_sources() -> Iterator[type[rulekit.Source]]:
    yield Apriori
