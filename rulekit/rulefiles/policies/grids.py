"""The cells of a CSV file or of a workbook's sheet, and the same file with some cells and lines changed."""

import abc
import copy
import csv
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from rulekit.errors import InputError, listed
from rulekit.logs import note_log
from rulekit.reading.delimited import MAX_CELL_CHARACTERS
from rulekit.reading.number_text import is_number
from rulekit.reading.readers.grids import filled_sheets
from rulekit.reading.text import ENCODING_ADVICE, codec_of, decoded
from rulekit.rulefiles.policies.drafts import PolicyOptions
from rulekit.rulefiles.spreadsheet import as_text, without_apostrophes
from rulekit.values import Value, value_text

_SEPARATORS = ",;\t|"
_LONGEST_EXCEL_CELL = 32_767
_KEPT_ELSEWHERE = re.compile(r"xl/(drawings|media|charts|pivot|slicer|threadedComments|embeddings|ctrlProps)\w*/")


class NewRow(NamedTuple):
    source: int | None
    """The position of the row that it was, or None if it is new."""
    cells: Mapping[int, Value]
    """Those that change, by position."""


class Grid(abc.ABC):
    """`rows` has each cell as text without padding, and `numbers` what an editor calls each row."""

    name: str | None = None
    """Of a sheet."""
    rows: Sequence[Sequence[str]]
    numbers: Sequence[int]

    @abc.abstractmethod
    def rewritten(self, rows: Sequence[NewRow], width: int, like: int | None) -> bytes:
        """The file with these rows. A new one has `width` cells, and looks as the row at `like` does."""


class Text(NamedTuple):
    """A file's text, and the way back to its bytes."""

    text: str
    codec: str

    @staticmethod
    def of(content: bytes, options: PolicyOptions) -> "Text":
        text = decoded(content, "it", options.encoding, ENCODING_ADVICE)
        return Text(text, codec_of(content, options.encoding))

    @property
    def line_end(self) -> str:
        return next(iter(re.findall(r"\r\n?|\n", self.text[:10_000])), "\n")

    def encoded(self, text: str) -> bytes:
        try:
            return text.encode(self.codec)
        except UnicodeError:
            raise InputError(f"the rules hold a letter that {self.codec} lacks. Save the original as UTF-8.") from None


def csv_grids(content: bytes, options: PolicyOptions) -> Iterator[Grid]:
    """One for each separator that the text has."""
    text = Text.of(content, options)
    return (CsvGrid(text, separator) for separator in _SEPARATORS if separator in text.text or separator == ",")


class CsvGrid(Grid):
    def __init__(self, text: Text, separator: str) -> None:
        self._text, self._separator = text, separator
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
        lines = io.StringIO(text.text, newline="").readlines()
        reader, rows, starts = csv.reader(lines, delimiter=separator, skipinitialspace=True), [], [0]
        try:
            for cells in reader:
                rows.append([without_apostrophes(cell).strip() for cell in cells])
                starts.append(reader.line_num)
        except csv.Error as error:
            raise InputError(f"line {starts[-1] + 1}: it cannot be read as CSV: {error}.") from None
        self.rows, self.numbers = rows, [start + 1 for start in starts]
        self._raw = ["".join(lines[start:stop]) for start, stop in itertools.pairwise(starts)]
        self._field = re.compile(rf'{re.escape(separator)}((?: *"(?:[^"]|"")*")?[^{separator}]*)')

    def rewritten(self, rows: Sequence[NewRow], width: int, like: int | None) -> bytes:
        line_end, lines = self._text.line_end, []
        for row in rows:
            raw = self._separator * (width - 1) + line_end if row.source is None else self._raw[row.source]
            body = raw.rstrip("\r\n")
            ending = raw[len(body) :] or line_end
            if row.cells:
                fields = self._field.findall(self._separator + body)
                fields += [""] * (max(row.cells) + 1 - len(fields))
                for place, value in row.cells.items():
                    fields[place] = self._quoted(value, was_quoted=fields[place].lstrip().startswith('"'))
                body = self._separator.join(fields)
            lines.append(body + ending)
        text = "".join(lines)
        return self._text.encoded(text if self._text.text.endswith(("\r", "\n")) else text.rstrip("\r\n"))

    def _quoted(self, value: Value, was_quoted: bool) -> str:
        text = value_text(value)
        text = text if text == "-" or is_number(text) else str(as_text(text))
        needs_quotes = was_quoted or re.search(f'["\r\n{self._separator}]', text)
        return '"' + text.replace('"', '""') + '"' if needs_quotes else text


def workbook_grids(content: bytes, options: PolicyOptions) -> Iterator[Grid]:
    """One for each visible sheet, or for the one that is named."""
    for sheet in filled_sheets(io.BytesIO(content), options.sheet, with_merges=True):
        cells = sheet.to_python(skip_empty_area=False)
        for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():  # one cell beside several rules is of each
            for row in cells[top + 1 : bottom + 1]:
                row[left : left + 1] = cells[top][left : left + 1]
        yield WorkbookGrid(content, sheet.name, cells)


