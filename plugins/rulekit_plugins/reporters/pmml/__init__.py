"""The reporter `pmml`. PMML has a fixed form for each way of deciding, so it holds only the bundled kinds of model."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar
from xml.etree.ElementTree import Element, SubElement, indent, tostring
from xml.sax.saxutils import unescape

import numpy as np

import rulekit
from rulekit.deciding import Addends
from rulekit.helpers import check_periods, format_conditions
from rulekit_plugins.reporters.pmml.document import PmmlDocument
from rulekit_plugins.reporters.pmml.elements import apply, constant, field, label_type, text_of
from rulekit_plugins.reporters.pmml.predicates import Flags, predicate

_ESCAPED_CONSTANT = re.compile(r'(?<=<Constant dataType="string">)[^<]*&[^<]*')
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

_NO_RULE = "no rule"

_EXACT_DIGITS = 15  # that a float always holds


class Pmml(rulekit.Reporter):
    """PMML 4.4: a Scorecard; a TreeModel for alerts, rates or means; or a RuleSetModel for a plain list or set."""

    name: ClassVar[str] = "pmml"
    api_version: ClassVar[int] = 3
    suffixes: ClassVar[tuple[str, ...]] = (".pmml",)
    needs_target: ClassVar[bool] = True

    def report(self, run: rulekit.Run) -> str:
        check_periods(run.rules, run.table)
        write = _form_of(run.rules)
        document = PmmlDocument(run)
        write(run.rules, document)
        indent(document.root)
        text = tostring(document.root, encoding="unicode").replace("\r", "&#13;")  # a bare one reads as a line feed
        text = _ESCAPED_CONSTANT.sub(_in_one_piece, text)
        if found := _NOT_XML.search(text):
            raise rulekit.InputError(f"XML cannot hold the character {found[0]!r}, which a name or value contains.")
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _form_of(rules: rulekit.RuleSet) -> Callable[[Any, PmmlDocument], None]:
    """A plugin's kind that extends a bundled one is refused too, since it would read back as that one."""
    if not isinstance(rules, rulekit.Model):
        return _write_rules
    rules.check_faithful()
    forms: dict[type, Callable[[Any, PmmlDocument], None]] = {
        rulekit.RuleList: _write_rules,
        rulekit.RiskList: _write_rates,
        rulekit.MeanList: _write_means,
        rulekit.AlertSet: _write_alerts,
        rulekit.Scorecard: _write_scorecard,
        rulekit.Policy: _write_policy,
    }
    entry = rules.announced()
    if entry is None or entry.component not in forms:
        raise rulekit.InputError(f"PMML has no form for the kind of model {rules.name!r}. Use sql or onnx.")
    return forms[entry.component]


def _in_one_piece(escaped: re.Match[str]) -> str:
    """pypmml keeps only the last piece of a Constant, so it would read &gt;50K as 50K."""
    text = unescape(escaped[0])
    return escaped[0] if "]]>" in text or "&#13;" in escaped[0] else f"<![CDATA[{text}]]>"


def _write_rules(rules: rulekit.RuleSet, document: PmmlDocument) -> None:
    """A RuleSetModel. In a list the first rule that fits decides; in a set, the most confident."""
    table = document.table
    if table.numbers is None:
        table.class_indices(rules)  # refuses rules that predict anything else
        scores = [text_of(rule.label) for rule in rules]
        extensions = {} if rules.ordered else {"rules": "set"}
        model = document.model("RuleSetModel", document.target, table.classes, **extensions)
        default = rules.default if isinstance(rules, rulekit.RuleList) else _commonest_uncovered(rules, table)
        model.append(_rule_set(rules, scores, text_of(default), document))
    else:  # a rule about a number predicts no amount, so its whole THEN stands as a class
        scores = [format_conditions(rule.then) for rule in rules]
        classes = sorted({*scores, _NO_RULE})
        model = document.model("RuleSetModel", document.free_name("then"), classes, scores="conditions")
        model.append(_rule_set(rules, scores, _NO_RULE, document))


def _commonest_uncovered(rules: rulekit.RuleSet, table: rulekit.Table) -> rulekit.Value:
    """A set has no default, but without one an engine fails on a row that no rule covers."""
    uncovered = table.coverage(rules).captured()[-1]
    return table.classes[int((uncovered if uncovered.any() else table.class_totals).argmax())]


def _rule_set(rules: rulekit.RuleSet, scores: list[str], default: str, document: PmmlDocument) -> Element:
    confidence = [*rules.measures["confidence"].tolist(), 0]
    if isinstance(rules, rulekit.RuleList):
        confidence = rules.probabilities[np.arange(len(rules) + 1), rules.label_ids].tolist()
    body = Element("RuleSet", defaultScore=default, defaultConfidence=repr(confidence[-1]))
    SubElement(body, "RuleSelectionMethod", criterion="firstHit" if rules.ordered else "weightedMax")
    for position, (rule, name) in enumerate(zip(rules, rules.rule_names, strict=True)):
        entry = SubElement(body, "SimpleRule", id=name, score=scores[position], confidence=repr(confidence[position]))
        if not rules.ordered:
            entry.set("weight", repr(confidence[position]))
        entry.append(predicate(rule.conditions, document, with_originals=document.table.numbers is not None))
    return body


def _write_means(model: rulekit.MeanList, document: PmmlDocument) -> None:
    tree = document.model("TreeModel", document.target, None)
    outputs = [document.output("prediction", "double", "predictedValue"), document.output("rule", "string", "entityId")]
    SubElement(tree, "Output").extend(outputs)
    _add_nodes(tree, model, _predicates(model, document), model.values.tolist())


