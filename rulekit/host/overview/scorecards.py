"""The overview of a scorecard, with the table that turns its scores into probabilities."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from rulekit.errors import plural
from rulekit.host.overview.fit import amount, group_means, number_fit, percent, ranking_fit, rows_and_share
from rulekit.host.overview.parts import Line, Overview
from rulekit.host.sections import Grid, Meaning, Paragraph, Section
from rulekit.model.scorecards import Odds, Scorecard
from rulekit.rules.amounts import format_amount
from rulekit.table.counting import Summand
from rulekit.table.table import Table
from rulekit.values import Array

_SCORES_A_ROW = 10
_MOST_ROWS = 30  # of the table. A wider range of scores is shown in steps
_BANDS = 10
_FAINT = 0.0001  # a smaller probability is shown as "under" this
_BAND_TERMS = (
    Meaning("Share", "The band's share of the training rows."),
    Meaning("Predicted", "What the scorecard predicts for the band, on average."),
    Meaning("Actual", "What its rows really have. The nearer the two, the better."),
)


def of_scorecard(card: Scorecard, table: Table) -> Overview:
    scores, odds = card.answers(table)["score"].to_numpy(), card.odds
    if odds is None:
        outcomes = np.asarray(table.numbers)
        figures, verdict = number_fit(table, scores)
        shown = f"their mean {table.target}"
        decision = "The prediction is the base plus the points of every rule that fits a row."
    else:
        positive = card.classes.index(odds.positive)
        outcomes = (table.labels == positive).astype(float)
        figures, verdict = ranking_fit(table, scores, positive)
        shown = f"the share of them with {table.thens[positive]}"
        decision = "A row's score is the base plus the points of every rule that fits it."
    sums = table.coverage(card).sums([Summand(), Summand(times=outcomes)])
    rows, totals = np.vstack([sums.total, sums.by_rule]).T
    profile = pd.DataFrame({"points": [card.base, *card.points.tolist()], "rows": table.as_counts(rows)})
    profile["share"] = rows / table.total
    means = np.divide(totals, rows, out=np.full(len(rows), np.nan), where=rows > 0)
    profile["rate" if odds else "line_mean"] = means
    sizes = [f"all {plural(table.total, 'row')}", *(rows_and_share(count, table) for count in profile["rows"][1:])]
    remarks = [_remark(size, mean, odds) for size, mean in zip(sizes, means, strict=True)]
    bars = [[0, 0], *([max(-points, 0), max(points, 0)] for points in card.points.tolist())]
    *opening, base_line = card.opening_lines
    texts, ifs = [base_line, *card.rule_lines], [None, *card.to_frame()["if"]]
    points = [format_amount(card.base), *card.outcome_texts]
    return Overview(
        heading=f"A scorecard of {plural(len(card), 'rule')} for {table.target}, from {plural(table.total, 'row')}. "
        + decision,
        opening=opening,
        lines=[Line(*parts) for parts in zip(texts, ifs, points, remarks, bars, strict=True)],
        closing=card.closing_lines,
        bars_show="each rule's points",
        series=["lower the score", "raise it"],
        legend=f"Each line has all the training rows that it fits, whatever other rules add to them, and {shown}.",
        figures=figures,
        verdict=verdict,
        profile=profile.set_axis(pd.Index(["base", *range(1, len(card) + 1)], name="rule")),
        sections=[_probabilities(card, odds, table)] if odds else [],
        charts=[_bands(card, table, scores, outcomes)] if len(card) else [],
    )


def _remark(size: str, mean: float, odds: Odds | None) -> str:
    if np.isnan(mean):
        return "no row"
    return f"{size}, {percent(mean)} {odds.positive}" if odds else f"{size}, mean {amount(mean)}"


def _probabilities(card: Scorecard, odds: Odds, table: Table) -> Section:
    """Laid out as a table of logarithms is: a score is its row's label plus its column's."""
    lowest, highest = (int(card.base + side.sum()) for side in (card.points.clip(max=0), card.points.clip(min=0)))
    reach = math.log((1 - _FAINT) / _FAINT)  # in log odds. Past it, all cells would read alike
    faint, sure = math.floor(odds.score_at(-reach)), math.ceil(odds.score_at(reach))
    beyond = f" Lower scores are under {_FAINT:.2%}." if lowest < faint else ""
    beyond += f" Higher scores are over {1 - _FAINT:.2%}." if highest > sure else ""
    lowest, highest = (min(max(score, faint), sure) for score in (lowest, highest))
    step = next(step for step in _round_steps() if highest - lowest < step * _SCORES_A_ROW * _MOST_ROWS)
    width = step * _SCORES_A_ROW
    offsets = range(0, width, step)
    rows = [
        [
            start,
            *(
                _chance(odds, start + more) if lowest - step < start + more < highest + step else None
                for more in offsets
            ),
        ]
        for start in range(lowest // width * width, highest + step, width)
    ]
    outcome = table.thens[card.classes.index(odds.positive)]
    words = f"A score is its row's number plus its column's. Scores from {card.cutoff} up predict {outcome}."
    grid = Grid(["Score", *(f"+{more}" for more in offsets)], rows)
    return Section(f"From score to the probability of {outcome}", [grid, Paragraph(words + beyond)])


def _round_steps() -> Iterator[int]:
    return (digit * 10**power for power in itertools.count() for digit in (1, 2, 5))


def _chance(odds: Odds, score: int) -> str:
    probability = float(odds.probability(score))
    if min(probability, 1 - probability) < _FAINT:
        return f"<{_FAINT:.2%}" if probability < _FAINT else f">{1 - _FAINT:.2%}"
    return percent(probability) if probability < 0.99 else f"{probability:.2%}"


def _bands(card: Scorecard, table: Table, scores: Array, outcomes: Array) -> Section:
    """The rows in about ten bands of equal size. Rows with one score stay together."""
    distinct, places = np.unique(-scores, return_inverse=True)
    shares = table.tally(places, len(distinct)) / table.total
    band_of_score = np.unique(np.floor(_BANDS * (np.cumsum(shares) - shares / 2)), return_inverse=True)[1]
    bands, count = band_of_score[places], int(band_of_score.max()) + 1
    actual = group_means(table, bands, count, outcomes)
    predicted = group_means(table, bands, count, card.odds.probability(scores) if card.odds else scores)["mean"]
    shown = percent if card.odds else amount
    rows = []
    for band in range(count):
        inside = -distinct[band_of_score == band]
        ends = dict.fromkeys(map(format_amount, (inside[-1], inside[0])))
        share = percent(math.fsum(shares[band_of_score == band]))
        rows.append(
            [" to ".join(ends), actual["rows"][band], share, shown(predicted[band]), shown(actual["mean"][band])]
        )
    grid = Grid(["Scores", "Rows", "Share", "Predicted", "Actual"], rows)
    return Section("The training rows, by score", [grid], terms=_BAND_TERMS)
