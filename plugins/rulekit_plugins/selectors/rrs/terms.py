"""The five terms, in two passes over the covered rows. No pair of rows is ever formed.

The mean squared distance between rows is twice the variance for a numeric column, and 1 minus the sum of squared shares
for a nominal one. So an item that a share p of some baskets hold spreads them by 2p(1 - p).
"""

import functools
import math
from collections.abc import Callable

import numpy as np

import rulekit
from rulekit import Array
from rulekit.compiled import in_parallel, lean_kernel, lowest_bit, thread_count
from rulekit.helpers import Column, Counts, Coverage, Summand

_TILE = 32  # words at a time, so that those rows stay in cache
_CELLS = 1 << 23  # sums held at once
_NOISE = 1e-14

_PAIRS_A_BLOCK = 500_000  # of a rule and a basket, each of which may add all of its items to the rule's tally


def compute_terms(rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> list[Array]:
    """Coverage, sparsity, association, perfect coverage and perfect association."""
    counts = table.coverage(rules).counts()
    context.progress("counting the rules on each row")
    add_up = _of_columns if table.baskets is None else _of_baskets
    spread, association, perfect = add_up(rules, table, counts, context)
    spread[(spread < _NOISE * len(table.features)) | (counts.covered == 0)] = 0
    return [
        counts.measure("coverage"),
        _relative(spread),
        _relative(association),
        counts.measure("support"),
        _relative(perfect),
    ]


def _of_columns(
    rules: rulekit.RuleSet, table: rulekit.Table, counts: Counts, context: rulekit.Context
) -> tuple[Array, Array, Array]:
    """Each rule's spread, and the credit that it earns from the rows that it covers, and that it gets right."""
    weights = np.ones(len(table)) if table.weights is None else table.weights
    credit, perfect_credit = (
        weights / np.maximum(_rules_on_each_row(table.coverage(rules), correct), 1) for correct in (False, True)
    )
    numbers, codes, values = _features(table, weights, credit)
    nominal, no_codes = codes.shape[1], np.zeros((len(table), 0), np.int32)
    spread, association, perfect = np.zeros((3, len(rules)))
    step = max(_CELLS // (numbers.shape[1] + values), 1)
    for start in range(0, len(rules), step):
        some = slice(start, min(start + step, len(rules)))
        coverage = table.coverage(rules.take(np.arange(some.start, some.stop)))
        progress = functools.partial(context.progress, f"scoring rules {start + 1:,} to {some.stop:,}")
        sums, tallies = _sum_over_rows(coverage, False, numbers, codes, weights, values, progress)
        covered = np.maximum(counts.covered[some], 1e-150)[:, None]
        means = sums / covered
        spread[some] = (
            2 * (means[:, 1] - (means[:, 2:] ** 2).sum(axis=1)) + nominal - ((tallies / covered) ** 2).sum(axis=1)
        )
        association[some] = sums[:, 0]
        perfect[some] = _sum_over_rows(coverage, True, perfect_credit[:, None], no_codes, weights, 0, progress)[0][:, 0]
    return spread, association, perfect


def _relative(values: Array) -> Array:
    return np.asarray(values / (values.max(initial=0) or 1))


def _features(table: rulekit.Table, weights: Array, credit: Array) -> tuple[Array, Array, int]:
    """For each row: its credit, its sum of squares and its scaled numbers, all weighted; and its nominal values."""
    columns = [table.column(name) for name in table.features]
    numeric = [column for column in columns if column.is_numeric]
    nominal = [column for column in columns if column not in numeric]
    numbers, squares = np.zeros((len(table), 2 + len(numeric))), np.zeros(len(table))
    for position, column in enumerate(numeric, 2):
        scaled = _scaled(column, table)
        numbers[:, position] = scaled * weights
        squares += scaled**2
    numbers[:, 0], numbers[:, 1] = credit, squares * weights
    codes, values = np.zeros((len(table), len(nominal)), np.int32), 0
    for position, column in enumerate(nominal):
        codes[:, position] = column.codes.astype(np.int32) + 1 + values  # missing is a value
        values += len(column.distinct) + 1
    return numbers, codes, values


def _scaled(column: Column, table: rulekit.Table) -> Array:
    """In units of the column's range, less the median, which missing cells take."""
    finite = column.distinct[np.isfinite(column.distinct)]
    if len(finite) < 2:
        return np.zeros(len(table))
    data = column.data.clip(finite[0], finite[-1])
    median = np.median(finite)  # any centre will do if no cell is missing
    if column.has_missing:
        below = np.cumsum(column.tally(table.weights))
        middle = [np.searchsorted(below, below[-1] / 2, side) for side in ("left", "right")]
        median = column.distinct[middle].clip(finite[0], finite[-1]).mean()
    return np.asarray(np.nan_to_num((data - median) / (finite[-1] - finite[0])))


def _rules_on_each_row(coverage: Coverage, correct: bool) -> Array:
    totals = np.zeros(64 * math.ceil(len(coverage.table) / 64), np.int32)
    for _, rows, bits in coverage.blocks(correct=correct):
        _add_bits(bits, totals[rows.start :])
    return totals[: len(coverage.table)]


def _sum_over_rows(
    coverage: Coverage,
    correct: bool,
    numbers: Array,
    codes: Array,
    weights: Array,
    values: int,
    progress: Callable[[float, float], None],
) -> tuple[Array, Array]:
    """For each rule, the sum of `numbers` over its rows, and the weight of each nominal value among them."""
    rules, threads = len(coverage.rules), thread_count()
    sums, tallies, done = np.zeros((rules, numbers.shape[1])), np.zeros((rules, values)), 0
    for some, rows, bits in coverage.blocks(correct=correct):
        shares = zip(*(np.array_split(each, threads) for each in (bits, sums[some], tallies[some])), strict=True)
        tasks = [(*share, numbers[rows], codes[rows], weights[rows]) for share in shares]
        list(in_parallel(lambda task: _add_rows(*task), tasks))
        done += len(bits) * (rows.stop - rows.start)
        progress(done, rules * len(weights))
    return sums, tallies


@lean_kernel
def _add_bits(bits: Array, totals: Array) -> None:
    for start in range(0, bits.shape[1], _TILE):
        for rule in range(len(bits)):
            for word in range(start, min(start + _TILE, bits.shape[1])):
                value, some = bits[rule, word], totals[64 * word :]
                for bit in range(np.uint64(64)):
                    some[bit] += np.int32(value >> bit & np.uint64(1))


@lean_kernel
def _add_rows(bits: Array, sums: Array, tallies: Array, numbers: Array, codes: Array, weights: Array) -> None:
    for start in range(0, bits.shape[1], _TILE):
        for rule in range(len(bits)):
            for word in range(start, min(start + _TILE, bits.shape[1])):
                rows = bits[rule, word]
                while rows:
                    row = np.uint64(64 * word + lowest_bit(rows))
                    rows &= rows - np.uint64(1)
                    for position in range(numbers.shape[1]):
                        sums[rule, position] += numbers[row, position]
                    for position in range(codes.shape[1]):
                        tallies[rule, np.uint32(codes[row, position])] += weights[row]


def _of_baskets(
    rules: rulekit.RuleSet, table: rulekit.Table, counts: Counts, context: rulekit.Context
) -> tuple[Array, Array, Array]:
    """Each rule's spread, and the credit that it earns from the baskets that it covers, and that it gets right."""
    assert table.baskets is not None
    weights = np.ones(len(table)) if table.weights is None else table.weights
    features = [table.baskets.positions[name] for name in table.features]
    weighted = (table.baskets.by_item[:, features] * weights[:, None]).tocsr()
    sizes = table.coverage(rules).sums([Summand(times=1 / weights)]).by_rule[:, 0]
    blocks = np.split(np.arange(len(rules)), np.flatnonzero(np.diff(np.cumsum(sizes) // _PAIRS_A_BLOCK)) + 1)
    spread, (covering, right) = np.zeros(len(rules)), np.zeros((2, len(table)))
    for block in filter(len, blocks):
        context.progress("scoring rules", block[0], len(rules))
        coverage = table.coverage(rules.take(block))
        covered = coverage.row_lists()
        covering += np.bincount(covered.indices, minlength=len(table))
        right += np.bincount(coverage.row_lists(correct=True).indices, minlength=len(table))
        shares = covered @ weighted
        shares.data /= np.repeat(counts.covered[block], np.diff(shares.indptr))
        shares.data *= 2 * (1 - shares.data)
        spread[block] = shares.sum(axis=1)
    coverage, both = table.coverage(rules), np.hstack([rules.if_ids, rules.then_ids])
    association, perfect = (
        coverage.add_up([ids], [Summand(times=1 / np.maximum(sharing, 1))])[0][:, 0]
        for ids, sharing in ((rules.if_ids, covering), (both, right))
    )
    return spread, association, perfect
