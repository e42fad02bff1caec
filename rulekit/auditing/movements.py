"""Columns that stand out in one period or group of a batch, whether or not a rule tests them.

Each group is set against the others of the same batch, so no training figures are needed, and a movement is no drift of
the model. Only sums by group are kept.
"""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from rulekit.auditing.batch import Batch, Piece
from rulekit.auditing.chance import Limits, averages_differ, mean_moved, odds_moved
from rulekit.auditing.groups import kind_of_period
from rulekit.auditing.target import LARGEST_NUMBER
from rulekit.errors import InputError
from rulekit.formats import round_to_digits
from rulekit.measuring.averages import Averages, means, ratio
from rulekit.reading.options import spelled_as_in
from rulekit.reading.saved import ColumnReading
from rulekit.reading.times import TIME_KINDS
from rulekit.table.column import Column
from rulekit.table.people import FEWEST_SHARING, Names, rare_levels, what_it_names
from rulekit.table.table import Table
from rulekit.table.weights import Weights
from rulekit.values import Array, Value, value_text

MOST_VALUES = 60
"""Of a column whose values are followed one by one: enough for the states of a union."""
FILLED = "filled"
OTHER_VALUES = "others"
"""The term of the values that an engine's first rows lacked."""
_FEWEST_ROWS = 20  # of a group that is judged. The mean of fewer says little, and could describe one person
_LEAST_SHARE_MOVED = 0.01  # in a large batch, some rare value or other is always on the move
_VALUE = "value="  # before a value's text, in the name of its term


class Movement(NamedTuple):
    """One column in one group, against the same in the groups that do not stand out."""

    column: str
    role: Literal["tested", "untested", "outcome"]
    group: str | None
    figure: Literal["blank", "mean", "geometric_mean", "share"]
    value: str | None
    """That which a share is of, unless it could single someone out."""
    now: float
    others: float
    p_value: float


@dataclass(eq=False)
class ColumnSums:
    """By group, the weighted sum of each of a column's terms.

    All columns have `FILLED`. One of numbers has the sums behind its mean, and behind that of the logarithms of its
    positive cells. Any other has a term for each of its `values`.
    """

    name: str
    reading: ColumnReading
    centre: float | None
    """A usual number, from which distances are taken so that their squares keep their digits. None for values."""
    values: dict[str, Value] = field(default_factory=dict)
    """By the name of their terms."""
    may_name: set[str] = field(default_factory=set)
    sums: pd.DataFrame = field(default_factory=pd.DataFrame)

    def add(self, sums: pd.DataFrame) -> None:
        self.sums = sums if self.sums.empty else self.sums.add(sums, fill_value=0).fillna(0)


