"""`rulekit plan`: saved actions on new rows."""

from pathlib import Path
from typing import Any

import click
import pandas as pd

from rulekit import planning
from rulekit.cli.arguments import DATA, PATH, data_flags, given_options
from rulekit.cli.row_files import check_row_file, write_rows
from rulekit.document import Grid
from rulekit.reading.options import NEW_ROW_OPTIONS

_DECIMALS = 6  # of a chance: far finer than any estimate


@click.command()
@click.argument("actions", type=PATH)
@click.argument("data", type=DATA)
@click.option("--id", metavar="COLUMN", help="The column that identifies rows. By default they are numbered from 1.")
@click.option("--best", is_flag=True, help="Keep only each row's best action: the cheapest, then the largest gain.")
@click.option("--budget", type=float, metavar="SUM", help="Pick at most one action a row, for the most expected gain.")
@click.option("--value", metavar="COLUMN", help="What the outcome is worth for each row. By default, 1.")
@click.option("--control", type=float, default=0, metavar="SHARE", help="Mark this share of rows, to be left alone.")
@click.option("--seed", type=int, default=0, metavar="N", help="Draws the control rows. By default, 0.")
@click.option(
    "--out", type=PATH, metavar="FILE", help="Write .csv, .tsv, either with .gz, or .parquet. By default, print CSV."
)
@data_flags(NEW_ROW_OPTIONS)
def plan(actions: Path, data: str, out: Path | None, **flags: Any) -> None:
    """Say what each new row should change, by saved action rules.

    Writes a line for each row, rule and change: the row's id, rule, column, from, to, cost, the probability of the
    wanted outcome afterwards, that before, and the gain.
    """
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
