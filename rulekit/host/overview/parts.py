"""What an overview is made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from rulekit.host.sections import Section
from rulekit.values import Value


class Line(NamedTuple):
    """A rule of a model or, with no `conditions`, a list's default or a scorecard's base."""

    text: str  # as the grammar writes it
    conditions: str | None
    outcome: str
    remark: str
    bar: Sequence[float]  # a value for each of the overview's `series`
    colour: int | None = None  # the one of `series` that it predicts


class Figure(NamedTuple):
    label: str
    value: str
    meaning: str = ""  # a plain sentence


@dataclass(frozen=True, eq=False)
class Overview:
    """`opening`, the `text` of each line and `closing` are the model, as text that reads back."""

    heading: str
    """What the model is, and how it decides."""
    opening: Sequence[str]
    lines: Sequence[Line]
    closing: Sequence[str]
    bars_show: str
    series: Sequence[str]
    """A name for each of a bar's values."""
    legend: str
    """What the remarks say, if that is not plain."""
    figures: Sequence[Figure]
    verdict: str
    """The figures, as a sentence."""
    profile: pd.DataFrame
    """The numbers behind the remarks. Its index is `rule`: a rule's number, `default` or `base`."""
    sections: Sequence[Section] = ()
    """What a reader needs in order to use the model."""
    charts: Sequence[Section] = ()
    """More, for a report with room."""
    found: Mapping[Value, float] = field(default_factory=dict)
    """For each class, the share of its training rows that the model predicts as that class."""
