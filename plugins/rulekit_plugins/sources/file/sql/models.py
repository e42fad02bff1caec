"""A CASE as a list, since its first WHEN that is true decides, and a sum of CASEs as the scorecard of a number."""

import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np
from sqlglot import exp

import rulekit
from rulekit import Condition, Rule, RuleSet, Value, helpers
from rulekit_plugins.sources.file.sql.conditions import Way, Ways, Whens, check_size, leaves_rows, without, without_or
from rulekit_plugins.sources.file.sql.terms import Node, Terms, bare

_NUMBERED = re.compile(r"_\d+$")  # the end of a name that an export had to change
_NEVER = helpers.any_of([])
_MARKS = re.compile(r"\W", re.ASCII)


class Branch(NamedTuple):
    """An `outcome` of None is NULL."""

    conditions: Way
    outcome: Value | None


def from_statement(statement: helpers.SqlStatement, table: rulekit.Table, context: rulekit.Context) -> RuleSet:
    outputs, target = statement.outputs(), str(table.target)
    chosen, whens = _chosen(outputs, target), Whens(statement, table)
    statement.check_names(chosen)
    others = {name: node for name, node in outputs if node is not chosen}
    for note in statement.row_notes():
        context.warn(note)
    if table.numbers is not None and (card := _scorecard(chosen, whens, target)) is not None:
        rules: RuleSet = card
        others = {name: node for name, node in others.items() if name not in ("score", "rules")}
    elif table.numbers is not None:
        rules = _means(_branches(chosen, whens), target)
    elif _has_null(branches := _branches(chosen, whens)):
        rules = _with_nulls(_labelled(_without_or(branches), table), target, context)
    else:
        rules = listed = _list(_labelled(branches, table), target)
        if rates := _rates(others, branches, whens, table.classes):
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


def _branches(node: Node, whens: Whens) -> list[Branch]:
    """The last has no conditions, so every row gets an outcome."""
    node = bare(node)
    if whens.terms.is_widening(node) and node.find(exp.Case):
        return _branches(node.this, whens)
    if not isinstance(node, exp.Case | exp.If):
        return [Branch((), None if node is None else whens.terms.constant(node))]
    is_case, branches = isinstance(node, exp.Case), []
    for when in node.args["ifs"] if is_case else [node]:
        test = exp.EQ(this=node.this.copy(), expression=when.this.copy()) if is_case and node.this else when.this
        if (way := whens.holds(test)) != _NEVER:
            inner = _branches(when.args["true"], whens)
            branches += [Branch(helpers.canonical([*way, *each.conditions]), each.outcome) for each in inner]
    return branches + _branches(node.args.get("default" if is_case else "false"), whens)


def _without_or(branches: Sequence[Branch]) -> list[Branch]:
    result = [Branch(way, outcome) for conditions, outcome in branches for way in without_or(conditions)]
    check_size(len(result))
    return result


def _has_null(branches: Sequence[Branch]) -> bool:
    return any(branch.outcome is None for branch in branches)


def _labelled(branches: Sequence[Branch], table: rulekit.Table) -> list[Branch]:
    return [Branch(way, None if label is None else table.classes[table.class_index(label)]) for way, label in branches]


def _rules(branches: Sequence[Branch], target: str) -> RuleSet:
    return RuleSet.from_rules(Rule(way, Condition(target, "==", outcome)) for way, outcome in branches)


def _list(branches: Sequence[Branch], target: str) -> rulekit.RuleList:
    default = branches[-1].outcome
    assert default is not None
    return _rules(branches[:-1], target).as_list(default, target)


def _with_nulls(branches: Sequence[Branch], target: str, context: rulekit.Context) -> RuleSet:
    """A list cannot answer NULL. If some row could get that, each rule of a plain set stands alone instead."""

    def reaching(place: int) -> Ways:
        """The rows of a branch that no earlier branch gives another outcome."""
        way, outcome = branches[place]
        return without([way], [each.conditions for each in branches[:place] if each.outcome != outcome])

    answered = [place for place, branch in enumerate(branches) if branch.outcome is not None]
    if not answered:
        raise rulekit.InputError("this CASE gives only NULL.")
    ways = [branch.conditions for branch in branches]
    unanswered = [place for place, branch in enumerate(branches) if branch.outcome is None]
    if not any(leaves_rows(ways[place], ways[:place]) for place in unanswered):
        return _list([branches[place] for place in answered], target)
    decided: list[Branch] = []
    for place in answered:
        decided += [Branch(way, branches[place].outcome) for way in reaching(place)]
        check_size(len(decided))
    context.warn(
        "This CASE can give NULL, as with no ELSE, so it is a plain set whose rules cover just the rows that get "
        "their class. For a list that predicts, give every row a class."
    )
    return _rules(decided, target)


