"""`plan`, and the plan that it gives: each row's id, value and control mark, its lines, and their totals."""

import math
import numbers
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulekit.defaults import ACTION_SELECTOR
from rulekit.discovery.guard import guarded
from rulekit.discovery.registry import Registry
from rulekit.document import Document, Grid, Section
from rulekit.errors import InputError, did_you_mean, plural
from rulekit.formats import format_cell, one_place
from rulekit.host.output import places_of
from rulekit.host.reporting import Result
from rulekit.logs import note_log, progress_log
from rulekit.model.actions import Planner, action_starts
from rulekit.model.new_rows import NewRows, Rows, input_names
from rulekit.model.sets import RuleSet
from rulekit.planning.knapsack import Allocation, Knapsack, PricedOffers
from rulekit.reading.options import spelled_as_in
from rulekit.reading.saved import Reading
from rulekit.rulefiles.loading import load_rules
from rulekit.rules.condition import Condition
from rulekit.table.table import Table
from rulekit.values import Array, check_seed, plain_value, value_text

_CURVE_HEADER = ("Budget", "Spent", "Rows", "Expected gain", "Gain for each further 1 spent")
_BUDGETS = np.array([0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 3])  # as multiples of the one that was given


class _Request(NamedTuple):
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
    request = _Request(id=id, best=best and budget is None, budget=budget, value=value, control=control, seed=seed)
    return Plan(rules, planner, rows, request, options, [] if isinstance(actions, RuleSet) else [Path(actions)])


def _planner(rules: RuleSet, subject: str, registry: Registry | None) -> Planner:
    if rules.actions is None:
        raise InputError(f"{subject} no actions. Find some with the selector {ACTION_SELECTOR!r}, and save as .json.")
    entry = (registry or Registry.installed()).find(rules.actions.by, "selector")
    with guarded(entry):
        planner: Planner = entry.component.planner(rules)
    return planner


@dataclass
class _Totals:
    """`planned` leaves out the control rows, as do `gain`, `worth` and `spent`."""

    outcome: str
    value: str | None
    has_prices: bool
    rows: int = 0
    planned: int = 0
    controls: int = 0
    actions: int = 0
    free: int = 0
    gain: float = 0
    worth: float = 0
    spent: float = 0
    shortfall: float | None = None

    def add(self, lines: pd.DataFrame) -> None:
        is_start = action_starts(lines)
        actions = lines[is_start]
        acting = actions[~actions["control"]]
        self.planned += acting["row"].nunique()
        self.controls += actions.loc[actions["control"], "row"].nunique()
        self.actions += len(acting)
        self.gain += acting["gain"].sum()
        self.worth += acting["worth"].sum()
        if self.has_prices:
            prices = np.bincount(np.cumsum(is_start) - 1, lines["price"], len(actions))[~actions["control"]]
            self.spent += prices.sum()
            self.free += int((prices == 0).sum())

    def __str__(self) -> str:
        sentences = [f"{self.planned:,} of {plural(self.rows, 'row')} get an action."]
        if self.controls:
            sentences.append(f"Another {self.controls:,} are marked as controls: leave those alone.")
        if self.actions > self.planned:
            sentences.append("Some have a choice of actions, whose gains do not add up.")
        elif self.planned:
            worth = f", worth {format_cell(self.worth)} in {self.value}" if self.value else ""
            price = f", at a price of {format_cell(self.spent)}" if self.has_prices else ""
            sentences.append(f"If all follow it, expect {one_place(self.gain)} more with {self.outcome}{worth}{price}.")
        if self.shortfall is not None and self.free:
            sentences.append(f"For {plural(self.free, 'row')} the action is free, as the domain puts no price on it.")
        if self.shortfall == 0:
            sentences.append("On these estimates, no plan within the budget gains more.")
        elif self.shortfall is not None:
            sentences.append(f"On these estimates, no plan within the budget adds over {self.shortfall:.2g} to that.")
        return " ".join(sentences)


