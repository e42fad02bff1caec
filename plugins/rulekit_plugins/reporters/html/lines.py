"""The rules as the page first shows them: a line each, with any held-out figures beside the training ones."""

from collections.abc import Sequence
from typing import NamedTuple

import rulekit
from rulekit_plugins.reporters.html.sheets import Column, Sheet, figures, ranges, rule_numbers
from rulekit_plugins.reporters.html.stories.story import Story
from rulekit_plugins.reporters.html.words import amount, count, percent

_MOST_EMPTY = 3  # so few rules with no rows are a finding. More are clutter


class Lines(NamedTuple):
    shown: Sheet
    folded: Sheet | None
    """The rules that have no row, if they are many."""


def lines_of(run: rulekit.Run, story: Story) -> Lines | None:
    """None if there are none, or if a stage has restated a set's rules and there is nothing to add."""
    is_restated = any(section.restates_columns and not section.technical for _, section in run.sections)
    if not story.names or (is_restated and not run.rules.decides and run.held_out is None):
        return None
    wordings = Column("Rule", story.wordings, look="rule")
    held_out = held_out_columns(run, story.names)
    training = [column for column in story.columns if not (held_out and column.look == "range")]  # theirs is fairer
    sheet = Sheet([rule_numbers(story.names), wordings, *training, *held_out])
    rows = list(story.rows)
    if run.held_out is not None:
        rows = (run.held_out["held_out_rows"].loc[list(story.names)] + rows).tolist()
    empty = {line for line, name in enumerate(story.names) if isinstance(name, int) and not rows[line]}
    if len(empty) <= _MOST_EMPTY or len(empty) == len(rows):
        return Lines(sheet, None)
    others = [line for line in range(len(rows)) if line not in empty]
    return Lines(sheet.take(others), Sheet(sheet.columns[:2]).take(sorted(empty)))


def held_out_columns(run: rulekit.Run, names: Sequence[int | str]) -> list[Column]:
    """The rows, their rate or mean, and its range."""
    if run.held_out is None:
        return []
    lines = run.held_out.loc[list(names)]
    what, printed = ("mean", amount) if "held_out_mean" in lines else ("rate", percent)
    applies = "decides" if run.rules.ordered else "fits"
    kept_back = f"The rows that it {applies} among those that were kept back from the learning, as a fair test."
    return [
        figures("Held-out rows", lines["held_out_rows"], count, kept_back),
        figures(f"Held-out {what}", lines[f"held_out_{what}"], printed, _held_out_meaning(run)),
        ranges(
            "Held-out range",
            lines["held_out_low"],
            lines["held_out_high"],
            printed,
            f"Where the true {what} probably lies, by those rows: a 95% interval.",
        ),
    ]


def _held_out_meaning(run: rulekit.Run) -> str:
    rules, table = run.rules, run.table
    if table.numbers is not None:
        return f"The average {table.target} of those rows."
    if isinstance(rules, rulekit.Model) and rules.positive is not None:
        return f"The share of those rows that have {table.thens[table.class_index(rules.positive)]}."
    return "The share of those rows for which it is right."
