"""The rows that can follow a rule: a series of tests, each on the bitset that the one before left."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import rulekit
from rulekit import Array, Condition, Rule
from rulekit.compiled import in_parallel, kernel, lean_kernel, weigh
from rulekit_plugins.selectors.achievability.bayes import Bayes, Training, classify
from rulekit_plugins.selectors.achievability.domain import COSTS
from rulekit_plugins.selectors.achievability.effects import apply_effects
from rulekit_plugins.selectors.achievability.levers import Lever
from rulekit_plugins.selectors.achievability.moves import Move, Mover

TESTS = ("nobody_to_change", "change_not_allowed", "too_costly", "undone_by_effects", "classifier_doubts")
_CACHE_BYTES = 200_000_000
_RULES_A_TASK = 32
_IF, _STABLE, _LASTING, _WITHIN = range(4)  # a rule's conjunctions; there is a _WITHIN for each cost
_COSTS = len(COSTS)

Slot = tuple[Condition, ...]
"""A rule's conditions on one column."""


@dataclass(frozen=True)
class Verdict:
    """`rows` is a bitset. If it is empty, `failed` names the test that emptied it."""

    rows: Array
    failed: str | None
    by_cost: Array  # the weight of the rows whose hardest change has each cost
    moves: list[Move]
    probabilities: Array  # for each row of the table, if they were asked for


class Judge:
    def __init__(
        self,
        table: rulekit.Table,
        positive: int,
        levers: Mapping[str, Lever],
        conflicts: Mapping[str, str],
        max_cost: int,
    ) -> None:
        self.table, self.levers = table, levers
        self.positive, self.conflicts, self.max_cost = positive, conflicts, max_cost
        builders: list[Callable[[], Any]] = [
            functools.partial(Bayes, table, positive),
            *(functools.partial(Mover, lever) for lever in levers.values()),
        ]
        built: list[Any] = list(in_parallel(lambda build: build(), builders))
        self.bayes: Bayes = built[0]
        self.movers: dict[str, Mover] = dict(zip(levers, built[1:], strict=True))
        self._affecting = {name for name, lever in levers.items() if any(entry.effects for entry in lever.entries)}
        self._affected = {name for lever in levers.values() for entry in lever.entries for name in entry.effects}
        self.not_positive = rulekit.pack_bits(table.labels != positive)

    def verdicts(self, rules: rulekit.RuleSet, *, probabilities: bool = False) -> Iterator[tuple[int, Verdict]]:
        """Each rule's position and verdict. Rules with the same side effects come together, and share them."""
        listed, workshop = list(rules), _Workshop(self, probabilities)
        alike: dict[tuple[Slot, ...], list[int]] = {}
        for position, rule in enumerate(listed):
            slots = tuple(slot for slot in self.slots(rule) if slot[0].column in self._affecting | self._affected)
            has_effects = any(slot[0].column in self._affecting for slot in slots)
            alike.setdefault(slots if has_effects else (), []).append(position)
        size = 1 if probabilities else _RULES_A_TASK
        tasks = [(key, some[at : at + size]) for key, some in alike.items() for at in range(0, len(some), size)]
        batches = in_parallel(lambda task: workshop.judge(task[0], [listed[index] for index in task[1]]), tasks)
        for (_, positions), verdicts in zip(tasks, batches, strict=True):
            yield from zip(positions, verdicts, strict=True)

    def slots(self, rule: Rule) -> list[Slot]:
        """The rule's conditions on each column that can change."""
        groups = itertools.groupby(rule.conditions, key=lambda condition: condition.column)
        return [tuple(slot) for name, slot in groups if name in self.levers]


