"""`rulekit predict` and `rulekit match`: saved rules on new rows, streamed."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rulekit.cli import terminal
from rulekit.cli.arguments import given_options
from rulekit.cli.row_files import check_row_file, write_rows
from rulekit.errors import InputError, plural
from rulekit.logs import note_log, progress_log
from rulekit.model.familiarity import unfamiliar_columns
from rulekit.model.matching import matches
from rulekit.model.models import Model, answers_by_case
from rulekit.model.new_rows import NewRows, input_names
from rulekit.model.picked import Picked
from rulekit.rulefiles.loading import rules_for

_Piece = list[Picked]
"""Input cells, and then what rulekit adds beside them."""


def predict(
    rules: Path,
    data: str,
    out: Path | None,
    reasons: int | None,
    wording: Path | None,
    adverse: str | None,
    **flags: Any,
) -> None:
    if reasons is None and (wording or adverse):
        raise InputError("--wording and --adverse are for reasons. Say how many, as in --reasons 4.")
    check_row_file(out, rules, data, *filter(None, [wording]))
    options = given_options(flags)
    model = rules_for(rules, data, options)
    if not isinstance(model, Model):
        model.refuse_to_predict()
    if reasons is not None:
        model = model.with_reasons(reasons, wording, adverse)
        if adverse is None and model.adverse_reasons is not None:
            note_log.warning("%s To choose another outcome, give --adverse.", model.adverse_reasons.explanation)
    rows = model.new_rows(data, **options)

    def pieces() -> Iterator[_Piece]:
        for table in rows:
            yield [Picked(rows.cells(table)), answers_by_case(model, table), unfamiliar_columns(table, rows.columns)]

    _write(pieces(), rows, out)


def match(rules: Path, data: str, out: Path | None, top: int | None, by: str | None, **flags: Any) -> None:
    check_row_file(out, rules, data)
    options = given_options(flags)
    rows, found = matches(rules_for(rules, data, options), data, top, by, **options)
    matched = 0

    def pieces() -> Iterator[_Piece]:
        nonlocal matched
        for table, positions, parts in found:
            matched += int(np.count_nonzero(np.diff(positions, prepend=-1)))
            yield [Picked(table.frame if table.baskets is None else table.baskets.details, positions), *parts]

    _write(pieces(), rows, out)
    if matched < rows.count:
        lacking = "No rule covers" if top is None else "No rule has a new item for"
        terminal.note(f"{lacking} {plural(rows.count - matched, 'row')} of {rows.count:,}, so those have no line.")


def _write(pieces: Iterable[_Piece], rows: NewRows, out: Path | None) -> None:
    def renamed() -> Iterator[_Piece]:
        names = None
        for cells, *added in pieces:
            if names is None:
                names = _names(list(cells.frame.columns), [name for part in added for name in part.frame.columns])
            progress_log.info("%s done", plural(rows.count, "row"))
            yield [Picked(cells.frame.set_axis(names, axis=1), cells.rows), *added]

    write_rows(renamed(), out)


def _names(theirs: list[str], ours: list[str]) -> list[str]:
    """The input's names, changed where they would clash with ours."""
    names = input_names(theirs, ours)
    for name, renamed in zip(theirs, names, strict=True):
        if renamed != name:
            note_log.warning("The input's column %r is written as %r, since the output has its own.", name, renamed)
    return names
