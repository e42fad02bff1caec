"""The chance that some rows, drawn at random, have so high a mean.

A t-test takes the mean to be normal, and in a long tail finds small groups far more surprising than they are. This
uses the numbers' own distribution instead. It is *tilted*, each value's share multiplied by exp(tilt * value), until
its mean is that of the drawn rows, and again for the other rows. How far it had to move gives the likelihood ratio,
which the saddlepoint approximation turns into a chance.
"""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from rulekit.values import Array

_STRETCHES = 512  # of equal share, and as many of equal width, within which values are merged
_TILTS = np.sinh(np.linspace(-16, 16, 1025)) / 200  # per standard deviation: fine near 0, and far enough for any tail
_NEAR_THE_MIDDLE = 0.2  # standard deviations, within which the saddlepoint's correction is 0 over 0


class _Tilted(NamedTuple):
    tilt: Array
    variance: Array
    divergence: Array  # from the distribution as it was, in nats a row


def mean_evidence(numbers: Array, counts: Array, drawn: npt.ArrayLike, excess: npt.ArrayLike) -> Array:
    """Minus the log of the chance that `drawn` rows add up to at least `excess` more than as many average ones.

    They are drawn from rows of which `counts` have each of `numbers`.
    """
    drawn, excess, rows = np.asarray(drawn, float), np.asarray(excess, float), counts.sum()
    result, some = np.zeros(len(drawn)), (drawn > 0) & (drawn < rows)
    if not some.any() or numbers.min() == numbers.max():
        return result
    order = np.argsort(numbers)
    centred, shares = numbers[order] - np.average(numbers, weights=counts), counts[order] / rows
    spread = np.sqrt(shares @ centred**2)
    values, drawn, excess = centred / spread, drawn[some], excess[some] / spread
    smooth = _saddlepoint(*_merged(values, shares), drawn, rows - drawn, excess)
    lumpy = np.where(2 * drawn <= rows, _one_large_row(values, shares, drawn, excess), np.inf)
    result[some] = np.minimum(smooth, lumpy)
    return result


def _saddlepoint(values: Array, shares: Array, drawn: Array, others: Array, excess: Array) -> Array:
    from scipy.special import log_ndtr

    inside, outside = _tilted_to(values, shares, [excess / drawn, -excess / others])
    likelihood_ratio = drawn * inside.divergence + others * outside.divergence
    root = np.sign(excess) * np.sqrt(2 * likelihood_ratio)
    variance = drawn * inside.variance * others * outside.variance / (drawn + others)
    wald = (inside.tilt - outside.tilt) * np.sqrt(variance)
    far = root > _NEAR_THE_MIDDLE
    root[far] += np.log(np.clip(wald[far] / root[far], np.finfo(float).tiny, 1)) / root[far]  # only ever downwards
    # Where the rows are all of the largest value the correction breaks down, and the ratio alone is the chance.
    return np.asarray(np.maximum(-log_ndtr(-root), np.where(excess > 0, likelihood_ratio, 0)))


def _one_large_row(values: Array, shares: Array, drawn: Array, excess: Array) -> Array:
    """A cap for lumpy tails: the chance, up to a half, of drawing a row that makes up the whole excess alone."""
    at_least = np.append(np.cumsum(shares[::-1])[::-1], 0).clip(max=1)[np.searchsorted(values, excess)]
    with np.errstate(divide="ignore"):
        return np.asarray(-np.log(np.minimum(1 - (1 - at_least) ** drawn, 0.5)))


def _merged(values: Array, shares: Array) -> tuple[Array, Array]:
    """Fewer ascending values with nearly the same distribution. Those of a long tail stay apart."""
    by_share, by_width = np.cumsum(shares) - shares / 2, (values - values[0]) / (values[-1] - values[0])
    stretches = (by_share * _STRETCHES).astype(int) + (by_width * _STRETCHES).astype(int)
    totals = np.bincount(stretches, shares)
    return np.bincount(stretches, shares * values)[totals > 0] / totals[totals > 0], totals[totals > 0]


def _tilted_to(values: Array, shares: Array, wanted_means: list[Array]) -> list[_Tilted]:
    """The distribution when tilted to have each mean, from a table of tilts."""
    exponents = _TILTS[:, None] * values
    peaks = exponents.max(axis=1)
    tilted = shares * np.exp(exponents - peaks[:, None])
    totals = tilted.sum(axis=1)
    means = tilted @ values / totals
    variances = (tilted * (values - means[:, None]) ** 2).sum(axis=1) / totals
    divergences = np.maximum(_TILTS * means - peaks - np.log(totals), 0)
    means = np.maximum.accumulate(means)  # as they would be without rounding
    roots = np.sign(_TILTS) * np.sqrt(divergences)  # nearly straight, so that interpolating loses little
    return [
        _Tilted(np.interp(mean, means, _TILTS), np.interp(mean, means, variances), np.interp(mean, means, roots) ** 2)
        for mean in wanted_means
    ]
