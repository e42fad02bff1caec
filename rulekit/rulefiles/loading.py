"""Reading rules: the JSON rules file, or text."""

import json
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pydantic

from rulekit.errors import InputError, did_you_mean
from rulekit.model.rulesets import RuleList, RuleSet
from rulekit.reading.saved import ColumnReading, Reading, Spelling
from rulekit.reading.text import open_text
from rulekit.rulefiles.migration import to_present_version
from rulekit.rulefiles.schema import ConditionEntry, RuleEntry, RulesFile
from rulekit.rules.condition import Condition
from rulekit.rules.parser import parse_lines
from rulekit.rules.rule import Rule

MAX_BYTES = 500_000_000
MAX_NESTING = 50

Entry = TypeVar("Entry", bound=pydantic.BaseModel)


def load_rules(path: str | os.PathLike[str]) -> RuleSet:
    """Read a rules file, or text rules. A saved list comes back as a `RuleList`, ready to predict."""
    text = read_rules_text(Path(path))
    try:
        is_json = text.lstrip()[:1] in ("{", "[") or Path(path).suffix.lower() == ".json"
        return rules_from_json(parse_json(text)) if is_json else parse_rules(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def parse_rules(text: str) -> RuleSet:
    """Read a rule on each line. With a last line of `ELSE target = class`, the result is a list."""
    rules, ending = parse_lines(text)
    found = RuleSet.from_rules(rules)
    return found if ending is None else found.as_list(ending.default, ending.target)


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
    file = _validated(RulesFile, document | {"rules": []})  # rules are checked one by one, to save memory
    rules = RuleSet.from_rules(_read_rules(entries))
    names = dict.fromkeys(name for entry in entries for name in entry.get("measures", ()))
    rules = rules.with_columns(**{name: _read_measure(entries, name) for name in names})
    columns = {
        name: ColumnReading(kind=kind, **dict(file.reading.get(name, Spelling())))
        for name, kind in file.columns.items()
    }
    options = file.data.model_copy(update={"target": file.data.target or file.target})
    rules = rules.with_reading(Reading(columns, options))
    captured = [*(entry.get("captured") for entry in entries), document.get("default_captured")]  # whole if they were
    return rules if file.decides is None else _as_list(rules, file, captured)


def _validated(kind: type[Entry], fields: Any) -> Entry:
    try:
        return kind.model_validate(fields)
    except pydantic.ValidationError as error:
        detail = error.errors()[0]
    place = [part for part in detail["loc"] if isinstance(part, str) and part not in ("bool", "int", "float", "str")]
    where = " in ".join(f'"{part}"' for part in reversed(place))
    if detail["type"] == "missing":
        raise InputError(f"{where} is required.")
    if detail["type"] == "extra_forbidden":
        known = [*ConditionEntry.model_fields, *Spelling.model_fields]
        raise InputError(f"there is no field {where}.{did_you_mean(place[-1], known)}")
    problem = detail["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip(".")
    raise InputError(f"{where} {problem}.".lstrip())


def _check_nesting(level: list[Any]) -> None:
    for _ in range(MAX_NESTING):
        containers = (value for value in level if isinstance(value, list | dict))
        level = [inner for value in containers for inner in (value.values() if isinstance(value, dict) else value)]
    if level:
        raise InputError(f"the JSON nests deeper than the limit of {MAX_NESTING} levels.")


def _read_rules(entries: list[Any]) -> Iterator[Rule]:
    known: dict[str, Condition] = {}

    def conditions(side: Iterable[ConditionEntry]) -> Iterator[Condition]:
        for entry in side:
            key = repr(vars(entry))
            yield known.get(key) or known.setdefault(key, Condition(**vars(entry)))

    for number, fields in enumerate(entries, 1):
        try:
            entry = _validated(RuleEntry, fields)
            yield Rule(conditions(entry.conditions), conditions(entry.then))
        except InputError as error:
            raise InputError(f"rule {number}: {error}") from None


def _read_measure(entries: list[Any], name: str) -> Any:
    values = [entry.get("measures", {}).get(name) for entry in entries]
    if all(isinstance(value, int | float | None) for value in values):
        return [math.nan if value is None else value for value in values]
    return np.fromiter(values, object, len(values))


def _as_list(rules: RuleSet, file: RulesFile, counts: list[Any]) -> RuleList:
    assert file.default is not None  # the schema has seen to that
    listed = rules.as_list(file.default, rules.reading.options.target)
    if file.classes is not None:
        if any(label not in file.classes for label in listed.labels):
            raise InputError('"classes" must list every class that the rules and the default predict.')
        listed.classes = tuple(file.classes)
    if any(row is not None for row in counts):
        for number, row in enumerate(counts, 1):
            if row is None or len(row) != len(listed.classes):
                where = f'rule {number}: "captured"' if number < len(counts) else '"default_captured"'
                raise InputError(f"{where} needs a count for each of the {len(listed.classes)} classes.")
        listed.captured, listed.row_weight = np.array(counts), file.row_weight
    return listed
