"""A sheet of a workbook, as lines of cells."""

from collections.abc import Iterator
from pathlib import Path
from typing import Self

from rulekit.errors import InputError, did_you_mean
from rulekit.reading.blocks import Line
from rulekit.reading.origin import Origin
from rulekit.values import value_text


class SheetNumber(str):
    """A cell that the sheet holds as a number. It is text while the header is sought, and keeps its exact `value`."""

    value: float

    def __new__(cls, value: float) -> Self:
        cell = super().__new__(cls, value_text(value))
        cell.value = int(value) if float(value).is_integer() else value
        return cell


def sheet_lines(path: Path, sheet: str | None, origin: Origin) -> Iterator[Line]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_path(path)
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"{path} has no sheet {sheet!r}.{did_you_mean(sheet, book.sheet_names)}")
        visible = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
        opened = (book.get_sheet_by_name(name, load_merged_cells=False) for name in ([sheet] if sheet else visible))
        filled = [each for each in opened if each.height]
    except (CalamineError, OSError) as error:
        raise InputError(f"{path} is damaged or is not a workbook: {error}.") from None
    if len(filled) > 1:
        origin.note(f"{path} has {len(filled)} sheets, and {filled[0].name!r} is read. Set 'sheet' for another.")
    if not filled and sheet is None and len(visible) < len(book.sheet_names):
        raise InputError(f"{path} has no visible sheet with cells. Set 'sheet' to read a hidden one.")
    for number, row in enumerate(filled[0].to_python(skip_empty_area=False) if filled else [], 1):
        yield number, [_text(cell) for cell in row]


def _text(cell: object) -> str:
    if isinstance(cell, str):
        return cell
    return SheetNumber(cell) if isinstance(cell, int | float) and not isinstance(cell, bool) else value_text(cell)
