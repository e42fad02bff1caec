"""The cells of a file, gathered into columns that take little memory."""

import contextlib
import dataclasses
import itertools
import re
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from rulekit.reading.blocks import Numbered
from rulekit.reading.cells import CellReader, Cells
from rulekit.reading.number_text import is_missing_word, parse_number, zeros_tell_apart
from rulekit.reading.options import DataOptions
from rulekit.reading.origin import Origin
from rulekit.values import LARGEST_EXACT, Array, value_text

ChooseRows: TypeAlias = Callable[[Callable[[str], "pd.Series[Any]"], list[str]], Array]
"""Given a way to get one column's raw cells, and the names, it marks the rows to keep."""


class TypedFrame(NamedTuple):
    """A file's rows, with those of its columns that were typed on the way."""

    frame: pd.DataFrame
    typed: dict[str, Cells]


class Gatherer:
    """One column, a piece at a time. With `all_text`, no cell is None or holds a NUL."""

    def __init__(self, all_text: bool) -> None:
        self._all_text = all_text
        self._codes: list[Array] = []
        self._distinct: list[Any] = []
        self._count = 0  # of the pieces' distinct cells together

    def add(self, cells: Numbered) -> None:
        codes, distinct = cells
        self._codes.append((codes + self._count).astype(np.min_scalar_type(self._count + len(distinct))))
        self._count += len(distinct)
        # One text for many cells takes an eighth of the memory.
        self._distinct.append("\0".join([*distinct, ""]) if self._all_text else distinct)

    def raw(self) -> "pd.Series[Any]":
        """The cells so far, which stay here too."""
        codes, distinct = self.emptied()
        self.add(Numbered(codes, distinct.tolist()))
        return pd.Series(distinct[codes], dtype=object, copy=False)

    def emptied(self) -> tuple[Array, Array]:
        """Each cell's position among the distinct ones, and those."""
        cells = "".join(self._distinct).split("\0")[:-1] if self._all_text else list(itertools.chain(*self._distinct))
        places, self._codes, self._distinct, self._count = np.concatenate(self._codes), [], [], 0
        codes, distinct = pd.factorize(np.fromiter(cells, object, len(cells)), use_na_sentinel=self._all_text)
        return codes[places], distinct


def compact(
    columns: dict[str, Gatherer],
    options: DataOptions,
    origin: Origin,
    untouched: Collection[str],
    kept: Array | None = None,
) -> TypedFrame:
    """Columns become numbers where that loses nothing. In the others, equal cells share one string.

    Only the rows that `kept` marks are typed, and the index has their positions among all.
    """
    raw: dict[str, pd.Series[Any]] = {}
    typed = {}
    for name, gathered in columns.items():
        codes, distinct = gathered.emptied()
        if kept is not None:
            codes, used = pd.factorize(codes[kept])
            distinct = distinct[used]
        is_open = not (name in untouched or name in options.order or name in options.ignore)
        if is_open and (options.holds_labels(name, len(distinct)) or name in options.nominal):
            distinct = _labels(distinct, options.missing_in(name), is_target=name == options.target)
        elif is_open and not _spelling_matters(distinct):
            cells = CellReader(name, options, origin).read(pd.Series(distinct, dtype=object))
            if cells.kind == "number" and cells.unit is None:
                raw[name] = pd.Series(cells.data[codes])
                continue
            typed[name] = dataclasses.replace(cells, data=cells.data[codes])
        raw[name] = pd.Series(distinct[codes], dtype=object, copy=False)
    frame = pd.DataFrame(raw, copy=False)
    if kept is not None:
        frame.index = pd.Index(np.flatnonzero(kept))
    return TypedFrame(frame, typed)


def _spelling_matters(cells: Array) -> bool:
    """A report may have to repeat an id such as 007, and saved rules may name a dot as a value of text."""
    return re.search(r"\x00(0\d|(\.|\\N)\x00)", "\0" + "\0".join([*map(str, cells), ""])) is not None


def _labels(distinct: Iterable[object], missing: Iterable[str], is_target: bool) -> Array:
    """Labels as numbers or booleans if they would be written back exactly as they came, and else as text."""
    texts = [value_text(cell).strip() for cell in distinct]
    present = set(texts) - {"", *missing}
    spelled_out = {text for text in present if not is_missing_word(text)}
    if is_target and spelled_out and all(parse_number(text, ".") is not None for text in spelled_out):
        present = spelled_out
    values: dict[str, Any] = {text: text for text in present}
    for convert in (int, float, {"True": True, "False": False}.__getitem__):
        with contextlib.suppress(ValueError, KeyError):
            typed = {text: convert(text) for text in present}
            same = all(str(value) == text and abs(value) < LARGEST_EXACT for text, value in typed.items())
            are_twins = convert is float and len(set(typed.values())) < len(typed)  # 1 and 1.0
            if same or (is_target and are_twins and not zeros_tell_apart(present)):
                values = typed
                break
    return np.array([values.get(text) for text in texts], object)
