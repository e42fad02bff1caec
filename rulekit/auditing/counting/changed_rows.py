"""The rows whose answer changes, each as a line for a file."""

from typing import Any

import numpy as np
import pandas as pd

from rulekit.auditing.batch.piece import Piece
from rulekit.auditing.counting.changes import NOTHING, Changes, Side, thens_of
from rulekit.model.outcomes import label_column
from rulekit.model.rulesets import Model, RuleSet
from rulekit.rules.condition import format_conditions
from rulekit.values import Value


def rule_names(rules: RuleSet) -> list[int | str]:
    """For each position in a `Side`. The last stands for no rule."""
    return [*range(1, len(rules) + 1), "default" if rules.ordered else "none"]


def changed_rows(old: RuleSet, new: RuleSet, piece: Piece, changes: Changes, classes: list[Value]) -> pd.DataFrame:
    """What rulekit adds to each such row, indexed by its position in the piece."""
    rows = np.unique(changes.rows)
    columns: dict[str, Any] = {"row": piece.row_numbers[rows]}
    if isinstance(old, Model) and isinstance(new, Model):
        sides = {"old": _of_a_model(old, changes.old, classes), "new": _of_a_model(new, changes.new, classes)}
        for name in ("prediction", "rule", "reason"):
            columns |= {f"{side}_{name}": own[name] for side, own in sides.items()}
    else:
        thens = np.array([format_conditions(then) for then in thens_of(old, new)], object)
        for name, rule_name, side in (("lost", "old_rule", changes.old), ("gained", "new_rule", changes.new)):
            says = side.answers != NOTHING
            by_row = pd.DataFrame({"then": thens[side.answers[says]], "rule": (side.rules[says] + 1).astype(str)})
            grouped = by_row.groupby(changes.rows[says])
            columns[name] = grouped["then"].agg("; ".join).reindex(rows, fill_value="").to_numpy(object)
            columns[rule_name] = grouped["rule"].agg(" ".join).reindex(rows, fill_value="").to_numpy(object)
    return pd.DataFrame(columns, index=rows)


def _of_a_model(model: Model, side: Side, classes: list[Value]) -> dict[str, Any]:
    predictions = side.answers
    if model.classes:
        predictions = label_column(classes, classes).to_numpy()[side.answers]
    reasons = [*model.rule_lines, *(model.closing_lines if model.ordered else [""])]
    return {
        "prediction": predictions,
        "rule": np.array([str(name) for name in rule_names(model)], object)[side.rules],
        "reason": np.array(reasons, object)[side.rules],
    }
