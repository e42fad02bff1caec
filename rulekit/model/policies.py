"""The policy: a list that people wrote, whose outcomes are actions such as REFER, and not the classes of a target."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
import pydantic
from pydantic import Field, StrictStr

from rulekit.deciding import FirstRule, Lookup, Operations
from rulekit.deciding.operations import Column
from rulekit.errors import InputError, did_you_mean
from rulekit.model import outcomes
from rulekit.model.adopting import with_idle_thens
from rulekit.model.description import Description, LineCounts
from rulekit.model.lists import FirstMatch
from rulekit.model.models import Model
from rulekit.model.new_rows import Rows, with_exact_text
from rulekit.model.policy_description import NO_ACTION, described
from rulekit.model.record_text import with_clause
from rulekit.model.records import Record, SavedCounts, SavedNumber, SavedValue, by_rule, validated
from rulekit.model.sets import Hit, Promises, RuleSet
from rulekit.model.statements import about_line, reading_lines
from rulekit.reading.saved import Reading
from rulekit.rules.condition import Condition
from rulekit.rules.parser import parse_conditions
from rulekit.rules.scripts import BARE_WORD, Script, Statement, format_datum
from rulekit.rules.words import format_id, format_value
from rulekit.table.counting import Summand
from rulekit.table.table import Table
from rulekit.values import Array, Value, plain_value, value_order, value_text

Action: TypeAlias = Value | None


class Judging(pydantic.BaseModel, frozen=True, extra="forbid"):
    """How a policy is set against a target. With no `positive`, its actions are themselves the classes."""

    target: StrictStr
    classes: tuple[SavedValue, ...]
    positive: SavedValue | None = None
    flag: tuple[SavedValue, ...] = Field((), description="The actions that count as catching the positive class.")


class PolicyFields(pydantic.BaseModel):
    """What the line of POLICY holds."""

    decision: StrictStr = Field("action", description="What its source calls the column of actions.")
    outputs: tuple[StrictStr, ...] = Field((), description="The attributes that predict gives beside the action.")
    hit: Hit = Field("first", description="A decision table's hit policy. The first rule that fits decides anyway.")
    inputs: tuple[StrictStr, ...] = Field((), description="The columns that a decision table has cells for.")
    declared: tuple[StrictStr, ...] = Field((), description="Conditions that a decision table says all rows meet.")
    whole: tuple[StrictStr, ...] = Field((), description="The inputs that it says hold whole numbers or whole days.")
    about_default: dict[str, SavedValue] = Field({}, description="The id and the attributes of the default.")
    judging: Judging | None = None


class PolicyRecord(PolicyFields):
    """The first rule that covers a row gives its attribute "action"."""

    default: SavedValue | None = Field(None, description="The action for a row that no rule covers, if there is one.")
    captured: list[SavedCounts] | list[SavedNumber] | None = Field(
        None, description="The training rows of each rule and then of the default, by class if it is judged."
    )
    row_weight: float = Field(1, gt=0, allow_inf_nan=False, description="How much of captured is one row's evidence.")


class Policy(FirstMatch):
    """The first rule that covers a row gives its action. None is no action. Text matches only as it is spelled.

    Each rule's action is its attribute `action`, and so stays with it in a plain set. Once the policy is judged by a
    target, its classes are the target's: a rule speaks for the positive one if its action is among `flag`.
    """

    name = "policy"
    record_schema = PolicyRecord
    main_columns = ("prediction", "rule")

    def __init__(
        self, rules: RuleSet, actions: Iterable[Action] | None = None, default: Action = None, **fields: Any
    ) -> None:
        """By default, the actions are those that the rules have. `fields` are those of `PolicyFields`."""
        rules = rules if actions is None else rules.with_attributes({"action": actions})
        self.fields = validated(PolicyFields, fields)
        self.default = None if default is None else plain_value(default)  # type: ignore[assignment]
        self.line_actions: tuple[Action, ...] = (*rules.attributes.get("action", [None] * len(rules)), self.default)
        """That of each rule, and then the default."""
        if self.default_name in rules.ids:
            raise InputError(f"a rule and the default both have the id {self.default_name}.")
        judging, readout = self.fields.judging, self._readout()
        column = self.fields.decision if judging is None else judging.target
        thens = [Condition(column, "==", label) for label in readout.classes]
        places = [readout.classes.index(label) for label in readout.values[:-1]]
        restated = rules.with_thens(thens, places)
        restated.reading = with_exact_text(rules.reading, rules.conditions_used())
        self._assemble(restated, None if judging is None else judging.target, FirstRule(), readout)

    def _readout(self) -> Lookup:
        judging, said = self.fields.judging, [NO_ACTION if each is None else each for each in self.line_actions]
        if judging is None or judging.positive is None:
            return Lookup(said, judging.classes if judging else sorted(set(said), key=value_order))
        other = next((label for label in judging.classes if label != judging.positive), None)
        if other is None:
            raise InputError(f"A policy is judged by two or more classes, and {judging.target!r} has one.")
        labels = [judging.positive if each in judging.flag else other for each in self.line_actions]
        return Lookup(labels, judging.classes, positive=judging.positive)

    def _changed(self, rules: RuleSet, actions: Sequence[Action] | None = None, **fields: Any) -> Self:
        """`actions` ends with the default."""
        own, default = (None, self.default) if actions is None else (actions[:-1], actions[-1])
        return type(self)(rules, own, default, **dict(self.fields) | fields)

    @classmethod
    def examples(cls, rules: RuleSet, table: Table) -> Iterable[Self]:
        if table.numbers is not None or len(table.classes) != 2:
            return []
        actions = ["DECLINE", "REFER", "APPROVE"] * len(rules)
        return [cls(rules, actions[: len(rules)], "APPROVE").counted(table)]

    # What it is

    @property
    def flag(self) -> tuple[Value, ...]:
        """The actions that count as catching the positive class."""
        return () if self.fields.judging is None else self.fields.judging.flag

    @property
    def gives_actions(self) -> bool:
        return self.target is None or self.positive is not None

    @property
    def choices(self) -> tuple[Value, ...]:
        said = {NO_ACTION if each is None else each for each in self.line_actions}
        return tuple(sorted(said, key=value_order)) if self.gives_actions else self.classes

    def choices_at(self, levels: Array) -> Array:
        places = {choice: place for place, choice in enumerate(self.choices)}
        return np.asarray(np.array([places[NO_ACTION if each is None else each] for each in self.line_actions])[levels])

    @property
    def metrics(self) -> tuple[str, ...]:
        if self.target is None:
            return ()
        return ("flagged", "recall", "precision") if self.gives_actions else ("accuracy",)

    @property
    def about_default(self) -> Mapping[str, Value]:
        return self.fields.about_default

    @property
    def line_outcomes(self) -> list[str | None]:
        """With any further outputs, which are part of the answer."""
        texts: list[str | None] = []
        for action, about in zip(
            self.line_actions, [*map(self.about, range(len(self))), self.about_default], strict=True
        ):
            text = None if action is None else value_text(action)
            further = ", ".join(f"{name} {value_text(about[name])}" for name in self.fields.outputs if name in about)
            texts.append(f"{text or NO_ACTION} ({further})" if further else text)
        return texts

    @property
    def promises(self) -> Promises:
        fields = self.fields
        return Promises(fields.hit, tuple(map(parse_conditions, fields.declared)), fields.whole, fields.inputs)

    def answers_by(self, operations: Operations[Column], reason: bool = False) -> dict[str, Column]:
        """The action, the rule and any further outputs. A policy states no probability."""
        level = self.combine.level(operations)
        columns = {"prediction": operations.lookup(self.line_actions, level)}
        columns |= self.combine.rule_columns(operations, self._line_names)
        for name in self.fields.outputs:
            cells = [*self.attributes.get(name, [None] * len(self)), self.fields.about_default.get(name)]
            is_taken = name in ("prediction", "rule", "reason", "unfamiliar")
            columns[f"output_{name}" if is_taken else name] = operations.lookup(cells, level)
        if reason:
            columns["reason"] = self.combine.reason(operations, self.rule_lines, self.closing_lines[0])
        return columns

    def predict_proba(self, rows: Rows, **options: Any) -> Any:
        raise InputError("A policy gives actions, and no probabilities. Use predict or explain.")

    # The same policy on other rules or rows

    def with_rules(self, rules: RuleSet) -> Self:
        """Rules that have their actions, as those taken from a policy do, may be any number."""
        return self._changed(rules, None if "action" in rules.attributes else self.line_actions)

    def keeping(self, positions: Sequence[int]) -> Self:
        return self._changed(self.take(positions))

    def with_reading(self, reading: Reading) -> Self:
        return super().with_reading(with_exact_text(reading, self.conditions_used()))

    def actions_named(self, names: Iterable[Value]) -> tuple[Value, ...]:
        """Its own spelling of each, in any letter case."""
        known = [each for each in dict.fromkeys(self.line_actions) if each is not None]
        return tuple(action for name in names for action in _spellings(name, known))

    def judged(
        self,
        target: str,
        classes: Sequence[Value],
        captured: Array,
        flag: Iterable[Value] | None,
        positive: Value | None,
    ) -> Self:
        """Set against a target, with `captured[line, class]` on some rows.

        With no `flag`, actions that are all classes are taken for those. Other actions flag if their rows have more
        than their share of the positive class. That is by default the rarer of two. Failing one, it is not judged.
        """
        as_classes = [_spellings(each, classes) for each in self.line_actions]
        if flag is None and all(len(each) == 1 for each in as_classes):
            judging = Judging(target=target, classes=tuple(classes))
            return self._keeping(self._changed(self, [each[0] for each in as_classes], judging=judging))
        totals = captured.sum(axis=0)
        if positive is None and len(classes) == 2:
            positive = classes[int(totals[1] <= totals[0])]
        if positive is None:
            if flag is not None:
                raise InputError(f"{target!r} has {len(classes)} classes, so name the one to catch as 'positive'.")
            return self._keeping(self._changed(self, judging=None))
        if flag is None:
            caught = pd.DataFrame({"hits": captured[:, classes.index(positive)], "rows": captured.sum(axis=1)})
            sums = caught.groupby(self.choices_at(np.arange(len(self) + 1))).sum()
            is_above = sums["hits"] * totals.sum() > sums["rows"] * totals[classes.index(positive)]
            flag = [self.choices[place] for place in sums.index[is_above]]
        judging = Judging(target=target, classes=tuple(classes), positive=positive, flag=self.actions_named(flag))
        return self._keeping(self._changed(self, judging=judging))

    def _keeping(self, other: Self) -> Self:
        """It gets these training counts, so far as they still say the same."""
        is_alike = self.classes == other.classes and self.target == other.target
        if self.captured is not None:
            by_line = self.captured.reshape(len(self) + 1, -1).sum(axis=1)
            other.captured, other.row_weight = self.captured if is_alike else by_line, self.row_weight
        if self.training is not None:
            other.training = self.training if is_alike else self.training.model_copy(update={"class_rows": {}})
        other.measures = {name: cells for name, cells in self.measures.items() if name == "covered"}
        return other

    def counted(self, table: Table, flag: Iterable[Value] | None = None) -> Self:
        """It is judged by the table's target, if that holds classes. By default `flag` stays as it is."""
        if flag is not None:
            flag = checked_flag(flag, [self])
            if table.target is None or table.numbers is not None:
                raise InputError("'flag' lists the actions that catch a class, so name a target that holds classes.")
        table = table.read_as(self.remembered)
        bound = table.bind(with_idle_thens(self, table))
        result = self._changed(bound, judging=None)
        if table.target is not None and table.numbers is None:
            earlier = self.fields.judging if self.target == table.target else None
            label = earlier.positive if earlier and table.options.positive is None else table.options.positive
            positive = None if label is None else table.classes[table.class_index(label)]
            flag = earlier.flag if flag is None and earlier and earlier.positive is not None else flag
            result = result.judged(table.target, table.classes, table.coverage(bound).captured(), flag, positive)
        if result.target is None:
            counted = bound.counted(table)
            result = result.with_columns(covered=counted.measures["covered"])
            result.reading = Reading(counted.remembered, counted.reading.options)
            captured = table.coverage(bound).sums([Summand()], first=True)
            lines = table.as_counts(np.append(captured.by_rule[:, 0], captured.total[0] - captured.by_rule.sum()))
        else:
            result._share(self._counted_set(result.as_set(), table))
            lines = table.coverage(result).captured()
        result.captured, result.row_weight = outcomes.training_counts(lines, table)
        return result

    def keeps_directions(self, table: Table) -> Array:
        return np.ones(len(self), bool) if self.target is None else table.keeps_directions(self)

    # Its record and its text

    def to_record(self) -> Record:
        record = {"default": self.default, **self.fields.model_dump(mode="json", exclude_defaults=True)}
        if self.captured is not None:
            record |= {"captured": self.captured.tolist(), "row_weight": self.row_weight}
        return record | {"rules": by_rule(len(self))}

    @classmethod
    def from_record(cls, rules: RuleSet, record: Record) -> Self:
        saved = validated(PolicyRecord, record)
        policy = cls(rules, None, saved.default, **{name: record[name] for name in record.keys() & _FIELDS})
        if saved.captured is not None:
            widths = {len(line) if isinstance(line, list) else None for line in saved.captured}
            if len(saved.captured) != len(rules) + 1 or widths not in ({None}, {len(policy.classes)}):
                raise InputError('"captured" needs the rows of each rule, and then of the default.')
            policy.captured, policy.row_weight = np.array(record["captured"]), saved.row_weight
        policy.measures = rules.measures
        return policy

    @property
    def opening_lines(self) -> list[str]:
        fields = self.fields.model_dump(mode="json", exclude_defaults=True, exclude={"decision", "about_default"})
        judging = fields.pop("judging", {})
        return [f"POLICY {format_value(self.fields.decision)}{with_clause(fields | judging)}"]

    @property
    def outcome_texts(self) -> list[str]:
        return list(map(format_datum, self.line_actions))

    @property
    def closing_lines(self) -> list[str]:
        own = self.fields.about_default.get("id")
        return [f"{format_id(None if own is None else str(own))}ELSE {self.outcome_texts[-1]}"]

    @property
    def about_lines(self) -> list[str]:
        plain = self.as_set()
        plain.attributes = {name: cells for name, cells in self.attributes.items() if name != "action"}
        return [*plain.about_lines, *about_line(self.default_name, self.fields.about_default)]

    def reading_lines(self, brief: bool = False) -> list[str]:
        """That text is exact goes without saying."""
        columns = {name: each.model_copy(update={"exact": False}) for name, each in self.reading.columns.items()}
        reading = dataclasses.replace(self.reading, columns=columns)
        return reading_lines(reading, self.conditions_used(), brief, self.target)

    @classmethod
    def recognises(cls, script: Script) -> bool:
        return script.opens_with("POLICY")

    @classmethod
    def from_text(cls, script: Script) -> Self:
        decision, fields = script.opening("POLICY", _read_opening)
        default = script.default(_read_action) if script.has("ELSE") else None
        rules, actions = script.rules(decision, _read_action)
        script.finish()
        about = script.about.pop(script.default_id or "default", {})
        fields["about_default"] = about if script.default_id is None else {"id": script.default_id} | about
        return cls(RuleSet.from_rules(rules), actions, default, decision=decision, **fields)

    def to_frame(self) -> pd.DataFrame:
        """`then` is the action."""
        frame = super().to_frame().drop(columns="action", errors="ignore")
        return frame.assign(then=pd.Series(self.line_actions[:-1], dtype=object))

    def decided(self) -> dict[str, Array]:
        return {} if self.captured is None else {"covered": self.captured.reshape(len(self) + 1, -1).sum(axis=1)}

    def describe(self, counts: LineCounts, usual: Description) -> Description:
        about = [*map(self.about, range(len(self))), self.fields.about_default]
        return described(self, counts, usual, about, self.flag)


