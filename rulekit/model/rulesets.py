"""A plain set of rules, a model, and the list: the model in which the first rule that covers a row decides.

They share a module because a set can become a list, and a list is a set. Other kinds of model have their own.
"""

import abc
import copy
import dataclasses
import html
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

import numpy as np
import numpy.typing as npt
import pandas as pd

from rulekit.defaults import LIST_SELECTOR
from rulekit.engines.opening import lazy_library
from rulekit.errors import InputError, plural
from rulekit.model import outcomes
from rulekit.model.actions import SavedActions
from rulekit.model.familiarity import unfamiliar_names
from rulekit.model.new_rows import NewRows, Rows, tested_columns
from rulekit.model.training import Training
from rulekit.reading.saved import ColumnReading, Reading
from rulekit.rules.array import RuleArray, distinct_rows, ids_of, stacked_ids
from rulekit.rules.condition import Condition, format_conditions
from rulekit.rules.rule import Rule
from rulekit.rules.words import format_value
from rulekit.table.measures import MEASURES, recounted
from rulekit.table.table import Table
from rulekit.values import Array, Value, plain_value, value_order

if TYPE_CHECKING:
    from rulekit.model.lazy import Fired

_SEVERAL_TABLES = uuid.UUID(int=0)


class RuleSet(RuleArray["RuleSet"]):
    """Rules with no order of precedence. `reading` says how their columns were read, once they have been counted."""

    decides: ClassVar[str | None] = None
    """How a model comes to an outcome. A plain set does not."""
    ordered: ClassVar[bool] = False
    training: Training | None = None
    """More figures of the training rows, for audits. A chain's result has them, and rules made from it do not."""
    actions: SavedActions | None = None
    """What a selector of action rules saved in order to plan for new rows. Rules taken from these keep it."""

    def __init__(self, vocabulary: Sequence[Condition], if_ids: npt.ArrayLike, then_ids: npt.ArrayLike) -> None:
        super().__init__(vocabulary, if_ids, then_ids)
        self.reading = Reading()
        self._measured_on: Mapping[str, uuid.UUID] = {}  # a table's identity, for each measure that has been counted

    @staticmethod
    def from_rules(rules: Iterable[Rule]) -> "RuleSet":
        """The given rules, in the given order."""
        return RuleSet(*ids_of(rules))

    @staticmethod
    def pool(parts: Sequence["RuleSet"]) -> "RuleSet":
        """The distinct rules of all parts. A measure that a part lacks is NaN for its rules."""
        pooled = RuleSet(*stacked_ids(parts))
        pooled.measures = {
            name: np.concatenate([part.measures.get(name, np.full(len(part), np.nan)) for part in parts])
            for name in dict.fromkeys(name for part in parts for name in part.measures)
        }
        pooled.reading = Reading.merged([part.reading for part in parts])
        tables: dict[str, uuid.UUID] = {}
        for name, table in (pair for part in parts for pair in part._measured_on.items()):
            tables[name] = table if tables.get(name, table) == table else _SEVERAL_TABLES
        pooled._measured_on = tables
        return pooled.unique()

    def as_set(self) -> "RuleSet":
        result = object.__new__(RuleSet)
        result._share(self)
        return result

    def as_list(self, default: Value, target: str | None = None) -> "RuleList":
        """A rule list: the first rule that covers a row decides, and `default` decides the rest."""
        return RuleList(self, default, target)

    def with_thens(self, thens: Sequence[Condition], choices: npt.ArrayLike) -> "RuleSet":
        """A plain set with the same IFs and no measures. Each rule's THEN is the one at its place in `choices`."""
        then_ids = len(self.vocabulary) + np.broadcast_to(np.asarray(choices, np.intp), len(self))
        result = RuleSet([*self.vocabulary, *thens], self.if_ids, then_ids[:, None])
        result.reading = self.reading
        return result.take(np.arange(len(self)))

    def distinct_ifs(self) -> "RuleSet":
        """A plain set with the first of each group of rules that share an IF."""
        return self.take(distinct_rows(self.if_ids)[0])

    def with_columns(self, **values: npt.ArrayLike) -> Self:
        result = super().with_columns(**values)
        result._measured_on = {name: table for name, table in self._measured_on.items() if name not in values}
        return result

    def with_reading(self, reading: Reading) -> Self:
        """A copy that reads new rows so. Its measures are taken to be from another table than any at hand."""
        result = copy.copy(self)
        result.reading, result._measured_on = reading, dict.fromkeys(self.measures, _SEVERAL_TABLES)
        return result

    def with_actions(self, actions: SavedActions | None) -> Self:
        result = copy.copy(self)
        result.actions = actions
        return result

    @property
    def tested(self) -> dict[str, ColumnReading]:
        """How to read each column that some IF tests."""
        return tested_columns(self.conditions_used(), self.reading)

    def new_rows(self, rows: Rows, **options: Any) -> NewRows:
        """A frame or a file, read as the training rows were. `options` are the data options of how to read."""
        return NewRows(rows, self.conditions_used(), self.reading, **options)

    def counted(self, table: Table) -> Self:
        """A copy that holds its counts on `table`, and reads new rows as that was read.

        Measures that come from counts are made afresh. Others are dropped if they were made on another table.
        """
        table = table.read_as(self.remembered)
        stale = {name for name, identity in self._measured_on.items() if identity != table.identity}
        result = copy.copy(self)
        result.training = None
        result.measures = recounted(self.measures, stale, table.coverage(self).counts(), table.target is not None)
        result._measured_on = dict.fromkeys(result.measures, table.identity)
        used = [condition.column for condition in (*self.conditions_used(), *self.conditions_used(then=True))]
        result.reading = Reading.merged([table.reading(used, self.conditions_used()), Reading(self.remembered)])
        result.vocabulary = _items_as_read(self.vocabulary, result.reading)
        return result

    def beyond(self, sample: Table) -> Self:
        """A copy for the whole that a sample came from. Counting it there remakes what follows from counts, and keeps
        the other measures of the sample."""
        result = copy.copy(self)
        result._measured_on = {name: table for name, table in self._measured_on.items() if table != sample.identity}
        result._measured_on |= dict.fromkeys(self.measures.keys() & MEASURES.keys(), sample.identity)
        return result

    def keeps_directions(self, table: Table) -> Array:
        """For each rule, whether it keeps to the table's `monotone`. If all do, a model is monotone as a whole."""
        return table.keeps_directions(self)

    def predict(self, rows: Rows, **options: Any) -> Any:
        self.refuse_to_predict()

    def predict_proba(self, rows: Rows, **options: Any) -> Any:
        self.refuse_to_predict()

    def explain(self, rows: Rows, **options: Any) -> Any:
        self.refuse_to_predict()

    def refuse_to_predict(self) -> NoReturn:
        if self.actions is not None:
            raise InputError("These are action rules, which cannot predict. Use 'plan' to see what rows should change.")
        raise InputError(
            "These rules are a plain set, with no order or default, so they cannot predict. Build a model "
            f"with a selector such as {LIST_SELECTOR!r}, or use 'match' to see which rules cover each row."
        )

    @property
    def remembered(self) -> dict[str, ColumnReading]:
        """`tested`, without what is only guessed."""
        names = {condition.column for condition in self.conditions_used()}
        return {name: saved for name, saved in self.reading.columns.items() if name in names}

    def _share(self, other: "RuleSet") -> None:
        self.vocabulary, self.if_ids, self.then_ids = other.vocabulary, other.if_ids, other.then_ids
        self._used, self.actions = other._used, other.actions
        self.measures, self.reading, self._measured_on = other.measures, other.reading, other._measured_on


