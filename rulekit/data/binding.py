"""Fitting rules from elsewhere to a table's columns and values."""

import dataclasses
from typing import TYPE_CHECKING

import numpy as np

from rulekit.data.options import spelled_as_in
from rulekit.errors import InputError
from rulekit.rules.condition import Condition, Value
from rulekit.rules.rule import Rule
from rulekit.rules.ruleset import RuleSet

if TYPE_CHECKING:
    from rulekit.data.table import Table


def bind(table: "Table", rules: RuleSet) -> RuleSet:
    """A plain set of the same rules, in order. An error names the first rule that does not fit."""
    in_if, in_then = set(rules.conditions_used()), set(rules.conditions_used(then=True))
    vocabulary = list(rules.vocabulary)
    for index, condition in enumerate(rules.vocabulary):
        if condition not in in_if and condition not in in_then:
            continue
        try:
            name = spelled_as_in(table.frame.columns, condition.column)
            if name == table.target and condition in in_if:
                raise InputError(f"IF may not test the target {table.target!r}.")
            vocabulary[index] = _bound(table, dataclasses.replace(condition, column=name))
        except InputError as error:
            raise blame(rules, condition, error) from None
    bound = RuleSet(vocabulary, rules.if_ids, rules.then_ids)
    if bound.vocabulary != rules.vocabulary:  # spellings changed, so conditions may merge in new ways
        bound = RuleSet.from_rules(Rule(rule.conditions, rule.then) for rule in bound)
    return bound.with_columns(**rules.measures)


def blame(rules: RuleSet, condition: Condition, error: InputError) -> InputError:
    """`error`, told of the first rule that holds `condition`."""
    holds = np.hstack([rules.if_ids, rules.then_ids]) == rules.vocabulary.index(condition)
    first = int(holds.any(axis=1).argmax())
    return InputError(f"Rule {first + 1} ({rules[first]}): {error}")


def _bound(table: "Table", condition: Condition) -> Condition:
    if condition.column in (table.options.weight, *table.options.ignore):
        raise InputError(f"{condition.column!r} is ignored or is the weight, so no rule may use it.")
    column = table.column(condition.column)
    column.test(condition, column.data[:0])
    if column.name == table.target and condition.op == "==":
        return dataclasses.replace(condition, value=table.classes[table.class_index(condition.value)])

    def spelled(value: Value) -> Value:
        entry = column.encode(value)
        if column.kind == "text" and entry < 0:
            return str(value)
        return value if column.kind == "boolean" and entry not in (0, 1) else column.decode(entry)

    values = tuple(map(spelled, condition.values))
    value = values if isinstance(condition.value, tuple) else next(iter(values), None)
    return dataclasses.replace(condition, value=value)
