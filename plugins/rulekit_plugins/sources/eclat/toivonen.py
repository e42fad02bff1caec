"""Association rules of baskets of which only a sample is searched, by Toivonen's method (1996).

The sample is mined at a lower support, and what it gives is counted on all baskets. A frequent itemset that it missed
would have a part on the *border*: an itemset that was not found, though all of its own parts are frequent. So if
nothing on the border is frequent, no rule is missing.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import rulekit
from rulekit import Array
from rulekit.helpers import Items, Summand, SupportMiner, distinct_rows, least_count
from rulekit_plugins.sources.eclat import associations
from rulekit_plugins.sources.eclat.associations import items_of
from rulekit_plugins.sources.eclat.itemsets import NO_PARENT, TooMany, Trie

_ANY_ROW = 1e-300  # the least weight that an itemset must have, when min_support is 0
_MOST_ON_THE_BORDER = 20_000_000  # itemsets of one length. Past that, they are not counted and nothing is shown


def mine_by_sample(
    options: SupportMiner, sample: rulekit.Table, whole: rulekit.Table, context: rulekit.Context
) -> rulekit.RuleSet | None:
    """None means that there are too many."""
    assert whole.baskets is not None and sample.baskets is not None
    least = max(least_count(options.min_support, whole.total), _ANY_ROW)
    possible = np.array(whole.baskets.items, object)[whole.most_holding() >= least]
    names = sorted(set(possible) - set(whole.options.ignore))
    conditions = [rulekit.Condition.item(name) for name in names]

    def counted(itemsets: Array) -> Array:
        """Rows of positions in `names`."""
        rules = rulekit.RuleSet(conditions, itemsets, itemsets[:, :1])
        return whole.coverage(rules).sums([Summand()]).by_rule[:, 0]

    singles = np.arange(len(names))[:, None]
    is_frequent = counted(singles) >= least
    in_sample = Items.of(sample, zeros=False)
    places = pd.Index(names).get_indexer(pd.Index([item[0].column for item in in_sample.items]))
    is_wanted = np.append(is_frequent, False)[places]
    items, places = in_sample.take(np.flatnonzero(is_wanted)), places[is_wanted]
    lower = max(least_count(options.eased(sample).min_support, sample.total), _ANY_ROW)
    try:
        trie, order = associations.frequent_itemsets(options, items, lower, context)
        found = items_of(trie, np.arange(len(trie.items)), places[order], _depth(trie))
        counts = counted(found)
        rules = associations.rules_of(options, items, _frequent_part(trie, counts, least), order, whole)
    except TooMany:
        return None
    context.progress("looking for itemsets that the sample missed")
    borders = list(_borders(found, counts >= least, singles[is_frequent], options.longest_itemset(whole)))
    if all(each is not None for each in borders) and not (counted(_stacked(borders)) >= least).any():
        context.facts["complete"] = True
        context.warn(
            "No rule was missed: every itemset just beyond those of the sample was counted too, and is too rare."
        )
    else:
        options.warn_of_missed_rules(context)
    return rules


def _stacked(levels: list[Any]) -> Array:
    return np.vstack([np.pad(each, ((0, 0), (0, len(levels) - each.shape[1])), constant_values=-1) for each in levels])


def _depth(trie: Trie) -> int:
    depth, nodes = 1, trie.parents[trie.parents != NO_PARENT]
    while len(nodes):
        depth, nodes = depth + 1, np.unique(trie.parents[nodes])
        nodes = nodes[nodes != NO_PARENT]
    return depth


def _frequent_part(trie: Trie, counts: Array, least: float) -> Trie:
    kept = np.flatnonzero(counts >= least)
    places = np.full(len(counts) + 1, NO_PARENT, trie.parents.dtype)  # the last is for a node with no parent
    places[kept] = np.arange(len(kept))
    return Trie(places[trie.parents[kept]], trie.items[kept], counts[kept])


def _borders(found: Array, is_frequent: Array, singles: Array, longest: int) -> Iterator[Array | None]:
    """For each length, the itemsets that were not `found` though all their parts are frequent. None if too many."""
    lengths, candidates = (found >= 0).sum(axis=1), singles
    for length in range(1, longest + 1):
        level = np.sort(found[lengths == length, :length], axis=1).reshape(-1, length)
        yield candidates[~_are_among(candidates, level)]
        frequent = level[is_frequent[lengths == length]]
        if length == longest or len(frequent) < 2:
            return
        if (joined := _one_longer(frequent)) is None:
            yield None
            return
        candidates = joined


def _one_longer(itemsets: Array) -> Array | None:
    """Those whose every part is among these. Each joins two that differ only in their last item."""
    itemsets = itemsets[np.lexsort(itemsets.T[::-1])]
    families = distinct_rows(itemsets[:, :-1].astype(np.int32))[1]
    later = np.searchsorted(families, families, side="right") - np.arange(len(itemsets)) - 1
    if later.sum() > _MOST_ON_THE_BORDER:
        return None
    firsts = np.repeat(np.arange(len(itemsets)), later)
    seconds = firsts + 1 + np.arange(len(firsts)) - np.repeat(np.cumsum(later) - later, later)
    joined = np.column_stack([itemsets[firsts], itemsets[seconds, -1]])
    for left_out in range(itemsets.shape[1] - 1):
        joined = joined[_are_among(np.delete(joined, left_out, axis=1), itemsets)]
    return joined


def _are_among(itemsets: Array, others: Array) -> Array:
    """`others` are all different."""
    return np.asarray(distinct_rows(np.vstack([others, itemsets]).astype(np.int32))[1][len(others) :] < len(others))
