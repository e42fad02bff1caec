"""What an audit and a comparison share: loading rules, and being written by a reporter."""

import abc
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from rulekit.defaults import SCREEN_REPORTER
from rulekit.errors import InputError
from rulekit.host.component import Component
from rulekit.host.desk import ReportDesk
from rulekit.host.registry import Registry
from rulekit.host.sections import Document
from rulekit.model.rulesets import RuleSet
from rulekit.rulefiles.loading import load_rules

Rules: TypeAlias = RuleSet | str | os.PathLike[str]
"""Rules, or a file of them."""


def as_rules(rules: Rules) -> RuleSet:
    if not isinstance(rules, RuleSet | str | os.PathLike):
        raise InputError(
            f"Give rules, such as a run's 'rules', or the name of their file, not a {type(rules).__name__}."
        )
    return rules if isinstance(rules, RuleSet) else load_rules(rules)


def files_among(*inputs: object) -> tuple[Path, ...]:
    return tuple(Path(each) for each in inputs if isinstance(each, str | os.PathLike))


@dataclass(frozen=True, eq=False, repr=False)
class Finding(abc.ABC):
    inputs: tuple[Path, ...]
    """The files, folders and patterns that it read, which no report may harm."""

    @property
    @abc.abstractmethod
    def document(self) -> Document: ...

    def __repr__(self) -> str:
        return f"<{self.document.title}: {self.document.lead[0]}>"

    def __str__(self) -> str:
        return str(self.report())

    def record(self) -> dict[str, Any]:
        """Its figures as plain values, as the JSON has them."""
        return dict(self.document.record)

    def report(self, reporter: Component | str = SCREEN_REPORTER) -> Any:
        """A reporter's whole content, as `str` or `bytes`."""
        desk = ReportDesk(Registry.discover())
        drawer = desk.drawer(reporter)
        return drawer.content_type().join(desk.drawn(self.document, drawer))

    def save(self, path: str | os.PathLike[str], reporter: Component | str | None = None) -> None:
        """Write a report atomically. By default the path's suffix picks the reporter."""
        desk = ReportDesk(Registry.discover())
        desk.save_document(self.document, desk.drawer(reporter, Path(path)), self.inputs)
