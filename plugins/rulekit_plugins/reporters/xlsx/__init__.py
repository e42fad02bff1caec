"""The reporter `xlsx`."""

from collections.abc import Collection, Iterator
from typing import ClassVar

import rulekit
from rulekit_plugins.reporters.xlsx.tables import check_size


class Xlsx(rulekit.Reporter):
    """An Excel workbook: the findings first, and then a sheet for each table, whose figures sort and sum."""

    name: ClassVar[str] = "xlsx"
    api_version: ClassVar[int] = 3
    suffixes: ClassVar[tuple[str, ...]] = (".xlsx",)
    content_type: ClassVar[type] = bytes

    def report(self, run: rulekit.Run) -> bytes:
        check_size("The rules", len(run.rules))  # before the work of printing them all
        return _written(run.document, _worded_columns(run))

    def draw(self, document: rulekit.Document) -> bytes:
        return _written(document, ())


def _written(document: rulekit.Document, worded: Collection[str]) -> bytes:
    from rulekit_plugins.reporters.xlsx.layout import workbook_of  # openpyxl is slow to load

    return workbook_of(document, worded)


def _worded_columns(run: rulekit.Run) -> list[str]:
    """The headings of the rules' own columns of text, which stay text whatever they look like."""
    rules = run.rules
    attributes = [name for name, cells in rules.attributes.items() if any(isinstance(cell, str) for cell in cells)]
    measures = [run.measure_column(name, values[:0]) for name, values in rules.measures.items()]
    return [*attributes, *(column.label for column in measures if column.look == "words")]


@rulekit.hookimpl
def rulekit_reporters() -> Iterator[type[rulekit.Reporter]]:
    yield Xlsx
