"""What `alerts` adds to reports: its limits, the money, and the curve of recall against budget."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import rulekit
from rulekit_plugins.selectors.alerts.objective import LIMITS

if TYPE_CHECKING:
    from rulekit_plugins.selectors.alerts import Alerts


def sections(options: "Alerts", facts: dict[str, Any]) -> Iterator[rulekit.Section]:
    if options.limits:
        yield _limits(options.limits, facts)
    if options.value is not None:
        yield _money(options.value, facts)
    if facts.get("curve"):
        yield _curve(options, facts["curve"])


def _limits(limits: dict[str, float], facts: dict[str, Any]) -> rulekit.Section:
    rows = []
    for name, limit in limits.items():
        reached = facts[LIMITS[name]]
        rows.append(
            [name, _percent(limit), _percent(reached), _percent(None if reached is None else abs(limit - reached))]
        )
    grid = rulekit.Grid(["Limit", "Set at", "Training rows", "To spare"], rows)
    note = rulekit.Paragraph("On new rows each figure will vary, and precision is usually a little lower.")
    return rulekit.Section("Limits", [grid, note])


def _money(name: str, facts: dict[str, Any]) -> rulekit.Section:
    caught, missed = facts["value_caught"], facts["value_at_stake"] - facts["value_caught"]
    rows = [
        ["Caught", caught, _percent(facts["value_recall"])],
        ["Missed", missed, _percent(1 - facts["value_recall"])],
    ]
    return rulekit.Section(f"The {name} at stake", [rulekit.Grid(["Positive rows", name, "Share"], rows)])


def _curve(options: "Alerts", points: list[dict[str, Any]]) -> rulekit.Section:
    measure, caught = ("recall", "positive rows") if options.value is None else ("value_recall", options.value)
    bars = [
        rulekit.Bar(
            f"up to {_percent(point['budget'])}",
            [point[measure]],
            f"{point[measure]:.1%} at {point['precision']:.0%} precision, {rulekit.plural(point['rules'], 'rule')}",
        )
        for point in points
    ]
    note = (
        f"The share of the {caught} that these candidates could catch in the training rows, by the share of rows "
        "flagged. Each bar is from a quick search with that max_rate as its only limit."
    )
    return rulekit.Section("Recall against budget", [rulekit.Paragraph(note), rulekit.Bars(bars)])


def _percent(share: float | None) -> str | None:
    return None if share is None else f"{100 * share:.3g}%"
