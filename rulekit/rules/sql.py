"""SQL as conditions and formulas, and back. sqlglot parses it, and nothing is ever run.

In SQL a test of NULL is neither true nor false, and nor is its NOT. So NOT is carried down to each test, which then
fails on a missing cell either way.
"""

import dataclasses
import functools
import math
import operator
import re
import sys
from collections.abc import Callable, Collection, Sequence
from fractions import Fraction
from typing import Any, TypeAlias

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokens import TokenType as TokenType  # type: ignore[attr-defined]

from rulekit.errors import InputError
from rulekit.rules.condition import FLIPPED, OPPOSITE, ORDERINGS, SORTS_AS_TEXT, Condition, implies, is_range
from rulekit.rules.derived import MOST_BRACKETS, Derived, Formula
from rulekit.rules.formulas import (
    Call,
    Cell,
    Comparison,
    Constant,
    Either,
    Expression,
    Like,
    Way,
    all_of,
    any_of,
    cells_of,
    complement,
    formula_of,
    holds,
    unfolded,
)
from rulekit.rules.words import NUMBER, SQL_OPERATORS, sql_name, sql_value
from rulekit.values import Value

Node: TypeAlias = Any
"""Of sqlglot's tree, whose classes move between its versions."""
Token: TypeAlias = Any

MOST_CHARACTERS = 100_000
"""Of one condition. That is room for a list of ten thousand codes."""
MOST_STEPS = 100
"""Of arithmetic in one formula."""
_LONGEST_QUOTE = 60

