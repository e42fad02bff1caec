"""Rules and models from PMML. What they cannot express exactly is refused by name."""

import math
import re
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, ParseError

import numpy as np

import rulekit
from rulekit import Condition, InputError, Rule
from rulekit.helpers import parse_conditions
from rulekit_plugins.sources.file.foreign import each_numbered, numbered
from rulekit_plugins.sources.file.items import Association, Item, Labels, rule_set
from rulekit_plugins.sources.file.pmml.fields import (
    Fields,
    arguments,
    attribute,
    extension,
    forbid,
    number,
    predicate_of,
    require,
)

_MODELS = ("RuleSetModel", "AssociationModel", "TreeModel", "Scorecard")
_NOT_MODELS = ("Header", "MiningBuildTask", "DataDictionary", "TransformationDictionary", "Extension")
_MAX_NESTING = 50

# The outputs by which the reporter `pmml` turns a score into a class and a probability. `#` is a Constant.
_CLASS = "if(greaterOrEqual(score, #), #, #)"
_PROBABILITY = "/(#, +(#, pow(#, max(#, min(#, /(-(#, score), #))))))"
_MOST_DOUBLINGS = rulekit.Odds.most_doublings
_FIXED_CONSTANTS = [1, 1, 2, -_MOST_DOUBLINGS, _MOST_DOUBLINGS]  # the first five of `_PROBABILITY`


