"""Choosing one segment after another, each on the rows that those above it leave undescribed.

A wider or narrower copy of a segment, or the same one in a near-copy column, stands out only through that segment's
rows. Once they are set aside it is like any other group, so every later segment must beat chance again without them.

With more than two classes, rows are described for each class apart, since a rare class may live inside another's
segment. But a class is also a little commoner wherever another is not. So a slight rise must hold on the rows that no
segment of any class describes.
"""

from typing import NamedTuple

import numpy as np

import rulekit
from rulekit import Array
from rulekit.helpers import distinct_rows, least_count, plural
from rulekit_plugins.selectors.segments.candidates import Limits, Standing, corrected_p
from rulekit_plugins.selectors.segments.contrast import Rows, sides_of
from rulekit_plugins.selectors.segments.padding import padded_like
from rulekit_plugins.selectors.segments.ranking import Contest

_OWN_DIFFERENCE = 0.25  # of a segment's difference from all rows, at least, shows in its new rows too
_SHARP_RISE = 4  # times a class's overall odds. Another's absence gives this only where the class takes its place


class Choice(NamedTuple):
    position: int  # among the standing rules
    merit: float
    p_value: float  # the larger of that on all rows and that on the undescribed ones
    overlap: float  # the largest with a segment above
    new: float  # the share of its rows that are undescribed


class Chooser:
    """A segment describes the rows of its IF. An association describes those of IF and THEN, as its mirror does."""

    def __init__(self, standing: Standing, rows: Rows, limits: Limits) -> None:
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
        self._overlaps = np.zeros(len(rules))
        self._is_open = np.ones(len(rules), bool)  # whether a rule keeps to the limit on overlap, and is not padded
        self.chosen: list[Choice] = []

    def add_next(self) -> bool:
        """Choose one more segment, if any is left."""
        choices = [choice for topic in self._undescribed if (choice := self._best_on(topic))]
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
            self.chosen.append(Choice(position, 0.0, p_value, float(self._overlaps[position]), new))
            self._set_aside(position)

    def why_no_more(self) -> str:
        if not self.chosen:
            return self._standing.why_none
        return (
            f"Only {plural(len(self.chosen), 'segment')} stood out. Every other candidate is outside the limits, "
            "could be chance, or differs only through rows that are already described."
        )

    def _best_on(self, topic: int) -> Choice | None:
        positions, undescribed = np.flatnonzero(self._is_open & (self._topics == topic)), self._undescribed[topic]
        if not len(positions) or not undescribed.any():
            return None
        left = self._rows.take(undescribed)
        weights = left.weights(self._described.take(positions))
        new = weights / self._sizes[-1][positions]
        is_new = (new > 0) & (new >= least_count(self._limits.min_new, 1))
        positions, weights, new = positions[is_new], weights[is_new], new[is_new]

        contest = self._contest(positions, left)
        # Setting high rows aside lowers the rest, so a group could stand out among them and yet be merely average.
        sides = 1 if left.numbers is None else sides_of(contest.rules)
        of_new_rows = sides * (contest.found.level - self._overall[positions])
        passing = contest.passing() & (of_new_rows >= _OWN_DIFFERENCE * self._standing.differences[positions])
        if len(self._undescribed) > 1:
            passing[passing] = self._rise_of_their_own(positions[passing], contest.found.level[passing])
        while passing.any():
            best, merit = contest.winner(passing, weights / left.table.total)
            position = int(positions[best])
            self._is_open[padded_like(position, self._standing, self._sizes[0], self._rows)] = False
            if self._is_open[position]:
                among_left = corrected_p(contest.found.evidence, contest.log_tries)[best]
                p_value = float(max(among_left, self._standing.p_values[position]))
                return Choice(position, merit, p_value, float(self._overlaps[position]), float(new[best]))
            passing &= self._is_open[positions]
        return None

    def _contest(self, positions: Array, rows: Rows) -> Contest:
        rules = self._standing.rules.take(positions)
        return Contest(rules, rows, rows.contrast(rules), self._standing.log_tries[positions], self._limits)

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
        self._is_open[position] = False
        others = np.flatnonzero(self._is_open)
        for view, sizes in zip(self._views, self._sizes, strict=True):
            common = self._rows.weights(view.take(others), within=view[position].conditions)
            overlaps = common / (sizes[others] + sizes[position] - common)
            self._overlaps[others] = np.maximum(self._overlaps[others], overlaps)
        self._is_open &= least_count(1, self._overlaps) <= self._limits.max_overlap
