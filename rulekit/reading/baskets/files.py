"""The baskets of a file, whichever layout it has."""

import dataclasses
from collections.abc import Iterator

import pandas as pd

from rulekit.reading.baskets import orders
from rulekit.reading.baskets.lines import FindSeparator, basket_separator, line_baskets
from rulekit.reading.baskets.store import Baskets
from rulekit.reading.blocks import numbered_columns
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
    """Of about so many cells or, with None, in one. Order lines always come in one."""
    if file.format == "basket":
        yield from line_baskets(file.lines(find_separator), file.options, file.origin, cells)
    elif file.options.basket is not None:
        lines = _typed_lines(file) if file.has_types else _text_lines(file)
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
    return (
        orders.LinesPiece(dict(zip(wanted, columns, strict=True)), place, block.numbers)
        for block, columns in numbered_columns(blocks, list(map(names.index, wanted)))
    )


def _typed_lines(file: DataFile) -> Iterator[orders.LinesPiece]:
    names = file.names()
    file.options = orders.named_columns(names, file.options)
    wanted = orders.wanted_columns(names, file.options)

    def lines() -> Iterator[orders.LinesPiece]:
        first = 1
        for frame in file.frames(CELLS_A_PIECE, wanted):
            cells = {name: frame[name] for name in wanted}
            yield orders.LinesPiece(cells, f"{file.path}, row", range(first, first + len(frame)))
            first += len(frame)

    return lines()
