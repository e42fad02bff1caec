"""What luck can gain on a number with a long tail.

Prices assume that the mean of a rule's rows is about normal. Where a few values are far larger than the rest, a narrow
rule that happens to catch them gains much more than that allows for, and tells nothing about new rows.
"""

import numpy as np

import rulekit
from rulekit import Array
from rulekit.helpers import mean_evidence

_SIZES, _GAINS = 16, 48  # steps of the table from which each rule's figure is read
_TRIES_STEP = 0.5  # rules whose tries differ by less share a line of it


def surcharges(table: rulekit.Table, candidates: rulekit.RuleSet, tries: Array) -> Array:
    """For each rule, how many more nats the luckiest of its form and size would gain than on a normal target."""
    rows, numbers = table.effective_rows, np.asarray(table.numbers)
    numbers = (numbers - numbers.min()) / np.ptp(numbers)
    shares = table.coverage(candidates).counts().covered / table.total
    log_sizes = np.log(np.maximum(rows * np.minimum(shares, 1 - shares), 1))

    sizes, gains = np.geomspace(1, max(rows / 2, 1), _SIZES), np.geomspace(1, max(rows / 2, 1), _GAINS)
    variance = np.cov(numbers, aweights=table.evidence, ddof=0)
    excess = np.sqrt(2 * variance * np.outer(sizes * (1 - sizes / rows), gains)).ravel()
    tails = [mean_evidence(side, table.evidence, sizes.repeat(_GAINS), excess) for side in (numbers, -numbers)]
    evidence = np.maximum.accumulate(np.minimum(*tails).reshape(_SIZES, _GAINS), axis=1)

    result, levels = np.zeros(len(candidates)), np.round(tries / _TRIES_STEP) * _TRIES_STEP
    for level in np.unique(levels).tolist():
        luckiest = [np.interp(level, line, gains) for line in evidence]
        result[levels == level] = np.exp(np.interp(log_sizes[levels == level], np.log(sizes), np.log(luckiest))) - level
    return result.clip(min=0).round(1)
