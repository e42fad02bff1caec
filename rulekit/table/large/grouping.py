"""The one query by which an engine counts. It returns groups of rows that pass the same tests, with their sums.

Rules that are made of those tests treat all rows of a group alike. So counting the groups here gives exact figures.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import narwhals as nw
import numpy as np
import pandas as pd

from rulekit.engines.engine import Engine, Lazy, Stored, joined
from rulekit.engines.query import Query, all_of, fails, one_if, sum_of, whole
from rulekit.errors import InputError, plural
from rulekit.rules.array import RuleArray
from rulekit.rules.condition import Condition
from rulekit.spool import Spool
from rulekit.table.large.columns import EngineColumn
from rulekit.values import LARGEST_EXACT, Array

_MOST_IN_MEMORY = 100 * 2**20  # bytes

FEW_RULES = 20
"""Their rows fall into few groups. Those of a larger plain set are grouped by condition, and stay on disk."""
WORD_BITS = 62  # of a signed whole number, with room to spare
_FINGERPRINT_NOISE = 1e-9  # as the order of adding leaves in a sum of fractions
_TOTALS = ("alone", "range", "fingerprint")

FINGERPRINT_RANGE = 1009  # so that the sum of a column's hashes is exact in a float
_LARGEST_FINGERPRINT = 1e18  # past any date's microseconds. One number beyond it would drown all others
_MOST_TOTALS = 250  # in a query of an engine that allows few columns. Each takes up to six on its way


class ColumnTest(NamedTuple):
    column: EngineColumn
    condition: Condition


Key: TypeAlias = frozenset[ColumnTest]
"""Tests that a row passes together, or does not."""


@dataclass(frozen=True)
class Steps:
    """Rows are grouped by how many of `cuts` their number exceeds, once the `points` of their keys are taken off."""

    cuts: Sequence[float]
    points: Mapping[Key, float] = field(default_factory=dict)


def key_of(conditions: Iterable[Condition], column: Callable[[str], EngineColumn]) -> Key:
    return frozenset(ColumnTest(column(each.column), each) for each in conditions)


def rule_keys(rules: RuleArray[Any], column: Callable[[str], EngineColumn], by_condition: bool) -> list[Key]:
    """One for each IF, or else for each of their conditions."""
    ifs = [[each] for each in rules.conditions_used()] if by_condition else [rule.conditions for rule in rules]
    return [key_of(conditions, column) for conditions in ifs]


def steps_of(rules: RuleArray[Any], column: Callable[[str], EngineColumn], at: Sequence[float]) -> list[Steps]:
    """Those at `at`, with the points of the rules' `turns`, and one at each of their floors."""
    points: dict[Key, float] = defaultdict(float)
    for amount, rule in zip(rules.turns.points, rules, strict=False):
        points[key_of(rule.conditions, column)] += amount
    return [Steps(at, dict(points)), *(Steps([floor]) for floor in rules.turns.floors)]


@dataclass(frozen=True)
class NumberRequest:
    """A number to describe in each group: its `low` and `high`, and the sums `power1` and on by weight, of its distance
    from `centre` in `unit`s. With `by_squares`, also `squares_power1` and on, by squared weight."""

    column: EngineColumn
    centre: float
    unit: float
    steps: Sequence[Steps] = ()
    by_squares: bool = False


class Term(NamedTuple):
    """Any number that each row works out from one column. Where it is NULL, the row adds nothing."""

    column: EngineColumn
    of: Callable[[Query], nw.Expr]


@dataclass(frozen=True)
class GroupRequest:
    """Each group gets a bit for each of `keys`, in `word0` and on, and its `rows`, `weight` and `squares`."""

    weighing: Mapping[str, EngineColumn]
    """The columns of the options `weight` and `count`. Rows that weigh nothing are left out."""
    keys: Sequence[Key] = ()
    cells: Sequence[str] = ()
    """Columns to group by as they are. Each comes back under its alias, and its text with `_text` after that."""
    days: EngineColumn | None = None
    """A column of dates to group by `day`."""
    splits: Sequence[Callable[[Query], nw.Expr]] = ()
    """Anything else to group by, as `split0` and on."""
    number: NumberRequest | None = None
    amounts: Sequence[EngineColumn] = ()
    """Columns to add up by weight in each group, as `amount0` and on."""
    terms: Sequence[Term] = ()
    """The same, as `term0` and on."""
    alone: Sequence[ColumnTest] = ()
    """Tests to count over all rows."""
    ranges: Sequence[EngineColumn] = ()
    fingerprints: Sequence[str] = ()
    """Columns of which to take a sum that a change would alter."""


