"""How a model did on its training rows, in plain parts. Reporters draw these without knowing the kind of model."""

import dataclasses

from rulekit.host.overview import alerts, lists, scorecards
from rulekit.host.overview.fit import found_by_class, predicted_classes
from rulekit.host.overview.parts import Overview
from rulekit.model.alerts import AlertSet
from rulekit.model.risk_lists import MeanList, RiskList
from rulekit.model.rulesets import Model, RuleList, RuleSet
from rulekit.model.scorecards import Scorecard
from rulekit.table.table import Table


def overview_of(rules: RuleSet, table: Table) -> Overview | None:
    """`rules` have been counted on `table`. A plain set has none."""
    if not isinstance(rules, Model):
        return None
    table = table.grouped(rules)
    overview = _of_its_kind(rules, table)
    if overview is None or not rules.classes:
        return overview
    predicted = predicted_classes(rules.answers(table), table)
    return dataclasses.replace(overview, found=found_by_class(table.classes, table.labels, predicted, table.weights))


def _of_its_kind(rules: RuleSet, table: Table) -> Overview | None:
    if isinstance(rules, Scorecard):
        return scorecards.of_scorecard(rules, table)
    if isinstance(rules, AlertSet):
        return alerts.of_alerts(rules, table)
    if isinstance(rules, MeanList):
        return lists.of_means(rules, table)
    if isinstance(rules, RiskList):
        return lists.of_rates(rules, table)
    return lists.of_classes(rules, table) if isinstance(rules, RuleList) else None
