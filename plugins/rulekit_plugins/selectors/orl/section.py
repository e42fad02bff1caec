"""What `orl` adds to reports."""

import rulekit
from rulekit.helpers import Grid, Meaning, Section, plural

_ROUNDING = 1e-9
_HOW = "Each rule and condition is priced in wrong rows, so it is kept only if it saves more errors than it costs."


def objective_section(rules: rulekit.RuleSet, facts: dict[str, float]) -> Section:
    """The objective of the list that `orl` gave, term by term."""
    count, conditions = len(rules), int(rules.lengths.sum())
    terms: list[tuple[str, float]] = [
        ("Errors on the training rows", facts["errors"]),
        (f"{plural(count, 'rule')} at {facts['rule_penalty']:g} each", count * facts["rule_penalty"]),
        (
            f"{plural(conditions, 'condition')} at {facts['condition_penalty']:g} each",
            conditions * facts["condition_penalty"],
        ),
    ]
    others = facts["objective"] - sum(cost for _, cost in terms)
    if others > _ROUNDING * facts["objective"]:
        terms.append(("Penalties on length and columns", others))
    terms.append(("Objective", facts["objective"]))
    grid = Grid(["Term", "In rows"], terms)
    return Section("What the list costs", [grid], terms=[Meaning("In rows", _HOW)], technical=True)
