"""Rules as text: a plain set, a list, or a model that opens by saying what it is."""

from rulekit.errors import InputError
from rulekit.model.alerts import AlertSet
from rulekit.model.risk_lists import MeanList, RiskList
from rulekit.model.rulesets import RuleSet
from rulekit.model.scorecards import Odds, Scorecard
from rulekit.rules.amounts import rest_of_one
from rulekit.rules.condition import Condition
from rulekit.rules.parser import parse_lines
from rulekit.rules.rule import Rule
from rulekit.rules.scripts import Outcome, Script, parse_script
from rulekit.values import value_order


def parse_rules(text: str) -> RuleSet:
    """Read a rule on each line. With a last line of `ELSE target = class`, the result is a list."""
    if script := parse_script(text):
        return _model(script)
    rules, ending = parse_lines(text)
    found = RuleSet.from_rules(rules)
    return found if ending is None else found.as_list(ending.default, ending.target)


def _model(script: Script) -> RuleSet:
    any_then = Condition(script.target, "is present")  # each model sets its own
    rules = RuleSet.from_rules(Rule(conditions, any_then) for conditions in script.ifs)
    if script.opening == "FLAG":
        return AlertSet(rules, script.classes[0], script.classes[1], script.target)
    if script.opening == "SCORE":
        return _scorecard(script, rules)
    if script.default is None:
        raise InputError("a list must end with a line of ELSE.")
    lines = [*script.thens, script.default]
    if script.opening == "MEAN OF":
        return MeanList(rules, [line.amounts[0] for line in lines], script.target)
    return _risk_list(script, rules, lines)


def _scorecard(script: Script, rules: RuleSet) -> Scorecard:
    if script.base is None:
        raise InputError("a scorecard needs a line such as: BASE 50")
    odds = None
    if script.classes:
        if script.scale is None:
            raise InputError("a scorecard of classes needs a line such as: ODDS 1 TO 1 AT 50, DOUBLED EVERY 5")
        odds = Odds(tuple(sorted(script.classes, key=value_order)), script.classes[0], *script.scale)
    points = [then.amounts[0] for then in script.thens]
    return Scorecard(rules, points, script.base, script.target, odds, script.cutoff, script.floor)


def _risk_list(script: Script, rules: RuleSet, lines: list[Outcome]) -> RiskList:
    classes, positive = script.classes, None
    rates = [list(line.amounts) for line in lines]
    if len(classes) == 2:
        positive, classes = classes[0], sorted(classes, key=value_order)
        rates = [[rate if label == positive else rest_of_one([rate]) for label in classes] for (rate,) in rates]
    likeliest = RiskList(rules, rates, classes, script.target, positive).labels
    labels = [usual if line.label is None else line.label for line, usual in zip(lines, likeliest, strict=True)]
    return RiskList(rules, rates, classes, script.target, positive, labels)
