"""Types for options that several components share."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

import pydantic

from rulekit.plain import Value

T = TypeVar("T")


def _listed(value: Any) -> Any:
    if isinstance(value, str) and value.startswith("[") and value.endswith("]"):
        return [word.strip() for word in value[1:-1].split(",")]  # [yes, no], typed without quotes
    return [value] if isinstance(value, str | int | float) else value


def _share(value: float) -> float:
    if not 0 <= value <= 1:
        raise ValueError("this is a share from 0 to 1, so 10% is 0.1")
    return value


Many: TypeAlias = Annotated[tuple[T, ...], pydantic.BeforeValidator(_listed)]
"""A list of values, or one value alone."""

Share: TypeAlias = Annotated[float, pydantic.AfterValidator(_share)]
"""A number from 0 to 1."""

ClassWeight: TypeAlias = dict[Value, pydantic.PositiveFloat] | Literal["balanced"]
"""The cost of an error on a row of each class. `table.class_costs` reads it."""

Functions: TypeAlias = Annotated[
    tuple[Callable[..., Any], ...], pydantic.BeforeValidator(lambda value: [value] if callable(value) else value)
]
"""A list of functions, or one alone."""


class _PythonOnly:
    def __repr__(self) -> str:
        return "PYTHON_ONLY"


PYTHON_ONLY = _PythonOnly()
"""Marks an option that no file can hold: `model: Annotated[Any, PYTHON_ONLY] = None`."""
