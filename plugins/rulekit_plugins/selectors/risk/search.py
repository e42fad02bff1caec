"""From a pool of any size, on a table of any size, to the best list that the budget finds."""

import math

import numpy as np

import rulekit
from rulekit import Array
from rulekit_plugins.selectors.risk import proof
from rulekit_plugins.selectors.risk.local import Found, LocalSearch
from rulekit_plugins.selectors.risk.objective import Objective
from rulekit_plugins.selectors.risk.problem import Appraisal, Lines
from rulekit_plugins.selectors.risk.rows import Rows, distinct_rows, grouped, patterns_of, sample_of
from rulekit_plugins.selectors.risk.shortlist import promising

_SAMPLE_ROWS = 30_000  # enough to tell which rules are good; all rows then settle which are best
_SEARCHED_RULES = 2000  # of a larger pool, only a shortlist is searched
_SCREENINGS = 4  # of such a pool; later ones seldom change the list
_FINALISTS = 100  # rules that go from the sample to all rows
_RESTARTS = 3  # more lower the objective a little, and rank new rows no better
_PROVABLE_RULES = 50  # a proof among more is out of the default budget's reach, unless the list is very short
_PROVABLE_LENGTH = 2
_PROOF_WORK = 5e7  # some hundredths of a second
_MOST_PROOF_BITS = 2**32  # rules times groups of rows: half a gigabyte


class Search:
    """`pool` opens with the pinned rules that decide any row. `lines` is always the best list so far."""

    def __init__(self, objective: Objective, pool: rulekit.RuleSet, context: rulekit.Context) -> None:
        self._objective, self._pool, self._context = objective, pool, context
        self._budget = objective.options.budget
        self._effort = 1.0 if self._budget == math.inf else self._budget
        self.rows = distinct_rows(objective.rows, objective.table, pool)
        self._sample = sample_of(self.rows, _SAMPLE_ROWS, context.rng)
        self.lines: Lines = tuple(range(objective.opening))

    def listed(self) -> rulekit.RuleSet:
        """The rules of `lines`, with all the pinned ones."""
        chosen = self._pool.take(self.lines[self._objective.opening :])
        return rulekit.RuleSet.from_rules([*self._objective.pinned, *chosen])

    def quick_list(self) -> rulekit.RuleSet:
        """One that adding rules alone comes to, among the first shortlist."""
        chosen = self._first_shortlist()
        problem = self._objective.problem(self._pool.take(chosen), self._sample)
        return self._pool.take(chosen[list(LocalSearch(problem, lambda _: None).fill().lines)])

    def improve(self) -> None:
        chosen = self._first_shortlist()
        self._search(chosen, self._sample)
        if len(chosen) < len(self._pool):
            for _ in range(math.ceil(_SCREENINGS * self._effort)):
                before = self.lines
                screened = self._promising(self._pool, self.lines, _SEARCHED_RULES // 2)
                chosen = np.union1d(screened, chosen[:: math.ceil(2 * len(chosen) / _SEARCHED_RULES)])
                self._search(chosen, self._sample)
                if self.lines == before:
                    break
        if self._sample is not self.rows:
            lines = tuple(np.searchsorted(chosen, self.lines).tolist())
            chosen = chosen[self._promising(self._pool.take(chosen), lines, _FINALISTS)]
            self._search(chosen, grouped(self.rows, self._objective.table, self._pool.take(chosen)))

    def prove(self) -> bool:
        """Whether `lines`, which this may improve, is the best list of the whole pool."""
        objective, pool, table = self._objective, self._pool, self._objective.table
        is_short = objective.most_rules - len(objective.pinned) <= _PROVABLE_LENGTH
        is_small = len(pool) <= _PROVABLE_RULES * self._effort
        work = _PROOF_WORK * self._budget
        if work < math.inf and not (is_small or (is_short and len(pool) * len(self.rows.weights) < work)):
            return False
        rows = grouped(self.rows, table, pool)
        if len(pool) * len(rows.weights) > _MOST_PROOF_BITS:
            self._context.warn("No proof was tried, since the pool is too large for one on so many rows.")
            return False
        problem, positions = objective.problem(pool, rows), np.arange(len(pool))
        start = Found(Appraisal.of(problem, self.lines).cost, self.lines)
        patterns = patterns_of(rows, table, pool)
        return proof.prove(problem, patterns, start, work, lambda best: self._keep(best, positions, "proving"))

    def _first_shortlist(self) -> Array:
        """The whole of a small pool. Of a large one: the shortest rules, which come first, and a spread of the rest."""
        count = len(self._pool)
        if count <= _SEARCHED_RULES:
            return np.arange(count)
        half = _SEARCHED_RULES // 2
        return np.union1d(np.arange(self._objective.opening + half), np.linspace(0, count - 1, half).astype(np.int64))

    def _promising(self, rules: rulekit.RuleSet, lines: Lines, wanted: int) -> Array:
        def on_block() -> None:
            self._context.progress(f"screening {len(rules):,} candidates")

        return promising(self._objective, rules, self._sample, lines, wanted, on_block)

    def _search(self, chosen: Array, rows: Rows) -> None:
        """Among the rules at these ascending positions, which include those of `lines`."""
        if not len(chosen):
            return
        problem = self._objective.problem(self._pool.take(chosen), rows)
        search = LocalSearch(problem, lambda best: self._keep(best, chosen, "searching"))
        start = tuple(np.searchsorted(chosen, self.lines).tolist())
        self._keep(search.run(start, round(_RESTARTS * self._effort), self._context.rng), chosen, "searching")

    def _keep(self, best: Found, chosen: Array, doing: str) -> None:
        self.lines = tuple(int(chosen[rule]) for rule in best.lines)
        self._context.progress(f"{doing}, with {rulekit.plural(len(self.lines), 'rule')} so far")
