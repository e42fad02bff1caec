"""The operations that a scorecard of many classes needs, as derived fields of PMML."""

from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn
from xml.etree.ElementTree import Element, SubElement

import rulekit
from rulekit.deciding import MOST_DOUBLINGS, Addends, Operations
from rulekit_plugins.reporters.pmml.document import PmmlDocument
from rulekit_plugins.reporters.pmml.elements import apply, constant, field, label_type, looked_up
from rulekit_plugins.reporters.pmml.predicates import Flags


class Derived(NamedTuple):
    name: str
    data_type: str

    @property
    def cell(self) -> Element:
        return field(self.name)


class PmmlOperations(Operations[Derived]):
    """Each adds a field to `flags.definitions`. Totals are doubles, since jpmml cuts an integer to 32 bits."""

    def __init__(self, flags: Flags, document: PmmlDocument) -> None:
        self._flags, self._document = flags, document

    def total(self, addends: Addends) -> Derived:
        rules = zip(self._flags.names, addends.points, strict=True)
        terms = [apply("if", field(name), constant(points), constant(0)) for name, points in rules if points]
        return self._derived(apply("sum", constant(addends.base), constant(0), *terms))

    def raised(self, total: Derived, points: int) -> Derived:
        return self._derived(apply("+", total.cell, constant(points)))

    def largest(self, totals: Sequence[Derived]) -> Derived:
        most = self._derived(apply("max", *(total.cell for total in totals)))
        tests = [apply("equal", total.cell, most.cell) for total in totals]
        return self._first_place(tests)

    def leading(self, totals: Sequence[Derived], amounts: Sequence[Sequence[int]], count: int) -> list[Derived]:
        """Each total loses a fraction that grows with its place, so that none tie. Then each rank takes the largest
        that is below the last."""
        keys = [
            self._derived(apply("-", total.cell, constant(at / len(totals) / 2))) for at, total in enumerate(totals)
        ]
        places, last = [], None
        for _ in range(count):
            left = [key.cell for key in keys]
            if last is not None:
                left = [apply("if", apply("lessThan", key.cell, last.cell), key.cell, constant(0)) for key in keys]
            last = self._derived(apply("max", constant(0.25), *left))  # which is between any total of 0 and any of 1
            places.append(self._first_place([apply("equal", key.cell, last.cell) for key in keys]))
        return places

    def lookup(self, values: Sequence[rulekit.Value | None], place: Derived) -> Derived:
        given = {at: value for at, value in enumerate(values) if value is not None}
        return self._derived(looked_up(place.name, given), label_type(list(given.values())))

    def chosen(self, columns: Sequence[Derived], position: Derived) -> Derived:
        chosen = columns[-1]
        for at, column in enumerate(columns[:-1]):
            is_chosen = apply("equal", position.cell, constant(at, "integer"))
            chosen = self._derived(apply("if", is_chosen, column.cell, chosen.cell), "string")
        return chosen

    def fired(self, order: Sequence[int], texts: Sequence[str], between: str) -> Derived:
        return self._derived(self._flags.numbers(order), "string")

    def softmax(self, totals: Sequence[Derived], points_to_double: float) -> list[Derived]:
        most, odds = self._derived(apply("max", *(total.cell for total in totals))), []
        for total in totals:
            doublings = apply("/", apply("-", total.cell, most.cell), constant(points_to_double))
            odds.append(self._derived(apply("pow", constant(2), apply("max", constant(-MOST_DOUBLINGS), doublings))))
        whole = self._derived(apply("sum", *(each.cell for each in odds)))
        return [self._derived(apply("/", each.cell, whole.cell)) for each in odds]

    def _unused(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise NotImplementedError("the other kinds of model have elements of their own in PMML")

    first = any = at_least = floored = logistic = complement = shares = _unused

    def _first_place(self, tests: Sequence[Element]) -> Derived:
        """That of the first test that passes, or their number."""
        nobody = len(tests)
        places = [
            apply("if", test, constant(at, "integer"), constant(nobody, "integer")) for at, test in enumerate(tests)
        ]
        return self._derived(apply("min", constant(nobody, "integer"), *places), "integer")

    def _derived(self, expression: Element, data_type: str = "double") -> Derived:
        definitions = self._flags.definitions
        name = self._document.free_name(f"step_{len(definitions) + 1}")
        optype = "continuous" if data_type in ("double", "integer") else "categorical"
        SubElement(definitions, "DerivedField", name=name, optype=optype, dataType=data_type).append(expression)
        return Derived(name, data_type)
