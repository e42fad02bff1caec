"""A rule's IF as a PMML predicate. A test of a missing cell is unknown, which each form of model takes for false."""

import re
from xml.etree.ElementTree import Element, SubElement

import rulekit
from rulekit import Condition
from rulekit_plugins.reporters.pmml.document import Document, extension, text_of

OPERATORS = {
    "==": "equal",
    "!=": "notEqual",
    "<": "lessThan",
    "<=": "lessOrEqual",
    ">": "greaterThan",
    ">=": "greaterOrEqual",
    "is missing": "isMissing",
    "is present": "isNotMissing",
    "in": "isIn",
    "not in": "isNotIn",
}


def predicate(rule: rulekit.Rule, document: Document, *, with_originals: bool = False) -> Element:
    parts = []
    for condition in rule.conditions:
        portable = document.portable(condition)
        part = _test(portable, document.types[condition.column])
        parts.append(with_original(part, condition, portable) if with_originals else part)
    return _joined("and", parts)


def with_original(test: Element, condition: Condition, portable: Condition) -> Element:
    """The test, with a note of the condition if that was a threshold on ordered text, or holds always or never."""
    if portable.op != condition.op or condition.value == ():
        test.insert(0, extension("condition", str(condition)))
    return test


def _joined(operator: str, parts: list[Element]) -> Element:
    if len(parts) <= 1:
        return parts[0] if parts else Element("True" if operator == "and" else "False")
    compound = Element("CompoundPredicate", booleanOperator=operator)
    compound.extend(parts)
    return compound


def _test(condition: Condition, data_type: str) -> Element:
    def simple(operator: str, **value: str) -> Element:
        return Element("SimplePredicate", {"field": condition.column, "operator": operator, **value})

    values, op = [text_of(value, data_type) for value in condition.values], condition.op
    if op in ("is missing", "is present"):
        test = simple(OPERATORS[op])
    elif op not in ("in", "not in"):
        test = simple(OPERATORS[op], value=values[0])
    elif not values:
        return Element("False" if op == "in" else "True")
    elif data_type not in ("string", "double") or any(re.search(r'["\\\r]', value) for value in values):
        # Scoring engines disagree on quotes inside an array.
        test = _joined(
            "or" if op == "in" else "and",
            [simple("equal" if op == "in" else "notEqual", value=value) for value in values],
        )
    else:
        test = Element("SimpleSetPredicate", field=condition.column, booleanOperator=OPERATORS[op])
        array = SubElement(test, "Array", type="string" if data_type == "string" else "real", n=str(len(values)))
        array.text = " ".join(f'"{value}"' if data_type == "string" else value for value in values)
    return _joined("or", [test, simple("isMissing")]) if condition.or_missing else test
