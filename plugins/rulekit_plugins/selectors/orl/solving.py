"""Running an engine under a clock and Ctrl-C, and saying honestly what it found."""

import functools
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING

import pandas as pd

import rulekit
from rulekit_plugins.selectors.orl import search
from rulekit_plugins.selectors.orl.objective import Choice, Objective
from rulekit_plugins.selectors.orl.scales import NOISE
from rulekit_plugins.selectors.orl.status import Status

if TYPE_CHECKING:
    from rulekit_plugins.selectors.orl import Orl

_GRACE_SECONDS = 1.0  # for an engine to notice the stop and hand over its last list
_PROGRESS_SECONDS = 0.2
_LEAST_SCALE = 0.01  # of all rows: the tolerance is a share of this if the objective is smaller


def solve(options: "Orl", objective: Objective, rules: rulekit.RuleSet, context: rulekit.Context) -> rulekit.RuleList:
    status, engine = Status(), search.run
    if options.uses_mip:
        from rulekit_plugins.selectors.orl import mip

        mip.check_constraints(options, objective, rules)
        engine = mip.run
    if options.time_limit:
        _compile_kernels(type(options))
    if not options.constraints:  # so that there is a list, however soon the search is stopped
        heaviest = int((objective.class_totals * objective.class_weight).argmax())
        for default in [heaviest, objective.positive] if objective.limited else [heaviest]:
            alone = Choice((), default)
            status.offer(alone, objective.score(objective.as_list(rules, alone)))
    interrupted = _watch(
        lambda: engine(options, objective, rules, context.rng, status), status, options, objective.cost_unit, context
    )
    best, bound = status.best, status.bound
    if best is None and interrupted:
        raise KeyboardInterrupt
    if best is None:
        raise rulekit.InputError(_why_no_list(options, objective, status, len(rules)))
    result = objective.as_list(rules, best)
    value = objective.score(result)
    slack = status.tolerance * max(value, _LEAST_SCALE * objective.total * objective.class_weight.min())
    if not bound - slack <= value < math.inf:
        raise RuntimeError(f"the list scores {value}, against a bound of {bound}")
    proved = value <= bound + slack
    errors, unit = objective.reported_errors(result), objective.cost_unit
    reported = errors + objective.penalties(result) * unit
    context.facts |= {
        "status": "optimal" if proved else "feasible",
        "objective": reported,
        "lower_bound": reported if proved else bound * unit * (1 - NOISE),
        "errors": errors,
        "engine": "mip" if options.uses_mip else "search",
        "rule_penalty": _tidy(objective.rule_penalty * unit),
        "condition_penalty": _tidy(objective.condition_penalty * unit),
        "length_penalty": {limit: _tidy(price * unit) for limit, price in objective.length_penalty.items()},
        **status.facts,
    }
    if objective.limited:
        positives = objective.class_totals[objective.positive]
        false_positives, missed = objective.mistakes(objective.predict(result))
        context.facts["false_positive_rate"] = false_positives / (objective.total - positives)
        context.facts["recall"] = 1 - missed / positives
    if objective.priced_out:
        context.warn(
            "No candidate stands out more than the luckiest of so many would by chance, so rules were priced too high "
            "to pay. To see the best of them all the same, set a lower rule_penalty."
        )
    for warning in status.warnings:
        context.warn(warning)
    if status.stopped and not proved:
        context.warn(
            f"{'Ctrl-C' if interrupted else 'The time limit'} stopped the search. This is the best list so far."
        )
    if interrupted:
        raise rulekit.Interrupted(result)
    return result


def _tidy(value: float) -> float:
    """Without the last digit's noise from changing units and back."""
    return float(f"{value:.15g}")


def _watch(work: Callable[[], None], status: Status, options: "Orl", unit: float, context: rulekit.Context) -> bool:
    """Run `work` in a thread, so that this one can show progress and stop it. True after Ctrl-C."""
    outcome: Future[None] = Future()

    def run() -> None:
        try:
            work()
            outcome.set_result(None)
        except BaseException as error:
            outcome.set_exception(error)

    worker = threading.Thread(target=run, daemon=True)
    deadline = time.monotonic() + (options.time_limit or math.inf)
    done, interrupted = threading.Event(), False
    outcome.add_done_callback(lambda _: done.set())
    try:
        worker.start()
        while (left := deadline - time.monotonic()) > 0 and not done.wait(min(_PROGRESS_SECONDS, left)):
            value = min(status.objective, status.pending)
            best = f"best objective {value * unit:,.6g}" if value < math.inf else "no list yet"
            context.progress(f"{best}, lower bound {status.bound * unit:,.6g}")
    except KeyboardInterrupt:
        interrupted = True
    status.stop_flag[0] = not done.is_set()
    if done.wait(_GRACE_SECONDS):  # a step that cannot be stopped is left to end by itself
        outcome.result()
    return interrupted


@functools.cache
def _compile_kernels(orl: "type[Orl]") -> None:
    """Solve a tiny problem, so that compiling does not use up a time limit."""
    table = rulekit.Table(pd.DataFrame({"x": [0, 1, 2], "y": [0, 1, 0]}), "y")
    rules = rulekit.parse_rules("IF x = 0 THEN y = 0\nIF x = 2 THEN y = 0")
    search.compile_kernels(Objective(orl(), table, rules), rules)


def _why_no_list(options: "Orl", objective: Objective, status: Status, candidates: int) -> str:
    names = ("max_false_positive_rate", "min_recall", "max_rules", "pinned", "constraints")
    limits = [name for name in names if getattr(options, name) not in (None, ())]
    if objective.min_captured:
        limits.append("min_captured")
    named = ", ".join(limits)
    if status.bound == math.inf:
        return (
            f"no list of these {candidates:,} candidates can meet the limits ({named}). That is proved, so loosen one."
        )
    if status.stopped:
        spent, advice = "the time limit", "time_limit"
    else:
        spent, advice = "the budget", "shortlist or effort" if "shortlist" in status.facts else "effort"
    return (
        f"no list that meets the limits ({named}) was found within {spent}, though one may exist. "
        f"Raise {advice}, or loosen a limit."
    )
