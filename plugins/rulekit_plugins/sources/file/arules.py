"""The tables of R's arules: from `write`, from `write.csv` of a `DATAFRAME`, or as `inspect` prints them."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

import rulekit
from rulekit import InputError
from rulekit_plugins.sources.file.items import Association, Labels, rule_set
from rulekit_plugins.sources.file.spelling import split_known

_GAP = r"[\s,;|]"
_HEADER = re.compile(
    rf'(?:"?\w*"?{_GAP}+)??(?P<quote>"?)(?P<kind>rules|items|lhs"?{_GAP}+"?rhs)"?'
    rf'(?P<measures>(?:(?P<separator>{_GAP})\s*"?[\w.]+"?)*){_GAP}*',
    re.IGNORECASE,
)
_ROW_NAME = rf'(?:"?\[?\d+\]?"?{_GAP}+)?'
_ROW = re.compile(
    rf'{_ROW_NAME}(?P<quote>"?)\{{(?P<left>.*?)\}}"?(?:\s*=>\s*|{_GAP}+)"?\{{(?P<right>.*)\}}"?(?P<rest>[^{{}}]*)'
)
_BETWEEN_ITEMS = r",\s*|\s[+&]\s"  # the default, and the itemSep of arules' own examples
_TOP = 20  # lines in which to look for the header, since a title may stand above it
_SUPPORT_SLACK = 1e-6  # `inspect` prints 7 digits


class _Header(NamedTuple):
    line: int
    """How many lines it ends, so 0 if there is none."""
    delimiter: str
    measures: list[str]


def recognises(text: str) -> bool:
    top = [line.strip() for line in text.lstrip().split("\n", _TOP)[:_TOP]]
    return any(_is_header(line) or _ROW.fullmatch(line) for line in top)


def read(text: str, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
    lines = [line.strip() for line in text.split("\n")]
    header, labels, found = _header(lines), Labels(table), []

    def items(side: str) -> list[str]:
        return list(split_known(side.strip(), _BETWEEN_ITEMS, labels.is_known)) if side.strip() else []

    for number, row in _rows(lines, header):
        try:
            left, right, cells = _fields(row, header)
            if len(cells) < len(header.measures):
                raise InputError(f"it lacks its {header.measures[len(cells)]}, so the file is damaged or cut short.")
            count = _count(dict(zip(header.measures, cells, strict=False)), len(table))
            found.append(Association(items(left), items(right), count))
        except InputError as error:
            raise InputError(f"line {number}: {error}") from None
    if not found:
        raise InputError("this table of arules holds no rule.")
    return rule_set(found, labels, context)


def _is_header(line: str) -> bool:
    """A title or a typed rule could also start with the word `rules`."""
    found = _HEADER.fullmatch(line)
    if not found:
        return False
    return bool(found["quote"]) or "support" in found["measures"].lower() or found["kind"].lower().startswith("lhs")


def _header(lines: list[str]) -> _Header:
    for number, line in enumerate(lines):
        if _ROW.fullmatch(line):
            return _Header(number, ",", [])
        if _is_header(line) and (found := _HEADER.fullmatch(line)):
            if found["kind"].lower() == "items":
                raise InputError("this table holds itemsets and no rules. In R, make rules with ruleInduction.")
            separator = re.search(_GAP, found["kind"] + found["measures"])
            measures = re.findall(r"[\w.]+", found["measures"].lower())
            return _Header(number + 1, separator[0] if separator else ",", measures)
    raise InputError("no line is a rule such as {a,b} => {c}.")


def _rows(lines: list[str], header: _Header) -> Iterator[tuple[int, str]]:
    """Each rule's text and the number of its last line. `inspect` gives each item of a long rule a line."""
    row = ""
    for number, line in enumerate(lines[header.line :], header.line + 1):
        row += line
        goes_on = row.endswith(",") and row.count("{") > row.count("}") and number < len(lines)
        if not goes_on:
            if row.strip(" \t,;|"):
                yield number, row
            row = ""


def _fields(row: str, header: _Header) -> tuple[str, str, list[str]]:
    """The two sides, and the cells after them."""
    if found := _ROW.fullmatch(row):  # by its braces, since without quotes a separator may be inside a side
        left, right = (
            re.sub(r'[\\"]"', '"', side) if found["quote"] else side for side in found.group("left", "right")
        )
        rest = found["rest"].replace('"', "")
        return left, right, rest.replace(header.delimiter, " ").split()
    cells = next(csv.reader([row.replace('\\"', '""')], delimiter=header.delimiter))
    sides = cells[: len(cells) - len(header.measures)]
    has_row_name = len(sides) == 3 and sides[0].isdecimal()
    if len(sides) != 2 + has_row_name or "{" in row:
        raise InputError(f"{row[:40]!r} is not a whole rule such as {{a,b}} => {{c}}.")
    return sides[-2], sides[-1], cells[len(sides) :]


def _count(measures: dict[str, str], rows: int) -> float | None:
    """The rule's count, if arules mined so many rows."""
    try:
        count, support = (float(measures[name].replace(",", ".")) for name in ("count", "support"))
    except (KeyError, ValueError):
        return None
    return count if abs(count - support * rows) <= _SUPPORT_SLACK * count else None
