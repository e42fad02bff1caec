"""The kinds of formula, and ways to go through all that some conditions rest on."""

import abc
import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, TypeAlias

from rulekit.errors import InputError
from rulekit.rules.condition import OPPOSITE, Condition, canonical, format_conditions
from rulekit.rules.derived import MOST_BRACKETS, Derived, Formula
from rulekit.rules.words import SQL_OPERATORS, sql_name, sql_value
from rulekit.values import Value

Way: TypeAlias = tuple[Condition, ...]
"""Canonical conditions that must all hold."""
Fit: TypeAlias = Callable[[Condition], Condition]

OPERATORS = ("+", "-", "*", "/")
_MOST_PARTS = 20_000  # more than a condition of the greatest length can hold
_GIVEN_KINDS = {"*": "number", "/": "number", "abs": "number", "days": "date"}  # the others take several kinds


class Expression(Formula):
    """A formula that is written in SQL, between square brackets."""

    @property
    def text(self) -> str:
        return f"[{self.sql(sql_name)}]"

    @abc.abstractmethod
    def sql(self, column: Callable[[str], str]) -> str:
        """As a person would write it, and as it is read back. `column` writes a name."""


@dataclass(frozen=True)
class Cell(Expression):
    name: str

    def sql(self, column: Callable[[str], str]) -> str:
        return column(self.name)


@dataclass(frozen=True)
class Constant(Expression):
    """A date is its text."""

    value: Value

    def sql(self, column: Callable[[str], str]) -> str:
        return sql_value(self.value)


@dataclass(frozen=True)
class Call(Expression):
    """`function` is one of `OPERATORS`, `abs`, `coalesce`, `nullif`, or `days` from one date to another.

    Division by zero gives a missing cell. A date less a date is a number of days, and days can be added to a date.
    """

    function: str
    arguments: tuple[Expression, ...]

    def sql(self, column: Callable[[str], str]) -> str:
        parts = [each.sql(column) for each in self.arguments]
        if self.function not in OPERATORS:
            opening = "DATEDIFF('day', " if self.function == "days" else f"{self.function.upper()}("
            return f"{opening}{', '.join(parts)})"
        own, (left, right) = _binding(self), map(_binding, self.arguments)
        sides = f"({parts[0]})" if left < own else parts[0], f"({parts[1]})" if right <= own else parts[1]
        return f" {self.function} ".join(sides)


def _binding(part: Expression) -> int:
    """How tightly it holds together without brackets."""
    return {"+": 0, "-": 0, "*": 1, "/": 1}.get(part.function, 2) if isinstance(part, Call) else 2


@dataclass(frozen=True)
class Comparison(Expression):
    """`op` is `==`, `!=` or an ordering. Text is in the order of its character codes."""

    is_truth: ClassVar[bool] = True
    op: str
    left: Expression
    right: Expression

    def sql(self, column: Callable[[str], str]) -> str:
        return f"{self.left.sql(column)} {SQL_OPERATORS.get(self.op, self.op)} {self.right.sql(column)}"


@dataclass(frozen=True)
class Like(Expression):
    """In `pattern`, % stands for any text and _ for any one character, unless a backslash comes before it."""

    is_truth: ClassVar[bool] = True
    name: str
    pattern: str
    ignores_case: bool = False
    is_negated: bool = False

    def sql(self, column: Callable[[str], str]) -> str:
        word = f"{'NOT ' * self.is_negated}{'I' * self.ignores_case}LIKE"
        escape = " ESCAPE '\\'" if "\\" in self.pattern else ""
        return f"{column(self.name)} {word} {sql_value(self.pattern)}{escape}"

    @cached_property
    def pieces(self) -> list[str]:
        """Those of the pattern: `%`, `_`, or a backslash and the character that is meant as it is."""
        found = re.findall(r"\\?.", self.pattern.lower() if self.ignores_case else self.pattern, re.DOTALL)
        return [piece if piece in ("%", "_") else "\\" + piece[-1] for piece in found]

    @property
    def regex(self) -> str:
        """For a whole cell, in a form that all engines share. With `ignores_case`, for the cell in lower case."""
        wildcards = {"%": ".*", "_": "."}
        parts = (
            wildcards.get(piece) or (piece if piece[1] in r"\.^$*+?()[]{}|" else piece[1]) for piece in self.pieces
        )
        return f"(?s)^{''.join(parts)}$"


