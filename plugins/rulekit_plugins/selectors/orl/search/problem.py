"""An objective and its candidates as integer arrays for the kernels.

Costs are whole numbers of a tiny `unit`, rounded down, so every machine computes the same values and
every bound holds for the true objective. A *move* is a candidate rule: antecedent * classes + class.
"""

import math
from typing import NamedTuple

import numpy as np

import rulekit
from rulekit.compiled import Array, lean_kernel
from rulekit_plugins.selectors.orl.objective import Choice, Objective
from rulekit_plugins.selectors.orl.search.lanes import LANES
from rulekit_plugins.selectors.orl.search.packing import group_rows, pack_weights

NEVER = 1 << 60
"""The cost of a move that is no candidate."""
MAX_LIST = 500

_MAX_MOVES = 50_000_000
_MAX_CONDITION_BYTES = 2 * 10**9


class Rows(NamedTuple):
    """The merged rows that reach the rules being chosen, and the costs that are not a single rule's."""

    present: Array  # the bits in use
    weights: Array  # of one bit, for each word
    starts: Array  # class c owns words starts[c] to starts[c + 1]
    hopeless: Array  # bits outweighed by identical rows of another class
    length_costs: Array  # for each number of rules that is allowed
    column_costs: Array
    positive: int  # -1 without limits
    rows_a_unit: Array  # by class
    allowed: Array  # false positives and false negatives, in rows


class Pool(NamedTuple):
    """Antecedents in blocks of `LANES`, the last block padded with ones that cost `NEVER`."""

    bits: Array  # [block, word, lane]
    costs: Array  # [block, class, lane]
    columns: Array  # [antecedent, n]: positions in column_costs, padded with -1


