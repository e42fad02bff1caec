"""Compiling on a second core.

numba compiles one kernel at a time in a process. So once a run finds that it must compile, another process rehearses
the run's stages on a small table, which leaves their kernels in the cache on disk. Nothing else comes back from it, and
if it fails the run compiles those kernels itself.
"""

import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from rulekit.threads import thread_count

_PROGRAM = "rulekit.host.rehearsal"


@dataclass(eq=False)
class _Rehearsal:
    stages: list[str]  # each as module:class
    process: subprocess.Popen[bytes] | None = None


_lock = threading.Lock()
_planned: list[_Rehearsal] = []
_begun: set[str] = set()  # a stage is rehearsed once, however many runs follow


@contextlib.contextmanager
def rehearsing(stages: Iterable[type]) -> Iterator[None]:
    """In this block, `begin_rehearsals` starts a process for these stages. It ends with the block."""
    importable = [each for each in stages if each.__module__ != "__main__" and "<locals>" not in each.__qualname__]
    rehearsal = _Rehearsal([f"{each.__module__}:{each.__qualname__}" for each in importable])
    with _lock:
        _planned.append(rehearsal)
    try:
        yield
    finally:
        with _lock:
            _planned.remove(rehearsal)
        if rehearsal.process is not None:
            rehearsal.process.kill()
            rehearsal.process.wait()


def begin_rehearsals(cache_folder: str) -> None:
    """A kernel is about to be compiled. `cache_folder` is numba's setting, which may be empty."""
    with _lock:
        for rehearsal in _planned:
            stages = [stage for stage in rehearsal.stages if stage not in _begun]
            if stages and thread_count() > 1 and _can_start_python():
                _begun.update(stages)
                with contextlib.suppress(OSError):
                    rehearsal.process = _start(stages, cache_folder)


def _can_start_python() -> bool:
    """Where Python is frozen or embedded, `sys.executable` is the application, or nothing."""
    return not getattr(sys, "frozen", False) and Path(sys.executable or "").name.lower().startswith("python")


def _start(stages: list[str], cache_folder: str) -> subprocess.Popen[bytes]:
    settings = {
        "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
        "NUMBA_CACHE_DIR": cache_folder,
        "RULEKIT_THREADS": "1",
    }
    command = [sys.executable, "-P", "-m", _PROGRAM, str(os.getpid()), *stages]
    nowhere = subprocess.DEVNULL
    return subprocess.Popen(command, env=os.environ | settings, stdin=nowhere, stdout=nowhere, stderr=nowhere)
