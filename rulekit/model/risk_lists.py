"""Lists whose lines say how much: a rate for each class, or a mean.

The rates and means are part of the model, as a scorecard's points are. Counting on other rows leaves them alone.
"""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
import numpy.typing as npt
import pandas as pd
from pydantic import Field

from rulekit import formats
from rulekit.deciding import FirstRule, Line, Lookup
from rulekit.errors import InputError, did_you_mean, plural
from rulekit.model import outcomes, statements
from rulekit.model.description import Description, LineBars, LineColumn, LineCounts
from rulekit.model.lists import FirstMatch, ListRule, RuleList
from rulekit.model.models import Model
from rulekit.model.records import (
    Counted,
    CountedRule,
    Record,
    SavedCounts,
    SavedNumber,
    SavedValue,
    by_rule,
    list_counts,
    validated,
)
from rulekit.model.sets import RuleSet
from rulekit.rules.condition import Condition
from rulekit.rules.scripts import BARE_WORD, NUMERAL, Script, Statement, format_rivals
from rulekit.rules.words import format_rate, format_value, rest_of_one
from rulekit.table.counting import Summand
from rulekit.table.table import Table
from rulekit.values import Array, Value

_DIGITS = 3  # of a rate, or of the spread of a list's means: about as many as training rows can tell
_ALREADY_SHORT = 0.1  # from here up, three digits of a rate are three decimals
_FINEST = 1e-12  # of the largest mean. With three digits more, it is all that a float holds
_ROUNDING = 1e-9
_RATE_ALONE = rf"(?={NUMERAL}\s*(?:%|,|#|$))"


class RiskRule(ListRule):
    """A rule of a risk list."""

    rates: SavedCounts = Field(description="The probability that it gives each class.")


class RiskListRecord(Counted):
    """The first rule that covers a row gives its rates."""

    rules: list[RiskRule]
    classes: list[SavedValue]
    positive: SavedValue | None = Field(None, description="Of two classes, the one that rows are ranked by.")
    default_rates: SavedCounts = Field(description="The rates of a row that no rule covers.")
    refer: SavedNumber | None = Field(None, description="The least rate at which a line that does not flag refers.")


