"""Choosing one segment after another, each on the rows that those above it leave undescribed.

A wider or narrower copy of a segment, or the same one in a near-copy column, stands out only through that segment's
rows. Once they are set aside it is like any other group, so every later segment must beat chance again without them.
"""

from typing import NamedTuple

import numpy as np

import rulekit
from rulekit import Array, plural
from rulekit_plugins.selectors.segments.candidates import Limits, Standing, corrected_p
from rulekit_plugins.selectors.segments.contrast import Rows, sides_of
from rulekit_plugins.selectors.segments.ranking import best_of, cores_of, merits


class Choice(NamedTuple):
    position: int  # among the standing rules
    p_value: float  # the larger of that on all rows and that on the undescribed ones
    overlap: float  # the largest with a segment above
    new: float  # the share of its rows that no segment above describes


class Chooser:
    """A segment describes the rows of its IF. An association rule describes those of IF and THEN, as its mirror does."""

    def __init__(self, standing: Standing, rows: Rows, limits: Limits) -> None:
        self._standing, self._rows, self._limits = standing, rows, limits
        self._described = rules = standing.rules
        self._views = [rules]  # the ways in which two rules can overlap
        if rows.table.target is None:
            both = np.hstack([rules.if_ids, rules.then_ids])
            self._described = rulekit.RuleSet(rules.vocabulary, both, rules.then_ids)
            self._views.append(self._described)
        self._sizes = [_weight_of(view, rows) for view in self._views]
        self._overlaps = np.zeros(len(rules))
        self._undescribed = np.ones(len(rows.table), bool)
        self._open = np.arange(len(rules))  # the rules that keep to the limits on overlap
        self.chosen: list[Choice] = []

    def add_next(self) -> bool:
        """Choose one more segment, if any is left."""
        if not len(self._open) or not self._undescribed.any():
            return False
        left = self._rows.take(self._undescribed) if self.chosen else self._rows
        new = _weight_of(self._described.take(self._open), left) / self._sizes[-1][self._open]
        is_new = (new > 0) & (new >= rulekit.least_count(self._limits.min_new, 1))
        self._open, new = self._open[is_new], new[is_new]
        rules, log_tries = self._standing.rules.take(self._open), self._standing.log_tries[self._open]
        found = left.contrast(rules)
        passing = self._limits.beats_chance(found.evidence, log_tries) & self._new_rows_differ(rules, found.level)
        passing &= found.difference > 0
        if not passing.any():
            return False
        merit = merits(rules, found, new * self._sizes[-1][self._open] / left.table.total, log_tries)
        best = best_of(np.flatnonzero(passing), merit, found)
        while self._rows.table.target is not None:
            passing[best] = False
            if not len(cores := cores_of(best, passing, rules, found, log_tries, left, self._limits)):
                break
            best = best_of(cores, merit, found)
        position = int(self._open[best])
        p_value = corrected_p(min(found.evidence[best], self._standing.evidence[position]), log_tries[best])
        self.chosen.append(Choice(position, float(p_value), float(self._overlaps[position]), float(new[best])))
        self._set_aside(position)
        return True

    def why_no_more(self) -> str:
        count, others = len(self.chosen), len(self._standing.rules) - len(self.chosen)
        opening = f"There {'is' if count == 1 else 'are'} only {plural(count, 'segment')}."
        if not others:
            return f"{opening} No other candidate is within the limits and beats chance."
        return (
            f"{opening} Each other candidate that beats chance ({others:,} in all) overlaps too much, "
            "or stands out only through rows that are already described."
        )

    def _new_rows_differ(self, rules: rulekit.RuleSet, levels: Array) -> Array:
        """Setting high rows aside lowers the rest, so that a group could stand out there and yet be below average."""
        if self._rows.numbers is None:
            firsts, then_of_rule = rulekit.distinct_rows(rules.then_ids)
            return np.asarray(levels > self._rows.contrast(rules.take(firsts)).overall[then_of_rule])
        return np.asarray(
            sides_of(rules) * (levels - np.average(self._rows.numbers, weights=self._rows.table.weights)) > 0
        )

    def _set_aside(self, position: int) -> None:
        self._undescribed &= ~self._rows.covered_by(self._described, position)
        others = self._open[self._open != position]
        for view, sizes in zip(self._views, self._sizes, strict=True):
            inside = rulekit.Summand(view[position].conditions)
            common = self._rows.table.coverage(view.take(others)).sums([inside]).by_rule[:, 0]
            overlaps = rulekit.without_noise(common / (sizes[others] + sizes[position] - common))
            self._overlaps[others] = np.maximum(self._overlaps[others], overlaps)
        self._open = others[self._overlaps[others] <= rulekit.without_noise(np.array(self._limits.max_overlap))]


def _weight_of(rules: rulekit.RuleSet, rows: Rows) -> Array:
    return np.asarray(rows.table.coverage(rules).sums([rulekit.Summand()]).by_rule[:, 0])
