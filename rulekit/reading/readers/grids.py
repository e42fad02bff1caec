"""The readers of lines of cells, among which the table has to be found: delimited text, workbooks and baskets."""

import io
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Self

from rulekit.errors import InputError, did_you_mean
from rulekit.reading.baskets import signs
from rulekit.reading.baskets.lines import FindSeparator
from rulekit.reading.blocks import Block, ColumnBlock, Line, LineBlock, blocks_of, peek
from rulekit.reading.delimited import delimited_blocks, table_separator
from rulekit.reading.grid import ROW_NAMES, SAMPLE_LINES, CellGrid
from rulekit.reading.number_text import decimal_shown
from rulekit.reading.origin import Origin
from rulekit.reading.readers.base import BlockReader
from rulekit.values import value_text

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

_SAMPLE_CELLS = 20_000


class GridReader(BlockReader):
    may_lack_header = False
    """Whether a first row is data, unless it names the columns as `header=false` would."""

    def lines(self, find_separator: FindSeparator, as_table: bool = False) -> Iterator[Block]:
        """The lines of the file. Only `as_table` may they come by column."""
        return delimited_blocks(self.path, self.options, self.origin, find_separator, as_table)

    def blocks(self, asks: bool) -> tuple[list[str], Iterable[ColumnBlock]]:
        names, blocks = self._table(asks)
        return names, map(ColumnBlock.in_arrow, blocks)

    def _table(self, asks: bool) -> tuple[list[str], Iterable[ColumnBlock]]:
        first, rest = peek(self.lines(table_separator, as_table=True), SAMPLE_LINES)
        if asks:
            signs.ask_about_lines([cells for _, cells in first], self.options, str(self.path))
        if self.may_lack_header and self.options.header is None:
            self.declare(header=any(cell.startswith("column_") for _, cells in first[:1] for cell in cells))
        grid = CellGrid(itertools.chain([LineBlock.of(first)], rest), self.options, self.origin)
        self.origin.decimal = decimal_of(itertools.chain.from_iterable(grid.sample))
        if grid.has_row_names and ROW_NAMES not in (*self.options.keep, self.options.target):
            self.declare(ignore=tuple(dict.fromkeys([*self.options.ignore, ROW_NAMES])))
        return grid.names, grid


def decimal_of(cells: Iterable[object]) -> str | None:
    """The decimal mark that the text among a file's first cells shows."""
    texts = (cell for cell in cells if isinstance(cell, str) and not isinstance(cell, _SheetNumber))
    return decimal_shown(set(itertools.islice(texts, _SAMPLE_CELLS)))


class CsvReader(GridReader):
    """Text with a separator between its cells. A file whose suffix no reader claims is read so too."""

    name = "csv"
    suffixes = (".csv", ".tsv", ".tab", ".txt", ".dat")
    takes_options = ("separator", "encoding", "header", "footer")
    unpacks = True


class BasketReader(GridReader):
    """Text with a basket of items on each line."""

    name = "basket"
    suffixes = (".basket", ".baskets")
    takes_options = CsvReader.takes_options
    unpacks = True


class ExcelReader(GridReader):
    """A sheet of an Excel or OpenDocument workbook."""

    name = "excel"
    suffixes = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
    takes_options = ("sheet", "encoding", "header", "footer")  # its text is Unicode, whatever `encoding` says

    def lines(self, find_separator: FindSeparator, as_table: bool = False) -> Iterator[Block]:
        return blocks_of(_sheet_lines(self.path, self.options.sheet, self.origin))

    def blocks(self, asks: bool) -> tuple[list[str], Iterable[ColumnBlock]]:
        names, blocks = self._table(asks)
        return names, map(_with_numbers, blocks)


def _with_numbers(block: ColumnBlock) -> ColumnBlock:
    columns = [[cell.value if isinstance(cell, _SheetNumber) else cell for cell in cells] for cells in block.columns]
    return block._replace(columns=columns)


class _SheetNumber(str):
    """A cell that the sheet holds as a number. It is text while the header is sought, and keeps its exact `value`."""

    value: float

    def __new__(cls, value: float) -> Self:
        cell = super().__new__(cls, value_text(value))
        cell.value = int(value) if float(value).is_integer() else value
        return cell


def filled_sheets(file: Path | io.BytesIO, sheet: str | None, with_merges: bool = False) -> "list[CalamineSheet]":
    """A workbook's visible sheets that have cells, or the one that is named."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    called = file if isinstance(file, Path) else "it"
    try:
        book = CalamineWorkbook.from_object(file)
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"{called} has no sheet {sheet!r}.{did_you_mean(sheet, book.sheet_names)}")
        visible = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
        names = [sheet] if sheet else visible
        opened = (book.get_sheet_by_name(name, load_merged_cells=with_merges) for name in names)
        filled = [each for each in opened if each.height]
    except (CalamineError, OSError) as error:
        raise InputError(f"{called} is damaged or is not a workbook: {error}.") from None
    if not filled and sheet is None and len(visible) < len(book.sheet_names):
        raise InputError(f"{called} has no visible sheet with cells. Set 'sheet' to read a hidden one.")
    return filled


def _sheet_lines(path: Path, sheet: str | None, origin: Origin) -> Iterator[Line]:
    filled = filled_sheets(path, sheet)
    if len(filled) > 1:
        origin.note(f"{path} has {len(filled)} sheets, and {filled[0].name!r} is read. Set 'sheet' for another.")
    for number, row in enumerate(filled[0].to_python(skip_empty_area=False) if filled else [], 1):
        yield number, [_text(cell) for cell in row]


def _text(cell: object) -> str:
    if isinstance(cell, str):
        return cell
    return _SheetNumber(cell) if isinstance(cell, int | float) and not isinstance(cell, bool) else value_text(cell)
