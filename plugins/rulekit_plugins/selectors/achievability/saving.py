"""From the actions that were found to what the rules file holds."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import expit

from rulekit import Array, Condition
from rulekit.helpers import SavedActions
from rulekit_plugins.selectors.achievability import saved
from rulekit_plugins.selectors.achievability.domain import COSTS, Domain
from rulekit_plugins.selectors.achievability.evidence.boosting import BoostedTrees
from rulekit_plugins.selectors.achievability.evidence.cases import Action, Case
from rulekit_plugins.selectors.achievability.evidence.contrasts import Contrasts
from rulekit_plugins.selectors.achievability.following import column_of

DECIMALS = 5
_LEVELS = np.linspace(-16, 16, 256)  # of log odds, to which rows are rounded in order to find a case's shift
_LARGEST_SHIFT = 32.0
_HALVINGS = 30


def saved_actions(by: str, actions: Sequence[Action], contrasts: Contrasts, domain: Domain) -> SavedActions:
    model, log_odds = contrasts.adjustment.final_model()
    levels = np.searchsorted((_LEVELS[1:] + _LEVELS[:-1]) / 2, log_odds).astype(np.uint8)
    content = saved.Content(
        domain=domain,
        max_cost=COSTS[contrasts.following.max_cost],
        targets=dict(_targets(actions, contrasts)),
        chance=_chance(model if actions else model.take(slice(0)), contrasts),
        actions=tuple(
            saved.SavedAction(
                conditions=action.candidate.conditions,
                cases=tuple(_case(case, levels, contrasts) for case in action.cases),
            )
            for action in actions
        ),
    )
    columns = contrasts.table.reading(content.columns).columns
    return SavedActions(by=by, columns=dict(columns), content=content.model_dump(mode="json", exclude_defaults=True))


def _chance(model: BoostedTrees, contrasts: Contrasts) -> saved.SavedChance:
    trees = []
    for columns, sides, leaves in zip(model.columns, model.sides, model.leaves, strict=True):
        conditions = []
        for column, side in zip(columns, sides[sides.any(axis=1)], strict=False):
            bins = contrasts.adjustment.bins[column]
            conditions.append(bins.condition(side[: bins.size]))
        log_odds = leaves[: 2 ** len(conditions), 0].round(DECIMALS)
        trees.append(saved.SavedTree(conditions=tuple(conditions), log_odds=log_odds.tolist()))
    return saved.SavedChance(base=round(float(model.base[0]), DECIMALS), trees=tuple(trees))


def _case(case: Case, levels: Array, contrasts: Contrasts) -> saved.SavedCase:
    low, high = case.estimate.interval
    shift = _shift(contrasts.tally(case.rows, levels, len(_LEVELS)), case.estimate.gain)
    figures = {"reach": case.reach, "before": case.before, "gain": case.estimate.gain, "low": low, "high": high}
    return saved.SavedCase(
        changes=tuple(map(column_of, case.changes)),
        conditions=case.conditions,
        starts=tuple(_starts(case, contrasts)),
        **{name: round(float(figure), DECIMALS) for name, figure in (figures | {"shift": shift}).items()},
    )


def _shift(weights: Array, gain: float) -> float:
    """What to add to the log odds of rows with these weights at each level, to raise their mean chance by `gain`."""
    levels, shares = _LEVELS[weights > 0], weights[weights > 0] / weights.sum()
    before, low, high = shares @ expit(levels), -_LARGEST_SHIFT, _LARGEST_SHIFT
    wanted = min(before + gain, max(saved.HIGHEST_CHANCE, (1 + before) / 2))
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if shares @ expit(levels + middle) < wanted else (low, middle)
    return (low + high) / 2


def _starts(case: Case, contrasts: Contrasts) -> Iterator[Condition]:
    for slot in case.changes:
        move = contrasts.following.moving(slot).move
        if not move.lever.column.is_numeric:
            yield move.starting_from(contrasts.tally(case.rows, move.situation, len(move.start)) > 0)


def _targets(actions: Sequence[Action], contrasts: Contrasts) -> Iterator[tuple[str, saved.SavedTargets]]:
    """Only the values that are moved to, and only the means that decide whether a row still meets a rule."""
    following = contrasts.following
    ends: dict[str, set[float]] = {}
    tested: dict[str, set[str]] = {}
    for action in actions:
        for slot in following.slots(action.candidate.conditions):
            tested.setdefault(column_of(slot), set()).update(each.column for each in action.candidate.conditions)
    for slot in {slot for action in actions for slot in action.candidate.slots}:
        move = following.moving(slot).move
        ends.setdefault(column_of(slot), set()).update(np.unique(move.end[move.within(following.max_cost)]).tolist())
    for name, columns in tested.items():
        lever, entries = following.levers[name], sorted(ends.get(name, ()))
        places = np.searchsorted(lever.targets.entries, entries)
        means = {
            other: tuple(None if np.isnan(mean) else mean for mean in each[places].tolist())
            for other, each in lever.targets.means.items()
            if other in columns
        }
        yield name, saved.SavedTargets(values=tuple(map(lever.column.decode, entries)), means=means)
