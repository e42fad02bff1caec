"""Which rules are neighbours, and the test of one column that would stand for several."""

import collections
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from rulekit import Condition
from rulekit.helpers import Derived, canonical, implies

Way: TypeAlias = tuple[Condition, ...]
_LOWER, _UPPER, _MEMBERS = (">", ">="), ("<", "<="), ("==", "in", "is missing")


class Neighbours(NamedTuple):
    """Rules that give the same, and have the `shared` conditions. Each has its own `tests` of one more column."""

    shared: Way
    tests: Sequence[tuple[int, Way]]


def neighbours(ifs: Mapping[int, Way], outcomes: Sequence[object]) -> Iterator[Neighbours]:
    """Those of one column come together, so that a grid is merged along one side at a time."""
    groups: dict[tuple[str, Way, object], list[tuple[int, Way]]] = collections.defaultdict(list)
    for position, conditions in ifs.items():
        for column in dict.fromkeys(each.column for each in conditions):
            if not (isinstance(column, Derived) and column.formula.is_truth):
                own = tuple(each for each in conditions if each.column == column)
                groups[column, tuple(each for each in conditions if each not in own), outcomes[position]].append(
                    (position, own)
                )
    for (_, shared, _), tests in sorted(groups.items(), key=lambda pair: pair[0][0]):
        if len(tests) > 1:
            yield Neighbours(shared, sorted(tests, key=lambda test: _start(test[1])))


def hull(one: Way, other: Way) -> Way:
    """The plainest test of their column that passes all cells which either does, and few others."""
    both, column = (*one, *other), one[0].column
    or_missing = any(all(each.accepts_missing for each in way) for way in (one, other))
    if all(each.op in _MEMBERS for each in both):
        return (Condition(column, "in", [value for each in both for value in each.values], or_missing),)
    candidates = [Condition(column, op, value, or_missing) for op, value in _tests_like(both)]
    passed_by_both = [each for each in candidates if implies(one, each) and implies(other, each)]
    return canonical(passed_by_both) or (() if or_missing else (Condition(column, "is present"),))


def _tests_like(conditions: Way) -> Iterable[tuple[str, object]]:
    is_range = any(each.op in (*_LOWER, *_UPPER) for each in conditions)
    for condition in conditions:
        ops = [condition.op] if condition.op not in _MEMBERS else [">=", "<="] * is_range
        yield from (("!=" if op == "not in" else op, value) for op in ops for value in condition.values)


def _start(way: Way) -> tuple[int, object]:
    """A key that puts ranges in order."""
    values = [each.values[0] for each in way if each.values and each.op in (*_LOWER, *_MEMBERS)]
    return (0, 0) if not values else (2 if isinstance(values[0], str) else 1, values[0])