class RiskList(RuleList):
    """A list in which the first rule that covers a row gives the rate of each class.

    `rates` has a row for each rule and then the default, and a column for each of `classes`.
    With two classes, `positive` is the one that is printed. Each line predicts its likeliest class, unless `labels`
    names others. Only the IFs of `rules` are used, and each THEN becomes the class that the line predicts.
    A line that does not predict `positive` refers its rows if its rate is `refer` or more.
    """

    name = "risk-list"
    title = "Risk list"
    record_schema = RiskListRecord
    main_columns = None

    def __init__(
        self,
        rules: RuleSet,
        rates: npt.ArrayLike,
        classes: Sequence[Value],
        target: str,
        positive: Value | None = None,
        labels: Sequence[Value] | None = None,
        refer: float | None = None,
    ) -> None:
        self.rates = _checked_rates(rates, len(rules) + 1, classes, positive)
        self.rates.flags.writeable = False
        if labels is not None and (unknown := [label for label in labels if label not in classes]):
            raise InputError(f"This list has no class {unknown[0]!r} to predict.")
        choices = self.rates.argmax(axis=1) if labels is None else np.array([classes.index(each) for each in labels])
        rules = self._with_thens(rules, [Condition(target, "==", label) for label in classes], choices[:-1])
        super().__init__(rules, classes[choices[-1]], target)
        self.readout, self.refer = Lookup(self.labels, classes, self.rates.tolist(), positive, refer), refer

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
        return type(self)(self, rates, self.classes, str(self.target), self.positive, labels, self.refer)

    def with_rules(self, rules: RuleSet) -> Self:
        return type(self)(rules, self.rates, self.classes, str(self.target), self.positive, self.labels, self.refer)

    def with_cutoff(self, cutoff: float, refer: float | None = None) -> Self:
        assert isinstance(self.readout, Lookup)
        labels = self.readout.cut_at(cutoff, refer).values
        return type(self)(self, self.rates, self.classes, str(self.target), self.positive, labels, refer)

    def counted(self, table: Table) -> Self:
        table = self._fitting(table)
        spelled = {label: table.classes[table.class_index(label)] for label in self.classes}
        result = type(self)(
            self._counted_set(self.as_set(), table),
            self.rates[:, self._in_order_of(table)],
            table.classes,
            str(table.target),
            None if self.positive is None else spelled[self.positive],
            [spelled[label] for label in self.labels],
            self.refer,
        )
        result.captured, result.row_weight = table.coverage(result).captured(), table.total / table.effective_rows
        return result

    def keeps_directions(self, table: Table) -> Array:
        return Model.keeps_directions(self, table)  # by its rates, and not by its classes

    def without_repeats(self) -> Self:
        return self

    def speaks_for(self, table: Table) -> Array:
        """A line speaks against a class if it gives less of it than both the default and all rows do."""
        rates = self.rates[:, self._in_order_of(table)]
        return np.asarray(rates[:-1] >= np.minimum(rates[-1], table.class_totals / table.total))

    def to_record(self) -> Record:
        record = super().to_record()
        *of_rules, record["default_rates"] = self.rates.tolist()
        record["rules"] = [entry | {"rates": rates} for entry, rates in zip(record["rules"], of_rules, strict=True)]
        return record | {"positive": self.positive} | ({} if self.refer is None else {"refer": self.refer})

    @classmethod
    def from_record(cls, rules: RuleSet, record: Record) -> Self:
        saved = validated(RiskListRecord, record)
        rates = [*(rule.rates for rule in saved.rules), saved.default_rates]
        if any(len(line) != len(saved.classes) for line in rates):
            raise InputError('"rates" and "default_rates" need a rate for each of "classes".')
        labels = [*(rule.label for rule in rules), saved.default]
        model = cls(rules, rates, saved.classes, saved.target, saved.positive, labels, saved.refer)
        model.captured, model.row_weight = list_counts(record, len(saved.classes)), saved.row_weight
        return model

    def to_frame(self) -> pd.DataFrame:
        rates = dict(zip(outcomes.probability_names(self.classes), self.rates[:-1].T, strict=True))
        return outcomes.after_then(super().to_frame(), rates)

    @property
    def opening_lines(self) -> list[str]:
        if self.positive is None:
            return [f"RATE OF {format_value(str(self.target))} in {{{', '.join(map(format_value, self.classes))}}}"]
        negative = self.classes[1 - self.classes.index(self.positive)]
        return [f"RATE OF {format_rivals(str(self.target), self.positive, negative)}"]

    @property
    def line_outcomes(self) -> list[str | None]:
        """The rates, and not the class alone."""
        return [*self.outcome_texts]

    @property
    def outcome_texts(self) -> list[str]:
        """Among many classes, the likeliest comes first."""
        texts = []
        for line, rates in enumerate(self.rates):
            if self.positive is None:
                order = np.argsort(-rates, kind="stable")
                words = [f"{format_value(self.classes[at])} {format_rate(rates[at].item())}" for at in order]
            else:
                words = [format_rate(rates[self.classes.index(self.positive)].item())]
            is_plain = rates[self.classes.index(self.labels[line])] > np.sort(rates)[-2]
            texts.append(", ".join(words if is_plain else [*words, f"PREDICT {format_value(self.labels[line])}"]))
        return texts

    def lines(self) -> list[Line]:
        return Model.lines(self)  # its rates do not depend on its counts

    def _footing(self) -> list[str]:
        referring = [] if self.refer is None else [f"REFER {format_rate(self.refer)}"]
        return [] if self.positive is None else [*referring, *statements.class_lines(self.classes, self.classes)]

    @classmethod
    def recognises(cls, script: Script) -> bool:
        return script.opens_with("RATE OF")

    @classmethod
    def from_text(cls, script: Script) -> Self:
        target, named = script.opening("RATE OF", _read_subject)
        positive = named[0] if len(named) == 2 else None
        classes = named if positive is None else outcomes.checked_classes(statements.read_classes(script), named)
        read = functools.partial(_read_rates, named if positive is None else [positive])
        refer = next(iter(script.statements("REFER", _read_rate, most=1)), None)
        default, (ifs, thens) = script.default(read), script.rules(target, read)
        script.finish()
        rules, rates, stated = RuleSet.from_rules(ifs), *zip(*thens, default, strict=True)
        if positive is not None:
            rates = tuple(
                [rate if label == positive else rest_of_one([rate]) for label in classes] for (rate,) in rates
            )
        likeliest = RiskList(rules, rates, classes, target, positive).labels
        labels = [usual if label is None else label for label, usual in zip(stated, likeliest, strict=True)]
        return cls(rules, rates, classes, target, positive, labels, refer)

    def describe(self, counts: LineCounts, usual: Description) -> Description:
        """A line's figures are about the positive class or, among many, about the class that it predicts."""
        stated = dict(zip(outcomes.probability_names(self.classes), self.rates.T, strict=True))
        told = _with_lift(counts, usual, "rate", has_found=self.positive is not None)
        profile = outcomes.with_columns(pd.DataFrame(stated).join(told.profile), self._captured_columns(counts))
        restated = profile.drop(columns="rate") if self.positive is None else profile  # which is then `confidence`
        told = dataclasses.replace(told, profile=profile, spreadsheet=_decided_columns(self, restated))
        if self.positive is None:
            rows, share, right = usual.columns
            return dataclasses.replace(told, outcomes=counts.outcomes, columns=[right, rows, share, self._chances()])
        chance = f"chance of {counts.outcomes[0]}"
        return dataclasses.replace(
            told,
            aim=("estimate", f"the {chance}"),
            guide=f"{usual.guide} After THEN stands the {chance}, which may be more cautious than the rate seen.",
            bars=LineBars("each line's rate", [chance], self.rates[:, [self.classes.index(self.positive)]]),
        )

    def _chances(self) -> LineColumn:
        cells = [
            ", ".join(
                f"{self.classes[place]}:\N{NO-BREAK SPACE}{formats.percent(rates[place])}"
                for place in np.argsort(-rates, kind="stable")
            )
            for rates in self.rates
        ]
        return LineColumn("Chances", cells, "The chance that the line gives each class, the likeliest first.", "words")


