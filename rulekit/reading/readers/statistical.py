"""The readers of Stata's, SAS's and SPSS's files. A value that has a label is read as that label."""

import abc
import contextlib
import datetime
import importlib
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulekit.errors import InputError, needs_extra
from rulekit.reading.numbers import widened
from rulekit.reading.options import DataOptions
from rulekit.reading.readers.base import WholeReader
from rulekit.values import value_text

_SECONDS_A_DAY = 86_400
_TRANSPORT_RECORD = 80  # bytes
# pandas has no error of its own for a damaged file, and fails wherever its parser happens to be.
_FAILURES: tuple[type[Exception], ...] = (ValueError, LookupError, OverflowError, OSError, StopIteration, struct.error)


class LabelledCodes(NamedTuple):
    """`labels` has, for some columns, the label of each code."""

    codes: pd.DataFrame
    labels: Mapping[str, Mapping[Any, str]]

    def frame(self) -> pd.DataFrame:
        """A code with no label stays as it is, so that no cell depends on the others."""
        frame = self.codes.copy(deep=False)
        for name, labels in self.labels.items():
            cells = frame[name]
            if cells.dtype == np.float32:  # as an object, its 0.3 would be 0.30000001
                cells = pd.Series(widened(cells.to_numpy()))
            cells = cells.astype(object)
            named = cells.map({code: label for code, label in labels.items() if label.strip()})
            if named.notna().any():
                frame[name] = cells.where(named.isna(), named)
        return frame

    def missing(self, options: DataOptions) -> list[str]:
        """Entries for the option `missing`: the labels of the codes that it lists."""
        return [
            f"{name}={label}"
            for name, labels in self.labels.items()
            for code, label in labels.items()
            if value_text(code) in map(value_text, options.missing_in(name)) and label.strip()
        ]


class _LabelledReader(WholeReader):
    @abc.abstractmethod
    def read_labelled(self) -> LabelledCodes: ...

    def read_whole(self) -> pd.DataFrame:
        found = self.read_labelled()
        self.declare(missing=(*self.options.missing, *found.missing(self.options)))
        return found.frame()


class StataReader(_LabelledReader):
    """A data set of Stata, with its labels."""

    name = "stata"
    suffixes = (".dta",)

    def read_labelled(self) -> LabelledCodes:
        """pandas would apply labels only if no two are alike, and would take their codes for an order."""
        path = self.path
        file: Any
        with _failures_explained(path, "Stata"), pd.read_stata(path, convert_categoricals=False, iterator=True) as file:
            codes, sets = file.read(), file.value_labels()
            set_names = zip(codes.columns, file._lbllist, strict=True)
        return LabelledCodes(codes, {name: sets[set_name] for name, set_name in set_names if set_name in sets})


class SasReader(_LabelledReader):
    """A data set or a transport file of SAS."""

    name = "sas"
    suffixes = (".sas7bdat", ".xpt", ".xport")
    takes_options = ("encoding",)

    def read_labelled(self) -> LabelledCodes:
        path, encoding = self.path, self.options.encoding
        with _failures_explained(path, "SAS"):
            with path.open("rb") as file:
                is_transport = file.read(len(b"HEADER RECORD")) == b"HEADER RECORD"
            if not is_transport:
                return LabelledCodes(pd.read_sas(path, format="sas7bdat", encoding=encoding or "infer"), {})
        if path.stat().st_size % _TRANSPORT_RECORD:  # the one sign of it, since the file need not count its rows
            raise InputError(f"{path} is truncated or damaged: it ends within a record.")
        # pandas reads a transport file's 0 as 5.4e-79, and its dates as plain numbers.
        return _by_readstat("read_xport", path, encoding, "SAS transport")


class SpssReader(_LabelledReader):
    """A data set of SPSS, with its labels."""

    name = "spss"
    suffixes = (".sav", ".zsav", ".por")
    takes_options = ("encoding",)

    def read_labelled(self) -> LabelledCodes:
        function = "read_por" if self.path.suffix.lower() == ".por" else "read_sav"
        return _by_readstat(function, self.path, self.options.encoding, "SPSS")


def _by_readstat(function: str, path: Path, encoding: str | None, program: str) -> LabelledCodes:
    with needs_extra("spss", f"Reading {program} files"):
        library = importlib.import_module("pyreadstat")
    read, options = getattr(library, function), {"encoding": encoding} if encoding else {}
    with _failures_explained(path, program, library.ReadstatError):
        codes, about = read(str(path), **options)
        if times := [name for name, cells in codes.items() if _holds_times(cells)]:  # it drops their whole days
            seconds = read(str(path), usecols=times, disable_datetime_conversion=True, **options)[0]
            for name in times:
                if not seconds[name].dropna().between(0, _SECONDS_A_DAY, "left").all():
                    codes[name] = pd.to_timedelta(seconds[name], "s")
    return LabelledCodes(codes, about.variable_value_labels)


def _holds_times(cells: "pd.Series[Any]") -> bool:
    return cells.dtype == object and any(isinstance(cell, datetime.time) for cell in cells.dropna().head(1))


@contextlib.contextmanager
def _failures_explained(path: Path, program: str, *own: type[Exception]) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(f"The text in {path} is in another encoding. Set 'encoding', for example to cp1252.") from None
    except _FAILURES + own as error:
        raise InputError(f"{path} is truncated, damaged or not a {program} file: {error}") from None
