"""Work on several threads, with results in order, so that their number changes nothing."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from rulekit.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

_AHEAD_A_THREAD = 4  # tasks, so that a slow one leaves no thread idle


def thread_count() -> int:
    """`RULEKIT_THREADS`, or else the cores that this process may use."""
    setting = os.environ.get("RULEKIT_THREADS")
    if not setting:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise InputError(f"RULEKIT_THREADS must be a whole number of 1 or more, not {setting!r}.")
    return int(setting)


def in_parallel(function: Callable[[T], R], tasks: Iterable[T], ahead: int | None = None) -> Generator[R]:
    """`map` on a thread pool, in order. It takes only a few tasks `ahead`, so that stopping early is quick."""
    threads = thread_count()
    yield from _on_pool(function, iter(tasks), threads, ahead or _AHEAD_A_THREAD * threads)


def in_turn(function: Callable[[T], R], tasks: Iterable[T]) -> Generator[R]:
    """The same on one other thread, which does each task while this one makes the next."""
    return _on_pool(function, iter(tasks), threads=1, ahead=1)


def _on_pool(function: Callable[[T], R], tasks: Iterator[T], threads: int, ahead: int) -> Generator[R]:
    first = list(itertools.islice(tasks, 2))
    if thread_count() == 1 or len(first) < 2:
        yield from map(function, itertools.chain(first, tasks))
        return
    pool = ThreadPoolExecutor(threads)
    try:
        running: deque[Future[R]] = deque()
        for task in itertools.chain(first, tasks):
            running.append(pool.submit(function, task))
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
