"""What qualifies an audit or a comparison."""

from collections.abc import Iterator, Sequence

import pandas as pd

from rulekit.auditing.batch.reader import Batch
from rulekit.auditing.counting.comparison_counts import SIDES
from rulekit.auditing.counting.levels import score_step
from rulekit.auditing.statistics.column_drift import LARGE_SHARE_OF_CELLS
from rulekit.auditing.wording.words import share
from rulekit.errors import InputError, did_you_mean, listed, plural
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
        labels = [outcome.classes[outcome.known + place] for place in (-strange).argsort() if strange[place]]
        if not class_rows[: outcome.known].any():
            hint = did_you_mean(labels[0], outcome.classes[: outcome.known])
            raise InputError(f"The rules know no class of {name!r} in these rows, such as {labels[0]!r}.{hint}")
        some = share(strange.sum() / class_rows.sum())
        yield f"{some} of the labelled rows have a class that the rules do not know: {listed(map(repr, labels))}."


def unfamiliar_notes(rule_sets: Sequence[RuleSet], unfamiliar: pd.DataFrame, rows: float) -> Iterator[str]:
    """A few such cells are usual, so only columns with as many as an audit would call large are named."""
    tested = dict(zip(SIDES, (rules.tested for rules in rule_sets), strict=True))
    for side, name, cells in unfamiliar.reset_index().itertuples(index=False):
        reading = tested[side][name]
        if cells >= (LARGE_SHARE_OF_CELLS + reading.rare_share) * rows:
            unlike = "rare or absent in what" if reading.rare_share else "unlike any that"
            yield f"In {name!r}, {share(cells / rows)} of cells are {unlike} the {side} rules were trained on."


def step_notes(rule_sets: Sequence[RuleSet]) -> Iterator[str]:
    if (step := max(score_step(rules) if isinstance(rules, Model) else 1 for rules in rule_sets)) > 1:
        yield (
            f"A scorecard here can have so many different scores that they are tallied in steps of {step:,}. "
            "So AUC, average precision and log loss are close, and not exact. All counts are exact."
        )
