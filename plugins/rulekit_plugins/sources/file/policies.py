"""A policy from a sheet, SQL or DMN, on a table. A CASE of the target's own classes or numbers is a model of it."""

import contextlib
import re
from collections.abc import Callable, Collection, Iterable

import rulekit
from rulekit import InputError, Value
from rulekit.helpers import ColumnReading, Like, PolicyFile, Reading, derived_columns
from rulekit_plugins.sources.file import sql

# As the reporter `sql` writes them.
_EXPORTED = "-- Dialect: "
_EXACT = re.compile(r"^-- Exact text: (.*)", re.MULTILINE)


def read(file: PolicyFile, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
    rules = file.rules(table.fitted)
    for note in file.notes:
        context.warn(note)
    return rules


def read_case(
    text: str, opening: Callable[[], PolicyFile], dialect: str | None, table: rulekit.Table, context: rulekit.Context
) -> rulekit.RuleSet:
    """A list of the target's classes also has the ids of its WHENs, and can be written back, if each is one rule."""
    if text.startswith(_EXPORTED):
        if "\n-- POLICY " in text:
            return read(opening(), table, context)
        rules = sql.read(text, table, context, dialect)
        return _with_exact_text(rules, set(_EXACT.findall(text)))
    file = None
    with contextlib.suppress(InputError):  # it may be a sum of CASEs, and otherwise the other reader will say why not
        file = opening()
    if file is not None and not _are_outcomes(file.actions, table):
        return read(file, table, context)
    rules = sql.read(text, table, context, dialect)
    with contextlib.suppress(InputError):  # which leaves the rules as the other reader has them
        rules = rules if file is None else _as_written(rules, file.rules(), table)
    return rules


def _as_written(rules: rulekit.RuleSet, written: rulekit.RuleSet, table: rulekit.Table) -> rulekit.RuleSet:
    """Text is exact, but in a column that the CASE also tests through LOWER or UPPER."""
    formulas = (each.formula for each in derived_columns(written.conditions_used()))
    folded = {each.name.casefold() for each in formulas if isinstance(each, Like) and each.ignores_case}
    texts = [name for name in rules.tested if table.column(name).kind == "text" and name.casefold() not in folded]
    rules = _with_exact_text(rules, texts)
    if rules.ordered and len(written) == len(rules):
        rules = rules.with_attributes({name: cells for name, cells in written.attributes.items() if name != "action"})
        rules.original = written.original
    return rules


def _with_exact_text(rules: rulekit.RuleSet, names: Collection[str]) -> rulekit.RuleSet:
    exact = {name: ColumnReading(kind="text", exact=True) for name in rules.tested if name in names}
    return rules.with_reading(Reading({**rules.reading.columns, **exact}, rules.reading.options)) if exact else rules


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
