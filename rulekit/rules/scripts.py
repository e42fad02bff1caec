"""The grammar that the text of every kind of model shares: statements, and the amounts and fields in them."""

import contextlib
import functools
import math
import re
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple, TypeVar

from rulekit.errors import InputError, listed
from rulekit.rules.condition import Condition, canonical
from rulekit.rules.parser import BARE_NAME, END, Phrase
from rulekit.rules.rule import Rule
from rulekit.rules.words import format_value
from rulekit.values import Value, plain_value

Found = TypeVar("Found")

NUMERAL = r"[-+\N{MINUS SIGN}]?\s*(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?"
BARE_WORD = r"[^\s,:=#\[\]{}]+"
_MOST_NESTING = 50
_IF_IN_A_LIST = re.compile(r"\s*(else\s+)?if\b", re.IGNORECASE)
_HAS_AN_ID = re.compile(rf"""\s*(?:"(?:[^"\\]|\\.)*"|{BARE_WORD})\s*:\s*(?=(?:if|else)\s)""", re.IGNORECASE)
_OTHER_SPELLINGS = {"CUTOFF": "cut-?off", "ELSE": r"else\b(?!\s+if\b)"}


class Statement(Phrase):
    """One line of a text. Each method reads on from where the last one stopped."""

    def __init__(self, text: str, line_number: int = 1) -> None:
        super().__init__(text)
        self.line_number = line_number

    def number(self, expected: str = "a number") -> Decimal:
        number = Decimal("".join(self.need(NUMERAL, expected).split()).replace("\N{MINUS SIGN}", "-"))
        if math.isinf(float(number)):
            raise InputError("that number is too large.")
        return number

    def name(self, expected: str = "the target") -> str:
        """The name of a column."""
        return self.word(BARE_NAME, expected)[0]

    def rivals(self) -> tuple[Value, Value]:
        """The positive class and the other, from `= yes AGAINST no`."""
        self.need("==?", "= and the positive class")
        positive = self.word(rf"\S.*?(?=\s+against\s|{END})", "the positive class")[1]
        self.need(r"against\b", "AGAINST and the other class")
        return positive, self.value()

    def fields(self) -> dict[str, Any]:
        """`name = datum`, once or more with commas between."""
        fields: dict[str, Any] = {}
        while not fields or self.take(","):
            name = self.word(BARE_WORD, "the name of a field")[0]
            if name in fields:
                raise InputError(f"{name!r} is given twice.")
            self.need("=", f"= after {name!r}")
            fields[name] = self.datum()
        return fields

    def datum(self, depth: int = 0) -> Any:
        """A value, `null`, a list as `[a, b]`, or a mapping as `{a: 1, b: 2}`."""
        if depth > _MOST_NESTING:
            raise InputError(f"brackets nest deeper than the limit of {_MOST_NESTING} levels.")
        if self.take(r"\["):
            return [self.datum(depth + 1) for _ in self._until(r"\]", "]")]
        if self.take(r"\{"):
            return {self._key(): self.datum(depth + 1) for _ in self._until(r"\}", "}")}
        return None if self.take(rf"null(?!{BARE_WORD})") else self.word(BARE_WORD, "a value")[1]

    def _key(self) -> Value:
        key = self.word(BARE_WORD, "a name")[1]
        self.need(":", f"a colon after {key!r}")
        return key

    def _until(self, closing: str, shown: str) -> Iterator[None]:
        is_first = True
        while not self.take(closing):
            if not is_first:
                self.need(",", f"a comma or {shown}")
            is_first = False
            yield


class RuleLines(NamedTuple):
    """The rules of a text. Until a kind of model gives them their THENs, each says only that the target is present."""

    rules: list[Rule]
    outcomes: list[Any]


