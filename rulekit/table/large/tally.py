"""The one query by which an engine counts."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd

from rulekit.engines.engine import Engine, Lazy, Stored
from rulekit.engines.query import Query, all_of, fails, one_if, sum_of, whole
from rulekit.errors import InputError, plural
from rulekit.table.large.columns import EngineColumn
from rulekit.table.large.groups import WORD_BITS, Groups, Key, Number, Request, Test

FINGERPRINT_RANGE = 1009  # so that the sum of a column's hashes is exact in a float
_LARGEST_FINGERPRINT = 1e18  # past any date's microseconds. One number beyond it would drown all others
_MOST_TOTALS = 250  # in a query of an engine that allows few columns. Each takes up to six on its way


class _Totals(NamedTuple):
    """What is wanted of all rows together. Each test and column comes with its place in the request."""

    alone: Sequence[tuple[int, Test]] = ()
    ranges: Sequence[tuple[int, EngineColumn]] = ()
    fingerprints: Sequence[str] = ()


def tally(engine: Engine, request: Request, purpose: str) -> Groups:
    """One pass, or another if the first met odd cells that it misjudged. A database takes more for a very wide one."""
    first, *others = _totals_by_pass(engine, request)
    while True:
        groups = Groups(request)
        was_misjudged = _count(engine, request, first, purpose, groups.add)
        for totals in others:
            was_misjudged |= _count(
                engine, Request(request.weighing), totals, "counting more columns", groups.add_totals
            )
        if not was_misjudged:
            _check_weights(groups)
            return groups
        purpose = "counting again, with spellings that the last pass met for the first time"


def _totals_by_pass(engine: Engine, request: Request) -> list[_Totals]:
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
    request: Request,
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

    def __init__(self, engine: Engine, request: Request, totals: _Totals) -> None:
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

    def _meets(self, test: Test) -> nw.Expr:
        self._used[test.column] = None
        return test.column.meets(self._query, test.condition)

    def _amount(self, column: EngineColumn) -> nw.Expr:
        self._used[column] = None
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

    def _describe_number(self, number: Number) -> None:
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


def _in_order(key: Key) -> list[Test]:
    return sorted(key, key=lambda test: test.condition.sort_key())


def _check_weights(groups: Groups) -> None:
    for option, column in groups.request.weighing.items():
        if bad := groups.sums[f"bad_{option}"]:
            numbers = "whole numbers" if option == "count" else "numbers"
            raise InputError(
                f"The {option} column {column.name!r} must hold {numbers} of 0 or more, and in {plural(bad, 'row')} "
                "it does not."
            )
