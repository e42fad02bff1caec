"""What could single out a person: a column that names them, or a value that very few have.

A column that is wrongly left out costs a note and the option `keep`. One that is wrongly used puts people in a report.
So a doubtful one is left out.
"""

import enum
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from rulekit.table.column import Column
from rulekit.table.weights import Weights
from rulekit.values import Array

FEW_VALUES = 10
"""A column with no more is a plain choice among categories, and even a rare one of those describes nobody."""
FEWEST_SHARING = 5
"""Of the rows, or people, who must have a value before it is named. Official statistics often use this minimum."""

FEWEST_GROUPS = 12
"""That an identifier must have in order to be the default `group`: four for each fold of an estimate."""

_PERSON = (
    "(user|cust|customer|client|patient|member|account|acct|person|employee|student|applicant|borrower|holder"
    "|cardholder|owner|subscriber|respondent|household|doctor|driver|participant|subject|pupil|donor|claimant|tenant)"
)
_SAYS_WHO = re.compile(
    rf"\b({_PERSON}|phone|telephone|mobile|card) ?(id|no|nr|num|number|key)$|\b({_PERSON}|first|last|full|given) ?name$"
    r"|\b(surname|ssn|iban|mrn|msisdn)$"
)
_MAY_SAY_WHO = re.compile(rf"^{_PERSON}$")
_MAY_BE_CONTACT = re.compile(r"\b(name|phone|telephone|tel|mobile|address)$")
_SAYS_WHAT = re.compile(
    r"\b(merchant|product|item|sku|store|shop|branch|brand|model|category|city|town|county|state|country|region|zip"
    r"|zipcode|postcode|postal|diagnosis|icd|procedure|treatment|drug|occupation|job|industry)\b"
)
_RECORD = "(order|record|policy|loan|contract|claim|case|invoice|ticket|device)"
_SURE_ID = re.compile(
    rf"\b(id|[cpsu]id|uuid|guid)\b|({_RECORD}|row)id$|\b{_RECORD} (no|nr|number|key)$|\b(ref|reference)$"
)
_LIKELY_ID = re.compile(r"\b(key|index|idx|no|nr|number|row|unnamed)\b")
_MEASURE = re.compile(r"\b(of|mass|price)\b")  # "number of visits" and "price index" measure something
_LARGE_MEASURE = re.compile(r"\b(amount|income|salary|revenue|value|cost|population|bytes|date|time|timestamp|ts|at)\b")

_PART_OF_A_NAME = re.compile(r"\b((first|last|given) ?name|surname)$")  # which strangers share

_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_LONG_CODE = re.compile(r"(\D*\d){7,}\D*")  # phone and account numbers have seven digits or more
_LEAST_LONG_NUMBER = 10**6
_DATES_AS_NUMBERS = (1900_01_01, 2100_12_31)
_EXAMPLES, _MOST_OF_THEM = 100, 0.8
_MANY_VALUES = 60  # more than the states of a union or the weeks of a year
_MANY_KEYS = 20  # under a name such as `id`, which neither of those has
_FEWEST_ROWS_TO_JUDGE = 100
# A column is an identifier if it has fewer rows to a value than this:
_ROWS_A_PERSON = 50  # twice what a patient or a customer usually has, since some have many more than the rest
_ROWS_A_SURE_ID = 10
_ROWS_A_TEXT = 2
_ROWS_A_LIKELY_ID = 1.25  # whole numbers under a name that a measurement could have too
_LEAST_REPEATS = 0.02  # of the rows. Fewer are stray duplicates, which could hardly move a figure
_ALIKE_PAST_CHANCE = 3  # standard deviations


class Names(enum.Enum):
    """What the values of an identifier stand for."""

    PEOPLE = enum.auto()
    ROWS = enum.auto()  # or small groups of them, for all that can be told


