from collections.abc import Iterator

import numpy as np

import rulekit
from rulekit.formats import percent
from rulekit.helpers import Counts

_Z = 1.959963984540054  # standard errors, for an interval of 95%


def _wilson_lower_bound(counts: Counts) -> rulekit.Array:
    """Under unequal weights, a rule has the evidence of fewer rows than it covers."""
    rows = counts.covered**2 / counts.squared().covered
    share = counts.correct / counts.covered
    margin = _Z * np.sqrt((share * (1 - share)).clip(min=0) / rows + (_Z / rows / 2) ** 2)
    bound = (share + _Z**2 / rows / 2 - margin) / (1 + _Z**2 / rows)
    return np.where(counts.correct > 0, bound, 0)


# As C4.5 does when it prunes, this ranks 95 right of 100 above 3 right of 3.
PESSIMISTIC = rulekit.Measure(
    name="pessimistic",
    label="Confidence, at least",
    meaning="The lower end of a 95% interval for the rule's confidence, which is low where it covers few rows.",
    formula=_wilson_lower_bound,
    format=percent,
)


@rulekit.hookimpl
def rulekit_measures() -> Iterator[rulekit.Measure]:
    yield PESSIMISTIC
