"""PMML's RuleSetModel."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

import rulekit
from rulekit import Condition, InputError, Rule
from rulekit_plugins.sources.file.foreign import numbered
from rulekit_plugins.sources.file.pmml.conditions import Fields
from rulekit_plugins.sources.file.pmml.elements import attribute, extension, number, predicate_of


def read(model: Element, fields: Fields, context: rulekit.Context) -> rulekit.RuleSet:
    body, target = model.find("RuleSet"), fields.target
    if body is None or target is None:
        raise InputError("the RuleSetModel needs a RuleSet and a target field.")
    if model.get("functionName", "classification") != "classification":
        raise InputError(f"functionName={model.get('functionName')!r} is not supported: rules predict classes.")
    method = body.find("RuleSelectionMethod")
    criterion = "firstHit" if method is None else method.get("criterion")
    if criterion not in ("firstHit", "weightedMax"):
        raise InputError(f"the selection criterion {criterion} is not supported: one rule decides each row.")
    entries = list(_simple_rules(body, ()))
    has_whole_thens = extension(model, "scores") == "conditions"  # as in a set of rules about a number

    def rule(entry: tuple[Element, ...]) -> Rule:
        conditions = [condition for each in entry for condition in fields.conditions(predicate_of(each))]
        score = attribute(entry[-1], "score")
        return Rule(conditions, rulekit.parse_conditions(score) if has_whole_thens else Condition(target, "==", score))

    rules = numbered(entries, rule)
    if has_whole_thens:  # its default only says that no rule fits
        return rules
    if criterion == "weightedMax":  # the heaviest rule that fits decides, which is a list by weight
        rules = rules.take(np.argsort([-number(entry[-1].get("weight", "1")) for entry in entries], kind="stable"))
    if "defaultScore" in body.attrib:
        return rules.as_list(body.attrib["defaultScore"], target)
    context.facts["criterion"] = f"{criterion}, read as a set since there is no defaultScore"
    return rules


def _simple_rules(parent: Element, above: tuple[Element, ...]) -> Iterator[tuple[Element, ...]]:
    """Each SimpleRule, after the CompoundRules that hold it."""
    for child in parent:
        if child.tag == "SimpleRule":
            yield (*above, child)
        elif child.tag == "CompoundRule":
            yield from _simple_rules(child, (*above, child))
