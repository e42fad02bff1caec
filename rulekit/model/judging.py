"""Setting policies against the target of new rows, so that an audit or a score can say what they catch."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulekit.deciding.arrays import first_two
from rulekit.errors import InputError, did_you_mean, listed, plural
from rulekit.model.adopting import adopted
from rulekit.model.models import Model
from rulekit.model.new_rows import Rows, TestedCells
from rulekit.model.policies import Policy, checked_flag, written_lines
from rulekit.model.sets import RuleSet
from rulekit.reading.number_text import is_missing_word
from rulekit.reading.options import NEW_ROW_OPTIONS
from rulekit.reading.saved import ColumnReading, Reading
from rulekit.rules.condition import Condition
from rulekit.table.table import Table
from rulekit.table.target import MAX_CLASSES
from rulekit.values import Array, Value, value_text

_NO_POLICY = "'flag' lists actions of a policy, and these rules are no policy. Leave it out."


class Judged(NamedTuple):
    rule_sets: list[RuleSet]
    notes: list[str]


def judged_on(
    rule_sets: Sequence[RuleSet],
    rows: Rows,
    target: str | None,
    flag: Iterable[Value] | None,
    options: Mapping[str, Any],
) -> Judged:
    """Other rules come back as they are. Several policies get the same flag. `options` are the data options."""
    policies = [each for each in rule_sets if isinstance(each, Policy)]
    if not policies:
        if flag is not None:
            raise InputError(_NO_POLICY)
        return Judged(list(rule_sets), [])
    flag, notes = None if flag is None else checked_flag(flag, policies), list[str]()
    models = [each for each in rule_sets if isinstance(each, Model) and each.target is not None]
    target = (
        target or (rows.target if isinstance(rows, Table) else None) or next((each.target for each in models), None)
    )
    if target is None:
        if flag is not None:
            raise InputError("'flag' lists the actions that catch a class, so also name the 'target'.")
        return Judged(list(rule_sets), [])
    named, known = options.get("positive"), next((each for each in policies if each.target == target), None)
    is_to_be_settled = flag is None and known is None
    flag = known.flag if flag is None and known is not None and known.gives_actions else flag
    if known is None:
        classes, captured = _captured(policies[0], rows, target, options)
        named = next((each.positive for each in models), None) if named is None else named
    else:
        classes, captured = list(known.classes), np.ones((len(policies[0]) + 1, len(known.classes)))
        named = known.positive if named is None else named
    positive = None if named is None else _class_named(named, classes, target)
    first = policies[0].judged(target, classes, captured, flag, positive)
    if first.target is None:
        raise InputError(f"{target!r} has {len(classes)} classes, so name the one to catch as 'positive'.")
    if is_to_be_settled and first.gives_actions:
        notes.append(_flag_note(first))
    flag = first.flag if flag is None and first.gives_actions else flag

    def judged(policy: Policy) -> Policy:
        totals = np.ones((len(policy) + 1, 1)) * captured.sum(axis=0)
        return first if policy is policies[0] else policy.judged(target, classes, totals, flag, first.positive)

    return Judged([judged(each) if isinstance(each, Policy) else each for each in rule_sets], notes)


def counted_policy(
    rules: RuleSet, adopted: RuleSet, table: Table, flag: Iterable[Value] | None, warn: Callable[[str], None]
) -> Model | None:
    """If the rules are a policy: that policy on the `adopted` form of them, judged by the table's target."""
    if not isinstance(rules, Policy):
        if flag is not None:
            raise InputError(_NO_POLICY)
        return None
    policy = rules.with_rules(adopted).counted(table, flag)
    if policy.target is None and table.target is not None:
        advice = "" if table.numbers is not None else " Name the one to catch as 'positive'."
        warn(f"A policy is judged by one class, so its figures leave {table.target!r} aside.{advice}")
    elif flag is None and policy.positive is not None and rules.target != table.target:
        warn(_flag_note(policy))
    if policy.fields.hit in ("unique", "any"):
        _note_clashes(policy, table, warn)
    return policy


