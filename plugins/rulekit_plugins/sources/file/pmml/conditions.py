"""PMML's predicates, and fields that stand for a rule, as conditions."""

import re
from xml.etree.ElementTree import Element

import rulekit
from rulekit import Condition, InputError, Rule
from rulekit.helpers import canonical, parse_conditions, portable
from rulekit_plugins.sources.file.pmml.declarations import Declaration
from rulekit_plugins.sources.file.pmml.elements import PREDICATES, arguments, attribute, extension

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
        """A stand-in THEN, for models that use only the IFs."""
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
        elif function in _OPERATORS:
            found = [self._comparison(call, _OPERATORS[function])]
        else:
            raise InputError(f"{function!r} is neither 'and' nor a comparison.")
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
    """An `or` on one column, of values or of a test and being missing."""
    present = [part for part in parts if [condition.op for condition in part] != ["is missing"]]
    or_missing = len(present) < len(parts) or any(all(c.or_missing for c in part) for part in present)
    columns = {condition.column for part in parts for condition in part}
    if len(columns) == 1 and all(parts):
        if all(len(part) == 1 and part[0].op in ("==", "in") for part in present):
            return [Condition(columns.pop(), "in", [value for part in present for value in part[0].values], or_missing)]
        if len(present) == 1:
            return [Condition(c.column, c.op, c.value, or_missing or c.or_missing) for c in present[0]]
    raise InputError("the operator 'or' is supported only between values of one column, or with isMissing.")
