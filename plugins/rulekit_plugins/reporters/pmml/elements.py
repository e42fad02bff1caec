"""The small elements of PMML, and how it spells values and operators."""

from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement

import rulekit

_LARGEST_INTEGER = 2**31 - 1  # that an engine's `integer` holds
_LARGEST_EXACT = 2**53  # of the whole numbers that a `double` tells apart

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


def extension(name: str, value: str) -> Element:
    """A fact that no engine needs, by which the source `file` gets back the very same model."""
    return Element("Extension", extender="rulekit", name=name, value=value)


def label_type(classes: Sequence[rulekit.Value]) -> str:
    kinds = {type(label) for label in classes}
    if kinds == {bool}:
        return "boolean"
    if not kinds or not kinds <= {int, float}:
        return "string"
    largest = max((abs(label) for label in classes if isinstance(label, int)), default=0)
    if kinds == {int} and largest <= _LARGEST_INTEGER:
        return "integer"
    return "double" if largest <= _LARGEST_EXACT else "string"


def text_of(value: rulekit.Value, data_type: str = "") -> str:
    if data_type == "dateTime" and "T" not in str(value):
        return f"{value}T00:00:00"
    return str(value).lower() if isinstance(value, bool) else str(value)


def apply(function: str, *arguments: Element) -> Element:
    call = Element("Apply", function=function)
    call.extend(arguments)
    return call


def constant(value: rulekit.Value, data_type: str = "double") -> Element:
    element = Element("Constant", dataType=data_type)
    element.text = text_of(value, data_type)
    return element


def field(name: str) -> Element:
    return Element("FieldRef", field=name)


def no_text() -> Element:
    """pypmml takes an empty Constant for a missing value."""
    return apply("trimBlanks", constant(" ", "string"))


def looked_up(name: str, values: Mapping[Any, rulekit.Value]) -> Element:
    """By the cell of a field. One that `values` lacks gives a missing value."""
    mapping = Element("MapValues", outputColumn="output", dataType=label_type(list(values.values())))
    SubElement(mapping, "FieldColumnPair", field=name, column="input")
    table = SubElement(mapping, "InlineTable")
    for key, value in (values or {0: ""}).items():  # a table needs a row, and no line is 0
        row = SubElement(table, "row")
        SubElement(row, "input").text, SubElement(row, "output").text = str(key), text_of(value)
    return mapping
