"""What is worth a note, or a refusal, before baskets are mined."""

import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from rulekit.errors import InputError, plural
from rulekit.reading.baskets import signs
from rulekit.reading.baskets.store import Baskets
from rulekit.reading.grid import MAX_COLUMNS, SAMPLE_LINES
from rulekit.reading.options import DataOptions
from rulekit.table.baskets.columns import MAX_DENSE_CELLS
from rulekit.values import value_text

_MOST_PLACES = 200  # of items in a padded basket. A wider frame is not worth looking through


def check(baskets: Baskets, options: DataOptions) -> None:
    for_columns = {"nominal": options.nominal, "order": options.order, "cuts": options.cuts, "bins": options.bins}
    for option, names in for_columns.items():
        if items := [name for name in names if name in baskets.positions and name != options.target]:
            raise InputError(f"{option!r} is for the columns of a table, and {items[0]!r} is an item of baskets.")
    count, items_on_offer = baskets.by_item.shape
    if options.target is not None and (items_on_offer > MAX_COLUMNS or count * items_on_offer > MAX_DENSE_CELLS):
        raise InputError(
            f"With a target, every item is a column, and {count:,} baskets of {items_on_offer:,} items are past the "
            f"limit of {MAX_COLUMNS:,} columns and {MAX_DENSE_CELLS:,} cells. Mine them with no target."
        )
    if (
        options.target is None
        and baskets.by_item.nnz <= count
        and np.bincount(baskets.by_item.indices).max(initial=0) < 2
    ):
        raise InputError(f"No basket holds two items, so there can be no rule. {_likely_cause(options)}")


def _likely_cause(options: DataOptions) -> str:
    if options.basket is not None:
        return f"Check that {options.basket!r} names the orders. If each row lists a whole basket, leave out 'basket'."
    if options.item is not None:
        return "If each row is one line of an order, name the column of orders under 'basket'."
    return "Check 'separator'. If the baskets stand in quotes, in one column of a table, name that under 'item'."


def notes(items: Sequence[str]) -> Iterator[str]:
    plain = unicodedata.normalize("NFKC", "\0".join([*items, ""])).casefold().replace(".\0", "\0").split("\0")[:-1]
    if len(set(plain)) == len(plain):
        return
    seen: dict[str, str] = {}
    pairs = [(seen.setdefault(key, item), item) for key, item in zip(plain, items, strict=False)]
    if twins := [(first, item) for first, item in pairs if first != item]:
        first, item = twins[0]
        others = f" The same goes for {plural(len(twins) - 1, 'more pair')}." if len(twins) > 1 else ""
        yield f"The items {first!r} and {item!r} differ only in letter case or form. They count as two.{others}"


def ask_if_baskets(frame: pd.DataFrame, inputs: Sequence[str], options: DataOptions) -> None:
    """Refuse a table with no target that looks like baskets in one of their usual layouts."""
    if len(inputs) > _MOST_PLACES:
        return
    first = frame.head(SAMPLE_LINES)
    columns = {name: [*map(value_text, first[name].astype(object).to_numpy(na_value=""))] for name in inputs}
    signs.ask_about_columns(columns, options)
    signs.ask_about_lines([inputs, *zip(*columns.values(), strict=True)], options, "the table")
