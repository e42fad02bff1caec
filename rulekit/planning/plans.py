"""`plan`, and the plan that it gives."""

import math
import numbers
import os
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulekit.defaults import ACTION_SELECTOR
from rulekit.errors import InputError
from rulekit.host.guard import guarded
from rulekit.host.registry import Registry
from rulekit.logs import note_log, progress_log
from rulekit.model.actions import Planner, action_starts
from rulekit.model.beside import input_names
from rulekit.model.new_rows import NewRows, Rows
from rulekit.model.rulesets import RuleSet
from rulekit.planning.budget import Allocation, Knapsack, Offers
from rulekit.planning.people import Register
from rulekit.planning.summary import Totals, budget_curve
from rulekit.reading.saved import Reading
from rulekit.rulefiles.loading import load_rules
from rulekit.rules.condition import Condition
from rulekit.values import check_seed


class Request(NamedTuple):
    id: str | None
    best: bool
    budget: float | None
    value: str | None
    control: float
    seed: int


def plan(
    actions: RuleSet | str | os.PathLike[str],
    rows: Rows,
    *,
    id: str | None = None,
    best: bool = False,
    budget: float | None = None,
    value: str | None = None,
    control: float = 0,
    seed: int = 0,
    registry: Registry | None = None,
    **options: Any,
) -> "Plan":
    """What each row of a frame or a file should change, by a run's rules or their file. Rows need no label.

    `id` names the column that identifies rows. `best` keeps each row's cheapest action, and of those the one that gains
    most. `budget` picks at most one action a row, for the most expected gain, counted by the column `value` if given.
    `control` is a share of the rows to mark and leave alone, drawn by `seed`. `options` say how to read the rows.
    `registry` is needed only if the selector that saved the actions is not installed.
    """
    if budget is not None and not (isinstance(budget, numbers.Real) and 0 <= budget < math.inf):
        raise InputError(f"budget must be a sum of 0 or more, not {budget!r}.")
    if not (isinstance(control, numbers.Real) and 0 <= control < 1):
        raise InputError(f"control must be a share from 0 to below 1, such as 0.1, not {control!r}.")
    check_seed(seed)
    rules = actions if isinstance(actions, RuleSet) else load_rules(actions)
    planner = _planner(rules, "These rules hold" if rules is actions else f"{actions} holds", registry)
    if budget is not None and not planner.has_prices:
        raise InputError("A budget needs prices, and no change has one. Add them to the domain, and run again.")
    if best and budget is not None:
        note_log.warning("A budget picks one action for each row by its gain and price, so 'best' adds nothing.")
    return Plan(rules, planner, rows, Request(id, best and budget is None, budget, value, control, seed), options)


def _planner(rules: RuleSet, subject: str, registry: Registry | None) -> Planner:
    if rules.actions is None:
        raise InputError(f"{subject} no actions. Find some with the selector {ACTION_SELECTOR!r}, and save as .json.")
    entry = (registry or Registry.discover()).find(rules.actions.by, "selector")
    with guarded(entry):
        planner: Planner = entry.component.planner(rules)
    return planner


