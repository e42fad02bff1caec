"""The lists that Weka's JRip and PART print, alone or inside the Explorer's or the command line's whole output."""

import dataclasses
import math
import re
from typing import NamedTuple

import numpy as np

import rulekit
from rulekit import Condition, InputError, Rule
from rulekit.helpers import Column, listed, plural
from rulekit_plugins.sources.file.foreign import NUMBER, Names, cell_value, each_numbered

_TITLE = re.compile(r"^(?P<prefix>[#> \t]*)(?P<title>JRIP rules:|PART decision list)[ \t]*$", re.MULTILINE | re.I)
_COUNTS = r"\((?P<rows>\d+\.\d+(?:E\d+)?)(?:/(?P<wrong>\d+\.\d+(?:E-?\d+)?))?\)"
_RULE = re.compile(rf"(?P<text>.*?)\s*{_COUNTS}", re.DOTALL)
_FIRST_RULE = re.compile(rf"\s*+(?:(?P<jrip>(?:\(.*\) )?=> )|(?:.* AND[ \t]*\n)*+.*: ).* {_COUNTS}[ \t]*$", re.M)
_TOTAL = re.compile(r"Number of Rules\s*:\s*(\d+)", re.IGNORECASE)
_ANY_OUTPUT = re.compile(r"^(?:=== (?:Run information|Classifier model)|Time taken to build model)", re.MULTILINE)
_FULL_MODEL = "=== Classifier model (full training set) ==="
# How the models announce themselves that print a list, but do not predict by it alone.
_WRAPPER = re.compile(
    r"^(CostSensitiveClassifier(?= using minimi)|Threshold Selector|Vote(?= combines)|Stacking|Grading"
    r"|MultiClassClassifier|OrdinalClassClassifier|Regression by discretization|Locally weighted learning)\b",
    re.MULTILINE,
)

# Filters after which a rule still tests the cells that the table has.
_HARMLESS_FILTER = re.compile("Discretize|Remove|Reorder|AttributeSelection|ClassAssigner|(Numeric|String)ToNominal")
_FILTER = re.compile(r"weka\.filters\.\w+\.attribute\.(\w+)")

_OPERATOR = re.compile(r" (<=|>=|!=|=|>)(?= )")
_BIN = re.compile(rf"'?\(({NUMBER})-({NUMBER})[\])]'?")  # from the filter Discretize
_ONE_BIN = "'All'"
_DECIMALS = 6
_MOST_IN_DOUBT = 0.01  # the share of a column's values that may print as one threshold
_HOUR = 3600e6
_DAY = 24 * _HOUR
_EASTMOST_ZONE = 14 * _HOUR
_FARTHEST_DATE = 253_402_214_400_000  # 9999-12-31, in milliseconds


class Printed(NamedTuple):
    """A rule, with the training rows that it decided and those of them that it got wrong."""

    text: str
    rows: float
    wrong: float


def recognises(text: str) -> bool:
    return bool(_TITLE.search(text) or _ANY_OUTPUT.search(text) or _FIRST_RULE.match(text))


def printed_list(text: str) -> tuple[str, list[Printed]]:
    """`JRip` or `PART`, and its rules."""
    learner, lines = _body(text)
    rules: list[Printed] = []
    pending = ""
    for line in lines:
        if total := _TOTAL.match(line):
            if int(total[1]) != len(rules):
                raise InputError(f"{learner} says that it has {total[1]} rules, and {len(rules)} are here.")
            break
        if line.startswith(("Time taken", "=== ")):
            break
        if learner == "PART" and line.endswith(" AND"):
            pending += line.removesuffix(" AND") + "\n"
        elif found := _RULE.fullmatch(pending + line):
            rules.append(Printed(found["text"], float(found["rows"]), float(found["wrong"] or 0)))
            pending = ""
        elif line.strip("=-"):
            raise InputError(f"rule {len(rules) + 1}: {line[:60]!r} is not a whole rule as {learner} prints it.")
    if pending or not rules:
        raise InputError(f"{learner}'s list is damaged or cut short.")
    return learner, rules


def _body(text: str) -> tuple[str, list[str]]:
    """The learner, and the lines from its first rule on."""
    if text.count(_FULL_MODEL) == 1:  # the Explorer may also print the model of each fold
        text = text.partition(_FULL_MODEL)[2].partition("=== Classifier model")[0]
    if wrapper := _WRAPPER.search(text):
        raise InputError(f"Weka's {wrapper[1]} does not predict by its rules alone. Fit JRip or PART without it.")
    titles = list(_TITLE.finditer(text))
    if len(titles) > 1:
        raise InputError(f"this holds {len(titles)} lists, from several runs or an ensemble. Keep one of them.")
    if not titles:
        if not (first := _FIRST_RULE.match(text)):
            raise InputError("this output of Weka has no list from JRip or PART, and no other model is read.")
        return "JRip" if first["jrip"] else "PART", [line.strip() for line in text.split("\n")]
    (title,) = titles
    prefix = title["prefix"].strip()  # as R Markdown puts before what RWeka prints
    lines = [line.strip().removeprefix(prefix).strip() for line in text[title.end() :].split("\n")]
    return "JRip" if title["title"].upper().startswith("JRIP") else "PART", lines


