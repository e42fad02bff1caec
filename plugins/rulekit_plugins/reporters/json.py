"""The reporter `json`."""

from collections.abc import Iterator
from typing import ClassVar

import rulekit


class Json(rulekit.Reporter):
    """The rules file: the rules, their counts, and how they were made. `predict` and `file` read it."""

    name: ClassVar[str] = "json"
    api_version: ClassVar[int] = 2
    suffixes: ClassVar[tuple[str, ...]] = (".json",)

    def report(self, run: rulekit.Run) -> Iterator[str]:
        return rulekit.dump_rules(run.rules, run.record())


@rulekit.hookimpl
def rulekit_reporters() -> Iterator[type[rulekit.Reporter]]:
    yield Json
