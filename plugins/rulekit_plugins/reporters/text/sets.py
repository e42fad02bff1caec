"""A plain set of rules, in the text report."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd

import rulekit
from rulekit.helpers import format_cell, plural
from rulekit_plugins.reporters.text.layout import aligned, comment, named, prose
from rulekit_plugins.reporters.text.sections import commented_sections
from rulekit_plugins.reporters.text.unseen import estimate_lines, with_held_out

_COUNTS = ("covered", "correct", "support", "confidence")
_MEASURES = {
    "lift": "How many times as often THEN holds in the rule's rows as in all rows.",
    "coverage": "The share of all rows that the rule covers.",
    "leverage": "The share of all rows that it gets right, less the share that chance would.",
    "conviction": "How many times as often it would be wrong if IF had no bearing on THEN.",
    "p_value": "The chance of a rule doing so well by luck, not allowing for the others that were tried.",
    "difference": "The mean in its rows, less the overall mean.",
    "impact": "Its rows, times how far their mean is above the overall mean.",
}
"""What the host's own measures mean. A stage says that of those that it adds."""


def set_lines(run: rulekit.Run, limit: int | None) -> Iterator[str]:
    yield from comment(f"{plural(len(run.rules), 'rule')}, counted on {plural(run.table.total, 'row')}")
    yield from (line for _, section in run.sections for sentence in section.findings for line in prose(sentence))
    yield from estimate_lines(run)
    yield ""
    chosen, order = _shown(run, limit)
    rules = run.rules if len(chosen) == len(run.rules) else run.rules.take(chosen)
    tables = [section for _, section in run.sections if section.shows_columns]
    tabled = {name for section in tables for name in section.shows_columns}
    meanings = {name: said for name, said in run.meanings.items() if name not in tabled}
    frame = rules.to_frame().drop(columns=[*tabled - {*_COUNTS}], errors="ignore")
    texts = [f"IF {left} THEN {right}" for left, right in zip(frame["if"], frame["then"], strict=True)]
    records = [dict(zip(frame.columns, row, strict=True)) for row in frame.itertuples(index=False, name=None)]
    in_words = {name for name in meanings if rules.measures[name].dtype == object}
    beneath = {name: said.label for name, said in meanings.items()} if in_words else {}
    is_number = run.table.numbers is not None
    remarks = with_held_out([_remark(record, beneath, is_number) for record in records], run, chosen)
    if tables:
        remarks = [f"[{number}] {remark}" for number, remark in enumerate(remarks, 1)]
    for line, record in zip(aligned(texts, remarks), records, strict=True):
        yield line
        if beneath:
            yield from _lines_beneath(record, beneath)
    if texts and not beneath:
        yield ""
    if texts:
        yield from prose(_legend(run))
        unexplained = [name for name in _MEASURES if name not in meanings and (name in frame or name in order)]
        yield from (line for name in unexplained for line in comment(f"{name}: {_MEASURES[name]}"))
    for name, said in meanings.items():
        if texts and name not in in_words:
            yield from comment(f"{beneath.get(name, name)}: {said.meaning}")
    if len(rules) < len(run.rules):
        yield from comment(
            f"These are the {order} {len(rules):,} of {len(run.rules):,}. --out rules.txt saves them all."
        )
    yield from commented_sections(tables)
    yield from (line for _, section in run.sections for line in prose(" ".join(section.trust)))


def _shown(run: rulekit.Run, limit: int | None) -> tuple[rulekit.Array, str]:
    """The positions of the rules to show, and which those are."""
    rules = run.rules
    if limit is None or len(rules) <= limit:
        return np.arange(len(rules)), "first"
    always_counted = {*_COUNTS, "lift" if run.table.target is None else "mean"}
    if rules.measures.keys() - always_counted or run.stages[-1].kind != "source":  # a stage may have sorted them
        return np.arange(limit), "first"
    leverage = run.table.coverage(rules).counts().measure("leverage")
    return np.argsort(-leverage, kind="stable")[:limit], "strongest (by leverage)"


def _legend(run: rulekit.Run) -> str:
    covers = f"A rule covers the {'rows' if run.holdout is None else 'training rows'} that its IF fits"
    if run.table.numbers is None:
        return f"{covers}, and is right where THEN holds too. {run.held_out_legend}"
    return f"{covers}. A mean is that of {run.table.target} in those rows. {run.held_out_legend}"


def _right_of(rows: float, right: float) -> str:
    return f"{plural(rows, 'row')}, {plural(right, 'right', 'right')} ({right / rows:.1%})" if rows else "no row"


def _remark(record: dict[str, Any], beneath: Collection[str], is_number: bool) -> str:
    added = {name: value for name, value in record.items() if name not in ("if", "then", *_COUNTS, *beneath)}
    size = plural(record["covered"], "row") if is_number else _right_of(record["covered"], record["correct"])
    return ", ".join([f"covers {size}", *named(added)])


def _lines_beneath(record: dict[str, Any], labels: dict[str, str]) -> Iterator[str]:
    """Text does not fit beside a rule. So where a stage adds some, each explained column gets a line."""
    width = max(map(len, labels.values())) + 1
    for name, label in labels.items():
        if pd.notna(record[name]):
            yield from comment(f"  {label + ':':<{width}} {format_cell(record[name])}")
    yield ""
