"""The edits that are open to a policy, and the rows that it flags after some."""

import copy
import functools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from rulekit import Array, Condition, Rule, RuleSet
from rulekit.compiled import in_parallel
from rulekit.flagging import Catch, Stakes
from rulekit.helpers import Derived, pack_bits, unpack_bits
from rulekit.proving import Prover, Undecided
from rulekit_plugins.selectors.tune import moves
from rulekit_plugins.selectors.tune.columns import Thresholds, Values
from rulekit_plugins.selectors.tune.roles import ADD_RULE, CHANGE, DROP_CONDITION, DROP_RULE, Edit, Plan, Roles

_BOUNDS, _SETS = ("<", "<=", ">", ">="), ("==", "in", "!=", "not in")


class Problem:
    def __init__(self, roles: Roles, pool: RuleSet, stakes: Stakes) -> None:
        self.roles, self.stakes, table = roles, stakes, stakes.table
        self.policy, self.ifs, self.editable = roles.policy, roles.ifs, roles.editable
        tested = [each.column for at in self.editable for each in self.ifs[at] if each.op in (*_BOUNDS, *_SETS)]
        inputs = {name.casefold() for name in self.policy.promises.inputs}
        self.features = [name for name in table.features if not inputs or name.casefold() in inputs]
        """Those that a new condition may test. A decision table has no place for any but its own."""
        names = dict.fromkeys([*self.features, *(name for name in tested if not _is_a_truth(name))])
        self.columns = list(in_parallel(self._coded, names))
        self._places = {name: place for place, name in enumerate(names)}
        self.pool = self._candidates(pool)
        self.tests = self._tests()
        self.forms = np.array(list(map(self._forms_for, self.columns)), np.int64)

    def edit(self, move: np.void, paid: float) -> Edit:
        """`paid` is the price of the edits before it."""
        kind, place, price = int(move["kind"]), int(move["place"]), float(move["paid"]) - paid
        if kind == ADD_RULE:
            return Edit(kind, int(move["rule"]), price=price)
        rule = self.editable[move["rule"]]
        old = self.ifs[rule][place] if kind in (DROP_CONDITION, CHANGE) else None
        if kind in (DROP_RULE, DROP_CONDITION):
            return Edit(kind, rule, old, price=price)
        column = self.columns[place if old is None else self._places[old.column]]
        if isinstance(column, Values):
            return Edit(kind, rule, old, column.condition(int(move["choice"]), old), price)
        or_missing = bool(move["or_missing"]) if old is None else old.or_missing
        new = column.condition(int(move["choice"]), move["form"] == moves.KEEPS_LOW, or_missing, old)
        return Edit(kind, rule, old, new, price)

    def _coded(self, name: str) -> Thresholds | Values:
        table = self.stakes.table
        column, weights = table.column(name), self.stakes.weights if self.stakes.is_weighted else None
        return Thresholds(table, column, weights) if column.is_ordered else Values(table, column, weights)

    def _candidates(self, pool: RuleSet) -> RuleSet:
        """One with an id was written by someone, and stays as it is. Others are made round, and fit for any table."""
        table, positive = self.stakes.table, self.stakes.positive

        @functools.cache
        def rounded(condition: Condition) -> Condition:
            column = self.columns[self._places[condition.column]] if condition.column in self._places else None
            return (
                column.rounded(condition) if isinstance(column, Thresholds) and condition.op in _BOUNDS else condition
            )

        def has_a_place(condition: Condition) -> bool:
            return not self.policy.promises.inputs or condition.column in self.features

        mined = {at: pool[at].conditions for at, own in enumerate(pool.ids) if not own}
        pool = pool.with_ifs({at: map(rounded, filter(has_a_place, each)) for at, each in mined.items()})
        pool = pool.take([all(map(has_a_place, rule.conditions)) for rule in pool])
        rules = pool.distinct_ifs().with_thens(table.thens, positive).in_canonical_order()
        return rules.take(table.ways_open_to(rules)[:, positive] & (rules.lengths > 0))

    def _tests(self) -> Array:
        """[editable rule, place]. Each test's bitset is that of its place in the policy's vocabulary."""
        guards, policy = self._guards(), self.policy
        tests = np.zeros((len(self.editable), max(policy.if_ids.shape[1], 1)), moves.TEST)
        tests["bits"] = policy.if_ids[self.editable]
        for own, at in zip(tests, self.editable, strict=True):
            own["bits"][0] = own["bits"][0] if self.ifs[at] else len(policy.vocabulary)  # that of all rows
            for test, condition in zip(own, self.ifs[at], strict=False):
                may_widen = (at, condition) not in guards
                test["may_drop"], test["column"] = may_widen, self._places.get(condition.column, 0)
                column = self.columns[test["column"]] if condition.column in self._places else None
                if isinstance(column, Thresholds) and condition.op in _BOUNDS:
                    splits = range(1, column.size - 1) if may_widen else column.narrower(condition)
                    test["form"] = moves.KEEPS_LOW if condition.op[0] == "<" else moves.KEEPS_HIGH
                    test["first"], test["last"] = splits.start, splits.stop - 1
                elif (
                    isinstance(column, Values)
                    and condition.op in _SETS
                    and column.name not in self.stakes.table.directions
                ):
                    test["form"], test["members"] = moves.MEMBERS, column.mask(condition)
                    test["allowed"] = column.named if may_widen else test["members"]
        return tests

    def _guards(self) -> set[tuple[int, Condition]]:
        """The conditions that may not be loosened, lest their rule take a row from a protected one below it.

        One condition that keeps the two apart is enough. If none does, the rule may not be widened at all.
        """
        last = max(self.roles.protected, default=-1)
        above = [at for at in self.editable if at < last]
        conditions = {each: None for at in above for each in self.ifs[at]}
        if not conditions:
            return set()
        then = self.stakes.table.thens[0]
        alone = RuleSet.from_rules(Rule([each], then) for each in conditions).with_reading(self.policy.reading)
        prover = Prover(self.policy.as_set(), alone, trusts_promises=False)
        lines = {each: line for line, each in enumerate(conditions, len(self.policy) + 1)}

        def keeps_apart(condition: Condition, protected: int) -> bool:
            try:
                return not prover.is_possible([lines[condition], protected])
            except Undecided:
                return False

        guards: set[tuple[int, Condition]] = set()
        for at in above:
            for protected in (each for each in self.roles.protected if each > at):
                apart = [each for each in self.ifs[at] if keeps_apart(each, protected)]
                if not any((at, each) in guards for each in apart):
                    guards.update((at, each) for each in apart[:1] or self.ifs[at])
        return guards

    def _forms_for(self, column: Thresholds | Values) -> int:
        """A bit for each form of test that may be added on it."""
        table = self.stakes.table
        forms = [moves.KEEPS_LOW, moves.KEEPS_HIGH] if isinstance(column, Thresholds) else [moves.MEMBERS]
        if direction := table.directions.get(column.name):  # which is towards the second class
            forms = forms[1:] if (direction > 0) == bool(self.stakes.positive) else forms[:-1]
        is_open = column.name in self.features and not table.codes(column.name)  # a new bound would take codes in
        return sum(1 << form for form in forms) if is_open else 0


