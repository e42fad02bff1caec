"""Lists whose lines say how much: a rate for each class, or a mean.

The rates and means are part of the model, as a scorecard's points are. Counting on other rows leaves them alone.
"""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
import numpy.typing as npt
import pandas as pd

from rulekit.deciding import FirstRule, Lookup
from rulekit.errors import InputError
from rulekit.model import outcomes
from rulekit.model.rulesets import FirstMatch, RuleList, RuleSet
from rulekit.rules.amounts import format_amount, format_rate, rest_of_one
from rulekit.rules.array import Turns
from rulekit.rules.condition import Condition
from rulekit.rules.words import format_value
from rulekit.table.counting import Summand
from rulekit.table.table import Table
from rulekit.values import Array, Value

_DIGITS = 3  # of a rate, or of the spread of a list's means: about as many as training rows can tell
_ALREADY_SHORT = 0.1  # from here up, three digits of a rate are three decimals
_FINEST = 1e-12  # of the largest mean. With three digits more, it is all that a float holds
_ROUNDING = 1e-9


class RiskList(RuleList):
    """`rates` has a row for each rule and then the default, and a column for each of `classes`.

    With two classes, `positive` is the one that is printed. Each line predicts its likeliest class, unless `labels`
    names others. Only the IFs of `rules` are used, and each THEN becomes the class that the line predicts.
    """

    name = "risk-list"
    title = "Risk list"
    main_columns = None

    def __init__(
        self,
        rules: RuleSet,
        rates: npt.ArrayLike,
        classes: Sequence[Value],
        target: str,
        positive: Value | None = None,
        labels: Sequence[Value] | None = None,
    ) -> None:
        self.rates = _checked_rates(rates, len(rules) + 1, classes, positive)
        if labels is not None and (unknown := [label for label in labels if label not in classes]):
            raise InputError(f"This list has no class {unknown[0]!r} to predict.")
        choices = self.rates.argmax(axis=1) if labels is None else np.array([classes.index(each) for each in labels])
        rules = self._with_thens(rules, [Condition(target, "==", label) for label in classes], choices[:-1])
        super().__init__(rules, classes[choices[-1]], target)
        self.readout = Lookup(self.labels, classes, self.rates.tolist(), positive)

    def take_counts(self, classes: Sequence[Value], captured: Array | None, row_weight: float) -> None:
        self.captured, self.row_weight = captured, row_weight

    def rounded(self) -> Self:
        """A copy with rates of three digits. They keep their order down the list, and none becomes 0 or 1."""
        rates = np.array([[float(f"{rate:.{_DIGITS}g}") for rate in line] for line in self.rates.tolist()])
        if self.positive is not None:  # its rate is the one printed, so 99.4% and not 99.448%
            others = rates[:, 1 - self.classes.index(self.positive)]
            for line in np.flatnonzero(others < _ALREADY_SHORT):
                rest = float(self.rates[line].min())
                others[line] = round(rest, _DIGITS) if rest >= 10**-_DIGITS else float(f"{rest:.1g}")
        for line, likeliest in zip(rates, self.rates.argmax(axis=1), strict=True):
            line[likeliest] = rest_of_one(np.delete(line, likeliest).tolist())
        is_likeliest = self.label_ids == self.rates.argmax(axis=1)
        label_ids = np.where(is_likeliest, rates.argmax(axis=1), self.label_ids)
        labels = [self.classes[index] for index in label_ids]
        return type(self)(self, rates, self.classes, str(self.target), self.positive, labels)

    def with_rules(self, rules: RuleSet) -> Self:
        return type(self)(rules, self.rates, self.classes, str(self.target), self.positive, self.labels)

    def counted(self, table: Table) -> Self:
        table = self._fitting(table)
        spelled = {label: table.classes[table.class_index(label)] for label in self.classes}
        result = type(self)(
            self._counted_set(self.as_set(), table),
            self.rates[:, np.argsort([table.class_index(label) for label in self.classes])],
            table.classes,
            str(table.target),
            None if self.positive is None else spelled[self.positive],
            [spelled[label] for label in self.labels],
        )
        result.captured, result.row_weight = table.coverage(result).captured(), table.total / table.effective_rows
        return result

    def keeps_directions(self, table: Table) -> Array:
        if not table.directions:
            return np.ones(len(self), bool)
        return _keeping_directions(table.ways_open_to(self), self.rates[:, self.classes.index(table.classes[1])])

    def to_frame(self) -> pd.DataFrame:
        rates = dict(zip(outcomes.probability_names(self.classes), self.rates[:-1].T, strict=True))
        return _after_then(super().to_frame(), rates)

    @property
    def opening_lines(self) -> list[str]:
        if self.positive is None:
            return [f"RATE OF {format_value(str(self.target))} in {{{', '.join(map(format_value, self.classes))}}}"]
        negative = self.classes[1 - self.classes.index(self.positive)]
        return [f"RATE OF {outcomes.subject(str(self.target), self.positive, negative)}"]

    @property
    def outcome_texts(self) -> list[str]:
        shown = self.rates if self.positive is None else self.rates[:, [self.classes.index(self.positive)]]
        texts = []
        for line, rates in enumerate(self.rates):
            words = [format_rate(rate) for rate in shown[line].tolist()]
            is_plain = rates[self.classes.index(self.labels[line])] > np.sort(rates)[-2]
            texts.append(", ".join(words if is_plain else [*words, f"PREDICT {format_value(self.labels[line])}"]))
        return texts


