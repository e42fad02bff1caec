"""Rounds of changes, until one finds none.

A round first drops rules, one at a time, and then widens others. Its widenings are all proved on the rules as they
stood before any. That is sound: each leaves every answer as it was, and only takes rows from the rules below.
"""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

import rulekit
from rulekit import InputError, Model, RuleSet
from rulekit.helpers import Reading, format_conditions, listed, plural
from rulekit.proving import Decisions
from rulekit_plugins.selectors.simplify.merging import Neighbours, Way, hull, neighbours

if TYPE_CHECKING:
    from rulekit_plugins.selectors.simplify import Simplify


def simplified(options: "Simplify", rules: RuleSet, table: rulekit.Table, context: rulekit.Context) -> RuleSet:
    """The rows are a check on what the proofs take for granted: declared values, and exact arithmetic."""
    work = _Work(options, rules, table, context, trusts_promises=True)
    changed = _changed_rows(rules, work.rules, table)
    if changed and (rules.promises.declared or rules.promises.whole):
        context.warn("Some rows have values that the table does not declare, so the proofs are about all values.")
        work = _Work(options, rules, table, context, trusts_promises=False)
        changed = _changed_rows(rules, work.rules, table)
    if changed:
        raise InputError(
            "the shorter rules are the same in exact arithmetic, but the rounding of a formula gives "
            f"{plural(changed, 'row')} another answer. List the rule at fault under 'locked'. It is among "
            f"{listed(dict.fromkeys(each['rule'] for each in work.changes))}."
        )
    if work.is_undecided:
        context.warn(
            "Some questions were left undecided within the time limit, so more may be needless. Raise time_limit."
        )
    places = {name: place for place, name in enumerate(rules.rule_names)}
    context.facts |= {"changes": sorted(work.changes, key=lambda each: places[each["rule"]]), "declared": work.declared}
    return work.rules


def _changed_rows(old: RuleSet, new: RuleSet, table: rulekit.Table) -> int:
    if not isinstance(old, Model) or not isinstance(new, Model) or new is old:
        return 0
    answers = [each.levels(table) for each in (old, new)]
    if old.ordered:
        answers = [np.array(each.line_outcomes, object)[lines] for each, lines in zip((old, new), answers, strict=True)]
    return int((answers[0] != answers[1]).reshape(len(table), -1).any(axis=1).sum())


class _Work:
    """`rules` are the result. Changes name a rule as it was called at first, since numbers shift."""

    def __init__(
        self, options: "Simplify", rules: RuleSet, table: rulekit.Table, context: rulekit.Context, trusts_promises: bool
    ) -> None:
        try:
            self._locked = {rules.rule_names[position] for position in rules.positions_of(options.locked)}
        except InputError as error:
            raise InputError(f"locked: {error}") from None
        self.rules, self._names, self._table = rules, rules.rule_names, table
        self.changes: list[dict[str, str]] = []
        self.declared: list[str] = []
        self.is_undecided, end = False, time.monotonic() + options.time_limit
        may_merge = options.merge and (not isinstance(rules, Model) or rules.combine.points is None)
        read_here = table.read_as(rules.remembered).reading(rules.tested, rules.conditions_used())
        reading = Reading.merged([read_here, Reading(rules.remembered)])  # mined rules have none of their own yet
        while len(self.rules):
            context.progress(f"{plural(len(self.rules), 'rule')} left")
            if (seconds := end - time.monotonic()) <= 0:
                self.is_undecided = True
                return
            self._decisions = Decisions(self.rules.with_reading(reading), seconds, trusts_promises)
            self.declared = self.declared or list(map(str, self._decisions.prover.declared))
            earlier = len(self.changes)
            self._round(may_merge)
            if len(self.changes) == earlier:
                return

    def _round(self, may_merge: bool) -> None:
        prover, rules = self._decisions.prover, self.rules
        self._free = {at: rule.conditions for at, rule in enumerate(rules) if self._names[at] not in self._locked}
        self._gone, self._wider = set[int](), dict[int, Way]()
        asked = list(reversed(self._free))  # so that of two equal rules, the first stays
        self.is_undecided = len(prover.in_turns(asked, self._drop_if_idle)) < len(asked)
        groups = list(neighbours(self._free, self._decisions.outcomes)) if may_merge else []
        self.is_undecided |= len(prover.in_turns(range(len(groups)), lambda at: self._merge(groups[at]))) < len(groups)
        if not self._wider:  # else the next round may merge more, which a dropped condition would prevent
            self.is_undecided |= len(prover.in_turns(list(self._free), self._shorten)) < len(self._free)
        kept = [position for position in range(len(rules)) if position not in self._gone]
        if self._wider:
            wider = rules.with_ifs(self._wider)
            rules = rules.with_rules(wider) if isinstance(rules, Model) else wider
        if self._gone:
            rules = rules.keeping(kept) if isinstance(rules, Model) else rules.take(kept)
        self.rules, self._names = rules, [self._names[position] for position in kept]

    def _note(self, position: int, change: str, text: str) -> None:
        self.changes.append({"rule": self._names[position], "change": change, "text": text})

    def _drop_if_idle(self, position: int) -> None:
        if (why := self._decisions.idleness(position)) is None:
            return
        by = listed(self._names[line] if line < len(self._names) else "the default" for line in why.by)
        reason = {"impossible": "no row can meet it", "shadowed": f"its rows all go to {by}"}.get(why.kind)
        self._note(
            position, why.kind, f"dropped: {reason or (f'{by} would give the same' if by else 'it has no points')}"
        )
        self._decisions.drop(position)
        self._gone.add(position)
        del self._free[position]

    def _shorten(self, position: int) -> None:
        for condition in self._free[position]:
            rest = tuple(each for each in self._free[position] if each != condition)
            if self._decisions.may_cover(position, rest) and self._keeps_directions(position, rest):
                self._free[position] = self._wider[position] = rest
                self._note(position, "needless", f"lost the needless condition {condition}")

    def _merge(self, group: Neighbours) -> None:
        """Each joins the run before it if it can. A run takes the place of its first rule."""
        run: list[int] = []
        together: Way = ()
        try:
            for position, own in (test for test in group.tests if test[0] in self._free):
                wider, first = hull(together, own) if together else (), min([*run, position])
                conditions = (*group.shared, *wider)
                if (
                    run
                    and self._decisions.may_cover(first, conditions, [*run, position])
                    and self._keeps_directions(first, conditions)
                ):
                    run, together = [*run, position], wider
                    continue
                self._join(run, (*group.shared, *together), together)
                run, together = [position], own
        finally:  # what was proved before the time ran out still holds
            self._join(run, (*group.shared, *together), together)

    def _join(self, run: Sequence[int], conditions: Way, tests: Way) -> None:
        if len(run) < 2:
            return
        first, *others = sorted(run)
        now = f"now tests {format_conditions(tests)}" if tests else "no longer tests that column"
        for position in others:
            self._note(position, "merged", f"merged into {self._names[first]}, which {now}")
        for position in run:
            del self._free[position]
        self._gone.update(others)
        self._wider[first] = conditions

    def _keeps_directions(self, position: int, conditions: Way) -> bool:
        """The model stays as monotone as it was anyway. But each rule is also to show it by its own form."""
        if not self._table.directions:
            return True
        alone = self.rules.take([position])
        before, after = (self._table.ways_open_to(each) for each in (alone, alone.with_ifs({0: conditions})))
        return bool((after >= before).all())
