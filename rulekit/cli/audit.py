"""`rulekit audit`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from rulekit.auditing import audits
from rulekit.cli import terminal
from rulekit.cli.arguments import given_options
from rulekit.cli.findings import Reports
from rulekit.errors import InputError
from rulekit.host.output import places_of
from rulekit.rulefiles.loading import rules_for

_DRIFTED = 3  # the exit code. 1 is an error, and 2 a mistake in the arguments


def audit(
    model: Path,
    data: str,
    fail_on_drift: bool,
    limit: Sequence[str],
    out: Sequence[Path],
    report: Sequence[str],
    **flags: Any,
) -> None:
    reports = Reports(out, report)
    reports.spare([model, *places_of(data)])
    options = given_options(flags)
    rules = rules_for(model, data, options)
    if fail_on_drift and not audits.has_training_figures(rules):
        raise InputError(
            f"--fail-on-drift compares with training, and {model} holds no training figures. Count the rules on the "
            f'rows that they are known to suit, and audit that file: rulekit run ROWS --target COLUMN --source "file '
            f'path={model}" --out counted.json'
        )
    with terminal.progress(notes=False):  # the audit has them
        result = audits.audit(rules, data, limits=_limits(limit), **options)
    reports.write(result)
    if fail_on_drift and result.drifted:
        click.echo(result.document.lead[0], err=True)
        sys.exit(_DRIFTED)


def _limits(settings: Sequence[str]) -> dict[str, Any]:
    limits = {}
    for setting in (each for given in settings for each in given.split(",")):
        name, equals, number = setting.partition("=")
        if not equals:
            raise InputError(f"Write --limit as NAME=NUMBER, such as factor=1.3, and not {setting!r}.")
        limits[name.strip().replace("-", "_")] = number.strip()
    return limits
