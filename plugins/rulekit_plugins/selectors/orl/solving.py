"""One run of the selector: running an engine, checking its list, and going from a sample to all rows."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

import rulekit
from rulekit.formats import round_to_digits
from rulekit.optimising import Optimisation, WholeTableError, luck_note
from rulekit_plugins.selectors.orl import search
from rulekit_plugins.selectors.orl.objective import NOISE, Choice, Objective

if TYPE_CHECKING:
    from rulekit_plugins.selectors.orl import Orl

_LEAST_SCALE = 0.01  # of all rows: the tolerance is a share of this if the objective is smaller
_EXACT_DIGITS = 15  # the next one is noise from changing units and back
_PLAIN_SEARCH: dict[str, Any] = {"engine": "search", "formulation": None, "effort": 1.0}
_QUICK = 0.25  # the effort of the search for runners-up
_OF_ALL_ROWS = (
    "objective",
    "errors",
    "rule_penalty",
    "condition_penalty",
    "length_penalty",
    "false_positive_rate",
    "recall",
)


def solve(options: "Orl", rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleList:
    engine = search.run
    if options.uses_mip:
        from rulekit_plugins.selectors.orl import mip

        engine = mip.run
    options.start_clock(context)
    objective = Objective(options, table, rules)
    if options.uses_mip:
        mip.check_constraints(options, objective, rules)
    optimisation = Optimisation[Choice](options, context, bound=0.0, stated=lambda cost: cost * objective.cost_unit)
    if not options.constraints:  # so that there is a list, however soon the search is stopped
        heaviest = int((objective.class_totals * objective.class_weight).argmax())
        for default in [heaviest, objective.positive] if objective.limited else [heaviest]:
            alone = Choice((), default)
            optimisation.offer(alone, objective.score(objective.as_list(rules, alone)))
    of_engine = context.aside()  # a thread that outlasts the stage must not write to the stage's own
    with optimisation:
        optimisation.run_in_thread(lambda: engine(options, objective, rules, optimisation, of_engine))
    if not optimisation.has_best:
        raise rulekit.InputError(_why_no_list(options, objective, optimisation, len(rules), of_engine))

    result = objective.as_list(rules, optimisation.best)
    optimisation.keep(optimisation.best, objective.score(result))
    least_scale = _LEAST_SCALE * objective.total * objective.class_weight.min()
    optimisation.tolerance *= max(optimisation.objective, least_scale)  # the engines give it as a share
    if objective.priced_out:
        context.warn(luck_note("rules were priced too high to pay", "set a lower rule_penalty"))
    for note in of_engine.warnings:
        context.warn(note)
    errors, unit = objective.reported_errors(result), objective.cost_unit
    facts = {"errors": errors, "engine": "mip" if options.uses_mip else "search"}
    return optimisation.finish(
        result,
        facts | _penalties(objective) | of_engine.facts | _rates(objective, result),
        objective=errors + objective.penalties(result) * unit,
        lower_bound=optimisation.bound * unit * (1 - NOISE),
    )


def for_whole(
    options: "Orl", pool: rulekit.RuleSet, sample: rulekit.Table, whole: rulekit.Table, context: rulekit.Context
) -> rulekit.RuleList:
    """Search the sample for finalists, and choose among those on all rows, where the limits and figures then hold."""
    if options.constraints:
        raise WholeTableError("constraints can hold only on rows in memory. Set 'sample' to all.")
    limits = options.model_dump(include={"max_false_positive_rate", "min_recall"}, exclude_none=True)

    def measure(rules: rulekit.RuleList, table: rulekit.Table) -> dict[str, float | None]:
        assert options.positive is not None
        positive, totals = table.class_index(options.positive), table.class_totals
        calls_it = np.array([table.class_index(label) == positive for label in rules.labels])
        called = table.coverage(rules).captured()[calls_it].sum(axis=0)
        false_rate = (called.sum() - called[positive]) / (totals.sum() - totals[positive])
        figures = {"max_false_positive_rate": false_rate, "min_recall": called[positive] / totals[positive]}
        return {name: float(figures[name]) for name in limits}

    def for_runners_up(count: int) -> "Orl":
        free = {"rule_penalty": 0, "condition_penalty": 0, "length_penalty": {}, "max_rules": count, "pinned": None}
        return options.model_copy(update=_PLAIN_SEARCH | free | {"effort": _QUICK})

    def choose(own: "Orl", finalists: rulekit.RuleSet, rows: rulekit.Table, aside: rulekit.Context) -> rulekit.RuleList:
        return own.model_copy(update=_PLAIN_SEARCH).select(finalists, rows, aside)

    return options.among_finalists(
        sample,
        whole,
        context,
        search=lambda own, its_context: own.select(pool, sample, its_context),
        choose=choose,
        facts=_OF_ALL_ROWS,
        limits=limits,
        measure=measure,
        runners_up=None if limits else for_runners_up,
    )


def _penalties(objective: Objective) -> dict[str, Any]:
    """As facts, in the user's units."""

    def stated(penalty: float) -> float:
        return round_to_digits(penalty * objective.cost_unit, _EXACT_DIGITS)

    return {
        "rule_penalty": stated(objective.rule_penalty),
        "condition_penalty": stated(objective.condition_penalty),
        "length_penalty": {limit: stated(price) for limit, price in objective.length_penalty.items()},
    }


def _rates(objective: Objective, result: rulekit.RuleList) -> dict[str, float]:
    """The facts that limits are about, if there are any."""
    if not objective.limited:
        return {}
    positives = objective.class_totals[objective.positive]
    false_positives, missed = objective.mistakes(objective.predict(result))
    return {"false_positive_rate": false_positives / (objective.total - positives), "recall": 1 - missed / positives}


def _why_no_list(
    options: "Orl",
    objective: Objective,
    optimisation: Optimisation[Choice],
    candidates: int,
    of_engine: rulekit.Context,
) -> str:
    is_set = {
        "max_false_positive_rate": options.max_false_positive_rate is not None,
        "min_recall": options.min_recall is not None,
        "max_rules": options.max_rules is not None,
        "pinned": options.pinned is not None,
        "constraints": bool(options.constraints),
        "min_captured": bool(objective.min_captured),
    }
    named = ", ".join(name for name in is_set if is_set[name])
    if optimisation.bound == math.inf:
        return (
            f"no list of these {candidates:,} candidates can meet the limits ({named}). That is proved, so loosen one."
        )
    if optimisation.stopped_by:
        spent, advice = "the time limit", "time_limit"
    elif "shortlist" in of_engine.facts:
        spent, advice = "the budget", "shortlist or effort"
    else:
        spent, advice = "the budget", "effort"
    return (
        f"no list that meets the limits ({named}) was found within {spent}, though one may exist. "
        f"Raise {advice}, or loosen a limit."
    )
