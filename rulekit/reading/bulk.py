"""A long column with many different cells of text, worked on by Arrow with no Python string for each cell.

Nothing here knows what a cell means. `CellReader` judges a few cells in the usual way, and this does the same to all.
"""

import contextlib
import itertools
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, overload

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulekit.reading.arrow_text import CELLS_A_SLICE, ArrowTexts, bytes_of, slices
from rulekit.reading.blocks import Numbered, as_list, numbered
from rulekit.reading.number_text import is_missing_word
from rulekit.values import Array, value_text

MANY_CELLS = 5000
"""Fewer are read as quickly one by one."""

_SAMPLE_CELLS = 1000
_FEWEST_DIFFERENT = 250  # in the sample. That is more than a column of bands or of grades may have
_MOST_SHAPES = 2000  # each is read in Python
_KEY_BYTES = 8  # as many as one of NumPy's integers holds
_SPACES = "".join(filter(str.isspace, map(chr, range(128))))
_ZERO, _ONE = b"01"


class Shapes(NamedTuple):
    """Cells have one shape if they differ only in digits, and have their leading zeros in the same places."""

    codes: Array
    """Each cell's position in the other two."""
    examples: list[str]
    """The first cell of each shape."""
    patterns: list[str]
    """Those with a 1 for each digit but a leading zero."""

    @property
    def filled_examples(self) -> list[str]:
        return list(filter(is_filled, self.examples))


class BulkCells:
    """`texts` has a blank for each cell that is missing, or is listed as such. `sample` has some different ones."""

    def __init__(self, texts: ArrowTexts, sample: list[str]) -> None:
        self.texts, self.sample = texts, sample

    @staticmethod
    def of(cells: "pd.Series[Any]", missing: Collection[str]) -> "BulkCells | None":
        """None unless the cells are many, of text, and largely different."""
        if len(cells) < MANY_CELLS or isinstance(cells.dtype, pd.CategoricalDtype):
            return None
        if cells.dtype != object and not pd.api.types.is_string_dtype(cells.dtype):
            return None
        # Cells at even steps could all be of one sort, in a table that repeats a pattern of rows.
        places = np.sort(np.random.default_rng(0).integers(len(cells), size=_SAMPLE_CELLS))
        texts = _as_arrow(cells) if cells.dtype != object else None
        drawn = cells.to_numpy()[places].tolist() if texts is None else as_list(_taken(texts, places).unique())
        sample = list(dict.fromkeys(value_text(cell).strip() for cell in drawn if isinstance(cell, str)))
        if len(sample) < _FEWEST_DIFFERENT or (texts is None and (texts := _as_arrow(cells)) is None):
            return None
        cleaned = pa.chunked_array([_cleaned(some, missing) for some in slices(texts)])
        return BulkCells(cleaned, [text for text in sample if text and text not in missing])

    @cached_property
    def shapes(self) -> Shapes | None:
        """None if there are too many for that to help."""
        positions: dict[str, int] = {}
        examples, codes = [], []
        for texts in self.texts.chunks:
            encoded = _patterns(texts).dictionary_encode()
            patterns, own = as_list(encoded.dictionary), np.asarray(encoded.indices)
            if len(positions.keys() | patterns) > _MOST_SHAPES:
                return None
            for code, pattern in enumerate(patterns):
                if pattern not in positions:
                    positions[pattern] = len(positions)
                    examples.append(texts[int((own == code).argmax())].as_py())
            codes.append(np.array([positions[pattern] for pattern in patterns], np.int16).take(own))
        return Shapes(np.concatenate(codes), examples, list(positions))

    def converted(self, to: Any, replacements: dict[str, str]) -> Array | None:
        """`converted` of the cells, which have `shapes`, with NaN for a gap."""
        assert self.shapes is not None
        are_filled = np.array(list(map(is_filled, self.shapes.examples)))
        values, start = np.full(len(self.texts), np.nan), 0
        for texts in self.texts.chunks:
            some, start = slice(start, start + len(texts)), start + len(texts)
            filled = slice(None) if are_filled.all() else are_filled[self.shapes.codes[some]]
            if (own := converted(texts if are_filled.all() else texts.filter(filled), to, replacements)) is None:
                return None
            values[some][filled] = own
        return values

    def halves(self) -> tuple[Numbered, Numbered]:
        """What stands before each cell's first space or T, and what follows."""
        spaced = pc.replace_substring(self.texts, "T", " ") if "T" in "".join(self.sample) else self.texts
        pairs = pc.split_pattern(spaced, " ", max_splits=1)
        rests = pc.list_slice(pairs, 1, 2, return_fixed_size_list=True)
        return numbered(pc.list_element(pairs, 0)), numbered(pc.list_element(rests, 0).fill_null(""))

    def as_text(self) -> tuple[Array, "SortedTexts"]:
        """Each cell's position among the different ones, or -1 for a blank; and those, ascending."""
        texts = self.texts.cast(pa.large_string()).combine_chunks()
        keys = _sort_keys(self.texts)
        order = np.argsort(keys)
        keys = keys[order]
        is_new = np.append(True, keys[1:] != keys[:-1])
        if not is_new.all():
            texts_in_order = texts.take(order)
            finer = np.asarray(pc.sort_indices(texts_in_order))
            order, texts_in_order = order[finer], texts_in_order.take(finer)
            is_new[1:] = pc.not_equal(texts_in_order[1:], texts_in_order[:-1])
        firsts = order[is_new]
        has_blank = texts[int(firsts[0])].as_py() == ""
        codes = np.empty(len(texts), np.min_scalar_type(-len(firsts) - 2 + has_blank))
        codes[order] = np.cumsum(is_new) - 1 - has_blank
        return codes, SortedTexts(texts, firsts[int(has_blank) :])


