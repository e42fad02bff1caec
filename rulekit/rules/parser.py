"""Reading `IF ... THEN ...` text. It is parsed into structure, and never evaluated."""

import functools
import json
import re
from typing import NoReturn

from rulekit.errors import InputError
from rulekit.rules.condition import FLIPPED, ORDERINGS, Condition, canonical
from rulekit.rules.derived import MOST_BRACKETS, Derived, Formula
from rulekit.rules.formulas import Either, any_of, formula_of, holds
from rulekit.rules.rule import Rule
from rulekit.rules.words import NUMBER
from rulekit.values import Value

_OPERATORS = {"=": "==", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">=", "=<": "<=", "=>": ">="}
_OPERATOR = r"==|!=|<>|<=|>=|=<(?=\s)|=>(?=\s)|[=<>≤≥≠]"
_ROWS = r"rows\s*\{"  # a list's training rows follow its class
END = rf"\s+(?:and|then|or|or_missing)(?:\s|$)|\s+(?:#|{_ROWS})|\s*$"
_AFTER_AN_ITEM = re.compile(r"\s+(?:and|then)(?:\s|$)|\s+#|\s*$", re.IGNORECASE)
_WORD_TESTS = r"not\s+in(?=\s*[{\[(])|in(?=\s*[{\[(])|is\s+missing\b|is\s+present\b|is\s+not\s+missing\b"
# Bare text runs up to whatever must come next, so it may hold spaces.
BARE_NAME = rf"[^\s<>=!≤≥≠].*?(?=\s*(?:{_OPERATOR})|\s+(?:{_WORD_TESTS})|{END})"
_BARE_VALUE = rf"(?!(?:and|then)\s)\S.*?(?={END})"
_BARE_MEMBER = r"[^,}\])\s][^,}\])]*?(?=\s*[,}\])])"
_QUOTED = r'"(?:[^"\\]|\\.)*"' r"|'[^']*'|“[^”]*”|\N{LEFT SINGLE QUOTATION MARK}.*?\N{RIGHT SINGLE QUOTATION MARK}"
# SQL between square brackets. One word alone there is no formula, and so is part of a name.
_FORMULA = r"""\[(?![\w ]*\])(?:'[^']*+'|"[^"]*+"|[^\]'"])*+\](?=\s*(?:[<>=!≤≥≠)#]|$)|\s+(?:and|or|then|not|in|is)\b)"""


