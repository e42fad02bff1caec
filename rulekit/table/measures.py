"""Measures of a rule, each computed from counts on the table at hand."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulekit.errors import InputError, did_you_mean
from rulekit.values import Array


def least_count(share: float, total: Any) -> Any:
    """The bar for `count >= share * total`, eased so that rounding cannot lose a count exactly on it."""
    return share * total * (1 - 1e-12)


@dataclass(frozen=True)
class Counts:
    """For each rule, the weight of the rows that satisfy IF, both sides, and THEN; and that of all rows."""

    covered: Array
    correct: Array
    then: Array
    total: float

    def __add__(self, other: "Counts") -> "Counts":
        """The counts of the same rules on the rows of both."""
        return Counts(
            self.covered + other.covered, self.correct + other.correct, self.then + other.then, self.total + other.total
        )

    def measure(self, name: str) -> Array:
        if name not in MEASURES:
            raise InputError(f"There is no measure {name!r}.{did_you_mean(name, MEASURES)}")
        return MEASURES[name](self)


def _ratio(top: Array, bottom: Array | float) -> Array:
    """0 where the bottom is 0, so that a rule that covers nothing has defined measures."""
    return np.asarray(np.divide(top, bottom, out=np.zeros(len(top)), where=np.asarray(bottom) > 0))


def _conviction(counts: Counts) -> Array:
    wrong = counts.covered - counts.correct
    expected = counts.covered * (1 - counts.then / counts.total)
    return np.where((wrong <= 0) & (counts.covered > 0), np.inf, _ratio(expected, wrong))


def _p_value(counts: Counts) -> Array:
    """Fisher's exact test, one-sided: the chance of so many correct rows if IF and THEN were independent."""
    from scipy.stats import hypergeom

    if counts.covered.dtype.kind != "i":
        raise InputError("Fisher's exact test counts rows, so it needs whole-number weights.")
    tables, inverse = np.unique(np.c_[counts.correct, counts.covered, counts.then], axis=0, return_inverse=True)
    correct, covered, then = tables.T
    return np.asarray(hypergeom.sf(correct - 1, int(counts.total), then, covered).clip(0, 1)[inverse])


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
}
_ALWAYS_KEPT = ("covered", "correct", "support", "confidence")


def recounted(measures: Mapping[str, Array], stale: Collection[str], counts: Counts) -> dict[str, Array]:
    """`measures` with the basic ones in front. A `stale` one is made again from `counts` or, failing that, dropped."""
    result = {name: counts.measure(name) for name in _ALWAYS_KEPT}
    for name, values in measures.items():
        if name in _ALWAYS_KEPT:
            continue
        if name not in stale:
            result[name] = values
        elif name in MEASURES and (name != "p_value" or counts.covered.dtype.kind == "i"):
            result[name] = counts.measure(name)
    return result
