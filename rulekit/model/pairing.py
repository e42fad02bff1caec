"""Which rule of an old set became which of a new one."""

import collections
import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from rulekit.model.models import Model
from rulekit.model.sets import RuleSet
from rulekit.values import value_text

_Test = tuple[str, str, tuple[str, ...], bool]
"""A condition whose values are matched as cells are, so that a typed 2 is the "2" of a column of text."""


class Shape(NamedTuple):
    tests: frozenset[_Test]
    then: frozenset[_Test]
    outcome: Hashable
    """A model's points, rates or class. Otherwise THEN again."""
    id: str | None

    def is_same_as(self, other: "Shape") -> bool:
        return (self.tests, self.outcome) == (other.tests, other.outcome)


def partners(old: RuleSet, new: RuleSet) -> dict[int, int]:
    """For the position of each new rule that is an old one, perhaps changed, the position of that.

    Rules with ids pair by those. One without an id pairs with the most alike that is left.
    """
    olds, news = shapes_of(old), shapes_of(new)
    likenesses = (
        [_same, _same_if, _same_columns, _one_column_apart] if isinstance(old, Model) else [_same, _same_columns]
    )
    return _paired(olds, news, [_same_id, *likenesses])


def shapes_of(rules: RuleSet) -> list[Shape]:
    known = [(c.column, c.op, tuple(map(value_text, c.values)), c.or_missing) for c in rules.vocabulary]
    ifs, thens = (
        [frozenset(known[index] for index in ids if index >= 0) for ids in side.tolist()]
        for side in (rules.if_ids, rules.then_ids)
    )
    lines = [Shape(tests, then, then, own) for tests, then, own in zip(ifs, thens, rules.ids, strict=True)]
    if not isinstance(rules, Model):
        return lines
    leans = bool(rules.classes)  # a number's THEN is a side of a mean, which differs from model to model
    outcomes = zip(lines, rules.outcome_texts, strict=False)
    return [Shape(line.tests, line.then if leans else frozenset(), outcome, line.id) for line, outcome in outcomes]


def _paired(
    olds: list[Shape], news: list[Shape], likenesses: Sequence[Callable[[Shape], list[Hashable]]]
) -> dict[int, int]:
    """Two rules are partners if they share a key, the closest kind first."""
    partner_of: dict[int, int] = {}
    free = set(range(len(olds)))
    for keys_of in likenesses:
        waiting: dict[Hashable, list[int]] = collections.defaultdict(list)
        for place in sorted(free):
            for key in keys_of(olds[place]):
                waiting[key].append(place)
        for place in (place for place in range(len(news)) if place not in partner_of):
            candidates = itertools.chain.from_iterable(waiting.get(key, ()) for key in keys_of(news[place]))
            may_pair = (each for each in candidates if not news[place].id or olds[each].id in (None, news[place].id))
            if (partner := next((each for each in may_pair if each in free), None)) is not None:
                partner_of[place] = partner
                free.remove(partner)
    return partner_of


def _same_id(line: Shape) -> list[Hashable]:
    return [line.id] if line.id else []


def _same(line: Shape) -> list[Hashable]:
    return [(line.tests, line.outcome)]


def _same_if(line: Shape) -> list[Hashable]:
    return [line.tests]


def _same_columns(line: Shape) -> list[Hashable]:
    """Only thresholds differ, the values in a set, or the formula behind a name."""
    return [(frozenset((str(column), _shape(op, values)) for column, op, values, _ in line.tests), line.then)]


def _shape(op: str, values: tuple[str, ...]) -> Hashable:
    return op[0] if op[0] in "<>" else op if op in ("in", "not in") else (op, values)


def _one_column_apart(line: Shape) -> list[Hashable]:
    """The test of one column was added, dropped or replaced, and something is left that both have."""
    columns = sorted({test[0] for test in line.tests})
    parts = [line.tests, *(frozenset(test for test in line.tests if test[0] != column) for column in columns)]
    return [(part, line.then) for part in parts if part]
