"""Row and class weights in units of their own, so that scaling the user's changes nothing that an engine sees."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from rulekit import Array

NOISE = 2.0**-33
"""More than the share by which a cost here can differ from the user's: its two weights are rounded to 36 bits."""

_WHOLE_WITHIN = 2.0**-36  # twice the rounding of `without_noise`, which is relative to the next power of two
_LARGEST_DENOMINATOR = 10_000  # beyond it, 36 bits no longer tell a fraction from any other number


class Scaled(NamedTuple):
    """`values` are some ratios times `factor`."""

    values: Array
    factor: float


def rescaled(ratios: Array, typical: float) -> Scaled:
    """The ratios with as few binary digits as possible, and with the `typical` one near 1.

    The search needs a layer of words for each digit, so 1 : 4/3 : 5/3 is better as 3 : 4 : 5. The MIP's tolerances
    suit numbers near 1, and dividing by a power of two adds no digits.
    """
    denominator = _common_denominator(ratios)
    values = ratios if denominator is None else np.round(ratios * denominator)
    factor = denominator or 1
    shrink = 2.0 ** -round(math.log2(typical * factor))
    return Scaled(values * shrink, factor * shrink)


def _common_denominator(ratios: Array) -> int | None:
    """The least number that makes every ratio whole, if a small one does."""
    denominator = 1
    while True:
        multiples = ratios * denominator
        broken = np.abs(multiples - np.round(multiples)) > _WHOLE_WITHIN * multiples
        if not broken.any():
            return denominator
        nearest = Fraction(multiples[broken.argmax()]).limit_denominator(_LARGEST_DENOMINATOR // denominator)
        if nearest.denominator == 1:
            return None
        denominator *= nearest.denominator
