"""The scorecard: a base, plus the points of every rule that covers a row."""

import dataclasses
import math
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import numpy.typing as npt
import pandas as pd

from rulekit.deciding import MOST_DOUBLINGS, Logistic, Number, Readout, Sum
from rulekit.deciding.arrays import NumpyOperations
from rulekit.deciding.operations import LARGEST_EXACT
from rulekit.errors import InputError
from rulekit.model import outcomes
from rulekit.model.rulesets import Model, RuleSet
from rulekit.rules.amounts import decimals, format_amount
from rulekit.rules.array import Turns
from rulekit.rules.condition import Condition
from rulekit.table.table import Table
from rulekit.values import Array, Value


@dataclass(frozen=True)
class Odds:
    """How scores become probabilities. At `base_score`, the odds of `positive` are `base_odds` to 1."""

    most_doublings: ClassVar[int] = MOST_DOUBLINGS
    """Of even odds, either way. Past this a float would round a probability to 1."""

    classes: tuple[Value, ...]
    positive: Value
    base_score: float
    base_odds: float
    points_to_double: float

    def __post_init__(self) -> None:
        if len(set(self.classes)) != 2 or len(self.classes) != 2 or self.positive not in self.classes:
            raise InputError("A scorecard has two classes, and the positive one must be among them.")
        if not (
            math.isfinite(self.base_score) and 0 < self.base_odds < math.inf and 0 < self.points_to_double < math.inf
        ):
            raise InputError("A scorecard's odds, and the points that double them, must be finite and above 0.")

    @property
    def negative(self) -> Value:
        return self.classes[1 - self.classes.index(self.positive)]

    def probability(self, scores: npt.ArrayLike) -> Array:
        """Of `positive`. It is never 0 or 1."""
        return NumpyOperations().logistic(np.asarray(scores, float), self.score_at(0), self.points_to_double)

    def score_at(self, log_odds: float) -> float:
        """The score, not rounded, at which the odds of `positive` have this natural logarithm."""
        return self.base_score + self.points_to_double * (log_odds - math.log(self.base_odds)) / math.log(2)

    def cutoff(self, cost_ratio: float = 1.0) -> int:
        """The least score at which to predict `positive`, if missing one costs so many false alarms.

        An exact tie goes to the first class.
        """
        even = round(self.score_at(-math.log(cost_ratio)), 9)
        return math.ceil(even) if self.positive == self.classes[0] else math.floor(even) + 1


class Scorecard(Model):
    """With `odds`, scores are whole numbers, and those from `cutoff` up predict the positive class. Without,
    the score is the predicted number, unless it is below `floor`.

    Only the IFs of `rules` are used. Each THEN becomes the outcome that the rule's points lean to.
    """

    name = "score-card"
    title = "Scorecard"

    def __init__(
        self,
        rules: RuleSet,
        points: npt.ArrayLike,
        base: float,
        target: str,
        odds: Odds | None = None,
        cutoff: int | None = None,
        floor: float | None = None,
    ) -> None:
        amounts = np.append(
            outcomes.finite_numbers(points, len(rules), "points"), outcomes.finite_numbers([base], 1, "base")
        )
        if odds is not None and ((amounts % 1).any() or np.abs(amounts).sum() > LARGEST_EXACT):
            raise InputError("With classes, a scorecard's base and points are whole numbers of at most 15 digits.")
        if odds is None and cutoff is not None:
            raise InputError("A scorecard of a number has no cutoff.")
        if odds is not None and floor is not None:
            raise InputError("A scorecard of classes has no floor.")
        amounts = amounts if odds is None else amounts.astype(np.int64)
        self.points: Array = amounts[:-1]
        self.base: float = amounts[-1].item()
        self.odds, self.floor = odds, Number(floor).floor
        self.cutoff = odds.cutoff() if odds is not None and cutoff is None else cutoff
        self.decimals = decimals(amounts.tolist())
        """The most digits that a score can have after the point."""
        if odds is None:
            thens = outcomes.sides_of(target, self.base, rules)
            readout: Readout = Number(floor)
        else:
            thens = [Condition(target, "==", label) for label in (odds.negative, odds.positive)]
            readout = Logistic(odds.classes, odds.positive, odds.score_at(0), odds.points_to_double, self.cutoff)
        super().__init__(self._with_thens(rules, thens, self.points > 0), target, Sum(self.points, self.base), readout)

    def with_rules(self, rules: RuleSet) -> Self:
        return type(self)(rules, self.points, self.base, str(self.target), self.odds, self.cutoff, self.floor)

    def counted(self, table: Table) -> Self:
        table, odds = self._fitting(table), self.odds
        if odds is None:
            rules = self._restated(table, self.points > 0)
        else:
            rules = self.as_set()
            positive = table.classes[table.class_index(odds.positive)]
            odds = dataclasses.replace(odds, classes=table.classes, positive=positive)
        rules = self._counted_set(rules, table)
        return type(self)(rules, self.points, self.base, str(table.target), odds, self.cutoff, self.floor)

    @property
    def turns(self) -> Turns:
        return Turns([self.base], self.points.tolist()) if self.odds is None else Turns()

    @property
    def by_weight(self) -> Array:
        """The rules' positions, from the most points either way to the fewest. Reasons come in this order."""
        return np.array(self.combine.reason_order(len(self)), np.intp)

    def to_frame(self) -> pd.DataFrame:
        frame = super().to_frame().drop(columns="points", errors="ignore")
        frame.insert(2, "points", self.points)
        return frame

    @property
    def opening_lines(self) -> list[str]:
        rivals = () if self.odds is None else (self.odds.positive, self.odds.negative)
        return [f"SCORE {outcomes.subject(str(self.target), *rivals)}", f"BASE {format_amount(self.base)}"]

    @property
    def outcome_texts(self) -> list[str]:
        return [format_amount(points, signed=True) for points in self.points.tolist()]

    @property
    def closing_lines(self) -> list[str]:
        if self.odds is None:
            return [] if self.floor is None else [f"FLOOR {format_amount(self.floor)}"]
        odds, score, step = map(format_amount, (self.odds.base_odds, self.odds.base_score, self.odds.points_to_double))
        return [f"ODDS {odds} TO 1 AT {score}, DOUBLED EVERY {step}", f"CUTOFF {self.cutoff}"]
