"""What would be lost without each rule, if all the others stayed as they are."""

import numpy as np
import pandas as pd

from rulekit.auditing.batch.outcome import UNLABELLED
from rulekit.auditing.counting.levels import predictions_at
from rulekit.auditing.statistics.present import Present
from rulekit.auditing.statistics.samples import ratio
from rulekit.auditing.statistics.scores import class_scores
from rulekit.model.rulesets import Model

_TRACE = 1e-12  # of all rows: what rounding may leave of a level whose rows have all moved


def losses_without(now: Present, positive: int | None) -> pd.DataFrame:
    """By rule. `rows_affected` would get another prediction or, in a plain set, lose the rule's THEN."""
    rules, without = now.rules, now.counts.without
    if isinstance(rules, Model) and rules.classes:
        return _of_classes(rules, now, positive)
    without = without.reindex(range(len(rules)), fill_value=0)
    table = pd.DataFrame({"rows_affected": without["rows"]})
    if not isinstance(rules, Model):
        return table.assign(right_rows_lost=without["hits"].where(now.lines["labelled"] > 0))
    squares_about_mean = now.labelled * np.nan_to_num(np.asarray(now.overall_mean.variance).item())
    return table.assign(
        r2_lost=ratio(without["squared_error"], squares_about_mean),
        mean_absolute_error_added=ratio(without["absolute_error"], now.labelled),
    )


def _of_classes(model: Model, now: Present, positive: int | None) -> pd.DataFrame:
    without = now.counts.without.reset_index()
    predicted, instead = (predictions_at(model, without[name].to_numpy()) for name in ("level", "spare"))
    affected = np.bincount(without["rule"], without["rows"] * (predicted != instead), len(model))
    names = ["accuracy", "auc"] if positive is None else ["accuracy", "auc", "recall", "precision"]
    lost = np.full((len(model), len(names)), np.nan)
    if now.labelled:
        levels = now.labelled_levels[["level", "label", "rows"]]
        whole = class_scores(now.cells(levels), positive)
        lost[:] = [0 * whole[name].value for name in names]
        for rule, moved in without[without["label"] != UNLABELLED].groupby("rule"):
            leaving, arriving = moved.assign(rows=-moved["rows"]), moved.assign(level=moved["spare"])
            after = pd.concat([levels, leaving, arriving]).groupby(["level", "label"])["rows"].sum().reset_index()
            scores = class_scores(now.cells(after[after["rows"] > _TRACE * now.labelled]), positive)
            lost[np.asarray(rule)] = [whole[name].value - scores[name].value for name in names]
    return pd.DataFrame(
        {"rows_affected": affected, **{f"{name}_lost": each for name, each in zip(names, lost.T, strict=True)}}
    )