class Plan:
    """Iterating reads the rows, and gives the lines in pieces. `to_frame` joins them."""

    def __init__(self, rules: RuleSet, planner: Planner, rows: Rows, request: Request, options: dict[str, Any]) -> None:
        assert rules.actions is not None
        self._planner, self._request, self._needed = planner, request, list(rules.actions.columns)
        self._rows, self._options = rows, options
        self._reading = Reading(rules.actions.columns, rules.reading.options)
        self._outcome = str(rules[0].then[0]) if len(rules) else "the outcome"
        self._totals: Totals | None = None

    def __iter__(self) -> Iterator[pd.DataFrame]:
        totals = Totals(self._outcome, self._request.value, self._planner.has_prices)
        for note in self._planner.notes:
            note_log.warning("%s", note)
        if self._request.budget is None:
            pieces = self._offered(totals)
        else:
            pieces, totals.rows, totals.shortfall = self._bought()
        for piece in pieces:
            lines = piece.assign(price=piece["price"].mask(piece["control"], 0)) if "price" in piece else piece
            totals.add(lines)
            yield self._shown(lines)
        self._totals = totals

    def __repr__(self) -> str:
        return "<Plan, not yet made>" if self._totals is None else f"<Plan: {self.summary}>"

    def to_frame(self) -> pd.DataFrame:
        return pd.concat(self, ignore_index=True)

    @property
    def summary(self) -> str:
        """In a few sentences: who gets an action, at what price and for what expected gain."""
        if self._totals is None:
            for _ in self:
                pass
        return str(self._totals)

    @cached_property
    def curve(self) -> pd.DataFrame:
        """What smaller and larger budgets buy: `budget`, `spent`, `rows`, `gain`, and `gain_per_further_unit`."""
        if self._request.budget is None:
            raise InputError("Only a plan with a budget has a curve.")
        return budget_curve(self._market.knapsack, self._request.budget)

    def _offered(self, totals: Totals) -> Iterator[pd.DataFrame]:
        """Every line that is on offer, with `id`, `worth` and `control`. `row` counts on from piece to piece."""
        request = self._request
        register = Register(request.id, request.value, request.control, request.seed)
        present = [Condition(name, "is present") for name in self._needed]
        new_rows = NewRows(self._rows, present, self._reading, **self._options)
        for table in new_rows:
            people = register.of(table, new_rows.numbers(table))
            columns = {name: table.column(name) for name in self._needed}
            for lines in self._planner.pieces(columns, np.arange(len(table)), request.best):
                rows = lines["row"].to_numpy()
                worth = lines["gain"] * people.values[rows]
                yield lines.assign(
                    row=rows + totals.rows, id=people.ids[rows], worth=worth, control=people.is_control[rows]
                )
            totals.rows += len(table)
            progress_log.info("%s rows done", f"{totals.rows:,}")

    @cached_property
    def _market(self) -> "_Market":
        """A budget must see every offer before it picks any, so they are all kept."""
        totals = Totals(self._outcome, None, True)
        pieces = list(self._offered(totals))
        actions = pd.concat(map(_one_line_an_action, pieces))
        is_first = np.diff(actions["row"], prepend=-1) != 0
        is_control = actions["control"].to_numpy()[is_first]
        offers = Offers(np.cumsum(is_first) - 1, actions["price"].to_numpy(), actions["worth"].to_numpy(), is_control)
        knapsack = Knapsack(offers)
        return _Market(pieces, totals.rows, len(actions), knapsack, knapsack.allocate(self._request.budget or 0))

    def _bought(self) -> tuple[Iterator[pd.DataFrame], int, float]:
        market = self._market
        is_chosen = np.zeros(market.actions, bool)
        is_chosen[market.allocation.chosen] = True

        def pieces() -> Iterator[pd.DataFrame]:
            earlier = 0
            for piece in market.pieces:
                is_start = action_starts(piece)
                yield piece[is_chosen[earlier + np.cumsum(is_start) - 1]]
                earlier += int(is_start.sum())

        return pieces(), market.rows, market.allocation.shortfall

    def _shown(self, lines: pd.DataFrame) -> pd.DataFrame:
        request = self._request
        unasked = ["worth"] * (request.value is None) + ["control"] * (not request.control)
        ours = lines.drop(columns=["row", "id", *unasked]).astype({"cost": object}).reset_index(drop=True)
        (name,) = input_names([request.id or "row"], ours.columns)
        ours.insert(0, name, lines["id"].to_numpy())
        return ours


class _Market(NamedTuple):
    pieces: list[pd.DataFrame]
    rows: int
    actions: int
    knapsack: Knapsack
    allocation: Allocation


def _one_line_an_action(lines: pd.DataFrame) -> pd.DataFrame:
    is_start = action_starts(lines)
    prices = np.bincount(np.cumsum(is_start) - 1, lines["price"], is_start.sum())
    return lines.loc[is_start, ["row", "worth", "control"]].assign(price=prices)
