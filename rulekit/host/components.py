"""The classes that plugins extend. A component's fields are its options, and its class variables its traits."""

import abc
import inspect
import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pydantic

from rulekit.data.table import Table
from rulekit.errors import InputError, explain_invalid
from rulekit.host.context import Context
from rulekit.options import PYTHON_ONLY
from rulekit.rules.ruleset import RuleSet

if TYPE_CHECKING:
    from rulekit.host.run import Run

API_VERSION = 2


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
    takes_numbers: ClassVar[bool] = False
    """It works on a target that is a number, and not only on classes."""
    honours_monotone: ClassVar[bool] = False
    """Its result keeps to `table.directions`. Without this, the host refuses the option `monotone`."""
    gives_artifacts: ClassVar[tuple[str, ...]] = ()
    """What the component leaves in `context.artifacts`, if a reporter may depend on it."""

    def __init__(self, /, **options: Any) -> None:
        try:
            super().__init__(**options)
        except pydantic.ValidationError as error:
            name = getattr(self, "name", type(self).__name__)
            raise InputError(f"{name}: {explain_invalid(error, type(self).model_fields)}") from None

    def check(self, table: Table) -> None:
        """Raise `InputError` if the options do not fit the table. Called before any stage runs."""

    @classmethod
    def examples(cls, table: Table, folder: Path) -> Iterable[Self]:
        """Instances for the conformance checks to run on `table`. Any files they need go in `folder`."""
        return [cls()]

    @classmethod
    def summary(cls) -> str:
        return inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]

    @classmethod
    def is_python_only(cls, option: str) -> bool:
        return PYTHON_ONLY in cls.model_fields[option].metadata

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


class Source(Component):
    """Makes rules from a table."""

    kind: ClassVar[str] = "source"
    honours_weights: ClassVar[bool] = False
    """A weight of 2 acts as a repeated row. Without this, the host refuses a weighted table."""

    @abc.abstractmethod
    def generate(self, table: Table, context: Context) -> RuleSet: ...


class Selector(Component):
    """Keeps, drops, orders and annotates the rules that it is given."""

    kind: ClassVar[str] = "selector"
    honours_weights: ClassVar[bool] = False
    """A weight of 2 acts as a repeated row. Without this, the host refuses a weighted table."""
    gives_list: ClassVar[bool] = False
    """The result is a `RuleList`."""
    rewrites: ClassVar[bool] = False
    """The result may hold more general forms of the given rules."""

    @abc.abstractmethod
    def select(self, rules: RuleSet, table: Table, context: Context) -> RuleSet: ...

    def builds_list(self) -> bool:
        """`gives_list`, for these options. Override it if an option decides."""
        return self.gives_list


class Reporter(Component):
    """Turns a finished run into content, which the host writes."""

    kind: ClassVar[str] = "reporter"
    suffixes: ClassVar[tuple[str, ...]] = ()
    """The file suffixes, such as `.txt`, for which `--out` picks this reporter."""
    content_type: ClassVar[type] = str
    """`str` or `bytes`."""
    needs_list: ClassVar[bool] = False
    needs_artifacts: ClassVar[tuple[str, ...]] = ()
    """What some stage must declare in `gives_artifacts`."""

    path: Path | None = pydantic.Field(None, description="The file to write. By default, standard output.")

    @abc.abstractmethod
    def report(self, run: "Run") -> str | bytes | Iterable[str] | Iterable[bytes]:
        """The content, whole or in chunks."""

    def input_paths(self) -> dict[str, Path]:
        return {option: path for option, path in super().input_paths().items() if option != "path"}
