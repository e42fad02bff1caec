"""The cells of a decision table, which are DMN's simple tests: `< 25`, `[18..30]`, `"a","b"`, `not("a")` and `-`.

As in DMN, a missing cell fails every test but `-`, `null` and one that it differs from some values.
"""

import json
import re
from collections.abc import Callable, Sequence

from rulekit.errors import InputError
from rulekit.reading.options import spelled_as_in
from rulekit.rules.condition import (
    OPPOSITE,
    ORDERINGS,
    SORTS_AS_TEXT,
    Condition,
    canonical,
    format_conditions,
    is_range,
)
from rulekit.rules.formulas import Cell, Comparison, Constant, Either, Way, any_of, holds
from rulekit.rules.parser import Phrase
from rulekit.rules.sql import check_length
from rulekit.rules.words import format_amount
from rulekit.values import Value

ANYTHING = "-"
_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]?\d{1,3})?"
_TEXT = r""""(?:[^"\\]|\\.)*"|'[^']*\'"""
_ENDS = r"(?=\s*(?:$|,|\.\.|[\[\])]))"
_BARE = r"""[^\s,"'<>=!\[\]()](?:[^,"<>=\[\]()]*?)"""
_LOOKS_LIKE_A_TEST = re.compile(r"""-$|[<>"]|!=|[\[\](].*\.\.|not\s*\(""", re.IGNORECASE)


def looks_like_a_test(cell: str) -> bool:
    """Whether it has a sign that no plain remark would open with."""
    return _LOOKS_LIKE_A_TEST.match(cell.strip()) is not None


def parse_tests(column: str, text: str, takes_bare_text: bool = False) -> Way:
    """In DMN itself a bare word is a variable. In a sheet, people mean it as text."""
    check_length(len(text))
    if text.strip() in ("", ANYTHING):
        return ()
    phrase = _Tests(text.strip(), column, takes_bare_text)
    is_negated = phrase.take(r"not\s*\(") is not None
    tests = [phrase.test()]
    while phrase.take(","):
        tests.append(phrase.test())
    if is_negated:
        phrase.need(r"\)", "a closing bracket")
    phrase.need("$", "a comma, or the end of the cell,")
    if not is_negated:
        return any_of(map(_as_rules_test, tests))
    return canonical(each for test in tests for each in any_of(_as_rules_test([_opposite(end)]) for end in test))


def parse_literal(text: str) -> Value | None:
    """An output: a text in quotes, a number, true, false or null."""
    phrase = _Tests(text.strip() or "null", "", takes_bare_text=False)
    value = phrase.literal()
    phrase.need("$", "one text, number, true, false or null")
    return value


def parse_literals(text: str) -> list[Value | None]:
    """Several, between commas."""
    phrase = _Tests(text.strip(), "", takes_bare_text=False)
    values = [phrase.literal()]
    while phrase.take(","):
        values.append(phrase.literal())
    phrase.need("$", "a comma")
    return values


class _Tests(Phrase):
    def __init__(self, text: str, column: str, takes_bare_text: bool) -> None:
        super().__init__(text)
        self._column, self._takes_bare_text = column, takes_bare_text

    def test(self) -> list[Condition]:
        """One, or the two ends of a range."""
        if opening := self.take(r"[\[\](]"):
            low = self._bound(">=" if opening == "[" else ">")
            self.need(r"\.\.", "two dots")
            high = self.literal()
            closing = self.need(r"[\[\])]", "the end of the range")
            return [low, Condition(self._column, "<=" if closing == "]" else "<", high)]
        op = self.take(r"<=|>=|!=|<>|[<>=]")
        if op in ORDERINGS:
            return [self._bound(op)]
        value = self.literal()
        equal = Condition(self._column, "is missing") if value is None else Condition(self._column, "==", value)
        return [_opposite(equal) if op in ("!=", "<>") else equal]

    def _bound(self, op: str) -> Condition:
        start = self.position
        value = self.literal()
        is_bare = isinstance(value, str) and not re.search("[\"']", self.text[start : self.position])
        if value is None or (is_bare and not SORTS_AS_TEXT.match(str(value))):
            self.position = start
            self.fail("a number or a date")
        return Condition(self._column, op, value)

    def literal(self) -> Value | None:
        if self.take(r"(?:date\s+and\s+time|date|time)\s*\("):
            moment = self._text(self.need(_TEXT, "a date in quotes"))
            self.need(r"\)", "a closing bracket")
            return moment
        if (text := self.take(_TEXT)) is not None:
            return self._text(text)
        if (number := self.take(_NUMBER + _ENDS)) is not None:
            return int(number) if number.lstrip("+-").isdecimal() else float(number)
        if (word := self.take(rf"(?:true|false|null){_ENDS}")) is not None:
            return {"true": True, "false": False}.get(word.lower())
        start, bare = self.position, self.take(_BARE + _ENDS) if self._takes_bare_text else None
        if bare is None or re.fullmatch(rf"{_NUMBER}\s*(%|(-|to)\s*{_NUMBER})", bare):  # 5% or 18-30
            self.position = start
            self.fail("a text in quotes, a number, a range such as [18..30], true, false or null")
        return bare

    @staticmethod
    def _text(quoted: str) -> str:
        try:
            return str(json.loads(quoted.replace("\\'", "'"), strict=False)) if quoted[0] == '"' else quoted[1:-1]
        except ValueError:
            raise InputError(f"write a backslash as \\\\ in {quoted}.") from None


