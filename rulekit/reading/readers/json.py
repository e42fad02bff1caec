"""JSON records, one a line or all in one list, as a frame. Text stays text, and whole numbers stay exact."""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from rulekit.errors import InputError
from rulekit.reading.readers.base import WholeReader
from rulekit.reading.text import ENCODING_ADVICE, open_text, unpacked_name

_LINE_SUFFIXES = (".jsonl", ".ndjson")
_SHAPES = "Give a list of records, or one record a line: in pandas, save it with orient='records'."


class JsonReader(WholeReader):
    """JSON records, one a line or all in one list."""

    name = "json"
    suffixes = (".json", *_LINE_SUFFIXES)
    takes_options = ("encoding",)
    unpacks = True

    def read_whole(self) -> pd.DataFrame:
        return _frame(self.path, self.options.encoding)


def _frame(path: Path, encoding: str | None) -> pd.DataFrame:
    """A key that a record lacks is a missing cell, and those of a nested record are named as in address.city."""
    columns: dict[str, list[Any]] = {}
    rows = 0
    for rows, record in enumerate(_records(path, encoding), 1):
        if not isinstance(record, dict):
            raise InputError(f"{path}, record {rows}: this has no names for its cells. {_SHAPES}")
        for name, cell in _flattened(record):
            cells = columns.setdefault(name, [])
            if len(cells) == rows:
                raise InputError(f"{path}, record {rows}: two keys are both named {name!r}. Rename one.")
            cells += [*[None] * (rows - 1 - len(cells)), cell]
    if not columns:
        raise InputError(f"{path} is empty.")
    filled = {name: [*cells, *[None] * (rows - len(cells))] for name, cells in columns.items()}
    return pd.DataFrame({name: pd.Series(cells, dtype=object) for name, cells in filled.items()}, copy=False)


def _records(path: Path, encoding: str | None) -> Iterator[Any]:
    """Spark and others name a file of lines .json too, so its first line tells."""
    with open_text(path, encoding, ENCODING_ADVICE) as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
        first = list(itertools.islice(lines, 2))
        is_a_list = any(line.lstrip().startswith("[") for _, line in first[:1])
        is_named_so = unpacked_name(path).lower().endswith(_LINE_SUFFIXES) and not is_a_list
        starts_with_a_record = len(first) == 2 and re.fullmatch(r"\s*\{.*\}\s*", first[0][1]) is not None
        if is_named_so or starts_with_a_record or not first:
            yield from (_parsed(line, path, number) for number, line in itertools.chain(first, lines))
            return
        whole = _parsed("".join([*(line for _, line in first), file.read()]), path, first[0][0])
    if isinstance(whole, dict) and _wraps_a_table(whole):
        raise InputError(f"{path} holds one object, with a table or more inside it. {_SHAPES}")
    yield from whole if isinstance(whole, list) else [whole]


def _parsed(text: str, path: Path, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + min(error.lineno - 1, text.rstrip().count("\n"))
        raise InputError(f"{path}, line {line}: this is not JSON, or is cut short ({error.msg}).") from None


def _wraps_a_table(whole: dict[str, Any]) -> bool:
    """Whether a lone object is no row: it is all columns, as pandas saves by default, or has a list of rows."""
    lists = [value for value in whole.values() if isinstance(value, list)]
    has_rows = any(isinstance(first, dict | list) for value in lists for first in value[:1])
    return has_rows or all(isinstance(value, dict | list) for value in whole.values())


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