def flagging_policy(rules: RuleSet, table: Table, flag: Iterable[Value] | None, warn: Callable[[str], None]) -> Policy:
    """Any list, or rules that flag, as a policy that is judged by the table's positive class.

    Where its actions are themselves the classes, the positive one flags.
    """
    if not isinstance(rules, Policy):
        lines = written_lines(rules)
        if isinstance(rules, Model) and (not rules.classes or not rules.combine.has_default):
            raise InputError(f"a {rules.title.lower()} gives numbers, and a policy gives actions.")
        if isinstance(rules, Model) and rules.ordered and not rules.is_list_of_classes:
            warn(f"The {rules.title.lower()} is taken as a policy of the classes that it predicts, without its rates.")
        default = lines[-1].action if isinstance(rules, Model) else None
        rules = Policy(rules.as_set(), [line.action for line in lines[: len(rules)]], default)
    table = table.with_options(positive=table.classes[table.positive_index()])
    policy = counted_policy(rules, adopted(rules, table, warn), table, flag, warn)
    assert isinstance(policy, Policy)
    return policy if policy.gives_actions else policy.counted(table, [table.classes[table.positive_index()]])


def _note_clashes(policy: Policy, table: Table, warn: Callable[[str], None]) -> None:
    """Such a table promises that there are none, and a DMN engine would give those rows no answer."""
    rows = table.grouped(policy)
    first, second = first_two(rows.coverage(policy))
    clashes = second < len(policy)
    if policy.fields.hit == "any":
        clashes &= policy.choices_at(first) != policy.choices_at(second)
    if clashes.any():
        one, other = (policy.rule_names[each[clashes.argmax()]] for each in (first, second))
        count = plural(rows.tally(clashes - 1, 1)[0], "row")
        warn(
            f"Against the table's hit policy, {policy.fields.hit}, rules clash on {count}, such as {one} and {other}. "
            "The first decides here."
        )


def _flag_note(policy: Policy) -> str:
    """For a flag that the rows have settled."""
    outcome = Condition(str(policy.target), "==", policy.positive)
    return (
        f"The actions that count as catching {outcome} are those whose rows have it more often than others do: "
        f"{listed(policy.flag) or 'none'}. Set 'flag' to choose them."
    )


def _class_named(label: Value, classes: Sequence[Value], target: str) -> Value:
    by_text = {value_text(each).casefold(): each for each in classes} | {value_text(each): each for each in classes}
    found = by_text.get(value_text(label), by_text.get(value_text(label).casefold()))
    if found is None:
        raise InputError(f"positive: {target!r} has no class {value_text(label)!r}.{did_you_mean(label, classes)}")
    return found


def _captured(policy: Policy, rows: Rows, target: str, options: Mapping[str, Any]) -> tuple[list[Value], Array]:
    """The target's classes, and the rows of each that each line decides. This takes a pass of its own."""
    if isinstance(rows, Table):
        table = rows.read_as(policy.tested)
        if rows.target == target:
            return list(table.classes), table.coverage(policy).captured()
    if isinstance(rows, str | os.PathLike) and Path(rows).is_fifo():
        raise InputError("A policy's target takes a pass of its own, and a pipe can be read once. Save the rows first.")
    reading = Reading({**policy.reading.columns, target: ColumnReading(kind="text")}, policy.reading.options)
    given = {name: options[name] for name in options if name in NEW_ROW_OPTIONS}
    given |= {} if isinstance(rows, Table) else {"unfamiliar": "allow"}
    counts: dict[str, Array] = {}
    pieces = TestedCells(rows, [*policy.conditions_used(), Condition(target, "is present")], reading, **given)
    for piece in pieces.quietly():
        column, levels = piece.column(target), policy.levels(piece)
        for place, label in enumerate(map(value_text, column.levels)):
            if not is_missing_word(label):
                counts[label] = counts.get(label, 0) + np.bincount(levels[column.codes == place], None, len(policy) + 1)
            if len(counts) > MAX_CLASSES:
                raise InputError(f"A policy is judged by classes, and {target!r} has over {MAX_CLASSES} values.")
    if len(counts) < 2:
        raise InputError(f"A policy is judged by two or more classes, and {target!r} has {len(counts)} in these rows.")
    return list[Value](sorted(counts)), pd.DataFrame(counts)[sorted(counts)].to_numpy()
