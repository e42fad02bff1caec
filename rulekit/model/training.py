"""What rules remember of their training rows, beside each rule's counts, so that an audit can tell what has changed."""

from typing import Annotated, Self

import pydantic
from pydantic import Field

from rulekit.rules.condition import OPS, Condition
from rulekit.values import Value

_Rows = Annotated[float, Field(ge=0)]
_CONFIG = pydantic.ConfigDict(frozen=True, allow_inf_nan=False)


@pydantic.dataclasses.dataclass(config=_CONFIG, slots=True, kw_only=True)  # light, as a shop has thousands
class ConditionRows:
    """A test on one column, and the training rows that passed it."""

    column: str
    op: str = Field(json_schema_extra={"enum": list(OPS)})
    value: Value | tuple[Value, ...] | None = None
    or_missing: bool = False
    rows: _Rows

    @property
    def condition(self) -> Condition:
        return Condition(self.column, self.op, self.value, self.or_missing)


class BandOutcomes(pydantic.BaseModel):
    """The training rows of one line or band of a model: what it expected of them, and what they had."""

    model_config = _CONFIG

    rows: _Rows
    expected: tuple[float, ...] = Field(description="The rows of each class, or the total of a number.")
    actual: tuple[float, ...]
    squared_error: _Rows = Field(0, description="Of a number.")


class Training(pydantic.BaseModel):
    """Figures of the training rows, for audits. Rows are counted by weight."""

    model_config = _CONFIG

    rows: float = Field(gt=0)
    effective_rows: float = Field(gt=0, description="How many rows of equal weight would tell as much.")
    effective_groups: float | None = Field(None, gt=0, description="The same, if each `group` counts only once.")
    effective_outcomes: float | None = Field(
        None, gt=0, description="The same for the target, given how alike it is within a `group`."
    )
    conditions: tuple[ConditionRows, ...] = Field(
        (), description="Each condition of an IF, and each tested column's blanks, rounded quartiles and bins."
    )
    class_rows: dict[str, _Rows] = Field({}, description="The rows of each class.")
    means: tuple[float | None, ...] = Field(
        (), description="Of a number: for each rule, then a list's default, then all rows. A list's rule has its own."
    )
    spreads: tuple[_Rows | None, ...] = Field((), description="The standard deviations about those means.")
    mean_absolute_error: _Rows | None = None
    root_mean_squared_error: _Rows | None = None
    band_edges: tuple[float, ...] = Field((), description="A scorecard's scores at which a new band begins.")
    band_rows: tuple[_Rows, ...] = Field((), description="The rows below the first edge, and from each edge on.")
    score_rows: tuple[tuple[int, _Rows, _Rows], ...] = Field(
        (), description="For a scorecard of classes: each score, with its rows of either class."
    )
    intervals: tuple[tuple[float, float] | None, ...] = Field(
        (), description="With weights or groups: that of the rate or mean of a model's rules, then a list's default."
    )
    outcomes: tuple[BandOutcomes, ...] = Field((), description="For a model that keeps no rows by level and class.")
    metrics: dict[str, float] = Field({}, description="The same model's metrics of classes, by name.")
    positive: str | None = Field(None, description="The class that those metrics are about.")

    @pydantic.model_validator(mode="after")
    def _bands_fit_their_edges(self) -> Self:
        if len(self.band_rows) != len(self.band_edges) + 1 and (self.band_rows or self.band_edges):
            raise ValueError('needs one more of "band_rows" than of "band_edges"')
        return self
