"""The `[data]` options: one definition for Python, chain files, flags and the rules file."""

from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import Field

from rulekit.data.spelling import parse_number
from rulekit.errors import InputError, explain_invalid
from rulekit.options import Many

FILE_OPTIONS = ("format", "separator", "encoding", "sheet", "decimal", "date_order")
"""The options that describe one file, and so apply to new rows too."""
COLUMN_OPTIONS = ("target", "weight", "ignore", "keep", "nominal", "cuts", "bins", "monotone")


def spelled_as_in(names: Collection[str], name: str) -> str:
    """`name`, or else the one of `names` that differs from it only in letter case."""
    twins = [] if name in names else [other for other in names if other.casefold() == name.casefold()]
    return twins[0] if len(twins) == 1 else name


class DataOptions(pydantic.BaseModel):
    """How to read a table."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    target: str | None = Field(None, description="The column to predict.")
    weight: str | None = Field(None, description="A column of row weights. A weight of 2 repeats the row.")
    ignore: Many[str] = Field((), description="Columns that no rule may use.")
    keep: Many[str] = Field((), description="Columns to use even though they look like identifiers.")
    nominal: Many[str] = Field((), description="Columns whose numbers are codes, with no order.")
    missing: Many[str] = Field((), description="Further spellings of a missing cell, such as ? or -999.")
    cuts: dict[str, Many[pydantic.FiniteFloat | str]] = Field(
        {}, description="Cut points of numeric columns, such as age=[30,44]."
    )
    bins: dict[str, Annotated[int, Field(ge=2, le=1000)]] = Field(
        {}, description="Bins of equal frequency for numeric columns, such as age=3."
    )
    monotone: dict[str, Literal["up", "down"]] = Field({}, description="Directions, such as income=down.")
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark, where a column such as 1,234 does not settle it."
    )
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(
        None, description="The order of day, month and year, where a column such as 01/02/2024 does not settle it."
    )
    format: Literal["csv", "excel", "parquet", "arff", "basket"] | None = Field(
        None, description="The kind of file. By default its suffix decides."
    )
    separator: str | None = Field(None, description="The character between cells, or tab. Found by default.")
    encoding: str = Field("utf-8", description="The encoding of a text file, such as cp1252 or utf-16.")
    sheet: str | None = Field(None, description="The sheet of a workbook. By default the first that has cells.")

    @pydantic.field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        separator = "\t" if separator in ("tab", "\\t") else separator
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise ValueError("give one character, or the word tab")
        return separator

    @property
    def missing_numbers(self) -> list[float]:
        """Those of `missing` that are numbers, such as -999."""
        numbers = (parse_number(text, ".") for text in self.missing)
        return [number for number in numbers if number is not None]

    def for_columns(self, names: Collection[str]) -> Self:
        """These options, with column names in the letter case that `names` has."""
        changes: dict[str, Any] = {}
        for option in COLUMN_OPTIONS:
            given = getattr(self, option)
            if isinstance(given, dict):
                changes[option] = {spelled_as_in(names, name): value for name, value in given.items()}
            elif isinstance(given, tuple):
                changes[option] = tuple(spelled_as_in(names, name) for name in given)
            elif given is not None:
                changes[option] = spelled_as_in(names, given)
        return self.model_copy(update=changes)

    @classmethod
    def checked(cls, **options: Any) -> Self:
        try:
            return cls(**options)
        except pydantic.ValidationError as error:
            raise InputError(f"Data options: {explain_invalid(error, cls.model_fields)}") from None
