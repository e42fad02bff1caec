"""What training settled about each column, so that a new row is read as a training row was."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypeAlias

import pydantic
from pydantic import Field

from rulekit.errors import InputError
from rulekit.reading.bands import in_order
from rulekit.reading.number_text import different_units, numbers_among
from rulekit.reading.options import BarePercent, DataOptions, DateOrder, Mark
from rulekit.values import Value

Kind: TypeAlias = Literal["number", "text", "boolean", "date", "month", "quarter", "time", "duration"]
DATE_KINDS: tuple[Kind, ...] = ("date", "month", "quarter")


class Spelling(pydantic.BaseModel):
    """How the cells of a column were written, and which were seen. Whatever is absent is not known."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    missing: tuple[str, ...] = Field((), description="The spellings of a missing cell, beside a blank.")
    decimal: Mark | None = Field(None, description="The decimal mark.")
    separator: str | None = Field(None, description="The separator of the file that had that mark, or that item.")
    file_decimal: Mark | None = Field(None, description="The decimal mark that this file showed as a whole.")
    percent: bool | None = Field(None, description="Whether cells had a % sign. 12% is read as 12.")
    bare_percent: BarePercent | None = Field(None, description="How those without the sign wrote a percentage.")
    marks: str | None = Field(None, description="If some numbers were not plain, their other characters, such as $.")
    unit: str | None = Field(None, description="The unit that cells had. 85 m2 is read as 85, and no other unit is.")
    special: tuple[int | float, ...] = Field((), description="Codes that are no amounts. Rules say which they cover.")
    float32_as_stored: bool = Field(False, description="Take a 32-bit 0.3 for 0.30000001, and not for 0.3.")
    date_order: DateOrder | None = Field(None, description="The order of day, month and year.")
    order: tuple[str, ...] | None = Field(None, description="The values of an ordered text column, lowest first.")
    bands: bool = Field(False, description="Whether those are bands such as 18-24. A new one goes by its numbers.")
    values: tuple[Value, ...] | None = Field(None, description="The values seen, unless they identify rows.")
    exact: bool = Field(False, description="Whether text matches only as it is spelled, so that RED is not red.")
    span: tuple[float, float] | None = Field(None, description="The numbers seen, widened by a tenth and rounded.")
    infinities: tuple[Literal["-inf", "inf"], ...] = Field(
        (), description="Those seen. The span is open on their side."
    )
    rare_share: float = Field(0, ge=0, le=1, description="The share of rows whose value was too rare to list.")
    had_missing: bool | None = Field(None, description="Whether any cell was missing.")
    item: bool = Field(False, description="Whether it is an item of baskets, which rules name with no = true.")


class ColumnReading(Spelling):
    """A column's `kind`, with its spelling."""

    kind: Kind
    lenient: bool = False
    """A cell of another kind is just some other value. Typed rules such as `doors = 2` say no more than that."""
    is_open: bool = False
    """The cells decide the kind. A formula such as `a - b` does not say whether they are numbers or dates."""

    @property
    def missing_numbers(self) -> list[float]:
        return numbers_among(self.missing)

    def merged(self, other: Self, name: str) -> Self:
        """A reading that serves the rules of both. A spelling on which they differ is no longer known."""
        if self is other or self == other:
            return self
        both_ordered = self.order is not None and other.order is not None
        all_bands = in_order({*(self.order or ()), *(other.order or ())}) if self.bands and other.bands else None
        if self.kind != other.kind or (both_ordered and self.order != other.order and all_bands is None):
            raise InputError(f"Some of these rules read {name!r} as another kind of column than the rest do.")
        units = different_units(filter(None, [self.unit, other.unit]))
        if len(units) > 1:
            raise InputError(f"Some of these rules read {name!r} in {units[0]}, and others in {units[1]}.")
        fields: dict[str, Any] = {"unit": next(iter(units), None), "bands": self.bands or other.bands}
        for option in ("decimal", "separator", "file_decimal", "percent", "bare_percent", "date_order", "order"):
            known = {getattr(self, option), getattr(other, option)} - {None}
            fields[option] = known.pop() if len(known) == 1 else None
        fields["exact"] = self.exact or other.exact
        fields["order"] = all_bands or fields["order"]
        fields["missing"] = tuple(dict.fromkeys([*self.missing, *other.missing]))
        fields["special"] = tuple(sorted({*self.special, *other.special}))
        fields["infinities"] = tuple(sorted({*self.infinities, *other.infinities}))
        if self.marks is not None or other.marks is not None:
            fields["marks"] = "".join(sorted({*(self.marks or ""), *(other.marks or "")}))
        fields["rare_share"] = max(self.rare_share, other.rare_share)
        if self.values is not None and other.values is not None:
            fields["values"] = tuple(dict.fromkeys([*self.values, *other.values]))
        if self.span is not None and other.span is not None:
            fields["span"] = min(self.span[0], other.span[0]), max(self.span[1], other.span[1])
        if other.had_missing:
            fields["had_missing"] = True
        return self.model_copy(update=fields)


@dataclass(frozen=True)
class Reading:
    """The reading of each column that some rules use, and the data options that they were made with."""

    columns: Mapping[str, ColumnReading] = field(default_factory=dict)
    options: DataOptions = field(default_factory=DataOptions)

    @staticmethod
    def merged(parts: Sequence["Reading"]) -> "Reading":
        """The options are those of the first part."""
        columns: dict[str, ColumnReading] = {}
        for part in parts:
            for name, column in part.columns.items():
                columns[name] = columns[name].merged(column, name) if name in columns else column
        return Reading(columns, parts[0].options)
