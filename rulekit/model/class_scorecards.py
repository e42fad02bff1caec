"""The scorecard of many classes: each rule gives points to a few classes by name, and the highest total wins."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
import numpy.typing as npt
import pydantic
from pydantic import Field, StrictInt, StrictStr

from rulekit.deciding import Softmax, Sum
from rulekit.errors import InputError, plural
from rulekit.model.description import Description, LineCounts
from rulekit.model.models import Model
from rulekit.model.record_text import by_position, format_class_points, read_class_points
from rulekit.model.records import Record, SavedNumber, SavedValue, by_rule, validated
from rulekit.model.sets import RuleSet
from rulekit.rules.scripts import Script, Statement
from rulekit.rules.words import format_amount, format_value
from rulekit.values import Array, Value


class ClassScorecardRule(pydantic.BaseModel):
    """A rule of a scorecard of many classes."""

    points: list[StrictInt] = Field(description="What it adds to the score of each class, in a row that it covers.")


class ClassScorecardRecord(pydantic.BaseModel):
    """Each class's score is its base plus its points from every rule that covers the row."""

    target: StrictStr
    rules: list[ClassScorecardRule]
    classes: list[SavedValue]
    base: list[StrictInt] = Field(description="The scores of a row that no rule covers.")
    points_to_double: Annotated[SavedNumber, Field(gt=0)] = Field(
        description="The lead that doubles the odds of one class against another."
    )
    head_starts: list[StrictInt] = Field([], description="Points that count only in the choice of the winner.")


class ClassScorecard(Model):
    """Rules whose whole `points`, [rule, class], add up to a score for each of `classes`.

    The odds between two classes double with every `points_to_double` by which one leads. The highest score is
    predicted, after any `head_starts` have been added. Of equal ones, that of the class that sorts first is.
    """

    name = "class-score-card"
    title = "Scorecard"
    record_schema = ClassScorecardRecord
    combine: Sum
    readout: Softmax

    def __init__(
        self,
        rules: RuleSet,
        points: npt.ArrayLike,
        base: npt.ArrayLike,
        target: str,
        classes: Sequence[Value],
        points_to_double: float,
        head_starts: npt.ArrayLike = (),
    ) -> None:
        amounts = [_whole(each, len(classes)) for each in (base, *np.array(points, object).tolist())]
        combine = Sum(np.array(amounts[1:], np.int64).reshape(-1, len(classes)), amounts[0])
        readout = Softmax(classes, points_to_double=points_to_double, head_starts=np.asarray(head_starts).tolist())
        super().__init__(rules, target, combine, readout)

    @property
    def points(self) -> Array:
        return self.combine.points

    @property
    def base(self) -> Array:
        return np.array(self.combine.base)

    @property
    def points_to_double(self) -> float:
        return self.readout.points_to_double

    def margins_at(self, levels: Array) -> Array:
        """[row, class]: the scores and their head starts, as logarithms of odds."""
        return np.asarray((levels + (self.readout.head_starts or 0)) * math.log(2) / self.points_to_double)

    def to_record(self) -> Record:
        record = {"classes": self.classes, "base": self.combine.base, "points_to_double": self.points_to_double}
        record |= {"head_starts": self.readout.head_starts} if self.readout.head_starts else {}
        return record | {"rules": by_rule(len(self), points=self.points.tolist())}

    @classmethod
    def from_record(cls, rules: RuleSet, record: Record) -> Self:
        saved = validated(ClassScorecardRecord, record)
        points = [rule.points for rule in saved.rules]
        return cls(rules, points, saved.base, saved.target, saved.classes, saved.points_to_double, saved.head_starts)

    @property
    def opening_lines(self) -> list[str]:
        classes, base = ", ".join(map(format_value, self.classes)), self._stated_texts()[0]
        return [f"SCORES {format_value(str(self.target))} in {{{classes}}}", f"BASE {base}"]

    @property
    def outcome_texts(self) -> list[str]:
        return self._stated_texts()[1:]

    @property
    def closing_lines(self) -> list[str]:
        lines, starts = [f"ODDS DOUBLED EVERY {format_amount(self.points_to_double)}"], self.readout.head_starts
        return [*lines, f"HEAD START {format_class_points(starts, self.classes)}"] if starts else lines

    @classmethod
    def recognises(cls, script: Script) -> bool:
        return script.opens_with("SCORES")

    @classmethod
    def from_text(cls, script: Script) -> Self:
        target, classes = script.opening("SCORES", _read_subject)

        def read(line: Statement) -> list[float]:
            return by_position(read_class_points(line), classes)

        base, head_starts = script.statement("BASE", read), script.statement("HEAD START", read)
        points_to_double = script.statement("ODDS DOUBLED EVERY", lambda line: float(line.number()))
        rules, points = script.rules(target, read)
        script.finish()
        if base is None or points_to_double is None:
            lacking = "BASE 0" if base is None else "ODDS DOUBLED EVERY 5"
            raise InputError(f"a scorecard of many classes needs a line such as: {lacking}")
        return cls(RuleSet.from_rules(rules), points, base, target, classes, points_to_double, head_starts or ())

    def describe(self, counts: LineCounts, usual: Description) -> Description:
        return dataclasses.replace(
            usual,
            aim=("score", f"the {len(self.classes)} classes of {self.target}"),
            guide="A class that a line does not name gets nothing from it. A lead of "
            f"{plural(self.points_to_double, 'point')} doubles the odds of one class against another.",
        )


def _whole(amounts: npt.ArrayLike, classes: int) -> list[int]:
    numbers = np.asarray(amounts, float)
    if numbers.shape != (classes,) or not (np.abs(numbers) < 1e15).all() or (numbers % 1).any():
        raise InputError(f"The base and each rule need whole points, of at most 15 digits, for the {classes} classes.")
    return list(map(int, numbers))


def _read_subject(line: Statement) -> tuple[str, list[Value]]:
    target = line.name()
    line.need(r"in\b", "in, and the classes between braces")
    return target, line.members()
