"""The scorecard: a base, plus the points of every rule that covers a row."""

import dataclasses
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import numpy.typing as npt
import pandas as pd

from rulekit.errors import InputError
from rulekit.model import outcomes
from rulekit.model.firing import Firing, spelled_out
from rulekit.model.rulesets import Model, RuleSet
from rulekit.rules.amounts import decimals, format_amount
from rulekit.rules.array import Turns
from rulekit.rules.condition import Condition
from rulekit.table.table import Table
from rulekit.values import Array, Value

if TYPE_CHECKING:
    from rulekit.model.lazy import Fired

_LARGEST_SCORE = 2**53  # whole numbers up to here add up exactly


@dataclass(frozen=True)
class Odds:
    """How scores become probabilities. At `base_score`, the odds of `positive` are `base_odds` to 1."""

    most_doublings: ClassVar[int] = 50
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
        doublings = (np.asarray(scores, float) - self.score_at(0)) / self.points_to_double
        return np.asarray(1 / (1 + np.exp2(-doublings.clip(-self.most_doublings, self.most_doublings))))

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
    the score is the predicted number.

    Only the IFs of `rules` are used. Each THEN becomes the outcome that the rule's points lean to.
    """

    decides = "sum"
    title = "Scorecard"

    def __init__(
        self,
        rules: RuleSet,
        points: npt.ArrayLike,
        base: float,
        target: str,
        odds: Odds | None = None,
        cutoff: int | None = None,
    ) -> None:
        amounts = np.append(
            outcomes.finite_numbers(points, len(rules), "points"), outcomes.finite_numbers([base], 1, "base")
        )
        if odds is not None and ((amounts % 1).any() or np.abs(amounts).sum() > _LARGEST_SCORE):
            raise InputError("With classes, a scorecard's base and points are whole numbers of at most 15 digits.")
        if odds is None and cutoff is not None:
            raise InputError("A scorecard of a number has no cutoff.")
        amounts = amounts if odds is None else amounts.astype(np.int64)
        self.points: Array = amounts[:-1]
        self.base: float = amounts[-1].item()
        self.target, self.odds = target, odds
        self.classes, self.positive = ((), None) if odds is None else (odds.classes, odds.positive)
        self.cutoff = odds.cutoff() if odds is not None and cutoff is None else cutoff
        self.decimals = decimals(amounts.tolist())
        """The most digits that a score can have after the point."""
        if odds is None:
            thens = outcomes.sides_of(target, self.base, rules)
        else:
            thens = [Condition(target, "==", label) for label in (odds.negative, odds.positive)]
        self._share_with_thens(rules, thens, self.points > 0)

    def with_rules(self, rules: RuleSet) -> Self:
        return type(self)(rules, self.points, self.base, str(self.target), self.odds, self.cutoff)

    def counted(self, table: Table) -> Self:
        table, odds = self._fitting(table), self.odds
        if odds is None:
            rules = self._restated(table, self.points > 0)
        else:
            rules = self.as_set()
            positive = table.classes[table.class_index(odds.positive)]
            odds = dataclasses.replace(odds, classes=table.classes, positive=positive)
        return type(self)(self._counted_set(rules, table), self.points, self.base, str(table.target), odds, self.cutoff)

    @property
    def turns(self) -> Turns:
        return Turns([self.base], self.points.tolist()) if self.odds is None else Turns()

    @property
    def by_weight(self) -> Array:
        """The rules' positions, from the most points either way to the fewest. Reasons come in this order."""
        return np.argsort(-np.abs(self.points), kind="stable")

    def answers(self, table: Table) -> pd.DataFrame:
        firing = Firing.of(self, table)
        scores = self.base + firing.patterns @ self.points
        reasons = pd.Series(firing.numbers(self.by_weight), dtype=object)
        if self.odds is None:
            scores = np.array([round(score, self.decimals) + 0.0 for score in scores.tolist()])  # as added by hand
            return pd.DataFrame({"prediction": scores, "score": scores, "rules": reasons}).iloc[firing.pattern_of_row]
        positive, chance = self.odds.positive, self.odds.probability(scores)
        labels = [positive if passes else self.odds.negative for passes in (scores >= self.cutoff).tolist()]
        columns = {"prediction": outcomes.label_column(labels, self.classes), "score": scores, "rules": reasons}
        shares = [chance if label == positive else 1 - chance for label in self.classes]
        columns |= dict(zip(outcomes.probability_names(self.classes), shares, strict=True))
        return pd.DataFrame(columns).iloc[firing.pattern_of_row]

    def reasons(self, answers: pd.DataFrame) -> Array:
        return spelled_out(answers["rules"], self.rule_lines)

    def answers_in(self, fired: "Fired") -> dict[str, Any]:
        odds, (rules, reason) = self.odds, fired.reasons(self.by_weight.tolist(), self.rule_lines)
        score = fired.total(self.base, self.points.tolist(), self.decimals if odds is None else None)
        if odds is None:
            return {"prediction": score, "score": score, "rules": rules, "reason": reason}
        labels = pd.DataFrame({"prediction": outcomes.label_column([odds.negative, odds.positive], self.classes)})
        chance = fired.from_doublings((score - odds.score_at(0)) / float(odds.points_to_double), odds.most_doublings)
        shares = [chance if label == odds.positive else 1.0 - chance for label in self.classes]
        columns = fired.looked_up(labels, fired.one_if(score >= self.cutoff)) | {"score": score, "rules": rules}
        return columns | dict(zip(outcomes.probability_names(self.classes), shares, strict=True)) | {"reason": reason}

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
            return []
        odds, score, step = map(format_amount, (self.odds.base_odds, self.odds.base_score, self.odds.points_to_double))
        return [f"ODDS {odds} TO 1 AT {score}, DOUBLED EVERY {step}", f"CUTOFF {self.cutoff}"]
