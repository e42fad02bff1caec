"""Signs that a table with no target is really baskets. Mining it as a table would give nonsense, so rulekit asks."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

from rulekit.errors import InputError
from rulekit.reading.baskets.lines import marked_separator
from rulekit.reading.options import DataOptions

_FEWEST_LINES = 3
_FEWEST_ORDER_LINES = 10
_ORDER = re.compile(r"(order|invoice|transaction|trans|txn|basket|receipt|bill|ticket|cart|t)(id|no|nr|num|number)?")
_ITEM = re.compile(r"(item|product|article|sku|stock)s?(id|no|nr|name|code|description)?|description")
_FIMI_LINE = re.compile(r"[\d\s]*")


def is_fimi(lines: Sequence[str]) -> bool:
    """Whether the lines hold only whole numbers between spaces, as the field's `.dat` files do."""
    return _FIMI_LINE.fullmatch("".join(lines)) is not None


def ask_about_lines(lines: Sequence[Sequence[str]], options: DataOptions, what: str) -> None:
    """Refuse lines, the header among them, that each look like a basket. `what` holds them."""
    if options.target is not None or options.format is not None or options.header or options.keep:
        return
    rows = [cells for cells in map(_without_padding, lines) if cells]
    if len(rows) >= _FEWEST_LINES and _are_baskets(rows[1:]):
        raise InputError(
            f"Each line of {what} looks like a basket of items. Set 'format' to basket to read it so, "
            "or list any column under 'keep' if it is a table."
        )


def ask_about_columns(columns: dict[str, list[str]], options: DataOptions) -> None:
    """Refuse the first cells of columns that look like order lines, or like lists of items."""
    if options.target is not None:
        return
    free = {name: cells for name, cells in columns.items() if name not in options.keep}
    for name, cells in free.items():
        if len(columns) <= 2 and _lists_items(cells, is_alone=len(columns) == 1):
            raise InputError(
                f"Each cell of {name!r} looks like a basket of items. Set 'item' to that column to read it so or, "
                "if the file has no header, 'format' to basket. To use the column as it is, list it under 'keep'."
            )
    pairs = itertools.permutations(free, 2) if len(columns) == 2 else _named_pairs(free)
    for order, item in pairs:
        if _are_order_lines(free[order], free[item], is_named=_is_named(order, _ORDER)):
            raise InputError(
                f"The rows look like order lines. To mine them, set 'basket' to {order!r} and 'item' to {item!r}. "
                f"To mine the columns of a table, list {order!r} under 'ignore' or 'keep'."
            )


def _without_padding(cells: Sequence[str]) -> list[str]:
    stripped = [cell.strip() for cell in cells]
    while stripped and not stripped[-1]:
        stripped.pop()
    return stripped


def _are_baskets(rows: list[list[str]]) -> bool:
    """Baskets differ in size and have no gaps. An item is seldom twice in one, and stands now here, now there."""
    if len({len(row) for row in rows}) < 2 or not all(map(all, rows)):
        return False
    places = Counter(cell for cell, _ in {(cell, place) for row in rows for place, cell in enumerate(row)})
    cells = list(itertools.chain(*rows))
    uses = Counter(cells)
    recurring = [cell for cell in cells if uses[cell] > 1]
    roaming = sum(places[cell] > 1 for cell in recurring)
    repeats = sum(len(row) - len(set(row)) for row in rows)
    usual_size = Counter(map(len, rows)).most_common(1)[0][1]
    return 3 * roaming > 2 * len(recurring) and 20 * repeats < len(cells) and 4 * usual_size < 3 * len(rows)


def _lists_items(cells: list[str], is_alone: bool) -> bool:
    separator = marked_separator("\n".join(cells)) or (" " if is_alone else None)
    rows = [_without_padding(cell.strip("[]{}").split(separator)) for cell in cells] if separator else []
    return len(rows) >= _FEWEST_LINES and _are_baskets([row for row in rows if row])


def _named_pairs(columns: dict[str, list[str]]) -> list[tuple[str, str]]:
    orders, items = ([name for name in columns if _is_named(name, pattern)] for pattern in (_ORDER, _ITEM))
    return list(itertools.product(orders, items))


def _is_named(name: str, pattern: re.Pattern[str]) -> bool:
    return pattern.fullmatch(re.sub(r"[\W_]", "", name).lower()) is not None


def _are_order_lines(orders: list[str], items: list[str], is_named: bool) -> bool:
    """An order seldom has an item twice. Unless its column is named so, its lines must also stand together."""
    lines, different = len(orders), len(set(orders))
    if lines < _FEWEST_ORDER_LINES or 4 * len(set(zip(orders, items, strict=True))) < 3 * lines:
        return False
    if is_named:
        return len(set(items)) < lines
    runs = len(list(itertools.groupby(orders)))
    return runs == different and 1 < different < lines * 3 / 4
