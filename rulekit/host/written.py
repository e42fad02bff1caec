"""Rules that someone wrote keep their direction.

A selector that goes by each IF alone gives it the outcome that the rows suggest. That suits mined rules, whose THENs
came from the same rows. A written rule that would then say the opposite is left out, and named.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from rulekit.errors import plural
from rulekit.host.context import Context
from rulekit.host.kinds import Selector
from rulekit.host.run import Interrupted
from rulekit.model.models import Model
from rulekit.model.sets import RuleSet
from rulekit.rulefiles.loading import pinned_rules
from rulekit.rules.condition import LOWER_BOUNDS, UPPER_BOUNDS, Condition
from rulekit.table.table import Table
from rulekit.values import Array

If: TypeAlias = tuple[Condition, ...]
_NAMED = 5  # rules in one note. The others are counted


class WrittenRules:
    """For each written IF, the places in `table.thens` that it speaks for, and the first rule that says so."""

    def __init__(self, parts: Sequence[RuleSet], table: Table) -> None:
        self._table = table
        self._ways: dict[If, set[int]] = defaultdict(set)
        self._lines: dict[If, str] = {}
        self._about_target: set[If] = set()
        for part in parts if table.target is not None else ():
            self._add(part)

    def select(
        self, selector: Selector, pool: RuleSet, context: Context, choose: Callable[[RuleSet], RuleSet]
    ) -> tuple[RuleSet, RuleSet]:
        """The candidates that were left to the selector, and what `choose` made of them."""
        if selector.restates_then and self._ways:
            pool, result = self._select_unturned(selector, pool, context, choose)
        else:
            result = choose(pool)
        if not isinstance(result, RuleSet):  # which the host reports
            return pool, result
        if selector.restates_then:
            self._note_other_subjects(result, context)
            self._note_pinned(selector, result, context)
        elif selector.rewrites and self._ways:
            self._add(result.take(self._are_forms_of_written(result)))
        return pool, result

    def _select_unturned(
        self, selector: Selector, pool: RuleSet, context: Context, choose: Callable[[RuleSet], RuleSet]
    ) -> tuple[RuleSet, RuleSet]:
        """Which way points or a rate will lean depends on the other rules, so it is known only after a choice."""
        left_out: list[If] = []
        if selector.purpose == "flagging":
            positive = self._table.positive_index(selector.common_options().positive)
            pool, left_out = _without(pool, [each for each, ways in self._ways.items() if positive not in ways])
        try:
            with context.holding_notes():
                while True:
                    result = choose(pool)
                    pool, dropped = _without(pool, self._turned_in(result))
                    if not dropped:
                        return pool, result
                    left_out += dropped
                    for record in (context.warnings, context.facts, context.meanings):
                        record.clear()
        except Interrupted as stop:
            if turned := self._turned_in(stop.rules):
                context.warn(f"The search was stopped with these rules turned round: {self._named(turned)}")
            raise
        finally:
            if left_out:
                context.warn(
                    f"Left out {plural(len(left_out), 'written rule')} that could be used here only to say the "
                    f"opposite: {self._named(left_out)}"
                )

    def _note_other_subjects(self, result: RuleSet, context: Context) -> None:
        others = self._ways.keys() - self._about_target
        if others and (used := [rule.conditions for rule in result if rule.conditions in others]):
            context.warn(
                f"Used only the IF of {plural(len(used), 'written rule')} whose THEN is not about "
                f"{self._table.target!r}: {self._named(used)}"
            )

    def _note_pinned(self, selector: Selector, result: RuleSet, context: Context) -> None:
        if (pinned := selector.common_options().pinned) is None:
            return
        written = WrittenRules([pinned_rules(pinned, self._table)], self._table)
        if turned := written._turned_in(result):
            context.warn(
                f"The rows go against the THEN of {plural(len(turned), 'pinned rule')}. A pinned rule stays and is "
                f"fitted to the rows, so the result says the opposite of: {written._named(turned)}"
            )

    def _add(self, rules: RuleSet) -> None:
        for rule, line, ways in zip(rules, rules.rule_lines, ways_of(rules, self._table), strict=True):
            self._ways[rule.conditions].update(ways.nonzero()[0].tolist())
            self._lines.setdefault(rule.conditions, line)
            if any(then.column == self._table.target for then in rule.then):
                self._about_target.add(rule.conditions)

    def _turned_in(self, result: RuleSet) -> list[If]:
        if not self._ways or not isinstance(result, RuleSet):
            return []
        return [
            rule.conditions
            for rule, ways in zip(result, ways_of(result, self._table), strict=True)
            if rule.conditions in self._ways and self._ways[rule.conditions].isdisjoint(np.flatnonzero(ways).tolist())
        ]

    def _are_forms_of_written(self, rules: RuleSet) -> Array:
        """For each rule, whether its conditions are all in one written IF."""
        holders: dict[Condition, set[int]] = defaultdict(set)
        for place, conditions in enumerate(self._ways):
            for condition in conditions:
                holders[condition].add(place)
        holders_of_each = ([holders[each] for each in rule.conditions] for rule in rules)
        return np.array([bool(sets and set.intersection(*sets)) for sets in holders_of_each], bool)

    def _named(self, ifs: Sequence[If]) -> str:
        more = [f"and {len(ifs) - _NAMED:,} more"] if len(ifs) > _NAMED else []
        return "; ".join([*(self._lines[each] for each in ifs[:_NAMED]), *more])


def ways_of(rules: RuleSet, table: Table) -> Array:
    """[rule, position in `table.thens`]: whether the rule speaks for that outcome. One with no side does for all."""
    if isinstance(rules, Model) and (own := rules.speaks_for(table)) is not None:
        return own
    by_condition = np.ones((len(rules.vocabulary) + 1, len(table.thens)), bool)  # the last is for padding
    for then in rules.conditions_used(then=True):
        if then.column == table.target:
            by_condition[rules.vocabulary.index(then)] = _ways_of_then(then, table)
    ways = by_condition[rules.then_ids].all(axis=1)
    return np.asarray(ways | ~ways.any(axis=1, keepdims=True))  # as for a range of a number


def _ways_of_then(then: Condition, table: Table) -> Sequence[bool] | Array:
    if table.numbers is None:
        column = table.column(then.column)
        return column.test(then, column.distinct)
    if then.op in ("==", "in"):
        mean = table.thens[1].value
        return [any(value <= mean for value in then.values), any(value > mean for value in then.values)]
    return [then.op not in LOWER_BOUNDS, then.op not in UPPER_BOUNDS]


def _without(pool: RuleSet, ifs: Sequence[If]) -> tuple[RuleSet, list[If]]:
    """The pool without these IFs, and those of them that it had."""
    if not ifs:
        return pool, []
    unwanted, own = set(ifs), [rule.conditions for rule in pool]
    kept = np.array([each not in unwanted for each in own], bool)
    return pool.take(kept), list(dict.fromkeys(each for each in own if each in unwanted))
