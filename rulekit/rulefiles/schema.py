"""The rules file, as of the present version. `docs/rules.schema.json` is generated from this."""

from typing import Annotated, Any, Final, Literal, Self

import pydantic
from pydantic import Field, StrictBool, StrictFloat, StrictInt, StrictStr
from pydantic.json_schema import GenerateJsonSchema

from rulekit.model.actions import SavedActions
from rulekit.model.training import Training
from rulekit.reading.options import DataOptions
from rulekit.reading.saved import Kind, Spelling
from rulekit.rules.condition import OPS

VERSION: Final = 2

_Value = StrictBool | StrictInt | StrictFloat | StrictStr
_Number = Annotated[StrictFloat, Field(allow_inf_nan=False)]
_Count = Annotated[StrictFloat, Field(ge=0, lt=1e300)]


class ConditionEntry(pydantic.BaseModel, extra="forbid"):
    """One test on one column."""

    column: StrictStr
    op: StrictStr = Field(json_schema_extra={"enum": list(OPS)})
    value: _Value | list[_Value] | None = Field(None, description="A list for in and not in; none for is missing.")
    or_missing: StrictBool = Field(False, description="A missing cell passes too.")


class RuleEntry(pydantic.BaseModel):
    """IF all of one list of conditions, THEN all of the other."""

    conditions: list[ConditionEntry] = Field(alias="if")
    then: list[ConditionEntry] = Field([], description="It may be left out where points, a value or any decides.")
    measures: dict[str, Any] = Field({}, description="Infinity is 1e999, and NaN is null.")
    captured: list[_Count] | None = Field(None, description="In a list, the training rows that it decided, by class.")
    points: _Number | None = Field(
        None, description="In a scorecard, what it adds to the score of a row that it covers."
    )
    rates: list[_Count] | None = Field(None, description="In a risk list, the probability that it gives each class.")
    value: _Number | None = Field(None, description="In a list for a number, what it predicts.")


class Scale(pydantic.BaseModel, extra="forbid"):
    """At base_score the odds of positive are base_odds to 1, and they double with every points_to_double."""

    base_score: _Number
    base_odds: Annotated[_Number, Field(gt=0)]
    points_to_double: Annotated[_Number, Field(gt=0)]


class Meaning(pydantic.BaseModel):
    """What a measure is called in reports, and what it says."""

    label: str
    meaning: str


class RulesFile(pydantic.BaseModel):
    """A pool of candidates, a selection, or a model."""

    format: Literal["rulekit"]
    version: Literal[2]
    target: StrictStr | None = None
    decides: Literal["first", "any", "sum"] | None = Field(
        None,
        description="first: the first rule that covers a row, else the default. any: positive if any rule covers it, "
        "else the default. sum: the base plus the points of every rule that covers it. null: a plain set.",
    )
    numeric: StrictBool = Field(False, description="Whether the model predicts a number, and not a class.")
    ordered: StrictBool | None = Field(None, description="Whether the order of the rules matters: true for first.")
    rules: list[RuleEntry]
    classes: list[_Value] | None = None
    positive: _Value | None = Field(None, description="The class that the model ranks or flags rows by.")
    default: _Value | None = None
    default_rates: list[_Count] | None = Field(None, description="In a risk list, the default's rates.")
    base: _Number | None = Field(None, description="In a scorecard, the score of a row that no rule covers.")
    scale: Scale | None = None
    cutoff: StrictInt | None = Field(None, description="In a scorecard, the least score that predicts positive.")
    floor: _Number | None = Field(None, description="In a scorecard of a number, the least that it predicts.")
    flagged: list[_Count] | None = Field(None, description="For any, the training rows that it flagged, by class.")
    default_captured: list[_Count] | None = Field(None, description="The training rows left to the default, by class.")
    row_weight: float = Field(1, gt=0, allow_inf_nan=False, description="How much of captured is one row's evidence.")
    columns: dict[str, Kind] = Field({}, description="What each column that the rules use holds.")
    reading: dict[str, Spelling] = Field({}, description="How each of columns was written, and what was seen in it.")
    data: DataOptions = Field(default_factory=DataOptions, description="The data options of the run.")
    training: Training | None = None
    actions: SavedActions | None = None
    seed: int | None = None
    repeatable: bool | None = Field(None, description="Whether data, seed and stages are all that the run was given.")
    notes: list[str] = Field([], description="Whatever qualifies the result.")
    meanings: dict[str, Meaning] = Field({}, description="For the measures that stages added.")
    profile: list[dict[str, Any]] = Field([], description="How each line of a model did on the training rows.")
    estimate: dict[str, Any] | None = Field(None, description="Figures on unseen rows, with 95% intervals.")
    holdout: float | None = Field(None, description="The share of rows that the rules were not fitted to.")
    held_out: dict[str, list[Any]] = Field(
        {}, description="With holdout, columns of training and held-out figures, with an entry for each line."
    )
    sample: dict[str, Any] | None = Field(
        None, description="If the search saw a sample: its rows, and how it was drawn."
    )
    stages: list[dict[str, Any]] = Field([], description="What each source and selector was, and what it did.")

    @pydantic.model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.ordered not in (None, self.decides == "first"):
            raise ValueError('"ordered" is true exactly if "decides" is "first"')
        if self.decides != "any" and (self.decides == "first") != (self.default is not None):
            raise ValueError('a list needs both "decides": "first" and a "default"')
        if self.decides == "any" and None in (self.positive, self.default):
            raise ValueError('"decides": "any" needs a "positive" and a "default"')
        if (self.decides == "sum") != (self.base is not None):
            raise ValueError('a scorecard needs both "decides": "sum" and a "base"')
        if self.decides == "sum" and [self.scale, self.positive].count(None) != (2 if self.numeric else 0):
            raise ValueError('a scorecard needs either "numeric": true, or else a "scale" and a "positive"')
        if unknown := self.reading.keys() - self.columns.keys():
            raise ValueError(f'"reading" has {min(unknown)!r}, which "columns" lacks')
        return self


class _WithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    return {"$schema": _WithoutTitles.schema_dialect, **RulesFile.model_json_schema(schema_generator=_WithoutTitles)}