def what_it_names(column: Column, weights: Weights) -> Names | None:
    """None unless it is an identifier. Rows are counted with their repeats, and weights play no part."""
    if column.kind not in ("text", "number") or column.order:
        return None
    words = _words_of(column.name)
    is_code = column.kind == "text" or column.nominal
    if not is_code and (_MEASURE.search(words) or not _may_be_numbering(column, words) or column.has_fractions):
        return None
    if len(column.distinct) <= 2:
        return None
    if _SAYS_WHO.search(words) or _most_match(column, _EMAIL):
        return Names.PEOPLE
    if len(column.distinct) <= FEW_VALUES:
        return None
    rows, values = _Rows(column, weights), len(column.distinct)
    if not _SAYS_WHAT.search(words) and rows.typical < _ROWS_A_PERSON:
        if _looks_personal(column, words, rows):
            return Names.PEOPLE
        are_many = values > _MANY_KEYS if _SURE_ID.search(words) else is_code and values > _MANY_VALUES
        if are_many and rows.total >= _FEWEST_ROWS_TO_JUDGE:
            return Names.ROWS
    if _SURE_ID.search(words) and values >= _FEWEST_ROWS_TO_JUDGE:
        return Names.ROWS if rows.total < _ROWS_A_SURE_ID * values else None
    if column.kind == "text":
        most: float = _ROWS_A_TEXT
    else:
        most = _ROWS_A_LIKELY_ID if _SURE_ID.search(words) or _LIKELY_ID.search(words) else 0
    return Names.ROWS if _FEWEST_ROWS_TO_JUDGE <= rows.total < most * values else None


def is_named_for_people(name: str) -> bool:
    words = _words_of(name)
    return bool(_SAYS_WHO.search(words) or _MAY_SAY_WHO.search(words)) and not _PART_OF_A_NAME.search(words)


def is_named_for_things(name: str) -> bool:
    return _SAYS_WHAT.search(_words_of(name)) is not None


def is_named_as_a_key(name: str) -> bool:
    return is_named_for_people(name) or _SURE_ID.search(_words_of(name)) is not None


def default_group(identifiers: Iterable[Column], target: Column | None, weights: Weights) -> str | None:
    """Of the identifiers that repeat, the one whose rows are most alike in their outcome.

    One that is not named as a key may repeat by chance, as surnames and free text do. It counts only if its rows are
    more alike than chance would make them.
    """
    excesses = {}
    for column in identifiers:
        if len(column.distinct) < FEWEST_GROUPS or not _repeats(column, weights):
            continue
        excess, by_chance = _likeness(column, target)
        if is_named_as_a_key(column.name) or excess > _ALIKE_PAST_CHANCE * by_chance:
            excesses[column.name] = excess
    return max(excesses, key=excesses.__getitem__, default=None)


def repeat_in(cells: "pd.Series[Any]") -> bool:
    """Whether enough of an identifier's raw cells repeat for it to be a default group."""
    sizes = cells.value_counts()
    return len(sizes) >= FEWEST_GROUPS and bool(sizes.sum() - len(sizes) > _LEAST_REPEATS * sizes.sum())


def rare_levels(column: Column, counts: Array | None, people: list[Column]) -> Array:
    """For each of a nominal column's `levels`, whether too few rows have it, or too few of those in any of `people`."""
    is_rare = column.tally(counts) < FEWEST_SHARING
    for who in people:
        is_known = ~(column.missing | who.missing)
        pairs = pd.unique(who.codes[is_known].astype(np.int64) * len(is_rare) + column.codes[is_known])
        strangers = column.tally(who.missing.astype(np.float64))  # each of whom may be another person
        is_rare |= np.bincount(pairs % len(is_rare), minlength=len(is_rare)) + strangers < FEWEST_SHARING
    return np.asarray(is_rare)


class _Rows:
    """How many rows have a value of a column: in `total`, and with the value of a `typical` row."""

    def __init__(self, column: Column, weights: Weights) -> None:
        repeats = weights.counts if weights.stands_for is None else weights.stands_for
        by_value = sharing = column.tally(repeats)
        if weights.stands_for is not None:
            # A value is in the sample because one of its rows was drawn, so that row tells nothing of how many it has.
            largest, is_filled = np.zeros(len(by_value)), ~column.missing
            np.maximum.at(largest, column.codes[is_filled], weights.stands_for[is_filled])
            sharing = by_value - largest + 1
        self.total = float(sharing.sum())
        self.typical = float(np.quantile(sharing, 0.5, weights=by_value, method="inverted_cdf"))


