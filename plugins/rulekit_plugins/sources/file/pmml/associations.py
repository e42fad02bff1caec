"""PMML's AssociationModel."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import rulekit
from rulekit import Condition, InputError, Rule
from rulekit_plugins.sources.file.foreign import item_condition, numbered
from rulekit_plugins.sources.file.pmml.elements import attribute


def read(model: Element, table: rulekit.Table) -> rulekit.RuleSet:
    items = {attribute(item, "id"): item for item in model.findall("Item")}
    itemsets = {attribute(itemset, "id"): itemset for itemset in model.findall("Itemset")}
    known: dict[str, Condition] = {}

    def condition(reference: str) -> Condition:
        if reference not in items:
            raise InputError(f"there is no Item {reference!r}.")
        item = items[reference]
        if item.get("field") in table.names and "category" in item.attrib:
            return Condition(item.attrib["field"], "==", item.attrib["category"])
        return item_condition(attribute(item, "value"), table)

    def side(reference: str) -> Iterator[Condition]:
        if reference not in itemsets:
            raise InputError(f"there is no Itemset {reference!r}.")
        for key in (attribute(each, "itemRef") for each in itemsets[reference].findall("ItemRef")):
            yield known.get(key) or known.setdefault(key, condition(key))

    return numbered(
        model.findall("AssociationRule"),
        lambda rule: Rule(side(attribute(rule, "antecedent")), side(attribute(rule, "consequent"))),
    )
