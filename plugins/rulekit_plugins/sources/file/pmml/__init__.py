"""Rules and models from PMML. What they cannot express exactly is refused by name."""

from xml.etree.ElementTree import Element, ParseError

import rulekit
from rulekit import InputError
from rulekit_plugins.sources.file.pmml import associations, rule_sets, scorecards, trees
from rulekit_plugins.sources.file.pmml.conditions import Fields
from rulekit_plugins.sources.file.pmml.elements import forbid, require

_MODELS = ("RuleSetModel", "AssociationModel", "TreeModel", "Scorecard")
_NOT_MODELS = ("Header", "MiningBuildTask", "DataDictionary", "TransformationDictionary", "Extension")
_MAX_NESTING = 50


def read(text: str, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
    root = _parsed(text)
    models = [child for child in root if child.tag not in _NOT_MODELS] if root.tag == "PMML" else [root]
    if len(models) != 1 or models[0].tag not in _MODELS:
        found = ", ".join(model.tag for model in models) or "no model"
        raise InputError(f"PMML must hold one {', '.join(_MODELS[:-1])} or {_MODELS[-1]}, and this holds {found}.")
    (model,) = models
    if model.tag == "AssociationModel":
        return associations.read(model, table, context)
    fields = Fields(root, model, table)
    if model.tag == "RuleSetModel":
        return rule_sets.read(model, fields, context)
    forbid(model, "Targets")  # which may rescale or round the result
    require(model, "x-mathContext", "double")
    return trees.read(model, fields) if model.tag == "TreeModel" else scorecards.read(model, fields)


def _parsed(text: str) -> Element:
    """With tags that have no namespace."""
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
    return root
