"""One run of the selector: running an engine, checking its set, and going from a sample to all rows."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

import rulekit
from rulekit.flagging import LIMITS, as_loss
from rulekit.helpers import plural, unpack_bits
from rulekit.optimising import Optimisation, Prices, WholeTableError, luck_note
from rulekit_plugins.selectors.alerts.candidates import Candidates, limits_in_words, nearest_limits, unmet_limits
from rulekit_plugins.selectors.alerts.objective import Objective, SetOptimisation
from rulekit_plugins.selectors.alerts.prices import beats_chance, can_be_tested, is_small, prices_for
from rulekit_plugins.selectors.alerts.search import SetSearch, recall_curve

if TYPE_CHECKING:
    from rulekit_plugins.selectors.alerts import Alerts

_OF_ALL_ROWS = (
    "objective",
    "rule_price",
    "condition_price",
    "rate",
    "precision",
    "recall",
    "false_positive_rate",
    "f_beta",
    "value_recall",
    "value_caught",
    "value_at_stake",
)


def solve(
    options: "Alerts", pool: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context, is_recount: bool = False
) -> rulekit.AlertSet:
    """With `is_recount`, the pool has been chosen on a sample, and has had its test against luck."""
    if options.uses_mip:  # before the clock starts, since cvxpy takes a second to load
        from rulekit_plugins.selectors.alerts import mip
    optimisation: SetOptimisation = Optimisation(options, context, bound=-1.0, stated=lambda value: as_loss(-value))
    objective = Objective(options, table)
    candidates = Candidates(objective, pool)
    if passed_over := candidates.against_monotone:
        context.facts["against_monotone"] = passed_over
        context.warn(
            f"Passed over {plural(passed_over, 'candidate')} for going against monotone. The set and its bound "
            "are among the others."
        )
    is_luck = not is_recount and bool(candidates.added.hits.any()) and not beats_chance(candidates)
    has_default_prices = options.rule_price is None and not is_small(candidates)
    is_priced_out = is_luck and has_default_prices and can_be_tested(objective)
    prices = Prices(objective.positives, 0.0) if is_priced_out else prices_for(options, candidates, objective.goal)
    if options.uses_mip:
        mip.check_constraints(options, candidates)
    if objective.goal.allows(objective.pinned_catch) and not options.constraints:
        optimisation.offer((), -objective.goal.score(objective.pinned_catch, 0.0))

    with optimisation:
        rule_prices = prices.of(candidates.rules)
        effort = min(options.budget, 1) if options.uses_mip else options.budget
        search = SetSearch(candidates, rule_prices, effort, context.rng)
        if not search.is_whole:
            context.facts["working_set"] = len(search.packed.positions)
        if options.uses_mip:
            mip.run(options, candidates, rule_prices, search, optimisation)
        else:
            search.find(optimisation)
            search.bound(optimisation)
        if not is_recount and optimisation.has_best and not optimisation.stopped_by:
            _add_curve(options, candidates, search, optimisation.best, context)
    if not optimisation.has_best:
        raise rulekit.InputError(_why_no_set(options, candidates, optimisation))

    is_empty = not optimisation.best and not len(objective.pinned)
    chose_nothing = is_empty and objective.room > 0 and not optimisation.stopped_by
    if chose_nothing and (unmet := unmet_limits(candidates)):
        raise rulekit.InputError(unmet)
    if is_priced_out:
        context.warn(luck_note("rules were priced too high to pay", "set rule_price"))
    elif is_luck and optimisation.best:
        context.warn("No candidate stands out more than the luckiest would by chance. Check these rules on other rows.")
    elif chose_nothing:
        context.warn("No candidate catches enough positive rows to pay its price, so nothing is flagged.")
    return _finished(options, candidates, prices, optimisation)


def for_whole(
    options: "Alerts", pool: rulekit.RuleSet, sample: rulekit.Table, whole: rulekit.Table, context: rulekit.Context
) -> rulekit.AlertSet:
    """Search the sample for finalists, and choose among those on all rows, where the limits and figures then hold."""
    if options.constraints:
        raise WholeTableError("constraints can hold only on rows in memory. Set 'sample' to all.")
    positive = sample.positive_index(options.positive)
    options = options.model_copy(update={"positive": sample.classes[positive]})
    unlimited = options.model_copy(update=dict.fromkeys([*LIMITS, "value"]))
    options.check_values(whole, sample.thens[positive])

    def measure(rules: rulekit.RuleSet, table: rulekit.Table) -> dict[str, float | None]:
        objective = Objective(unlimited, table)
        figures = objective.figures(objective.catch(objective.flagged_by(rules)))
        return {name: figures[LIMITS[name]] for name in options.limits}

    def choose(
        own: "Alerts", finalists: rulekit.RuleSet, rows: rulekit.Table, aside: rulekit.Context
    ) -> rulekit.AlertSet:
        prices = {name: context.facts[name] for name in ("rule_price", "condition_price")}
        plain = own.model_copy(update=prices | {"engine": "search", "effort": 1.0})
        return solve(plain, finalists, rows, aside, is_recount=True)

    return options.among_finalists(
        sample,
        whole,
        context,
        search=lambda own, its_context: solve(own, pool, sample, its_context),
        choose=choose,
        facts=_OF_ALL_ROWS,
        limits=options.limits,
        measure=measure,
        amounts=[] if options.value is None else [options.value],
    )


def _add_curve(
    options: "Alerts", candidates: Candidates, search: SetSearch, chosen: tuple[int, ...], context: rulekit.Context
) -> None:
    """The set was found in time, so running out of it here does not count as stopping the search."""
    curve = recall_curve(options, candidates, search, chosen, lambda: options.is_out_of_time(context))
    context.facts["curve"] = curve or []
    if curve is None:
        context.warn("The time limit left no time for the curve of recall against budget.")


def _finished(
    options: "Alerts", candidates: Candidates, prices: Prices, optimisation: SetOptimisation
) -> rulekit.AlertSet:
    """The best set as a model. Its facts are all counted afresh from the final rules."""
    objective = candidates.objective
    fewest_alarms_first = sorted(optimisation.best, key=candidates.added.alarms.item)
    chosen = _strongest_first(objective, candidates.rules.take(fewest_alarms_first))
    result = objective.as_model(chosen)
    catch = objective.catch(objective.flagged_by(result))
    if not objective.goal.allows(catch):
        raise RuntimeError(f"the set has {catch}, which breaks a limit")
    optimisation.keep(optimisation.best, -objective.goal.score(catch, float(prices.of(chosen).sum())))
    facts = {
        "engine": "mip" if options.uses_mip else "search",
        "rule_price": prices.rule / objective.row_weight,
        "condition_price": prices.condition / objective.row_weight,
        **objective.figures(catch),
    }
    if not objective.limits:
        facts["f_beta"] = objective.goal.score(catch, 0.0)
    if options.value is not None:
        result, of_money = _with_money(objective, result, options.value, optimisation.context)
        facts |= of_money
    ceiling = min(-optimisation.bound + optimisation.tolerance, 1)
    return optimisation.finish(result, facts, lower_bound=as_loss(ceiling))


def _strongest_first(objective: Objective, rules: rulekit.RuleSet) -> rulekit.RuleSet:
    """Each rule is the one that adds most to those above it. Of equals, the earlier comes first."""
    rows = np.flatnonzero(objective.gains * ~objective.pinned_rows)
    covers = unpack_bits(objective.table.coverage(rules).bits_on(rows), len(rows))
    gains = objective.gains[rows]
    order, left = [], list(range(len(rules)))
    while left:
        strongest = left[int((covers[left] @ gains).argmax())]
        order.append(strongest)
        left.remove(strongest)
        gains = gains * ~covers[strongest]
    return rules.take(order)


def _with_money(
    objective: Objective, result: rulekit.AlertSet, name: str, context: rulekit.Context
) -> tuple[rulekit.AlertSet, dict[str, Any]]:
    """The set with columns for the value that each rule catches, and the facts about that."""
    table = objective.table
    covers = table.coverage(result).matrix()
    money = objective.values if table.weights is None else objective.values * table.weights
    assert money is not None
    times_flagged = covers.sum(axis=0)
    facts = {"value_caught": math.fsum(money[times_flagged > 0]), "value_at_stake": math.fsum(money)}
    context.describe_column(
        "value_caught", f"{name} caught", f"The sum of {name} over the positive rows that it flags."
    )
    context.describe_column("value_alone", f"{name} caught alone", "The part of that which no other rule catches.")
    with_columns = result.with_columns(
        value_caught=[math.fsum(money[rows]) for rows in covers],
        value_alone=[math.fsum(money[rows & (times_flagged == 1)]) for rows in covers],
    )
    return with_columns, facts


def _why_no_set(options: "Alerts", candidates: Candidates, optimisation: SetOptimisation) -> str:
    is_proved = optimisation.bound == math.inf
    among = plural(len(candidates), "candidate")
    if not is_proved and optimisation.stopped_by:
        return "no set that meets the limits was found in time, though one may exist. Raise time_limit, or loosen one."
    if not options.constraints:  # so the pinned rules fall short of a precision
        found = "can meet" if is_proved else "was found that meets"
        return (
            f"with the pinned rules, no set of these {among} {found} {limits_in_words(candidates)}. "
            f"{nearest_limits(candidates)}"
        )
    if is_proved:
        return f"no set of these {among} can meet the constraints and limits. That is proved, so loosen one."
    return (
        "no set that meets the constraints and limits was found, though one may exist. Raise shortlist or effort, or "
        "loosen one."
    )
