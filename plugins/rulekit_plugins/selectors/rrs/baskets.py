"""The sums behind the five terms, on baskets. An item that a share p of some baskets hold spreads them by 2p(1 - p)."""

import numpy as np

import rulekit
from rulekit import Array
from rulekit.helpers import Counts, Summand

_PAIRS_A_BLOCK = 500_000  # of a rule and a basket, each of which may add all of its items to the rule's tally


def of_baskets(
    rules: rulekit.RuleSet, table: rulekit.Table, counts: Counts, context: rulekit.Context
) -> tuple[Array, Array, Array]:
    """Each rule's spread, and the credit that it earns from the baskets that it covers, and that it gets right."""
    assert table.baskets is not None
    weights = np.ones(len(table)) if table.weights is None else table.weights
    features = [table.baskets.positions[name] for name in table.features]
    weighted = (table.baskets.by_item[:, features] * weights[:, None]).tocsr()
    sizes = table.coverage(rules).sums([Summand(times=1 / weights)]).by_rule[:, 0]
    blocks = np.split(np.arange(len(rules)), np.flatnonzero(np.diff(np.cumsum(sizes) // _PAIRS_A_BLOCK)) + 1)
    spread, (covering, right) = np.zeros(len(rules)), np.zeros((2, len(table)))
    for block in filter(len, blocks):
        context.progress("scoring rules", block[0], len(rules))
        coverage = table.coverage(rules.take(block))
        covered = coverage.row_lists()
        covering += np.bincount(covered.indices, minlength=len(table))
        right += np.bincount(coverage.row_lists(correct=True).indices, minlength=len(table))
        shares = covered @ weighted
        shares.data /= np.repeat(counts.covered[block], np.diff(shares.indptr))
        shares.data *= 2 * (1 - shares.data)
        spread[block] = shares.sum(axis=1)
    coverage, both = table.coverage(rules), np.hstack([rules.if_ids, rules.then_ids])
    association, perfect = (
        coverage.add_up([ids], [Summand(times=1 / np.maximum(sharing, 1))])[0][:, 0]
        for ids, sharing in ((rules.if_ids, covering), (both, right))
    )
    return spread, association, perfect
