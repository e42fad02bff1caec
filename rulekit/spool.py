"""Pieces of work that wait on disk."""

import contextlib
import pickle
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterator
from typing import IO, Generic, TypeVar

from rulekit.errors import InputError

T = TypeVar("T")


class Spool(Generic[T]):
    """Past so many bytes, pieces go to a temporary file, which has no name and which only this process can read.

    So the system removes it however the process ends. Pieces may be sorted onto numbered shelves.
    """

    def __init__(self, most_in_memory: int = 2**20) -> None:
        self._file = tempfile.SpooledTemporaryFile(most_in_memory)  # noqa: SIM115, as it lives as long as this does
        weakref.finalize(self, _discard, self._file)
        self._starts: dict[int, list[int]] = defaultdict(list)

    def add(self, piece: T, shelf: int = 0) -> None:
        self._starts[shelf].append(self._file.seek(0, 2))
        try:
            pickle.dump(piece, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            raise InputError(f"Cannot write a temporary file: {error.strerror}. Set TMPDIR to a larger disk.") from None

    @property
    def shelves(self) -> list[int]:
        """Those that hold a piece, ascending."""
        return sorted(self._starts)

    def pieces(self, shelf: int = 0) -> Iterator[T]:
        """As they were added."""
        for start in self._starts.get(shelf, ()):
            self._file.seek(start)
            yield pickle.load(self._file)


def _discard(file: IO[bytes]) -> None:
    with contextlib.suppress(OSError):  # closing tries again to write what a full disk refused
        file.close()
