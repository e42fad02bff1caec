"""Which of the rules that pass is the strongest, and whether it is a group of its own or only a blend of others."""

from dataclasses import dataclass

import numpy as np

import rulekit
from rulekit import Array
from rulekit.helpers import least_count, without_noise
from rulekit_plugins.selectors.segments.candidates import Limits
from rulekit_plugins.selectors.segments.contrast import Contrast, Rows

_KEPT_A_CONDITION = 0.95  # of the evidence: in a large table, a condition can beat chance and yet add next to nothing
_SAME_MERIT = 1e-7  # as a share: what rounding leaves between a rule and its mirror
_MOSTLY = 0.8  # of a core's rows lie within the wider rule. Thresholds differ a little, so not all need to
_MOST_CORES = 8  # as many as a reader would take in
_LEAST_REST = 0.2  # of a blend's rows are outside its cores. With fewer, the shorter rule is as good a description
_FAINT = 0.25  # of a blend's difference, at most, is left in those rows


@dataclass(frozen=True, eq=False)
class Contest:
    """Some rules, and what was `found` for them on the rows that are still undescribed."""

    rules: rulekit.RuleSet
    rows: Rows
    found: Contrast
    log_tries: Array
    limits: Limits

    def passing(self) -> Array:
        return np.asarray(self.limits.beats_chance(self.found.evidence, self.log_tries) & (self.found.difference > 0))

    def winner(self, passing: Array, shares: Array) -> tuple[int, float]:
        """The strongest rule that is no blend, and its merit. `shares` are those of the rows that each describes.

        A group and all the other rows have the same evidence. Multiplying by the share left out prefers the smaller,
        and makes the merit grow as size times the squared difference does: subgroup discovery's usual quality.
        """
        conditions = self.rules.lengths + (self.rules.then_ids >= 0).sum(axis=1)
        merits = self.found.evidence * (1 - shares) * _KEPT_A_CONDITION ** (conditions - 2) - self.log_tries
        best = _best_of(np.flatnonzero(passing), merits, self.found)
        while self.rows.table.target is not None and (cores := self._cores(best, passing)):
            best = _best_of(np.array(cores), merits, self.found)
        return best, float(merits[best])

    def _cores(self, wide: int, passing: Array) -> list[int]:
        """The narrower groups through which alone a rule stands out, or none if its other rows stand out too.

        Where three groups share a condition, that condition has more evidence than each, and would hide them all.
        """
        inner = self._hotter_within(wide, passing)
        rest = self.rows.covered_by(self.rules, wide)
        outside = ~rest
        cores: list[int] = []
        # Only what a core adds to the wide rule's conditions is a further try, but it need not have them all.
        log_tries = np.maximum(self.log_tries[inner] - self.log_tries[wide], self.log_tries[inner] / 2)
        while len(inner) and len(cores) < _MOST_CORES:
            among_rest = self.rows.take(rest).contrast(self.rules.take(inner))
            hotter = self.limits.beats_chance(among_rest.evidence, log_tries) & (among_rest.difference > 0)
            if not hotter.any():
                break
            cores.append(int(inner[_best_of(np.flatnonzero(hotter), among_rest.evidence - log_tries, among_rest)]))
            rest &= ~self.rows.covered_by(self.rules, cores[-1])
            if not rest.any():
                break
            outside &= ~self._meeting_what_it_adds(cores[-1], wide)
            bare = self.rows.take(rest | outside).contrast(self.rules.take([wide]))
            if bare.covered[0] < least_count(_LEAST_REST, self.found.covered[wide]):
                break
            is_faint = _gap(bare, 0) <= _FAINT * _gap(self.found, wide)
            if is_faint or not self.limits.beats_chance(bare.evidence, self.log_tries[wide])[0]:
                return cores
        return []

    def _meeting_what_it_adds(self, core: int, wide: int) -> Array:
        """The rows that meet a core's conditions on further columns.

        Those may matter everywhere, so the wide rule's other rows are compared only with rows that lack them too.
        """
        table, columns = self.rows.table, {condition.column for condition in self.rules[wide].conditions}
        added = [each for each in self.rules[core].conditions if each.column not in columns]
        if not added:
            return np.zeros(len(table), bool)
        return np.asarray(np.all([table.column(each.column).test(each) for each in added], axis=0))

    def _hotter_within(self, wide: int, passing: Array) -> Array:
        """The rules with the same THEN that differ more than this one, and lie mostly within it."""
        same_then = (self.rules.then_ids == self.rules.then_ids[wide]).all(axis=1)
        hotter = np.flatnonzero(passing & same_then & (self.found.difference > self.found.difference[wide]))
        within = self.rows.weights(self.rules.take(hotter), within=self.rules[wide].conditions)
        return np.asarray(hotter[within >= least_count(_MOSTLY, self.found.covered[hotter])])


def _best_of(positions: Array, merits: Array, found: Contrast) -> int:
    """Ties go to the larger difference, and then to the first."""
    top = merits[positions].max()
    tied = positions[merits[positions] >= top - _SAME_MERIT * (1 + abs(top))]
    return int(tied[without_noise(found.difference[tied]).argmax()])


def _gap(found: Contrast, position: int) -> float:
    """How far a rule's rows differ from the other rows, and not from all."""
    others = 1 - found.share[position]
    return float(found.difference[position] / others) if others > 0 else 0.0
