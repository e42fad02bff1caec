"""What is known of the file or frame that cells come from."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path


class UnreadableError(ValueError):
    """The text in `args[0]` is not of the kind that was tried."""


@dataclass
class Clues:
    """What the cells of one column have shown so far. They outlast a piece, so that later pieces agree with it."""

    marks: dict[str, str] = field(default_factory=dict)
    """For each decimal mark, a cell that is a number only with that one."""
    doubtful: str | None = None
    """A cell that is a different number with each mark."""
    decimal: str | None = None
    percent: bool = False
    bare_percent: str | None = None
    unit: str | None = None
    dressing: str | None = None
    """If some numbers were not plain, their other characters."""
    date_order: str | None = None
    respelled: bool = False
    """Whether the user has been told that text is written otherwise than in training."""


@dataclass
class Origin:
    """The defaults describe a frame."""

    path: Path | None = None
    separator: str | None = None
    decimal: str | None = None
    """The mark that a sample of all the file's columns shows."""
    declares_text: bool = True
    """Whether a cell is text because its column is declared so, and not because the format knows nothing else."""
    parts: tuple[Path, ...] = ()
    """All the files, if an engine reads them as one table."""
    notes: list[str] = field(default_factory=list)
    clues: defaultdict[str, Clues] = field(default_factory=lambda: defaultdict(Clues))

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)
