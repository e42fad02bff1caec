"""What `alerts` adds to reports: its limits, the money, and the curve of recall against budget."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from rulekit.flagging import LIMITS
from rulekit.formats import percent
from rulekit.helpers import Bar, Bars, Grid, Meaning, Paragraph, Section, plural

if TYPE_CHECKING:
    from rulekit_plugins.selectors.alerts import Alerts

_LIMIT_MEANINGS = {
    "max_rate": "The largest share of all rows that may be flagged.",
    "min_precision": "The least share of the flagged rows that must be right.",
    "max_false_positive_rate": "The largest share of the other classes' rows that may be flagged by mistake.",
}
_PRECISION = Meaning("Precision", "The share of the flagged rows that are right.")
_RECALL = Meaning("Recall", "The share of what is sought that is caught.")
_BUDGET = Meaning("Budget", "The largest share of all rows that may be flagged, which max_rate sets.")
_POSITIVE = Meaning("Positive rows", "The rows of the class that the rules seek.")


def sections(options: "Alerts", facts: dict[str, Any], is_sampled: bool) -> Iterator[Section]:
    if options.limits:
        yield _limits(options.limits, facts)
    if options.value is not None:
        yield _money(options.value, facts)
    if facts.get("curve"):
        yield _curve(options, facts["curve"], is_sampled)


def _limits(limits: dict[str, float], facts: dict[str, Any]) -> Section:
    rows: list[list[str | None]] = []
    for name, limit in limits.items():
        reached = facts[LIMITS[name]]
        if reached is None:  # the precision of a set that flags nothing
            rows.append([name, percent(limit), None, None])
        else:
            rows.append([name, percent(limit), percent(reached), percent(abs(limit - reached))])
    grid = Grid(["Limit", "Set at", "Training rows", "To spare"], rows)
    note = Paragraph("On new rows each figure will vary, and precision is usually a little lower.")
    terms = [Meaning(name, _LIMIT_MEANINGS[name]) for name in limits]
    return Section("Limits", [grid, note], terms=[*terms, _PRECISION])


def _money(name: str, facts: dict[str, Any]) -> Section:
    caught, missed = facts["value_caught"], facts["value_at_stake"] - facts["value_caught"]
    rows = [
        ["Caught", caught, percent(facts["value_recall"])],
        ["Missed", missed, percent(1 - facts["value_recall"])],
    ]
    grid = Grid(["Positive rows", name, "Share"], rows)
    return Section(f"The {name} at stake", [grid], terms=[_POSITIVE])


def _curve(options: "Alerts", points: list[dict[str, Any]], is_sampled: bool) -> Section:
    measure = "recall" if options.value is None else "value_recall"
    caught = "positive rows" if options.value is None else options.value
    bars = []
    for point in points:
        share, precision = percent(point[measure]), percent(point["precision"], 0)
        words = f"{share} at {precision} precision, {plural(point['rules'], 'rule')}"
        bars.append(Bar(f"up to {percent(point['budget'])}", [point[measure]], words))
    rows = "sample" if is_sampled else "training rows"
    note = (
        f"The share of the {caught} that these candidates could catch in the {rows}, by the share of rows "
        "flagged. Each bar is from a quick search with that max_rate as its only limit."
    )
    terms = [_RECALL, _BUDGET, _PRECISION, _POSITIVE]
    title = "Recall against budget, in the sample" if is_sampled else "Recall against budget"
    return Section(title, [Paragraph(note), Bars(bars)], terms=terms)
