"""From segments that were chosen on a sample to those that keep to the limits on all rows, with their figures there."""

from typing import TYPE_CHECKING

import numpy as np

import rulekit
from rulekit import plural
from rulekit_plugins.selectors.segments import figures
from rulekit_plugins.selectors.segments.candidates import Standing, have_the_size
from rulekit_plugins.selectors.segments.choosing import Chooser
from rulekit_plugins.selectors.segments.contrast import Rows

if TYPE_CHECKING:
    from rulekit_plugins.selectors.segments import Segments


def for_whole(
    options: "Segments", pool: rulekit.RuleSet, sample: rulekit.Table, whole: rulekit.Table, context: rulekit.Context
) -> rulekit.RuleSet:
    """The p-values stay those of the sample, in which the rules were tried."""
    chosen = options.select(pool, sample, context)
    rules, limits = rulekit.RuleSet(chosen.vocabulary, chosen.if_ids, chosen.then_ids), options.limits
    rows = Rows.of(whole.grouped(rules))
    differences = rows.contrast(rules).difference
    differs = (differences > 0) & (differences >= rulekit.least_count(limits.min_difference, 1))
    chooser = Chooser(
        Standing(rules, differences, chosen.measures["p_corrected"], np.zeros(len(rules)), ""), rows, limits
    )
    for position in np.flatnonzero(differs & have_the_size(rules, rows, limits)).tolist():
        chooser.add_if_distinct(position)
    if dropped := len(rules) - len(chooser.chosen):
        context.warn(
            f"Left out {plural(dropped, 'segment')} that kept to the limits in the sample, and not on all rows."
        )
    return figures.with_figures(
        rules.take([choice.position for choice in chooser.chosen]), chooser.chosen, rows, context
    )