class ColumnWatch:
    """The sums of every column that can be compared between groups. The names of the others are in `skipped`.

    A column that cannot be read is only skipped, since the audit does not depend on it.
    """

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        (self._rules,) = batch.rule_sets
        self.columns: dict[str, ColumnSums] = {}
        self.skipped: list[str] = []
        self._people: dict[str, ColumnReading] = {}
        """The columns that tell which rows are of one person."""
        self._splits_people: bool | None = None
        """If each group is a person, no column is compared, since that would tell of their cells."""

    def add(self, piece: Piece) -> None:
        table = piece.tables[0]
        for sums, column in self.read(table):
            sums.add(_summed(sums, column, piece))

    def read(self, table: Table) -> list[tuple[ColumnSums, Column]]:
        """Each column that is still followed, with its cells in these rows."""
        found = []
        for name in self.names_in(table):
            try:
                column = self._column(name, table)
            except InputError:
                self.skip(name)
            else:
                found += [] if column is None else [(self.columns[name], column)]
        for sums, column in found:
            if sums.centre is None:
                self._learn_values(sums, column, table)
        return [(sums, column) for sums, column in found if sums.name in self.columns]

    def names_in(self, table: Table) -> list[str]:
        batch = self._batch
        assert batch.groups is not None
        if self._splits_people is None:
            groups = batch.column(table, batch.groups.column, batch.groups.reading or ColumnReading(kind="text"))
            self._splits_people = what_it_names(groups, Weights(len(table))) is Names.PEOPLE
        if self._splits_people:
            return []
        others = {batch.groups.column, *(name for option, name in batch.columns.items() if option != "target")}
        return [name for name in table.names if name not in others and name not in self.skipped]

    def skip(self, name: str) -> None:
        self.columns.pop(name, None)
        self.skipped.append(name)

    def role(self, name: str) -> Literal["tested", "untested", "outcome"]:
        if name == self._batch.columns.get("target"):
            return "outcome"
        return "untested" if self._tested_reading(name) is None else "tested"

    def _tested_reading(self, name: str) -> ColumnReading | None:
        tested = self._batch.rows.columns
        return tested.get(spelled_as_in(tested, name))

    def _column(self, name: str, table: Table) -> Column | None:
        """None if it is skipped, or has been blank so far. Its first filled cells settle how it is read."""
        if name in self.columns:
            return self._batch.column(table, name, self.columns[name].reading)
        reading, column = self._first_reading(name, table)
        if column.missing.all():
            return None
        names = what_it_names(column, Weights(len(table)))
        if names is Names.PEOPLE:
            self._people[name] = reading
        if names is not None or _holds_times(column):
            self.skip(name)
            return None
        is_amount = column.is_numeric and len(reading.values or ()) <= 2
        finite = column.data[np.abs(column.data) <= LARGEST_NUMBER] if is_amount else np.zeros(0)
        centre = float(np.median(finite)) if len(finite) else 0.0
        self.columns[name] = ColumnSums(name, reading, centre if is_amount else None)
        return column

    def _first_reading(self, name: str, table: Table) -> tuple[ColumnReading, Column]:
        """As the rules read it, or else as numbers if it can be, or else as text."""
        batch, trained = self._batch, self._rules.reading.options
        if (tested := self._tested_reading(name)) is not None:
            return tested, batch.column(table, name, tested)
        missing = trained.missing_in(name)
        is_label = name == batch.columns.get("target") and batch.outcome.reading.kind == "text"
        if table.frame[name].dtype.kind == "M":
            reading = ColumnReading(kind="date")
            return reading, batch.column(table, name, reading)
        if not is_label and name not in trained.nominal:
            with contextlib.suppress(InputError):
                reading = ColumnReading(kind="number", missing=missing)
                if not (column := batch.column(table, name, reading)).nominal:
                    return reading, column
        reading = batch.outcome.reading if is_label else ColumnReading(kind="text", missing=missing)
        return reading, batch.column(table, name, reading)

    def _learn_values(self, sums: ColumnSums, column: Column, table: Table) -> None:
        """A value may be named once enough rows, and enough people, have been seen to share it."""
        rows = column.tally(None)
        held = {_term(level): level for level in itertools.compress(column.levels, rows)}
        sums.values |= held
        if len(sums.values) > MOST_VALUES:
            self.skip(sums.name)
            return
        common = {_term(level) for level in itertools.compress(column.levels, rows >= FEWEST_SHARING)}
        if common <= sums.may_name or sums.name in self._rules.reading.options.ignore:
            return
        with contextlib.suppress(InputError):  # who is who cannot be told, so nothing more is named
            people = [self._batch.column(table, name, reading) for name, reading in self._who().items()]
            sums.may_name.update(map(_term, itertools.compress(column.levels, ~rare_levels(column, None, people))))

    def _who(self) -> dict[str, ColumnReading]:
        clusters = self._batch.columns.get("group")
        return self._people | ({} if clusters is None else {clusters: ColumnReading(kind="text")})


def _term(value: Value) -> str:
    return _VALUE + value_text(value)


def _holds_times(column: Column) -> bool:
    """Dates differ from period to period by their nature."""
    if column.kind == "text":
        return kind_of_period(value_text(column.texts[column.data[~column.missing][0]])) != "text"
    return column.kind in TIME_KINDS


def _summed(sums: ColumnSums, column: Column, piece: Piece) -> pd.DataFrame:
    """auditing/engine.py asks an engine for the same terms."""
    size = piece.groups.max() + 1
    filled = piece.weights * ~column.missing
    found = {FILLED: np.bincount(piece.groups, filled, size)}
    if sums.centre is None:
        width = len(column.levels)
        cells = np.bincount(piece.groups * width + column.codes.clip(min=0), filled, size * max(width, 1))
        return pd.DataFrame(found | dict(zip(map(_term, column.levels), cells.reshape(size, -1).T, strict=False)))
    is_finite = np.abs(column.data) <= LARGEST_NUMBER
    is_positive = is_finite & (column.data > 0)
    distances = np.where(is_finite, column.data - sums.centre, 0)
    logarithms = np.log(np.where(is_positive, column.data, 1))
    for scale, is_counted, numbers in (("plain", is_finite, distances), ("log", is_positive, logarithms)):
        weighted = piece.weights * numbers
        for power, summand in enumerate([piece.weights * is_counted, weighted, weighted * numbers]):
            found[f"{scale}{power}"] = np.bincount(piece.groups, summand, size)
    return pd.DataFrame(found)


