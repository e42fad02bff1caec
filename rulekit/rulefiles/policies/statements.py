"""From SQL as it is saved to the expressions that hold a CASE."""

import re
from dataclasses import dataclass

import sqlglot
from sqlglot import exp
from sqlglot.dialects.dialect import Dialects
from sqlglot.errors import ParseError, SqlglotError

from rulekit.errors import InputError, did_you_mean, listed
from rulekit.rules.sql import Node

_MOST_CHARACTERS = 5_000_000  # sqlglot takes about a minute over so many
_LONGEST_QUOTE = 80
_SAME_AS = {"none": "", "mariadb": "mysql"}
_DIALECTS = [*(each.value for each in Dialects if each.value), *_SAME_AS]
_DECLARED = re.compile(r"^\s*-- *dialect: *(\w+)", re.IGNORECASE | re.MULTILINE)
_NOT_CODE = re.compile(r"""--[^\n]*|/\*.*?\*/|'[^']*'|"[^"]*"|^\s*#[^\n]*""", re.DOTALL | re.MULTILINE)
_STATEMENT = re.compile(r"[(\s]*(select|with|create|update|insert|alter|delete|drop|merge|use|set)\b", re.IGNORECASE)
_ROW_CLAUSES = {"where": "WHERE", "joins": "JOIN", "group": "GROUP BY", "having": "HAVING", "qualify": "QUALIFY"}


@dataclass(frozen=True)
class SqlStatement:
    """`dialect` is the one that it was parsed in, which is a guess unless `is_declared`."""

    text: str
    tree: Node
    dialect: str
    is_declared: bool

    def refusal(self, node: Node, why: str) -> InputError:
        quote = " ".join(node.sql(self.dialect, comments=False).split())
        short = quote if len(quote) <= _LONGEST_QUOTE else quote[:_LONGEST_QUOTE] + "..."
        return InputError(f"a rule cannot express {short}: {why}.")

    def outputs(self) -> list[tuple[str, Node]]:
        """Each column that it selects or sets with a CASE, by name. The name may be empty."""
        found = []
        for clause in self.tree.find_all(exp.Select, exp.Update):
            for entry in clause.expressions:
                is_assignment = isinstance(entry, exp.EQ) and isinstance(clause, exp.Update)
                if entry.find(exp.Case, exp.If):
                    found.append((entry.this.name, entry.right) if is_assignment else (entry.alias, entry.unalias()))
        return found

    def row_notes(self) -> list[str]:
        """On any clauses that choose the rows to which the CASE is applied."""
        selects = list(self.tree.find_all(exp.Select, exp.Update))
        clauses = [word for key, word in _ROW_CLAUSES.items() if any(each.args.get(key) for each in selects)]
        advice = " To count them on some rows, set 'where'." if "WHERE" in clauses else ""
        note = f"Only the CASE is read, and not the {' or '.join(clauses)}, so the rules apply to every row.{advice}"
        return [note] if clauses else []

    def check_names(self, output: Node) -> None:
        """Refuse a name that does not stand for the table's column of that name."""
        tables: dict[str, set[str]] = {}
        for column in output.find_all(exp.Column):
            tables.setdefault(column.name.casefold(), set()).update(filter(None, [column.table.casefold()]))
            if len(tables[column.name.casefold()]) > 1:
                raise self.refusal(column, "another table has a column of this name too")
        for alias in self.tree.find_all(exp.Alias):
            keeps_name = isinstance(alias.this, exp.Column) and alias.this.name.casefold() == alias.alias.casefold()
            if alias.alias.casefold() in tables and not keeps_name and alias.parent_select is not output.parent_select:
                raise self.refusal(alias, "the CASE tests this, and not a column of the table")
        for alias in self.tree.find_all(exp.TableAlias):
            if any(column.name.casefold() in tables for column in alias.columns):
                raise self.refusal(alias, "it renames the columns that the CASE tests")


def declared_dialect(text: str, dialect: str | None) -> str | None:
    """The one that is given, or else the one that a comment names."""
    if len(text) > _MOST_CHARACTERS:
        raise InputError(f"this SQL is past the limit of {_MOST_CHARACTERS:,} characters.")
    if dialect is None and (declared := _DECLARED.search(text)) and declared[1].lower() in _DIALECTS:
        dialect = declared[1].lower()
    return None if dialect is None else _checked(dialect)


def likely_dialect(text: str) -> str:
    return _guesses(_NOT_CODE.sub(" ", text))[0]


def parse_statement(text: str, dialect: str | None) -> SqlStatement:
    """One statement, or what would follow SELECT in one."""
    dialect, code = declared_dialect(text, dialect), _NOT_CODE.sub(" ", text)
    whole = text if _STATEMENT.match(code) else "SELECT " + text
    errors = []
    for candidate in _guesses(code) if dialect is None else [dialect]:
        try:
            trees = [tree for tree in sqlglot.parse(whole, candidate) if tree and not isinstance(tree, exp.Semicolon)]
        except SqlglotError as error:
            if isinstance(error.__cause__, RecursionError):
                raise error.__cause__ from None
            errors.append(error)
            continue
        if len(trees) > 1:
            kinds = listed((tree.key.upper() for tree in trees), 3)
            raise InputError(f"this SQL has {len(trees)} statements ({kinds}). Keep only the one with the CASE.")
        return SqlStatement(text, trees[0], candidate, dialect is not None)
    advice = " If it is valid, set 'dialect' to its database." if dialect is None else ""
    raise InputError(f"this SQL cannot be parsed{_place(errors[0])}.{advice}")


def _guesses(code: str) -> list[str]:
    """By how names are quoted. The empty name is sqlglot's own dialect, which takes most standard SQL."""
    if "`" in code:
        return ["mysql", "spark", "sqlite", "bigquery"]
    return ["tsql", ""] if "[" in code else ["", "postgres", "mysql", "tsql"]


def _checked(dialect: str) -> str:
    if dialect and dialect not in _DIALECTS:
        raise InputError(f"there is no dialect {dialect!r}.{did_you_mean(dialect, _DIALECTS)}")
    return _SAME_AS.get(dialect, dialect)


def _place(error: SqlglotError) -> str:
    if not isinstance(error, ParseError) or not error.errors:
        return ": a quote or a comment is never closed"
    first = error.errors[0]
    expected = f": {first['description']}" if first["description"].startswith("Expect") else ""
    return f" at {first['highlight']!r} on line {first['line']}{expected.partition(' but got')[0]}"
