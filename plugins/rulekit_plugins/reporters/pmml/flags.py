"""A true or false field for each rule, for the models in which every rule counts.

An output can refer to a field but not to a predicate, and the standard lets each Characteristic of a Scorecard test
only one field.
"""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement

import rulekit
from rulekit import Condition
from rulekit_plugins.reporters.pmml.document import Document, text_of
from rulekit_plugins.reporters.pmml.predicates import OPERATORS, with_original


class Flags:
    def __init__(self, rules: rulekit.RuleSet, document: Document) -> None:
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
