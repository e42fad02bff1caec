"""AND, OR and NOT over conditions. A rule has no OR, so a test becomes all the ways in which it can hold."""

from typing import TypeAlias

import rulekit
from rulekit import Condition
from rulekit.helpers import canonical

Way: TypeAlias = tuple[Condition, ...]
Ways: TypeAlias = list[Way]

MOST_RULES = 10_000  # each OR under an AND doubles them
ALWAYS: Ways = [()]
NEVER: Ways = []

THRESHOLDS = ("<", "<=", ">", ">=")
_PAIRS = [("==", "!="), ("in", "not in"), ("<", ">="), (">", "<="), ("is missing", "is present")]
OPPOSITE = {one: other for pair in _PAIRS for one, other in (pair, pair[::-1])}
"""Of two such tests, a present cell passes exactly one."""


def both(*tests: Ways) -> Ways:
    """Ways that can never hold are dropped, unless that is all that was written."""
    result = ALWAYS
    for ways in tests:
        check_size(len(result) * len(ways))
        result = list(dict.fromkeys(canonical([*one, *other]) for one in result for other in ways))
        if len(result) > 1:
            result = list(filter(can_hold, result))
    return result


def either(*tests: Ways) -> Ways:
    """Tests of one column join where a condition can say both, as in `x in {1, 2} OR missing`."""
    result: Ways = []
    places: dict[str, list[int]] = {}  # of the ways that test a column alone
    for way in dict.fromkeys(way for ways in tests for way in ways):
        if not way:
            return ALWAYS
        alone = places.setdefault(way[0].column, []) if way[0].column == way[-1].column else []
        for place in alone:
            if joined := _joined(result[place], way) or _joined(way, result[place]):
                result[place] = joined
                break
        else:
            alone.append(len(result))
            result.append(way)
    check_size(len(result))
    return result


def without(ways: Ways, taken: Ways) -> Ways:
    """The rows of `ways` that are not among those `taken`."""
    for other in taken:
        ways = [rest for way in ways for rest in _remainder(way, other)]
        check_size(len(ways))
    return ways


def leaves_rows(way: Way, taken: Ways) -> bool:
    """Whether `without` would leave anything. This stops at the first part that it finds."""
    parts, tried = [(way, 0)], 0
    while parts:
        part, place = parts.pop()
        if place == len(taken):
            return can_hold(part)
        parts += [(rest, place + 1) for rest in _remainder(part, taken[place])]
        tried += 1
        check_size(tried - len(taken))
    return False


def can_hold(way: Way) -> bool:
    """`way` is canonical, so it has at most one bound of each kind on a column."""
    lows = {each.column: each for each in way if each.op in (">", ">=")}
    for each in way:
        if each.op == "in" and not each.values:
            return False
        if each.op in ("<", "<=") and (low := lows.get(each.column)) and not each.or_missing:
            is_closed = (low.op, each.op) == (">=", "<=")
            if low.value > each.value or (low.value == each.value and not is_closed):
                return False
    return True


def check_size(count: int) -> None:
    if count > MOST_RULES:
        raise rulekit.InputError(f"written without OR, this CASE is past the limit of {MOST_RULES:,} rules.")


def _joined(way: Way, other: Way) -> Way | None:
    first, second = way[0], other[0]
    if len(other) == 1 and second.op == "is missing":
        return tuple(Condition(each.column, each.op, each.value, or_missing=True) for each in way)
    if len(way) == len(other) == 1 and {first.op, second.op} <= {"==", "in"}:
        return (Condition(first.column, "in", first.values + second.values, first.or_missing or second.or_missing),)
    return None


def _remainder(way: Way, other: Way) -> Ways:
    """In parts that do not overlap: those that fail the first condition of `other`, then its second, and so on."""
    if not can_hold(canonical([*way, *other])):
        return [way]
    parts = (canonical([*way, *other[:place], _failed(each)]) for place, each in enumerate(other))
    return list(filter(can_hold, parts))


def _failed(condition: Condition) -> Condition:
    return Condition(condition.column, OPPOSITE[condition.op], condition.value, not condition.accepts_missing)