class Problem:
    def __init__(self, objective: Objective, rules: rulekit.RuleSet) -> None:
        self.objective, self.classes = objective, len(objective.table.classes)
        firsts, antecedent = rulekit.distinct_rows(rules.if_ids)
        antecedents = rules.take(firsts)
        _check_size(antecedents, objective.table)
        self._rule_of = np.full((len(antecedents), self.classes), -1, np.int32)
        self._rule_of[antecedent[::-1], objective.table.class_indices(rules)[::-1]] = np.arange(len(rules))[::-1]

        examples, weights = self._merged_rows(antecedents)
        self.impossible = objective.limited and self._limits_clash(weights)
        weights = weights * objective.class_weight
        self.offset = objective.pinned_cost()
        """What every list pays, whichever rules it adds."""
        if not objective.limited:  # only a group's differences between classes matter
            least = weights.min(axis=1, keepdims=True)
            self.offset += float(least.sum()) * (self.classes - 1)
            weights = weights - least
        self._set_costs(antecedents, float(weights.sum()))
        self.rows, layout = self._packed(self.in_units(weights), examples)
        self.conditions = objective.table.coverage(antecedents).conditions(layout).view(np.int64)
        self.ids = antecedents.if_ids.astype(np.int64) % len(self.conditions)
        """For each antecedent, its rows of `conditions`."""

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def words(self) -> int:
        return len(self.rows.weights)

    @property
    def cheapest(self) -> int:
        return int(self.costs.min(initial=NEVER))

    def in_units(self, costs: Array) -> Array:
        return np.floor(costs / self.unit).astype(np.int64)

    def in_rows(self, units: float) -> float:
        """The whole objective of a list that costs the kernels `units`."""
        return self.offset + units * self.unit

    def word_weights(self, bits: Array) -> Array:
        """The weight of a bitset's rows in each word."""
        return np.asarray(np.bitwise_count(bits.view(np.uint64)) * self.rows.weights)

    def renumbered(self, listed: Array, antecedents: Array) -> Array:
        """A list of moves in the pool of `antecedents`, then its default, as moves of the whole problem."""
        places, labels = np.divmod(listed[:-1], self.classes)
        return np.append(antecedents[places] * self.classes + labels, listed[-1:])

    def choice(self, moves: Array, default: int) -> Choice:
        return Choice(tuple(self._rule_of.ravel()[moves].tolist()), int(default))

    def pool(self, antecedents: Array, costs: Array | None = None) -> Pool:
        """Those antecedents with their bitsets written out, at `costs` if they are not the usual ones."""
        blocks = -(-len(antecedents) // LANES)
        padded = np.full((blocks * LANES, self.classes), NEVER)
        padded[: len(antecedents)] = self.costs[antecedents] if costs is None else costs
        bits = aligned((blocks, self.words, LANES))
        write_bits(self.conditions, self.ids[antecedents], 0, bits)
        lane_costs = aligned((blocks, self.classes, LANES))
        lane_costs[:] = padded.reshape(blocks, LANES, self.classes).transpose(0, 2, 1)
        return Pool(bits, lane_costs, self.columns[antecedents])

    def sample(self, size: int) -> tuple[Array, Rows, Array]:
        """About `size` words, reweighted to stand for all: their positions, rows and conditions.

        Rows lie in an order that is as good as random, so the first words of each weight will do.
        """
        rows = self.rows
        if self.words <= size:
            return np.arange(self.words), rows, self.conditions
        edges = np.union1d(rows.starts, np.flatnonzero(np.diff(rows.weights)) + 1)
        lengths = np.diff(edges)
        counts = np.maximum(np.minimum(lengths, 32), lengths * size // self.words)
        words = np.concatenate([np.arange(start, start + count) for start, count in zip(edges, counts, strict=False)])
        weights = (rows.weights[words] * np.repeat(lengths / counts, counts)).astype(np.int64)
        sampled = rows._replace(weights=weights, starts=np.searchsorted(words, rows.starts))
        return words, sampled, np.ascontiguousarray(self.conditions[:, words])

    def _merged_rows(self, antecedents: rulekit.RuleSet) -> tuple[Array, Array]:
        """A row of each group that the candidates cannot tell apart, and the group's weight in each class."""
        objective, table = self.objective, self.objective.table
        free = np.flatnonzero(objective.pinned_prediction < 0)
        bits = table.coverage(antecedents).conditions(free if len(objective.pinned) else slice(None))
        few = len(antecedents) <= max(min(512, 10**9 // len(table)), len(bits))
        bits = np.bitwise_and.reduce(bits[antecedents.if_ids], axis=1) if few else bits
        groups, examples = group_rows(bits, len(free))
        cells = groups * self.classes + table.labels[free]
        weights = np.bincount(cells, objective.row_weights[free], len(examples) * self.classes)
        return free[examples], weights.reshape(-1, self.classes).astype(np.float64)

    def _allowed(self) -> Array:
        return np.asarray(self.objective.allowed - self.objective.errors(self.objective.pinned_prediction)[1])

    def _limits_clash(self, weights: Array) -> bool:
        """Whether the limits fail even if each group could be called positive at will, or in part."""
        found = weights[:, self.objective.positive]
        false = weights.sum(axis=1) - found
        order = np.argsort(false / np.maximum(found + false, 1e-300))
        allowed = self._allowed()
        reach = np.r_[0, np.cumsum(false[order])], np.r_[0, np.cumsum(found[order])]
        best = np.interp(allowed[0] + 1e-9, *reach)
        return bool((allowed < 0).any() or found.sum() - best > allowed[1] + 1e-9 * self.objective.total)

    def _set_costs(self, antecedents: rulekit.RuleSet, total: float) -> None:
        objective, pinned = self.objective, len(self.objective.pinned)
        unpaid = objective.unpaid_columns()
        self.longest = int(min(objective.room, len(antecedents) * self.classes, MAX_LIST))
        """The most rules that the kernels will add."""
        lengths = objective.length_cost(pinned + np.arange(self.longest + 1)) - objective.length_cost(pinned)
        cap = math.inf if objective.limited else 2 * total + 1  # dearer than any errors: more would waste digits
        rule_costs, self._length_costs, self._column_costs = (
            np.minimum(np.array(costs, np.float64), cap)
            for costs in (objective.rule_costs(antecedents), lengths, list(unpaid.values()))
        )
        dearest = total + self.longest * rule_costs.max(initial=0) + self._length_costs[-1] + self._column_costs.sum()
        self.unit = 2.0 ** (math.frexp(dearest or 1)[1] - 55)
        self.ceiling = 1 << 56
        """More than any list costs."""
        self.costs = np.where(self._rule_of >= 0, self.in_units(rule_costs)[:, None], NEVER)
        position = {name: index for index, name in enumerate(unpaid)}
        column_of = np.array([*(position.get(each.column, -1) for each in antecedents.vocabulary), -1], np.int32)
        columns = np.sort(column_of[antecedents.if_ids[:, : None if unpaid else 0]], axis=1)
        columns[:, 1:][columns[:, 1:] == columns[:, :-1]] = -1  # a range pays once
        self.columns = np.ascontiguousarray(np.sort(columns, axis=1))

    def _packed(self, weights: Array, examples: Array) -> tuple[Rows, Array]:
        objective = self.objective
        most_words = [math.inf if objective.limited else max(500, np.count_nonzero(each) / 12) for each in weights.T]
        layouts = list(map(pack_weights, weights.T, most_words))
        entries = np.concatenate([entries for entries, _ in layouts])
        starts = np.cumsum([0, *(len(words) for _, words in layouts)])
        labels = np.repeat(np.arange(self.classes), 64 * np.diff(starts))
        word_weights = np.concatenate([words for _, words in layouts])
        kept = np.zeros(weights.shape, np.int64)  # which differs from weights where digits were dropped
        np.add.at(kept, (entries[entries >= 0], labels[entries >= 0]), np.repeat(word_weights, 64)[entries >= 0])
        hopeless = (entries >= 0) & (np.append(kept.argmax(axis=1), 0)[entries] != labels)
        rows = Rows(
            rulekit.pack_bits(entries >= 0).view(np.int64),
            word_weights,
            starts,
            rulekit.pack_bits(hopeless).view(np.int64),
            self.in_units(self._length_costs),
            self.in_units(self._column_costs),
            objective.positive,
            self.unit / objective.class_weight,
            self._allowed() + 1e-13 * objective.total,
        )
        return rows, np.append(examples, -1)[entries]


def aligned(shape: tuple[int, ...]) -> Array:
    """An uninitialised int64 array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    room = np.empty(size + 8, np.int64)
    return room[-room.ctypes.data % 64 // 8 :][:size].reshape(shape)


@lean_kernel
def write_bits(conditions: Array, ids: Array, start: int, bits: Array) -> None:
    """Fill `bits[block, word, lane]` with the conjunctions `ids`, from word `start` of the conditions."""
    words = min(bits.shape[1], conditions.shape[1] - start)
    for index in range(len(bits) * LANES):
        block, lane = index // LANES, index % LANES
        if index >= len(ids):
            for word in range(words):
                bits[block, word, lane] = 0
            continue
        first, last = conditions[ids[index, 0], start:], conditions[ids[index, -1], start:]
        for word in range(np.uint64(words)):
            bits[block, word, lane] = first[word] & last[word]
        for position in range(1, ids.shape[1] - 1):
            other = conditions[ids[index, position], start:]
            for word in range(np.uint64(words)):
                bits[block, word, lane] &= other[word]


def _check_size(antecedents: rulekit.RuleSet, table: rulekit.Table) -> None:
    conditions = len(antecedents.vocabulary)
    if len(antecedents) * len(table.classes) > _MAX_MOVES or conditions * len(table) > 8 * _MAX_CONDITION_BYTES:
        raise rulekit.InputError(
            f"{len(antecedents):,} antecedents with {conditions:,} conditions are too many for this table. "
            "Thin them first, with a higher min_support or the selector 'rrs' or 'filter'."
        )
