"""The three kinds of component, which plugins extend."""

import abc
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
import pydantic

from rulekit.document import Document, Section
from rulekit.errors import InputError
from rulekit.host.component import Component
from rulekit.host.context import Context, Purpose
from rulekit.host.run import Run
from rulekit.host.stage import Stage
from rulekit.model.actions import Planner
from rulekit.model.models import Model
from rulekit.model.sets import RuleSet
from rulekit.options import ClassWeight
from rulekit.table.table import Table
from rulekit.values import Array, Value


class CommonOptions(NamedTuple):
    """The options of a stage that the host also acts on. Each is None unless the stage has it, and it is set."""

    positive: Value | None = None
    value: str | None = None
    pinned: Path | RuleSet | None = None
    class_weight: ClassWeight | None = None


class RuleStep(Component):
    """What sources and selectors share."""

    honours_weights: ClassVar[bool] = False
    """It counts rows by `table.weights`. Without this, the host refuses weights and counts."""
    honours_monotone: ClassVar[bool] = False
    """Its result keeps to `table.directions`. Without this, the host refuses the option `monotone`."""
    takes_numbers: ClassVar[bool] = False
    """It works on a target that is a number. Without this, the host refuses one."""
    takes_many_classes: ClassVar[bool] = True
    """It works on more than two classes. Without this, the host refuses them."""
    takes_positive: ClassVar[bool] = False
    """It asks `table.positive_index()`, and so follows the data option `positive`."""

    def common_options(self) -> CommonOptions:
        """By default, its fields of those names."""
        return CommonOptions(**{name: given for name, given in self if name in CommonOptions._fields})

    def takes_sample_weights(self) -> bool:
        """Whether a sample may keep rare classes whole, and weigh other rows by the many that each stands for."""
        return self.honours_weights

    def report_sections(self, run: Run, stage: Stage) -> Iterable[Section]:
        """What reports should add for this stage. Later stages may have changed `run.rules` since."""
        return ()

    @classmethod
    def rehearse(cls, rules: RuleSet, table: Table, context: Context) -> None:
        """Call its kernels, so that they are compiled. While a run compiles, another process calls this.

        The table is small and made up, with two classes.
        """

    @classmethod
    def rehearses(cls) -> bool:
        """Whether it defines `rehearse`."""
        return next(base for base in cls.__mro__ if "rehearse" in vars(base)) is not RuleStep


class Source(RuleStep):
    """Makes rules from a table."""

    kind: ClassVar[str] = "source"
    gives_written_rules: ClassVar[bool] = False
    """Its THENs are someone's own statements, so the host lets no selector turn them round."""

    def is_given_rules(self) -> bool:
        """Whether its options hold a file or an object, such as rules or a model that were made beforehand."""
        return bool(self.input_paths() or self.saved_options()[1])

    @abc.abstractmethod
    def generate(self, table: Table, context: Context) -> RuleSet: ...

    def keeps_limits(self, rules: RuleSet, table: Table) -> Array:
        """For each rule, whether it keeps to this source's limits on a table. It may use nothing but sums."""
        return np.ones(len(rules), bool)

    def generate_for_whole(self, sample: Table, whole: Table, context: Context) -> RuleSet:
        """Rules from a sample that keep to this source's limits on the whole."""
        rules = self.generate(sample, context)
        keeps = self.keeps_limits(rules, whole)
        return rules if keeps.all() else rules.take(keeps)


class Selector(RuleStep):
    """Keeps, drops, orders and annotates the rules that it is given."""

    kind: ClassVar[str] = "selector"
    gives_list: ClassVar[bool] = False
    """The result is a list: a `RuleList` or, for a number, a `MeanList`."""
    gives_model: ClassVar[bool] = False
    """The result is some other `Model`."""
    keeps_model: ClassVar[bool] = False
    """It is given a model as it stands, and gives back one of the same kind. Other selectors get only the rules."""
    purpose: ClassVar[Purpose | None] = None
    """What it wants rules for. Sources see this as `context.purpose`."""
    rounds_thresholds: ClassVar[bool] = False
    """It makes the candidates' thresholds round. Sources see this as `context.may_be_rough`."""
    restates_then: ClassVar[bool] = False
    """It goes by each rule's IF alone, and the result has THENs of its own."""
    rewrites: ClassVar[bool] = False
    """The result may hold more general forms of the given rules."""
    tests_itself: ClassVar[bool] = False
    """Its figures are already tested against chance, so `rulekit run` does not validate unasked."""

    @abc.abstractmethod
    def select(self, rules: RuleSet, table: Table, context: Context) -> RuleSet: ...

    def select_for_whole(self, rules: RuleSet, sample: Table, whole: Table, context: Context) -> RuleSet:
        """Where the search is on a sample. A selector overrides this to make its limits and figures those of the whole.
        Otherwise reports say that its columns, facts and sections are of the sample."""
        return self.select(rules, sample, context)

    def incumbent(self, table: Table) -> Model | None:
        """The model that the result is an edit of, if any. Validation measures it too, on the same unseen rows."""
        return None

    def focus(self) -> Sequence[str]:
        """For the purpose `actions`, the columns that can change. Sources see these as `context.focus`."""
        return ()

    @classmethod
    def planner(cls, rules: RuleSet) -> Planner:
        """For rules whose `actions` this selector saved."""
        raise InputError(f"{cls.name} cannot plan.")

    def builds_list(self) -> bool:
        """`gives_list`, for these options. Override it if an option decides."""
        return self.gives_list

    def builds_model(self) -> bool:
        """Whether the result can predict."""
        return self.gives_model or self.builds_list()


class Reporter(Component):
    """Turns a result into content, which the host writes. It defines `report`, `draw` or both."""

    kind: ClassVar[str] = "reporter"
    suffixes: ClassVar[tuple[str, ...]] = ()
    """The file suffixes, such as `.txt`, for which `--out` picks this reporter."""
    content_type: ClassVar[type] = str
    """`str` or `bytes`."""
    needs_list: ClassVar[bool] = False
    needs_artifacts: ClassVar[tuple[str, ...]] = ()
    """What some stage must declare in `gives_artifacts`."""

    path: Path | None = pydantic.Field(None, description="The file to write. By default, standard output.")

    def check_rules(self, rules: RuleSet) -> None:
        """Raise `InputError` for rules that this format cannot hold. By default it holds any."""

    def report(self, run: Run) -> str | bytes | Iterable[str] | Iterable[bytes]:
        """The content for a run, whole or in chunks. By default it is the run's document, drawn."""
        return self.draw(run.document)

    def draw(self, document: Document) -> str | bytes | Iterable[str] | Iterable[bytes]:
        """The content for any result. Only a reporter that defines this can write an evaluation or an audit."""
        raise InputError("this reporter writes only the rules of a run.")

    @classmethod
    def writes(cls) -> bool:
        """Whether it defines `report` or `draw`, as it must."""
        return cls.report is not Reporter.report or cls.draws()

    @classmethod
    def draws(cls) -> bool:
        """Whether it defines `draw`."""
        return cls.draw is not Reporter.draw

    def input_paths(self) -> dict[str, Path]:
        return {option: path for option, path in super().input_paths().items() if option != "path"}
