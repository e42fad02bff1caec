"""Text cells of new rows that write a value of training in another way: 2.0 for 2, TRUE for yes, RED for red."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from decimal import Decimal

from rulekit.errors import InputError
from rulekit.reading.number_text import TRUTH_WORDS

_NUMBER = re.compile(r"-?\d+(\.\d+)?", re.ASCII)
# What a program leaves of a code that it took for a number. None adds a zero in front, or turns 1.1 into 1.10.
_REWRITTEN_NUMBER = re.compile(r"-?(0|[1-9]\d*)([.,]00?|\.\d*[1-9])?", re.ASCII)


class KnownValues:
    """The values of one text column, by what they mean."""

    def __init__(self, name: str, values: Iterable[str]) -> None:
        self._name, self._values = name, set(values)
        self._are_truths = all(value.lower() in TRUTH_WORDS for value in self._values)
        self._by_meaning: dict[Hashable, list[str]] = defaultdict(list)
        for value in sorted(self._values):
            self._by_meaning[self._meaning(value, _NUMBER)].append(value)
        self._spelling_matters = {type(meaning) for meaning, values in self._by_meaning.items() if len(values) > 1}

    def respellings(self, texts: Collection[str]) -> dict[str, str]:
        """The known value that each unknown text stands for. Where known values differ only so, it stands for none."""
        meanings = {text: self._meaning(text, _REWRITTEN_NUMBER) for text in texts if text not in self._values}
        return {
            text: self._by_meaning[meaning][0]
            for text, meaning in meanings.items()
            if meaning in self._by_meaning and type(meaning) not in self._spelling_matters
        }

    def for_numbers(self, texts: Collection[str]) -> dict[str, str]:
        """The same for cells that came as numbers, whose spelling is lost."""
        found = {text: self._by_meaning.get(self._meaning(text, _NUMBER), []) for text in texts}
        for text, values in found.items():
            if len(values) > 1:
                raise InputError(
                    f"In {self._name!r}, the number {text} could be {values[0]!r} or {values[1]!r}, which training "
                    "told apart. Give that column as text: in pandas, read it with dtype=str."
                )
        return {text: values[0] for text, values in found.items() if values and values[0] != text}

    def _meaning(self, text: str, number: re.Pattern[str]) -> Hashable:
        if self._are_truths and text.lower() in TRUTH_WORDS:
            return TRUTH_WORDS[text.lower()]
        return Decimal(text.replace(",", ".")) if number.fullmatch(text) else text.casefold()
