"""Generated baskets, and what a plain reading of them gives."""

import itertools
from collections import Counter
from fractions import Fraction

import numpy as np
import pandas as pd

ODD_ITEMS = ["007", "7", "NA", "=1+1", "whole milk", "Köln", "true", "1.50", "IF"]


def shop(seed, baskets=150, items=12, names=None):
    """Some items are common, some rare, and the first two go together. No basket is empty."""
    rng = np.random.default_rng(seed)
    names = names or [f"i{number}" for number in range(items)]
    held = rng.random((baskets, len(names))) < 0.6 / np.arange(1, len(names) + 1) ** 0.6
    held[:, 1] |= held[:, 0] & (rng.random(baskets) < 0.6)
    held[np.arange(baskets), rng.integers(0, len(names), baskets)] = True
    return [[names[item] for item in rng.permutation(np.flatnonzero(row))] for row in held]


def dense(baskets):
    items = sorted(set().union(*baskets))
    return pd.DataFrame([[item in basket for item in items] for basket in baskets], columns=items)


def contents(table):
    """A table's baskets, as sets."""
    return [set(table.frame.columns[row]) for row in table.frame.to_numpy(bool)]


def sides(rules):
    return [tuple(frozenset(each.column for each in side) for side in (rule.conditions, rule.then)) for rule in rules]


def plain_rules(baskets, support, confidence, longest_if, longest_then, weights=None):
    """Each rule's sides, with the weight that IF covers and that both do."""
    weights = [1] * len(baskets) if weights is None else weights
    counts = Counter()
    for basket, weight in zip(baskets, weights, strict=True):
        for size in range(1, longest_if + longest_then + 1):
            for items in itertools.combinations(set(basket), size):
                counts[frozenset(items)] += weight
    least, share = Fraction(str(support)) * Fraction(sum(weights)), Fraction(str(confidence))
    return {
        (left, whole - left): (counts[left], count)
        for whole, count in counts.items()
        if count >= least
        for size in range(max(1, len(whole) - longest_then), min(len(whole) - 1, longest_if) + 1)
        for left in map(frozenset, itertools.combinations(whole, size))
        if count * share.denominator >= share.numerator * counts[left]
    }
