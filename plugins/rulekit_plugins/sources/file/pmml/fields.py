"""PMML's fields and predicates as conditions on the columns of a table."""

import contextlib
import math
import re
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

import rulekit
from rulekit import Array, Condition, InputError, Rule
from rulekit.helpers import any_of, canonical, parse_conditions, portable
from rulekit_plugins.sources.file.foreign import cell_value

PREDICATES = ("SimplePredicate", "SimpleSetPredicate", "CompoundPredicate", "True", "False")

_HARMLESS = {"outliers": ("asIs",), "invalidValueTreatment": ("asIs", "returnInvalid"), "missingValueReplacement": ()}

_OPERATORS = {
    "equal": "==",
    "notEqual": "!=",
    "lessThan": "<",
    "lessOrEqual": "<=",
    "greaterThan": ">",
    "greaterOrEqual": ">=",
    "isMissing": "is missing",
    "isNotMissing": "is present",
    "isIn": "in",
    "isNotIn": "not in",
}


def attribute(element: Element, name: str) -> str:
    if name not in element.attrib:
        raise InputError(f"a {element.tag} lacks its {name}.")
    return element.attrib[name]


def number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{text!r} is not a number.") from None


def predicate_of(rule: Element) -> Element:
    for child in rule:
        if child.tag in PREDICATES:
            return child
    raise InputError("it has no predicate.")


def extension(element: Element, name: str) -> str | None:
    """A fact that the reporter `pmml` left there."""
    found = element.find(f"Extension[@extender='rulekit'][@name='{name}']")
    return None if found is None else attribute(found, "value")


def arguments(call: Element) -> list[Element]:
    return [child for child in call if child.tag != "Extension"]


def require(element: Element, name: str, value: str) -> None:
    """Refuse an attribute that has another value."""
    if element.get(name, value) != value:
        raise InputError(f"{name}={element.get(name)!r} on a {element.tag} is not supported.")


def forbid(element: Element, *tags: str) -> None:
    for child in element:
        if child.tag in tags:
            raise InputError(f"{child.tag} in a {element.tag} is not supported.")


