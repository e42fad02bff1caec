"""The default prices of a rule and of a condition, in nats, and the tests against luck that choose them.

*Strict* prices are more than luck can gain. They suit a table that holds a few clean rules, or none. But where many
columns each tell a little, the lower lines of a good list seldom prove themselves one by one, and yet they rank new
rows better. So once a table is shown to hold more than its strict list tells, prices are *eased*.

The test of that looks within each line for a trend along an ordered column, and for a value or a missing cell that
stands out. The lines' findings are added up, so a weak effect that runs through all of them shows. None of its choices
follows the target, which is why so few tries need correcting for.
"""

import math
from collections.abc import Iterator

import numpy as np

import rulekit
from rulekit import Array
from rulekit.formats import round_to_digits
from rulekit.helpers import Column, without_noise
from rulekit.optimising import Prices, beats_luck
from rulekit_plugins.selectors.risk.problem import Rows

_THRESHOLDS = 20  # that differ enough to be separate tries on a column
_STRICT_RULE = 3.0  # nats beyond luck: odds of 20 to 1
# These were tuned for the ranking of unseen rows. They are in logs of the pool's size, since luck grows with that.
_EASED_RULE = 0.15
_EASED_CONDITION = 0.04
_LEAST_POOL = 100  # a smaller one is usually the best of more rules, and as lucky as they are
# These are shares of the loss with no rules. They take over on large tables, to keep lists plain.
_READING_A_RULE = 0.001
_READING_A_CONDITION = 0.0003
_FULL_PRICE_ROWS = 100  # a smaller table pays in proportion, or it could afford no rule at all
SMALL_TABLE = 3000
"""With fewer rows, real effects often fail a test against luck."""


def added_margin(table: rulekit.Table) -> float:
    """In nats. A larger table offers luck more thresholds, and can afford a stricter test."""
    return math.log(max(table.effective_rows / SMALL_TABLE, 1)) / 2


def strict_prices(table: rulekit.Table) -> Prices:
    return Prices(_STRICT_RULE + added_margin(table), math.log(_THRESHOLDS * max(len(table.features), 1)))


def eased_prices(candidates: int) -> Prices:
    luck = math.log(max(candidates, _LEAST_POOL))
    return Prices(_EASED_RULE * luck, _EASED_CONDITION * luck)


def fitted_to(prices: Prices, rows: float, whole_loss: float, noise: float) -> Prices:
    """`whole_loss` is that with no rules. `noise` is the share of a number's variance that rules do not explain."""
    scale = noise * min(rows / _FULL_PRICE_ROWS, 1)
    rule = max(prices.rule, _READING_A_RULE * whole_loss)
    condition = max(prices.condition, _READING_A_CONDITION * whole_loss)
    return Prices(round_to_digits(scale * rule, 2), round_to_digits(scale * condition, 2))


_BINS = 8  # of an ordered column; also how many of a nominal one's values, and of the classes, are looked at
_QUANTILE_ROWS = 10_000  # enough to place so few bins
_COLUMN_MARGIN = 2.0  # nats beyond Bonferroni's bound, which noise passes in one or two tables of a hundred
_RULE_MARGIN = 3.5  # the same for a rule, whose thresholds were fitted to the target
_FEWEST_FOR_CLASSES, _FEWEST_FOR_A_NUMBER = 40, 100  # with fewer rows, even a clean rule would fail the test


def beats_chance(table: rulekit.Table, rules: rulekit.RuleSet) -> bool:
    """Whether some rule, alone, stands out more than the luckiest of its form would. A long tail cannot fool this."""
    if table.effective_rows < (_FEWEST_FOR_CLASSES if table.numbers is None else _FEWEST_FOR_A_NUMBER):
        return True
    return beats_luck(table, rules, _RULE_MARGIN + added_margin(table))


