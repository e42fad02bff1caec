"""Action rules in words: what their columns mean, and their sections of a report."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import rulekit
from rulekit.formats import percent
from rulekit.helpers import Grid, Meaning, Paragraph, Section, canonical, format_conditions, plural
from rulekit_plugins.selectors.achievability.planner import actions_of, content_of

MEANINGS = {
    "relevant": Meaning(
        "Relevant", "The rows that lack the outcome, can follow the rule, and would then look like it."
    ),
    "achievability": Meaning("Achievability", "The relevant rows as a share of all rows."),
    "who": Meaning("For", "Who may make the change, and gains by it."),
    "change": Meaning("Change", "What they would have to change to."),
    "cost": Meaning("Cost", "How hard it is for most of them: easy, normal or difficult."),
    "price": Meaning("Price", "What its changes cost in money, for each row on average."),
    "reach": Meaning("Reach", "The rows that can follow the rule and stand to gain, whatever their outcome was."),
    "before": Meaning("Without", "The share of those rows that have the outcome as they are."),
    "after": Meaning("With", "The share that would have it after the change, by comparable rows that have made it."),
    "gain": Meaning("Gain", "With, less Without."),
    "gain_low": Meaning("Gain, at least", "The lower end of the gain's 95% interval."),
    "gain_high": Meaning("Gain, at most", "The upper end of the gain's 95% interval."),
    "gain_p_value": Meaning("p-value of gain", "How often luck would show such a gain, among all rules like this."),
}

_FEATURED = 40
_LED_WITH = 3  # actions in the opening sentences
_GAIN = Meaning("Gain", "With, less Without, in percentage points. The true gain probably lies within the brackets.")
_TESTED = (
    "Every gain is larger than luck would give, allowing for all the rules that could have been tried.",
    "It compares rows that have made the change with rows that have not, and are otherwise alike. "
    "A cause that is in no column can still mislead, so try a plan against a control group.",
)
_UNTESTED = ("The gains were estimated, and not tested: some of these actions may do nothing, or harm.",)


def action_sections(rules: rulekit.RuleSet, were_tested: bool) -> Iterator[Section]:
    """The first rules. A later stage may have rewritten some, which are then no longer known to be actions."""
    if not rules.measures.keys() >= MEANINGS.keys() - {"price"}:
        return
    places = np.flatnonzero(np.isfinite(rules.measures["relevant"]))[:_FEATURED]
    if not len(places):
        return
    actions = dict(zip((places + 1).tolist(), rules.take(places).to_frame().to_dict("records"), strict=True))
    outcome, is_whole = format_conditions(rules[int(places[0])].then), len(actions) == len(rules)
    shown = [
        name
        for name in ("who", "change", "before", "after", "gain", "reach", "cost", "price")
        if name in rules.measures
    ]
    terms = [_GAIN if name == "gain" else MEANINGS[name] for name in shown]
    grid = Grid(
        ["Rule", *(term.label for term in terms)],
        [[number, *(_cells(action)[name] for name in shown)] for number, action in actions.items()],
    )
    leading = [_sentence(action) for action in actions.values() if action["gain"] > 0][:_LED_WITH]
    yield Section(
        f"Actions that lead to {outcome}",
        [grid] if is_whole else [Paragraph(f"The first {len(actions)} of {len(rules):,}."), grid],
        restates_columns=True,
        shows_columns=list(MEANINGS) if is_whole else [],
        terms=terms,
        findings=[f"{plural(len(rules), 'action')} {'leads' if len(rules) == 1 else 'lead'} to {outcome}.", *leading],
        trust=_TESTED if were_tested else _UNTESTED,
    )
    if were_tested and rules.actions is not None:
        yield from _cases_section(rules, actions)


def _cases_section(rules: rulekit.RuleSet, actions: Mapping[int, Any]) -> Iterator[Section]:
    assert rules.actions is not None
    rows: list[list[rulekit.Value]] = []
    for number, action in actions_of(rules, content_of(rules.actions)).items():
        for case in action.cases if number in actions and len(action.cases) > 1 else ():
            where = format_conditions(canonical(case.conditions)) if case.conditions else "all"
            rates = [percent(rate) for rate in (case.before, min(case.before + case.gain, 1))]
            rows.append(
                [number, where, " and ".join(case.changes), *rates, _gain(case.gain, case.low, case.high), case.reach]
            )
    if rows:
        header = ["Rule", "Of its rows", "Needing to change", "Without", "With", "Gain", "Reach"]
        opening = Paragraph("These actions are for several groups, which gain differently. Plans go by this table.")
        yield Section("Where the gain lies", [opening, Grid(header, rows)])


def _cells(action: Mapping[Any, Any]) -> dict[Any, Any]:
    if math.isnan(action["gain"]):
        return {**action, "before": None, "after": None, "gain": "too few comparable rows"}
    rates = {name: percent(action[name]) for name in ("before", "after")}
    return {**action, **rates, "gain": _gain(action["gain"], action["gain_low"], action["gain_high"])}


def _gain(gain: float, low: float, high: float) -> str:
    return f"{100 * gain:+.1f} ({100 * low:.1f} to {100 * high:.1f})"


def _sentence(action: Mapping[Any, Any]) -> str:
    return (
        f"For {action['who']}, changing to {action['change']} raises its rate from {percent(action['before'])} to "
        f"{percent(action['after'])}. That reaches {plural(action['reach'], 'row')}."
    )
