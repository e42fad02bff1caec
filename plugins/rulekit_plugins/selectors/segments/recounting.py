"""From segments that were chosen on some rows to those that keep to the limits on all, with their figures there."""

import numpy as np

import rulekit
from rulekit.helpers import least_count, plural
from rulekit_plugins.selectors.segments import figures
from rulekit_plugins.selectors.segments.candidates import Limits, Standing, have_the_size
from rulekit_plugins.selectors.segments.choosing import Chooser
from rulekit_plugins.selectors.segments.contrast import Rows


def within_limits(
    chosen: rulekit.RuleSet,
    whole: rulekit.Table,
    limits: Limits,
    context: rulekit.Context,
    any_difference: bool = False,
) -> rulekit.RuleSet:
    """The p-values stay those of the rows on which the rules were tried.

    With `any_difference`, no segment is dropped for its difference, which far values elsewhere may have turned round.
    """
    rules = rulekit.RuleSet(chosen.vocabulary, chosen.if_ids, chosen.then_ids)
    rows = Rows.of(whole.grouped(rules))
    differences = rows.contrast(rules).difference
    differs = (differences > 0) & (differences >= least_count(limits.min_difference, 1))
    chooser = Chooser(
        Standing(rules, differences, chosen.measures["p_corrected"], np.zeros(len(rules)), ""), rows, limits
    )
    for position in np.flatnonzero((differs | any_difference) & have_the_size(rules, rows, limits)).tolist():
        chooser.add_if_distinct(position)
    if dropped := len(rules) - len(chooser.chosen):
        context.warn(
            f"Left out {plural(dropped, 'segment')} that kept to the limits on the rows searched, and not on all rows."
        )
    return figures.with_figures(
        rules.take([choice.position for choice in chooser.chosen]), chooser.chosen, rows, context
    )
