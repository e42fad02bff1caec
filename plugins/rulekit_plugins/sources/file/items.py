"""Association rules, whose sides are items or bins: from arules, mlxtend or PMML."""

import functools
import itertools
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

import rulekit
from rulekit import Array, Condition, InputError, Rule
from rulekit.helpers import Column, did_you_mean, plural
from rulekit_plugins.sources.file.foreign import NUMBER, Names, cell_value, each_numbered, numbered

_ROUNDED = "A bin's label may round its edges. In R, discretize with dig.lab = 15 to keep every digit."

_LABEL = re.compile(rf"([\[(])\s*({NUMBER}),\s*({NUMBER})([\])])")
_LABEL_DIGITS = 3  # the least that R prints by default
_FLOAT_DIGITS = 17
_BIN_COUNTS = (3, 2, *range(4, 21))  # arules' default first
_CUT_MARGIN = 0.001  # of the range, by which `cut` moves its outer edges


class Item(NamedTuple):
    column: str
    value: str | None
    """None for a true/false column, which the item says is true."""


class Bin(NamedTuple):
    """A bin such as `[4.3,5.4)`, as R's `discretize` and `cut` label it.

    A label rounds its edges to three digits, so rows near an edge would land in the wrong bin. Where the labels are
    those of equal counts or equal widths on this table, the edges are worked out again.
    """

    low: float
    high: float
    has_low: bool
    has_high: bool
    digits: int
    """The significant digits that its label shows."""

    def conditions(self, name: str, edges: Mapping[float, float]) -> list[Condition]:
        """`edges` has those that differ from the label's."""
        ends = [(">=" if self.has_low else ">", self.low), ("<=" if self.has_high else "<", self.high)]
        found = [Condition(name, op, edges.get(edge, edge)) for op, edge in ends if math.isfinite(edge)]
        return found or [Condition(name, "is present")]


class Association(NamedTuple):
    """Each item is a label, or has been matched with a column already."""

    left: Sequence[str | Item]
    right: Sequence[str | Item]
    rows: float | None = None
    """The rows that the tool found with both sides, if it mined as many rows as the table has."""


class Labels:
    """A label is a true/false column, `column=value` as arules writes, or `column_value` as pandas does."""

    def __init__(self, table: rulekit.Table) -> None:
        self.table, self._names = table, Names(table)
        self._values = functools.cache(lambda name: set(map(str, table.column(name).levels)))
        self.is_known = functools.cache(self._is_known)
        self.item = functools.cache(self._item)

    def bin_of(self, item: Item) -> Bin | None:
        is_number = item.value is not None and self.table.column(item.column).kind == "number"
        return parse_bin(str(item.value)) if is_number else None

    def _is_known(self, label: str) -> bool:
        return label.strip() in self._names.exact or any(map(self._has_value, self._splits(label)))

    def _has_value(self, item: Item) -> bool:
        return self.bin_of(item) is not None or item.value in self._values(item.column)

    def _splits(self, label: str) -> list[Item]:
        places = [found.start() for found in re.finditer("[=_]", label)]
        exact = [Item(label[:at], label[at + 1 :].strip()) for at in places if label[:at] in self._names.exact]
        if any(map(self._has_value, exact)):
            return exact
        name, equals, value = label.partition("=")
        respelled = [Item(each, value.strip()) for each in self._names.matches(name)] if equals else []
        return exact or respelled

    def _item(self, label: str | Item) -> Item:
        if isinstance(label, Item):
            return label
        splits = [] if label.strip() in self._names.exact else self._splits(label)
        if not splits and self._names.matches(label.strip()):
            column = self._names.column(label.strip())
            if not column.is_flag:
                raise InputError(f"the item {label!r} is a column that holds more than true and false.")
            return Item(column.name, None)
        known = list(filter(self._has_value, splits)) or splits
        if len(known) > 1:
            raise InputError(f"the item {label!r} could be a value of {known[0].column!r} or of {known[1].column!r}.")
        if not known:
            hint = did_you_mean(label.partition("=")[0], self.table.names)
            raise InputError(f"the item {label!r} is no column of the table, nor a value of one.{hint}")
        return known[0]