@dataclass(frozen=True)
class Either(Formula):
    """True if any of its ways holds."""

    is_truth: ClassVar[bool] = True
    ways: tuple[Way, ...]

    @property
    def text(self) -> str:
        return f"({' OR '.join(map(format_conditions, self.ways)) or 'FALSE'})"


def holds(formula: Formula) -> Condition:
    """The condition that a formula is true."""
    return Condition(Derived(formula), "==", True)


def any_of(ways: Iterable[Iterable[Condition]]) -> Way:
    """Conditions that hold just where one of the ways does. They need a formula only if nothing plainer says it."""
    flattened: list[Way] = []
    for way in map(canonical, ways):
        inner = way[0].truth if len(way) == 1 else None
        flattened += inner.ways if isinstance(inner, Either) else [way]
    joined = joined_ways(flattened)
    return joined[0] if len(joined) == 1 else (holds(Either(tuple(joined))),)


def all_of(ways: Iterable[Iterable[Condition]]) -> Way:
    return canonical(condition for way in ways for condition in way)


def complement(way: Way) -> Way:
    """Conditions that hold on all other rows, those with missing cells included."""

    def failed(condition: Condition) -> Way:
        if isinstance(formula := condition.truth, Either):
            return all_of(map(complement, formula.ways))
        name = condition.column
        if isinstance(name, Derived) and name.formula.is_truth and condition.op == "==":
            return (Condition(name, "==", not condition.value),)
        return (Condition(name, OPPOSITE[condition.op], condition.value, not condition.accepts_missing),)

    return any_of(map(failed, way))


def joined_ways(ways: Iterable[Way]) -> list[Way]:
    """Tests of one column join where a condition can say both, as in `x in {1, 2} OR missing`."""
    result: list[Way] = []
    places: dict[str, list[int]] = {}  # of the ways that test a column alone
    for way in dict.fromkeys(ways):
        if not way:
            return [()]
        alone = places.setdefault(way[0].column, []) if way[0].column == way[-1].column else []
        for place in alone:
            if joined := _joined(result[place], way) or _joined(way, result[place]):
                result[place] = joined
                break
        else:
            alone.append(len(result))
            result.append(way)
    return result


def _joined(way: Way, other: Way) -> Way | None:
    first, second = way[0], other[0]
    if len(other) == 1 and second.op == "is missing":
        return tuple(Condition(each.column, each.op, each.value, or_missing=True) for each in way)
    if len(way) == len(other) == 1 and {first.op, second.op} <= {"==", "in"}:
        return (Condition(first.column, "in", first.values + second.values, first.or_missing or second.or_missing),)
    return None


def formula_of(way: Way) -> Formula:
    """One that is true where these conditions hold."""
    return (way[0].truth if len(way) == 1 else None) or Either((way,))


# What conditions rest on


def cells_of(formula: Formula, kind: str | None = None) -> Iterator[tuple[str, str | None]]:
    """Each column whose cells a formula computes with, and the kind that it must be, if only one will do."""
    match formula:
        case Cell(name):
            yield name, kind
        case Like(name):
            yield name, "text"
        case Comparison(_, left, right):
            for side, other in ((left, right), (right, left)):
                is_against_text = isinstance(other, Constant) and isinstance(side, Cell)
                yield from cells_of(side, "text" if is_against_text else None)
        case Call(function, arguments):
            for each in arguments:
                yield from cells_of(each, _GIVEN_KINDS.get(function))


def inner_conditions(formula: Formula) -> Iterator[Condition]:
    """Those of an OR, and one that only names each column which is computed with."""
    if isinstance(formula, Either):
        yield from (condition for way in formula.ways for condition in way)
    else:
        yield from (Condition(name, "is present") for name, _ in cells_of(formula))


