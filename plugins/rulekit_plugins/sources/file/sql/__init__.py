"""A SQL CASE expression as rules. sqlglot parses it, and nothing is ever run."""

import re
from pathlib import Path

import rulekit

_OPENING = re.compile(
    r"(\s|#.*\n)*+(--|/\*|[(\s]*(case|select|with|create|update|insert)\b(?!\s*(=|<|>|!=|,|;)))", re.IGNORECASE
)


def is_sql(text: str, path: Path | None) -> bool:
    """By its suffix or first word. A rule on a column named `case` goes on with an operator."""
    return (path is not None and path.suffix.lower() == ".sql") or _OPENING.match(text) is not None


def read(text: str, table: rulekit.Table, context: rulekit.Context, dialect: str | None) -> rulekit.RuleSet:
    from rulekit_plugins.sources.file.sql import models, statements  # sqlglot is slow to load

    if table.target is None:
        raise rulekit.InputError("a CASE does not say which column it predicts, so name the target.")
    try:
        return models.from_statement(statements.parse(text, dialect), table, context)
    except RecursionError:
        raise rulekit.InputError("this SQL nests too deeply to read.") from None
