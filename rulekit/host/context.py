"""What the host lends a source or selector while it runs."""

import contextlib
import copy
from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from rulekit.document import Meaning
from rulekit.formats import percent
from rulekit.logs import note_log, progress_log
from rulekit.values import Value

Purpose: TypeAlias = Literal["list", "sum", "bands", "ranking", "flagging", "groups", "actions"]
"""What rules are wanted for: each kind of result is best built from rules of its own kind."""


class Stopwatch:
    """The seconds of a stage's search. Those spent on compiling kernels do not count."""

    def __init__(self) -> None:
        self._started: float | None = None

    def start(self) -> None:
        """Unless it is running already."""
        self.seconds()

    def seconds(self) -> float:
        from rulekit.compiled import working_seconds  # which loads numba

        now = working_seconds()
        if self._started is None:
            self._started = now
        return now - self._started


class Context:
    """`rng` is seeded for this stage. `facts` go into the rules file, and `artifacts` to reporters."""

    def __init__(
        self,
        name: str = "",
        rng: np.random.Generator | None = None,
        artifacts: dict[str, Any] | None = None,
        quiet: bool = False,
        purpose: Purpose = "list",
        positive: Value | None = None,
        value: str | None = None,
        focus: Sequence[str] = (),
        may_be_rough: bool = False,
    ) -> None:
        self.purpose = purpose
        """That of the chain's last selector that has one. A source may suit its rules to it."""
        self.positive = positive
        """The class that the same selector names, if it names one."""
        self.value = value
        """The column by which the same selector counts rows, such as an amount, if it names one."""
        self.focus = focus
        """The columns that the same selector can change, if it is about actions."""
        self.may_be_rough = may_be_rough
        """Whether the same selector rounds thresholds, so that a source loses nothing by sampling a large table."""
        self.rng = rng or np.random.default_rng(0)
        self.facts: dict[str, Any] = {}
        self.artifacts = {} if artifacts is None else artifacts
        self.warnings: list[str] = []
        self.meanings: dict[str, Meaning] = {}
        self.stopwatch = Stopwatch()
        self._name, self._quiet, self._holds_notes = name, quiet, False

    def progress(self, message: str, done: float | None = None, total: float | None = None) -> None:
        """Say what is happening. Call it as often as you like: the display keeps its own pace."""
        if not self._quiet:
            share = f" ({percent(done / total, 0)})" if done is not None and total else ""
            progress_log.info("%s: %s%s", self._name, message, share)

    def warn(self, message: str) -> None:
        """Tell the user something that qualifies the result. Reports repeat it."""
        self.warnings.append(message)
        self._show(message)

    @contextlib.contextmanager
    def holding_notes(self) -> Iterator[None]:
        """For work that may be done again: at its end, only what is still in `warnings` is shown."""
        self._holds_notes = True
        try:
            yield
        finally:
            self._holds_notes = False
            for message in self.warnings:
                self._show(message)

    def aside(self) -> "Context":
        """For a side search. It shares the clock, `rng` and the display of progress, and keeps its facts and notes."""
        other = copy.copy(self)
        other.facts, other.warnings, other.meanings = {}, [], {}
        other._holds_notes = True
        return other

    def describe_column(self, name: str, label: str, meaning: str) -> None:
        """Say what reports should call a column that this stage adds to the rules, and in a sentence what it is."""
        self.meanings[name] = Meaning(str(label), str(meaning))

    def _show(self, message: str) -> None:
        if not self._quiet and not self._holds_notes:
            note_log.warning("%s: %s", self._name, message)
