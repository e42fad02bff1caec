"""What a plugin's command needs in order to read rows and write reports as a bundled one does.

Whatever loads NumPy is imported only when the command runs, so that help does not wait for it.
"""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import click

from rulekit.cli.flags import PATH, data_flags
from rulekit.errors import did_you_mean
from rulekit.reading.options import NEW_ROW_OPTIONS, DataOptions

Callback: TypeAlias = Callable[..., Any]


def data_options(*names: str, new_rows: bool = False) -> Callable[[Callback], Callback]:
    """Give a command a flag for each of these data options, and pass those that were given as the dict `options`.

    With `new_rows`, it also gets those that say how to read new rows. With neither, it gets them all.
    """
    for name in names:
        if name not in DataOptions.model_fields:
            raise ValueError(f"There is no data option {name!r}.{did_you_mean(name, DataOptions.model_fields)}")
    chosen = list(dict.fromkeys([*names, *(NEW_ROW_OPTIONS if new_rows else ())])) or list(DataOptions.model_fields)

    def decorate(function: Callback) -> Callback:
        @functools.wraps(function)
        def with_options(*context: Any, **arguments: Any) -> Any:
            from rulekit.cli.arguments import given_options

            flags = {name: arguments.pop(name) for name in chosen}
            return function(*context, **arguments, options=given_options(flags))

        return data_flags(chosen)(with_options)

    return decorate


def report_options(function: Callback) -> Callback:
    """Give a command `--out` and `--report`, and pass `write`, a function that writes a result as they ask.

    Before the command starts, an output is refused if it cannot be written, or if another argument names it.
    """

    @click.option("--out", multiple=True, type=PATH, metavar="FILE", help="Also write it: .txt, .json, .html or .xlsx.")
    @click.option("--report", multiple=True, metavar="STEP", help='A reporter by name: "json" prints JSON.')
    @functools.wraps(function)
    def with_reports(*context: Any, out: Sequence[Path], report: Sequence[str], **arguments: Any) -> Any:
        from rulekit.cli.findings import Reports

        reports = Reports(out, report)
        reports.spare(_inputs(click.get_current_context()))
        return function(*context, **arguments, write=reports.write)

    return with_reports


def _inputs(context: click.Context) -> Iterator[Path]:
    """The places that a command is given. An option of plain text, such as `--decimal .`, names only a file."""
    from rulekit.host.output import places_of

    for parameter in context.command.params:
        is_a_place = isinstance(parameter, click.Argument) or isinstance(parameter.type, click.Path | click.File)
        given = None if parameter.name == "out" else context.params.get(parameter.name or "")
        for value in given if isinstance(given, tuple | list) else [given]:
            place = value.name if isinstance(parameter.type, click.File) and value else value
            if place and isinstance(place, str | os.PathLike) and (is_a_place or os.path.isfile(place)):  # noqa: PTH113
                yield from places_of(place)