class RowGroups:
    """What a request found. Iterating gives the groups, in pieces."""

    def __init__(self, request: GroupRequest) -> None:
        self.request, self._spool = request, FrameSpool()
        self.sums: dict[str, float] = defaultdict(float)
        """Over all rows."""
        self._lows: dict[str, float] = {}
        self._highs: dict[str, float] = {}

    def __len__(self) -> int:
        return self._spool.rows

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return iter(self._spool)

    def whole(self) -> pd.DataFrame:
        """In an order that does not depend on the engine's."""
        groups = joined(iter(self))
        order = [name for name in map(str, groups) if name.startswith(("word", "step"))]
        return groups.sort_values([*order, "rows"], ignore_index=True)

    @property
    def has_whole_weights(self) -> bool:
        return not self.sums["fractional"] and self.sums["weight"] < LARGEST_EXACT

    def passed(self, test: ColumnTest) -> tuple[float, float]:
        """Of a test that was counted alone: the weight of the rows that pass it, and their squared weight."""
        place = self._places[test]
        return self.sums[f"alone{place}"], self.sums.get(f"alone_squares{place}", self.sums[f"alone{place}"])

    def any_pass(self, key: Key) -> bool:
        return any(passed(piece, self.request.keys.index(key)).any() for piece in self)

    def ends(self, column: EngineColumn) -> list[float]:
        """Its least and greatest number, if it has any."""
        if column not in self.request.ranges:
            return []
        name = f"range{self.request.ranges.index(column)}"
        return [end for end in (self._lows[name], self._highs[name]) if not np.isnan(end)]

    def agrees_with(self, earlier: "RowGroups") -> bool:
        """Whether both can be of the same rows."""
        shared = [name for name in self.sums if name.startswith("fingerprint") and name in earlier.sums]
        for name in ["rows", "weight", *shared]:
            noise = 0 if name == "rows" or name.endswith("_hash") else _FINGERPRINT_NOISE
            if not np.isclose(self.sums[name], earlier.sums[name], rtol=noise, atol=0, equal_nan=True):
                return False
        return True

    def add(self, piece: pd.DataFrame, summed: Sequence[str], overall: Sequence[str]) -> None:
        """Of the `summed` columns, each group's is kept. Of the `overall` ones, only that of all rows."""
        sums = piece[[*summed, *overall]].astype(np.float64)
        self._add_up(sums)
        kept = piece.drop(columns=[*summed, *overall]).join(sums[list(summed)])
        self._spool.add(kept[kept["rows"] > 0])

    def add_totals(self, piece: pd.DataFrame, summed: Sequence[str], overall: Sequence[str]) -> None:
        """From a further pass over the same rows, which has counted their weights again."""
        self._add_up(piece[[name for name in overall if name.startswith(_TOTALS)]].astype(np.float64))

    def _add_up(self, sums: pd.DataFrame) -> None:
        for name in sums:
            if str(name).endswith(("_low", "_high")):
                ends, pick = (self._lows, np.fmin) if str(name).endswith("_low") else (self._highs, np.fmax)
                stem = str(name).rpartition("_")[0]
                ends[stem] = pick.reduce(sums[name].to_numpy(), initial=ends.get(stem, np.nan))
            else:
                self.sums[str(name)] += float(sums[name].to_numpy().sum())

    @functools.cached_property
    def _places(self) -> dict[ColumnTest, int]:
        return {test: place for place, test in enumerate(self.request.alone)}


def passed(groups: pd.DataFrame, bit: int) -> Array:
    """Whether each group passes the key at this position."""
    return np.asarray(groups[f"word{bit // WORD_BITS}"].to_numpy(np.int64) >> bit % WORD_BITS & 1 == 1)


class _Totals(NamedTuple):
    """What is wanted of all rows together. Each test and column comes with its place in the request."""

    alone: Sequence[tuple[int, ColumnTest]] = ()
    ranges: Sequence[tuple[int, EngineColumn]] = ()
    fingerprints: Sequence[str] = ()


def count_groups(engine: Engine, request: GroupRequest, purpose: str) -> RowGroups:
    """One pass, or another if the first met odd cells that it misjudged. A database takes more for a very wide one."""
    first, *others = _totals_by_pass(engine, request)
    while True:
        groups = RowGroups(request)
        was_misjudged = _count(engine, request, first, purpose, groups.add)
        for totals in others:
            was_misjudged |= _count(
                engine, GroupRequest(request.weighing), totals, "counting more columns", groups.add_totals
            )
        if not was_misjudged:
            _check_weights(groups)
            return groups
        purpose = "counting again, with spellings that the last pass met for the first time"


