"""A workbook that is written row by row, within Excel's limits, and that has the same bytes each time."""

import datetime
import io
import re
import shutil
import zipfile
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from openpyxl import Workbook
from openpyxl.cell import Cell, WriteOnlyCell
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.hyperlink import Hyperlink
from openpyxl.writer.excel import ExcelWriter

from rulekit_plugins.reporters.xlsx.figures import Figure
from rulekit_plugins.reporters.xlsx.sizes import height_of, width_of
from rulekit_plugins.reporters.xlsx.tables import Column

Look = Literal["title", "heading", "link", "plain"]

LONGEST_TEXT = 32_767  # of a cell, in units of UTF-16
_LONGEST_NAME = 31  # of a sheet
_NOT_IN_A_NAME = re.compile(r"[][:*?/\\'\x00-\x1f\ud800-\udfff\ufffe-\U0010ffff]")
# The format writes a character that XML cannot hold as _x0001_, and so must also escape a text that looks like that.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_NO_TIME = datetime.datetime(1980, 1, 1)  # the earliest that a ZIP file holds
_PAGE_WIDTH = 105  # in digits. A much longer line is hard to read
_TITLE_HEIGHT = 1.6  # in lines of other text

_DARK = "1F3864"
_FONTS: dict[Look, Font] = {
    "title": Font(name="Calibri", size=16, bold=True, color=_DARK),
    "heading": Font(name="Calibri", size=12, bold=True, color=_DARK),
    "link": Font(name="Calibri", size=11, underline="single", color="0563C1"),
    "plain": Font(name="Calibri", size=11),
}
_HEADER_FONT, _HEADER_FILL = Font(name="Calibri", size=11, bold=True), PatternFill("solid", fgColor="DDE5F2")
# On the right, the indent keeps a heading clear of the filter's button.
_OF_TEXT, _OF_FIGURES = Alignment("left", "top", wrap_text=True, indent=1), Alignment("right", "top", indent=2)
_OVER_FIGURES = Alignment("right", "top", wrap_text=True, indent=2)


