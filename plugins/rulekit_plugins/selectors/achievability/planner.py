"""Plans: saved actions on any rows, or on those of the run itself that lack the outcome. This needs no compiler."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
import pydantic

import rulekit
from rulekit import Array, helpers
from rulekit.helpers import Column, SavedActions, plural, unpack_bits
from rulekit_plugins.selectors.achievability.domain import COSTS
from rulekit_plugins.selectors.achievability.following import STAYS, Following, Move, column_of
from rulekit_plugins.selectors.achievability.levers import Targets, decoded, encoded, make_levers
from rulekit_plugins.selectors.achievability.saved import HIGHEST_CHANCE, Content, SavedAction, SavedCase

_COST = pd.CategoricalDtype(list(COSTS), ordered=True)

_FIGURES = ("probability", "before", "gain")

Lines: TypeAlias = Callable[[rulekit.RuleSet, bool], Iterator[pd.DataFrame]]
"""From the final rules, and whether to keep only each row's best, to at least one piece. `row` is a position."""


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


class GainPlanner(helpers.Planner):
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


class ActionPlan:
    """The artifact `plan`. It can be far larger than the table, so it is made in pieces when asked for."""

    def __init__(self, table: rulekit.Table, lines: Lines) -> None:
        self._table, self._lines = table, lines

    def pieces(self, rules: rulekit.RuleSet, id: str | None = None, best: bool = False) -> Iterator[pd.DataFrame]:
        """The plan for `rules`, numbered from 1. With `best`, only each row's cheapest, then most probable, action."""
        table = self._table
        if id is not None:
            table.column(id)  # refuses an unknown name
            names = table.frame[id].convert_dtypes().to_numpy(object)
        else:  # a file's rows are counted from 1, and a DataFrame's go by its index
            names = table.index.to_numpy() + 1 if table.path else table.index.to_numpy()
        for piece in self._lines(rules, best):
            named = piece.assign(row=names[piece["row"]]).astype({"cost": object})
            yield named if id is None or id in piece else named.rename(columns={"row": id})


def gaining_lines(table: rulekit.Table, positive: int, saved: SavedActions) -> Lines:
    """As `rulekit.plan` would give them."""

    def lines(rules: rulekit.RuleSet, best: bool) -> Iterator[pd.DataFrame]:
        columns = {name: table.column(name) for name in saved.columns}
        return GainPlanner(rules.with_actions(saved)).pieces(columns, np.flatnonzero(table.labels != positive), best)

    return lines


def action_plan(run: rulekit.Run, id: str | None = None, best: bool = False) -> pd.DataFrame:
    """The plan for a run's final rules, as one DataFrame. `id` names a column that identifies rows."""
    if "plan" not in run.artifacts:
        raise rulekit.InputError("This run has no action plan. Add the selector 'achievability' to the chain.")
    pieces = list(run.artifacts["plan"].pieces(run.rules, id, best))
    return pd.DataFrame(pd.concat([piece for piece in pieces if len(piece)] or pieces[:1], ignore_index=True))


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


def change_lines(rule: int, moves: Sequence[Move], rows: Array, **figures: Array) -> list[pd.DataFrame]:
    """For each move, a line for each of `rows` that has to make it. `figures` have a value for each of `rows`."""
    pieces = []
    for move in moves:
        needs = move.cost[move.situation[rows]] != STAYS
        column, situations = move.lever.column, move.situation[rows[needs]]
        old, new = (pd.Series(decoded(column, side[situations]), dtype=object) for side in (move.start, move.end))
        cells = _cells(rows[needs], rule, column.name, old, new, move.cost[situations])
        cells |= {name: values[needs] for name, values in figures.items()}
        pieces.append(pd.DataFrame(cells | {"price": move.prices[situations]}))
    return pieces


def no_lines(*figures: str) -> pd.DataFrame:
    """The same columns, with the same types."""
    counts, values = np.zeros(0, np.int64), np.zeros(0, object)
    cells = _cells(counts, 0, "", values, values, counts)
    return pd.DataFrame(cells | dict.fromkeys([*figures, "price"], np.zeros(0)))


def _cells(rows: Array, rule: int, column: str, old: object, new: object, costs: Array) -> dict[str, object]:
    cost = pd.Categorical.from_codes(costs, dtype=_COST)
    return {"row": rows, "rule": rule, "column": column, "from": old, "to": new, "cost": cost}
