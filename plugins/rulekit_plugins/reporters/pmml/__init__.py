"""The reporter `pmml`."""

import re
from collections.abc import Iterator
from typing import ClassVar
from xml.etree.ElementTree import indent, tostring
from xml.sax.saxutils import unescape

import rulekit
from rulekit.helpers import check_periods
from rulekit_plugins.reporters.pmml import rule_sets, scorecards, trees
from rulekit_plugins.reporters.pmml.document import Document

_ESCAPED_CONSTANT = re.compile(r'(?<=<Constant dataType="string">)[^<]*&[^<]*')
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Pmml(rulekit.Reporter):
    """PMML 4.4: a Scorecard; a TreeModel for alerts, rates or means; or a RuleSetModel for a plain list or set."""

    name: ClassVar[str] = "pmml"
    api_version: ClassVar[int] = 2
    suffixes: ClassVar[tuple[str, ...]] = (".pmml",)
    needs_target: ClassVar[bool] = True

    def report(self, run: rulekit.Run) -> str:
        check_periods(run.rules, run.table)
        rules, document = run.rules, Document(run)
        if isinstance(rules, rulekit.Scorecard):
            scorecards.write_scorecard(rules, document)
        elif isinstance(rules, rulekit.AlertSet):
            trees.write_alerts(rules, document)
        elif isinstance(rules, rulekit.RiskList):
            trees.write_rates(rules, document)
        elif isinstance(rules, rulekit.MeanList):
            trees.write_means(rules, document)
        elif isinstance(rules, rulekit.RuleList) or not isinstance(rules, rulekit.Model):
            rule_sets.write_rules(rules, document)
        else:
            raise rulekit.InputError(f"there is no PMML for a {type(rules).__name__}.")
        indent(document.root)
        text = tostring(document.root, encoding="unicode").replace("\r", "&#13;")  # a bare one reads as a line feed
        text = _ESCAPED_CONSTANT.sub(_in_one_piece, text)
        if found := _NOT_XML.search(text):
            raise rulekit.InputError(f"XML cannot hold the character {found[0]!r}, which a name or value contains.")
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _in_one_piece(escaped: re.Match[str]) -> str:
    """pypmml keeps only the last piece of a Constant, so it would read &gt;50K as 50K."""
    text = unescape(escaped[0])
    return escaped[0] if "]]>" in text or "&#13;" in escaped[0] else f"<![CDATA[{text}]]>"


@rulekit.hookimpl
def rulekit_reporters() -> Iterator[type[rulekit.Reporter]]:
    yield Pmml
