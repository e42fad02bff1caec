"""Which rule of an old set became which of a new one, and which were added, dropped, changed and moved."""

import collections
import difflib
import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from rulekit.auditing.counts import line_count
from rulekit.model.models import Model
from rulekit.model.sets import RuleSet
from rulekit.values import value_text

_Test = tuple[str, str, tuple[str, ...], bool]
"""A condition whose values are matched as cells are, so that a typed 2 is the "2" of a column of text."""


class _Shape(NamedTuple):
    tests: frozenset[_Test]
    then: frozenset[_Test]
    outcome: Hashable
    """A model's points, rates or class. Otherwise THEN again."""

    def is_same_as(self, other: "_Shape") -> bool:
        return (self.tests, self.outcome) == (other.tests, other.outcome)


def partners(old: RuleSet, new: RuleSet) -> dict[int, int]:
    """For the position of each new rule that is an old one, perhaps changed, the position of that."""
    olds, news = _shapes_of(old), _shapes_of(new)
    likenesses = (
        [_same, _same_if, _same_columns, _one_column_apart] if isinstance(old, Model) else [_same, _same_columns]
    )
    return _paired(olds, news, likenesses)


def _shapes_of(rules: RuleSet) -> list[_Shape]:
    known = [(c.column, c.op, tuple(map(value_text, c.values)), c.or_missing) for c in rules.vocabulary]
    ifs, thens = (
        [frozenset(known[index] for index in ids if index >= 0) for ids in side.tolist()]
        for side in (rules.if_ids, rules.then_ids)
    )
    lines = [_Shape(tests, then, then) for tests, then in zip(ifs, thens, strict=True)]
    if not isinstance(rules, Model):
        return lines
    leans = bool(rules.classes)  # a number's THEN is a side of a mean, which differs from model to model
    outcomes = zip(lines, rules.outcome_texts, strict=False)
    return [_Shape(line.tests, line.then if leans else frozenset(), outcome) for line, outcome in outcomes]


def _paired(
    olds: list[_Shape], news: list[_Shape], likenesses: Sequence[Callable[[_Shape], list[Hashable]]]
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
            if (partner := next((each for each in candidates if each in free), None)) is not None:
                partner_of[place] = partner
                free.remove(partner)
    return partner_of


def _same(line: _Shape) -> list[Hashable]:
    return [(line.tests, line.outcome)]


def _same_if(line: _Shape) -> list[Hashable]:
    return [line.tests]


def _same_columns(line: _Shape) -> list[Hashable]:
    """Only thresholds differ, or the values in a set."""
    return [(frozenset((column, _shape(op, values)) for column, op, values, _ in line.tests), line.then)]


def _shape(op: str, values: tuple[str, ...]) -> Hashable:
    return op[0] if op[0] in "<>" else op if op in ("in", "not in") else (op, values)


def _one_column_apart(line: _Shape) -> list[Hashable]:
    """The test of one column was added, dropped or replaced, and something is left that both have."""
    columns = sorted({test[0] for test in line.tests})
    parts = [line.tests, *(frozenset(test for test in line.tests if test[0] != column) for column in columns)]
    return [(part, line.then) for part in parts if part]


def line_texts(rules: RuleSet) -> list[str]:
    """Each rule as it is printed, and then a list's default or what is left over by alerts."""
    if not isinstance(rules, Model):
        frame = rules.to_frame()
        return [f"IF {left} THEN {right}" for left, right in zip(frame["if"], frame["then"], strict=True)]
    last = rules.closing_lines if rules.ordered else ["ELSE not flagged"]
    return [*rules.rule_lines, *last][: line_count(rules)]


def edits(old: RuleSet, new: RuleSet) -> pd.DataFrame:
    """A row for each rule of either, in the new order, and then for each of a model's other lines."""
    partner_of, olds, news = partners(old, new), _shapes_of(old), _shapes_of(new)
    in_order = set(partner_of.values())
    if old.ordered and new.ordered:
        order = [partner_of[place] for place in sorted(partner_of)]
        blocks = difflib.SequenceMatcher(None, order, sorted(order), autojunk=False).get_matching_blocks()
        in_order = {each for start, _, size in blocks for each in order[start : start + size]}
    old_texts, new_texts = line_texts(old), line_texts(new)
    rows: list[tuple[object, ...]] = []
    for place, line in enumerate(news):
        if (partner := partner_of.get(place)) is None:
            rows.append(("added", None, place + 1, None, new_texts[place]))
        else:
            edit = "changed" if not line.is_same_as(olds[partner]) else "kept" if partner in in_order else "moved"
            rows.append((edit, partner + 1, place + 1, old_texts[partner], new_texts[place]))
    dropped = sorted(set(range(len(old))) - set(partner_of.values()))
    rows += [("dropped", place + 1, None, old_texts[place], None) for place in dropped]
    columns = ["edit", "old_rule", "new_rule", "old_text", "new_text"]
    return pd.DataFrame([*rows, *_settings(old, new)], columns=columns, dtype=object)


def _settings(old: RuleSet, new: RuleSet) -> Iterator[tuple[object, ...]]:
    before, after = _other_lines(old), _other_lines(new)
    for name in dict.fromkeys([*after, *before]):
        was, now = before.get(name), after.get(name)
        edit = "added" if was is None else "dropped" if now is None else "kept" if was == now else "changed"
        yield edit, was and name, now and name, was, now


def _other_lines(rules: RuleSet) -> dict[str, str]:
    """A model's lines that are no rules. After the heading, each is named by its first word, such as BASE."""
    if not isinstance(rules, Model):
        return {}
    named = {"heading": rules.opening_lines[0]} if rules.opening_lines else {}
    for line in [*rules.opening_lines[1:], *rules.closing_lines]:
        name = line.split()[0].lower().replace("else", "default")
        named[name] = f"{named[name]}; {line}" if name in named else line
    return named
