"""Scorecards in PMML."""

import copy
import math
from xml.etree.ElementTree import Element, SubElement

import rulekit
from rulekit.deciding import REFER, Addends
from rulekit_plugins.reporters.pmml.document import PmmlDocument
from rulekit_plugins.reporters.pmml.elements import apply, constant, field, label_type, looked_up, text_of
from rulekit_plugins.reporters.pmml.operations import PmmlOperations
from rulekit_plugins.reporters.pmml.predicates import Flags

_EXACT_DIGITS = 15  # that a float always holds


def write_scorecard(model: rulekit.Scorecard, document: PmmlDocument) -> None:
    """A Scorecard, with a Characteristic for each rule."""
    odds = model.odds
    if odds is None:
        card = document.model("Scorecard", document.target, None)
    else:  # a Scorecard predicts a number, so the class is an output
        scale = {"baseScore": repr(odds.base_score), "baseOdds": repr(odds.base_odds)}
        scale |= {} if model.refer is None else {"refer": str(model.refer)}
        scale |= {} if model.adverse in (None, odds.positive) else {"adverse": text_of(odds.negative)}
        card = document.model("Scorecard", document.free_name("points"), None, target=document.target, **scale)
    # Whole numbers are written as floats too, since jpmml silently cuts an integer to 32 bits.
    card.attrib |= {"initialScore": repr(float(model.base)), "useReasonCodes": "false"}
    flags = Flags(model, document)
    outputs = _amount_outputs(model, flags, document) if odds is None else _class_outputs(model, odds, document)
    output = SubElement(card, "Output")
    output.extend([*outputs, flags.fired(model.by_weight.tolist())])
    if model.floor is not None:
        SubElement(SubElement(card, "Targets"), "Target", field=document.target, min=repr(model.floor))
    card.append(flags.definitions)
    characteristics = SubElement(card, "Characteristics")
    for position, points in enumerate(model.points.astype(float).tolist()):
        characteristic = SubElement(characteristics, "Characteristic", name=flags.names[position])
        SubElement(characteristic, "Attribute", partialScore=repr(points)).append(flags.predicate(position))
        _add_no_points(characteristic)
    if not len(model):  # the standard wants at least one
        _add_no_points(SubElement(characteristics, "Characteristic"))
    if model.adverse_reasons is not None and model.adverse_reasons.reasons:
        _add_reason_codes(model, card, list(characteristics), output, document)


def _add_reason_codes(
    model: rulekit.Scorecard, card: Element, characteristics: list[Element], output: Element, document: PmmlDocument
) -> None:
    """An engine adds up the shortfalls of the Characteristics that share a code, and ranks the sums.

    So the first of each code has the baseline of them all. That is moved a trifle the adverse way, and further for each
    later code. Then a row that has the best gets no reason, and ties break as in `predict`, whatever the engine.
    """
    given = model.adverse_reasons
    assert given is not None
    card.attrib |= {"useReasonCodes": "true", "reasonCodeAlgorithm": "pointsBelow" if given.unit < 0 else "pointsAbove"}
    document.annotate(given.explanation)
    codes = {reason.wording.code or reason.wording.text: reason for reason in given.reasons}
    for characteristic, points in zip(characteristics, model.points.tolist(), strict=True):
        # This stands only for a rule with no conditions, which always fires and so never falls short.
        characteristic.attrib |= {"reasonCode": next(iter(codes)), "baselineScore": repr(float(points))}
    trifle = 0.1 ** (len(str(len(codes))) + 1)
    for place, (code, reason) in enumerate(codes.items(), 1):
        first, *others = (position for block in reason.blocks for position in block.positions)
        totals = (block.real_patterns @ model.points[block.positions] for block in reason.blocks)
        best = sum(map(max if given.unit < 0 else min, totals)) + place * trifle * given.unit
        characteristics[first].attrib |= {"reasonCode": code, "baselineScore": f"{best:.15g}"}
        for position in others:
            characteristics[position].attrib |= {"reasonCode": code, "baselineScore": "0"}
    texts = {code: reason.wording.text for code, reason in codes.items()}
    earlier = None
    for rank in range(1, given.count + 1):
        name = f"reason_code_{rank}" if given.has_codes else f"reason_{rank}"
        if earlier is None:
            output.append(code_field := document.output(name, "string", "reasonCode", rank="1"))
            earlier = code_field.attrib["name"]
        else:  # pypmml repeats a row's last reason where it should give none
            ranked = document.output(f"ranked_{rank}", "string", "reasonCode", rank=str(rank), isFinalResult="false")
            own = ranked.attrib["name"]
            if_new = apply("if", apply("notEqual", field(own), field(earlier)), field(own))
            if_any = apply("if", apply("isNotMissing", field(own)), if_new)
            output.extend([ranked, code_field := document.output(name, "string", if_any)])
            earlier = own
        if given.has_codes:
            output.append(document.output(f"reason_{rank}", "string", looked_up(code_field.attrib["name"], texts)))


