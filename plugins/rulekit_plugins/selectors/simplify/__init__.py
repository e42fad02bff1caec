"""The selector `simplify`: fewer rules and conditions, with a proof that no row gets another answer."""

from collections.abc import Iterator
from typing import ClassVar

from pydantic import Field, PositiveFloat

import rulekit
from rulekit.helpers import Grid, Many, Paragraph, Section, Stage, listed, plural

_MOST_SHOWN = 40  # changes. The rules file has them all


class Simplify(rulekit.Selector):
    """Remove the rules and conditions that make no difference, and merge neighbours. No decision changes.

    It gives back the kind of model that it is given. Each rule that stays keeps its id.
    """

    name: ClassVar[str] = "simplify"
    api_version: ClassVar[int] = 3
    takes_numbers: ClassVar[bool] = True
    honours_weights: ClassVar[bool] = True
    honours_monotone: ClassVar[bool] = True
    keeps_model: ClassVar[bool] = True
    rewrites: ClassVar[bool] = True

    locked: Many[str] = Field((), description="The ids of rules that stay just as they are.")
    merge: bool = Field(True, description="Merge rules that give the same, and differ in their test of one column.")
    time_limit: PositiveFloat = Field(60, description="The seconds for the proofs. What is not proved by then stays.")

    def select(self, rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
        from rulekit_plugins.selectors.simplify.rounds import simplified

        return simplified(self, rules, table, context)

    def report_sections(self, run: rulekit.Run, stage: Stage) -> Iterator[Section]:
        changes, declared = stage.facts["changes"], stage.facts["declared"]
        if not changes:
            yield Section("Simplified", [Paragraph("No rule or condition was proved needless, so nothing changed.")])
            return
        rows = f"row with the declared values ({listed(declared)})" if declared else "row that could exist"
        lead = (
            f"{plural(stage.rules_in, 'rule')} became {stage.rules_out:,}. Each change is proved to give every {rows} "
            "the same answer as before, though another rule may give it."
        )
        grid = Grid(["Rule", "Change"], [[each["rule"], each["text"]] for each in changes[:_MOST_SHOWN]])
        rest = [Paragraph(f"The rules file has all {len(changes):,} changes.")] if len(changes) > _MOST_SHOWN else []
        yield Section("Simplified", [Paragraph(lead), grid, *rest])


@rulekit.hookimpl
def rulekit_selectors() -> Iterator[type[rulekit.Selector]]:
    yield Simplify
