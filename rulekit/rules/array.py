"""Many rules, stored by column so that a million of them are cheap."""

import abc
import collections
import copy
import difflib
import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Generic, NamedTuple, Self, TypeAlias, TypeVar, overload

import numpy as np
import numpy.typing as npt
import pandas as pd

from rulekit.errors import InputError, did_you_mean, listed, plural
from rulekit.rules.condition import LOWER_BOUNDS, UPPER_BOUNDS, Condition, join_conditions
from rulekit.rules.formulas import stored_names
from rulekit.rules.rule import Rule
from rulekit.rules.words import format_id
from rulekit.values import Array, Value, plain_value, value_text

Plain = TypeVar("Plain", bound="RuleArray[Any]")
Ids: TypeAlias = tuple[Sequence[Condition], Array, Array]
"""A vocabulary, `if_ids` and `then_ids`."""
RulePicks: TypeAlias = "slice | Sequence[int] | Array | pd.Series[Any] | pd.Index[Any]"

_RULES_IN_A_REPR = 20
_COLUMNS_OF_REPORTS = ("rule", "row", "rows", "share", "rate", "points", "prediction", "decides", "notes")
_NARROW = 6  # up to so many columns, comparing each pair of them is quicker than sorting each row


class Turns(NamedTuple):
    """Where the error of a predicted number changes its sign: where the true one, less the `points` of the rules that
    cover its row, passes one of `at`; and where the true one itself passes one of `floors`."""

    at: Sequence[float] = ()
    points: Sequence[float] = ()
    floors: Sequence[float] = ()


