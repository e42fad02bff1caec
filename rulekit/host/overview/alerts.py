"""The overview of an alert set: what its rules flag together, and what each adds."""

import numpy as np
import pandas as pd

from rulekit.errors import plural
from rulekit.host.overview import meanings
from rulekit.host.overview.fit import percent
from rulekit.host.overview.parts import Figure, Line, Overview
from rulekit.model.alerts import AlertSet
from rulekit.model.firing import Firing
from rulekit.table.table import Table


def of_alerts(model: AlertSet, table: Table) -> Overview:
    positive = model.classes.index(model.labels[0])
    firing, by_class = Firing.of(model, table), table.coverage(model).class_counts()
    count = len(firing.patterns)
    rows = table.tally(firing.pattern_of_row, count)
    hits = table.tally(np.where(table.labels == positive, firing.pattern_of_row, -1), count)
    is_alone = firing.patterns & (firing.patterns.sum(axis=1, keepdims=True) == 1)
    profile = pd.DataFrame({"flagged": by_class.sum(axis=1), "caught": by_class[:, positive]})
    profile = profile.assign(
        precision=profile["caught"] / profile["flagged"],
        recall=profile["caught"] / hits.sum(),
        flagged_alone=rows @ is_alone,
        caught_alone=hits @ is_alone,
    )
    remarks = [
        f"flags {plural(line['flagged'], 'row')}, {plural(line['caught'], 'right', 'right')} "
        f"({percent(line['precision'])}); only it catches {round(line['caught_alone'], 2):,}"
        if line["flagged"]
        else "flags no row"
        for line in profile.to_dict("records")
    ]
    is_flagged = firing.patterns.any(axis=1)
    flagged, caught, outcome = rows[is_flagged].sum(), hits[is_flagged].sum(), table.thens[positive]
    volume, recall = percent(flagged / table.total), percent(caught / hits.sum())
    precision = percent(caught / flagged) if flagged else "-"
    verdict = (
        f"Together they flag {plural(flagged, 'training row')} ({volume}), with a precision of {precision}, and catch "
        f"{round(caught, 2):,} of the {round(hits.sum(), 2):,} with {outcome}, a recall of {recall}."
    )
    shared, wrong = profile["caught"] - profile["caught_alone"], profile["flagged"] - profile["caught"]
    bars = np.column_stack([profile["caught_alone"], shared, wrong]).clip(min=0).tolist()
    parts = zip(model.rule_lines, model.to_frame()["if"], remarks, bars, strict=True)
    return Overview(
        heading=f"{plural(len(model), 'alert rule')} for {table.target}, from {plural(table.total, 'row')}. "
        "A row is flagged if any rule fits it.",
        opening=model.opening_lines,
        lines=[Line(text, left, str(model.positive), remark, bar) for text, left, remark, bar in parts],
        closing=[],
        bars_show="the training rows that each rule flags",
        series=["caught by it alone", "caught by others too", "false alarms"],
        legend=f"A rule flags every training row that it fits, and is right for those with {outcome}. "
        "'Only it catches' counts the right ones that no other rule flags."
        if len(model)
        else "",
        figures=[
            Figure("of rows flagged", volume, meanings.FLAG_RATE),
            Figure("training precision", precision, meanings.precision(outcome)),
            Figure("training recall", recall, meanings.recall(outcome)),
        ],
        verdict=verdict if flagged else "No training row is flagged.",
        profile=profile.set_axis(pd.RangeIndex(1, len(model) + 1, name="rule")),
    )
