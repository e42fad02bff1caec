"""A model: rules, a combiner and a readout. All else follows from those, so a new kind needs only a name."""

import copy
import html
import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import numpy.typing as npt
import pandas as pd
import pydantic

from rulekit.deciding import Combiner, Line, Logistic, Lookup, Number, Operations, Readout, Softmax, SpareLevels, Vote
from rulekit.deciding.arrays import NumpyOperations
from rulekit.deciding.operations import Column
from rulekit.deciding.readouts import class_order
from rulekit.discovery.registry import Entry, current_registry
from rulekit.engines.opening import lazy_library
from rulekit.errors import InputError, listed, plural
from rulekit.model import outcomes
from rulekit.model.adverse import adverse_by_name
from rulekit.model.blocks import blocks_of
from rulekit.model.description import Description, LineCounts
from rulekit.model.familiarity import unfamiliar_columns
from rulekit.model.few_rows.ready import FewAnswers, Ready, refuse_a_mapping
from rulekit.model.new_rows import Rows, TestedCells
from rulekit.model.picked import Picked, side_by_side
from rulekit.model.reason_wording import GivenWording, wordings_of
from rulekit.model.reasons import MOST_REASONS, Reasons, reasons_for
from rulekit.model.record_text import format_points, read_record, refuse_unknown_fields, with_clause
from rulekit.model.records import Record, is_same_readout, parts_of_record, record_of_parts
from rulekit.model.sets import RuleSet
from rulekit.model.statements import reading_lines
from rulekit.reading.saved import Reading
from rulekit.rules.array import Turns
from rulekit.rules.condition import Condition
from rulekit.rules.scripts import Script
from rulekit.rules.words import format_amount, format_value
from rulekit.table.table import Table
from rulekit.values import Array, Value, value_text

# These follow from the combiner and the readout. Files, exports and figures go by those two, and would miss a change.
_DERIVED = (
    *("answers", "answers_by", "predict", "predict_one", "predict_proba", "explain", "reasons", "classes", "positive"),
    *("levels", "predictions_at", "probabilities_at", "outcomes", "probabilities", "decide"),
)
_HOW_TO_DEFINE = (
    "A kind of model sets `name`, is announced by the hook rulekit_models, and says how it decides by giving "
    "Model.__init__ a combiner and a readout from rulekit.deciding."
)


