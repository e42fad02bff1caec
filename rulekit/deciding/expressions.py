"""The operations as Narwhals expressions, for rows in an engine."""

import math
from collections.abc import Sequence

import narwhals as nw

from rulekit.deciding.operations import MOST_DOUBLINGS, Addends, Operations
from rulekit.engines.query import first_of, one_if, sum_of, whole
from rulekit.values import Value


class NarwhalsOperations(Operations[nw.Expr]):
    def __init__(self, flags: Sequence[nw.Expr], anchor: nw.Expr) -> None:
        """`flags` are 1 where a rule fires, and else 0. `anchor` is 0 in every row, and makes a constant a column."""
        self._flags, self._anchor = flags, anchor
        self.steps: list[dict[str, nw.Expr]] = []
        """Columns to add to the frame, in this order, before any result is selected from it."""

    def first(self) -> nw.Expr:
        firsts = [nw.when(flag == 1).then(whole(place)) for place, flag in enumerate(self._flags)]
        return self._once(first_of([*firsts, self._anchor + whole(len(self._flags))]))[0]

    def any(self) -> nw.Expr:
        return one_if(sum_of([self._anchor, *self._flags]) == 0)

    def at_least(self, total: nw.Expr, cutoff: float) -> nw.Expr:
        return one_if(total < cutoff)

    def largest(self, totals: Sequence[nw.Expr]) -> nw.Expr:
        (most,) = self._once(nw.max_horizontal(*totals))
        places = [nw.when(total == most).then(whole(place)) for place, total in enumerate(totals)]
        return self._once(first_of(places))[0]

    def lookup(self, values: Sequence[Value | None], place: nw.Expr) -> nw.Expr:
        """Whole numbers among fractions become floats, and any other mix of types becomes text."""
        cells = {position: cell for position, cell in enumerate(values) if cell is not None} or {-1: ""}
        types = set(map(type, cells.values()))
        if len(types) > 1:
            cells = {position: float(cell) if types == {int, float} else str(cell) for position, cell in cells.items()}
        return first_of([nw.when(place == position).then(_constant(cell)) for position, cell in cells.items()])

    def total(self, addends: Addends) -> nw.Expr:
        amounts: Sequence[float] = addends.units or (addends.base, *addends.points)
        dtype, number = (nw.Int64, int) if addends.is_whole else (nw.Float64, float)
        flags = [self._anchor + 1, *self._flags]
        terms = [flag.cast(dtype) * _constant(number(each)) for flag, each in zip(flags, amounts, strict=True) if each]
        total = sum_of(terms or [self._anchor.cast(dtype)])
        if addends.units is None or not addends.decimals:
            return total
        # Polars divides by a constant as a product with its inverse, which would make 3 / 10 more than 0.3.
        return total / (sum_of([self._anchor, *self._flags[:1]]).cast(nw.Float64) * 0.0 + 10.0**addends.decimals)

    def totals(self, addends: Sequence[Addends]) -> list[nw.Expr]:
        return self._once(*map(self.total, addends))

    def fired(self, order: Sequence[int], texts: Sequence[str], between: str) -> nw.Expr:
        return self.joined([(self._flags[position] == 1, texts[position]) for position in order], between)

    def joined(self, parts: Sequence[tuple[nw.Expr, str]], between: str) -> nw.Expr:
        """The texts whose tests pass."""
        texts = [nw.when(test).then(nw.lit(between + text)).otherwise(nw.lit("")) for test, text in parts]
        blank = nw.when(self._anchor == 0).then(nw.lit(""))
        return nw.concat_str(blank, *texts).str.slice(len(between), sum(len(between + text) for _, text in parts) + 1)

    def floored(self, total: nw.Expr, floor: float) -> nw.Expr:
        return nw.max_horizontal(total, self._anchor + _constant(float(floor)))

    def logistic(self, total: nw.Expr, even: float, points_to_double: float) -> nw.Expr:
        return 1.0 / (_power_of_two((total - float(even)) / -float(points_to_double)) + 1.0)

    def complement(self, probability: nw.Expr) -> nw.Expr:
        return 1.0 - probability

    def softmax(self, totals: Sequence[nw.Expr], points_to_double: float) -> list[nw.Expr]:
        (most,) = self._once(nw.max_horizontal(*totals))
        doublings = [(total - most).cast(nw.Float64) / float(points_to_double) for total in totals]
        return _shares(self._once(*map(_power_of_two, doublings)))

    def shares(self, totals: Sequence[nw.Expr], priors: Sequence[float]) -> list[nw.Expr]:
        votes = zip(totals, priors, strict=True)
        return _shares([total.cast(nw.Float64) + _constant(float(prior)) for total, prior in votes])

    def raised(self, total: nw.Expr, points: int) -> nw.Expr:
        return total + _constant(points)

    def chosen(self, columns: Sequence[nw.Expr], position: nw.Expr) -> nw.Expr:
        (position,) = self._once(position)
        return first_of([nw.when(position == place).then(column) for place, column in enumerate(columns)])

    def leading(self, totals: Sequence[nw.Expr], amounts: Sequence[Sequence[int]], count: int) -> list[nw.Expr]:
        """The largest is taken out, again and again."""
        places, nothing = [], self._anchor.cast(nw.Int64)
        for _ in range(count):
            (most,) = self._once(nw.max_horizontal(nothing, *totals))
            firsts = [nw.when((total == most) & (most > 0)).then(whole(at)) for at, total in enumerate(totals)]
            places += self._once(first_of([*firsts, self._anchor + whole(len(totals))]))
            totals = self._once(*(total * one_if(places[-1] != at) for at, total in enumerate(totals)))
        return places

    def _once(self, *expressions: nw.Expr) -> list[nw.Expr]:
        """As columns, since an engine would write an expression out again for each class or rule that uses it."""
        step = {f"step{len(self.steps)}_{place}": each for place, each in enumerate(expressions)}
        self.steps.append(step)
        return [nw.col(name) for name in step]


def _power_of_two(doublings: nw.Expr) -> nw.Expr:
    return (doublings.clip(-float(MOST_DOUBLINGS), float(MOST_DOUBLINGS)) * math.log(2)).exp()


def _shares(parts: Sequence[nw.Expr]) -> list[nw.Expr]:
    total = sum_of(parts)
    return [part / total for part in parts]


def _constant(cell: Value) -> nw.Expr:
    dtype = {int: nw.Int64, float: nw.Float64}.get(type(cell))
    return nw.lit(cell) if dtype is None else nw.lit(cell).cast(dtype)
