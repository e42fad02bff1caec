"""The groups of rows on which the rules are furthest from the model."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from rulekit import defaults
from rulekit.distilling.lessons import Lessons
from rulekit.host.chain import Chain
from rulekit.host.overview.fit import amount, percent
from rulekit.host.sections import Grid, Paragraph, Section
from rulekit.model.rulesets import RuleSet
from rulekit.table.counting import Summand
from rulekit.values import Array, Value

_MOST_SEGMENTS = 5
_LEAST_EXCESS = 0.01  # of the spread of the model's scores. A gap that stands out by less is only rounding
_TITLE = "Where the rules and the model disagree most"


def disagreements(sides: pd.DataFrame, lessons: Lessons, seed: int) -> pd.DataFrame:
    """A line for each segment, the widest gap first. `sides` is what `side_by_side` gives."""
    figures: dict[str, Array]
    if "model" in sides:
        model, rules = sides["model"].to_numpy(), sides["rules"].to_numpy()
        figures = {"gap": np.abs(model - rules), "model": model, "rules": rules}
        segments = _segments(figures["gap"], lessons, seed, min_difference=_LEAST_EXCESS * model.std())
    else:
        figures = {"gap": (sides["actual"] != sides["predicted"]).to_numpy()}
        segments = _segments(np.where(figures["gap"], "differ", "agree"), lessons, seed, positive="differ")
    table = lessons.table
    segments = segments.with_thens(table.thens, 0)
    sums = table.coverage(segments).sums([Summand(), *(Summand(times=each.astype(float)) for each in figures.values())])
    rows = sums.by_rule[:, 0]
    found = pd.DataFrame({"if": segments.to_frame()["if"], "rows": table.as_counts(rows), "share": rows / table.total})
    found[list(figures)] = sums.by_rule[:, 1:] / rows[:, None]
    found.insert(4, "overall_gap", sums.total[1] / table.total)
    return found.sort_values("gap", ascending=False, kind="stable", ignore_index=True)


def _segments(gaps: Array, lessons: Lessons, seed: int, **options: Value) -> RuleSet:
    if (gaps == gaps[0]).all():
        return RuleSet.from_rules([])
    chain = Chain(None, f"{defaults.DISTRIBUTION}/{defaults.SEGMENTS_SELECTOR}")
    chain = chain.with_options(max_rules=_MOST_SEGMENTS, **options)
    return chain.run(lessons.of_values(gaps, monotone={}).table, seed=seed, quiet=True).rules


def section_of(found: pd.DataFrame, positive: Value | None) -> Section:
    """`positive` is the class whose probability was compared, if any was."""
    if found.empty:
        return Section(_TITLE, [Paragraph("No group of rows stands out by more than chance.")])
    shown: Callable[[float], str] = amount if "model" in found and positive is None else percent
    overall = shown(found["overall_gap"].iloc[0])
    if "model" in found:
        score = "prediction" if positive is None else f"probability of {positive}"
        columns = {"gap": "Mean gap", "model": "Model", "rules": "Rules"}
        words = f"Model and Rules give each one's mean {score}. Over all rows, the mean gap is {overall}."
    else:
        columns = {"gap": "Disagree"}
        words = f"Disagree is the share of rows that the two put in different classes. Over all rows, it is {overall}."
    lines = [
        [line["rows"], percent(line["share"]), *(shown(line[name]) for name in columns), line["if"]]
        for line in found.to_dict("records")
    ]
    return Section(_TITLE, [Grid(["Rows", "Share", *columns.values(), "Segment"], lines), Paragraph(words)])
