"""The goal `fewer`: dropping the most rules within a loss. That is a set cover, so a greedy start goes to a MIP."""

import math

import numpy as np

from rulekit import Array
from rulekit.flagging import Stakes
from rulekit.helpers import distinct_rows, pack_bits, unpack_bits
from rulekit.optimising import Optimisation
from rulekit_plugins.selectors.tune.roles import DROP_RULE, Edit, Roles

_NODES = 500  # at an effort of 1
_MOST_CELLS = 200_000  # of a pattern and a rule that covers it, at an effort of 1. With more, the first node is slow


class Cover:
    """The positive rows that rest on editable rules, as patterns of those. A choice says which rules are dropped."""

    def __init__(self, roles: Roles, stakes: Stakes, max_loss: float, most: int) -> None:
        self._roles, self._most, rows = roles, most, np.flatnonzero(stakes.gains)
        covers = stakes.table.coverage(roles.policy).bits_on(rows)
        reach = roles.reach(covers, pack_bits(np.ones(len(rows), bool)))
        flags = unpack_bits(covers[roles.editable] & reach.of_rules & ~reach.settled, len(rows))
        is_at_stake, gains = flags.any(axis=0), stakes.gains[rows]
        self._caught = float(gains[is_at_stake | unpack_bits(reach.settled, len(rows))].sum())
        self._allowed = max_loss * self._caught * (1 + 1e-10)  # so that rounding cannot fail a loss that is just on it
        is_alone = flags.sum(axis=0) == 1
        self._may_go = flags[:, is_alone] @ gains[is_alone] <= self._allowed
        is_at_stake &= ~flags[~self._may_go].any(axis=0)
        flags, gains = flags[:, is_at_stake], gains[is_at_stake]
        firsts, kinds = distinct_rows(np.packbits(flags, axis=0).T.astype(np.int32))
        self._patterns, self._gains = flags[:, firsts].T, np.bincount(kinds, gains, len(firsts))

    def edits(self, dropped: Array) -> list[Edit]:
        return [Edit(DROP_RULE, self._roles.editable[slot]) for slot in np.flatnonzero(dropped)]

    def find(self, optimisation: Optimisation[Array], effort: float) -> None:
        """The objective is the rules that are left. The share that is lost only breaks ties."""
        self._offer(optimisation, np.zeros(len(self._may_go), bool))
        self._offer(optimisation, self._greedy(optimisation))
        if not len(self._gains):
            optimisation.mark_proved()
        elif self._patterns.sum() <= effort * _MOST_CELLS:
            self._solve(optimisation, None if math.isinf(effort) else math.ceil(effort * _NODES))

    def _lost(self, dropped: Array) -> Array:
        return np.asarray(~self._patterns[:, ~dropped].any(axis=1))

    def _offer(self, optimisation: Optimisation[Array], dropped: Array) -> bool:
        loss = float(self._gains[self._lost(dropped)].sum())
        if is_allowed := loss <= self._allowed and dropped.sum() <= self._most:
            optimisation.offer(dropped, len(self._roles.policy) - int(dropped.sum()) + loss / (2 * self._caught or 1))
        return bool(is_allowed)

    def _greedy(self, optimisation: Optimisation[Array]) -> Array:
        """The rule that loses least, and of equals the last."""
        dropped, keepers, left = np.zeros(len(self._may_go), bool), self._patterns.sum(axis=1), self._allowed
        for _ in range(min(self._most, int(self._may_go.sum()))):
            optimisation.checkpoint()
            losses = np.where(self._may_go & ~dropped, self._gains[keepers == 1] @ self._patterns[keepers == 1], np.inf)
            slot = len(losses) - 1 - int(losses[::-1].argmin())
            if losses[slot] > left:
                break
            dropped[slot], keepers, left = True, keepers - self._patterns[:, slot], left - losses[slot]
        return dropped

    def _solve(self, optimisation: Optimisation[Array], nodes: int | None) -> None:
        import cvxpy as cp
        from scipy.sparse import csr_array

        from rulekit.mip import Solver

        drops, lost = cp.Variable(len(self._may_go), boolean=True), cp.Variable(len(self._gains), nonneg=True)
        drops.value, lost.value = optimisation.best.astype(float), self._lost(optimisation.best).astype(float)
        constraints = [
            lost >= 1 - csr_array(self._patterns, dtype=float) @ (1 - drops),
            self._gains @ lost <= self._allowed,
            cp.sum(drops) <= self._most,
            drops <= self._may_go,
        ]
        solver = Solver(self._gains @ lost / (2 * self._caught) - cp.sum(drops), constraints)
        statuses: list[str] = []
        optimisation.run_in_thread(
            lambda: statuses.append(solver.solve(nodes=nodes, should_stop=lambda: bool(optimisation.stop_flag[0])))
        )
        for rank, _ in enumerate(solver.solutions()):
            if self._offer(optimisation, drops.value > 0.5):  # which the solver's tolerances may yet prevent
                if statuses == ["optimal"] and rank == 0:
                    optimisation.mark_proved()
                return
