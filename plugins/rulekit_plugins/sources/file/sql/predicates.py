"""A WHEN as conditions. In SQL a test of NULL is neither true nor false, and nor is its NOT."""

import contextlib
import re
from collections.abc import Sequence

from sqlglot import exp

import rulekit
from rulekit import Condition
from rulekit.helpers import ColumnReading, parse_conditions, portable
from rulekit_plugins.sources.file.sql.comparisons import compared, dropping
from rulekit_plugins.sources.file.sql.logic import ALWAYS, NEVER, OPPOSITE, THRESHOLDS, Ways, both, either, without
from rulekit_plugins.sources.file.sql.statements import Node, Statement
from rulekit_plugins.sources.file.sql.terms import Terms, bare, called

_OPS = {exp.EQ: "in", exp.NEQ: "not in", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
_FLIPPED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_THRESHOLD_NOTE = re.compile(r"^-- Written as a list of values: (.*)", re.MULTILINE)


class Predicates:
    def __init__(self, statement: Statement, table: rulekit.Table) -> None:
        self.terms, self._table = Terms(statement, table), table
        self._thresholds = _exported_thresholds(statement.text, table)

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
        return compared(node, op if wanted else OPPOSITE[op], constants, self.terms)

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