_OPS = {exp.EQ: "in", exp.NEQ: "not in", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
_ONE_VALUE = {"in": "==", "not in": "!="}
_ARITHMETIC = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/"}
_FUNCTIONS = {exp.Abs: "abs", exp.Coalesce: "coalesce", exp.Nullif: "nullif"}
_TESTS = (exp.Predicate, exp.Connector, exp.Not, exp.Escape)
# Databases disagree on the order of its arguments, so sqlglot is kept from guessing it.
_DATEDIFF, _OUR_DATEDIFF = ("DATEDIFF", "DATE_DIFF"), "DATEDIFF_AS_WRITTEN"
_TAKEN = "ABS, COALESCE, NULLIF, DATEDIFF, LOWER, UPPER and TRIM"
_NEVER: Way = (holds(Either(())),)


def tokens_of(text: str, dialect: str = "") -> list[Token]:
    try:
        return list(Dialect.get_or_raise(dialect).tokenize(text))
    except SqlglotError:
        raise InputError("a quote or a comment is never closed.") from None


def parsed(tokens: Sequence[Token], text: str, dialect: str = "") -> Node:
    """One expression, from some of the tokens of that text."""
    if not tokens:
        raise InputError("there is no condition.")
    check_length(tokens[-1].end + 1 - tokens[0].start)
    depth = 0
    for token, following in zip(tokens, [*tokens[1:], None], strict=True):
        depth += (token.token_type is TokenType.L_PAREN) - (token.token_type is TokenType.R_PAREN)
        if depth > MOST_BRACKETS:
            raise _too_deep()
        if token.text.upper() in _DATEDIFF and following and following.token_type is TokenType.L_PAREN:
            token.text = _OUR_DATEDIFF
    try:
        (tree,) = Dialect.get_or_raise(dialect).parser().parse_into(exp.Condition, list(tokens), text)
    except RecursionError:
        raise _too_deep() from None
    except (SqlglotError, ValueError) as error:
        place = error.errors[0]["highlight"] if isinstance(error, ParseError) and error.errors else None
        raise InputError(f"it cannot be read as SQL{f' at {place!r}' if place else ''}.") from None
    return tree


def _too_deep() -> InputError:
    return InputError(f"it nests deeper than the limit of {MOST_BRACKETS} levels.")


def check_length(characters: int) -> None:
    if characters > MOST_CHARACTERS:
        raise InputError(f"it is past the limit of {MOST_CHARACTERS:,} characters.")


def parse_sql(text: str, names: Collection[str] | None = None, dialect: str = "") -> Way:
    """What follows a WHERE. `names` are as for `SqlReader`."""
    check_length(len(text))
    return SqlReader(names).conditions(parsed(tokens_of(text, dialect), text, dialect))


@functools.lru_cache(4096)  # the rules of a text repeat their formulas
def parse_formula(text: str) -> Formula:
    """Arithmetic, or a test."""
    check_length(len(text))
    tree, reader = bare(parsed(tokens_of(text), text)), SqlReader(None)
    formula = formula_of(reader.conditions(tree)) if isinstance(tree, _TESTS) else reader.term(tree)
    if isinstance(formula, Expression) and not any(cells_of(formula)):
        raise InputError("it uses no column.")
    return formula


class SqlReader:
    """People also put text in double quotes. So what a column is set equal to is text, unless it is one of `names`.

    Those are in lower case. With None, it is always a column.
    """

    def __init__(self, names: Collection[str] | None) -> None:
        self._names = names

    def conditions(self, node: Node) -> Way:
        try:
            way = self.holding(node, True)
        except RecursionError:
            raise _too_deep() from None
        for each in unfolded(way):
            if each.op in ("==", "in") and "" in each.values and not each.or_missing:
                raise InputError(f"a blank cell is a missing one, so write {sql_name(each.column)} IS NULL.")
        return way

    def holding(self, node: Node, wanted: bool) -> Way:
        """The rows on which it is true, or those on which it is false."""
        node, escape = bare(node), None
        if isinstance(node, exp.Escape):
            node, escape = node.this, node.expression.name
        wanted = wanted != bool(node.args.get("negate"))  # how some versions parse IS NOT and NOT LIKE
        if isinstance(node, exp.Not):
            inner = node.this if escape is None else exp.Escape(this=node.this, expression=exp.Literal.string(escape))
            return self.holding(inner, not wanted)
        if isinstance(node, exp.And | exp.Or):
            parts = [self.holding(part, wanted) for part in node.flatten(unnest=False)]
            return all_of(parts) if isinstance(node, exp.And) == wanted else any_of(parts)
        if isinstance(node, exp.Between) and not node.args.get("symmetric"):
            ends = [
                self.compared(node.this, op, [node.args[end]], wanted) for op, end in ((">=", "low"), ("<=", "high"))
            ]
            return all_of(ends) if wanted else any_of(ends)
        if isinstance(node, exp.In) and node.expressions:
            return self.compared(node.this, "in", node.expressions, wanted)
        if op := _OPS.get(type(node)):
            if node.left.find(exp.Column) is None and node.right.find(exp.Column) is not None:
                return self.compared(node.right, FLIPPED.get(op, op), [node.left], wanted)
            return self.compared(node.left, op, [node.right], wanted)
        if isinstance(node, exp.Like | exp.ILike):
            return self._like(node, escape, wanted)
        if isinstance(node, exp.Is | exp.NullSafeEQ | exp.NullSafeNEQ):
            return self._is(node, wanted != isinstance(node, exp.NullSafeNEQ))
        if isinstance(node, exp.Null | exp.Boolean):
            return () if isinstance(node, exp.Boolean) and node.this == wanted else _NEVER
        if isinstance(node, exp.Column | exp.Coalesce):
            return self.is_true(node, wanted)
        self.term(node)  # which names a function that is not taken
        raise _refusal(node, "it is no test. Compare it with something")

    def is_true(self, node: Node, wanted: bool) -> Way:
        """For a column that stands alone as a test. Any number but 0 is true."""
        return self.compared(node, "not in", [exp.Boolean(this=False)], wanted)

    def _is(self, node: Node, wanted: bool) -> Way:
        """IS, and IS NOT DISTINCT FROM, which are never unknown."""
        if isinstance(node.expression, exp.Null):
            return self.compared(node.this, "is missing", [], wanted)
        if isinstance(node.expression, exp.Boolean):
            way = self.holding(node.this, node.expression.this)
        elif node.expression.find(exp.Column) is None or isinstance(self.value(node.expression), Constant):
            way = self.compared(node.this, "in", [node.expression], True)
        else:
            both_missing = all_of(self.compared(each, "is missing", [], True) for each in (node.this, node.expression))
            way = any_of([self.compared(node.this, "in", [node.expression], True), both_missing])
        return way if wanted else complement(way)

    def compared(self, node: Node, op: str, others: Sequence[Node], wanted: bool) -> Way:
        """The rows on which `node op others` is as `wanted`. `op` is that of a condition, with = as `in`."""
        op, node = op if wanted else OPPOSITE[op], bare(node)
        known = [each for each in others if not isinstance(bare(each), exp.Null)]
        if len(known) < len(others) and (op != "in" or not known):  # nothing is known to differ from NULL
            return _NEVER
        terms = [self.value(each) if op in _ONE_VALUE else self.term(each) for each in known]
        values = [each.value for each in terms if isinstance(each, Constant)]
        if isinstance(node, exp.Lower | exp.Upper) and op in _ONE_VALUE and len(values) == len(terms):
            patterns = (re.sub(r"([%_\\])", r"\\\1", str(value)) for value in values)
            parts = [self._matching(node, pattern, False, op == "in") for pattern in patterns]
        else:
            left, one = self.term(node), _ONE_VALUE.get(op, op)
            parts = [(holds(Comparison(one, left, each)),) for each in terms if not isinstance(each, Constant)]
            parts += [_tested(left, op, values)] if values or not terms else []
        return any_of(parts) if op == "in" else all_of(parts)

    def value(self, node: Node) -> Expression:
        """A `term` that something is set equal to."""
        is_in_quotes = isinstance(node, exp.Column) and node.this.args.get("quoted") and not node.table
        is_text = is_in_quotes and self._names is not None and node.name.casefold() not in self._names
        return Constant(node.name) if is_text else self.term(node)

    def _like(self, node: Node, escape: str | None, wanted: bool) -> Way:
        given = self.value(node.expression)
        if not isinstance(given, Constant) or not isinstance(given.value, str):
            raise _refusal(node, "a pattern is a text in quotes")
        pieces = re.findall(f"{re.escape(escape)}?." if escape else ".", given.value, re.DOTALL)
        pattern = "".join("\\" + piece[-1] if piece[1:] or piece == "\\" else piece for piece in pieces)
        return self._matching(bare(node.this), pattern, isinstance(node, exp.ILike), wanted)

    def _matching(self, node: Node, pattern: str, ignores_case: bool, wanted: bool) -> Way:
        """`node` is a column of text, perhaps in LOWER or UPPER."""
        recase = {exp.Lower: str.lower, exp.Upper: str.upper}.get(type(node))
        cell = self.term(node.this if recase else node)
        if not isinstance(cell, Cell):
            raise _refusal(node, "only a column can be matched with text")
        if recase and not ignores_case and recase(pattern) != pattern:
            return _NEVER if wanted else (Condition(cell.name, "is present"),)
        return (holds(Like(cell.name, pattern, ignores_case or bool(recase), is_negated=not wanted)),)

    def term(self, node: Node) -> Expression:
        """A column, a constant or arithmetic."""
        if sum(1 for _ in node.find_all(*_ARITHMETIC, exp.Neg, exp.Func)) > MOST_STEPS:
            raise InputError(f"a formula is past the limit of {MOST_STEPS} steps.")
        return self._term(node)

    def _term(self, node: Node) -> Expression:
        node = bare(node)
        if isinstance(node, exp.Column) and not node.is_star:
            return Cell(node.name)
        if isinstance(node, exp.Neg):
            return _call("-", Constant(0), self._term(node.this))
        if isinstance(node, exp.Boolean | exp.Literal | exp.National):
            return Constant(_constant(node))
        if function := _ARITHMETIC.get(type(node)):
            return _call(function, self._term(node.this), self._term(node.expression))
        if function := _FUNCTIONS.get(type(node)):
            return Call(function, tuple(map(self._term, node.iter_expressions())))
        if isinstance(node, exp.Anonymous) and node.name == _OUR_DATEDIFF:
            return self._days(node)
        if isinstance(node, exp.Interval) and node.unit and node.unit.name.upper() in ("DAY", "DAYS"):
            if NUMBER.fullmatch(node.name):
                return Constant(_number(node.name))
        elif _changes_nothing(node):
            return self._term(node.this)
        raise _refusal(node, _why_not(node))

    def _days(self, node: Node) -> Expression:
        """DATEDIFF(unit, start, end), or DATEDIFF(end, start) with or without the unit after them."""
        given = node.expressions
        is_day = [isinstance(each, exp.Column | exp.Literal) and each.name.upper() in ("DAY", "DD") for each in given]
        if len(given) == 3 and is_day[0]:
            return Call("days", (self._term(given[1]), self._term(given[2])))
        if len(given) == 2 or (len(given) == 3 and is_day[2]):
            return Call("days", (self._term(given[1]), self._term(given[0])))
        raise _refusal(node, "databases agree only on a difference in days")


def _tested(left: Expression, op: str, values: Sequence[Value]) -> Way:
    """Against constants."""
    if op in ORDERINGS and isinstance(values[0], str) and NUMBER.fullmatch(values[0]):
        values = [_number(values[0])]

    def condition(name: str) -> Condition:
        return Condition(name, op, values[0] if op in ORDERINGS else values if op in _ONE_VALUE else None)

    if isinstance(left, Constant):
        return () if implies([Condition("", "==", left.value)], condition("")) else _NEVER
    if isinstance(left, Call) and left.function == "coalesce" and isinstance(left.arguments[0], Cell):
        cell, *fillers = left.arguments
        if len(fillers) == 1 and isinstance(fillers[0], Constant):
            blank = [] if _tested(fillers[0], op, values) else [_tested(cell, "is missing", [])]
            return any_of([*([] if op == "is missing" else [_tested(cell, op, values)]), *blank])
    texts = [value for value in values if isinstance(value, str)]
    if isinstance(left, Cell) and (op not in ORDERINGS or not texts or SORTS_AS_TEXT.match(texts[0])):
        return (condition(left.name),)
    if not texts:
        return (condition(Derived(left)),)
    parts = [(holds(Comparison(_ONE_VALUE.get(op, op), left, Constant(value))),) for value in values]
    return any_of(parts) if op == "in" else all_of(parts)


def _call(function: str, left: Expression, right: Expression) -> Expression:
    """Arithmetic on two numbers is done at once, in decimals as SQL does it."""
    numbers = [each.value for each in (left, right) if isinstance(each, Constant) and not isinstance(each.value, str)]
    if len(numbers) < 2:
        return Call(function, (left, right))
    if function == "/" and not numbers[1]:
        raise InputError("it divides a number by zero.")
    first, second = (Fraction(str(+each)) for each in numbers)
    exact = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}[function](first, second)
    if abs(exact) > sys.float_info.max:
        raise InputError("a number is too large.")
    return Constant(int(exact) if exact.denominator == 1 else float(exact))


