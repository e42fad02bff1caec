"""The default engine: grow rules a condition at a time on the host's counts, and prune by the band.

A longer IF never gets more rows right, so a rule below the band's lowest bar has no useful extension.
"""

from typing import TYPE_CHECKING

import numpy as np

import rulekit
from rulekit import Array
from rulekit.helpers import Counts, Items
from rulekit_plugins.sources.frontier import pairs
from rulekit_plugins.sources.frontier.band import Band

if TYPE_CHECKING:
    from rulekit_plugins.sources.frontier import Frontier


def mine(options: "Frontier", items: Items, label: int | None, band: Band, context: rulekit.Context) -> rulekit.RuleSet:
    table, bar, start, parts, counted = items.table, 1.0, None, [], []
    if label is None and table.baskets is not None and not options.negations:
        start = pairs.promising(items, band, options.max_candidates) or options.refuse_size(table)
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
