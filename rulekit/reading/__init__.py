"""Data files, as people save them, to tables."""

from rulekit.reading.files import DataFile, read_table

__all__ = ["DataFile", "read_table"]
