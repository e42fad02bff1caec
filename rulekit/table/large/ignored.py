"""Ignored columns stay in their engine. No rule tests them, but a stage may ask for one, such as an amount to catch."""

import threading
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rulekit.engines.engine import Engine, Stored
from rulekit.engines.query import hide
from rulekit.errors import InputError
from rulekit.reading.baskets.orders import named_columns, wanted_columns
from rulekit.reading.options import DataOptions, spelled_as_in
from rulekit.table.column import Column
from rulekit.table.columns import Columns
from rulekit.table.table import Table
from rulekit.values import Array

Fetch = Callable[[Sequence[str]], pd.DataFrame]
"""Gives these columns of some rows, which are the same ones each time."""


def leave_ignored(engine: Engine, options: DataOptions, tested: Collection[str]) -> DataOptions:
    """Have the engine fetch no ignored column, but those that are `tested`. The options gain any that it cannot use."""
    if options.basket is not None:
        _fetch_only(engine, wanted_columns(engine.names, named_columns(engine.names, options)))
    if options.basket is not None or options.item is not None:  # and then `ignore` names items
        return options
    used = (*tested, *options.keep, *options.roles, *filter(None, [options.target]))
    needed = {spelled_as_in(engine.names, name) for name in used}
    ignored = [spelled_as_in(engine.names, name) for name in options.ignore]
    for name in engine.names if engine.leaves_out_containers else ():
        if engine.stored[name] is Stored.CONTAINER and name not in (*needed, *ignored):
            engine.origin.note(f"The column {name!r} is left out: it holds arrays, which no rule can test.")
            ignored.append(name)
    _fetch_only(engine, needed | set(engine.names).difference(ignored))
    return options.model_copy(update={"ignore": tuple(ignored)})


def _fetch_only(engine: Engine, names: Collection[str]) -> None:
    fetched = [name for name in engine.names if name in names]
    if 0 < len(fetched) < len(engine.names):
        engine.fetched = fetched
        hide(engine, set(engine.names).difference(fetched))


def with_ignored(engine: Engine, rows: pd.DataFrame, fetch: Fetch, as_table: Callable[[pd.DataFrame], Table]) -> Table:
    """A table of `rows`, which `fetch` gave. It has the other columns too, but fetches each only when asked for it."""
    if engine.fetched == engine.names:
        return as_table(rows)
    table = as_table(rows.reindex(columns=engine.names))
    return table._changed(_Columns(table._columns, _Unfetched(engine, rows, fetch)), table.options)


class _Unfetched:
    def __init__(self, engine: Engine, rows: pd.DataFrame, fetch: Fetch) -> None:
        self.all_names, self.names = engine.names, [name for name in engine.names if name not in rows]
        self._engine, self._rows, self._fetch = engine, rows, fetch
        self._cells: dict[str, pd.Series[Any]] = {}
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        """Another process has no engine, so it gets every column."""
        self._fetch_all([name for name in self.names if name not in self._cells])
        return {"all_names": self.all_names, "names": self.names, "_cells": self._cells}

    def cells(self, name: str) -> "pd.Series[Any]":
        if name not in self._cells:
            with self._lock:
                self._fetch_all([name])
        return self._cells[name]

    def _fetch_all(self, names: Sequence[str]) -> None:
        """The rows may come in another order, so they are matched by their other cells."""
        if not names:
            return
        known = list(self._rows.columns)
        hide(self._engine, set(self._engine.hidden).difference(names))
        again = self._fetch([*known, *names])
        ours, theirs = _row_hashes(self._rows), _row_hashes(again[known])
        if not np.array_equal(np.sort(ours), np.sort(theirs)):
            raise InputError(
                f"The ignored column {names[0]!r} is needed after all, and {self._engine.label} now gives other rows: "
                "they have changed, or come in another order each time. Sort the query, or save its rows first."
            )
        places = np.empty(len(ours), np.intp)
        places[np.argsort(ours, kind="stable")] = np.argsort(theirs, kind="stable")
        self._cells |= {name: again[name].iloc[places].set_axis(self._rows.index) for name in names}


class _Columns(Columns):
    """`frame` gains an ignored column when that is first read."""

    def __init__(self, columns: Columns, unfetched: _Unfetched) -> None:
        vars(self).update(vars(columns))
        self.frame, self._unfetched = self.frame.drop(columns=unfetched.names, errors="ignore"), unfetched

    @property
    def names(self) -> Collection[str]:
        return [*self._unfetched.all_names, *self.derived.values()]

    def _unread(self, options: DataOptions, rows: Array | None) -> Columns:
        return _Columns(super()._unread(options, rows), self._unfetched)

    def _read(self, name: str) -> Column:
        self._add(name)
        return super()._read(name)

    def _from_frame(self, name: str) -> Column:
        self._add(spelled_as_in(self.names, name))
        return super()._from_frame(name)

    def _add(self, name: str) -> None:
        if name in self._unfetched.names and name not in self.frame:
            self.frame[name] = self._unfetched.cells(name).loc[self.frame.index].array


def _row_hashes(rows: pd.DataFrame) -> Array:
    return pd.util.hash_pandas_object(rows, index=False).to_numpy()
