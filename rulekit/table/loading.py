"""A table from whatever holds its rows."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy.typing as npt

from rulekit.errors import InputError
from rulekit.logs import progress_log
from rulekit.reading.baskets.files import all_baskets
from rulekit.reading.files import DataFile
from rulekit.reading.frames import Frame
from rulekit.reading.options import DataOptions
from rulekit.reading.saved import ColumnReading
from rulekit.table.table import Table

Data: TypeAlias = Frame | Table | str | os.PathLike[str] | Iterable[Iterable[Any]]


def read_table(
    path: str | os.PathLike[str],
    target: str | None = None,
    *,
    weights: npt.ArrayLike | None = None,
    counts: npt.ArrayLike | None = None,
    saved: Mapping[str, ColumnReading] | None = None,
    **options: Any,
) -> Table:
    """Read a CSV, TSV, Excel, Parquet, ARFF or basket file. The other arguments are those of `Table`."""
    file = DataFile(Path(path), DataOptions.checked(target=target, **options))
    rows = all_baskets(file) if file.holds_baskets else file.whole(untouched=saved or ())
    try:
        return Table(rows, weights=weights, counts=counts, saved=saved, origin=file.origin, **dict(file.options))
    except InputError as error:  # the wrong sheet or a skipped line may be why a column is not there
        raise InputError(" ".join([str(error), *file.origin.notes])) from None


def as_table(data: Data, target: str | None = None, **options: Any) -> Table:
    if isinstance(data, Table):
        if options or target not in (None, data.target):
            raise InputError("A Table already has its target and options. Give them when you make it.")
        return data
    if isinstance(data, str | os.PathLike):
        progress_log.info("Reading %s", data)
        return read_table(data, target, **options)
    return Table(data, target, **options)
