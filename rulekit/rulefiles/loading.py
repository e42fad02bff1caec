"""Reading rules, from the JSON rules file or from text. A model is read by its own kind."""

import contextlib
import dataclasses
import json
import math
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rulekit.discovery.guard import guarded
from rulekit.discovery.registry import Entry, built_in, current_registry
from rulekit.errors import InputError, did_you_mean
from rulekit.logs import note_log
from rulekit.model.adopting import adopted
from rulekit.model.models import Model
from rulekit.model.records import validated
from rulekit.model.sets import RuleSet
from rulekit.model.statements import read_derived, read_reading
from rulekit.reading.options import NEW_ROW_OPTIONS, DataOptions
from rulekit.reading.saved import ColumnReading, Reading, Spelling
from rulekit.reading.text import decoded, open_text, read_rules_bytes
from rulekit.rulefiles.policies.drafts import PolicyOptions
from rulekit.rulefiles.policies.forms import PolicyFile, form_of
from rulekit.rulefiles.schema import ConditionEntry, RuleEntry, RulesFile, to_present_version
from rulekit.rules.array import by_attribute
from rulekit.rules.condition import Condition, canonical
from rulekit.rules.derived import Derived, Formula
from rulekit.rules.formulas import Either, named_column
from rulekit.rules.rule import Rule
from rulekit.rules.scripts import Script, Statement
from rulekit.table.calculating import derived_by
from rulekit.table.loading import Data, column_names
from rulekit.table.table import Table

MAX_NESTING = 50
_CHARACTERS_TO_JUDGE = 2**20  # far more than any model takes, and quick to read of a huge file of rows
_FORMAT_FIELD = re.compile(r'"format"\s*:\s*"rulekit"')
_TYPED_RULE = re.compile(r"if\s.*\sthen\s|model\s+\S+\s+from\s+\S+$", re.IGNORECASE)
_NESTED_FIELDS = (*ConditionEntry.model_fields, *Spelling.model_fields)


def load_rules(path: str | os.PathLike[str]) -> RuleSet:
    """Read a rules file, text rules, or a policy in a sheet, SQL or DMN. A model comes back ready to predict."""
    return _load(Path(path), lambda: None)


def rules_for(rules: RuleSet | str | os.PathLike[str], data: Data | None, options: Mapping[str, Any]) -> RuleSet:
    """Rules, or those of a file. A policy is read with the names of the columns of `data`, which has these options."""

    reading = DataOptions.checked(**{name: options[name] for name in options if name in NEW_ROW_OPTIONS})

    def names() -> Collection[str] | None:
        if data is None:
            return None
        found = list(data.names) if isinstance(data, Table) else column_names(data, reading)
        return [*found, *reading.derive] if found else None

    loaded = rules if isinstance(rules, RuleSet) else _load(Path(rules), names)
    return loaded.with_formulas(data.derived if isinstance(data, Table) else derived_by(reading))


