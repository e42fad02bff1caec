"""Saved actions on any rows. This needs no compiler."""

import dataclasses
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
import pydantic

import rulekit
from rulekit import Array, helpers
from rulekit.helpers import Column, SavedActions, plural, unpack_bits
from rulekit_plugins.selectors.achievability.domain import COSTS
from rulekit_plugins.selectors.achievability.following import Following, column_of
from rulekit_plugins.selectors.achievability.levers import Targets, encoded, make_levers
from rulekit_plugins.selectors.achievability.lines import change_lines, no_lines
from rulekit_plugins.selectors.achievability.saved import HIGHEST_CHANCE, Content, SavedAction, SavedCase

_FIGURES = ("probability", "before", "gain")


def content_of(saved: SavedActions) -> Content:
    try:
        content = Content.model_validate(saved.content)
    except pydantic.ValidationError as error:
        detail = error.errors()[0]
        problem = detail["msg"].removeprefix("Value error, ").rstrip(".")
        raise rulekit.InputError(f"the saved actions are damaged at {list(detail['loc'])}: {problem}.") from None
    if unread := [name for name in content.columns if name not in saved.columns]:
        raise rulekit.InputError(f"the saved actions are damaged: they do not say how to read {unread[0]!r}.")
    return content


def actions_of(rules: rulekit.RuleSet, content: Content) -> dict[int, SavedAction]:
    """By rule number. A later stage may have dropped, moved or rewritten rules."""
    known = {frozenset(action.conditions): action for action in content.actions}
    found = {number: known.get(frozenset(rule.conditions)) for number, rule in enumerate(rules, 1)}
    return {number: action for number, action in found.items() if action is not None}


class Planner(helpers.Planner):
    def __init__(self, rules: rulekit.RuleSet) -> None:
        assert rules.actions is not None
        self._readings, self._content = rules.actions.columns, content_of(rules.actions)
        self._actions = actions_of(rules, self._content)
        self.actions = len(self._actions)
        self.has_prices = self._content.domain.has_prices
        if unknown := len(rules) - len(self._actions):
            self.notes = [f"The plan leaves out {plural(unknown, 'rule')} changed since the gains were estimated."]

    def offers(self, columns: Mapping[str, Column]) -> pd.DataFrame:
        pieces = [no_lines(*_FIGURES)]
        if count := max((len(column.data) for column in columns.values()), default=0):
            following = self._following({name: self._as_in_training(each) for name, each in columns.items()}, count)
            log_odds = self._log_odds(following)
            before = _chance(log_odds)
            for number, action in self._actions.items():
                pieces += _lines(number, action, following, log_odds, before)
        lines = pd.concat([piece for piece in pieces if len(piece)] or pieces[:1], ignore_index=True)
        return lines.sort_values("row", kind="stable").drop(columns=[] if self.has_prices else ["price"])

    def _as_in_training(self, column: Column) -> Column:
        """With every value of training, in that order, since no row at hand need have the one to move to."""
        if column.kind != "text":
            return column
        targets = self._content.targets.get(column.name)
        known = (*column.order, *(self._readings[column.name].values or ()), *(targets.values if targets else ()))
        places = {text: place for place, text in enumerate(dict.fromkeys([*known, *column.texts]))}
        recoded = np.array([*(places[text] for text in column.texts), -1], np.int32)
        return dataclasses.replace(column, data=recoded[column.data], texts=tuple(places))

    def _following(self, columns: Mapping[str, Column], count: int) -> Following:
        content = self._content
        targets = {
            name: Targets(
                encoded(columns[name], saved.values),
                {other: np.array(means, np.float64) for other, means in saved.means.items()},
            )
            for name, saved in content.targets.items()
        }
        levers = make_levers(content.domain, columns.__getitem__, targets)
        return Following(columns.__getitem__, count, levers, content.domain.conflicts, COSTS.index(content.max_cost))

    def _log_odds(self, following: Following) -> Array:
        log_odds = np.full(following.count, self._content.chance.base)
        for tree in self._content.chance.trees:
            leaves = np.zeros(following.count, np.uint8)
            for level, condition in enumerate(tree.conditions):
                leaves |= unpack_bits(following.meeting(condition), following.count).view(np.uint8) << level
            log_odds += np.take(tree.log_odds, leaves)
        return log_odds


def _lines(
    number: int, action: SavedAction, following: Following, log_odds: Array, before: Array
) -> Iterator[pd.DataFrame]:
    """A row goes by the first case that fits it."""
    movings = {column_of(slot): following.moving(slot) for slot in following.slots(action.conditions)}
    left, after = following.followers(action.conditions), before.copy()
    for case in action.cases:
        fitting: Array = left & following.meeting_all((*case.conditions, *case.starts))
        for name, moving in movings.items():
            fitting &= ~moving.fits if name in case.changes else moving.fits
        if case.gain > 0:
            rows = unpack_bits(fitting, following.count)
            after[rows] = _after(case, log_odds[rows])
        left = left & ~fitting
    if len(rows := np.flatnonzero(after > before)):
        moves, before, after = [moving.move for moving in movings.values()], before[rows], after[rows]
        yield from change_lines(number, moves, rows, probability=after, before=before, gain=after - before)


def _after(case: SavedCase, log_odds: Array) -> Array:
    """A change may multiply each row's odds, or add to its chance. The rows seldom tell which, so this is the mean."""
    by_odds = _chance(log_odds + case.shift)
    by_chance = np.minimum(_chance(log_odds) + case.gain, np.maximum(by_odds, HIGHEST_CHANCE))
    return np.asarray((by_odds + by_chance) / 2)


def _chance(log_odds: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-log_odds)))
