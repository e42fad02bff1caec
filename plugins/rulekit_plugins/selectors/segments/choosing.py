"""Choosing one segment after another, each on the rows that those above it leave undescribed.

A wider or narrower copy of a segment, or the same one in a near-copy column, stands out only through that segment's
rows. Once they are set aside it is like any other group, so every later segment must beat chance again without them.

With more than two classes, rows are described for each class apart, since a rare class may live inside another's
segment. But a class is also a little commoner wherever another is not. So a slight rise must hold on the rows that no
segment of any class describes.

The strongest rule is passed over if it is only a *blend* of narrower groups, or if it is *padded*: a shorter rule holds
its rows, and differs as much. A padded rule usually loses anyway. But it can win by cutting away rows that are already
described, or just enough to slip past a limit, and would then mislead whoever reads it alone.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

import rulekit
from rulekit import Array
from rulekit.helpers import distinct_rows, least_count, plural, without_noise
from rulekit_plugins.selectors.segments.candidates import SegmentLimits, Standing, corrected_p
from rulekit_plugins.selectors.segments.contrast import Contrast, Population, sides_of

_NEARLY_ALL = 0.9  # of a padded rule's rows, and of its difference, which the shorter rule has too

_KEPT_A_CONDITION = 0.95  # of the evidence: in a large table, a condition can beat chance and yet add next to nothing
_SAME_MERIT = 1e-7  # as a share: what rounding leaves between a rule and its mirror
_MOSTLY = 0.8  # of a core's rows lie within the wider rule. Thresholds differ a little, so not all need to
_MOST_CORES = 8  # as many as a reader would take in
_LEAST_REST = 0.2  # of a blend's rows are outside its cores. With fewer, the shorter rule is as good a description
_FAINT = 0.25  # of a blend's difference, at most, is left in those rows

_OWN_DIFFERENCE = 0.25  # of a segment's difference from all rows, at least, shows in its new rows too
_SHARP_RISE = 4  # times a class's overall odds. Another's absence gives this only where the class takes its place


@dataclass(frozen=True, eq=False)
class _Contest:
    """Some rules, and what was `found` for them on the rows that are still undescribed."""

    rules: rulekit.RuleSet
    rows: Population
    found: Contrast
    log_tries: Array
    limits: SegmentLimits
    _known_cores: dict[tuple[int, bytes], list[int]] = field(default_factory=dict)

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
        same_then = (self.rules.then_ids == self.rules.then_ids[wide]).all(axis=1)
        hotter = np.flatnonzero(passing & same_then & (self.found.difference > self.found.difference[wide]))
        if (asked := (wide, hotter.tobytes())) not in self._known_cores:  # as each step asks again for each class
            self._known_cores[asked] = self._cores_among(self._mostly_within(wide, hotter), wide)
        return self._known_cores[asked]

    def _cores_among(self, inner: Array, wide: int) -> list[int]:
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

    def _mostly_within(self, wide: int, others: Array) -> Array:
        within = self.rows.weights(self.rules.take(others), within=self.rules[wide].conditions)
        return np.asarray(others[within >= least_count(_MOSTLY, self.found.covered[others])])


class ChosenSegment(NamedTuple):
    position: int  # among the standing rules
    merit: float
    p_value: float  # the larger of that on all rows and that on the undescribed ones
    overlap: float  # the largest with a segment above
    new: float  # the share of its rows that are undescribed


class _Entrants(NamedTuple):
    """A topic's rules that have enough new rows. These figures hold until that topic gains a segment."""

    positions: Array  # among the standing rules
    shares: Array  # of the undescribed rows, that each describes
    new: Array
    contest: _Contest
    passing: Array


