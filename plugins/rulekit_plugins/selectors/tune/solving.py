"""One run of the selector: the search, the test against luck, and the limits on all rows."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import rulekit
from rulekit import Array, InputError, RuleSet, Table
from rulekit.flagging import LIMITS, Stakes, as_loss
from rulekit.helpers import plural
from rulekit.optimising import Optimisation
from rulekit_plugins.selectors.tune.fewer import Cover
from rulekit_plugins.selectors.tune.prices import is_luck, offers_for
from rulekit_plugins.selectors.tune.problem import Problem, View
from rulekit_plugins.selectors.tune.recount import Recount
from rulekit_plugins.selectors.tune.roles import Edit, Roles
from rulekit_plugins.selectors.tune.search import Plan, Search

if TYPE_CHECKING:
    from rulekit_plugins.selectors.tune import Tune

_FURTHER_EDITS = 3  # beyond the limit, to show what they would buy
_ROUGH_ROWS = 15_000  # of each side, positive or not, on which a large table is searched first
_TIGHTENINGS = 4  # searches of a sample, each at limits that allow for how the last did on all rows
_OVERSHOOT = 1.5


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
    return _Tuning(options, Problem(roles, pool, Stakes(options, sample)), context).result(whole)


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
    def __init__(self, options: "Tune", problem: Problem, context: rulekit.Context) -> None:
        self._options, self._problem, self._context, self._stakes = options, problem, context, problem.stakes
        self._view = View(problem)
        self._optimisation = Optimisation[Plan](options, context, stated=lambda value: as_loss(-value))
        self._by_count: dict[int, Plan] = {}  # the best plan of up to so many edits

    def result(self, whole: Table) -> rulekit.Policy:
        stakes, limits = self._stakes, self._limits(self._stakes, self._view.catch(self._view.flagged(())))
        for _ in range(_TIGHTENINGS):
            plan = self._best_plan(limits)
            recount = self._recount(plan.edits, whole)
            wanted = self._limits(recount.stakes, recount.catches[0])
            if recount.stakes.goal_for(wanted).allows(recount.catches[-1]):
                break
            if whole is stakes.table:
                raise RuntimeError(f"the policy has {recount.catches[-1]}, which breaks a limit")
            here, there = stakes.figures(plan.catch), recount.stakes.figures(recount.catches[-1])
            for name, limit in wanted.items():
                if not recount.stakes.goal_for({name: limit}).allows(recount.catches[-1]):
                    limits[name] = here[LIMITS[name]] + _OVERSHOOT * (limit - there[LIMITS[name]])
        else:
            plan, recount = self._plan_of(()), self._recount((), whole)
            if not recount.stakes.goal_for(wanted).allows(recount.catches[0]):
                raise InputError("no edits that were found on the sample meet the limits on all rows. Raise 'sample'.")
            self._context.warn("No edits that were found on the sample meet the limits on all rows. Raise 'sample'.")
        self._optimisation.keep(plan, -plan.merit / stakes.positives)
        return self._optimisation.finish(recount.policy(), _facts(recount) | {"curve": self._curve(plan)})

    def _limits(self, stakes: Stakes, today: Any) -> dict[str, float]:
        return self._options.limits or {"max_rate": stakes.figures(today)["rate"]}

    def _plan_of(self, edits: Sequence[Edit]) -> Plan:
        return Plan(tuple(edits), self._view.catch(self._view.flagged(edits)))

    def _recount(self, edits: Sequence[Edit], whole: Table) -> Recount:
        """Those that free rows come first, and then the others by what they catch."""
        alone = {edit: self._plan_of([edit]) for edit in edits}
        today = self._plan_of(())
        ordered = sorted(
            edits, key=lambda e: (alone[e].flagged > today.flagged, -abs(alone[e].flagged - today.flagged))
        )
        return Recount(self._problem.roles, self._problem.pool, ordered, self._options, whole)

    def _best_plan(self, limits: Mapping[str, float]) -> Plan:
        options, optimisation, stakes = self._options, self._optimisation, self._stakes
        goal = stakes.goal_for(limits)
        offers = offers_for(self._problem, goal, options.edit_price)
        search = first = Search(self._view, offers, goal, options.edits, options.budget, optimisation.checkpoint)
        if (rough := self._rough_view()) is not None:
            gap = (
                sum(rough.catch(rough.flagged(()))[1:]) - search.start.flagged
            )  # which the edits will leave much as it is
            first = Search(
                rough,
                offers,
                goal._replace(max_flagged=goal.max_flagged + gap),
                options.edits,
                options.budget,
                optimisation.checkpoint,
            )
        optimisation.keep(search.start, math.inf)  # so that Ctrl-C hands over what there is
        with optimisation:
            first.find(_FURTHER_EDITS)
            if first is not search:
                search.improve(search.plan((first.best_within(options.edits) or first.nearest).edits), rounds=2)
        for plan in first.best.values() if first is not search else ():
            search.offer(search.plan(plan.edits))
        best = search.best_within(options.edits)
        if best is None:
            raise InputError(self._why_none(search, limits))
        counts = range(options.edits + _FURTHER_EDITS + 1)
        self._by_count = {count: plan for count in counts if (plan := first.best_within(count)) is not None}
        if (
            options.edit_price is None
            and 0 in search.best
            and best.edits
            and is_luck(self._view, best, bool(options.limits))
        ):
            self._context.warn(
                "The best edits gain no more than the luckiest would by chance, so none is made. To see them all the same, set edit_price."
            )
            self._by_count = {}
            return search.start
        if search.exhausted >= options.edits and not optimisation.stopped_by:
            optimisation.raise_bound(-best.merit / stakes.positives)
        return best

    def _rough_view(self) -> View | None:
        """Some of the rows of a large table, each standing for several. None if it is not large."""
        sides = [np.flatnonzero(self._stakes.is_positive == side) for side in (True, False)]
        most = _ROUGH_ROWS * max(self._options.budget, 1)
        if sum(map(len, sides)) <= 3 * most:
            return None
        drawn = [np.sort(self._context.rng.choice(each, int(min(len(each), most)), replace=False)) for each in sides]
        times = np.concatenate(
            [np.full(len(some), len(each) / len(some)) for some, each in zip(drawn, sides, strict=True)]
        )
        return View(self._problem, np.concatenate(drawn), times)

    def _curve(self, chosen: Plan) -> list[dict[str, Any]]:
        """For each number of edits that pays, the figures of the best plan, on the rows that were searched."""
        plans = {len(plan.edits): self._plan_of(plan.edits) for plan in self._by_count.values()}
        plans = {count: plan for count, plan in plans.items() if not len(chosen.edits) <= count <= self._options.edits}
        plans[len(chosen.edits)] = chosen
        return [{"edits": count, **self._stakes.figures(plans[count].catch)} for count in sorted(plans)]

    def _why_none(self, search: Search, limits: Mapping[str, float]) -> str:
        edits, wanted = plural(self._options.edits, "edit"), " and ".join(f"{n}={x:g}" for n, x in limits.items())
        if self._optimisation.stopped_by:
            return f"no edits that meet {wanted} were found in time, though some may exist. Raise time_limit."
        found = "can meet" if search.exhausted >= self._options.edits else "were found that meet"
        nearest = self._stakes.limits_loosened_for(search.nearest.catch)
        return f"no {edits} {found} {wanted}. The nearest that can be met is {nearest}. Allow that, or raise max_edits."
