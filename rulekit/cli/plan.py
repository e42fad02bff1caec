"""`rulekit plan`: saved actions on new rows."""

from pathlib import Path
from typing import Any

import click
import pandas as pd

from rulekit import planning
from rulekit.cli.arguments import given_options
from rulekit.cli.row_files import check_row_file, write_rows
from rulekit.document import Grid
from rulekit.reading.options import NEW_ROW_OPTIONS

_DECIMALS = 6  # of a chance: far finer than any estimate


def plan(actions: Path, data: str, out: Path | None, **flags: Any) -> None:
    check_row_file(out, actions, data)
    reading = given_options({name: flags.pop(name) for name in NEW_ROW_OPTIONS})
    made = planning.plan(actions, data, **flags, **reading)
    write_rows(map(_for_a_file, made), out, for_spreadsheets=True)
    click.echo(made.summary, err=True)
    for grid in (part for section in made.document.sections for part in section.parts if isinstance(part, Grid)):
        click.echo("\n".join(grid.as_text()), err=True)


def _for_a_file(lines: pd.DataFrame) -> pd.DataFrame:
    """Values are of any column, so a typed format needs them as text."""
    values = {side: lines[side].map(str, na_action="ignore") for side in ("from", "to")}
    return lines.assign(**values).round(dict.fromkeys(["probability", "before", "gain", "worth"], _DECIMALS))
