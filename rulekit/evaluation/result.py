"""Predictions on unseen rows, as scores and as text."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rulekit.values import Array, Value

RULE_LIST = "rule list"


@dataclass(frozen=True)
class Trial:
    """One model on one fold's test rows. `confusion` is [actual, predicted], by weight."""

    confusion: Array
    rules: float = np.nan
    conditions: float = np.nan


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Scores pool the test rows of all folds.

    `scores` has a row for each model. `per_class` and `confusion` are the rule list's; the rows of
    `confusion` are the actual classes. `sweep` has a row for each rule penalty that was tried.
    """

    method: str
    scores: pd.DataFrame
    per_class: pd.DataFrame
    confusion: pd.DataFrame
    sweep: pd.DataFrame | None
    notes: list[str]

    @staticmethod
    def of(
        method: str,
        classes: Sequence[Value],
        models: Mapping[str, Sequence[Trial]],
        penalties: Mapping[float, Sequence[Trial]],
        notes: list[str],
    ) -> "Evaluation":
        confusion = np.sum([trial.confusion for trial in models[RULE_LIST]], axis=0)
        right, labels = pd.Series(confusion.diagonal()), pd.Index(np.array(classes, object))
        per_class = pd.DataFrame(
            {
                "precision": right / confusion.sum(axis=0),
                "recall": right / confusion.sum(axis=1),
                "rows": confusion.sum(axis=1),
            }
        )
        sweep = None
        if penalties:
            sweep = _scores(penalties).sort_index(ascending=False).rename_axis("rule_penalty")[["rules", "accuracy"]]
            further = sweep["rules"].diff()
            sweep["gain_per_rule"] = sweep["accuracy"].diff() / further.where(further > 0)
        return Evaluation(
            method, _scores(models), per_class.set_axis(labels), pd.DataFrame(confusion, labels, labels), sweep, notes
        )

    @property
    def accuracy(self) -> float:
        return float(self.scores["accuracy"][RULE_LIST])

    def to_json(self) -> str:
        tables = {name: getattr(self, name) for name in ("scores", "per_class", "confusion", "sweep")}
        parsed = {
            name: json.loads(table.to_json(orient="index")) for name, table in tables.items() if table is not None
        }
        return json.dumps({"method": self.method, **parsed, "notes": self.notes}, indent=1, ensure_ascii=False) + "\n"

    def __repr__(self) -> str:
        parts = [self.method, _text(self.scores), "The rule list by class:\n" + _text(self.per_class)]
        parts.append(
            "Actual classes (rows) against its predictions (columns):\n"
            + self.confusion.to_string(float_format="{:,.1f}".format)
        )
        if self.sweep is not None:
            parts.append("What each further rule buys:\n" + _text(self.sweep.reset_index(), index=False))
        return "\n\n".join([*parts, *(f"Note: {note}" for note in self.notes)])


def _scores(models: Mapping[Any, Sequence[Trial]]) -> pd.DataFrame:
    def row(trials: Sequence[Trial]) -> dict[str, float]:
        pooled = np.sum([trial.confusion for trial in trials], axis=0)
        actual = pooled.sum(axis=1)
        by_fold = pd.Series([trial.confusion.trace() / trial.confusion.sum() for trial in trials])
        return {
            "accuracy": pooled.trace() / pooled.sum(),
            "fold_sd": by_fold.std(),
            "balanced_accuracy": np.mean(pooled.diagonal()[actual > 0] / actual[actual > 0]),
            "rules": float(np.mean([trial.rules for trial in trials])),
            "conditions": float(np.mean([trial.conditions for trial in trials])),
        }

    return pd.DataFrame([row(trials) for trials in models.values()], index=list(models))


def _text(table: pd.DataFrame, index: bool = True) -> str:
    formats = {
        "rules": "{:,.1f}",
        "conditions": "{:,.1f}",
        "rows": "{:,.0f}",
        "rule_penalty": "{:g}",
        "gain_per_rule": "{:+.2%}",
    }
    cells = {
        str(name).replace("_", " "): [
            "-" if pd.isna(value) else formats.get(str(name), "{:.1%}").format(value) for value in column
        ]
        for name, column in table.items()
    }
    return pd.DataFrame(cells, table.index).to_string(index=index, col_space=9)
