"""The command `review`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click

import rulekit
from rulekit.helpers import data_options, report_options

_FOUND = 3  # the exit code. 1 is an error, and 2 a mistake in the arguments


@click.command("review")
@click.argument("rules", type=click.Path(path_type=Path, readable=False))
@click.argument("data", required=False)
@click.option("--fail-on-findings", is_flag=True, help="Exit with 3 if anything is found, or is left undecided.")
@click.option("--time-limit", type=float, metavar="SECONDS", help="The time for the proofs. By default 60.")
@click.option("--flag", multiple=True, metavar="A,B", help="The actions that count as catching the positive class.")
@report_options
@data_options("target", "positive", "weight", "count", new_rows=True)
def review(
    rules: Path,
    data: str | None,
    fail_on_findings: bool,
    time_limit: float | None,
    flag: Sequence[str],
    options: dict[str, Any],
    write: Callable[["rulekit.Review"], None],
) -> None:
    """Prove which rules do nothing, contradict others or leave a gap.

    It needs no data. With DATA, each rule also gets the rows that it fits, decides and alone flags.
    """
    if time_limit is not None:
        options["time_limit"] = time_limit
    result = rulekit.review(rules, data, flag=flag or None, **options)
    write(result)
    if fail_on_findings and result.findings:
        click.echo(result.document.lead[0], err=True)
        sys.exit(_FOUND)


@rulekit.hookimpl
def rulekit_commands() -> Iterator[click.Command]:
    yield review
