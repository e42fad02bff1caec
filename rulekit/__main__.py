"""Starting and ending the command. This imports nothing slow, so that a signal is handled from the first moment."""

import contextlib
import gc
import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

_SIGNALLED = 128  # the shell's exit code for a signal is this plus its number
_ENDINGS = ("SIGTERM", "SIGHUP", "SIGQUIT")  # Windows has only the first
_BLAS_PATIENCE = "22"
"""An idle thread of OpenBLAS spins for 2 to this power cycles. Its own 28 takes a core for a tenth of a second."""
_ARROW_PATIENCE = "10"
"""Milliseconds for which Arrow's allocator keeps freed memory. With its own second, scoring takes 50 MB more."""


class Terminated(BaseException):
    """A signal to end, as an exception, so that files in the making are removed on the way out. It holds its number."""


def main() -> None:
    heeds_ctrl_c = signal.getsignal(signal.SIGINT) is not signal.SIG_IGN
    if heeds_ctrl_c:  # in the midst of an import, an exception may be swallowed or turned into another
        signal.signal(signal.SIGINT, lambda number, _: _leave("Interrupted.", _SIGNALLED + number))
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", _BLAS_PATIENCE)
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", _ARROW_PATIENCE)
    from rulekit import cli

    try:
        if heeds_ctrl_c:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        _on_endings(_terminate)
        try:
            cli.main(prog_name="rulekit", windows_expand_args=False)  # a pattern names the parts of one table
        except SystemExit as ending:
            _flush(has_failed=bool(ending.code))
            _spare_last_collections()
            raise
    except KeyboardInterrupt:
        message, code = "Interrupted.", _SIGNALLED + signal.SIGINT
    except Terminated as ending:
        _on_endings(signal.SIG_IGN)
        message, code = "Terminated.", _SIGNALLED + ending.args[0]
    except OSError as error:  # help and lists go straight to standard output
        message, code = f"Error: {error}", 1
    gc.collect()  # which removes temporary folders, now that no traceback holds them
    _leave(message, code)


def _on_endings(handler: Callable[[int, object], None] | signal.Handlers) -> None:
    """A signal that is ignored, as SIGHUP is under nohup, stays so."""
    for number in signal.Signals:
        if number.name in _ENDINGS and signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, handler)


def _terminate(number: int, frame: object) -> None:
    """A closing terminal sends SIGHUP twice, and the second must not cut the tidying short."""
    handled = sys.exception()
    while handled is not None and not isinstance(handled, Terminated):
        handled = handled.__context__
    if handled is None:
        raise Terminated(number)


def _flush(has_failed: bool) -> None:
    """Python would do this last of all, and answer a full device with a traceback."""
    try:
        sys.stdout.flush()
    except OSError:
        if not has_failed:
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _spare_last_collections() -> None:
    """As it ends, Python searches all objects for cycles, which can take a fifth of a second.

    Another's plugin may rely on that to close its files.
    """
    from rulekit.defaults import DISTRIBUTION
    from rulekit.discovery.registry import imported_providers

    if imported_providers <= {DISTRIBUTION}:
        gc.freeze()


def _leave(message: str, code: int) -> NoReturn:
    """At once, without waiting for threads that are still in a kernel."""
    with contextlib.suppress(OSError):  # the terminal has gone
        os.write(2, f"{message}\n".encode())
    os._exit(code)


if __name__ == "__main__":
    main()
