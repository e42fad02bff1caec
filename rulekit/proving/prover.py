"""Whether any row meets some rules and fails others. All else that is proved comes down to this."""

import contextlib
import itertools
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from rulekit.errors import InputError
from rulekit.model.new_rows import NewRows
from rulekit.model.sets import RuleSet
from rulekit.proving.boxes import Box, Index, Space, Undecided, meet, meetings
from rulekit.proving.formulas import Formulas
from rulekit.proving.search import Search, Witness
from rulekit.proving.setting import Setting
from rulekit.proving.variables import MISSING, bits_of
from rulekit.reading.saved import ColumnReading, Reading
from rulekit.rules.condition import Condition
from rulekit.rules.formulas import Way, derived_columns, stored_names
from rulekit.table.binding import blame
from rulekit.values import Array, Value

Question = TypeVar("Question", bound=Hashable)
Answer = TypeVar("Answer")

DEFAULT_SECONDS = 60.0
MOST_RULES = 50_000  # a bitset then takes 6 KB, and the index has a few for each value that is named
_FIRST_TURN = 0.02  # of the time limit, for each question. So a few hard ones leave time for all the easy ones


class Example(NamedTuple):
    row: dict[str, Value | None]
    """A cell for each column that the rules test."""
    telling: list[str]
    """The columns that matter. The others could be filled with anything."""


