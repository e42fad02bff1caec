"""The rule sets of wittgenstein's RIPPER and IREP: a fitted model, its `ruleset_`, or the text that either prints."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

import rulekit
from rulekit import Condition, InputError, Rule
from rulekit.helpers import Column
from rulekit_plugins.sources.file.foreign import NUMBER, Names, cell_value, numbered, split_known

_OPENING = re.compile(r"^[ \t]*(?:<Ruleset )?\[(?=\[|\]>|\]\s*\Z)", re.MULTILINE)
_BIN = re.compile(rf"<(?P<top>{NUMBER})|>(?P<bottom>{NUMBER})|(?P<low>{NUMBER}) ?- ?(?P<high>{NUMBER})")
_MISSING = ("nan", "None", "<NA>", "NaT")


def is_model(thing: object) -> bool:
    return any(kind.__module__.partition(".")[0] == "wittgenstein" for kind in type(thing).__mro__)


def recognises(text: str) -> bool:
    return _OPENING.search(text) is not None


def from_model(
    model: Any, positive: rulekit.Value | None, table: rulekit.Table, context: rulekit.Context
) -> rulekit.RuleSet:
    found = getattr(model, "ruleset_", model)
    if not hasattr(found, "rules"):
        raise InputError(f"this {type(model).__name__} has no rule set. Fit it first.")
    target, own = getattr(model, "class_feat", None), getattr(model, "pos_class", None)
    if table.target is None or (target in table.names and target != table.target):
        raise InputError(f"these rules predict {target or 'a class'!r}, so that must be the target.")
    if own is not None and positive is not None and table.class_index(own) != table.class_index(positive):
        raise InputError(f"this model predicts {own!r}, and 'positive' names another class.")
    tests = _Tests(table)

    def conditions(test: Any) -> list[Condition]:
        column = tests.column(str(test.feature))
        if pd.isna(test.val):  # which equals nothing, not even a missing cell
            return [Condition(column.name, "in", ())]
        if isinstance(test.val, str):
            return tests.bin(column, test.val) or [Condition(column.name, "==", cell_value(column, test.val))]
        return [Condition(column.name, "==", test.val)]

    rules = numbered(found.rules, lambda rule: _rule([conditions(test) for test in rule.conds], table))
    return _deciding(rules, positive if own is None else own, table, context)


def read(text: str, positive: rulekit.Value | None, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
    if table.target is None:
        raise InputError("these rules predict a class, so name the target.")
    body = _OPENING.split(text, maxsplit=1)[1].strip().removesuffix(">")
    if not (found := re.fullmatch(r"(?:\[(.*)\])?\]", body, re.DOTALL)):
        raise InputError("wittgenstein's rule set must end with ]], so this one is damaged or cut short.")
    tests = _Tests(table)

    def rule(printed: str) -> Rule:
        parts = [] if printed == "True" else split_known(_squeezed(printed), r"\^", tests.is_known)
        return _rule([tests.from_text(part) for part in parts], table)

    rules = numbered([] if found[1] is None else re.split(r"\]\s*V\s*\[", found[1]), rule)
    return _deciding(rules, positive, table, context)


class _Tests:
    def __init__(self, table: rulekit.Table) -> None:
        self._table, self._names = table, Names(table, _squeezed)
        self._inputs = [name for name in table.names if name != table.target]
        self._printed_names = {_squeezed(name) for name in self._inputs}
        self._printed_values: dict[str, dict[str, list[rulekit.Value]]] = {}

    def column(self, printed: str) -> Column:
        """A model that was fitted on an array numbers its columns."""
        is_position = printed.isdecimal() and int(printed) < len(self._inputs) and not self._names.matches(printed)
        return self._names.column(self._inputs[int(printed)] if is_position else printed)

    def bin(self, column: Column, label: str) -> list[Condition]:
        """A bin holds its upper edge and not its lower one, though the first prints as `<`."""
        if column.kind != "number" or not (found := _BIN.fullmatch(label)):
            return []
        ends = {">": found["bottom"] or found["low"], "<=": found["top"] or found["high"]}
        return [self._end(column, op, float(edge)) for op, edge in ends.items() if edge]

    def is_known(self, test: str) -> bool:
        name, value = self._split(test)
        if name not in self._printed_names or value is None:
            return False
        column = self.column(name)
        return value in self._values(column) if column.kind == "text" else "^" not in value

    def from_text(self, test: str) -> list[Condition]:
        name, value = self._split(test)
        if value is None:
            raise InputError(f"{test!r} is not a test such as 'home=rent'.")
        column = self.column(name)
        if values := self._values(column).get(value):
            if len(values) > 1:
                raise InputError(
                    f"{value!r} could be {values[0]!r} or {values[1]!r}, since wittgenstein prints no spaces or "
                    "quotes. In Python, give the fitted model as 'rules'."
                )
            return [Condition(column.name, "==", values[0])]
        if value in _MISSING:
            return [Condition(column.name, "in", ())]
        if column.kind == "date":
            value = re.sub(r"(?<=-\d\d)(?=\d\d:)", "T", value)
        return self.bin(column, value) or [Condition(column.name, "==", cell_value(column, value))]

    def _split(self, test: str) -> tuple[str, str | None]:
        """A name or a value may hold an = too."""
        places = [at for at, char in enumerate(test) if char == "="]
        if not places:
            return test, None
        at = next((at for at in places if test[:at] in self._printed_names), places[0])
        return test[:at], test[at + 1 :]

    def _values(self, column: Column) -> dict[str, list[rulekit.Value]]:
        if column.name not in self._printed_values:
            printed = self._printed_values[column.name] = {}
            for value in column.texts:
                printed.setdefault(_squeezed(str(value)), []).append(value)
        return self._printed_values[column.name]

    def _end(self, column: Column, op: str, edge: float) -> Condition:
        """To wittgenstein a 32-bit 0.3 is 0.30000001, and so above an edge of 0.3."""
        if str(self._table.frame[column.name].dtype).lower() == "float32" and float(np.float32(edge)) > edge:
            op = {">": ">=", "<=": "<"}[op]
        return Condition(column.name, op, edge)


def _squeezed(text: str) -> str:
    """As wittgenstein prints it, less any quotes and backslashes that Python's lists add."""
    return re.sub(r"""[\s'"\\]""", "", text).replace(",", "^")