def _is_a_truth(name: str) -> bool:
    return isinstance(name, Derived) and name.formula.is_truth


class Version(NamedTuple):
    """A policy after some edits, as `weigh_moves` takes it."""

    bits: Array
    tests: Array
    base: Array


class View:
    """A problem on some of the rows. `times` has how many rows a positive one stands for, and then any other."""

    def __init__(self, problem: Problem, rows: Array | slice = slice(None), times: Sequence[float] = (1, 1)) -> None:
        self.problem, self._rows, stakes = problem, rows, problem.stakes
        table, policy = stakes.table, problem.policy
        weights, is_positive = stakes.weights[rows], stakes.is_positive[rows]
        sums = np.column_stack([stakes.gains[rows], weights * is_positive, weights * ~is_positive])
        self.times = np.array(times, float)
        sums *= self.times[[0, 0, 1]]
        self._bits = table.coverage(policy).conditions(rows)
        self._passing = functools.cache(self._rows_passing)

        reach = problem.roles.reach(table.coverage(policy).bits_on(rows), self._bits[-1])
        self._base = reach.settled
        self.open = np.bitwise_or.reduce([*reach.of_rules, reach.of_new_rules]) & ~reach.settled
        """The rows that edits could flag or free."""
        codes = np.zeros((len(sums), len(problem.columns)), np.uint8)
        for place, own in enumerate(in_parallel(lambda column: column.codes(rows), problem.columns)):
            codes[:, place] = own
        are_plain = self.times.max() == 1 and not stakes.is_weighted and stakes.values is None
        pool = table.coverage(problem.pool).bits_on(rows) & reach.of_new_rules
        self.rows = moves.Rows(codes, sums, are_plain, pack_bits(is_positive), reach.of_rules, pool)

    def with_gains(self, gains: Array) -> Self:
        result, sums = copy.copy(self), self.rows.sums.copy()
        sums[:, moves.GAIN] = gains
        result.rows = self.rows._replace(sums=sums, are_plain=False)
        return result

    def version(self, edits: Sequence[Edit]) -> Version:
        """A condition that an edit made is not edited again, since one edit could have done both."""
        problem, base, news = self.problem, self._base, list[Array]()
        tests = np.zeros((len(problem.tests), problem.tests.shape[1] + len(edits)), moves.TEST)
        tests["bits"] = -1
        tests[:, : problem.tests.shape[1]] = problem.tests
        for number, edit in enumerate(edits):
            if edit.kind == ADD_RULE:
                base = base | self.rows.pool[edit.rule]
                continue
            own = tests[problem.roles.slots[edit.rule]]
            place = problem.tests.shape[1] + number if edit.old is None else problem.ifs[edit.rule].index(edit.old)
            gone = own if edit.kind == DROP_RULE else own[place : place + 1]
            gone["bits"], gone["form"], gone["may_drop"] = -1, moves.FIXED, False
            if edit.new is not None:
                own["bits"][place] = len(self._bits) + len(news)
                news.append(self._passing(edit.new))
        return Version(np.vstack([self._bits, *news]), tests, base)

    def flagged(self, edits: Sequence[Edit]) -> Array:
        """As a bitset."""
        bits, tests, flagged = self.version(edits)
        for reach, own in zip(self.rows.reach, tests["bits"], strict=True):
            if (own >= 0).any():
                flagged = flagged | reach & np.bitwise_and.reduce(bits[own[own >= 0]])
        return flagged

    def plan(self, edits: Sequence[Edit]) -> Plan:
        return Plan(tuple(edits), self.catch(self.flagged(edits)))

    def catch(self, flagged: Array) -> Catch:
        return Catch(*(unpack_bits(flagged, len(self.rows.sums)) @ self.rows.sums).tolist())

    def _rows_passing(self, condition: Condition) -> Array:
        column = self.problem.stakes.table.column(condition.column)
        return pack_bits(column.test(condition, column.data[self._rows]))