def _load(path: Path, names: Callable[[], Collection[str] | None]) -> RuleSet:
    content = read_rules_bytes(path)
    form = form_of(content, path)
    text, columns = (decoded(content, path), None) if form is None else ("", names())
    try:
        if form is not None:
            file = PolicyFile(content, form, PolicyOptions(), columns, path)
            policy = file.rules()
            for note in file.notes:
                note_log.warning("%s", note)
            return policy
        is_json = text.lstrip()[:1] in ("{", "[") or path.suffix.lower() == ".json"
        return rules_from_json(parse_json(text)) if is_json else parse_rules(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def parse_rules(text: str) -> RuleSet:
    """Read a rule on each line. With a last line of `ELSE target = class`, the result is a list.

    Other models open with a line that says what they are.
    """
    script = Script(text)
    reading, derived = read_reading(script), read_derived(script)
    if script.opens_with("MODEL"):
        kind: Entry | None = script.opening("MODEL", _read_kind)
    else:
        kind = next((entry for entry in built_in("model") if entry.component.recognises(script)), None)
    if kind is None:
        rules = RuleSet.from_rules(script.plain_rules(Statement.rule))
        return _with_identity(rules, script).with_formulas(derived).with_reading(reading)
    with _reading_by(kind):
        model: Model = kind.component.from_text(script)
        script.finish()
    if reading.columns:  # as in a rules file
        reading = dataclasses.replace(reading, options=reading.options.model_copy(update={"target": model.target}))
    return _with_identity(model, script).with_formulas(derived).with_reading(reading)


def _with_identity(rules: RuleSet, script: Script) -> RuleSet:
    about = script.about
    rules = rules.with_attributes({"id": script.ids}) if any(script.ids) else rules
    said = [about.pop(name, {}) for name in rules.rule_names] if about else []
    if about:
        name = next(iter(about))
        raise InputError(f"ABOUT names {name!r}, which is no rule.{did_you_mean(name, rules.rule_names)}")
    return rules.with_attributes(by_attribute(said))


def _reading_by(kind: Entry) -> contextlib.AbstractContextManager[None]:
    """While a plugin's kind reads itself, whatever goes wrong names it and its distribution."""
    return contextlib.nullcontext() if kind.is_bundled else guarded(kind)


def _read_kind(line: Statement) -> Entry:
    name = line.need(r"[\w-]+", "the kind of model")
    if line.take(r"from\b"):
        return current_registry().provided("model", name, line.need(r"[\w.-]+", "the distribution"))
    return current_registry().find(name, "model")


def suffix_of_rules(path: Path) -> str | None:
    """`.json` or `.txt` if a file starts as rules in that format do, whatever its name, and even if they are faulty."""
    try:
        with open_text(path) as file:
            start = file.read(_CHARACTERS_TO_JUDGE)
        if start.lstrip().startswith("{"):
            return ".json" if _FORMAT_FIELD.search(start) else None
        statements = [line for line in map(str.strip, start.splitlines()) if line and not line.startswith("#")]
        if statements and not _TYPED_RULE.match(statements[0]):
            parse_rules("\n".join(statements))
    except InputError:
        return None
    return ".txt" if statements else None


def pinned_rules(pinned: Path | RuleSet | None, table: Table) -> RuleSet:
    """What a selector's option `pinned` holds, as a plain set that fits the table, in order and without repeats."""
    if pinned is None:
        return RuleSet.from_rules([])
    try:
        rules = rules_for(pinned, table, {})
        if isinstance(rules, Model) and rules.gives_actions:  # whose THENs are about the target once it is counted
            rules = rules.counted(table).as_set()
        return table.bind(adopted(rules, table)).unique()
    except InputError as error:
        raise InputError(f"pinned: {error}") from None


def read_rules_text(path: Path) -> str:
    """The text of a file of rules, refused if it is past the size limit."""
    return decoded(read_rules_bytes(path), path)


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise InputError(f"the JSON nests deeper than the limit of {MAX_NESTING} levels.") from None
    except ValueError as error:
        raise InputError(f"the JSON is damaged or cut short: {error}.") from None


def rules_from_json(document: Any) -> RuleSet:
    """The rules of a parsed rules file, of any version."""
    document = to_present_version(document)
    entries = document.get("rules")
    if not isinstance(entries, list):
        raise InputError('"rules" must be a list.')
    _check_nesting([value for key, value in document.items() if key != "rules"])
    file = validated(RulesFile, document | {"rules": []}, _NESTED_FIELDS)  # rules go one by one, to save memory
    kind = None if file.kind is None else current_registry().provided("model", file.kind, file.distribution)
    rules = RuleSet.from_rules(_read_rules(entries, file))
    names = dict.fromkeys(name for entry in entries for name in entry.get("measures", ()))
    rules = rules.with_columns(**{name: _read_measure(entries, name) for name in names})
    said = [entry.get("attributes", {}) | ({"id": entry["id"]} if entry.get("id") else {}) for entry in entries]
    rules = rules.with_attributes(by_attribute(said))
    rules.original = file.original
    columns = {
        name: ColumnReading(kind=holds, **dict(file.reading.get(name, Spelling())))
        for name, holds in file.columns.items()
    }
    options = file.data.model_copy(update={"target": file.data.target or file.target})
    rules = rules.with_reading(Reading(columns, options))
    if kind is not None:
        with _reading_by(kind):
            model: RuleSet = kind.component.from_record(rules, document | {"target": options.target})
        if file.decides not in (None, model.decides) or file.ordered not in (None, model.ordered):
            raise InputError(f'"decides" and "ordered" do not fit a {file.kind}, which decides by {model.decides}.')
        rules = model.with_reading(rules.reading)
    rules.training, rules.actions = file.training, file.actions
    return rules


def _check_nesting(level: list[Any]) -> None:
    for _ in range(MAX_NESTING):
        containers = (value for value in level if isinstance(value, list | dict))
        level = [inner for value in containers for inner in (value.values() if isinstance(value, dict) else value)]
    if level:
        raise InputError(f"the JSON nests deeper than the limit of {MAX_NESTING} levels.")


def _read_rules(entries: list[Any], file: RulesFile) -> Iterator[Rule]:
    any_then = [ConditionEntry(column=file.target or "", op="is present")] if file.kind else []
    known: dict[str, Condition] = {}
    derived: dict[str, Derived] = {}

    def conditions(side: Iterable[ConditionEntry]) -> Iterator[Condition]:
        for entry in side:
            key = repr(vars(entry))
            if key not in known:
                is_item = entry.column in file.reading and file.reading[entry.column].item
                fields: dict[str, Any] = vars(entry) | {"column": derived.get(entry.column, entry.column)}
                known[key] = Condition(**fields, is_item=is_item)
            yield known[key]

    for name, about in file.derived.items():
        try:
            formula = Either(tuple(canonical(conditions(way)) for way in about.any or ()))
            column = named_column(name, formula if about.formula is None else _formula(about.formula), derived)
        except InputError as error:
            raise InputError(f'"derived": in {name!r}, {error}') from None
        derived[name] = column if about.named else Derived(column.formula)

    for number, fields in enumerate(entries, 1):
        try:
            entry = validated(RuleEntry, fields, _NESTED_FIELDS)
            if not (entry.then or any_then):
                raise InputError('"then" is required.')
            yield Rule(conditions(entry.conditions), conditions(entry.then or any_then))
        except InputError as error:
            raise InputError(f"rule {number}: {error}") from None


def _formula(text: str) -> Formula:
    from rulekit.rules.sql import parse_formula  # which loads sqlglot

    return parse_formula(text)


def _read_measure(entries: list[Any], name: str) -> Any:
    values = [entry.get("measures", {}).get(name) for entry in entries]
    if all(isinstance(value, int | float | None) for value in values):
        return [math.nan if value is None else value for value in values]
    return np.fromiter(values, object, len(values))
