"""Special codes: numbers such as -7 or 999 that stand for a state, in a column of amounts.

No evaluator or export knows of them. A rule says in its own conditions which codes it leaves out or names, so it means
the same wherever it runs.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rulekit.errors import InputError, listed
from rulekit.rules.array import Plain, RuleArray, distinct_rows, pad_ids
from rulekit.rules.condition import ORDERINGS, Condition, canonical
from rulekit.table.column import Column
from rulekit.table.doubtful_targets import is_like_a_code
from rulekit.values import Array, Value

_MOST_CODES = 6  # at one end of a column. More are a part of its range
_FEWEST_ROWS = 5  # of one of them. Fewer are outliers
_FEWEST_AMOUNTS = 4  # different ones. With fewer, every value is much like a code
_AMOUNTS_A_CODE = 2  # for negative numbers that border on the others, so that a scale from -3 to 3 has none
_AMOUNTS_FOR_A_RANGE = 20  # by which a value that looks like no code can be called far
_LEAST_DIGIT = -9  # above it, a negative number is a code only where no amount is negative
_WIDE_GAP = 3  # times the widest gap between amounts
_CHANCE = 3  # standard errors
_FEWEST_COMPARED = 30  # rows of the highest amounts
_LIKE_OUTCOMES = 0.3  # standard deviations of the target, within which a cap is as the amounts beneath it


class Codes(NamedTuple):
    """Those of one column, ascending."""

    values: tuple[Value, ...] = ()
    is_declared: bool = False
    cap: Value | None = None
    """A far value that stays an amount, since its rows behave as those of the highest amounts do."""


def declared_codes(column: Column, values: Sequence[float]) -> Codes:
    if values and (column.kind != "number" or column.nominal):
        held = "is nominal" if column.kind == "number" else f"holds {column.kind}s".replace("texts", "text")
        raise InputError(f"special: codes are for a column of amounts, and {column.name!r} {held}.")
    return Codes(tuple(map(column.decode, sorted(set(values)))), is_declared=True)


def suspected_codes(column: Column, counts: Array | None, target: Column | None) -> Codes:
    """A few repeated whole numbers that lie far from the rest, or are negative where nothing else is."""
    if column.kind != "number" or not column.is_ordered or len(column.distinct) <= _FEWEST_AMOUNTS:
        return Codes()
    is_finite = np.isfinite(column.distinct)
    values, rows = column.distinct[is_finite], column.tally(counts)[is_finite]
    highs = _far_end(values[::-1], rows[::-1])
    stop = len(values) - highs
    lows = _negatives(values[:stop], rows[:stop]) or _far_end(values[:stop], rows[:stop])
    if highs == 1 and target is not None and _is_a_cap(column, values, rows, target):
        return Codes(tuple(map(column.decode, values[:lows].tolist())), cap=column.decode(values[-1]))
    return Codes(tuple(map(column.decode, [*values[:lows].tolist(), *values[stop:].tolist()])))


def _far_end(values: Array, rows: Array) -> int:
    """How many of the first values are codes. They run from one end of the column inwards."""
    for count in range(min(_MOST_CODES, len(values) - _FEWEST_AMOUNTS), 0, -1):
        codes, amounts = values[:count], values[count:]
        if rows[:count].max() < _FEWEST_ROWS or not codes.all():  # a pile of zeros is real
            continue
        gap = abs(amounts[0] - codes[-1])
        are_like_codes = all(is_like_a_code(code) and not _LEAST_DIGIT < code < 0 for code in codes.tolist())
        if are_like_codes and gap > _WIDE_GAP * np.abs(np.diff(amounts)).max():
            return count
        is_far = len(amounts) >= _AMOUNTS_FOR_A_RANGE and gap > abs(amounts[-1] - amounts[0])
        if is_far and not (codes % 1).any() and rows[:count].min() >= _FEWEST_ROWS:
            return count
    return 0


def _negatives(values: Array, rows: Array) -> int:
    """How many there are, if they are codes. They are not if the rows only thin out or go on evenly below 0."""
    count = int(np.searchsorted(values, 0))
    if not 0 < count <= min(_MOST_CODES, len(values) - _FEWEST_AMOUNTS):
        return 0
    if rows[:count].max() < _FEWEST_ROWS or (values[:count] % 1).any():
        return 0
    if values[count] - values[count - 1] > np.median(np.diff(values[count:])):
        return count
    inward = rows[: count + 2]
    has_a_pile = (-np.diff(inward) > _CHANCE * np.sqrt(inward[:-1] + inward[1:])).any()
    return count if has_a_pile and len(values) - count >= _AMOUNTS_A_CODE * count else 0


def _is_a_cap(column: Column, values: Array, rows: Array, target: Column) -> bool:
    """Whether the rows of the highest value have the outcomes of as many rows just beneath it."""
    wanted = max(rows[-1], _FEWEST_COMPARED)
    least = values[:-1][::-1][min(int(np.searchsorted(np.cumsum(rows[:-1][::-1]), wanted)), len(values) - 2)]
    own, beneath = column.data == values[-1], (column.data >= least) & (column.data < values[-1])
    shares = target.tally(None) / len(target.data)
    if target.is_numeric:
        ranks = (np.cumsum(shares) - shares / 2)[target.codes]
        gaps = np.array([ranks[own].mean() - ranks[beneath].mean()]) / (ranks.std() or 1)
    else:
        of_own, of_beneath = (
            np.bincount(target.codes[some], minlength=len(shares)) / some.sum() for some in (own, beneath)
        )
        gaps = (of_own - of_beneath) / np.sqrt(np.maximum(shares * (1 - shares), 1 / len(target.data)))
    return bool(np.abs(gaps).max() < _LIKE_OUTCOMES)


def notes_on(name: str, codes: Codes, formulas: Sequence[str]) -> Iterator[str]:
    """`formulas` are the derived columns that are made from it."""
    if codes.cap is not None:
        yield (
            f"In {name!r}, {codes.cap} lies far above the other values. Its rows behave as those of the highest do, so "
            f'it is cut as an amount. If it is a code, give --special "{name}=[{codes.cap}]".'
        )
    if codes.values and not codes.is_declared:
        still = f" The formula of {formulas[0]!r} still takes them for amounts." if formulas else ""
        yield (
            f"In {name!r}, learned rules take {listed(map(str, codes.values))} for "
            f"{'codes' if codes.values[1:] else 'a code'}, outside the order of its amounts.{still} To confirm that, "
            f'give --special "{name}=[{",".join(map(str, codes.values))}]". If all its values are amounts, list the '
            "column under 'keep'."
        )


def without_codes(column: Column, codes: Sequence[Value]) -> Column:
    """The column with its codes as missing cells."""
    return dataclasses.replace(column, data=np.where(np.isin(column.data, codes), np.nan, column.data))


def apart_from_codes(conditions: Sequence[Condition], amounts: Column, codes: Sequence[Value]) -> tuple[Condition, ...]:
    """A rule's conditions on one column. Thresholds leave out the codes or, if they pass no amount, name them."""

    def passed(entries: Array) -> Array:
        return np.all([amounts.test(each, entries) for each in conditions], axis=0)

    if not any(each.op in ORDERINGS for each in conditions):
        return tuple(conditions)
    covered = [code for code, passes in zip(codes, passed(np.array(codes, float)), strict=True) if passes]
    if not covered:
        return tuple(conditions)
    or_missing = all(each.accepts_missing for each in conditions)
    if not passed(amounts.distinct).any():
        return (Condition(amounts.name, "in", covered, or_missing),)
    return canonical([*conditions, Condition(amounts.name, "not in", covered, or_missing)])


def rules_apart_from_codes(rules: RuleArray[Plain], amounts: Column, codes: Sequence[Value]) -> Plain | None:
    """The rules with `apart_from_codes` on each side, or None if that changes none of them."""
    vocabulary, sides = list(rules.vocabulary), []
    is_on_column = np.array([*(each.column == amounts.name for each in vocabulary), False])
    has_changed = False
    for ids in (rules.if_ids, rules.then_ids):
        own = np.sort(np.where(is_on_column[ids], ids, -1), axis=1)
        firsts, kinds = distinct_rows(own)  # a pool of millions tests one column in only a few ways
        new_ids = []
        for row in own[firsts].tolist():
            before = tuple(rules.vocabulary[index] for index in row if index >= 0)
            after = apart_from_codes(before, amounts, codes)
            has_changed |= after != before
            new_ids.append(list(range(len(vocabulary), len(vocabulary) + len(after))))
            vocabulary += after
        sides.append(np.hstack([np.where(is_on_column[ids], -1, ids), pad_ids(new_ids)[kinds]]))
    return rules.reworded((vocabulary, sides[0], sides[1])) if has_changed else None