def _items_as_read(vocabulary: tuple[Condition, ...], reading: Reading) -> tuple[Condition, ...]:
    """Whichever source made them, conditions on items of baskets are written as names alone, and no others are."""
    items = {name for name, column in reading.columns.items() if column.item}
    if all(each.is_item == (each.column in items and each.asks_for_true) for each in vocabulary):
        return vocabulary
    return tuple(dataclasses.replace(each, is_item=each.column in items) for each in vocabulary)


class Model(RuleSet):
    """Rules that give every row an outcome. A kind of model sets `decides`, and defines `answers` and `reasons`."""

    title: ClassVar[str]
    """What reports call this kind of model."""
    target: str | None
    classes: tuple[Value, ...]
    """Empty if it predicts a number."""
    positive: Value | None = None
    """The class that it ranks or flags rows by, if it has one."""

    def __repr__(self) -> str:
        return "\n  ".join([self._heading, *self._text_lines()])

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

    @property
    def opening_lines(self) -> list[str]:
        """With `rule_lines` and `closing_lines`, the model as text that reads back."""
        return []

    @property
    def rule_lines(self) -> list[str]:
        ifs = RuleSet.to_frame(self)["if"]
        return [f"IF {left} THEN {right}" for left, right in zip(ifs, self.outcome_texts, strict=False)]

    @property
    def closing_lines(self) -> list[str]:
        return []

    @property
    def outcome_texts(self) -> list[str]:
        """What follows each rule's THEN. A list adds what follows ELSE."""
        return [format_conditions(rule.then) for rule in self]

    @abc.abstractmethod
    def with_rules(self, rules: RuleSet) -> Self:
        """The same outcomes on as many other rules, such as these with their values spelled anew. It has no counts."""

    @abc.abstractmethod
    def answers(self, table: Table) -> pd.DataFrame:
        """For each row of a table that `new_rows` gave: `prediction`, the rules behind it, `probability_<class>`."""

    @abc.abstractmethod
    def reasons(self, answers: pd.DataFrame) -> Array:
        """For each line of `answers`, the rules behind it as text."""

    def answers_in(self, fired: "Fired") -> dict[str, Any]:
        """`answers` and `reason`, as expressions for an engine."""
        raise InputError(f"A {type(self).__name__} cannot predict in an engine. Collect the rows first.")

    def predict(self, rows: Rows, **options: Any) -> Any:
        """An array of each row's outcome. A class has the type that the labels had in training.

        A lazy frame gives another of its kind, as do the next two methods: its own columns, and then the answers.
        """
        if lazy_library(rows):
            return self._lazily(rows, options, lambda name: name != "reason")
        return np.concatenate(
            [self.answers(table)["prediction"].to_numpy() for table in self.new_rows(rows, **options)]
        )

    def predict_proba(self, rows: Rows, **options: Any) -> Any:
        """A column for each of `classes`."""
        if not self.classes:
            raise InputError(f"This model predicts the number {self.target!r}, so it gives no probabilities.")
        names = outcomes.probability_names(self.classes)
        if lazy_library(rows):
            return self._lazily(rows, options, names.__contains__)
        return np.concatenate([self.answers(table)[names].to_numpy() for table in self.new_rows(rows, **options)])

    def explain(self, rows: Rows, **options: Any) -> Any:
        """A frame with each row's `answers`, its `reason` as text, and `unfamiliar`."""
        if lazy_library(rows):
            return self._lazily(rows, options, lambda _: True)
        pieces = []
        for table in self.new_rows(rows, **options):
            answers = self.answers(table).set_axis(table.index)
            pieces.append(answers.assign(reason=self.reasons(answers), unfamiliar=self.unfamiliar(table)))
        return pd.concat(pieces, ignore_index=len(pieces) > 1)

    def unfamiliar(self, table: Table) -> Array:
        """For each row of a table that `new_rows` gave, the tested columns whose cell is unlike any in training."""
        return unfamiliar_names(table, self.tested)

    def _text_lines(self) -> list[str]:
        return [*self.opening_lines, *self.rule_lines, *self.closing_lines]

    def _lazily(self, rows: Rows, options: dict[str, Any], wanted: Callable[[str], bool]) -> Any:
        from rulekit.model.lazy import lazy_answers  # which loads Narwhals

        new_rows = self.new_rows(rows, **options)
        if new_rows.are_baskets:
            raise InputError(
                "An engine predicts for rows, and these are baskets. Collect them, or use rulekit predict."
            )
        return lazy_answers(self, new_rows, self.answers_in, wanted)

    def _share_with_thens(self, rules: RuleSet, thens: Sequence[Condition], choices: npt.ArrayLike) -> None:
        """Take on the IFs of `rules`. Their measures are kept only if their THENs already were these."""
        restated = rules.with_thens(thens, choices)
        self._share(rules if list(restated) == list(rules) else restated)

    def _fitting(self, table: Table) -> Table:
        """The table, read as this model reads, if its target is a number or has as many classes as this has."""
        if not self.classes and table.target is not None:
            table = table.with_options(numeric=True)
        if (len(table.classes) if table.numbers is None else 0) != len(self.classes):
            raise InputError(
                f"This model has {plural(len(self.classes), 'class', 'classes')}, and {table.target!r} has "
                f"{len(table.classes)} in these rows."
            )
        return table.read_as(self.remembered)

    def _restated(self, table: Table, choices: Array) -> RuleSet:
        """A plain set with the table's `thens`."""
        restated = self.with_thens(table.thens, choices)
        return self.as_set() if list(restated) == list(self) else restated

    @staticmethod
    def _counted_set(rules: RuleSet, table: Table) -> RuleSet:
        counted = table.bind(rules).counted(table)
        counted.reading = Reading.merged([counted.reading, table.reading([str(table.target)])])
        return counted


