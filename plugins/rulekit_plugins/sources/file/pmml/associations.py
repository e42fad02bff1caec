"""PMML's AssociationModel."""

from xml.etree.ElementTree import Element

import rulekit
from rulekit import InputError
from rulekit_plugins.sources.file.foreign import each_numbered
from rulekit_plugins.sources.file.items import Association, Item, Labels, rule_set
from rulekit_plugins.sources.file.pmml.elements import attribute, number


def read(model: Element, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
    items = {attribute(item, "id"): item for item in model.findall("Item")}
    itemsets = {attribute(itemset, "id"): itemset for itemset in model.findall("Itemset")}
    has_same_rows = model.get("numberOfTransactions") == str(len(table))

    def item(reference: str) -> str | Item:
        if reference not in items:
            raise InputError(f"there is no Item {reference!r}.")
        found = items[reference]
        if found.get("field") in table.names and "category" in found.attrib:
            return Item(found.attrib["field"], found.attrib["category"])
        return attribute(found, "value")

    def side(reference: str) -> list[str | Item]:
        if reference not in itemsets:
            raise InputError(f"there is no Itemset {reference!r}.")
        return [item(attribute(each, "itemRef")) for each in itemsets[reference].findall("ItemRef")]

    def association(rule: Element) -> Association:
        count = round(number(rule.get("support", "0")) * len(table), 0) if has_same_rows else None
        return Association(side(attribute(rule, "antecedent")), side(attribute(rule, "consequent")), count)

    return rule_set(list(each_numbered(model.findall("AssociationRule"), association)), Labels(table), context)
