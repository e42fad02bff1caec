"""Which rules cover each new row or basket."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulekit.errors import InputError
from rulekit.model.beside import input_names
from rulekit.model.new_rows import NewRows, Rows
from rulekit.model.offers import Offers
from rulekit.model.rulesets import RuleSet
from rulekit.table.table import Table
from rulekit.values import Array

_LINES_A_PIECE = 100_000


class Matches(NamedTuple):
    """Some lines of `match`, and the position in `table` of each line's row. A row's lines are in one piece."""

    table: Table
    positions: Array
    lines: pd.DataFrame


def match(
    rules: RuleSet, rows: Rows, *, top: int | None = None, by: str | None = None, **options: Any
) -> Iterator[pd.DataFrame]:
    """Stream the rules that cover each row of a frame or a file, or each basket.

    Each piece has a line for a row and a rule that covers it: `row` and `rule`, both counted from 1, then
    `if`, `then` and the rule's saved measures. For a list, `decides` marks each row's first rule. Baskets that have an
    order number get it in front.

    With `top`, a line is instead one of the best so many items that a basket lacks, with its `rank`, the `item`, and
    the rule behind it. `by` names the measure that makes a rule the best.
    """
    return map(_with_details, matches(rules, rows, top, by, **options)[1])


def matches(
    rules: RuleSet, rows: Rows, top: int | None, by: str | None, **options: Any
) -> tuple[NewRows, Iterator[Matches]]:
    """The rows, which are read as the matches are taken."""
    if top is None and by is not None:
        raise InputError("'by' ranks recommendations, so also give 'top'.")
    offers = None if top is None else Offers(rules, top, by)
    thens = [] if offers is None else rules.conditions_used(then=True)
    new_rows = NewRows(rows, [*rules.conditions_used(), *thens], rules.reading, **options)
    return new_rows, _pieces(rules, new_rows, offers)


def _pieces(rules: RuleSet, rows: NewRows, offers: Offers | None) -> Iterator[Matches]:
    described = rules.to_frame()
    for table in rows:
        for found in _covering(rules, table) if offers is None else offers.best(table):
            for some in _whole_rows(found):
                positions, rule = some["row"].to_numpy(), some["rule"].to_numpy()
                numbered = some.assign(row=rows.numbers(table)[positions], rule=rule + 1).reset_index(drop=True)
                lines = pd.concat([numbered, described.iloc[rule].reset_index(drop=True)], axis=1)
                if rules.ordered:
                    lines["decides"] = np.diff(positions, prepend=-1) > 0
                yield Matches(table, positions, lines)


def _covering(rules: RuleSet, table: Table) -> Iterator[pd.DataFrame]:
    """Each `row` with each `rule` that covers it, as positions, in that order."""
    coverage = table.coverage(rules)
    for stretch in coverage.stretches():
        pairs = coverage.row_lists(stretch).tocsc().tocoo()
        yield pd.DataFrame({"row": stretch.start + pairs.col.astype(np.int64), "rule": pairs.row.astype(np.int64)})


def _whole_rows(found: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """At least one piece, since each line is about to grow by its rule's text."""
    rows = found["row"].to_numpy()
    cuts = np.unique(np.searchsorted(rows, rows[_LINES_A_PIECE::_LINES_A_PIECE]))
    return (found.iloc[start:stop] for start, stop in itertools.pairwise([0, *cuts[cuts > 0], len(rows)]))


def _with_details(piece: Matches) -> pd.DataFrame:
    if piece.table.baskets is None:
        return piece.lines
    details = piece.table.baskets.details.iloc[piece.positions].reset_index(drop=True)
    return pd.concat([details.set_axis(input_names(details.columns, piece.lines.columns), axis=1), piece.lines], axis=1)
