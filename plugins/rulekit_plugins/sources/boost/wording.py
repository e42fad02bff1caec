"""Tests on codes as conditions, in the plainest words that cover the same rows."""

import itertools

import rulekit
from rulekit import Condition
from rulekit_plugins.sources.boost.binning import Feature
from rulekit_plugins.sources.boost.conditions import Test


def condition_of(test: Test, feature: Feature, table: rulekit.Table) -> Condition:
    if not feature.is_ordered:
        return _set(feature, list(map(bool, test.members)), test.or_missing)
    if not feature.has_thresholds:
        return _set(
            feature, [test.low <= code <= test.high for code in range(1, feature.last_code + 1)], test.or_missing
        )
    name = feature.column.name
    if test.low > test.high:
        return Condition(name, "is missing")
    if test.low > 1:
        return Condition(name, ">", _threshold(feature, test.low - 1, table), test.or_missing)
    if test.high == feature.last_code:
        return Condition(name, "is present")
    threshold = _threshold(feature, test.high, table)
    # On a monotone column it stays a threshold, so that a new, negative cell is treated as a zero is.
    only_zero = threshold == 0 and feature.column.distinct[0] == 0 and feature.cuts is None and not feature.direction
    return Condition(name, "==" if only_zero else "<=", threshold, test.or_missing)


def _threshold(feature: Feature, code: int, table: rulekit.Table) -> rulekit.Value:
    """A value that parts `code` from the next one."""
    if feature.cuts is not None:
        return feature.column.decode(feature.cuts[code - 1])
    return table.short_threshold(feature.column.name, feature.column.distinct[code - 1])


def _set(feature: Feature, is_kept: list[bool], or_missing: bool) -> Condition:
    kept = list(itertools.compress(feature.column.levels, is_kept))
    left = [level for level, keep in zip(feature.column.levels, is_kept, strict=True) if not keep]
    if len(kept) <= len(left):
        return Condition(feature.column.name, "in", kept, or_missing)
    return Condition(feature.column.name, "not in", left, or_missing)
