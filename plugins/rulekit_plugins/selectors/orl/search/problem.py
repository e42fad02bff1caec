"""An objective and its candidates as integer arrays for the kernels.

Rows that no candidate tells apart are merged, and packed into as few 64-bit words as possible. Each word has one class
and one weight.

Costs are whole numbers of a tiny `unit`, rounded down, so every machine computes the same values and every bound holds
for the true objective.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

import rulekit
from rulekit.compiled import Array, lean_kernel
from rulekit.helpers import distinct_rows, pack_bits, unpack_bits
from rulekit_plugins.selectors.orl.objective import Choice, Mistakes, Objective
from rulekit_plugins.selectors.orl.search.arrays import (
    NEVER,
    WORD_BITS,
    Pool,
    Rows,
    aligned,
    in_blocks,
    only_class,
    write_bits,
)
from rulekit_plugins.selectors.orl.search.lanes import LANES

_BITSETS_A_PASS = 32  # half of a key; the other half holds the group so far
_MIX, _FOLD = np.uint64(0x9E3779B97F4A7C15), np.uint64(29)  # a multiplicative hash, with its high bits folded down


def group_rows(bits: Array, count: int) -> tuple[Array, Array]:
    """Each row's group, rows being together if all bitsets agree on them, and a row of each group.

    A hash proposes the groups, and each is then checked exactly. It also numbers them, whatever the order of the rows.
    """
    signatures = _signatures(bits, count)
    hashes = np.zeros(count, np.uint64)
    for signature in signatures:
        hashes = (hashes ^ hashes >> _FOLD ^ signature) * _MIX
    groups, examples = _numbered(hashes)
    for signature in signatures:
        if (signature != signature[examples][groups]).any():  # two hashes collided
            groups, examples = _numbered(groups << _BITSETS_A_PASS | signature)
    order = np.argsort(hashes[examples], kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places[groups], examples[order]


def _signatures(bits: Array, count: int) -> list[Array]:
    """The bitsets turned on their side: for each 32 of them, a number for each row."""
    signatures = []
    for start in range(0, len(bits), _BITSETS_A_PASS):
        signature = np.zeros(WORD_BITS * bits.shape[1], np.int64)
        _append_bits(bits[start : start + _BITSETS_A_PASS], signature)
        signatures.append(signature[:count].astype(np.uint32))
    return signatures


def _numbered(keys: Array) -> tuple[Array, Array]:
    groups, distinct = pd.factorize(keys)
    examples = np.zeros(len(distinct), np.int64)
    examples[groups] = np.arange(len(keys))
    return groups, examples


@lean_kernel
def _append_bits(bits: Array, signatures: Array) -> None:
    for word in range(bits.shape[1]):
        for bitset in range(len(bits)):
            value = np.int64(bits[bitset, word])
            for bit in range(WORD_BITS):
                row = np.uint64(WORD_BITS * word + bit)
                signatures[row] = signatures[row] << 1 | value >> bit & 1


_FEWEST_DIGITS = 8  # so that rounding takes less than 1% of the heaviest weight from any row


class Layout(NamedTuple):
    entries: Array  # for each bit, the position of its weight, or -1
    weights: Array  # of one bit, for each word


def pack_weights(weights: Array, most_words: float) -> Layout:
    """Lay out whole-number weights.

    Equal weights share words, or else each weight is split into its binary digits. If the digits need
    more than `most_words`, the lowest are dropped. That only rounds down, so bounds stay valid.
    """
    values, counts = np.unique(weights[weights > 0], return_counts=True)
    used_digits = int(np.bitwise_or.reduce(values))
    digits, words = [], 0
    for digit in (1 << power for power in reversed(range(used_digits.bit_length()))):
        if used_digits & digit:
            digits.append(digit)
            words += _words(int(counts[values & digit > 0].sum()))
            if words > most_words and len(digits) >= _FEWEST_DIGITS:
                break
    if (-(-counts // WORD_BITS)).sum() <= words:
        return joined([layer(np.flatnonzero(weights == value), value) for value in values[::-1].tolist()])
    return joined([layer(np.flatnonzero(weights & digit), digit) for digit in digits])


def layer(members: Array, weight: int) -> Layout:
    """Words of one weight, with a bit for each member."""
    words = _words(len(members))
    entries = np.full(words * WORD_BITS, -1)
    entries[: len(members)] = members
    return Layout(entries, np.full(words, weight))


def joined(layouts: Sequence[Layout]) -> Layout:
    nothing = np.zeros(0, np.int64)
    return Layout(
        np.concatenate([nothing, *(layout.entries for layout in layouts)]),
        np.concatenate([nothing, *(layout.weights for layout in layouts)]),
    )


def _words(bits: int) -> int:
    return -(-bits // WORD_BITS)


MAX_LIST = 500
"""The most rules that the kernels add. Their scratch memory grows with it."""

_COST_BITS = 55  # of the costliest list, which leaves room below 63 for tilts and sums
_MAX_MOVES = 50_000_000  # 400 MB of costs
_MAX_CONDITION_BITS = 16 * 10**9  # 2 GB of bitsets
# Merging by antecedents leaves fewer groups than merging by conditions, but takes a pass for every 32 of them.
_FEW_ANTECEDENTS, _FEW_ANTECEDENT_BITS = 512, 10**9
# A class may always have this many words, or 5 bits a group, before its weights lose their lowest digits.
_CHEAP_WORDS, _GROUPS_A_WORD = 500, 12
_LIMIT_ERROR = 1e-13  # as a share of all rows: more than rounding costs down can hide of a limit
_CLASH_MARGIN = 1e-9  # limits are called impossible without a search only if they clash by more than this share


class MergedRows(NamedTuple):
    """The merged rows."""

    bits: Array  # the position of one of each group's bits, or -1
    weights: Array  # [group, class]: what its bits cost


class Problem:
    def __init__(self, objective: Objective, rules: rulekit.RuleSet) -> None:
        self.objective, self.rules, self.classes = objective, rules, len(objective.table.classes)
        antecedents = self._set_moves(rules)
        examples, row_weights = self._merged_rows(antecedents)
        self.impossible = objective.limited and self._limits_clash(row_weights)
        weights = row_weights * objective.class_weight
        self.offset = objective.pinned_cost()
        """What every list pays, whichever rules it adds."""
        if not objective.limited:  # only a group's differences between classes matter
            least = weights.min(axis=1, keepdims=True)
            self.offset += float(least.sum()) * (self.classes - 1)
            weights = weights - least
        self._set_costs(antecedents, float(weights.sum()))
        entries = self._set_rows(self.in_units(weights), row_weights.sum(axis=1))
        layout = np.append(examples, -1)[entries]
        self.conditions = objective.table.coverage(antecedents).conditions(layout).view(np.int64)
        self.ids = antecedents.if_ids.astype(np.int64) % len(self.conditions)
        """For each antecedent, its rows of `conditions`."""

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def words(self) -> int:
        return len(self.rows.weights)

    def in_units(self, costs: Array) -> Array:
        return np.floor(costs / self.unit).astype(np.int64)

    def in_rows(self, units: float) -> float:
        """The whole objective of a list that costs the kernels `units`."""
        return self.offset + units * self.unit

    def word_weights(self, bits: Array) -> Array:
        """The weight of a bitset's rows in each word."""
        return np.asarray(np.bitwise_count(bits.view(np.uint64)) * self.rows.weights)

    def covers(self, antecedents: Array) -> Array:
        """A bitset for each of those antecedents."""
        return _conjunctions(self.conditions, self.ids[antecedents])

    def is_large_enough(self, moves: Array) -> bool:
        """Whether each rule of a list decides `min_captured`."""
        rows, reaching = self.rows, self.rows.present
        if not rows.min_captured:
            return True
        for covered in self.covers(moves // self.classes):
            captured = unpack_bits((covered & reaching).view(np.uint64), len(rows.sizes))
            if rows.sizes[captured].sum() < rows.min_captured:
                return False
            reaching = reaching & ~covered
        return True

    def renumbered(self, listed: Array, antecedents: Array) -> Array:
        """A list of moves in the pool of `antecedents`, then its default, as moves of the whole problem."""
        places, labels = np.divmod(listed[:-1], self.classes)
        return np.append(antecedents[places] * self.classes + labels, listed[-1:])

    def choice(self, moves: Array, default: int) -> Choice:
        return Choice(tuple(self.rule_of.ravel()[moves].tolist()), int(default))

    def pool(self, antecedents: Array, costs: Array | None = None) -> Pool:
        """Those antecedents with their bitsets written out, at `costs` if they are not the usual ones."""
        lane_costs = in_blocks(self.costs[antecedents] if costs is None else costs, NEVER)
        bits = aligned((len(lane_costs), self.words, LANES))
        write_bits(self.conditions, self.ids[antecedents], 0, bits)
        return Pool(bits, lane_costs, np.asarray((lane_costs < NEVER).any(axis=2)), self.columns[antecedents])

    def _set_moves(self, rules: rulekit.RuleSet) -> rulekit.RuleSet:
        """Number the distinct antecedents, class by class, and return them."""
        table = self.objective.table
        firsts, antecedent = distinct_rows(rules.if_ids)
        _check_size(len(firsts), len(rules.vocabulary), table)
        labels, usable = table.class_indices(rules), np.flatnonzero(self.objective.large_enough(rules))[::-1]
        rule_of = np.full((len(firsts), self.classes), -1, np.int32)
        rule_of[antecedent[usable], labels[usable]] = usable  # backwards, so that the first of equal rules stays
        order = np.argsort(only_class(rule_of >= 0), kind="stable")
        self.rule_of = rule_of[order]
        """[antecedent, class]: the position of the rule among the candidates, or -1."""
        self.move_of = np.argsort(order)[antecedent] * self.classes + labels
        """For each candidate, its move."""
        return rules.take(firsts[order])

    def _merged_rows(self, antecedents: rulekit.RuleSet) -> tuple[Array, Array]:
        """A row of each group that the candidates cannot tell apart, and the group's weight in each class."""
        objective, table = self.objective, self.objective.table
        free = np.flatnonzero(objective.pinned_prediction < 0)
        bits = table.coverage(antecedents).conditions(free if len(objective.pinned) else slice(None))
        if len(antecedents) <= max(min(_FEW_ANTECEDENTS, _FEW_ANTECEDENT_BITS // len(table)), len(bits)):
            bits = _conjunctions(bits, antecedents.if_ids)
        groups, examples = group_rows(bits, len(free))
        cells = groups * self.classes + table.labels[free]
        weights = np.bincount(cells, objective.row_weights[free], len(examples) * self.classes)
        return free[examples], weights.reshape(-1, self.classes).astype(np.float64)

    def _allowed(self) -> Mistakes:
        """The limits, less what the pinned rules use up."""
        objective = self.objective
        if not objective.limited:
            return objective.allowed
        return Mistakes(*np.subtract(objective.allowed, objective.mistakes(objective.pinned_prediction)).tolist())

    def _limits_clash(self, weights: Array) -> bool:
        """Whether the limits fail even if each group could be called positive at will, or in part."""
        allowed, margin = self._allowed(), _CLASH_MARGIN * self.objective.total
        found = weights[:, self.objective.positive]
        false = weights.sum(axis=1) - found
        order = np.argsort(false / weights.sum(axis=1))
        reach = np.r_[0, np.cumsum(false[order])], np.r_[0, np.cumsum(found[order])]
        best = np.interp(allowed.false_positives + margin, *reach)
        return bool(min(allowed) < 0 or found.sum() - best > allowed.false_negatives + margin)

    def _set_costs(self, antecedents: rulekit.RuleSet, total: float) -> None:
        objective, pinned = self.objective, len(self.objective.pinned)
        unpaid = objective.unpaid_columns()
        self.longest = int(min(objective.room, len(antecedents) * self.classes, MAX_LIST))
        """The most rules that the kernels will add."""
        lengths = objective.length_cost(pinned + np.arange(self.longest + 1)) - objective.length_cost(pinned)
        cap = math.inf if objective.limited else 2 * total + 1  # above the cost of all errors: more would waste digits
        rule_costs, self._length_costs, self._column_costs = (
            np.minimum(np.array(costs, np.float64), cap)
            for costs in (objective.rule_costs(antecedents), lengths, list(unpaid.values()))
        )
        costliest = total + self.longest * rule_costs.max(initial=0) + self._length_costs[-1] + self._column_costs.sum()
        _, exponent = math.frexp(costliest or 1)
        self.unit = 2.0 ** (exponent - _COST_BITS)
        self.ceiling = 2 << _COST_BITS
        """More than any list costs."""
        self.costs = np.where(self.rule_of >= 0, self.in_units(rule_costs)[:, None], NEVER)
        self.cheapest = int(self.costs.min(initial=NEVER))
        self.columns = _priced_columns(antecedents, list(unpaid))

    def _set_rows(self, weights: Array, sizes: Array) -> Array:
        """Pack the groups, given their costs by class and their sizes in rows. Returns the group of each bit."""
        objective = self.objective
        layouts = [pack_weights(each, self._most_words(each)) for each in weights.T]
        if objective.min_captured:  # a group that costs nothing still counts towards a rule's size
            weightless = np.setdiff1d(np.arange(len(weights)), joined(layouts).entries)
            layouts[-1] = joined([layouts[-1], layer(weightless, 0)])
        entries, word_weights = joined(layouts)
        starts = np.cumsum([0, *(len(layout.weights) for layout in layouts)])
        labels = np.repeat(np.arange(self.classes), WORD_BITS * np.diff(starts))
        used = np.flatnonzero(entries >= 0)
        self.groups = MergedRows(np.full(len(weights), -1), np.zeros(weights.shape, np.int64))
        self.groups.bits[entries[used]] = used
        np.add.at(self.groups.weights, (entries[used], labels[used]), word_weights[used // WORD_BITS])
        hopeless = np.zeros(len(entries), bool)
        hopeless[used] = self.groups.weights.argmax(axis=1)[entries[used]] != labels[used]
        bit_sizes = np.zeros(len(entries) if objective.min_captured else 0)
        if objective.min_captured:
            bit_sizes[self.groups.bits] = sizes
        allowed, error = self._allowed(), _LIMIT_ERROR * objective.total
        self.rows = Rows(
            present=pack_bits(entries >= 0).view(np.int64),
            weights=word_weights,
            starts=starts,
            hopeless=pack_bits(hopeless).view(np.int64),
            length_costs=self.in_units(self._length_costs),
            column_costs=self.in_units(self._column_costs),
            positive=objective.positive,
            rows_a_unit=self.unit / objective.class_weight,
            most_false_positives=allowed.false_positives + error,
            most_false_negatives=allowed.false_negatives + error,
            sizes=bit_sizes,
            min_captured=objective.min_captured,
            ample=math.ceil(min(objective.min_captured * objective.class_weight.max() / self.unit, NEVER)),
        )
        return entries

    def _most_words(self, weights: Array) -> float:
        """Limits are checked on the packed weights, so under them no digit may be dropped."""
        return math.inf if self.objective.limited else max(_CHEAP_WORDS, np.count_nonzero(weights) / _GROUPS_A_WORD)


def _conjunctions(conditions: Array, ids: Array) -> Array:
    bits: Array = conditions[ids[:, 0]]
    for column in ids.T[1:]:
        bits &= conditions[column]
    return bits


def _priced_columns(antecedents: rulekit.RuleSet, names: list[str]) -> Array:
    """For each antecedent, the positions in `names` of its columns, sorted and padded with -1."""
    if not names:
        return np.zeros((len(antecedents), 0), np.int32)
    position = {name: index for index, name in enumerate(names)}
    column_of = np.array([*(position.get(each.column, -1) for each in antecedents.vocabulary), -1], np.int32)
    columns = np.sort(column_of[antecedents.if_ids], axis=1)
    columns[:, 1:][columns[:, 1:] == columns[:, :-1]] = -1  # a range pays once
    return np.ascontiguousarray(np.sort(columns, axis=1))


def _check_size(antecedents: int, conditions: int, table: rulekit.Table) -> None:
    if antecedents * len(table.classes) > _MAX_MOVES or conditions * len(table) > _MAX_CONDITION_BITS:
        raise rulekit.InputError(
            f"{antecedents:,} antecedents with {conditions:,} conditions are too many for this table. "
            "Thin them first, with a higher min_support or the selector 'rrs' or 'filter'."
        )
