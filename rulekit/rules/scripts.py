"""Reading the text of a model that opens by saying what it is: SCORE, RATE OF, MEAN OF or FLAG."""

import math
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal, NamedTuple, TypeAlias, cast

from rulekit.errors import InputError
from rulekit.rules.condition import Condition, canonical
from rulekit.rules.parser import BARE_NAME, END, Line, for_each_line
from rulekit.values import Value

Opening: TypeAlias = Literal["SCORE", "RATE OF", "MEAN OF", "FLAG"]

_OPENING = r"(?:score|rate\s+of|mean\s+of|flag)(?=\s)"
_NUMBER = r"[-+\N{MINUS SIGN}]?\s*(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?"


class Outcome(NamedTuple):
    """What follows THEN or ELSE: points, a mean or some rates; and the class to predict, if it is named."""

    amounts: tuple[float, ...]
    label: Value | None = None


class Scale(NamedTuple):
    base_score: float
    base_odds: float
    points_to_double: float


@dataclass
class Script:
    """`classes` are in the order of the text, so that of two the positive one is first. A number has none."""

    opening: Opening
    target: str
    classes: list[Value]
    ifs: list[tuple[Condition, ...]] = field(default_factory=list)
    thens: list[Outcome] = field(default_factory=list)
    default: Outcome | None = None
    base: float | None = None
    scale: Scale | None = None
    cutoff: int | None = None
    floor: float | None = None


def parse_script(text: str) -> Script | None:
    """None if the text does not open as one."""
    scripts: list[Script] = []

    def read(line: Line) -> bool:
        if scripts:
            _read_statement(line, scripts[0])
        elif opening := line.take(_OPENING):
            scripts.append(_read_opening(line, cast(Opening, " ".join(opening.upper().split()))))
        return bool(scripts)

    for_each_line(text, read)
    return scripts[0] if scripts else None


def _read_opening(line: Line, opening: Opening) -> Script:
    script = Script(opening, line.word(BARE_NAME, "the target")[0], [])
    if opening == "RATE OF" and line.take(r"in\b"):
        script.classes = line.members()
    elif opening in ("RATE OF", "FLAG") or (opening == "SCORE" and line.take("(?==)") is not None):
        line.need("==?", "= and the positive class")
        script.classes.append(line.word(rf"\S.*?(?=\s+against\s|{END})", "the positive class")[1])
        line.need(r"against\b", "AGAINST and the other class")
        script.classes.append(line.value())
    _finish(line)
    return script


def _read_statement(line: Line, script: Script) -> None:
    is_card, is_list = script.opening == "SCORE", script.opening in ("RATE OF", "MEAN OF")
    if script.default is not None:
        raise InputError("nothing may follow ELSE.")
    if line.take(r"(?:else\s+)?if\b" if is_list else r"if\b"):
        script.ifs.append(canonical(line.conditions()))
        line.need(r"then\b", "AND or THEN")
        script.thens.append(_read_outcome(line, script))
    elif is_list and line.take(r"else\b"):
        script.default = _read_outcome(line, script)
    elif is_card and script.base is None and line.take(r"base\b"):
        script.base = _read_outcome(line, script).amounts[0]
    elif is_card and script.classes and script.scale is None and line.take(r"odds\b"):
        script.scale = _read_scale(line)
    elif is_card and script.classes and script.cutoff is None and line.take(r"cut-?off\b"):
        script.cutoff = math.ceil(_read_number(line, "a score"))
    elif is_card and not script.classes and script.floor is None and line.take(r"floor\b"):
        script.floor = float(_read_number(line, "a number"))
    else:
        card_lines = "IF, or one line each of BASE, ODDS and CUTOFF" if script.classes else "IF, or one line of BASE"
        line.fail(card_lines if is_card else "IF or ELSE" if is_list else "IF")
    _finish(line)


def _read_outcome(line: Line, script: Script) -> Outcome:
    if script.opening == "FLAG":
        wanted = Condition(script.target, "==", script.classes[0])
        if line.conditions() != [wanted]:
            raise InputError(f"each of these rules must end in THEN {wanted}.")
        return Outcome(())
    if script.opening != "RATE OF":
        amount = _read_number(line, "points, such as +5," if script.opening == "SCORE" else "a number")
        line.take(r"points?\b")
        return Outcome((float(amount),))
    rates: list[float] = []
    for label in script.classes[:1] if len(script.classes) == 2 else script.classes:
        if rates:
            line.need(",", f"a comma and the rate of {label!r}")
        rates.append(float(_read_number(line, "a rate, such as 12.5%,").scaleb(-2)))
        line.need("%", "%")
    return Outcome(tuple(rates), line.value() if line.take(r",?\s*predict\b") else None)


def _read_scale(line: Line) -> Scale:
    numbers = [_read_number(line, "the odds, such as 50 TO 1,")]
    for words, expected in ((r"to\b|:", "TO"), (r"at\b", "AT"), (r",?\s*doubled\s+every\b", "DOUBLED EVERY")):
        line.need(words, expected)
        numbers.append(_read_number(line, "a number"))
    wins, losses, score, step = map(float, numbers)
    if min(wins, losses, step) <= 0:
        raise InputError("the odds, and the points that double them, must be above 0.")
    return Scale(score, wins / losses, step)


def _read_number(line: Line, expected: str) -> Decimal:
    number = Decimal("".join(line.need(_NUMBER, expected).split()).replace("\N{MINUS SIGN}", "-"))
    if math.isinf(float(number)):
        raise InputError("that number is too large.")
    return number


def _finish(line: Line) -> None:
    line.need(r"#.*|$", "the end of the line")
