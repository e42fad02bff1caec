"""What qualifies an audit or a comparison."""

from collections.abc import Iterator, Sequence

from rulekit.auditing.batch.reader import Batch
from rulekit.auditing.counting.levels import score_step
from rulekit.errors import InputError, did_you_mean, plural
from rulekit.host.overview.fit import percent
from rulekit.model.rulesets import Model, RuleSet
from rulekit.values import Array


def label_notes(
    rule_sets: Sequence[RuleSet], batch: Batch, rows: float, labelled: float, class_rows: Array
) -> Iterator[str]:
    """On blank labels, and on those that the rules never met. With no other, the column is not what they predict."""
    outcome, name = batch.outcome, batch.columns.get("target")
    if name is not None and labelled < rows * (1 - 1e-12):
        rest = " Rates and scores are of the others." if labelled else ""
        yield f"{name!r} is blank in {plural(rows - labelled, 'row')} of {plural(rows, 'row')}.{rest}"
    strange = class_rows[outcome.known :]
    names_all = outcome.known > 1 and any(isinstance(rules, Model) or rules.measures for rules in rule_sets)
    if names_all and strange.any():
        label = outcome.classes[outcome.known + int(strange.argmax())]
        if not class_rows[: outcome.known].any():
            hint = did_you_mean(label, outcome.classes[: outcome.known])
            raise InputError(f"The rules know no class of {name!r} in these rows, such as {label!r}.{hint}")
        share = percent(strange.sum() / class_rows.sum())
        yield f"{share} of the labelled rows have a class that the rules do not know, such as {label!r}."


def step_notes(rule_sets: Sequence[RuleSet]) -> Iterator[str]:
    if (step := max(score_step(rules) if isinstance(rules, Model) else 1 for rules in rule_sets)) > 1:
        yield (
            f"A scorecard here can have so many different scores that they are tallied in steps of {step:,}. "
            "So AUC, average precision and log loss are close, and not exact. All counts are exact."
        )
