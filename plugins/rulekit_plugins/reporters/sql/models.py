"""An expression for each column that `predict` gives, in its order."""

from collections.abc import Iterable, Sequence
from typing import Any

import rulekit
from rulekit.helpers import FirstMatch
from rulekit_plugins.reporters.sql import scores
from rulekit_plugins.reporters.sql.writer import Lines, Writer, number_texts, wrapped


def expressions(model: rulekit.Model, tests: Sequence[str], writer: Writer) -> dict[str, Lines]:
    """`tests` has the IF of each rule."""
    if isinstance(model, FirstMatch):
        return _list(model, tests, writer)
    if isinstance(model, rulekit.AlertSet):
        return _alerts(model, tests, writer)
    if isinstance(model, rulekit.Scorecard):
        return _scorecard(model, tests, writer)
    raise rulekit.InputError(f"there is no SQL for a {type(model).__name__}.")


def _list(model: FirstMatch, tests: Sequence[str], writer: Writer) -> dict[str, Lines]:
    outcomes = model.outcomes()
    columns = {name: _choice(tests, outcomes[name].tolist(), writer) for name in outcomes.columns}
    if type(model) is rulekit.RuleList:  # its classes are never cast
        columns["prediction"] = _case(tests, [writer.literal(label) for label in model.labels])
    return columns


def _alerts(model: rulekit.AlertSet, tests: Sequence[str], writer: Writer) -> dict[str, Lines]:
    def either(flagged: Any, other: Any) -> Lines:
        return _choice(tests, [flagged] * len(tests) + [other], writer)

    columns = {"prediction": either(*model.labels), "rules": _fired(tests, range(len(tests)), writer)}
    for label, shares in zip(model.classes, model.probabilities.T.tolist(), strict=True):
        columns[f"probability_{label}"] = either(*shares)
    return columns


def _scorecard(model: rulekit.Scorecard, tests: Sequence[str], writer: Writer) -> dict[str, Lines]:
    reasons, odds = _fired(tests, model.by_weight.tolist(), writer), model.odds
    if odds is None:
        amount = scores.amount(model, tests, writer)
        return {"prediction": amount, "score": amount, "rules": reasons}
    score, chance = scores.total(model, tests, writer), scores.probability(model, odds, tests, writer)
    passes = "\n  ".join(score) + f" >= {model.cutoff}"
    columns = {"prediction": _choice([passes], [odds.positive, odds.negative], writer), "score": score}
    columns["rules"] = reasons
    for label in model.classes:
        columns[f"probability_{label}"] = chance if label == odds.positive else wrapped("1 - ", chance, "")
    return columns


def _choice(tests: Sequence[str], values: Sequence[Any], writer: Writer) -> Lines:
    """The value of the first test that holds, or else the last value. Fractions come out as floats, not DECIMALs."""
    kinds = {type(value) for value in values}
    if float in kinds and kinds <= {int, float}:
        return writer.cast(_case(tests, number_texts(values)), "double")
    return _case(tests, [writer.literal(value) for value in values])


def _case(tests: Sequence[str], results: Sequence[str]) -> Lines:
    *thens, default = results
    cases = [f"  WHEN {test} THEN {then}" for test, then in zip(tests, thens, strict=True)]
    return ["CASE", *(cases or [f"  WHEN 1 = 0 THEN {default}"]), f"  ELSE {default}", "END"]


def _fired(tests: Sequence[str], order: Iterable[int], writer: Writer) -> Lines:
    """The numbers of the rules that cover a row, between spaces."""
    parts = [f"CASE WHEN {tests[position]} THEN '{position + 1} ' ELSE '' END" for position in order]
    return wrapped("RTRIM(", writer.concatenation(["''", *parts]), ")") if parts else ["''"]
