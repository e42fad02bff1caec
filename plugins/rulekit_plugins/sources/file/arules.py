"""The tables of R's arules: from `write`, from `write.csv` of a `DATAFRAME`, or as `inspect` prints them."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

import rulekit
from rulekit import InputError
from rulekit_plugins.sources.file.foreign import split_known
from rulekit_plugins.sources.file.items import Association, Labels, rule_set

_DELIMITERS = ",;\t| "
_ROW_NAME = rf'(?:"?\[?\d+\]?"?[{_DELIMITERS}]+)?'
_ARROW = rf'"?(?:\s*=>\s*|[{_DELIMITERS}]+)"?'
_BRACED_ROW = re.compile(rf'{_ROW_NAME}(?P<quote>"?)\{{(?P<left>.*?)\}}{_ARROW}\{{(?P<right>.*)\}}"?(?P<rest>[^{{}}]*)')
_BETWEEN_SIDES = re.compile(rf"}}{_ARROW}{{|}} =>|=> {{")  # which even a damaged rule has, and a title has not
_PLAIN_HEADER = re.compile(r"lhs +rhs|(rules|items) +support")  # which no title is likely to start with
_BETWEEN_ITEMS = r",\s*|\s[+&]\s"  # the default, and the usual choices of itemSep
_TOP = 20  # lines in which to look for the header, since a title may stand above it
_SUPPORT_SLACK = 1e-6  # `inspect` prints 7 digits


class _Header(NamedTuple):
    delimiter: str
    names: list[str]


class _Row(NamedTuple):
    left: str
    right: str
    measures: dict[str, str]


def recognises(text: str) -> bool:
    top = [line.strip() for line in text.lstrip().split("\n", _TOP)[:_TOP]]
    return any(_header(line) or _BRACED_ROW.fullmatch(line) for line in top)


def read(text: str, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
    header, labels = None, Labels(table)
    found: list[Association] = []

    def items(side: str) -> list[str]:
        return list(split_known(side.strip(), _BETWEEN_ITEMS, labels.is_known)) if side.strip() else []

    for number, line in _lines(text):
        try:
            if header is None and not found and not _BETWEEN_SIDES.search(line):
                header = _header(line)  # or else it is a title
                continue
            if header and "items" in header.names and "rules" not in header.names:
                raise InputError("this table holds itemsets and no rules. In R, make rules with ruleInduction.")
            row = (header and _by_cells(line, header)) or _by_braces(line.strip(), header)
            found.append(Association(items(row.left), items(row.right), _count(row.measures, len(table))))
        except InputError as error:
            raise InputError(f"line {number}: {error}") from None
    if not found:
        raise InputError("this table of arules holds no rule.")
    return rule_set(found, labels, context)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Those that are not empty, numbered. The lines over which `inspect` spreads a rule are joined."""
    lines, joined = text.split("\n"), ""
    for number, line in enumerate(lines, 1):
        joined += line.strip(" ")
        goes_on = joined.endswith(",") and joined.count("{") > joined.count("}") and number < len(lines)
        if not goes_on:
            if joined.strip(_DELIMITERS):
                yield number, joined
            joined = ""


def _cells(line: str, delimiter: str) -> list[str]:
    """R's `write` puts a backslash before a quote inside a cell, and `write.csv` doubles it."""
    try:
        return next(csv.reader([line.replace('\\"', '""')], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def _header(line: str) -> _Header | None:
    for delimiter in _DELIMITERS:
        names = [cell.strip().lower() for cell in _cells(line, delimiter)]
        has_measures = not {"support", "confidence"}.isdisjoint(names)
        is_prose = delimiter == " " and '"' not in line and not _PLAIN_HEADER.match(line.strip().lower())
        if not is_prose and ({"lhs", "rhs"} <= set(names) or (has_measures and {"rules", "items"} & set(names))):
            return _Header(delimiter, names)
    return None


def _by_cells(line: str, header: _Header) -> _Row | None:
    """None if the cells are not the header's, as when a side that has no quotes holds the delimiter."""
    cells = _cells(line, header.delimiter)
    if len(cells) - len(header.names) not in (0, 1):  # row names may have no heading
        return None
    record = dict(zip(header.names, cells[-len(header.names) :], strict=True))
    sides = record["rules"].split(" => ") if "rules" in record else [record["lhs"], record["rhs"]]
    sides = [side.strip() for side in sides]
    if len(sides) == 2 and all(side.startswith("{") and side.endswith("}") for side in sides):
        return _Row(sides[0][1:-1], sides[1][1:-1], record)
    return _Row(sides[0], sides[1], record) if len(sides) == 2 and "{" not in line else None


def _by_braces(line: str, header: _Header | None) -> _Row:
    if not (found := _BRACED_ROW.fullmatch(line)):
        raise InputError(f"{line[:40]!r} is not a whole rule such as {{a,b}} => {{c}}.")
    left, right = (re.sub(r'[\\"]"', '"', side) if found["quote"] else side for side in found.group("left", "right"))
    if header is None:
        return _Row(left, right, {})
    names = header.names[header.names.index("rules" if "rules" in header.names else "rhs") + 1 :]
    cells = found["rest"].replace(header.delimiter, " ").split()
    if len(cells) < len(names):
        raise InputError(f"it lacks its {names[len(cells)]}, so the file is damaged or cut short.")
    return _Row(left, right, dict(zip(names, cells, strict=False)))


def _count(measures: dict[str, str], rows: int) -> float | None:
    """The rule's count, if arules mined so many rows."""
    try:
        count, support = (float(measures[name].replace(",", ".")) for name in ("count", "support"))
    except (KeyError, ValueError):
        return None
    return count if abs(count - support * rows) <= _SUPPORT_SLACK * count else None
