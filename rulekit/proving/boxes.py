"""Conditions as boxes, and an index that finds the boxes which touch or contain another."""

import collections
import functools
import itertools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TypeAlias

from rulekit.proving.variables import MISSING, Variable, as_bits, runs_of, with_kinds_settled
from rulekit.reading.saved import ColumnReading
from rulekit.rules.condition import Condition
from rulekit.rules.derived import Derived, Formula
from rulekit.rules.formulas import Call, Cell, Comparison, Either, Like, derived_columns, stored_names, unfolded
from rulekit.table.calculating import InMemory
from rulekit.table.column import Column
from rulekit.values import Value

Box: TypeAlias = Mapping[Variable, int]
"""The rows whose cells are in these masks. A derived column is a variable of its own, so a box may hold no row."""

_MOST_BOXES = 64  # for one rule. An OR that would make more stays a formula
_REMEMBERED_MASKS = 20_000  # of a variable. With 10,000 rules, that is some 50 MB


class Undecided(Exception):
    """A question was settled neither way within its time."""


def meet(one: Box, other: Box) -> Box | None:
    """What is in both, or None if plainly nothing is."""
    both = dict(one)
    for variable, mask in other.items():
        both[variable] = mask & both.get(variable, mask)
        if not both[variable]:
            return None
    return both


def meetings(ones: Iterable[Box], others: Sequence[Box]) -> list[Box]:
    return [both for one in ones for other in others if (both := meet(one, other)) is not None]


class Space:
    """Every row that could exist, as far as these conditions can tell rows apart."""

    def __init__(
        self, conditions: Sequence[Condition], readings: Mapping[str, ColumnReading], whole: Collection[str]
    ) -> None:
        self._values: dict[str, set[Value]] = collections.defaultdict(set)
        for condition in unfolded(conditions):
            self._values[condition.column].update(condition.values)
        self._readings, self._whole = with_kinds_settled(readings, derived_columns(conditions)), whole
        self.variable = functools.cache(self._variable)
        self._boxes_of = functools.cache(self._boxes_of_one)
        self.behind = functools.cache(self._behind)
        self.stored = list(map(self.variable, readings))

    def boxes(self, conditions: Iterable[Condition]) -> list[Box]:
        """A row meets all the conditions just if it is in one of these."""
        shared: dict[Variable, int] = {}
        found: list[Box] = [{}]
        for condition in conditions:
            own = self._boxes_of(condition)
            if len(own) == 1:  # as nearly all are
                for variable, mask in own[0].items():
                    shared[variable] = mask & shared.get(variable, mask)
            else:
                found = meetings(found, own if len(found) * len(own) <= _MOST_BOXES else self._as_it_is(condition))
        return meetings([shared], found) if all(shared.values()) else []

    def formulas_in(self, box: Box) -> Box:
        """Its masks for derived columns, and for those that they are made from. Any other cells go with any."""
        linked = [each for variable in box if (behind := self.behind(variable)) for each in (variable, *behind)]
        return {each: box.get(each, each.everything) for each in linked}

    def columns(self, stored: Mapping[str, Column], rows: int) -> Callable[[str], Column]:
        """The function that gives any column of some rows, worked out by the one evaluator if it is derived."""

        @functools.cache
        def column(name: str) -> Column:
            return InMemory(column, rows).column(name) if isinstance(name, Derived) else stored[name]

        return column

    def _variable(self, name: str) -> Variable:
        if not isinstance(name, Derived):
            return Variable(name, self._readings[name], self._values[name], name in self._whole)
        return Variable(name, ColumnReading(kind="boolean" if name.formula.is_truth else "number"), self._values[name])

    def _behind(self, variable: Variable) -> list[Variable]:
        """The stored columns that a derived one is made from. A stored one has none."""
        return list(map(self.variable, stored_names([variable.name]))) if isinstance(variable.name, Derived) else []

    def _boxes_of_one(self, condition: Condition) -> list[Box]:
        name = condition.column
        if not isinstance(name, Derived):
            return self._as_it_is(condition)
        if isinstance(name.formula, Either) and condition.asks_for_true:
            ways = _joined([box for way in name.formula.ways for box in self.boxes(way)])
            return ways if len(ways) <= _MOST_BOXES else self._as_it_is(condition)
        behind = self.behind(self.variable(name))
        if len(behind) == 1 and behind[0].kind == "text":  # as for LIKE: only unnamed text is left to the formula
            text = behind[0]
            passes = self.columns({text.name: text.column}, text.size)(name).test(condition)
            named = as_bits(passes) & ~text.other_text
            return [
                *([{text: named}] if named else []),
                *meetings(self._as_it_is(condition), [{text: text.other_text}]),
            ]
        return self._as_it_is(condition)

    def _as_it_is(self, condition: Condition) -> list[Box]:
        """With the cells that it needs to be filled, since a missing one is the quickest way past a rule."""
        variable = self.variable(condition.column)
        box = {variable: variable.mask(condition)}
        if isinstance(name := condition.column, Derived):
            when_a_cell_is_missing = MISSING << 1 if name.formula.is_truth else MISSING  # a truth is then false
            if not box[variable] & when_a_cell_is_missing:
                box |= {each: each.everything & ~MISSING for each in map(self.variable, _needed(name.formula))}
        return [{each: mask for each, mask in box.items() if mask != each.everything}] if box[variable] else []