def _totals_by_pass(engine: Engine, request: GroupRequest) -> list[_Totals]:
    totals = _Totals(list(enumerate(request.alone)), list(enumerate(request.ranges)), request.fingerprints)
    if not engine.has_few_columns or sum(map(len, totals)) <= _MOST_TOTALS:
        return [totals]
    shares = [
        _Totals(**{kind: wanted[start : start + _MOST_TOTALS]})
        for kind, wanted in totals._asdict().items()
        for start in range(0, len(wanted), _MOST_TOTALS)
    ]
    return [_Totals(), *shares] if request.keys else shares


def _count(
    engine: Engine,
    request: GroupRequest,
    totals: _Totals,
    purpose: str,
    add: Callable[[pd.DataFrame, list[str], list[str]], None],
) -> bool:
    """True if it misjudged some odd cells."""
    with engine.reading():
        counting = _Counting(engine, request, totals)
    was_misjudged = False
    for piece in engine.pieces(counting.frame, purpose):
        for alias, column in counting.unknown.items():
            was_misjudged |= column.learn(piece[alias].dropna().unique().tolist())
        add(piece.drop(columns=list(counting.unknown)), list(counting.summed), list(counting.overall))
    return was_misjudged


class _Counting:
    """A request as a query. What each row adds is named in `summed` and `overall`, as `Groups.add` takes them."""

    def __init__(self, engine: Engine, request: GroupRequest, totals: _Totals) -> None:
        self._query, self._request = Query(engine), request
        self._by: dict[str, nw.Expr] = {}
        self.summed: dict[str, nw.Expr] = {}
        self.overall: dict[str, nw.Expr] = {}
        self._used: dict[EngineColumn, None] = {}
        self._flags = {key: self._flag(key) for key in request.keys}
        self._weigh()
        self._group()
        self._describe()
        self._total(totals)
        cells = {column: column.unknown(self._query) for column in self._used}
        self.unknown = {f"unknown{place}": column for place, column in enumerate(cells) if cells[column] is not None}
        self._by |= {alias: made for alias, column in self.unknown.items() if (made := cells[column]) is not None}
        self.frame = self._aggregated()

    def _flag(self, key: Key) -> nw.Expr:
        """Only one that has points is used often enough to be worth a column."""
        tests, number = list(map(self._meets, _in_order(key))), self._request.number
        has_points = number is not None and any(key in steps.points for steps in number.steps)
        return self._query.flag(tests) if has_points or not tests else one_if(all_of(tests))

    def _meets(self, test: ColumnTest) -> nw.Expr:
        self._used |= dict.fromkeys(test.column.stored_columns)
        return test.column.meets(self._query, test.condition)

    def _amount(self, column: EngineColumn) -> nw.Expr:
        self._used |= dict.fromkeys(column.stored_columns)
        return self._query.value(column.amount(self._query))

    def _weigh(self) -> None:
        amounts = {option: self._amount(column) for option, column in self._request.weighing.items()}
        self._weight, self._squares = amounts.get("count"), amounts.get("count")
        for option, amount in amounts.items():
            is_good = (amount >= 0.0) & (amount <= np.finfo(np.float64).max.item())
            self.overall[f"bad_{option}"] = one_if(
                fails(is_good & (amount == amount.floor()) if option == "count" else is_good)
            )
        if (weight := amounts.get("weight")) is not None:
            self._weight = weight if self._weight is None else self._weight * weight
            self._squares = self._weight * weight
            self.overall["fractional"] = one_if(self._weight != self._weight.floor())
        if self._weight is not None and self._squares is not None:
            self.summed |= {"weight": self._weight, "squares": self._squares}

    def _group(self) -> None:
        request, query, flags = self._request, self._query, list(self._flags.values())
        for word, start in enumerate(range(0, len(flags), WORD_BITS)):
            bits = [flag.cast(nw.Int64) * whole(1 << bit) for bit, flag in enumerate(flags[start : start + WORD_BITS])]
            self._by[f"word{word}"] = sum_of(bits)
        for name in request.cells:
            self._by |= {alias: nw.col(alias) for alias in (query.fetched(name), query.text(name))}
        if request.days is not None:
            self._by["day"] = request.days.day(query)
        self._by |= {f"split{place}": split(query) for place, split in enumerate(request.splits)}

    def _describe(self) -> None:
        request = self._request
        if request.number is not None:
            self._describe_number(request.number)
        for place, column in enumerate(request.amounts):
            self.summed[f"amount{place}"] = _times(self._amount(column), self._weight)
        for place, term in enumerate(request.terms):
            self._used[term.column] = None
            self.summed[f"term{place}"] = _times(term.of(self._query), self._weight)

    def _total(self, totals: _Totals) -> None:
        for place, test in totals.alone:
            passes = self._meets(test)
            self.overall[f"alone{place}"] = _where(passes, self._weight)
            if "weight" in self._request.weighing:
                self.overall[f"alone_squares{place}"] = _where(passes, self._squares)
        for place, column in totals.ranges:
            self._used[column] = None
            self.overall |= dict.fromkeys([f"range{place}_low", f"range{place}_high"], column.plain_number(self._query))
        for name in totals.fingerprints:
            self._fingerprint(name)

    def _describe_number(self, number: NumberRequest) -> None:
        amount = self._amount(number.column)
        distance = (amount - number.centre) / number.unit
        self.summed |= {"number_low": amount, "number_high": amount}
        self._by["step"] = one_if(amount.is_null())
        for place, steps in enumerate(number.steps):
            left = amount - sum_of([self._flags[key] * float(each) for key, each in steps.points.items()])
            self._by[f"step{place}"] = sum_of([one_if(left > float(cut)) for cut in steps.cuts])
        power = distance
        for exponent in range(1, 5 if number.by_squares else 3):
            self.summed[f"power{exponent}"] = _times(power, self._weight)
            if number.by_squares:
                self.summed[f"squares_power{exponent}"] = _times(power, self._squares)
            power = power * distance

    def _fingerprint(self, name: str) -> None:
        query, stored, alias = self._query, self._query.engine.stored[name], self._query.engine.aliases[name]
        if stored.has_numbers:
            number = nw.col(query.number(name)).cast(nw.Float64)
            size = number.abs()  # No term is negative, so rounding stays a small share of the sum.
            self.overall[f"fingerprint_{alias}"] = nw.when(size < _LARGEST_FINGERPRINT).then(2.0 * size + number)
        if stored is Stored.TEXT or stored is Stored.MIXED:
            text = query.text(name)
            if stored is Stored.MIXED:
                text = query.cell(nw.when(nw.col(query.number(name)).is_null()).then(nw.col(text)))
            self.overall[f"fingerprint_{alias}_hash"] = query.hashed(text) % whole(FINGERPRINT_RANGE)

    def _aggregated(self) -> Lazy:
        frame, added = self._query.frame(), self.summed | self.overall
        if self._weight is not None:
            frame = frame.filter(fails(self._weight == 0.0))
        frame = frame.with_columns(rows=whole(1)).select("rows", **self._by, **added)  # polars' own count has 32 bits
        sums = list(map(_aggregate, ["rows", *added]))
        frame = frame.group_by(*self._by).agg(*sums) if self._by else frame.select(*sums)
        copies = {} if self._weight is not None else dict.fromkeys(["weight", "squares"], nw.col("rows"))
        self.summed = {"rows": nw.col("rows"), **copies, **self.summed}
        return frame.select(
            *self._by, **{name: copies.get(name, nw.col(name)).cast(nw.Float64) for name in self.summed | added}
        )


