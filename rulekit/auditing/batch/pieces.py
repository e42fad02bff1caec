"""The quickest way to count a batch."""

from collections.abc import Iterator

from rulekit.auditing.batch.piece import Piece
from rulekit.auditing.batch.reader import Batch


def pieces_to_count(batch: Batch) -> Iterator[Piece]:
    """Groups of rows if an engine holds them, and otherwise the rows."""
    if not batch.can_be_summed:
        return iter(batch)
    from rulekit.auditing.batch.summed import summed_pieces  # which loads Narwhals

    return summed_pieces(batch)
