"""A policy from a sheet, SQL or DMN, on a table. A CASE of the target's own classes or numbers is a model of it."""

import contextlib
from collections.abc import Callable, Iterable

import rulekit
from rulekit import InputError, Value
from rulekit.helpers import PolicyFile
from rulekit_plugins.sources.file import sql

_EXPORTED = "-- Dialect: "  # as the reporter `sql` opens


def read(file: PolicyFile, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
    rules = file.rules(table.fitted)
    for note in file.notes:
        context.warn(note)
    return rules


def read_case(
    text: str, opening: Callable[[], PolicyFile], dialect: str | None, table: rulekit.Table, context: rulekit.Context
) -> rulekit.RuleSet:
    """A list of the target's classes also has the ids of its WHENs, and can be written back, if each is one rule."""
    file = None
    with contextlib.suppress(InputError):  # it may be a sum of CASEs, and otherwise the other reader will say why not
        file = None if text.startswith(_EXPORTED) and "\n-- POLICY " not in text else opening()
    if file is not None and not _are_outcomes(file.actions, table):
        return read(file, table, context)
    rules = sql.read(text, table, context, dialect)
    with contextlib.suppress(InputError):
        written = None if file is None else file.rules()
        if written is not None and rules.ordered and len(written) == len(rules):
            rules = rules.with_attributes(
                {name: cells for name, cells in written.attributes.items() if name != "action"}
            )
            rules.original = written.original
    return rules


def _are_outcomes(actions: Iterable[Value | None], table: rulekit.Table) -> bool:
    given = {action for action in actions if action is not None}
    if table.numbers is not None:
        return not any(isinstance(action, str) for action in given)
    try:
        for action in given:
            table.class_index(action)
    except InputError:
        return False
    return True
