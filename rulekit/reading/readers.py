"""Readers of data files."""

from typing import ClassVar


class Reader:
    """Reads the rows of one format of file."""

    name: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]] = ()
