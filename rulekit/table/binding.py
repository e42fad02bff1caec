"""Fitting rules from elsewhere to a table's columns and values."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from rulekit.errors import InputError
from rulekit.rules.array import Plain, RuleArray, ids_of
from rulekit.rules.condition import Condition
from rulekit.table.baskets.columns import ItemColumn
from rulekit.table.column import Column
from rulekit.values import Ranked, Value


def bind(rules: RuleArray[Plain], fitted: Callable[[Condition, bool], Condition]) -> Plain:
    """The same rules, in order. `fitted` takes a condition and whether some IF has it. An error names the rule."""
    in_if, in_then = set(rules.conditions_used()), set(rules.conditions_used(then=True))
    vocabulary = list(rules.vocabulary)
    for index, condition in enumerate(rules.vocabulary):
        try:
            if condition in in_if or condition in in_then:
                vocabulary[index] = fitted(condition, condition in in_if)
        except InputError as error:
            raise blame(rules, condition, error) from None
    bound = rules.reworded((vocabulary, rules.if_ids, rules.then_ids))
    has_ranks = any(isinstance(condition.value, Ranked) for condition in vocabulary)
    if has_ranks or bound.vocabulary != rules.vocabulary:  # conditions may now merge in new ways
        return rules.reworded(ids_of(bound))
    return bound


def blame(rules: RuleArray[Any], condition: Condition, error: InputError) -> InputError:
    """`error`, told of the first rule that holds `condition`."""
    holds = np.hstack([rules.if_ids, rules.then_ids]) == rules.vocabulary.index(condition)
    first = int(holds.any(axis=1).argmax())
    return InputError(f"Rule {rules.rule_names[first]} ({rules[first]}): {error}")


def spelled_as(column: Column, condition: Condition) -> Condition:
    """The condition on that column, with its values as the column has them."""
    if isinstance(column, ItemColumn) and condition.asks_for_true:
        return Condition.item(column.name)
    column.test(condition, column.data[:0])

    def spelled(value: Value) -> Value:
        entry = column.encode(value)
        if column.kind == "text" and entry < 0:
            return str(value)
        return value if column.kind == "boolean" and entry not in (0, 1) else column.decode(entry)

    values = tuple(map(spelled, condition.values))
    value = values if isinstance(condition.value, tuple) else next(iter(values), None)
    return dataclasses.replace(condition, column=column.name, value=value, is_item=False)