class Declaration:
    """What a DataField and its MiningField declare of a column, which changes how an engine tests its cells.

    Making one refuses a column whose cells an engine would replace or reject.
    """

    def __init__(self, name: str, declared: Element | None, mined: Element | None, table: rulekit.Table) -> None:
        self._table, self._column = table, table.column(name)
        self._field = Element("DataField") if declared is None else declared
        treatments = {} if mined is None else mined.attrib
        for treatment, harmless in _HARMLESS.items():
            if treatments.get(treatment) not in (None, *harmless):
                raise InputError(f"{treatment} on the field {name!r} is not supported.")
        for gap in self._listed("missing"):
            if self._holding([gap]).any():
                raise InputError(f"the model takes {gap!r} in {name!r} as missing. List it under 'missing'.")
        if treatments.get("invalidValueTreatment") != "asIs":
            self._refuse_invalid_cells()

    def condition(self, op: str, texts: list[str], or_missing: bool = False) -> Condition:
        """The test of this field against these constants."""
        name, values = self._column.name, [self._value(text) for text in texts]
        if op[0] in "<>" and self._field.get("optype") == "ordinal" and (order := self._listed("valid")):
            ranked = [self._value(text) for text in order]
            if values[0] not in ranked:
                raise InputError(f"{texts[0]!r} is not among the Values of the ordinal field {name!r}.")
            place = ranked.index(values[0])
            passing = ranked[: place + (op == "<=")] if op[0] == "<" else ranked[place + (op == ">") :]
            return Condition(name, "in", passing, or_missing)
        self._check_spelling(op, texts)
        return Condition(name, op, values if op.endswith("in") else next(iter(values), None), or_missing)

    def _value(self, text: str) -> rulekit.Value:
        column = self._column
        if column.kind == "duration" and math.isfinite(seconds := number(text)):  # as PMML holds it
            return column.decode(round(seconds * 1e6))
        return text if column.kind == "text" else cell_value(column, text)

    def _listed(self, kind: str) -> list[str]:
        values = self._field.findall("Value")
        return [attribute(value, "value") for value in values if value.get("property", "valid") == kind]

    def _holding(self, texts: list[str]) -> Array:
        """Which cells are one of these."""
        values = []
        for text in texts:
            with contextlib.suppress(InputError):  # a word, in a column of numbers
                values.append(self._value(text))
        return self._column.test(Condition(self._column.name, "in", values))

    def _refuse_invalid_cells(self) -> None:
        """An engine gives such a row no result."""
        column, intervals, listed = self._column, self._field.findall("Interval"), self._listed("valid")
        valid = self._holding(listed) if listed or intervals else np.ones(len(column.data), bool)
        for interval in intervals if column.kind == "number" else ():
            closure = attribute(interval, "closure")
            low, high = number(interval.get("leftMargin", "-inf")), number(interval.get("rightMargin", "inf"))
            above = column.data >= low if closure.startswith("closed") else column.data > low
            valid |= above & (column.data <= high if closure.endswith("Closed") else column.data < high)
        invalid = (~valid | self._holding(self._listed("invalid"))) & ~column.missing
        if invalid.any():
            raise InputError(
                f"the {'Interval' if intervals else 'Values'} of the field {column.name!r} make its cell "
                f"{column.decode(column.data[invalid.argmax()])!r} invalid, so an engine gives that row no result. "
                'To test such cells as they are, put invalidValueTreatment="asIs" on its MiningField.'
            )

    def _check_spelling(self, op: str, texts: list[str]) -> None:
        """As text, 1.1 and 1.10 differ and 10 is below 9. As numbers, they do not and it is not."""
        column, data_type = self._column, self._field.get("dataType")
        if data_type == "string" and column.kind == "number" and texts:
            if op[0] in "<>":
                raise InputError(
                    f"the string field {column.name!r} is compared by the alphabet, which rules cannot do."
                )
            cells = self._table.frame[column.name][self._holding(texts)]
            is_respelled = any(isinstance(cell, str) and cell.strip() not in texts for cell in cells.unique())
            are_whole = all(text.removeprefix("-").isdecimal() for text in texts)
            if is_respelled or not (are_whole or column.nominal):
                raise InputError(
                    f"the field {column.name!r} has dataType string, and the table reads it as numbers, which would "
                    "take 1.1 and 1.10 for one code. List it under 'nominal'."
                )
        if data_type in ("double", "float", "integer") and column.kind == "text" and not column.order:
            numbers = pd.to_numeric(pd.Series(column.texts, dtype=object), errors="coerce")
            equal = {column.texts[int(at)] for at in np.flatnonzero(numbers.isin([number(text) for text in texts]))}
            if others := equal - set(texts):
                raise InputError(
                    f"the field {column.name!r} has dataType {data_type}, and the table reads cells such as "
                    f"{min(others)!r} as text. Take it out of 'nominal', or correct the cells that are not numbers."
                )


