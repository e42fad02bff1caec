"""The checks of a measure of rules."""

import math
from collections.abc import Iterator

import numpy as np

from rulekit.model.sets import RuleSet
from rulekit.rules.condition import Condition
from rulekit.rules.rule import Rule
from rulekit.table.measures import measured_by
from rulekit.table.table import Table
from rulekit.testing import samples, watching
from rulekit.testing.checks import check
from rulekit.testing.subject import Subject, fail
from rulekit.values import Array


def _tables(subject: Subject) -> Iterator[Table]:
    yield samples.with_a_number()
    if not subject.entry.component.needs_number:
        yield from (samples.plain(), samples.with_three_classes(), samples.without_target(), samples.with_weights())


def _values(subject: Subject, rules: RuleSet, table: Table) -> Array:
    return measured_by(subject.entry, table.coverage(rules).counts())


@check("Work on the whole arrays of Counts. If it reads number_sums, set needs_number=True.", "measure")
def gives_a_number_for_each_rule(subject: Subject) -> None:
    """An array with a number for each rule, and nothing printed, with classes, a number, weights or no target."""
    for table in _tables(subject):
        with watching.standard_output() as printed:
            _values(subject, samples.rules_for(table), table)
        if printed.getvalue():
            fail(f"It printed {printed.getvalue()[:60]!r}.")


@check("Divide arrays, and not Python's numbers. Give NaN where the measure is undefined.", "measure")
def copes_with_extreme_rules(subject: Subject) -> None:
    """A result for no rules at all, and for rules whose IF or THEN holds in no row or in every row."""
    table = next(_tables(subject))
    sides = [Condition("size", ">", 99), Condition("size", "is present")]
    thens = [Condition("label", ">", 99), Condition("label", "is present")]
    for rules in ([], [Rule([side], then) for side in sides for then in thens]):
        _values(subject, RuleSet.from_rules(rules), table)


@check("Use only each rule's own counts. To rank or scale rules against one another, write a selector.", "measure")
def depends_on_one_rule_alone(subject: Subject) -> None:
    """The same value for a rule each time, whichever rules are measured with it."""
    for table in _tables(subject):
        rules = samples.rules_for(table)
        together = _values(subject, rules, table)
        for position in (0, len(rules) // 2, len(rules) - 1):
            (alone,) = _values(subject, rules.take([position]), table)
            if not np.isclose(alone, together[position], equal_nan=True):
                fail(f"It gave {together[position]:g} among others, and {alone:g} alone, for {rules[position]}.")


@check("Give it a label, and take its format from rulekit.formats.", "measure")
def can_be_shown(subject: Subject) -> None:
    """A label, and a format that gives text for any number, NaN and infinity included."""
    measure = subject.entry.component
    if not measure.label.strip():
        fail("It has no label.")
    for number in (0.0, -0.25, 1234.5, math.nan, math.inf):
        if not isinstance(text := measure.format(number), str):
            fail(f"Its format gave {type(text).__name__} for {number}.")
