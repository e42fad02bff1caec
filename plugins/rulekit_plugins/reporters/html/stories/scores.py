"""The story of a scorecard."""

import numpy as np

import rulekit
from rulekit.helpers import Overview, format_amount, plural
from rulekit_plugins.reporters.html.conditions import printed_ifs
from rulekit_plugins.reporters.html.sheets import Column, Key, Wording, bars, figures
from rulekit_plugins.reporters.html.stories.story import Story, opening, where
from rulekit_plugins.reporters.html.words import amount, count, percent


def of_scorecard(card: rulekit.Scorecard, table: rulekit.Table, overview: Overview) -> Story:
    profile, target = overview.profile, str(table.target)
    rows = plural(table.total, "training row")
    how = "Every row starts with BASE, and gets the points of each rule that fits it."
    if card.odds is None:
        level = figures("Mean", profile["line_mean"], amount, f"The average {target} of those rows.")
        findings = opening(card, "predict", target)
        findings.append(f"Overall, {target} averages {level.cells[0]} in the {rows}.")
        how += f" The total is the predicted {target}."
    else:
        outcome = table.thens[table.class_index(card.odds.positive)]
        level = figures("Rate", profile["rate"], percent, f"The share of those rows that have {outcome}.")
        findings = opening(card, "score", f"the chance of {outcome}")
        findings.append(f"Overall, {level.cells[0]} of the {rows} have {outcome}.")
        how += (
            f" The total is its score. The higher it is, the likelier {outcome}: every "
            f"{plural(card.odds.points_to_double, 'point')} more doubles the odds."
        )
    points = [line.outcome for line in overview.lines]
    columns = [
        bars([line.bar for line in overview.lines], [Key("lowers the total", "c1"), Key("raises it", "c0")]),
        figures("Rows it fits", profile["rows"], count, "The training rows that meet IF. Many meet several rules."),
        figures("Share", profile["share"], percent, "Those rows as a share of all training rows."),
        level,
    ]
    wordings = [Wording([], points[0], "BASE"), *map(Wording, printed_ifs(card), points[1:])]
    leading = [Column("Points", points, "What a chosen rule adds to the total. THEN is the side that they lean to.")]
    return Story(
        findings + _heaviest(card), how, list(profile.index), wordings, list(profile["rows"]), columns, leading
    )


def _heaviest(card: rulekit.Scorecard) -> list[str]:
    sentences = []
    for sign, moves in ((1, "rises"), (-1, "falls")):
        if (sign * card.points > 0).any():
            position = int(np.argmax(sign * card.points))
            what = "score" if card.odds else "prediction"
            size = format_amount(abs(card.points[position].item()))
            sentences.append(f"The {what} {moves} most, by {size}, {where(card, position)}.")
    return sentences
