"""Telling which tool some rules came from, and handing them to its reader."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import rulekit
from rulekit import InputError
from rulekit.helpers import as_pandas, is_frame, parse_json, rules_from_json
from rulekit_plugins.sources.file import arules, foreign, items, pmml, sql, weka, wittgenstein

_OWN_RULE = re.compile(r"^[ \t]*IF\s.*\sTHEN\s", re.IGNORECASE | re.MULTILINE)
_JSON_OBJECT = re.compile(r'\[?\s*\{\s*"')  # where arules' {a} => {b} has no quote


class Hints(NamedTuple):
    """The options of `file` that bear on the format."""

    path: Path | None
    dialect: str | None
    positive: rulekit.Value | None


def read(given: Any, hints: Hints, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
    """`given` is a text, or an object of Python's."""
    if isinstance(given, str):
        given = re.sub(r"\r\n?", "\n", given)
    form = _format_of_text(given, hints) if isinstance(given, str) else _format_of_object(given)
    if hints.positive is not None and not form.startswith("wittgenstein"):
        raise InputError("'positive' is only for wittgenstein's rules, which name no class. Leave it out.")
    if hints.dialect is not None and form != "sql":
        raise InputError("'dialect' is only for SQL. Leave it out.")
    readers: dict[str, Callable[[], rulekit.RuleSet]] = {
        "rule set": lambda: given,
        "rules": lambda: rulekit.RuleSet.from_rules(given),
        "text": lambda: rulekit.parse_rules(given),
        "json": lambda: _from_json(given, table),
        "pmml": lambda: pmml.read(given.lstrip(), table, context),
        "sql": lambda: sql.read(given, table, context, hints.dialect),
        "weka": lambda: weka.read(given, table, context),
        "arules": lambda: arules.read(given, table, context),
        "mlxtend": lambda: items.from_mlxtend(as_pandas(given), table, context),
        "wittgenstein": lambda: wittgenstein.read(given, hints.positive, table, context),
        "wittgenstein model": lambda: wittgenstein.from_model(given, hints.positive, table, context),
    }
    return readers[form]()


def _format_of_object(given: object) -> str:
    if isinstance(given, rulekit.RuleSet):
        return "rule set"
    if is_frame(given):
        return "mlxtend"
    if wittgenstein.is_model(given):
        return "wittgenstein model"
    if isinstance(given, list | tuple | set) and all(isinstance(rule, rulekit.Rule) for rule in given):
        return "rules"
    raise InputError(
        "rules must be a RuleSet, a list of Rule objects, text, mlxtend's rules frame or a wittgenstein model."
    )


def _format_of_text(text: str, hints: Hints) -> str:
    start = text.strip()
    if hints.dialect is not None or sql.is_sql(text, hints.path):
        return "sql"
    if start.startswith("<") and not start.startswith("<Ruleset"):
        return "pmml"
    if _JSON_OBJECT.match(start):
        return "json"
    if start == "[]":  # no rules, as JSON or as wittgenstein prints them
        return "json" if hints.positive is None else "wittgenstein"
    if not _OWN_RULE.search(text):
        for name, reader in {"weka": weka, "wittgenstein": wittgenstein, "arules": arules}.items():
            if reader.recognises(text):
                return name
    return "json" if start.startswith(("{", "[")) else "text"


def _from_json(text: str, table: rulekit.Table) -> rulekit.RuleSet:
    document = parse_json(text)
    return foreign.from_rrs(document, table) if isinstance(document, list) else rules_from_json(document)