class MeanList(FirstMatch):
    """A list for a number. `values` has what each rule predicts, and then `default`.

    Only the IFs of `rules` are used. `captured` has the training rows that each line decided, or is None.
    """

    name = "mean-list"
    title = "List of means"

    def __init__(self, rules: RuleSet, values: npt.ArrayLike, target: str) -> None:
        self.values = outcomes.finite_numbers(values, len(rules) + 1, "values")
        self.default = float(self.values[-1])
        thens = outcomes.sides_of(target, self.default, rules)
        rules = self._with_thens(rules, thens, self.values[:-1] > thens[0].value)
        super().__init__(rules, target, FirstRule(), Lookup(self.values.tolist()))

    def rounded(self) -> Self:
        """A copy whose values have three digits of their spread, and never fewer than three of the smallest."""
        sizes = [size for size in (float(np.ptp(self.values)), float(np.abs(self.values).min())) if size] or [1.0]
        finest = max(min(sizes), sizes[0] * 10**-_DIGITS, _FINEST * float(np.abs(self.values).max()))
        places = _DIGITS - 1 - math.floor(math.log10(finest))
        return type(self)(self, [round(value, places) for value in self.values.tolist()], str(self.target))

    def with_rules(self, rules: RuleSet) -> Self:
        return type(self)(rules, self.values, str(self.target))

    def counted(self, table: Table) -> Self:
        table = self._fitting(table)
        rules = self._restated(table, self.values[:-1] > table.thens[0].value)
        result = type(self)(self._counted_set(rules, table), self.values, str(table.target))
        result.captured = table.as_counts(table.coverage(result).add_up_first([Summand()])[:, 0])
        return result

    def keeps_directions(self, table: Table) -> Array:
        return _keeping_directions(table.ways_open_to(self), self.values)

    @property
    def turns(self) -> Turns:
        return Turns(self.values.tolist())

    def decided(self) -> dict[str, Array]:
        return {} if self.captured is None else {"covered": self.captured}

    def to_frame(self) -> pd.DataFrame:
        return _after_then(super().to_frame(), {"prediction": self.values[:-1]})

    @property
    def opening_lines(self) -> list[str]:
        return [f"MEAN OF {outcomes.subject(str(self.target))}"]

    @property
    def outcome_texts(self) -> list[str]:
        return [format_amount(value) for value in self.values.tolist()]


def _after_then(frame: pd.DataFrame, outcomes: dict[str, Array]) -> pd.DataFrame:
    return frame.assign(**outcomes)[list(dict.fromkeys(["if", "then", *outcomes, *frame.columns]))]


def _keeping_directions(ways: Array, amounts: Array) -> Array:
    """A rising cell moves a row into a rule that may raise, or out of one that may lower. So the first kind must be
    no lower than any line beneath it, and the second no higher. A rule that may do both ignores the cell."""
    may_lower, may_raise = ways.T
    highest_beneath = np.maximum.accumulate(amounts[:0:-1])[::-1]
    lowest_beneath = np.minimum.accumulate(amounts[:0:-1])[::-1]
    rises, falls = amounts[:-1] >= highest_beneath, amounts[:-1] <= lowest_beneath
    return np.asarray(may_raise & may_lower | may_raise & rises | may_lower & falls)


def _checked_rates(given: npt.ArrayLike, lines: int, classes: Sequence[Value], positive: Value | None) -> Array:
    rates = np.array(given, float)
    if len(set(classes)) < max(len(classes), 2):
        raise InputError("A risk list needs two or more different classes.")
    if (positive is not None) != (len(classes) == 2) or positive not in (None, *classes):
        raise InputError("A risk list of two classes names one of them as positive, and one of more names none.")
    if rates.shape != (lines, len(classes)):
        raise InputError(f"Each rule, and the default, needs a rate for each of the {len(classes)} classes.")
    is_sound = (rates >= 0).all(axis=1) & (np.abs(rates.sum(axis=1) - 1) < _ROUNDING)
    if not is_sound.all():
        line = "the default" if (first := int(is_sound.argmin())) == lines - 1 else f"rule {first + 1}"
        raise InputError(f"The rates of {line} must each be from 0 to 100%, and add up to 100%.")
    return rates
