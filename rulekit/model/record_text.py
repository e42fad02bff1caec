"""The text of a kind of model that has no grammar of its own. It is the record, with each outcome after its THEN.

TARGET grade WITH decides = sum, readout = vote, classes = [a, b, c], default = a
BASE 0
IF size > 5 THEN b +0.75, c +0.1
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from rulekit.deciding import FirstRule, Sum
from rulekit.errors import InputError, did_you_mean
from rulekit.model.records import Record
from rulekit.rules.condition import Condition
from rulekit.rules.rule import Rule
from rulekit.rules.scripts import BARE_WORD, NUMERAL, Script, Statement, format_fields
from rulekit.rules.words import format_amount, format_value
from rulekit.values import Array, Value

_AMOUNT_ALONE = rf"(?={NUMERAL}\s*(?:#|$|with\s))"


class Outcome(NamedTuple):
    """What follows BASE, THEN or ELSE."""

    value: Any
    """A class, a number, points, or points by class."""
    is_class: bool
    fields: Record


class RecordText(NamedTuple):
    rules: list[Rule]
    record: Record
    outcomes: list[Any]
    """The base, each rule's outcome and the default, of which a model has some, as the text states them."""


def format_points(amounts: Array, classes: Sequence[Value]) -> list[str]:
    """For the base, and then for each rule. Points by class name the classes that get any."""
    ending = ".0" if amounts.dtype.kind == "f" and not (amounts % 1).any() else ""  # so that they read back as floats
    if amounts.ndim == 1:
        return [format_amount(each, signed=place > 0) + ending for place, each in enumerate(amounts.tolist())]
    texts = [format_class_points(line, classes, ending) for line in amounts.tolist()]
    return texts if amounts[0].any() or len(texts) == 1 else ["0", *texts[1:]]


def format_class_points(points: Sequence[float], classes: Sequence[Value], ending: str = "") -> str:
    """The classes that get any, from the most to the fewest."""
    given = sorted((pair for pair in zip(classes, points, strict=True) if pair[1]), key=lambda pair: -pair[1])
    pairs = given or [(classes[0], 0)]
    return ", ".join(f"{format_value(label)} {format_amount(each, True)}{ending}" for label, each in pairs)


def read_class_points(line: Statement) -> float | dict[Value, float]:
    """Points by class, or one amount."""
    if line.take(_AMOUNT_ALONE) is not None:
        return _read_amount(line)
    points: dict[Value, float] = {}
    while not points or line.take(","):
        label = line.word(BARE_WORD, "points, or a class and its points,")[1]
        points[label] = points.get(label, 0) + _read_amount(line)
    return points


def with_clause(fields: Mapping[str, Any], **stated: Any) -> str:
    """The fields, but for those that the text has already `stated` with the same values."""
    rest = {name: value for name, value in fields.items() if name not in stated or stated[name] != value}
    return f" WITH {format_fields(rest)}" if rest else ""


def read_record(script: Script) -> RecordText:
    target, record = script.opening("TARGET", _read_target)
    is_sum, is_list = (record.get("decides") == kind.name for kind in (Sum, FirstRule))

    def read(line: Statement) -> Outcome:
        return _read_outcome(line, target, is_sum)

    default = script.default(read) if is_list else None
    base = script.statement("BASE", read) if is_sum else None
    rules, thens = script.rules(target, read)
    script.finish()
    if is_sum and base is None:
        raise InputError("a model that adds up points needs a line such as: BASE 0")
    lines = [each for each in (base, *thens, default) if each is not None]
    values = [each.value for each in lines]
    if any(isinstance(each, dict) for each in values) and isinstance(record.get("classes"), list):
        values = [by_position(each, record["classes"]) for each in values]
    for name, outcome, value in (("base", base, values[:1]), ("default", default, values[-1:])):
        if outcome is not None:
            record = {name: value[0]} | record | outcome.fields
    name, of_rules = "points" if is_sum else "value", values[is_sum:]
    record["rules"] = [{name: value} | then.fields for value, then in zip(of_rules, thens, strict=False)]
    rules = [_with_then(rule, then, target) for rule, then in zip(rules, thens, strict=True)]
    return RecordText(rules, record | {"target": target}, [each.value for each in lines])


def refuse_unknown_fields(written: Record, kept: Record, optional: Iterable[str]) -> None:
    """A misspelled field would be ignored. `kept` is the record of the model that the `written` one gave."""
    of_rules = {name for entry in kept.get("rules", ()) for name in entry}
    places = [(written, {*kept, *optional}, {"target", "decides", "base", "default", "rules"})]
    places += [(entry, of_rules, {"points", "value"}) for entry in written["rules"]]
    for fields, known, of_any_text in places:
        if unknown := sorted(fields.keys() - known - of_any_text):
            advice = did_you_mean(unknown[0], sorted(known)) if known else ""
            raise InputError(f"there is no field {unknown[0]!r}.{advice}")


def _read_target(line: Statement) -> tuple[str, Record]:
    target = line.word(BARE_WORD, "the target")[0]
    line.need(r"with\b", "WITH and the model's fields")
    return target, line.fields()


def _read_outcome(line: Statement, target: str, is_sum: bool) -> Outcome:
    value: Any
    is_amount = line.take(_AMOUNT_ALONE) is not None
    if is_amount or is_sum:
        value = read_class_points(line)
    else:
        if line.word(BARE_WORD, "the target")[0] != target or not line.take("==?"):
            raise InputError(f"an outcome is a number, or {format_value(target)} = and a class.")
        value = line.word(BARE_WORD, "a class")[1]
    return Outcome(value, not (is_amount or is_sum), line.fields() if line.take(r"with\b") else {})


def _read_amount(line: Statement) -> float:
    number = line.number()
    return int(number) if number.as_tuple().exponent == 0 else float(number)


def by_position(points: Any, classes: Sequence[Value]) -> list[float]:
    """One number is for every class."""
    if not isinstance(points, dict):
        return [points] * len(classes)
    if unknown := [label for label in points if label not in classes]:
        raise InputError(f"there is no class {unknown[0]!r} to give points to.{did_you_mean(unknown[0], classes)}")
    return [points.get(label, 0) for label in classes]


def _with_then(rule: Rule, outcome: Outcome, target: str) -> Rule:
    """With the class that it names or gives the most points to, since a kind's own `from_record` may go by that."""
    if isinstance(outcome.value, dict):
        return Rule(rule.conditions, Condition(target, "==", max(outcome.value, key=outcome.value.__getitem__)))
    return Rule(rule.conditions, Condition(target, "==", outcome.value)) if outcome.is_class else rule
