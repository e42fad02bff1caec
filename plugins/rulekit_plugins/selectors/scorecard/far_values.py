"""A card for a number with far values: that of the usual rows, and a rule for each group of far ones."""

import math
from typing import TYPE_CHECKING

import numpy as np

import rulekit
from rulekit import Array
from rulekit.formats import round_to_digits
from rulekit.helpers import FarValues
from rulekit.optimising import amended, is_never_negative
from rulekit_plugins.selectors.scorecard.solving import solve, with_floor

if TYPE_CHECKING:
    from rulekit_plugins.selectors.scorecard import ScorecardSelector

_DIGITS = 4  # of a group's points
_MOST_REFITS = 100  # under a floor. Each leaves the floored rows' share of the gap in the totals, so few are needed
_SETTLED = 1e-6  # as a share of what the floor adds to the total


def with_far_values(
    options: "ScorecardSelector",
    pool: rulekit.RuleSet,
    table: rulekit.Table,
    whole: rulekit.Table,
    context: rulekit.Context,
) -> rulekit.Scorecard:
    """Rules are chosen on `table`, which is `whole` or a sample of it."""
    options.start_clock(context)
    pinned = options.pinned_rules(table).with_thens(table.thens, 0)
    far = FarValues(table, pool, options.most_rules(table) - len(pinned), pinned)
    far.ask_about_code()
    added = len(rulekit.RuleSet.pool([pinned, far.groups]).distinct_ifs()) - len(pinned)
    others = options.model_copy(update={"max_rules": options.most_rules(table) - added})
    usual = table.take(far.is_usual)
    if len(levels := np.unique(np.asarray(usual.numbers))) == 1:  # as where all other rows cost nothing
        bare = rulekit.Scorecard(pinned, np.zeros(len(pinned)), levels[0], str(table.target))
        return _with_groups(bare, len(pinned), far, whole, context)

    def card_of_usual_rows() -> rulekit.Scorecard:
        with far.choosing_others(context) as inner:
            return solve(others, far.without_groups(pool), usual, inner)

    return amended(card_of_usual_rows, lambda card: _with_groups(card, len(pinned), far, whole, context))


def _with_groups(
    card: rulekit.Scorecard, pinned: int, far: FarValues, whole: rulekit.Table, context: rulekit.Context
) -> rulekit.Scorecard:
    """The groups' points and the base take up the card's errors, so that each group's total is right, and all rows'."""
    rules = rulekit.RuleSet.pool([card.take(np.arange(pinned)), far.groups, card.as_set()]).distinct_ifs()
    places = {rule.conditions: place for place, rule in enumerate(rules)}
    points, groups = np.zeros(len(rules)), np.array([places[rule.conditions] for rule in far.groups], int)
    points[[places[rule.conditions] for rule in card]] = card.points

    rows = whole.grouped(rules)
    covered = rows.coverage(rules).matrix().T
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    scores = card.base + covered @ points
    errors = np.asarray(rows.numbers) - scores
    is_bound = ~whole.ways_open_to(far.groups).all(axis=1)
    terms, signs = covered[:, groups], far.sides * is_bound
    amounts = _least_squares(terms, errors, weights, signs)
    excess = float(amounts[-1])
    if is_never_negative(whole):
        amounts = _under_a_floor(amounts, scores, terms, errors, weights, signs)
    *gains, shift = amounts.tolist()
    points[groups] = [round_to_digits(amount, _DIGITS) for amount in points[groups] + gains]

    for note in far.notes(whole, excess):
        context.warn(note)
    if context.facts.pop("lower_bound", None) is not None:  # that proof was of the usual rows
        del context.facts["status"]
    decimals = rulekit.Scorecard(rules, points, card.base, str(card.target)).decimals
    base = round(card.base + shift, decimals)
    return with_floor(rulekit.Scorecard(rules, points, base, str(card.target)), whole, context)


def _under_a_floor(amounts: Array, scores: Array, covered: Array, errors: Array, weights: Array, signs: Array) -> Array:
    """`_least_squares` again, so that the totals are still right once scores below 0 have been lifted to it."""
    lifts = np.zeros(len(scores))
    for _ in range(_MOST_REFITS):
        before = weights @ lifts
        lifts = np.maximum(-(scores + covered @ amounts[:-1] + amounts[-1]), 0)
        if math.isclose(weights @ lifts, before, rel_tol=_SETTLED):
            break
        amounts = _least_squares(covered, errors - lifts, weights, signs)
    return amounts


def _least_squares(covered: Array, errors: Array, weights: Array, signs: Array) -> Array:
    """The points of each rule, and then a base. `signs` has the only one that a rule's may have, or 0 for either."""
    from scipy.optimize import lsq_linear

    roots, unit = np.sqrt(weights / weights.max()), np.abs(errors).max() or 1.0
    design = np.column_stack([covered, np.ones(len(errors))]) * roots[:, None]
    signs = np.append(signs, 0)
    bounds = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    return np.asarray(unit * lsq_linear(design, roots * errors / unit, bounds, method="bvls").x)
