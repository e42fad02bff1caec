"""Rules whose extra conditions add nothing for a reader.

Such a rule usually loses to its shorter twin anyway. But where the twin falls just outside a limit, trimming a few rows
could slip the same group back in under a longer name.
"""

import numpy as np

import rulekit
from rulekit import Array
from rulekit_plugins.selectors.segments.candidates import Standing
from rulekit_plugins.selectors.segments.contrast import Rows

_ALIKE = 0.9  # a shorter twin overlaps a rule by this much, and has this share of its difference


def padded_like(position: int, standing: Standing, sizes: Array, rows: Rows) -> Array:
    """Nothing, or if this rule has a shorter twin, the positions of all rules that are that twin with padding."""
    lengths, differences = standing.rules.lengths, standing.differences
    shorter = (lengths < lengths[position]) & (differences >= _ALIKE * differences[position])
    twins = _overlapping(position, shorter, standing.rules, sizes, rows)
    if not len(twins):
        return twins
    twin = int(twins[0])  # the shortest, as the rules are in canonical order
    longer = (lengths > lengths[twin]) & (differences[twin] >= _ALIKE * differences)
    return np.append(_overlapping(twin, longer, standing.rules, sizes, rows), position)


def _overlapping(position: int, among: Array, rules: rulekit.RuleSet, sizes: Array, rows: Rows) -> Array:
    """Those of some rules that have this one's THEN, and nearly its rows."""
    same_then = (rules.then_ids == rules.then_ids[position]).all(axis=1)
    similar_size = np.minimum(sizes, sizes[position]) >= rulekit.least_count(_ALIKE, np.maximum(sizes, sizes[position]))
    others = np.flatnonzero(among & same_then & similar_size)
    common = rows.weights(rules.take(others), within=rules[position].conditions)
    return np.asarray(others[common >= rulekit.least_count(_ALIKE, sizes[others] + sizes[position] - common)])