def unfolded(conditions: Iterable[Condition]) -> Iterator[Condition]:
    """Each condition, after the `inner_conditions` of its formula and theirs."""
    seen: set[Derived] = set()

    def visit(some: Iterable[Condition]) -> Iterator[Condition]:
        for condition in some:
            if isinstance(name := condition.column, Derived) and name not in seen:
                seen.add(name)
                yield from visit(inner_conditions(name.formula))
            yield condition

    return visit(conditions)


def stored_conditions(conditions: Iterable[Condition]) -> list[Condition]:
    """Those of `unfolded` that are on a column which rows must have."""
    return [each for each in unfolded(conditions) if not isinstance(each.column, Derived)]


def stored_names(names: Iterable[str]) -> list[str]:
    """The columns that rows must have for these, which may be derived. Each comes once."""
    found: dict[str, None] = {}
    for name in names:
        inner = stored_conditions(inner_conditions(name.formula)) if isinstance(name, Derived) else None
        found |= {name: None} if inner is None else dict.fromkeys(each.column for each in inner)
    return list(found)


def derived_columns(conditions: Iterable[Condition]) -> list[Derived]:
    """Each comes once, and after those that it is made from."""
    return list(dict.fromkeys(each.column for each in unfolded(conditions) if isinstance(each.column, Derived)))


def refitted(name: Derived, fit: Fit) -> Derived:
    """The column with each of its `inner_conditions` changed by `fit`. It is the same object if none changes."""
    is_changed = False

    def fitted(condition: Condition) -> Condition:
        nonlocal is_changed
        new = fit(condition)
        has_another_formula = isinstance(new.column, Derived) and new.column is not condition.column
        is_changed |= has_another_formula or new != condition
        return new

    def renamed(column: str) -> str:
        return fitted(Condition(column, "is present")).column

    def rewritten(part: Expression) -> Expression:
        match part:
            case Cell() | Like():
                return dataclasses.replace(part, name=renamed(part.name))
            case Call(function, arguments):
                return Call(function, tuple(map(rewritten, arguments)))
            case Comparison(op, left, right):
                return Comparison(op, rewritten(left), rewritten(right))
        return part

    formula = name.formula
    if isinstance(formula, Either):
        formula = Either(tuple(canonical(map(fitted, way)) for way in formula.ways))
    else:
        assert isinstance(formula, Expression)
        formula = rewritten(formula)
    return Derived(formula, str(name) if name.is_named else None) if is_changed else name


def with_formulas(conditions: Sequence[Condition], derived: Mapping[str, Derived]) -> list[Condition]:
    """The same conditions, in which each of these names has its formula."""

    def fit(condition: Condition) -> Condition:
        name = condition.column
        known = refitted(name, fit) if isinstance(name, Derived) else derived.get(name, name)
        return condition if known is name else dataclasses.replace(condition, column=known)

    return list(map(fit, conditions))


def named_column(name: str, formula: Formula, earlier: Mapping[str, Derived]) -> Derived:
    """Its formula may use the `earlier` ones."""
    (condition,) = with_formulas([Condition(Derived(formula, name), "is present")], earlier)
    assert isinstance(condition.column, Derived)
    _check_size(condition.column)
    return condition.column


def _check_size(name: Derived) -> None:
    """One that uses another twice is twice its size, so a few lines could ask for years of work."""
    waiting, parts = [(name, 0)], 0
    while waiting:
        column, depth = waiting.pop()
        inner = [each.column for each in inner_conditions(column.formula)]
        parts += len(inner)
        if parts > _MOST_PARTS or depth > 2 * MOST_BRACKETS:
            raise InputError(
                f"with the formulas that it uses, it is past the limit of {_MOST_PARTS:,} columns and tests, or of "
                f"{2 * MOST_BRACKETS} levels."
            )
        waiting += [(each, depth + 1) for each in inner if isinstance(each, Derived)]