class SegmentChooser:
    """A segment describes the rows of its IF. An association describes those of IF and THEN, as its mirror does."""

    def __init__(self, standing: Standing, rows: Population, limits: SegmentLimits) -> None:
        self._standing, self._rows, self._limits = standing, rows, limits
        rules, table = standing.rules, rows.table
        self._described = rules
        self._views = [rules]  # the ways in which two rules can overlap
        if table.target is None:
            self._described = rulekit.RuleSet(
                rules.vocabulary, np.hstack([rules.if_ids, rules.then_ids]), rules.then_ids
            )
            self._views.append(self._described)
        self._sizes = [rows.weights(view) for view in self._views]
        firsts, then_of_rule = distinct_rows(rules.then_ids)
        self._overall = rows.contrast(rules.take(firsts)).overall[then_of_rule]
        has_many_classes = table.target is not None and len(table.thens) > 2
        self._topics = then_of_rule if has_many_classes else np.zeros(len(rules), int)
        self._undescribed = {topic: np.ones(len(table), bool) for topic in np.unique(self._topics).tolist()}
        self._entrants: dict[int, _Entrants] = {}  # by topic
        self._overlaps = np.zeros(len(rules))
        self._is_open = np.ones(len(rules), bool)  # whether a rule keeps to the limit on overlap, and is not padded
        self.chosen: list[ChosenSegment] = []

    def add_next(self) -> bool:
        """Choose one more segment, if any is left."""
        for topic, undescribed in self._undescribed.items():
            if topic not in self._entrants and undescribed.any():
                self._entrants[topic] = self._entrants_on(topic)
        contending = self._contending()
        choices = [choice for each in self._entrants.values() if (choice := self._best_among(each, contending))]
        if choices:
            self.chosen.append(max(choices, key=lambda choice: (round(choice.merit, 6), -choice.position)))
            self._set_aside(self.chosen[-1].position)
        return bool(choices)

    def add_if_distinct(self, position: int) -> None:
        """Choose a given rule, if it keeps to the limits on overlap and on new rows."""
        inside = self._rows.covered_by(self._described, position)
        is_new, weights = inside & self._undescribed[self._topics[position]], self._rows.table.weights
        new = float(is_new.sum() if weights is None else weights @ is_new) / self._sizes[-1][position]
        if self._is_open[position] and new > 0 and new >= least_count(self._limits.min_new, 1):
            p_value = float(self._standing.p_values[position])
            self.chosen.append(ChosenSegment(position, 0.0, p_value, float(self._overlaps[position]), new))
            self._set_aside(position)

    def why_no_more(self) -> str:
        if not self.chosen:
            return self._standing.why_none
        return (
            f"Only {plural(len(self.chosen), 'segment')} stood out. Every other candidate is outside the limits, "
            "could be chance, or differs only through rows that are already described."
        )

    def _entrants_on(self, topic: int) -> _Entrants:
        positions = np.flatnonzero(self._is_open & (self._topics == topic))
        left = self._rows.take(self._undescribed[topic])
        weights = left.weights(self._described.take(positions))
        new = weights / self._sizes[-1][positions]
        is_new = (new > 0) & (new >= least_count(self._limits.min_new, 1))
        positions, weights, new = positions[is_new], weights[is_new], new[is_new]

        contest = self._contest(positions, left)
        # Setting high rows aside lowers the rest, so a group could stand out among them and yet be merely average.
        sides = 1 if left.numbers is None else sides_of(contest.rules)
        of_new_rows = sides * (contest.found.level - self._overall[positions])
        passing = contest.passing() & (of_new_rows >= _OWN_DIFFERENCE * self._standing.differences[positions])
        return _Entrants(positions, weights / left.table.total, new, contest, passing)

    def _contending(self) -> Array:
        """For each standing rule, whether it could be the next segment."""
        contending, levels = np.zeros(len(self._is_open), bool), np.zeros(len(self._is_open))
        for each in self._entrants.values():
            contending[each.positions], levels[each.positions] = each.passing, each.contest.found.level
        contending &= self._is_open
        if len(self._undescribed) > 1:
            contending[contending] = self._rise_of_their_own(np.flatnonzero(contending), levels[contending])
        return contending

    def _best_among(self, entrants: _Entrants, contending: Array) -> ChosenSegment | None:
        positions, shares, new, contest, _ = entrants
        passing = contending[positions]
        while passing.any():
            best, merit = contest.winner(passing, shares)
            position = int(positions[best])
            self._is_open[_padded_like(position, self._standing, self._sizes[0], self._rows)] = False
            if self._is_open[position]:
                among_left = corrected_p(contest.found.evidence, contest.log_tries)[best]
                p_value = float(max(among_left, self._standing.p_values[position]))
                return ChosenSegment(position, merit, p_value, float(self._overlaps[position]), float(new[best]))
            passing &= self._is_open[positions]
        return None

    def _contest(self, positions: Array, rows: Population) -> _Contest:
        rules = self._standing.rules.take(positions)
        return _Contest(rules, rows, rows.contrast(rules), self._standing.log_tries[positions], self._limits)

    def _rise_of_their_own(self, positions: Array, rates: Array) -> Array:
        """Whether each rule owes its rate to more than lying outside the segments of other classes."""
        overall = self._overall[positions]
        result = rates * (1 - overall) >= least_count(_SHARP_RISE, overall * (1 - rates))
        untouched = np.all(list(self._undescribed.values()), axis=0)
        if untouched.any() and not result.all():
            result[~result] = self._contest(positions[~result], self._rows.take(untouched)).passing()
        return np.asarray(result)

    def _set_aside(self, position: int) -> None:
        self._undescribed[self._topics[position]] &= ~self._rows.covered_by(self._described, position)
        self._entrants.pop(self._topics[position], None)
        self._is_open[position] = False
        others = np.flatnonzero(self._is_open)
        for view, sizes in zip(self._views, self._sizes, strict=True):
            common = self._rows.weights(view.take(others), within=view[position].conditions)
            overlaps = common / (sizes[others] + sizes[position] - common)
            self._overlaps[others] = np.maximum(self._overlaps[others], overlaps)
        self._is_open &= least_count(1, self._overlaps) <= self._limits.max_overlap


def _padded_like(position: int, standing: Standing, sizes: Array, rows: Population) -> Array:
    """Nothing if this rule is not padded. Otherwise the positions of all that pad the same shorter rule."""
    rules, lengths, differences = standing.rules, standing.rules.lengths, standing.differences
    same_then = (rules.then_ids == rules.then_ids[position]).all(axis=1)
    least_size = least_count(_NEARLY_ALL, sizes)
    as_different = differences >= _NEARLY_ALL * differences[position]
    shorter = np.flatnonzero(same_then & (lengths < lengths[position]) & as_different & (sizes >= least_size[position]))
    shorter = shorter[rows.weights(rules.take(shorter), within=rules[position].conditions) >= least_size[position]]
    if not len(shorter):
        return np.zeros(0, int)
    plain = int(shorter[0])  # the shortest, as the rules are in canonical order
    longer = np.flatnonzero(same_then & (lengths > lengths[plain]) & (differences[plain] >= _NEARLY_ALL * differences))
    inside = rows.weights(rules.take(longer), within=rules[plain].conditions) >= least_size[longer]
    return np.append(longer[inside], position)


def _best_of(positions: Array, merits: Array, found: Contrast) -> int:
    """Ties go to the larger difference, and then to the first."""
    top = merits[positions].max()
    tied = positions[merits[positions] >= top - _SAME_MERIT * (1 + abs(top))]
    return int(tied[without_noise(found.difference[tied]).argmax()])


def _gap(found: Contrast, position: int) -> float:
    """How far a rule's rows differ from the other rows, and not from all."""
    others = 1 - found.share[position]
    return float(found.difference[position] / others) if others > 0 else 0.0