def _write_rates(model: rulekit.RiskList, document: PmmlDocument) -> None:
    extensions = {} if model.positive is None else {"positive": text_of(model.positive)}
    tree = document.model("TreeModel", document.target, model.classes, **extensions)
    _add_outputs(tree, document.output("rule", "string", "entityId"), model.classes, document)
    nodes = _add_nodes(tree, model, _predicates(model, document), model.labels)
    for node, rates in zip(nodes, model.rates.tolist(), strict=True):
        _add_rates(node, model.classes, rates)


def _write_alerts(model: rulekit.AlertSet, document: PmmlDocument) -> None:
    positive, default = model.labels
    tree = document.model("TreeModel", document.target, model.classes, flags=text_of(positive))
    flags, positions = Flags(model, document), range(len(model))
    _add_outputs(tree, flags.fired(positions), model.classes, document)
    tree.append(flags.definitions)
    nodes = _add_nodes(tree, model, [flags.predicate(at) for at in positions], [positive] * len(model) + [default])
    flagged, other = model.probabilities.tolist()
    for node in nodes:
        _add_rates(node, model.classes, other if node is nodes[-1] else flagged)


def _write_policy(policy: rulekit.Policy, document: PmmlDocument) -> None:
    """A Node must have a score, and a rule may have no action. So the tree gives a line, which the outputs look up."""
    lines = range(1, len(policy) + 2)
    tree = document.model("TreeModel", document.free_name("line"), lines)
    line = document.output("decided_by", "integer", "predictedValue", isFinalResult="false")
    outputs = SubElement(tree, "Output")
    outputs.append(line)
    by_line, _ = policy.combine.cases(document.table.coverage(policy))
    for name, answers in policy.answers_by(by_line).items():
        given = {number: cell for number, cell in zip(lines, answers.tolist(), strict=True) if cell is not None}
        outputs.append(document.output(name, label_type(list(given.values())), _looked_up(line.attrib["name"], given)))
    _add_nodes(tree, policy, _predicates(policy, document), lines)


def _looked_up(name: str, values: Mapping[int, rulekit.Value]) -> Element:
    """By the cell of a field. One that `values` lacks gives a missing value."""
    mapping = Element("MapValues", outputColumn="output", dataType=label_type(list(values.values())))
    SubElement(mapping, "FieldColumnPair", field=name, column="input")
    table = SubElement(mapping, "InlineTable")
    for key, value in (values or {0: ""}).items():  # a table needs a row, and no line is 0
        row = SubElement(table, "row")
        SubElement(row, "input").text, SubElement(row, "output").text = str(key), text_of(value)
    return mapping


def _predicates(model: rulekit.Model, document: PmmlDocument) -> list[Element]:
    return [predicate(rule.conditions, document, with_originals=True) for rule in model]


def _add_outputs(tree: Element, reasons: Element, classes: Sequence[rulekit.Value], document: PmmlDocument) -> None:
    output = SubElement(tree, "Output")
    output.extend([document.output("prediction", label_type(classes), "predictedValue"), reasons])
    for label in classes:
        output.append(document.output(f"probability_{label}", "double", "probability", value=text_of(label)))


def _add_nodes(
    tree: Element, model: rulekit.Model, tests: Sequence[Element], scores: Sequence[rulekit.Value]
) -> list[Element]:
    """A TreeModel of one level, in which the first Node that fits decides: one for each test, and then the default.

    A RuleSetModel has no standard way to give the probability of every class, or a number.
    """
    tree.set("missingValueStrategy", "none")  # a test of a missing cell fails, and the next Node is tried
    names, everything = [*model.rule_names, model.default_name], "all"
    while everything in names:  # no two Nodes may share an id
        everything += "_"
    root = SubElement(tree, "Node", id=everything)
    SubElement(root, "True")
    for name, test, score in zip(names, [*tests, Element("True")], scores, strict=True):
        SubElement(root, "Node", id=name, score=text_of(score)).append(test)
    return root.findall("Node")


def _add_rates(node: Element, classes: Sequence[rulekit.Value], rates: Sequence[float]) -> None:
    """The counts are the rates too, so that an engine that goes by counts gives the same answer."""
    for label, rate in zip(classes, rates, strict=True):
        SubElement(node, "ScoreDistribution", value=text_of(label), recordCount=repr(rate), probability=repr(rate))


def _write_scorecard(model: rulekit.Scorecard, document: PmmlDocument) -> None:
    """A Scorecard, with a Characteristic for each rule.

    It has no reason codes. They rank what moved a score one way, and count a rule that did not fire as a reason, so
    they cannot give the reasons of `predict`. The output `rules` does.
    """
    odds = model.odds
    if odds is None:
        card = document.model("Scorecard", document.target, None)
    else:  # a Scorecard predicts a number, so the class is an output
        scale = {"baseScore": repr(odds.base_score), "baseOdds": repr(odds.base_odds)}
        card = document.model("Scorecard", document.free_name("points"), None, target=document.target, **scale)
    # Whole numbers are written as floats too, since jpmml silently cuts an integer to 32 bits.
    card.attrib |= {"initialScore": repr(float(model.base)), "useReasonCodes": "false"}
    flags = Flags(model, document)
    outputs = _amount_outputs(model, flags, document) if odds is None else _class_outputs(model, odds, document)
    SubElement(card, "Output").extend([*outputs, flags.fired(model.by_weight.tolist())])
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
    return [score, document.output("prediction", data_type, label), positive, negative]


@rulekit.hookimpl
def rulekit_reporters() -> Iterator[type[rulekit.Reporter]]:
    yield Pmml
