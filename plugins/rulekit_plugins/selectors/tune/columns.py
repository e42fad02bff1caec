"""A column as edits see it: a code for each row, and the condition that some codes stand for."""

import bisect
import math
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

import rulekit
from rulekit import Array, Condition
from rulekit.helpers import ROUND_DIGITS, Column, round_splits

MISSING, OTHER = 0, 1
"""Codes. A column of named values has `OTHER` for the rare ones, and then a code for each of the rest."""
_MOST_VALUES = 61  # so that a set of codes fits in a signed word
_MOST_SPLITS = 254  # so that a code fits in a byte


class Thresholds:
    """An ordered column. Its codes are the stretches between its splits, from 1. Those up to s lie below split s."""

    def __init__(self, table: rulekit.Table, column: Column, weights: Array | None) -> None:
        self.name, self._column = column.name, column
        self._below = np.append(0, np.cumsum(column.tally(weights)))  # by the number of distinct entries below
        self._entries: dict[int, dict[bool, float]] = {}
        """By that number, a split's roundest entry: under True for `<` and `>=`, and under False for `<=` and `>`."""
        options = table.options
        if column.kind == "number" and column.name not in (*options.cuts, *options.bins):
            self._entries = round_splits(column, weights)
        else:
            for entry in table.round_cuts(column.name):
                self._entries.setdefault(self._place(entry, False), {False: entry})
        self._places = sorted(place for place in self._entries if 0 < place < len(column.distinct))
        self._places = self._places[:: math.ceil(len(self._places) / _MOST_SPLITS) or 1]
        self.size = len(self._places) + 2

    def codes(self, rows: Array | slice) -> Array:
        data = self._column.data[rows]
        codes = np.searchsorted(self._column.distinct[self._places], data, side="right") + 1
        return np.where(data < 0 if self._column.kind == "text" else np.isnan(data), MISSING, codes)

    def condition(self, split: int, keeps_low: bool, or_missing: bool, like: Condition | None = None) -> Condition:
        """With the operator of `like` if that can say it, and otherwise with the roundest number."""
        entries = self._entries[self._places[split - 1]]
        is_strict = like.op in ("<", ">=") if like is not None else None
        is_strict = is_strict if is_strict in entries else next(iter(entries))
        op = ("<" if is_strict else "<=") if keeps_low else (">=" if is_strict else ">")
        return Condition(self.name, op, self._column.decode(entries[bool(is_strict)]), or_missing)

    def narrower(self, condition: Condition) -> range:
        """The splits at which this bound would pass no cell that it now fails."""
        own, entries = self._column.encode(condition.value), [self._entries[at].values() for at in self._places]
        if condition.op[0] == "<":
            return range(1, bisect.bisect_left(entries, own, key=max) + 1)
        return range(bisect.bisect_right(entries, own, key=min) + 1, len(entries) + 1)

    def rounded(self, condition: Condition) -> Condition:
        """A bound at the split with the nearest number of rows below, unless its number is round already."""
        if self._column.kind != "number" or not self._places or _digits(condition.value) <= ROUND_DIGITS:
            return condition
        below = self._below[self._place(condition.value, condition.op in ("<", ">="))]
        split = int(np.abs(self._below[self._places] - below).argmin()) + 1
        return self.condition(split, condition.op[0] == "<", condition.or_missing)

    def _place(self, entry: float, is_strict: bool) -> int:
        return int(np.searchsorted(self._column.distinct, entry, side="left" if is_strict else "right"))


def _digits(number: float) -> int:
    return len(Decimal(repr(number)).normalize().as_tuple().digits)


class Values:
    """A column whose values are named. A set of its codes is a mask."""

    def __init__(self, table: rulekit.Table, column: Column, weights: Array | None) -> None:
        self.name, self._column = column.name, column
        rows = column.tally(weights) * table.may_name(column.name)
        commonest = np.argsort(-rows, kind="stable")[:_MOST_VALUES]
        self._levels = np.sort(commonest[rows[commonest] > 0])
        self._values = [column.levels[level] for level in self._levels]
        self.size = len(self._values) + 2
        self.named = (1 << self.size) - (1 << OTHER + 1)
        """The codes of the values that an edit may name."""
        self.held = self.named | column.has_missing << MISSING | (len(self._levels) < len(rows)) << OTHER
        """Those that some row has."""

    def codes(self, rows: Array | slice) -> Array:
        by_level = np.append(np.full(len(self._column.distinct), OTHER), MISSING)
        by_level[self._levels] = np.arange(OTHER + 1, self.size)
        return np.asarray(by_level[self._column.codes[rows]])

    def mask(self, condition: Condition) -> int:
        """The named values that pass it."""
        passes = self._column.test(condition, self._column.distinct[self._levels])
        return sum(1 << code for code, does in enumerate(passes, OTHER + 1) if does)

    def condition(self, mask: int, like: Condition | None = None) -> Condition:
        """What `like` says of rare values and of missing cells stays. Without it, the mask says that too."""
        inside, outside = self._among(mask), self._among(~mask)
        if like is not None:
            rare = [value for value in like.values if value not in self._values]
            op, values = ("in", inside) if like.op in ("==", "in") else ("not in", outside)
            return Condition(self.name, op, [*rare, *values], like.or_missing)
        takes_others = mask >> OTHER & 1 if self.held >> OTHER & 1 else len(outside) < len(inside)
        return Condition(
            self.name, *(("not in", outside) if takes_others else ("in", inside)), bool(mask >> MISSING & 1)
        )

    def _among(self, mask: int) -> Sequence[rulekit.Value]:
        return [value for code, value in enumerate(self._values, OTHER + 1) if mask >> code & 1]
