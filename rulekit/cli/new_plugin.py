"""`rulekit new-plugin`."""

import shlex
from pathlib import Path

import click

from rulekit.cli import terminal
from rulekit.cli.arguments import PATH
from rulekit.discovery.hooks import STEP_KINDS
from rulekit.scaffold import write_plugin


@terminal.command
@click.argument("directory", type=PATH)
@click.option(
    "--kind", type=click.Choice(STEP_KINDS), default="selector", show_default=True, help="The kind of component."
)
@click.option("--name", help="The package's name. By default, the folder's.")
def new_plugin(directory: Path, kind: str, name: str | None) -> None:
    """Write a working plugin package to start from."""
    component = write_plugin(directory, kind, name or directory.resolve().name)
    click.echo(f"Wrote the {kind} {component!r} to {directory}. Next:\n")
    click.echo(f'  cd {shlex.quote(str(directory))}\n  pip install -e ".[test]"\n  rulekit check {component}\n  pytest')