class SortedTexts(Sequence[str]):
    """Those at some `positions` of Arrow's array. A tuple of them would take longer to make than the table."""

    def __init__(self, texts: ArrowTexts, positions: Array) -> None:
        self._texts, self._positions = texts, positions

    def __len__(self) -> int:
        return len(self._positions)

    @overload
    def __getitem__(self, place: int) -> str: ...

    @overload
    def __getitem__(self, place: slice) -> tuple[str, ...]: ...

    def __getitem__(self, place: int | slice) -> str | tuple[str, ...]:
        if isinstance(place, slice):
            return tuple(as_list(self._texts.take(self._positions[place])))
        return str(self._texts[int(self._positions[place])].as_py())

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), CELLS_A_SLICE):
            yield from self[start : start + CELLS_A_SLICE]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple | SortedTexts) and tuple(self) == tuple(other)

    def take(self, places: Array) -> "SortedTexts":
        return SortedTexts(self._texts, self._positions[places])


def is_filled(text: str) -> bool:
    return bool(text) and not is_missing_word(text)


def converted(texts: ArrowTexts, to: Any, replacements: dict[str, str]) -> Array | None:
    """As floats, by way of one of Arrow's types, after those replacements. None if Arrow cannot read some cell."""
    for old, new in replacements.items():
        texts = pc.replace_substring(texts, old, new)
    try:
        values = texts.cast(to)
    except pa.ArrowInvalid:
        return None
    return np.asarray(values.view(pa.int64()) if pa.types.is_timestamp(to) else values, np.float64)


def _as_arrow(cells: "pd.Series[Any]") -> ArrowTexts | None:
    """None if some cell is not text, or holds what UTF-8 cannot."""
    if cells.dtype == object and pd.api.types.infer_dtype(cells) != "string":
        return None
    with contextlib.suppress(UnicodeError, pa.ArrowException):
        texts = pa.array(cells)
        if texts.type in (pa.string(), pa.large_string()):
            return texts
    return None


def _taken(texts: ArrowTexts, places: Array) -> ArrowTexts:
    """At ascending places. Arrow's own `take` would first join the chunks."""
    if not isinstance(texts, pa.ChunkedArray):
        return texts.take(places)
    starts = np.cumsum([0, *map(len, texts.chunks)])
    groups = np.split(places, np.searchsorted(places, starts[1:-1]))
    taken = [
        chunk.take(own - start) for chunk, own, start in zip(texts.chunks, groups, starts, strict=False) if len(own)
    ]
    return pa.concat_arrays(taken)


def _cleaned(texts: ArrowTexts, missing: Collection[str]) -> ArrowTexts:
    """As `value_text` and `strip` leave each cell."""
    texts = texts.fill_null("") if texts.null_count else texts
    data = bytes_of(texts)[1]
    if data.max(initial=0) > 127:
        is_foreign = pc.invert(pc.string_is_ascii(texts))
        normal = [value_text(text).strip() for text in as_list(texts.filter(is_foreign))]
        texts = pc.replace_with_mask(texts, is_foreign, pa.array(normal, texts.type))
    if data.min(initial=255) <= ord(" "):
        texts = pc.ascii_trim(texts, _SPACES)
    if missing:  # in pyarrow 17, `if_else` garbles a slice
        texts = pc.replace_with_mask(texts, pc.is_in(texts, pa.array(missing, texts.type)), pa.scalar("", texts.type))
    return texts


def _patterns(texts: ArrowTexts) -> ArrowTexts:
    starts, data = bytes_of(texts)
    digits = data - np.uint8(_ZERO)  # which wraps round for the bytes below
    is_digit = digits < 10
    follows_digit = np.append(False, is_digit)
    follows_digit[starts] = False
    becomes_one = is_digit & (follows_digit[:-1] | (digits != 0))
    shaped = data + (np.uint8(_ONE) - data) * becomes_one
    return pa.Array.from_buffers(texts.type, len(texts), [None, pa.py_buffer(starts), pa.py_buffer(shaped)])


def _sort_keys(texts: ArrowTexts) -> Array:
    """Numbers in the order of the texts, made of their first bytes past those that all share. Some may tie."""
    ends = pc.min_max(texts)
    pairs = zip(ends["min"].as_py().encode(), ends["max"].as_py().encode(), strict=False)
    shared = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
    keys = []
    for chunk in texts.chunks:
        first_bytes = pc.binary_slice(chunk.cast(pa.binary()), shared, shared + _KEY_BYTES).view(pa.string())
        keys.append(bytes_of(pc.ascii_rpad(first_bytes, _KEY_BYTES, "\0"))[1].view(">u8").astype(np.uint64))
    return np.concatenate(keys)
