"""Lines that repeat the rows of small frames, kept so that each row is turned into text only once."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from rulekit.values import Array


class Picked(NamedTuple):
    """Some columns of a piece of lines."""

    frame: pd.DataFrame
    rows: Array | None = None
    """For each line, the position of its row in `frame`. Without these, each row is a line."""

    @property
    def line_count(self) -> int:
        return len(self.frame if self.rows is None else self.rows)

    def trimmed(self) -> "Picked":
        """The same lines, from a frame that has no more rows than there are lines."""
        if self.rows is None or len(self.frame) <= len(self.rows):
            return self
        if len(self.rows) and (last := self.rows.max()) - (first := self.rows.min()) < len(self.rows):
            return Picked(self.frame.iloc[first : last + 1], self.rows - first)  # which copies no cell
        rows, used = pd.factorize(self.rows)
        return Picked(self.frame.iloc[used], rows)


def side_by_side(parts: Sequence[Picked]) -> pd.DataFrame:
    """The lines in full, numbered from 0."""
    frames = (frame if rows is None else frame.iloc[rows] for frame, rows in parts)
    return pd.concat([frame.reset_index(drop=True) for frame in frames], axis=1)
