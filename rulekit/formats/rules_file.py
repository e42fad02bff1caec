"""The rules file: one JSON format for a pool of candidates, a selection and a fitted model."""

import json
import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

import numpy as np

from rulekit.data.cells import Schema
from rulekit.data.column import Kind
from rulekit.data.options import DataOptions
from rulekit.errors import InputError, did_you_mean
from rulekit.formats.parser import parse_rules
from rulekit.reading.text import open_text
from rulekit.rules.condition import Condition, plain_value
from rulekit.rules.rule import Rule
from rulekit.rules.rulelist import RuleList
from rulekit.rules.ruleset import RuleSet

VERSION = 1
MAX_BYTES = 500_000_000
MAX_NESTING = 50

_CONDITION_KEYS = ("column", "op", "value", "or_missing")


def dump_rules(rules: RuleSet, record: Mapping[str, Any] | None = None) -> Iterator[str]:
    """The rules file in chunks, with a rule on each line. `record` adds how the rules were made."""
    listed = rules if isinstance(rules, RuleList) else None
    target = listed.target if listed is not None else rules.schema.options.target
    captured = None if listed is None or listed.captured is None else listed.captured.tolist()
    yield _json({"format": "rulekit", "version": VERSION, "target": target, "ordered": rules.ordered})[:-1]
    yield ',\n "rules": ['
    conditions = [_json(_condition_fields(condition)) for condition in rules.vocabulary]
    measures = {_json(name): map(_measure_json, values.tolist()) for name, values in rules.measures.items()}
    for index, sides in enumerate(zip(rules.if_ids.tolist(), rules.then_ids.tolist(), strict=True)):
        if_side, then_side = (", ".join([conditions[i] for i in ids if i >= 0]) for ids in sides)
        values = ", ".join([f"{name}: {next(column)}" for name, column in measures.items()])
        counts = f', "captured": {captured[index]}' if captured else ""
        yield f'{"," * bool(index)}\n  {{"if": [{if_side}], "then": [{then_side}], "measures": {{{values}}}{counts}}}'
    yield "\n ]"
    tail: dict[str, Any] = {}
    if listed is not None:
        tail = {"classes": listed.classes, "default": listed.default}
        tail |= {"default_captured": captured[-1]} if captured else {}
    tail |= {"columns": dict(rules.schema.types), "data": rules.schema.options.model_dump(exclude_defaults=True)}
    for key, value in {**tail, **(record or {})}.items():
        yield f",\n {_json(key)}: {_json(value)}"
    yield "\n}\n"


