"""Which form a file has, and reading it."""

import re
from collections.abc import Callable, Collection
from pathlib import Path

from rulekit.errors import InputError
from rulekit.model.original import Original
from rulekit.model.sets import RuleSet
from rulekit.reading.text import unpacked_name
from rulekit.rulefiles.policies.drafts import Form, PolicyOptions
from rulekit.rules.condition import Condition

WORKBOOK, CSV, SQL, DMN = "workbook", "csv", "sql", "dmn"
FORM_OF_SUFFIX = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), WORKBOOK),
    **{".csv": CSV, ".tsv": CSV, ".sql": SQL, ".dmn": DMN},
}
_OPTIONS = {
    WORKBOOK: {"sheet", "id", "condition", "action", "priority", "enabled", "inputs"},
    CSV: {"encoding", "id", "condition", "action", "priority", "enabled", "inputs"},
    SQL: {"encoding", "dialect", "action"},
    DMN: {"action"},
}
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # a zip, and the container of the older Excel
_START_BYTES = 1 << 16  # a DMN file names its standard in its first tag
_SQL_OPENING = re.compile(
    r"(\s|#.*\n)*+(--|/\*|[(\s]*(case|select|with|create|update|insert)\b(?!\s*(=|<|>|!=|,|;)))", re.IGNORECASE
)
_USUAL_HEADER = re.compile(r"(?i)(?=(.*[,;\t])?(if|condition)[,;\t])(.*[,;\t])(action|decision)\s*([,;\t\r\n])")


def form_of(content: bytes, path: Path | None) -> str | None:
    """By its content, or else by its suffix. None if it is in none of the forms of a policy."""
    if content.startswith(_WORKBOOK_STARTS):
        return WORKBOOK
    start = content[:_START_BYTES].replace(b"\0", b"").decode("ascii", "ignore").lstrip()
    if start.startswith("<") and re.search(r"<(\w+:)?definitions\b", start):
        return DMN
    by_suffix = None if path is None else FORM_OF_SUFFIX.get(Path(unpacked_name(path)).suffix.lower())
    if by_suffix == CSV and re.search(r'^\s*(\{\s*"|if\s.*\sthen\s[^,;]*$)', start, re.IGNORECASE | re.MULTILINE):
        return None  # rulekit's own rules, whatever the file is called
    return by_suffix or (SQL if _SQL_OPENING.match(start) else CSV if _USUAL_HEADER.match(start) else None)


def opened(content: bytes, form: str, options: PolicyOptions, names: Collection[str] | None) -> Form:
    """Each loads its libraries only now."""
    if unused := sorted(options.model_dump(exclude_defaults=True).keys() - _OPTIONS[form]):
        kind = {WORKBOOK: "a workbook", CSV: "a CSV file", SQL: "SQL", DMN: "DMN"}[form]
        raise InputError(f"{unused[0]!r} does not apply to {kind}. Leave it out.")
    if form == SQL:
        from rulekit.rulefiles.policies.queries import Query

        return Query(content, options, names)
    if form == DMN:
        from rulekit.rulefiles.policies.dmn import DecisionTable

        return DecisionTable(content, options, names)
    from rulekit.rulefiles.policies import grids, sheets

    return sheets.Sheet(
        content, options, names, (grids.csv_grids if form == CSV else grids.workbook_grids)(content, options)
    )


class PolicyFile:
    """A file that has been read, but not yet refused for its faults. `names` are the rows' columns, if known."""

    def __init__(
        self, content: bytes, form: str, options: PolicyOptions, names: Collection[str] | None, path: Path | None
    ) -> None:
        self._file = opened(content, form, options, names)
        self._original = Original.of(content, form, path, options.model_dump(exclude_defaults=True))
        draft = self._file.draft
        self.notes = draft.notes
        self.actions = [*(entry.action for entry in draft.entries), *draft.faulty_actions]
        """Also those of its faulty rules."""

    def rules(self, test: Callable[[Condition], object] | None = None) -> RuleSet:
        """They remember where they came from. `test` refuses a condition that does not suit the rows."""
        self._file.draft.check(self._file.names, test)
        rules = self._file.model()
        rules.original = self._original
        return rules