class MeanRule(CountedRule):
    """A rule of a list of means."""

    value: SavedNumber = Field(description="What it predicts.")


class MeanListRecord(Counted):
    """The first rule that covers a row gives its number."""

    rules: list[MeanRule]
    numeric: Literal[True] = True


class MeanList(FirstMatch):
    """A list in which the first rule that covers a row gives its number.

    `values` has what each rule predicts, and then `default`.
    Only the IFs of `rules` are used. `captured` has the training rows that each line decided, or is None.
    """

    name = "mean-list"
    title = "List of means"
    record_schema = MeanListRecord

    def __init__(self, rules: RuleSet, values: npt.ArrayLike, target: str) -> None:
        self.values = outcomes.finite_numbers(values, len(rules) + 1, "values")
        self.values.flags.writeable = False
        self.default = float(self.values[-1])
        thens = outcomes.sides_of(target, self.default, rules)
        rules = self._with_thens(rules, thens, self.values[:-1] > thens[0].value)
        self._assemble(rules, target, FirstRule(), Lookup(self.values.tolist()))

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
        rules = self._restated(self.as_set(), table.thens)
        result = type(self)(self._counted_set(rules, table), self.values, str(table.target))
        result.captured = table.as_counts(table.coverage(result).add_up_first([Summand()])[:, 0])
        return result

    def decided(self) -> dict[str, Array]:
        return {} if self.captured is None else {"covered": self.captured}

    def to_frame(self) -> pd.DataFrame:
        return outcomes.after_then(super().to_frame(), {"prediction": self.values[:-1]})

    @property
    def opening_lines(self) -> list[str]:
        return [f"MEAN OF {format_value(str(self.target))}"]

    @property
    def outcome_texts(self) -> list[str]:
        return self._stated_texts()

    @classmethod
    def recognises(cls, script: Script) -> bool:
        return script.opens_with("MEAN OF")

    @classmethod
    def from_text(cls, script: Script) -> Self:
        target = script.opening("MEAN OF", Statement.name)
        default, (rules, values) = script.default(_read_mean), script.rules(target, _read_mean)
        script.finish()
        return cls(RuleSet.from_rules(rules), [*values, default], target)

    def to_record(self) -> Record:
        record: Record = {"default": self.default, "numeric": True}
        columns = {"value": self.values.tolist()}
        if self.captured is not None:
            *columns["captured"], record["default_captured"] = self.captured[:, None].tolist()
        return record | {"rules": by_rule(len(self), **columns)}

    @classmethod
    def from_record(cls, rules: RuleSet, record: Record) -> Self:
        saved = validated(MeanListRecord, record)
        model = cls(rules, [*(rule.value for rule in saved.rules), saved.default], saved.target)
        if (rows := list_counts(record, 1)) is not None:
            model.captured = rows[:, 0]
        return model

    def describe(self, counts: LineCounts, usual: Description) -> Description:
        if np.min(np.asarray(counts.table.numbers)) >= 0:  # or else a multiple of the mean, or a share, means nothing
            told = _with_lift(counts, usual, "mean", has_found=True)
        else:
            told = _with_interval(counts, usual, "mean")
        profile = pd.DataFrame({"prediction": self.values}).join(told.profile)
        return dataclasses.replace(
            told,
            subject=f"A list of {plural(len(self), 'rule')}",
            guide=f"{usual.guide} After THEN stands the predicted {self.target}, which may be more cautious than the "
            "mean seen.",
            profile=profile,
            spreadsheet=_decided_columns(self, profile),
        )


