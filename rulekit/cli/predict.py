"""`rulekit predict` and `rulekit match`: saved rules on new rows, streamed as CSV."""

import contextlib
import csv
import io
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from rulekit.cli import terminal
from rulekit.cli.arguments import PATH, data_flags, given_options
from rulekit.data.options import FILE_OPTIONS
from rulekit.errors import plural
from rulekit.formats.rules_file import load_rules
from rulekit.host import output
from rulekit.host.context import progress_log
from rulekit.matching import NewRows, matches
from rulekit.rules.rulelist import RuleList

_Piece = tuple[pd.DataFrame, pd.DataFrame]
"""Input cells, and beside each row of them what rulekit adds."""


def _streaming(function: Callable[..., None]) -> click.Command:
    function = data_flags(FILE_OPTIONS)(function)
    function = click.option("--out", type=PATH, metavar="FILE", help="Write here, not to standard output.")(function)
    return terminal.command(click.argument("rules", type=PATH)(click.argument("data", type=PATH)(function)))


@_streaming
def predict(rules: Path, data: Path, out: Path | None, **flags: Any) -> None:
    """Apply a saved rule list to new rows.

    Writes CSV: the input's columns, then prediction, rule and probability_<class>.
    """
    model = load_rules(rules)
    if not isinstance(model, RuleList):
        model.refuse_to_predict()
    rows, outcomes = NewRows(data, model, **given_options(flags)), model.outcomes().astype(str).astype(object)
    _write(((table.frame, outcomes.iloc[model.decide(table)]) for table in rows), rows, out, [rules, data])


@_streaming
def match(rules: Path, data: Path, out: Path | None, **flags: Any) -> None:
    """List the rules that cover each new row or basket.

    Writes CSV, a line for each row and rule: the input's columns, then row, rule, if, then and measures.
    """
    loaded = load_rules(rules)
    rows = NewRows(data, loaded, **given_options(flags))
    matched = 0

    def pieces() -> Iterator[_Piece]:
        nonlocal matched
        for table, positions, lines in matches(loaded, rows):
            matched += len(np.unique(positions))
            yield table.frame.iloc[positions, : 0 if rows.file.format == "basket" else None], lines

    _write(pieces(), rows, out, [rules, data])
    if matched < rows.count:
        terminal.note(f"No rule covers {plural(rows.count - matched, 'row')} of {rows.count:,}, so those have no line.")


def _write(pieces: Iterable[_Piece], rows: NewRows, out: Path | None, inputs: list[Path]) -> None:
    def chunks() -> Iterator[str]:
        for position, (cells, added) in enumerate(pieces):
            text = io.StringIO()
            writer = csv.writer(text, lineterminator="\n")
            if position == 0:
                ours, theirs = list(added.columns), list(cells.columns)
                writer.writerow([*(_clear_of(name, ours + theirs) if name in ours else name for name in theirs), *ours])
            columns = [_cells(column) for part in (cells, added) for _, column in part.items()]
            writer.writerows(zip(*columns, strict=True))
            progress_log.info("%s done", plural(rows.count, "row"))
            yield text.getvalue()

    if out:
        output.check_outputs([out], inputs)
    with terminal.progress() if out or not sys.stdout.isatty() else contextlib.nullcontext():
        if out:
            output.write_files([(out, chunks())])
        else:
            output.write_stdout(chunks())
    for note in rows.notes:
        terminal.note(note)


def _cells(column: "pd.Series[Any]") -> list[Any]:
    """With None, which is written as an empty cell, for whatever is missing."""
    cells: list[Any] = np.where(column.isna(), None, column.to_numpy(object)).tolist()  # type: ignore[call-overload]
    return cells


def _clear_of(name: str, taken: list[Any]) -> str:
    renamed = name
    while renamed in taken:
        renamed = f"input_{renamed}"
    terminal.note(f"The input's column {name!r} is written as {renamed!r}, since the output has its own.")
    return renamed
