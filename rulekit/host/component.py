"""What all components share. A component's fields are its options, and its class variables its traits."""

import json
import typing
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar, Self

import pydantic

from rulekit.errors import InputError, explain_invalid
from rulekit.options import PYTHON_ONLY
from rulekit.table.table import Table


class Component(pydantic.BaseModel):
    """What sources, selectors and reporters share."""

    model_config = pydantic.ConfigDict(
        frozen=True, extra="forbid", arbitrary_types_allowed=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    kind: ClassVar[str]
    name: ClassVar[str]
    api_version: ClassVar[int] = 1
    """The plugin API that the component was written for."""
    needs_target: ClassVar[bool] = False
    gives_artifacts: ClassVar[tuple[str, ...]] = ()
    """What the component leaves in `context.artifacts`, if a reporter may depend on it."""
    result_title: ClassVar[str] = ""
    """What reports call a plain set that has been through this stage, such as "Action rules"."""
    when_empty: ClassVar[str] = ""
    """A source's advice to a user for whom it found no rules."""
    when_never_predicted: ClassVar[str] = ""
    """The last stage's advice to a user whose model never predicts some class."""

    def __init__(self, /, **options: Any) -> None:
        try:
            super().__init__(**options)
        except pydantic.ValidationError as error:
            name = getattr(self, "name", type(self).__name__)
            raise InputError(f"{name}: {explain_invalid(error, type(self).model_fields)}") from None

    def check(self, table: Table) -> None:
        """Raise `InputError` if the options do not fit the table. Called before any stage runs."""

    def is_open_ended(self) -> bool:
        """Whether these options tell it to prove its result, or to watch the clock.

        `rulekit run` then fits the chain only once, unless it is asked to validate.
        """
        return False

    @classmethod
    def examples(cls, table: Table, folder: Path) -> Iterable[Self]:
        """Instances for the conformance checks to run on `table`. Any files they need go in `folder`."""
        return [cls()]

    @classmethod
    def is_python_only(cls, option: str) -> bool:
        return PYTHON_ONLY in cls.model_fields[option].metadata

    @classmethod
    def takes_path(cls, option: str) -> bool:
        annotation = cls.model_fields[option].annotation if option in cls.model_fields else None
        return annotation is Path or Path in typing.get_args(annotation)

    def saved_options(self) -> tuple[dict[str, Any], list[str]]:
        """The options that a file can hold, and the names of those in use that it cannot."""
        saved: dict[str, Any] = {}
        lost = []
        for option, field in type(self).model_fields.items():
            if self.is_python_only(option):
                lost += [option] if getattr(self, option) is not field.default else []
                continue
            try:
                saved |= json.loads(self.model_dump_json(include={option}, warnings=False))
            except ValueError:  # an object stands where a path could
                lost.append(option)
        return saved, lost

    def input_paths(self) -> dict[str, Path]:
        """The options that name a file to read. No report may overwrite one."""
        return {option: value for option, value in self if isinstance(value, Path)}
