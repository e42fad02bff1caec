"""Reading rules, from the JSON rules file or from text. A model is read by its own kind."""

import contextlib
import dataclasses
import json
import math
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rulekit.discovery.guard import guarded
from rulekit.discovery.registry import Entry, built_in, current_registry
from rulekit.errors import InputError
from rulekit.model.adopting import adopted
from rulekit.model.models import Model
from rulekit.model.records import validated
from rulekit.model.sets import RuleSet
from rulekit.model.statements import read_reading
from rulekit.reading.saved import ColumnReading, Reading, Spelling
from rulekit.reading.text import open_text
from rulekit.rulefiles.schema import ConditionEntry, RuleEntry, RulesFile, to_present_version
from rulekit.rules.condition import Condition
from rulekit.rules.rule import Rule
from rulekit.rules.scripts import Script, Statement
from rulekit.table.table import Table

MAX_BYTES = 500_000_000
MAX_NESTING = 50
_CHARACTERS_TO_JUDGE = 2**20  # far more than any model takes, and quick to read of a huge file of rows
_FORMAT_FIELD = re.compile(r'"format"\s*:\s*"rulekit"')
_TYPED_RULE = re.compile(r"if\s.*\sthen\s|model\s+\S+\s+from\s+\S+$", re.IGNORECASE)
_NESTED_FIELDS = (*ConditionEntry.model_fields, *Spelling.model_fields)


def load_rules(path: str | os.PathLike[str]) -> RuleSet:
    """Read a rules file, or text rules. A saved model comes back ready to predict."""
    text = read_rules_text(Path(path))
    try:
        is_json = text.lstrip()[:1] in ("{", "[") or Path(path).suffix.lower() == ".json"
        return rules_from_json(parse_json(text)) if is_json else parse_rules(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def parse_rules(text: str) -> RuleSet:
    """Read a rule on each line. With a last line of `ELSE target = class`, the result is a list.

    Other models open with a line that says what they are.
    """
    script = Script(text)
    reading = read_reading(script)
    if script.opens_with("MODEL"):
        kind: Entry | None = script.opening("MODEL", _read_kind)
    else:
        kind = next((entry for entry in built_in("model") if entry.component.recognises(script)), None)
    if kind is None:
        return RuleSet.from_rules(script.plain_rules(Statement.rule)).with_reading(reading)
    with _reading_by(kind):
        model: Model = kind.component.from_text(script)
        script.finish()
    if reading.columns:  # as in a rules file
        reading = dataclasses.replace(reading, options=reading.options.model_copy(update={"target": model.target}))
    return model.with_reading(reading)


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
        return table.bind(adopted(load_rules(pinned) if isinstance(pinned, Path) else pinned, table)).unique()
    except InputError as error:
        raise InputError(f"pinned: {error}") from None


def read_rules_text(path: Path) -> str:
    """The text of a file of rules, refused if it is past the size limit."""
    with open_text(path) as file:
        text = "" if path.stat().st_size > MAX_BYTES else file.read(MAX_BYTES + 1)
        if max(len(text), path.stat().st_size) > MAX_BYTES:
            raise InputError(f"{path} is past the limit of {MAX_BYTES // 10**6} MB for a file of rules. Save fewer.")
    if not text.strip():
        raise InputError(f"{path} is empty.")
    return text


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

    def conditions(side: Iterable[ConditionEntry]) -> Iterator[Condition]:
        for entry in side:
            key = repr(vars(entry))
            if key not in known:
                is_item = entry.column in file.reading and file.reading[entry.column].item
                known[key] = Condition(**vars(entry), is_item=is_item)
            yield known[key]

    for number, fields in enumerate(entries, 1):
        try:
            entry = validated(RuleEntry, fields, _NESTED_FIELDS)
            if not (entry.then or any_then):
                raise InputError('"then" is required.')
            yield Rule(conditions(entry.conditions), conditions(entry.then or any_then))
        except InputError as error:
            raise InputError(f"rule {number}: {error}") from None


def _read_measure(entries: list[Any], name: str) -> Any:
    values = [entry.get("measures", {}).get(name) for entry in entries]
    if all(isinstance(value, int | float | None) for value in values):
        return [math.nan if value is None else value for value in values]
    return np.fromiter(values, object, len(values))
