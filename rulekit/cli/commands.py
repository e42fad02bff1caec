"""The bundled commands."""

from collections.abc import Iterator

import click

from rulekit.cli import audit, compare, evaluate, plan, plugins, predict, run
from rulekit.discovery.hooks import hookimpl


@hookimpl
def rulekit_commands() -> Iterator[click.Command]:
    yield from (run.run, predict.predict, predict.match, plan.plan, evaluate.evaluate, audit.audit, compare.compare)
    yield from (plugins.plugins, plugins.check, plugins.new_plugin)