class _Workshop:
    """Judges batches of rules, on any thread, and remembers the pieces that batches share."""

    def __init__(self, judge: Judge, probabilities: bool) -> None:
        self._judge, self._table, self._probabilities = judge, judge.table, probabilities
        remember = functools.lru_cache(max(_CACHE_BYTES // len(judge.table), 16))
        self._move, self._fits = remember(self._make_move), remember(self._make_fits)
        self._after = functools.lru_cache(4)(self._make_after)

    def judge(self, shared: tuple[Slot, ...], rules: Sequence[Rule]) -> list[Verdict]:
        """`shared` are the slots that decide these rules' side effects."""
        judge, (after, bundles) = self._judge, self._after(shared)
        bank: dict[int, tuple[int, Array]] = {}

        def places(bitsets: Iterator[Array]) -> list[int]:
            return [bank.setdefault(id(bits), (len(bank), bits))[0] for bits in bitsets]

        moves, conjunctions = [[self._move(slot) for slot in judge.slots(rule)] for rule in rules], []
        for rule, own in zip(rules, moves, strict=True):
            conjunctions += [
                places(self._fits(each, ()) for each in rule.conditions),
                places(self._fits(each, ()) for each in rule.conditions if each.column not in judge.levers),
                places(self._fits(each, shared) for each in rule.conditions if each.column in after),
                *(places(within[cost] for _, within in own) for cost in range(_COSTS)),
            ]
        ids = rulekit.pad_ids(conjunctions).reshape(len(rules), _WITHIN + _COSTS, -1)
        bitsets = np.array([bits for _, bits in bank.values()])
        tested = [{condition.column for condition in rule.conditions} for rule in rules]
        skipped = np.array([[name in columns for name in self._table.features] for columns in tested])
        chances = np.empty((len(rules), len(self._table) if self._probabilities else 0))
        found = _judge(
            judge.bayes.training, bundles, bitsets, judge.not_positive, ids, skipped, judge.max_cost, chances
        )
        return [
            Verdict(rows, TESTS[passed] if passed < len(TESTS) else None, by_cost, [move for move, _ in own], chance)
            for rows, passed, by_cost, own, chance in zip(*found, moves, chances, strict=True)
        ]

    def _make_move(self, slot: Slot) -> tuple[Move, list[Array]]:
        """With bitsets of the rows that pay at most each cost, or nothing."""
        move = self._judge.movers[slot[0].column].move(slot)
        costs = move.cost.astype(np.int8).take(move.situation)
        return move, [rulekit.pack_bits(costs <= cost) for cost in range(_COSTS)]

    def _make_after(self, shared: tuple[Slot, ...]) -> tuple[dict[str, Array], Array]:
        """The columns that these moves affect, and the classifier's view of the table afterwards."""
        judge = self._judge
        after = apply_effects([self._move(slot)[0] for slot in shared], judge.conflicts, self._table, judge.positive)
        return after, judge.bayes.bundles_after(after)

    def _make_fits(self, condition: Condition, shared: tuple[Slot, ...]) -> Array:
        """The rows that meet a condition after the effects of these moves."""
        data = self._after(shared)[0][condition.column] if shared else None
        return rulekit.pack_bits(self._table.column(condition.column).test(condition, data))


@lean_kernel
def _narrow(rows: Array, bitsets: Array, ids: Array) -> bool:
    """Keep in `rows` those that are in all the bitsets `ids`. Returns whether any is left."""
    for index in ids:
        if index >= 0:
            for word in range(len(rows)):
                rows[word] &= bitsets[index, word]
    for word in range(len(rows)):  # noqa: SIM110
        if rows[word]:
            return True
    return False


@kernel
def _judge(
    training: Training,
    bundles: Array,
    bitsets: Array,
    not_positive: Array,
    ids: Array,
    skipped: Array,
    max_cost: int,
    chances: Array,
) -> tuple[Array, Array, Array]:
    """For each rule: its relevant rows, how many of `TESTS` left some row, and the relevant weight by cost."""
    words = len(not_positive)
    relevant, passed, by_cost = (
        np.zeros((len(ids), words), np.uint64),
        np.zeros(len(ids), np.int64),
        np.zeros((len(ids), _COSTS)),
    )
    covered, rows = np.empty(words, np.uint64), np.empty(words, np.uint64)
    for rule in range(len(ids)):
        covered.fill(~np.uint64(0))
        _narrow(covered, bitsets, ids[rule, _IF])
        for word in range(words):
            rows[word] = not_positive[word] & ~covered[word]
        for test in (_STABLE, _WITHIN + _COSTS - 1, _WITHIN + max_cost, _LASTING):
            passed[rule] += _narrow(rows, bitsets, ids[rule, test])
        if passed[rule] == len(TESTS) - 1:
            classify(training, covered, skipped[rule], bundles, rows, relevant[rule], chances[rule])
            for word in range(words):
                rows[word] = relevant[rule, word]
            for cost in range(_COSTS - 1, -1, -1):
                passed[rule] += _narrow(rows, bitsets, ids[rule, _WITHIN + cost]) and cost == _COSTS - 1
                by_cost[rule, cost] = weigh(rows, rows, 0, words, training.weights)
            for cost in range(_COSTS - 1, 0, -1):
                by_cost[rule, cost] -= by_cost[rule, cost - 1]
    return relevant, passed, by_cost
