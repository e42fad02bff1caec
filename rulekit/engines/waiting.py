"""Waiting for a library that takes no notice of Ctrl-C until its query has ended."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import pandas as pd


def heeding_ctrl_c(pieces: Iterator[pd.DataFrame], cancel: Callable[[], None] | None) -> Iterator[pd.DataFrame]:
    """The same pieces, made on another thread. Without `cancel`, an interrupted query runs on to its end."""
    thread = ThreadPoolExecutor(1)
    try:
        while (piece := thread.submit(next, pieces, None).result()) is not None:
            yield piece
    except BaseException as error:
        if cancel is not None and not isinstance(error, Exception | GeneratorExit):
            cancel()
        raise
    finally:
        thread.shutdown(wait=False)
