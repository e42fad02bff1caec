"""The story of a set of alert rules."""

import numpy as np

import rulekit
from rulekit.helpers import Overview, plural
from rulekit_plugins.reporters.html.conditions import printed_ifs
from rulekit_plugins.reporters.html.sheets import Key, Wording, bars, figures
from rulekit_plugins.reporters.html.stories.story import WRONG, Story, opening
from rulekit_plugins.reporters.html.words import count, percent

_KEYS = (Key("caught by it alone", "c0"), Key("caught by others too", "c4"), WRONG._replace(name="false alarms"))


def of_alerts(model: rulekit.AlertSet, table: rulekit.Table, overview: Overview) -> Story:
    profile, positive = overview.profile, table.positive_index(model.positive)
    outcome, by_class = table.thens[positive], np.asarray(model.captured)[0]
    flagged, caught, sought = by_class.sum(), by_class[positive], table.class_totals[positive]
    findings = opening(model, "flag", f"the rows that may have {outcome}")
    if flagged:
        findings.append(
            f"Together they flag {count(flagged)} of the {plural(table.total, 'training row')} "
            f"({percent(flagged / table.total)}), and {percent(caught / flagged)} of those flags are right. "
            f"That catches {count(caught)} of the {plural(sought, 'row')} with {outcome} ({percent(caught / sought)})."
        )
    columns = [
        bars([line.bar for line in overview.lines], _KEYS),
        figures("Rows it flags", profile["flagged"], count, "The training rows that meet IF."),
        figures("Precision", profile["precision"], percent, f"The share of those that really have {outcome}."),
        figures("Recall", profile["recall"], percent, f"The share of all rows with {outcome} that it catches."),
        figures("Only it catches", profile["caught_alone"], count, "The rows that would be missed without it."),
    ]
    how = "A row is flagged if any rule fits it, so the order does not matter."
    wordings = [Wording(conditions, str(outcome)) for conditions in printed_ifs(model)]
    return Story(findings, how, list(profile.index), wordings, list(profile["flagged"]), columns)
