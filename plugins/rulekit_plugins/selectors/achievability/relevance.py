"""The paper's own test of a rule, and its plan.

A row is *relevant* to a rule if it can follow it, and a classifier then expects it to be positive. That is a series of
tests, each on the bitset that the one before left. The plan has a line for each relevant row, rule and change.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

import rulekit
from rulekit import Array, Rule
from rulekit.compiled import in_parallel, kernel, lean_kernel, weigh
from rulekit.helpers import pack_bits, pad_ids, unpack_bits
from rulekit_plugins.selectors.achievability.domain import COSTS
from rulekit_plugins.selectors.achievability.following import Following, Move, Slot
from rulekit_plugins.selectors.achievability.naive_bayes import BayesTraining, NaiveBayes, classify
from rulekit_plugins.selectors.achievability.planner import change_lines, no_lines

Ask: TypeAlias = Literal["nothing", "rows", "probabilities"]
"""What the classifier is asked for. Asked nothing, it doubts no rule, and no row is counted as relevant."""

TESTS = ("nobody_to_change", "change_not_allowed", "too_costly", "undone_by_effects", "classifier_doubts")
_RULES_A_TASK = 32
_IF, _STABLE, _LASTING, _WITHIN = range(4)  # a rule's conjunctions; there is a _WITHIN for each cost
_COSTS = len(COSTS)

_ROWS_A_PIECE = 100_000


@dataclass(frozen=True)
class Verdict:
    """`rows` is a bitset. If it is empty, `failed` names the test that emptied it."""

    rows: Array
    failed: str | None
    weight: float  # of those rows
    moves: list[Move]
    probabilities: Array  # for each row of the table, if they were asked for


class Judge:
    def __init__(self, table: rulekit.Table, positive: int, following: Following) -> None:
        self.table, self.following, self._bayes = table, following, NaiveBayes(table, positive)
        self._not_positive = pack_bits(table.labels != positive)
        self._bundles = functools.lru_cache(4)(self._bundles_after)

    def verdicts(self, rules: rulekit.RuleSet, ask: Ask = "rows") -> Iterator[tuple[int, Verdict]]:
        """Each rule's position and verdict. Rules with the same side effects come together, and share them."""
        listed = list(rules)
        alike: dict[tuple[Slot, ...], list[int]] = {}
        for position, rule in enumerate(listed):
            alike.setdefault(self.following.with_effects(self.following.slots(rule.conditions)), []).append(position)
        size = 1 if ask == "probabilities" else _RULES_A_TASK
        tasks = [(key, some[at : at + size]) for key, some in alike.items() for at in range(0, len(some), size)]
        batches = in_parallel(lambda task: self._batch(task[0], [listed[at] for at in task[1]], ask), tasks)
        for (_, positions), verdicts in zip(tasks, batches, strict=True):
            yield from zip(positions, verdicts, strict=True)

    def _batch(self, shared: tuple[Slot, ...], rules: Sequence[Rule], ask: Ask) -> list[Verdict]:
        """`shared` are the slots that decide these rules' side effects."""
        following, affected = self.following, self.following.affected(shared)
        bank: dict[int, tuple[int, Array]] = {}

        def places(bitsets: Iterator[Array]) -> list[int]:
            return [bank.setdefault(id(bits), (len(bank), bits))[0] for bits in bitsets]

        movings, conjunctions = [list(map(following.moving, following.slots(rule.conditions))) for rule in rules], []
        for rule, own in zip(rules, movings, strict=True):
            conjunctions += [
                places(following.meeting(each) for each in rule.conditions),
                places(following.meeting(each) for each in rule.conditions if each.column not in following.levers),
                places(following.meeting(each, shared) for each in rule.conditions if each.column in affected),
                *(places(moving.within[cost] for moving in own) for cost in range(_COSTS)),
            ]
        ids = pad_ids(conjunctions).reshape(len(rules), _WITHIN + _COSTS, -1)
        bitsets = np.array([bits for _, bits in bank.values()])
        tested = [{condition.column for condition in rule.conditions} for rule in rules]
        skipped = np.array([[name in columns for name in self.table.features] for columns in tested])
        chances = np.empty((len(rules), len(self.table) if ask == "probabilities" else 0))
        training, bundles = self._bayes.training, self._bundles(shared)
        max_cost, classifies = following.max_cost, ask != "nothing"
        found = _judge(training, bundles, bitsets, self._not_positive, ids, skipped, max_cost, classifies, chances)
        return [
            Verdict(rows, TESTS[passed] if passed < len(TESTS) else None, weight, [each.move for each in own], chance)
            for rows, passed, weight, own, chance in zip(*found, movings, chances, strict=True)
        ]

    def _bundles_after(self, shared: tuple[Slot, ...]) -> Array:
        """The classifier's view of the table, after the side effects of these moves."""
        affected = self.following.affected(shared).intersection(self.table.features)
        return self._bayes.bundles_after({name: self.following.after(name, shared) for name in affected})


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
    training: BayesTraining,
    bundles: Array,
    bitsets: Array,
    not_positive: Array,
    ids: Array,
    skipped: Array,
    max_cost: int,
    classifies: bool,
    chances: Array,
) -> tuple[Array, Array, Array]:
    """For each rule: its relevant rows, how many of `TESTS` left some row, and the weight of those rows."""
    words = len(not_positive)
    relevant, passed, weights = np.zeros((len(ids), words), np.uint64), np.zeros(len(ids), np.int64), np.zeros(len(ids))
    covered, rows = np.empty(words, np.uint64), np.empty(words, np.uint64)
    for rule in range(len(ids)):
        covered.fill(~np.uint64(0))
        _narrow(covered, bitsets, ids[rule, _IF])
        for word in range(words):
            rows[word] = not_positive[word] & ~covered[word]
        for test in (_STABLE, _WITHIN + _COSTS - 1, _WITHIN + max_cost, _LASTING):
            passed[rule] += _narrow(rows, bitsets, ids[rule, test])
        if passed[rule] == len(TESTS) - 1 and not classifies:
            passed[rule] += 1
        elif passed[rule] == len(TESTS) - 1:
            classify(training, covered, skipped[rule], bundles, rows, relevant[rule], chances[rule])
            weights[rule] = weigh(relevant[rule], relevant[rule], 0, words, training.weights)
            passed[rule] += weights[rule] > 0
    return relevant, passed, weights