class Plan(Result):
    """Iterating reads the rows, and gives the lines in pieces. `to_frame` joins them. Its document is its summary."""

    def __init__(
        self,
        rules: RuleSet,
        planner: Planner,
        rows: Rows,
        request: _Request,
        options: dict[str, Any],
        files: Sequence[Path],
    ) -> None:
        """`files` are those that `rules` came from."""
        assert rules.actions is not None
        self.inputs = (*files, *places_of(rows))
        self._planner, self._request, self._needed = planner, request, list(rules.actions.columns)
        self._rows, self._options = rows, options
        self._reading = Reading(rules.actions.columns, rules.reading.options)
        self._outcome = str(rules[0].then[0]) if len(rules) else "the outcome"
        self._totals: _Totals | None = None

    def __iter__(self) -> Iterator[pd.DataFrame]:
        totals = _Totals(self._outcome, self._request.value, self._planner.has_prices)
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

    __str__ = __repr__  # printing a plan does not make it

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
        return _budget_curve(self._market.knapsack, self._request.budget)

    @cached_property
    def document(self) -> Document:
        summary, sections = self.summary, []
        assert self._totals is not None
        record: dict[str, Any] = {
            name: each if each is None else plain_value(each) for name, each in vars(self._totals).items()
        }
        if self._request.budget is not None:
            curve = self.curve.astype(object).where(self.curve.notna(), None)
            sections = [Section("What other budgets buy", [Grid(_CURVE_HEADER, curve.to_numpy().tolist())])]
            record["curve"] = curve.to_dict("records")
        return Document(f"Plan for {self._outcome}", [summary], sections, list(self._planner.notes), record)

    def _offered(self, totals: _Totals) -> Iterator[pd.DataFrame]:
        """Every line that is on offer, with `id`, `worth` and `control`. `row` counts on from piece to piece."""
        request = self._request
        register = _Register(request.id, request.value, request.control, request.seed)
        present = [Condition(name, "is present") for name in self._needed]
        new_rows = NewRows(self._rows, present, self._reading, **self._options)
        for table in new_rows:
            facts = register.of(table, new_rows.numbers(table))
            columns = {name: table.column(name) for name in self._needed}
            for lines in self._planner.pieces(columns, np.arange(len(table)), request.best):
                rows = lines["row"].to_numpy()
                worth = lines["gain"] * facts.values[rows]
                yield lines.assign(
                    row=rows + totals.rows, id=facts.ids[rows], worth=worth, control=facts.is_control[rows]
                )
            totals.rows += len(table)
            progress_log.info("%s rows done", f"{totals.rows:,}")

    @cached_property
    def _market(self) -> "_Market":
        """A budget must see every offer before it picks any, so they are all kept."""
        totals = _Totals(self._outcome, None, True)
        pieces = list(self._offered(totals))
        actions = pd.concat(map(_one_line_an_action, pieces))
        is_first = np.diff(actions["row"], prepend=-1) != 0
        is_control = actions["control"].to_numpy()[is_first]
        offers = PricedOffers(
            np.cumsum(is_first) - 1, actions["price"].to_numpy(), actions["worth"].to_numpy(), is_control
        )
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
        unasked = []
        if request.value is None:
            unasked.append("worth")
        if not request.control:
            unasked.append("control")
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


class _RowFacts(NamedTuple):
    """What a plan must know of each row of a piece, apart from its actions."""

    ids: Array
    values: Array
    is_control: Array


class _Register:
    """Takes the pieces of one batch in order. It remembers ids as hashes, at 8 bytes a row."""

    def __init__(self, id: str | None, value: str | None, control: float, seed: int) -> None:
        self._id, self._value, self._control, self._seed = id, value, control, seed
        self._seen = np.zeros(0, np.uint64)  # ascending

    def of(self, table: Table, numbers: Array) -> _RowFacts:
        """`numbers` say where each row stood in its file, from 1."""
        if self._id is None:  # a file's rows are counted from 1, and a DataFrame's go by its index
            ids = numbers if table.path else table.index.to_numpy()
            hashes = pd.util.hash_array(numbers)
        else:
            ids = table.frame[_name(table, self._id, "id")].convert_dtypes().to_numpy(object)
            hashes = self._hashes(ids, numbers)
        values = np.ones(len(table)) if self._value is None else self._values(table, self._value, numbers)
        salt = np.random.default_rng(self._seed).integers(2**64, dtype=np.uint64)
        return _RowFacts(ids, values, pd.util.hash_array(hashes ^ salt) / 2.0**64 < self._control)

    def _hashes(self, ids: Array, numbers: Array) -> Array:
        """Of each id's text, so that a row is a control in any file, wherever it stands."""
        texts = np.array([_id_text(cell) for cell in np.where(pd.isna(ids), "", ids).tolist()], object)
        if (blank := texts == "").any():
            raise InputError(f"Data row {numbers[blank.argmax()]:,} has no {self._id!r}, which is its id.")
        hashes = pd.util.hash_array(texts, categorize=False)
        self._seen = np.sort(np.concatenate([self._seen, np.sort(hashes)]), kind="stable")  # which merges the two
        if len(repeats := self._seen[1:][self._seen[1:] == self._seen[:-1]]):
            row = np.flatnonzero(hashes == hashes[np.isin(hashes, repeats).argmax()])[-1]
            raise InputError(
                f"The id {texts[row]!r} is repeated in {self._id!r}, at data row {numbers[row]:,}. "
                "A plan needs one row for each id."
            )
        return np.asarray(hashes)

    def _values(self, table: Table, name: str, numbers: Array) -> Array:
        column = table.column(_name(table, name, "value"))
        if column.kind != "number" and len(column.distinct):
            raise InputError(f"value: {name!r} must hold numbers, and it has {column.levels[-1]!r}.")
        if (bad := column.missing | (column.data < 0) | np.isinf(column.data)).any():
            raise InputError(f"value: {name!r} needs 0 or more in data row {numbers[bad.argmax()]:,}.")
        return column.data


def _name(table: Table, name: str, option: str) -> str:
    if (spelled := spelled_as_in(table.names, name)) not in table.names:
        raise InputError(f"{option}: the rows have no column {name!r}.{did_you_mean(name, table.names)}")
    return spelled


def _id_text(cell: Any) -> str:
    return (cell if isinstance(cell, str) else value_text(cell)).strip()


def _budget_curve(knapsack: Knapsack, budget: float) -> pd.DataFrame:
    """It ends where every row has its best action."""
    full = knapsack.full_price
    budgets = _BUDGETS * (min(budget, full) or full)
    budgets = np.append(budgets[budgets < full], full)
    bought = [knapsack.allocate(each) for each in budgets]
    curve = pd.DataFrame(
        {
            "budget": budgets,
            "spent": [each.spent for each in bought],
            "rows": [each.rows for each in bought],
            "gain": [each.worth for each in bought],
        }
    )
    further_gain = np.diff(curve["gain"], prepend=knapsack.allocate(0).worth)
    further_price = np.diff(curve["spent"], prepend=0)
    return curve.assign(gain_per_further_unit=further_gain / np.where(further_price > 0, further_price, np.nan))
