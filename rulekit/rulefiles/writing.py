"""Writing the rules file. It is made in chunks, and not through the schema, since it may hold millions of rules."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rulekit.errors import InputError
from rulekit.model.models import Model
from rulekit.model.sets import RuleSet
from rulekit.rulefiles.schema import VERSION, RuleEntry, RulesFile
from rulekit.rules.condition import Condition
from rulekit.rules.derived import Derived
from rulekit.rules.formulas import Either, derived_columns


def dump_rules(rules: RuleSet, record: Mapping[str, Any] | None = None) -> Iterator[str]:
    """The rules file in chunks, with a rule on each line. `record` adds how the rules were made.

    A model that could not be loaded back is refused at once, before the first chunk is asked for.
    """
    head = {"format": "rulekit", "version": VERSION, "target": rules.reading.options.target}
    own: dict[str, Any] = {}
    if isinstance(rules, Model):
        rules.check_reloads()
        kind, own = rules.announced(), dict(rules.to_record())
        assert kind is not None
        head |= {"target": rules.target, "kind": kind.name, "distribution": kind.provider}
        _check_names(kind.name, own)
    head |= {"decides": rules.decides, "ordered": rules.ordered}
    return _chunks(rules, head, own.pop("rules", ()), own, record or {})


def _check_names(kind: str, own: Mapping[str, Any]) -> None:
    taken = own.keys() & RulesFile.model_fields.keys() - {"rules"}
    taken |= {name for entry in own.get("rules", ()) for name in entry} & {"if", *RuleEntry.model_fields} - {
        "conditions"
    }
    if taken:
        raise InputError(f"The record of {kind!r} has a field {min(taken)!r}, as every rules file does. Rename it.")


def _chunks(
    rules: RuleSet,
    head: Mapping[str, Any],
    of_rules: Sequence[Mapping[str, Any]],
    tail: dict[str, Any],
    record: Mapping[str, Any],
) -> Iterator[str]:
    yield _json(head).removesuffix("}") + ',\n "rules": ['
    conditions = [_json(_condition_fields(condition)) for condition in rules.vocabulary]
    measures = {_json(name): map(_measure_json, values.tolist()) for name, values in rules.measures.items()}
    for index, sides in enumerate(zip(rules.if_ids.tolist(), rules.then_ids.tolist(), strict=True)):
        if_side, then_side = (", ".join([conditions[i] for i in ids if i >= 0]) for ids in sides)
        values = ", ".join([f"{name}: {next(column)}" for name, column in measures.items()])
        outcome = f", {_json(of_rules[index])[1:-1]}" if of_rules and of_rules[index] else ""
        outcome += _identity(rules.about(index)) if rules.attributes else ""
        comma = "," if index else ""
        yield f'{comma}\n  {{"if": [{if_side}], "then": [{then_side}], "measures": {{{values}}}{outcome}}}'
    yield "\n ]"
    if derived := derived_columns(rules.vocabulary):
        tail["derived"] = {name: _derived_fields(name) for name in derived}
    if rules.original is not None and rules.original.path is not None:
        tail["original"] = rules.original.model_dump(mode="json", exclude_defaults=True)
    columns = rules.reading.columns
    tail["columns"] = {name: column.kind for name, column in columns.items()}
    tail["reading"] = {name: each.model_dump(exclude={"kind"}, exclude_defaults=True) for name, each in columns.items()}
    tail["data"] = rules.reading.options.model_dump(exclude_defaults=True)
    if rules.training is not None:
        tail["training"] = rules.training.model_dump(exclude_defaults=True)
    if rules.actions is not None:
        tail["actions"] = rules.actions.model_dump(exclude_defaults=True)
    for key, value in {**tail, **record}.items():
        yield f",\n {_json(key)}: {_json(value)}"
    yield "\n}\n"


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def _measure_json(value: Any) -> str:
    if type(value) is int or (type(value) is float and math.isfinite(value)):
        return repr(value)
    if type(value) is float:
        return "null" if math.isnan(value) else "1e999" if value > 0 else "-1e999"  # JSON has no infinity
    return _json(value)


def _identity(attributes: dict[str, Any]) -> str:
    own = attributes.pop("id", None)
    return "".join(f', "{name}": {_json(each)}' for name, each in (("id", own), ("attributes", attributes)) if each)


def _derived_fields(name: Derived) -> dict[str, Any]:
    formula, named = name.formula, {"named": True} if name.is_named else {}
    if isinstance(formula, Either):
        return {"any": [list(map(_condition_fields, way)) for way in formula.ways], **named}
    return {"formula": formula.text[1:-1], **named}


def _condition_fields(condition: Condition) -> dict[str, Any]:
    fields: dict[str, Any] = {"column": condition.column, "op": condition.op}
    if condition.value is not None:
        fields["value"] = condition.value
    return fields | {"or_missing": True} if condition.or_missing else fields
