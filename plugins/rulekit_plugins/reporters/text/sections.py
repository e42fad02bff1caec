"""A stage's section as lines of text."""

from collections.abc import Iterable, Iterator

from rulekit.helpers import Bars, Grid, Paragraph, Section, format_cell
from rulekit_plugins.reporters.text.layout import comment, wrapped

_INDENT = "  "
_BAR_WIDTH = 24
_SHADES = "█▓▒░#"  # one for each series


def section_lines(section: Section) -> Iterator[str]:
    yield section.title
    for part in section.parts:
        if isinstance(part, Paragraph):
            yield from wrapped(part.text, _INDENT)
        else:
            lines = _grid_lines(part) if isinstance(part, Grid) else _bar_lines(part)
            yield from (f"{_INDENT}{line}".rstrip() for line in lines)


def commented_sections(sections: Iterable[Section]) -> Iterator[str]:
    for section in sections:
        yield from (each for line in section_lines(section) for each in comment(line))
        yield ""


def _grid_lines(grid: Grid) -> list[str]:
    columns = []
    for position, (name, is_words) in enumerate(zip(grid.header, grid.holds_words, strict=True)):
        cells = [row[position] for row in grid.rows]
        texts = [name, *map(format_cell, cells)]
        align = str.ljust if is_words else str.rjust
        width = max(map(len, texts))
        columns.append([align(text, width) for text in texts])
    return ["  ".join(row) for row in zip(*columns, strict=True)]


def _bar_lines(part: Bars) -> list[str]:
    def shade(series: int) -> str:
        return _SHADES[series % len(_SHADES)]

    key = "  ".join(f"{shade(series)} {name}" for series, name in enumerate(part.series))
    lines, longest = [key] if key else [], part.longest
    for bar in part.bars:
        drawn = "".join(shade(series) * round(_BAR_WIDTH * value / longest) for series, value in enumerate(bar.values))
        lines.append(f"{drawn:<{_BAR_WIDTH}}  {bar.label}: {bar.remark or format_cell(sum(bar.values))}")
    return lines