def read(text: str, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleList:
    learner, lines = printed_list(text)
    if table.target is None:
        raise InputError(f"{learner}'s rules predict a class, so name the target.")
    _check_filters(text, context)
    tests = Tests(table, context)

    def rule(line: Printed) -> Rule:
        parts, label = tests.jrip_parts(line.text) if learner == "JRip" else tests.part_parts(line.text)
        conditions = [condition for part in parts for condition in tests.conditions(part)]
        return Rule(conditions, Condition(str(table.target), "==", table.classes[table.class_index(label)]))

    *rules, last = each_numbered(lines, rule)
    if last.conditions:
        raise InputError(f"{learner}'s list lacks its last rule, the default, so it is damaged or cut short.")
    labels = [each.label for each in (*rules, last)]
    if learner == "JRip":
        labels = _as_predicted(labels, lines, rulekit.RuleSet.from_rules(rules), table, context)
    elif rules:
        _note_blended_rows(rules, table, context)
    thens = [Condition(table.target, "==", label) for label in labels]
    restated = (Rule(each.conditions, then) for each, then in zip(rules, thens, strict=False))
    return rulekit.RuleSet.from_rules(restated).as_list(labels[-1], table.target)


def _check_filters(text: str, context: rulekit.Context) -> None:
    """One inside the model changes every row that it is given. One that was run beforehand made another table."""
    for line in re.findall(r"(?:FilteredClassifier using|Relation:).*", text):
        changing = [name for name in _FILTER.findall(line) if not _HARMLESS_FILTER.match(name)]
        if changing and line.startswith("Filtered"):
            raise InputError(f"the rules test cells that the filter {changing[0]} changed. Fit them without it.")
        if changing:
            filters = listed(changing)
            context.warn(f"Weka's data had been through {filters}, so the rules suit only rows that have too.")


def _as_predicted(
    labels: list[rulekit.Value],
    lines: list[Printed],
    rules: rulekit.RuleSet,
    table: rulekit.Table,
    context: rulekit.Context,
) -> list[rulekit.Value]:
    """JRip predicts the commonest class of a line's training rows, which is not always the class that it prints."""
    predicted, captured = list(labels), table.coverage(table.bind(rules)).captured()
    for place, (line, label) in enumerate(zip(lines, labels, strict=True)):
        if line.wrong * 2 < line.rows or not line.rows:
            continue
        own, counts = table.class_index(label), captured[place]
        if len(table.classes) == 2:
            counts = np.where(np.arange(2) == own, line.rows - line.wrong, line.wrong)
        is_known = np.allclose([counts.sum(), counts[own]], [line.rows, line.rows - line.wrong])
        if not is_known or (counts == counts.max()).sum() > 1:
            context.warn(f"Rule {place + 1} was right on at most half of its rows, so JRip may predict another class.")
        elif counts.argmax() != own:
            predicted[place] = table.classes[counts.argmax()]
            context.warn(f"JRip prints {label!r} for rule {place + 1} but predicts {predicted[place]!r}, as this does.")
    return predicted


def _note_blended_rows(rules: list[Rule], table: rulekit.Table, context: rulekit.Context) -> None:
    """PART gives a share of a row to each rule that only a missing cell keeps it from. No list can do that."""
    lenient = [Rule([dataclasses.replace(c, or_missing=True) for c in rule.conditions], rule.then) for rule in rules]
    firsts = [table.coverage(table.bind(rulekit.RuleSet.from_rules(each))).first() for each in (rules, lenient)]
    if blended := int((firsts[0] != firsts[1]).sum()):
        context.warn(
            f"In {plural(blended, 'row')}, a rule meets a missing cell. PART then blends several rules, "
            "where this list goes on to the next, so their predictions may differ from Weka's."
        )


class Tests:
    """Weka's tests as conditions. It prints six decimals of a threshold, and a date as milliseconds."""

    def __init__(self, table: rulekit.Table, context: rulekit.Context) -> None:
        self._table, self._names, self._context = table, Names(table), context
        self._noted: set[str] = set()

    def jrip_parts(self, text: str) -> tuple[list[str], str]:
        """The tests and the class of `(a = b) and (c <= 1) => target=class`."""
        found = re.fullmatch(r"(?:\((.*)\) +)?=> (.*=.*)", text)
        if not found:
            raise InputError(f"{text[:60]!r} is not a whole rule as JRip prints it.")
        then = found[2]
        for at in (at for at, char in enumerate(then) if char == "="):
            if self._table.target in self._names.matches(then[:at]):
                return found[1].split(") and (") if found[1] else [], then[at + 1 :].strip()
        raise InputError(f"this list predicts {then.partition('=')[0]!r}, so that must be the target.")

    def part_parts(self, text: str) -> tuple[list[str], str]:
        """The tests, one on each line, and the class after a colon. A value or a class may hold a colon too."""
        splits = [(text[: colon.start()], text[colon.end() :].strip()) for colon in re.finditer(": ", text)]
        if not splits:
            raise InputError(f"{text[:60]!r} is not a whole rule as PART prints it.")
        classes = set(map(str, self._table.classes))
        tests, label = next((split for split in splits if split[1] in classes), splits[-1])
        return tests.splitlines(), label

    def conditions(self, test: str) -> list[Condition]:
        operators = list(_OPERATOR.finditer(test))
        if not operators:
            raise InputError(f"{test!r} is not a test such as 'age <= 30'.")
        found = next((each for each in operators if test[: each.start()] in self._table.names), operators[0])
        column = self._names.column(test[: found.start()].strip())
        op, text = "==" if found[1] == "=" else found[1], test[found.end() :].strip()
        if op not in ("==", "!="):
            return [Condition(column.name, op, self._threshold(column, op, text))]
        if column.kind != "text" and (text == _ONE_BIN or _BIN.fullmatch(text)):
            return self._bin(column, op, text)
        return [Condition(column.name, op, cell_value(column, text))]

    def _bin(self, column: Column, op: str, label: str) -> list[Condition]:
        found = _BIN.fullmatch(label)
        edges = zip((">", "<="), map(float, found.groups()), strict=True) if found else ()
        ends = {side: edge for side, edge in edges if math.isfinite(edge)}
        if op == "!=":
            if len(ends) != 1:
                raise InputError(f"{column.name} != {label} means below or above, which one rule cannot say.")
            ends = {">" if side == "<=" else "<=": edge for side, edge in ends.items()}
        values = {
            side: column.decode(_microseconds(edge)) if column.kind == "date" else edge for side, edge in ends.items()
        }
        return [Condition(column.name, *end) for end in values.items()] or [Condition(column.name, "is present")]

    def _threshold(self, column: Column, op: str, text: str) -> rulekit.Value:
        if not re.fullmatch(NUMBER, text) or not math.isfinite(number := float(text)):
            raise InputError(f"{text!r} is not a number.")
        if column.kind == "date":
            return self._date(column, _microseconds(number))
        if column.kind not in ("number", "boolean"):
            raise InputError(f"Weka had numbers in {column.name!r}, and the table has {column.kind} there.")
        return self._unrounded(column, op, number) if round(number, _DECIMALS) == number else number

    def _unrounded(self, column: Column, op: str, printed: float) -> float:
        """A threshold is a training cell, and so is the cell that prints as it does."""
        slack = 0.5 * 10.0**-_DECIMALS + 2 * math.ulp(printed)
        near = column.distinct[np.abs(column.distinct - printed) <= slack].tolist()
        if len(near) > max(2, _MOST_IN_DOUBT * len(column.distinct)):
            raise InputError(
                f"Weka prints {_DECIMALS} decimals, and {len(near):,} values of {column.name!r} then look like "
                f"{printed:g}. Multiply that column by a power of ten, and fit again."
            )
        if len(near) > 1:
            self._note(f"Several values of {column.name!r} print as {printed}, so Weka may split them otherwise.")
        return float(printed if not near else near[0] if op == ">=" else near[-1])

    def _date(self, column: Column, instant: float) -> rulekit.Value:
        """Weka reads dates in the time zone of its computer, which it does not print."""
        if not (column.distinct % _DAY).any():  # so the threshold was a midnight there
            return column.decode((instant + _EASTMOST_ZONE - 1) // _DAY * _DAY)
        self._note(f"The times of {column.name!r} are right only if Weka ran in UTC, as with -Duser.timezone=UTC.")
        return column.decode(instant)

    def _note(self, note: str) -> None:
        if note not in self._noted:
            self._noted.add(note)
            self._context.warn(note)


def _microseconds(milliseconds: float) -> float:
    if abs(milliseconds) > _FARTHEST_DATE:
        raise InputError(f"{milliseconds:g} is not a date in milliseconds.")
    return milliseconds * 1000
