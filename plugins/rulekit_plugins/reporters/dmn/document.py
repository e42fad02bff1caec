"""A model as the elements of a DMN file: its tables, any decisions that follow from their sums, and its inputs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import rulekit
from rulekit import InputError, Value
from rulekit.deciding import Addends
from rulekit.helpers import export_notes, feel_name, format_literal, free_name, listed, xml_id
from rulekit_plugins.reporters.dmn.expressions import Expressions
from rulekit_plugins.reporters.dmn.inputs import Input, Inputs
from rulekit_plugins.reporters.dmn.operations import DmnColumn, DmnOperations, Formula, Output, type_name

_DMN = "https://www.omg.org/spec/DMN/20191111/MODEL/"  # version 1.3, the newest that all usual tools open
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_MOST_CELLS = 2_000_000  # about 200 MB. Each OR of several columns is an input, so cells can grow as rules squared


class _Line(NamedTuple):
    """A rule of the table."""

    name: str
    cells: Mapping[Input, str]
    results: Sequence[Value | None]
    attributes: Mapping[str, Value]


class _Table(NamedTuple):
    name: str
    hit: dict[str, str]
    outputs: Mapping[str, Sequence[Value | None]]
    lines: Sequence[_Line]


class DmnDocument:
    def __init__(self, model: rulekit.Model, table: rulekit.Table) -> None:
        self._model, self._expressions = model, Expressions(model, table)
        self._names = set(self._expressions.names.values())
        self._ids = set[str]()
        self._title = "action" if model.gives_actions else model.target or "prediction"
        self._root = Element("definitions", xmlns=_DMN, name=self._title, namespace="urn:rulekit", exporter="rulekit")

    def text(self) -> str:
        operations = DmnOperations(len(self._model), self._name, self._model.classes)
        answers = self._answers(operations)
        tables = list(self._tables(answers, operations.sums))
        rule_ids = [[self._id(line.name) for line in each.lines] for each in tables]  # so that no other takes one
        self._root.set("id", self._id("definitions"))
        SubElement(self._root, "description").text = " ".join(self._notes())
        sources = {column: self._id(f"input_{number}") for number, column in enumerate(self._expressions.names, 1)}
        needed = []
        for (name, hit, outputs, lines), ids in zip(tables, rule_ids, strict=True):
            result_type = type_name(next(iter(outputs.values()))) if len(outputs) == 1 else "Any"
            decision = self._decision(name, result_type, "requiredInput", list(sources.values()))
            self._fill(SubElement(decision, "decisionTable", hit, id=self._id("table")), outputs, lines, ids)
            needed.append(decision.attrib["id"])
        for column, answer in answers.items():
            if isinstance(answer, Formula) and answer.text not in operations.sums:
                following = self._decision(self._name(column), answer.type_name, "requiredDecision", needed)
                _with_text(following, "literalExpression", answer.text)
        for column, own_id in sources.items():
            self._add_source(column, own_id)
        return _serialised(self._root)

    def _tables(self, answers: Mapping[str, DmnColumn], sums: Mapping[str, Addends]) -> Iterator[_Table]:
        """One in which the first rule decides, or else one for each sum."""
        if not sums:
            outputs = {name: each.values for name, each in answers.items() if isinstance(each, Output)}
            yield _Table(self._name(self._title), {"hitPolicy": "FIRST"}, outputs, self._listed_lines(outputs))
        for name, addends in sums.items():
            outputs = {"score": [*addends.points, addends.base]}
            base, *lines = self._added_lines(outputs)
            lines = [line for line in lines if line.results[0] or len(sums) == 1]  # most give a class nothing
            name = self._name(self._title) if answers["prediction"] == Formula(name) else name
            yield _Table(name, {"hitPolicy": "COLLECT", "aggregation": "SUM"}, outputs, [base, *lines])

    def _answers(self, operations: DmnOperations) -> dict[str, DmnColumn]:
        """The columns of `predict`. An engine tells the rules that fire by itself."""
        model = self._model
        answers = model.answers_by(operations)
        omitted = {"rule", "rules"}
        if not model.gives_probabilities or model.main_columns is not None:
            omitted.update(f"probability_{label}" for label in model.classes)
        answers = {name: answer for name, answer in answers.items() if name not in omitted}
        if not all(isinstance(each, Formula if operations.sums else Output) for each in answers.values()):
            raise InputError(f"one decision table cannot say how the kind of model {model.name!r} decides. Use sql.")
        return answers

    def _notes(self) -> Iterator[str]:
        expressions = self._expressions
        yield "Give null for a missing or blank cell, and text with no spaces around it."
        if loose := [
            repr(name) for name, each in expressions.readings.items() if each.kind == "text" and not each.exact
        ]:
            yield f"Unlike rulekit, this table minds the letter case of {listed(loose)}, so spell text as the rules do."
        for column, name in expressions.names.items():
            if name != column:
                yield f"Give the column {column!r} as {name}."
        yield from export_notes(self._model)

    # Lines

    def _rule_lines(self, outputs: Mapping[str, Sequence[Value | None]]) -> Iterator[_Line]:
        model, inputs = self._model, Inputs(self._expressions)
        for at, (rule, name) in enumerate(zip(model, model.rule_names, strict=True)):
            try:
                cells = inputs.cells(rule.conditions)
            except InputError as error:
                raise InputError(f"in the rule {name}, {error}") from None
            yield _line(name, cells, outputs, at, model.about(at))

    def _listed_lines(self, outputs: Mapping[str, Sequence[Value | None]]) -> list[_Line]:
        """The default is a last rule that fits every row, and so has an id and attributes as the others do."""
        default = _line(self._model.default_name, {}, outputs, -1, self._model.about_default)
        is_needed = default.attributes or any(each is not None for each in default.results)
        return [*self._rule_lines(outputs), *([default] if is_needed else [])]

    def _added_lines(self, outputs: Mapping[str, Sequence[Value | None]]) -> list[_Line]:
        """The base fits every row. It is there even if it is 0, since a sum of no rules is null."""
        name = free_name("base", set(self._model.rule_names))
        return [_line(name, {}, outputs, -1, {}), *self._rule_lines(outputs)]

    # Elements

    def _name(self, name: str) -> str:
        return free_name(feel_name(name), self._names)

    def _id(self, name: str) -> str:
        return free_name(xml_id(name), self._ids)

    def _decision(self, name: str, result_type: str, link: str, needed: Sequence[str]) -> Element:
        decision = SubElement(self._root, "decision", id=self._id(name), name=name)
        SubElement(decision, "variable", name=name, typeRef=result_type)
        for each in needed:
            SubElement(SubElement(decision, "informationRequirement"), link, href=f"#{each}")
        return decision

    def _add_source(self, column: str, own_id: str) -> None:
        name = self._expressions.names[column]
        source = SubElement(self._root, "inputData", {} if name == column else {"label": column}, id=own_id, name=name)
        SubElement(source, "variable", name=name, typeRef=self._expressions.type_name(column))

    def _fill(
        self, table: Element, outputs: Mapping[str, Sequence[Value | None]], lines: Sequence[_Line], ids: Sequence[str]
    ) -> None:
        inputs = list(dict.fromkeys(each for line in lines for each in line.cells))
        if len(inputs) * len(lines) > _MOST_CELLS:
            raise InputError(
                f"{len(lines):,} rules with {len(inputs):,} inputs are past a table's limit of {_MOST_CELLS:,} cells."
            )
        annotations = list(dict.fromkeys(name for line in lines for name in line.attributes if name != "description"))
        for number, each in enumerate(inputs, 1):
            clause = SubElement(table, "input", id=self._id(f"clause_{number}"), label=each.label)
            _with_text(clause, "inputExpression", each.expression).set("typeRef", each.type_name)
        for number, (name, values) in enumerate(outputs.items(), 1):
            SubElement(table, "output", id=self._id(f"output_{number}"), name=name, typeRef=type_name(values))
        for name in annotations:
            SubElement(table, "annotation", name=name)
        for line, own_id in zip(lines, ids, strict=True):
            rule = SubElement(table, "rule", {"id": own_id} | ({} if own_id == line.name else {"label": line.name}))
            if "description" in line.attributes:
                SubElement(rule, "description").text = str(line.attributes["description"])
            for each in inputs:
                _with_text(rule, "inputEntry", line.cells.get(each, "-"))
            for value in line.results:
                _with_text(rule, "outputEntry", format_literal(value))
            for name in annotations:
                _with_text(rule, "annotationEntry", str(line.attributes.get(name, "")))


def _line(
    name: str,
    cells: Mapping[Input, str],
    outputs: Mapping[str, Sequence[Value | None]],
    at: int,
    attributes: Mapping[str, Value],
) -> _Line:
    """With the attributes that its id and its outputs do not already say."""
    results = {output: values[at] for output, values in outputs.items()}
    said = results | {"action": results.get("prediction")}
    others = {key: value for key, value in attributes.items() if key != "id" and said.get(key) != value}
    return _Line(name, cells, list(results.values()), others)


def _with_text(parent: Element, tag: str, text: str) -> Element:
    element = SubElement(parent, tag)
    SubElement(element, "text").text = text
    return element


def _serialised(root: Element) -> str:
    indent(root)
    text = tostring(root, encoding="unicode").replace("\r", "&#13;")  # a bare one reads as a line feed
    if found := _NOT_XML.search(text):
        raise InputError(f"XML cannot hold the character {found[0]!r}, which a name or an attribute contains.")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'