@functools.lru_cache  # a long file asks for a few patterns millions of times, and `re` is slow to recall them
def _after_spaces(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\s*+({pattern})", re.IGNORECASE)


class Phrase:
    """Text that is read from left to right."""

    def __init__(self, text: str) -> None:
        self.text, self.position = text, 0

    def take(self, pattern: str) -> str | None:
        found = _after_spaces(pattern).match(self.text, self.position)
        if found is None:
            return None
        self.position = found.end()
        return found.group(1)

    def fail(self, expected: str) -> NoReturn:
        rest = self.text[self.position :].strip()
        raise InputError(f"expected {expected} at {rest[:40]!r}." if rest else f"expected {expected} at the end.")

    def need(self, pattern: str, expected: str) -> str:
        found = self.take(pattern)
        return self.fail(expected) if found is None else found

    def finish(self) -> None:
        self.need(r"#.*|$", "AND, or the end of the line,")

    def word(self, bare: str, expected: str) -> tuple[str, Value]:
        """The next quoted or bare text, as a name and as a value."""
        if (quoted := self.take(_QUOTED)) is not None:
            try:
                text: str = json.loads(quoted, strict=False) if quoted[0] == '"' else quoted[1:-1]
            except ValueError:
                raise InputError(f"write a backslash as \\\\ in {quoted}.") from None
            return text, text
        text = self.need(rf"""(?!["']){bare}""", expected)
        if NUMBER.fullmatch(text):
            return text, int(text) if text.lstrip("+-").isdigit() else float(text)
        return text, {"true": True, "false": False}.get(text.lower(), text)

    def value(self, bracketed: bool = False) -> Value:
        start = self.position
        text, value = self.word(rf"[^)]+?(?=\s*\)|{END})" if bracketed else _BARE_VALUE, "a value")
        if self.text[start : self.position].strip() == text and re.search(rf"[\s&,;].*(?:{_OPERATOR})", text):
            self.position = start
            self.fail("one value, then AND or THEN,")
        return value

    def conditions(self, depth: int = 0) -> list[Condition]:
        """Joined by AND and OR, of which AND binds more tightly. `depth` counts the brackets around them."""
        ways = [self._all_of(depth)]
        while self.take(r"or\b"):
            ways.append(self._all_of(depth))
        if len(ways) == 1:
            return ways[0]
        if any(condition.is_item for way in ways for condition in way):
            raise InputError("OR joins tests of columns, and not items. Write two rules.")
        return list(any_of(ways))

    def _all_of(self, depth: int) -> list[Condition]:
        if self.take(r"true(?=\s+then\b|\s*$|\s*\))"):
            return []
        found = self.condition(depth)
        while self.take(r"and\b"):
            found += self.condition(depth)
        return found

    def condition(self, depth: int = 0) -> list[Condition]:
        if self.take(r"\(\s*false\s*\)"):
            return [holds(Either(()))]
        if self.take(r"\("):
            if depth >= MOST_BRACKETS:
                raise InputError(f"brackets nest deeper than the limit of {MOST_BRACKETS} levels.")
            found = self.conditions(depth + 1)
            self.need(r"\)", "a closing bracket")
            return found
        name, low = self.column()
        if isinstance(name, Derived) and name.formula.is_truth and self.take(f"(?={_OPERATOR}|{_WORD_TESTS})") is None:
            return [holds(name.formula)]
        if not depth and not isinstance(name, Derived) and _AFTER_AN_ITEM.match(self.text, self.position):
            return [Condition.item(name)]
        tests: list[tuple[str, object]] = []
        if words := self.take(_WORD_TESTS):
            op = " ".join(words.lower().split()).replace("not missing", "present")
            tests.append((op, self.members() if op.endswith("in") else None))
        else:
            op = self.operator()
            if op in ORDERINGS and (middle := self.range_middle()):
                tests.append((FLIPPED[op], low))
                name, op = middle, self.operator()
            tests.append((op, self.value(bracketed=depth > 0)))
        or_missing = self.take(rf"or[\s_]+missing(?=\s*\)|{END})") is not None
        return [Condition(name, op, value, or_missing) for op, value in tests]

    def column(self) -> tuple[str, Value]:
        """As `word`, but it may be a formula."""
        if (bracketed := self.take(_FORMULA)) is None:
            return self.word(BARE_NAME, "a column")
        from rulekit.rules.sql import parse_formula  # which loads sqlglot

        name = Derived(parse_formula(bracketed[1:-1]))
        return name, name

    def formula(self) -> Formula:
        """One between square brackets, or conditions."""
        start = self.position
        if isinstance(name := self.column()[0], Derived) and self.take(r"(?=#|$)") is not None:
            return name.formula
        self.position = start
        return formula_of(canonical(self.conditions()))

    def operator(self) -> str:
        symbol = self.need(_OPERATOR, "an operator such as =, != or <=")
        return _OPERATORS.get(symbol, symbol)

    def range_middle(self) -> str | None:
        """The column of `low < column <= high`, if that is what follows."""
        start = self.position
        if self.take(rf"(?=(?:{_FORMULA}|{_QUOTED}|(?:(?!{END})[^<>=≤≥\"'])+)\s*[<>≤≥])") is not None:
            return self.column()[0]
        self.position = start
        return None

    def members(self) -> list[Value]:
        self.need(r"[{\[(]", "{")
        members: list[Value] = []
        while not self.take(r"[}\])]"):
            if members:
                self.need(",", "a comma or }")
            members.append(self.word(_BARE_MEMBER, "a value or }")[1])
        return members

    def rule(self) -> Rule:
        self.need(r"(?:else\s+)?if\b", "IF")
        conditions = self.conditions()
        self.need(r"then\b", "AND or THEN")
        rule = Rule(conditions, self._all_of(0))
        self.need(rf"(?=#|$|{_ROWS})", "AND, or the end of the line,")
        return rule

    def outcome(self) -> tuple[str | None, Value]:
        """The target and its class, from `target = class` or from the class alone."""
        target = None
        if self.take(rf"(?=(?:{_QUOTED}|[^\"'<>=#]+)\s*=)") is not None:
            target = self.word(BARE_NAME, "the target")[0]
            self.need("==?", "=")
        return target, self.value()


def parse_conditions(text: str) -> tuple[Condition, ...]:
    """Read `age > 40 AND home = own`."""
    line = Phrase(text)
    conditions = line.conditions()
    line.finish()
    return canonical(conditions)
