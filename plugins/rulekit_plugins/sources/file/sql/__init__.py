"""A SQL CASE expression as rules. sqlglot parses it, and nothing is ever run."""

import re
from pathlib import Path

import rulekit

_OPENING = re.compile(
    r"(\s|#.*\n)*+(--|/\*|[(\s]*(case|select|with|create|update|insert)\b(?!\s*(=|<|>|!=|,|;)))", re.IGNORECASE
)
_KIND = re.compile(r"/\* kind of model: ([\w-]+) \*/")  # as the reporter `sql` marks a plugin's kind


def is_sql(text: str, path: Path | None) -> bool:
    """By its suffix or first word. A rule on a column named `case` goes on with an operator."""
    return (path is not None and path.suffix.lower() == ".sql") or _OPENING.match(text) is not None


def read(text: str, table: rulekit.Table, context: rulekit.Context, dialect: str | None) -> rulekit.RuleSet:
    from rulekit_plugins.sources.file.sql import models, statements  # sqlglot is slow to load

    if kind := _KIND.search(text):
        raise rulekit.InputError(
            f"this SQL was written from the kind of model {kind[1]!r}, which SQL cannot give back. "
            "Read its text or its rules file."
        )
    if table.target is None:
        raise rulekit.InputError("a CASE does not say which column it predicts, so name the target.")
    try:
        return models.from_statement(statements.parse(text, dialect), table, context)
    except RecursionError:
        raise rulekit.InputError("this SQL nests too deeply to read.") from None
