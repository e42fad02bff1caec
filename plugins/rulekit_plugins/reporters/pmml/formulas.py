"""Derived columns in PMML. Each step is a DerivedField, so one that is used twice is written once."""

from collections.abc import Callable, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from rulekit import Condition, InputError
from rulekit.helpers import Calculator, Cell, Column, Constant, Derived, Like
from rulekit_plugins.reporters.pmml.document import PmmlDocument
from rulekit_plugins.reporters.pmml.elements import OPERATORS, apply, constant, field


class Formulas(Calculator[Element]):
    """`expression` is true where some conditions hold. No test is ever missing: each is true or false."""

    def __init__(self, document: PmmlDocument, expression: Callable[[Sequence[Condition]], Element]) -> None:
        self._document, self._expression = document, expression

    def on_a_field(self, name: Derived, condition: Condition) -> Condition:
        """A condition on this derived column, as one on a DerivedField."""
        cells = self.worked_out(name)
        if name.formula.is_truth:
            passes = Column(name, "boolean", np.array([0.0, 1.0])).test(condition)
            passing = [truth for truth in (False, True) if passes[int(truth)]]
            return Condition(self._document.derived(cells, "boolean"), "in", passing)
        own = cells.get("field") or self._document.derived(cells, "double")
        numbers = list(map(Column(name, "number", np.empty(0)).encode, condition.values))
        value = numbers if condition.op in ("in", "not in") else next(iter(numbers), None)
        return Condition(own, condition.op, value, condition.or_missing)

    def kind(self, name: str) -> str:
        return self._document.columns[name].kind

    def amount(self, name: str) -> Element:
        if self.kind(name) != "number":
            raise InputError(
                f"PMML computes only with numbers, and {name!r} holds {self.kind(name)}s. Use sql or onnx."
            )
        if self._document.columns[name].infinities:  # one less another is an invalid result, and not a missing one
            raise InputError(f"PMML cannot compute with the infinities of {name!r}.")
        return field(name)

    def constant(self, number: float) -> Element:
        return constant(float(number))

    def apply(self, function: str, *arguments: Element) -> Element:
        first = arguments[0]
        if function in OPERATORS:
            return _false_if_missing(apply(OPERATORS[function], *arguments))
        if function == "coalesce":
            for other in arguments[1:]:
                first = self._step(apply("if", apply("isMissing", first), other, first))
            return first
        if function == "nullif":  # an `if` with no third argument gives a missing value
            differs = apply("notEqual", *arguments)
            differs.set("mapMissingTo", "true")
            return self._step(apply("if", differs, first))
        if function == "abs":  # for which jpmml takes no missing value
            return self._step(apply("if", apply("isNotMissing", first), apply("abs", first)))
        return self._step(apply(function, *arguments))

    def compare_texts(self, op: str, left: Cell | Constant, right: Cell | Constant) -> Element:
        if op not in ("==", "!="):
            raise InputError("PMML cannot put text in the order of its character codes. Use sql.")
        sides = [
            self._text(part.name) if isinstance(part, Cell) else constant(part.value, "string")
            for part in (left, right)
        ]
        return self.apply(op, *sides)

    def like(self, like: Like) -> Element:
        cell = self._text(like.name)
        fits = apply("matches", apply("lowercase", cell) if like.ignores_case else cell, constant(like.regex, "string"))
        passes = apply("not", fits) if like.is_negated else fits
        return apply("if", apply("isMissing", cell), constant(False, "boolean"), passes)

    def either(self, ways: Sequence[Sequence[Condition]]) -> Element:
        tests = list(map(self._expression, ways)) or [constant(False, "boolean")]
        return tests[0] if len(tests) == 1 else apply("or", *tests)

    def _text(self, name: str) -> Element:
        if isinstance(name, Derived) or self.kind(name) != "text":
            raise InputError(f"PMML cannot take {str(name)!r} for text.")
        return field(name)

    def _step(self, expression: Element) -> Element:
        return field(self._document.derived(expression, "double"))


def _false_if_missing(test: Element) -> Element:
    test.set("mapMissingTo", "false")
    return test
