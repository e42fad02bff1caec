"""The grids and bars of a section, as sheets."""

from rulekit.helpers import Bars, Grid, format_cell
from rulekit_plugins.reporters.html.sheets import Column, Key, Sheet, bars, rule_numbers

_COLOURS = 8  # c0 to c7 in page.css. Past those they repeat, and the values beside the bar tell the parts apart


def as_sheet(part: Grid | Bars) -> Sheet:
    return _of_grid(part) if isinstance(part, Grid) else _of_bars(part)


def _of_grid(grid: Grid) -> Sheet:
    return Sheet(
        [
            Column(name, [format_cell(row[place]) for row in grid.rows], look="words" if is_words else "figure")
            for place, (name, is_words) in enumerate(zip(grid.header, grid.holds_words, strict=True))
        ]
    )


def _of_bars(part: Bars) -> Sheet:
    """A stacked bar has each of its values beside it."""
    keys = [Key(name, f"c{place % _COLOURS}") for place, name in enumerate(part.series or [""])]
    numbers = [bar.rule for bar in part.bars]
    columns = [rule_numbers(numbers)] if any(numbers) else []
    columns.append(Column("", [bar.label for bar in part.bars], look="words"))
    columns.append(bars((bar.values for bar in part.bars), keys))
    for place, name in enumerate(part.series):
        columns.append(Column(name, [format_cell(bar.values[place]) for bar in part.bars]))
    remarks = [bar.remark or format_cell(sum(bar.values)) for bar in part.bars]
    return Sheet([*columns, Column("", remarks, look="words")])
