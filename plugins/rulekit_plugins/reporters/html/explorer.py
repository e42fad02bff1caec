"""The table and the plot in which a reader filters and sorts the rules."""

import dataclasses
import zlib
from collections.abc import Sequence
from typing import Any

import pandas as pd

import rulekit
from rulekit.helpers import MEASURES, Ranked, plural
from rulekit_plugins.reporters.html.plot import Plot
from rulekit_plugins.reporters.html.pool import READABLE, Pool, if_choices, printed_ifs, printed_thens, then_choices
from rulekit_plugins.reporters.html.sheets import Sheet, SheetColumn, Wording, as_column, rule_numbers
from rulekit_plugins.reporters.html.summary import measure

_ALONE = ", alone"  # in a list, it ends the label of a figure that counts every row that the rule fits
_BENEATH_A_MODEL = 15  # rows at first. The model itself has been shown whole


class Explorer:
    """The first rows of `sheet` are plain HTML. The scripts draw any others from `data`."""

    def __init__(self, run: rulekit.Run, pool: Pool) -> None:
        self._run, self._pool = run, pool
        self.first_rows = _BENEATH_A_MODEL if run.rules.decides else READABLE
        self.others = len(pool.rules) - len(pool.places)
        """The candidates on the page that were not chosen."""
        self.sheet = Sheet([each for each in self._columns() if each.look == "number" or any(each.cells)])
        self.plot = Plot(pool, run.table) if pool.has_outcomes and pool.counts.covered.any() else None
        self.choices = {"if": if_choices(pool.rules), "then": then_choices(pool.thens)}

    @property
    def scope(self) -> str:
        """Which rules are here, and which are left out."""
        pool, total, here = self._pool, len(self._run.rules), len(self._pool.places)
        if here < total:
            which = "first" if pool.in_own_order else "strongest"
            return (
                f"This page holds the {which} {here:,} of the {total:,} rules, and leaves out {total - here:,}. "
                "Filters search only these. A CSV or JSON report has them all."
            )
        if not self.others:
            return ""
        others = plural(self.others, "candidate")
        if pool.is_full:
            others = f"{self.others:,} of the strongest among {plural(len(self._run.candidates), 'candidate')}"
        opening = "The chosen rules come first, with their numbers. After them, the" if here else "The"
        return f"{opening} page lists {others}: rules that were considered, and not chosen."

    @property
    def about_then(self) -> str:
        """What a reader must know to set THEN against the figures."""
        rules, table = self._run.rules, self._run.table
        if not self._pool.has_outcomes:
            return ""
        if isinstance(rules, rulekit.Model) and rules.gives_actions and rules.positive is not None:
            outcome = table.thens[table.class_index(rules.positive)]
            return f"Whatever a rule's action, its confidence and lift are those of {outcome}."
        return "" if table.numbers is None else "Here THEN says whether a rule points to high or to low values."

    @property
    def data(self) -> dict[str, Any]:
        """`version` keeps the filters of one report from being put on another that has taken its file's place."""
        cells = [[number, [rule.conditions, rule.outcome], *others] for number, rule, *others in self.sheet.rows]
        sides = {"if": self._pool.rules.if_ids, "then": self._pool.thens.then_ids}
        return {
            "version": zlib.crc32(repr(cells).encode()),
            "page": self.first_rows,
            "columns": [{"label": each.label, "look": each.look, "order": each.order} for each in self.sheet.columns],
            "cells": cells,
            "ids": {side: [row[row >= 0].tolist() for row in ids] for side, ids in sides.items()},
            "choices": self.choices,
            "dots": [dot.row for dot in reversed(self.plot.dots)] if self.plot else [],
        }

    def _columns(self) -> list[SheetColumn]:
        """A model's own figures lead. In a list, they differ from those of the same rule on its own."""
        run, pool = self._run, self._pool
        alone = [measure(name, pool.counts) for name in _usual_measures(run, pool)]
        if run.rules.ordered:
            alone = [dataclasses.replace(column, label=column.label + _ALONE) for column in alone]
        numbers = (pool.places + 1).tolist()
        leading: Sequence[SheetColumn]
        if run.overview is None:
            leading, held_out = [], list(map(as_column, run.held_out_columns(numbers)))
        else:
            lines = run.overview.profile.index.get_indexer(pd.Index(numbers)).tolist()
            leading, held_out = Sheet(list(map(as_column, run.overview.description.leading))).take(lines).columns, []
        return [
            rule_numbers(pool.numbers),
            SheetColumn("Rule", list(map(Wording, printed_ifs(pool.rules), printed_thens(pool.thens))), look="rule"),
            *(self._padded(as_column(column)) for column in run.attribute_columns(pool.places.tolist())),
            *map(self._padded, leading),
            *alone,
            *map(self._padded, held_out),
            *_added_columns(run, pool),
        ]

    def _padded(self, column: SheetColumn) -> SheetColumn:
        """Other candidates have no such figure."""
        return dataclasses.replace(column, cells=[*column.cells, *[""] * self.others])


def _usual_measures(run: rulekit.Run, pool: Pool) -> list[str]:
    """A model has figures of its own, which need room."""
    if not pool.has_outcomes:
        return ["covered"]
    if run.table.numbers is not None:
        return ["covered", "mean", "difference"]
    if run.rules.decides:
        return ["covered", "confidence", "lift"]
    return ["covered", "correct", "confidence", "lift", "support"]


def _added_columns(run: rulekit.Run, pool: Pool) -> list[SheetColumn]:
    """Whatever else the rules carry, unless a section has already laid it out."""
    laid_out = {name for _, part in run.sections if not part.restates_columns for name in part.shows_columns}
    left_out = {*_usual_measures(run, pool), *laid_out, "correct", "support", "confidence"}
    columns = []
    for name, values in pool.rules.measures.items():
        if name not in left_out:
            column = as_column(run.measure_column(name, values))
            label = column.label + (_ALONE if run.rules.ordered and name in MEASURES else "")
            order = sorted({cell for cell in values if isinstance(cell, Ranked)}) if column.look == "words" else []
            columns.append(dataclasses.replace(column, label=label, order=order))
    return columns
