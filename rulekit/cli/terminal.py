"""Progress, notes and errors on stderr."""

import contextlib
import logging
import sys
import threading
import time
from collections.abc import Iterator

import click

from rulekit.cli.importing import collector_paused
from rulekit.discovery.registry import Registry, current_registry
from rulekit.logs import MILESTONE, note_log, progress_log

_LOG_SECONDS = 3.0


def note(message: object) -> None:
    click.echo(f"Note: {message}", err=True)


def debugging() -> bool:
    return bool(click.get_current_context().meta.get("debug"))


def loaded_registry(bundled: bool = False) -> Registry:
    """The command's registry with others' plugins imported, and a note of each name that disables nothing."""
    registry = current_registry()
    with collector_paused():
        registry.load(bundled=bundled or bool(registry.disabled))
    for name in sorted(registry.disabled - registry.skipped):
        note(f"No installed plugin is called {name!r}, so there is nothing to disable.")
    return registry


class _StatusLine:
    """The last line of a terminal, beneath what is said. Only a terminal waits for rich to load."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        self._text = Text
        self._live = Live(console=Console(stderr=True), transient=True, redirect_stdout=False)

    def say(self, message: str) -> None:
        self._live.console.print(self._text(message), soft_wrap=True)

    def show(self, line: str) -> None:
        self._live.update(self._text(line, style="dim"))
        self._live.start()

    def clear(self) -> None:
        self._live.stop()


class _Display(logging.Handler):
    """One line that updates on a terminal. Elsewhere, a line every few seconds."""

    def __init__(self, notes: bool) -> None:
        super().__init__()
        self.notes = notes
        self.status = _StatusLine() if sys.stderr and sys.stderr.isatty() else None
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
        if self.status:
            self.status.say(message)
        else:
            click.echo(message, err=True)

    def keep_pace(self) -> None:
        while not self.done.wait(0.25 if self.status else _LOG_SECONDS):
            line = self.line()
            if self.status:
                self.status.show(line)
            else:
                self.say(line)


@contextlib.contextmanager
def progress(notes: bool = True, pace: bool = True) -> Iterator[None]:
    """While the block runs, show each note as it arises, and with `pace` how far the work has come."""
    display, log = _Display(notes), logging.getLogger("rulekit")
    pacer = threading.Thread(target=display.keep_pace, daemon=True)
    level = progress_log.level
    progress_log.setLevel(logging.INFO)
    outer = [handler for handler in log.handlers if isinstance(handler, _Display)]  # which would say each note again
    for handler in outer:
        log.removeHandler(handler)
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
            display.status.clear()
        log.removeHandler(display)
        for handler in outer:
            log.addHandler(handler)
        progress_log.setLevel(level)
