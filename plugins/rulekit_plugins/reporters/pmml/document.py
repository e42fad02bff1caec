"""What every form of PMML model shares: the header, the fields that go in and come out, and the rules' tests."""

import contextlib
import math
import re
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement

import rulekit
from rulekit import Condition, helpers
from rulekit.helpers import MISSING_WORDS, Column, ColumnReading, export_notes, written_cells

_DAY = 86_400e6
_LARGEST_INTEGER = 2**31 - 1  # that an engine's `integer` holds
_LARGEST_EXACT = 2**53  # of the whole numbers that a `double` tells apart
_DATA_TYPES = {
    **dict.fromkeys(["text", "month", "quarter"], "string"),
    **dict.fromkeys(["number", "duration"], "double"),
    **{kind: kind for kind in ("boolean", "date", "time")},
}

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


class PmmlDocument:
    """`types` has the PMML type of each tested column."""

    def __init__(self, run: rulekit.Run) -> None:
        self.table, self.target, self.columns = run.table, str(run.table.target), run.rules.tested
        self.types = {name: _data_type(run.table.column(name)) for name in self.columns}
        self.root = Element("PMML", xmlns="http://www.dmg.org/PMML-4_4", version="4.4")
        self._header = SubElement(self.root, "Header")
        SubElement(self._header, "Application", name="rulekit")
        for note in filter(None, [run.proof, *run.notes, *export_notes(run.rules)]):
            SubElement(self._header, "Annotation").text = note
        for name in (name for name, data_type in self.types.items() if data_type == "date"):
            SubElement(self._header, "Annotation").text = f"{name!r} must be a date with no time of day."
        self._dictionary = SubElement(self.root, "DataDictionary")
        self._names = {*self.columns, self.target}
        if any(map(self._needs_times, run.rules.conditions_used())):
            self._bar_pypmml()

    def free_name(self, wanted: str) -> str:
        """A name for a new field. Inputs and outputs may not share one."""
        name = wanted
        while name in self._names:
            name += "_"
        self._names.add(name)
        if name != wanted:
            SubElement(self._header, "Annotation").text = f"{wanted!r} is taken, so the model's own is {name!r}."
        return name

    def model(self, tag: str, target: str, classes: Sequence[rulekit.Value] | None, /, **extensions: str) -> Element:
        """Start the model, with its fields. Without `classes` it predicts a number."""
        model = SubElement(self.root, tag, functionName="regression" if classes is None else "classification")
        model.extend([extension(name, value) for name, value in extensions.items()])
        schema = SubElement(model, "MiningSchema")
        for name, column in self.columns.items():
            self._declare(name, column)
            SubElement(schema, "MiningField", name=name, invalidValueTreatment="asIs")
        if classes is None:
            SubElement(self._dictionary, "DataField", name=target, optype="continuous", dataType="double")
        else:
            field = SubElement(
                self._dictionary, "DataField", name=target, optype="categorical", dataType=label_type(classes)
            )
            field.extend([Element("Value", value=text_of(label)) for label in classes])
        SubElement(schema, "MiningField", name=target, usageType="target")
        return model

    def output(self, name: str, data_type: str, feature: str | Element, **attributes: str) -> Element:
        """An OutputField that gives a standard feature of the result, or the value of an expression."""
        optype = "continuous" if data_type == "double" else "categorical"
        field = Element("OutputField", {"name": self.free_name(name), "optype": optype, "dataType": data_type})
        field.attrib |= {"feature": feature if isinstance(feature, str) else "transformedValue", **attributes}
        if not isinstance(feature, str):
            field.append(feature)
        return field

    def portable(self, condition: rulekit.Condition) -> rulekit.Condition:
        """The same test, with constants of the field's own type."""
        name = condition.column
        if self.types[name] == "date":
            return _on_whole_days(condition, self.table.column(name))
        return helpers.portable(condition, self.columns[name])

    def _needs_times(self, condition: rulekit.Condition) -> bool:
        kind = self.columns[condition.column].kind
        return kind in ("date", "time") or (kind in ("month", "quarter") and condition.op[0] in "<>")

    def _bar_pypmml(self) -> None:
        """It would compare times as NaN, and say nothing. It stops at this unused field, and shows why."""
        name = self.free_name("needs_times")
        field = SubElement(self._dictionary, "DataField", name=name, optype="categorical", dataType="boolean")
        SubElement(field, "Value", value="pypmml cannot compare dates, times, months or quarters", property="missing")

    def _declare(self, name: str, column: ColumnReading) -> None:
        data_type = self.types[name]
        is_categorical = column.kind in ("text", "boolean")
        optype = "categorical" if is_categorical else "ordinal" if data_type == "string" else "continuous"
        field = SubElement(self._dictionary, "DataField", name=name, optype=optype, dataType=data_type)
        if column.kind == "boolean" and not self._had_written_gaps(name):
            return  # pypmml cannot load a boolean field that lists any
        for gap in _gaps(self.table.column(name), column, data_type):
            SubElement(field, "Value", value=gap, property="missing")

    def _had_written_gaps(self, name: str) -> bool:
        return self.table.baskets is None and any(map(math.isnan, written_cells(self.table, name).values()))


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


