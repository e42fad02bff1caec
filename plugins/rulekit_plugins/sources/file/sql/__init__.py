"""A SQL CASE expression as rules. sqlglot parses it, and nothing is ever run."""

import re

import rulekit

_KIND = re.compile(r"/\* kind of model: ([\w-]+) \*/")  # as the reporter `sql` marks a plugin's kind


def read(text: str, table: rulekit.Table, context: rulekit.Context, dialect: str | None) -> rulekit.RuleSet:
    from rulekit_plugins.sources.file.sql import models  # sqlglot is slow to load

    if kind := _KIND.search(text):
        raise rulekit.InputError(
            f"this SQL was written from the kind of model {kind[1]!r}, which SQL cannot give back. "
            "Read its text or its rules file."
        )
    if table.target is None:
        raise rulekit.InputError("a CASE does not say which column it predicts, so name the target.")
    try:
        return models.from_statement(rulekit.helpers.parse_statement(text, dialect), table, context)
    except RecursionError:
        raise rulekit.InputError("this SQL nests too deeply to read.") from None
