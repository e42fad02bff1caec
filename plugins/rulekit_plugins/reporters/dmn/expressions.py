"""Columns, formulas and conditions as FEEL expressions.

FEEL makes null of arithmetic on null, of a division by zero, and of whether null is below something. But null equals
null and differs from all else, so `=` and `!=` need a guard.
"""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import rulekit
from rulekit import Condition, InputError
from rulekit.helpers import (
    Calculator,
    Cell,
    Constant,
    Derived,
    Like,
    derived_columns,
    feel_name,
    format_amount,
    format_literal,
    free_name,
    implies,
    portable,
    stored_conditions,
)

_SECOND = 1_000_000  # a formula has dates and durations in microseconds
_DAY = 86_400 * _SECOND
_LONGEST = 100_000  # characters of a formula. Each COALESCE inside another doubles them
_TYPES = {"text": "string", "month": "string", "quarter": "string", "duration": "number"}
_FUNCTIONS = ("abs", "floor", "contains", "matches", "starts with", "ends with", "lower case")  # that formulas call
_OR, _AND, _COMPARISON, _SUM, _PRODUCT, _WHOLE = range(6)
_BINDINGS = {"+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT}


class Term(NamedTuple):
    text: str
    binding: int = _WHOLE
    """How tightly it holds together without brackets."""
    is_constant: bool = False
    as_divisor: "Term | None" = None
    """The same without its guard against zero, which a division does not need."""

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


class Expressions(Calculator[Term]):
    """`names` has the FEEL name of each stored column that the rules test, and `kinds` its kind."""

    def __init__(self, rules: rulekit.RuleSet, table: rulekit.Table) -> None:
        self.readings, used = rules.tested, rules.conditions_used()
        self.kinds: dict[str, str] = {name: reading.kind for name, reading in self.readings.items()}
        timed = {each.column for each in stored_conditions(used) if any("T" in str(value) for value in each.values)}
        for name, reading in self.readings.items():
            if reading.kind == "date" and (name in timed or np.nansum(table.column(name).data % _DAY)):
                self.kinds[name] = "date and time"
        self.names = self._names(has_formulas=bool(derived_columns(used)))

    def _names(self, has_formulas: bool) -> dict[str, str]:
        """No name may hide a function that is called. Nor may a-b be one where a formula could take b from a."""
        taken = {word for kind in self.kinds.values() for word in kind.split() if word in ("date", "time")}
        if has_formulas:
            taken.update(_FUNCTIONS)
            taken.update(name for name in self.readings if "-" in name and name.split("-")[0] in self.readings)
        spelled_first = sorted(self.readings, key=lambda name: feel_name(name) != name)
        return {name: free_name(feel_name(name), taken) for name in spelled_first}

    def type_name(self, name: str) -> str:
        kind = self.kinds.get(name, "number")
        return _TYPES.get(kind, kind)

    def column(self, name: str) -> Term:
        """Stored or derived. The codes that stand for a missing cell become null."""
        if isinstance(name, Derived):
            return self.worked_out(name)
        own, reading = self.names[name], self.readings[name]
        by_kind: dict[str, Sequence[rulekit.Value]] = {"text": reading.missing, "number": reading.missing_numbers}
        codes = by_kind.get(reading.kind, ())
        if not codes:
            return Term(own)
        return Term(f"(if {own} in ({', '.join(map(format_literal, codes))}) then null else {own})")

    def plain(self, condition: Condition) -> Condition:
        """The same test with no order of text or of truths, which FEEL does not have, and durations in seconds."""
        name = condition.column
        if isinstance(name, Derived):
            return condition
        if self.kinds[name] == "boolean" and condition.op in ("<", "<=", ">", ">="):
            return Condition(name, "in", _passing_truths(condition), condition.or_missing)
        return portable(condition, self.readings[name])

    def test(self, condition: Condition) -> Term:
        """True on the rows that meet it, and false or null on the others."""
        condition = self.plain(condition)
        name, op, cell = condition.column, condition.op, self.column(condition.column)
        if isinstance(name, Derived) and name.formula.is_truth:
            passing = _passing_truths(condition)
            if len(passing) != 1:
                return Term(format_literal(bool(passing)))
            return cell if passing == [True] else _compared(cell, "!=", Term("true"))
        values = [Term(format_literal(value, self.kinds.get(name, "number"))) for value in condition.values]
        among = Term(f"{cell.within(_SUM)} in ({', '.join(each.text for each in values)})", _COMPARISON)
        missing, present = (_compared(cell, sign, Term("null")) for sign in ("=", "!="))
        if not values:
            test = {"is missing": missing, "is present": present}.get(op, Term(format_literal(op == "not in")))
        elif op in ("in", "not in"):
            test = among if op == "in" else Term(f"not({among.text})")
        else:
            test = _compared(cell, op, values[0])
        if op in ("!=", "not in"):
            return test if condition.or_missing else _joined("and", [present, test])
        return _joined("or", [missing, test]) if condition.or_missing else test

    def either(self, ways: Sequence[Sequence[Condition]]) -> Term:
        return _joined("or", [_joined("and", list(map(self.test, way))) for way in ways])

    def kind(self, name: str) -> str | None:
        reading = self.readings[name]
        return None if reading.kind == "text" and reading.values == () else reading.kind

    def amount(self, name: str) -> Term:
        cell, kind = self.column(name), self.kinds[name]
        if kind == "boolean":
            return Term(f"(if {cell.text} = null then null else if {cell.text} then 1 else 0)")
        if kind == "date":
            return Term(f'({cell.text} - date("1970-01-01")).days * {_DAY}', _PRODUCT)
        if kind == "date and time":
            clock = f"{cell.text}.hour * 3600 + {cell.text}.minute * 60 + {cell.text}.second"
            return Term(f'(date({cell.text}) - date("1970-01-01")).days * {_DAY} + ({clock}) * {_SECOND}', _SUM)
        if kind in ("time", "month", "quarter"):
            raise InputError(f"{name!r} holds {kind}s, which a decision table cannot compute with.")
        return Term(f"{cell.text} * {_SECOND}", _PRODUCT) if kind == "duration" else cell

    def constant(self, number: float) -> Term:
        return Term(format_amount(number), _WHOLE if number >= 0 else _SUM, is_constant=True)

    def apply(self, function: str, *arguments: Term) -> Term:
        first, last = arguments[0], arguments[-1]
        _check_length(*arguments)
        if function in ("abs", "floor"):
            return Term(f"{function}({first.text})")
        if function == "coalesce":
            return functools.reduce(_unless_null, arguments)
        if function == "nullif":
            text = f"(if {_compared(first, '=', last).text} then null else {first.text})"
            return Term(text, as_divisor=first if last.text == "0" else None)
        if function not in _BINDINGS:
            return _guarded(first, function, last)
        binding, last = _BINDINGS[function], (last.as_divisor or last) if function == "/" else last
        return Term(f"{first.within(binding)} {function} {last.within(binding + 1)}", binding)

    def compare_texts(self, op: str, left: Cell | Constant, right: Cell | Constant) -> Term:
        return _guarded(self._text(left), op, self._text(right))

    def like(self, like: Like) -> Term:
        cell = self._text(Cell(like.name))
        subject = f"lower case({cell.text})" if like.ignores_case else cell.text
        shape = "".join(piece if piece in ("%", "_") else "a" for piece in like.pieces)
        letters = format_literal("".join(piece[1:] for piece in like.pieces))
        simple = {"a%": "starts with", "%a": "ends with", "%a%": "contains"}.get(re.sub("a+", "a", shape))
        if simple is not None:
            test = Term(f"{simple}({subject}, {letters})")
        elif set(shape) == {"a"}:
            test = Term(f"{subject} = {letters}", _COMPARISON)
        else:
            test = Term(f'matches({subject}, {format_literal(like.regex.removeprefix("(?s)"))}, "s")')
        present = _compared(cell, "!=", Term("null"))
        return _joined("and", [present, Term(f"not({test.text})") if like.is_negated else test])

    def _text(self, part: Cell | Constant) -> Term:
        if isinstance(part, Constant):
            return Term(format_literal(part.value, "text"), is_constant=True)
        if self.kinds.get(part.name) != "text":
            raise InputError(f"{part.name!r} holds no text, and a decision table cannot compare it as text.")
        return self.column(part.name)


def _passing_truths(condition: Condition) -> list[bool]:
    return [truth for truth in (True, False) if implies([Condition(condition.column, "==", truth)], condition)]


def _compared(left: Term, op: str, right: Term) -> Term:
    return Term(f"{left.within(_SUM)} {'=' if op == '==' else op} {right.within(_SUM)}", _COMPARISON)


def _guarded(left: Term, op: str, right: Term) -> Term:
    """A comparison that is not true if either side is null."""
    sides = [each for each in (left, right) if op in ("==", "!=") and not each.is_constant]
    return _joined("and", [*(_compared(each, "!=", Term("null")) for each in sides), _compared(left, op, right)])


def _joined(word: str, terms: Sequence[Term]) -> Term:
    if len(terms) <= 1:
        return terms[0] if terms else Term(format_literal(word == "and"))
    return Term(f" {word} ".join(each.within(_COMPARISON) for each in terms), _AND if word == "and" else _OR)


def _unless_null(known: Term, other: Term) -> Term:
    _check_length(known, other)
    return Term(f"(if {known.within(_SUM)} = null then {other.text} else {known.text})")


def _check_length(*terms: Term) -> None:
    if sum(len(each.text) for each in terms) > _LONGEST:
        raise InputError(f"in FEEL it would be past the limit of {_LONGEST:,} characters.")
