"""A table from whatever holds its rows."""

import contextlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy.typing as npt

from rulekit.engines.opening import engine_for
from rulekit.errors import InputError, without_passwords
from rulekit.logs import progress_log
from rulekit.reading.baskets.files import all_baskets
from rulekit.reading.files import DataFile
from rulekit.reading.frames import Frame, is_frame, named_frame
from rulekit.reading.options import DataOptions
from rulekit.reading.saved import ColumnReading
from rulekit.table.table import Table
from rulekit.table.where import Where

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
    """Read a file, a folder or pattern of parts, or a database. The other arguments are those of `Table`."""
    return as_table(path, target, weights=weights, counts=counts, saved=saved, **options)


def column_names(data: Data, options: DataOptions) -> list[str]:
    """Those that can be seen without using up the rows. Baskets and a pipe have none."""
    with contextlib.suppress(InputError):  # which reading the rows will explain
        if (engine := engine_for(data, options, streams_text=True)) is not None:
            return list(engine.names)
        if isinstance(data, str | os.PathLike):
            return DataFile(Path(data), options).names() if Path(data).is_file() else []
        if is_frame(data):
            return list(named_frame(data, options.footer).columns)
    return []


def as_table(
    data: Data, target: str | None = None, /, *, seed: int = 0, is_weighted: bool = True, **options: Any
) -> Table:
    """`seed` and `is_weighted` are for the sample of data that stays in an engine."""
    if isinstance(data, Table):
        if options or target not in (None, data.target):
            raise InputError("A Table already has its target and options. Give them when you make it.")
        return data
    own = {name: options.pop(name) for name in ("weights", "counts", "saved") if name in options}
    checked = DataOptions.checked(**{"target": target, **options})
    has_arrays = own.get("weights") is not None or own.get("counts") is not None
    engine = engine_for(data, checked.model_copy(update={"sample": "all"}) if has_arrays else checked)
    if engine is not None:
        from rulekit.table.large.opening import engine_table  # which loads Narwhals

        if has_arrays:
            raise InputError(f"The rows of {engine.label} have no order, so give weights or counts as a column.")
        return engine_table(engine, checked, own.get("saved") or {}, seed, is_weighted)
    if not isinstance(data, str | os.PathLike):
        return Table(data, **own, **dict(checked))
    progress_log.info("Reading %s", without_passwords(str(data)))
    file = DataFile(Path(data), checked)
    saved = own.get("saved") or {}
    if where := Where.of(checked, saved):
        if has_arrays:
            raise InputError("With 'where' on a file, give weights or counts as a column.")
        where.origin = file.origin
    rows = all_baskets(file, where) if file.holds_baskets else file.whole(saved, where)
    try:
        if where:
            where.conclude()
        return Table(rows, **own, origin=file.origin, **dict(file.options))
    except InputError as error:  # the wrong sheet or a skipped line may be why a column is not there
        raise InputError(" ".join([str(error), *file.origin.notes])) from None