class Prover:
    """The *lines* are the rules of each set and then its default, which all rows meet, numbered through from 0.

    Rows keep to what all the sets promise of them, unless `trusts_promises` is off. Inside, a line is its boxes, and
    several lines are the bitset of all their boxes.
    """

    def __init__(self, *rule_sets: RuleSet, time_limit: float = DEFAULT_SECONDS, trusts_promises: bool = True) -> None:
        if (size := max(map(len, rule_sets))) > MOST_RULES:
            raise InputError(f"Proofs take up to {MOST_RULES:,} rules, and these are {size:,}. Thin them first.")
        if not time_limit > 0:
            raise InputError(f"time_limit is a number of seconds above 0, and not {time_limit!r}.")
        self.rule_sets, self._time_limit = rule_sets, time_limit
        self._end = self._deadline = time.monotonic() + time_limit
        self._setting = setting = Setting(rule_sets, trusts_promises)
        self.declared = setting.declared
        """The conditions that every row is taken to meet."""
        self.ifs = [way for rules in rule_sets for way in (*_ifs(rules), ())]
        self._space = Space([*setting.conditions, *self.declared], setting.readings, setting.whole)
        self._formulas = Formulas(self._space, derived_columns([*setting.conditions, *self.declared]))
        for rules in rule_sets:
            self._check(rules)
        self.everywhere = self._space.boxes(self.declared)
        self.boxes = [self._space.boxes(map(setting.spelled, way)) for way in self.ifs]
        self._starts = [0, *itertools.accumulate(map(len, self.boxes))]
        self.line_of = [line for line, boxes in enumerate(self.boxes) for _ in boxes]
        self.index = Index([box for boxes in self.boxes for box in boxes])

    def is_possible(self, meeting: Iterable[int], failing: Iterable[int] = ()) -> bool:
        """Whether some row meets all of these lines, and none of those. It may raise `Undecided`."""
        region, others = self.region(*meeting), self.bits_of_all(failing)
        return self.first_witness((box, others) for box in region) is not None

    def in_turns(self, questions: Iterable[Question], ask: Callable[[Question], Answer]) -> dict[Question, Answer]:
        """The answer to each question that is settled in time. Hard ones share what time the others leave."""
        answers, hard = {}, []

        def answer(question: Question, seconds: float) -> bool:
            self._deadline = min(time.monotonic() + seconds, self._end)
            try:
                answers[question] = ask(question)
            except Undecided:
                return False
            finally:
                self._deadline = self._end
            return True

        for question in questions:
            if not answer(question, _FIRST_TURN * self._time_limit):
                hard.append(question)
        for place, question in enumerate(hard):
            answer(question, (self._end - time.monotonic()) / (len(hard) - place))
        return answers

    # Lines as bitsets and boxes

    def bits(self, start: int, stop: int | None = None) -> int:
        """One line, or those from `start` up to `stop`."""
        return (1 << self._starts[start + 1 if stop is None else stop]) - (1 << self._starts[start])

    def bits_of_all(self, lines: Iterable[int]) -> int:
        return sum(map(self.bits, set(lines)))

    def lines_in(self, bits: int) -> list[int]:
        return list(dict.fromkeys(self.line_of[position] for position in bits_of(bits)))

    def region(self, *lines: int) -> list[Box]:
        """The boxes of the rows that meet all of them."""
        found = self.everywhere
        for line in lines:
            found = meetings(found, self.boxes[line])
        return found

    def region_of(self, conditions: Iterable[Condition]) -> list[Box]:
        """They may name only values that the rules do."""
        return meetings(self.everywhere, self._space.boxes(map(self._setting.spelled, conditions)))

    # The one question

    def witness(self, box: Box, others: int) -> Witness | int:
        """A row in the box and in none of the others. Failing one, those of the others that are enough to cover it."""
        if time.monotonic() > self._deadline:
            raise Undecided
        others = self.index.touching(box, others)
        with contextlib.suppress(Undecided):
            return Search(self._space, self.index, self._formulas, box, others).result(self._deadline)
        cells = self._formulas.solved(box, [self.index.boxes[at] for at in bits_of(others)], self._deadline)
        return others if cells is None else Witness(box, cells)

    def first_witness(self, questions: Iterable[tuple[Box, int]]) -> Witness | None:
        """For the first that has one. A question that stays open matters only if none has."""
        is_open = False
        for box, others in questions:
            try:
                if isinstance(found := self.witness(box, others), Witness):
                    return found
            except Undecided:
                is_open = True
                if time.monotonic() > self._deadline:
                    break
        if is_open:
            raise Undecided
        return None

    def least_cover(self, region: Sequence[Box], others: int) -> list[int] | None:
        """Lines among the others that cover the region, of which none can be spared. None if all of them do not."""
        used, is_open = 0, False
        for box in region:
            try:
                if isinstance(found := self.witness(box, others), Witness):
                    return None
                used |= found
            except Undecided:
                is_open = True
        if is_open:
            raise Undecided
        lines = self.lines_in(used)
        kept = self.bits_of_all(lines)
        for line in reversed(lines):  # only rows that it fits could be left uncovered without it
            rest = kept ^ self.bits(line)
            if self.first_witness((box, rest) for box in meetings(region, self.boxes[line])) is None:
                kept = rest
        return self.lines_in(kept)

    def _check(self, rules: RuleSet) -> None:
        """So that an error names its rule."""
        for condition in rules.conditions_used():
            try:
                self._space.boxes([self._setting.spelled(condition)])
            except InputError as error:
                raise blame(rules, condition, error) from None

    # Rows to show

    def first_example(self, questions: Iterable[tuple[Box, int]]) -> Example | None:
        """As `first_witness`, but a whole row, with no missing cell that it could do without."""
        questions = list(questions)
        witness = self.first_witness(questions)
        if witness is None:
            return None
        filled = {each: each.everything & ~MISSING for each in self._space.stored}
        with contextlib.suppress(Undecided):  # which leaves a row that is as true, with more cells missing
            for wishes in [filled, *({each: mask} for each, mask in filled.items())]:
                narrower = [(both, others) for box, others in questions if (both := meet(box, wishes)) is not None]
                if (found := self.first_witness(narrower)) is not None:
                    questions, witness = narrower, found
                    if wishes is filled:
                        break
        usual = {each: each.usual_cell(witness.box.get(each, each.everything)) for each in self._space.stored}
        row = {variable.name: cell for variable, cell in (usual | witness.cells).items()}
        narrowed = (each for each, mask in witness.box.items() if mask != filled.get(each))
        telling = stored_names(each.name for each in (*narrowed, *witness.cells))
        return Example(row, [name for name in row if name in telling])

    def coverage(self, examples: Sequence[Example]) -> Iterator[Array]:
        """For each set, [rule, example]: whether the rule fits it, by the same reading and evaluator as `predict`."""
        rows = pd.DataFrame([each.row for each in examples], dtype=object)
        for rules in self.rule_sets:
            if not rules.tested or not examples:
                yield np.ones((len(rules), len(examples)), bool)
                continue
            # A few cells may not show the kind that the proofs took a column for.
            of_open_kind = [name for name, reading in rules.tested.items() if reading.is_open]
            kinds = {
                name: ColumnReading(kind=self._space.variable(self._setting.name(name)).kind) for name in of_open_kind
            }
            reading = Reading({**rules.reading.columns, **kinds}, rules.reading.options)
            tables = NewRows(rows, rules.conditions_used(), reading, unfamiliar="allow").quietly()
            yield np.hstack([table.coverage(rules).matrix() for table in tables])


def _ifs(rules: RuleSet) -> list[Way]:
    return [tuple(rules.vocabulary[index] for index in ids if index >= 0) for ids in rules.if_ids.tolist()]
