"""What a kind of model is told of its training rows, and what it says of itself in return.

The host describes any model from its lines, combiner and readout. A kind changes only what is particular to it, in
`Model.describe`, and the text, the CSV and the page all draw the result.
"""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from rulekit import formats
from rulekit.deciding import Line
from rulekit.document import Section
from rulekit.errors import plural
from rulekit.table.table import Table
from rulekit.values import Array


@dataclass(frozen=True, eq=False)
class LineCounts:
    """Each array has an entry for each of `lines`. A line's rows are those that it decides if the model is
    `ordered`, and otherwise all that it fits."""

    table: Table
    """The training rows, in memory. Those of a large table come in weighted groups."""
    lines: Sequence[Line]
    ordered: bool
    rows: Array
    by_class: Array
    """[line, class]. For a number there are no classes."""
    values: Array
    """The share of a line's rows that are in its class of `subjects`, or their mean. NaN if it has no row."""
    low: Array
    high: Array
    """The ends of a 95% interval of `values`."""
    subjects: Sequence[int]
    """The position in the table's classes of the one that a line's rate is about. Empty for a number."""

    @cached_property
    def outcomes(self) -> list[str]:
        """`subjects` as a rule writes them, such as `y = bad`. For a number, each is the target."""
        if self.table.numbers is not None:
            return [str(self.table.target)] * len(self.lines)
        return [str(self.table.thens[place]) for place in self.subjects]

    @cached_property
    def overall(self) -> Array:
        """What `values` would be over all rows."""
        if self.table.numbers is not None:
            return np.full(len(self.lines), np.average(self.table.numbers, weights=self.table.weights))
        return np.asarray(self.table.class_totals[list(self.subjects)] / self.table.total)

    @property
    def format(self) -> formats.Format:
        """That of `values`."""
        return formats.percent if self.table.numbers is None else formats.amount

    @property
    def shares(self) -> Array:
        return np.asarray(self.rows / self.table.total)

    def size(self, line: int) -> str:
        """As in `30 rows (5.0%)`."""
        return f"{plural(self.rows[line], 'row')} ({formats.percent(self.shares[line])})"

    def where(self, line: int) -> str:
        """Which rows a line has, as in `where age > 30 (rule 1)`."""
        shown = self.lines[line]
        if shown.conditions is None:
            return "that no rule fits" if self.ordered else "in all"
        passed_on = " and no earlier rule fits" if self.ordered and line else ""
        return f"where {shown.conditions}{passed_on} (rule {shown.name})"


class LineColumn(NamedTuple):
    """A printed figure for each line, for a report that sets the lines in a table."""

    label: str
    cells: Sequence[str]
    meaning: str
    look: Literal["figure", "range", "words"] = "figure"


class LineBars(NamedTuple):
    shows: str
    """What the bars mean, as a phrase."""
    series: Sequence[str]
    values: Array
    """[line, series], stacked. None is below 0."""
    predicted: Sequence[int] | None = None
    """If the series are classes, the one that each line predicts."""
    against: int | None = None
    """The series that is drawn as unwanted or as lowering, if there is one."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Description:
    """`outcomes`, `remarks`, the cells of each column and the rows of `profile` are one for each line."""

    subject: str
    """What the model is, as in `A risk list of 8 rules`."""
    aim: tuple[str, str]
    """What its rules do, as a verb and its object: `estimate` and `the chance of y = bad`."""
    overall: str
    """A sentence on the training rows as a whole, or nothing."""
    findings: Sequence[str]
    """Sentences on the lines that stand out."""
    guide: str
    """How to read the lines, beyond what the combiner and the readout say."""
    outcomes: Sequence[str]
    """What a table shows after THEN."""
    remarks: Sequence[str]
    """What the text has beside each line."""
    legend: str
    """What the remarks say."""
    columns: Sequence[LineColumn]
    """The usual three are the rows, their share, and their rate or mean."""
    leading: Sequence[LineColumn]
    """Those that go first where the rules are listed among other candidates."""
    bars: LineBars
    profile: pd.DataFrame
    """The numbers behind the remarks."""
    spreadsheet: Mapping[str, Array] | None = None
    """The columns that a CSV adds to the rules' own, if not those of `profile`."""
    headings: Mapping[int, str] = field(default_factory=dict)
    """By the position of its first line, what the text calls each group of lines."""
    sections: Sequence[Section] = ()
    """What a reader needs in order to use the model."""
    charts: Sequence[Section] = ()
    """More, for a report with room."""

    def __post_init__(self) -> None:
        columns = [column.cells for column in (*self.columns, *self.leading)]
        parts: list[Sized] = [self.outcomes, self.remarks, self.profile, self.bars.values, *columns]
        if len({*map(len, parts)}) > 1:
            raise ValueError("the outcomes, remarks, columns, bars and profile each need one entry for each line")
