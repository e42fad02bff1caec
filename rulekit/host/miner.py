"""The options that support-and-confidence miners share."""

import math
from typing import Annotated, ClassVar, NoReturn, Self

import numpy as np
import pydantic
from pydantic import Field

from rulekit.errors import InputError
from rulekit.host.context import Context
from rulekit.host.kinds import Source
from rulekit.model.sets import RuleSet
from rulekit.options import Many, Share
from rulekit.table.measures import least_count
from rulekit.table.table import Table
from rulekit.values import Array, Value

Length = Annotated[pydantic.PositiveInt | None, pydantic.BeforeValidator(lambda v: None if v == "none" else v)]
"""A cap on conditions. `none` lifts it."""

_DEVIATIONS = 4.5  # below its true share, where an itemset lies in 3 samples of a million
_MOST_EASING = 0.5  # of a threshold. A small sample would otherwise give every rule that it has


class Miner(Source):
    """A source of class rules or, on a table with no target, of general association rules."""

    honours_weights: ClassVar[bool] = True

    classes: Many[Value] | None = Field(None, description="The classes to find rules for. By default, all.")
    max_candidates: pydantic.PositiveInt = Field(
        2_000_000, description="Refuse to go on past this many rules, so that memory stays bounded."
    )

    def check(self, table: Table) -> None:
        if table.target is None and self.classes is not None:
            raise InputError("'classes' needs a target.")
        if table.target is not None and getattr(self, "max_then_length", None) not in (None, 1):
            raise InputError("'max_then_length' applies only without a target. With one, THEN is a class.")
        if table.target is not None:
            self.wanted_classes(table)

    def wanted_classes(self, table: Table) -> Array:
        """For each of the table's classes, whether it is to be mined."""
        labels = table.classes if self.classes is None else self.classes
        return np.isin(np.arange(len(table.classes)), [table.class_index(label) for label in labels])

    def refuse_size(self, table: Table) -> NoReturn:
        tighten = "Raise min_support, or lower" if "min_support" in type(self).model_fields else "Lower"
        lengths = "max_length or max_then_length" if table.target is None else "max_length"
        raise InputError(
            f"there are too many candidates for the limit of {self.max_candidates:,}. {tighten} {lengths}; "
            "or raise max_candidates if memory allows."
        )


class SupportMiner(Miner):
    """A miner of every rule that passes thresholds of support and confidence."""

    when_empty: ClassVar[str] = "Lower its min_support or min_confidence."

    min_support: Share = Field(0.01, description="The least share of rows that satisfy both IF and THEN.")
    min_confidence: Share = Field(0.5, description="The least share of the covered rows that satisfy THEN.")
    max_length: Length = Field(3, description="The most conditions in IF, or none.")
    max_then_length: Length = Field(None, description="Without a target, the most conditions in THEN.")

    def least_correct(self, rules: RuleSet, table: Table) -> Array | float:
        """For each rule, the rows that `min_support` asks for."""
        return float(least_count(self.min_support, table.total))

    def keeps_limits(self, rules: RuleSet, table: Table) -> Array:
        counts = table.coverage(rules).counts()
        is_confident = counts.correct >= least_count(self.min_confidence, counts.covered)
        return np.asarray(is_confident & (counts.correct >= self.least_correct(rules, table)) & (counts.correct > 0))

    def eased(self, sample: Table) -> Self:
        """With thresholds so low that a rule which meets the true ones on the whole seldom fails in the sample."""
        rows = float(sample.weights.sum() / sample.weights.max()) if sample.weights is not None else len(sample)
        support, confidence = self.min_support, self.min_confidence
        eased = {
            "min_support": _eased(support, rows),
            "min_confidence": _eased(confidence, rows * support / confidence) if confidence else 0.0,
        }
        return self.model_copy(update=eased)

    def generate_for_whole(self, sample: Table, whole: Table, context: Context) -> RuleSet:
        rules = self.eased(sample).generate(sample, context)
        self.warn_of_missed_rules(context)
        return rules.take(self.keeps_limits(rules, whole))

    def warn_of_missed_rules(self, context: Context) -> None:
        context.facts["complete"] = False
        context.warn(
            "Every rule meets the thresholds on all rows, but some that do may be missing, since they fell short in "
            "the sample. A larger 'sample' makes that less likely."
        )

    def longest_itemset(self, table: Table) -> int:
        """The most items in IF or, without a target, in IF and THEN together."""
        then = 0 if table.target is not None else self.max_then_length or math.inf
        return int(min((self.max_length or math.inf) + then, len(table.features)))


def _eased(share: float, rows: float) -> float:
    return max(share - _DEVIATIONS * math.sqrt(share * (1 - share) / max(rows, 1)), share * _MOST_EASING)
