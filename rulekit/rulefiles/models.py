"""What each kind of model adds to the rules file, and how it is read back."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rulekit.errors import InputError
from rulekit.model.alerts import AlertSet
from rulekit.model.risk_lists import MeanList, RiskList
from rulekit.model.rulesets import RuleList, RuleSet
from rulekit.model.scorecards import Odds, Scorecard
from rulekit.rulefiles.schema import RulesFile
from rulekit.values import Array

Entries = Sequence[dict[str, Any]]


class Fields(NamedTuple):
    of_rules: dict[str, list[Any]]  # each has a value for each rule
    of_file: dict[str, Any]


def model_fields(rules: RuleSet) -> Fields:
    fields = Fields({}, {})
    if isinstance(rules, Scorecard):
        fields.of_rules["points"] = rules.points.tolist()
        fields.of_file["base"] = rules.base
        if rules.odds is None:
            fields.of_file["numeric"] = True
            fields.of_file.update({} if rules.floor is None else {"floor": rules.floor})
        else:
            scale = {name: getattr(rules.odds, name) for name in ("base_score", "base_odds", "points_to_double")}
            fields.of_file.update(classes=rules.classes, positive=rules.positive, scale=scale, cutoff=rules.cutoff)
    elif isinstance(rules, AlertSet):
        fields.of_file.update(classes=rules.classes, positive=rules.positive, default=rules.default)
        if rules.captured is not None:
            flagged, others = rules.captured.tolist()
            fields.of_file.update(flagged=flagged, default_captured=others, row_weight=rules.row_weight)
    elif isinstance(rules, MeanList):
        *fields.of_rules["value"], fields.of_file["default"] = rules.values.tolist()
        fields.of_file["numeric"] = True
        if rules.captured is not None:
            *fields.of_rules["captured"], fields.of_file["default_captured"] = rules.captured[:, None].tolist()
    elif isinstance(rules, RuleList):
        fields.of_file.update(classes=rules.classes, default=rules.default)
        if rules.captured is not None:
            *fields.of_rules["captured"], fields.of_file["default_captured"] = rules.captured.tolist()
            fields.of_file["row_weight"] = rules.row_weight
        if isinstance(rules, RiskList):
            *fields.of_rules["rates"], fields.of_file["default_rates"] = rules.rates.tolist()
            fields.of_file["positive"] = rules.positive
    return fields


def model_from_fields(rules: RuleSet, file: RulesFile, document: dict[str, Any]) -> RuleSet:
    """`document` has been checked as `file`. Counts are taken from it, so that whole ones stay whole."""
    entries, target = document["rules"], rules.reading.options.target
    captured = [*(entry.get("captured") for entry in entries), document.get("default_captured")]
    if file.decides is None:
        return rules
    if file.decides == "first" and not file.numeric and file.default_rates is None:
        if any("rates" in entry for entry in entries):
            raise InputError('"default_rates" is required where rules have "rates".')
        assert file.default is not None  # the schema has seen to that
        return _with_counts(rules.as_list(file.default, target), file, captured)
    if target is None:
        raise InputError('"target" is required.')
    if file.decides == "sum":
        return _scorecard(rules, file, entries, target)
    assert file.default is not None
    if file.decides == "any":
        assert file.positive is not None
        counts = [document.get("flagged"), document.get("default_captured")]
        return _with_counts(AlertSet(rules, file.positive, file.default, target), file, counts)
    if file.numeric:
        means = MeanList(rules, [*_each(entries, "value"), file.default], target)
        if (rows := _counts(captured, 1, "first")) is not None:
            means.captured = rows[:, 0]
        return means
    rates, classes = [*_each(entries, "rates"), file.default_rates or []], file.classes or ()
    if any(len(line) != len(classes) for line in rates):
        raise InputError('"rates" and "default_rates" need a rate for each of "classes".')
    labels = [*(rule.label for rule in rules), file.default]
    return _with_counts(RiskList(rules, rates, classes, target, file.positive, labels), file, captured)


def _scorecard(rules: RuleSet, file: RulesFile, entries: Entries, target: str) -> Scorecard:
    assert file.base is not None
    odds = None
    if file.scale is not None:
        assert file.positive is not None
        odds = Odds(tuple(file.classes or ()), file.positive, **dict(file.scale))
    return Scorecard(rules, _each(entries, "points"), file.base, target, odds, file.cutoff, file.floor)


def _each(entries: Entries, name: str) -> list[Any]:
    for number, entry in enumerate(entries, 1):
        if entry.get(name) is None:
            raise InputError(f'rule {number}: "{name}" is required.')
    return [entry[name] for entry in entries]


def _with_counts(model: RuleList | AlertSet, file: RulesFile, counts: list[Any]) -> RuleSet:
    if file.classes is not None:
        if any(label not in file.classes for label in model.labels):
            raise InputError('"classes" must list every class that the rules and the default predict.')
    classes = model.classes if file.classes is None else file.classes
    model.take_counts(classes, _counts(counts, len(classes), str(file.decides)), file.row_weight)
    return model


def _counts(counts: list[Any], classes: int, decides: str) -> Array | None:
    if all(row is None for row in counts):
        return None
    for number, row in enumerate(counts, 1):
        if row is None or len(row) != classes:
            where = '"flagged"' if decides == "any" else f'rule {number}: "captured"'
            where = where if number < len(counts) else '"default_captured"'
            raise InputError(f"{where} needs a count for each of the {classes} classes.")
    return np.array(counts)