def _means(branches: Sequence[Branch], target: str) -> rulekit.MeanList:
    values = [_number(branch.outcome, target) for branch in branches]
    return rulekit.MeanList(_rules(branches[:-1], target), values, target)


def _number(outcome: Value | None, target: str) -> float:
    if not isinstance(outcome, int | float):
        given = "NULL, as it does with no ELSE" if outcome is None else repr(outcome)
        raise rulekit.InputError(f"{target!r} is a number, and this CASE can give {given}.")
    return float(outcome)


def _scorecard(node: Node, whens: Whens, target: str) -> rulekit.Scorecard | None:
    """A sum, perhaps in ROUND, and that perhaps in GREATEST with its floor. None if it is a CASE alone."""
    terms, floor, rounding = whens.terms, None, None
    node = _uncast(node, terms)
    if isinstance(node, exp.Greatest | exp.Max) and len(node.expressions) == 1:
        least, node = sorted([node.this, *node.expressions], key=lambda each: each.find(exp.Case, exp.If) is not None)
        floor, node = _number(terms.constant(least), target), _uncast(node, terms)
    if isinstance(node, exp.Round):
        rounding, node = node, _uncast(node.this, terms)
    if floor is None and not isinstance(node, exp.Add | exp.Sub):
        return None
    base, scoring = Decimal(0), []
    for sign, term in _signed_terms(node):
        branches = _branches(term, whens)
        branches = branches if len(branches) == 2 else _without_or(branches)  # one WHEN and its ELSE are one rule
        *amounts, default = (sign * Decimal(repr(_number(branch.outcome, target))) for branch in branches)
        base += default
        for place, amount in enumerate(amounts):  # only the first WHEN that is true gives points
            ways = without([branches[place].conditions], [branch.conditions for branch in branches[:place]])
            scoring += [Branch(way, float(amount - default)) for way in ways]
        check_size(len(scoring))
    points = np.array([branch.outcome for branch in scoring], float)
    card = rulekit.Scorecard(_rules(scoring, target), points, float(base), target, floor=floor)
    if rounding is not None:
        decimals = terms.constant(rounding.args["decimals"]) if rounding.args.get("decimals") else 0
        if not isinstance(decimals, int) or decimals < card.decimals:
            raise terms.refusal(rounding, "it rounds away digits that the points have")
    return card


def _uncast(node: Node, terms: Terms) -> Node:
    while terms.is_widening(node := bare(node)):
        node = node.this
    return node


def _signed_terms(node: Node) -> Iterator[tuple[int, Node]]:
    """Those of a sum, in their order, each with 1 or -1."""
    waiting = [(1, node)]
    while waiting:
        sign, term = waiting.pop()
        term = bare(term)
        if isinstance(term, exp.Add | exp.Sub):
            waiting += [(-sign if isinstance(term, exp.Sub) else sign, term.right), (sign, term.left)]
        else:  # an export casts a large base, so that the sum cannot overflow
            is_widened = isinstance(term, exp.Cast) and term.to.this in exp.DataType.INTEGER_TYPES and term.this.is_int
            yield sign, term.this if is_widened else term


def _rates(
    outputs: Mapping[str, Node], branches: Sequence[Branch], whens: Whens, classes: Sequence[Value]
) -> list[list[float]] | None:
    """For each branch, the probability of each class, if an export gave these beside the prediction."""
    names = [name for name in outputs if name.startswith("probability_")]
    wanted = [f"probability_{label}" for label in classes]
    if set(names) == set(wanted):
        names = wanted
    elif len(names) != len(wanted) or not all(map(_is_cut_from, names, wanted)):
        return None
    columns = [_branches(outputs[name], whens) for name in names]
    for column in columns:
        if [branch.conditions for branch in column] != [branch.conditions for branch in branches]:
            raise rulekit.InputError("the probabilities do not have the same WHENs as the prediction.")
        if not all(isinstance(branch.outcome, int | float) for branch in column):
            raise rulekit.InputError("each probability must be a number.")
    return [[float(branch.outcome or 0) for branch in row] for row in zip(*columns, strict=True)]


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
