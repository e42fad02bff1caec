"""Notes on rows that come one at a time, which must not flood the log of a service."""

import threading
from collections.abc import Sequence

from rulekit.logs import note_log
from rulekit.model.new_rows import NewRows

MOST_NOTES = 50
"""Enough for a note or two on each column of a large model."""


class UnloggedRows(NewRows):
    """It keeps its notes."""

    notes: tuple[str, ...] = ()

    def log(self, note: str) -> None:
        self.notes = (*self.notes, note)


class SparingLog:
    """It logs no note twice, and stops at `MOST_NOTES`."""

    def __init__(self) -> None:
        self._logged: set[str] = set()
        self._lock = threading.Lock()

    def add(self, notes: Sequence[str]) -> None:
        with self._lock:
            new = [note for note in notes if note not in self._logged][: MOST_NOTES - len(self._logged)]
            self._logged.update(new)
            is_full = len(self._logged) == MOST_NOTES
        for note in new:
            note_log.warning("%s", note)
        if new and is_full:
            note_log.warning("predict_one logs no more notes. Each answer names its row's odd cells in 'unfamiliar'.")
