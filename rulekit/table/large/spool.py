"""Pieces of a result that can be gone through again, however many there are."""

import pickle
import tempfile
import weakref
from collections.abc import Iterator

import pandas as pd

from rulekit.errors import InputError

_MOST_IN_MEMORY = 100 * 2**20  # bytes


class Spool:
    """Past some size they go to a temporary file, which has no name and which only this process can read."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_MOST_IN_MEMORY)  # noqa: SIM115, as it lives as long as this does
        weakref.finalize(self, self._file.close)
        self._starts: list[int] = []
        self.rows = 0

    def add(self, piece: pd.DataFrame) -> None:
        self._starts.append(self._file.seek(0, 2))
        self.rows += len(piece)
        try:
            pickle.dump(piece, self._file)
        except OSError as error:
            raise InputError(f"Cannot write a temporary file: {error.strerror}. Set TMPDIR to a larger disk.") from None

    def __iter__(self) -> Iterator[pd.DataFrame]:
        for start in self._starts:
            self._file.seek(start)
            yield pickle.load(self._file)