def _constant(node: Node) -> Value:
    if isinstance(node, exp.Boolean):
        return bool(node.this)
    return _number(node.name) if node.is_number else str(node.name)


def _number(text: str) -> Value:
    if not math.isfinite(float(text)):
        raise InputError(f"the number {text[:_LONGEST_QUOTE]} is too large.")
    return int(text) if text.lstrip("+-").isdecimal() else float(text)


def _changes_nothing(node: Node) -> bool:
    """Cells are trimmed and numbers are floats anyway, and a date is known by its text."""
    if isinstance(node, exp.Trim):
        return not node.args.get("expression") and not node.args.get("position")
    if not isinstance(node, exp.Cast) or node.to.expressions:
        return False
    if node.this.is_string and node.to.this in exp.DataType.TEMPORAL_TYPES:
        return not node.to.is_type("date") or len(node.this.name) <= len("2024-12-31")
    return bool(node.to.is_type("double", "float", "decimal"))


def _why_not(node: Node) -> str:
    if node.find(exp.Query):
        return "a rule cannot hold a subquery"
    if isinstance(node, exp.Window):
        return "a rule cannot hold a window function"
    if isinstance(node, exp.CurrentDate | exp.CurrentTimestamp | exp.CurrentTime):
        return "a row's answer would change from day to day. Use a column of dates"
    if isinstance(node, exp.Lower | exp.Upper):
        return "LOWER and UPPER can only be compared with a text"
    if isinstance(node, _TESTS):
        return "a test cannot be computed with. Join tests by AND or OR"
    if isinstance(node, exp.Func):
        name = node.name.upper() if isinstance(node, exp.Anonymous) else node.sql_name()
        return f"{name} is not among the functions that a rule can have, which are {_TAKEN}"
    return "a rule has columns, constants, and + - * and /"


