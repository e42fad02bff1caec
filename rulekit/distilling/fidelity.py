"""How closely rules follow the model on rows that they were not fitted to, and where they are furthest from it."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from rulekit import defaults
from rulekit.distilling.lessons import Lessons
from rulekit.distilling.student import Student
from rulekit.document import Grid, Paragraph, Section
from rulekit.errors import InputError, plural
from rulekit.formats import amount, percent, three_places
from rulekit.host.chain import Chain
from rulekit.host.unseen import statistics
from rulekit.host.unseen.answers import within
from rulekit.host.unseen.estimating import Method, estimate_of
from rulekit.host.unseen.gauges import Gauge
from rulekit.host.unseen.parts import Estimate
from rulekit.host.unseen.splitting import Splitter
from rulekit.host.unseen.statistics import Measured
from rulekit.host.unseen.validation import FEWEST_UNITS, LARGE_HOLDOUT, LARGE_ROWS
from rulekit.model.outcomes import probability_names
from rulekit.model.rulesets import Model, RuleSet
from rulekit.table.counting import Summand
from rulekit.table.intervals import mean_and_spread
from rulekit.values import Array, Value


def side_by_side(rules: RuleSet, lessons: Lessons, student: Student) -> pd.DataFrame:
    """For each row, the model's prediction as `actual` and that of the rules as `predicted`, a class being its position
    in the table's. Where both give a number, or a probability to rank by, `model` and `rules` have those."""
    assert isinstance(rules, Model)
    table, answers = lessons.table, lessons.answers
    given = rules.answers(table)
    if not answers.classes:
        numbers = given["prediction"].to_numpy(np.float64)
        return pd.DataFrame({"actual": table.numbers, "predicted": numbers, "model": table.numbers, "rules": numbers})
    predicted = pd.Index(table.classes, dtype=object).get_indexer(pd.Index(given["prediction"], dtype=object))
    result = pd.DataFrame({"actual": table.labels, "predicted": predicted})
    if answers.shares is not None and student.learns_probabilities and student.positive is not None:
        result["model"] = answers.shares[:, answers.classes.index(student.positive)]
        result["rules"] = given[probability_names([student.positive])[0]].to_numpy()
    return result


def measure(rules: RuleSet, lessons: Lessons, student: Student, seed: int) -> Estimate:
    """From further fits that each leave some rows out. An `InputError` says why there is none."""
    table = lessons.table
    splitter = Splitter(table, seed)
    if splitter.units_by_class.sum() < FEWEST_UNITS:
        raise InputError(f"That takes at least {FEWEST_UNITS} different rows.")
    parts = [splitter.held_out(LARGE_HOLDOUT)] if len(table) >= LARGE_ROWS else splitter.folds()
    answered = [
        within(part, side_by_side(student.fit(part.rest()).rules, lessons, student), splitter.copies, fit)
        for fit, part in enumerate(parts)
    ]
    unseen = pd.concat(answered, ignore_index=True)
    gauges = _gauges(lessons, student, has_scores="model" in unseen)
    method = Method(
        f"{len(parts)}-fold cross-validation" if len(parts) > 1 else f"{LARGE_HOLDOUT:.0%} of the rows held out",
        f"This comes from {plural(len(parts), 'more fit')}, each tested on rows that it left out. "
        "The rules themselves are fitted to all rows.",
    )
    estimate = estimate_of(rules, table, unseen, [(gauge, gauge.measure(unseen)) for gauge in gauges], method)
    assert estimate is not None  # agreement and the mean gap always have a value
    return estimate


def _gauges(lessons: Lessons, student: Student, has_scores: bool) -> list[Gauge]:
    """The leading one first."""
    table, is_number = lessons.table, not lessons.answers.classes
    score = "prediction" if is_number else f"probability of {student.positive}"
    ranks = Gauge(
        "rank_correlation",
        "rank correlation with the model",
        "Rank correlation is 1 if the rules put rows in the model's order, and 0 if their order is unrelated.",
        _rank_correlation,
        printed=three_places,
        limits=(-1, 1),
    )
    gap = Gauge(
        "mean_gap",
        "mean gap to the model",
        f"The gap is how far the rules' {score} is from the model's.",
        lambda rows: statistics.amount(rows, (rows["model"] - rows["rules"]).abs()),
        printed=amount if is_number else percent,
        limits=(0, np.inf if is_number else 1),
    )
    if is_number:
        meaning = "R² is the share of the variation in the model's predictions that the rules reproduce."
        label = "R² against the model"
        return [
            Gauge("model_r2", label, meaning, statistics.r_squared, printed=three_places, limits=(-np.inf, 1)),
            ranks,
            gap,
        ]
    majority = table.class_index(table.majority)
    agreement = Gauge(
        "agreement",
        "agreement with the model",
        "Agreement is the share of rows for which the rules predict the model's class.",
        lambda rows: statistics.share(rows, rows["actual"] == rows["predicted"]),
        f"always predicting {table.majority}",
        lambda rows: statistics.share(rows, rows["actual"] == majority).value,
    )
    return [ranks, gap, agreement] if has_scores else [agreement]


def _rank_correlation(rows: pd.DataFrame) -> Measured:
    """Spearman's, which is 1 less half the mean squared gap between standardised ranks. Rows are ranked within each
    fit, since each has levels of its own."""
    halves = np.empty(len(rows))
    for some in rows.groupby("fit").indices.values():
        weights = rows["weight"].to_numpy()[some]
        model, rules = (_standard_ranks(rows[side].to_numpy()[some], weights) for side in ("model", "rules"))
        halves[some] = (model - rules) ** 2 / 2 if model.any() and rules.any() else 1  # no order at all is unrelated
    short = statistics.amount(rows, halves)
    return Measured(1 - short.value, 1 - short.high, 1 - short.low)


def _standard_ranks(scores: Array, weights: Array) -> Array:
    places = np.unique(scores, return_inverse=True)[1]
    sizes = np.bincount(places, weights)
    if len(sizes) == 1:
        return np.zeros(len(scores))
    ranks = (np.cumsum(sizes) - sizes / 2)[places]
    mean, spread = mean_and_spread(ranks, weights)
    return np.asarray((ranks - mean) / spread)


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
