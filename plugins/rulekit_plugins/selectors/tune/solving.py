"""One run of the selector: the search, the test against luck, and the limits on all rows."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import rulekit
from rulekit import Array, InputError, RuleSet, Table
from rulekit.flagging import LIMITS, Catch, Goal, Stakes, as_loss
from rulekit.helpers import listed, plural
from rulekit.optimising import Optimisation
from rulekit_plugins.selectors.tune.fewer import Cover
from rulekit_plugins.selectors.tune.luck import SecondOpinion
from rulekit_plugins.selectors.tune.prices import offers_for
from rulekit_plugins.selectors.tune.problem import Problem, View
from rulekit_plugins.selectors.tune.recount import Recount
from rulekit_plugins.selectors.tune.roles import Edit, Plan, Roles
from rulekit_plugins.selectors.tune.search import Search

if TYPE_CHECKING:
    from rulekit_plugins.selectors.tune import Tune

_FURTHER_EDITS = 3  # beyond the limit, to show what they would buy
_ROUGH_ROWS = 15_000  # of each side, positive or not, on which a large table is searched first
_MENDINGS = 4  # of its last edits, each of which is then made afresh on all rows
_TIGHTENINGS = 4  # searches of a sample, each at limits that allow for how the last did on all rows
_OVERSHOOT = 1.5  # times the amount by which a limit broke, so that the next search is likely to meet it
_SAME_VOLUME = 1.05  # times today's. With more allowed, more rows catch more, and that is no luck
_LUCK = (
    "The best edits gain no more than the luckiest would by chance, so none is made. To see them all the same, set "
    "edit_price."
)


def solve(options: "Tune", pool: RuleSet, sample: Table, whole: Table, context: rulekit.Context) -> rulekit.Policy:
    """`sample` is `whole` unless the search is to see only some of the rows."""
    options.start_clock(context)
    positive = sample.positive_index(options.positive)
    options = options.model_copy(update={"positive": sample.classes[positive]})
    if whole is not sample:
        options.check_values(whole, sample.thens[positive])
    roles = Roles(options.incumbent(sample, context.warn), options.locked)
    if options.goal == "fewer":
        return _drop_rules(options, roles, whole, context)
    problem = Problem(roles, pool, Stakes(options, sample))
    if lacking := [name for name in sample.features if name not in problem.features]:
        context.warn(
            f"The decision table has no input for {listed(lacking)}, so no edit tests them. Add any that it may."
        )
    return _Tuning(options, problem, context).result(whole)


def _drop_rules(options: "Tune", roles: Roles, whole: Table, context: rulekit.Context) -> rulekit.Policy:
    """It needs no cells, only which rules fit. So it works on all rows, even in an engine."""
    stakes = Stakes(options, whole.grouped(roles.policy.as_set(), [] if options.value is None else [options.value]))
    most = len(roles.policy) if options.max_edits is None else options.max_edits
    cover = Cover(roles, stakes, options.max_loss or 0.0, most)
    with Optimisation[Array](options, context) as optimisation:
        cover.find(optimisation, options.budget)
    recount = Recount(roles, RuleSet.from_rules([]), cover.edits(optimisation.best), options, whole)
    return optimisation.finish(recount.policy(), _facts(recount))


def _facts(recount: Recount) -> dict[str, Any]:
    before, after = (recount.stakes.figures(each) for each in (recount.catches[0], recount.catches[-1]))
    return {"edits": list(recount.steps()), "figures": [before, after]}


class _Tuning:
    """The goal `catch`. A large table is searched on some of its rows, and the best plan is then mended on all."""

    def __init__(self, options: "Tune", problem: Problem, context: rulekit.Context) -> None:
        self._options, self._problem, self._context, self._stakes = options, problem, context, problem.stakes
        self._view = View(problem)
        self._rough = self._rough_view()
        self._opinion = SecondOpinion(self._rough or self._view, context.rng)
        self._today = self._view.plan(())
        self._optimisation = Optimisation[Plan](options, context, stated=lambda value: as_loss(-value))
        self._others: list[Plan] = []  # the best of each number of edits that pays

    def result(self, whole: Table) -> rulekit.Policy:
        """Where the rows are a sample of `whole`, a limit that breaks there is tightened here."""
        limits = self._limits(self._stakes, self._today.catch)
        for _ in range(_TIGHTENINGS):
            plan = self._best_plan(limits)
            recount = self._recount(plan.edits, whole)
            stakes, (before, *_), after = recount.stakes, recount.catches, recount.catches[-1]
            wanted = self._limits(stakes, before)
            broken = [name for name, limit in wanted.items() if not stakes.goal_for({name: limit}).allows(after)]
            if not broken:
                return self._finished(plan, recount)
            if whole is self._stakes.table:
                raise RuntimeError(f"the policy has {after}, which breaks a limit")
            here, there = self._stakes.figures(plan.catch), stakes.figures(after)
            limits |= {name: here[LIMITS[name]] + _OVERSHOOT * (wanted[name] - there[LIMITS[name]]) for name in broken}
        failure = "edits that meet the limits on the sample all broke them on the other rows. Raise 'sample'."
        if not stakes.goal_for(wanted).allows(before):
            raise InputError(failure)
        self._context.warn(f"No edit is made, since {failure}")
        self._others = []
        return self._finished(self._today, self._recount((), whole))

    def _limits(self, stakes: Stakes, today: Catch) -> dict[str, float]:
        return self._options.limits or {"max_rate": stakes.figures(today)["rate"]}

    def _rough_view(self) -> View | None:
        sides = [np.flatnonzero(self._stakes.is_positive == side) for side in (True, False)]
        most = _ROUGH_ROWS * max(self._options.budget, 1)
        if sum(map(len, sides)) <= 3 * most:
            return None
        drawn = [np.sort(self._context.rng.choice(each, int(min(len(each), most)), replace=False)) for each in sides]
        times = [len(each) / len(some) for each, some in zip(sides, drawn, strict=True)]
        return View(self._problem, np.concatenate(drawn), times)

    def _best_plan(self, limits: Mapping[str, float]) -> Plan:
        options, goal = self._options, self._stakes.goal_for(limits)
        say = self._opinion.say(options.edits) if options.edit_price is None else 0.0
        search = self._searched(goal, say)
        if (found := search.best_within(options.edits)) is None:
            raise InputError(self._why_none(search, limits))
        best = self._view.plan(found.edits)
        is_a_swap = goal.allows(self._today.catch) and best.flagged <= self._today.flagged * _SAME_VOLUME
        needs_test = bool(best.edits) and is_a_swap and options.edit_price is None
        if needs_test and (best.catch.gain <= self._today.catch.gain or not self._opinion.bears_out(best)):
            self._context.warn(_LUCK)
            self._others = []
            return self._today
        if search.exhausted >= options.edits and not say and not self._optimisation.stopped_by:
            self._optimisation.raise_bound(-best.merit / self._stakes.positives)
        return best

    def _searched(self, goal: Goal, say: float) -> Search:
        """The search whose plans keep to the limits on all rows in memory."""
        options, optimisation = self._options, self._optimisation
        offers = offers_for(self._problem, goal, options.edit_price, say)

        def search_of(view: View, within: Goal) -> Search:
            effort = options.budget / (1 if self._rough is None else 2)  # mending on all rows takes the other half
            return Search(view, offers, within, options.edits, effort, optimisation)

        if self._rough is None:
            first = final = search_of(self._opinion.blended(say), goal)
        else:  # what the drawn rows get wrong of today's volume, they get wrong of the next
            error = self._rough.plan(()).flagged - self._today.flagged
            first = search_of(self._rough, goal._replace(max_flagged=goal.max_flagged + error))
            final = search_of(self._view, goal)
        optimisation.keep(self._today, math.inf)  # so that Ctrl-C hands over what there is
        with optimisation:
            first.find(_FURTHER_EDITS)
            if final is not first:
                start = first.best_within(options.edits) or first.nearest
                final.improve(self._view.plan(start.edits), rounds=1, ways=_MENDINGS)
        paying = {first.best_within(count) for count in range(options.edits + _FURTHER_EDITS + 1)}
        self._others = [self._view.plan(plan.edits) for plan in paying if plan is not None]
        for plan in self._others if final is not first else ():
            final.offer(plan)
        return final

    def _recount(self, edits: Sequence[Edit], whole: Table) -> Recount:
        """Those that free rows come first, and the largest first among those and among the others."""
        rows = {edit: self._view.plan([edit]).flagged - self._today.flagged for edit in edits}
        ordered = sorted(edits, key=lambda edit: (rows[edit] > 0, -abs(rows[edit])))
        return Recount(self._problem.roles, self._problem.pool, ordered, self._options, whole)

    def _finished(self, plan: Plan, recount: Recount) -> rulekit.Policy:
        made, most = len(plan.edits), self._options.edits
        plans = {len(each.edits): each for each in self._others if not made <= len(each.edits) <= most} | {made: plan}
        curve = [{"edits": count, **self._stakes.figures(plans[count].catch)} for count in sorted(plans)]
        self._optimisation.keep(plan, -plan.merit / self._stakes.positives)
        return self._optimisation.finish(recount.policy(), _facts(recount) | {"curve": curve})

    def _why_none(self, search: Search, limits: Mapping[str, float]) -> str:
        wanted = " and ".join(f"{name}={limit:g}" for name, limit in limits.items())
        if self._optimisation.stopped_by:
            return f"no edits that meet {wanted} were found in time, though some may exist. Raise time_limit."
        found = "can meet" if search.exhausted >= self._options.edits else "was found that meets"
        nearest = self._stakes.limits_loosened_for(search.nearest.catch)
        return (
            f"no policy within {plural(self._options.edits, 'edit')} {found} {wanted}. The nearest that can be met is "
            f"{nearest}. Allow that, or raise max_edits."
        )