class Book:
    """It opens with a page of prose. `cut` has the names of the sheets on which some text was too long for its cell."""

    def __init__(self) -> None:
        self._workbook = Workbook(write_only=True)
        self._workbook.properties.creator = "rulekit"
        self._workbook.properties.created = self._workbook.properties.modified = _NO_TIME
        self._names = {"history"}  # which Excel keeps for itself
        self.cut: dict[str, None] = {}
        self._page, self._lines = self._add_sheet("Summary", [_PAGE_WIDTH]), 0
        self._page.sheet_view.showGridLines = False

    def add_line(self, text: str, look: Look = "plain", link_to: str | None = None) -> None:
        cell = WriteOnlyCell(self._page)
        cell.font, cell.alignment = _FONTS[look], Alignment(wrap_text=True, vertical="top")
        if link_to is not None:
            cell.hyperlink = Hyperlink("", location=f"'{link_to}'!A1")
        self._lines += 1
        height = height_of([text], [_PAGE_WIDTH]) * (_TITLE_HEIGHT if look == "title" else 1)
        _append(self._page, self._lines, [self._with_text(cell, text) if text else None], height)

    def add_table(self, title: str, columns: Sequence[Column]) -> str:
        """Returns the name of its sheet."""
        widths = list(map(width_of, columns))
        sheet = self._add_sheet(title, widths)
        sheet.freeze_panes, sheet.print_title_rows = "A2", "1:1"
        sheet.auto_filter.ref = f"A1:{get_column_letter(len(columns))}{len(columns[0].entries) + 1}"
        height = height_of([column.heading for column in columns], widths)
        _append(sheet, 1, [self._heading(sheet, column) for column in columns], height)
        # Styling a cell is slow, and a row is written at once. So a column keeps one cell for each of its formats.
        kept: list[dict[str, Cell]] = [{} for _ in columns]
        for number, entries in enumerate(zip(*(column.entries for column in columns), strict=True), 2):
            pairs = zip(entries, kept, strict=True)
            row = [None if entry is None else self._cell(sheet, entry, cells) for entry, cells in pairs]
            _append(sheet, number, row, height_of(entries, widths))
        sheet.close()  # or else each sheet would hold a file open
        return str(sheet.title)

    def content(self) -> bytes:
        """openpyxl stamps each part with the time, so they are packed again."""
        stamped, result = io.BytesIO(), io.BytesIO()
        ExcelWriter(self._workbook, zipfile.ZipFile(stamped, "w", zipfile.ZIP_DEFLATED, compresslevel=1)).save()
        with zipfile.ZipFile(stamped) as source, zipfile.ZipFile(result, "w") as packed:
            for old in source.infolist():
                new = zipfile.ZipInfo(old.filename)
                new.compress_type, new.file_size = zipfile.ZIP_DEFLATED, old.file_size
                with source.open(old) as reading, packed.open(new, "w") as writing:
                    shutil.copyfileobj(reading, writing)
        return result.getvalue()

    def _add_sheet(self, title: str, widths: Iterable[int]) -> Any:
        sheet = self._workbook.create_sheet(self._free_name(title))
        for place, width in enumerate(widths, 1):
            sheet.column_dimensions[get_column_letter(place)].width = width
        sheet.sheet_properties.pageSetUpPr.fitToPage, sheet.page_setup.fitToHeight = True, 0  # one page wide
        sheet.page_setup.orientation = "landscape"
        return sheet

    def _free_name(self, title: str) -> str:
        words = " ".join(_NOT_IN_A_NAME.sub(" ", title.replace("'", "\N{RIGHT SINGLE QUOTATION MARK}")).split())
        name, number = _shortened(words or "Table", _LONGEST_NAME), 1
        while name.casefold() in self._names:
            number += 1
            name = f"{_shortened(words or 'Table', _LONGEST_NAME - len(f' {number}'))} {number}"
        self._names.add(name.casefold())
        return name

    def _heading(self, sheet: Any, column: Column) -> Cell:
        cell = WriteOnlyCell(sheet)
        cell.font, cell.fill = _HEADER_FONT, _HEADER_FILL
        cell.alignment = _OVER_FIGURES if column.holds_figures else _OF_TEXT
        return self._with_text(cell, column.heading)

    def _cell(self, sheet: Any, entry: Figure | str, kept: dict[str, Cell]) -> Cell:
        number_format = entry.number_format if isinstance(entry, Figure) else "General"
        if number_format not in kept:
            cell = kept[number_format] = WriteOnlyCell(sheet)
            cell.number_format = number_format
            cell.alignment = _OF_TEXT if isinstance(entry, str) else _OF_FIGURES
        cell = kept[number_format]
        if isinstance(entry, str):
            return self._with_text(cell, entry)
        cell.value = entry.number
        return cell

    def _with_text(self, cell: Cell, text: str) -> Cell:
        """It is never a number or a formula, and with the prefix it stays text when someone edits it."""
        escaped = _ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
        units = escaped.encode("utf-16-le")
        if len(units) > 2 * LONGEST_TEXT:
            escaped = units[: 2 * (LONGEST_TEXT - 1)].decode("utf-16-le", "ignore") + "…"
            self.cut[cell.parent.title] = None
        cell.value, cell.quotePrefix = escaped, not text[:1].isalpha()
        cell.data_type = "s"
        return cell


def _append(sheet: Any, number: int, cells: Sequence[Cell | None], height: float) -> None:
    sheet.row_dimensions[number].height = height
    sheet.append(cells)
    del sheet.row_dimensions[number]  # it has been written


def _shortened(words: str, length: int) -> str:
    """At the end of a word, if there is one."""
    return words if len(words) <= length else words[: length + 1].rsplit(" ", 1)[0][:length].rstrip(",")
