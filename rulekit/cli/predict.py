"""`rulekit predict` and `rulekit match`: saved rules on new rows, streamed."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rulekit.cli import terminal
from rulekit.cli.arguments import given_options
from rulekit.cli.row_files import check_row_file, write_rows
from rulekit.errors import plural
from rulekit.logs import note_log, progress_log
from rulekit.model.matching import matches
from rulekit.model.models import Model
from rulekit.model.new_rows import NewRows, input_names
from rulekit.rulefiles.loading import load_rules

_Piece = tuple[pd.DataFrame, pd.DataFrame]
"""Input cells, and beside each row of them what rulekit adds."""


def predict(rules: Path, data: str, out: Path | None, **flags: Any) -> None:
    check_row_file(out, rules, data)
    model = load_rules(rules)
    if not isinstance(model, Model):
        model.refuse_to_predict()
    rows = model.new_rows(data, **given_options(flags))
    pieces = ((rows.cells(table), model.answers(table).assign(unfamiliar=model.unfamiliar(table))) for table in rows)
    _write(pieces, rows, out)


def match(rules: Path, data: str, out: Path | None, top: int | None, by: str | None, **flags: Any) -> None:
    check_row_file(out, rules, data)
    rows, found = matches(load_rules(rules), data, top, by, **given_options(flags))
    matched = 0

    def pieces() -> Iterator[_Piece]:
        nonlocal matched
        for table, positions, lines in found:
            matched += len(np.unique(positions))
            yield (table.frame if table.baskets is None else table.baskets.details).iloc[positions], lines

    _write(pieces(), rows, out)
    if matched < rows.count:
        lacking = "No rule covers" if top is None else "No rule has a new item for"
        terminal.note(f"{lacking} {plural(rows.count - matched, 'row')} of {rows.count:,}, so those have no line.")


def _write(pieces: Iterable[_Piece], rows: NewRows, out: Path | None) -> None:
    def joined() -> Iterator[pd.DataFrame]:
        names: list[str] = []
        for cells, added in pieces:
            names = names or _names(list(cells.columns), list(added.columns))
            both = pd.concat([cells.reset_index(drop=True), added.reset_index(drop=True)], axis=1)
            progress_log.info("%s done", plural(rows.count, "row"))
            yield both.set_axis(names, axis=1)

    write_rows(joined(), out)


def _names(theirs: list[str], ours: list[str]) -> list[str]:
    """The input's names, changed where they would clash with ours, and then ours."""
    names = input_names(theirs, ours)
    for name, renamed in zip(theirs, names, strict=True):
        if renamed != name:
            note_log.warning("The input's column %r is written as %r, since the output has its own.", name, renamed)
    return [*names, *ours]
