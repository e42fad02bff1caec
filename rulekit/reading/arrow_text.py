"""The bytes under one of Arrow's arrays of strings, where NumPy is several times faster than Arrow's patterns."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from rulekit.values import Array

ArrowTexts: TypeAlias = Any
"""One of Arrow's arrays of strings. It may be in chunks only where that is said."""

CELLS_A_SLICE = 50_000  # whose bytes stay in the processor's cache


def slices(texts: ArrowTexts) -> Iterator[ArrowTexts]:
    """Of an array that may be in chunks. Small chunks are joined, and large ones are cut."""
    for start in range(0, len(texts), CELLS_A_SLICE):
        yield unchunked(texts[start : start + CELLS_A_SLICE])


def unchunked(texts: ArrowTexts) -> ArrowTexts:
    if not isinstance(texts, pa.ChunkedArray):
        return texts
    return texts.chunk(0) if texts.num_chunks == 1 else texts.combine_chunks()


def bytes_of(texts: ArrowTexts) -> tuple[Array, Array]:
    """Where each cell starts, and then where the last ends; and the bytes of all."""
    _, offsets, data = texts.buffers()
    starts = np.frombuffer(offsets, np.int64 if texts.type == pa.large_string() else np.int32)
    starts = starts[texts.offset : texts.offset + len(texts) + 1]
    return starts - starts[0], np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]]


def byte_at(texts: ArrowTexts, position: int) -> Array:
    """Of each cell, or 0 if it is shorter."""
    starts, data = bytes_of(texts)
    places = starts[:-1] + position
    return np.asarray(np.append(data, np.uint8(0)).take(places, mode="clip") * (places < starts[1:]))