class RuleArray(abc.ABC, Generic[Plain]):
    """The structure beneath `RuleSet`, which is its `Plain`. Treat it as immutable: methods return new ones.

    Row i of `if_ids` and of `then_ids` holds rule i's positions in `vocabulary`, ascending and padded
    with -1. The vocabulary is sorted, so equal rules have equal rows. `measures` has a value for each rule, and
    so has `attributes`: its `id`, and whatever else people have said of it, or None. Those hold on any rows.
    """

    def __init__(self, vocabulary: Sequence[Condition], if_ids: npt.ArrayLike, then_ids: npt.ArrayLike) -> None:
        """Build from index arrays, in any order. The conditions of each row must already be merged."""
        self._set_ids(vocabulary, if_ids, then_ids)
        self.measures: Mapping[str, Array] = {}
        self.attributes: Mapping[str, Array] = {}

    @abc.abstractmethod
    def as_set(self) -> Plain:
        """The same rules as a plain set."""

    @property
    def turns(self) -> Turns:
        return Turns()

    def __len__(self) -> int:
        return len(self.if_ids)

    def __iter__(self) -> Iterator[Rule]:
        return map(self._rule_at, range(len(self)))

    @overload
    def __getitem__(self, index: int | np.integer[Any]) -> Rule: ...

    @overload
    def __getitem__(self, index: RulePicks) -> Plain: ...

    def __getitem__(self, index: "int | np.integer[Any] | RulePicks") -> Rule | Plain:
        """One rule by its position, or a plain set by a slice, a mask or several positions."""
        if isinstance(index, int | np.integer):
            return self._rule_at(int(index))
        return self.take(np.arange(len(self))[index] if isinstance(index, slice) else _chosen(index, len(self)))

    def __str__(self) -> str:
        """All of it, as text that `parse_rules` reads back."""
        return "\n".join([f"# {self._heading}", *self._text_lines()])

    def __repr__(self) -> str:
        lines = [self._heading, *map(str, itertools.islice(self, _RULES_IN_A_REPR))]
        if len(self) > _RULES_IN_A_REPR:
            lines.append(f"# and {len(self) - _RULES_IN_A_REPR:,} more")
        return "\n  ".join(lines)

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(max_rows=40)

    @property
    def ids(self) -> list[str | None]:
        return list(self.attributes["id"]) if "id" in self.attributes else [None] * len(self)

    @property
    def rule_names(self) -> list[str]:
        """Each rule's id, or else its number from 1. Among rules with ids, a number has # before it."""
        mark = "#" if any(self.ids) else ""
        return [own or f"{mark}{number}" for number, own in enumerate(self.ids, 1)]

    @property
    def if_texts(self) -> list[str]:
        return self._side_texts(self.if_ids)

    @property
    def rule_lines(self) -> list[str]:
        """Each rule as text that reads back."""
        ifs, thens = map(self._side_texts, (self.if_ids, self.then_ids))
        return self._with_ids(ifs, thens)

    def positions_of(self, names: Iterable[object]) -> list[int]:
        """Of the rules with these `rule_names`, which may have commas between them. An unknown one is refused."""
        positions, found = {name: position for position, name in enumerate(self.rule_names)}, []
        given = list(map(value_text, names))
        for name in (part.strip() for each in given for part in ([each] if each in positions else each.split(","))):
            if name not in positions:
                raise InputError(f"there is no rule {name!r}.{did_you_mean(name, positions)}")
            found.append(positions[name])
        return found

    def about(self, position: int) -> dict[str, Value]:
        """The attributes that one rule has."""
        return {name: cells[position] for name, cells in self.attributes.items() if cells[position] is not None}

    @cached_property
    def lengths(self) -> Array:
        """Each rule's number of conditions in IF, a range counting as one."""
        lengths = np.zeros(len(self), np.int64)
        for ids in self.if_ids.T:
            lengths += ids >= 0
        has_ranges = any(condition.op in UPPER_BOUNDS for condition in self.vocabulary)
        return lengths - self.range_ends().sum(axis=1) if has_ranges else lengths

    def range_ends(self) -> Array:
        """Where `if_ids` holds the upper end of a range, whose lower end is just before it."""
        column = np.append(pd.factorize(np.array([c.column for c in self.vocabulary], object))[0], -1)
        lower = np.array([*(c.op in LOWER_BOUNDS for c in self.vocabulary), False])
        upper = np.array([*(c.op in UPPER_BOUNDS for c in self.vocabulary), False])
        left, right = self.if_ids[:, :-1], self.if_ids[:, 1:]
        return np.pad(lower[left] & upper[right] & (column[left] == column[right]), ((0, 0), (1, 0)))

    def conditions_used(self, *, then: bool = False) -> list[Condition]:
        """The conditions in some rule's IF, or with `then`, in some rule's THEN."""
        if then not in self._used:
            self._used[then] = _marked(len(self.vocabulary), self.then_ids if then else self.if_ids).tolist()
        return list(itertools.compress(self.vocabulary, self._used[then]))

    def uses(self, columns: Iterable[str]) -> Array:
        """For each rule, whether its IF tests any of `columns`, or something that is worked out from one."""
        names = set(columns)
        behind = ([each.column, *stored_names([each.column])] for each in self.vocabulary)
        tested = np.array([*(not names.isdisjoint(some) for some in behind), False])
        return np.asarray(tested[self.if_ids].any(axis=1))

    def take(self, indices: npt.ArrayLike) -> Plain:
        """A plain set of the rules at `indices`, or where a mask is true, with their measures."""
        chosen = np.asarray(indices)
        chosen = chosen if chosen.size else np.zeros(0, np.intp)
        taken = self.as_set()
        sides = [
            ids[chosen] if chosen.dtype == bool else ids.take(chosen, axis=0) for ids in (self.if_ids, self.then_ids)
        ]
        if_used, then_used = (_marked(len(self.vocabulary), ids) for ids in sides)
        used = if_used | then_used
        if not used.all():
            new_ids = np.append(np.cumsum(used) - 1, -1).astype(np.int32)
            sides = [new_ids[ids] for ids in sides]
            taken.vocabulary = tuple(itertools.compress(self.vocabulary, used.tolist()))
        taken.if_ids, taken.then_ids = map(_trimmed, sides)
        taken._used = {False: if_used[used].tolist(), True: then_used[used].tolist()}
        taken.measures = {name: values[chosen] for name, values in self.measures.items()}
        taken.attributes = {name: values[chosen] for name, values in self.attributes.items()}
        return taken

    def unique(self) -> Plain:
        """A plain set with the first of each group of equal rules."""
        return self.take(distinct_rows(np.hstack([self.if_ids, self.then_ids]))[0])

    def in_canonical_order(self) -> Plain:
        """A plain set sorted by length, then conditions, so that the order of discovery leaves no trace."""
        narrowest = np.min_scalar_type(-len(self.vocabulary) - 1)  # NumPy sorts up to 16 bits several times faster
        keys = [*self.then_ids.T[::-1], *self.if_ids.T[::-1], self.lengths]
        return self.take(np.lexsort([key.astype(narrowest) for key in keys]))

    def with_columns(self, **values: npt.ArrayLike) -> Self:
        """A copy with these measures added or replaced."""
        added = {name: np.array(column) for name, column in values.items()}
        for name, column in added.items():
            if column.shape != (len(self),):
                raise ValueError(f"{name!r} needs one value for each of {len(self)} rules, not {column.shape}")
            if column.dtype.kind == "U":  # so that a gap can stand beside the text
                added[name] = column.astype(object)
        result = copy.copy(self)
        result.measures = {**self.measures, **added}
        return result

    def with_attributes(self, attributes: Mapping[str, Iterable[Value | None]]) -> Self:
        """A copy with these attributes added or replaced. Each has a value for each rule, or None. Ids become text."""
        added = {
            name: [None if each is None else plain_value(each) for each in cells] for name, cells in attributes.items()
        }
        if "id" in added:
            added["id"] = [None if each in (None, "") else value_text(each) for each in added["id"]]
            if repeated := [name for name, uses in collections.Counter(added["id"]).items() if name and uses > 1]:
                raise InputError(f"several rules have the id {listed(repeated)}.")
        for name, cells in added.items():
            if len(cells) != len(self):
                raise ValueError(f"{name!r} needs one value for each of {len(self)} rules, not {len(cells)}")
        result = copy.copy(self)
        result.attributes = {**self.attributes, **{name: np.array(cells, object) for name, cells in added.items()}}
        return result

    def reworded(self, ids: Ids) -> Plain:
        """A plain set with the same measures and attributes, whose rules have these conditions instead."""
        result = self.as_set()
        result._set_ids(*ids)
        return result

    def to_frame(self) -> pd.DataFrame:
        """A row for each rule: `if` and `then` as text, then its attributes and its measures."""
        sides = {"if": self._side_texts(self.if_ids), "then": self._side_texts(self.then_ids)}
        taken = {*sides, *self.measures, *_COLUMNS_OF_REPORTS}
        said = {f"input_{name}" if name in taken else name: cells for name, cells in self.attributes.items()}
        return pd.DataFrame({**sides, **said, **self.measures})

    def _side_texts(self, ids: Array) -> list[str]:
        texts = {
            index: str(self.vocabulary[index]) for index in np.flatnonzero(_marked(len(self.vocabulary), ids)).tolist()
        }
        used = ([index for index in row if index >= 0] for row in ids.tolist())
        return [join_conditions([self.vocabulary[i] for i in row], [texts[i] for i in row]) for row in used]

    def _with_ids(self, ifs: Sequence[str], thens: Sequence[str]) -> list[str]:
        return [
            f"{format_id(own)}IF {left} THEN {right}" for own, left, right in zip(self.ids, ifs, thens, strict=False)
        ]

    @property
    def _heading(self) -> str:
        return f"{type(self).__name__} of {plural(len(self), 'rule')}"

    def _text_lines(self) -> list[str]:
        return self.rule_lines

    def _rule_at(self, position: int) -> Rule:
        sides = self.if_ids[position].tolist(), self.then_ids[position].tolist()
        return Rule(*([self.vocabulary[i] for i in side if i >= 0] for side in sides))

    def _set_ids(self, vocabulary: Sequence[Condition], if_ids: npt.ArrayLike, then_ids: npt.ArrayLike) -> None:
        columns = [condition.column for condition in vocabulary]
        sides = [np.asarray(if_ids), np.asarray(then_ids)]
        if all(map(operator.lt, columns, columns[1:])):  # already in order, as the many items of baskets are
            self.vocabulary = tuple(vocabulary)
            if any(ids.min(initial=-1) < -1 or ids.max(initial=-1) >= len(columns) for ids in sides):
                raise IndexError("index arrays hold positions in the vocabulary, or -1")
        else:
            self.vocabulary = tuple(sorted(set(vocabulary), key=Condition.sort_key))
            position = {condition: index for index, condition in enumerate(self.vocabulary)}
            new_ids = np.array([*(position[condition] for condition in vocabulary), -1], np.int32)
            sides = [new_ids[ids] for ids in sides]
        self.if_ids, self.then_ids = (_tidy(ids.astype(np.int32, copy=False)) for ids in sides)
        self._used: dict[bool, list[bool]] = {}  # for IF and for THEN, once asked for: which conditions it has
        if len(self.if_ids) != len(self.then_ids):
            raise ValueError("if_ids and then_ids need a row for each rule")


