"""Bring the lines of each order together, by way of the disk, in memory that does not grow with their number.

A *mention* is an order's name in one piece of lines, and mentions are numbered through all pieces. An order's first
mention says where its basket belongs in the output, so each line is sent to the batch that holds that mention.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from rulekit.logs import progress_log
from rulekit.reading.baskets.purchases import Keys, Purchases, numbered_keys
from rulekit.spool import Spool
from rulekit.values import Array

LINES_A_BATCH = 1_000_000
_MENTIONS_A_SHELF = 500_000  # whose names are compared at once
_MOST_STRETCHES = 2**17  # of mentions, between which a batch may end. Each takes a number in memory


class _Mentions(NamedTuple):
    """Some of one piece."""

    piece: int
    numbers: Array
    keys: Keys
    lines: Array  # how many the order has in that piece


class _Repeats(NamedTuple):
    """Mentions of orders that an earlier piece has too, and the first mention of each."""

    numbers: Array
    firsts: Array


def whole_orders(pieces: Iterable[Purchases]) -> Iterator[list[Purchases]]:
    """Batches of about `LINES_A_BATCH` lines. Orders come as they first appear, each with all its lines in order.

    Every piece is read before the first batch is given. Lines that make only one batch never leave memory.
    """
    held: list[Purchases] = []
    rest, lines = iter(pieces), 0
    for piece in rest:
        held.append(piece)
        lines += len(piece.items)
        if lines > LINES_A_BATCH:
            batches = _sorted_into_batches(itertools.chain(_drained(held), rest))
            yield from (list(batches.pieces(batch)) for batch in batches.shelves)
            return
    yield held


def _drained(pieces: list[Purchases]) -> Iterator[Purchases]:
    while pieces:
        yield pieces.pop(0)


def _sorted_into_batches(pieces: Iterable[Purchases]) -> Spool[Purchases]:
    """With a shelf for each batch."""
    spool, starts = Spool[Purchases](), [0]  # the number of each piece's first mention
    for piece in pieces:
        spool.add(piece)
        starts.append(starts[-1] + len(piece.orders.keys))
    stretch = math.ceil(starts[-1] / _MOST_STRETCHES)
    repeats, lines_by_stretch = _find_repeats(_mentions_by_name(spool, starts), stretch)
    batch_by_stretch = (np.cumsum(lines_by_stretch) - lines_by_stretch) // LINES_A_BATCH
    batches = Spool[Purchases]()
    for place, piece in enumerate(spool.pieces()):
        progress_log.info("gathering the lines of each order")
        firsts = np.arange(starts[place], starts[place + 1])
        for some in repeats.pieces(place):
            firsts[some.numbers - starts[place]] = some.firsts
        for batch, rows in _positions_by_shelf(batch_by_stretch[firsts // stretch][piece.orders.codes]):
            batches.add(piece if len(rows) == len(piece.items) else piece.take(rows), batch)
    return batches


def _mentions_by_name(spool: Spool[Purchases], starts: list[int]) -> Spool[_Mentions]:
    """A hash of the name picks the shelf, so that all mentions of an order are on one."""
    mentions, shelves = Spool[_Mentions](), math.ceil(starts[-1] / _MENTIONS_A_SHELF)
    for place, piece in enumerate(spool.pieces()):
        keys, lines = piece.orders.keys, np.bincount(piece.orders.codes)
        hashes = pd.util.hash_array(np.asarray(keys), categorize=False)
        for shelf, some in _positions_by_shelf(hashes % np.uint64(shelves)):
            mentions.add(_Mentions(place, starts[place] + some, keys.take(some), lines[some]), shelf)
    return mentions


def _find_repeats(mentions: Spool[_Mentions], stretch: int) -> tuple[Spool[_Repeats], Array]:
    """They come on a shelf for each piece. Also the lines of the orders that each stretch mentions first."""
    repeats, lines_by_stretch = Spool[_Repeats](), np.zeros(_MOST_STRETCHES, np.int64)
    for shelf in mentions.shelves:
        parts = list(mentions.pieces(shelf))
        codes, first_places = numbered_keys([part.keys for part in parts])
        first_by_code = np.concatenate([part.numbers for part in parts])[first_places]
        end = 0
        for part in parts:
            firsts = first_by_code[codes[end : end + len(part.numbers)]]
            end += len(firsts)
            np.add.at(lines_by_stretch, firsts // stretch, part.lines)
            if (is_repeat := firsts != part.numbers).any():
                repeats.add(_Repeats(part.numbers[is_repeat], firsts[is_repeat]), part.piece)
    return repeats, lines_by_stretch


def _positions_by_shelf(shelves: Array) -> Iterator[tuple[int, Array]]:
    """Each shelf that is named, and where, ascending."""
    shelves = shelves.astype(np.min_scalar_type(shelves.max(initial=0)))  # small types are sorted in linear time
    sizes = np.bincount(shelves)
    for shelf, positions in enumerate(np.split(np.argsort(shelves, kind="stable"), np.cumsum(sizes)[:-1])):
        if len(positions):
            yield shelf, positions
