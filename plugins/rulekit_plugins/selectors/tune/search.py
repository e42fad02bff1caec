"""Going through sequences of edits.

Edits trade volume for positives, so this is a knapsack whose items overlap. After each number of edits it keeps the
best policy in each band of volume, and weighs every further edit of each. While all policies fit in its budget it keeps
them all, and then the result is proved best.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from rulekit import Array
from rulekit.compiled import in_parallel
from rulekit.flagging import Catch, Goal
from rulekit.optimising import Optimisation
from rulekit_plugins.selectors.tune import moves
from rulekit_plugins.selectors.tune.columns import Values
from rulekit_plugins.selectors.tune.problem import View
from rulekit_plugins.selectors.tune.roles import Plan

_WORK = 6e8  # at an effort of 1. A unit is about one cell looked at, and a few nanoseconds
_WORK_IN_PYTHON = 60_000  # for each policy that is weighed
_BANDS = 160  # so that each is about a hundredth of the volume at the end
_HEADROOM = 1.6  # the most volume on the way, as a multiple of that at the end. So a rule may come before its room
_FEWEST_KEPT, _MOST_KEPT = 4, 200  # policies after each edit: some choice on any table, and about one a band
_ROUNDS = 6  # of improving the best plan, at most. It bounds the time, and a round without a gain ends them
_MOST_AT_ALL = 200_000  # plans that are held at once, whatever the effort


class Search:
    """`best[n]` is the best plan so far of just n edits within the limits."""

    def __init__(
        self,
        view: View,
        offers: moves.Offers,
        goal: Goal,
        most_edits: int,
        effort: float,
        optimisation: Optimisation[Plan],
    ) -> None:
        self.view, self._offers, self._goal, self._optimisation = view, offers, goal, optimisation
        self.most_edits, self.start = most_edits, self.view.plan(())
        self.best: dict[int, Plan] = {0: self.start} if goal.allows(self.start.catch) else {}
        self.nearest, self._least_excess = self.start, math.inf
        self.exhausted = 0
        """No plan of up to so many edits has been passed over."""
        rows, tests = view.rows, view.problem.tests
        share = self.start.flagged / max(rows.sums[:, moves.HITS :].sum(), 1e-300)
        cells = len(rows.sums) * (share * rows.codes.shape[1] + 0.1 * (tests["bits"] >= 0).sum())
        cells += len(tests) * 3 * offers.sizes.sum() + rows.pool.size * (1 if rows.are_plain else 6)
        self._policies = effort * _WORK / (cells + _WORK_IN_PYTHON)  # that it may weigh
        self._spare = self._policies / 2  # of which half are for improving the best
        everything = rows.sums.sum(axis=0)
        volume = min(goal.max_flagged, goal.max_alarms + everything[moves.HITS], everything[moves.HITS :].sum())
        volume = min(volume, everything[moves.HITS] / goal.min_precision) if goal.min_precision else volume
        band = (max(volume, self.start.flagged) * _HEADROOM or 1) / _BANDS
        volume_price = self.start.catch.gain / (self.start.flagged or 1)
        self._aim = moves.Aim(goal.max_flagged, goal.max_alarms, goal.min_precision, volume, band, volume_price, False)

    def best_within(self, edits: int) -> Plan | None:
        """Of equals, that with the fewest edits."""
        plans = [self.best[count] for count in sorted(self.best) if count <= edits]
        return max(plans, key=lambda plan: round(plan.merit, 9), default=None)

    def find(self, further: int) -> None:
        """It goes on for some `further` edits with few policies, to show what those would buy."""
        plans, edits, columns = [self.start], self.most_edits, self.view.problem.columns
        may_exhaust = all(
            each.held.bit_count() <= moves.MOST_FOR_ALL_SETS for each in columns if isinstance(each, Values)
        )
        for count in range(1, edits + further + 1):
            room = self._policies / max(edits - count, 1) if count < edits else 0
            is_whole = self.exhausted == count - 1 and count <= edits
            aim = self._aim._replace(tries_all_sets=is_whole)
            found = self._all_moves(plans, aim, room) if is_whole and count < edits else None
            self.exhausted += is_whole and may_exhaust and (found is not None or count == edits)
            if found is None:
                found = self._frontier(
                    list(self._weighed(plans, aim)), int(np.clip(room / 2, _FEWEST_KEPT, _MOST_KEPT))
                )
            self._policies -= len(found)
            plans = list({frozenset(each[:4] for each in plan.edits): plan for plan in found}.values())
            if count == edits and self.exhausted < edits:
                ways = int(np.clip(self._spare / _ROUNDS, _FEWEST_KEPT, _MOST_KEPT // 4))
                self.improve(self.best_within(edits) or self.nearest, _ROUNDS, ways, at_once=2)
            if count >= edits:
                plans += [self.best[count]] if count in self.best else []
            if count not in self.best:
                plans.append(self.nearest)

    def improve(self, plan: Plan, rounds: int, ways: int, at_once: int = 1) -> None:
        """Take back one edit of a plan, or several, and make as many afresh. Go on from the best, while that gains.

        It tries so many `ways` to take edits back, the last edits first.
        """
        self.offer(plan)
        for _ in range(rounds):
            for taken_back in range(1, at_once + 1):
                parts = itertools.combinations(plan.edits, max(len(plan.edits) - taken_back, 0))
                plans = list(map(self.view.plan, itertools.islice(parts, ways)))
                for _ in range(min(taken_back, self.most_edits)):
                    plans = self._frontier(list(self._weighed(plans, self._aim)), 2 * len(plans) + _FEWEST_KEPT)
                if (best := self.best_within(self.most_edits) or self.nearest) is not plan:
                    break
            if best is plan:
                return
            plan = best

    def offer(self, plan: Plan) -> None:
        rival = self.best.get(len(plan.edits))
        if self._goal.allows(plan.catch) and (rival is None or plan.merit > rival.merit + 1e-9):
            self.best[len(plan.edits)] = plan

    def _weighed(self, plans: Sequence[Plan], aim: moves.Aim, room: int = _BANDS) -> Iterator[tuple[Plan, Array]]:
        """Each plan, with the moves that are kept by volume. The best of all is offered on the way."""

        def weigh(plan: Plan) -> Array:
            kept = np.zeros(moves.FIRST_BAND + room, moves.MOVE)
            kept["merit"] = -np.inf
            moves.weigh_moves(self.view.rows, self._offers, aim, *self.view.version(plan.edits), plan.paid, kept)
            return kept

        for plan, kept in zip(plans, in_parallel(weigh, plans), strict=True):
            self._optimisation.checkpoint(f"edit {len(plan.edits) + 1}")
            best, nearest, rest = kept[moves.BEST], kept[moves.NEAREST], kept[moves.FIRST_BAND :]
            if best["merit"] > -np.inf:
                self.offer(self._after(plan, best))
            if -nearest["merit"] < self._least_excess and len(plan.edits) < self.most_edits:
                self.nearest, self._least_excess = self._after(plan, nearest), -nearest["merit"]
            yield plan, rest[rest["merit"] > -np.inf]

    def _all_moves(self, plans: Sequence[Plan], aim: moves.Aim, room: float) -> list[Plan] | None:
        """None if there are more than there is room for."""
        found: list[Plan] = []
        room = min(room, _MOST_AT_ALL)
        for plan, kept in self._weighed(plans, aim._replace(band=0.0), int(room) + 1):
            if len(found) + len(kept) > room:
                return None
            found += [self._after(plan, move) for move in kept]
        return found

    def _frontier(self, weighed: Sequence[tuple[Plan, Array]], width: int) -> list[Plan]:
        """Up to so many plans, of all volumes. The first choice is of those that no plan of less volume matches."""
        found = np.concatenate([np.zeros(0, moves.MOVE), *(kept for _, kept in weighed)])
        flagged = found["sums"][:, moves.HITS] + found["sums"][:, moves.ALARMS]
        merits, bands = found["sums"][:, moves.GAIN] - found["paid"], (flagged / self._aim.band).astype(int)
        _, firsts = np.unique(np.column_stack([bands, -found["merit"].round(6)]), axis=0, return_index=True)
        ranks = np.arange(len(firsts)) - np.searchsorted(bands[firsts], bands[firsts])  # within each band
        leaders = firsts[ranks == 0]
        is_matched = merits[leaders] < np.maximum.accumulate(merits[leaders])
        unmatched = leaders[~is_matched]
        if len(unmatched) >= width:
            chosen = unmatched[np.linspace(0, len(unmatched) - 1, width).round().astype(int)]
        else:
            shortfall = np.maximum.accumulate(merits[leaders])[np.cumsum(ranks == 0) - 1] - merits[firsts]
            shortfall[np.isin(firsts, unmatched)] = -np.inf
            chosen = firsts[np.argsort(shortfall, kind="stable")[:width]]
        parents = [plan for plan, kept in weighed for _ in range(len(kept))]
        return [self._after(parents[place], found[place]) for place in np.sort(chosen).tolist()]

    def _after(self, plan: Plan, move: np.void) -> Plan:
        return Plan((*plan.edits, self.view.problem.edit(move, plan.paid)), Catch(*move["sums"].tolist()))
