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

    def report(self, run: rulekit.Run) -> str:
        from rulekit_plugins.reporters.dmn.document import DmnDocument  # which loads sqlglot

        if not isinstance(run.rules, rulekit.Model):
            raise rulekit.InputError(
                "a decision table gives each row an answer, and these rules are a plain set, which cannot predict. "
                "Add a selector that makes a list, an alert set or a scorecard."
            )
        run.rules.check_faithful()
        check_periods(run.rules, run.table)
        return DmnDocument(run.rules, run.table).text()


@rulekit.hookimpl
def rulekit_reporters() -> Iterator[type[rulekit.Reporter]]:
    yield Dmn
