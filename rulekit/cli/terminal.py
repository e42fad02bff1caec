"""Progress, notes and errors on stderr."""

import contextlib
import functools
import logging
import sys
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import click
from rich.console import Console
from rich.live import Live
from rich.text import Text

from rulekit.errors import InputError, PluginError, without_passwords
from rulekit.logs import MILESTONE, note_log, progress_log

_LOG_SECONDS = 3.0


def note(message: object) -> None:
    click.echo(f"Note: {message}", err=True)


def debugging() -> bool:
    context = click.get_current_context()
    return bool(context.meta.get("debug") or context.find_root().params.get("debug"))


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Left alone, click keeps only the last of an option that is given twice."""
        given = Counter(self.make_parser(ctx).parse_args(list(args))[2])
        for option, times in given.items():
            if times > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
                raise click.UsageError(f"{option.opts[0]} is given {times} times, and takes one value.", ctx)
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:  # which quotes an argument that it did not expect
            if without_passwords(error.message) == error.message:
                raise
            raise click.UsageError(without_passwords(error.message), ctx) from None


def command(function: Callable[..., None]) -> click.Command:
    """A command on which a mistake is one message, and Ctrl-C exits with 130."""

    @functools.wraps(function)
    def guarded(debug: bool, **arguments: Any) -> None:
        click.get_current_context().meta["debug"] = debug
        try:
            function(**arguments)
        except (InputError, PluginError) as error:
            if debugging():
                traceback.print_exc()
            hint = " Run with --debug for the traceback." if isinstance(error, PluginError) and not debugging() else ""
            raise click.ClickException(f"{error}{hint}") from None
        except MemoryError:
            raise click.ClickException("Out of memory. Use fewer rows, columns or rules.") from None
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            sys.exit(130)

    made = click.command(function.__name__.replace("_", "-"), cls=_Command)(guarded)
    made.params.append(click.Option(["--debug"], is_flag=True, envvar="RULEKIT_DEBUG", help="Show tracebacks."))
    return made


class _Display(logging.Handler):
    """One line that updates on a terminal. Elsewhere, a line every few seconds."""

    def __init__(self, notes: bool) -> None:
        super().__init__()
        self.notes = notes
        self.console = Console(stderr=True)
        self.status = (
            Live(console=self.console, transient=True, redirect_stdout=False) if self.console.is_terminal else None
        )
        self.started = time.monotonic()
        self.message = ""
        self.done = threading.Event()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.name == note_log.name:
            if self.notes:
                self.say(f"Note: {message}")
        elif record.levelno >= logging.WARNING:
            self.say(message)
        else:
            self.message = message
            if not self.status and not self.done.is_set() and vars(record).keys() >= MILESTONE.keys():
                self.say(self.line())

    def line(self) -> str:
        return f"[{time.monotonic() - self.started:.0f} s] {self.message}"

    def say(self, message: str) -> None:
        self.console.print(Text(message), soft_wrap=True)

    def keep_pace(self) -> None:
        while not self.done.wait(0.25 if self.status else _LOG_SECONDS):
            line = self.line()
            if self.status:
                self.status.update(Text(line, style="dim"))
                self.status.start()
            else:
                self.say(line)


@contextlib.contextmanager
def progress(notes: bool = True, pace: bool = True) -> Iterator[None]:
    """While the block runs, show each note as it arises, and with `pace` how far the work has come."""
    display, log = _Display(notes), logging.getLogger("rulekit")
    pacer = threading.Thread(target=display.keep_pace, daemon=True)
    level = progress_log.level
    progress_log.setLevel(logging.INFO)
    log.addHandler(display)
    if not pace:
        display.done.set()
    pacer.start()
    try:
        yield
    finally:
        display.done.set()
        pacer.join()
        if display.status:
            display.status.stop()
        log.removeHandler(display)
        progress_log.setLevel(level)