def _read_subject(line: Statement) -> tuple[str, Sequence[Value]]:
    """The target, and its classes. Of two, the first is the positive one."""
    return line.name(), line.members() if line.take(r"in\b") else line.rivals()


def _read_rates(classes: Sequence[Value], line: Statement) -> tuple[list[float], Value | None]:
    """The rate of each of these classes, and the class to predict if that is named.

    Rates follow the names of their classes, in any order, or else they all stand in the order of `classes`.
    """
    rates: dict[Value, float] = {}
    are_named = len(classes) > 1 and line.take(_RATE_ALONE) is None
    for label in classes:
        if rates:
            lacking = next(each for each in classes if each not in rates)
            line.need(",", f"a comma and the rate of {lacking!r}")
        if are_named and (label := line.word(BARE_WORD, "a class and its rate")[1]) not in set(classes) - set(rates):
            raise InputError(f"{label!r} is no class, or has two rates.{did_you_mean(label, classes)}")
        rates[label] = _read_rate(line)
    return [rates[label] for label in classes], line.value() if line.take(r",?\s*predict\b") else None


def _read_rate(line: Statement) -> float:
    rate = float(line.number("a rate, such as 12.5%,").scaleb(-2))
    line.need("%", "%")
    return rate


def _read_mean(line: Statement) -> float:
    mean = float(line.number())
    line.take(r"points?\b")
    return mean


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


def _with_interval(counts: LineCounts, usual: Description, what: str) -> Description:
    """`what` is the word for a line's value: its rate or its mean."""
    ranges = [formats.interval(low, high, counts.format) for low, high in zip(counts.low, counts.high, strict=True)]
    remarks = [
        counts.size(line) + (f", interval {ends}" if ends else "") if counts.rows[line] else "no row"
        for line, ends in enumerate(ranges)
    ]
    whose = "" if len(set(counts.outcomes)) == 1 else " of the class that it predicts"
    meaning = f"A 95% interval of the {what} in training. The fewer the rows, the wider it is."
    return dataclasses.replace(
        usual,
        remarks=remarks,
        legend=f"Each line has the training rows that it is the first to fit, and a 95% interval of their {what}"
        f"{whose}. THEN gives the {what} to expect, which can differ from the one seen.",
        columns=[*usual.columns, LineColumn("Likely range", ranges, meaning, "range")],
        profile=usual.profile.assign(low=counts.low, high=counts.high),
    )


def _with_lift(counts: LineCounts, usual: Description, what: str, has_found: bool) -> Description:
    """The same with each line's lift and, where all lines are about one outcome, how much of it they have found."""
    told = _with_interval(counts, usual, what)
    lift = counts.values / np.where(counts.overall > 0, counts.overall, np.nan)
    lifts = list(map(formats.ratio, lift))
    further = [f", lift {text}" for text in lifts]
    legend = f"{told.legend} Lift is the line's {what} over the overall one."
    meaning = f"The line's {what} over the overall one: at 2, it is twice as high."
    columns, profile = [*told.columns, LineColumn("Lift", lifts, meaning)], told.profile.assign(lift=lift)
    if has_found:
        found = np.cumsum(np.nan_to_num(lift * counts.shares)).clip(max=1)
        further = [f"{text}, found {formats.percent(share, 0)}" for text, share in zip(further, found, strict=True)]
        legend += f" 'found' is the share of all {counts.outcomes[0]} down to that line."
        meaning = f"The share of all {counts.outcomes[0]} that this line and those above it hold."
        columns.append(LineColumn("Found so far", list(map(formats.percent, found)), meaning))
        profile["found"] = found
    remarks = [
        text + more if rows else text for text, more, rows in zip(told.remarks, further, counts.rows, strict=True)
    ]
    return dataclasses.replace(told, remarks=remarks, legend=legend, columns=columns, profile=profile)


def _decided_columns(model: FirstMatch, profile: pd.DataFrame) -> dict[str, Array]:
    """A list's frame calls a line's rows `covered`, so the profile's name for them goes."""
    return {**model.decided(), **{str(name): cells.to_numpy() for name, cells in profile.drop(columns="rows").items()}}
