"""FEEL, the language of DMN, so far as a decision table needs it.

Its cells are simple tests: `< 25`, `[18..30]`, `"a","b"`, `not("a")` and `-`. A missing cell fails every test but `-`,
`null` and one that it differs from some values. Its inputs are names or formulas, which are read by way of SQL.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from sqlglot import exp

from rulekit.errors import InputError
from rulekit.reading.number_text import TRUTH
from rulekit.reading.options import spelled_as_in
from rulekit.rules.condition import (
    OPPOSITE,
    ORDERINGS,
    SORTS_AS_TEXT,
    Condition,
    canonical,
    format_conditions,
    implies,
    is_range,
)
from rulekit.rules.derived import Derived
from rulekit.rules.formulas import (
    Cell,
    Comparison,
    Constant,
    Either,
    Way,
    any_of,
    cells_of,
    complement,
    holds,
    unfolded,
)
from rulekit.rules.parser import Phrase
from rulekit.rules.sql import Node, SqlReader, bare, check_length, parsed, tokens_of
from rulekit.rules.words import format_amount, sql_value
from rulekit.values import Value, value_text

ANYTHING = "-"
_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]?\d{1,3})?"
_TEXT = r""""(?:[^"\\]|\\.)*"|'[^']*\'"""
_ENDS = r"(?=\s*(?:$|,|\.\.|[\[\])]))"
_BARE = r"""[^\s,"'<>=!\[\]()](?:[^,"<>=\[\]()]*?)"""
_LOOKS_LIKE_A_TEST = re.compile(r"""-$|[<>"]|!=|[\[\](].*\.\.|not\s*\(""", re.IGNORECASE)

_KEYWORDS = "and|between|else|every|false|for|function|if|in|instance|not|null|or|return|satisfies|some|then|true"
_WORD = rf"(?!(?:{_KEYWORDS})\b)\w+"
_NAME = rf"(?!\d){_WORD}(?:(?:\s+|\.){_WORD})*"
_TEXT_FUNCTIONS = {"starts with": "{}%", "ends with": "%{}", "contains": "%{}%"}  # each with its pattern for LIKE
_SQL_FUNCTIONS = {"not": "NOT", "abs": "ABS", "lower case": "LOWER", "upper case": "UPPER"} | {
    name: f"FEEL_{place}"  # under names to which sqlglot gives no meaning
    for place, name in enumerate(_TEXT_FUNCTIONS)
}
_SQL_ALIKE = r"(?:and|or|null|true|false)\b|in(?=\s*\()|<=|>=|!=|\*(?!\*)|/(?![/*])|[-+<>=(),]"
_TRUTHS = (exp.Predicate, exp.Connector, exp.Not, exp.Boolean, exp.Escape)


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
        if (marked := self.take(r'@"\d[^"]*"')) is not None:  # the short way to write a date or a time
            return marked[2:-1]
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


# Inputs


class Truth(NamedTuple):
    """An input that is itself a test. On the rows where it is neither true nor false, it is null."""

    true: Way
    false: Way

    def tested(self, cell: str) -> Way:
        """The rows on which it passes the tests of a cell."""
        tests = parse_tests("", cell)
        if not all(isinstance(value, bool) for each in unfolded(tests) for value in each.values):
            raise InputError("the input is true or false, so test it for one of those.")
        outcomes = Condition("", "==", True), Condition("", "==", False), Condition("", "is missing")
        if_true, if_false, if_null = (all(implies([outcome], each) for each in tests) for outcome in outcomes)
        sides = (self.true, if_true), (self.false, if_false)
        if if_null:
            return canonical(each for way, passes in sides if not passes for each in complement(way))
        return any_of(way for way, passes in sides if passes)


def parse_input(text: str, columns: Mapping[str, str]) -> str | Truth:
    """A column, which may be derived, or a test. `columns` has the one that each known name stands for."""
    check_length(len(text))
    if (name := spelled_as_in(columns, text)) in columns:
        return columns[name]
    sql = _as_sql(text, columns)
    tree, reader = bare(_with_feels_meaning(parsed(tokens_of(sql), sql))), SqlReader(None)
    if isinstance(tree, _TRUTHS):
        return Truth(reader.conditions(tree), reader.conditions(exp.Not(this=tree)))
    formula = reader.term(tree)
    if not any(cells_of(formula)):
        raise InputError("it uses no column.")
    return formula.name if isinstance(formula, Cell) else Derived(formula)


