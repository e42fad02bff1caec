"""What every form of policy is read into, with all its faults, and what a form is told to change."""

import abc
import functools
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pydantic
from pydantic import Field

from rulekit.errors import InputError, did_you_mean, plural
from rulekit.model.policies import Action, Policy
from rulekit.model.sets import Hit, RuleSet
from rulekit.options import Many
from rulekit.reading.options import spelled_as_in
from rulekit.rules.array import by_attribute
from rulekit.rules.condition import Condition, format_conditions
from rulekit.rules.formulas import Way, stored_names
from rulekit.rules.rule import Rule
from rulekit.values import Value


class PolicyOptions(pydantic.BaseModel):
    """What a file may leave in doubt."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    dialect: str | None = Field(
        None, description="For SQL, its sqlglot dialect, such as mysql. By default, the file's own quoting shows it."
    )
    sheet: str | None = Field(None, description="The sheet of a workbook. By default the first that holds a policy.")
    encoding: str | None = Field(None, description="That of a policy in a text file that is not Unicode: cp1252.")
    id: str | None = Field(None, description="The header of a sheet's ids, if it is not a usual one.")
    condition: str | None = Field(None, description="The same for its conditions.")
    action: str | None = Field(
        None, description="The same for its actions. Of several CASEs, or several tables in DMN, the one to read."
    )
    priority: str | None = Field(None, description="The same for its priorities, of which the lowest comes first.")
    enabled: str | None = Field(None, description="The same for the column that switches rules on and off.")
    inputs: Many[str] = Field(
        (), description="The headers of a decision table's inputs, if its cells do not show them."
    )


class Entry(NamedTuple):
    """A rule of a policy or, with no `conditions`, its default."""

    conditions: Way | None
    action: Action
    attributes: Mapping[str, Value]
    """With its `id`, if it has one."""
    at: int = -1
    """Where it stands in its file, in the form's own terms."""
    line: int | None = None


class Step(NamedTuple):
    """A line of the policy that is to be written. Whatever is the same in `new` is equal to that of `old`."""

    old: Entry | None
    new: Entry
    is_in_place: bool
    """Whether it stays where `old` is."""


@dataclass(frozen=True)
class Changes:
    """`steps` are in the order of deciding. An entry that none has as its `old` is dropped."""

    steps: Sequence[Step]
    fit: Callable[[Way], Way]
    """Spells conditions that were read as the new ones are spelled."""

    def arranged(self, places: Sequence[int], entries: Sequence[Entry]) -> list[int | Step]:
        """All `places` of a file, in order, with steps for those of its `entries`.

        A step that is not in place follows the one that decides just before it. Failing that, it comes first.
        """
        own = {entry.at for entry in entries}
        runs: dict[int, list[Step]] = {}
        run: list[Step] = []
        for step in self.steps:
            if step.is_in_place and step.old is not None:
                run = runs[step.old.at] = [] if runs else run
            run.append(step)
        if not runs:
            start = next((index for index, at in enumerate(places) if at in own), len(places))
            return [*places[:start], *run, *(at for at in places[start:] if at not in own)]
        return [each for at in places for each in (runs.get(at, ()) if at in own else [at])]


@dataclass
class Draft:
    """A form fills this in, and goes on after a fault."""

    entries: list[Entry] = field(default_factory=list)
    """In the order of deciding."""
    decision: str = "action"
    outputs: Sequence[str] = ()
    hit: Hit = "first"
    declared: list[Way] = field(default_factory=list)
    whole: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    """These four are as in `Promises`."""
    notes: list[str] = field(default_factory=list)
    faults: list[tuple[int | None, str]] = field(default_factory=list)
    faulty_actions: list[Action] = field(default_factory=list)
    """Those of the rules whose conditions could not be read."""

    def fault(self, line: int | None, name: Value | None, problem: object) -> None:
        """`name` is the rule's id, if it has one."""
        place = f"line {line}" if name is None else f"{name}" + (f", on line {line}" if line else "")
        self.faults.append((line, f"{place}: {problem}"))

    def check(self, names: Collection[str] | None, test: Callable[[Condition], object] | None = None) -> None:
        """Refuse it with all its faults. `names` are the rows' columns, and `test` refuses what does not suit them."""

        @functools.cache
        def problem_with(condition: Condition) -> str | None:
            try:
                for name in stored_names([condition.column]):
                    check_name(name)
                if test is not None:
                    test(condition)
            except InputError as error:
                return str(error)
            return None

        hint = functools.cache(lambda name: did_you_mean(name, names or ()))

        def check_name(name: str) -> None:
            if names is not None and spelled_as_in(names, name) not in names:
                raise InputError(f"the rows have no column {name!r}.{hint(name)}")

        uses = Counter(entry.attributes.get("id") for entry in self.entries)
        for place, entry in enumerate(self.entries, 1):
            own = entry.attributes.get("id")
            problems = dict.fromkeys(filter(None, map(problem_with, entry.conditions or ())))
            if own is not None and uses[own] > 1:
                problems["another rule has the same id."] = None
            if entry.conditions is None and place < len(self.entries):
                problems["this is the default, and rules follow it. Put it last."] = None
            for problem in problems:
                self.fault(entry.line, own, problem)
        if self.faults:
            texts = dict.fromkeys(text for _, text in sorted(self.faults, key=lambda fault: fault[0] or 0))
            raise InputError("\n  ".join([f"nothing was read, because of {plural(len(texts), 'fault')}.", *texts]))
        if not self.entries:
            raise InputError("it has no rule.")

    @property
    def rules(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.conditions is not None]

    def ifs(self) -> RuleSet:
        """The rules with their attributes, and with THENs that say nothing yet."""
        then = Condition(self.decision, "is present")
        rules = RuleSet.from_rules(Rule(entry.conditions or (), then) for entry in self.rules)
        return rules.with_attributes(by_attribute([entry.attributes for entry in self.rules]))

    def policy(self) -> Policy:
        default = next((entry for entry in self.entries if entry.conditions is None), Entry(None, None, {}))
        fields = {"decision": self.decision, "outputs": self.outputs, "hit": self.hit, "whole": self.whole}
        fields |= {"declared": list(map(format_conditions, self.declared)), "inputs": list(map(str, self.inputs))}
        actions = [entry.action for entry in self.rules]
        return Policy(self.ifs(), actions, default.action, about_default=default.attributes, **fields)


class Form(abc.ABC):
    """One file. `names` are the columns of the rows that it is for, if they are known."""

    def __init__(self, content: bytes, options: PolicyOptions, names: Collection[str] | None) -> None:
        self.content, self.options, self.draft = content, options, Draft()
        self.names: Collection[str] | None = None if names is None else dict.fromkeys(names)

    def model(self) -> RuleSet:
        """Once the draft has been checked."""
        return self.draft.policy()

    @abc.abstractmethod
    def rewritten(self, changes: Changes) -> bytes:
        """The file with these changes, and no others."""
