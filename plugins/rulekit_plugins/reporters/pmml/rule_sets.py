"""A plain list or set as a RuleSetModel. In a list the first rule that fits decides; in a set, the most confident."""

from xml.etree.ElementTree import Element, SubElement

import numpy as np

import rulekit
from rulekit_plugins.reporters.pmml.document import Document, text_of
from rulekit_plugins.reporters.pmml.predicates import predicate

_NO_RULE = "no rule"


def write_rules(rules: rulekit.RuleSet, document: Document) -> None:
    table = document.table
    if table.numbers is None:
        table.class_indices(rules)  # refuses rules that predict anything else
        scores = [text_of(rule.label) for rule in rules]
        model = document.model("RuleSetModel", document.target, table.classes)
        model.append(_rule_set(rules, scores, document))
    else:  # a rule about a number predicts no amount, so its whole THEN stands as a class
        scores = [rulekit.format_conditions(rule.then) for rule in rules]
        classes = sorted({*scores, _NO_RULE})
        model = document.model("RuleSetModel", document.free_name("then"), classes, scores="conditions")
        body = _rule_set(rules, scores, document)
        body.attrib |= {"defaultScore": _NO_RULE, "defaultConfidence": "0"}
        model.append(body)


def _rule_set(rules: rulekit.RuleSet, scores: list[str], document: Document) -> Element:
    body, confidence = Element("RuleSet"), rules.measures["confidence"].tolist()
    SubElement(body, "RuleSelectionMethod", criterion="firstHit" if rules.ordered else "weightedMax")
    if isinstance(rules, rulekit.RuleList):
        confidence = rules.probabilities[np.arange(len(rules) + 1), rules.label_ids].tolist()
        body.attrib |= {"defaultScore": text_of(rules.default), "defaultConfidence": repr(confidence[-1])}
    for position, rule in enumerate(rules):
        entry = SubElement(
            body, "SimpleRule", id=str(position + 1), score=scores[position], confidence=repr(confidence[position])
        )
        if not rules.ordered:
            entry.set("weight", repr(confidence[position]))
        entry.append(predicate(rule, document, with_originals=document.table.numbers is not None))
    return body
