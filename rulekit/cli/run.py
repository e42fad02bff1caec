"""`rulekit run`."""

import re
import sys
from pathlib import Path
from typing import Any

import click

from rulekit.cli import terminal
from rulekit.cli.arguments import PATH, Job, chain_flags, make_job
from rulekit.defaults import SCREEN_REPORT, SCREEN_REPORTER
from rulekit.errors import InputError
from rulekit.host import output
from rulekit.host.run import Interrupted, Run
from rulekit.rulefiles.writing import dump_rules


@terminal.command
@chain_flags
@click.option("--out", multiple=True, type=PATH, metavar="FILE", help="Write a report. Its suffix picks the reporter.")
@click.option(
    "--report", multiple=True, metavar="STEP", help='A reporter by name: "sql dialect=postgres path=rules.sql".'
)
def run(**arguments: Any) -> None:
    """Run a chain on a data file. By default it finds a short list or scorecard that suits the target."""
    job = make_job(**arguments)
    chain, reporters = job.chain, job.chain.reporters
    outputs = [reporter.path for reporter in reporters if reporter.path]
    read = [job.data, *([job.chain_file] if job.chain_file else [])]
    output.check_outputs(outputs, read)
    has_text = any(entry.full_name == SCREEN_REPORTER for entry in chain.registry.entries)
    show = has_text and len(outputs) == len(reporters)  # unless another report takes stdout
    try:
        with terminal.progress(notes=not (show and sys.stdout.isatty())):
            result = chain.run(job.table(), seed=job.seed, write=False)
    except Interrupted as stop:
        if stop.run is not None:
            _keep_partial(stop.run, job, outputs, show)
        raise
    result.write(reporters)
    if show:
        _show(result)
    for path in outputs:
        click.echo(f"Wrote {path}", err=True)


def _show(result: Run) -> None:
    text = result.report(SCREEN_REPORT)
    if not sys.stdout.isatty():
        output.write_stdout([text])
        return
    for line in text.splitlines():
        rule, mark, comment = ("", "", line) if line.startswith("#") else line.rpartition("  # ")
        rule = re.sub(
            r"\b(IF|AND|THEN|ELSE|SCORE|BASE|ODDS|CUTOFF|RATE OF|MEAN OF|FLAG|AGAINST)\b",
            lambda word: click.style(word[0], fg="cyan"),
            rule,
        )
        click.echo(rule + click.style(mark + comment, dim=bool(mark)))


def _keep_partial(result: Run, job: Job, outputs: list[Path], show: bool) -> None:
    if show:
        _show(result)
    else:
        click.echo(repr(result.rules), err=True)
    beside = next((path for path in outputs if path.suffix == ".json"), outputs[0] if outputs else Path(job.data.name))
    partial = beside.with_suffix(".partial.json")
    try:
        output.check_outputs([partial], [*result.inputs, *outputs])
    except InputError:  # the run started from an earlier partial list
        partial = beside.with_suffix(".next.partial.json")
    output.write_files([(partial, dump_rules(result.rules, result.record()))])
    click.echo(f"Wrote the best rules so far to {partial}", err=True)