def ids_of(rules: Iterable[Rule]) -> Ids:
    """The given rules as index arrays."""
    ids: dict[Condition, int] = {}
    ifs, thens = [], []
    for rule in rules:
        ifs.append([ids.setdefault(condition, len(ids)) for condition in rule.conditions])
        thens.append([ids.setdefault(condition, len(ids)) for condition in rule.then])
    return list(ids), pad_ids(ifs), pad_ids(thens)


def by_attribute(said: Sequence[Mapping[str, Value]]) -> dict[str, list[Value | None]]:
    """The attributes of each rule, as `with_attributes` takes them. The id comes first."""
    names = dict.fromkeys(name for each in said for name in each)
    return {name: [each.get(name) for each in said] for name in sorted(names, key="id".__ne__)}


def stacked_ids(parts: Sequence[RuleArray[Any]]) -> Ids:
    """The rules of one part after another, as index arrays."""
    offsets = np.cumsum([0, *(len(part.vocabulary) for part in parts)])

    def stacked(sides: list[Array]) -> Array:
        width = max(side.shape[1] for side in sides)
        shifted = [np.where(ids < 0, -1, ids + offset) for ids, offset in zip(sides, offsets, strict=False)]
        return np.vstack([_widened(ids, width) for ids in shifted])

    vocabulary = [condition for part in parts for condition in part.vocabulary]
    return vocabulary, stacked([part.if_ids for part in parts]), stacked([part.then_ids for part in parts])