class Script:
    """The statements of a text, but for comments. A kind of model takes those that it knows, in any order.

    Each `read` is given a statement just after its keyword, and must read the rest. An error names the line.
    """

    def __init__(self, text: str) -> None:
        lines = enumerate(re.split(r"\r\n?|\n", text), 1)
        self._unread = [Statement(line, number) for number, line in lines if line.strip()[:1] not in ("", "#")]
        self.ids: list[str | None] = []
        """The id before each IF, if it has one."""
        self.default_id: str | None = None
        for line in self._unread:
            self._take_id(line)
        self._keywords: list[str] = []
        self._last_line: int | None = None  # that of ELSE, once it has been read
        self.about = dict(self.statements("ABOUT", _read_about))
        """The attributes that lines of ABOUT give, by the rule's id or number."""

    def opens_with(self, keyword: str) -> bool:
        """Whether the first statement that is still unread does."""
        return bool(self._unread) and _pattern(keyword).match(self._unread[0].text) is not None

    def has(self, keyword: str) -> bool:
        return any(map(_pattern(keyword).match, (each.text for each in self._unread)))

    def opening(self, keyword: str, read: Callable[[Statement], Found]) -> Found:
        """The first statement, which must have that keyword."""
        if not self.opens_with(keyword):
            raise InputError(f"this model must open with a line of {keyword}.")
        return self._take(keyword, read, most=1)[0]

    def statement(self, keyword: str, read: Callable[[Statement], Found]) -> Found | None:
        """The one statement with that keyword, if there is one."""
        self._keywords.append(keyword)
        return next(iter(self._take(keyword, read, most=1)), None)

    def statements(self, keyword: str, read: Callable[[Statement], Found], most: int | None = None) -> list[Found]:
        """Every statement with that keyword, or the first `most`."""
        return self._take(keyword, read, most)

    def rules(self, target: str, read: Callable[[Statement], Any]) -> RuleLines:
        """Every `IF ... THEN` above any ELSE. `read` is given what follows THEN."""
        any_then = Condition(target, "is present")

        def rule(line: Statement) -> tuple[Rule, Any]:
            conditions = canonical(line.conditions())
            line.need(r"then\b", "AND or THEN")
            return Rule(conditions, any_then), read(line)

        found = self._take("IF", rule)
        return RuleLines([each for each, _ in found], [outcome for _, outcome in found])

    def default(self, read: Callable[[Statement], Found]) -> Found:
        """The line of ELSE that ends a list. Ask for it before `rules`, which may then start with ELSE IF."""
        last = next((each for each in self._unread if _pattern("ELSE").match(each.text)), None)
        if last is None:
            raise InputError("a list must end with a line of ELSE.")
        self._last_line = last.line_number
        return self._take("ELSE", read, most=1)[0]

    def plain_rules(self, read: Callable[[Statement], Found]) -> list[Found]:
        """Every statement above any ELSE. `read` is given the whole of it."""
        lines = [each for each in self._unread if not self._is_too_late(each)]
        self._unread = self._unread[len(lines) :]
        return [_read(line, read) for line in lines]

    def finish(self) -> None:
        """Refuse any statement that has not been read."""
        for line in self._unread[:1]:
            with _naming(line):
                if self._is_too_late(line):
                    raise InputError("nothing may follow ELSE.")
                others = f", or one line of {' or '.join(self._keywords)}" if self._keywords else ""
                others = f", or one line each of {listed(self._keywords)}" if self._keywords[2:] else others
                line.fail(("IF" if self._last_line is None else "IF or ELSE") + others)

    def _take_id(self, line: Statement) -> None:
        name = None
        if label := _HAS_AN_ID.match(line.text):
            with _naming(line):
                name = line.word(BARE_WORD, "an id")[0]
            line.text, line.position = line.text[label.end() :], 0
        if _IF_IN_A_LIST.match(line.text):
            self.ids.append(name)
        elif name is not None:
            self.default_id = name

    def _is_too_late(self, line: Statement) -> bool:
        return self._last_line is not None and line.line_number > self._last_line

    def _take(self, keyword: str, read: Callable[[Statement], Found], most: int | None = None) -> list[Found]:
        is_in_list = keyword == "IF" and self._last_line is not None
        pattern = _IF_IN_A_LIST if is_in_list else _pattern(keyword)
        found: list[Found] = []
        rest = []
        for line in self._unread:
            start = pattern.match(line.text)
            if start is None or len(found) == most or (is_in_list and self._is_too_late(line)):
                rest.append(line)
            else:
                line.position = start.end()
                found.append(_read(line, read))
        self._unread = rest
        return found


def _read_about(line: Statement) -> tuple[str, dict[str, Value]]:
    name = line.word(BARE_WORD, "a rule's id")[0]
    line.need(r"with\b", "WITH and the rule's attributes")
    return name, {key: plain_value(value) for key, value in line.fields().items()}


def format_datum(datum: Any) -> str:
    """What JSON can hold, as `Statement.datum` reads it."""
    if isinstance(datum, Mapping):
        return "{" + ", ".join(f"{format_value(key)}: {format_datum(each)}" for key, each in datum.items()) + "}"
    if isinstance(datum, list | tuple):
        return f"[{', '.join(map(format_datum, datum))}]"
    if datum is None:
        return "null"
    if isinstance(datum, str) and datum.lower() == "null":
        return f'"{datum}"'
    return format_value(datum)


def format_fields(fields: Mapping[str, Any]) -> str:
    """As `Statement.fields` reads them."""
    return ", ".join(f"{format_value(name)} = {format_datum(datum)}" for name, datum in fields.items())


def format_rivals(target: str, positive: Value, negative: Value) -> str:
    """As `Statement.name` and `rivals` read them."""
    return f"{Condition(target, '==', positive)} AGAINST {format_value(negative)}"


@functools.cache
def _pattern(keyword: str) -> re.Pattern[str]:
    words = _OTHER_SPELLINGS.get(keyword) or r"\s+".join(map(re.escape, keyword.split()))
    return re.compile(rf"\s*{words}\b", re.IGNORECASE)


@contextlib.contextmanager
def _naming(line: Statement) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"line {line.line_number}: {error}") from None


def _read(line: Statement, read: Callable[[Statement], Found]) -> Found:
    with _naming(line):
        found = read(line)
        line.need(r"#.*|$", "the end of the line")
    return found
