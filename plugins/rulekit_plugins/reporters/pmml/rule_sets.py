"""A plain list or set as a RuleSetModel. In a list the first rule that fits decides; in a set, the most confident."""

from xml.etree.ElementTree import Element, SubElement

import numpy as np

import rulekit
from rulekit.helpers import format_conditions
from rulekit_plugins.reporters.pmml.document import Document, text_of
from rulekit_plugins.reporters.pmml.predicates import predicate

_NO_RULE = "no rule"


def write_rules(rules: rulekit.RuleSet, document: Document) -> None:
    table = document.table
    if table.numbers is None:
        table.class_indices(rules)  # refuses rules that predict anything else
        scores = [text_of(rule.label) for rule in rules]
        extensions = {} if rules.ordered else {"rules": "set"}
        model = document.model("RuleSetModel", document.target, table.classes, **extensions)
        default = rules.default if isinstance(rules, rulekit.RuleList) else _commonest_uncovered(rules, table)
        model.append(_rule_set(rules, scores, text_of(default), document))
    else:  # a rule about a number predicts no amount, so its whole THEN stands as a class
        scores = [format_conditions(rule.then) for rule in rules]
        classes = sorted({*scores, _NO_RULE})
        model = document.model("RuleSetModel", document.free_name("then"), classes, scores="conditions")
        model.append(_rule_set(rules, scores, _NO_RULE, document))


def _commonest_uncovered(rules: rulekit.RuleSet, table: rulekit.Table) -> rulekit.Value:
    """A set has no default, but without one an engine fails on a row that no rule covers."""
    uncovered = table.coverage(rules).captured()[-1]
    return table.classes[int((uncovered if uncovered.any() else table.class_totals).argmax())]


def _rule_set(rules: rulekit.RuleSet, scores: list[str], default: str, document: Document) -> Element:
    confidence = [*rules.measures["confidence"].tolist(), 0]
    if isinstance(rules, rulekit.RuleList):
        confidence = rules.probabilities[np.arange(len(rules) + 1), rules.label_ids].tolist()
    body = Element("RuleSet", defaultScore=default, defaultConfidence=repr(confidence[-1]))
    SubElement(body, "RuleSelectionMethod", criterion="firstHit" if rules.ordered else "weightedMax")
    for position, rule in enumerate(rules):
        entry = SubElement(
            body, "SimpleRule", id=str(position + 1), score=scores[position], confidence=repr(confidence[position])
        )
        if not rules.ordered:
            entry.set("weight", repr(confidence[position]))
        entry.append(predicate(rule, document, with_originals=document.table.numbers is not None))
    return body
