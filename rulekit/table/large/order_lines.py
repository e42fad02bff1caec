"""Order lines in an engine: reading them all into memory, or counting them where they are.

To count, the engine gathers each order's items as bits, and counts the orders that have the same bits.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd

from rulekit.engines.engine import Engine, Lazy, Stored, joined
from rulekit.engines.query import Query, all_of, any_of, fails, narrow, one_if, product_of, sum_of, whole
from rulekit.errors import InputError, WholeTableError, plural
from rulekit.reading.baskets import orders
from rulekit.reading.baskets.orders import quantity_columns, returns_error, unnamed_note
from rulekit.reading.baskets.purchases import Coded
from rulekit.reading.baskets.store import BLANK, Baskets, Numbering, from_purchases
from rulekit.reading.options import DataOptions
from rulekit.reading.saved import ColumnReading
from rulekit.rules.condition import Condition
from rulekit.table.coverage import unpack_bits
from rulekit.table.large.columns import EngineColumn
from rulekit.table.large.drawing import Strata, drawn_rows, having_weight
from rulekit.table.large.grouping import (
    FINGERPRINT_RANGE,
    WORD_BITS,
    ColumnTest,
    FrameSpool,
    GroupRequest,
    count_groups,
)
from rulekit.values import Array

MOST_ITEMS = 50_000
"""That one pass counts. PostgreSQL's limit of columns allows not many more."""


class Kinds(NamedTuple):
    """Different baskets, with only the items that were asked for, and how many orders had each."""

    baskets: Baskets
    orders: Array
    texts: Mapping[str, Array]  # of the baskets' details, as the engine prints them


