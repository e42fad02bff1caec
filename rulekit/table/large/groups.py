"""What an engine is asked to count, and what comes back: groups of rows that pass the same tests, with their sums.

Rules that are made of those tests treat all rows of a group alike. So counting the groups here gives exact figures.
"""

import functools
import pickle
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import narwhals as nw
import numpy as np
import pandas as pd

from rulekit.engines.engine import joined
from rulekit.engines.query import Query
from rulekit.errors import InputError
from rulekit.rules.array import RuleArray
from rulekit.rules.condition import Condition
from rulekit.table.large.columns import EngineColumn
from rulekit.values import Array

_MOST_IN_MEMORY = 100 * 2**20  # bytes

FEW_RULES = 20
"""Their rows fall into few groups. Those of a larger plain set are grouped by condition, and stay on disk."""
WORD_BITS = 62  # of a signed whole number, with room to spare
_FINGERPRINT_NOISE = 1e-9  # as the order of adding leaves in a sum of fractions
_TOTALS = ("alone", "range", "fingerprint")


class Test(NamedTuple):
    column: EngineColumn
    condition: Condition


Key: TypeAlias = frozenset[Test]
"""Tests that a row passes together, or does not."""


@dataclass(frozen=True)
class Steps:
    """Rows are grouped by how many of `cuts` their number exceeds, once the `points` of their keys are taken off."""

    cuts: Sequence[float]
    points: Mapping[Key, float] = field(default_factory=dict)


def key_of(conditions: Iterable[Condition], column: Callable[[str], EngineColumn]) -> Key:
    return frozenset(Test(column(each.column), each) for each in conditions)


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
class Number:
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
class Request:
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
    number: Number | None = None
    amounts: Sequence[EngineColumn] = ()
    """Columns to add up by weight in each group, as `amount0` and on."""
    terms: Sequence[Term] = ()
    """The same, as `term0` and on."""
    alone: Sequence[Test] = ()
    """Tests to count over all rows."""
    ranges: Sequence[EngineColumn] = ()
    fingerprints: Sequence[str] = ()
    """Columns of which to take a sum that a change would alter."""


class Groups:
    """What a request found. Iterating gives the groups, in pieces."""

    def __init__(self, request: Request) -> None:
        self.request, self._spool = request, Spool()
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
        return not self.sums["fractional"] and self.sums["weight"] < 2**53

    def passed(self, test: Test) -> tuple[float, float]:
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

    def agrees_with(self, earlier: "Groups") -> bool:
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
    def _places(self) -> dict[Test, int]:
        return {test: place for place, test in enumerate(self.request.alone)}


def passed(groups: pd.DataFrame, bit: int) -> Array:
    """Whether each group passes the key at this position."""
    return np.asarray(groups[f"word{bit // WORD_BITS}"].to_numpy(np.int64) >> bit % WORD_BITS & 1 == 1)


class Spool:
    """Past some size they go to a temporary file, which has no name and which only this process can read."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_MOST_IN_MEMORY)  # noqa: SIM115, as it lives as long as this does
        weakref.finalize(self, self._file.close)
        self._starts: list[int] = []
        self.rows = 0

    def add(self, piece: pd.DataFrame) -> None:
        self._starts.append(self._file.seek(0, 2))
        self.rows += len(piece)
        try:
            pickle.dump(piece, self._file)
        except OSError as error:
            raise InputError(f"Cannot write a temporary file: {error.strerror}. Set TMPDIR to a larger disk.") from None

    def __iter__(self) -> Iterator[pd.DataFrame]:
        for start in self._starts:
            self._file.seek(start)
            yield pickle.load(self._file)
