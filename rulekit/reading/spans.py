"""Cells that are still stretches of a file's text.

Items and categories repeat, and making a Python string of every cell would take longer than mining them. So equal
cells are found among the bytes, and only one of each becomes a string.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rulekit.values import Array

_WORD = 8  # bytes that are compared at once
_LONGEST_IN_WORDS = 128  # bytes. Every cell gets the longest one's room, so past this they are compared as strings
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that multiplying by it loses no bit
_USUAL_DISTINCT = 1000  # left alone, pandas sizes its table as if every cell differed
_NEWLINE = ord("\n")


@dataclass(frozen=True, eq=False)
class Spans:
    """Where each cell starts in `data`, and its length. `data` is UTF-8 with no NUL, and then padding."""

    data: Array
    starts: Array
    lengths: Array

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, some: slice | Array) -> "Spans":
        return replace(self, starts=self.starts[some], lengths=self.lengths[some])

    def __iter__(self) -> Iterator[str]:
        return iter(self.texts())

    def texts(self) -> list[str]:
        ends = np.cumsum(self.lengths + 1)
        shifts = np.repeat(self.starts - (ends - self.lengths - 1), self.lengths + 1)
        joined: Array = self.data[np.arange(len(shifts)) + shifts]
        joined[ends - 1] = _NEWLINE
        return joined.tobytes().decode().split("\n")[:-1]

    def numbered(self) -> tuple[Array, list[str]]:
        """Each cell's position among the distinct ones, and those, as they first appear."""
        longest = int(self.lengths.max(initial=1))
        if longest <= _LONGEST_IN_WORDS:
            words = self._words(math.ceil(longest / _WORD))
            codes = pd.factorize(_hashed(words), size_hint=_USUAL_DISTINCT)[0]
            firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
            if longest <= _WORD or np.array_equal(words[firsts].take(codes, axis=0), words):  # else hashes collide
                return codes, self[firsts].texts()
        codes, distinct = pd.factorize(np.array(self.texts(), object))
        return codes, distinct.tolist()

    def _words(self, count: int) -> Array:
        """Each cell as so many numbers. Bytes past its end count as 0."""
        size = count * _WORD
        at_each_byte = np.ndarray(len(self.data) - size + 1, f"V{size}", self.data, strides=(1,))
        masks = np.where(np.arange(size) < np.arange(size + 1)[:, None], 0xFF, 0).astype(np.uint8).view(np.uint64)
        return np.asarray(
            at_each_byte[self.starts].view(np.uint64).reshape(-1, count) & masks.take(self.lengths, axis=0)
        )


def _hashed(words: Array) -> Array:
    """One number for each row. A lone word is its own."""
    hashes = words[:, 0]
    for further in words.T[1:]:
        hashes = hashes * _MIXER + further
    return hashes


def cut_lines(text: str, separator: str) -> tuple[Array, Spans]:
    """How many cells each line has, and the cells. The text has no quote, and the separator is ASCII."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    data = np.frombuffer(text.removesuffix("\n").encode() + b"\n" + bytes(_LONGEST_IN_WORDS), np.uint8)
    ends = np.flatnonzero((data == ord(separator)) | (data == _NEWLINE))
    starts = np.append(0, ends[:-1] + 1)
    last_cells = np.flatnonzero(data[ends] == _NEWLINE)
    widths, cells = np.diff(last_cells, prepend=-1), Spans(data, starts, ends - starts)
    is_empty = (widths == 1) & (cells.lengths[last_cells] == 0)
    if is_empty.any():
        widths[is_empty], cells = 0, cells[np.delete(np.arange(len(cells)), last_cells[is_empty])]
    return widths, cells