def _words_of(name: str) -> str:
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()


def _repeats(column: Column, weights: Weights) -> bool:
    """A sample seldom holds two rows of one person, so each repeat that it does hold stands for many."""
    rows = column.tally(weights.counts)
    drawn_for = 1 if weights.stands_for is None else weights.stands_for.mean()
    return bool((rows.sum() - np.count_nonzero(rows)) * drawn_for > _LEAST_REPEATS * rows.sum())


def _likeness(column: Column, target: Column | None) -> tuple[float, float]:
    """The correlation of the outcomes, added up over the pairs of rows that share a value, and its standard deviation
    if the outcomes were independent."""
    sizes = column.tally(None).astype(np.float64)
    pairs = float(sizes @ (sizes - 1)) / 2
    if target is None:
        return pairs, np.inf
    if target.is_ordered and len(target.distinct) > FEW_VALUES:
        outcomes = target.codes.astype(np.float64)  # ranks, on which a far value has no hold
    else:
        outcomes = (target.codes == target.tally(None).argmax()).astype(np.float64)
    standard = (outcomes - outcomes.mean()) / (outcomes.std() or 1)
    return float((column.tally(standard) ** 2 - column.tally(standard**2)).sum()) / 2, pairs**0.5


def _may_be_numbering(column: Column, words: str) -> bool:
    """A quick test, which clears most columns of numbers before any is sorted."""
    if any(pattern.search(words) for pattern in (_SAYS_WHO, _MAY_SAY_WHO, _SURE_ID, _LIKELY_ID)):
        return True
    first = column.data[:_EXAMPLES]
    return bool(np.count_nonzero(first < _LEAST_LONG_NUMBER) < len(first) / 2)


def _looks_personal(column: Column, words: str, rows: _Rows) -> bool:
    if _MAY_SAY_WHO.search(words):
        return True
    is_contact = _MAY_BE_CONTACT.search(words) is not None
    if column.kind == "text":
        are_names = len(column.texts) > 2 * FEW_VALUES and _share(column, _is_a_full_name) >= _MOST_OF_THEM
        return is_contact or are_names or _most_match(column, _LONG_CODE)
    repeats = rows.total >= _ROWS_A_LIKELY_ID * len(column.distinct)  # as large measurements seldom do
    return (is_contact or (repeats and not _LARGE_MEASURE.search(words))) and _are_long_numbers(column.distinct)


def _are_long_numbers(numbers: Array) -> bool:
    """Whether most have the same seven digits or more, and are neither round amounts nor dates."""
    digits = np.floor(np.log10(numbers.clip(min=1)))
    is_long = (numbers >= _LEAST_LONG_NUMBER) & (digits == np.median(digits))
    is_date = (_DATES_AS_NUMBERS[0] <= numbers) & (numbers <= _DATES_AS_NUMBERS[1])
    return bool(
        np.isfinite(numbers).all() and (is_long & (numbers % 100 != 0)).mean() >= _MOST_OF_THEM and not is_date.all()
    )


def _is_a_full_name(text: str) -> bool:
    """Two to five words in any letter case, of which the first and the last start with a letter."""
    words = text.replace(",", " ").split()
    return 2 <= len(words) <= 5 and words[0][0].isalpha() and words[-1][0].isalpha()


def _most_match(column: Column, pattern: re.Pattern[str]) -> bool:
    return _share(column, pattern.fullmatch) > 0.5


def _share(column: Column, passes: Callable[[str], object]) -> float:
    """Of the texts, judged by some that are spread over them all."""
    some = column.texts[:: len(column.texts) // _EXAMPLES + 1]
    return sum(bool(passes(str(text))) for text in some) / max(len(some), 1)
