"""Measures of a rule, each computed from counts on the table at hand."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rulekit.errors import InputError, did_you_mean
from rulekit.table.tails import mean_evidence
from rulekit.values import Array

_ROW_DECIMALS = 4  # more would keep the rounding noise of scaled weights


def least_count(share: float, total: Any) -> Any:
    """The bar for `count >= share * total`, eased so that rounding cannot lose a count exactly on it."""
    return share * total * (1 - 1e-12)


@dataclass(frozen=True)
class NumberSums:
    """A numeric target times each row's weight, added up for each rule over the rows that satisfy IF, and THEN.

    `values` are the target's different values, and `weights` the weight of the rows with each.
    """

    covered: Array
    then: Array
    values: Array
    weights: Array

    def __add__(self, other: "NumberSums") -> "NumberSums":
        values, places = np.unique(np.append(self.values, other.values), return_inverse=True)
        weights = np.bincount(places, np.append(self.weights, other.weights), len(values))
        return NumberSums(self.covered + other.covered, self.then + other.then, values, weights)

    @property
    def overall_mean(self) -> float:
        return float(np.average(self.values, weights=self.weights)) if len(self.values) else 0.0


@dataclass(frozen=True)
class Counts:
    """For each rule, the weight of the rows that satisfy IF, both sides, and THEN; and that of all rows."""

    covered: Array
    correct: Array
    then: Array
    total: float
    number_sums: NumberSums | None = None
    """None unless the target is a number."""
    squares: "Callable[[], Counts] | None" = None
    """Counts the same rows with each weight squared, which tells how much evidence they are. None without weights."""

    def __add__(self, other: "Counts") -> "Counts":
        """The counts of the same rules on the rows of both."""
        ours, theirs = self.number_sums, other.number_sums
        return Counts(
            self.covered + other.covered,
            self.correct + other.correct,
            self.then + other.then,
            self.total + other.total,
            None if ours is None or theirs is None else ours + theirs,
            (lambda: self.squared() + other.squared()) if self.squares or other.squares else None,
        )

    def squared(self) -> "Counts":
        return replace(self, number_sums=None) if self.squares is None else self.squares()

    def cells(self) -> Array:
        """[IF holds or not, THEN holds or not, rule]."""
        only_if, only_then = self.covered - self.correct, self.then - self.correct
        return np.array([[self.correct, only_if], [only_then, self.total - self.covered - only_then]]).clip(min=0)

    def effective_cells(self) -> Array:
        """`cells`, in rows of equal weight that would tell as much of how IF and THEN go together.

        Each outcome is scaled to its own effective size, since weights often depend on the outcome. Each side of IF is
        then scaled down if its rows are heavier than the others.
        """
        cells = self.cells()
        if self.squares is None:
            return cells
        squares = self.squares().cells()
        by_outcome = _ratio(cells.sum(axis=0), squares.sum(axis=0))
        by_side = _ratio((cells * by_outcome).sum(axis=1), (squares * by_outcome**2).sum(axis=1))
        return np.asarray(cells * by_outcome * by_side.clip(max=1)[:, None])

    def measure(self, name: str) -> Array:
        if name not in MEASURES:
            raise InputError(f"There is no measure {name!r}.{did_you_mean(name, MEASURES)}")
        return MEASURES[name](self)

    def strength(self) -> Array:
        """How well each rule bears out its THEN: its confidence or, for a number, its difference towards THEN."""
        if self.number_sums is None:
            return self.measure("confidence")
        return np.asarray(_sides(self) * self.measure("difference"))


@dataclass(frozen=True)
class Measure:
    """A figure of each rule that follows from its counts."""

    name: str
    label: str
    meaning: str
    formula: Callable[[Counts], Array]


def _ratio(top: Array, bottom: Array | float) -> Array:
    """0 where the bottom is 0, so that a rule that covers nothing has defined measures."""
    return np.asarray(np.divide(top, bottom, out=np.zeros(np.shape(top)), where=np.asarray(bottom) > 0))


def _conviction(counts: Counts) -> Array:
    wrong = counts.covered - counts.correct
    expected = counts.covered * (1 - counts.then / counts.total)
    return np.where((wrong <= 0) & (counts.covered > 0), np.inf, _ratio(expected, wrong))


def _number_sums(counts: Counts) -> NumberSums:
    if counts.number_sums is None:
        raise InputError(
            "The measures mean, difference and impact need a target that is a number. "
            "For a class, use confidence, lift or leverage."
        )
    return counts.number_sums


def _mean(counts: Counts) -> Array:
    return np.where(counts.covered > 0, _ratio(_number_sums(counts).covered, counts.covered), np.nan)


def _impact(counts: Counts) -> Array:
    sums = _number_sums(counts)
    return np.asarray(sums.covered - counts.covered * sums.overall_mean)


def _sides(counts: Counts) -> Array:
    """For each rule, -1 if its THEN speaks of low numbers, and otherwise 1."""
    sums = _number_sums(counts)
    return np.where(sums.then < counts.then * sums.overall_mean, -1, 1)


def _p_value(counts: Counts) -> Array:
    return _p_value_of_rate(counts) if counts.number_sums is None else _p_value_of_mean(counts)


def _p_value_of_mean(counts: Counts) -> Array:
    """One-sided: the chance that as many rows, drawn at random, have a mean so far towards THEN."""
    sums, sides, impact = _number_sums(counts), _sides(counts), _impact(counts)
    squares, evidence = counts.squared(), np.zeros(len(sides))
    worth = counts.total / squares.total  # in rows, of a unit of weight
    for side in (1, -1):
        some = sides == side
        drawn, excess = worth * counts.covered[some], worth * side * impact[some]
        evidence[some] = mean_evidence(side * sums.values, worth * sums.weights, drawn, excess)
    if counts.squares is not None:  # the mean of heavier rows than usual varies more
        share = counts.covered / counts.total
        variance = (1 - share) ** 2 * squares.covered + share**2 * (squares.total - squares.covered)
        evidence *= _ratio(share * (1 - share) * squares.total, variance).clip(max=1)
    return np.asarray(np.exp(-evidence))


def _p_value_of_rate(counts: Counts) -> Array:
    """Fisher's exact test, one-sided: the chance of so many correct rows if IF and THEN were independent."""
    from scipy.stats import hypergeom

    (both, only_if), (only_then, neither) = counts.effective_cells().round(_ROW_DECIMALS)
    # A fraction of a row is rounded against the rule.
    whole = np.column_stack([np.floor(both), np.ceil(only_if), np.ceil(only_then), np.floor(neither)])
    tables, inverse = np.unique(whole.astype(np.int64), axis=0, return_inverse=True)
    correct, covered, then = tables[:, 0], tables[:, 0] + tables[:, 1], tables[:, 0] + tables[:, 2]
    return np.asarray(hypergeom.sf(correct - 1, tables.sum(axis=1).clip(min=1), then, covered).clip(0, 1)[inverse])