class OrderLines:
    """Making it takes a pass, which finds the items. `details` are the columns that describe whole orders."""

    def __init__(
        self, engine: Engine, options: DataOptions, details: Sequence[str], weighing: Mapping[str, EngineColumn]
    ) -> None:
        self.engine, self._options, self._details, self._weighing = engine, options, list(details), weighing
        self._order, self._item = str(options.basket), str(options.item)
        if engine.stored[self._item] is Stored.CONTAINER:
            raise InputError(f"{self._item!r} holds lists. If each is a basket, give it as 'item' with no 'basket'.")
        returns = list(_tests_for_returns(engine, options))
        groups = count_groups(engine, GroupRequest(weighing, cells=[self._item], alone=returns), "counting the items")
        for test in returns:
            if groups.passed(test)[0]:
                raise returns_error(test.column.name, f"In some lines of {engine.label}")
        found = groups.whole()
        numbering = Numbering(options.missing_in(self._item))
        numbers = Coded.of(engine.as_table(found)[self._item]).numbers(numbering)
        if blank := found["rows"][numbers == BLANK].sum():
            texts = found[f"{engine.aliases[self._item]}_text"][numbers == BLANK].dropna().tolist()
            narrow(engine, lambda query: fails(_is_one_of(query, query.text(self._item), texts)))
            engine.origin.note(unnamed_note(blank, self._item, "item"))
            found, numbers = found[numbers != BLANK], numbers[numbers != BLANK]
        self.lines = int(found["rows"].sum())
        self.weights = dict(zip(numbering.names, np.bincount(numbers, found["weight"]).tolist(), strict=True))
        """For each item, the weight of its lines. An order may have several."""
        self._spellings: dict[str, list[str]] = {}
        for number, text in zip(numbers.tolist(), found[f"{engine.aliases[self._item]}_text"], strict=True):
            self._spellings.setdefault(numbering.names[number], []).append(text)
        self._fingerprint: float | None = None

    def kinds(self, items: Sequence[str], purpose: str) -> "CountedKinds":
        if len(items) > MOST_ITEMS:
            raise WholeTableError(
                f"{len(items):,} items are to be counted, past the limit of {MOST_ITEMS:,}. Raise min_support, or set "
                "'sample' to all."
            )
        with self.engine.reading():
            frame = self._kinds(items)
        spool, checks = FrameSpool(), ["lines", "unnamed", "fingerprint", *map(_conflicts, range(len(self._details)))]
        sums = pd.Series(0.0, checks)
        for piece in self.engine.pieces(frame, purpose):
            sums += piece[checks].astype(np.float64).sum()
            spool.add(piece.drop(columns=checks))
        if sums["unnamed"] and self._fingerprint is None:
            narrow(self.engine, lambda query: fails(self._is_unnamed(query, self._order_of(query))))
            self.engine.origin.note(unnamed_note(sums["unnamed"], self._order, "order"))
            self.lines -= int(sums["unnamed"])
            return self.kinds(items, purpose)
        self._check(sums)
        return CountedKinds(self.engine, spool, list(items))

    def draw(self, strata: Strata, wanted: Array, seed: int) -> tuple[Baskets, Array]:
        """Whole orders, and the stratum of each."""
        query, names = Query(self.engine), [self._order, self._item, *self._details]
        with self.engine.reading():
            order = self._trimmed(query)
            place = query.hashed(order)
        lines = drawn_rows(query, names, strata, self._weighing, place, wanted, seed, unit=order)
        drawn = orders.numbered_lines([self.engine.as_table(lines)], f"{self.engine.label}, row")
        baskets = orders.order_baskets(drawn, self._options)
        return baskets.with_items(self.weights), lines.drop_duplicates(order)["stratum"].to_numpy(np.int64)

    def _trimmed(self, query: Query) -> str:
        return query.cell(nw.col(query.text(self._order)).str.strip_chars())

    @property
    def _has_text_orders(self) -> bool:
        return self.engine.stored[self._order] in (Stored.TEXT, Stored.MIXED)

    def _order_of(self, query: Query) -> str:
        return self._trimmed(query) if self._has_text_orders else query.fetched(self._order)

    def _is_unnamed(self, query: Query, order: str) -> nw.Expr:
        return _is_one_of(query, order, ["", *self._options.missing_in(self._order)] if self._has_text_orders else [])

    def _kinds(self, items: Sequence[str]) -> Lazy:
        query = Query(self.engine)
        words = [f"word{word}" for word in range(math.ceil(len(items) / WORD_BITS))]
        order = self._order_of(query)
        details = [query.fetched(name) for name in self._details]
        texts = [query.text(name) for name in self._details]
        hashed = whole(0) if self.engine.notices_changes else query.hashed(query.text(self._item))
        of_lines = {"lines": whole(1), "unnamed": one_if(self._is_unnamed(query, order))}
        of_lines["fingerprint"] = hashed % whole(FINGERPRINT_RANGE)
        of_lines |= {f"{alias}_filled": one_if(~nw.col(alias).is_null()) for alias in details}
        place = self._place(query, items)
        has_weight = having_weight(query, self._weighing)
        frame = query.frame().filter(all_of(has_weight)) if has_weight else query.frame()
        frame = frame.with_columns(**of_lines, **place, **{f"{alias}_least": nw.col(alias) for alias in details})

        carried = [nw.col(name).sum() for name in of_lines]
        carried += [
            *(nw.col(alias).max() for alias in (*details, *texts)),
            *(nw.col(f"{alias}_least").min() for alias in details),
        ]
        frame = frame.group_by(order, *place).agg(*carried)  # so that an item counts once in an order
        bits = {
            name: nw.when(nw.col("word") == word).then(nw.col("bit")).otherwise(whole(0))
            for word, name in enumerate(words)
        }
        frame = frame.with_columns(**bits) if bits else frame
        frame = frame.group_by(order).agg(*carried, *(nw.col(name).sum() for name in words))

        conflicts = {_conflicts(place): _differs(alias) for place, alias in enumerate(details)}
        frame = frame.with_columns(*(nw.col(name).cast(nw.Int64) for name in words), orders=whole(1), **conflicts)
        sums = [nw.col(name).sum() for name in ("orders", "lines", "unnamed", "fingerprint", *conflicts)]
        return frame.group_by(*words, *details, *texts).agg(*sums) if words or details else frame.select(*sums)

    def _place(self, query: Query, items: Sequence[str]) -> dict[str, nw.Expr]:
        """Each line's `word` and `bit`, or a bit of 0. An item's place is found one binary digit at a time, since every
        engine can look up text in a set quickly, and not every one in a mapping."""
        if not items:
            return {}

        def has_digit(numbers: Array, digit: int) -> nw.Expr:
            having = (item for item, number in zip(items, numbers.tolist(), strict=True) if number >> digit & 1)
            return query.among(
                query.text(self._item), [text for item in having for text in self._spellings.get(item, ())]
            )

        words, bits = np.divmod(np.arange(len(items)), WORD_BITS)
        word = sum_of(
            [one_if(has_digit(words + 1, digit), 1 << digit) for digit in range(int(words.max() + 1).bit_length())]
        )
        doublings = [
            whole(1) + one_if(has_digit(bits, digit), 2**2**digit - 1).cast(nw.Int64)
            for digit in range(int(bits.max()).bit_length())
        ]
        return {"word": word - whole(1), "bit": product_of([one_if(word > 0).cast(nw.Int64), *doublings])}

    def _check(self, sums: "pd.Series[float]") -> None:
        for place, name in enumerate(self._details):
            if orders := sums[_conflicts(place)]:
                raise InputError(
                    f"{name!r} differs among the lines of {plural(orders, 'order')}. A target, a weight or a count "
                    "must describe a whole order."
                )
        if sums["lines"] != self.lines or self._fingerprint not in (None, sums["fingerprint"]):
            raise self.engine.changed()
        self._fingerprint = sums["fingerprint"]


