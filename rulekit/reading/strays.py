"""Telling a column of numbers with a few stray words from a column of text, and numbers from grades."""

import re
from collections.abc import Callable, Sequence

from rulekit.errors import InputError
from rulekit.reading.number_text import is_number

_FEW_VALUES = 20  # so few do no harm as categories
_DATE_START = re.compile(r"(\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]\d{4})([ T]|$)")
_TESTS: dict[str, Callable[[str], object]] = {"numbers": is_number, "dates": _DATE_START.match}


def refuse_nearly_typed(name: str, texts: Sequence[str], unread_date: str) -> None:
    """Stray words among many numbers or dates would silently make every one of those a category."""
    if len(texts) <= _FEW_VALUES or any(re.fullmatch(r"0\d+", text) for text in texts[:1000]):  # codes such as 007
        return
    # Past this many different words, they are part of a scheme of codes, as V45 and E880 are among diagnoses.
    allowed = max(min(len(texts) // 3, _FEW_VALUES), len(texts) // 50)
    for what, passes in _TESTS.items():
        strays = _failing(texts, passes, allowed + 1)
        if len(strays) > allowed:
            continue
        if not strays and what == "numbers":
            raise InputError(f"The column {name!r} mixes decimal points with decimal commas. Use one.")
        named = ", ".join(map(repr, (strays or [unread_date])[:_FEW_VALUES]))
        more = f" and {len(strays) - _FEW_VALUES:,} more" if len(strays) > _FEW_VALUES else ""
        raise InputError(
            f"The column {name!r} holds {what}, but also {named}{more}. Correct those cells, list their text "
            "under 'missing', or list the column under 'nominal' or 'ignore'."
        )


def are_grades(texts: Sequence[str]) -> bool:
    """Whether a minus after a number marks a grade, as in 2-, and is not a ledger's sign, as in 250.00-."""
    is_short = len(texts) <= 2 * _FEW_VALUES and all(re.fullmatch(r"\d\d?-?", text) for text in texts)
    return is_short and any(text.endswith("-") for text in texts)


def _failing(texts: Sequence[str], passes: Callable[[str], object], most: int) -> list[str]:
    failing = []
    for text in texts:
        if not passes(text):
            failing.append(text)
            if len(failing) == most:
                break
    return failing
