"""Running an engine under a clock and Ctrl-C, and saying honestly what it found."""

import math
import time
from typing import TYPE_CHECKING

import numpy as np

import rulekit
from rulekit.helpers import plural, unpack_bits
from rulekit_plugins.selectors.alerts import chance, nearest
from rulekit_plugins.selectors.alerts.candidates import Candidates
from rulekit_plugins.selectors.alerts.curve import recall_curve
from rulekit_plugins.selectors.alerts.objective import Objective
from rulekit_plugins.selectors.alerts.prices import Prices, is_small, prices_for, row_weight
from rulekit_plugins.selectors.alerts.search import Search
from rulekit_plugins.selectors.alerts.status import Status, as_loss

if TYPE_CHECKING:
    from rulekit_plugins.selectors.alerts import Alerts


def solve(
    options: "Alerts", objective: Objective, pool: rulekit.RuleSet, context: rulekit.Context, is_recount: bool = False
) -> rulekit.AlertSet:
    """With `is_recount`, the pool has been chosen on a sample, and has had its test against luck."""
    candidates = Candidates(objective, pool)
    if passed_over := candidates.against_monotone:
        context.facts["against_monotone"] = passed_over
        context.warn(
            f"Passed over {plural(passed_over, 'candidate')} for going against monotone. The set and its bound "
            "are among the others."
        )
    is_luck = not is_recount and bool(candidates.added.hits.any()) and not chance.beats_chance(candidates)
    prices = prices_for(options, candidates, objective.goal)
    has_default_prices = options.rule_price is None and not is_small(candidates)
    if is_priced_out := is_luck and has_default_prices and chance.can_be_tested(objective):
        prices = Prices(objective.positives, 0.0)
    status, interrupted = _run_engine(options, candidates, prices, context, wants_curve=not is_recount)
    if status.best is None:
        raise KeyboardInterrupt if interrupted else rulekit.InputError(_why_no_set(options, candidates, status))
    is_stopped = interrupted or status.timed_out
    is_empty = not status.best and not len(objective.pinned)
    if is_empty and objective.room and not is_stopped and (unmet := nearest.unmet_limits(candidates)):
        raise rulekit.InputError(unmet)

    chosen = _strongest_first(objective, candidates.rules.take(sorted(status.best, key=candidates.added.alarms.item)))
    result = objective.as_model(chosen)
    _record(options, objective, result, prices, float(prices.of(chosen).sum()), status)
    if is_priced_out:
        context.warn(
            "No candidate stands out more than the luckiest of so many would by chance, so rules were priced too high "
            "to pay. To see the best of them all the same, set rule_price."
        )
    elif is_luck and status.best:
        context.warn("No candidate stands out more than the luckiest would by chance. Check these rules on other rows.")
    elif is_empty and objective.room and not is_stopped:
        context.warn("No candidate catches enough positive rows to pay its price, so nothing is flagged.")
    if is_stopped and context.facts["status"] != "optimal":
        context.warn(
            f"{'Ctrl-C' if interrupted else 'The time limit'} stopped the search. This is the best set so far."
        )
    result = result if objective.values is None else _with_money(objective, result, str(options.value), context)
    if interrupted:
        raise rulekit.Interrupted(result)
    return result


def _run_engine(
    options: "Alerts", candidates: Candidates, prices: Prices, context: rulekit.Context, wants_curve: bool
) -> tuple[Status, bool]:
    """What it found, and whether Ctrl-C stopped it."""
    if options.uses_mip:
        from rulekit_plugins.selectors.alerts import mip

        mip.check_constraints(options, candidates)
    objective, rule_prices = candidates.objective, prices.of(candidates.rules)
    search = Search(candidates, rule_prices, min(options.work, 1) if options.uses_mip else options.work)
    search.compile_kernels()
    status = Status(context, time.monotonic() + (options.time_limit or math.inf))
    if objective.goal.allows(objective.pinned_catch) and not options.constraints:
        status.offer((), objective.goal.score(objective.pinned_catch, 0.0))
    if not search.is_whole:
        context.facts["working_set"] = len(search.packed.positions)
    try:
        if options.uses_mip:
            mip.run(options, candidates, rule_prices, search, status)
        else:
            search.find(status)
            search.bound(status)
        if wants_curve and status.best is not None and not status.timed_out:
            curve = recall_curve(options, candidates, search, status)
            context.facts["curve"] = [] if status.timed_out else curve
            status.timed_out = False  # the set itself was found in time
    except KeyboardInterrupt:
        return status, True
    return status, False