_FIELDS = PolicyFields.model_fields.keys()


def _spellings(name: Action, known: Sequence[Value]) -> list[Value]:
    """The one that is spelled so, or else those that differ only in letter case."""
    text = value_text(name)
    same = [each for each in known if value_text(each) == text]
    return [] if name is None else same or [each for each in known if value_text(each).casefold() == text.casefold()]


def checked_flag(flag: Iterable[Value] | Value, policies: Sequence[Policy]) -> list[Value]:
    """Each must be an action of one of the policies, or several with commas between them."""

    def is_known(name: Value) -> bool:
        return any(policy.actions_named([name]) for policy in policies)

    names: list[Value] = []
    for given in [flag] if isinstance(flag, str | int | float) else flag:
        names += [given] if is_known(given) else map(str.strip, str(given).split(","))
    for name in names:
        if not is_known(name):
            known = {each: None for policy in policies for each in policy.line_actions if each is not None}
            raise InputError(f"flag: the policy has no action {name!r}.{did_you_mean(name, known)}")
    return names


class WrittenLine(NamedTuple):
    conditions: tuple[Condition, ...] | None
    action: Action
    attributes: dict[str, Value]


def written_lines(rules: RuleSet) -> list[WrittenLine]:
    """Any rules as the lines of a policy, with any default last. A rule that adds gives its points."""
    said, ifs = [rules.about(at) for at in range(len(rules))], [rule.conditions for rule in rules]
    given = [each.pop("action", None) for each in said]
    if isinstance(rules, Policy):
        actions, about_default = rules.line_actions, dict(rules.fields.about_default)
    elif not isinstance(rules, Model):
        actions = tuple(rule.label if own is None else own for rule, own in zip(rules, given, strict=True))
        return list(map(WrittenLine, ifs, actions, said))
    elif rules.combine.points is not None:
        if rules.original is None or rules.classes or rules.default_level.any() or rules.readout.floor is not None:
            raise InputError("these rules add up points, and a policy goes by its first rule. Try the reporter 'dmn'.")
        return list(map(WrittenLine, ifs, rules.combine.points.tolist(), said))
    else:
        alone = np.arange(len(rules)) if rules.ordered else np.zeros(len(rules), np.intp)
        told = rules.predictions_at(np.append(alone, rules.default_level)).tolist()
        actions, about_default = tuple(rules.classes[each] if rules.classes else each for each in told), {}
        if any(each is not None for each in given):
            raise InputError(
                "these rules came from a policy, and now predict classes, which have taken the place of its actions. "
                "Write them with another reporter."
            )
    return list(map(WrittenLine, [*ifs, None], actions, [*said, about_default]))


def _read_opening(line: Statement) -> tuple[str, dict[str, Any]]:
    decision = line.word(BARE_WORD, "the name of the column of actions")[0]
    fields = line.fields() if line.take(r"with\b") else {}
    own = {name: fields.pop(name) for name in ("outputs", "hit", "inputs", "declared", "whole") if name in fields}
    return decision, own | ({"judging": validated(Judging, fields)} if fields else {})


def _read_action(line: Statement) -> Action:
    return None if line.take(r"null(?=\s*(?:#|$))") else line.value()
