"""Rules whose extra conditions add nothing for a reader: a shorter rule holds their rows, and differs as much.

Such a rule usually loses to the shorter one anyway. But it can win by cutting away rows that are already described, or
just enough to slip past a limit, and would then mislead whoever reads it alone.
"""

import numpy as np

from rulekit import Array
from rulekit.helpers import least_count
from rulekit_plugins.selectors.segments.candidates import Standing
from rulekit_plugins.selectors.segments.contrast import Rows

_NEARLY_ALL = 0.9  # of a padded rule's rows, and of its difference, which the shorter rule has too


def padded_like(position: int, standing: Standing, sizes: Array, rows: Rows) -> Array:
    """Nothing if this rule is not padded. Otherwise the positions of all that pad the same shorter rule."""
    rules, lengths, differences = standing.rules, standing.rules.lengths, standing.differences
    same_then = (rules.then_ids == rules.then_ids[position]).all(axis=1)
    least_size = least_count(_NEARLY_ALL, sizes)
    as_different = differences >= _NEARLY_ALL * differences[position]
    shorter = np.flatnonzero(same_then & (lengths < lengths[position]) & as_different & (sizes >= least_size[position]))
    shorter = shorter[rows.weights(rules.take(shorter), within=rules[position].conditions) >= least_size[position]]
    if not len(shorter):
        return np.zeros(0, int)
    plain = int(shorter[0])  # the shortest, as the rules are in canonical order
    longer = np.flatnonzero(same_then & (lengths > lengths[plain]) & (differences[plain] >= _NEARLY_ALL * differences))
    inside = rows.weights(rules.take(longer), within=rules[plain].conditions) >= least_size[longer]
    return np.append(longer[inside], position)
