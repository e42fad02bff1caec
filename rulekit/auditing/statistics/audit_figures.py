"""All that an audit found, as numbers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rulekit.auditing.batch.groups import Groups
from rulekit.auditing.batch.outcome import Outcome
from rulekit.auditing.counting.audit_counts import AuditCounts
from rulekit.auditing.counting.levels import predictions_at
from rulekit.auditing.statistics import audit_tables
from rulekit.auditing.statistics.baseline import baseline_of, training_scores
from rulekit.auditing.statistics.changes import Change
from rulekit.auditing.statistics.drift import find_drift, stability
from rulekit.auditing.statistics.positive import positive_class
from rulekit.auditing.statistics.present import Present
from rulekit.model.rulesets import Model, RuleSet
from rulekit.values import Value


@dataclass(frozen=True, eq=False, repr=False)
class AuditFigures:
    """Rows are counted by weight. Whatever cannot be known is NaN, and a table that does not apply is empty."""

    rows: float
    labelled_rows: float
    training_rows: float
    positive: Value | None
    stability_index: float
    drift: list[Change]
    scores: pd.DataFrame
    classes: pd.DataFrame
    rules: pd.DataFrame
    columns: pd.DataFrame
    bands: pd.DataFrame
    groups: pd.DataFrame
    rules_by_group: pd.DataFrame

    @property
    def drifted(self) -> bool | None:
        """None if the rules hold no training figures to compare with."""
        return None if np.isnan(self.training_rows) else bool(self.drift)


def audit_figures(
    rules: RuleSet, counts: AuditCounts, outcome: Outcome, groups: Groups | None, named_positive: Value | None
) -> AuditFigures:
    now = Present(rules, counts, outcome)
    before = baseline_of(rules, now.row_weight)
    seen = np.nan_to_num(now.class_shares.value)
    if not now.labelled and isinstance(rules, Model) and rules.classes:
        seen = np.bincount(predictions_at(rules, now.levels["level"].to_numpy()), now.levels["rows"], len(seen))
    positive = positive_class([rules], outcome, named_positive, seen)
    drift = find_drift(before, now) if before else []
    trained = training_scores(rules, positive) if isinstance(rules, Model) else {}
    by_group, rules_by_group = audit_tables.group_tables(before, now, positive, groups)
    return AuditFigures(
        rows=now.rows,
        labelled_rows=now.labelled,
        training_rows=before.rows if before else np.nan,
        positive=None if positive is None else outcome.classes[positive],
        stability_index=stability(before, now) if before else np.nan,
        drift=drift,
        scores=now.scores(positive).join(pd.Series(trained, name="training", dtype=float)),
        classes=audit_tables.class_table(before, now),
        rules=audit_tables.rule_table(before, now, positive, drift),
        columns=audit_tables.column_table(before, now, drift),
        bands=audit_tables.band_table(before, now),
        groups=by_group,
        rules_by_group=rules_by_group,
    )
