"""The `[data]` options: one definition for Python, chain files, flags and the rules file."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Annotated, Any, Literal, Self, TypeAlias

import pydantic
from pydantic import Field

from rulekit.discovery.registry import current_registry
from rulekit.errors import InputError, did_you_mean, explain_invalid
from rulekit.options import Many
from rulekit.plain import Value

NEW_ROW_OPTIONS = (
    "format", "separator", "encoding", "sheet", "header", "footer", "decimal", "date_order", "percent", "missing",
    "order", "unfamiliar", "basket", "item", "table", "where", "derive",
)  # fmt: skip
"""The options that say how to read rows, and so apply to new rows too. The others say how to learn."""
COLUMN_OPTIONS = (
    "target", "weight", "count", "group", "time", "ignore", "keep", "nominal", "order", "monotone", "cuts", "bins",
    "special",
)  # fmt: skip
FEWEST_SAMPLED = 20
MOST_NUMBERED_CLASSES = 20
"""A target with more different numbers is a number."""

Mark: TypeAlias = Literal[".", ","]
DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]
BarePercent: TypeAlias = Literal["whole", "fraction"]


def spelled_as_in(names: Collection[str], name: str) -> str:
    """`name`, or else the one of `names` that differs from it only in letter case or padding."""
    if name in names:
        return name
    wanted = _folded(name)
    twins = [other for other in names if _folded(other) == wanted]
    return twins[0] if len(twins) == 1 else name


def _folded(name: str) -> str:
    from rulekit.values import value_text  # which loads NumPy, and help needs these options

    return value_text(name).strip().casefold()


def _columns_and_values(entry: str) -> Iterator[tuple[str, str]]:
    """Each way to read an entry of `missing` as column=value, since a name may hold = too. None if it is a value."""
    for place, letter in enumerate(entry):
        if letter == "=" and place > 0:  # a formula such as =NA() names no column
            yield entry[:place].strip(), entry[place + 1 :].strip()


class DataOptions(pydantic.BaseModel):
    """How to read a table."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    target: str | None = Field(None, description="The column to predict.")
    numeric: bool | None = Field(
        None,
        description="Whether the target is a number. By default, over 20 different numbers are. In doubt, it asks.",
    )
    weight: str | None = Field(None, description="A column of how much each row matters, such as survey weights.")
    count: str | None = Field(None, description="A column of how many identical rows each row stands for.")
    group: str | Literal[False] | None = Field(
        None,
        description="A column, such as a customer's id, whose rows stay in one fold and count once in intervals. "
        'No rule may use it. By default an identifier that repeats; "" for none.',
    )
    time: str | None = Field(
        None, description="A column of dates or numbers by which to test on later rows. No rule may use it."
    )
    ignore: Many[str] = Field((), description="Columns that no rule may use.")
    keep: Many[str] = Field(
        (), description="Columns to use as they are: like identifiers, with rare values, or with values like codes."
    )
    nominal: Many[str] = Field((), description="Columns whose numbers are codes, with no order.")
    order: dict[str, Many[str]] = Field({}, description="The values of text columns, lowest first: size=[S,M,L].")
    monotone: dict[str, Literal["up", "down"]] = Field(
        {}, description="Columns that may only raise, or only lower, the positive class or the number: income=down."
    )
    positive: Value | None = Field(
        None, description="The class whose risk is wanted, and that monotone is about. By default the rarer of two."
    )
    where: str | None = Field(
        None, description="Use only the rows that meet these conditions, written as in a rule: age >= 18."
    )
    derive: dict[str, str] = Field(
        {}, description="Further columns, each worked out from others by a formula in SQL: ratio=amount / income."
    )
    missing: Many[str] = Field(
        (), description="Further spellings of a missing cell, such as ? or -999, or for one column: age=-1."
    )
    special: dict[str, Many[pydantic.FiniteFloat]] = Field(
        {}, description="Codes among a column's amounts, each a value of its own outside their order: months=[-7,-8]."
    )
    cuts: dict[str, Many[pydantic.FiniteFloat | str]] = Field(
        {}, description="Cut points of numeric columns, such as age=[30,44]. A target becomes classes."
    )
    bins: dict[str, Annotated[int, Field(ge=2, le=1000)]] = Field(
        {}, description="Bins of equal frequency for numeric columns, such as age=3."
    )
    basket: str | None = Field(None, description="In order lines, the column that names each line's order.")
    item: str | None = Field(
        None, description="The column that names each line's item or, without basket, lists each row's items."
    )
    table: str | None = Field(None, description="The table or view of a database, perhaps as schema.name.")
    sample: Literal["all"] | int | float | None = Field(
        None,
        description="How many rows, or what share of them, to search on. All rows are then counted. "
        "By default, large data gets up to 500,000. all reads it into memory.",
    )
    decimal: Mark | None = Field(None, description="The decimal mark, for cells such as 1,234.")
    date_order: DateOrder | None = Field(None, description="The order of day, month and year, as in 01/02/2024.")
    percent: BarePercent | None = Field(
        None, description="Where only some cells have a % sign, whether the others write 12% as 12 or as 0.12."
    )
    format: str | None = Field(
        None, description="The reader of the file, such as csv, excel or basket. By default its suffix decides."
    )
    separator: str | None = Field(None, description="The character between cells, or tab. Found by default.")
    encoding: str | None = Field(None, description="The encoding of a text file that is not Unicode, such as cp1252.")
    sheet: str | None = Field(None, description="The sheet of a workbook. By default the first visible one with cells.")
    header: bool | int | None = Field(
        None,
        description="The number of the row that holds the names, from 1; or whether the first row does. "
        "If none does, they are column_1 and on.",
    )
    footer: pydantic.NonNegativeInt | None = Field(
        None, description="How many rows to skip at the end, such as totals."
    )
    unfamiliar: Literal["ask", "allow"] = Field(
        "ask", description="Whether to stop at new rows in which a tested column is wholly unlike training."
    )

    @pydantic.field_validator("missing", mode="before")
    @classmethod
    def _by_column(cls, missing: Any) -> Any:
        """{"age": [-1, -2]} is another way to write age=-1 and age=-2."""
        if not isinstance(missing, Mapping):
            return missing
        listed = {name: gaps if isinstance(gaps, list | tuple | set) else [gaps] for name, gaps in missing.items()}
        return [f"{name}={gap}" for name, gaps in listed.items() for gap in gaps]

    @pydantic.field_validator("derive", mode="before")
    @classmethod
    def _by_name(cls, derive: Any) -> Any:
        """Each may also be one text, as on the command line."""
        entries = [derive] if isinstance(derive, str) else derive
        if not isinstance(entries, list | tuple):
            return derive
        found = [re.fullmatch(r"\s*([^=<>!]*[^=<>!\s])\s*=(.+)", str(entry), re.DOTALL) for entry in entries]
        formulas = {each[1]: each[2].strip() for each in found if each}
        if len(formulas) < len(entries):
            raise ValueError("give each column once, as NAME=FORMULA")
        return formulas

    @pydantic.field_validator("where", mode="before")
    @classmethod
    def _one_text(cls, where: Any) -> Any:
        """Several must all hold. An empty one asks for all rows, whatever a saved model or a chain file says."""
        if isinstance(where, list | tuple) and all(isinstance(each, str) for each in where):
            where = " AND ".join(filter(str.strip, where))
        return where.strip() or None if isinstance(where, str) else where

    @pydantic.field_validator("group", mode="before")
    @classmethod
    def _empty_is_off(cls, group: Any) -> Any:
        return False if group == "" else group

    @pydantic.field_validator("time")
    @classmethod
    def _empty_is_none(cls, time: str | None) -> str | None:
        return time or None

    @pydantic.field_validator("header", mode="before")
    @classmethod
    def _row_from_one(cls, header: Any) -> Any:
        header = int(header) if isinstance(header, str) and header.strip().lstrip("-").isdecimal() else header
        if isinstance(header, int) and not isinstance(header, bool) and header < 1:
            raise ValueError("rows are numbered from 1. If no row holds the names, give false")
        return header

    @pydantic.field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        separator = "\t" if separator in ("tab", "\\t") else separator
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise ValueError("give one character, or the word tab")
        return separator

    @pydantic.field_validator("sample")
    @classmethod
    def _rows_or_share(cls, sample: str | float | None) -> str | float | None:
        if isinstance(sample, str | None) or 0 < sample < 1:
            return sample
        if not (sample >= FEWEST_SAMPLED and sample % 1 == 0):
            raise ValueError(f"give a whole number of {FEWEST_SAMPLED} or more, a share such as 0.1, or all")
        return int(sample)

    @pydantic.field_validator("order")
    @classmethod
    def _each_value_once(cls, orders: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        for name, values in orders.items():
            if len(set(values)) < len(values):
                raise ValueError(f"the order of {name!r} lists a value twice")
        return orders

    @pydantic.model_validator(mode="after")
    def _one_layout(self) -> Self:
        if self.basket is not None and self.item in (None, self.basket):
            raise ValueError("'basket' names the column of orders, so also give 'item', another column")
        if self.item is not None and self.format == "basket":
            raise ValueError("'item' names a column of a table, and the format basket has no columns")
        return self

    @pydantic.model_validator(mode="after")
    def _folds_by_other_columns(self) -> Self:
        for option, name in (("group", self.group), ("time", self.time)):
            if name and self.target and _folded(name) == _folded(self.target):
                raise ValueError(f"the target {self.target!r} cannot also be the {option}")
        return self

    @property
    def roles(self) -> tuple[str, ...]:
        """The columns that say how a row counts and where it belongs. No rule may test them."""
        return tuple(name for name in (self.weight, self.count, self.group, self.time) if name)

    def missing_in(self, name: str | None) -> tuple[str, ...]:
        """The spellings of a missing cell in one column. With None, those that hold for every column."""
        spellings = []
        for entry in self.missing:
            readings = list(_columns_and_values(entry))
            if not readings:
                spellings.append(entry)
            elif name is not None:
                spellings += [value for column, value in readings if _folded(column) == _folded(name)]
        return tuple(spellings)

    def may_test(self, name: str) -> bool:
        """Whether the text of `where` mentions a column. Readers cannot parse it, and fetch all that it may test."""
        as_a_word = rf"(?<!\w){re.escape(_folded(name))}(?!\w)"
        return self.where is not None and re.search(as_a_word, _folded(self.where)) is not None

    def check_missing(self, names: Collection[str]) -> None:
        """Refuse an entry of `missing` that is for one column, and fits none or several."""
        for entry in self.missing:
            if columns := [column for column, _ in _columns_and_values(entry)]:
                fitting = [name for name in names if _folded(name) in map(_folded, columns)]
                if not fitting:
                    raise InputError(
                        f"missing: the table has no column {columns[0]!r}.{did_you_mean(columns[0], names)}"
                    )
                if len(fitting) > 1:
                    raise InputError(f"missing: {entry!r} could be for {fitting[0]!r} or {fitting[1]!r}. Rename one.")

    def holds_labels(self, name: str, different_cells: int = 0) -> bool:
        """Whether a column is a target whose cells are classes, even where they are written as numbers."""
        if name != self.target or name in self.cuts or name in self.bins:
            return False
        if name in self.nominal or self.numeric is not None:
            return name in self.nominal or not self.numeric
        return different_cells <= MOST_NUMBERED_CLASSES

    def for_columns(self, names: Collection[str]) -> Self:
        """These options, with column names in the letter case that `names` has."""
        changes: dict[str, Any] = {}
        for option in COLUMN_OPTIONS:
            given = getattr(self, option)
            if isinstance(given, dict):
                changes[option] = {spelled_as_in(names, name): value for name, value in given.items()}
            elif isinstance(given, tuple):
                changes[option] = tuple(spelled_as_in(names, name) for name in given)
            elif given:
                changes[option] = spelled_as_in(names, given)
        return self.model_copy(update=changes)

    @classmethod
    def checked(cls, **options: Any) -> Self:
        """As a user gives them. A saved file may name a reader that is absent, so its `format` must not come here."""
        if isinstance(given := options.get("format"), str):
            registry = current_registry()
            options["format"] = registry.name_of(registry.find(given, "reader"))
        try:
            return cls(**options)
        except pydantic.ValidationError as error:
            raise InputError(f"Data options: {explain_invalid(error, cls.model_fields)}") from None
