"""The pool as alerts see it: what each distinct IF would catch, which promise most, and which limits they can meet."""

import numpy as np

import rulekit
from rulekit import Array
from rulekit.compiled import lean_kernel, weigh
from rulekit.flagging import Catch, Goal
from rulekit.helpers import pack_bits, plural
from rulekit.optimising import in_turns
from rulekit_plugins.selectors.alerts.objective import Objective


class Candidates:
    """`rules` all flag the positive class, shortest first. `added` has what each adds to the pinned ones, as arrays."""

    def __init__(self, objective: Objective, pool: rulekit.RuleSet) -> None:
        self.objective, table = objective, objective.table
        rules = pool.distinct_ifs().with_thens(table.thens, objective.positive).in_canonical_order()
        is_open = table.ways_open_to(rules)[:, objective.positive]
        self.against_monotone = int((~is_open).sum())
        self.rules = rules.take(is_open)
        self.added = self.added_to(objective.pinned_rows)
        self.with_pinned = Catch(*np.add(self.added, np.array(objective.pinned_catch)[:, None]))
        """What each would flag together with the pinned ones."""

    def __len__(self) -> int:
        return len(self.rules)

    def added_to(self, flagged: Array) -> Catch:
        """For each rule, what it catches among the rows that are not flagged yet."""
        objective = self.objective
        positives, others = objective.is_positive & ~flagged, ~objective.is_positive & ~flagged
        weights = objective.weights if objective.is_weighted else np.zeros(0)
        gain, hits, alarms = np.zeros((3, len(self)))
        for some, rows, bits in objective.table.coverage(self.rules).blocks():
            _add_up(bits, pack_bits(positives[rows]), objective.gains[rows], gain[some])
            _add_up(bits, pack_bits(positives[rows]), weights[rows], hits[some])
            _add_up(bits, pack_bits(others[rows]), weights[rows], alarms[some])
        return Catch(gain, hits, alarms)

    def flagged_by(self, chosen: tuple[int, ...]) -> Array:
        """The rows that these candidates or the pinned rules cover."""
        return np.asarray(self.objective.pinned_rows | self.objective.flagged_by(self.rules.take(chosen)))


@lean_kernel
def _add_up(bits: Array, within: Array, weights: Array, totals: Array) -> None:
    for rule in range(len(bits)):
        totals[rule] += weigh(bits[rule], within, 0, len(within), weights)


_TILTS = 1.0, 0.1, 0.01, 10.0, 0.001  # bases of goals that dislike false alarms more or less, in positive rows


def most_promising(candidates: Candidates, added: Catch, goal: Goal, prices: Array, count: int) -> list[int]:
    """The rules that add the most at several precisions, in turn. Those that meet the limits get every other turn."""
    rankings = []
    useful, allowed = added.hits > 0, goal.allows(candidates.with_pinned)
    for tilt in _TILTS:
        tilted = Goal(tilt * candidates.objective.positives, 1.0)
        order = np.argsort(-tilted.score(added, prices), kind="stable")
        rankings += [order[among[order]][:count].tolist() for among in (useful & allowed, useful)]
    return in_turns(*rankings)[:count]


def unmet_limits(candidates: Candidates) -> str | None:
    """The error's text, if there are candidates and none catches a positive row within the limits."""
    objective = candidates.objective
    catches = candidates.added.hits > 0
    if not catches.any() or (catches & objective.goal.allows(candidates.with_pinned)).any():
        return None
    among = plural(len(candidates), "candidate")
    return f"no rule among these {among} meets {limits_in_words(candidates)}. {nearest_limits(candidates)}"


def limits_in_words(candidates: Candidates) -> str:
    return " and ".join(f"{name}={limit:g}" for name, limit in candidates.objective.limits.items())


def nearest_limits(candidates: Candidates) -> str:
    """For each limit, how far it alone must give for one rule to pass. Failing that, how far several must."""
    objective, sets = candidates.objective, _sets_of_one(candidates)
    flagged = sets.hits + sets.alarms
    distances = {"max_rate": flagged, "min_precision": sets.alarms / flagged, "max_false_positive_rate": sets.alarms}

    def loosened(position: int) -> str:
        return objective.limits_loosened_for(Catch(*(float(figures[position]) for figures in sets)))

    choices = []
    for name in objective.limits:
        others = {other: limit for other, limit in objective.limits.items() if other != name}
        if (meets_others := objective.goal_for(others).allows(sets)).any():
            choices.append(loosened(int(np.where(meets_others, distances[name], np.inf).argmin())))
    if not choices:
        choices = [loosened(int(distances[name].argmin())) for name in objective.limits]
    return f"The nearest that can be met is {', or else '.join(dict.fromkeys(choices))}."


def _sets_of_one(candidates: Candidates) -> Catch:
    """The pinned rules with each candidate that there is room for, and alone, if there are any."""
    objective = candidates.objective
    fits = (candidates.added.hits > 0) & (objective.room > 0)
    sets = np.array(candidates.with_pinned)[:, fits]
    if objective.pinned_rows.any():
        sets = np.column_stack([sets, objective.pinned_catch])
    return Catch(*sets)
