"""A plain set of rules, a model, and the list: the model in which the first rule that covers a row decides.

They share a module because a set can become a list, and a list is a set. Other kinds of model have their own.
"""

import abc
import copy
import dataclasses
import html
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
import numpy.typing as npt
import pandas as pd

from rulekit.deciding import Combiner, FirstRule, Line, Lookup, Operations, Readout, SpareLevels
from rulekit.deciding.arrays import KnownFirst, NumpyOperations
from rulekit.deciding.operations import Column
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

_SEVERAL_TABLES = uuid.UUID(int=0)


class RuleSet(RuleArray["RuleSet"]):
    """Rules with no order of precedence. `reading` says how their columns were read, once they have been counted."""

    decides: str | None = None
    """How a model comes to an outcome. A plain set does not."""
    ordered = False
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
    """Rules that give every row an outcome: `combine` makes a level of those that fire, and `readout` reads it."""

    name: ClassVar[str]
    """The kind of model, as files name it."""
    title: ClassVar[str]
    """What reports call this kind of model."""
    main_columns: ClassVar[tuple[str, ...] | None] = None
    """The columns of `predict` that an export gives unless it is asked for others. None stands for all."""
    captured: Array | None = None
    """If the kind keeps them: the training rows at each level, by class."""
    row_weight = 1.0
    """How much of `captured` is as much evidence as one row."""

    def __init__(self, rules: RuleSet, target: str | None, combine: Combiner, readout: Readout) -> None:
        readout.check(combine, len(rules))
        self._share(rules)
        self.target, self.combine, self.readout = target, combine, readout
        self.decides, self.ordered = combine.name, combine.ordered

    @property
    def classes(self) -> tuple[Value, ...]:
        """Empty if it predicts a number."""
        return tuple(self.readout.classes)

    @property
    def positive(self) -> Value | None:
        """The class that it ranks or flags rows by, if it has one."""
        return self.readout.positive

    @property
    def metrics(self) -> tuple[str, ...]:
        """The names of the metrics that such a model is made for, the leading one first."""
        if not self.classes:
            return "r2", "mean_absolute_error"
        return ("accuracy",) if self.positive is None else ("auc",)

    @property
    def gives_probabilities(self) -> bool:
        """False for a number, and for a model that only states classes."""
        return self.readout.gives_probabilities

    def levels(self, table: Table) -> Array:
        """Each row's level, as [row] or [row, class]."""
        return self.combine.levels(table.coverage(self))

    def spare_levels(self, table: Table, levels: Array) -> SpareLevels:
        """What the `levels` of the table's rows would be without each rule."""
        return self.combine.spare_levels(table.coverage(self), levels)

    @property
    def default_level(self) -> Array:
        """The levels of one row on which no rule fires."""
        return self.combine.default_level(len(self))

    @property
    def level_count(self) -> int | None:
        """How many levels there are, counting from 0, or None if levels are scores."""
        return self.combine.level_count(len(self))

    def predictions_at(self, levels: Array) -> Array:
        """Numbers, or positions in `classes`."""
        return self.readout.prediction(NumpyOperations(), levels.T, range(len(self.classes)))

    def probabilities_at(self, levels: Array) -> Array:
        """[row, position in `classes`]."""
        return np.column_stack(self.readout.probability_columns(NumpyOperations(), levels.T))

    @property
    def key_step(self) -> int | None:
        """How many neighbouring levels share a key. With 1 the keys are the levels. With None they are too, but
        there may be as many as there are rows."""
        step = self.combine.level_step()
        return step if step in (None, 1) or self.readout.keys(self.default_level, step) is not None else None

    def keys(self, levels: Array) -> Array:
        """Levels that are few enough to tally by, unless `key_step` is None. They give the same predictions."""
        step = self.key_step
        return levels if step is None or step == 1 else np.asarray(self.readout.keys(levels, step))

    @property
    def pushes(self) -> Array | None:
        """[rule, class]: how far each rule pushes a score towards each class, or for a number downwards and then
        upwards. None if the rules do not add up."""
        return None if self.combine.points is None else self.readout.pushes(self.combine.points)

    @property
    def subjects(self) -> Array:
        """For each rule, and then any default: the position in `classes` of the class that its figures are about.
        That is the positive class, or else the one that it speaks for."""
        if self.positive is not None:
            return np.full(len(self) + self.combine.has_default, self.classes.index(self.positive))
        return self._leanings()

    def _leanings(self) -> Array:
        """For each rule, and then any default: the position of the class that it speaks for, or its number."""
        if (pushes := self.pushes) is not None:
            return np.asarray(pushes.argmax(axis=1))
        alone = np.arange(len(self)) if self.ordered else np.zeros(len(self), np.intp)
        return self.predictions_at(np.append(alone, self.default_level))

    def lines(self) -> list[Line]:
        """Each rule, after the base or before the default. With `preamble` and `postscript`, they are its text."""
        ifs, outcomes, texts = RuleSet.to_frame(self)["if"], self.outcome_texts, self.rule_lines
        lines = [Line(str(place + 1), place, ifs[place], outcomes[place], texts[place]) for place in range(len(self))]
        if self.ordered:
            return [*lines, Line("default", None, None, outcomes[-1], self.closing_lines[0])]
        if self.combine.has_default:
            return lines
        base = self.opening_lines[-1]
        return [Line("base", None, None, base.removeprefix("BASE "), base), *lines]

    @property
    def preamble(self) -> list[str]:
        """The text before `lines`."""
        return self.opening_lines if self.combine.has_default else self.opening_lines[:-1]

    @property
    def postscript(self) -> list[str]:
        """The text after `lines`."""
        return self.closing_lines[1:] if self.ordered else self.closing_lines

    def check_faithful(self) -> None:
        """Refuse a model that files, exports and figures would take for another."""
        for method in ("answers", "predict", "predict_proba", "explain", "levels", "predictions_at"):
            if getattr(type(self), method) is not getattr(Model, method):
                raise InputError(f"{type(self).__name__} has its own {method!r}, which no file or export can hold.")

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

    def answers_by(self, operations: Operations[Column], reason: bool = False) -> dict[str, Column]:
        """The columns of `predict`, in its order, as `operations` makes them. `reason` adds that of `explain`."""
        combine, readout, level = self.combine, self.readout, self.combine.level(operations)
        columns = {"prediction": readout.prediction(operations, level, self.classes)}
        columns |= combine.score_columns(level, self.classes) | combine.rule_columns(operations, len(self))
        names = outcomes.probability_names(self.classes)
        columns |= dict(zip(names, readout.probability_columns(operations, level), strict=True))
        if reason:
            default = self.closing_lines[0] if self.ordered else ""
            columns["reason"] = combine.reason(operations, self.rule_lines, default)
        return columns

    def answers(self, table: Table) -> pd.DataFrame:
        """For each row of a table that `new_rows` gave: `prediction`, the rules behind it, `probability_<class>`."""
        operations, case_of_row = self.combine.cases(table.coverage(self))
        return self._frame(self.answers_by(operations)).iloc[case_of_row]

    def reasons(self, answers: pd.DataFrame) -> Array:
        """For each row of `answers`, the rules behind it as text."""
        default = self.closing_lines[:1] if self.ordered else []
        texts = dict(zip([*map(str, range(1, len(self) + 1)), "default"], [*self.rule_lines, *default], strict=False))
        kinds, distinct = pd.factorize(answers["rule" if self.ordered else "rules"])
        return np.array(["; ".join(texts[name] for name in names.split()) for names in distinct], object)[kinds]

    def _frame(self, columns: Mapping[str, Array]) -> pd.DataFrame:
        frame = pd.DataFrame({name: pd.Series(cells, dtype=cells.dtype) for name, cells in columns.items()})
        return frame.astype({"prediction": object}) if len(set(map(type, self.classes))) > 1 else frame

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
        return lazy_answers(self, new_rows, self.answers_by, wanted)

    @staticmethod
    def _with_thens(rules: RuleSet, thens: Sequence[Condition], choices: npt.ArrayLike) -> RuleSet:
        """The IFs of `rules`. Their measures are kept only if their THENs already were these."""
        restated = rules.with_thens(thens, choices)
        return rules if list(restated) == list(rules) else restated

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

    default: Value

    def outcomes(self) -> pd.DataFrame:
        """For each rule, then the default, what a row that it captures is told."""
        return self._frame(self.answers_by(KnownFirst(len(self))))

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


