"""The reporter `policy`."""

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from pydantic import Field

import rulekit
from rulekit import InputError
from rulekit.helpers import (
    FORM_OF_SUFFIX,
    PolicyOptions,
    form_of,
    read_rules_bytes,
    written_afresh,
    written_back,
    written_lines,
)


class PolicyReporter(rulekit.Reporter):
    """A policy in the sheet, SQL or DMN that it came from, with only its changed rules touched.

    Rules that came from no such file, or a path with another suffix, get a new sheet or CASE.
    """

    name: ClassVar[str] = "policy"
    api_version: ClassVar[int] = 3
    content_type: ClassVar[type] = bytes

    like: Path | None = Field(
        None, description="The file to follow. By default, the one that the rules were read from."
    )

    def check(self, table: rulekit.Table) -> None:
        if self.path is not None and self.path.suffix.lower() in (".xls", ".xlsb", ".ods"):
            raise InputError(f"a workbook is written as .xlsx, and not as {self.path.suffix}.")

    def check_rules(self, rules: rulekit.RuleSet) -> None:
        if not written_lines(rules):
            raise InputError("no rule is left to write.")

    def report(self, run: rulekit.Run) -> bytes:
        self.check(run.table)
        original, wanted = (
            run.rules.original,
            None if self.path is None else FORM_OF_SUFFIX.get(self.path.suffix.lower()),
        )
        if self.like is not None:
            content = read_rules_bytes(self.like)
            form = form_of(content, self.like)
            if form is None or wanted not in (None, form):
                raise InputError(f"{self.like} is no policy in the form of {self.path or 'a sheet, SQL or DMN'}.")
        elif original is not None and wanted in (None, original.form):
            content, form = original.content(), original.form
        elif wanted == "dmn":
            raise InputError("these rules did not come from DMN. For a new decision table, use the reporter 'dmn'.")
        else:
            return written_afresh(run.rules, run.table, wanted or "csv")
        options = original.options if original is not None and original.form == form else {}
        return written_back(run.rules, run.table, content, form, PolicyOptions.model_validate(options))


@rulekit.hookimpl
def rulekit_reporters() -> Iterator[type[rulekit.Reporter]]:
    yield PolicyReporter
