"""For plugins with compiled kernels. This imports numba, so import it only when a component runs.

It uses some of numba's private names, which is why `pyproject.toml` caps that version.
"""

import contextlib
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import intrinsic

from rulekit.compiled.cache import KernelCache
from rulekit.compiled.compiler import KernelCompiler
from rulekit.logs import progress_log
from rulekit.threads import in_parallel, thread_count
from rulekit.values import Array

__all__ = [
    "Array",
    "in_parallel",
    "inlined_kernel",
    "inner_kernel",
    "kernel",
    "lean_kernel",
    "lowest_bit",
    "popcount",
    "scramble",
    "thread_count",
    "weigh",
]

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first use, without the GIL, and cache on disk wherever a folder is writable.

    Any change to its package, or to rulekit, renews it. Compiled code ignores Ctrl-C, so return often.
    """
    return _compiled(function)


def lean_kernel(function: F) -> F:
    """A `kernel` that allocates no array. It skips reference counts, which threads would contend for."""
    return _compiled(function, _nrt=False)


def inner_kernel(function: F) -> F:
    """A `lean_kernel` that only other kernels call, which makes it quicker to compile."""
    return _compiled(function, _nrt=False, no_cpython_wrapper=True)


def inlined_kernel(function: F) -> F:
    """An `inner_kernel` that is copied into its callers, since passing it arrays would cost more than its work."""
    return _compiled(function, _nrt=False, no_cpython_wrapper=True, forceinline=True)


def _compiled(function: F, **options: bool) -> F:
    options |= {"nogil": True, "no_cfunc_wrapper": True}
    compiled = numba.njit(error_model="numpy", pipeline_class=KernelCompiler, **options)(function)
    # Left alone, numba compiles a function again for each constant that another kernel passes to it.
    template = compiled.get_call_template
    compiled.get_call_template = lambda args, keywords: template(tuple(map(numba.types.unliteral, args)), keywords)
    if not options.get("no_cpython_wrapper"):  # an inner kernel is saved as part of each caller
        with contextlib.suppress(RuntimeError):  # no writable folder
            KernelCache(function).serve(compiled)
    return cast(F, compiled)


def _popcount(typing_context: Any, word: Any) -> Any:
    return numba.int64(numba.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


def _lowest_bit(typing_context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(numba.boolean, False))

    return numba.int64(numba.uint64), generate


popcount: Callable[[Any], int] = intrinsic(_popcount)
"""In a kernel, the number of set bits in a word. Loops over it use vector popcounts where they exist."""

lowest_bit: Callable[[Any], int] = intrinsic(_lowest_bit)
"""In a kernel, the position of a word's lowest set bit."""


@lean_kernel
def weigh(first: Array, second: Array, start: int, stop: int, weights: Array) -> float:
    """The weight of the rows in both bitsets, from word `start` up to `stop`.

    `weights` has an entry for each bit, or none if every row counts once.
    """
    if len(weights) == 0:
        count = 0
        for word in range(np.uint64(start), np.uint64(stop)):  # unsigned indices let the loop vectorise
            count += popcount(first[word] & second[word])
        return float(count)
    total = 0.0
    for word in range(start, stop):
        rows = first[word] & second[word]
        while rows:
            total += weights[64 * word + lowest_bit(rows)]
            rows &= rows - np.uint64(1)
    return total


@inner_kernel
def scramble(word: np.uint64) -> np.uint64:
    """SplitMix64's mixing function: words that differ at all come out unrelated."""
    word += np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, compiling: Any) -> None:
        if compiling.data["dispatcher"].targetoptions.get("nogil") and not self.said:
            self.said = True
            progress_log.warning("Compiling kernels for this machine. Later runs will reuse them.")

    def on_end(self, compiling: Any) -> None:
        pass


class _WorkingClock(event.Listener):  # type: ignore[misc]
    """Stands still while any thread holds numba's compiler, to compile a kernel or to load one from the cache."""

    def __init__(self) -> None:
        self._holders: list[None] = []  # an entry for each, since a list changes safely under threads
        self._lost = 0.0
        self._stood_at: float | None = None

    def on_start(self, holding: Any) -> None:
        self._holders.append(None)
        if self._stood_at is None:
            self._stood_at = self.seconds()

    def on_end(self, holding: Any) -> None:
        if self._holders:  # else it was taken before this module was imported
            self._holders.pop()
        stood_at = self._stood_at
        if not self._holders and stood_at is not None:
            self._lost = time.monotonic() - stood_at
            self._stood_at = None

    def seconds(self) -> float:
        stood_at = self._stood_at
        return time.monotonic() - self._lost if stood_at is None else stood_at


_clock = _WorkingClock()
working_seconds = _clock.seconds
"""Like `time.monotonic`, without the time that compiling has taken."""

event.register("numba:compile", _CompileNotice())
event.register("numba:compiler_lock", _clock)
