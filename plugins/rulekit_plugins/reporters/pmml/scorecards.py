"""A scorecard as a PMML Scorecard, with a Characteristic for each rule.

It has no reason codes. They rank what moved a score one way, and count a rule that did not fire as a reason, so
they cannot give the reasons of `predict`. The output `rules` does.
"""

from xml.etree.ElementTree import Element, SubElement

import numpy as np

import rulekit
from rulekit_plugins.reporters.pmml.document import Document, label_type
from rulekit_plugins.reporters.pmml.flags import Flags, apply, constant, field

_EXACT_DIGITS = 15  # that a float always holds


def write_scorecard(model: rulekit.Scorecard, document: Document) -> None:
    odds = model.odds
    if odds is None:
        card = document.model("Scorecard", document.target, None)
    else:  # a Scorecard predicts a number, so the class is an output
        scale = {"baseScore": repr(odds.base_score), "baseOdds": repr(odds.base_odds)}
        card = document.model("Scorecard", document.free_name("points"), None, target=document.target, **scale)
    # Whole numbers are written as floats too, since jpmml silently cuts an integer to 32 bits.
    card.attrib |= {"initialScore": repr(float(model.base)), "useReasonCodes": "false"}
    flags = Flags(model, document)
    outputs = _amount_outputs(model, document) if odds is None else _class_outputs(model, odds, document)
    SubElement(card, "Output").extend([*outputs, flags.fired(model.by_weight.tolist())])
    card.append(flags.definitions)
    characteristics = SubElement(card, "Characteristics")
    for position, points in enumerate(model.points.astype(float).tolist()):
        characteristic = SubElement(characteristics, "Characteristic", name=flags.names[position])
        SubElement(characteristic, "Attribute", partialScore=repr(points)).append(flags.predicate(position))
        _add_no_points(characteristic)
    if not len(model):  # the standard wants at least one
        _add_no_points(SubElement(characteristics, "Characteristic"))


def _add_no_points(characteristic: Element) -> None:
    SubElement(SubElement(characteristic, "Attribute", partialScore="0"), "True")


def _amount_outputs(model: rulekit.Scorecard, document: Document) -> list[Element]:
    """Rounding takes away what adding in floats may leave, as in 0.1 + 0.2."""
    largest = abs(model.base) + float(np.abs(model.points).sum())
    if not 0 < model.decimals <= _EXACT_DIGITS or largest >= 10 ** (_EXACT_DIGITS - model.decimals):
        return [document.output(name, "double", "predictedValue") for name in ("prediction", "score")]
    total = document.output("unrounded", "double", "predictedValue", isFinalResult="false")
    units = apply("rint", apply("*", field(total.attrib["name"]), constant(10**model.decimals)))
    prediction = document.output("prediction", "double", apply("/", units, constant(10**model.decimals)))
    return [total, prediction, document.output("score", "double", field(prediction.attrib["name"]))]


def _class_outputs(model: rulekit.Scorecard, odds: rulekit.Odds, document: Document) -> list[Element]:
    score = document.output("score", "double", "predictedValue")
    score_name, data_type = score.attrib["name"], label_type(model.classes)
    passes = apply("greaterOrEqual", field(score_name), constant(str(model.cutoff)))
    label = apply("if", passes, constant(odds.positive, data_type), constant(odds.negative, data_type))
    halvings = apply("/", apply("-", constant(odds.score_at(0)), field(score_name)), constant(odds.points_to_double))
    most = odds.most_doublings
    limited = apply("max", constant(-most), apply("min", constant(most), halvings))
    chance = apply("/", constant(1), apply("+", constant(1), apply("pow", constant(2), limited)))
    positive = document.output(f"probability_{odds.positive}", "double", chance)
    rest = apply("-", constant(1), field(positive.attrib["name"]))
    negative = document.output(f"probability_{odds.negative}", "double", rest)
    return [score, document.output("prediction", data_type, label), positive, negative]
