"""PMML's RuleSetModel."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

import rulekit
from rulekit import Condition, InputError, Rule
from rulekit.helpers import parse_conditions
from rulekit_plugins.sources.file.foreign import numbered
from rulekit_plugins.sources.file.pmml.conditions import Fields
from rulekit_plugins.sources.file.pmml.elements import attribute, extension, number, predicate_of


def read(model: Element, fields: Fields, context: rulekit.Context) -> rulekit.RuleSet:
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

    rules = numbered(entries, rule)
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
