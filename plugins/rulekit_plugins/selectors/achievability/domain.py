"""The domain: which columns can change, how, at what cost and price, and with what side effects."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal, Self, get_args

import pydantic
from pydantic import Field

import rulekit
from rulekit import Value
from rulekit.helpers import Many, did_you_mean, parse_conditions, read_toml

Cost = Literal["easy", "normal", "difficult"]
COSTS: tuple[Cost, ...] = get_args(Cost)
_ROLES = ("stable", "actionable", "partial")
_DIRECTIONS = ("increasing", "decreasing")


class FileEntry(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(
        frozen=True, extra="forbid", populate_by_name=True, allow_inf_nan=False, serialize_by_alias=True
    )


class Ordered(FileEntry):
    """A column that only moves forward: along a list of values, or `increasing` or `decreasing`."""

    order: str | tuple[Value, ...]

    @pydantic.field_validator("order")
    @classmethod
    def _known_direction(cls, order: Any) -> Any:
        if isinstance(order, str) and order not in _DIRECTIONS:
            raise ValueError(
                f"{order!r} is neither a list of values nor a direction.{did_you_mean(order, _DIRECTIONS)}"
            )
        return order


class Effect(FileEntry):
    """What a change does to another column: `add` a number, `set` a value, or take the `mean`."""

    add: float | None = None
    set: Value | None = None
    mean: Literal[True] | None = None

    @pydantic.model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(part is not None for part in (self.add, self.set, self.mean)) != 1:
            raise ValueError("an effect is exactly one of add, set and mean")
        return self


class Change(FileEntry):
    """An allowed change of one column. In Python, `from` is spelled `from_`."""

    column: str
    from_: Many[Value] | None = Field(None, alias="from")
    to: Many[Value] | None = None
    cost: Cost = "normal"
    price: pydantic.NonNegativeFloat | None = None
    when: str | None = None
    effects: dict[str, Effect] = {}

    @property
    def conditions(self) -> tuple[rulekit.Condition, ...]:
        """Those of `when`."""
        return () if self.when is None else tuple(parse_conditions(self.when))


class Domain(FileEntry):
    """The domain file as an object. A column that is not listed is stable."""

    columns: dict[str, str | Ordered]
    change: tuple[Change, ...] = Field((), validation_alias=pydantic.AliasChoices("change", "changes"))
    conflicts: dict[str, Literal["sum", "max", "min"]] = {}

    def __init__(self, /, **entries: Any) -> None:
        try:
            super().__init__(**entries)
        except pydantic.ValidationError as error:
            raise rulekit.InputError(_explain(error)) from None

    @pydantic.field_validator("columns", mode="before")
    @classmethod
    def _known_roles(cls, columns: Any) -> Any:
        for name, role in columns.items() if isinstance(columns, dict) else ():
            if not isinstance(role, dict | Ordered) and role not in _ROLES:
                raise ValueError(f"{name!r} is {role!r}, which is no role.{did_you_mean(role, _ROLES)}")
        return columns

    @property
    def changeable(self) -> list[str]:
        return [name for name, role in self.columns.items() if role != "stable"]

    @property
    def has_prices(self) -> bool:
        return any(change.price is not None for change in self.change)

    def reads(self, changed: Collection[str]) -> list[str]:
        """The columns that decide how these can change: themselves, and those of their `when`."""
        changes = [change for change in self.change if change.column in changed]
        return list(dict.fromkeys([*changed, *(each.column for change in changes for each in change.conditions)]))

    @classmethod
    def load(cls, path: Path | str) -> Self:
        document = read_toml(Path(path))
        try:
            return cls(**document)
        except rulekit.InputError as error:
            raise rulekit.InputError(f"{path}: {error}") from None


def _explain(error: pydantic.ValidationError) -> str:
    """The most specific complaint, with the entry that it is about."""
    details = sorted(
        error.errors(), key=lambda each: (each["type"] != "extra_forbidden", each["type"].endswith("_type"))
    )
    place = [part + 1 if isinstance(part, int) else part for part in details[0]["loc"]]
    where = " ".join(str(part) for part in place if part not in ("Ordered", "str") and "[" not in str(part))
    if details[0]["type"] == "extra_forbidden":
        known = ["order", "from", *Change.model_fields, *Effect.model_fields, *Domain.model_fields]
        return f"{where}: there is no such entry.{did_you_mean(place[-1], known)}"
    message = details[0]["msg"].removeprefix("Value error, ").replace("Field required", "this entry is required")
    return f"{where}: {message}{'' if message[-1] in '.?' else '.'}"
