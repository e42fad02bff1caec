"""A typed column, and which of its cells satisfy a condition."""

import dataclasses
import itertools
from functools import cached_property

import numpy as np
import pandas as pd

from rulekit.errors import InputError, did_you_mean
from rulekit.reading.bulk import SortedTexts
from rulekit.reading.cells import Cells
from rulekit.reading.number_text import TRUTH, is_number, without_unit
from rulekit.reading.times import TIME_KINDS
from rulekit.rules.condition import ORDERINGS, Condition
from rulekit.values import Array, Value, value_text

ABSENT = -2
"""What `encode` gives for text that the column lacks. No cell equals it."""

_FIRST_CELLS = 20_000  # from which to judge how a column is quickest to handle
_MOSTLY_DIFFERENT = 0.85  # of those. It then has too many values for a table of hashes to stay in cache


class Column(Cells):
    """One column of a table. `Cells` says what `data` holds."""

    @property
    def is_numeric(self) -> bool:
        """Whether `data` measures something, so that distances in it mean something: numbers, dates and times."""
        return self.kind not in ("text", "boolean") and not self.nominal

    @property
    def is_ordered(self) -> bool:
        """Whether rules cut it at thresholds, rather than name its values."""
        return bool(self.order) or (self.is_numeric and not self.is_flag)

    @cached_property
    def is_flag(self) -> bool:
        """Whether it holds only 0 and 1, or false and true."""
        first = self.data[:_FIRST_CELLS]  # which clear most columns before any is sorted
        if self.kind not in ("number", "boolean") or not ((first == 0) | (first == 1) | np.isnan(first)).all():
            return False
        return len(self.distinct) <= 2 and set(self.distinct.tolist()) <= {0, 1}

    @cached_property
    def has_fractions(self) -> bool:
        finite = self.distinct[np.isfinite(self.distinct)]
        return self.kind == "number" and bool((finite != np.floor(finite)).any())

    @property
    def missing(self) -> Array:
        return self._missing(self.data)

    @cached_property
    def has_missing(self) -> bool:
        return bool(self.missing.any())

    @cached_property
    def distinct(self) -> Array:
        """The distinct entries of `data`, ascending, missing left out. For ordered text, all of its order."""
        return np.arange(len(self.texts)) if self.kind == "text" else self._sorted[0]

    @cached_property
    def levels(self) -> tuple[Value, ...]:
        """`distinct` as values."""
        return tuple(self.texts if self.kind == "text" else map(self.decode, self.distinct.tolist()))

    @cached_property
    def codes(self) -> Array:
        """Each cell's position in `levels`, or -1 if it is missing."""
        if self.kind == "text":
            return self.data
        first = self.data[:_FIRST_CELLS]
        if len(pd.unique(first)) > _MOSTLY_DIFFERENT * len(first):
            return _ranks(self.data)
        seen, values = pd.factorize(self.data)  # hashing is several times faster than sorting where cells repeat
        return np.append(_ranks(values), np.int32(-1))[seen]

    def tally(self, weights: Array | None) -> Array:
        """The rows with each of `levels`, by weight."""
        if weights is None and self.kind != "text":
            return self._sorted[1].astype(np.int64)
        return np.bincount(self.codes.astype(np.intp) + 1, weights, len(self.distinct) + 1)[1:]

    def take(self, rows: Array) -> "Column":
        """The cells at these positions. Unordered text keeps only the values that they hold."""
        data = self.data[rows]
        if self.kind != "text" or self.order:
            return dataclasses.replace(self, data=data)
        held = np.bincount(data.astype(np.intp) + 1, minlength=len(self.texts) + 1)[1:] > 0
        recoded = np.append(np.cumsum(held) - 1, -1).astype(data.dtype)
        texts = self.texts
        kept = texts.take(held) if isinstance(texts, SortedTexts) else tuple(itertools.compress(texts, held))
        return dataclasses.replace(self, data=recoded[data], texts=kept)

    def decode(self, entry: float) -> Value:
        """An entry of `data` as a value for a condition."""
        if self.kind == "text":
            return self.texts[int(entry)]
        if self.kind in TIME_KINDS:
            return TIME_KINDS[self.kind].format(entry)
        if self.kind == "boolean":
            return bool(entry)
        whole = float(entry).is_integer() and abs(entry) < 1e16 and not self.floats
        return int(entry) if whole else float(entry)

    def encode(self, value: Value) -> float:
        """A condition's value as an entry of `data`. Text that the column lacks is negative."""
        if self.kind == "text":
            spellings = [value_text(value), str(value)]
            if isinstance(value, bool):
                spellings += [str(value).lower(), str(value).upper()]
            return next((self._positions[text] for text in spellings if text in self._positions), ABSENT)
        if self.kind in TIME_KINDS:
            kind = TIME_KINDS[self.kind]
            if (entry := kind.parse(value) if isinstance(value, str) else None) is None:
                raise InputError(f"{self.name!r} holds {self.kind}s such as {kind.example}, and {value!r} is not one.")
            return entry
        if isinstance(value, str):
            value = without_unit(value, self.unit)
        try:
            return float(TRUTH.get(str(value).lower(), value))
        except (ValueError, OverflowError):
            raise InputError(f"{self.name!r} holds {self.kind}s, and {value!r} is not one.") from None

    def test(self, condition: Condition, data: Array | None = None) -> Array:
        """Which entries of `data`, by default the column's own, satisfy `condition`."""
        data = self.data if data is None else data
        op = condition.op
        if condition.is_item and not self.is_flag:
            raise InputError(f"{self.name!r} is neither an item nor true or false, so it needs a test such as = or >.")
        if op == "is missing":
            return self._missing(data)
        wanted = [self.encode(value) for value in condition.values]
        if op in ORDERINGS and self.kind == "text":
            passed = self._compare_text(condition, wanted[0], data)
        elif op in ORDERINGS:
            passed = ORDERINGS[op](data, wanted[0])
        else:
            passed = self._among(wanted, data)
            if op not in ("==", "in"):
                passed = ~(passed | self._missing(data))
        return np.asarray(passed | self._missing(data) if condition.or_missing else passed)

    def _among(self, wanted: list[float], data: Array) -> Array:
        if len(wanted) == 1:
            return np.asarray(data == wanted[0])
        if data.dtype.kind != "i":
            return np.isin(data, wanted)
        is_wanted = np.zeros(len(self.texts) + 1, bool)  # the last is for missing
        is_wanted[[int(entry) for entry in wanted if entry != ABSENT]] = True
        return is_wanted[data]

    def _compare_text(self, condition: Condition, rank: float, data: Array) -> Array:
        """A value with no place in the order fails every comparison."""
        if self.order and not 0 <= rank < len(self.order):
            hint = did_you_mean(condition.value, self.order)
            raise InputError(f"The order of {self.name!r} has no {condition.value!r}.{hint}")
        if not self.order and self.texts:
            example = next((text for text in self.texts if not is_number(str(text))), self.texts[0])
            raise InputError(
                f"{condition.op!r} needs numbers or dates, and {self.name!r} holds text such as {example!r}. "
                "If its values have an order, give it under 'order'."
            )
        return np.asarray(ORDERINGS[condition.op](data, rank) & (data >= 0) & (data < len(self.order)))

    @cached_property
    def _sorted(self) -> tuple[Array, Array]:
        """The distinct entries and their counts. Where there are many, a count needs only a byte."""
        entries, counts = np.unique(self.data[~self.missing] if self.has_missing else self.data, return_counts=True)
        return entries, counts.astype(np.min_scalar_type(counts.max(initial=0)))

    def _missing(self, data: Array) -> Array:
        return np.asarray(data < 0 if self.kind == "text" else np.isnan(data))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {value_text(text): index for index, text in enumerate(self.texts)}


def _ranks(numbers: Array) -> Array:
    """Each number's position among the different ones, ascending, or -1 for NaN."""
    present = np.flatnonzero(~np.isnan(numbers))  # sorting is far slower with any NaN
    order = present[np.argsort(numbers[present])] if len(present) < len(numbers) else np.argsort(numbers)
    ascending, ranks = numbers[order], np.full(len(numbers), -1, np.int32)
    ranks[order[:1]] = 0
    ranks[order[1:]] = np.cumsum(ascending[1:] != ascending[:-1], dtype=np.int32)
    return ranks