def leaves_more(table: rulekit.Table, listed: rulekit.RuleSet, pool: rulekit.RuleSet, rows: Rows) -> bool:
    """Whether a column of the pool tells more. On a small table, any unused one that goes with the target does."""
    names, used = ({each.column for each in rules.conditions_used()} for rules in (pool, listed))
    if _tells_more(table, sorted(names), rows, table.coverage(listed).first()[rows.examples]):
        return True
    one_line = np.zeros(len(rows.weights), np.int64)
    return table.effective_rows < SMALL_TABLE and _tells_more(table, sorted(names - used), rows, one_line)


def _tells_more(table: rulekit.Table, names: list[str], rows: Rows, owners: Array) -> bool:
    """`owners` has the place of the line that decides each entry."""
    lines, events = int(owners.max()) + 1, list(_events(rows, owners))
    for name in names:
        bins, contrasts = _bins(table.column(name), rows)
        cells, shape = owners * contrasts.shape[1] + bins, (lines, contrasts.shape[1])
        sizes = np.bincount(cells, rows.weights, math.prod(shape)).reshape(shape)
        in_use = int(np.count_nonzero(np.abs(contrasts) @ sizes.sum(axis=0)))
        tries = len(table.features) * len(events) * max(in_use, 1)
        for happens in events:
            counts = np.bincount(cells, rows.weights * happens, sizes.size).reshape(shape)
            if _evidence(sizes, counts, contrasts).max() > math.log(tries) + _COLUMN_MARGIN + added_margin(table):
                return True
    return False


def _events(rows: Rows, owners: Array) -> Iterator[Array]:
    """What may go with a column: each of the commonest classes, or a number's being above its line's mean."""
    if len(rows.amounts):
        means = np.bincount(owners, rows.amounts)[owners] / np.bincount(owners, rows.weights)[owners]
        yield without_noise(rows.amounts / rows.weights) > without_noise(means)
        return
    commonest = np.argsort(-np.bincount(rows.labels, rows.weights), kind="stable")[:_BINS]
    for label in commonest[:1] if len(commonest) == 2 else commonest:
        yield rows.labels == label


def _bins(column: Column, rows: Rows) -> tuple[Array, Array]:
    """Each entry's bin, of which the last is for missing cells; and [contrast, bin], scores that span at most 1."""
    missing = column.missing[rows.examples]
    if column.is_ordered:
        cells = column.data[rows.examples]
        some = np.sort(cells[~missing][:_QUANTILE_ROWS])
        edges = np.unique(some[len(some) * np.arange(_BINS) // _BINS]) if len(some) else some
        count = len(edges) + 1
        trend = np.append(np.linspace(-0.5, 0.5, count), 0)
        return np.where(missing, count, np.searchsorted(edges, cells)), np.array([trend, np.arange(count + 1) == count])
    codes = column.codes[rows.examples]
    commonest = np.argsort(-np.bincount(codes[~missing], rows.weights[~missing]), kind="stable")[:_BINS]
    bin_of_code = np.full(len(column.distinct) + 1, _BINS)
    bin_of_code[commonest] = np.arange(len(commonest))
    return np.where(missing, _BINS + 1, bin_of_code[codes]), np.eye(_BINS + 2)


def _evidence(sizes: Array, counts: Array, contrasts: Array) -> Array:
    """For each contrast, minus the log of Bernstein's bound on its excess. The tallies are [line, bin]."""
    sizes, counts = sizes[sizes.any(axis=1)], counts[sizes.any(axis=1)]
    rows = sizes.sum(axis=1, keepdims=True)
    rates = counts.sum(axis=1, keepdims=True) / rows
    excess = np.abs(contrasts @ (counts - rates * sizes).sum(axis=0))
    spreads = sizes @ contrasts.T**2 - (sizes @ contrasts.T) ** 2 / rows
    room = (rates * (1 - rates) * spreads).sum(axis=0) + np.abs(contrasts).max(axis=1) * excess / 3
    return np.asarray(np.divide(excess**2 / 2, room, out=np.zeros(len(room)), where=room > 0))
