"""The lists that Weka's JRip and PART print, alone or inside the Explorer's or the command line's whole output."""

import dataclasses
import re

import numpy as np

import rulekit
from rulekit import Condition, InputError, Rule
from rulekit.helpers import listed, plural
from rulekit_plugins.sources.file.foreign import each_numbered
from rulekit_plugins.sources.file.weka.conditions import Tests
from rulekit_plugins.sources.file.weka.printout import Printed, printed_list, recognises

__all__ = ["read", "recognises"]

# Filters after which a rule still tests the cells that the table has.
_HARMLESS_FILTER = re.compile("Discretize|Remove|Reorder|AttributeSelection|ClassAssigner|(Numeric|String)ToNominal")
_FILTER = re.compile(r"weka\.filters\.\w+\.attribute\.(\w+)")


def read(text: str, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleList:
    learner, lines = printed_list(text)
    if table.target is None:
        raise InputError(f"{learner}'s rules predict a class, so name the target.")
    _check_filters(text, context)
    tests = Tests(table, context)

    def rule(line: Printed) -> Rule:
        parts, label = tests.jrip_parts(line.text) if learner == "JRip" else tests.part_parts(line.text)
        conditions = [condition for part in parts for condition in tests.conditions(part)]
        return Rule(conditions, Condition(str(table.target), "==", table.classes[table.class_index(label)]))

    *rules, last = each_numbered(lines, rule)
    if last.conditions:
        raise InputError(f"{learner}'s list lacks its last rule, the default, so it is damaged or cut short.")
    labels = [each.label for each in (*rules, last)]
    if learner == "JRip":
        labels = _as_predicted(labels, lines, rulekit.RuleSet.from_rules(rules), table, context)
    elif rules:
        _note_blended_rows(rules, table, context)
    thens = [Condition(table.target, "==", label) for label in labels]
    restated = (Rule(each.conditions, then) for each, then in zip(rules, thens, strict=False))
    return rulekit.RuleSet.from_rules(restated).as_list(labels[-1], table.target)


def _check_filters(text: str, context: rulekit.Context) -> None:
    """One inside the model changes every row that it is given. One that was run beforehand made another table."""
    for line in re.findall(r"(?:FilteredClassifier using|Relation:).*", text):
        changing = [name for name in _FILTER.findall(line) if not _HARMLESS_FILTER.match(name)]
        if changing and line.startswith("Filtered"):
            raise InputError(f"the rules test cells that the filter {changing[0]} changed. Fit them without it.")
        if changing:
            filters = listed(changing)
            context.warn(f"Weka's data had been through {filters}, so the rules suit only rows that have too.")


def _as_predicted(
    labels: list[rulekit.Value],
    lines: list[Printed],
    rules: rulekit.RuleSet,
    table: rulekit.Table,
    context: rulekit.Context,
) -> list[rulekit.Value]:
    """JRip predicts the commonest class of a line's training rows, which is not always the class that it prints."""
    predicted, captured = list(labels), table.coverage(table.bind(rules)).captured()
    for place, (line, label) in enumerate(zip(lines, labels, strict=True)):
        if line.wrong * 2 < line.rows or not line.rows:
            continue
        own, counts = table.class_index(label), captured[place]
        if len(table.classes) == 2:
            counts = np.where(np.arange(2) == own, line.rows - line.wrong, line.wrong)
        is_known = np.allclose([counts.sum(), counts[own]], [line.rows, line.rows - line.wrong])
        if not is_known or (counts == counts.max()).sum() > 1:
            context.warn(f"Rule {place + 1} was right on at most half of its rows, so JRip may predict another class.")
        elif counts.argmax() != own:
            predicted[place] = table.classes[counts.argmax()]
            context.warn(f"JRip prints {label!r} for rule {place + 1} but predicts {predicted[place]!r}, as this does.")
    return predicted


def _note_blended_rows(rules: list[Rule], table: rulekit.Table, context: rulekit.Context) -> None:
    """PART gives a share of a row to each rule that only a missing cell keeps it from. No list can do that."""
    lenient = [Rule([dataclasses.replace(c, or_missing=True) for c in rule.conditions], rule.then) for rule in rules]
    firsts = [table.coverage(table.bind(rulekit.RuleSet.from_rules(each))).first() for each in (rules, lenient)]
    if blended := int((firsts[0] != firsts[1]).sum()):
        context.warn(
            f"In {plural(blended, 'row')}, a rule meets a missing cell. PART then blends several rules, "
            "where this list goes on to the next, so their predictions may differ from Weka's."
        )
