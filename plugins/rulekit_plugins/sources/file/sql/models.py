"""A CASE as a list: its first WHEN that is true decides, as a list's first rule does."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from sqlglot import exp

import rulekit
from rulekit import Condition, Rule, RuleSet, Value, helpers
from rulekit_plugins.sources.file.sql.conditions import Way, Ways, Whens, both, check_size, leaves_rows, without
from rulekit_plugins.sources.file.sql.statements import Node, Statement, bare

_NUMBERED = re.compile(r"_\d+$")  # the end of a name that an export had to change
_MARKS = re.compile(r"\W", re.ASCII)


class Branch(NamedTuple):
    """An `outcome` of None is NULL."""

    conditions: Way
    outcome: Value | None


def from_statement(statement: Statement, table: rulekit.Table, context: rulekit.Context) -> RuleSet:
    outputs, target = statement.outputs(), str(table.target)
    chosen, whens = _chosen(outputs, target), Whens(statement, table)
    statement.check_names(chosen)
    lines = _lines(chosen, whens)
    others = {name: node for name, node in outputs if node is not chosen}
    if clauses := statement.row_clauses():
        advice = " To count them on some rows, set 'where'." if "WHERE" in clauses else ""
        context.warn(
            f"Only the CASE is read, and not the {' or '.join(clauses)}, so the rules apply to every row.{advice}"
        )
    if table.numbers is not None:
        rules: RuleSet = _means(lines, target)
    elif any(line.outcome is None for line in lines):
        rules = _with_nulls(_labelled(lines, table), target, context)
    else:
        rules = listed = _list(_labelled(lines, table), target)
        if rates := _rates(others, lines, whens, table.classes):
            rules = _risk_list(listed, rates, statement.text, table)
            others = {name: node for name, node in others.items() if not name.startswith("probability_")}
    if unread := [repr(name) if name else "one with no name" for name in others if name != "rule"]:
        context.warn(f"Only one CASE is read, and not {', '.join(unread)}.")
    return rules


def _chosen(outputs: Sequence[tuple[str, Node]], target: str) -> Node:
    if not outputs:
        raise rulekit.InputError("this SQL selects no CASE expression.")
    named = [node for name, node in outputs if name.casefold() in (target.casefold(), "prediction")]
    if len(outputs) > 1 and len(named) != 1:
        names = helpers.listed(name or "one with no name" for name, _ in outputs)
        raise rulekit.InputError(f"this SQL has several CASEs ({names}). Name the one to read, alone, AS {target}.")
    return named[0] if named else outputs[0][1]


def _lines(node: Node, whens: Whens) -> list[Branch]:
    """The last has no conditions, so every row gets an outcome."""
    node = bare(node)
    if whens.terms.is_widening(node) and node.find(exp.Case):
        return _lines(node.this, whens)
    if not isinstance(node, exp.Case | exp.If):
        return [Branch((), None if node is None else whens.terms.constant(node))]
    is_case, lines = isinstance(node, exp.Case), []
    for branch in node.args["ifs"] if is_case else [node]:
        test = exp.EQ(this=node.this.copy(), expression=branch.this.copy()) if is_case and node.this else branch.this
        ways = whens.holds(test)
        for inner in _lines(branch.args["true"], whens):
            lines += [Branch(way, inner.outcome) for way in both(ways, [inner.conditions])]
        check_size(len(lines))
    return lines + _lines(node.args.get("default" if is_case else "false"), whens)


def _labelled(lines: Sequence[Branch], table: rulekit.Table) -> list[Branch]:
    return [Branch(way, None if label is None else table.classes[table.class_index(label)]) for way, label in lines]


def _rules(lines: Sequence[Branch], target: str) -> RuleSet:
    return RuleSet.from_rules(Rule(way, Condition(target, "==", outcome)) for way, outcome in lines)


def _list(lines: Sequence[Branch], target: str) -> rulekit.RuleList:
    default = lines[-1].outcome
    assert default is not None
    return _rules(lines[:-1], target).as_list(default, target)


def _with_nulls(lines: Sequence[Branch], target: str, context: rulekit.Context) -> RuleSet:
    """A list cannot answer NULL. If some row could get that, each rule of a plain set stands alone instead."""

    def reaching(place: int) -> Ways:
        """The rows of a line that no earlier line gives another outcome."""
        way, outcome = lines[place]
        return without([way], [each.conditions for each in lines[:place] if each.outcome != outcome])

    answered = [place for place, line in enumerate(lines) if line.outcome is not None]
    if not answered:
        raise rulekit.InputError("this CASE gives only NULL.")
    ways = [line.conditions for line in lines]
    if not any(leaves_rows(ways[place], ways[:place]) for place, line in enumerate(lines) if line.outcome is None):
        return _list([lines[place] for place in answered], target)
    decided: list[Branch] = []
    for place in answered:
        decided += [Branch(way, lines[place].outcome) for way in reaching(place)]
        check_size(len(decided))
    context.warn(
        "This CASE can give NULL, as with no ELSE, so it is a plain set whose rules cover just the rows that get "
        "their class. For a list that predicts, give every row a class."
    )
    return _rules(decided, target)


def _means(lines: Sequence[Branch], target: str) -> rulekit.MeanList:
    values = [line.outcome for line in lines]
    for value in values:
        if not isinstance(value, int | float):
            given = "NULL, as it does with no ELSE" if value is None else repr(value)
            raise rulekit.InputError(f"{target!r} is a number, and this CASE can give {given}.")
    return rulekit.MeanList(_rules(lines[:-1], target), np.array(values, float), target)


def _rates(
    outputs: Mapping[str, Node], lines: Sequence[Branch], whens: Whens, classes: Sequence[Value]
) -> list[list[float]] | None:
    """For each line, the probability of each class, if an export gave these beside the prediction."""
    names = [name for name in outputs if name.startswith("probability_")]
    wanted = [f"probability_{label}" for label in classes]
    if set(names) == set(wanted):
        names = wanted
    elif len(names) != len(wanted) or not all(map(_is_cut_from, names, wanted)):
        return None
    columns = [_lines(outputs[name], whens) for name in names]
    for column in columns:
        if [line.conditions for line in column] != [line.conditions for line in lines]:
            raise rulekit.InputError("the probabilities do not have the same WHENs as the prediction.")
        if not all(isinstance(line.outcome, int | float) for line in column):
            raise rulekit.InputError("each probability must be a number.")
    return [[float(line.outcome or 0) for line in row] for row in zip(*columns, strict=True)]


def _is_cut_from(alias: str, name: str) -> bool:
    """Each database has its own characters that an alias may not hold, and an export writes _ for those."""
    return _MARKS.sub("_", name).startswith(_MARKS.sub("_", _NUMBERED.sub("", alias)))


def _risk_list(rules: rulekit.RuleList, rates: list[list[float]], text: str, table: rulekit.Table) -> rulekit.RiskList:
    """Of two classes, the positive one is that of the export's opening comment, or else the table's."""

    def about(positive: Value | None) -> rulekit.RiskList:
        return rulekit.RiskList(rules, rates, table.classes, str(table.target), positive, rules.labels)

    if len(table.classes) != 2:
        return about(None)
    declared = [label for label in table.classes if f"-- {about(label).opening_lines[0]}" in text]
    return about(declared[0] if declared else table.classes[table.positive_index()])