def distinct_rows(ids: Array) -> tuple[Array, Array]:
    """Where each distinct row of an index array first stands, and which of those each row is."""
    kinds = np.zeros(len(ids), np.int64)
    for column in ids.T:
        kinds = pd.factorize(kinds << 32 | (column + 1))[0]
    return np.flatnonzero(np.diff(np.maximum.accumulate(kinds), prepend=-1)), kinds


def unmoved(order: Sequence[int]) -> set[int]:
    """Of the old positions of some rules in their new order, those that have kept their place among the others."""
    blocks = difflib.SequenceMatcher(None, order, sorted(order), autojunk=False).get_matching_blocks()
    return {each for start, _, size in blocks for each in order[start : start + size]}


def pad_ids(rows: list[list[int]]) -> Array:
    """Lists of indices as one array, with -1 after the shorter ones."""
    width = max(map(len, rows), default=0)
    return np.array([row + [-1] * (width - len(row)) for row in rows], np.int32).reshape(len(rows), width)


def _chosen(choice: RulePicks, count: int) -> Array:
    """A mask or positions, checked. As in pandas, a Series of truths goes by its index, and a gap in it is false."""
    if isinstance(choice, pd.Series) and pd.api.types.infer_dtype(choice) == "boolean":
        is_of_frame = set(choice.index) == set(range(count))
        choice = (choice.sort_index() if is_of_frame else choice).astype("boolean").to_numpy(bool, na_value=False)
    chosen = np.asarray(choice)
    chosen = np.array(chosen.tolist()) if chosen.dtype == object else chosen
    if chosen.ndim != 1 or (chosen.size and chosen.dtype.kind not in "biu"):
        raise TypeError(
            "Rules are picked by a position, a slice, a mask or a list of positions. Their columns are in to_frame()."
        )
    if chosen.dtype == bool and len(chosen) != count:
        raise IndexError(f"A mask needs a value for each of {plural(count, 'rule')}, and this has {len(chosen):,}.")
    return chosen


def _marked(count: int, ids: Array) -> Array:
    """For each of so many conditions, whether some row has it."""
    marks = np.zeros(count + 1, bool)  # the last is for the padding
    marks[ids.astype(np.intp)] = True
    return marks[:-1]


def _widened(ids: Array, width: int) -> Array:
    return np.pad(ids, ((0, 0), (0, width - ids.shape[1])), constant_values=-1)


def _trimmed(ids: Array) -> Array:
    """Without columns of padding alone, but at least one column wide."""
    width = ids.shape[1]
    while width > 1 and not (ids[:, width - 1] >= 0).any():
        width -= 1
    return np.ascontiguousarray(ids[:, :width]) if width else _widened(ids, 1)


def _tidy(ids: Array) -> Array:
    if ids.ndim != 2:
        raise ValueError("index arrays need a row for each rule")
    if ids.shape[1] > _NARROW:
        return _trimmed(np.sort(ids.view(np.uint32), axis=1).view(np.int32))  # unsigned, -1 sorts last
    columns = list(ids.view(np.uint32).T.copy())
    for left, right in itertools.combinations(columns, 2):
        left[:], right[:] = np.minimum(left, right), np.maximum(left, right)
    return _trimmed(np.column_stack(columns).view(np.int32) if columns else ids)
