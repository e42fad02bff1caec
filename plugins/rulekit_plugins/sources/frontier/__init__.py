"""The source `frontier`: the optimal frontier miner of Rudin and Ertekin.

The default engine is here, and the paper's is in `mip`. It grows rules a condition at a time on the host's counts. A
longer IF never gets more rows right, so a rule below the band's lowest bar has no useful extension. On baskets it
starts from the pairs that share a basket, since a shop has too many pairs to list and no others get any row right.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

import rulekit
from rulekit import Array
from rulekit.helpers import PYTHON_ONLY, Counts, Functions, Items, Miner, Share

_PURCHASES_A_BLOCK = 100_000  # of the items whose partners are counted at once, which bounds the memory


@dataclass(frozen=True)
class FrontierBand:
    """The band around the frontier, which decides whether a rule is kept."""

    eta: float
    min_covered: float
    min_then: float

    def bar(self, best: Array | float) -> Array:
        """The correct rows needed where the frontier has `best`: eta times it, rounded half up, and at least 1."""
        return np.asarray(np.maximum(np.floor(self.eta * best + 0.5 + 1e-9), 1))

    def lowest_bar(self, counts: Counts, for_class: bool) -> float:
        """What these rules already force every rule to reach."""
        small = (counts.covered <= self.min_covered) & (for_class | (counts.then <= self.min_then))
        return float(self.bar(counts.correct[small].max(initial=0)))

    def keeps(self, counts: Counts) -> Array:
        """Which rules are in the band, given that `counts` includes every rule on the frontier."""
        covered, then = np.maximum(counts.covered, self.min_covered), np.maximum(counts.then, self.min_then)
        keep = np.zeros(len(covered), bool)
        steps, heights = np.zeros(0), np.zeros(0)  # the frontier of the rules with a THEN no larger
        order = np.argsort(then, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(then[order])) + 1):
            steps, heights = np.r_[steps, covered[group]], np.r_[heights, counts.correct[group]]
            rising = np.argsort(steps, kind="stable")
            steps, heights = steps[rising], np.maximum.accumulate(heights[rising])
            corners = np.diff(heights, prepend=-1) > 0
            steps, heights = steps[corners], heights[corners]
            keep[group] = counts.correct[group] >= self.bar(
                heights[np.searchsorted(steps, covered[group], "right") - 1]
            )
        return keep


class Frontier(Miner):
    """The rules that get nearly the most rows right for the rows that they cover. No thresholds to tune."""

    name: ClassVar[str] = "frontier"
    api_version: ClassVar[int] = 3

    max_length: PositiveInt = Field(3, description="The most conditions in IF.")
    max_then_length: PositiveInt = Field(1, description="Without a target, the most conditions in THEN.")
    eta: Share = Field(0.95, description="How near the frontier a rule must be. 1 keeps only rules on it.")
    min_covered: NonNegativeFloat | None = Field(
        None,
        description="A rule of fewer rows is judged as if it had this many. By default a tenth of its class or table.",
    )
    min_then: NonNegativeFloat | None = Field(
        None, description="Without a target, the same floor for the rows of THEN."
    )
    negations: bool = Field(False, description="Also make conditions with !=, and with = 0 for 0/1 columns.")
    thresholds: bool = Field(False, description="Cut numbers with one-sided thresholds, not into bins.")
    engine: Literal["auto", "search", "mip"] = Field(
        "auto", description="auto is search, unless there are constraints."
    )
    constraints: Annotated[Functions, PYTHON_ONLY] = Field(
        (), description="Functions that take the MIP's variables and return cvxpy constraints."
    )

    def check(self, table: rulekit.Table) -> None:
        super().check(table)
        if self.engine == "search" and self.constraints:
            raise rulekit.InputError("constraints need the MIP, so leave out engine=search.")
        if table.target is not None and self.min_then is not None:
            raise rulekit.InputError("min_then applies only without a target.")
        if table.weights is not None and (table.weights % 1 != 0).any():
            raise rulekit.InputError("the frontier is defined on whole counts, so weights must be whole numbers.")

    def generate(self, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
        items = Items.of(table, negations=self.negations, thresholds=self.thresholds, zeros=False)
        mine = _search
        context.facts["engine"] = "mip" if self.engine == "mip" or self.constraints else "search"
        if context.facts["engine"] == "mip":
            from rulekit_plugins.sources.frontier import mip

            mine = mip.mine
        labels = [None] if table.target is None else np.flatnonzero(self.wanted_classes(table)).tolist()
        found = [mine(self, items, label, self._band(table, label), context) for label in labels]
        return rulekit.RuleSet.pool(found or [rulekit.RuleSet.from_rules([])]).in_canonical_order()

    def _band(self, table: rulekit.Table, label: int | None) -> FrontierBand:
        a_tenth = table.total / 10 if label is None else np.ceil(table.class_totals[label] / 10)
        min_covered = a_tenth if self.min_covered is None else self.min_covered
        min_then = a_tenth if self.min_then is None else self.min_then
        return FrontierBand(self.eta, min_covered, min_then)


def _search(
    options: Frontier, items: Items, label: int | None, band: FrontierBand, context: rulekit.Context
) -> rulekit.RuleSet:
    table, bar, start = items.table, 1.0, None
    if label is None and table.baskets is not None and not options.negations:
        start = _promising_pairs(items, band, options.max_candidates) or options.refuse_size(table)
        items, bar = start.items, start.bar
    every = np.arange(len(items))

    def with_each_item(thens: Array) -> Array:
        """A row holds the items of THEN, then those of IF."""
        if len(thens) * len(items) > options.max_candidates:
            options.refuse_size(table)
        rows = np.column_stack([np.repeat(thens, len(items), axis=0), np.tile(every, len(thens))])
        return np.asarray(rows[(items.columns[rows[:, :-1]] != items.columns[rows[:, -1:]]).all(axis=1)])

    def extended(rows: Array) -> Array:
        """Join the rows that differ only in their last item, which ascends among them."""
        starts = np.flatnonzero(np.r_[True, (rows[1:, :-1] != rows[:-1, :-1]).any(axis=1)])
        ends = np.r_[starts[1:], len(rows)]
        later = np.repeat(ends, ends - starts) - np.arange(len(rows)) - 1
        if later.sum() > options.max_candidates:
            options.refuse_size(table)
        left = np.repeat(np.arange(len(rows)), later)
        right = left + 1 + np.arange(len(left)) - np.repeat(np.cumsum(later) - later, later)
        apart = items.columns[rows[left, -1]] != items.columns[rows[right, -1]]
        return np.column_stack([rows[left[apart]], rows[right[apart], -1]])

    parts, counted = [], []
    thens = every[:, None] if label is None else np.zeros((1, 0), int)
    for _ in range(options.max_then_length):
        width = thens.shape[1]
        rows = start.pairs if start is not None and width == 1 else with_each_item(thens)
        for length in range(1, min(options.max_length, len(table.features)) + 1):
            context.progress(f"counting {len(rows):,} rules of length {length}")
            if label is None:
                rules = items.association_rules(rows[:, width:], rows[:, :width])
            else:
                rules = items.class_rules(rows, np.full(len(rows), label))
            counts = table.coverage(rules).counts()
            bar = max(bar, band.lowest_bar(counts, for_class=label is not None))
            alive = counts.correct >= bar
            parts.append(rules.take(alive))
            counted.append(np.c_[counts.covered, counts.correct, counts.then][alive])
            if length < options.max_length:
                rows = extended(rows[alive])
        if width < options.max_then_length and label is None:
            thens = extended(thens[table.coverage(items.association_rules(thens, thens)).counts().covered >= bar])
    covered, correct, then = np.vstack(counted).T
    keep = band.keeps(Counts(covered, correct, then, table.total))
    masks = np.split(keep, np.cumsum([len(part) for part in parts])[:-1])
    return rulekit.RuleSet.pool([part.take(mask) for part, mask in zip(parts, masks, strict=True)])


class _Start(NamedTuple):
    items: Items  # those that are in some pair
    pairs: Array  # rows of (THEN, IF), ascending
    bar: float


def _promising_pairs(items: Items, band: FrontierBand, limit: int) -> _Start | None:
    """The pairs that reach the band's lowest bar. None means that there are more than `limit`."""
    table, counts, by_item = items.table, items.counts(), items.lists()
    weighted = (by_item * (1.0 if table.weights is None else table.weights[:, None])).tocsr()
    bar, pairs, correct = 1.0, np.zeros((0, 2), np.int64), np.zeros(0)
    for block in _blocks(counts, np.diff(by_item.indptr), band):
        if counts[block].max() < bar:
            continue
        together = (by_item[:, block].T @ weighted).tocoo()
        found = np.column_stack([block[together.row], together.col])
        differ = found[:, 0] != found[:, 1]
        pairs, correct = np.vstack([pairs, found[differ]]), np.append(correct, together.data[differ])
        so_far = Counts(counts[pairs[:, 1]], correct, counts[pairs[:, 0]], table.total)
        bar = max(bar, band.lowest_bar(so_far, for_class=False))
        pairs, correct = pairs[correct >= bar], correct[correct >= bar]
        if len(pairs) > limit:
            return None
    used, places = np.unique(pairs, return_inverse=True)
    pairs = places.reshape(-1, 2)
    return _Start(items.take(used), pairs[np.lexsort(pairs.T[::-1])], bar)


def _blocks(counts: Array, purchases: Array, band: FrontierBand) -> Iterator[Array]:
    """The commonest of the items under the floor come first, since their pairs raise the bar most."""
    order = np.lexsort([-counts, counts > band.min_then])
    block_of = np.cumsum(purchases[order]) // _PURCHASES_A_BLOCK
    return filter(len, np.split(order, np.flatnonzero(np.diff(block_of)) + 1))


@rulekit.hookimpl
def rulekit_sources() -> Iterator[type[rulekit.Source]]:
    yield Frontier
