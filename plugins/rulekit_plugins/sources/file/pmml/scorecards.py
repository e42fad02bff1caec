"""PMML's Scorecard, where each Characteristic gives points or nothing."""

import math
from xml.etree.ElementTree import Element

import rulekit
from rulekit import InputError, Rule
from rulekit_plugins.sources.file.foreign import numbered
from rulekit_plugins.sources.file.pmml.conditions import Fields
from rulekit_plugins.sources.file.pmml.elements import (
    arguments,
    attribute,
    extension,
    forbid,
    number,
    predicate_of,
    require,
)

# The outputs by which the reporter `pmml` turns a score into a class and a probability. `#` is a Constant.
_CLASS = "if(greaterOrEqual(score, #), #, #)"
_PROBABILITY = "/(#, +(#, pow(#, max(#, min(#, /(-(#, score), #))))))"
_MOST_DOUBLINGS = rulekit.Odds.most_doublings
_FIXED_CONSTANTS = [1, 1, 2, -_MOST_DOUBLINGS, _MOST_DOUBLINGS]  # the first five of `_PROBABILITY`


def read(model: Element, fields: Fields) -> rulekit.Scorecard:
    require(model, "functionName", "regression")
    if model.find("Characteristics/Characteristic") is None:
        raise InputError("the Scorecard has no Characteristic.")
    target = extension(model, "target")  # only one of classes has it, since its target field is the score
    fields.target = target or fields.target
    then = fields.then
    scoring = [entry for each in model.findall("Characteristics/Characteristic") for entry in _scoring(each)]
    rules = numbered(scoring, lambda entry: Rule(fields.conditions(predicate_of(entry)), then))
    points, base = [_points(entry) for entry in scoring], number(model.get("initialScore", "0"))
    if target is None:
        return rulekit.Scorecard(rules, points, base, str(fields.target))
    cutoff, positive, negative = _constants(model, _CLASS, "prediction")
    if not number(cutoff).is_integer():
        raise InputError(f"the Scorecard's cutoff must be a whole number, not {cutoff}.")
    return rulekit.Scorecard(rules, points, base, target, _odds(model, positive, negative), int(number(cutoff)))


def _scoring(characteristic: Element) -> list[Element]:
    """The Attribute that gives points, if there is one."""
    entries = characteristic.findall("Attribute")
    if len(entries) not in (1, 2) or entries[-1].find("True") is None or _points(entries[-1]) != 0:
        raise InputError(
            f"the Characteristic {characteristic.get('name', '')!r} is not supported: it must have one Attribute "
            "with points, and then one with True and a partialScore of 0."
        )
    return entries[:-1]


def _points(entry: Element) -> float:
    forbid(entry, "ComplexPartialScore")
    return number(attribute(entry, "partialScore"))


def _odds(model: Element, positive: str, negative: str) -> rulekit.Odds:
    """As an engine would work them out. The Extensions only say at which score to quote them."""
    *fixed, even, points_to_double = map(number, _constants(model, _PROBABILITY, f"probability_{positive}"))
    if fixed != _FIXED_CONSTANTS:
        raise InputError("the Scorecard's OutputField for the probability has a formula that is not supported.")
    base_score, base_odds = (number(extension(model, name) or "1") for name in ("baseScore", "baseOdds"))
    quoted = rulekit.Odds((negative, positive), positive, base_score, base_odds, points_to_double)
    if math.isclose(quoted.score_at(0), even, rel_tol=1e-12):
        return quoted
    return rulekit.Odds((negative, positive), positive, even, 1, points_to_double)


def _constants(model: Element, shape: str, name: str) -> list[str]:
    """Those of the output of this name, which must have this shape. A name that was taken ends in underscores."""
    outputs = model.findall("Output/OutputField")
    scores = {output.get("name") for output in outputs if output.get("feature", "predictedValue") == "predictedValue"}
    for output in outputs:
        formula = output.find("Apply")
        is_named = output.get("name", "").rstrip("_").casefold() == name.rstrip("_").casefold()
        if is_named and formula is not None and _shape(formula, scores) == shape:
            return [constant.text or "" for constant in formula.iter("Constant")]
    raise InputError(f"the Scorecard has no OutputField {name!r} with a formula that is supported.")


def _shape(formula: Element, scores: set[str | None]) -> str:
    if formula.tag == "Apply":
        return f"{formula.get('function')}({', '.join(_shape(part, scores) for part in arguments(formula))})"
    if formula.tag == "FieldRef" and formula.get("field") in scores:
        return "score"
    return "#" if formula.tag == "Constant" else formula.tag