class Fields:
    """The fields of one model, matched with the columns of a table."""

    def __init__(self, root: Element, model: Element, table: rulekit.Table) -> None:
        self.table = table
        self.declared = {field.get("name"): field for field in root.iter("DataField")}
        self.derived = {field.get("name"): field for field in root.iter("DerivedField")}
        self.mined = {field.get("name"): field for field in model.iter("MiningField")}
        self._declarations: dict[str, Declaration] = {}
        targets = (name for name, field in self.mined.items() if field.get("usageType") in ("target", "predicted"))
        self.target = next(targets, table.target)

    @property
    def then(self) -> Condition:
        """Any THEN that fits the table, for models that use only the IFs."""
        if self.table.target is None:
            raise InputError(f"this model predicts {self.target or 'a column'!r}, so that must be the target.")
        return self.table.thens[0]

    def conditions(self, predicate: Element) -> list[Condition]:
        return self._as_first_written(predicate, self._of_predicate(predicate))

    def _of_predicate(self, predicate: Element) -> list[Condition]:
        if predicate.tag == "True":
            return []
        if predicate.tag == "False":
            return [Condition(self.table.features[0], "in", ())]
        if predicate.tag == "CompoundPredicate":
            joiner = attribute(predicate, "booleanOperator")
            if joiner not in ("and", "or"):
                raise InputError(f"the operator {joiner!r} is not supported.")
            parts = [self.conditions(child) for child in predicate if child.tag in PREDICATES]
            return _either(parts) if joiner == "or" else [condition for part in parts for condition in part]
        name = attribute(predicate, "field")
        if name in self.derived and (predicate.get("operator"), predicate.get("value")) == ("equal", "true"):
            return self._of_flag(self.derived[name])
        field = self._field(name)
        operator = attribute(predicate, "operator" if predicate.tag == "SimplePredicate" else "booleanOperator")
        if operator not in _OPERATORS:
            raise InputError(f"the operator {operator!r} is not supported.")
        op = _OPERATORS[operator]
        if op.startswith("is"):
            return [Condition(name, op)]
        if not op.endswith("in"):
            return [field.condition(op, [attribute(predicate, "value")])]
        if predicate.find("Array") is None:
            raise InputError("a SimpleSetPredicate lacks its Array.")
        words = re.findall(r'"((?:\\"|[^"])*)"|(\S+)', predicate.findtext("Array") or "")
        return [field.condition(op, [bare or quoted.replace('\\"', '"') for quoted, bare in words])]

    def _of_flag(self, flag: Element) -> list[Condition]:
        """A DerivedField that is true where a rule covers the row, and false elsewhere."""
        try:
            if flag.get("dataType") != "boolean" or len(arguments(flag)) != 1:
                raise InputError("it must be one expression that is true or false.")
            return self._of_expression(arguments(flag)[0])
        except InputError as error:
            raise InputError(f"the DerivedField {flag.get('name')!r} is not supported: {error}") from None

    def _of_expression(self, call: Element) -> list[Condition]:
        if call.tag == "Constant" and call.text in ("true", "false") and "missing" not in call.attrib:
            return self._of_predicate(Element(call.text.title()))
        function, parts = call.get("function", call.tag), arguments(call)
        if "defaultValue" in call.attrib:
            raise InputError(f"{function!r} has a defaultValue.")
        if function == "and":
            found = [condition for part in parts for condition in self._of_expression(part)]
        elif function == "or":
            found = _either(list(map(self._of_expression, parts)))
        elif function in _OPERATORS:
            found = [self._comparison(call, _OPERATORS[function])]
        else:
            raise InputError(f"{function!r} is not 'and', 'or' or a comparison.")
        return self._as_first_written(call, found)

    def _comparison(self, call: Element, op: str) -> Condition:
        parts, if_missing = arguments(call), call.get("mapMissingTo")
        takes_values, is_set = not op.startswith("is"), op.endswith("in")
        constants = max(len(parts) - 1, 1) if is_set else int(takes_values)
        is_plain = all(part.attrib.keys() <= {"field", "dataType"} for part in parts)
        if [part.tag for part in parts] != ["FieldRef", *["Constant"] * constants] or not is_plain:
            raise InputError(f"{call.get('function')!r} must compare a plain FieldRef with Constants.")
        if if_missing not in (("true", "false") if takes_values else (None,)):
            raise InputError(f"{call.get('function')!r} has mapMissingTo={if_missing!r}.")
        field = self._field(attribute(parts[0], "field"))
        return field.condition(op, [part.text or "" for part in parts[1:]], if_missing == "true")

    def _as_first_written(self, test: Element, found: list[Condition]) -> list[Condition]:
        """The condition that was exported as this test, such as `size > M`, if it still says the same here."""
        text = extension(test, "condition")
        if text is None:
            return found
        try:
            (rule,) = self.table.bind(rulekit.RuleSet.from_rules([Rule(parse_conditions(text), self.then)]))
        except InputError:  # as when this table does not order that column
            return found
        columns = self.table.reading([condition.column for condition in rule.conditions]).columns
        exported = [portable(condition, columns[condition.column]) for condition in rule.conditions]
        return list(rule.conditions) if _meaning(exported) == _meaning(found) else found

    def _field(self, name: str) -> Declaration:
        if name in self.derived:
            raise InputError(f"the DerivedField {name!r} is not supported: conditions test columns as they are.")
        if name not in self._declarations:
            self._declarations[name] = Declaration(name, self.declared.get(name), self.mined.get(name), self.table)
        return self._declarations[name]


def _meaning(conditions: list[Condition]) -> tuple[Condition, ...] | None:
    """Without any that always hold, and None if one never does: PMML's True and False name no column."""
    if any(condition.op == "in" and not condition.values for condition in conditions):
        return None
    return canonical(condition for condition in conditions if condition.value != ())


def _either(parts: list[list[Condition]]) -> list[Condition]:
    """On one column, an `or` of values, or of a test and being missing, is a plain condition."""
    present = [part for part in parts if [condition.op for condition in part] != ["is missing"]]
    or_missing = len(present) < len(parts) or any(all(c.or_missing for c in part) for part in present)
    columns = {condition.column for part in parts for condition in part}
    if len(columns) == 1 and all(parts):
        if all(len(part) == 1 and part[0].op in ("==", "in") for part in present):
            return [Condition(columns.pop(), "in", [value for part in present for value in part[0].values], or_missing)]
        if len(present) == 1:
            return [Condition(c.column, c.op, c.value, or_missing or c.or_missing) for c in present[0]]
    return list(any_of(parts))