def relevant_lines(judge: Judge, rules: rulekit.RuleSet, best: bool) -> Iterator[pd.DataFrame]:
    """In at least one piece. With `best`, only each row's cheapest, then most probable, action."""
    pieces = _pieces(judge, rules, _best_rules(judge, rules) if best else None)
    for piece in [pd.concat(pieces)] if best else pieces:  # a few lines a row are easier to use in row order
        yield piece.sort_values("row", kind="stable").drop(columns="price")


def _pieces(judge: Judge, rules: rulekit.RuleSet, chosen: Array | None) -> Iterator[pd.DataFrame]:
    yield no_lines("probability")
    for position, verdict in _verdicts(judge, rules):
        relevant = unpack_bits(verdict.rows, len(judge.table))
        everyone = np.flatnonzero(relevant if chosen is None else relevant & (chosen == position))
        for start in range(0, len(everyone), _ROWS_A_PIECE):
            rows = everyone[start : start + _ROWS_A_PIECE]
            yield pd.concat(change_lines(position + 1, verdict.moves, rows, probability=verdict.probabilities[rows]))


def _verdicts(judge: Judge, rules: rulekit.RuleSet) -> Iterator[tuple[int, Verdict]]:
    actions = np.flatnonzero(rules.uses(judge.following.levers))
    for place, verdict in judge.verdicts(rules.take(actions), "probabilities"):
        yield int(actions[place]), verdict


def _best_rules(judge: Judge, rules: rulekit.RuleSet) -> Array:
    count = len(judge.table)
    chosen, least = np.full(count, -1), np.full(count, np.inf)
    for position, verdict in _verdicts(judge, rules):
        rows = np.flatnonzero(unpack_bits(verdict.rows, count))
        hardest = np.max([move.cost[move.situation[rows]] for move in verdict.moves], axis=0)
        price: rulekit.Array = hardest - np.round(verdict.probabilities[rows], 12)  # which is in (0.5, 1]
        better = (price < least[rows]) | ((price == least[rows]) & (position < chosen[rows]))
        chosen[rows[better]], least[rows[better]] = position, price[better]
    return chosen