def _data_type(column: Column) -> str:
    return "dateTime" if column.kind == "date" and (column.distinct % _DAY).any() else _DATA_TYPES[column.kind]


def _gaps(column: Column, reading: ColumnReading, data_type: str) -> list[str]:
    """The spellings of a missing cell. An engine knows no letter case, so each word has its usual ones."""
    gaps = ["", *reading.missing]
    if column.kind == "text":
        return gaps
    if column.kind == "number":
        gaps += map(repr, reading.missing_numbers)
    for gap in reading.missing if column.kind not in ("number", "boolean") else ():
        with contextlib.suppress(rulekit.InputError):  # a word, or the gap of another column
            is_gap = rulekit.Condition(column.name, "==", column.decode(column.encode(gap)))
            gaps.append(text_of(helpers.portable(is_gap, reading).value, data_type))
    for word in sorted(MISSING_WORDS):
        gaps += [word.upper()] if word.startswith("#") else [word, word.upper(), word.title()]
    return list(dict.fromkeys([*gaps, "NaN"]))


def _on_whole_days(condition: rulekit.Condition, column: Column) -> rulekit.Condition:
    """An engine cannot compare a date with a time, so `< 2024-01-03T12:00` becomes `<= 2024-01-03`."""
    op, days = condition.op, [value for value in condition.values if not column.encode(value) % _DAY]
    if len(days) == len(condition.values):
        return condition
    if op[0] in "<>":
        day = column.decode(column.encode(condition.value) // _DAY * _DAY)
        return rulekit.Condition(column.name, "<=" if op[0] == "<" else ">", day, condition.or_missing)
    return rulekit.Condition(column.name, "in" if op in ("==", "in") else "not in", days, condition.or_missing)


def predicate(rule: rulekit.Rule, document: PmmlDocument, *, with_originals: bool = False) -> Element:
    """A rule's IF. A test of a missing cell is unknown, which each form of model takes for false."""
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


class Flags:
    """A true or false field for each rule, for the models in which every rule counts.

    An output can refer to a field but not to a predicate, and the standard lets each Characteristic of a Scorecard test
    only one field.
    """

    def __init__(self, rules: rulekit.RuleSet, document: PmmlDocument) -> None:
        self._document = document
        self.names = [document.free_name(f"rule_{number}") for number in range(1, len(rules) + 1)]
        self.definitions = Element("LocalTransformations")
        for name, rule in zip(self.names, rules, strict=True):
            flag = SubElement(self.definitions, "DerivedField", name=name, optype="categorical", dataType="boolean")
            tests = [self._test(condition) for condition in rule.conditions] or [constant(True, "boolean")]
            flag.append(tests[0] if len(tests) == 1 else apply("and", *tests))

    def predicate(self, position: int) -> Element:
        return Element("SimplePredicate", field=self.names[position], operator="equal", value="true")

    def fired(self, order: Iterable[int]) -> Element:
        """The output `rules`: the numbers of the rules that cover a row, between spaces."""
        parts = [apply("if", field(self.names[at]), constant(f"{at + 1} ", "string"), _no_text()) for at in order]
        numbers = apply("trimBlanks", apply("concat", _no_text(), *parts)) if parts else _no_text()
        return self._document.output("rules", "string", numbers)

    def _test(self, original: Condition) -> Element:
        condition = self._document.portable(original)
        cell, data_type = field(condition.column), self._document.types[condition.column]
        if condition.value == ():
            always = constant(condition.op == "not in", "boolean")
            test = apply("and", always, constant(True, "boolean"))  # since a Constant cannot hold an Extension
        else:
            test = apply(OPERATORS[condition.op], cell, *(constant(value, data_type) for value in condition.values))
            if condition.values:
                test.set("mapMissingTo", text_of(condition.or_missing))
        return with_original(test, original, condition)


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


def _no_text() -> Element:
    """pypmml takes an empty Constant for a missing value."""
    return apply("trimBlanks", constant(" ", "string"))
