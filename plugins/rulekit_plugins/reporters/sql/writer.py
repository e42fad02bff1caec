"""Names, values and the pieces of an expression, in one dialect."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import rulekit
from rulekit.helpers import SqlForms, format_amount

Lines: TypeAlias = list[str]
"""An expression. A quoted name or value may hold a line break of its own, so a line is never split or searched."""

_EXACT_DIGITS = 15  # a decimal of up to so many digits becomes the nearest float in any database
_MOST_TERMS = 250  # each nests a level deeper, and SQLite and DuckDB stop at 1,000 levels
_MOST_ARGUMENTS = 100  # of a function, in SQLite
_MYSQL_ESCAPED = re.compile(r"([\\\x00-\x1f])")
_INSIDE_VARIABLE = re.compile(r"(?<=\$)(?=\{)")

WITH_VARIABLES = ("spark", "spark2", "databricks", "hive")
"""These replace ${name} anywhere in a query, quotes included, before they parse it."""

# MySQL and Spark take "age" for text and not for a column. Each parses one of these comments, and stops with an error
# that shows it. Other databases skip both.
_GUARD = "/*! needs dialect=mysql */ /*+ needs dialect=spark */"

_MOST_BYTES = 63  # PostgreSQL silently cuts a longer name. Few others allow less
_ANY_LENGTH = ("sqlite", "duckdb")
_CASE_MATTERS = ("postgres",)
_NOT_IN_AN_ALIAS = {
    "bigquery": re.compile(r"\W", re.ASCII),
    "oracle": re.compile('["\0]'),
    "mysql": re.compile("[\0\U00010000-\U0010ffff]"),
    **dict.fromkeys(WITH_VARIABLES, re.compile(r"(?<=\$)\{")),
}

_NEEDS_NO_QUOTES = re.compile(r"[A-Za-z_][\w$]*", re.ASCII)
_RESERVED_BY_BOTH = """ALL ALTER AND ANY AS BETWEEN BY CHECK COLUMN CONNECT CREATE CURRENT DELETE DISTINCT DROP ELSE
    EXISTS FOR FROM GRANT GROUP HAVING IN INCREMENT INSERT INTERSECT INTO IS LIKE MINUS NOT NULL OF ON OR ORDER REVOKE
    ROW ROWS SELECT SET START TABLE THEN TO TRIGGER UNION UNIQUE UPDATE VALUES WHENEVER WHERE WITH"""
_RESERVED = {
    "snowflake": f"{_RESERVED_BY_BOTH} QUALIFY REGEXP RLIKE SAMPLE SOME TABLESAMPLE",
    "oracle": f"""{_RESERVED_BY_BOTH} ACCESS ADD ASC AUDIT CHAR CLUSTER COMMENT COMPRESS DATE DECIMAL DEFAULT DESC
    EXCLUSIVE FILE FLOAT IDENTIFIED IMMEDIATE INDEX INITIAL INTEGER LEVEL LOCK LONG MAXEXTENTS MLSLABEL MODE MODIFY
    NOAUDIT NOCOMPRESS NOWAIT NUMBER OFFLINE ONLINE OPTION PCTFREE PRIOR PUBLIC RAW RENAME RESOURCE ROWID ROWNUM SESSION
    SHARE SIZE SMALLINT SUCCESSFUL SYNONYM SYSDATE UID USER VALIDATE VARCHAR VARCHAR2 VIEW""",
}
IN_CAPITALS = tuple(_RESERVED)
"""These keep a name that was given without quotes in capitals, so a quoted "age" does not find it."""


def wrapped(before: str, lines: Lines, after: str) -> Lines:
    result = [before + lines[0], *lines[1:]]
    result[-1] += after
    return result


def chained(start: Lines, terms: Sequence[str]) -> Lines:
    """`start`, and then terms that each open with the same operator and a space. Very many go in brackets."""
    if len(terms) <= _MOST_TERMS:
        return [*start, *(f"  {term}" for term in terms)]
    lines = list(start)
    for at in range(0, len(terms), _MOST_TERMS):
        operator, first = terms[at].split(" ", 1)
        lines += wrapped(f"  {operator} (", chained([first], terms[at + 1 : at + _MOST_TERMS]), ")")
    return lines


def number_texts(numbers: Sequence[float]) -> list[str]:
    """Numbers that meet in one expression, which a database widens to one DECIMAL. Too wide, they become floats."""
    texts = [format_amount(number) for number in numbers]
    parts = [text.lstrip("-").partition(".") for text in texts]
    width = max(len(whole) for whole, _, _ in parts) + max(len(fraction) for _, _, fraction in parts)
    return texts if width <= _EXACT_DIGITS else [float_text(number) for number in numbers]


def float_text(number: float) -> str:
    """With an exponent, by which most databases tell a float from a DECIMAL."""
    text = repr(float(number))
    return text if "e" in text else f"{text}e0"


class Writer:
    """`columns` has the name in the database of each column that goes by another there."""

    def __init__(self, dialect: str | None, columns: Mapping[str, str]) -> None:
        from sqlglot import exp

        self._columns = columns
        self.exp, self.dialect, self.forms = exp, dialect, SqlForms.of(dialect)

    def text(self, expression: Any) -> str:
        return str(expression.sql(dialect=self.dialect))

    def literal(self, value: rulekit.Value) -> str:
        if isinstance(value, str):
            return self._string(value)
        if isinstance(value, bool):
            return str(value).upper() if self.forms.has_booleans else str(int(value))
        is_long = isinstance(value, float) and len(repr(value)) > _EXACT_DIGITS
        return float_text(value) if is_long else repr(value)  # a long decimal might be rounded twice

    def column(self, name: str) -> str:
        return self.identifier(self._columns.get(name, name))

    def identifier(self, name: str) -> str:
        if self.dialect == "sqlite":  # which takes a name in double quotes for text, if no column has it
            return "`" + name.replace("`", "``") + "`"
        if self.dialect in WITH_VARIABLES and "${" in name:
            raise rulekit.InputError(f"{self.dialect} would take part of {name!r} for a variable. Rename the column.")
        return self.text(self.exp.to_identifier(name, quoted=True))

    def guarded(self, lines: Lines) -> Lines:
        """So that it cannot run where it would be misread. The first line must hold no name or text."""
        return [f"{lines[0]} {_GUARD}", *lines[1:]] if self.dialect is None else lines

    def truth(self, test: str) -> str:
        """A test as a value."""
        if not self.forms.has_booleans:
            return f"CASE WHEN {test} THEN 1 ELSE 0 END"
        return f"({_GUARD} {test})" if self.dialect is None else f"({test})"

    def comment(self, text: str) -> str:
        """Spark would fill in a variable even here, and join the next line to one that ends in a backslash."""
        line = "".join(char if char.isprintable() else " " for char in text).replace("${", "$ {")
        return f"-- {line} \n" if line.endswith("\\") else f"-- {line}\n"

    def cast(self, lines: Lines, kind: str) -> Lines:
        if kind == "double" and self.dialect is None:  # sqlglot's own DOUBLE is not standard
            return wrapped("CAST(", lines, " AS DOUBLE PRECISION)")
        return self._around(lines, self.exp.cast(self.exp.var("cell"), kind))

    def between(self, low: str, lines: Lines, high: str) -> Lines:
        """The value, but no less than `low` and no more than `high`."""
        least = "MIN" if self.dialect == "sqlite" else "LEAST"
        return self.greatest([[low], wrapped(f"{least}({high}, ", lines, ")")])

    def greatest(self, numbers: Sequence[Lines]) -> Lines:
        """Of two or more, none of them NULL."""
        if len(numbers) > _MOST_ARGUMENTS:
            return self.greatest([self.greatest(numbers[:_MOST_ARGUMENTS]), *numbers[_MOST_ARGUMENTS:]])
        lines = list(numbers[0])
        for number in numbers[1:]:
            lines[-1:] = wrapped(f"{lines[-1]}, ", number, "")
        return wrapped("MAX(" if self.dialect == "sqlite" else "GREATEST(", lines, ")")

    def part(self, lines: Lines, skipped: int, length: int) -> Lines:
        """Of a text, at most `length` characters after the first `skipped`."""
        start, most = (self.exp.Literal.number(number) for number in (skipped + 1, length))
        return self._around(lines, self.exp.Substring(this=self.exp.var("cell"), start=start, length=most))

    def concatenation(self, parts: Sequence[str]) -> Lines:
        """Of one or more texts, none of them NULL."""
        sample = self.text(self.exp.DPipe(this=self.exp.var("a"), expression=self.exp.var("b")))
        if sample.startswith("CONCAT"):
            return [f"CONCAT({parts[0]}", *(f"  , {part}" for part in parts[1:]), ")"]
        operator = "+" if "+" in sample else "||"
        return chained([parts[0]], [f"{operator} {part}" for part in parts[1:]])

    def _around(self, lines: Lines, call: Any) -> Lines:
        """`call` is an expression of sqlglot, in which `cell` stands for the lines."""
        before, _, after = self.text(call).partition("cell")
        return wrapped(before, lines, after)

    def _string(self, value: str) -> str:
        if self.dialect == "mysql":  # where the server's sql_mode decides whether a backslash escapes
            pieces = [_mysql_piece(piece) for piece in _MYSQL_ESCAPED.split(value)]
        else:
            parts = _INSIDE_VARIABLE.split(value) if self.dialect in WITH_VARIABLES else [value]
            pieces = [self.text(self.exp.Literal.string(part)) for part in parts]
        if self.dialect == "tsql" and not value.isascii():
            return "N" + pieces[0]
        return pieces[0] if len(pieces) == 1 else f"CONCAT({', '.join(pieces)})"


def _mysql_piece(piece: str) -> str:
    if _MYSQL_ESCAPED.fullmatch(piece):
        return f"CHAR({ord(piece)} USING ascii)"
    return "'" + piece.replace("'", "''") + "'"


def made_unquoted(names: Collection[str], dialect: str | None) -> dict[str, str]:
    """What the database calls each column that could have been made without quotes, if it was."""
    fold = str.upper if dialect in IN_CAPITALS else str.lower
    reserved, uses = _RESERVED.get(str(dialect), "").split(), Counter(map(fold, names))
    return {
        name: fold(name)
        for name in names
        if _NEEDS_NO_QUOTES.fullmatch(name) and name.upper() not in reserved and uses[fold(name)] == 1
        if not (dialect == "oracle" and name.startswith("_"))
    }


def aliases(names: Sequence[str], dialect: str | None) -> dict[str, str]:
    """Each name as it is, or else made to fit and ended by the first number that sets it apart."""

    def as_compared(name: str) -> str:
        return name if dialect in _CASE_MATTERS else name.casefold()

    def cut(name: str, ending: str = "") -> str:
        if dialect in _NOT_IN_AN_ALIAS:
            name = _NOT_IN_AN_ALIAS[dialect].sub("_", name)
        if dialect in _ANY_LENGTH:
            return name + ending
        return name.encode()[: _MOST_BYTES - len(ending)].decode(errors="ignore") + ending

    uses = Counter(map(as_compared, names))
    result = {}
    for name in names:
        alias, number = name, 0
        if uses[as_compared(name)] > 1 or cut(name) != name:
            while as_compared(alias) in uses:
                number += 1
                alias = cut(name, f"_{number}")
            uses[as_compared(alias)] = 1
        result[name] = alias
    return result
