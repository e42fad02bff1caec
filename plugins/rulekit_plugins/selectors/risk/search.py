"""From a pool of any size, on a table of any size, to the best list that the budget finds."""

import math
from collections.abc import Callable

import numpy as np

import rulekit
from rulekit import Array
from rulekit.helpers import plural
from rulekit.optimising import Optimisation
from rulekit_plugins.selectors.risk import proof
from rulekit_plugins.selectors.risk.local import Found, Inserter, LocalSearch, without
from rulekit_plugins.selectors.risk.objective import Objective
from rulekit_plugins.selectors.risk.problem import (
    Appraisal,
    Lines,
    Rows,
    distinct_rows,
    grouped,
    patterns_of,
    sample_of,
)

_RULES_A_BLOCK = 4000  # whose bitsets and overlaps are held at once
_COST_DIGITS = 6  # decimals of a nat that are not rounding noise


def promising(
    objective: Objective, pool: rulekit.RuleSet, rows: Rows, lines: Lines, wanted: int, on_block: Callable[[], None]
) -> Array:
    """Positions in the pool: the list's own, and about `wanted` of the best to add to it or to replace a line."""
    own = tuple(range(len(lines)))
    lists = [own, *(without(own, place) for place in own)]
    each = math.ceil(wanted / len(lists))
    best, best_costs = np.zeros((len(lists), 0), np.int64), np.zeros((len(lists), 0))
    for start in range(0, len(pool), _RULES_A_BLOCK):
        block = np.arange(start, min(start + _RULES_A_BLOCK, len(pool)))
        inserter = Inserter(objective.problem(pool.take([*lines, *block]), rows))
        costs = np.array([inserter.into(listed).costs[len(lines) :] for listed in lists])
        costs = np.hstack([best_costs, costs.round(_COST_DIGITS)])
        rules = np.hstack([best, np.tile(block, (len(lists), 1))])
        order = np.argsort(costs, axis=1, kind="stable")[:, :each]
        best, best_costs = np.take_along_axis(rules, order, 1), np.take_along_axis(costs, order, 1)
        on_block()
    return np.union1d(np.array(lines, np.int64), best[best_costs < math.inf])


_SAMPLE_ROWS = 30_000  # enough to tell which rules are good; all rows then settle which are best
_HALF_SHORTLIST = 1000  # of a pool of more than twice as many rules, only a shortlist is searched
_SCREENINGS = 3  # of such a pool; later ones seldom change the list
_SCREENED_PAIRS = 5e8  # of a rule and a row in one screening, which take about a second
_FEWEST_SCREENING_ROWS = 3000  # fewer would rank the rules mostly by luck
_FINALISTS = 100  # rules that go from the sample to all rows
_RESTARTS = 3  # more lower the objective a little, and rank new rows no better
_PROVABLE_RULES = 50  # a proof among more is out of the default budget's reach, unless the list is very short
_PROVABLE_LENGTH = 2
_PROOF_WORK = 5e7  # some hundredths of a second
_MOST_PROOF_BITS = 2**32  # rules times groups of rows: half a gigabyte


