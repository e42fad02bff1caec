"""A rule's IF in PMML: as a predicate, or as a field that is true or false."""

import re
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement

import rulekit
from rulekit import Condition
from rulekit.helpers import Derived, Either
from rulekit_plugins.reporters.pmml.document import PmmlDocument
from rulekit_plugins.reporters.pmml.elements import OPERATORS, apply, constant, extension, field, no_text, text_of
from rulekit_plugins.reporters.pmml.formulas import Formulas


def predicate(conditions: Sequence[Condition], document: PmmlDocument, *, with_originals: bool = False) -> Element:
    """A test of a missing cell is unknown, which each form of model takes for false."""
    parts = []
    for condition in conditions:
        if isinstance(formula := condition.truth, Either):
            ways = [predicate(way, document, with_originals=with_originals) for way in formula.ways]
            parts.append(_joined("or", ways))
            continue
        original = _on_a_field(condition, document)
        portable = document.portable(original)
        part = _test(portable, document.types[portable.column])
        parts.append(with_original(part, original, portable) if with_originals else part)
    return _joined("and", parts)


def _expression(conditions: Sequence[Condition], document: PmmlDocument) -> Element:
    """The same as an expression, which is false for a missing cell."""

    def test(condition: Condition) -> Element:
        if isinstance(formula := condition.truth, Either):
            return _formulas(document).either(formula.ways)
        return _applied(_on_a_field(condition, document), document)

    tests = list(map(test, conditions)) or [constant(True, "boolean")]
    return tests[0] if len(tests) == 1 else apply("and", *tests)


def _on_a_field(condition: Condition, document: PmmlDocument) -> Condition:
    if not isinstance(condition.column, Derived):
        return condition
    return _formulas(document).on_a_field(condition.column, condition)


def _formulas(document: PmmlDocument) -> Formulas:
    return Formulas(document, lambda way: _expression(way, document))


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


def _applied(original: Condition, document: PmmlDocument) -> Element:
    condition = document.portable(original)
    cell, data_type = field(condition.column), document.types[condition.column]
    if condition.value == ():
        always = constant(condition.op == "not in", "boolean")
        test = apply("and", always, constant(True, "boolean"))  # since a Constant cannot hold an Extension
    else:
        test = apply(OPERATORS[condition.op], cell, *(constant(value, data_type) for value in condition.values))
        if condition.values:
            test.set("mapMissingTo", text_of(condition.or_missing))
    return with_original(test, original, condition)


class Flags:
    """A true or false field for each rule, for the models in which every rule counts.

    An output can refer to a field but not to a predicate, and the standard lets each Characteristic of a Scorecard test
    only one field.
    """

    def __init__(self, rules: rulekit.RuleSet, document: PmmlDocument) -> None:
        self._document = document
        self._ids = ["_".join(name.split()) for name in rules.rule_names]  # as spaces part them in `rules`
        self.names = [document.free_name(f"rule_{number}") for number in range(1, len(rules) + 1)]
        self.definitions = Element("LocalTransformations")
        for name, rule in zip(self.names, rules, strict=True):
            flag = SubElement(self.definitions, "DerivedField", name=name, optype="categorical", dataType="boolean")
            flag.append(_expression(rule.conditions, document))

    def predicate(self, position: int) -> Element:
        return Element("SimplePredicate", field=self.names[position], operator="equal", value="true")

    def fired(self, order: Iterable[int]) -> Element:
        """The output `rules`: the ids or numbers of the rules that cover a row, between spaces."""
        return self._document.output("rules", "string", self.numbers(order))

    def numbers(self, order: Iterable[int]) -> Element:
        parts = [apply("if", field(self.names[at]), constant(f"{self._ids[at]} ", "string"), no_text()) for at in order]
        return apply("trimBlanks", apply("concat", no_text(), *parts)) if parts else no_text()
