"""The reporter `pmml`. PMML has a fixed form for each way of deciding, so it holds only the bundled kinds of model."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar
from xml.etree.ElementTree import Element, SubElement, indent, tostring
from xml.sax.saxutils import unescape

import numpy as np

import rulekit
from rulekit.helpers import ReasonsReporter, check_periods, format_conditions
from rulekit_plugins.reporters.pmml.cards import write_class_scorecard, write_scorecard
from rulekit_plugins.reporters.pmml.document import PmmlDocument
from rulekit_plugins.reporters.pmml.elements import label_type, looked_up, text_of
from rulekit_plugins.reporters.pmml.predicates import Flags, predicate

_ESCAPED_CONSTANT = re.compile(r'(?<=<Constant dataType="string">)[^<]*&[^<]*')
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

_NO_RULE = "no rule"


class Pmml(ReasonsReporter):
    """PMML 4.4: a Scorecard; a TreeModel for alerts, rates or means; or a RuleSetModel for a plain list or set.

    A scorecard has four reason codes by default. One of many classes is a RegressionModel.
    """

    name: ClassVar[str] = "pmml"
    api_version: ClassVar[int] = 3
    suffixes: ClassVar[tuple[str, ...]] = (".pmml",)
    needs_target: ClassVar[bool] = True

    def report(self, run: rulekit.Run) -> str:
        check_periods(run.rules, run.table)
        write = _form_of(run.rules)
        document = PmmlDocument(run)
        write(self.with_reasons(run.rules, by_default=True), document)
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
        rulekit.Scorecard: write_scorecard,
        rulekit.ClassScorecard: write_class_scorecard,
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
    extensions |= {} if model.refer is None else {"refer": repr(model.refer)}
    tree = document.model("TreeModel", document.target, model.classes, **extensions)
    rule = document.output("rule", "string", "entityId")
    output = _add_outputs(tree, rule, model.classes, document)
    by_line, _ = model.combine.cases(document.table.coverage(model))
    if (decisions := model.answers_by(by_line).get("decision")) is not None:
        by_name = dict(zip([*model.rule_names, model.default_name], decisions.tolist(), strict=True))
        output.append(document.output("decision", "string", looked_up(rule.attrib["name"], by_name)))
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
        outputs.append(document.output(name, label_type(list(given.values())), looked_up(line.attrib["name"], given)))
    _add_nodes(tree, policy, _predicates(policy, document), lines)


def _predicates(model: rulekit.Model, document: PmmlDocument) -> list[Element]:
    return [predicate(rule.conditions, document, with_originals=True) for rule in model]


def _add_outputs(tree: Element, reasons: Element, classes: Sequence[rulekit.Value], document: PmmlDocument) -> Element:
    output = SubElement(tree, "Output")
    output.extend([document.output("prediction", label_type(classes), "predictedValue"), reasons])
    for label in classes:
        output.append(document.output(f"probability_{label}", "double", "probability", value=text_of(label)))
    return output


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


@rulekit.hookimpl
def rulekit_reporters() -> Iterator[type[rulekit.Reporter]]:
    yield Pmml
