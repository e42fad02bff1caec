"""A condition in codes, as rules are grown."""

from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array
from rulekit_plugins.sources.boost.binning import MISSING, Binned


class Test(NamedTuple):
    """It keeps the codes from `low` to `high` or, on a nominal column, those in `members`."""

    column: int
    or_missing: bool
    low: int = 0
    high: int = 0
    members: bytes = b""

    def passes(self, codes: Array) -> Array:
        if self.members:
            return np.asarray(np.append(self.or_missing, np.frombuffer(self.members, bool))[codes])
        return np.asarray((self.low <= codes) & (codes <= self.high) | (codes == MISSING) & self.or_missing)

    def opposite(self, binned: Binned) -> "Test":
        """The test that keeps the rows that this one leaves."""
        or_missing = not self.or_missing and bool((binned.codes[self.column] == MISSING).any())
        if self.members:
            return Test(self.column, or_missing, members=bytes(not is_kept for is_kept in self.members))
        low, high = (1, self.low - 1) if self.low > 1 else (self.high + 1, last_code(binned, self.column))
        low, high = (low, high) if low <= high else (1, 0)  # as the grower writes `is missing`
        return Test(self.column, or_missing, low, high)


def last_code(binned: Binned, column: int) -> int:
    return int(binned.top_codes[binned.starts[column + 1] - 1])
