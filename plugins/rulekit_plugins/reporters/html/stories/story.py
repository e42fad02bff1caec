"""What a story is made of, and the phrases that several share."""

from collections.abc import Sequence
from dataclasses import dataclass

import rulekit
from rulekit.helpers import format_conditions, plural
from rulekit_plugins.reporters.html.conditions import printed_ifs
from rulekit_plugins.reporters.html.sheets import Column, Key, Wording
from rulekit_plugins.reporters.html.words import listed

RIGHT, WRONG = Key("right", "c0"), Key("wrong", "wrong")
"""These stand for the same in every bar, however many classes there are."""


@dataclass(frozen=True)
class Story:
    """`names`, `wordings`, `rows` and each column have an entry for each line that the page shows."""

    findings: Sequence[str]
    """What was found. The first sentence is set large."""
    how_to_read: str
    names: Sequence[int | str]
    """A rule's number, `default` or `base`."""
    wordings: Sequence[Wording]
    rows: Sequence[float]
    """The training rows that the line's figures are about."""
    columns: Sequence[Column]
    leading: Sequence[Column] = ()
    """The figures that go before a rule's stand-alone ones, in the table of all rules."""


def opening(model: rulekit.Model, verb: str, what: str) -> list[str]:
    """As in "3 rules predict repaid. They use age and home." """
    if not len(model):
        return [f"No rule was found to {verb} {what}, so every row gets the same answer."]
    does, uses = (f"{verb}s", "It uses") if len(model) == 1 else (verb, "They use")
    columns = list(dict.fromkeys(condition.column for rule in model for condition in rule.conditions))
    return [f"{plural(len(model), 'rule')} {does} {what}.", f"{uses} {listed(columns) or 'no column'}."]


def list_wordings(model: rulekit.Model, outcomes: Sequence[str]) -> list[Wording]:
    """`outcomes` ends with the default's."""
    return [*map(Wording, printed_ifs(model), outcomes), Wording([], outcomes[-1], "ELSE")]


def where(rules: rulekit.RuleSet, position: int, word: str = "where") -> str:
    """The rows that a line's figures are about, as in "where age > 30 (rule 1)"."""
    if position == len(rules):
        return "that no rule fits"
    passed_on = " and no earlier rule fits" if rules.ordered and position else ""
    return f"{word} {format_conditions(rules[position].conditions)}{passed_on} (rule {position + 1})"