class ListSearch:
    """The choices of `optimisation` are positions in the pool. They go beneath the pinned rules."""

    def __init__(self, objective: Objective, pool: rulekit.RuleSet, optimisation: Optimisation[Lines]) -> None:
        self._objective, self._pool, self._optimisation = objective, pool, optimisation
        self._context = context = optimisation.context
        self._budget = objective.options.budget
        self._effort = 1.0 if self._budget == math.inf else self._budget
        self.rows = distinct_rows(objective.rows_left, objective.table, pool)
        self._sample = sample_of(self.rows, _SAMPLE_ROWS, context.rng)
        self._shortlist = self._first_shortlist()

    @property
    def lines(self) -> Lines:
        return self._optimisation.best

    def listed(self) -> rulekit.RuleSet:
        """The pinned rules, and those of `lines`."""
        return rulekit.RuleSet.from_rules([*self._objective.pinned, *self._pool.take(self.lines)])

    def quick_list(self) -> rulekit.RuleSet:
        """One that adding rules alone comes to."""
        rules = self._pool.take(self._shortlist)
        problem = self._objective.problem(rules, self._sample)
        found = LocalSearch(problem, lambda _: self._optimisation.checkpoint("measuring the noise")).fill()
        return rulekit.RuleSet.from_rules([*self._objective.pinned, *rules.take(found.lines)])

    def improve(self) -> None:
        """Search on from `lines`, at the objective's present prices."""
        self._search(self._shortlist, self._sample)
        if len(self._shortlist) < len(self._pool):
            self._screen_pool()
        if self._sample is not self.rows:
            finalists = self._best_of_shortlist(_FINALISTS)
            self._search(finalists, grouped(self.rows, self._objective.table, self._pool.take(finalists)))

    def mend(self) -> None:
        """A stopped search may have seen only a sample of the rows. Drop the lines that break their terms on all."""
        if not self.lines:
            return
        chosen = np.sort(self.lines)
        search = LocalSearch(self._objective.problem(self._pool.take(chosen), self.rows), lambda _: None)
        self._keep(search.mended(self._lines_among(chosen)), chosen)

    def prove(self) -> bool:
        """Whether `lines`, which this may improve, is the best list of the whole pool."""
        objective, pool, table = self._objective, self._pool, self._objective.table
        is_short = objective.room <= _PROVABLE_LENGTH
        is_small = len(pool) <= _PROVABLE_RULES * self._effort
        work = _PROOF_WORK * self._budget
        if work < math.inf and not (is_small or (is_short and len(pool) * len(self.rows.weights) < work)):
            return False
        self._optimisation.checkpoint("preparing the proof")
        rows = grouped(self.rows, table, pool)
        if len(pool) * len(rows.weights) > _MOST_PROOF_BITS:
            self._context.warn("No proof was tried, since the pool is too large for one on so many rows.")
            return False
        problem, positions = objective.problem(pool, rows), np.arange(len(pool))
        start = Found(Appraisal.of(problem, self.lines).cost, self.lines)
        patterns = patterns_of(rows, table, pool)
        return proof.prove(problem, patterns, start, work, lambda best: self._step(best, positions, "proving"))

    def _first_shortlist(self) -> Array:
        """The whole of a small pool. Of a large one: the shortest rules, which come first, and a spread of the rest."""
        count = len(self._pool)
        if count <= 2 * _HALF_SHORTLIST:
            return np.arange(count)
        shortest = np.arange(_HALF_SHORTLIST)
        return np.union1d(shortest, np.linspace(0, count - 1, _HALF_SHORTLIST).astype(np.int64))

    def _screen_pool(self) -> None:
        """Renew half of the shortlist from the whole pool and search it, until the list stays the same."""
        wanted = max(int(_SCREENED_PAIRS * self._effort / len(self._pool)), _FEWEST_SCREENING_ROWS)
        for _ in range(math.ceil(_SCREENINGS * self._effort)):
            before, rows = self.lines, sample_of(self._sample, wanted, self._context.rng)
            fresh = self._promising(self._pool, rows, self.lines, _HALF_SHORTLIST)
            self._shortlist = np.union1d(self._best_of_shortlist(_HALF_SHORTLIST), fresh)
            self._search(self._shortlist, self._sample)
            if self.lines == before:
                return

    def _best_of_shortlist(self, wanted: int) -> Array:
        rules, lines = self._pool.take(self._shortlist), self._lines_among(self._shortlist)
        return np.asarray(self._shortlist[self._promising(rules, self._sample, lines, wanted)])

    def _promising(self, rules: rulekit.RuleSet, rows: Rows, lines: Lines, wanted: int) -> Array:
        def on_block() -> None:
            self._optimisation.checkpoint(f"screening {len(rules):,} candidates")

        return promising(self._objective, rules, rows, lines, wanted, on_block)

    def _lines_among(self, chosen: Array) -> Lines:
        """`lines`, as places among some ascending positions in the pool that include them."""
        return tuple(np.searchsorted(chosen, self.lines).tolist())

    def _search(self, chosen: Array, rows: Rows) -> None:
        if not len(chosen):
            return
        problem = self._objective.problem(self._pool.take(chosen), rows)
        search = LocalSearch(problem, lambda best: self._step(best, chosen, "searching"))
        best = search.run(self._lines_among(chosen), round(_RESTARTS * self._effort), self._context.rng)
        self._keep(best, chosen)

    def _keep(self, best: Found, chosen: Array) -> None:
        """Costs on other rows or at other prices do not compare, so the latest search's best replaces the last."""
        self._optimisation.keep(tuple(int(chosen[rule]) for rule in best.lines), best.cost)

    def _step(self, best: Found, chosen: Array, doing: str) -> None:
        self._keep(best, chosen)
        self._optimisation.checkpoint(f"{doing}, with {plural(len(self.lines), 'rule')} so far")