def _strongest_first(objective: Objective, rules: rulekit.RuleSet) -> rulekit.RuleSet:
    """Each rule is the one that adds most to those above it. Of equals, the earlier comes first."""
    rows = np.flatnonzero(objective.gains * ~objective.pinned_rows)
    covers, gains = unpack_bits(objective.table.coverage(rules).bits_on(rows), len(rows)), objective.gains[rows]
    order, left = [], list(range(len(rules)))
    while left:
        order.append(left.pop(int((covers[left] @ gains).argmax())))
        gains = gains * ~covers[order[-1]]
    return rules.take(order)


def _record(
    options: "Alerts", objective: Objective, result: rulekit.AlertSet, prices: Prices, paid: float, status: Status
) -> None:
    """The facts, all counted afresh from the final rules."""
    catch, unit = objective.catch(objective.flagged_by(result)), row_weight(objective)
    score = objective.goal.score(catch, paid)
    if not objective.goal.allows(catch) or score > status.ceiling + status.tolerance:
        raise RuntimeError(f"the set has {catch} and scores {score}, against a ceiling of {status.ceiling}")
    is_proved = status.ceiling <= score + status.tolerance
    facts = {
        "status": "optimal" if is_proved else "feasible",
        "objective": as_loss(score),
        "lower_bound": as_loss(score if is_proved else min(status.ceiling + status.tolerance, 1)),
        "engine": "mip" if options.uses_mip else "search",
        "rule_price": prices.rule / unit,
        "condition_price": prices.condition / unit,
        **objective.figures(catch),
    }
    if not objective.limits:
        facts["f_beta"] = objective.goal.score(catch, 0.0)
    status.context.facts |= facts


def _with_money(
    objective: Objective, result: rulekit.AlertSet, name: str, context: rulekit.Context
) -> rulekit.AlertSet:
    table, covers = objective.table, objective.table.coverage(result).matrix()
    money = objective.values if table.weights is None else objective.values * table.weights
    assert money is not None
    times_flagged = covers.sum(axis=0)
    context.facts |= {"value_caught": math.fsum(money[times_flagged > 0]), "value_at_stake": math.fsum(money)}
    context.describe_column(
        "value_caught", f"{name} caught", f"The sum of {name} over the positive rows that it flags."
    )
    context.describe_column("value_alone", f"{name} caught alone", "The part of that which no other rule catches.")
    return result.with_columns(
        value_caught=[math.fsum(money[rows]) for rows in covers],
        value_alone=[math.fsum(money[rows & (times_flagged == 1)]) for rows in covers],
    )


def _why_no_set(options: "Alerts", candidates: Candidates, status: Status) -> str:
    is_proved, among = status.ceiling == -math.inf, plural(len(candidates), "candidate")
    if not options.constraints:  # so the pinned rules fall short of a precision
        found = "can meet" if is_proved else "was found that meets"
        return (
            f"with the pinned rules, no set of these {among} {found} {nearest.limits_in_words(candidates)}. "
            f"{nearest.nearest_limits(candidates)}"
        )
    if is_proved:
        return f"no set of these {among} can meet the constraints and limits. That is proved, so loosen one."
    advice = "time_limit" if status.timed_out else "shortlist or effort"
    return (
        f"no set that meets the constraints and limits was found, though one may exist. Raise {advice}, or loosen one."
    )
