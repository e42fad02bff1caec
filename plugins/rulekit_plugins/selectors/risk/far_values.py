"""A list for a number with far values: a line for each group of those, above the list of the usual rows."""

from typing import TYPE_CHECKING, cast

import numpy as np

import rulekit
from rulekit import Array
from rulekit.formats import round_to_digits
from rulekit.helpers import FarValues, Summand, pinned_rules
from rulekit.optimising import amended, is_never_negative
from rulekit_plugins.selectors.risk.objective import room_beneath
from rulekit_plugins.selectors.risk.solving import solve

if TYPE_CHECKING:
    from rulekit_plugins.selectors.risk import Risk

_DIGITS = 4  # of a group's mean
_ANY_ROW = np.finfo(float).tiny


def with_far_values(
    options: "Risk", pool: rulekit.RuleSet, table: rulekit.Table, whole: rulekit.Table, context: rulekit.Context
) -> rulekit.MeanList:
    """Rules are chosen on `table`, which is `whole` or a sample of it."""
    options.start_clock(context)
    pinned = pinned_rules(options.pinned, table).distinct_ifs().with_thens(table.thens, 0)
    room, least = room_beneath(pinned, options, table), options.min_captured or 0
    far = FarValues(table, pool.take(table.coverage(pool).counts().covered >= least), room, pinned)
    far.ask_about_code()
    top = _farthest_first(pinned, far, table, least)
    deciders = table.coverage(top).first()
    has_far = np.isin(np.arange(len(top) + 1), deciders[far.in_groups & ~far.is_usual])
    has_far[-1] = False
    is_left, still_pinned = far.is_usual & ~has_far[deciders], top.take(~has_far[:-1])
    others = options.model_copy(
        update={"pinned": still_pinned, "max_rules": room + len(pinned) - len(top) + len(still_pinned)}
    )
    usual = table.take(is_left if is_left.any() else far.is_usual)

    def list_of_usual_rows() -> rulekit.MeanList:
        with far.choosing_others(context) as inner:
            return cast(rulekit.MeanList, solve(others, far.without_groups(pool), usual, inner))

    return amended(list_of_usual_rows, lambda listed: _joined(top, listed, options, far, whole, context))


def _farthest_first(pinned: rulekit.RuleSet, far: FarValues, table: rulekit.Table, least: float) -> rulekit.RuleSet:
    """The pinned rules, the high groups and the low ones. Each has the farthest mean on the rows that are left."""
    covered, order = table.coverage(far.groups).matrix(), []
    weights = np.ones(len(table)) if table.weights is None else table.weights
    weights = weights * (table.coverage(pinned).first() == len(pinned))
    for side in (1, -1):
        while True:
            has_rows = (covered @ weights >= least) & (covered @ (weights * ~far.is_usual) > 0)
            if not len(places := np.flatnonzero(has_rows & (far.sides == side))):
                break
            means = covered[places] @ (weights * np.asarray(table.numbers)) / (covered[places] @ weights)
            order.append(places[np.argmax(side * means)])
            weights = weights * ~covered[order[-1]]
    return rulekit.RuleSet.pool([pinned, far.groups.take(order)])


def _joined(
    top: rulekit.RuleSet,
    listed: rulekit.MeanList,
    options: "Risk",
    far: FarValues,
    whole: rulekit.Table,
    context: rulekit.Context,
) -> rulekit.MeanList:
    """A line that `listed` lacks has far values, and gets the mean of all its rows. The others share what is left."""
    rules = rulekit.RuleSet.pool([top, listed.as_set()]).distinct_ifs()
    places = {rule.conditions: place for place, rule in enumerate(rules)}
    usual = [*(places[rule.conditions] for rule in listed), len(rules)]
    rows = whole.grouped(rules)
    weights, totals = rows.coverage(rules).add_up_first([Summand(), Summand(times=rows.target)]).T
    excess = float((totals[usual] - weights[usual] * listed.values).sum() / (weights[usual].sum() or 1))
    values = np.array([round_to_digits(mean, _DIGITS) for mean in totals / weights.clip(min=_ANY_ROW)])
    means = listed.values + excess
    if means.min() < 0 and is_never_negative(whole):  # as where a sample's means are higher than those of all rows
        means = _without_negatives(means, weights[usual])
    values[usual] = rulekit.MeanList(listed, means, str(whole.target)).rounded().values
    for place, ways in reversed(list(enumerate(whole.ways_open_to(top)))):
        values[place] = _keeping_direction(values[place:], ways)

    for note in far.notes(whole, excess):
        context.warn(note)
    if options.falling and (np.diff(values) > 0).any():
        context.warn("Lines with far values stand at the top whatever their means, so only the other lines fall.")
    context.facts["status"] = "feasible"  # any proof was of the usual rows
    context.facts.pop("lower_bound", None)
    return rulekit.MeanList(rules, values, str(whole.target))


def _without_negatives(means: Array, weights: Array) -> Array:
    """Those below 0 become 0, and the others shrink in proportion, so that the total stays right."""
    lifted = means.clip(min=0)
    total = max(float(weights @ means), 0.0)
    return np.asarray(lifted * total / (weights @ lifted or 1))


def _keeping_direction(values: Array, ways: Array) -> float:
    """The first of `values`. By `monotone`, a rule that may only raise is no lower than those beneath, and so on."""
    may_lower, may_raise = ways
    if may_lower == may_raise:
        return float(values[0])
    return float(values.max() if may_raise else values.min())
