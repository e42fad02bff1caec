"""Which of the rules that pass is the strongest, and whether it is a group of its own or only a blend of others."""

import numpy as np

import rulekit
from rulekit import Array
from rulekit_plugins.selectors.segments.candidates import Limits
from rulekit_plugins.selectors.segments.contrast import Contrast, Rows

_KEPT_A_CONDITION = (
    0.95  # of a rule's evidence: in a large table, a condition can beat chance and yet add next to nothing
)
_SAME_MERIT = 1e-7  # as a share: what rounding leaves between a rule and its mirror
_MOSTLY = 0.8  # of a core's rows lie within the wider rule. Thresholds differ a little, so not all need to
_MOST_CORES = 8  # as many as a reader would take in
_LEAST_REST = 0.2  # of a blend's rows are outside its cores. With fewer, the shorter rule is as good a description
_FAINT = 0.25  # of a blend's difference, at most, is left in those rows


def merits(rules: rulekit.RuleSet, found: Contrast, shares: Array, log_tries: Array) -> Array:
    """Evidence, less what the rule's conditions cost. `shares` are those of the rows that each describes.

    A group and all the other rows have the same evidence. Multiplying by the share left out prefers the smaller, and
    makes the merit grow as size times the squared difference does, which is subgroup discovery's usual quality.
    """
    conditions = rules.lengths + (rules.then_ids >= 0).sum(axis=1) - 2
    evidence = found.evidence * _KEPT_A_CONDITION**conditions
    return np.asarray(evidence * (1 - shares) - log_tries)


def best_of(positions: Array, merit: Array, found: Contrast) -> int:
    """Ties go to the larger difference, and then to the first."""
    top = merit[positions].max()
    tied = positions[merit[positions] >= top - _SAME_MERIT * (1 + abs(top))]
    return int(tied[rulekit.without_noise(found.difference[tied]).argmax()])


def cores_of(
    wide: int, passing: Array, rules: rulekit.RuleSet, found: Contrast, log_tries: Array, rows: Rows, limits: Limits
) -> Array:
    """The narrower groups through which alone a rule stands out, or none if its other rows stand out too.

    Where three groups share a condition, that condition has more evidence than each of them, and would hide them all.
    """
    rest = rows.covered_by(rules, wide)
    outside = ~rest
    narrower = passing & (rules.then_ids == rules.then_ids[wide]).all(axis=1)
    inner = np.flatnonzero(narrower & (found.difference > found.difference[wide]))
    within = rows.table.coverage(rules.take(inner)).sums([rulekit.Summand(rules[wide].conditions)]).by_rule[:, 0]
    inner = inner[within >= rulekit.least_count(_MOSTLY, found.covered[inner])]
    cores: list[int] = []
    while len(inner) and len(cores) < _MOST_CORES:
        among_rest = rows.take(rest).contrast(rules.take(inner))
        hotter = np.flatnonzero(
            limits.beats_chance(among_rest.evidence, log_tries[inner]) & (among_rest.difference > 0)
        )
        if not len(hotter):
            break
        cores.append(int(inner[best_of(hotter, among_rest.evidence - log_tries[inner], among_rest)]))
        rest &= ~rows.covered_by(rules, cores[-1])
        if not rest.any():
            break
        bare = rows.take(rest | outside).contrast(rules.take([wide]))
        if bare.covered[0] < rulekit.least_count(_LEAST_REST, found.covered[wide]):
            break
        is_faint = _gap(bare)[0] <= _FAINT * _gap(found)[wide]
        if is_faint or not limits.beats_chance(bare.evidence, log_tries[wide])[0]:
            return np.array(cores)
    return np.zeros(0, int)


def _gap(found: Contrast) -> Array:
    """How far a rule's rows differ from the other rows, and not from all."""
    return np.asarray(
        np.divide(found.difference, 1 - found.share, out=np.zeros(len(found.share)), where=found.share < 1)
    )