def write_class_scorecard(model: rulekit.ClassScorecard, document: PmmlDocument) -> None:
    """A Scorecard has one score, so this is a RegressionModel on the classes' scores. Its outputs are `predict`'s."""
    regression = document.model("RegressionModel", document.target, model.classes)
    regression.set("normalizationMethod", "softmax")
    flags = Flags(model, document)
    columns = model.answers_by(PmmlOperations(flags, document))
    outputs = (document.output(name, each.data_type, each.cell) for name, each in columns.items())
    SubElement(regression, "Output").extend(list(outputs))
    regression.append(flags.definitions)
    if model.adverse_reasons is not None:
        document.annotate(model.adverse_reasons.explanation)
    unit = math.log(2) / model.points_to_double
    for label in model.classes:
        table = SubElement(regression, "RegressionTable", intercept="0", targetCategory=text_of(label))
        SubElement(table, "NumericPredictor", name=columns[f"score_{label}"].name, coefficient=repr(unit))


def _add_no_points(characteristic: Element) -> None:
    SubElement(SubElement(characteristic, "Attribute", partialScore="0"), "True")


def _amount_outputs(model: rulekit.Scorecard, flags: Flags, document: PmmlDocument) -> list[Element]:
    """With a floor, the engine's own result is raised to it. So `score` must add the points up again."""
    decimals = _safe_decimals(model)
    if decimals:
        total = document.output("unrounded", "double", "predictedValue", isFinalResult="false")
        outputs = [total, document.output("prediction", "double", _rounded(field(total.attrib["name"]), decimals))]
    else:
        outputs = [document.output("prediction", "double", "predictedValue")]
    if model.floor is None:
        score = field(outputs[-1].attrib["name"]) if decimals else "predictedValue"
    else:
        rules = zip(flags.names, model.points.tolist(), strict=True)
        terms = [apply("if", field(name), constant(points), constant(0)) for name, points in rules]
        added = apply("sum", constant(model.base), *terms) if terms else constant(model.base)
        score = _rounded(added, decimals) if decimals else added
    return [*outputs, document.output("score", "double", score)]


def _safe_decimals(model: rulekit.Scorecard) -> int:
    """Those to round to, or 0 if there are none or a float could not hold them all."""
    amounts = [model.base, *model.points.tolist(), model.floor or 0.0]
    decimals = Addends(amounts[0], tuple(amounts[1:])).decimals
    return decimals if decimals <= _EXACT_DIGITS and sum(map(abs, amounts)) < 10 ** (_EXACT_DIGITS - decimals) else 0


def _rounded(amount: Element, decimals: int) -> Element:
    """Rounding takes away what adding in floats may leave, as in 0.1 + 0.2."""
    return apply("/", apply("rint", apply("*", amount, constant(10**decimals))), constant(10**decimals))


def _class_outputs(model: rulekit.Scorecard, odds: rulekit.Odds, document: PmmlDocument) -> list[Element]:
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
    outputs = [score, document.output("prediction", data_type, label), positive, negative]
    if model.refer is not None:
        flagged, referred, passed = (constant(str(each), "string") for each in (odds.positive, REFER, odds.negative))
        below = apply("if", apply("greaterOrEqual", field(score_name), constant(str(model.refer))), referred, passed)
        outputs.append(document.output("decision", "string", apply("if", copy.deepcopy(passes), flagged, below)))
    return outputs
