"""Lists of rates or means, and alert sets, as a TreeModel of one level: the first Node that fits decides.

A RuleSetModel has no standard way to give the probability of every class, or a number.
"""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement

import rulekit
from rulekit_plugins.reporters.pmml.document import Document, label_type, text_of
from rulekit_plugins.reporters.pmml.flags import Flags
from rulekit_plugins.reporters.pmml.predicates import predicate


def write_means(model: rulekit.MeanList, document: Document) -> None:
    tree = document.model("TreeModel", document.target, None)
    outputs = [document.output("prediction", "double", "predictedValue"), document.output("rule", "string", "entityId")]
    SubElement(tree, "Output").extend(outputs)
    _add_nodes(tree, [predicate(rule, document, with_originals=True) for rule in model], model.values.tolist())


def write_rates(model: rulekit.RiskList, document: Document) -> None:
    extensions = {} if model.positive is None else {"positive": text_of(model.positive)}
    tree = document.model("TreeModel", document.target, model.classes, **extensions)
    _add_outputs(tree, document.output("rule", "string", "entityId"), model.classes, document)
    nodes = _add_nodes(tree, [predicate(rule, document, with_originals=True) for rule in model], model.labels)
    for node, rates in zip(nodes, model.rates.tolist(), strict=True):
        _add_rates(node, model.classes, rates)


def write_alerts(model: rulekit.AlertSet, document: Document) -> None:
    positive, default = model.labels
    tree = document.model("TreeModel", document.target, model.classes, flags=text_of(positive))
    flags, positions = Flags(model, document), range(len(model))
    _add_outputs(tree, flags.fired(positions), model.classes, document)
    tree.append(flags.definitions)
    nodes = _add_nodes(tree, [flags.predicate(at) for at in positions], [positive] * len(model) + [default])
    flagged, other = model.probabilities.tolist()
    for node in nodes:
        _add_rates(node, model.classes, other if node is nodes[-1] else flagged)


def _add_outputs(tree: Element, reasons: Element, classes: Sequence[rulekit.Value], document: Document) -> None:
    output = SubElement(tree, "Output")
    output.extend([document.output("prediction", label_type(classes), "predictedValue"), reasons])
    for label in classes:
        output.append(document.output(f"probability_{label}", "double", "probability", value=text_of(label)))


def _add_nodes(tree: Element, tests: Sequence[Element], scores: Sequence[rulekit.Value]) -> list[Element]:
    """A Node for each test, and a last one for the default."""
    tree.set("missingValueStrategy", "none")  # a test of a missing cell fails, and the next Node is tried
    root = SubElement(tree, "Node", id="all")
    SubElement(root, "True")
    names = [*map(str, range(1, len(tests) + 1)), "default"]
    for name, test, score in zip(names, [*tests, Element("True")], scores, strict=True):
        SubElement(root, "Node", id=name, score=text_of(score)).append(test)
    return root.findall("Node")


def _add_rates(node: Element, classes: Sequence[rulekit.Value], rates: Sequence[float]) -> None:
    """The counts are the rates too, so that an engine that goes by counts gives the same answer."""
    for label, rate in zip(classes, rates, strict=True):
        SubElement(node, "ScoreDistribution", value=text_of(label), recordCount=repr(rate), probability=repr(rate))
