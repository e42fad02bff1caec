"""The one name of `values.py` that options need. It is apart so that a command's help does not wait for NumPy."""

from typing import TypeAlias

Value: TypeAlias = bool | int | float | str
"""A cell or a class label. A date is its ISO text."""