class Model(RuleSet):
    """Rules that give every row an outcome: `combine` makes a level of those that fire, and `readout` reads it.

    Only the IFs of `rules` are used. Each THEN becomes the outcome that the rule speaks for.
    """

    name: ClassVar[str]
    """The kind of model, as files name it."""
    title: ClassVar[str]
    """What reports call this kind of model. By default it is the name in words."""
    readouts: ClassVar[tuple[type[Readout], ...]] = (Lookup, Logistic, Softmax, Vote, Number)
    """Those that `from_record` can make."""
    record_schema: ClassVar[type[pydantic.BaseModel] | None] = None
    """For a bundled kind, the fields that it adds to a rules file."""
    main_columns: ClassVar[tuple[str, ...] | None] = None
    """The columns of `predict` that an export gives unless it is asked for others. None stands for all."""
    captured: Array | None = None
    """If the kind keeps them: the training rows at each level, by class."""
    adverse_reasons: Reasons | None = None
    """What `with_reasons` has set up. No file holds it."""
    row_weight = 1.0
    """How much of `captured` is as much evidence as one row."""

    def __init_subclass__(cls) -> None:
        if isinstance(vars(cls).get("name"), str) and "title" not in vars(cls):
            cls.title = cls.name.replace("-", " ").replace("_", " ").capitalize()

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        """Before a subclass's own `__init__` can fail in some way that says less."""
        if not hasattr(cls, "name") or (_bundled_base(cls) is Model and cls.answers is not Model.answers):
            raise InputError(f"{cls.__name__} is not a whole kind of model. {_HOW_TO_DEFINE}")
        return super().__new__(cls)

    def __init__(self, rules: RuleSet, target: str, combine: Combiner, readout: Readout) -> None:
        if not isinstance(target, str) or not isinstance(combine, Combiner) or not isinstance(readout, Readout):
            raise InputError("A model is made of rules, the name of its target, a Combiner and a Readout.")
        self._assemble(rules, target, combine, readout)
        self._share(self._restated(rules, self._thens_for(rules)))

    def __setattr__(self, name: str, value: Any) -> None:
        """What was made ready for single rows may rest on any attribute."""
        super().__setattr__(name, value)
        vars(self).pop("_ready", None)

    def __getstate__(self) -> dict[str, Any]:
        """A copy gets ready by itself."""
        state = vars(self).copy()
        state.pop("_ready", None)
        return state

    def _assemble(self, rules: RuleSet, target: str | None, combine: Combiner, readout: Readout) -> None:
        """As `__init__`, but the rules keep their THENs."""
        readout.check(combine, len(rules))
        self._share(rules)
        self.target, self.combine, self.readout = target, combine, readout
        self.decides, self.ordered = combine.name, combine.ordered

    @classmethod
    def examples(cls, rules: RuleSet, table: Table) -> Iterable[Self]:
        """Models of this kind on these rules, for the conformance kit. A table that it does not suit has none."""
        return ()

    # What it is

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
    def ranks(self) -> bool:
        """Whether it is made to order rows by the chance of one of two classes, and so has a cutoff to choose."""
        return self.positive is not None and len(self.classes) == 2 and self.metrics[:1] == ("auc",)

    @property
    def adverse(self) -> Value | None:
        """Of two classes, the unwanted one: by their names, or else the rarer in training, or else the positive one."""
        if len(self.classes) != 2:
            return None
        if (named := adverse_by_name(str(self.target), self.classes)) is not None:
            return named
        rows = [self.training.class_rows.get(value_text(each), 0) if self.training else 0 for each in self.classes]
        return self.positive if rows[0] == rows[1] else self.classes[rows.index(min(rows))]

    @property
    def gives_probabilities(self) -> bool:
        """False for a number, and for a model that only states classes."""
        return self.readout.gives_probabilities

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
        pushes = self.pushes
        return self._predictions_alone() if pushes is None else np.asarray(pushes.argmax(axis=1))

    @property
    def turns(self) -> Turns:
        if self.classes:
            return Turns()
        if self.combine.points is None:
            return Turns(self._predictions_alone().tolist())
        floors = () if self.readout.floor is None else (self.readout.floor,)
        return Turns(self.default_level.tolist(), self.combine.points.tolist(), floors)

    def _predictions_alone(self) -> Array:
        """Where levels are places: the prediction where each rule alone fires, and then where none does."""
        alone = np.arange(len(self)) if self.ordered else np.zeros(len(self), np.intp)
        return self.predictions_at(np.append(alone, self.default_level))

    # Levels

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

    @property
    def gives_actions(self) -> bool:
        """Whether it tells rows what is to be done, and its classes are only those that it is judged by."""
        return False

    @property
    def choices(self) -> tuple[Value, ...]:
        """What it can tell a row. Those are its classes, unless it `gives_actions`."""
        return self.classes

    def choices_at(self, levels: Array) -> Array:
        """Numbers, or positions in `choices`."""
        return self.predictions_at(levels)

    @property
    def line_outcomes(self) -> list[str | None]:
        """For a sum they are the points, which add up even where they are the same."""
        if self.combine.points is not None:
            return [*self.outcome_texts, None]
        return [*(self.outcome_texts if self.ordered else map(value_text, self._stated()))]

    def probabilities_at(self, levels: Array) -> Array:
        """[row, position in `classes`]."""
        return np.column_stack(self.readout.probability_columns(NumpyOperations(), levels.T))

    def ranks_at(self, levels: Array) -> Array:
        """What a model that `ranks` is cut by: its score if it has one, and otherwise the probability of `positive`."""
        if self.level_count is None and levels.ndim == 1:
            return levels
        return self.probabilities_at(levels)[:, self.classes.index(self.positive)]

    def margins_at(self, levels: Array) -> Array:
        """For two classes: the log odds of `classes[1]`. A scorecard shifts them, so that 0 is its cutoff."""
        chances = self.probabilities_at(levels)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(chances[:, 1]) - np.log(chances[:, 0]))

    @property
    def key_step(self) -> int | None:
        """How many neighbouring levels share a key. With 1 the keys are the levels. With None they are too, but
        there may be as many as there are rows."""
        step = self.combine.level_step()
        if step is None or step == 1:
            return step
        return None if self.readout.keys(self.default_level, step) is None else step

    def keys(self, levels: Array) -> Array:
        """Levels that are few enough to tally by, unless `key_step` is None. They give the same predictions."""
        step = self.key_step
        return levels if step is None or step == 1 else np.asarray(self.readout.keys(levels, step))

    # Answers

    def answers_by(self, operations: Operations[Column], reason: bool = False) -> dict[str, Column]:
        """The columns of `predict`, in its order, as `operations` makes them. `reason` adds that of `explain`."""
        combine, readout, level = self.combine, self.readout, self.combine.level(operations)
        columns = {"prediction": readout.prediction(operations, level, self.classes)}
        if (decision := readout.decision(operations, level)) is not None:
            columns["decision"] = decision
        columns |= combine.score_columns(level, self.classes) | combine.rule_columns(operations, self._line_names)
        names = outcomes.probability_names(self.classes)
        columns |= dict(zip(names, readout.probability_columns(operations, level), strict=True))
        if (reasons := self.adverse_reasons) is not None:
            predicted = readout.prediction(operations, level, range(len(self.classes))) if reasons.harms[1:] else None
            columns |= reasons.columns(operations, predicted)
        if reason:
            default = self.closing_lines[0] if self.ordered else ""
            columns["reason"] = combine.reason(operations, self.rule_lines, default)
        return columns

    def answers(self, table: Table) -> pd.DataFrame:
        """For each row of a table that `new_rows` gave: `prediction`, the rules behind it, `probability_<class>`."""
        answers, case_of_row = self._cases(table)
        return answers.take(np.asarray(case_of_row))

    def reasons(self, answers: pd.DataFrame) -> Array:
        """For each row of `answers`, the rules behind it as text."""
        texts = dict(zip(self._line_names, [*self.rule_lines, *self.closing_lines], strict=False))
        kinds, distinct = pd.factorize(answers["rule" if self.ordered else "rules"])
        each = ([cell] if self.ordered else cell.split() for cell in distinct)
        return np.array(["; ".join(map(texts.__getitem__, names)) for names in each], object)[kinds]

    @property
    def about_default(self) -> Mapping[str, Value]:
        """The id and the other attributes of the default."""
        return {}

    @property
    def default_name(self) -> str:
        """What `predict` calls the default."""
        return str(self.about_default.get("id", "default"))

    @property
    def _line_names(self) -> list[str]:
        """Where several rules can stand in one cell, spaces part them, so an id has _ for its own."""
        names = self.rule_names if self.ordered else ["_".join(name.split()) for name in self.rule_names]
        return [*names, self.default_name]

    def predict(self, rows: Rows, **options: Any) -> Any:
        """An array of each row's outcome. A class has the type that the labels had in training.

        A lazy frame gives another of its kind, as do the next two methods: its own columns, and then the answers.
        """
        if few := self._few_answers(rows, options):
            return few.columns.array(few.each, "prediction")
        if lazy_library(rows):
            return self._lazily(rows, options, lambda name: name != "reason")
        return self._answer_cells(rows, options, "prediction")

    def predict_proba(self, rows: Rows, **options: Any) -> Any:
        """A column for each of `classes`."""
        if not self.classes:
            raise InputError(f"This model predicts the number {self.target!r}, so it gives no probabilities.")
        names = outcomes.probability_names(self.classes)
        if few := self._few_answers(rows, options):
            return np.column_stack([few.columns.array(few.each, name) for name in names])
        if lazy_library(rows):
            return self._lazily(rows, options, names.__contains__)
        return self._answer_cells(rows, options, names)

    def explain(self, rows: Rows, **options: Any) -> Any:
        """A frame with each row's `answers`, its `reason` as text, and `unfamiliar`."""
        if few := self._few_answers(rows, options):
            return few.columns.frame(few.each, rows)
        if lazy_library(rows):
            return self._lazily(rows, options, lambda _: True)
        pieces = []
        for table in TestedCells(rows, self.conditions_used(), self.reading, **options):
            answers, case_of_row = answers_by_case(self, table)
            explained = Picked(answers.assign(reason=self.reasons(answers)), case_of_row)
            pieces.append(side_by_side([explained, unfamiliar_columns(table, self.tested)]).set_axis(table.index))
        return pd.concat(pieces, ignore_index=len(pieces) > 1)

    def predict_one(self, row: Mapping[Any, Any] | Collection[Any], /, **options: Any) -> dict[str, Any]:
        """The fields of `explain` for one row, as plain values. Many threads may call it at once.

        `row` maps the names of columns to cells. For rules about baskets, it may list the items of one.
        """
        return self._ready.scorer(self, options).answer(row)

    def unfamiliar(self, table: Table) -> Array:
        """For each row of a table that `new_rows` gave, the tested columns whose cell is unlike any in training."""
        texts, text_of_row = unfamiliar_columns(table, self.tested)
        return np.asarray(texts["unfamiliar"].to_numpy(object)[text_of_row])

    def _cases(self, table: Table) -> Picked:
        operations, case_of_row = self.combine.cases(table.coverage(self))
        return Picked(self._frame(self.answers_by(operations)), case_of_row)

    def _answer_cells(self, rows: Rows, options: dict[str, Any], names: str | list[str]) -> Array:
        tables = TestedCells(rows, self.conditions_used(), self.reading, **options)
        by_case = (answers_by_case(self, table) for table in tables)
        return np.concatenate([answers[names].to_numpy()[case_of_row] for answers, case_of_row in by_case])

    def _frame(self, columns: Mapping[str, Array]) -> pd.DataFrame:
        frame = pd.DataFrame({name: pd.Series(cells, dtype=cells.dtype) for name, cells in columns.items()})
        return frame.astype({"prediction": object}) if len(set(map(type, self.classes))) > 1 else frame

    @cached_property
    def _ready(self) -> Ready:
        return Ready()

    def _few_answers(self, rows: Rows, options: dict[str, Any]) -> FewAnswers | None:
        refuse_a_mapping(rows)
        return self._ready.answers(self, rows, options, self._example_explanation)

    def _example_explanation(self) -> pd.DataFrame:
        answers = self._frame(self.answers_by(NumpyOperations(np.zeros((1, len(self)), bool))))
        return answers.assign(reason=self.reasons(answers), unfamiliar=np.array([""], object))

    def _lazily(self, rows: Rows, options: dict[str, Any], wanted: Callable[[str], bool]) -> Any:
        from rulekit.model.lazy import lazy_answers  # which loads Narwhals

        self.check_faithful()
        new_rows = self.new_rows(rows, **options)
        if new_rows.are_baskets:
            raise InputError(
                "An engine predicts for rows, and these are baskets. Collect them, or use rulekit predict."
            )
        return lazy_answers(self, new_rows, self.answers_by, wanted)

    # The same model on other rules or rows

    def with_rules(self, rules: RuleSet) -> Self:
        """The same outcomes on as many other rules, such as these with their values spelled anew. It has no counts."""
        return self._remade(rules, str(self.target), self.combine, self.readout)

    def with_cutoff(self, cutoff: float, refer: float | None = None) -> Self:
        """A model that `ranks`, predicting `positive` from this one of `ranks_at` up, and referring from `refer` up."""
        return self._remade(self, str(self.target), self.combine, self.readout.cut_at(cutoff, refer))

    def with_reasons(self, count: int = 4, wording: GivenWording = None, adverse: Value | None = None) -> Self:
        """A card whose answers also have `reason_1` and on: the blocks that count most against each row.

        `adverse` is the outcome that they lead to: a class or, for a number, `low` or `high`.
        """
        if (pushes := self.pushes) is None:
            raise InputError(
                f"Reasons rank the blocks of a scorecard, and this {self.title.lower()} has none. "
                "It already names the rules behind each row's answer."
            )
        if isinstance(count, bool) or not isinstance(count, int) or not 1 <= count <= MOST_REASONS:
            raise InputError(f"The number of reasons must be from 1 to {MOST_REASONS}, not {count!r}.")
        result, wordings = copy.copy(self), wordings_of(list(blocks_of(self)), wording)
        adverse = self.adverse if adverse is None else adverse
        result.adverse_reasons = reasons_for(
            count, wordings, pushes, self.combine, str(self.target), self.classes, adverse
        )
        return result

    def keeping(self, positions: Sequence[int]) -> Self:
        """The same model with only these of its rules, each with its outcome. It is to be counted again."""
        record = self._plain_record()
        record["rules"] = [record["rules"][position] for position in positions]
        return self.from_record(self.take(positions), record)

    def without_repeats(self) -> Self:
        """A copy without rules that repeat an earlier one, if the kind can lose those. In a sum, each adds points."""
        return self

    def counted(self, table: Table) -> Self:
        table = self._fitting(table)
        spellings = {label: table.classes[table.class_index(label)] for label in self.classes}
        classes = table.classes if self.classes else ()
        combine = self.combine.with_class_order(class_order(self.classes, spellings, classes))
        result = self._remade(self, str(table.target), combine, self.readout.respelled(spellings, classes))
        result._share(self._counted_set(result._restated(result.as_set(), table.thens), table))
        return result

    def keeps_directions(self, table: Table) -> Array:
        if not table.directions:
            return super().keeps_directions(table)
        if not self.ordered:
            return np.asarray(super().keeps_directions(table) | self._are_in_monotone_blocks(table))
        levels = np.arange(len(self) + 1)
        if not self.classes:
            return outcomes.keeping_directions(table.ways_open_to(self), self.predictions_at(levels))
        rates = self.probabilities_at(levels)[:, self.classes.index(table.classes[1])]
        return outcomes.keeping_directions(table.ways_open_to(self), rates)

    def _are_in_monotone_blocks(self, table: Table) -> Array:
        """For each rule of a sum, whether its block tests one column, and has points that add up in its direction."""
        keeps, pushes = np.zeros(len(self), bool), self.pushes
        if pushes is None or pushes.shape[1] != 2:
            return keeps
        for block in blocks_of(self):
            if len(block.cases) == 1 and (sign := table.directions.get(block.name)):
                lower, higher = (pushes[:, self._in_order_of(table)] if self.classes else pushes)[block.positions].T
                totals = block.passes[0][block.cases[0].is_real] @ (higher - lower)
                keeps[block.positions] = (sign * np.diff(totals) >= 0).all()
        return keeps

    def speaks_for(self, table: Table) -> Array | None:
        """[rule, position in `table.thens`]: whether the rule speaks for that outcome. None if its THEN says it all.

        A line of means speaks against an outcome if it gives less of it than both the default and all rows do.
        """
        if (pushes := self.pushes) is not None:
            ways = pushes == pushes.max(axis=1, keepdims=True)
            return np.asarray(ways[:, self._in_order_of(table)] if self.classes else ways)
        if self.classes:
            return None
        *means, default = self._predictions_alone().tolist()
        usual = default, table.thens[1].value
        return np.column_stack([np.array(means) <= max(usual), np.array(means) >= min(usual)])

    def to_frame(self) -> pd.DataFrame:
        """Any points come after `then`."""
        points = self.combine.points
        if points is None:
            return super().to_frame()
        names = ["points"] if points.ndim == 1 else [f"points_{label}" for label in self.classes]
        columns = points.reshape(len(self), len(names)).T
        return outcomes.after_then(super().to_frame(), dict(zip(names, columns, strict=True)))

    def _in_order_of(self, table: Table) -> Array:
        """The positions in `classes` of the table's classes."""
        return np.argsort([table.class_index(label) for label in self.classes])

    def _remade(self, rules: RuleSet, target: str, combine: Combiner, readout: Readout) -> Self:
        result = copy.copy(self)
        Model.__init__(result, rules, target, combine, readout)
        result.training = result.adverse_reasons = None
        return result

    def _thens_for(self, rules: RuleSet) -> list[Condition]:
        if self.classes:
            return [Condition(str(self.target), "==", label) for label in self.classes]
        return outcomes.sides_of(str(self.target), self.predictions_at(self.default_level).item(), rules)

    def _restated(self, rules: RuleSet, thens: Sequence[Condition]) -> RuleSet:
        """`rules`, each with the one of `thens` that it speaks for. They are for each class, or for low and high."""
        if (pushes := self.pushes) is not None:
            return self._with_thens(rules, thens, pushes.argmax(axis=1))
        alone = self._predictions_alone()[:-1]
        return self._with_thens(rules, thens, alone if self.classes else alone > thens[0].value)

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
                f"{len(table.classes)} in these rows. A chain counts it on rows that have just its classes. "
                "To measure a saved model on any rows, use audit, or evaluate with --model."
            )
        return table.read_as(self.remembered)

    @staticmethod
    def _counted_set(rules: RuleSet, table: Table) -> RuleSet:
        counted = table.bind(rules).counted(table)
        counted.reading = Reading.merged([counted.reading, table.reading([str(table.target)])])
        return counted

    # Its record

    def to_record(self) -> Record:
        """The fields that it adds to a rules file. Under `rules` is a mapping for each rule."""
        return record_of_parts(self.combine, self.readout, len(self))

    @classmethod
    def from_record(cls, rules: RuleSet, record: Record) -> Self:
        """The model that `to_record` gave this for. The record also has `target` and `decides`."""
        if not isinstance(record.get("target"), str):
            raise InputError('"target" is required.')
        model = cls.__new__(cls)  # whose own `__init__` may take other arguments
        Model.__init__(model, rules, record["target"], *parts_of_record(record, cls.readouts))
        return model

    # Its text

    def __repr__(self) -> str:
        """How it decides. `str` adds the counts and the readings, and so reads back."""
        return "\n  ".join([self._heading, *self.opening_lines, *self.rule_lines, *self.closing_lines])

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

    @property
    def opening_lines(self) -> list[str]:
        """What comes before the rules. For a sum, the last of them is its BASE."""
        record = {"decides": self.decides} | {name: each for name, each in self.to_record().items() if name != "rules"}
        opening, level = f"TARGET {format_value(str(self.target))}", self.default_level
        if self.combine.points is not None:
            return [opening + with_clause(record, base=level[0].tolist()), f"BASE {self._stated_texts()[0]}"]
        if not self.ordered:
            return [opening + with_clause(record)]
        return [opening + with_clause({name: each for name, each in record.items() if not name.startswith("default")})]

    @property
    def outcome_texts(self) -> list[str]:
        """What follows each rule's THEN. A list adds what follows ELSE."""
        record, texts, stated = self.to_record(), self._stated_texts(), self._stated()
        entries = record.get("rules") or [{}] * len(self)
        if self.combine.points is not None:
            return [
                text + with_clause(own, points=each)
                for text, own, each in zip(texts[1:], entries, stated[1:], strict=True)
            ]
        of_rules = [
            text + with_clause(own, value=each) for text, own, each in zip(texts, entries, stated, strict=False)
        ]
        if not self.ordered:
            return of_rules
        of_default = {name: each for name, each in record.items() if name.startswith("default")}
        return [*of_rules, texts[-1] + with_clause(of_default, default=stated[-1])]

    @property
    def rule_lines(self) -> list[str]:
        return self._with_ids(self._side_texts(self.if_ids), self.outcome_texts)

    @property
    def closing_lines(self) -> list[str]:
        """What comes after the rules. For a list, the first of them is its ELSE."""
        return [f"ELSE {self.outcome_texts[-1]}"] if self.ordered else []

    def lines(self) -> list[Line]:
        """Each rule, after the base or before the default. With `preamble` and `postscript`, they are its text."""
        ifs, thens, texts, names = self._side_texts(self.if_ids), self.outcome_texts, self.rule_lines, self.rule_names
        lines = [Line(names[place], place, ifs[place], thens[place], texts[place]) for place in range(len(self))]
        if self.ordered:
            return [*lines, Line("default", None, None, thens[-1], self.closing_lines[0])]
        if self.combine.has_default:
            return lines
        base = self.opening_lines[-1]
        return [Line("base", None, None, base.removeprefix("BASE "), base), *lines]

    @property
    def preamble(self) -> list[str]:
        """The text before `lines`. A plugin's kind starts by naming itself and its distribution."""
        own = self.opening_lines if self.combine.has_default else self.opening_lines[:-1]
        entry = self.announced()
        if entry is not None and entry.is_bundled:
            return own
        return [f"MODEL {self.name}" + ("" if entry is None else f" FROM {entry.provider}"), *own]

    def reading_lines(self, brief: bool = False) -> list[str]:
        return reading_lines(self.reading, self.conditions_used(), brief, self.target)

    @property
    def postscript(self) -> list[str]:
        """The text after `lines`, with the brief `reading_lines`."""
        return [*self._footing(), *self.reading_lines(brief=True)]

    @property
    def whole_postscript(self) -> list[str]:
        """The same with all that is known of each rule and column, so that unfamiliar cells are noticed too."""
        return [*self._footing(), *self.about_lines, *self.reading_lines()]

    def describe(self, counts: LineCounts, usual: Description) -> Description:
        """What reports say of it. `usual` suits any model, and a kind replaces what it can say better."""
        return usual

    @classmethod
    def recognises(cls, script: Script) -> bool:
        """For a bundled kind: whether a text that names no kind is of this one."""
        return False

    @classmethod
    def from_text(cls, script: Script) -> Self:
        """The model of a text, from which the lines of MODEL, READ and DATA have been taken."""
        text = read_record(script)
        model = cls.from_record(RuleSet.from_rules(text.rules), dict(text.record))
        refuse_unknown_fields(text.record, model.to_record(), vars(model.readout))
        for line, written, meant in zip(model.lines(), text.outcomes, model._stated(), strict=False):
            if isinstance(meant, list):
                written = [written.get(label, 0) if isinstance(written, dict) else written for label in model.classes]
            if written != meant and (not isinstance(meant, list) or not np.allclose(written, meant)):
                raise InputError(f"an outcome disagrees with the model's fields, by which it would be: {line.text}")
        return model

    def _footing(self) -> list[str]:
        return self.closing_lines[1:] if self.ordered else self.closing_lines

    def _text_lines(self) -> list[str]:
        return [*self.preamble, *(line.text for line in self.lines()), *self.whole_postscript]

    def _stated(self) -> list[Any]:
        """The base and each rule's points; or each rule's prediction and then the default."""
        if self.combine.points is not None:
            return [*self.default_level.tolist(), *self.combine.points.tolist()]
        alone = self._predictions_alone().tolist()
        return [self.classes[place] for place in alone] if self.classes else list(alone)

    def _stated_texts(self) -> list[str]:
        if self.combine.points is not None:
            return format_points(np.concatenate([self.default_level, self.combine.points]), self.classes)
        if self.classes:
            return [str(Condition(str(self.target), "==", label)) for label in self._stated()]
        return list(map(format_amount, self._stated()))

    # Whether it is what its file would say

    @classmethod
    def announced(cls) -> Entry | None:
        """Its kind and the distribution of that, if a hook announces it."""
        return current_registry().announcing(cls._kind(), "model")

    @classmethod
    def _kind(cls) -> type[Self]:
        """A subclass with no name of its own is saved as the class that it has its name from."""
        return next(each for each in cls.__mro__ if "name" in vars(each))

    def check_faithful(self) -> None:
        """Refuse a model whose own answers would differ from those of its files, its exports and its figures."""
        own = type(self).__name__
        if not vars(self).keys() >= {"if_ids", "target", "combine", "readout"}:
            raise InputError(f"{own} was not made by Model.__init__. {_HOW_TO_DEFINE}")
        added = [self, *(each for each in type(self).__mro__ if each.__module__.rpartition(".")[0] != __package__)]
        for name in _DERIVED:
            if hasattr(_bundled_base(type(self)), name) and any(name in vars(each) for each in added):
                raise InputError(
                    f"{own} has its own `{name}`, which its files, exports and figures would all ignore. "
                    f"{_HOW_TO_DEFINE}"
                )
        if type(self) is not self._kind() and (change := self._change_by(self._through_record)):
            raise InputError(f"{own} would be saved as a {self._kind().__name__}, and {change} {_HOW_TO_DEFINE}")

    def check_reloads(self) -> None:
        """`check_faithful`, and refuse a model that would not come back the same from its record and its text."""
        self.check_faithful()
        entry = self.announced()
        if entry is None:
            raise InputError(
                f"The kind of model {self.name!r} could not be loaded back, since no plugin announces it. Yield "
                f"{self._kind().__name__} from the hook rulekit_models, or in a script give it to Registry.register."
            )
        routes = {"to_record and from_record": self._through_record, "its text and from_text": self._through_text}
        for what, route in () if entry.is_bundled else routes.items():
            if change := self._change_by(route):
                raise InputError(f"The kind of model {self.name!r} could not be loaded back: {change} Define {what}.")

    def _plain_record(self) -> Record:
        """As `from_record` gets it from a file."""
        record: Record = json.loads(json.dumps(self.to_record(), allow_nan=False))
        record = {"rules": [{} for _ in range(len(self))], "target": self.target, "decides": self.decides} | record
        for entry in record["rules"]:
            entry["then"] = []
        return record

    def _through_record(self) -> "Model":
        return self._kind().from_record(self.as_set(), self._plain_record())

    def _through_text(self) -> "Model":
        script = Script("\n".join([*self.preamble[1:], *(line.text for line in self.lines()), *self._footing()]))
        model = self._kind().from_text(script)
        script.finish()
        return model

    def _change_by(self, route: Callable[[], "Model"]) -> str | None:
        """How the model that comes back differs, as the end of a sentence."""
        try:
            again = route()
            parts = {
                "rules": [rule.conditions for rule in again] == [rule.conditions for rule in self],
                "target": again.target == self.target,
                "combiner": again.combine == self.combine,
                "readout": is_same_readout(again.readout, self.readout),
            }
        except Exception as error:  # a plugin's own code
            return f"reading it fails with {type(error).__name__}: {str(error).rstrip('.')}."
        if changed := [part for part, is_same in parts.items() if not is_same]:
            return f"its {listed(changed)} would change."
        lost = sorted(name for name in vars(self) if not hasattr(again, name) and not hasattr(type(self), name))
        return f"it would lose {listed(map(repr, lost))}." if lost and type(self) is self._kind() else None


def answers_by_case(model: Model, table: Table) -> Picked:
    """`Model.answers`, once for each group of rows that must get the same."""
    has_own_answers = type(model).answers is not Model.answers
    return Picked(model.answers(table), np.arange(len(table))) if has_own_answers else model._cases(table)


def _bundled_base(kind: type) -> type:
    return next(each for each in kind.__mro__ if each.__module__.rpartition(".")[0] == __package__)
