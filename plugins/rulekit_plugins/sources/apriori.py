"""The source `apriori`, on mlxtend, which takes a cell for each row and item, and cannot be stopped midway."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, NoReturn

import numpy as np
import pandas as pd

import rulekit
from rulekit import Array
from rulekit.helpers import Items, SupportMiner, least_count, pad_ids, plural, unpack_bits

_MAX_CELLS = 2_000_000_000
_SPARE = 5
"""How many itemsets or splits may be looked at for each rule that the limit allows."""

_PARTNERS_A_CALL = 64  # a call of mlxtend costs about as much as its pairs of so many columns
_CELLS_A_BUNDLE = 100_000  # or as its reading so many cells for each itemset


@dataclass(frozen=True)
class _ItemsetMiner:
    """Its results are frames of `itemsets`, and `support` as a number of rows."""

    least: int
    limit: int
    refuse: Callable[[], NoReturn]
    context: rulekit.Context

    def of_cells(self, cells: Array, longest: int) -> pd.DataFrame:
        """It goes no deeper at once than is sure to fit the limit."""
        frequent = int((cells.sum(axis=0) >= self.least).sum())
        if not frequent:
            return pd.DataFrame({"support": [], "itemsets": []})
        if _subsets(_long_itemset(cells, self.least), longest) > self.limit:
            self.refuse()
        cells = np.asfortranarray(cells)
        length = max(
            size for size in range(1, min(longest, frequent) + 1) if size == 1 or _subsets(frequent, size) <= self.limit
        )
        while True:
            found = self._by_mlxtend(cells, length)
            growing = sum(len(itemset) == length for itemset in found["itemsets"])
            if length == longest or not growing:
                return found
            length += 1
            if len(found) + growing * frequent / length > _SPARE * self.limit or len(found) > self.limit:
                self.refuse()

    def of_lists(self, by_item: Any, longest: int) -> pd.DataFrame:
        """Baskets go to mlxtend in parts, since it reads all the rows that it is given for each itemset."""
        parts = functools.partial(_parts, by_item, self.least)
        self._refuse_too_many(parts(), longest)
        items = by_item.shape[1]
        supports: list[float] = np.diff(by_item.indptr).tolist()
        itemsets = [frozenset([item]) for item in range(items)]
        for some in _bundles(parts()) if longest > 1 else ():
            self.context.progress(f"{len(itemsets):,} itemsets found", some[0].rank, items)
            found = self._by_mlxtend(_side_by_side(some), longest - 1)
            of_column = [(part.item, partner) for part in some for partner in part.partners.tolist()]
            supports += found["support"].tolist()
            itemsets += [frozenset(item for column in each for item in of_column[column]) for each in found["itemsets"]]
        return pd.DataFrame({"support": supports, "itemsets": itemsets})

    def _by_mlxtend(self, cells: Array, longest: int) -> pd.DataFrame:
        from mlxtend.frequent_patterns import apriori

        # Half a row less, since low_memory loses itemsets that are exactly on the threshold.
        least_share = (self.least - 0.5) / len(cells)
        found: pd.DataFrame = apriori(pd.DataFrame(cells, copy=False), least_share, max_len=longest, low_memory=True)
        return found.assign(support=(found["support"] * len(cells)).round())

    def _refuse_too_many(self, parts: Iterable["_Part"], longest: int) -> None:
        """Counting the itemsets takes seconds, where mlxtend would take hours to list too many."""
        itemsets = splits = 0

        def count(extensions: list[int], size: int) -> None:
            """Each is an itemset of that size, as an integer with a bit for each of its rows."""
            nonlocal itemsets, splits
            itemsets, splits = itemsets + len(extensions), splits + len(extensions) * (2**size - 2)
            if itemsets > self.limit or splits > _SPARE * self.limit:
                self.refuse()
            for place, rows in enumerate(extensions[:-1] if size < longest else [], 1):
                shared = [rows & other for other in extensions[place:]]
                count([each for each in shared if each.bit_count() >= self.least], size + 1)

        for part in parts if longest > 1 else ():
            count([int.from_bytes(column.tobytes()) for column in np.packbits(part.cells, axis=0).T], 2)


class Apriori(SupportMiner):
    """Every rule that passes support and confidence, mined by mlxtend. `eclat` finds the same, faster."""

    name: ClassVar[str] = "apriori"
    api_version: ClassVar[int] = 3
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
        miner = _ItemsetMiner(least, self.max_candidates, functools.partial(self.refuse_size, table), context)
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

    def _class_rules(self, items: Items, miner: _ItemsetMiner, longest: int) -> rulekit.RuleSet:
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
        if sum(2 ** len(itemset) - 2 for itemset in frequent["itemsets"]) > _SPARE * self.max_candidates:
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
    _refuse_cells(len(items) * items.table.total)
    return np.repeat(unpack_bits(items.bits(), len(items.table)).T, _repeats(items.table), axis=0)


def _lists(items: Items) -> Any:
    if items.table.weights is None:
        return items.lists()
    _refuse_cells(items.counts().sum())
    return items.lists().tocsr()[np.repeat(np.arange(len(items.table)), _repeats(items.table))].tocsc()


def _padded(sides: Iterable[Iterable[int]]) -> Array:
    return pad_ids([list(side) for side in sides])


class _Part(NamedTuple):
    """The baskets that hold an item, with a column for each commoner item that is frequent among them."""

    item: int
    rank: int  # of the item, from the rarest
    partners: Array
    cells: Array


def _parts(by_item: Any, least: int) -> Iterator[_Part]:
    """Of each item that has a partner. SciPy's indexing would take longer than the mining, so this reads its arrays."""
    rarest_first = np.argsort(np.diff(by_item.indptr), kind="stable")
    by_row = by_item[:, rarest_first].tocsr()
    ranks = by_row.indices  # they ascend within a basket, so an item's commoner ones follow it
    places = type(by_row)((np.arange(by_row.nnz), ranks, by_row.indptr), by_row.shape).tocsc()
    for rank, item in enumerate(rarest_first.tolist()):
        holders = slice(places.indptr[rank], places.indptr[rank + 1])
        starts, stops = places.data[holders] + 1, by_row.indptr[places.indices[holders] + 1]
        sizes = stops - starts
        commoner = ranks[np.repeat(stops - np.cumsum(sizes), sizes) + np.arange(sizes.sum())]
        is_partner = np.bincount(commoner) >= least
        if len(partners := np.flatnonzero(is_partner)):
            _refuse_cells(len(sizes) * len(partners))
            rows, kept = np.repeat(np.arange(len(sizes)), sizes), is_partner[commoner]
            cells = np.zeros((len(sizes), len(partners)), bool, order="F")
            cells[rows[kept], np.searchsorted(partners, commoner[kept])] = True
            yield _Part(item, rank, rarest_first[partners], cells)


