"""The reporter `pmml`."""

import re
from collections.abc import Iterator
from typing import ClassVar
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

import rulekit
from rulekit import Condition

_OPERATORS = {
    "==": "equal",
    "!=": "notEqual",
    "<": "lessThan",
    "<=": "lessOrEqual",
    ">": "greaterThan",
    ">=": "greaterOrEqual",
}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_DAY = 86_400e6
_DATA_TYPES = {
    **dict.fromkeys(["text", "month", "quarter"], "string"),
    **dict.fromkeys(["number", "duration"], "double"),
    **{kind: kind for kind in ("boolean", "date", "time")},
}


class Pmml(rulekit.Reporter):
    """A PMML 4.4 RuleSetModel. In a list the first rule that fits decides; in a set, the most confident."""

    name: ClassVar[str] = "pmml"
    api_version: ClassVar[int] = 2
    suffixes: ClassVar[tuple[str, ...]] = (".pmml",)
    needs_target: ClassVar[bool] = True

    def report(self, run: rulekit.Run) -> str:
        rules, table, target = run.rules, run.table, str(run.table.target)
        table.class_indices(rules)  # refuses rules that predict anything else
        root = Element("PMML", xmlns="http://www.dmg.org/PMML-4_4", version="4.4")
        header = SubElement(root, "Header")
        SubElement(header, "Application", name="rulekit")
        for note in filter(None, [run.proof, *run.notes, *rulekit.export_notes(rules)]):
            SubElement(header, "Annotation").text = note
        dictionary = SubElement(root, "DataDictionary")
        model = SubElement(root, "RuleSetModel", functionName="classification")
        schema = SubElement(model, "MiningSchema")
        columns = rules.tested
        types = {name: _data_type(table.column(name)) for name in columns}
        for name, column in columns.items():
            is_categorical = column.kind in ("text", "boolean")
            optype = "categorical" if is_categorical else "ordinal" if types[name] == "string" else "continuous"
            field = SubElement(dictionary, "DataField", name=name, optype=optype, dataType=types[name])
            gaps = {"string": ["", *column.missing], "double": list(map(repr, column.missing_numbers))}
            for gap in gaps.get(types[name], ()):
                SubElement(field, "Value", value=gap, property="missing")
            SubElement(schema, "MiningField", name=name, invalidValueTreatment="asIs")
        field = SubElement(dictionary, "DataField", name=target, optype="categorical", dataType=_label_type(table))
        for label in table.classes:
            SubElement(field, "Value", value=_text(label))
        SubElement(schema, "MiningField", name=target, usageType="target")
        model.append(_rule_set(rules, types))
        indent(root)
        document = tostring(root, encoding="unicode")
        if found := _NOT_XML.search(document):
            raise rulekit.InputError(f"XML cannot hold the character {found[0]!r}, which a name or value contains.")
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{document}\n'


def _rule_set(rules: rulekit.RuleSet, types: dict[str, str]) -> Element:
    body, confidence, columns = Element("RuleSet"), rules.measures["confidence"].tolist(), rules.tested
    SubElement(body, "RuleSelectionMethod", criterion="firstHit" if rules.ordered else "weightedMax")
    if isinstance(rules, rulekit.RuleList):
        confidence = rules.probabilities[np.arange(len(rules) + 1), rules.label_ids].tolist()
        body.attrib |= {"defaultScore": _text(rules.default), "defaultConfidence": repr(confidence[-1])}
    for position, rule in enumerate(rules):
        entry = SubElement(
            body, "SimpleRule", id=str(position + 1), score=_text(rule.label), confidence=repr(confidence[position])
        )
        if not rules.ordered:
            entry.set("weight", repr(confidence[position]))
        conditions = [rulekit.portable(each, columns[each.column]) for each in rule.conditions]
        entry.append(_joined("and", [_predicate(condition, types[condition.column]) for condition in conditions]))
    return body


def _data_type(column: rulekit.Column) -> str:
    return "dateTime" if column.kind == "date" and (column.distinct % _DAY).any() else _DATA_TYPES[column.kind]


def _label_type(table: rulekit.Table) -> str:
    kinds = {type(label) for label in table.classes}
    if kinds in ({bool}, {int}):
        return "boolean" if bool in kinds else "integer"
    return "double" if kinds <= {int, float} else "string"


def _text(value: rulekit.Value, data_type: str = "") -> str:
    if data_type == "dateTime" and "T" not in str(value):
        return f"{value}T00:00:00"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _joined(operator: str, parts: list[Element]) -> Element:
    if len(parts) <= 1:
        return parts[0] if parts else Element("True" if operator == "and" else "False")
    compound = Element("CompoundPredicate", booleanOperator=operator)
    compound.extend(parts)
    return compound


def _predicate(condition: Condition, data_type: str) -> Element:
    def simple(operator: str, **value: str) -> Element:
        return Element("SimplePredicate", {"field": condition.column, "operator": operator, **value})

    values, op = [_text(value, data_type) for value in condition.values], condition.op
    if op in _OPERATORS:
        test = simple(_OPERATORS[op], value=values[0])
    elif op in ("is missing", "is present"):
        test = simple("isMissing" if op == "is missing" else "isNotMissing")
    elif not values:
        return Element("False" if op == "in" else "True")
    elif data_type not in ("string", "double") or any(re.search(r'["\\\r]', value) for value in values):
        # Scoring engines disagree on quotes inside an array.
        test = _joined(
            "or" if op == "in" else "and",
            [simple("equal" if op == "in" else "notEqual", value=value) for value in values],
        )
    else:
        test = Element(
            "SimpleSetPredicate", field=condition.column, booleanOperator="isIn" if op == "in" else "isNotIn"
        )
        array = SubElement(test, "Array", type="string" if data_type == "string" else "real", n=str(len(values)))
        array.text = " ".join(f'"{value}"' if data_type == "string" else value for value in values)
    return _joined("or", [test, simple("isMissing")]) if condition.or_missing else test


@rulekit.hookimpl
def rulekit_reporters() -> Iterator[type[rulekit.Reporter]]:
    yield Pmml
