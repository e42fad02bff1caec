"""A WHEN as conditions on a table, through the forms that an export wraps its cells in."""

import contextlib
import functools
import re
from collections.abc import Collection, Sequence
from typing import TypeAlias

from sqlglot import exp

import rulekit
from rulekit import Condition, Value
from rulekit.helpers import (
    OPPOSITE,
    Column,
    ColumnReading,
    Either,
    SqlReader,
    SqlStatement,
    any_of,
    canonical,
    complement,
    holds,
    implies,
    joined_ways,
    parse_conditions,
    portable,
)
from rulekit_plugins.sources.file.sql.terms import Node, Terms, bare, called

_THRESHOLD_NOTE = re.compile(r"^-- Written as a list of values: (.*)", re.MULTILINE)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Abs, exp.Anonymous, exp.DateDiff)

Way: TypeAlias = tuple[Condition, ...]
Ways: TypeAlias = list[Way]

MOST_RULES = 10_000  # each OR under an AND doubles them
ALWAYS: Ways = [()]
NEVER: Ways = []

THRESHOLDS = ("<", "<=", ">", ">=")


class Whens(SqlReader):
    """The WHENs of one statement as conditions."""

    def __init__(self, statement: SqlStatement, table: rulekit.Table) -> None:
        super().__init__({name.casefold() for name in table.names})
        self.terms, self._table = Terms(statement, table), table
        self._thresholds = _exported_thresholds(statement.text, table)
        self._known = functools.cache(functools.partial(compared, terms=self.terms))  # each output repeats the tests

    def holds(self, node: Node) -> Way:
        return canonical(self._finished(each, node) for each in self.holding(node, True))

    def is_true(self, node: Node, wanted: bool) -> Way:
        column = self.terms.column_in(node, must_exist=True)
        if column is None or not column.is_flag:
            raise self.terms.refusal(node, "it is not a column of true and false, so it needs a comparison")
        return self.compared(node, "in", [exp.Boolean(this=wanted)], True)

    def compared(self, node: Node, op: str, others: Sequence[Node], wanted: bool) -> Way:
        """What is no test of one column against constants is a formula."""
        asked = op if wanted else OPPOSITE[op]
        try:
            return any_of(self._known(node, asked, tuple(others)))
        except rulekit.InputError:
            columns = {found.name for each in (node, *others) for found in each.find_all(exp.Column)}
            if len(columns) > 1 or any(each.find(*_ARITHMETIC) for each in (node, *others)):
                return super().compared(node, op, others, wanted)
            raise

    def _finished(self, condition: Condition, node: Node) -> Condition:
        """SQL tells a blank, or a value under `missing`, from NULL. A rule must treat them alike."""
        if isinstance(formula := condition.truth, Either):
            return holds(Either(tuple(canonical(self._finished(each, node) for each in way) for way in formula.ways)))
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
    result = joined_ways(way for ways in tests for way in ways)
    check_size(len(result))
    return result


def without_or(way: Way) -> Ways:
    """All the ways in which some conditions can hold."""
    parts: list[Ways] = []
    for condition in way:
        formula = condition.truth
        parts.append(either(*map(without_or, formula.ways)) if isinstance(formula, Either) else [(condition,)])
    return both(*parts)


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


def _remainder(way: Way, other: Way) -> Ways:
    """In parts that do not overlap: those that fail the first condition of `other`, then its second, and so on."""
    if not can_hold(canonical([*way, *other])):
        return [way]
    parts = (canonical([*way, *other[:place], *complement((each,))]) for place, each in enumerate(other))
    return list(filter(can_hold, parts))
