"""Cells that are still stretches of a file's text.

Items and categories repeat, and making a Python string of every cell would take longer than mining them. So equal
cells are found among the bytes, and only one of each becomes a string.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rulekit.values import Array

_WORD = 8  # bytes that are compared at once
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(_WORD + 1)], "<u8")  # masks
_LONGEST_IN_WORDS = 128  # bytes. Each word is a pass over all cells, so longer cells are compared as strings
_ODD_MIXER = np.uint64(0x9E3779B97F4A7C15)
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
        longest = int(self.lengths.max(initial=0))
        if longest <= _LONGEST_IN_WORDS:
            words = [self._words(offset) for offset in range(0, max(longest, 1), _WORD)]
            codes = pd.factorize(functools.reduce(_mixed, words), size_hint=_USUAL_DISTINCT)[0]
            firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
            if all(np.array_equal(each[firsts][codes], each) for each in words[1:]):  # or else two hashes collide
                return codes, self[firsts].texts()
        codes, distinct = pd.factorize(np.array(self.texts(), object))
        return codes, distinct.tolist()

    def _words(self, offset: int) -> Array:
        """Each cell's next bytes from there on, as one number. Bytes past its end count as 0."""
        at_each_byte = np.ndarray(len(self.data) - offset - _WORD + 1, "<u8", self.data, offset, strides=(1,))
        return np.asarray(at_each_byte[self.starts] & _FIRST_BYTES.take(self.lengths - offset, mode="clip"))


def _mixed(so_far: Array, words: Array) -> Array:
    """A hash. Given the later words, it can be undone, so cells with the same hash and later words are the same."""
    return np.asarray(so_far * _ODD_MIXER + words)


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
