"""Finding the one list in Weka's output, and its rules."""

import re
from typing import NamedTuple

from rulekit import InputError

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
