"""Which of two classes is the unwanted one. Reasons, weights of evidence and profits all depend on that."""

import re
from collections.abc import Sequence

from rulekit.values import Value, value_text

_BAD = re.compile(
    r"bad|default(ed|s)?|fraud(ulent)?|delinquent|charged ?off|declined?|rejected|denied|deny|churn(ed)?|unpaid"
)
_GOOD = re.compile(r"good|repaid|(fully )?paid|approved|accepted|creditworthy|responded|converted|survived")
_YES, _NO = {"yes", "y", "true", "1"}, {"no", "n", "false", "0"}


def adverse_by_name(target: str, classes: Sequence[Value]) -> Value | None:
    """If the names tell: those of the classes, such as `good`, or else that of a target of yes and no."""
    words = [_words(value_text(label)) for label in classes]
    leanings = list(map(_leaning, words))
    if leanings[0] == leanings[1] and {*words} & _YES and {*words} & _NO:
        of_target = _leaning(re.sub(r"^(is|was|has) | flag$", "", _words(target)))
        leanings = [of_target if word in _YES else -of_target for word in words]
    return None if leanings[0] == leanings[1] else classes[leanings.index(min(leanings))]


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))


def _leaning(words: str) -> int:
    """1 for a name that says good, -1 for one that says bad, and else 0."""
    return bool(_GOOD.fullmatch(words)) - bool(_BAD.fullmatch(words))