class CountedKinds:
    """Iterating gives the `Kinds` that a pass found, in pieces."""

    def __init__(self, engine: Engine, spool: FrameSpool, items: list[str]) -> None:
        self._engine, self._spool, self.items = engine, spool, items

    def __len__(self) -> int:
        return self._spool.rows

    def __iter__(self) -> Iterator[Kinds]:
        return map(self._kinds, self._spool)

    def whole(self) -> Kinds:
        return self._kinds(joined(iter(self._spool)))

    def _kinds(self, piece: pd.DataFrame) -> Kinds:
        baskets, items = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)]
        for start in range(0, len(self.items), WORD_BITS):
            words = piece[f"word{start // WORD_BITS}"].to_numpy(np.int64)
            holding = np.flatnonzero(words)
            places, bits = np.nonzero(unpack_bits(words[holding, None].view(np.uint64), WORD_BITS))
            baskets.append(holding[places])
            items.append(start + bits)
        details = self._engine.as_table(piece).reindex(piece.index).reset_index(drop=True)
        held = from_purchases(np.concatenate(baskets), np.concatenate(items), self.items, details)
        texts = {str(name): piece[f"{self._engine.aliases[str(name)]}_text"].to_numpy(object) for name in details}
        return Kinds(held, piece["orders"].to_numpy(np.float64), texts)


def _conflicts(place: int) -> str:
    return f"conflicts{place}"


def _differs(alias: str) -> nw.Expr:
    """1 for an order whose lines do not all have the same cell."""
    filled = nw.col(f"{alias}_filled")
    is_one_value = (nw.col(alias) == nw.col(f"{alias}_least")) & (filled == nw.col("lines"))
    return one_if(fails(is_one_value) & (filled > 0))


def _is_one_of(query: Query, alias: str, texts: Sequence[str]) -> nw.Expr:
    """Or is NULL."""
    return any_of([nw.col(alias).is_null(), *([query.among(alias, texts)] if texts else [])], like=alias)


def _tests_for_returns(engine: Engine, options: DataOptions) -> Iterator[ColumnTest]:
    reading = ColumnReading(kind="number", lenient=True)
    for name in quantity_columns(engine.names, options):
        if engine.stored[name] not in (Stored.BOOLEAN, Stored.MOMENT, Stored.DURATION, Stored.CONTAINER):
            yield ColumnTest(EngineColumn(engine, name, reading, options, engine.first_rows), Condition(name, "<", 0))


def all_orders(engine: Engine, options: DataOptions) -> Baskets:
    options = orders.named_columns(engine.names, options)
    return orders.order_baskets(lines_in(engine, options), options)


def lines_in(engine: Engine, options: DataOptions) -> Iterator[orders.LinesPiece]:
    """`options` spell the columns as the engine does."""
    pieces = engine.rows("reading all order lines", orders.wanted_columns(engine.names, options))
    return orders.numbered_lines(pieces, f"{engine.label}, row")