def from_mlxtend(frame: pd.DataFrame, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
    if not {"antecedents", "consequents"} <= set(frame.columns):
        raise InputError("a rules frame needs the columns antecedents and consequents, as association_rules gives.")

    def read(sides: tuple[Iterable[object], Iterable[object]]) -> Association:
        if not all(isinstance(side, frozenset | set | tuple | list | np.ndarray) for side in sides):
            raise InputError("each side must be a set of items.")
        return Association(list(map(str, sides[0])), list(map(str, sides[1])))

    sides = zip(frame["antecedents"], frame["consequents"], strict=True)
    return rule_set(list(each_numbered(sides, read)), Labels(table), context)


def rule_set(found: Sequence[Association], labels: Labels, context: rulekit.Context) -> rulekit.RuleSet:
    """The rules, with the edges of their bins worked out again where the table and the tool's counts bear that out."""
    table, binned = labels.table, _bins_by_column(found, labels)
    counts = np.array([rule.rows for rule in found], float)
    can_check = bool(binned) and table.weights is None and not np.isnan(counts).any()
    printed = {name: outer_edges(own, table.column(name)) for name, own in binned.items()}
    exact = {
        name: edges
        for name, own in binned.items()
        if (can_check or _has_telling_edges(own)) and (edges := exact_edges(own, table.column(name)))
    }

    def miscounted(rules: rulekit.RuleSet) -> int:
        return int((table.coverage(table.bind(rules)).counts().correct != counts).sum()) if can_check else 0

    edges_used = printed | exact
    rules = _with_edges(found, labels, edges_used)
    wrong = miscounted(rules)
    for name in exact:  # fixed breaks may print as the usual ones do
        if wrong:
            other = _with_edges(found, labels, edges_used | {name: printed[name]})
            if (fewer := miscounted(other)) < wrong:
                rules, wrong, edges_used[name] = other, fewer, printed[name]
    if wrong:
        context.warn(f"The file has another count for {plural(wrong, 'rule')}. {_ROUNDED}")
    elif not can_check and (doubtful := sorted(printed.keys() - exact.keys())):
        context.warn(f"The bins of {', '.join(map(repr, doubtful))} are taken as they are labelled. {_ROUNDED}")
    return rules


def _bins_by_column(found: Sequence[Association], labels: Labels) -> dict[str, list[Bin]]:
    sides = each_numbered(found, lambda rule: [*map(labels.item, rule.left), *map(labels.item, rule.right)])
    binned: dict[str, list[Bin]] = {}
    for item in dict.fromkeys(itertools.chain.from_iterable(sides)):
        if own := labels.bin_of(item):
            binned.setdefault(item.column, []).append(own)
    return binned


def _has_telling_edges(own: list[Bin]) -> bool:
    """One edge or two could match some usual breaks by chance."""
    return len({edge for each in own for edge in (each.low, each.high) if math.isfinite(edge)}) > 2


def _with_edges(found: Sequence[Association], labels: Labels, edges: dict[str, dict[float, float]]) -> rulekit.RuleSet:
    @functools.cache
    def conditions(label: str | Item) -> list[Condition]:
        item = labels.item(label)
        if own := labels.bin_of(item):
            return own.conditions(item.column, edges[item.column])
        value = True if item.value is None else cell_value(labels.table.column(item.column), item.value)
        return [Condition(item.column, "==", value)]

    def side(entries: Iterable[str | Item]) -> list[Condition]:
        return [condition for label in entries for condition in conditions(label)]

    return numbered(found, lambda rule: Rule(side(rule.left), side(rule.right)))


def parse_bin(label: str) -> Bin | None:
    if not (found := _LABEL.fullmatch(label)):
        return None
    opening, low, high, closing = found.groups()
    digits = max(len(re.sub(r"[eE].*|\D", "", edge).lstrip("0")) for edge in (low, high))
    return Bin(float(low), float(high), opening == "[", closing == "]", max(digits, _LABEL_DIGITS))


def exact_edges(bins: Collection[Bin], column: Column) -> dict[float, float] | None:
    """For each printed edge of a column's bins, one that splits the rows as R did. None if that is not known."""
    cells, digits = np.sort(column.data[np.isfinite(column.data)]), max(each.digits for each in bins)
    for breaks in _usual_breaks(cells) if len(cells) else ():
        printed = [_rounded(edge, digits) for edge in breaks]
        spans = set(itertools.pairwise(printed))
        spans |= {(-math.inf, printed[1]), (printed[-2], math.inf)}  # as with infinity = TRUE
        if len(set(printed)) == len(printed) and all((each.low, each.high) in spans for each in bins):
            return {label: _shortest(edge, cells) for label, edge in zip(printed, breaks, strict=True)}
    return None


def outer_edges(bins: Collection[Bin], column: Column) -> dict[float, float]:
    """The edges that are the column's least or greatest cell, rounded so that they would leave it out."""
    cells, digits = column.distinct[np.isfinite(column.distinct)], max(each.digits for each in bins)
    if not len(cells):
        return {}
    least, greatest = float(cells[0]), float(cells[-1])
    lows, highs = {each.low for each in bins}, {each.high for each in bins}
    edges = {edge: least for edge in lows - highs if _rounded(least, digits) == edge > least}
    closed = {each.high for each in bins if each.has_high} - lows
    return edges | {edge: greatest for edge in closed if _rounded(greatest, digits) == edge < greatest}


def _usual_breaks(cells: Array) -> Iterator[list[float]]:
    """With R's own order of operations, since a break may fall on a cell."""
    for count in _BIN_COUNTS:
        places = 1 + (len(cells) - 1) * np.linspace(0, 1, count + 1)
        below, above = cells[np.floor(places).astype(int) - 1], cells[np.ceil(places).astype(int) - 1]
        share = places - np.floor(places)
        quantiles = np.unique(np.where(below == above, below, (1 - share) * below + share * above))
        if len(quantiles) > 1:
            yield quantiles.tolist()
        even = np.linspace(cells[0], cells[-1], count + 1).tolist()
        yield even
        margin = (even[-1] - even[0]) * _CUT_MARGIN
        yield [even[0] - margin, *even[1:-1], even[-1] + margin]


def _shortest(edge: float, cells: Array) -> float:
    """With as few digits as leave the same cells below, on and above it."""

    def place(number: float) -> tuple[int, int]:
        return int(cells.searchsorted(number, "left")), int(cells.searchsorted(number, "right"))

    roundings = (_rounded(edge, digits) for digits in range(_LABEL_DIGITS, _FLOAT_DIGITS + 1))
    return next(short for short in roundings if place(short) == place(edge))


def _rounded(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")
