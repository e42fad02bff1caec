"""What a model keeps between calls, so that it answers soon for one row or a few."""

import contextlib
import itertools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import pandas as pd

from rulekit.deciding.steps import Step, StepOperations
from rulekit.errors import InputError
from rulekit.model.few_rows.frames import AnswerColumns, small_frame
from rulekit.model.few_rows.scorer import CELL_OPTIONS, Scorer
from rulekit.model.new_rows import Rows
from rulekit.model.sets import RuleSet
from rulekit.reading.baskets.objects import NOT_ROWS

_MOST_SCORERS = 8  # one for each set of data options, of which a program has few


class Deciding(Protocol):
    """What is needed of a `Model`."""

    def as_set(self) -> RuleSet: ...

    def check_faithful(self) -> None: ...

    def answers_by(self, operations: StepOperations, reason: bool) -> Mapping[str, Step]: ...


class FewAnswers(NamedTuple):
    each: list[dict[str, Any]]
    columns: AnswerColumns


class Ready:
    """It holds for one model, until an attribute of that is set."""

    def __init__(self) -> None:
        self._scorers: dict[str, Scorer] = {}
        self._frame_numbers = itertools.count(1)
        self._columns: AnswerColumns | None = None

    def scorer(self, model: Deciding, options: Mapping[str, Any]) -> Scorer:
        key = repr(options) if options else ""
        if (scorer := self._scorers.get(key)) is None:
            model.check_faithful()
            if len(self._scorers) >= _MOST_SCORERS:
                self._scorers.clear()
            scorer = Scorer(model.as_set(), lambda operations: model.answers_by(operations, True), options)
            scorer = self._scorers.setdefault(key, scorer)
        return scorer

    def answers(
        self, model: Deciding, rows: Rows, options: Mapping[str, Any], example: Callable[[], pd.DataFrame]
    ) -> FewAnswers | None:
        """For a small frame, or None if the rows are to be read as usual. `example` gives one row of `explain`.

        The first frame is read as usual too. Getting ready costs as much as several, and many a model sees only one.
        """
        if not options.keys() <= CELL_OPTIONS or (frame := small_frame(rows)) is None:
            return None
        if self._columns is None:
            if next(self._frame_numbers) == 2:
                with contextlib.suppress(Exception):  # a plugin's model that goes beyond `Operations` is left as it is
                    self.scorer(model, {})
                    self._columns = AnswerColumns(example())
            if self._columns is None:
                return None
        each = self.scorer(model, options).answers(rows, frame)
        return None if each is None else FewAnswers(each, self._columns)


def refuse_a_mapping(rows: Any) -> None:
    if isinstance(rows, Mapping):
        raise InputError(f"{NOT_ROWS} For one row as a {type(rows).__name__}, use predict_one.")
