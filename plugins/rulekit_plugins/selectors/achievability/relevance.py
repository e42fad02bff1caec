"""The rows that can follow a rule: four tests, each on the bitset that the one before left."""

import functools
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

import rulekit
from rulekit import Array, Condition, Rule
from rulekit.compiled import in_parallel, weigh
from rulekit_plugins.selectors.achievability.bayes import Bayes
from rulekit_plugins.selectors.achievability.domain import COSTS
from rulekit_plugins.selectors.achievability.effects import apply_effects
from rulekit_plugins.selectors.achievability.levers import Lever
from rulekit_plugins.selectors.achievability.moves import BLOCKED, Move, Mover

TESTS = ("nobody_to_change", "change_not_allowed", "too_costly", "undone_by_effects", "classifier_doubts")
_CACHE_BYTES = 200_000_000

Slot = tuple[Condition, ...]
"""A rule's conditions on one column."""


@dataclass(frozen=True)
class Verdict:
    """`rows` is a bitset. If it is empty, `failed` names the test that emptied it."""

    rows: Array
    failed: str | None
    by_cost: list[float]  # the weight of the rows whose hardest change has each cost
    moves: list[Move]
    probabilities: Array | None


class Judge:
    def __init__(
        self,
        table: rulekit.Table,
        positive: int,
        levers: Mapping[str, Lever],
        conflicts: Mapping[str, str],
        max_cost: int,
    ) -> None:
        self.table, self.positive, self.levers, self._conflicts, self._max_cost = (
            table,
            positive,
            levers,
            conflicts,
            max_cost,
        )
        self._bayes = Bayes(table, positive)
        self._movers = {name: Mover(lever) for name, lever in levers.items()}
        affecting = {name for name, lever in levers.items() if any(entry.effects for entry in lever.entries)}
        affected = {name for lever in levers.values() for entry in lever.entries for name in entry.effects}
        self._affecting, self._entangled = affecting, affecting | affected
        self._not_positive = rulekit.pack_bits(table.labels != positive)
        self._weights = np.zeros(0) if table.weights is None else table.weights

    def verdicts(
        self, rules: rulekit.RuleSet, *, probabilities: bool = False
    ) -> Iterator[tuple[int, Verdict]]:
        """Each rule's position and verdict. Rules whose side effects are the same come together, and share them."""
        table, listed = self.table, list(rules)
        remember = functools.lru_cache(max(_CACHE_BYTES // (len(table) * 4), 16))
        fits_now = functools.lru_cache(max(8 * _CACHE_BYTES // len(table), 16))(
            lambda c: rulekit.pack_bits(table.column(c.column).test(c))
        )

        @remember
        def move(slot: Slot) -> tuple[Move, list[Array]]:
            """With bitsets of the rows that stay, and of those that pay at most each cost."""
            found = self._movers[slot[0].column].move(slot)
            return found, [found.rows(found.cost <= cost) for cost in range(-1, BLOCKED)]

        alike: dict[tuple[Slot, ...], list[int]] = {}
        for position, rule in enumerate(listed):
            slots = [slot for slot in self._slots(rule) if slot[0].column in self._entangled]
            alike.setdefault(
                tuple(slots) if any(slot[0].column in self._affecting for slot in slots) else (), []
            ).append(position)
        for shared, positions in alike.items():
            after = apply_effects([move(slot)[0] for slot in shared], self._conflicts, table, self.positive)
            cells = self._bayes.cells_after(after)
            fits_after = remember(
                lambda c, after=after: rulekit.pack_bits(table.column(c.column).test(c, after[c.column]))
            )

            def judge(position: int) -> Verdict:
                rule = listed[position]
                lasting = [fits_after(each) for each in rule.conditions if each.column in after]  # noqa: B023
                return self._verdict(
                    rule,
                    list(map(fits_now, rule.conditions)),
                    list(map(move, self._slots(rule))),
                    lasting,
                    cells,
                    probabilities,
                )  # noqa: B023

            yield from zip(positions, in_parallel(judge, positions), strict=True)

    def _slots(self, rule: Rule) -> list[Slot]:
        groups = itertools.groupby(rule.conditions, key=lambda condition: condition.column)
        return [tuple(slot) for name, slot in groups if name in self.levers]

    def _verdict(
        self,
        rule: Rule,
        fits: list[Array],
        moves: list[tuple[Move, list[Array]]],
        lasting: list[Array],
        cells: Array,
        keep: bool,
    ) -> Verdict:
        def all_of(bitsets: list[Array]) -> Array:
            return functools.reduce(np.bitwise_and, bitsets)

        covered = all_of(fits)
        stable = [
            bits
            for condition, bits in zip(rule.conditions, fits, strict=True)
            if condition.column not in self.levers
        ]
        within = [all_of([affordable[cost + 1] for _, affordable in moves]) for cost in range(len(COSTS))]
        left = [all_of([self._not_positive, ~covered, *stable])]
        for test in ([within[-1]], [within[self._max_cost]], lasting):
            left.append(all_of([left[-1], *test]))
        probabilities = np.empty(len(self.table)) if keep else None
        tested = {condition.column for condition in rule.conditions}
        rows = (
            self._bayes.judge(covered, tested, cells, left[-1], probabilities) if left[-1].any() else left[-1]
        )
        failed = next((name for name, bits in zip(TESTS, [*left, rows], strict=True) if not bits.any()), None)
        exactly = [bits & ~cheaper for bits, cheaper in zip(within, [np.uint64(0), *within], strict=False)]
        by_cost = [weigh(rows, bits, 0, len(rows), self._weights) for bits in exactly]
        return Verdict(rows, failed, by_cost, [move for move, _ in moves], probabilities)
