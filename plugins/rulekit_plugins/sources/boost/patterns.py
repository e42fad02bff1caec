"""Patterns that growing misses, found by trying every combination where there are few.

Growing follows conditions that tell something alone. A row of three in a game, or a pair of switches that must differ,
tells little until it is whole. So on columns of few values every rule of up to three `=` conditions is counted, and the
widest of those that are nearly always right join the pool.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np

import rulekit
from rulekit import Array
from rulekit.helpers import Items, least_count, without_noise
from rulekit_plugins.sources.boost.binning import Feature
from rulekit_plugins.sources.boost.splitting import MANY_VALUES, SURPRISE

_LONGEST = 3
_MOST_COMBINATIONS = 20_000  # these two keep the counting quicker than the growing
_MOST_CELLS = 10**9  # combinations times rows
_LEAST_CONFIDENCE = 0.9  # growing finds the rules that are merely good
_MISTAKE_WEIGHT = 4.0  # so that an exact pattern outranks a wider one that is not
_KEPT_A_CLASS = 16  # more than a readable list holds


def exact_patterns(table: rulekit.Table, features: list[Feature], max_length: int, rows: float) -> rulekit.RuleSet:
    """`rows` is how many rows' worth of evidence the table is."""
    plain = [each.column for each in features if _is_plain(each)]
    items = Items(
        table, [(rulekit.Condition(column.name, "==", value),) for column in plain for value in column.levels]
    )
    combinations = _combinations(items, min(max_length, _LONGEST), min(_MOST_COMBINATIONS, _MOST_CELLS / rows))
    if not len(combinations):
        return rulekit.RuleSet.from_rules([])
    counts = table.coverage(items.class_rules(combinations, np.zeros(len(combinations), int))).class_counts()
    counts = without_noise(counts * (rows / table.total))
    chosen, labels = [], []
    for label, share in enumerate(table.class_totals / table.total):
        for position in itertools.islice(_widest(combinations, counts, label, share), _KEPT_A_CLASS):
            chosen.append(position)
            labels.append(label)
    return items.class_rules(combinations[chosen], np.array(labels, int))


def _is_plain(feature: Feature) -> bool:
    is_free = feature.part == "whole" and not feature.has_thresholds and not feature.direction
    return is_free and 2 <= feature.last_code <= MANY_VALUES


def _combinations(items: Items, longest: int, most: float) -> Array:
    """Items of different columns, padded with -1: every combination of each length that keeps the count in bounds."""
    level = np.full((len(items), longest), -1)
    level[:, 0] = np.arange(len(items))
    levels = [level]
    for length in range(2, longest + 1):
        if math.comb(len(items), length) > most:
            break
        shorter, added = np.nonzero(items.columns[level[:, length - 2], None] < items.columns)
        level = level[shorter]
        level[:, length - 1] = added
        levels.append(level)
    return np.vstack(levels) if len(levels) > 1 else level[:0]


def _widest(combinations: Array, counts: Array, label: int, share: float) -> Iterator[int]:
    """The patterns of a class that beat chance, best first, without those that only narrow a better one."""
    right, covered = counts[:, label], counts.sum(axis=1)
    scores = right - _MISTAKE_WEIGHT * (covered - right)
    beats_chance = scores * -math.log(share) > math.log(len(combinations)) + SURPRISE
    good = np.flatnonzero(beats_chance & (right >= least_count(_LEAST_CONFIDENCE, covered)))
    kept: list[tuple[set[int], float]] = []
    for position in good[np.argsort(-scores[good].round(6), kind="stable")].tolist():
        members, confidence = set(combinations[position].tolist()) - {-1}, right[position] / covered[position]
        if not any(wider <= members and theirs >= confidence for wider, theirs in kept):
            kept.append((members, confidence))
            yield position