class FirstMatch(Model):
    """A model in which the first rule that covers a row decides it, and `default` decides the rest."""

    decides = "first"
    ordered = True
    default: Value

    @abc.abstractmethod
    def outcomes(self) -> pd.DataFrame:
        """For each rule, then the default, what a row that it captures is told."""

    @property
    def closing_lines(self) -> list[str]:
        return [f"ELSE {self.outcome_texts[-1]}"]

    @abc.abstractmethod
    def decided(self) -> dict[str, Array]:
        """For each rule, then the default, the figures of the training rows that it decided. Empty if not counted."""

    def to_frame(self) -> pd.DataFrame:
        """The figures of the rows that each rule decides come first. Those of all that it covers end in `_alone`."""
        frame = super().to_frame()
        alone = frame.rename(columns={name: f"{name}_alone" for name in MEASURES}).drop(columns=["if", "then"])
        decided = {name: values[:-1] for name, values in self.decided().items()}
        return pd.concat([frame[["if", "then"]].assign(**decided), alone], axis=1)

    def decide(self, rows: Rows, **options: Any) -> Array:
        """For each row, the position of the rule that captures it; `len(self)` stands for the default."""
        return np.concatenate([table.coverage(self).first() for table in self.new_rows(rows, **options)])

    def answers(self, table: Table) -> pd.DataFrame:
        return self.outcomes().iloc[table.coverage(self).first()]

    def reasons(self, answers: pd.DataFrame) -> Array:
        lines = np.array([*self.rule_lines, *self.closing_lines], object)
        return np.asarray(lines[pd.Index(self._line_names()).get_indexer(pd.Index(answers["rule"]))])

    def answers_in(self, fired: "Fired") -> dict[str, Any]:
        lines = self.outcomes().assign(reason=[*self.rule_lines, *self.closing_lines])
        return fired.looked_up(lines, fired.first())

    def _line_names(self) -> "pd.Series[Any]":
        return pd.Series([*map(str, range(1, len(self) + 1)), "default"], dtype=object)


