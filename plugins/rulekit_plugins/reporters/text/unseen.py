"""Figures on unseen rows, in the text report."""

from collections.abc import Iterator, Sequence

import numpy as np

import rulekit
from rulekit.helpers import plural
from rulekit_plugins.reporters.text.layout import prose, short


def estimate_lines(run: rulekit.Run) -> Iterator[str]:
    """The figures each start a line, and what they mean follows as a paragraph."""
    if run.estimate is None:
        return
    count = len(run.estimate.figures)
    for sentence in run.estimate.sentences[:count]:
        yield from prose(sentence)
    yield from prose(" ".join(run.estimate.sentences[count:]))


def with_held_out(remarks: Sequence[str], run: rulekit.Run, lines: rulekit.Array | slice = slice(None)) -> list[str]:
    """`remarks` are those of some `lines` of the result, or of all."""
    if run.held_out is None:
        return list(remarks)
    held_out, is_number = run.held_out.iloc[lines], run.table.numbers is not None
    figure = "mean" if is_number else "rate"
    sides = zip(held_out["held_out_rows"], held_out[f"held_out_{figure}"], held_out[f"training_{figure}"], strict=True)
    return [f"{remark}; held out: {_figures(*side, is_number)}" for remark, side in zip(remarks, sides, strict=True)]


def _figures(rows: float, now: float, before: float, is_number: bool) -> str:
    if not rows:
        return "no row"

    def printed(value: float) -> str:
        return short(value) if is_number else f"{value:.1%}"

    shown = f"{plural(rows, 'row')}, {'mean ' if is_number else ''}{printed(now)}"
    return shown if np.isnan(before) else f"{shown} against {printed(before)}"