class RuleList(FirstMatch):
    """A list of classes.

    `captured` has a row for each rule and a last one for the default: the training rows that it decided,
    by class. It is None until the list has been `counted` on a table, as every chain's result has.
    """

    name = "rule-list"
    title = "Rule list"
    main_columns: ClassVar[tuple[str, ...] | None] = ("prediction",)

    def __init__(self, rules: RuleSet, default: Value, target: str | None = None) -> None:
        targets = {condition.column for condition in rules.conditions_used(then=True)} | {target} - {None}
        if len(targets) > 1:
            raise InputError(f"A list predicts one column, and these rules name {sorted(map(str, targets))}.")
        self.default = plain_value(default)
        self.labels = (*(rule.label for rule in rules), self.default)
        """What each rule predicts, then the default."""
        readout = Lookup(self.labels, sorted(set(self.labels), key=value_order))
        super().__init__(rules, next(iter(targets), None), FirstRule(), readout)

    def take_counts(self, classes: Sequence[Value], captured: Array | None, row_weight: float) -> None:
        self.captured, self.row_weight = captured, row_weight
        self.readout = outcomes.smoothed_lookup(self.labels, classes, captured, row_weight)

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
        return self.probabilities_at(np.arange(len(self) + 1))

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
        result.take_counts(table.classes, table.coverage(result).captured(), table.total / table.effective_rows)
        return result