def _as_sql(text: str, columns: Mapping[str, str]) -> str:
    """Word for word. A name may hold spaces and signs, so the longest that is known comes first."""
    unusual = sorted((name for name in columns if name in text and not re.fullmatch(_NAME, name)), key=len)
    known = "|".join(re.escape(name) for name in reversed(unusual) if re.match(r"[^\W\d]", name))
    phrase, words = _Tests(text, "", takes_bare_text=False), []
    while phrase.take("$") is None:
        if phrase.take(r'(?="|@"|(?:date|time|date\s+and\s+time)\s*\(\s*")') is not None:
            words.append(sql_value(str(phrase.literal())))
        elif function := phrase.take(rf"(?:not|{_NAME})(?=\s*\()"):
            if function not in _SQL_FUNCTIONS:
                raise InputError(f"{function} is not among the functions that are read: {', '.join(_SQL_FUNCTIONS)}.")
            words.append(_SQL_FUNCTIONS[function])
        elif name := (known and phrase.take(rf"(?:{known})(?!\w)")) or phrase.take(rf"`[^`]+`|{_NAME}"):
            name = " ".join(name.strip("`").split())
            words.append('"' + columns.get(name, name).replace('"', '""') + '"')
        else:
            words.append(phrase.need(rf"{_SQL_ALIKE}|{_NUMBER}", "a name, a value, arithmetic or a comparison"))
    return " ".join(words)


def _with_feels_meaning(tree: Node) -> Node:
    """Whether null equals something is never unknown, and `not` is a function, which binds before any operator."""
    patterns = {_SQL_FUNCTIONS[name]: pattern for name, pattern in _TEXT_FUNCTIONS.items()}
    root = exp.Paren(this=tree)
    for node in reversed(list(tree.walk())):  # from the leaves up
        if isinstance(node, exp.EQ | exp.NEQ):
            kind = exp.NullSafeEQ if isinstance(node, exp.EQ) else exp.NullSafeNEQ
            sides = sorted([node.this, node.expression], key=lambda side: side.find(exp.Column) is None)
            node.replace(kind(this=sides[0], expression=sides[1]))
        elif isinstance(node, exp.In):
            if any(each.find(exp.Column, exp.Null) for each in node.expressions):
                raise InputError("after 'in', only texts, numbers and dates are read. Test for null with = null.")
            among = exp.In(this=node.this, expressions=node.expressions)
            node.replace(exp.Is(this=among, expression=exp.true()))
        elif isinstance(node, exp.Not) and not isinstance(node.this, exp.Paren):
            raise InputError("put not(...) in brackets of its own before comparing it.")
        elif isinstance(node, exp.Anonymous):
            if len(node.expressions) != 2 or not node.expressions[1].is_string:
                raise InputError(f"each of {', '.join(_TEXT_FUNCTIONS)} takes a name and a text in quotes.")
            subject, part = node.expressions
            pattern = patterns[node.name].format(re.sub(r"([%_!])", r"!\1", part.name))
            like = exp.Like(this=subject, expression=exp.Literal.string(pattern))
            node.replace(exp.Escape(this=like, expression=exp.Literal.string("!")))
    return root.this


# Writing


def feel_name(name: str) -> str:
    """The name itself if FEEL can spell it, and else the nearest that it can."""
    if re.fullmatch(rf"(?!\d){_WORD}(?:[ .-]{_WORD})*", name):
        return name
    plain = "_".join(re.findall(r"[^\W_]+", name))
    return plain if re.fullmatch(_NAME, plain) else f"_{plain}"


def xml_id(name: str) -> str:
    """For a rule's id, which in DMN cannot start with a digit or hold a space."""
    plain = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)
    return plain if re.match("[A-Za-z_]", plain) else f"rule_{plain}"


def format_literal(value: Value | None, kind: str | None = None) -> str:
    """`kind` is that of the column, which the value is written as. One with times of day is a `date and time`."""
    if value is not None and kind in ("text", "month", "quarter"):
        value = value_text(value)
    elif value is not None and kind == "boolean":
        value = bool(TRUTH.get(str(value).lower(), value))
    elif isinstance(value, bool) and kind == "number":
        value = int(value)
    if not isinstance(value, str):
        return format_amount(value) if isinstance(value, float) else json.dumps(value)
    if kind in ("date", "date and time") and (kind != "date" or "T" in value):
        return f"date and time({_quoted(value if 'T' in value else value + 'T00:00:00')})"
    return f"{kind}({_quoted(value)})" if kind in ("date", "time") else _quoted(value)


def _quoted(text: str) -> str:
    """As in JSON, but that FEEL has no letters for a backspace or a form feed."""
    by_number = {r"\b": r"\u0008", r"\f": r"\u000c"}
    return re.sub(r"\\.", lambda found: by_number.get(found[0], found[0]), json.dumps(text, ensure_ascii=False))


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
    return [_cell(list(map(canonical, by_column[name])), kinds(name)) for name in columns]


def _cell(ways: Sequence[Way], kind: str | None) -> str:
    """Neither `-` nor `not(...)` can stand in a list of tests."""
    tests = [format_tests(way, kind) for way in ways]
    if not tests or ANYTHING in tests:
        return ANYTHING
    if len(tests) > 1 and any(test.startswith("not(") for test in tests):
        raise InputError(f"one cell of a decision table cannot say {Either(tuple(ways)).text}.")
    return ", ".join(tests)
