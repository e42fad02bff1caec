"""PMML's TreeModel, where it has one level and so is a list: of means, of rates, or of alerts."""

from xml.etree.ElementTree import Element

import rulekit
from rulekit import InputError, Rule
from rulekit_plugins.sources.file.foreign import numbered
from rulekit_plugins.sources.file.pmml.conditions import Fields
from rulekit_plugins.sources.file.pmml.elements import attribute, extension, forbid, number, predicate_of, require


def read(model: Element, fields: Fields) -> rulekit.Model:
    require(model, "missingValueStrategy", "none")
    nodes, then, target = _lines(model), fields.then, str(fields.target)
    rules = numbered(nodes[:-1], lambda node: Rule(fields.conditions(predicate_of(node)), then))
    scores = [attribute(node, "score") for node in nodes]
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
    return rulekit.RiskList(rules, rates, classes, target, positive, scores)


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
