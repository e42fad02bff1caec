"""`rulekit check`."""

import sys
import traceback

import click

from rulekit.cli import terminal
from rulekit.errors import plural
from rulekit.host.registry import Registry


@terminal.command
@click.argument("name")
def check(name: str) -> None:
    """Run the conformance checks on a component, or on every component of a distribution."""
    from rulekit.testing import run_checks

    registry, failed, total = Registry.discover(), 0, 0
    entries = [entry for entry in registry.entries if entry.provider == name] or [registry.find(name)]
    for entry in entries:
        click.echo(f"{entry.full_name}, a {entry.component.kind}")
        for each, failure in run_checks(entry.component):
            failed, total = failed + bool(failure), total + 1
            click.echo(
                f"  {click.style('FAIL', fg='red') if failure else click.style('ok  ', fg='green')}  {each.name}"
            )
            if failure:
                click.echo("".join(f"      {line}\n" for line in str(failure).splitlines()[1:]), nl=False)
            if failure and terminal.debugging():
                traceback.print_exception(failure)
    for broken in (failure for failure in registry.failures if failure.provider == name):
        failed, total = failed + 1, total + 1
        click.echo(broken)
    click.echo(f"{failed} of {plural(total, 'check')} failed." if failed else f"All {total} checks passed.")
    sys.exit(bool(failed))