def _opposite(condition: Condition) -> Condition:
    """Whether null is below 5 is unknown, and so is the opposite. Whether it equals 5 is known."""
    return Condition(condition.column, OPPOSITE[condition.op], condition.value, or_missing=condition.op == "==")


def _as_rules_test(conditions: Sequence[Condition]) -> Way:
    """DMN orders text by its characters, and a condition does so only with dates and times."""

    def tested(each: Condition) -> Condition:
        is_on_text = each.op in ORDERINGS and isinstance(each.value, str) and not SORTS_AS_TEXT.match(each.value)
        return holds(Comparison(each.op, Cell(each.column), Constant(each.value))) if is_on_text else each

    return canonical(map(tested, conditions))


def format_literal(value: Value | None, kind: str | None = None) -> str:
    """`kind` is that of the column, by which a date is told from a text."""
    text = json.dumps(value, ensure_ascii=False)
    if isinstance(value, float):
        return format_amount(value)
    if kind in ("date", "time") and isinstance(value, str):
        return f"{'date and time' if 'T' in value else kind}({text})"
    return text


def format_tests(conditions: Sequence[Condition], kind: str | None = None) -> str:
    """Canonical conditions on one column, as one cell. It refuses those that no cell can say."""
    if not conditions:
        return ANYTHING
    first, last = conditions[0], conditions[-1]
    values = [", ".join(format_literal(value, kind) for value in each.values) for each in conditions]
    if len(conditions) == 1 and first.op in ("!=", "not in", "is present"):
        excluded = ", ".join(filter(None, [values[0], "" if first.or_missing else "null"]))
        return f"not({excluded})" if excluded else ANYTHING
    if len(conditions) == 1 and first.op in ORDERINGS:
        test = f"{first.op} {values[0]}"
    elif len(conditions) == 1 and (first.values or first.accepts_missing):
        test = values[0]
    elif len(conditions) == 2 and is_range(first, last):
        test = f"{'[' if first.op == '>=' else '('}{values[0]}..{values[1]}{']' if last.op == '<=' else ')'}"
    else:
        raise InputError(f"one cell of a decision table cannot say {format_conditions(conditions)}.")
    return ", ".join(filter(None, [test, "null" if first.accepts_missing else ""]))


def cells_for(
    conditions: Way, columns: Sequence[str], kinds: Callable[[str], str | None] = lambda _: None
) -> list[str]:
    """A rule as a cell under each of `columns`, which may be in another letter case."""
    by_column: dict[str, list[list[Condition]]] = {name: [] for name in columns}
    for condition in conditions:
        ways = condition.truth.ways if isinstance(condition.truth, Either) else ((condition,),)
        names = {spelled_as_in(columns, each.column) for way in ways for each in way}
        if len(names) != 1 or not names <= by_column.keys():
            raise InputError(f"the decision table has no column for {condition}. Add one, or write a sheet of rules.")
        known = by_column[names.pop()]
        known[:] = [[*earlier, *way] for earlier in known or [[]] for way in ways]
    return [
        ", ".join(format_tests(canonical(way), kinds(name)) for way in by_column[name]) or ANYTHING for name in columns
    ]
