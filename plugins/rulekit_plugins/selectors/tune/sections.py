"""What `tune` adds to reports: the edits, the figures before and after, and what further edits would buy."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import rulekit
from rulekit.formats import count, difference, interval, percent
from rulekit.helpers import Grid, Meaning, Paragraph, Section

if TYPE_CHECKING:
    from rulekit_plugins.selectors.tune import Tune

Figures = Mapping[str, Any]

_TERMS = [
    Meaning("Flag rate", "The share of all rows that are flagged: the volume."),
    Meaning("Recall", "The share of the positive rows that are flagged."),
    Meaning("Precision", "The share of the flagged rows that are positive."),
]
_UNSEEN = {"rate": "flagged", "recall": "recall", "precision": "precision"}  # the names of these among the metrics


def sections(options: "Tune", facts: Figures, run: rulekit.Run) -> Iterator[Section]:
    labels = {"rate": "Flag rate", "recall": "Recall", "precision": "Precision"}
    if "max_false_positive_rate" in options.limits:
        labels["false_positive_rate"] = "False positive rate"
    if options.value is not None:
        labels["value_recall"] = f"Share of {options.value} caught"
    yield _edits(options, facts["edits"])
    if facts["edits"]:
        yield _before_and_after(facts["figures"], labels, run)
    if len(facts.get("curve", ())) > 1:
        yield _curve(options, facts["curve"], len(facts["edits"]), labels, run.sample is not None)


def _edits(options: "Tune", steps: Sequence[Figures]) -> Section:
    if not steps:
        why = "No rule can be dropped within max_loss" if options.goal == "fewer" else "No edit pays"
        return Section("The edits", [Paragraph(f"{why}, so the policy stays as it is.")])
    columns = {
        "Rule": [step["rule"] for step in steps],
        "Rows": [difference(step["rows"], count) for step in steps],
        "Positives": [difference(step["positives"], count) for step in steps],
        f"{options.value}, points": [difference(step["value_share"], percent) for step in steps if options.value],
        "Edit": [step["text"] for step in steps],
    }
    legend = (
        "Each line has the training rows that the edit flags or frees, after those above it, "
        "and the positives among them."
    )
    title = "The edit" if len(steps) == 1 else f"The {len(steps)} edits"
    return Section(title, [Grid.of_columns(columns), Paragraph(legend)])


def _before_and_after(figures: Sequence[Figures], labels: Mapping[str, str], run: rulekit.Run) -> Section:
    changes = {} if run.estimate is None else run.estimate.changes
    unseen = [changes.get(_UNSEEN.get(name, "")) for name in labels]
    before, after = ([None if each[name] is None else percent(each[name]) for name in labels] for each in figures)
    columns: dict[str, Sequence[Any]] = {
        "Figure": list(labels.values()),
        "Training, before": before,
        "Training, after": after,
        "Unseen, before": [each and percent(each.old) for each in unseen],
        "Unseen, after": [each and percent(each.new) for each in unseen],
        "Change, points": [each and difference(each.difference, percent) for each in unseen],
        "95% interval": [
            each and interval(each.low, each.high, lambda end: difference(end, percent)) for each in unseen
        ],
    }
    legend = "The edits were picked for doing well on the training rows. Validate the run for figures on unseen ones."
    if run.estimate is not None and changes:
        legend = (
            f"The edits were picked for doing well on the training rows, so go by the others: {run.estimate.method}."
        )
    return Section("Before and after", [Grid.of_columns(columns), Paragraph(legend)], terms=_TERMS)


def _curve(
    options: "Tune", points: Sequence[Figures], made: int, labels: Mapping[str, str], is_sampled: bool
) -> Section:
    measure = "recall" if options.value is None else "value_recall"
    caught = [point[measure] for point in points]
    columns = {
        "Edits": [point["edits"] for point in points],
        labels["rate"]: [percent(point["rate"]) for point in points],
        labels[measure]: list(map(percent, caught)),
        "Gain, points": [None, *(difference(now - was, percent) for was, now in itertools.pairwise(caught))],
        "Chosen": ["yes" if point["edits"] == made else None for point in points],
    }
    legend = (
        f"Each line is the best policy found with so many edits, on the {'sample' if is_sampled else 'training rows'}. "
        "It need not keep the edits of the line above. A number of edits that does not pay has no line."
    )
    return Section("What each further edit would buy", [Grid.of_columns(columns), Paragraph(legend)])
