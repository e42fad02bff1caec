"""PMML's RuleSetModel and AssociationModel. What a rule cannot express is refused by name."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError

import numpy as np

import rulekit
from rulekit import Condition, InputError, Rule
from rulekit_plugins.sources.file.foreign import item_condition, numbered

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
_NOT_MODELS = ("Header", "MiningBuildTask", "DataDictionary", "TransformationDictionary", "Extension")
_PREDICATES = ("SimplePredicate", "SimpleSetPredicate", "CompoundPredicate", "True", "False")
_HARMLESS = {"outliers": ("asIs",), "invalidValueTreatment": ("asIs", "returnInvalid"), "missingValueReplacement": ()}
_MAX_NESTING = 50


def read(text: str, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
    from defusedxml import DefusedXmlException, ElementTree

    try:
        root: Element = ElementTree.fromstring(text, forbid_dtd=True)
    except DefusedXmlException:
        raise InputError("XML with a DOCTYPE or entities is not read.") from None
    except ParseError as error:
        raise InputError(f"the XML is damaged or cut short: {error}.") from None
    level = [root]
    for _ in range(_MAX_NESTING):
        for element in level:
            element.tag = element.tag.rpartition("}")[2]
        level = [child for element in level for child in element]
    if level:
        raise InputError(f"the XML nests deeper than the limit of {_MAX_NESTING} levels.")
    models = [child for child in root if child.tag not in _NOT_MODELS] if root.tag == "PMML" else [root]
    if len(models) != 1 or models[0].tag not in ("RuleSetModel", "AssociationModel"):
        found = ", ".join(model.tag for model in models) or "no model"
        raise InputError(f"PMML must hold one RuleSetModel or AssociationModel, and this holds {found}.")
    if models[0].tag == "AssociationModel":
        return _associations(models[0], table)
    return _RuleSetReader(root, models[0], table).read(context)


def _attribute(element: Element, name: str) -> str:
    if name not in element.attrib:
        raise InputError(f"a {element.tag} lacks its {name}.")
    return element.attrib[name]


def _associations(model: Element, table: rulekit.Table) -> rulekit.RuleSet:
    items = {_attribute(item, "id"): item for item in model.findall("Item")}
    itemsets = {_attribute(itemset, "id"): itemset for itemset in model.findall("Itemset")}
    known: dict[str, Condition] = {}

    def condition(reference: str) -> Condition:
        if reference not in items:
            raise InputError(f"there is no Item {reference!r}.")
        item = items[reference]
        if item.get("field") in table.frame.columns and "category" in item.attrib:
            return Condition(item.attrib["field"], "==", item.attrib["category"])
        return item_condition(_attribute(item, "value"), table)

    def side(reference: str) -> Iterator[Condition]:
        if reference not in itemsets:
            raise InputError(f"there is no Itemset {reference!r}.")
        for key in (_attribute(each, "itemRef") for each in itemsets[reference].findall("ItemRef")):
            yield known.get(key) or known.setdefault(key, condition(key))

    return numbered(
        model.findall("AssociationRule"),
        lambda rule: Rule(side(_attribute(rule, "antecedent")), side(_attribute(rule, "consequent"))),
    )


class _RuleSetReader:
    def __init__(self, root: Element, model: Element, table: rulekit.Table) -> None:
        self.model, self.table = model, table
        self.declared = {field.get("name"): field for field in root.iter("DataField")}
        self.derived = {field.get("name") for field in root.iter("DerivedField")}
        self.mined = {field.get("name"): field for field in model.iter("MiningField")}
        self.checked: set[str] = set()
        targets = (name for name, field in self.mined.items() if field.get("usageType") in ("target", "predicted"))
        self.target = next(targets, table.target)

    def read(self, context: rulekit.Context) -> rulekit.RuleSet:
        body, target = self.model.find("RuleSet"), self.target
        if body is None or target is None:
            raise InputError("the RuleSetModel needs a RuleSet and a target field.")
        if self.model.get("functionName", "classification") != "classification":
            raise InputError(
                f"functionName={self.model.get('functionName')!r} is not supported: rules predict classes."
            )
        method = body.find("RuleSelectionMethod")
        criterion = "firstHit" if method is None else method.get("criterion")
        if criterion not in ("firstHit", "weightedMax"):
            raise InputError(f"the selection criterion {criterion} is not supported: one rule decides each row.")
        entries = list(_simple_rules(body, ()))

        def rule(entry: tuple[Element, ...]) -> Rule:
            conditions = [condition for each in entry for condition in self._conditions(_predicate_of(each))]
            return Rule(conditions, Condition(target, "==", _attribute(entry[-1], "score")))

        rules = numbered(entries, rule)
        if criterion == "weightedMax":  # the heaviest rule that fits decides, which is a list by weight
            rules = rules.take(np.argsort([-_number(entry[-1].get("weight", "1")) for entry in entries], kind="stable"))
        if "defaultScore" in body.attrib:
            return rules.as_list(body.attrib["defaultScore"], target)
        context.facts["criterion"] = f"{criterion}, read as a set since there is no defaultScore"
        return rules

    def _conditions(self, predicate: Element) -> list[Condition]:
        if predicate.tag == "True":
            return []
        if predicate.tag == "False":
            return [Condition(self.table.features[0], "in", ())]
        if predicate.tag == "CompoundPredicate":
            joiner = _attribute(predicate, "booleanOperator")
            if joiner not in ("and", "or"):
                raise InputError(f"the operator {joiner!r} is not supported.")
            parts = [self._conditions(child) for child in predicate if child.tag in _PREDICATES]
            return _either(parts) if joiner == "or" else [condition for part in parts for condition in part]
        name = _attribute(predicate, "field")
        self._check_field(name)
        operator = _attribute(predicate, "operator" if predicate.tag == "SimplePredicate" else "booleanOperator")
        if operator not in _OPERATORS:
            raise InputError(f"the operator {operator!r} is not supported.")
        op = _OPERATORS[operator]
        if op.startswith("is"):
            return [Condition(name, op)]
        if not op.endswith("in"):
            return [Condition(name, op, self._value(name, _attribute(predicate, "value")))]
        if predicate.find("Array") is None:
            raise InputError("a SimpleSetPredicate lacks its Array.")
        words = re.findall(r'"((?:\\"|[^"])*)"|(\S+)', predicate.findtext("Array") or "")
        return [Condition(name, op, [self._value(name, bare or quoted.replace('\\"', '"')) for quoted, bare in words])]

    def _value(self, name: str, text: str) -> rulekit.Value:
        column = self.table.column(name)
        if column.kind == "duration":  # which PMML holds as seconds
            return column.decode(round(_number(text) * 1e6))
        return text if column.kind == "text" else column.decode(column.encode(text))

    def _check_field(self, name: str) -> None:
        if name in self.checked:
            return
        if name in self.derived:
            raise InputError(f"the DerivedField {name!r} is not supported: conditions test columns as they are.")
        for attribute, harmless in _HARMLESS.items():
            if name in self.mined and self.mined[name].get(attribute) not in (None, *harmless):
                raise InputError(f"{attribute} on the field {name!r} is not supported.")
        column = self.table.column(name)
        for value in self.declared[name].findall("Value") if name in self.declared else ():
            if value.get("property") == "missing" and _holds(column, _attribute(value, "value")):
                raise InputError(
                    f"the model takes {value.get('value')!r} in {name!r} as missing. List it under 'missing'."
                )
        self.checked.add(name)


def _simple_rules(parent: Element, above: tuple[Element, ...]) -> Iterator[tuple[Element, ...]]:
    """Each SimpleRule, after the CompoundRules that hold it."""
    for child in parent:
        if child.tag == "SimpleRule":
            yield (*above, child)
        elif child.tag == "CompoundRule":
            yield from _simple_rules(child, (*above, child))


def _predicate_of(rule: Element) -> Element:
    for child in rule:
        if child.tag in _PREDICATES:
            return child
    raise InputError("it has no predicate.")


def _holds(column: rulekit.Column, text: str) -> bool:
    try:
        return bool(column.test(Condition(column.name, "==", text)).any())
    except InputError:  # a word, in a column of numbers
        return False


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{text!r} is not a number.") from None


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