def _rule(tests: Sequence[list[Condition]], table: rulekit.Table) -> Rule:
    """With a placeholder for THEN."""
    return Rule([condition for test in tests for condition in test], table.thens[0])


def _deciding(
    rules: rulekit.RuleSet, positive: rulekit.Value | None, table: rulekit.Table, context: rulekit.Context
) -> rulekit.RuleSet:
    """Alert rules, since any rule makes a row positive. With more classes, the other rows have none to get."""
    if table.numbers is not None:
        raise InputError(f"these rules predict a class, and {table.target!r} is a number. List it under 'nominal'.")
    place = _favoured_class(rules, table, context) if positive is None else table.class_index(positive)
    if len(table.classes) == 2:
        return rulekit.AlertSet(rules, table.classes[place], table.classes[1 - place], str(table.target))
    context.warn(f"These rules tell {table.classes[place]!r} from all other classes together, so they are a plain set.")
    return rules.with_thens(table.thens, place)


def _favoured_class(rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> int:
    """The class of which the rules cover the greatest share. Only a fitted model says which they are for."""
    shares = table.coverage(table.bind(rules)).captured()[:-1].sum(axis=0) / table.class_totals
    if (shares == shares.max()).sum() > 1:
        raise InputError('these rules do not say which class they predict. Name it, as in "file positive=yes".')
    label = table.classes[shares.argmax()]
    context.warn(f"The rules name no class, and are taken to predict {label!r}. If not, give file its 'positive'.")
    return int(shares.argmax())
