"""One description of a model's lines, for text, CSV and the page."""

from typing import NamedTuple


class Line(NamedTuple):
    """A rule of a model, or its base or default."""

    name: str
    """A rule's id or its number from 1, `base` or `default`."""
    rule: int | None
    """The rule's position, or None for the base and the default."""
    conditions: str | None
    outcome: str
    """What follows THEN, BASE or ELSE."""
    text: str
    """The whole line, as it reads back."""
