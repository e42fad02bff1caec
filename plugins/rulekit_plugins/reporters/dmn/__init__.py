"""The reporter `dmn`."""

from collections.abc import Iterator
from typing import ClassVar

import rulekit
from rulekit.helpers import check_periods


class Dmn(rulekit.Reporter):
    """DMN 1.3: a decision table for a list, a policy, an alert set or a scorecard."""

    name: ClassVar[str] = "dmn"
    api_version: ClassVar[int] = 3
    suffixes: ClassVar[tuple[str, ...]] = (".dmn",)

    def check_rules(self, rules: rulekit.RuleSet) -> None:
        from rulekit_plugins.reporters.dmn.operations import DmnOperations  # which loads sqlglot

        if not isinstance(rules, rulekit.Model):
            raise rulekit.InputError(
                "a decision table gives each row an answer, and these rules are a plain set, which cannot predict. "
                "Add a selector that makes a list, an alert set or a scorecard."
            )
        rules.check_faithful()
        rules.answers_by(DmnOperations(len(rules), str, rules.classes))  # which refuses the steps that a table lacks

    def report(self, run: rulekit.Run) -> str:
        from rulekit_plugins.reporters.dmn.document import DmnDocument

        self.check_rules(run.rules)
        assert isinstance(run.rules, rulekit.Model)
        check_periods(run.rules, run.table)
        return DmnDocument(run.rules, run.table).text()


@rulekit.hookimpl
def rulekit_reporters() -> Iterator[type[rulekit.Reporter]]:
    yield Dmn
