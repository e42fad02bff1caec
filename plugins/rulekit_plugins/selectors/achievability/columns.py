"""The columns that `achievability` gives each action."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rulekit import Array, Condition
from rulekit.compiled import in_parallel
from rulekit.formats import round_to_digits
from rulekit.helpers import Ranked, canonical, format_conditions, implies
from rulekit_plugins.selectors.achievability.domain import COSTS
from rulekit_plugins.selectors.achievability.evidence.cases import Action
from rulekit_plugins.selectors.achievability.evidence.contrasts import Contrasts
from rulekit_plugins.selectors.achievability.following import STAYS, Conditions, Move, Slot
from rulekit_plugins.selectors.achievability.levers import decoded
from rulekit_plugins.selectors.achievability.saving import DECIMALS
from rulekit_plugins.selectors.achievability.wording import MEANINGS

_MOST_ALTERNATIVES = 3  # conditions on either side of OR, past which a table of the groups reads better


def action_columns(actions: Sequence[Action], contrasts: Contrasts, has_prices: bool) -> dict[str, Array]:
    records = list(in_parallel(lambda action: _record(action, contrasts), actions))
    columns = {name: np.array([each[name] for each in records], object) for name in ("who", "change", "cost")}
    for name in MEANINGS:
        if name not in ("relevant", "achievability", *columns) and (has_prices or name != "price"):
            columns[name] = np.array([each[name] for each in records], np.float64)
    return columns | {"reach": contrasts.table.as_counts(columns["reach"])}


def _record(action: Action, contrasts: Contrasts) -> dict[str, Any]:
    following, candidate, estimate = contrasts.following, action.candidate, action.estimate
    rows = following.followers(candidate.conditions)
    if action.cases:
        rows = np.bitwise_or.reduce([case.rows for case in action.cases])
    moves = [following.moving(slot).move for slot in candidate.slots]
    weights = [contrasts.tally(rows, move.situation, len(move.end)) for move in moves]
    total = weights[0].sum()
    low, high = estimate.interval
    figures = {
        "price": sum(each @ move.prices for move, each in zip(moves, weights, strict=True)) / total,
        "before": action.before,
        "after": np.clip(action.before + estimate.gain, 0, 1),
        "gain": estimate.gain,
        "gain_low": low,
        "gain_high": high,
    }
    alternatives = [_groups(action, contrasts), *map(_whens, moves, weights)]
    return {name: round(float(figure), DECIMALS) for name, figure in figures.items()} | {
        "who": _who(candidate.stable, alternatives),
        "change": format_conditions(list(itertools.chain(*map(_new_values, candidate.slots, moves, weights)))),
        "cost": _cost(action, rows, total, contrasts),
        "gain_p_value": round_to_digits(math.exp(min(action.log_p, 0)), 2) if action.cases else math.nan,
        "reach": sum(case.reach for case in action.cases if case.estimate.gain > 0),
    }


def _new_values(slot: Slot, move: Move, weights: Array) -> Conditions:
    """Of a set, only the values that rows would really move to."""
    column = move.lever.column
    ends = decoded(column, np.unique(move.end[(weights > 0) & (move.cost != STAYS)]))
    return slot if column.is_numeric or not len(ends) else (Condition(column.name, "in", ends),)


def _cost(action: Action, rows: Array, total: float, contrasts: Contrasts) -> Ranked:
    """The least that at least half of the rows can do with."""

    def is_enough(cost: int) -> bool:
        within = [contrasts.following.moving(slot).within[cost] for slot in action.candidate.slots]
        return 2 * contrasts.weigh(np.bitwise_and.reduce([rows, *within])) >= total

    cost = next(filter(is_enough, range(len(COSTS) - 1)), len(COSTS) - 1)
    return Ranked(COSTS[cost], cost)


def _groups(action: Action, contrasts: Contrasts) -> list[Conditions]:
    """Where all its changes gain."""
    combinations = itertools.product(*(found.wholes for found in action.groups))
    groups = list(dict.fromkeys(canonical(itertools.chain(*each)) for each in combinations))
    groups = [group for group in groups if contrasts.following.meeting_all(action.candidate.stable + group).any()]

    def lies_within(group: Conditions, other: Conditions) -> bool:
        return other != group and all(implies(group, condition) for condition in other)

    return [group for group in groups if not any(lies_within(group, other) for other in groups)]


def _whens(move: Move, weights: Array) -> list[Conditions]:
    """For each entry of the domain that rows use, its `when`. If there are several, with the values that it is for."""
    used = (weights > 0) & (move.cost != STAYS)
    entries = np.unique(move.entry[used]).tolist()
    whens = [move.lever.entries[entry].change.conditions if entry >= 0 else () for entry in entries]
    if len(set(whens)) < 2 or move.lever.column.is_numeric:
        return list(dict.fromkeys(whens))
    return [
        (move.starting_from(used & (move.entry == entry)), *when) for entry, when in zip(entries, whens, strict=True)
    ]


def _who(stable: Conditions, alternatives: Sequence[Sequence[Conditions]]) -> str:
    """Each of `alternatives` is met by any one of its conjunctions. The first are the groups that gain."""
    shared, choices = list(stable), []
    for some in (some for some in alternatives if some and all(some)):
        common = [each for each in some[0] if all(each in other for other in some)]
        shared += common
        rests = [[each for each in one if each not in common] for one in some]
        if all(rests):
            is_short = sum(map(len, rests)) <= _MOST_ALTERNATIVES or some is not alternatives[0]
            choices.append(" OR ".join(_bracketed(rests)) if is_short else "some groups")
    texts = [format_conditions(canonical(shared))] if shared else []
    texts += choices if len(texts) + len(choices) == 1 else [f"({choice})" for choice in choices]
    return " AND ".join(texts) or "anyone"


def _bracketed(conjunctions: Sequence[Sequence[Condition]]) -> Iterator[str]:
    for text in map(format_conditions, conjunctions):
        yield f"({text})" if " AND " in text else text
