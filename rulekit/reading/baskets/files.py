"""The baskets of a file, whichever layout it has."""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from rulekit.reading.baskets import orders
from rulekit.reading.baskets.lines import FindSeparator, basket_separator, line_baskets
from rulekit.reading.baskets.store import Baskets
from rulekit.reading.blocks import ColumnBlock, as_series
from rulekit.reading.compact import ChooseRows, as_labels
from rulekit.reading.files import DataFile
from rulekit.reading.grid import CELLS_A_PIECE
from rulekit.reading.options import spelled_as_in


def all_baskets(file: DataFile, chosen: ChooseRows | None = None) -> Baskets:
    """For learning. A target's labels get the types that they would have in any other table."""
    (baskets,) = basket_pieces(file, basket_separator, cells=None, chosen=chosen)
    name = spelled_as_in(baskets.details.columns, file.options.target or "")
    if name not in baskets.details or file.has_types:
        return baskets
    cells = ["" if pd.isna(cell) else cell for cell in baskets.details[name].tolist()]
    labels = as_labels(name, cells, file.options.model_copy(update={"target": name}), file.origin)
    return dataclasses.replace(baskets, details=baskets.details.assign(**{name: labels}))


def basket_pieces(
    file: DataFile, find_separator: FindSeparator, cells: int | None = CELLS_A_PIECE, chosen: ChooseRows | None = None
) -> Iterator[Baskets]:
    """Of about so many cells or, with None, in one. Order lines come in batches of their own size."""
    if file.format == "basket":
        yield from line_baskets(file.lines(find_separator), file.options, file.origin, cells)
    elif file.options.basket is not None:
        lines = _typed_lines(file) if file.has_types else _text_lines(file)
        if cells:
            yield from orders.order_batches(lines, file.options, chosen)
        else:
            yield orders.order_baskets(lines, file.options, chosen)
    else:
        frames = file.pieces() if cells else [pd.concat(file.pieces(), ignore_index=True)]
        for frame in frames:
            file.options = orders.named_columns(frame.columns, file.options)
            kept = frame if chosen is None else frame[chosen(frame.__getitem__, list(frame.columns))]
            yield orders.listed_baskets(kept, file.options, find_separator)


def _text_lines(file: DataFile) -> Iterator[orders.LinesPiece]:
    names, blocks = file.blocks()
    file.options = orders.named_columns(names, file.options)
    wanted = orders.wanted_columns(names, file.options)
    place = f"{file.path}, {file.numbered_by}"

    def lines(block: ColumnBlock) -> orders.LinesPiece:
        cells = pd.DataFrame({name: as_series(block.columns[names.index(name)]) for name in wanted}, copy=False)
        return orders.LinesPiece(cells.set_axis(pd.Index(block.numbers, dtype=np.int64)), place)

    rest = iter(blocks)
    first = next(rest, ColumnBlock(range(0), [[] for _ in names]))
    return map(lines, itertools.chain([first], rest))


def _typed_lines(file: DataFile) -> Iterator[orders.LinesPiece]:
    names = file.names()
    file.options = orders.named_columns(names, file.options)
    frames = file.frames(orders.LINES_A_PIECE, orders.wanted_columns(names, file.options))
    return orders.numbered_lines(frames, f"{file.path}, row")
