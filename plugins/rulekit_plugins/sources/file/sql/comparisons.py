"""One comparison as conditions. The functions around its column are undone, from the outside in."""

from collections.abc import Collection, Sequence

from sqlglot import exp

from rulekit import Condition, Value
from rulekit.helpers import Column, implies
from rulekit_plugins.sources.file.sql.logic import ALWAYS, NEVER, THRESHOLDS, Ways, both, either
from rulekit_plugins.sources.file.sql.statements import Node
from rulekit_plugins.sources.file.sql.terms import Terms, bare, called


def compared(node: Node, op: str, constants: Sequence[Node], terms: Terms) -> Ways:
    """The rows on which `node op constants` is true. `op` is that of a condition, with = as `in`."""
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