class WorkbookGrid(Grid):
    def __init__(self, content: bytes, name: str, cells: Sequence[Sequence[object]]) -> None:
        self._content, self.name = content, name
        self.rows = [[value_text(cell).strip() for cell in row] for row in cells]
        self.numbers = range(1, len(cells) + 1)

    def rewritten(self, rows: Sequence[NewRow], width: int, like: int | None) -> bytes:
        import openpyxl

        parts = zipfile.ZipFile(io.BytesIO(self._content)).namelist() if self._content.startswith(b"PK") else []
        if "xl/workbook.xml" not in parts:
            raise InputError("only an .xlsx or .xlsm workbook can be changed in place. Save the original as one.")
        with warnings.catch_warnings(action="ignore"):  # of parts that it drops, which the note below names
            book = openpyxl.load_workbook(
                io.BytesIO(self._content), keep_vba="xl/vbaProject.bin" in parts, rich_text=True
            )
        sheet = book[str(self.name)]
        _unmerge_what_parts(sheet, rows)
        _rearrange(sheet, [row.source for row in rows], len(self.rows), like)
        for number, row in enumerate(rows, 1):
            for place, value in row.cells.items():
                _set(sheet.cell(number, place + 1), value)
        book.save(saved := io.BytesIO())
        before, after = (_kinds_of_parts(each) for each in (parts, zipfile.ZipFile(saved).namelist()))
        if lost := sorted(before - after):
            note_log.warning("The new workbook lacks the original's %s. Copy them over from it.", listed(lost))
        return saved.getvalue()


def _kinds_of_parts(parts: Sequence[str]) -> set[str]:
    return {found[1] for found in map(_KEPT_ELSEWHERE.match, parts) if found}


def _unmerge_what_parts(sheet: Any, rows: Sequence[NewRow]) -> None:
    """A cell that spans some rows becomes one in each, if they no longer stand together or one of them changes it."""
    places = {row.source: place for place, row in enumerate(rows)}
    for area in [each for each in sheet.merged_cells.ranges if each.max_row > each.min_row]:
        spanned, first = range(area.min_row - 1, area.max_row), places.get(area.min_row - 1, 0)
        together = rows[first : first + len(spanned)]
        is_changed = any(area.min_col - 1 in row.cells for row in together)
        if not is_changed and [row.source for row in together] == [*spanned]:
            continue
        sheet.unmerge_cells(area.coord)
        top = sheet.cell(area.min_row, area.min_col)
        for at in spanned[1:]:
            below = sheet.cell(at + 1, area.min_col, top.value)
            below.data_type, below._style = top.data_type, copy.copy(top._style)


def _set(cell: Any, value: Value) -> None:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, MergedCell

    if isinstance(cell, MergedCell):
        raise InputError(f"the cell {cell.coordinate} has to change, and is merged with another. Unmerge it.")
    if isinstance(value, str) and (len(value) > _LONGEST_EXCEL_CELL or ILLEGAL_CHARACTERS_RE.search(value)):
        raise InputError(f"the text for {cell.coordinate} is too long for Excel, or holds a control code.")
    cell.value = None if value == "" else value
    if isinstance(value, str) and value:
        cell.data_type = "s"  # even if it starts as a formula does


def _rearrange(sheet: Any, sources: Sequence[int | None], count: int, like: int | None) -> None:
    """Each row goes where `sources` has its position, with its look and height. Ranges follow their rows."""
    if list(sources) == list(range(count)):
        return
    from openpyxl.utils import get_column_letter

    height, last = max(sheet.max_row, count), get_column_letter(sheet.max_column)
    sources = [*sources, *range(count, height)]
    moved = {source + 1: number for number, source in enumerate(sources, 1) if source is not None}
    styles = [copy.copy(cell._style) for cell in (() if like is None else sheet[like + 1])]
    dimensions = {number: sheet.row_dimensions.pop(number) for number in list(sheet.row_dimensions)}
    merged = [copy.copy(each) for each in sheet.merged_cells.ranges]
    for each in merged:
        sheet.unmerge_cells(each.coord)
    aside = max(height, len(sources))  # rows wait below all others, so that none lands on one that has yet to move
    sheet.move_range(f"A1:{last}{height}", rows=aside)
    for old, new in moved.items():
        sheet.move_range(f"A{old + aside}:{last}{old + aside}", rows=new - old - aside)
    sheet.delete_rows(aside + 1, height)
    for number, source in enumerate(sources, 1):
        model = like if source is None else source
        if model is not None and (own := dimensions.get(model + 1)) is not None:
            sheet.row_dimensions[number] = copy.copy(own)
            sheet.row_dimensions[number].index = number
        for place, style in enumerate(styles if source is None else (), 1):
            sheet.cell(number, place)._style = copy.copy(style)
    _follow(sheet, merged, moved, len(sources) - height)


def _follow(sheet: Any, merged: Sequence[Any], moved: Mapping[int, int], growth: int) -> None:
    """Make merged cells, links, tables and the filter follow the rows. A formula is left as it is, with a note."""
    from openpyxl.worksheet.cell_range import CellRange

    def stretched(reference: str) -> str:
        area = CellRange(reference)
        top = moved.get(area.min_row, area.min_row)
        inside = [new for old, new in moved.items() if area.min_row <= old <= area.max_row]
        bottom = max([top, *inside, *([area.max_row + growth] if area.max_row + 1 not in moved else [])])
        return str(CellRange(min_col=area.min_col, max_col=area.max_col, min_row=top, max_row=bottom).coord)

    for area in merged:
        if area.min_row in moved:
            area.shift(row_shift=moved[area.min_row] - area.min_row)
            sheet.merge_cells(area.coord)
    for holder in (sheet.auto_filter, *sheet.tables.values(), *(each.autoFilter for each in sheet.tables.values())):
        if holder is not None and holder.ref:
            holder.ref = stretched(holder.ref)
    cells = [cell for row in sheet.iter_rows() for cell in row]
    for cell in cells:
        if getattr(cell, "hyperlink", None):
            cell.hyperlink.ref = cell.coordinate
    if any(cell.data_type == "f" for cell in cells):
        note_log.warning("Rows of the sheet %r have moved, and its formulas have not. Check them.", sheet.title)