def find_movements(watch: ColumnWatch, groups: pd.DataFrame, limits: Limits) -> pd.DataFrame:
    """A row for each column and group that stands out, with its plainest figure only. The surest column is first.

    `groups` has each group's `name`, `rows`, and `row_weight`: how much weight is as much evidence as one row.
    """
    figures = [(column, figure) for column in watch.columns.values() for figure in _figures(column, groups)]
    found: dict[tuple[str, int], Movement] = {}
    for column, figure in figures:
        places, others, p_values = _standing_out(figure, limits, tests=len(figures) * len(groups))
        shown = np.exp if figure.kind == "geometric_mean" else np.asarray
        for place in places.tolist():
            movement = Movement(
                column.name,
                watch.role(column.name),
                groups["name"].iloc[place],
                figure.kind,
                figure.term.removeprefix(_VALUE) if figure.term in column.may_name else None,
                float(shown(figure.of(figure.sums).value[place])),
                float(shown(others)),
                float(p_values[place]),
            )
            earlier = found.setdefault((column.name, place), movement)
            if earlier.figure == figure.kind and movement.now - movement.others > earlier.now - earlier.others:
                found[column.name, place] = movement  # of a column's values, the one that has gained most
    surest: dict[str, float] = {}
    for each in found.values():
        surest[each.column] = min(each.p_value, surest.get(each.column, 1))
    ordered = [found[key] for key in sorted(found, key=lambda key: (round_to_digits(surest[key[0]], 2), key))]
    table = pd.DataFrame(ordered, columns=Movement._fields, dtype=object)
    return table.astype(dict.fromkeys(["now", "others", "p_value"], float))


class _Figure(NamedTuple):
    """A share or a mean in each group."""

    kind: Literal["blank", "mean", "geometric_mean", "share"]
    sums: Array
    """[sum, group]: the weight, the same times the weight of a row, the total, and for a mean that of squares."""
    centre: float = 0
    term: str = ""

    def of(self, sums: Array) -> Averages:
        weight, squares, total, *rest = sums
        if rest:
            return means(weight, squares, total, rest[0], self.centre)
        return Averages(ratio(total, weight).clip(0, 1), weight, ratio(weight**2, squares))


def _figures(column: ColumnSums, groups: pd.DataFrame) -> Iterator[_Figure]:
    """The plainest first."""
    sums, rows = column.sums.reindex(groups.index, fill_value=0), groups["rows"]

    def stacked(weight: "pd.Series[float]", *totals: "pd.Series[float]") -> Array:
        return np.array([weight, weight * groups["row_weight"], *totals])

    yield _Figure("blank", stacked(rows, rows - sums[FILLED]))
    if column.centre is None:
        for term in sorted(sums.columns.drop(FILLED)):
            if sums[term].any():
                yield _Figure("share", stacked(sums[FILLED], sums[term]), term=term)
    else:
        yield _Figure("mean", stacked(sums["plain0"], sums["plain1"], sums["plain2"]), column.centre)
        yield _Figure("geometric_mean", stacked(sums["log0"], sums["log1"], sums["log2"]))


def _standing_out(figure: _Figure, limits: Limits, tests: int) -> tuple[Array, float, Array]:
    """The positions of the groups that stand out, the figure of the other groups, and each group's p-value.

    A group must differ from all the others by more than chance, and lie far from the middle group. So a change that
    lasts for several periods is named in those, and not in the rest.
    """
    own, rest = figure.of(figure.sums), figure.of(figure.sums.sum(axis=1, keepdims=True) - figure.sums)
    p_values = averages_differ(rest, own)
    judged = np.flatnonzero(own.evidence >= _FEWEST_ROWS)
    unusual = judged[limits.beyond_chance(p_values[judged], tests) & (rest.evidence[judged] >= _FEWEST_ROWS)]
    if not len(unusual):
        return unusual, np.nan, p_values
    by_size = judged[np.argsort(own.value[judged], kind="stable")]
    middle = min(by_size[(len(judged) - 1) // 2], by_size[len(judged) // 2])  # of two, the earlier
    usual = own.take(middle) if len(judged) > 1 else rest.take(middle)
    far = unusual[_is_far(figure, usual, own, limits)[unusual]]
    others = figure.of(np.delete(figure.sums, far, axis=1).sum(axis=1))
    # One group that has moved makes all others differ from their rest, so each is tried again without those.
    far = far[(_is_far(figure, others, own, limits) & limits.beyond_chance(averages_differ(others, own), tests))[far]]
    return far, float(figure.of(np.delete(figure.sums, far, axis=1).sum(axis=1)).value), p_values


def _is_far(figure: _Figure, usual: Averages, own: Averages, limits: Limits) -> Array:
    if figure.kind == "geometric_mean":
        return np.asarray(np.abs(own.value - usual.value) >= np.log(limits.group_factor))
    if usual.variance is None:
        is_noticeable = np.abs(own.value - usual.value) >= _LEAST_SHARE_MOVED
        return np.asarray(odds_moved(usual.value, own.value, limits.group_factor) & is_noticeable)
    return mean_moved(usual.value, own.value, np.sqrt(usual.variance), limits.group_factor, limits.spread)
