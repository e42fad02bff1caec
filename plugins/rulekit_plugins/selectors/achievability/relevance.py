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
        self._positive, self._conflicts, self._max_cost = positive, conflicts, max_cost
        builders: list[Callable[[], Any]] = [
            functools.partial(Bayes, table, positive),
            *(functools.partial(Mover, lever) for lever in levers.values()),
        ]
        built: list[Any] = list(in_parallel(lambda build: build(), builders))
        self._bayes: Bayes = built[0]
        self._movers: dict[str, Mover] = dict(zip(levers, built[1:], strict=True))
        self._affecting = {name for name, lever in levers.items() if any(entry.effects for entry in lever.entries)}
        self._affected = {name for lever in levers.values() for entry in lever.entries for name in entry.effects}
        self._not_positive = rulekit.pack_bits(table.labels != positive)

    def verdicts(self, rules: rulekit.RuleSet, *, probabilities: bool = False) -> Iterator[tuple[int, Verdict]]:
        """Each rule's position and verdict. Rules whose side effects are the same come together, and share them."""
        listed, table = list(rules), self.table
        remember = functools.lru_cache(max(_CACHE_BYTES // len(table), 16))
        move, fits = (
            remember(self._move),
            remember(lambda each: rulekit.pack_bits(table.column(each.column).test(each))),
        )
        alike: dict[tuple[Slot, ...], list[int]] = {}
        for position, rule in enumerate(listed):
            slots = tuple(slot for slot in self._slots(rule) if slot[0].column in self._affecting | self._affected)
            alike.setdefault(slots if any(slot[0].column in self._affecting for slot in slots) else (), []).append(
                position
            )
        step = max(4 * _CACHE_BYTES // (len(table) * rules.if_ids.shape[1]), 1)  # a few bitsets a condition
        for shared, positions in alike.items():
            after = apply_effects([move(slot)[0] for slot in shared], self._conflicts, table, self._positive)
            bundles = self._bayes.bundles_after(after)
            for start in range(0, len(positions), step):
                some = positions[start : start + step]
                yield from zip(
                    some, self._batch([listed[i] for i in some], after, bundles, move, fits, probabilities), strict=True
                )

    def _slots(self, rule: Rule) -> list[Slot]:
        groups = itertools.groupby(rule.conditions, key=lambda condition: condition.column)
        return [tuple(slot) for name, slot in groups if name in self.levers]

    def _move(self, slot: Slot) -> tuple[Move, list[Array]]:
        """With bitsets of the rows that pay at most each cost, or nothing."""
        move = self._movers[slot[0].column].move(slot)
        costs = move.cost.astype(np.int8).take(move.situation)
        return move, [rulekit.pack_bits(costs <= cost) for cost in range(_COSTS)]

    def _batch(
        self,
        rules: Sequence[Rule],
        after: Mapping[str, Array],
        bundles: Array,
        move: Callable[[Slot], tuple[Move, list[Array]]],
        fits: Callable[[Condition], Array],
        keep: bool,
    ) -> Iterator[Verdict]:
        """Gather the bitsets that these rules need, then judge each in one compiled call."""
        bank: dict[int, tuple[int, Array]] = {}

        def places(bitsets: Iterator[Array]) -> list[int]:
            return [bank.setdefault(id(bits), (len(bank), bits))[0] for bits in bitsets]

        fits_after = functools.cache(
            lambda each: rulekit.pack_bits(self.table.column(each.column).test(each, after[each.column]))
        )
        moves, conjunctions = [[move(slot) for slot in self._slots(rule)] for rule in rules], []
        for rule, own in zip(rules, moves, strict=True):
            conjunctions += [
                places(map(fits, rule.conditions)),
                places(fits(each) for each in rule.conditions if each.column not in self.levers),
                places(fits_after(each) for each in rule.conditions if each.column in after),
                *(places(within[cost] for _, within in own) for cost in range(_COSTS)),
            ]
        ids = rulekit.pad_ids(conjunctions).reshape(len(rules), _WITHIN + _COSTS, -1)
        bitsets = np.array([bits for _, bits in bank.values()])
        tested = [{condition.column for condition in rule.conditions} for rule in rules]
        skipped = np.array([[name in columns for name in self.table.features] for columns in tested])

        def judge(some: slice) -> list[Verdict]:
            chances = np.empty((len(ids[some]), len(self.table) if keep else 0))
            found = _judge(
                self._bayes.training,
                bundles,
                bitsets,
                self._not_positive,
                ids[some],
                skipped[some],
                self._max_cost,
                chances,
            )
            return [
                Verdict(
                    rows, TESTS[failed] if failed < len(TESTS) else None, by_cost, [each for each, _ in own], chance
                )
                for rows, failed, by_cost, own, chance in zip(*found, moves[some], chances, strict=True)
            ]

        size = 1 if keep else 8
        return itertools.chain.from_iterable(
            in_parallel(judge, [slice(at, at + size) for at in range(0, len(rules), size)])
        )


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
