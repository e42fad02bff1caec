"""Saying why limits cannot be met, and which could."""

import numpy as np

from rulekit.helpers import plural
from rulekit_plugins.selectors.alerts.candidates import Candidates
from rulekit_plugins.selectors.alerts.objective import Catch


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
