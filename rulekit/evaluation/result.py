"""The result of an evaluation, as tables and as JSON."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from rulekit.errors import InputError, plural
from rulekit.evaluation import figures, text
from rulekit.evaluation.question import Question
from rulekit.evaluation.trials import LEAST_PROBABILITY, ClassTrial, Trial
from rulekit.model.alerts import AlertSet
from rulekit.model.risk_lists import RiskList
from rulekit.model.rulesets import FirstMatch, Model, RuleList
from rulekit.table.table import Table
from rulekit.values import Value, value_text

RULE_LIST = "rule list"
_TABLES = ("scores", "per_class", "confusion", "sweep", "calibration", "lift")


def row_name(model: Model) -> str:
    return RULE_LIST if isinstance(model, FirstMatch) else model.title.lower()


def main_figure(model: Model) -> str:
    """The column of `scores` that such a model is made for."""
    if not model.classes:
        return "r2"
    if isinstance(model, AlertSet):
        return "f1"
    return "accuracy" if isinstance(model, RuleList) and not isinstance(model, RiskList) else "auc"


@dataclass(frozen=True, repr=False)
class Evaluation:
    """`scores` has a row for the model, named `model`, and then one for each baseline. `main_figure` is the column
    that suits the model. The other tables are the model's, and are None where they do not apply.

    The rows of `confusion` are the actual classes. `calibration` and `lift` are about `positive` or, without one, have
    each class as their first index. For a number, `calibration` is by decile. `sweep` has a row for each value tried.
    """

    method: str
    scores: pd.DataFrame
    per_class: pd.DataFrame | None = None
    confusion: pd.DataFrame | None = None
    sweep: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)
    calibration: pd.DataFrame | None = None
    lift: pd.DataFrame | None = None
    model: str = RULE_LIST
    main_figure: str = "accuracy"
    selector: str | None = None
    positive: Value | None = None
    class_weight: dict[Value, float] | None = None

    @staticmethod
    def of(
        method: str,
        model: Model,
        trials: Sequence[Trial],
        baselines: Mapping[str, Sequence[Trial]],
        question: Question,
        table: Table,
        notes: list[str],
        **more: Any,
    ) -> "Evaluation":
        name = row_name(model)
        if question.classes:
            class_trials = figures.of_classes(trials)
            more |= _about_classes(class_trials, question, table)
            notes = [*notes, *_class_notes(class_trials, model, question, len(baselines) > 1)]
        else:
            more["calibration"] = figures.by_decile([trial.deciles for trial in trials])
        scores = figures.scores({name: trials, **baselines}, question)
        return Evaluation(method, scores, notes=notes, model=name, main_figure=main_figure(model), **more)

    @property
    def accuracy(self) -> float:
        return self._figure("accuracy")

    @property
    def auc(self) -> float:
        return self._figure("auc")

    @property
    def r2(self) -> float:
        return self._figure("r2")

    def to_json(self) -> str:
        document: dict[str, Any] = {"method": self.method}
        document |= {name: _as_json(table) for name in _TABLES if (table := getattr(self, name)) is not None}
        document |= {name: getattr(self, name) for name in ("notes", "model", "main_figure", "selector", "positive")}
        if self.class_weight is not None:
            document["class_weight"] = {value_text(label): weight for label, weight in self.class_weight.items()}
        return json.dumps(document, indent=1, ensure_ascii=False) + "\n"

    def __repr__(self) -> str:
        parts = [self.method, *text.score_tables(self.scores, self.main_figure, self.positive, self.class_weight)]
        if self.sweep is not None:
            parts.append(text.sweep_table(self.sweep, self.main_figure))
        decisions, ranking = [], []
        if self.per_class is not None and self.confusion is not None:
            decisions = text.class_tables(self.per_class, self.confusion, self.model)
        if self.calibration is not None:
            ranking = text.ranking_tables(self.calibration, self.lift, self.positive, self.model)
        parts += [*ranking, *decisions] if self.main_figure == "auc" else [*decisions, *ranking]
        return "\n\n".join([*parts, *map(text.note, self.notes)])

    def _figure(self, name: str) -> float:
        if name not in self.scores:
            raise InputError(f"This evaluation has no {name}. Its scores are {', '.join(self.scores.columns)}.")
        return float(self.scores[name][self.model])


def _about_classes(trials: Sequence[ClassTrial], question: Question, table: Table) -> dict[str, Any]:
    labels, positive = pd.Index(np.array(question.classes, object)), question.positive

    def of_positive_or_each(make: Callable[[Sequence[ClassTrial], int], pd.DataFrame]) -> pd.DataFrame:
        if positive is not None:
            return make(trials, positive)
        return pd.concat([make(trials, place) for place in range(len(labels))], keys=labels, names=["class"])

    by_class = figures.per_class(trials)
    by_class["rows"] = table.as_counts(by_class["rows"])
    costs = question.costs
    return {
        "per_class": pd.DataFrame(by_class, labels).drop(columns="flagged"),
        "confusion": pd.DataFrame(table.as_counts(figures.confusion(trials)), labels, labels),
        "calibration": of_positive_or_each(figures.calibration),
        "lift": of_positive_or_each(figures.lift),
        "positive": None if positive is None else question.classes[positive],
        "class_weight": None if costs is None else dict(zip(question.classes, costs.tolist(), strict=True)),
    }


def _class_notes(trials: Sequence[ClassTrial], model: Model, question: Question, has_learners: bool) -> list[str]:
    notes = []
    if isinstance(model, AlertSet) and question.costs is None and has_learners:
        notes.append("The tree, the forest and gradient boosting flag as many rows as the alerts do, likeliest first.")
    if ruled_out := sum(trial.ruled_out for trial in trials):
        notes.append(
            f"The {row_name(model)} gave no chance to the actual class of {plural(ruled_out, 'row')}. "
            f"Each such row has a log loss of {-np.log(LEAST_PROBABILITY):.0f}."
        )
    return notes


def _as_json(table: pd.DataFrame) -> dict[str, Any]:
    if table.index.nlevels > 1:
        parts = table.groupby(level=0, sort=False)
        return {str(label): _as_json(part.droplevel(0)) for label, part in parts}
    return dict(json.loads(table.to_json(orient="index", double_precision=15)))
