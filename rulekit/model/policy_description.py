"""What reports say of a policy: the rows that each action takes, and the positives that it catches."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from rulekit import formats
from rulekit.document import Grid, Paragraph, Section
from rulekit.errors import listed, plural
from rulekit.model.description import Description, LineCounts
from rulekit.model.models import Model
from rulekit.values import Value

NO_ACTION = "(no action)"
"""What figures call the lack of one."""


def described(
    policy: Model, counts: LineCounts, usual: Description, about: Sequence[Mapping[str, Value]], flag: Sequence[Value]
) -> Description:
    """`about` has the attributes of each line."""
    names = [next((f"{cell}: " for key, cell in each.items() if "name" in key.casefold()), "") for each in about]
    remarks = [name + remark for name, remark in zip(names, usual.remarks, strict=True)]
    choices = policy.choices_at(np.arange(len(policy) + 1))
    spreadsheet = {str(name): cells.to_numpy() for name, cells in usual.profile.items()}
    spreadsheet["then"] = np.array(policy.choices, object)[choices]
    for key in dict.fromkeys(about[-1].keys() & policy.to_frame().columns):
        spreadsheet[key] = np.array([each.get(key) for each in about], object)
    usual = dataclasses.replace(usual, remarks=remarks, spreadsheet=spreadsheet)
    if not policy.gives_actions:
        return usual
    table = pd.DataFrame({"rows": counts.rows}).groupby(choices).sum()
    total, outcome = counts.table.total, counts.outcomes[0] if policy.target else ""
    columns: dict[str, list[Value | None]] = {
        "Action": [str(policy.choices[place]) for place in table.index],
        "Rows": list(table["rows"]),
        "Share": [formats.percent(rows / total) for rows in table["rows"]],
    }
    sizes = listed(f"{name} {share}" for name, share in zip(columns["Action"], columns["Share"], strict=True))
    findings, meaning, overall = [], "", f"Of the {plural(total, 'training row')}, it gives {sizes}."
    if policy.target is not None:
        caught = np.bincount(choices, counts.by_class[:, counts.subjects[0]])[table.index]
        is_flag = np.array([policy.choices[place] in flag for place in table.index])
        columns["Rate"] = [
            formats.percent(hits / rows) if rows else None for hits, rows in zip(caught, table["rows"], strict=True)
        ]
        columns["Positives"] = [formats.percent(hits / caught.sum()) for hits in caught]
        columns["Flags"] = ["yes" if each else None for each in is_flag]
        meaning = f"Rate is the share of an action's rows with {outcome}. Positives is its share of all such rows."
        findings, overall = (
            [overall],
            (
                f"By {listed(flag) or 'no action'}, it flags {formats.count(table['rows'][is_flag].sum())} of the "
                f"{plural(total, 'training row')}, and catches {formats.count(caught[is_flag].sum())} of the "
                f"{formats.count(caught.sum())} with {outcome}."
            ),
        )
    section = Section("The actions", [Grid.of_columns(columns), *([Paragraph(meaning)] if meaning else [])])
    return dataclasses.replace(
        usual, aim=("give", "each row an action"), overall=overall, findings=findings, sections=[section]
    )
