"""A WHEN as conditions.

A rule has no OR, so a test becomes all the ways in which it can hold. In SQL a test of NULL is neither true nor false,
and nor is its NOT.
"""

import contextlib
import functools
import re
from collections.abc import Collection, Sequence
from typing import TypeAlias

from sqlglot import exp

import rulekit
from rulekit import Condition, Value
from rulekit.helpers import Column, ColumnReading, canonical, implies, parse_conditions, portable
from rulekit_plugins.sources.file.sql.statements import Node, Statement, Terms, bare, called

_OPS = {exp.EQ: "in", exp.NEQ: "not in", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
_FLIPPED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_THRESHOLD_NOTE = re.compile(r"^-- Written as a list of values: (.*)", re.MULTILINE)

Way: TypeAlias = tuple[Condition, ...]
Ways: TypeAlias = list[Way]

MOST_RULES = 10_000  # each OR under an AND doubles them
ALWAYS: Ways = [()]
NEVER: Ways = []

THRESHOLDS = ("<", "<=", ">", ">=")
_PAIRS = [("==", "!="), ("in", "not in"), ("<", ">="), (">", "<="), ("is missing", "is present")]
OPPOSITE = {one: other for pair in _PAIRS for one, other in (pair, pair[::-1])}
"""Of two such tests, a present cell passes exactly one."""


class Whens:
    """The WHENs of one statement as conditions."""

    def __init__(self, statement: Statement, table: rulekit.Table) -> None:
        self.terms, self._table = Terms(statement, table), table
        self._thresholds = _exported_thresholds(statement.text, table)
        self._known = functools.cache(functools.partial(compared, terms=self.terms))  # each output repeats the tests

    def holds(self, node: Node) -> Ways:
        return [tuple(self._finished(each, node) for each in way) for way in self._ways(node, True)]

    def _ways(self, node: Node, wanted: bool) -> Ways:
        """The rows on which it is true, or those on which it is false."""
        node = bare(node)
        if node.args.get("negate"):  # how some dialects parse IS NOT
            wanted = not wanted
        if isinstance(node, exp.Not):
            return self._ways(node.this, not wanted)
        if isinstance(node, exp.And | exp.Or):
            parts = [self._ways(part, wanted) for part in node.flatten(unnest=False)]
            return both(*parts) if isinstance(node, exp.And) == wanted else either(*parts)
        if isinstance(node, exp.Between) and not node.args.get("symmetric"):
            low = self._compared(node.this, ">=", [node.args["low"]], wanted)
            high = self._compared(node.this, "<=", [node.args["high"]], wanted)
            return both(low, high) if wanted else either(low, high)
        if isinstance(node, exp.In) and node.expressions:
            return self._compared(node.this, "in", node.expressions, wanted)
        if op := _OPS.get(type(node)):
            if self.terms.column_in(node.left) is None and self.terms.column_in(node.right) is not None:
                return self._compared(node.right, _FLIPPED.get(op, op), [node.left], wanted)
            return self._compared(node.left, op, [node.right], wanted)
        if isinstance(node, exp.Is | exp.NullSafeEQ | exp.NullSafeNEQ):
            return self._is(node.this, node.expression, wanted != isinstance(node, exp.NullSafeNEQ))
        if isinstance(node, exp.Null | exp.Boolean):
            return ALWAYS if self.terms.constant(node) == wanted else NEVER
        if isinstance(node, exp.Column | exp.Coalesce):
            column = self.terms.column_in(node, must_exist=True)
            if column is None or not column.is_flag:
                raise self.terms.refusal(node, "it is not a column of true and false, so it needs a comparison")
            return self._compared(node, "in", [exp.Boolean(this=wanted)], True)
        what = called(node.find(exp.Query) or node)
        raise self.terms.refusal(node, f"this is {what}, and a rule compares a column with constants")

    def _is(self, node: Node, other: Node, wanted: bool) -> Ways:
        """IS, and IS NOT DISTINCT FROM, which are never unknown."""
        if isinstance(other, exp.Null):
            return self._compared(node, "is missing", [], wanted)
        if isinstance(other, exp.Boolean):
            ways = self._ways(node, other.this)
            return ways if wanted else without(ALWAYS, ways)
        ways = self._compared(node, "in", [other], wanted)
        return ways if wanted else either(ways, self._compared(node, "is missing", [], True))

    def _compared(self, node: Node, op: str, constants: Sequence[Node], wanted: bool) -> Ways:
        return self._known(node, op if wanted else OPPOSITE[op], tuple(constants))

    def _finished(self, condition: Condition, node: Node) -> Condition:
        """SQL tells a blank, or a value under `missing`, from NULL. A rule must treat them alike."""
        gaps = self.terms.gaps(self._table.column(condition.column)) & set(condition.values)
        if gaps and condition.op not in THRESHOLDS:
            if (condition.op in ("==", "in")) != condition.or_missing:
                why = f"in {condition.column!r}, {gaps.pop()!r} is a missing cell, so it must be treated as NULL is"
                raise self.terms.refusal(node, why)
            condition = dropping(condition, gaps)
        return self._thresholds.get(condition, condition)


def _exported_thresholds(text: str, table: rulekit.Table) -> dict[Condition, Condition]:
    """Thresholds on ordered text, by the lists of values that an export made of them."""
    thresholds = {}
    for note in _THRESHOLD_NOTE.findall(text):
        with contextlib.suppress(rulekit.InputError, ValueError):  # it is only a comment
            (threshold,) = parse_conditions(note)
            reading = ColumnReading(kind="text", order=table.column(threshold.column).order or None)
            thresholds[portable(threshold, reading)] = threshold
    return thresholds


def compared(node: Node, op: str, constants: Sequence[Node], terms: Terms) -> Ways:
    """The rows on which `node op constants` is true. `op` is that of a condition, with = as `in`.

    The functions around its column are undone, from the outside in.
    """
    node = bare(node)
    column = terms.column_in(node) or terms.column_in(node, must_exist=True)
    values = [terms.constant(each) for each in constants]
    known = [value for value in values if value is not None]
    if len(known) < len(values) and op != "in":  # nothing is known to differ from NULL
        return NEVER
    if column is None:
        if not isinstance(number := terms.constant(node), int | float) or op not in ("in", "not in"):
            raise terms.refusal(node.parent or node, "it tests no column")
        return ALWAYS if (number in known) == (op == "in") else NEVER
    if op in THRESHOLDS and list(map(str, column.order)) != sorted(map(str, column.order)):
        raise terms.refusal(node.parent or node, f"SQL goes by the alphabet, and {column.name!r} has another order")
    lowered = [terms.constant(each.this) for each in constants if isinstance(each, exp.Lower)]
    cell = _Cell(column, terms, [str(terms.spelled(text, column)) for text in lowered if text])
    return cell.tested(node, op, [terms.spelled(value, column) for value in known])


def dropping(condition: Condition, values: Collection[Value]) -> Condition:
    """A test for or against some values, less these."""
    if condition.op in THRESHOLDS or not condition.values:
        return condition
    op = "in" if condition.op in ("==", "in") else "not in"
    return Condition(condition.column, op, set(condition.values).difference(values), condition.or_missing)


class _Cell:
    """`spellings` are values that the comparison names, and that the column may lack."""

    def __init__(self, column: Column, terms: Terms, spellings: Sequence[str]) -> None:
        self._column, self._terms, self._spellings = column, terms, spellings

    def tested(self, node: Node, op: str, values: Sequence[Value] = ()) -> Ways:
        node, column, terms = bare(node), self._column, self._terms
        if terms.is_cell(node, column):
            condition = self._condition(op, values)
            column.test(dropping(condition, [""]), column.data[:0])  # refuses a threshold on plain text
            return [(condition,)]
        if terms.keeps_value(node, column):
            return self.tested(node.this, op, values)
        if isinstance(node, exp.Lower | exp.Upper) and column.kind == "text" and op not in THRESHOLDS:
            return self.tested(node.this, op, [text for value in values for text in self._recased(node, str(value))])
        if isinstance(node, exp.Coalesce) and len(node.expressions) == 1:
            return self._filled(node.this, terms.constant(node.expressions[0]), op, values)
        if isinstance(node, exp.Nullif):
            return self._emptied(node.this, terms.constant(node.expression), op, values)
        raise terms.refusal(node, f"this is {called(node)}, and a rule tests a column as it is")

    def _condition(self, op: str, values: Sequence[Value]) -> Condition:
        if op in THRESHOLDS:
            return Condition(self._column.name, op, values[0])
        return Condition(self._column.name, op, values if op in ("in", "not in") else None)

    def _filled(self, node: Node, filler: Value | None, op: str, values: Sequence[Value]) -> Ways:
        """COALESCE: a missing cell passes if its filler does."""
        if filler is None:
            return self.tested(node, op, values)
        if op == "is missing":
            return NEVER
        filled = Condition(self._column.name, "==", self._terms.spelled(filler, self._column))
        passes = implies([filled], self._condition(op, values))
        return either(self.tested(node, op, values), self.tested(node, "is missing") if passes else NEVER)

    def _emptied(self, node: Node, gap: Value | None, op: str, values: Sequence[Value]) -> Ways:
        """NULLIF: one more value counts as missing."""
        if gap is None:
            return self.tested(node, op, values)
        gap = self._terms.spelled(gap, self._column)
        if gap in self._terms.gaps(self._column):  # the table has made it missing already
            return self.tested(node, op, values if op in THRESHOLDS else [each for each in values if each != gap])
        if op == "is missing":
            return either(self.tested(node, op), self.tested(node, "in", [gap]))
        return both(self.tested(node, op, values), self.tested(node, "not in", [gap]))

    def _recased(self, node: Node, wanted: str) -> list[str]:
        """The known values that LOWER or UPPER turns into `wanted`. Failing those, itself, if any value could be."""
        recase = str.lower if isinstance(node, exp.Lower) else str.upper
        fillers = [each.name for call in node.find_all(exp.Coalesce) for each in call.expressions if each.is_string]
        known = [*map(str, self._column.texts), *self._spellings, *fillers]
        return [text for text in known if recase(text) == wanted] or ([wanted] if recase(wanted) == wanted else [])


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
