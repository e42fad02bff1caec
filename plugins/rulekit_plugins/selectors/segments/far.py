"""Segments of a number with far values: the groups of those, and then the segments of the usual rows."""

from typing import TYPE_CHECKING

import numpy as np

import rulekit
from rulekit.helpers import FarValues
from rulekit_plugins.selectors.segments.candidates import Limits, have_the_size
from rulekit_plugins.selectors.segments.contrast import Rows, sides_of
from rulekit_plugins.selectors.segments.recounting import within_limits

if TYPE_CHECKING:
    from rulekit_plugins.selectors.segments import Segments


def with_far_values(
    options: "Segments", pool: rulekit.RuleSet, table: rulekit.Table, whole: rulekit.Table, context: rulekit.Context
) -> rulekit.RuleSet:
    """Segments are chosen on `table`, which is `whole` or a sample of it."""
    far = FarValues(table, pool)
    far.ask_about_code()
    limits, rows = options.limits._replace(min_rows=options.min_rows or 1), Rows.of(table)
    groups = far.groups.with_columns(p_corrected=far.p_values)
    differences = rows.contrast(groups).difference
    is_wanted = np.isin((far.sides > 0).astype(int), options.thens(table) or []) & have_the_size(groups, rows, limits)
    is_wanted &= (far.p_values <= limits.max_p_value) & (differences >= limits.min_difference)
    kept = _distinct(table.coverage(groups).matrix(), is_wanted, table, limits)[: options.max_rules]
    groups = groups.take(sorted(kept, key=lambda place: -differences[place]))

    is_left = far.is_usual & ~far.in_groups
    parts = [groups]
    if len(groups) < options.max_rules and is_left.any():
        others = options.model_copy(update={"max_rules": options.max_rules - len(groups)})
        with far.choosing_others(context) as inner:
            chosen = others.choose(far.without_groups(pool), table.take(is_left), inner)
        parts.append(chosen.with_thens(table.thens, sides_of(chosen) > 0).with_columns(**chosen.measures))
    for note in far.notes(whole):
        context.warn(note)
    return within_limits(rulekit.RuleSet.pool(parts), whole, limits, context, any_difference=True)


def _distinct(covered: rulekit.Array, is_wanted: rulekit.Array, table: rulekit.Table, limits: Limits) -> list[int]:
    """A part of a group is listed above it, so it is kept only if the group is then still a segment of its own."""
    weights = np.ones(len(table)) if table.weights is None else table.weights
    kept: list[int] = []
    for place in np.flatnonzero(is_wanted).tolist():
        shares = (covered[kept] & covered[place]) @ weights / ((covered[kept] | covered[place]) @ weights)
        if (shares <= min(limits.max_overlap, 1 - limits.min_new)).all():
            kept.append(place)
    return kept
