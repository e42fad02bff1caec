"""The checks of a reader of data."""

import contextlib
import gzip
from pathlib import Path
from typing import Any

import pandas as pd

from rulekit.discovery.registry import built_in, current_registry
from rulekit.errors import InputError, listed
from rulekit.reading.files import DataFile
from rulekit.reading.frames import named_frame
from rulekit.reading.options import DataOptions
from rulekit.reading.readers.base import FILE_OPTIONS
from rulekit.table.loading import read_table
from rulekit.table.table import Table
from rulekit.testing import watching
from rulekit.testing.checks import check
from rulekit.testing.subject import Subject, fail

_NOT_DATA = (b"", bytes(range(256)), b"These words are no table.\n{[(\n")


def _is_a_plugin(reader: Any) -> bool:
    """Some bundled formats can be written only by programs that rulekit does not need, so they have no examples."""
    return all(entry.component is not reader for entry in built_in("reader"))


def _examples(subject: Subject) -> list[tuple[Path, pd.DataFrame]]:
    examples = [(Path(path), named_frame(rows, None)) for path, rows in subject.kind.examples(subject.folder)]
    return examples or fail("examples() gave no file.")


def _format(subject: Subject) -> str:
    return current_registry().name_of(subject.entry)


def _typed(table: Table) -> dict[str, Any]:
    """Each column's kind, and its cells with None for a missing one."""
    typed = {}
    for column in map(table.column, table.frame.columns):
        cells = zip(column.data, column.missing, strict=True)
        typed[column.name] = column.kind, [None if is_missing else column.decode(cell) for cell, is_missing in cells]
    return typed


def _require_same(found: Table, expected: Table, path: Path) -> None:
    ours, theirs = _typed(found), _typed(expected)
    if list(ours) != list(theirs):
        fail(f"{path.name} has the columns {listed(ours)}, and not {listed(theirs)}.")
    if len(found) != len(expected):
        fail(f"{path.name} has {len(found):,} rows, and not {len(expected):,}.")
    for name, (kind, cells) in ours.items():
        if kind != theirs[name][0]:
            fail(f"In {path.name}, {name!r} is of the kind {kind}, and not {theirs[name][0]}.")
        for row, (cell, wanted) in enumerate(zip(cells, theirs[name][1], strict=True), 1):
            if cell != wanted:
                fail(f"In {path.name}, row {row} of {name!r} is {cell!r}, and not {wanted!r}.")


@check(f"List in takes_options only those that it honours of {listed(FILE_OPTIONS)}.", "reader")
def takes_known_options(subject: Subject) -> None:
    """Only data options of how to read a file in takes_options."""
    if unknown := [option for option in subject.kind.takes_options if option not in FILE_OPTIONS]:
        fail(f"It lists {unknown[0]!r}.")


@check(
    "Define the class method examples(folder). Give every row, and None or an empty text for a missing cell.",
    "reader",
    when=_is_a_plugin,
)
def reads_its_examples(subject: Subject) -> None:
    """From each example, twice, the cells that CSV of the same rows has or, with has_types, that the frame has."""
    for path, rows in _examples(subject):
        rows.to_csv(as_csv := subject.folder / "expected.csv", index=False)
        for _ in range(2):
            found = read_table(path, format=_format(subject))
            declared = found.options.model_dump(exclude_defaults=True, exclude={"format"})
            expected = Table(rows, **declared) if subject.kind.has_types else read_table(as_csv, **declared)
            _require_same(found, expected, path)


@check("Open the file only to read it, and tell the user things by self.note().", "reader", when=_is_a_plugin)
def reading_leaves_no_trace(subject: Subject) -> None:
    """Nothing printed, and no file written or changed."""
    for path, _ in _examples(subject):
        with watching.files_left() as files, watching.standard_output() as printed:
            read_table(path, format=_format(subject))
        if files or printed.getvalue():
            fail(f"It wrote {files[0]}." if files else f"It printed {printed.getvalue()[:60]!r}.")


@check(
    "Open the file with self.open_text() or self.open_bytes(), or remove unpacks.",
    "reader",
    when=lambda reader: reader.unpacks and _is_a_plugin(reader),
)
def reads_a_compressed_file(subject: Subject) -> None:
    """The same rows from an example that has been through gzip, since it says that it unpacks."""
    for path, _ in _examples(subject):
        packed = subject.folder / f"{path.name}.gz"
        packed.write_bytes(gzip.compress(path.read_bytes()))
        found, expected = (read_table(each, format=_format(subject)) for each in (packed, path))
        _require_same(found, expected, packed)


@check("Catch the parser's errors, and raise rulekit.InputError with the file's name and the place.", "reader")
def explains_a_damaged_file(subject: Subject) -> None:
    """Rows or an InputError, and no other error, from a file that is empty, cut short or of another format."""
    whole = [path.read_bytes() for path, _ in subject.kind.examples(subject.folder)]
    cut_short = [content[: len(content) * fifths // 5] for content in whole for fifths in range(1, 5)]
    path = subject.folder / f"damaged{next(iter(subject.kind.suffixes), '')}"
    for content in (*_NOT_DATA, *cut_short):
        path.write_bytes(content)
        with contextlib.suppress(InputError):
            list(DataFile(path, DataOptions(format=_format(subject))).pieces())