def _bundles(parts: Iterable[_Part]) -> Iterator[list[_Part]]:
    """Most parts are so small that they are mined in less time than a call takes, so several share one."""
    bundle: list[_Part] = []
    rows = columns = 0
    for part in parts:
        rows, columns = rows + len(part.cells), columns + len(part.partners)
        if bundle and (columns > _PARTNERS_A_CALL or rows * columns > _CELLS_A_BUNDLE):
            yield bundle
            bundle, (rows, columns) = [], part.cells.shape
        bundle.append(part)
    if bundle:
        yield bundle


def _side_by_side(parts: list[_Part]) -> Array:
    """Each has rows and columns of its own, so no itemset spans two."""
    from scipy.linalg import block_diag

    return np.asfortranarray(block_diag(*(part.cells for part in parts))) if len(parts) > 1 else parts[0].cells


def _refuse_cells(cells: float) -> None:
    if cells > _MAX_CELLS:
        raise rulekit.InputError(f"rows times items are past the limit of {_MAX_CELLS:,}. Use eclat.")


def _subsets(items: int, longest: int) -> int:
    return sum(math.comb(items, size) for size in range(1, min(longest, items) + 1))


def _long_itemset(cells: Array, least: int) -> int:
    """The size of one long frequent itemset, found greedily. All its subsets are frequent too."""
    size = 0
    while cells.shape[1] and (counts := cells.sum(axis=0)).max() >= least and size < 64:
        best = int(counts.argmax())
        cells, size = np.delete(cells[cells[:, best]], best, axis=1), size + 1
    return size


@rulekit.hookimpl
def rulekit_sources() -> Iterator[type[rulekit.Source]]:
    yield Apriori