def _aggregate(name: str) -> nw.Expr:
    column = nw.col(name)
    if name.endswith("_low"):
        return column.min()
    return column.max() if name.endswith("_high") else column.sum()


def _times(amount: nw.Expr, weight: nw.Expr | None) -> nw.Expr:
    return amount if weight is None else amount * weight


def _where(test: nw.Expr, weight: nw.Expr | None) -> nw.Expr:
    return one_if(test) if weight is None else nw.when(test).then(weight)


def _in_order(key: Key) -> list[ColumnTest]:
    return sorted(key, key=lambda test: test.condition.sort_key())


def _check_weights(groups: RowGroups) -> None:
    for option, column in groups.request.weighing.items():
        if bad := groups.sums[f"bad_{option}"]:
            numbers = "whole numbers" if option == "count" else "numbers"
            raise InputError(
                f"The {option} column {column.name!r} must hold {numbers} of 0 or more, and in {plural(bad, 'row')} "
                "it does not."
            )


class FrameSpool:
    """The pieces of a query's result, which go to disk past some size."""

    def __init__(self) -> None:
        self._spool = Spool[pd.DataFrame](_MOST_IN_MEMORY)
        self.rows = 0

    def add(self, piece: pd.DataFrame) -> None:
        self.rows += len(piece)
        self._spool.add(piece)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return self._spool.pieces()