def adjust_p_values(p_values: Array, correction: str) -> Array:
    """Correct for having looked at that many rules: by `bonferroni`, `holm`, `fdr` or `none`."""
    tests = len(p_values)
    order = np.argsort(p_values, kind="stable")
    ascending, rank = p_values[order], np.arange(1, tests + 1)
    adjusted = np.empty(tests)
    adjusted[order] = {
        "none": ascending,
        "bonferroni": ascending * tests,
        "holm": np.maximum.accumulate(ascending * (tests - rank + 1)),
        "fdr": np.minimum.accumulate((ascending * tests / rank)[::-1])[::-1],
    }[correction]
    return np.minimum(adjusted, 1)


MEASURES: dict[str, Callable[[Counts], Array]] = {
    "covered": lambda counts: counts.covered,
    "correct": lambda counts: counts.correct,
    "coverage": lambda counts: _ratio(counts.covered, counts.total),
    "support": lambda counts: _ratio(counts.correct, counts.total),
    "confidence": lambda counts: _ratio(counts.correct, counts.covered),
    "lift": lambda counts: _ratio(counts.correct * float(counts.total), counts.covered * counts.then.astype(float)),
    "leverage": lambda counts: (counts.correct - counts.covered * (counts.then / counts.total)) / counts.total,
    "conviction": _conviction,
    "p_value": _p_value,
    "mean": _mean,
    "difference": lambda counts: _ratio(_impact(counts), counts.covered),
    "impact": _impact,
}
_OF_NUMBERS = ("mean", "difference", "impact")
_ALWAYS_KEPT = ("covered", "correct", "support", "confidence")


def recounted(
    measures: Mapping[str, Array], stale: Collection[str], counts: Counts, has_target: bool
) -> dict[str, Array]:
    """`measures` with the basic ones in front. A `stale` one is made again from `counts` or, failing that, dropped."""
    basic = [*_ALWAYS_KEPT]
    if counts.number_sums is not None:
        basic.append("mean")
    if not has_target:  # THENs then differ so much in how common they are that confidence alone misleads
        basic.append("lift")
    result = {name: counts.measure(name) for name in basic}
    for name, values in measures.items():
        if name in basic:
            continue
        if name not in stale:
            result[name] = values
        elif _can_measure(counts, name):
            result[name] = counts.measure(name)
    return result


def _can_measure(counts: Counts, name: str) -> bool:
    return counts.number_sums is not None if name in _OF_NUMBERS else name in MEASURES