def load_rules(path: str | os.PathLike[str]) -> RuleSet:
    """Read a rules file, or text rules. A saved list comes back as a `RuleList`, ready to predict."""
    text = read_rules_text(Path(path))
    try:
        is_json = text.lstrip()[:1] in ("{", "[") or Path(path).suffix.lower() == ".json"
        return rules_from_json(parse_json(text)) if is_json else parse_rules(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_rules_text(path: Path) -> str:
    """The text of a file of rules, refused if it is past the size limit."""
    with open_text(path) as file:
        text = "" if path.stat().st_size > MAX_BYTES else file.read(MAX_BYTES + 1)
        if max(len(text), path.stat().st_size) > MAX_BYTES:
            raise InputError(
                f"{path} is past the limit of {MAX_BYTES // 10**6} MB for a file of rules. "
                "Save fewer, with a higher min_support or the selector 'filter'."
            )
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
    """The rules of a parsed rules file."""
    if not isinstance(document, dict) or document.get("format") != "rulekit":
        raise InputError('this is not a rules file: it lacks "format": "rulekit".')
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise InputError(f'"version" must be a whole number, not {version!r}.')
    if version > VERSION:
        raise InputError(f"it has format version {version}, and this rulekit reads up to {VERSION}. Upgrade rulekit.")
    entries = document.get("rules")
    if not isinstance(entries, list):
        raise InputError('"rules" must be a list.')
    _check_nesting([value for key, value in document.items() if key != "rules"])
    rules = RuleSet.from_rules(_read_rules(entries))
    names = dict.fromkeys(name for entry in entries for name in entry.get("measures", ()))
    rules = rules.with_columns(**{name: _read_measure(entries, name) for name in names})
    rules.schema = _read_schema(document)
    if not isinstance(document.get("ordered", False), bool):
        raise InputError('"ordered" must be true or false.')
    return _read_list(rules, document) if document.get("ordered", "default" in document) else rules


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def _measure_json(value: Any) -> str:
    if type(value) is int or (type(value) is float and math.isfinite(value)):
        return repr(value)
    if type(value) is float:
        return "null" if math.isnan(value) else "1e999" if value > 0 else "-1e999"  # JSON has no infinity
    return _json(value)


def _condition_fields(condition: Condition) -> dict[str, Any]:
    fields: dict[str, Any] = {"column": condition.column, "op": condition.op}
    if condition.value is not None:
        fields["value"] = condition.value
    return fields | {"or_missing": True} if condition.or_missing else fields


def _check_nesting(level: list[Any]) -> None:
    for _ in range(MAX_NESTING):
        containers = (value for value in level if isinstance(value, list | dict))
        level = [inner for value in containers for inner in (value.values() if isinstance(value, dict) else value)]
    if level:
        raise InputError(f"the JSON nests deeper than the limit of {MAX_NESTING} levels.")


def _read_rules(entries: list[Any]) -> Iterator[Rule]:
    known: dict[str, Condition] = {}

    def side(entry: Any, key: str) -> list[Condition]:
        if not isinstance(entry, dict) or not isinstance(entry.get(key), list):
            raise InputError(f'it needs a list of conditions under "{key}".')
        return [
            known.get(repr(fields)) or known.setdefault(repr(fields), _read_condition(fields)) for fields in entry[key]
        ]

    for number, entry in enumerate(entries, 1):
        try:
            yield Rule(side(entry, "if"), side(entry, "then"))
            if not isinstance(entry.get("measures", {}), dict):
                raise InputError('"measures" must map names to values.')
        except InputError as error:
            raise InputError(f"rule {number}: {error}") from None


def _read_condition(fields: Any) -> Condition:
    if not isinstance(fields, dict) or "column" not in fields or "op" not in fields:
        raise InputError('each condition needs a "column" and an "op".')
    for key in fields.keys() - _CONDITION_KEYS:
        raise InputError(f"a condition has no field {key!r}.{did_you_mean(key, _CONDITION_KEYS)}")
    if not isinstance(fields.get("or_missing", False), bool):
        raise InputError('"or_missing" must be true or false.')
    return Condition(**fields)


def _read_measure(entries: list[Any], name: str) -> Any:
    values = [entry.get("measures", {}).get(name) for entry in entries]
    if all(isinstance(value, int | float | None) for value in values):
        return [math.nan if value is None else value for value in values]
    return np.fromiter(values, object, len(values))


def _read_schema(document: dict[str, Any]) -> Schema:
    types, data = document.get("columns", {}), document.get("data", {})
    if not isinstance(types, dict) or not all(kind in get_args(Kind) for kind in types.values()):
        raise InputError(f'"columns" must map each name to one of {", ".join(get_args(Kind))}.')
    if not isinstance(data, dict):
        raise InputError('"data" must map options to values.')
    return Schema(types, DataOptions.checked(**{"target": document.get("target"), **data}))


def _read_list(rules: RuleSet, document: dict[str, Any]) -> RuleList:
    if document.get("default") is None:
        raise InputError('an ordered list needs a "default".')
    listed = rules.as_list(document["default"], rules.schema.options.target)
    classes = document.get("classes", list(listed.classes))
    if not isinstance(classes, list) or any(label not in classes for label in listed.labels):
        raise InputError('"classes" must list every class that the rules and the default predict.')
    listed.classes = tuple(map(plain_value, classes))
    counts = [*(entry.get("captured") for entry in document["rules"]), document.get("default_captured")]
    if any(row is not None for row in counts):
        for number, row in enumerate(counts, 1):
            fits = isinstance(row, list) and len(row) == len(classes)
            if not (fits and all(isinstance(n, int | float) and 0 <= n < 1e300 for n in row or ())):
                where = f'rule {number}: "captured"' if number < len(counts) else '"default_captured"'
                raise InputError(f"{where} needs a count for each of the {len(classes)} classes.")
        listed.captured = np.array(counts)
    return listed