def _needed(formula: Formula) -> list[str]:
    """The stored columns without whose cells it has no value."""
    match formula:
        case Cell(Derived() as name):
            return _needed(name.formula)
        case Cell(name) | Like(name):
            return [] if isinstance(name, Derived) else [name]
        case Comparison(_, left, right):
            return [*_needed(left), *_needed(right)]
        case Call(function, arguments) if function != "coalesce":
            return [name for each in (arguments[:1] if function == "nullif" else arguments) for name in _needed(each)]
    return []


def _joined(boxes: Sequence[Box]) -> list[Box]:
    """Those that test the same column alone become one."""
    alone: dict[Variable, int] = collections.defaultdict(int)
    for variable, mask in (pair for box in boxes if len(box) == 1 for pair in box.items()):
        alone[variable] |= mask
    return [*({variable: mask} for variable, mask in alone.items()), *(box for box in boxes if len(box) != 1)]


class Unions:
    """A bitset for each slot of a variable. Called with a mask, it gives the union of those of its slots."""

    def __init__(self, by_slot: Sequence[int]) -> None:
        self._levels = [list(by_slot)]  # each has the unions of pairs in the one before, so a run takes few of them
        while len(last := self._levels[-1]) > 1:
            self._levels.append([one | other for one, other in zip(last[::2], last[1::2], strict=False)])
        self.of = functools.lru_cache(_REMEMBERED_MASKS)(self._of)

    def _of(self, mask: int) -> int:
        union = 0
        for start, stop in runs_of(mask):
            for level in self._levels:
                if start >= stop:
                    break
                if start % 2:
                    union |= level[start]
                if stop % 2:
                    union |= level[stop - 1]
                start, stop = (start + 1) // 2, stop // 2
        return union


class Index:
    """Some boxes. A set of them is a bitset, in which each has the bit of its position."""

    def __init__(self, boxes: Sequence[Box]) -> None:
        self.boxes, self.all = boxes, (1 << len(boxes)) - 1
        by_mask: dict[Variable, dict[int, int]] = collections.defaultdict(lambda: collections.defaultdict(int))
        for position, box in enumerate(boxes):
            for variable, mask in box.items():
                by_mask[variable][mask] |= 1 << position
        self.testing = {variable: sum(masks.values()) for variable, masks in by_mask.items()}
        """For each variable, the boxes that have a mask for it."""
        self.accepting: dict[Variable, Unions] = {}
        self.refusing: dict[Variable, Unions] = {}
        """The boxes that take some slot of a mask, and those that leave out some."""
        for variable, masks in by_mask.items():
            changes = [self.all ^ self.testing[variable], *[0] * variable.size]
            for mask, holders in masks.items():
                for edge in itertools.chain.from_iterable(runs_of(mask)):
                    changes[edge] ^= holders
            by_slot = list(itertools.accumulate(changes[:-1], int.__xor__))
            self.accepting[variable] = Unions(by_slot)
            self.refusing[variable] = Unions([self.all ^ each for each in by_slot])

    def touching(self, box: Box, among: int) -> int:
        for variable, mask in box.items():
            if variable in self.accepting:
                among &= self.accepting[variable].of(mask)
        return among

    def containing(self, box: Box, among: int) -> int:
        for variable, refusing in self.refusing.items():
            if not among:
                break
            among &= ~refusing.of(box.get(variable, variable.everything))
        return among