def read(text: str, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
    root = _parsed(text)
    models = [child for child in root if child.tag not in _NOT_MODELS] if root.tag == "PMML" else [root]
    if len(models) != 1 or models[0].tag not in _MODELS:
        found = ", ".join(model.tag for model in models) or "no model"
        hint = " To read a scorecard of many classes back, save it as JSON or text." * (found == "RegressionModel")
        raise InputError(
            f"PMML must hold one {', '.join(_MODELS[:-1])} or {_MODELS[-1]}, and this holds {found}.{hint}"
        )
    (model,) = models
    if model.tag == "AssociationModel":
        return _read_association(model, table, context)
    fields = Fields(root, model, table)
    if model.tag == "RuleSetModel":
        return _read_rule_set(model, fields, context)
    require(model, "x-mathContext", "double")
    return _read_tree(model, fields) if model.tag == "TreeModel" else _read_scorecard(model, fields)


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


def _read_association(model: Element, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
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


def _read_rule_set(model: Element, fields: Fields, context: rulekit.Context) -> rulekit.RuleSet:
    body, target = model.find("RuleSet"), fields.target
    if body is None or target is None:
        raise InputError("the RuleSetModel needs a RuleSet and a target field.")
    if model.get("functionName", "classification") != "classification":
        raise InputError(f"functionName={model.get('functionName')!r} is not supported: rules predict classes.")
    criterion = _criterion(body, context)
    entries = list(_simple_rules(body, ()))
    has_whole_thens = extension(model, "scores") == "conditions"  # as in a set of rules about a number

    def rule(entry: tuple[Element, ...]) -> Rule:
        conditions = [condition for each in entry for condition in fields.conditions(predicate_of(each))]
        score = attribute(entry[-1], "score")
        return Rule(conditions, parse_conditions(score) if has_whole_thens else Condition(target, "==", score))

    rules = _with_ids(numbered(entries, rule), [entry[-1] for entry in entries])
    if has_whole_thens or extension(model, "rules") == "set":  # its default only says that no rule fits
        return rules
    if criterion == "weightedMax":  # the heaviest rule that fits decides, which is a list by weight
        rules = rules.take(np.argsort([-number(entry[-1].get("weight", "1")) for entry in entries], kind="stable"))
    if "defaultScore" in body.attrib:
        return rules.as_list(body.attrib["defaultScore"], target)
    if criterion == "firstHit" and target == fields.table.target and fields.table.numbers is None:
        return _with_a_default(rules, fields.table, context)
    context.facts["criterion"] = f"{criterion}, read as a set since there is no defaultScore"
    return rules


def _with_ids(rules: rulekit.RuleSet, elements: Sequence[Element]) -> rulekit.RuleSet:
    """Ids that repeat, or that only count the rules, are left out."""
    ids = [element.get("id", "") for element in elements]
    if len(set(ids)) < len(ids) or all(re.fullmatch(r"(?i:rule[ _]?)?\d*", each) for each in ids):
        return rules
    return rules.with_attributes({"id": [None if re.fullmatch(r"(#\d+)?", each) else each for each in ids]})


def _criterion(body: Element, context: rulekit.Context) -> str:
    """A file may offer several, of which engines use the first."""
    offered = [attribute(method, "criterion") for method in body.findall("RuleSelectionMethod")] or ["firstHit"]
    usable = [criterion for criterion in offered if criterion in ("firstHit", "weightedMax")]
    if not usable:
        raise InputError(f"the selection criterion {offered[0]} is not supported: one rule decides each row.")
    if usable[0] != offered[0]:
        context.warn(f"The rules decide by {usable[0]}, which the file offers. An engine would use {offered[0]}.")
    return usable[0]


def _with_a_default(rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleList:
    """KNIME and RapidMiner end a list with a rule that always fits."""
    if len(always := np.flatnonzero(rules.lengths == 0)):
        last = int(always[0])
        if last + 1 < len(rules):
            context.warn(f"Rule {last + 1} fits every row, so the rules after it never decide and are left out.")
        return rules.take(np.arange(last)).as_list(rules[last].label, table.target)
    uncovered = table.coverage(table.bind(rules)).captured()[-1]
    default = table.classes[(uncovered if uncovered.any() else table.class_totals).argmax()]
    context.warn(f"The file gives no class to a row that no rule fits. This list gives it {default!r}, the commonest.")
    return rules.as_list(default, table.target)


def _simple_rules(parent: Element, above: tuple[Element, ...]) -> Iterator[tuple[Element, ...]]:
    """Each SimpleRule, after the CompoundRules that hold it."""
    for child in parent:
        if child.tag == "SimpleRule":
            yield (*above, child)
        elif child.tag == "CompoundRule":
            yield from _simple_rules(child, (*above, child))


def _read_tree(model: Element, fields: Fields) -> rulekit.Model:
    """One that has one level and so is a list: of means, of rates, or of alerts."""
    forbid(model, "Targets")  # which may rescale or round the result
    require(model, "missingValueStrategy", "none")
    nodes, then, target = _lines(model), fields.then, str(fields.target)
    rules = numbered(nodes[:-1], lambda node: Rule(fields.conditions(predicate_of(node)), then))
    rules, scores = _with_ids(rules, nodes[:-1]), [attribute(node, "score") for node in nodes]
    if model.get("functionName") == "regression":
        return rulekit.MeanList(rules, [number(score) for score in scores], target)
    require(model, "functionName", "classification")
    if (flagged := extension(model, "flags")) is not None:
        if set(scores[:-1]) - {flagged}:
            raise InputError(f"in a TreeModel of alerts, every Node but the last must have the score {flagged!r}.")
        return rulekit.AlertSet(rules, flagged, scores[-1], target)
    lines = [_rates(node) for node in nodes]
    classes = list(dict.fromkeys(label for line in lines for label in line))
    rates = [[line.get(label, 0.0) for label in classes] for line in lines]
    positive = extension(model, "positive")
    if positive is None and len(classes) == 2:  # the one that is rarer in the rows that no rule covers
        positive = classes[int(rates[-1][1] <= rates[-1][0])]
    refer = extension(model, "refer")
    return rulekit.RiskList(rules, rates, classes, target, positive, scores, None if refer is None else number(refer))


def _lines(model: Element) -> list[Element]:
    root = model.find("Node")
    if root is None or not _is_always_true(root):
        raise InputError("a TreeModel needs a root Node whose predicate is True.")
    nodes = root.findall("Node") or [root]
    for node in nodes:
        if node.find("Node") is not None:
            raise InputError("a TreeModel of more than one level is not supported: its Nodes must form a list.")
        forbid(node, "Regression", "DecisionTree")
    if not _is_always_true(nodes[-1]):
        raise InputError("a TreeModel needs a last Node whose predicate is True, as its default.")
    return nodes


def _is_always_true(node: Element) -> bool:
    return node.find("True") is not None


def _rates(node: Element) -> dict[str, float]:
    entries = node.findall("ScoreDistribution")
    if entries and all("probability" in entry.attrib for entry in entries):
        return {attribute(entry, "value"): number(entry.attrib["probability"]) for entry in entries}
    counts = {attribute(entry, "value"): number(attribute(entry, "recordCount")) for entry in entries}
    total = sum(counts.values())
    if not total > 0 or any("probability" in entry.attrib for entry in entries):
        raise InputError("each Node of a TreeModel needs a ScoreDistribution, of probabilities or else of counts.")
    return {label: count / total for label, count in counts.items()}


def _read_scorecard(model: Element, fields: Fields) -> rulekit.Scorecard:
    """One in which each Characteristic gives points or nothing."""
    require(model, "functionName", "regression")
    if model.find("Characteristics/Characteristic") is None:
        raise InputError("the Scorecard has no Characteristic.")
    target = extension(model, "target")  # only one of classes has it, since its target field is the score
    fields.target = target or fields.target
    then = fields.then
    scoring = [entry for each in model.findall("Characteristics/Characteristic") for entry in _scoring(each)]
    rules = numbered(scoring, lambda entry: Rule(fields.conditions(predicate_of(entry)), then))
    points, base = [_points(entry) for entry in scoring], number(model.get("initialScore", "0"))
    if target is None:
        return rulekit.Scorecard(rules, points, base, str(fields.target), floor=_floor(model, str(fields.target)))
    forbid(model, "Targets")
    cutoff, positive, negative = _constants(model, _CLASS, "prediction")
    if not number(cutoff).is_integer():
        raise InputError(f"the Scorecard's cutoff must be a whole number, not {cutoff}.")
    odds, refer = _odds(model, positive, negative), extension(model, "refer")
    least, adverse = None if refer is None else math.ceil(number(refer)), extension(model, "adverse")
    return rulekit.Scorecard(rules, points, base, target, odds, int(number(cutoff)), refer=least, adverse=adverse)


def _floor(model: Element, target: str) -> float | None:
    if model.find("Targets") is None:
        return None
    entries = model.findall("Targets/Target")
    if len(entries) != 1 or entries[0].get("field", target) != target:
        raise InputError(f"Targets in a Scorecard must hold one Target, for {target!r}.")
    (entry,) = entries
    forbid(entry, "TargetValue")
    if others := sorted(entry.attrib.keys() - {"field", "optype", "min"}):  # which rescale, round or cap the result
        raise InputError(f"{others[0]} in the Targets of a Scorecard is not supported: only min is.")
    return number(entry.attrib["min"]) if "min" in entry.attrib else None


def _scoring(characteristic: Element) -> list[Element]:
    """The Attribute that gives points, if there is one."""
    entries = characteristic.findall("Attribute")
    if len(entries) not in (1, 2) or entries[-1].find("True") is None or _points(entries[-1]) != 0:
        raise InputError(
            f"the Characteristic {characteristic.get('name', '')!r} is not supported: it must have one Attribute "
            "with points, and then one with True and a partialScore of 0."
        )
    return entries[:-1]


def _points(entry: Element) -> float:
    forbid(entry, "ComplexPartialScore")
    return number(attribute(entry, "partialScore"))


def _odds(model: Element, positive: str, negative: str) -> rulekit.Odds:
    """As an engine would work them out. The Extensions only say at which score to quote them."""
    *fixed, even, points_to_double = map(number, _constants(model, _PROBABILITY, f"probability_{positive}"))
    if fixed != _FIXED_CONSTANTS:
        raise InputError("the Scorecard's OutputField for the probability has a formula that is not supported.")
    base_score, base_odds = (number(extension(model, name) or "1") for name in ("baseScore", "baseOdds"))
    quoted = rulekit.Odds((negative, positive), positive, base_score, base_odds, points_to_double)
    if math.isclose(quoted.score_at(0), even, rel_tol=1e-12):
        return quoted
    return rulekit.Odds((negative, positive), positive, even, 1, points_to_double)


def _constants(model: Element, shape: str, name: str) -> list[str]:
    """Those of the output of this name, which must have this shape. A name that was taken ends in underscores."""
    outputs = model.findall("Output/OutputField")
    scores = {output.get("name") for output in outputs if output.get("feature", "predictedValue") == "predictedValue"}
    for output in outputs:
        formula = output.find("Apply")
        is_named = output.get("name", "").rstrip("_").casefold() == name.rstrip("_").casefold()
        if is_named and formula is not None and _shape(formula, scores) == shape:
            return [constant.text or "" for constant in formula.iter("Constant")]
    raise InputError(f"the Scorecard has no OutputField {name!r} with a formula that is supported.")


def _shape(formula: Element, scores: set[str | None]) -> str:
    if formula.tag == "Apply":
        return f"{formula.get('function')}({', '.join(_shape(part, scores) for part in arguments(formula))})"
    if formula.tag == "FieldRef" and formula.get("field") in scores:
        return "score"
    return "#" if formula.tag == "Constant" else formula.tag