class RuleList(FirstMatch):
    """A list of classes.

    `captured` has a row for each rule and a last one for the default: the training rows that it decided,
    by class. It is None until the list has been `counted` on a table, as every chain's result has.
    """

    title = "Rule list"

    def __init__(self, rules: RuleSet, default: Value, target: str | None = None) -> None:
        self._share(rules)
        targets = {condition.column for condition in self.conditions_used(then=True)} | {target} - {None}
        if len(targets) > 1:
            raise InputError(f"A list predicts one column, and these rules name {sorted(map(str, targets))}.")
        self.target = next(iter(targets), None)
        self.default = plain_value(default)
        self.labels = (*(rule.label for rule in self), self.default)
        """What each rule predicts, then the default."""
        self.classes = tuple(sorted(set(self.labels), key=value_order))
        self.captured: Array | None = None
        self.row_weight = 1.0
        """How much of `captured` is as much evidence as one row."""

    def _repr_html_(self) -> str:
        shown = pd.DataFrame({"if": [*self.to_frame()["if"], ""], "then": self.outcome_texts})
        shown = shown.set_axis([*range(1, len(self) + 1), "else"])
        if self.captured is not None:
            shown["captured"], shown["right"] = self.captured.sum(axis=1), self.right
        return shown.to_html()

    @property
    def else_line(self) -> str:
        """The class of the default, as the text grammar writes it."""
        then = Condition(self.target, "==", self.default) if self.target is not None else format_value(self.default)
        return f"ELSE {then}"

    @property
    def outcome_texts(self) -> list[str]:
        return [*super().outcome_texts, self.else_line.removeprefix("ELSE ")]

    def with_rules(self, rules: RuleSet) -> Self:
        return type(self)(rules, self.default, self.target)

    @property
    def label_ids(self) -> Array:
        """The position in `classes` of each of `labels`."""
        return np.array([self.classes.index(label) for label in self.labels])

    @property
    def right(self) -> Array:
        """For each rule, then the default, the training rows that it captured and got right."""
        if self.captured is None:
            raise InputError("This list has no training counts. Call its counted(table) first.")
        return np.asarray(self.captured[np.arange(len(self) + 1), self.label_ids])

    @property
    def probabilities(self) -> Array:
        """For each rule, then the default, the probability of each class for a row that it captures."""
        return outcomes.class_probabilities(self.captured, self.label_ids, len(self.classes), self.row_weight)

    def decided(self) -> dict[str, Array]:
        if self.captured is None:
            return {}
        rows, right = self.captured.sum(axis=1), self.right
        confidence = right / np.where(rows > 0, rows, np.nan)
        return {"covered": rows, "correct": right, "support": right / (rows.sum() or 1), "confidence": confidence}

    def counted(self, table: Table) -> Self:
        table = table.read_as(self.remembered)
        default = table.classes[table.class_index(self.default)]
        result = type(self)(self._counted_set(self, table), default, table.target)
        table.class_indices(result)  # refuses a rule that predicts anything but a class of the table
        result.classes, result.captured = table.classes, table.coverage(result).captured()
        result.row_weight = table.total / table.effective_rows
        return result

    def outcomes(self) -> pd.DataFrame:
        columns = {"prediction": outcomes.label_column(self.labels, self.classes), "rule": self._line_names()}
        names = outcomes.probability_names(self.classes)
        return pd.DataFrame(columns | dict(zip(names, self.probabilities.T, strict=True)))