def _refusal(node: Node, why: str) -> InputError:
    quote = " ".join(node.sql(comments=False).replace(_OUR_DATEDIFF, "DATEDIFF").split())
    return InputError(f"{quote if len(quote) <= _LONGEST_QUOTE else quote[:_LONGEST_QUOTE] + '...'}: {why}.")


def bare(node: Node) -> Node:
    while isinstance(node, exp.Paren):
        node = node.this
    return node


# Writing


def format_sql(conditions: Sequence[Condition], column: Callable[[str], str] = sql_name) -> str:
    """As a person would write them, and as `parse_sql` reads them. `column` writes a name."""

    def cell(name: str) -> str:
        if not isinstance(name, Derived):
            return column(name)
        return f"({formula(name.formula)})" if name.is_named or name.formula.is_truth else formula(name.formula)

    def formula(part: Formula) -> str:
        if isinstance(part, Either):
            return " OR ".join(format_sql(way, column) for way in part.ways) or "1 = 0"
        assert isinstance(part, Expression)
        return part.sql(cell)

    def test(condition: Condition) -> str:
        name, op, values = condition.column, condition.op, list(map(sql_value, condition.values))
        if isinstance(name, Derived) and name.formula.is_truth:
            passing = [truth for truth in (True, False) if implies([Condition(name, "==", truth)], condition)]
            if passing == [True]:
                return cell(name) if isinstance(name.formula, Either) else formula(name.formula)
            return f"{cell(name)} IS NOT TRUE" if passing == [False] else f"1 = {int(bool(passing))}"
        if op in ("is missing", "is present"):
            return f"{cell(name)} IS {'NULL' if op == 'is missing' else 'NOT NULL'}"
        if op not in _ONE_VALUE:
            return f"{cell(name)} {SQL_OPERATORS.get(op, op)} {values[0]}"
        return f"{cell(name)} {op.upper()} ({', '.join(values)})" if values else f"1 = {int(op == 'not in')}"

    parts: list[str] = []
    for place, condition in enumerate(conditions):
        text, earlier = test(dataclasses.replace(condition, or_missing=False)), conditions[place - 1]
        if place and is_range(earlier, condition) and (earlier.op, condition.op) == (">=", "<="):
            parts.pop()
            text = f"{cell(condition.column)} BETWEEN {sql_value(earlier.value)} AND {sql_value(condition.value)}"
        parts.append(f"({text} OR {cell(condition.column)} IS NULL)" if condition.or_missing else text)
    return " AND ".join(parts) or "1 = 1"
