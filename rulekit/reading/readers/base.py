"""The base classes of the readers of data files."""

import abc
import contextlib
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, TextIO

import pandas as pd

from rulekit.errors import InputError
from rulekit.reading import text
from rulekit.reading.blocks import ColumnBlock, as_series, joined
from rulekit.reading.frames import Frame
from rulekit.reading.grid import CELLS_A_PIECE
from rulekit.reading.options import DataOptions
from rulekit.reading.origin import Origin

FILE_OPTIONS = ("separator", "encoding", "sheet", "header", "footer")
"""The data options that only a reader can honour."""


class Reader(abc.ABC):
    """Reads the rows of one format of file. The host makes an instance for each file that it opens."""

    name: ClassVar[str]
    """What the data option `format` calls it."""
    suffixes: ClassVar[tuple[str, ...]] = ()
    has_types: ClassVar[bool] = False
    """The format declares each column's type, as Parquet does. Without this, cells are typed as those of CSV are."""
    takes_options: ClassVar[tuple[str, ...]] = ()
    """Those of `FILE_OPTIONS` that it honours. The host refuses the others."""
    unpacks: ClassVar[bool] = False
    """It opens the file by `open_text` or `open_bytes`. Without this, the host refuses a compressed file."""

    def __init__(self, path: Path, options: DataOptions) -> None:
        self.path, self.options = path, options
        self.origin = Origin(path, declares_text=self.has_types)

    @abc.abstractmethod
    def read(self) -> Iterable[Frame]:
        """The rows in order, as one frame or more with the same columns."""

    @classmethod
    def examples(cls, folder: Path) -> Iterable[tuple[Path, Frame]]:
        """For the conformance checks: files that it writes in `folder`, each with the rows that it holds."""
        return ()

    def open_text(self) -> contextlib.AbstractContextManager[TextIO]:
        """The file, unpacked and decoded by the option `encoding`. Its line ends are left as they are."""
        advice = text.ENCODING_ADVICE if "encoding" in self.takes_options else ""
        return text.open_text(self.path, self.options.encoding, advice)

    def open_bytes(self) -> contextlib.AbstractContextManager[BinaryIO]:
        """The file, unpacked."""
        return text.open_bytes(self.path)

    def note(self, message: str) -> None:
        """Tell the user of something that was skipped or assumed."""
        self.origin.note(message)

    def declare(self, **options: Any) -> None:
        """Set data options by what the file itself says, such as which of its columns are `nominal`."""
        self.options = DataOptions.checked(**dict(self.options) | options)

    def check(self) -> None:
        """Refuse a file or an option that the traits do not allow."""
        if self.path.suffix.lower() in text.PACKED_SUFFIXES and not self.unpacks:
            raise packed_error(self)
        for option in given_file_options(self.options):
            if option not in self.takes_options:
                raise InputError(f"{option!r} does not apply to {self.name} files, such as {self.path}. Leave it out.")


def packed_error(reader: Reader) -> InputError:
    return InputError(f"{reader.path} is packed, and {reader.name} is not read from a packed file. Unpack it first.")


def given_file_options(options: DataOptions) -> list[str]:
    given = options.model_dump(include={*FILE_OPTIONS}, exclude_none=True)
    return [name for name in FILE_OPTIONS if name in given and (name != "footer" or options.footer)]


class WholeReader(Reader):
    """A format with types that can be read only whole, and so is read once."""

    has_types = True

    @abc.abstractmethod
    def read_whole(self) -> pd.DataFrame: ...

    def read(self) -> Iterator[pd.DataFrame]:
        yield self._frame

    @cached_property
    def _frame(self) -> pd.DataFrame:
        return self.read_whole()


class BlockReader(Reader):
    """A format without types, whose cells come in blocks. Those take less time and memory than frames."""

    @abc.abstractmethod
    def blocks(self, asks: bool) -> tuple[list[str], Iterable[ColumnBlock]]:
        """The header, and at least one block of rows. With `asks`, lines that look like baskets are refused."""

    def read(self) -> Iterator[pd.DataFrame]:
        return frames_of(*self.blocks(asks=False), CELLS_A_PIECE)


def frames_of(names: list[str], blocks: Iterable[ColumnBlock], most_cells: int) -> Iterator[pd.DataFrame]:
    """Frames of one size, but for the last. There is at least one."""

    def frame(parts: list[ColumnBlock]) -> pd.DataFrame:
        columns = zip(*(part.columns for part in parts), strict=True)
        return pd.DataFrame(dict(zip(names, map(as_series, map(joined, columns)), strict=True)), copy=False)

    size = room = max(most_cells // len(names), 1)
    held: list[ColumnBlock] = []
    for block in blocks:
        while len(block.numbers) > room:
            yield frame([*held, block.part(0, room)])
            block, held, room = block.part(room), [], size
        held.append(block)
        room -= len(block.numbers)
    yield frame(held)
